"""Predictions from a live feed, one frame at a time."""

from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Bool, Float, Int
from numpy.typing import ArrayLike

from arm_jax.core.chunks import is_traced
from arm_jax.core.errors import InputError
from arm_jax.core.frames import AnyArray
from arm_jax.core.match.record import SetPiece
from arm_jax.core.pitch import PITCH
from arm_jax.core.reprs import shorten_repr
from arm_jax.data.arguments import convert_clock, follow_turnovers, gather_frames
from arm_jax.data.history import LONG_AGO_S, History, Tracking, build_scenes, init_history
from arm_jax.model.trained import Model
from arm_jax.prediction.frames import Prediction, init_recurrent_state, run_network


@shorten_repr
class Stream(NamedTuple):
    """What a live feed carries from one frame to the next."""

    history: History
    team: Bool[AnyArray, " player"]  # the last to attack
    side: Float[AnyArray, ""]  # and its side; see `Tracking`
    origin_s: Int[AnyArray, ""]  # times are kept from this whole second, so that 32 bits do for any clock
    state: AnyArray  # of the network


def start_stream(model: Model, players: int = 22) -> Stream:
    """Begin a live feed.

    Args:
        model: From `load`.
        players: The length of the feed's player axis. A player keeps his index throughout.

    Returns:
        The state before the first frame, for `stream_step`.
    """
    start = np.zeros(players, bool), np.ones((), np.float32), np.zeros((), np.int32)
    return jax.device_put(Stream(init_history(players), *start, init_recurrent_state(model.config, players)))


def stream_step(
    model: Model,
    stream: Stream,
    positions: ArrayLike,
    velocities: ArrayLike,
    ball: ArrayLike,
    attacking: ArrayLike,
    goalkeeper: ArrayLike,
    carrier: ArrayLike,
    time_s: ArrayLike,
    *,
    ball_z: ArrayLike | None = None,
    pitch: tuple[float, float] = PITCH,
    set_piece: ArrayLike = SetPiece.NONE,
) -> tuple[Stream, Prediction]:
    """Take one frame of a live feed.

    Args:
        model: The one that the stream was started with.
        stream: From `start_stream`, or from the last step.
        positions: This and the next five are one frame of `make_graphs`' arguments, as are the keywords.
        time_s: Seconds on any clock. When it goes back, a new period has begun and the past is dropped.

    Returns:
        The stream for the next step, and what `predict` gives for this frame, without the frame axis.

    Raises:
        InputError: as `make_graphs` does.
    """
    frame = gather_frames(positions, velocities, ball, attacking, goalkeeper, carrier, None, ball_z, pitch, set_piece)
    if frame.carrier.shape + np.shape(time_s) != (1,) or frame.attacking.shape[1:] != stream.team.shape:
        raise InputError(
            f"this stream takes one frame of {len(stream.team)} players and one time; "
            "pass start_stream the number of players, and put the absent at NaN"
        )
    clock: Any = time_s if is_traced(time_s) else convert_clock(time_s)
    whole = clock // 1 if is_traced(time_s) else np.asarray(clock // 1).astype(np.int64)  # its overflow cancels out
    return _advance_stream(model, stream, frame, whole.astype(np.int32), (clock % 1).astype(np.float32), pitch)


@jax.jit
def _advance_stream(
    model: Model, stream: Stream, frame: Tracking, whole_s: jax.Array, fraction_s: jax.Array, pitch: Any
) -> tuple[Stream, Prediction]:
    last_s = stream.history.trail_s[-1]
    restarted = (last_s == LONG_AGO_S) | (whole_s - stream.origin_s + fraction_s < last_s)
    origin_s = jnp.where(restarted, whole_s, stream.origin_s)
    history = jax.tree.map(lambda *both: jnp.where(restarted, *both), init_history(len(stream.team)), stream.history)
    frame, team = follow_turnovers(
        frame._replace(time_s=(whole_s - origin_s + fraction_s)[None]), stream.team, stream.side
    )
    history, scenes = build_scenes(history, frame, pitch)
    prediction, _, state = run_network(model, scenes, state=stream.state)
    return Stream(history, team, frame.side[-1], origin_s, state), jax.tree.map(lambda leaf: leaf[0], prediction)
