"""The options of each spell of a match, at its first touch and at its release."""

import functools
from typing import NamedTuple

import jax
import numpy as np
import pandas as pd
from jaxtyping import Array, Bool, Int

from arm_jax.core.chunks import map_in_chunks, select_rows
from arm_jax.core.extraction import compute_pitch_scale
from arm_jax.core.frames import AnyArray
from arm_jax.core.match.record import Action, Match, SetPiece
from arm_jax.core.pitch import PITCH
from arm_jax.data.episodes import SLOTS, MatchScenes, build_empty_scenes
from arm_jax.data.history import TICK_S
from arm_jax.data.scenes import Scenes
from arm_jax.model.rates import IMPOSSIBLE
from arm_jax.model.trained import Model
from arm_jax.prediction.matches import ScenePrediction, build_string_column, predict_scenes
from arm_jax.value.choices import Decision, compute_option_probs, predict_decision
from arm_jax.value.data.instants import Instants, build_instants, get_release_times
from arm_jax.value.data.outcomes import CARRY_S
from arm_jax.value.data.receivers import find_clear_targets, label_receivers
from arm_jax.value.networks.state import GameState, Touch
from arm_jax.value.threat import CARRY, CHUNK_FRAMES, find_legal_options, map_rows
from arm_jax.value.trained import ValueModel

OPTION_COUNT = SLOTS + 2
OUTCOMES = ("pass", "carry", "shot")


class Decisions(NamedTuple):
    """One or two instants of each spell, in playing order. A set piece or a single touch has one, which is both."""

    instants: Instants
    decision: Decision
    at_first_touch: Bool[np.ndarray, " instant"]
    at_release: Bool[np.ndarray, " instant"]
    attempted: Bool[np.ndarray, "instant option"]  # all false for a clearance, a stoppage or a receiver out of view
    is_target_clear: Bool[np.ndarray, " instant"]  # false in a spell whose pass has a doubtful target
    chosen: Bool[np.ndarray, "instant option"]  # `attempted`, without the doubtful receivers that a model labelled


def find_spell_bounds(scenes: MatchScenes) -> tuple[Int[np.ndarray, " spell"], Int[np.ndarray, " spell"]]:
    """Return each spell's first and last row."""
    return np.flatnonzero(np.diff(scenes.spell, prepend=-1)), np.flatnonzero(np.diff(scenes.spell, append=-1))


def find_decisions(
    model: Model, value: ValueModel, match: Match, predicted: ScenePrediction, receiver: Model | None = None
) -> Decisions:
    """Return the decisions of the predicted spells, each of which must include its last frame."""
    scenes = predicted.found
    first, last = find_spell_bounds(scenes)
    first_s = match.time_s[scenes.frame[first]].astype(np.float64)
    release_s = get_release_times(match, scenes.spell[last], scenes.frame[last])
    has_two = (release_s > first_s + 1e-3) & (match.spells.set_piece[scenes.spell[first]] == SetPiece.NONE)
    index, is_last = np.nonzero(np.column_stack([has_two, np.ones_like(has_two)]))
    row, time_s = np.where(is_last, last[index], first[index]), np.where(is_last, release_s[index], first_s[index])
    instants = build_instants(match, scenes.spell[row], scenes.frame[row], time_s)
    decision = predict_decisions(model, value, match, instants, select_rows(predicted, row))
    at_release = is_last == 1
    labels = _label_choices(match, instants, decision, at_release, receiver)
    return Decisions(instants, decision, ~at_release | ~has_two[index], at_release, *labels)


def predict_decisions(
    model: Model, value: ValueModel, match: Match, instants: Instants, predicted: ScenePrediction
) -> Decision:
    """Return the decision at each instant, given the action model's prediction for the instant's frame."""
    log_rates, scenes = np.asarray(predicted.prediction.log_rates), predicted.found
    is_same = (instants.players[:, :, None] == scenes.columns[:, None]) & scenes.scenes.players.present[:, None]
    pass_rates = np.take_along_axis(log_rates, is_same.argmax(-1)[:, None], axis=-1)
    pass_rates = np.where((is_same.any(-1) & instants.team_mates)[:, None], pass_rates, np.float32(IMPOSSIBLE))
    log_rates, age_s = np.concatenate([pass_rates, log_rates[..., CARRY:]], axis=-1), instants.touch.age_s.copy()
    if (is_stale := age_s > CARRY_S).any():  # the carrier has moved on since the key frame
        lone_scenes = _build_lone_scenes(select_rows(instants, is_stale))
        log_rates[is_stale], age_s[is_stale] = predict_scenes(model, match, lone_scenes).prediction.log_rates, TICK_S
    compute_chunk = functools.partial(_compute_chunk_probs, model.config.edges_s)
    probability = map_in_chunks(compute_chunk, (log_rates, age_s), CHUNK_FRAMES)
    return map_rows(predict_decision, value, instants.state, instants.touch, probability)


def predict_without_choices(value: ValueModel, state: GameState, touch: Touch) -> Decision:
    """Return the decisions of `SLOTS` players' states, with uniform probabilities over the options.

    It reuses the compiled program of `predict_decisions`, which is slow to compile.
    """
    return map_rows(predict_decision, value, state, touch, np.zeros((len(state.ball), OPTION_COUNT), np.float32))


