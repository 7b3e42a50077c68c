"""Off-ball runs, whether a pass found them, and their counterfactual value."""

from collections.abc import Iterable

import numpy as np
import pandas as pd
from jaxtyping import Bool, Float, Int

from arm_jax.core.chunks import select_rows
from arm_jax.core.errors import InputError
from arm_jax.core.extraction import compute_pitch_scale
from arm_jax.core.frames import Frame
from arm_jax.core.match.record import Action, Match, clock_s
from arm_jax.model.trained import Model
from arm_jax.tactics.inference import place_carrier, predict_frame_values, predict_next_actions, resolve_models
from arm_jax.tactics.run_detection import (
    RUN_TYPES,
    Runs,
    detect_runs,
    find_overlapping_spells,
    has_continuous_tracking,
    select_instants,
)
from arm_jax.tactics.states import FrameSampler, get_spell_times
from arm_jax.tactics.tables import (
    build_text_column,
    collect_team_rows,
    compare_teams,
    describe_players,
    list_most_common,
    validate_match,
)
from arm_jax.value.data.receivers import label_receivers
from arm_jax.value.trained import ValueModel

VALUED_FRACTIONS = np.array([0.4, 0.7, 1.0])  # of a run's duration
MAX_RELEASE_DELAY_S = 2.0  # a pass later than this after a run's end is not played to the run
MIN_TARGET_CONFIDENCE = 0.5
VALUE_COLUMNS = ("value_goals", "threat_gain_goals", "options_gain_goals", "pass_goals")


def find_pass_targets(match: Match) -> Int[np.ndarray, " spell"]:
    """Return whom each pass was for, or -1. Where the events do not say, the shipped receiver model does."""
    receivers = label_receivers(match, np.full(len(match.spells), not match.interpolated))
    is_known = (match.spells.action == Action.PASS) & (receivers.confidence > MIN_TARGET_CONFIDENCE)
    return np.where(is_known, receivers.player, -1)


def find_passes_to_runs(match: Match, runs: Runs) -> tuple[Int[np.ndarray, " run"], Bool[np.ndarray, " run"]]:
    """Return the spell whose pass was meant for each run, or -1, and whether the runner received it."""
    spells, is_pass = find_overlapping_spells(match, runs)
    is_pass &= find_pass_targets(match)[spells] == runs.player[:, None]
    is_pass &= get_spell_times(match)[1][spells] <= runs.end_s[:, None] + MAX_RELEASE_DELAY_S
    spell = np.where(is_pass.any(axis=1), spells[np.arange(len(spells)), is_pass.argmax(axis=1)], -1)
    return spell, (spell >= 0) & match.spells.success[spell]


def build_run_table(model: Model | ValueModel, match: Match, *, value: ValueModel | None = None) -> pd.DataFrame:
    """Detect, type and value the off-ball runs of the team in possession.

    A run is valued at one instant: the release of the pass to the runner or, without one, the instant at which such a
    pass is worth most. The counterfactual frame has him standing where he began, and everyone else unchanged.

    Args:
        model: From `load`. A value model here stands for `value`, with the shipped action model.
        match: It needs continuous tracking: key frames do not show runs.
        value: From `load(model="value")`; by default the shipped one.

    Returns:
        A row for each run, in order of time. docs/tactics.md lists the columns.
    """
    model, value = resolve_models(model, value)
    validate_match(match)
    if not has_continuous_tracking(match):
        raise InputError(
            f"match {match.id} has key frames or interpolated positions; runs need tracking at 2 Hz or more"
        )
    sampler = FrameSampler(match)
    runs, run_type = detect_runs(sampler)
    spell, is_targeted, is_received = np.zeros(0, int), np.zeros(0, bool), np.zeros(0, bool)
    values = np.zeros((len(VALUE_COLUMNS), 0), np.float32)
    if len(run_type):
        pass_spell, is_received = find_passes_to_runs(match, runs)
        is_targeted = pass_spell >= 0
        spell, values = compute_run_values(model, value, sampler, runs, pass_spell)
    period, players = match.spells.period[spell], describe_players(match, runs.player)
    coordinates = np.hstack([runs.start, runs.end]) / np.tile(compute_pitch_scale(match), 2)
    columns = {
        "match": players.pop("match"),
        "spell": spell,
        "period": period,
        "start_s": (runs.start_s - clock_s(period, np.zeros(1))).round(3),
        "end_s": (runs.end_s - clock_s(period, np.zeros(1))).round(3),
        **players,
        "run_type": build_text_column(RUN_TYPES, run_type),
        "targeted": is_targeted,
        "received": is_received,
        **dict(zip(VALUE_COLUMNS, values, strict=True)),
        **dict(zip(("x", "y", "end_x", "end_y"), coordinates.T, strict=True)),
        "distance_m": runs.distance_m,
        "peak_speed_m_s": runs.peak_speed_m_s,
    }
    return pd.DataFrame(columns)


