"""`Frame`, the players and the ball at one instant, and the validator of the arrays that users pass."""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple, TypeAlias

import jax
import jax.numpy as jnp
import numpy as np

from arm_jax.core.chunks import is_traced
from arm_jax.core.errors import InputError
from arm_jax.core.pitch import PITCH, extrapolate_motion, get_array_module
from arm_jax.core.plausibility import attacks_left, misfit, too_fast
from arm_jax.core.reprs import shorten_repr

AnyArray: TypeAlias = jax.Array | np.ndarray  # noqa: UP040 (jaxtyping reads the union at import)

VALIDATED_FRAME_COUNT = 32
COASTING_TIME_CONSTANT_S = 3.0
_FLAG_FIELDS = ("attacking", "goalkeeper")
_FIELD_RANKS = (2, 2, 1, 1, 1)  # of the five required fields, in one frame
_SHAPE_REMEDY = (
    "pass positions and velocities as [..., P, 2], the ball as [..., 2], and attacking and goalkeeper as [P] or "
    "[..., P]"
)


@shorten_repr
class Frame(NamedTuple):
    """What is known at one instant or, with leading axes, at many. The attack is towards +x on a 105x68 pitch.

    The first five fields are the arguments of `pitch_control` and `threat`. NaN marks an absent player in
    `positions`, and an unknown value in the other fields.
    """

    positions: AnyArray  # [..., P, 2]
    velocities: AnyArray  # [..., P, 2]
    ball: AnyArray  # [..., 2]
    attacking: AnyArray  # [P] or [..., P]
    goalkeeper: AnyArray  # [P] or [..., P]
    ball_velocity: Any = np.nan  # [..., 2]
    ball_z: Any = np.nan  # [...]
    age_s: Any = np.nan  # [...], the time since the attacking team won the ball


def convert_array(name: str, value: Any) -> AnyArray:
    """Return the argument `name` as a numeric or boolean array. A JAX or NumPy array is returned unchanged."""
    if isinstance(value, jax.Array) or (type(value) is np.ndarray and value.dtype.kind in "fiub"):
        return value
    if hasattr(value, "columns"):
        raise InputError(f"{name} is a table; pass its numbers as an array, or read a tracking table with read_match")
    try:
        array = jnp.asarray(value) if is_traced(value) else np.asarray(value)
        if value is None or array.dtype.kind not in "fiubO":
            raise TypeError(name)
        return array.astype(float) if array.dtype.kind == "O" else array
    except (TypeError, ValueError) as error:
        remedy = "pass true or false for each player" if name in _FLAG_FIELDS else "pass one"
        raise InputError(f"{name} is not a rectangular array of numbers; {remedy}") from error


def validate_arrays(
    positions: Any, velocities: Any, ball: Any, attacking: Any, goalkeeper: Any, pitch: Sequence[Any] = PITCH
) -> tuple[AnyArray, ...]:
    """Return the five arguments as arrays, after validating their shapes, units, origin and direction of attack.

    Values are validated on at most `VALIDATED_FRAME_COUNT` frames, and not at all under `jit`, `vmap` or `grad`.

    Args:
        positions: `[..., P, 2]`, with NaN for an absent player.
        velocities: `[..., P, 2]`, in metres per second.
        ball: `[..., 2]`.
        attacking: Boolean, `[P]` or `[..., P]`.
        goalkeeper: Likewise.
        pitch: Its length and width in metres.

    Raises:
        InputError: Naming the argument, the cause and the remedy.
    """
    arrays = tuple(map(convert_array, Frame._fields, (positions, velocities, ball, attacking, goalkeeper)))
    shape = _validate_shapes([array.shape for array in arrays])
    if not is_traced(arrays, pitch):
        _validate_values(*_sample_frames(arrays, shape), pitch=pitch)
    return arrays


def validate_frame(frame: object) -> Frame:
    """Return a user's `frame` with arrays as its fields, after `validate_arrays`. None is read as unknown."""
    if not isinstance(frame, tuple | list) or not 5 <= len(frame) <= len(Frame._fields):
        raise InputError("frame must be a pcm_jax.Frame(positions, velocities, ball, attacking, goalkeeper)")
    frame = Frame(*frame)
    if frame.velocities is None:
        frame = frame._replace(velocities=np.full(np.shape(frame.positions), np.nan))
    optional_fields = zip(Frame._fields[5:], frame[5:], strict=True)
    optional_arrays = (convert_array(name, np.nan if value is None else value) for name, value in optional_fields)
    return Frame._make((*validate_arrays(*frame[:5]), *optional_arrays))


def get_batch_shape(frame: Sequence[AnyArray]) -> tuple[int, ...]:
    """Return the leading axes to which the first five fields of `frame` broadcast."""
    return np.broadcast_shapes(*(field.shape[:-rank] for field, rank in zip(frame, _FIELD_RANKS, strict=False)))


