"""The shipped weights on real football that they never saw."""

import shutil
from pathlib import Path

import kloppy
import numpy as np
import pytest

import arm_jax
from arm_jax.core.evaluation.metrics import compute_auc
from arm_jax.core.training.runs import load_run
from arm_jax.core.training.split import make_split
from arm_jax.data.episodes import build_match_scenes
from arm_jax.evaluation.cases import build_action_cases, build_receiver_cases
from arm_jax.model import SHIPPED
from arm_jax.prediction.matches import predict_scenes
from benchmarks.inputs import concatenate_cases, delay_tracked_ball


@pytest.fixture(scope="module")
def splits():
    return [load_run("pretrained", name, SHIPPED).recipe.split for name in ("arm", "receiver")]


def build_cases(model, match, spells=None):
    return build_action_cases(
        model, match, predict_scenes(model, match, build_match_scenes(match, model.config, True, spells))
    )


def compute_accuracy(cases, column, mask=True):
    return np.mean(cases[column][np.isfinite(cases[column]) & mask] == 1)


def test_both_networks_fit_in_three_megabytes():
    paths = [path for name in ("arm", "receiver") for path in (SHIPPED / name).rglob("*") if path.is_file()]
    assert 0 < sum(path.stat().st_size for path in paths) < 3e6


def test_mid_spell_on_the_sample_they_beat_the_nearest_team_mate_and_any_constant_wait(model, splits):
    (sample,) = arm_jax.open_matches(["sample"])
    unseen = make_split([sample]).spells(sample, "test")
    for split in splits:
        np.testing.assert_array_equal(split.spells(sample, "test"), unseen)
    cases = build_cases(model, sample, unseen)
    later = ~cases["first"]
    assert compute_accuracy(cases, "receiver_rank", later) > compute_accuracy(cases, "nearest_rank", later) + 0.1
    wait_s = cases["wait_s"][later]
    assert np.abs(cases["median_wait_s"][later] - wait_s).mean() < np.abs(np.median(wait_s) - wait_s).mean()


def test_on_continuous_tracking_of_all_players_they_behave_sensibly(model, tmp_path):
    for path in (Path(kloppy.__file__).parent / "tests" / "files").glob("hawkeye_*_*.samples.*"):
        shutil.copy(path, tmp_path)
    cases = build_cases(model, arm_jax.read_match(tmp_path))
    assert compute_accuracy(cases, "receiver_rank") > compute_accuracy(cases, "nearest_rank") + 0.1
    assert 0.5 < cases["expected_wait_s"].mean() / cases["wait_s"].mean() < 2
    assert np.nanmean(cases["place_miss_m"]) < np.nanmean(cases["coasting_miss_m"])


def test_on_the_bundesliga_clips_they_behave_sensibly(model, shared):
    clips = arm_jax.open_matches([str(shared / "bundesliga-clips")])
    cases = concatenate_cases([build_cases(model, clip) for clip in clips])
    assert compute_accuracy(cases, "receiver_rank") > 0.25
    assert 0.5 < cases["expected_wait_s"].mean() / cases["wait_s"].mean() < 2


def test_on_the_held_out_key_frames_they_are_far_ahead_of_the_rules(model, splits, shared):
    matches = [arm_jax.read_match(shared / "aleague" / name) for name in ("2011166", "2017461")]
    assert not any(split.has_seen(match) for split in splits for match in matches)
    cases = concatenate_cases([build_cases(model, match) for match in matches])
    assert compute_accuracy(cases, "receiver_rank", cases["completed"]) > 0.45
    assert compute_auc(cases["loss_prob"], cases["outcome"][:, -2]) > 0.77
    later = concatenate_cases([build_cases(model, delay_tracked_ball(match, 0.3)) for match in matches])
    one_touch = cases["completed"] & (cases["wait_s"] == 0)
    assert (
        compute_accuracy(cases, "receiver_rank", one_touch) - compute_accuracy(later, "receiver_rank", one_touch) < 0.1
    )
    passes = build_receiver_cases(
        arm_jax.load(model="receiver"), matches[0], np.ones(len(matches[0].spells.player), bool)
    )
    assert compute_accuracy(passes, "receiver_rank") > compute_accuracy(passes, "rule_rank") + 0.1
