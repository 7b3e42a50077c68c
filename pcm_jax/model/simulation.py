"""The public functions of the player VRNN: generated play from one frame, and the likelihood of real play."""

from __future__ import annotations

import functools
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Bool, Float, Int

from arm_jax.core import cpu
from arm_jax.core.chunks import is_traced, map_in_chunks, select_rows, should_chunk
from arm_jax.core.errors import InputError
from arm_jax.core.frames import Frame, broadcast_frame, get_batch_shape, validate_frame
from arm_jax.core.match.record import SetPiece
from arm_jax.core.reprs import shorten_repr
from pcm_jax.data.endings import Ending
from pcm_jax.data.start import HISTORY_S, Start, make_start
from pcm_jax.model.batches import (
    apply_in_chunks,
    enumerate_cases,
    map_cases,
    validate_count,
    validate_key,
    validate_labels,
)
from pcm_jax.model.hazards import compute_incidence, sample_endings
from pcm_jax.model.rollout import Shard, get_network, roll_out, sample_shard
from pcm_jax.model.trained import Model, validate_model

CHUNK_FUTURES = 128
MIN_FUTURES_PER_CORE = 16


@shorten_repr
class Futures(NamedTuple):
    """Generated play, a second apart, from one second after the first frame. An absent player stays NaN."""

    positions: Float[Array, "*batch sample second player 2"]
    velocities: Float[Array, "*batch sample second player 2"]
    ball: Float[Array, "*batch sample second 2"]
    going_on: Bool[Array, "*batch sample second"]  # the possession has not ended by then
    ending: Int[Array, "*batch sample"]  # an `Ending`, sampled from `ending_probs`; NONE if it goes on throughout
    ending_probs: Float[Array, "*batch sample 4"]  # P(`Ending` within the rollout | trajectory); differentiable


