"""Ghosts: where typical defenders would have been, given the real attack and ball (after Le et al. 2017)."""

import functools
from collections.abc import Collection
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
import pandas as pd

from arm_jax import load, threat
from arm_jax.core.chunks import map_in_chunks, select_rows
from arm_jax.core.extraction import compute_attack_scale, extract_frames
from arm_jax.core.frames import Frame
from arm_jax.core.match.labels.possessions import Possessions, find_possessions
from arm_jax.core.match.record import Match, clock_s
from arm_jax.core.pitch import MAX_PLAYER_M_S, PITCH, TEAM_SIZE, compute_norm
from pcm_jax.trajectory.features import Scene
from pcm_jax.trajectory.imputation import predict_scene
from pcm_jax.trajectory.matches import impute_match
from pcm_jax.trajectory.timeline import IS_HOME, IS_KEEPER, TIME_TOLERANCE_S, Timeline, build_timeline, select_ticks
from pcm_jax.trajectory.trained import TrajectoryModel, get_trajectory_model

SEGMENT_S = 8  # the ghosts of a longer possession restart from the real positions
HISTORY_S, NETWORK_HISTORY_S = 30, 6  # before a segment: what the features read, and what the blocks read
CHUNK_SEGMENTS = 16
# After 1, 2 and 3 or more seconds. They are least-squares coefficients of the network's error on a validation match.
MOMENTUM_GAINS_S = (0.9, 1.7, 2.0)
MAX_GHOST_POSITION_M = np.divide(PITCH, 2, dtype=np.float32)  # a goalkeeper's ghost is never behind the goal line


def build_ghost_table(model: object, match: Match, value: Any = None) -> pd.DataFrame:
    """Compare each defender with his ghost in each possession.

    Ghosts start from the real positions, and are predicted for up to `SEGMENT_S` seconds from the real attack and ball.
    A second counts for a defender only if he is observed both then and when his ghost started.

    Args:
        model: What `pcm_jax.load` or `load_trajectory_model` returns.
        match: A match with continuous tracking.
        value: The value model that measures threat; by default the shipped one.

    Returns:
        A row for each defender in each possession. `distance_m` is his mean distance from his ghost, and
        `threat_conceded_goals` the mean of the threat with him where he stood, minus that with him at his ghost's
        position: negative if he saved threat. The `peak_` columns describe the possession's most dangerous second,
        with the attack towards +x. Where no second counts, `observed_s` is 0 and the measurements are NaN.
    """
    return summarize_ghost_seconds(match, compute_ghost_seconds(model, match, value))


def compute_ghost_seconds(
    model: object, match: Match, value: Any = None, only: Collection[int] | None = None
) -> pd.DataFrame:
    """Return a row for each defender in each second of each possession, or of the possessions in `only`."""
    network = get_trajectory_model(model)
    value = load(model="value") if value is None else value
    match = impute_match(network, match)
    timeline, possessions = build_timeline(match), find_possessions(match)
    segments = _split_possessions(timeline, possessions)
    is_selected = slice(None) if only is None else np.isin(segments[0], list(only))
    segment_possession, onsets, lengths = select_rows(segments, is_selected)
    ghosts = _predict_ghosts(network, timeline, onsets, lengths, possessions.is_home[segment_possession])
    ghosts += compute_momentum_offsets(match, timeline, onsets - 1, SEGMENT_S)
    ghosts = ghosts.clip(-MAX_GHOST_POSITION_M, MAX_GHOST_POSITION_M)

    segment, second = np.nonzero(np.arange(SEGMENT_S) < lengths[:, None])
    ticks = onsets[segment] + second
    segment, second, ticks = select_rows((segment, second, ticks), timeline.frame_index[ticks] >= 0)
    possession, frame_index = segment_possession[segment], timeline.frame_index[ticks]
    is_home = possessions.is_home[possession]
    slots = np.where(is_home, TEAM_SIZE, 0)[:, None] + np.arange(TEAM_SIZE)  # of the defenders
    cells, start_cells = (ticks[:, None], slots), (np.maximum(onsets[segment] - 1, 0)[:, None], slots)
    frames = extract_frames(match, frame_index, is_home, timeline.columns[ticks])
    real_xy = frames.positions[np.arange(len(ticks))[:, None], slots]
    ghost_xy = np.where(is_home, 1, -1)[:, None, None] * ghosts[segment[:, None], second[:, None], slots]
    is_counted = timeline.is_observed[cells] & timeline.is_observed[start_cells]
    is_counted &= timeline.columns[cells] == timeline.columns[start_cells]
    real_threat, ghost_threat = _compute_threats(value, frames, slots, ghost_xy, is_counted)

    def mask(values: np.ndarray) -> np.ndarray:
        return np.where(is_counted, values, np.nan)

    columns = {"possession": possession[:, None], "player": timeline.columns[cells], "is_counted": is_counted}
    columns |= {
        "segment": segment[:, None],
        "goalkeeper": IS_KEEPER[slots],
        "s": match.time_s[frame_index, None],
        "threat_goals": real_threat[:, None],
    }
    columns |= {"distance_m": mask(np.linalg.norm(real_xy - ghost_xy, axis=-1))}
    columns |= {"threat_conceded_goals": mask(real_threat[:, None] - ghost_threat)}
    for axis, name in enumerate("xy"):
        columns |= {name: mask(real_xy[..., axis]), f"ghost_{name}": mask(ghost_xy[..., axis])}
    is_listed = (columns["player"] >= 0) & match.players.identified[columns["player"]] & timeline.is_present[cells]
    return pd.DataFrame({name: np.broadcast_to(array, slots.shape)[is_listed] for name, array in columns.items()})


