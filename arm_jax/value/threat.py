"""The value model on arrays: a frame's threat, a shot's xG, and the options of the player on the ball."""

import functools
import math
from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, ArrayLike, Bool, Float

from arm_jax.core.chunks import map_in_chunks, should_chunk
from arm_jax.core.errors import InputError
from arm_jax.core.frames import AnyArray, Frame, broadcast_frame, get_batch_shape, validate_arrays
from arm_jax.core.match.record import SetPiece
from arm_jax.core.pitch import GOAL_XY, PITCH, TEAM_SIZE, compute_distance
from arm_jax.core.reprs import shorten_repr
from arm_jax.core.training.runs import PRETRAINED, load_run
from arm_jax.model import SHIPPED
from arm_jax.value.networks.network import BaseValueNetwork, OptionLogits
from arm_jax.value.networks.passing import TO_FEET
from arm_jax.value.networks.state import GameState, Touch, build_state
from arm_jax.value.trained import ValueModel, average_members, value_model_of

CHUNK_FRAMES = 128
CARRY, SHOT = -2, -1  # the options are a pass to each player, and then these two
CONTROLLED_S = 1.2  # how long the carrier of a lone frame is taken to have had the ball
MAX_THROW_M = 38.0
SET_PIECE_NAMES = ("", *(kind.name.lower() for kind in list(SetPiece)[1:]))
_SHOT_STATES = np.array([SetPiece.NONE, SetPiece.CORNER, SetPiece.FREE_KICK, SetPiece.PENALTY])


@shorten_repr
class Threat(NamedTuple):
    """How dangerous the attacking team is. NaN where the ball is."""

    goals: Float[AnyArray, " *batch"]  # E[the xG that this possession will still bring | frame]
    shot_prob: Float[AnyArray, " *batch"]  # P(the attacking team shoots within 10 s | frame)


@shorten_repr
class OptionValues(NamedTuple):
    """A pass to each player, the carry and the shot. An option that does not exist, or is not legal, is all 0."""

    completion: Float[AnyArray, "*batch option"]  # P(success | it is played now)
    reward_goals: Float[AnyArray, "*batch option"]  # E[the team's threat | success]
    risk_goals: Float[AnyArray, "*batch option"]  # E[the opponents' threat, less that of a second ball | failure]
    value_goals: Float[AnyArray, "*batch option"]  # completion * reward_goals - (1 - completion) * risk_goals
    aim: Float[AnyArray, "*batch option 2"]  # the pass's likelier target, the ball for the carry, or the goal


class OptionDetails(NamedTuple):
    """The parts of `OptionValues`. A pass is a mixture of one to the receiver's feet and one into space."""

    second_ball_goals: Float[AnyArray, "*batch option"]  # E[the team's threat from a second ball | failure]
    space_probability: Float[AnyArray, "*batch option"]  # P(into space | a pass to this player)
    space: OptionValues  # with every pass played into space


def threat(
    value: ValueModel,
    positions: Float[ArrayLike, "*#batch player 2"],
    velocities: Float[ArrayLike, "*#batch player 2"],
    ball: Float[ArrayLike, "*#batch 2"],
    attacking: Bool[ArrayLike, "*#batch player"],
    goalkeeper: Bool[ArrayLike, "*#batch player"],
    *,
    pitch: tuple[float, float] = PITCH,
    set_piece: str = "",
) -> Threat:
    """Return the threat of any frame, whether or not somebody has the ball. It is pure, and smooth in the positions.

    Args:
        value: From `load(model="value")`.
        positions: Metres from the centre spot, with the attack towards +x. NaN marks an absent player.
        velocities: Metres per second; 0 or NaN where unknown.
        ball: Its position.
        attacking: The players of the team that has the ball, or had it last.
        goalkeeper: Those of both teams. An absent goalkeeper is assumed to be in his goal.
        pitch: Its length and width.
        set_piece: The restart that is about to be taken, as `spell_table` names it; empty in open play.

    Returns:
        The possession's expected goals and the probability of a shot within 10 s, with the input's leading axes.
    """
    arrays = positions, velocities, ball, attacking, goalkeeper
    return _map_frames(predict_threat, value, arrays, pitch, set_piece)


