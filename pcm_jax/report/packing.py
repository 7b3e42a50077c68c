"""The curves, maps, futures and ghosts with which a match's page replays any judged possession."""

import numpy as np
import pandas as pd
from jaxtyping import Float, UInt8

from arm_jax.core.extraction import compute_pitch_scale
from arm_jax.core.match.record import Match
from arm_jax.report.moments import AFTERMATH_S
from arm_jax.report.packing import Arrays, Json
from pcm_jax.benchmark.examples import GeneratedPlay
from pcm_jax.benchmark.possessions import Benchmark

MAP_SHADES = 25  # shade 0 is an unknown
FUTURE_LABELS = ("Typical", "Good", "Poor")
_CURVES = ("second", "value", "threat", "expected_live", "low", "high", "low_live", "high_live")


def pack_replays(benchmark: Benchmark, possession_count: int, ghost_seconds: pd.DataFrame, arrays: Arrays) -> Json:
    """Add each judged possession's replay to `arrays`, and return where they lie, with None for the others."""
    seconds, ghosts = benchmark.seconds, dict(iter(ghost_seconds.groupby("possession")))
    rows_by_possession = seconds.groupby("possession").indices
    curves = seconds.assign(value=seconds.value.where(seconds.frame >= 0))[list(_CURVES)].to_numpy(np.float32)
    replays: list[Json | None] = [None] * possession_count
    for row in benchmark.possessions.itertuples():
        rows = rows_by_possession[row.possession]
        map_rows = rows[: int(row.end_s - row.start_s + AFTERMATH_S) + 1]
        maps = np.stack([benchmark.real_maps[map_rows], benchmark.benchmark_maps[map_rows]])
        replays[row.possession] = {
            "curves": arrays.add(curves[rows]),
            "maps": arrays.add(_quantize_maps(maps, row.is_home)),
            "futures": _pack_futures(benchmark.futures.get(row.possession), row.is_home, arrays),
            "ghosts": _pack_ghosts(benchmark.match, ghosts.get(row.possession), row.start_s, row.is_home, arrays),
        }
    return {"replays": replays, "curveNames": _CURVES, "mapShades": MAP_SHADES}


def _quantize_maps(maps: Float[np.ndarray, "... row column"], is_home: bool) -> UInt8[np.ndarray, "... row column"]:
    """Return the home side's control with y down, from 1 to `MAP_SHADES`."""
    control = maps[..., ::-1, :].astype(np.float32)
    return np.nan_to_num(1.5 + (control if is_home else 1 - control) * (MAP_SHADES - 1)).astype(np.uint8)


def _pack_play(objects: np.ndarray, players: np.ndarray, delay_s: float, is_home: bool, arrays: Arrays) -> Json:
    """Return a play at 1 Hz that begins `delay_s` into its possession. The last of `objects` is the ball."""
    play = {"home": bool(is_home), "step": 1, "duration": len(objects) - 1, "players": players.tolist()}
    return play | {"delay": round(float(delay_s), 3), "tracks": arrays.add_tracks(objects)}


def _pack_futures(generated: GeneratedPlay | None, is_home: bool, arrays: Arrays) -> list[Json]:
    """Each future runs to the second in which it ends."""
    if generated is None:
        return []
    is_present, futures = generated.player >= 0, []
    objects = np.concatenate([generated.positions[:, :, is_present], generated.ball[:, :, None]], axis=2)
    for index, label in enumerate(FUTURE_LABELS):
        frames = objects[index, : generated.going_on[index].sum() + 1]
        play = _pack_play(frames, generated.player[is_present], generated.times_s[0], is_home, arrays)
        futures.append(
            play | {"label": label, "ending": generated.ending[index], "goals": float(generated.goals[index])}
        )
    return futures


def _pack_ghosts(match: Match, rows: pd.DataFrame | None, start_s: float, is_home: bool, arrays: Arrays) -> Json | None:
    """A ghost is absent in a second that does not count for its defender."""
    if rows is None or not rows.is_counted.any():
        return None
    first_s, (players, slots) = rows.s.min(), np.unique(rows.player, return_inverse=True)
    steps = (rows.s - first_s).round().astype(int)
    objects = np.full((steps.max() + 1, len(players) + 1, 2), np.nan, np.float32)
    objects[steps, slots] = rows[["ghost_x", "ghost_y"]].to_numpy() / compute_pitch_scale(match)
    restarts_s = (steps.groupby(rows.segment).min()[1:] + first_s - start_s).round(3).tolist()
    return _pack_play(objects, players, first_s - start_s, is_home, arrays) | {"restarts": restarts_s}
