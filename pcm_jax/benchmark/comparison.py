"""A match's real possessions second by second, and the generated futures beside them."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
import pandas as pd
from jaxtyping import Bool, Float, Int
from scipy import ndimage

from arm_jax import ValueModel, compute_spell_threat
from arm_jax.core.chunks import select_rows
from arm_jax.core.frames import Frame
from pcm_jax.benchmark import space
from pcm_jax.benchmark.examples import GeneratedPlay, select_examples
from pcm_jax.benchmark.rollouts import Rollouts, roll_out_maps, roll_out_players
from pcm_jax.benchmark.verdict import VERDICT_S, Expectation, compute_expectations, evaluate_frames
from pcm_jax.control.epv import Grid, map_value
from pcm_jax.control.maps import compute_control_maps
from pcm_jax.control.parameters import GRID
from pcm_jax.data.endings import Ending
from pcm_jax.data.sequences import OpenPlay, Velocities
from pcm_jax.model.trained import Model

CURVES = ("expected", "low", "high", "expected_live", "low_live", "high_live", "survival")


class Observed(NamedTuple):
    """What happened. A row is one of the `seconds` table, and a start is a judged possession."""

    play: OpenPlay
    possession: Int[np.ndarray, " start"]
    first: Int[np.ndarray, " start"]  # the row at which its rollout begins
    last: Int[np.ndarray, " start"]  # its last tracked row, or `first` if it has none
    start: Int[np.ndarray, " row"]
    second: Int[np.ndarray, " row"]  # from the possession's start
    ahead_s: Int[np.ndarray, " row"]  # from the rollout's start; -1 before it
    is_live: Bool[np.ndarray, " row"]
    frame: Int[np.ndarray, " row"]  # -1 where untracked or over; the next three are NaN there, except at `first`
    maps: Float[np.ndarray, "row y x"]
    value: Float[np.ndarray, " row"]
    threat: Float[np.ndarray, " row"]

    @property
    def ending(self) -> Int[np.ndarray, " start"]:
        return self.play.ending[self.possession]

    @property
    def censored(self) -> Int[np.ndarray, " censored"]:
        """The starts whose ending is unknown."""
        return np.flatnonzero(self.ending == Ending.NONE)

    @property
    def compared(self) -> Int[np.ndarray, " compared"]:
        """The rows at which space is compared: the tracked ones after the first, or that one if it is alone."""
        return np.union1d(np.flatnonzero((self.frame >= 0) & (self.ahead_s > 0)), self.last)

    @property
    def ended_value(self) -> Float[np.ndarray, " row"]:
        """`value`, which is 0 after a loss, and stays as it was after a shot or a stoppage."""
        after = np.select([self.ending == Ending.LOSS, self.ending == Ending.NONE], [0, np.nan], self.value[self.last])
        return np.where(self.is_live, self.value, after[self.start])

    def get_frames(self, rows: np.ndarray, velocities: Velocities = "real") -> Frame:
        """Return the frames of `rows`. That of a possession without tracking is extrapolated from an earlier one."""
        possession, frame = self.possession[self.start[rows]], self.frame[rows]
        frames = self.play.get_frames(possession, frame, velocities)
        if (is_untracked := frame < 0).any():
            frames = Frame._make(map(np.array, frames))
            for field, imputed in zip(
                frames[:5], self.play.impute_first_frames(possession[is_untracked]), strict=False
            ):
                field[is_untracked] = imputed
        return frames


class Generated(NamedTuple):
    """The futures. After one rollout for each start, there is one from the last frame of each censored possession."""

    rollouts: Rollouts
    expectation: Expectation | None  # None if the map VRNN is the generator
    going_on: Float[np.ndarray, "row sample"]  # quantiles of the value of space, conditional on survival
    mean_maps: Float[np.ndarray, "row y x"]
    curves: dict[str, Float[np.ndarray, " row"]]
    examples: dict[int, GeneratedPlay]


def observe_seconds(model: Model, value: ValueModel, play: OpenPlay, seconds: pd.DataFrame, epv: Grid) -> Observed:
    """Compute the map, its value and the threat of each tracked row of `build_second_table`."""
    possession, start = np.unique(seconds.possession.to_numpy(int), return_inverse=True)
    frame, ahead_s = seconds.frame.to_numpy(int), seconds.leg_second.fillna(-1).to_numpy(int)
    rows = np.flatnonzero((frame >= 0) | (ahead_s == 0))
    last = rows[np.searchsorted(start[rows], np.arange(len(possession)), "right") - 1]
    columns = start, seconds.second.to_numpy(int), ahead_s, seconds.live.to_numpy(bool), frame
    outputs = np.full((len(frame), *GRID), np.nan, np.float16), *np.full((2, len(frame)), np.nan)
    observed = Observed(play, possession, np.flatnonzero(ahead_s == 0), last, *columns, *outputs)
    observed.maps[rows] = maps = compute_control_maps(observed.get_frames(rows), model.control)
    observed.value[rows] = map_value(maps, epv)
    observed.threat[rows] = evaluate_frames(value, observed.get_frames(rows, "past"))
    # At the first touch, arm_jax's own figure also knows the set piece.
    first_touch = np.asarray(compute_spell_threat(value, play.source).goals)[play.first_spell[possession]]
    is_known = np.isfinite(first_touch) & (observed.second[observed.first] == 0)
    observed.threat[observed.first[is_known]] = first_touch[is_known]
    return observed


def generate_futures(
    model: Model, value: ValueModel, observed: Observed, epv: Grid, from_maps: bool, seed: int, samples: int
) -> Generated:
    """Roll each possession out for as long as it really lasted, and for at least `VERDICT_S`."""
    play, later = observed.play, np.flatnonzero(observed.ahead_s > 0)
    start, ahead_s = observed.start[later], observed.ahead_s[later]
    lengths, weights = (
        np.bincount(start, minlength=len(observed.first)),
        np.full((len(observed.start), samples), 1 / samples),
    )
    rows = np.append(observed.first, observed.last[observed.censored][: 0 if from_maps else None])
    possession = observed.possession[observed.start[rows]]
    # The noise follows the match's clock and not a frame's index, which trimming the recording would change.
    streams = np.round(
        10 * (play.period[possession] * 10_000 + play.start_s[possession] + observed.second[rows])
    ).astype(int)
    expectation, hazards, examples = None, [], {}
    if from_maps:
        rollouts = roll_out_maps(model, observed.maps[rows], streams, lengths, epv, seed, samples)
        generated = rollouts.select(start, ahead_s)
    else:
        starts = play.get_starts(possession, observed.frame[rows])._replace(frame=observed.get_frames(rows, "known"))
        seconds = np.maximum(np.pad(lengths, (0, len(observed.censored))), VERDICT_S)
        rollouts = roll_out_players(model, starts, streams, seconds, seed, samples)
        expectation = compute_expectations(model, value, starts, observed.threat[rows], streams, rollouts, epv, seed)
        first, delays_s = select_rows(starts.frame, np.arange(len(lengths))), observed.second[observed.first]
        examples = select_examples(value, play, observed.possession, first, delays_s, seconds[: len(lengths)], rollouts)
        hazards = [rollouts.get_field("hazards", np.array(index), length) for index, length in enumerate(lengths)]
        weights[later] = np.vstack([weights[:0], *map(space.compute_survival_weights, hazards)])
        frames = rollouts.select(start, ahead_s)
        generated = space.compute_space(model, frames, starts.frame.goalkeeper[start], epv, weights[later])

    mean_maps = np.where((observed.ahead_s == 0)[:, None, None], observed.maps, np.float16(np.nan))
    values = np.repeat(observed.value[:, None], samples, 1)
    mean_maps[later], values[later] = _upsample_maps(generated.mean_map), generated.values
    going_on = space.resample_quantiles(values, weights)
    live_curves = np.stack([going_on.mean(-1), *space.compute_band(going_on)])
    curves = np.vstack([live_curves, live_curves, np.where(observed.ahead_s >= 0, 1, np.nan)])
    for index, hazard in enumerate(hazards):
        rows = observed.first[index] + np.arange(1 + lengths[index])
        draws, has_survived = space.sample_ended_values(values[rows[1:]], hazard, observed.value[rows[0]])
        curves[:3, rows[1:]], curves[-1, rows[1:]] = (draws.mean(-1), *space.compute_band(draws)), has_survived.mean(-1)
    return Generated(rollouts, expectation, going_on, mean_maps, dict(zip(CURVES, curves, strict=True)), examples)


def _upsample_maps(maps: Float[np.ndarray, "map y x"]) -> Float[np.ndarray, "map row column"]:
    """Return maps of any size on the default grid."""
    rows, columns = (
        ndimage.zoom(np.eye(size, dtype=np.float32), (full_size / size, 1), order=1, mode="nearest", grid_mode=True)
        for size, full_size in zip(maps.shape[1:], GRID, strict=True)
    )
    return rows @ maps @ columns.T