def shot_xg(
    value: ValueModel,
    positions: Float[ArrayLike, "*#batch player 2"],
    velocities: Float[ArrayLike, "*#batch player 2"],
    ball: Float[ArrayLike, "*#batch 2"],
    attacking: Bool[ArrayLike, "*#batch player"],
    goalkeeper: Bool[ArrayLike, "*#batch player"],
    *,
    pitch: tuple[float, float] = PITCH,
    set_piece: str = "",
    header: bool = False,
) -> Float[AnyArray, " *batch"]:
    """Return the probability that a shot scores, if it is taken now from where the ball is. It is pure.

    Args:
        value: From `load(model="value")`. The other arguments but the last are those of `threat`.
        header: The shot is a header.

    Returns:
        Expected goals, with the input's leading axes; NaN where the ball is.
    """
    arrays = positions, velocities, ball, attacking, goalkeeper
    return _map_frames(predict_xg, value, arrays, pitch, set_piece, header)


def option_values(
    value: ValueModel,
    positions: Float[ArrayLike, "*#batch player 2"],
    velocities: Float[ArrayLike, "*#batch player 2"],
    ball: Float[ArrayLike, "*#batch 2"],
    attacking: Bool[ArrayLike, "*#batch player"],
    goalkeeper: Bool[ArrayLike, "*#batch player"],
    *,
    pitch: tuple[float, float] = PITCH,
    set_piece: str = "",
    into_space: bool = False,
) -> OptionValues:
    """Return what the attacker nearest the ball could do now, with the ball under control. It is pure.

    Args:
        value: From `load(model="value")`. The other arguments but the last are those of `threat`.
        into_space: Play every pass into the space ahead of its receiver, and not as such passes usually are.

    Returns:
        Arrays whose last axis holds a pass to each of the P players, the carry and the shot; NaN where the ball is.
    """
    arrays = positions, velocities, ball, attacking, goalkeeper
    return scale_aims(_map_frames(_predict_nearest_options, value, arrays, pitch, set_piece, into_space), pitch)


def scale_aims(options: OptionValues, pitch: Any) -> OptionValues:
    """Return `options` with the aims stretched from the 105x68 pitch to `pitch`."""
    return options._replace(aim=options.aim * (jnp.array(pitch) / jnp.array(PITCH)))


def predict_threat(value: ValueModel, state: GameState) -> Threat:
    """Return the threat of one state."""
    probabilities = average_members(value, lambda network: jax.nn.sigmoid(network.predict_threat(state).final))
    return _build_threat(value, state, probabilities)


def _build_threat(value: ValueModel, state: GameState, probabilities: Float[Array, " 2"]) -> Threat:
    (shot_prob, goals), is_penalty = probabilities, state.set_piece == SetPiece.PENALTY
    return Threat(jnp.where(is_penalty, value.prior.penalty, goals), jnp.where(is_penalty, 1.0, shot_prob))


def predict_xg(value: ValueModel, state: GameState, is_header: Array) -> Array:
    """Return the xG of a shot in one state."""
    xg = average_members(value, lambda network: jax.nn.sigmoid(network.predict_xg(state, is_header)[0]))
    return jnp.where(state.set_piece == SetPiece.PENALTY, value.prior.penalty, xg) * _can_shoot(state)


def _can_shoot(state: GameState) -> Any:
    return (state.set_piece[..., None] == _SHOT_STATES).any(-1)


def find_legal_options(state: GameState, touch: Touch) -> Bool[AnyArray, "*batch option"]:
    """Return the options that exist. The taker of a restart may not carry, and a penalty is a shot."""
    xp = state.attacking.__array_namespace__()
    passes = state.attacking & ~touch.carrier & (state.set_piece != SetPiece.PENALTY)[..., None]
    return xp.concatenate([passes, xp.stack([state.set_piece == SetPiece.NONE, _can_shoot(state)], -1)], -1)


