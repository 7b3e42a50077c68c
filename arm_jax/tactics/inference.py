"""The action and value models on independent frames whose slot 0 is the player on the ball."""

import functools
from typing import Any, NamedTuple

import jax
import numpy as np
from jaxtyping import Float

from arm_jax.core.chunks import map_in_chunks
from arm_jax.core.errors import InputError
from arm_jax.core.frames import Frame
from arm_jax.data.episodes import SLOTS
from arm_jax.data.graphs import make_graphs
from arm_jax.loading import load
from arm_jax.model.trained import Model
from arm_jax.prediction.frames import predict
from arm_jax.value.networks.state import Touch, build_state
from arm_jax.value.options import predict_without_choices
from arm_jax.value.threat import CONTROLLED_S, Threat, value_or_shipped
from arm_jax.value.trained import ValueModel

CHUNK_FRAMES = 64


class NextAction(NamedTuple):
    """The fields of `Prediction` that the tactical tables use."""

    pass_probs: Float[np.ndarray, "row slot"]
    shot_prob: Float[np.ndarray, " row"]
    loss_prob: Float[np.ndarray, " row"]
    giveaway_prob: Float[np.ndarray, " row"]
    expected_wait_s: Float[np.ndarray, " row"]


@functools.cache
def _load_shipped_model() -> Model:
    return load()


def resolve_models(model: object, value: ValueModel | None) -> tuple[Model, ValueModel]:
    """Return the action and value models for the arguments `model` and `value`. A missing one is the shipped one."""
    if isinstance(model, ValueModel):
        if value is not None:
            raise InputError("model and value are both value models; pass arm_jax.load() as model, or omit value")
        return _load_shipped_model(), model
    if not isinstance(model, Model):
        raise InputError(f"model must be an action or a value model, not a {type(model).__name__}; pass arm_jax.load()")
    return model, value_or_shipped(value)


def place_carrier(frame: Frame) -> Frame:
    """Return `frame` with the ball at slot 0's position. If that slot is empty, a player stands at the ball."""
    positions, velocities, attacking = frame.positions.copy(), frame.velocities.copy(), frame.attacking.copy()
    positions[..., 0, :] = np.where(np.isnan(positions[..., 0, :]), frame.ball, positions[..., 0, :])
    velocities[..., 0, :], attacking[..., 0] = np.nan_to_num(velocities[..., 0, :]), True
    return frame._replace(positions=positions, velocities=velocities, attacking=attacking, ball=positions[..., 0, :])


def predict_frame_values(value: ValueModel, frame: Frame) -> tuple[Threat, Float[np.ndarray, "row option"]]:
    """Return each frame's threat, and the value of a pass to each slot, the carry and the shot under control."""
    count, slot_count = frame.attacking.shape
    padding = (0, 0), (0, SLOTS - slot_count), (0, 0)
    vectors = (np.pad(field, padding, constant_values=np.nan) for field in frame[:2])
    attacking, goalkeeper = (np.pad(mask, padding[:2]) for mask in frame[3:5])
    state, zeros = build_state(Frame(*vectors, frame.ball, attacking, goalkeeper)), np.zeros(count, np.float32)  # type: ignore[call-arg]
    touch = Touch(np.tile(np.arange(SLOTS) == 0, (count, 1)), zeros + CONTROLLED_S, zeros, zeros, zeros > 0)
    decision = predict_without_choices(value, state, touch)
    return decision.threat, np.delete(decision.options.value_goals, np.s_[slot_count:SLOTS], axis=1)


def predict_next_actions(model: Model, frame: Frame) -> NextAction:
    """Return the action model's prediction for each frame on its own, as at a first touch."""
    return map_in_chunks(functools.partial(_predict_chunk, model), tuple(frame[:5]), CHUNK_FRAMES)


@jax.jit
def _predict_chunk(model: Model, arrays: tuple[jax.Array, ...]) -> NextAction:
    def predict_frame(*frame: Any) -> NextAction:
        prediction = predict(model, make_graphs(*frame, carrier=0))  # type: ignore[misc]
        return NextAction(*(getattr(prediction, name)[0] for name in NextAction._fields))

    return jax.vmap(predict_frame)(*arrays)
