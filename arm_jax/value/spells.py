"""A match judged by both models: its spells, their options, and what the players did off the ball."""

from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from jaxtyping import Bool, Float, Int

from arm_jax.core.match.labels.possessions import possession_of_spell
from arm_jax.core.match.record import Action, BodyPart, Match
from arm_jax.core.reprs import shorten_repr
from arm_jax.data.episodes import SpellMask, select_match_scenes
from arm_jax.data.flights import get_named_receivers
from arm_jax.data.history import SLACK_S, Timeline
from arm_jax.model.trained import Model
from arm_jax.prediction.matches import ScenePrediction, build_string_column, predict_scenes
from arm_jax.value.credit import build_credit_columns, build_position_columns, sum_stints
from arm_jax.value.data.outcomes import find_giveaways
from arm_jax.value.options import Decisions, build_option_rows, find_decisions
from arm_jax.value.pressing import build_pressing_columns
from arm_jax.value.roles import data_source, player_roles
from arm_jax.value.threat import SET_PIECE_NAMES, value_or_shipped
from arm_jax.value.trained import ValueModel

TURNOVER_LEAD_S = 1.0  # the paper's, for Tables 1 and 3
PASS_LEAD_S = 1.5  # and for Table 2
BODY_PART_NAMES = ("", *(part.name.lower() for part in list(BodyPart)[1:]))


@shorten_repr
class Judgement(NamedTuple):
    """The tables of one match. Those of several matches can be concatenated."""

    spells: pd.DataFrame  # as from `spell_table`
    options: pd.DataFrame  # as from `option_table`
    stints: pd.DataFrame  # a row for each player in each five minutes: what he offered and how he pressed


def judge_match(
    model: Model, match: Match, spells: SpellMask | None = None, *, value: ValueModel | None = None
) -> Judgement:
    """Judge every spell whose carrier is in view, running the networks once for all three tables.

    Args:
        model: From `load`.
        match: It must not be interpolated.
        spells: Judge only these spells.
        value: From `load(model="value")`; by default the shipped one.

    Returns:
        The spells, their options, and the players' stints off the ball.
    """
    return judge_predictions(model, value_or_shipped(value), match, predict_spells(model, match, spells))


def spell_table(
    model: Model, match: Match, spells: SpellMask | None = None, *, value: ValueModel | None = None
) -> pd.DataFrame:
    """What was expected of each spell, what happened, and who gets the credit.

    Args:
        model: From `load`. The other arguments are those of `judge_match`.

    Returns:
        A row for each spell whose carrier was in view.
    """
    return judge_match(model, match, spells, value=value).spells


def option_table(
    model: Model, match: Match, spells: SpellMask | None = None, *, value: ValueModel | None = None
) -> pd.DataFrame:
    """What the player on the ball could have done, and what each option was worth.

    Args:
        model: From `load`. The other arguments are those of `judge_match`.

    Returns:
        A row for each pass, the carry and the shot, at each spell's first frame and at its release. A spell of one
        touch has one set of rows.
    """
    return _build_option_table(
        match, find_decisions(model, value_or_shipped(value), match, predict_spells(model, match, spells))
    )


def judge_predictions(
    model: Model, value: ValueModel, match: Match, predicted: ScenePrediction, receiver: Model | None = None
) -> Judgement:
    """Return the tables of `judge_match` from `predict_spells`. `receiver` defaults to the shipped receiver model."""
    decisions = find_decisions(model, value, match, predicted, receiver)
    spell, roles, source = decisions.instants.spell[decisions.at_first_touch], player_roles(match), data_source(match)
    presser, pressing = build_pressing_columns(value, match, predicted.found, decisions)
    players = match.players

    def describe_players(player: np.ndarray) -> dict[str, Any]:
        return {
            "player": player,
            "player_id": build_string_column(players.id, player),
            "name": build_string_column(players.name, player),
            "position": build_string_column(players.position, player),
            "role": build_string_column(roles, player),
            "identified": players.identified[player],
            "team": build_string_column((match.away, match.home), players.is_home[player].astype(int)),
            "source": build_string_column((source,), np.zeros_like(player)),
        }

    columns = {
        "match": build_string_column((match.id,), np.zeros_like(spell)),
        "spell": spell,
        "possession": possession_of_spell(match)[spell],
        **{name: getattr(match.spells, name)[spell] for name in ("period", "start_s", "end_s")},
        **describe_players(match.spells.player[spell]),
        **_build_expectation_columns(match, predicted),
        **build_position_columns(match, decisions),
        **build_credit_columns(value, match, decisions),
        **pressing,
    }
    sums = sum_stints(match, decisions, presser, pressing["pressing_goals"])
    stint_keys = {
        "match": build_string_column((match.id,), np.zeros(len(sums), int)),
        "period": sums.period,
        "start_s": sums.start_s,
    }
    stints = pd.DataFrame(stint_keys | describe_players(sums.player.to_numpy()) | dict(sums.items())).drop(
        columns="player"
    )
    return Judgement(pd.DataFrame(columns), _build_option_table(match, decisions), stints)