def _build_lone_scenes(instants: Instants) -> MatchScenes:
    """Return the instants as the action model reads a frame with no history."""
    (players, context), state = build_empty_scenes(len(instants.spell)).scenes, instants.state
    players = players._replace(
        present=state.attacking | state.defending,
        position=state.positions,
        velocity=state.velocities,
        attacking=state.attacking,
        goalkeeper=state.goalkeeper,
        carrier=instants.touch.carrier,
    )
    is_valid, ball, is_ball_seen = np.ones_like(context.valid), context.ball.copy(), np.zeros_like(context.ball_seen)
    ball[:, 0, :2], is_ball_seen[:, 0, 0] = state.ball, True
    pitch = context.pitch + np.array(PITCH, np.float32)
    context = context._replace(
        valid=is_valid, ticks=is_valid, fresh=is_valid, ball=ball, ball_seen=is_ball_seen, pitch=pitch
    )
    return MatchScenes(Scenes(players, context), instants.frame, instants.spell, instants.players)


@functools.partial(jax.jit, static_argnums=0)
def _compute_chunk_probs(edges_s: tuple[float, ...], rows: tuple[Array, Array]) -> Array:
    return jax.vmap(lambda log_rates, age_s: compute_option_probs(log_rates, edges_s, age_s))(*rows)


def _label_choices(
    match: Match, instants: Instants, decision: Decision, at_release: np.ndarray, receiver: Model | None
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return the last three fields of `Decisions`. To hold on for over `CARRY_S`, or until tackled, is to carry."""
    spell, action = instants.spell, match.spells.action[instants.spell]
    receivers = label_receivers(match, np.isin(np.arange(len(match.spells)), spell), receiver)
    is_carried = ~at_release & (match.spells.end_s[spell] - instants.time_s > CARRY_S)
    is_receiver = (instants.players == receivers.player[spell, None]) & (action == Action.PASS)[:, None]
    attempted = np.column_stack([is_receiver, action == Action.LOSS, action == Action.SHOT])
    attempted[is_carried] = np.arange(OPTION_COUNT) == OPTION_COUNT + CARRY
    attempted &= find_legal_options(instants.state, instants.touch)

    rows = np.flatnonzero(at_release)
    cells = rows, is_receiver[rows].argmax(-1)
    aims = instants.state.positions, decision.options.aim, decision.details.space.aim
    targets = np.stack([aim[cells] for aim in aims], 1)
    is_clear = find_clear_targets(match, receivers, spell[rows], targets)
    is_clear = np.where(is_receiver[rows].any(-1), is_clear, match.spells.success[spell[rows]])
    is_clear = is_clear[np.cumsum(at_release) - at_release]
    is_clear |= action != Action.PASS
    is_certain = is_clear | is_carried | (match.spells.receiver[spell] >= 0)
    return attempted, is_clear, attempted & is_certain[:, None]


def name_options(match: Match, instants: Instants, option: Int[np.ndarray, " instant"]) -> tuple[object, object]:
    """Return the columns `outcome` and `receiver_id` for one option of each instant."""
    receiver = np.where(option < SLOTS, instants.players[np.arange(len(option)), option % SLOTS], -1)
    return build_string_column(OUTCOMES, np.maximum(option - SLOTS + 1, 0)), build_string_column(
        match.players.id, receiver
    )


def build_option_rows(match: Match, instants: Instants, decision: Decision, **extras: np.ndarray) -> pd.DataFrame:
    """Return a row for each legal option. `extras` are columns, given for each instant or for each of its options."""
    row, option = np.nonzero(find_legal_options(instants.state, instants.touch))
    spell, options, details = instants.spell[row], decision.options, decision.details
    aim, space_aim = (values.aim / compute_pitch_scale(match) for values in (options, details.space))
    pass_mask = np.where(np.arange(OPTION_COUNT) < SLOTS, np.float32(1), np.float32("nan"))
    fields: dict[str, AnyArray] = {
        "probability": decision.probability,
        "completion": options.completion,
        "value_goals": options.value_goals,
        **extras,
        "best": np.arange(OPTION_COUNT) == decision.best[:, None],
        "reward_goals": options.reward_goals,
        "risk_goals": options.risk_goals,
        "offered_goals": np.pad(decision.offered_goals, ((0, 0), (0, 2))),
        "x": aim[..., 0],
        "y": aim[..., 1],
        "second_ball_goals": details.second_ball_goals,
        "space_probability": pass_mask * details.space_probability,
        "space_completion": pass_mask * details.space.completion,
        "space_value_goals": pass_mask * details.space.value_goals,
        "space_x": pass_mask * space_aim[..., 0],
        "space_y": pass_mask * space_aim[..., 1],
    }
    receivers = np.pad(instants.players, ((0, 0), (0, 2)), constant_values=-1)
    columns = {
        "match": build_string_column((match.id,), np.zeros_like(row)),
        "spell": spell,
        "period": match.spells.period[spell],
        "time_s": instants.time_s[row],
        "player_id": build_string_column(match.players.id, match.spells.player[spell]),
        "outcome": build_string_column(OUTCOMES, np.maximum(option - SLOTS + 1, 0)),
        "receiver_id": build_string_column(match.players.id, receivers[row, option]),
        **{name: field[row, option] if field.ndim == 2 else field[row] for name, field in fields.items()},
    }
    return pd.DataFrame(columns)