def predict_options(value: ValueModel, state: GameState, touch: Touch) -> tuple[Threat, OptionValues, OptionDetails]:
    """Return the threat and the options of one state."""
    is_legal = find_legal_options(state, touch)
    player_count = len(state.attacking)
    # One more team-mate than can play, for the moment of a substitution.
    slots = jnp.nonzero(is_legal[:CARRY], size=min(player_count, TEAM_SIZE), fill_value=player_count + 2)[0]
    receivers = slots[:, None] == jnp.arange(player_count)

    def convert_logits(option: OptionLogits) -> Array:
        return jnp.stack([jnp.exp(option.log_success), *map(jax.nn.sigmoid, option[1:])], -1)

    def predict_member(network: BaseValueNetwork) -> tuple[Array, ...]:
        logits = network.predict_threat(state)

        def predict_pass(receiver: Array) -> tuple[Array, ...]:
            completion = network.predict_completion(state, touch, receiver)
            option = convert_logits(network.predict_pass(state, logits, receiver, completion))
            return option, jax.nn.softmax(completion.selection_logit), network.compute_targets(state, receiver)

        others = network.predict_carry(state, logits), network.predict_shot(state, touch)
        return (
            *jax.vmap(predict_pass)(receivers),
            jnp.stack([*map(convert_logits, others)]),
            jax.nn.sigmoid(logits.final),
        )

    passes, target_probs, targets, others, threat_probs = average_members(value, predict_member)
    in_range_probs = jax.nn.sigmoid((MAX_THROW_M - compute_distance(targets, state.ball)) / 2)
    passes = passes.at[..., 0].multiply(jnp.where(state.set_piece == SetPiece.THROW_IN, in_range_probs, 1))
    penalty = jnp.array([value.prior.penalty, 1, 0, 0])
    others = others.at[SHOT].set(jnp.where(state.set_piece == SetPiece.PENALTY, penalty, others[SHOT]))

    def scatter_options(pass_rows: Array, other_rows: Array) -> Array:
        rows = jnp.zeros((player_count + 2, *pass_rows.shape[1:])).at[slots].set(pass_rows, mode="drop")
        return (rows.at[CARRY:].set(other_rows).T * is_legal).T

    def build_values(pass_rows: Array, aims: Array) -> tuple[OptionValues, Array]:
        completion, reward, conceded, recovery = scatter_options(pass_rows, others).T
        risk, aims = conceded - recovery, scatter_options(aims, jnp.vstack([state.ball, GOAL_XY]))
        return OptionValues(completion, reward, risk, completion * reward - (1 - completion) * risk, aims), recovery

    space_probs = 1 - target_probs[:, TO_FEET]
    aims = jnp.where(space_probs[:, None] > 0.5, targets[:, -1], targets[:, TO_FEET])
    options, recovery = build_values(_mix_targets(passes, target_probs), aims)
    space, _ = build_values(passes[:, -1], targets[:, -1])
    details = OptionDetails(recovery, scatter_options(space_probs, jnp.zeros(2)), space)
    return _build_threat(value, state, threat_probs), options, details


def _mix_targets(passes: Float[Array, "slot target 4"], target_probs: Array) -> Float[Array, "slot 4"]:
    """Marginalise the target: out of the completion, the reward given success, and the rest given failure."""
    success, failure = target_probs * passes[..., 0], target_probs * (1 - passes[..., 0])
    weights = jnp.stack([target_probs, success, failure, failure], -1) + 1e-12
    return (weights * passes).sum(1) / weights.sum(1)