def simulate(
    model: Model,
    frame: Frame,
    key: Array,
    seconds: int = 15,
    samples: int = 64,
    labels: object = None,
    *,
    history: Frame | None = None,
    set_piece: Any = SetPiece.NONE,
) -> Futures:
    """Roll the player VRNN forward from its prior (Gu and De Silva, Eq. 5). It is pure.

    Args:
        model: From `load`.
        frame: The players, in any order, and the ball, with the attack towards +x. It may have leading axes.
        key: A random key.
        seconds: The horizon. With the same key, a shorter rollout is the start of a longer one.
        samples: The number of futures. They come in antithetic pairs.
        labels: One `Label`, or one for each second, for the counterfactual "what if we push?".
        history: The frames before `frame`, a second apart and oldest first, on the axis before the players'. The
            positions and the ball of the last six are read. NaN marks an unknown one.
        set_piece: The `SetPiece` that is about to be taken in `frame`.

    Returns:
        The futures. Their trajectories continue after `going_on` turns false, as if the ball had been kept.
    """
    validate_model(model)
    frame, seconds, samples = (
        validate_frame(frame),
        validate_count("seconds", seconds),
        validate_count("samples", samples),
    )
    if not model.has_players:
        raise InputError("the paper's preset generates maps alone; use `forecast`, or load a default run")
    if labels is not None and model.players is None:
        raise InputError("this run's Gaussian network takes no labels; drop them, or train a new run")
    batch_shape = get_batch_shape(frame)
    start = _build_start(broadcast_frame(frame, batch_shape), history, set_piece)
    cases = enumerate_cases(batch_shape), start, validate_labels(labels, batch_shape, seconds)
    run, shared = functools.partial(_simulate, seconds=seconds, samples=samples), (model, validate_key(key))
    shard_size = max(-(-samples // cpu.get_thread_count()), MIN_FUTURES_PER_CORE)
    if not batch_shape and should_chunk((samples,), shard_size, shared, cases):
        return jax.device_put(map_in_chunks(functools.partial(run, *shared, *cases), np.arange(samples), shard_size))
    return apply_in_chunks(run, shared, cases, batch_shape, -(-CHUNK_FUTURES // samples))


def _build_start(frame: Frame, history: Frame | None, set_piece: Any) -> Start:
    start, batch_shape = make_start(frame), frame.ball.shape[:-1]
    xp = jnp if is_traced(history, set_piece) else np
    if not is_traced(set_piece) and not np.isin(set_piece, list(SetPiece)).all():
        raise InputError(f"set_piece={set_piece!r} must be a SetPiece, such as pcm_jax.SetPiece.CORNER")
    if np.shape(set_piece) not in ((), batch_shape):
        raise InputError(f"set_piece has shape {np.shape(set_piece)}; pass one value, or the shape {batch_shape}")
    start = start._replace(set_piece=xp.broadcast_to(xp.asarray(set_piece, np.int32), batch_shape))
    if history is None:
        return start
    history = validate_frame(history)
    shape, player_shape = history.positions.shape, frame.positions.shape[-2:]
    if len(shape) != len(batch_shape) + 3 or shape[:-3] + shape[-2:] != batch_shape + player_shape:
        raise InputError(f"history.positions has shape {shape}; pass {(*batch_shape, 'seconds', *player_shape)}")
    history, axis = broadcast_frame(history, shape[:-2]), len(batch_shape)
    past_positions, past_ball = (
        xp.take(xp.concatenate([unknown, past], axis), np.arange(shape[-3], shape[-3] + HISTORY_S), axis)
        for unknown, past in ((start.past_positions, history.positions), (start.past_ball, history.ball))
    )
    return start._replace(past_positions=past_positions, past_ball=past_ball)


@functools.partial(jax.jit, static_argnames=("seconds", "samples"))
def _simulate(
    model: Model,
    key: Array,
    case_indices: Array,
    start: Start,
    labels: Array | None,
    sample_indices: Array | None = None,
    *,
    seconds: int,
    samples: int,
) -> Futures:
    shard = None if sample_indices is None else Shard(samples, sample_indices)
    count = samples if sample_indices is None else len(sample_indices)

    def simulate_case(key: Array, start: Start, labels: Array | None) -> Futures:
        rollout_key, ending_key = jax.random.split(key)
        trajectories = roll_out(model, start, rollout_key, seconds, count, labels, shard)
        order_key, offset_key = jax.random.split(ending_key)
        uniform = sample_shard(
            lambda n: (jax.random.permutation(order_key, n) + jax.random.uniform(offset_key)) / n, samples, shard
        )
        incidence = compute_incidence(trajectories.hazards)
        ending_probs = jnp.column_stack([incidence[..., : Ending.NONE].sum(1), incidence[:, -1, Ending.NONE]])
        return Futures._make((*trajectories[:3], *sample_endings(trajectories.hazards, uniform), ending_probs))

    return map_cases(simulate_case, key, case_indices, start, labels)


def player_elbo(model: Model, frames: Frame, key: Array, labels: object = None) -> Float[Array, " *batch"]:
    """Return the player VRNN's evidence lower bound (Gu and De Silva, Eq. 4). It is pure.

    Args:
        model: From `load`. The bound can be differentiated in its `players` weights.
        frames: Real play, a second apart, on the axis before the players'. What is NaN after the first is left out.
        key: A random key, for the posterior's sample.
        labels: One `Label`, or one for each frame after the first.

    Returns:
        The log-likelihood of the later frames given the first, minus the KL, in nats, for each sequence.
    """
    validate_model(model)
    if model.players is None:
        raise InputError("this run has no VRNN over the players; train a new run, with the default preset")
    frames = validate_frame(frames)
    *batch_axes, length = get_batch_shape(frames) or (1,)
    if length < 2:
        raise InputError("frames holds no sequence; pass positions as [..., seconds, P, 2], with two seconds or more")
    batch_shape = tuple(batch_axes)
    cases = broadcast_frame(frames, (*batch_shape, length)), validate_labels(labels, batch_shape, length - 1)
    return _compute_elbo(model, validate_key(key), enumerate_cases(batch_shape), *cases)


@jax.jit
def _compute_elbo(model: Model, key: Array, case_indices: Array, frames: Frame, labels: Array | None) -> Array:
    network, config = get_network(model.players_config), model.players_config

    def compute_case(key: Array, frames: Frame, labels: Array | None) -> Array:
        seconds, player_count = frames.attacking[1:].shape
        lineup, carry = network.encode_start(config, model.players, make_start(select_rows(frames, 0)))
        label = jnp.zeros((seconds, 3)) if labels is None else jax.nn.one_hot(labels, 3)
        noise = network.sample_noise(config, key, (seconds,), player_count)
        steps = network.build_observed_steps(lineup, select_rows(frames, slice(1, None)), label, noise)
        return network.unroll(config, model.players, lineup, carry, steps)[1].elbo

    with jax.default_matmul_precision("highest"):
        return map_cases(compute_case, key, case_indices, frames, labels)