def compute_run_values(
    model: Model, value: ValueModel, sampler: FrameSampler, runs: Runs, pass_spell: Int[np.ndarray, " run"]
) -> tuple[Int[np.ndarray, " run"], Float[np.ndarray, "column run"]]:
    """Return the spell in which each run is valued, and its `VALUE_COLUMNS`; NaN if the runner is then out of view."""
    match, rows = sampler.match, np.arange(len(runs.player))
    times_s = runs.start_s[:, None] + VALUED_FRACTIONS * (runs.end_s - runs.start_s)[:, None]
    times_s, spell = select_instants(match, runs, times_s)
    is_targeted = pass_spell >= 0
    times_s[is_targeted] = get_spell_times(match)[1][pass_spell[is_targeted], None]
    spell[is_targeted] = pass_spell[is_targeted, None]
    frames, players = sampler.sample_frames(
        times_s, match.players.is_home[runs.player, None], match.spells.player[spell]
    )
    frames, is_runner = place_carrier(frames), players == runs.player[:, None, None]
    is_valued = is_runner.any(axis=-1) & np.isfinite(frames.ball[..., 0])
    is_valued[:, 1:] &= np.diff(times_s, axis=1) != 0
    options = np.full((*is_valued.shape, is_runner.shape[-1] + 2), np.nan, np.float32)
    threat_goals = np.full(is_valued.shape, np.nan, np.float32)
    (threat_goals[is_valued], _), options[is_valued] = predict_frame_values(value, select_rows(frames, is_valued))
    pass_goals = np.where(is_valued, (options[..., :-2] * is_runner).sum(axis=-1), -np.inf)
    instant = pass_goals.argmax(axis=1)
    valued_rows = rows[is_valued.any(axis=1)]
    cells = valued_rows, instant[valued_rows]
    actual, is_runner = Frame(*(field[cells] for field in frames)), is_runner[cells][..., None]
    has_moved = (times_s[cells] > runs.start_s[valued_rows])[:, None, None]
    standing = actual._replace(
        positions=np.where(is_runner & has_moved, runs.start[valued_rows, None].astype(np.float32), actual.positions),
        velocities=np.where(is_runner, np.float32(0), actual.velocities),
    )
    standing_threat, standing_options = predict_frame_values(value, standing)
    threat_gain = threat_goals[cells] - standing_threat.goals
    options_gain = _average_options(model, actual, options[cells]) - _average_options(model, standing, standing_options)
    values = np.full((len(VALUE_COLUMNS), len(rows)), np.nan, np.float32)
    values[:, valued_rows] = (threat_gain + options_gain) / 2, threat_gain, options_gain, pass_goals[cells]
    return spell[rows, instant], values


def _average_options(model: Model, frame: Frame, option_goals: Float[np.ndarray, "row option"]) -> np.ndarray:
    """Return the value of the passes and the shot, weighted by the action model's probabilities."""
    prediction = predict_next_actions(model, frame)
    weights = np.column_stack([prediction.pass_probs, np.zeros(len(option_goals)), prediction.shot_prob])
    return (weights * option_goals).sum(axis=1) / np.maximum(weights.sum(axis=1), 1e-9)


def build_team_run_table(
    model: Model | ValueModel, matches: Match | Iterable[Match], *, value: ValueModel | None = None
) -> pd.DataFrame:
    """Compare the runs that each team makes and faces with the league's.

    Args:
        model: As in `build_run_table`, like `value`.
        matches: One match, or many. The league is all the teams in them.

    Returns:
        A row for each team and type of run, with rates per 90 minutes and the most frequent runners.
    """
    rows, minutes = collect_team_rows(matches, lambda match: build_run_table(model, match, value=value))
    columns = ("runs", "targeted", "received", "value_goals")
    table = compare_teams(rows.assign(runs=1), minutes, "run_type", RUN_TYPES, columns)
    return table.assign(runners=list_most_common(rows, ["team", "run_type"], "name", table.index)).reset_index()
