"""Three of each possession's generated futures, selected by their result in goals and kept to be watched."""

from typing import NamedTuple

import numpy as np
from jaxtyping import Bool, Float, Int

from arm_jax import ValueModel
from arm_jax.core.chunks import select_rows
from arm_jax.core.frames import Frame
from arm_jax.core.pitch import PITCH_LENGTH, PITCH_WIDTH
from arm_jax.core.reprs import shorten_repr
from pcm_jax.benchmark.rollouts import Rollouts
from pcm_jax.benchmark.verdict import approximate_threat, evaluate_frames, get_cell_frames
from pcm_jax.data.endings import ENDING_NAMES, Ending
from pcm_jax.data.sequences import OpenPlay
from pcm_jax.model.hazards import compute_incidence
from pcm_jax.model.trajectories import BLOCK_S

TYPICAL_QUANTILE, POOR_QUANTILE, MAX_GOOD_QUANTILE = 0.5, 0.1, 0.998


@shorten_repr
class GeneratedPlay(NamedTuple):
    """A typical, a good and a poor future, in the match's metres, with the attack towards +x. Frame 0 is real."""

    times_s: Float[np.ndarray, " second"]  # from the possession's start, up to the latest of the three endings
    positions: Float[np.ndarray, "future second slot 2"]
    ball: Float[np.ndarray, "future second 2"]
    player: Int[np.ndarray, " slot"]  # each slot's player in the match, or -1; the first eleven attack
    going_on: Bool[np.ndarray, "future second"]  # false from the second in which the future ends
    ending: tuple[str, ...]  # "loss", "shot" or "stoppage"
    goals: Float[np.ndarray, " future"]  # the shot's xG, minus the threat that a loss hands over, or 0 for a stoppage


def select_endings(rollouts: Rollouts, start: int, seconds: int) -> Int[np.ndarray, "3 future"]:
    """Return the sample, the second from 1 and the `Ending` of three futures that end within `seconds`.

    They are quantiles of the endings, weighted by probability and ordered by a proxy of their result. The good one is
    the median shot or, where hardly any future shoots, a stoppage far up the pitch.
    """
    hazards, ends, ball = (
        rollouts.get_field(name, np.array(start), seconds) for name in ("hazards", "end_positions", "ball")
    )
    weights = compute_incidence(hazards.astype(float))[..., : Ending.NONE] + 1e-300
    proxy = np.empty_like(weights)
    proxy[..., Ending.LOSS] = -approximate_threat(-ends[..., Ending.LOSS, :])
    proxy[..., Ending.SHOT] = approximate_threat(ends[..., Ending.SHOT, :])
    proxy[..., Ending.STOPPAGE] = 1e-6 * ball[..., 0]
    order = proxy.argsort(axis=None, kind="stable")
    good_quantile = min(1 - weights[..., Ending.SHOT].sum() / weights.sum() / 2, MAX_GOOD_QUANTILE)
    quantiles = np.array([TYPICAL_QUANTILE, max(good_quantile, 1 - POOR_QUANTILE), POOR_QUANTILE])
    ranks = np.searchsorted(weights.ravel()[order].cumsum(), quantiles * weights.sum())
    sample, second, ending = np.unravel_index(order[ranks.clip(max=len(order) - 1)], weights.shape)
    return np.array([sample, second + 1, ending])


def select_examples(
    value: ValueModel,
    play: OpenPlay,
    possessions: Int[np.ndarray, " start"],
    first: Frame,
    delays_s: Int[np.ndarray, " start"],
    seconds: Int[np.ndarray, " start"],
    rollouts: Rollouts,
) -> dict[int, GeneratedPlay]:
    """Return each possession's examples. Its rollout began `delays_s` into it, at `first`, and has `seconds`."""
    cells = [select_endings(rollouts, start, -(-length // BLOCK_S) * BLOCK_S) for start, length in enumerate(seconds)]
    sample, second, ending = np.array(cells, int).reshape(-1, 3, 3).swapaxes(0, 1)
    ends = rollouts.select(np.arange(len(sample))[:, None], second, sample, field="end_positions")
    goals = np.zeros(sample.shape)
    for kind, sign in ((Ending.LOSS, -1), (Ending.SHOT, 1)):
        frames = get_cell_frames(rollouts, first, sample, second - (kind == Ending.LOSS))
        goals = np.where(ending == kind, sign * evaluate_frames(value, frames, kind, ends[..., kind, :]), goals)
    scale = np.array([play.match.pitch_length / PITCH_LENGTH, play.match.pitch_width / PITCH_WIDTH], np.float32)
    examples = {}
    for start, possession in enumerate(possessions):
        order = goals[start].argsort(kind="stable")[[1, 2, 0]]
        samples, last, endings, end_xy, results = select_rows((sample, second, ending, ends, goals), (start, order))
        steps = np.arange(last.max() + 1)
        trajectories = rollouts.select(np.array(start), steps[1:], samples[:, None])
        positions, ball = (
            np.insert(getattr(trajectories, name), 0, getattr(first, name)[start], 1) for name in ("positions", "ball")
        )
        (lost,) = np.nonzero(endings == Ending.LOSS)
        ball[lost, last[lost]] = end_xy[lost, Ending.LOSS]
        examples[int(possession)] = GeneratedPlay(
            times_s=delays_s[start] + steps,
            positions=positions * scale,
            ball=ball * scale,
            player=play.slots[possession],
            going_on=steps < last[:, None],
            ending=tuple(ENDING_NAMES[kind] for kind in endings),
            goals=results,
        )
    return examples
