"""The expected result of a start in goals: a shot's xG, minus the threat that a loss hands to the opponent.

The estimate is a multi-step return. Futures are followed up to a horizon, where the value model takes over, and the
returns of all horizons up to `VERDICT_S` are averaged. Three things reduce its variance: endings enter by their
probabilities and are never sampled, the frames to value are importance-sampled, and dangerous starts get more futures.
"""

from __future__ import annotations

import functools
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float, Int

from arm_jax import ValueModel, shot_xg, threat
from arm_jax.core.chunks import map_in_chunks, select_rows
from arm_jax.core.frames import AnyArray, Frame, broadcast_frame
from arm_jax.core.match.record import SetPiece
from arm_jax.core.pitch import GOAL_XY, compute_distance
from pcm_jax.benchmark.rollouts import Rollouts, roll_out_players
from pcm_jax.benchmark.space import compute_space
from pcm_jax.control.epv import Grid
from pcm_jax.data.endings import Ending, extrapolate_to_touch
from pcm_jax.data.sequences import expand_groups
from pcm_jax.data.start import Start
from pcm_jax.model.configs import PlayerConfig
from pcm_jax.model.hazards import compute_incidence
from pcm_jax.model.trained import Model

VERDICT_S = 10
HORIZON_WEIGHTS = np.full(VERDICT_S + 1, 1 / (VERDICT_S + 1))  # of the returns with the horizons 0 to VERDICT_S
# The result that remains at the horizon is the threat, minus this mean cost of a possession's ending.
EVENTUAL_COST_GOALS = 0.005
ENDING_KNOTS_M = np.linspace(-45, 45, 7)  # the ball's x at which `Model.final_endings` is tabulated
TURNOVER_S, ADVANCE_M_S = 1.0, 4.0  # the opponent's first touch follows a frame by this, plus the ball's way at this
REPLICATE_GOALS, MAX_REPLICATES = 0.012, 16  # a start gets one set of futures for each `REPLICATE_GOALS` at stake
STREAMS_PER_REPLICATE = 1 << 27
CHUNK_FRAMES = 256


class Expectation(NamedTuple):
    """What each start's futures lead to."""

    goals: Float[np.ndarray, " start"]  # the expected result
    ending_probs: Float[np.ndarray, "start 3"]  # of a loss, a shot and a stoppage, however late; they sum to 1
    end_value: Float[np.ndarray, " start"]  # the expected value of the space that the attack is left with
    results: Float[np.ndarray, "start draw"]  # weighted draws of the result, in goals
    weights: Float[np.ndarray, "start draw"]


class _Cells(NamedTuple):
    """An importance sample of each start's (future, second) pairs."""

    sample: Int[np.ndarray, "start cell"]
    second: Int[np.ndarray, "start cell"]  # from 1
    weights: Float[np.ndarray, "start cell"]


@functools.partial(jax.jit, static_argnums=0)
def _evaluate_chunk(is_shot: bool, value: ValueModel, rows: tuple[Frame, Array, Array, Array]) -> AnyArray:
    frames, position, is_turnover, delay_s = rows
    has_touch, touch = jnp.isfinite(position).all(-1), extrapolate_to_touch(frames, position, is_turnover, delay_s)
    arrays = (jax.vmap(jnp.where)(has_touch, new, old) for new, old in zip(touch[:5], frames[:5], strict=True))
    return shot_xg(value, *arrays) if is_shot else threat(value, *arrays).goals


def evaluate_frames(
    value: ValueModel, frames: Frame, ending: Ending = Ending.NONE, position: AnyArray | float = np.nan
) -> np.ndarray:
    """Return the threat in `frames`, the xG of a shot from `position`, or the opponent's threat after a loss there."""
    batch_shape = frames.ball.shape[:-1]
    position = np.broadcast_to(np.asarray(position, np.float32), (*batch_shape, 2))
    delay_s = np.float32(TURNOVER_S * (ending == Ending.LOSS)) + compute_distance(position, frames.ball) / ADVANCE_M_S
    rows = (
        broadcast_frame(Frame(*frames[:5]), batch_shape),
        position,
        np.full(batch_shape, ending == Ending.LOSS),
        delay_s,
    )
    evaluate = functools.partial(_evaluate_chunk, ending == Ending.SHOT, value)
    return map_in_chunks(evaluate, rows, CHUNK_FRAMES, batch_shape)