def predict_spells(model: Model, match: Match, spells: SpellMask | None = None) -> ScenePrediction:
    """Run the action model at every tick, and at the frames that `judge_predictions` reads."""

    def select_frames(timeline: Timeline, frame_spell: np.ndarray) -> np.ndarray:
        frames = np.flatnonzero(timeline.valid & (True if spells is None else spells[frame_spell]))
        spell = frame_spell[frames]
        match_frames = frames + np.searchsorted(match.period, match.spells.period[spell])
        is_needed = np.asarray(timeline.ticks)[frames] | (np.diff(spell, append=-1) != 0)
        is_needed[np.concatenate(_find_judged_rows(match, spell, match_frames))] = True
        return frames[is_needed]

    return predict_scenes(model, match, select_match_scenes(match, model.config, select_frames))


def _build_option_table(match: Match, decisions: Decisions) -> pd.DataFrame:
    flags = {name: getattr(decisions, name) for name in ("chosen", "at_first_touch", "at_release")}
    return build_option_rows(match, decisions.instants, decisions.decision, **flags)


def ranks(scores: Float[np.ndarray, "row option"], chosen: Bool[np.ndarray, "row option"]) -> np.ndarray:
    """Return the chosen option's rank, from 1 for the highest score. Ties count against it. NaN if none is chosen."""
    chosen_score = np.max(scores, axis=-1, where=chosen, initial=-np.inf, keepdims=True)
    return np.where(chosen.any(-1), (scores >= chosen_score).sum(-1), np.nan)


def _find_judged_rows(match: Match, spell: np.ndarray, frame: np.ndarray) -> tuple[Int[np.ndarray, " spell"], ...]:
    """Return each spell's first row, and its last at or before each lead time, or the first if it is shorter."""
    first, wait_s = np.flatnonzero(np.diff(spell, prepend=-1)), match.spells.end_s[spell] - match.time_s[frame]
    counts = (np.bincount(spell, wait_s > lead_s - SLACK_S) for lead_s in (TURNOVER_LEAD_S, PASS_LEAD_S))
    return first, *(first + np.maximum(count[spell[first]].astype(int) - 1, 0) for count in counts)


def _build_expectation_columns(match: Match, predicted: ScenePrediction) -> dict[str, Any]:
    """Return the action model's predictions for each spell, and what happened."""
    scenes = predicted.found
    first, late, early = _find_judged_rows(match, scenes.spell, scenes.frame)
    spells, players, prediction = match.spells, match.players, predicted.prediction
    spell = scenes.spell[first]
    action, success = spells.action[spell], spells.success[spell]
    receiver = get_named_receivers(match, scenes)[early] & (action == Action.PASS)[:, None]
    receiver_probs = np.asarray(prediction.pass_probs)[early]
    receiver_probs = receiver_probs / np.maximum(receiver_probs.sum(-1, keepdims=True), 1e-12)
    receiver_mask = np.where(receiver.any(-1), 1.0, np.nan)

    return {
        "action": build_string_column(tuple(kind.name.lower() for kind in Action), action),
        "set_piece": build_string_column(SET_PIECE_NAMES, spells.set_piece[spell].astype(int)),
        "body_part": build_string_column(BODY_PART_NAMES, spells.body_part[spell].astype(int)),
        "success": success,
        "goal": spells.goal[spell],
        "receiver_id": build_string_column(players.id, spells.receiver[spell]),
        "frame": scenes.frame[first],
        "wait_s": np.maximum(spells.end_s[spell] - match.time_s[scenes.frame[first]], 0),
        "expected_wait_s": prediction.expected_wait_s[first],
        "median_wait_s": prediction.median_wait_s[first],
        "loss_prob": prediction.loss_prob[first],
        "giveaway_prob": prediction.giveaway_prob[first],
        "lost": action == Action.LOSS,
        "gave_away": find_giveaways(match)[spell],
        "late_frame": scenes.frame[late],
        "late_loss_prob": prediction.loss_prob[late],
        "pass_frame": scenes.frame[early],
        "receiver_prob": receiver_mask * (receiver_probs * receiver).sum(-1),
        "receiver_rank": ranks(receiver_probs, receiver),
        "expected_rank": receiver_mask * (np.sort(receiver_probs)[:, ::-1] @ np.arange(1, receiver_probs.shape[1] + 1)),
    }
