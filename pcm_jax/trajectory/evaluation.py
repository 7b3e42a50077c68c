"""`eval --model=trajectory`: off-camera players, ghost defenders and samples, each beside a baseline."""

import dataclasses
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any

import jax
import numpy as np

from arm_jax.core.evaluation.evaluator import MAIN_VARIANT, Evaluator, Runs
from arm_jax.core.evaluation.metrics import Measure, print_measures
from arm_jax.core.evaluation.scores import Scores
from arm_jax.core.extraction import compute_attack_scale
from arm_jax.core.frames import COASTING_TIME_CONSTANT_S
from arm_jax.core.match.labels.possessions import find_possessions
from arm_jax.core.match.record import Match, clock_s
from arm_jax.core.pitch import compute_distance, compute_norm, extrapolate_motion
from arm_jax.core.training.runs import Run, claim_run
from arm_jax.core.training.split import Split
from arm_jax.core.training.trainer import Options
from pcm_jax.trajectory.config import MODEL_NAME, SCHEDULE, TrajectoryConfig
from pcm_jax.trajectory.ghosts import compute_momentum_offsets
from pcm_jax.trajectory.imputation import impute_trajectories
from pcm_jax.trajectory.matches import impute_match
from pcm_jax.trajectory.timeline import (
    IS_HOME,
    IS_KEEPER,
    build_timeline,
    find_latest,
    find_next,
    find_observed,
    is_camera_limited,
    select_ticks,
)
from pcm_jax.trajectory.trained import TrajectoryModel, build_model
from pcm_jax.trajectory.training import TrajectoryTrainer

CAMERA_WIDTH_M = 36.0
SCORING_STEP_S = 0.7  # not a multiple of the network's step, so that frames between its ticks are scored too
HISTORY_S, HORIZON_S = 10, 5
SAMPLE_COUNT = 19  # a target is nearer to the best estimate than the 16th of 19 samples with probability 0.8
_MEASURES = {  # name: title, baseline's name
    "off_camera": ("Off camera: error, m", "linear interpolation"),
    "off_camera_causal": ("Off camera, from the past: error, m", "last position"),
    "ghost_1_s": ("Ghosts at 1 s: error, m", "shifted coasting"),
    "ghost_3_s": ("Ghosts at 3 s: error, m", "shifted coasting"),
    "ghost_5_s": ("Ghosts at 5 s: error, m", "shifted coasting"),
    "array_ghost_5_s": ("The same from positions alone", "shifted coasting"),
    "coverage_1_s": ("Inside the samples' 80% radius at 1 s", ""),
    "coverage_5_s": ("Inside the samples' 80% radius at 5 s", ""),
    "coverage_centroid": ("The same for the defence's centroid", ""),
    "speed": ("Samples: speed, m/s", "real"),
    "acceleration": ("Samples: acceleration, m/s²", "real"),
    "spacing": ("Samples: nearest teammate at 5 s, m", "real"),
}


def hide_off_camera(match: Match, width_m: float = CAMERA_WIDTH_M) -> Match:
    """Return `match` with only the observed players within `width_m / 2` in x of the ball's latest position."""
    ball_x = np.nan_to_num(match.ball[np.maximum(find_latest(np.isfinite(match.ball[:, 0])), 0), :1])
    is_visible = (find_observed(match) & (np.abs(match.positions[..., 0] - ball_x) <= width_m / 2))[..., None]
    positions, velocities = (np.where(is_visible, xy, np.float32("nan")) for xy in (match.positions, match.velocities))
    return dataclasses.replace(match, positions=positions, velocities=velocities, observed=None)


