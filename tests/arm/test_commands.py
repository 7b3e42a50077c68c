"""train and eval from the command line, with tiny networks on simulated matches."""

import dataclasses
import json

import jax
import numpy as np
import pandas as pd
import pytest

import arm_jax
from arm_jax.cli.commands import main
from arm_jax.core.training.runs import Run, load_run, save_run
from arm_jax.core.training.split import make_split
from arm_jax.core.training.trainer import Options
from arm_jax.model import SHIPPED
from arm_jax.model.config import PRESETS
from arm_jax.training.trainer import Trainer
from tests.simulate import simulate_match, write_match


@pytest.fixture(scope="module", autouse=True)
def tiny_presets():
    """Both presets get the paper's layers, which compile far sooner. The shipped weights stand for the others."""
    with pytest.MonkeyPatch.context() as patch:
        for model, preset in PRESETS:
            config, schedule = PRESETS[model, preset]
            small = dataclasses.replace(config, layer="paper", edges_s=(), width=8, layers=1, members=1, mirror=False)
            patch.setitem(PRESETS, (model, preset), (small, dataclasses.replace(schedule, epochs=3, batch_size=8)))
        yield


@pytest.fixture(scope="module")
def data(tmp_path_factory):
    directory = tmp_path_factory.mktemp("matches")
    for seed in range(2):
        match = simulate_match(seed, seconds=200, hz=5)
        unnamed = np.where(match.spells.success, match.spells.receiver, -1)
        write_match(dataclasses.replace(match, spells=match.spells._replace(receiver=unnamed)), directory / str(seed))
    return directory


@pytest.fixture(scope="module")
def run(data, tmp_path_factory):
    directory = tmp_path_factory.mktemp("runs") / "arm"
    main(["train", "--data", str(data), "--run", str(directory)])
    return directory


@pytest.fixture
def untrained(monkeypatch):
    """Stands in for the training loop, which `run` exercises, and keeps what it was given."""
    calls = []

    def train(directory, recipe, task, training, validation, tensorboard, start_from=None):
        calls.append((recipe, start_from))
        shapes = jax.eval_shape(task.init, jax.random.key(0), jax.tree.map(lambda a: a[0], training.take(np.arange(1))))
        random = np.random.default_rng(len(calls))
        params = jax.tree.map(lambda leaf: random.normal(0, 0.1, leaf.shape).astype(np.float32), shapes)
        return Run(directory, recipe, params, True, [], {})

    monkeypatch.setattr("arm_jax.core.training.trainer.train", train)
    return calls


def test_training_lowers_both_networks_losses(run):
    for directory in (run, run / "receiver"):
        losses = pd.read_json(directory / "metrics.jsonl", lines=True).validation_loss
        assert losses.iloc[-1] < losses.iloc[0]
    assert arm_jax.load(run).config.width == arm_jax.load(run, "receiver").config.width == 8


def test_a_config_flag_reaches_both_networks(data, tmp_path, untrained):
    main(["train", "--data", str(data), "--run", str(tmp_path), "--width", "12", "--weight-decay", "0.25"])
    assert [(recipe.config["width"], recipe.schedule.weight_decay) for recipe, _ in untrained] == [(12, 0.25)] * 2


def test_eval_scores_only_the_unseen_match_and_writes_everything(run, data, tmp_path, capsys):
    main(["eval", "--data", str(data), "--run", str(run), "--out", str(tmp_path), "--min-spells", "3"])
    printed, metrics = capsys.readouterr().out, json.loads((tmp_path / "metrics.json").read_text())
    assert f"Using {run}" in printed and "nearest team-mate" in printed and "Table 2" in printed
    assert list(metrics["spells"]) == ["simulated-1"]
    assert {"lead-time.png", "waits.png", "calibration.png", "players.csv"} <= {
        path.name for path in tmp_path.iterdir()
    }

    # The printed accuracy again, from predictions.parquet and the events alone.
    table, events = pd.read_parquet(tmp_path / "predictions.parquet"), pd.read_csv(data / "1" / "events.csv")
    best = table[table.outcome == "pass"].sort_values("probability").groupby("time_s").receiver_id.last()
    completed = events[events.success.eq(True)]
    right = best.reindex(completed.start_s, method="nearest").to_numpy() == completed.receiver_id.to_numpy()
    figure = metrics["measures"]["receiver_top1"]["model"]
    assert (figure["cases"], figure["value"]) == (len(right), pytest.approx(right.mean()))


def test_eval_reports_dropped_data_and_never_overwrites_a_match_directory(run, tmp_path, capsys):
    directory = write_match(simulate_match(7, seconds=60, hz=5), tmp_path / "match")
    tracking = pd.read_parquet(directory / "tracking.parquet")
    tracking.loc[tracking.index[tracking.team == "home"][100], "x"] += 45
    tracking.to_parquet(directory / "tracking.parquet")
    before = {path.name: path.read_bytes() for path in directory.iterdir()}
    with pytest.raises(SystemExit, match="2"):
        main(["eval", "--data", str(directory), "--run", str(run), "--out", str(directory)])
    assert {path.name: path.read_bytes() for path in directory.iterdir()} == before

    main(["eval", "--data", str(directory), "--run", str(run), "--out", str(tmp_path / "scores")])
    notices = json.loads((tmp_path / "scores" / "metrics.json").read_text())["data"]
    (dropped,) = (notice["sentence"] for notice in notices if notice["kind"] == "dropped")
    assert "jump" in dropped and dropped in " ".join("".join(capsys.readouterr()).split())


