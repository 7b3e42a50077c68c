"""Whom each pass was meant for, and whether the ball's path bears that out."""

import functools
from pathlib import Path
from typing import NamedTuple

import numpy as np
from jaxtyping import Bool, Float, Int

from arm_jax.core.match.record import Action, Match
from arm_jax.core.pitch import GOAL_XY, PENALTY_AREA_LENGTH_M, compute_direction, compute_dot, compute_norm
from arm_jax.core.training.files import checkpoint_paths
from arm_jax.core.training.runs import PRETRAINED, Run, load_run
from arm_jax.data.episodes import SpellMask
from arm_jax.model import SHIPPED
from arm_jax.model.trained import Model, build_model
from arm_jax.prediction.receivers import intended_receivers
from arm_jax.value.data.outcomes import MAX_FLIGHT_S, get_ball_positions, get_release_positions

PATH_S, MIN_PATH_M = 0.6, 2.0  # the ball's path is measured over this time, and must be this long
MIN_CONFIDENCE = 0.6
MAX_ANGLE_DEG = 25.0
OVERRUN_Y_M = 12.0  # a cross that is received this far beyond the middle of the goal has missed its target


class Receivers(NamedTuple):
    """The real or intended receiver of each pass."""

    player: Int[np.ndarray, " spell"]  # a column of the match, or -1
    confidence: Float[np.ndarray, " spell"]  # the receiver model's probability; 1 where the data names him


def load_receiver_run(action_run: str | Path) -> Run:
    """Return the receiver model that was trained with `action_run`, or the shipped one if that run holds none."""
    has_receiver = str(action_run) != PRETRAINED and checkpoint_paths(Path(action_run, "receiver"))
    return load_run(action_run if has_receiver else PRETRAINED, "receiver", SHIPPED)


@functools.cache
def _load_shipped_receiver() -> Model:
    return build_model(load_receiver_run(PRETRAINED))


def label_receivers(match: Match, spells: SpellMask | None = None, model: Model | None = None) -> Receivers:
    """Return each pass's receiver. `model`, by default the shipped one, labels the failed passes that name none."""
    named = match.spells.receiver
    is_unnamed = (named < 0) & (match.spells.action == Action.PASS) & ~match.spells.success
    if not (is_unnamed := is_unnamed if spells is None else is_unnamed & spells).any():
        return Receivers(named, np.ones(len(named), np.float32))
    probabilities = intended_receivers(_load_shipped_receiver() if model is None else model, match, is_unnamed)
    is_labelled = probabilities.any(-1)
    return Receivers(
        np.where(is_labelled, probabilities.argmax(-1), named), np.where(is_labelled, probabilities.max(-1), 1)
    )


def find_clear_targets(
    match: Match, receivers: Receivers, spell: np.ndarray, targets: Float[np.ndarray, "row target 2"]
) -> Bool[np.ndarray, " row"]:
    """Return whether each pass was confidently labelled, played towards one of `targets`, and not an overrun cross.

    A completed pass whose path is unknown or too short to measure is taken to be on course.
    """
    origin = get_release_positions(match)[spell]
    path = get_ball_positions(match, PATH_S)[spell] - origin
    cosines = compute_dot(compute_direction(path)[:, None], compute_direction(targets - origin[:, None]))
    is_aimed, is_completed = (cosines > np.cos(np.radians(MAX_ANGLE_DEG))).any(-1), match.spells.success[spell]
    is_on_course = np.where(compute_norm(path) > MIN_PATH_M, is_aimed, is_completed)
    is_overrun = is_completed & _is_overrun_cross(origin, get_ball_positions(match, 2 * MAX_FLIGHT_S)[spell])
    return is_on_course & ~is_overrun & (receivers.confidence[spell] >= MIN_CONFIDENCE)


def _is_overrun_cross(origin: Float[np.ndarray, "row 2"], end: Float[np.ndarray, "row 2"]) -> Bool[np.ndarray, " row"]:
    """Return whether the ball crossed the middle of the penalty area and travelled `OVERRUN_Y_M` further across."""
    fraction = np.abs(origin[:, 1]) / np.maximum(np.abs(end - origin)[:, 1], 1)
    is_in_box = origin[:, 0] + fraction * (end - origin)[:, 0] > GOAL_XY[0] - PENALTY_AREA_LENGTH_M
    return is_in_box & (-np.sign(origin[:, 1]) * end[:, 1] > OVERRUN_Y_M)
