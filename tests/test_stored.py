"""What users stored with a release must go on opening. The runs are tiny, and trained on simulated matches."""

import functools
import json
import shutil
from pathlib import Path

import jax
import numpy as np
import pytest

import arm_jax
import pcm_jax
from arm_jax.core.training.runs import load_run
from arm_jax.core.training.split import make_split
from tests.simulate import simulate_match
from tests.training.regression import fit

FORMATS = FORMAT_1, FORMAT_2 = sorted((Path(__file__).parent / "stored").glob("format-*"))
RELEASE_0_4 = FORMAT_2.with_name("release-0.4")  # format 2, with the networks that this release added
QUICK_COMPILE = {"xla_backend_optimization_level": 0}  # each program runs once


def two_frames():
    match = simulate_match(7, seconds=10)
    return match.positions[:2], match.velocities[:2], match.ball[:2], match.players.is_home, match.goalkeeper[:2]


def format_1_answers(folder):
    action, possession = arm_jax.load(folder / "arm"), pcm_jax.load(folder / "cvrnn")

    @functools.partial(jax.jit, compiler_options=QUICK_COMPILE)
    def ask(action, possession, epv, *frames):
        prediction, maps = arm_jax.predict(action, arm_jax.make_graphs(*frames, 9)), pcm_jax.pitch_control(*frames)
        return {
            "passes": prediction.pass_probs,
            "waits": prediction.wait_quantiles_s,
            "place": arm_jax.mixture_mean_m(prediction.movement),
            "forecast": pcm_jax.forecast(possession, maps, steps=1, frame=pcm_jax.Frame(*frames)),
            "value": pcm_jax.map_value(maps, epv),
        }

    return ask(action, possession, pcm_jax.load_epv(folder / "epv.json"), *two_frames())


def format_2_answers(folder):
    """Of what is new in format 2: the value model, the player VRNN and fitted parameters of pitch control."""
    value, possession = arm_jax.load(folder / "value", model="value"), pcm_jax.load(folder / "cvrnn")

    @functools.partial(jax.jit, compiler_options=QUICK_COMPILE)
    def ask(value, possession, parameters, *frames):
        futures = pcm_jax.simulate(possession, pcm_jax.Frame(*frames), jax.random.key(0), seconds=2, samples=2)
        return {
            "threat": jax.numpy.log(arm_jax.threat(value, *frames).goals),
            "completion": arm_jax.option_values(value, *frames).completion,
            "positions": futures.positions,
            "control": pcm_jax.pitch_control(*frames, grid=(8, 10), parameters=parameters),
        }

    return ask(value, possession, pcm_jax.load_control(folder / "control.json"), *two_frames())


def compute_release_0_4_answers(directory):
    action, value = arm_jax.load(directory / "arm"), arm_jax.load(directory / "value", model="value")
    models = action, value, pcm_jax.load(directory / "players"), pcm_jax.load_trajectory_model(directory / "trajectory")

    @functools.partial(jax.jit, compiler_options=QUICK_COMPILE)
    def predict(action, value, possession, trajectory, *frames):
        futures = pcm_jax.simulate(possession, pcm_jax.Frame(*frames), jax.random.key(0), seconds=2, samples=2)
        positions, _, ball, attacking, goalkeeper = frames
        hidden = positions.at[1, 11:].set(np.nan)
        imputed = pcm_jax.impute_trajectories(trajectory, hidden, ball, attacking, goalkeeper[0])
        return {
            "log_rates": arm_jax.predict(action, arm_jax.make_graphs(*frames, 9)).log_rates,
            "threat": jax.numpy.log(arm_jax.threat(value, *frames).goals),
            "completion": arm_jax.option_values(value, *frames).completion,
            "positions": futures.positions,
            "ending_probs": futures.ending_probs,
            "imputed_step_cm": 100 * (imputed[1, 11:] - positions[0, 11:]),
        }

    return predict(*models, *two_frames())


@pytest.mark.parametrize(
    ("folder", "answers"),
    [(FORMAT_1, format_1_answers), (FORMAT_2, format_2_answers), (RELEASE_0_4, compute_release_0_4_answers)],
)
def test_stored_runs_and_fits_give_the_answers_that_they_gave(folder, answers):
    found = answers(folder)
    for name, expected in np.load(folder / "answers.npz").items():
        np.testing.assert_allclose(found[name], expected, rtol=2e-3, atol=2e-3, err_msg=name)


@pytest.mark.parametrize(
    ("folder", "run", "model"),
    [
        (FORMAT_1, "arm", "arm"),
        (FORMAT_1, "arm", "receiver"),
        (FORMAT_1, "cvrnn", "classifier"),
        (FORMAT_2, "value", "value"),
        (FORMAT_2, "cvrnn", "players"),
        *((RELEASE_0_4, model, model) for model in ("arm", "value", "players", "trajectory")),
    ],
)
def test_stored_runs_still_know_what_they_trained_on(folder, run, model):
    split = load_run(folder / run, model, folder).recipe.split
    assert [split.has_seen(simulate_match(seed, seconds=30, hz=5)) for seed in (0, 3)] == [True, False]


@pytest.fixture(params=FORMATS, ids=lambda folder: folder.name)
def unfinished(request, tmp_path):
    """A copy of a regression that was stopped at step 15 of 120, the split that it had, and how it would have ended."""
    split = make_split([simulate_match(seed, seconds=30, hz=5) for seed in range(3)])
    ending = json.loads((request.param / "unfinished-ending.json").read_text())
    return shutil.copytree(request.param / "unfinished", tmp_path / "run"), split, ending


def test_an_unfinished_run_ends_as_its_release_would_have_ended_it(unfinished):
    folder, split, ending = unfinished
    stored = load_run(folder, "line", folder).recipe.split
    assert [stored.has_seen(simulate_match(seed, seconds=30, hz=5)) for seed in (0, 3)] == [True, False]
    run = fit(folder, recipe={"split": split})
    assert run.history[:8] == [pytest.approx(row, rel=2e-3) for row in ending["history"][:8]]
    np.testing.assert_allclose(run.params["layer"]["kernel"], ending["kernel"], atol=1e-4)


def test_an_unfinished_run_goes_on_under_a_setting_that_its_release_lacked(unfinished):
    folder, split, _ = unfinished
    with pytest.raises(arm_jax.InputError, match=r"inputs=4, but the checkpoint has 3. An earlier release started it"):
        fit(folder, recipe={"split": split, "config": {"inputs": 4, "delay_s": 0.3}})
    run = fit(folder, recipe={"split": split, "config": {"inputs": 3, "delay_s": 0.3}})
    assert [row["step"] for row in run.history[:2]] == [15, 18]  # losses under the old settings choose no weights
    assert load_run(folder, "line", folder).recipe.config["delay_s"] == 0.3