def select_cells(weights: Float[np.ndarray, "start sample second"], proxy: np.ndarray | float, count: int) -> _Cells:
    """Return `count` cells of each start, by systematic sampling in proportion to `weights * proxy`.

    The weighted sum of any function over them estimates its sum under `weights`, exactly if it equals `proxy`.
    """
    shape = len(weights), weights.shape[1] * weights.shape[2]
    proxy = np.broadcast_to(proxy, weights.shape).reshape(shape)
    order = proxy.argsort(-1, kind="stable")
    cumulative = np.take_along_axis(weights.reshape(shape) * proxy, order, -1).cumsum(-1)
    levels = (np.arange(count) + 0.5) / count * cumulative[:, -1:]
    index = np.take_along_axis(order, (cumulative[:, None] < levels[..., None]).sum(-1), -1)
    sample, second = np.divmod(index, weights.shape[2])
    return _Cells(sample, second + 1, cumulative[:, -1:] / count / np.take_along_axis(proxy, index, -1))


def get_cell_frames(rollouts: Rollouts, first: Frame, sample: np.ndarray, second: np.ndarray) -> Frame:
    """Return the frames of the given cells. Second 0 is the start's own frame."""
    fields = rollouts.select(np.arange(len(sample))[:, None], np.maximum(second, 1), sample)[:3]
    for field, first_field in zip(fields, first[:3], strict=True):
        field[second == 0] = first_field[np.nonzero(second == 0)[0]]
    return Frame(*fields, first.attacking[:, None], first.goalkeeper[:, None])  # type: ignore[call-arg]


def approximate_threat(position: np.ndarray) -> np.ndarray:
    """Return a cheap proxy for the threat at `position`, which falls with the distance to the goal."""
    return 0.02 + np.exp(-compute_distance(position, GOAL_XY) / 10)


