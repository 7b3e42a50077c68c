"""Training changes and deletes only what it wrote."""

import contextlib
import shutil
from pathlib import Path

import numpy as np
import pytest
from matplotlib.figure import Figure

from arm_jax.core.errors import InputError
from arm_jax.core.training.runs import Recipe, Run, claim_run, load_run, save_run
from arm_jax.core.training.split import Split
from arm_jax.core.training.task import Schedule
from tests.training.regression import fit

RELEASED = Path(__file__).parents[1] / "stored" / "format-1" / "arm"  # it holds a receiver run too
IN_THE_WAY = [
    "checkpoints",
    "checkpoints/best.pt",
    "checkpoints/1000",
    "checkpoints/1000/model.pt",
    "checkpoints/1000/record.json",
    "checkpoints/1000/default/_METADATA",
    "checkpoints/2/notes.txt",
    "checkpoints/2/arrays/notes",
    "checkpoints/7.tmp/model.pt",
    "metrics.jsonl",
    "learning-curves.png",
    ".lock",
    "receiver/metrics.jsonl",
    "receiver/checkpoints/best.pt",
]


def contents(folder):
    return {path.relative_to(folder): path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def plant(path):
    if path.is_dir():
        shutil.rmtree(path)
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text('{"step": 1, "loss": 0.5}\n')
    return path


def save(folder, model):
    save_run(Run(folder, Recipe(model, {}, Schedule(), Split()), {"w": np.ones(2, np.float32)}, True, [], {}))


@pytest.fixture
def released(tmp_path):
    return shutil.copytree(RELEASED, tmp_path / "run")


@pytest.mark.parametrize("name", IN_THE_WAY)
@pytest.mark.parametrize("overwrite", [False, True], ids=["", "overwriting"])
@pytest.mark.parametrize("inside", ["run", "other"], ids=["in a run", "in another program's folder"])
def test_a_foreign_file_in_the_way_is_refused_before_any_work(released, inside, overwrite, name):
    folder = released.with_name(inside)
    plant(folder / name)
    before = contents(folder)
    claim = claim_run(folder, "arm", overwrite, parts=["receiver"])
    with pytest.raises(InputError, match=r"not written by football-jax.*pass another --run") as refusal, claim:
        pytest.fail("the work began")
    assert "overwrite" not in str(refusal.value)
    assert contents(folder) == before


def test_logs_that_only_look_like_ours_are_refused(tmp_path, released):
    shutil.copy(released / "metrics.jsonl", tmp_path)
    Figure().savefig(released / "learning-curves.png")
    for folder in (tmp_path, released):
        with pytest.raises(InputError, match="not written by football-jax"), claim_run(folder, "arm", overwrite=True):
            pass


def test_a_sub_run_that_the_claim_did_not_name_is_checked_by_train(tmp_path):
    plant(tmp_path / "metrics.jsonl")
    with pytest.MonkeyPatch.context() as patch, pytest.raises(InputError, match="not written by football-jax"):
        patch.setattr("tests.training.regression.claim_run", lambda *_: contextlib.nullcontext())
        fit(tmp_path)


def test_another_programs_checkpoints_are_not_called_damaged(tmp_path):
    plant(tmp_path / "checkpoints" / "1000" / "model.pt")
    with pytest.raises(InputError, match="holds no trained weights"):
        load_run(tmp_path, "arm", tmp_path)


def test_overwriting_replaces_the_run_and_its_sub_runs_and_nothing_else(released):
    for name in ("notes.txt", "replaced/2024-season/a.csv", "replaced/1/a.csv", "receiver/a.csv", "x/checkpoints/1/a"):
        plant(released / name)
    for name in ("backup", "arm", "replaced/2023"):  # runs that the user keeps here
        shutil.copytree(RELEASED, released / name)
    with claim_run(released / "line", "line"):
        save(released / "line", "line")
    theirs = {path: data for path, data in contents(released).items() if not (RELEASED / path).exists()}
    with claim_run(released, "arm", overwrite=True):
        assert contents(released / "replaced" / "2") == contents(RELEASED)
        save(released, "arm")
    after = contents(released)
    assert {path: data for path, data in after.items() if path.parts[0] not in ("checkpoints", ".lock")} == theirs
    assert load_run(released, "arm", released).params.keys() == {"w"}


def test_the_old_run_comes_back_or_waits_until_the_new_one_is_done(released):
    with pytest.raises(InputError), claim_run(released, "arm", overwrite=True):
        save(released / "receiver", "receiver")
        raise InputError
    assert contents(released) == contents(RELEASED) | {Path(".lock"): b""}
    with pytest.raises(KeyboardInterrupt), claim_run(released, "arm", overwrite=True):
        save(released, "arm")
        raise KeyboardInterrupt
    assert contents(released / "replaced" / "1") == contents(RELEASED)
    with claim_run(released, "arm", reuse=True):
        pass
    assert sorted(path.name for path in released.iterdir()) == [".lock", "checkpoints"]


def test_an_overwrite_that_is_interrupted_in_a_sub_run_keeps_what_it_saved(released):
    with pytest.raises(KeyboardInterrupt), claim_run(released, "arm", overwrite=True, parts=["receiver"]):
        save(released / "receiver", "receiver")
        raise KeyboardInterrupt
    assert load_run(released / "receiver", "receiver", released).params.keys() == {"w"}
    assert contents(released / "replaced" / "1") == contents(RELEASED)


def test_a_damaged_run_can_be_overwritten(released):
    for path in released.rglob("*.json*"):
        path.write_bytes(path.read_bytes()[:20])
    with claim_run(released, "arm", overwrite=True, parts=["receiver"]):
        save(released, "arm")
    assert sorted(path.name for path in released.iterdir()) == [".lock", "checkpoints"]


def test_a_file_put_in_a_checkpoint_during_training_is_not_deleted_with_it(released):
    notes = plant(released / "checkpoints" / "2" / "notes.txt")
    with pytest.raises(InputError, match=r"notes\.txt was not written"):
        save(released, "arm")
    assert notes.exists()
    assert load_run(released, "arm", released).finished


def test_a_command_that_fails_early_leaves_no_folder(tmp_path):
    with pytest.raises(InputError, match="bad data"), claim_run(tmp_path / "runs" / "arm", "arm"):
        raise InputError("bad data")
    assert not list(tmp_path.iterdir())