def _predict_nearest_options(value: ValueModel, state: GameState, into_space: Array) -> OptionValues:
    distances_m = jnp.where(state.attacking, compute_distance(state.positions, state.ball), jnp.inf)
    carrier, zero = jnp.arange(len(distances_m)) == distances_m.argmin(), jnp.float32(0)
    touch = Touch(carrier, CONTROLLED_S * (state.set_piece == SetPiece.NONE), zero, zero, jnp.array(False))
    _, options, details = predict_options(value, state, touch)
    return jax.tree.map(functools.partial(jnp.where, into_space), details.space, options)


def map_rows(predict: Callable[..., Any], value: ValueModel, *rows: Any) -> Any:
    """Return `predict(value, *row)` for each row of the pytrees, as NumPy arrays, with one compilation."""
    return map_in_chunks(functools.partial(_map_chunk, predict, value), rows, CHUNK_FRAMES)


@functools.partial(jax.jit, static_argnums=0)
def _map_chunk(predict: Callable[..., Any], value: ValueModel, rows: tuple[Any, ...]) -> Any:
    return jax.vmap(functools.partial(predict, value))(*rows)


def validate_value_model(value: object) -> None:
    """Raise an `InputError` for a model of another kind."""
    if not isinstance(value, ValueModel):
        raise InputError(f'this needs a value model, not a {type(value).__name__}; pass load(model="value")')


def value_or_shipped(value: ValueModel | None) -> ValueModel:
    """Return `value` after validating it, or the shipped model if it is None."""
    validate_value_model(value := _load_shipped_model() if value is None else value)
    return value


@functools.cache
def _load_shipped_model() -> ValueModel:
    return value_model_of(load_run(PRETRAINED, "value", SHIPPED))


def build_standard_state(frame: Frame, pitch: Any, set_piece: Any = SetPiece.NONE) -> GameState:
    """Return the state of a frame on `pitch`, stretched to 105x68."""
    state, scale = build_state(frame, set_piece), jnp.array(PITCH) / jnp.array(pitch)
    return state._replace(**{name: getattr(state, name) * scale for name in ("positions", "velocities", "ball")})


def _map_frames(
    predict: Callable[..., Any], value: ValueModel, arrays: tuple[Any, ...], pitch: Any, set_piece: str, *flags: Any
) -> Any:
    validate_value_model(value)
    if not isinstance(set_piece, str) or set_piece not in SET_PIECE_NAMES:
        raise InputError(f"set_piece={set_piece!r} must be empty or one of {', '.join(SET_PIECE_NAMES[1:])}")
    if any(np.ndim(flag) for flag in flags):
        raise InputError("header and into_space must each be one boolean, for all frames")
    arrays = validate_arrays(*arrays, pitch=pitch)  # type: ignore[misc]
    batch_shape = get_batch_shape(arrays)
    run = functools.partial(_predict_frames, predict, value, pitch, SET_PIECE_NAMES.index(set_piece), flags)
    if should_chunk(batch_shape, CHUNK_FRAMES, value, arrays, pitch, flags):
        return map_in_chunks(run, broadcast_frame(Frame(*arrays), batch_shape)[:5], CHUNK_FRAMES, batch_shape)
    return run(arrays)


@functools.partial(jax.jit, static_argnums=0)
def _predict_frames(
    predict: Callable[..., Any], value: ValueModel, pitch: Any, set_piece: Array, flags: Any, arrays: tuple[Array, ...]
) -> Any:
    def predict_frame(*fields: Array) -> Any:
        frame = Frame(*fields)
        predictions = predict(value, build_standard_state(frame, pitch, set_piece), *flags)
        return jax.tree.map(lambda leaf: jnp.where(jnp.isfinite(frame.ball).all(), leaf, jnp.nan), predictions)

    batch_shape = get_batch_shape(arrays)
    fields = broadcast_frame(Frame(*arrays), batch_shape)[:5]
    rows = (field.reshape(math.prod(batch_shape), *field.shape[len(batch_shape) :]) for field in fields)
    return jax.tree.map(lambda leaf: leaf.reshape(batch_shape + leaf.shape[1:]), jax.vmap(predict_frame)(*rows))