def broadcast_frame(frame: Frame, batch_shape: tuple[int, ...]) -> Frame:
    """Return `frame` with every field as a full float32 or boolean array whose leading axes are `batch_shape`."""
    player_count, xp = np.shape(frame.positions)[-2], jnp if is_traced(frame) else np
    shapes = (player_count, 2), (player_count, 2), (2,), (player_count,), (player_count,), (2,), (), ()
    try:
        return Frame._make(
            xp.broadcast_to(xp.asarray(field, bool if name in _FLAG_FIELDS else np.float32), batch_shape + shape)
            for name, field, shape in zip(Frame._fields, frame, shapes, strict=True)
        )
    except (ValueError, TypeError):
        raise InputError(
            f"`frame` does not fit the leading axes {batch_shape}; give its fields those axes, and maps the frames "
            "that they were drawn from"
        ) from None


def coast_frame(frame: Frame, elapsed_s: AnyArray) -> Frame:
    """Return the coasting baseline at each of `elapsed_s`, on a new last batch axis. The ball does not move."""
    xp = get_array_module(*frame[:5], elapsed_s)
    positions, velocities = frame.positions[..., None, :, :], xp.nan_to_num(frame.velocities)[..., None, :, :]
    motion = extrapolate_motion(positions, velocities, elapsed_s[:, None, None], COASTING_TIME_CONSTANT_S)
    return Frame(*motion, *(xp.asarray(field)[..., None, :] for field in frame[2:5]))


def _validate_shapes(shapes: list[tuple[int, ...]]) -> tuple[int, ...]:
    """Return the batch axes and the player axis to which the five `shapes` broadcast."""
    positions, velocities, ball, attacking, goalkeeper = shapes
    players = positions[-2:-1]
    if positions == velocities == (*players, 2) and ball == (2,) and attacking == goalkeeper == players > (0,):
        return players
    try:
        shape = np.broadcast_shapes(positions[:-1], velocities[:-1], (*ball[:-1], 1), attacking, goalkeeper)
        if positions[-1:] == velocities[-1:] == ball[-1:] == (2,) and players == attacking[-1:] > (0,):
            return shape
    except ValueError:
        pass
    named_shapes = ", ".join(f"{name} {shape}" for name, shape in zip(Frame._fields, shapes, strict=False))
    raise InputError(f"the shapes do not go together ({named_shapes}); {_SHAPE_REMEDY}")


def _sample_frames(arrays: Sequence[AnyArray], shape: tuple[int, ...]) -> list[np.ndarray]:
    """Return the same evenly spaced frames of each array, along one leading axis."""
    *batch_shape, player_count = shape
    field_shapes = (player_count, 2), (player_count, 2), (2,), (player_count,), (player_count,)
    if tuple(array.shape for array in arrays) == field_shapes:
        return [np.asarray(array)[None] for array in arrays]
    batch_shape = batch_shape or [1]
    frame_count = math.prod(batch_shape)
    flat_indices = np.linspace(0, frame_count - 1, min(frame_count, VALIDATED_FRAME_COUNT)).astype(int)
    indices = np.unravel_index(flat_indices, batch_shape)
    return [
        np.broadcast_to(array, (*batch_shape, *field_shape))[indices]
        for array, field_shape in zip(arrays, field_shapes, strict=True)
    ]


def _validate_values(
    positions: np.ndarray, velocities: np.ndarray, ball: np.ndarray, *flags: np.ndarray, pitch: Sequence[Any]
) -> None:
    attacking, goalkeeper = map(_validate_flags, _FLAG_FIELDS, flags)
    is_present = np.isfinite(positions[..., 0] + positions[..., 1])
    if not len(points := positions[is_present]):
        return
    if cause := misfit(points, pitch):
        raise InputError(f"positions {cause}")
    if (is_far := (np.abs(ball) > 2 * pitch[0]).any(axis=-1)).mean() > 0.5:
        raise InputError(f"the ball is at {ball[is_far][0]}; give it in metres, or as NaN where unknown")
    if cause := too_fast(velocities[is_present]):
        raise InputError(f"velocities {cause}")
    if attacks_left(positions[..., 0], attacking, goalkeeper & is_present):
        raise InputError(
            "the goalkeepers show an attack towards -x; multiply positions, velocities and ball by -1 in such frames, "
            "or by match.attack_sign(frames, home), so that the attacking team plays towards +x"
        )


def _validate_flags(name: str, flags: np.ndarray) -> np.ndarray:
    if flags.dtype == bool:
        return flags
    if ((flags != 0) & (flags != 1)).any():
        values = ", ".join(f"{value:g}" for value in np.unique(flags)[:4])
        example = "team == attacking_team" if name == "attacking" else 'position == "GK"'
        raise InputError(f"{name} holds {values}; pass true or false for each player, as in {example}")
    return flags != 0