def compute_ending_probs(
    incidence: Float[np.ndarray, "start sample second 4"],
    ball_x: Float[np.ndarray, "start sample"],
    table: AnyArray | None,
) -> Float[np.ndarray, "start 3"]:
    """Return the probability of each ending, however late.

    Futures that outlast the rollout end as `table` says for their last `ball_x` or, without one, as those in the
    rollout's second half did.
    """
    ended, survival = incidence[..., : Ending.NONE], incidence[..., -1, Ending.NONE, None]
    if table is None:
        late = ended[:, :, ended.shape[2] // 2 :].sum((1, 2))[:, None] + 1e-300
        final = late / late.sum(-1, keepdims=True)
    else:
        final = np.stack([np.interp(ball_x, ENDING_KNOTS_M, column) for column in np.transpose(table)], -1)
    return (ended.sum(2) + survival * final).sum(1)


def _evaluate_rollouts(
    model: Model, value: ValueModel, rollouts: Rollouts, first: Frame, epv: Grid | None
) -> Expectation:
    """Return the `Expectation` of one set of futures, without the first frame's threat. `end_value` needs `epv`."""
    start = np.arange(len(first.ball))
    hazards, ball, ends = (rollouts.get_field(name, start, VERDICT_S) for name in ("hazards", "ball", "end_positions"))
    samples = hazards.shape[1]
    incidence = compute_incidence(hazards.astype(float)) / samples
    ending_probs = compute_ending_probs(incidence, ball[:, :, -1, 0], model.final_endings)

    cells = select_cells(incidence[..., Ending.NONE] * HORIZON_WEIGHTS[1:], approximate_threat(ball), 2 * samples)
    threats = (cells.weights * evaluate_frames(value, get_cell_frames(rollouts, first, *cells[:2]))).sum(1)
    survival = HORIZON_WEIGHTS[0] + incidence[..., Ending.NONE].sum(1) @ HORIZON_WEIGHTS[1:]
    goals = threats - EVENTUAL_COST_GOALS * survival
    results, weights = [np.zeros((len(start), 1))], [ending_probs[:, Ending.STOPPAGE, None]]
    reach = HORIZON_WEIGHTS[::-1].cumsum()[::-1]  # the weight of the horizons that include each second
    for ending, sign, count in ((Ending.LOSS, -1, 2 * samples), (Ending.SHOT, 1, samples)):
        cells = select_cells(incidence[..., ending], approximate_threat(sign * ends[..., ending, :]), count)
        frames = get_cell_frames(rollouts, first, cells.sample, cells.second - (ending == Ending.LOSS))
        position = ends[start[:, None], cells.sample, cells.second - 1, ending]
        results.append(sign * evaluate_frames(value, frames, ending, position))
        goals += (cells.weights * reach[cells.second] * results[-1]).sum(1)
        weights.append(
            ending_probs[:, ending, None] * (cells.weights + 1e-300) / (cells.weights + 1e-300).sum(1, keepdims=True)
        )

    end_value = np.zeros(len(start))
    for ending in (Ending.SHOT, Ending.STOPPAGE) if epv is not None else ():
        cells = select_cells(incidence[..., ending], 1.0, -(-samples // 2))
        frames = get_cell_frames(rollouts, first, cells.sample, cells.second - 1)
        end_value += ending_probs[:, ending] * compute_space(model, frames[:3], first.goalkeeper, epv).values.mean(1)
    return Expectation(goals, ending_probs, end_value, np.hstack(results), np.hstack(weights))


def compute_expectations(
    model: Model,
    value: ValueModel,
    starts: Start,
    threats: np.ndarray,
    streams: np.ndarray,
    rollouts: Rollouts,
    epv: Grid,
    seed: int,
) -> Expectation:
    """Return what each start's futures lead to. Each start's result depends on that start alone.

    `threats` are those of the first frames, and `rollouts` the first set of futures. Where more is at stake in the
    first frame, further sets refine `goals`.
    """
    first = starts.frame
    expectation = _evaluate_rollouts(model, value, rollouts, first, epv)
    stake = threats + evaluate_frames(value, first, Ending.LOSS, first.ball) / 4
    counts = np.clip(np.nan_to_num(stake) / REPLICATE_GOALS, 1, MAX_REPLICATES).round().astype(int)
    owner, replicate = expand_groups(counts - 1)
    extra, streams = select_rows(starts, owner), streams[owner] + STREAMS_PER_REPLICATE * (replicate + 1)
    samples = rollouts.blocks.ball.shape[3]
    rollouts = roll_out_players(model, extra, streams, np.full(len(owner), VERDICT_S), seed, samples)
    totals = np.bincount(owner, _evaluate_rollouts(model, value, rollouts, extra.frame, None).goals, len(counts))
    goals = (expectation.goals + totals) / counts + HORIZON_WEIGHTS[0] * threats
    if type(model.players_config) is not PlayerConfig:  # older networks were not trained on set pieces
        goals = np.where(starts.set_piece != SetPiece.NONE, threats - EVENTUAL_COST_GOALS, goals)
    return expectation._replace(goals=goals)


def compute_percentile(
    observed: Float[np.ndarray, " start"],
    draws: Float[np.ndarray, "start draw"],
    weights: Float[np.ndarray, "start draw"],
) -> Float[np.ndarray, " start"]:
    """Return the rank of each observed result among the weighted draws, from 0 to 100. A tie counts half."""
    is_below = (draws < observed[:, None] - 1e-9) / 2 + (draws <= observed[:, None] + 1e-9) / 2
    return np.clip(100 * (weights * is_below).sum(1), 0, 100)