def score_off_camera(model: TrajectoryModel, match: Match, is_scored: np.ndarray) -> tuple[np.ndarray, dict[str, Any]]:
    """Return the possession and the errors of each outfielder whom `hide_off_camera` hides in live play."""
    broadcast, clock, possessions = hide_off_camera(match), match.clock_s, find_possessions(match)
    is_visible = np.isfinite(broadcast.positions[..., 0])
    is_scored = is_scored & np.isfinite(match.ball[:, 0]) & (True if match.alive is None else match.alive)
    is_scored &= np.diff(clock // SCORING_STEP_S, prepend=-1) != 0
    frames, players = np.nonzero(is_scored[:, None] & find_observed(match) & ~is_visible & ~match.goalkeeper)
    earlier, later = find_latest(is_visible)[frames, players], find_next(is_visible)[frames, players] % len(clock)
    has_earlier = (earlier >= 0) & (match.period[earlier] == match.period[frames])
    has_later = (later > frames) & (match.period[later] == match.period[frames])
    start, end = match.positions[earlier, players], match.positions[later, players]
    fraction = (clock[frames] - clock[earlier]) / np.maximum(clock[later] - clock[earlier], 1e-3)
    interpolated = np.where(has_later[:, None], start + fraction[:, None] * (end - start), start)
    columns, truth = {}, match.positions[frames, players]
    for name, causal, baseline in (("off_camera", False, interpolated), ("off_camera_causal", True, start)):
        error_m = compute_distance(impute_match(model, broadcast, causal).positions[frames, players], truth)
        is_compared = has_earlier & np.isfinite(error_m)
        columns[name] = np.where(is_compared, error_m, np.nan)
        columns[f"{name}_baseline"] = np.where(is_compared, compute_distance(baseline, truth), np.nan)
    return np.searchsorted(clock_s(possessions.period, possessions.start_s), clock[frames]), columns


def score_ghosts(
    model: TrajectoryModel, match: Match, is_scored: np.ndarray, key: jax.Array
) -> tuple[np.ndarray, dict[str, Any]]:
    """Hide the defence for each `HORIZON_S` seconds of each possession, and return its outfielders' scores."""
    timeline, possessions = build_timeline(match), find_possessions(match)
    first, stop = (np.searchsorted(timeline.clock_s, clock_s(possessions.period, s)) for s in possessions[1:3])
    cases = [
        (index, tick) for index in range(len(first)) for tick in range(first[index], stop[index] - HORIZON_S, HORIZON_S)
    ]
    possession, onset = np.array(cases, int).reshape(-1, 2).T
    is_kept = (timeline.frame_index[onset] >= 0) & is_scored[timeline.frame_index[onset]]
    possession, onset = possession[is_kept], onset[is_kept]
    if not len(onset):
        return possession, {}
    is_home, ticks = possessions.is_home[possession], onset[:, None] + np.arange(1 - HISTORY_S, HORIZON_S + 1)
    sign = np.where(is_home, np.float32(1), np.float32(-1))[:, None, None]
    attacking, frames = is_home[:, None] == IS_HOME, timeline.frame_index[onset]
    truth = sign[..., None] * select_ticks(timeline.observations, ticks)
    is_future = (np.arange(ticks.shape[1]) >= HISTORY_S)[:, None] & ~attacking[:, None]
    arguments = np.where(is_future[..., None], np.nan, truth), sign * select_ticks(timeline.ball, ticks), attacking
    ghosts = np.asarray(impute_trajectories(model, *arguments, IS_KEEPER))[:, HISTORY_S:]
    samples = np.asarray(impute_trajectories(model, *arguments, IS_KEEPER, key=key, samples=SAMPLE_COUNT))
    corrected = ghosts + sign[..., None] * compute_momentum_offsets(match, timeline, onset, HORIZON_S)

    velocities = match.velocities[frames[:, None], timeline.columns[onset]]
    velocities = np.nan_to_num(velocities) * compute_attack_scale(match, frames, is_home)[:, None]
    elapsed_s, start, future = (
        np.arange(1.0, HORIZON_S + 1)[:, None, None],
        truth[:, HISTORY_S - 1],
        truth[:, HISTORY_S:],
    )
    coasted = extrapolate_motion(start[:, None], velocities[:, None], elapsed_s, COASTING_TIME_CONSTANT_S)[0]
    shift = _average_players(future - coasted, (attacking & ~IS_KEEPER)[:, None])
    is_target = ~attacking & ~IS_KEEPER & np.isfinite(truth[:, HISTORY_S - 1 :]).all((1, 3))

    def is_covered(estimates: np.ndarray, sampled: np.ndarray, real: np.ndarray) -> np.ndarray:
        radius_m = np.sort(compute_distance(sampled, estimates[:, None]), 1)[:, round(0.8 * (SAMPLE_COUNT + 1)) - 1]
        return compute_distance(estimates, real) < radius_m

    columns = {}
    for second in (1, 3, HORIZON_S):
        estimate, real = ghosts[:, second - 1], future[:, second - 1]
        for name, paths in (("ghost", corrected), ("array_ghost", ghosts)):
            columns[f"{name}_{second}_s"] = compute_distance(paths[:, second - 1], real)
            columns[f"{name}_{second}_s_baseline"] = compute_distance((coasted + shift)[:, second - 1], real)
        columns[f"coverage_{second}_s"] = is_covered(estimate, samples[:, :, HISTORY_S + second - 1], real)
    ends = (ghosts[:, -1], is_target), (samples[:, :, -1], is_target[:, None]), (future[:, -1], is_target)
    columns["coverage_centroid"] = is_covered(*(_average_players(*end) for end in ends))
    is_pair = is_target[:, None] & ~np.eye(len(IS_HOME), dtype=bool)
    for suffix, paths in (("", samples[:, 0, HISTORY_S - 1 :]), ("_baseline", truth[:, HISTORY_S - 1 :])):
        columns[f"speed{suffix}"] = compute_norm(np.diff(paths, axis=1)).mean(1)
        columns[f"acceleration{suffix}"] = compute_norm(np.diff(paths, 2, axis=1)).mean(1)
        distance_m = compute_distance(paths[:, -1, :, None], paths[:, -1, None])
        columns[f"spacing{suffix}"] = np.where(is_pair, distance_m, np.inf).min(-1)
    cells = np.nonzero(is_target)
    return possession[cells[0]], {name: np.broadcast_to(v, is_target.shape)[cells] for name, v in columns.items()}


def _average_players(values: np.ndarray, is_selected: np.ndarray) -> np.ndarray:
    """Return the mean `[..., 1, 2]` over the selected players with finite `values`, or 0."""
    is_used = is_selected[..., None] & np.isfinite(values)
    return np.where(is_used, values, 0).sum(-2, keepdims=True) / np.maximum(is_used.sum(-2, keepdims=True), 1)


def add_scores(scores: Scores, model: TrajectoryModel, match: Match, is_scored: np.ndarray, seed: int = 0) -> None:
    """Add the cases in the frames `is_scored` to the table of the match's kind of tracking."""
    prefix = "broadcast/" if is_camera_limited(match) else "optical/"
    scores.add(match.id, *score_off_camera(model, match, is_scored), prefix)
    scores.add(match.id, *score_ghosts(model, match, is_scored, jax.random.key(seed)), prefix)


def summarize_scores(scores: Scores) -> dict[str, dict[str, Measure]]:
    """Print and return the measures of each kind of tracking."""
    results = {}
    for kind, description in (("optical", "Full tracking"), ("broadcast", "Broadcast tracking, observed players only")):
        measures = {}
        for name, (title, baseline_name) in _MEASURES.items():
            if (column := f"{kind}/{name}") in scores:
                baseline = scores.estimate_mean(f"{column}_baseline") if baseline_name else None
                measures[name] = Measure(title, scores.estimate_mean(column), baseline_name, baseline, baseline is None)
        if measures:
            print_measures(description, {MAIN_VARIANT: measures})
            results[kind] = measures
    return results


class TrajectoryEvaluator(Evaluator):
    """Scores the run that `load_run` returns, or trains one for each fold with `options`."""

    def __init__(self, load_run: Callable[[], Run], options: Options) -> None:
        super().__init__(MODEL_NAME)
        self._load_run, self._options = load_run, options

    def load_runs(self) -> Runs:
        return {MODEL_NAME: self._load_run()}

    def train_fold(self, matches: Sequence[Match], split: Split, directory: Path) -> Iterator[tuple[str, Runs]]:
        trainer = TrajectoryTrainer(matches, split, self._options)
        directory = directory.with_name(f"{directory.name}-{trainer.digest(TrajectoryConfig(), SCHEDULE)}")
        with claim_run(directory, MODEL_NAME, reuse=True):
            run = trainer.fit(directory)
        yield MAIN_VARIANT, {MODEL_NAME: run}

    def score_match(self, variant: str, runs: Runs, match: Match, split: Split) -> None:
        if match.interpolated:
            self.add_notes(f"{match.id} is not scored: its positions are interpolated, not observed.")
        else:
            add_scores(
                self.scores, build_model(runs[MODEL_NAME]), match, split.frames(match, "test"), self._options.seed
            )

    def write_results(self) -> dict[str, Any]:
        return {"measures": summarize_scores(self.scores)}