def test_fine_tuning_starts_from_the_weights_and_inherits_their_split(run, data, tmp_path, untrained):
    main(["train", "--data", str(data / "1"), "--run", str(tmp_path), "--start-from", str(run)])
    recipe, start = untrained[-1]
    jax.tree.map(np.testing.assert_array_equal, start, arm_jax.load(run).params)
    assert recipe.split.has_seen(arm_jax.read_match(data / "0"))
    assert recipe.schedule.learning_rate < PRESETS["arm", "default"][1].learning_rate
    assert recipe.config["distillation_weight"] == 5


def test_a_saved_model_is_fine_tuned_beside_a_new_receiver_model(run, data, tmp_path, untrained):
    arm_jax.save(arm_jax.load(run), tmp_path / "saved", trained_on=[arm_jax.read_match(data / "0")])
    main(["train", "--data", str(data / "1"), "--run", str(tmp_path / "run"), "--start-from", str(tmp_path / "saved")])
    assert [(recipe.model, start is None) for recipe, start in untrained] == [("receiver", True), ("arm", False)]


def test_a_copied_receiver_model_is_not_trained_and_passes_on_its_split(run, data, tmp_path, untrained):
    write_match(simulate_match(5, seconds=200, hz=5), tmp_path / "other")
    main(["train", "--data", str(tmp_path / "other"), "--run", str(tmp_path / "run"), "--receiver-run", str(run)])
    ((recipe, _),) = untrained
    assert recipe.model == "arm" and recipe.split.has_seen(arm_jax.read_match(data / "0"))
    copied, source = (arm_jax.load(directory, "receiver").params for directory in (tmp_path / "run", run))
    jax.tree.map(np.testing.assert_array_equal, copied, source)


def test_cross_validation_scores_each_match_once_for_every_variant(data, tmp_path, untrained):
    main(["eval", "--data", str(data), "--out", str(tmp_path), "--folds", "2", "--compare"])
    metrics = json.loads((tmp_path / "metrics.json").read_text())
    counts = {each["action_loss"]["model"]["cases"] for each in (metrics["measures"], *metrics["compared"].values())}
    assert counts == {sum(len(pd.read_csv(data / name / "events.csv")) for name in "01")}
    assert list(metrics["compared"]) == ["no player velocities", "paper preset"]
    assert [recipe.model for recipe, _ in untrained].count("receiver") == 4
    assert (tmp_path / "joint-training.png").exists()


def test_a_folds_runs_are_not_used_again_for_other_labels_or_settings(match):
    trainer = Trainer([match], make_split([match]), Options())
    corrected = dataclasses.replace(match, spells=match.spells._replace(success=~match.spells.success))
    changes = [
        {},
        {},
        {"matches": [corrected]},
        {"options": Options(seed=1)},
        {"options": Options(config_changes={"width": 9})},
    ]
    assert len({dataclasses.replace(trainer, **change).digest() for change in changes}) == 4


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("eval --data {data}/0 --run {run} --out {out}", "nothing to score"),
        ("eval --data {data} --compare", "pass --folds"),
        ("train --data {data} --run {run}", "--overwrite"),
        ("train --data {data} --run {run} --start-from {run} --overwrite", "another --run"),
        ("train --data {data} --run {out} --start-from {run} --preset paper", "drop one"),
    ],
)
def test_misuse_gets_a_remedy(arguments, message, run, data, tmp_path, capsys):
    with pytest.raises(SystemExit, match="2"):
        main([word.format(data=data, run=run, out=tmp_path) for word in arguments.split()])
    assert message in capsys.readouterr().err


def test_the_ratings_omit_what_the_value_model_has_seen(run, data, tmp_path, capsys):
    shipped = load_run("pretrained", "value", SHIPPED)
    recipe = dataclasses.replace(shipped.recipe, split=make_split(arm_jax.open_matches([data]), test=["simulated-0"]))
    save_run(dataclasses.replace(shipped, folder=tmp_path / "value", recipe=recipe))
    main(
        [
            "eval",
            "--data",
            str(data),
            "--run",
            str(run),
            "--value-run",
            str(tmp_path / "value"),
            "--out",
            str(tmp_path / "out"),
        ]
    )
    metrics = json.loads((tmp_path / "out" / "metrics.json").read_text())
    assert list(metrics["spells"]) == ["simulated-1"] and not (tmp_path / "out" / "players.csv").exists()
    assert any("simulated-1" in note and "--value-run" in note for note in metrics["notes"])