def compute_momentum_offsets(match: Match, timeline: Timeline, ticks: np.ndarray, second_count: int) -> np.ndarray:
    """Return `[tick, second, slot, 2]` corrections of the ghosts that start at `ticks`, on the timeline's axes.

    The network reads positions a second apart, so it misses how a player's velocity differs from his last step.
    """
    frames, columns = timeline.frame_index[ticks], timeline.columns[ticks]
    velocities = match.velocities[frames[:, None], columns] * compute_attack_scale(match, frames, True)[:, None]
    steps = select_ticks(timeline.observations, ticks) - select_ticks(timeline.observations, ticks - 1)
    is_same_player = columns == timeline.columns[np.maximum(ticks - 1, 0)]
    changes = np.nan_to_num(velocities - steps)
    changes *= (is_same_player & (compute_norm(changes) < MAX_PLAYER_M_S))[..., None]  # a larger one is a tracking jump
    gains_s = np.take(np.float32(MOMENTUM_GAINS_S), np.arange(second_count), mode="clip")
    return gains_s[:, None, None] * changes[:, None]


def _split_possessions(timeline: Timeline, possessions: Possessions) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return each segment's possession, first hidden tick and length. A possession's segments are equally long."""
    first, last = (
        np.searchsorted(timeline.clock_s, clock_s(possessions.period, time_s) + TIME_TOLERANCE_S) - 1
        for time_s in (possessions.start_s, possessions.end_s)
    )
    segments = [
        (possession, ticks[0], len(ticks))
        for possession in np.flatnonzero(last >= 0)
        for span in [np.arange(max(first[possession], 0), last[possession] + 1)]
        for ticks in np.array_split(span, -(-len(span) // SEGMENT_S))
    ]
    possession, onsets, lengths = np.array(segments, int).reshape(-1, 3).T
    return possession, onsets, lengths


def _predict_ghosts(
    model: TrajectoryModel, timeline: Timeline, onsets: np.ndarray, lengths: np.ndarray, is_home: np.ndarray
) -> np.ndarray:
    """Return `[segment, second, slot, 2]`, on the timeline's axes."""
    offsets = np.arange(-HISTORY_S, SEGMENT_S)
    ticks = np.where(offsets < lengths[:, None], onsets[:, None] + offsets, -1)
    is_hidden = (offsets >= 0)[:, None] & (is_home[:, None, None] != IS_HOME)
    positions = np.where(is_hidden[..., None], np.float32("nan"), select_ticks(timeline.observations, ticks))
    rows = positions, select_ticks(timeline.ball, ticks), select_ticks(timeline.is_present, ticks)
    return map_in_chunks(functools.partial(_predict_segments, model), rows, CHUNK_SEGMENTS)


@jax.jit
def _predict_segments(model: TrajectoryModel, rows: tuple[jax.Array, ...]) -> jax.Array:
    def predict(positions: jax.Array, ball: jax.Array, is_present: jax.Array) -> jax.Array:
        scene = Scene(positions, ball, jnp.asarray(IS_HOME), jnp.asarray(IS_KEEPER), is_present)
        prediction = predict_scene(model, scene, jnp.arange(HISTORY_S - NETWORK_HISTORY_S, len(positions)))
        return prediction.positions[NETWORK_HISTORY_S:]

    return jax.vmap(predict)(*rows)


def _compute_threats(
    value: Any, frames: Frame, slots: np.ndarray, ghost_xy: np.ndarray, is_counted: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Return each frame's threat, and `[frame, defender]` that with one counted defender moved to his ghost."""
    frame_count, ghost_threat = len(slots), np.full(slots.shape, np.nan, np.float32)
    if not frame_count:
        return ghost_threat[:, 0], ghost_threat
    rows, defenders = np.nonzero(is_counted)
    positions, *fields = select_rows(tuple(frames[:5]), np.append(np.arange(frame_count), rows))
    positions[frame_count + np.arange(len(rows)), slots[rows, defenders]] = ghost_xy[rows, defenders]
    goals = np.asarray(threat(value, positions, *fields).goals)
    ghost_threat[rows, defenders] = goals[frame_count:]
    return goals[:frame_count], ghost_threat


def summarize_ghost_seconds(match: Match, seconds: pd.DataFrame) -> pd.DataFrame:
    """Return the table of `build_ghost_table` from the rows of `compute_ghost_seconds`."""
    keys, roster, possessions = ["possession", "player"], match.players, find_possessions(match)
    table = seconds.groupby(keys).agg(
        goalkeeper=("goalkeeper", "any"),
        observed_s=("is_counted", "sum"),
        distance_m=("distance_m", "mean"),
        threat_conceded_goals=("threat_conceded_goals", "mean"),
    )
    peaks = seconds.sort_values("threat_goals", ascending=False, kind="stable").drop_duplicates(keys).set_index(keys)
    table = table.join(peaks.drop(columns=["is_counted", "segment", "goalkeeper"]).add_prefix("peak_")).reset_index()
    possession, player = table.possession.to_numpy(int), table.pop("player").to_numpy(int)
    labels = {
        "match": match.id,
        "possession": table.pop("possession"),
        "period": possessions.period[possession],
        "start_s": possessions.start_s[possession],
        "end_s": possessions.end_s[possession],
        "team": np.where(roster.is_home[player], match.home, match.away),
        "player_id": np.array(roster.id)[player],
        "name": np.array(roster.name)[player],
    }
    return pd.concat([pd.DataFrame(labels), table], axis=1)
