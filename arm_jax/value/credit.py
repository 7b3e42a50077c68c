"""Credit in goals: for the player on the ball, and for his team-mates and opponents off it."""

from typing import Any

import numpy as np
import pandas as pd
from jaxtyping import Float, Int

from arm_jax.core.chunks import select_rows
from arm_jax.core.extraction import compute_pitch_scale
from arm_jax.core.match.record import Action, Match, SetPiece
from arm_jax.core.pitch import compute_distance
from arm_jax.prediction.matches import build_string_column
from arm_jax.value.data import outcomes
from arm_jax.value.data.instants import build_first_touches, find_visible_spells
from arm_jax.value.match_threat import charge_giveaways
from arm_jax.value.options import Decisions, name_options, predict_without_choices
from arm_jax.value.pressing import find_quadrants
from arm_jax.value.threat import CARRY, SHOT
from arm_jax.value.trained import ValueModel

NEEDLESS_COMPLETION = 0.85  # a giveaway is needless if the option succeeds at least this often
MAX_CHOICE_AGE_S = 2.0  # a release is not rated as a choice if the other players were last observed longer ago
MAX_BALL_DISTANCE_M = 3.0
STINT_S = 300.0
DIRECTIONS = ("forward", "left", "back", "right")


def _select_attempted(decisions: Decisions, values: np.ndarray) -> Float[np.ndarray, " instant"]:
    return np.where(decisions.attempted.any(-1), (values * decisions.attempted).sum(-1), np.nan)


def _compute_advantage(decisions: Decisions) -> Float[np.ndarray, " instant"]:
    """Return the attempted option's value less a typical one's, or 0 if there is none. The best is never negative.

    Tracking does not show that a passer could have carried instead, so his disadvantage is no larger than it is among
    the passes and the shot alone.
    """
    decision, value_goals = decisions.decision, decisions.decision.options.value_goals
    chosen_goals = _select_attempted(decisions, value_goals)
    release_goals = np.delete(decision.release_probs * value_goals, CARRY, axis=-1).sum(-1)
    floor = np.where(decisions.attempted[:, :CARRY].any(-1), np.minimum(chosen_goals - release_goals, 0), -np.inf)
    advantage = np.nan_to_num(np.maximum(chosen_goals - decision.typical_goals, floor))
    return np.where(_is_best(decisions), np.maximum(advantage, 0), advantage)


def _is_best(decisions: Decisions) -> np.ndarray:
    return decisions.attempted[np.arange(len(decisions.attempted)), decisions.decision.best]


def _is_on_ball(match: Match, decisions: Decisions) -> np.ndarray:
    """Return false where the tracked ball is far from the carrier, which means that the spell is mistimed."""
    frame, carrier = decisions.instants.frame, decisions.instants.players[:, 0]
    return ~(compute_distance(match.ball[frame], match.positions[frame, carrier]) > MAX_BALL_DISTANCE_M)


def _compute_choice(match: Match, first: Decisions, release: Decisions, is_rated: np.ndarray) -> np.ndarray:
    """Return the advantage of the release, if `is_rated`, plus that of an outfielder's carry from the first touch.

    That a player shot shows that he could, which the tracking does not. So a shot's advantage over the typical option
    is execution, and only a disadvantage is choice.
    """
    is_carried = first.attempted[:, CARRY] & ~first.at_release & ~first.instants.state.goalkeeper[:, 0]
    is_carried &= _is_on_ball(match, first)
    choice = is_carried * _compute_advantage(first) + is_rated * _compute_advantage(release)
    choice = np.where(is_rated & _is_best(release), np.maximum(choice, 0), choice)
    is_shot = match.spells.action[first.instants.spell] == Action.SHOT
    return release.is_target_clear * np.where(is_shot, np.minimum(choice, 0), choice)


def _collect_threat(value: ValueModel, match: Match, first: Decisions) -> Float[np.ndarray, " spell"]:
    """Return the threat at the first touch of the spells in `first` and of their successors, and NaN elsewhere."""
    spell, successors, visible = first.instants.spell, outcomes.find_successors(match), find_visible_spells(match)
    threat_goals = np.full(len(match.spells), np.nan, np.float32)
    threat_goals[spell] = first.decision.threat.goals
    missing = np.setdiff1d([successors.own[spell], successors.opponent[spell]], spell)
    if (is_missing := np.isin(visible.spell, missing)).any():
        instants = build_first_touches(match, select_rows(visible, is_missing))
        threat_goals[instants.spell] = predict_without_choices(value, instants.state, instants.touch).threat.goals
    return threat_goals


def build_credit_columns(value: ValueModel, match: Match, decisions: Decisions) -> dict[str, Any]:
    """Return what each spell added, and how much of that was the choice.

    The value added runs from a typical player's value at the first touch to the state that this one left behind.
    """
    first, release = select_rows(decisions, decisions.at_first_touch), select_rows(decisions, decisions.at_release)
    spells, spell, options = match.spells, first.instants.spell, release.decision.options
    action, is_giveaway = spells.action[spell], outcomes.find_giveaways(match)[spell]
    chosen_goals, completion = (
        _select_attempted(release, field) for field in (options.value_goals, options.completion)
    )

    threat_goals = _collect_threat(value, match, first)
    next_goals = np.append(threat_goals, np.float32("nan"))[outcomes.find_successors(match).own[spell]]
    conceded, second_ball = charge_giveaways(value, match, threat_goals)[spell], is_giveaway * np.nan_to_num(next_goals)
    kept_goals = np.where(np.isnan(next_goals), _select_attempted(release, options.reward_goals), next_goals)
    result = np.select([action == Action.SHOT, is_giveaway], [chosen_goals, second_ball - conceded], kept_goals)
    is_fluke = spells.own_goal[spell] | (spells.goal[spell] & (action != Action.SHOT))
    is_credited = (action != Action.STOPPAGE) & ~outcomes.find_penalties(match)[spell] & ~is_fluke & np.isfinite(result)
    # A set piece is a rehearsed routine, so it is no choice, and is measured against the threat of its kind.
    is_open_play = spells.set_piece[spell] == SetPiece.NONE
    baseline = np.where(is_open_play, first.decision.typical_goals, first.decision.threat.goals)
    value_added = np.where(is_credited, result - baseline, np.nan)

    # A player who heads the ball cannot pick freely among the options, and one who is tackled no longer has them.
    touch = release.instants.touch
    is_clear = release.is_target_clear & (touch.age_s <= MAX_CHOICE_AGE_S) & _is_on_ball(match, release)
    is_clear &= ~touch.is_header
    is_rated = is_clear & is_open_play & (action != Action.LOSS)
    choice = np.where(is_credited, _compute_choice(match, first, release, is_rated), np.nan)
    best = release.decision.best
    best_goals = options.value_goals[np.arange(len(best)), best]
    return {
        "threat_goals": first.decision.threat.goals,
        "shot_prob": first.decision.threat.shot_prob,
        "xg": (action == Action.SHOT) * options.completion[:, SHOT],
        "value_added_goals": value_added,
        "choice_goals": choice,
        "execution_goals": value_added - choice,
        "conceded_goals": conceded,
        "second_ball_goals": second_ball,
        "completion": completion,
        "chosen_goals": chosen_goals,
        "target_clear": release.is_target_clear,
        **dict(zip(("best_outcome", "best_receiver_id"), name_options(match, release.instants, best), strict=True)),
        "best_goals": best_goals,
        "missed_goals": np.where(is_clear, np.maximum(best_goals - chosen_goals, 0), np.nan),
        "needless": is_credited & is_clear & is_giveaway & (completion >= NEEDLESS_COMPLETION),
    }


def build_position_columns(match: Match, decisions: Decisions) -> dict[str, Any]:
    """Return where each spell began and ended, and where its pass was aimed, with its team attacking +x."""
    first, release = select_rows(decisions, decisions.at_first_touch), select_rows(decisions, decisions.at_release)
    scale = compute_pitch_scale(match)
    start, end = first.instants.state.ball / scale, release.instants.state.ball / scale
    receiver = release.chosen[:, :CARRY]
    aim = release.decision.options.aim[np.arange(len(end)), receiver.argmax(-1)] / scale
    displacement = np.where(receiver.any(-1)[:, None], aim - end, np.nan)
    return {
        **dict(zip(("x", "y", "end_x", "end_y"), (*start.T, *end.T), strict=True)),
        "release_s": release.instants.time_s,
        "release_frame": release.instants.frame,
        "release_age_s": release.instants.touch.age_s,
        "pass_length_m": np.hypot(*displacement.T),
        "pass_forward_m": displacement[:, 0],
        "pass_angle_deg": np.degrees(np.arctan2(displacement[:, 1], displacement[:, 0])),
        "pass_direction": build_string_column(DIRECTIONS, find_quadrants(displacement)),
    }


def sum_stints(
    match: Match, decisions: Decisions, presser: Int[np.ndarray, " spell"], pressing_goals: Float[np.ndarray, " spell"]
) -> pd.DataFrame:
    """Return each player's off-ball totals in each `STINT_S`, over the spells at whose start he is in view."""
    instants = decisions.instants
    spell_row = np.cumsum(decisions.at_first_touch) - 1
    offered = np.zeros((len(presser), len(match.players)), np.float32)
    row, slot = np.nonzero(instants.team_mates)
    instant_counts = 2 - (decisions.at_first_touch & decisions.at_release)
    offers = decisions.decision.offered_goals[row, slot] / instant_counts[row]
    np.add.at(offered, (spell_row[row], instants.players[row, slot]), offers)

    first = select_rows(instants, decisions.at_first_touch)
    is_team_mate, is_opponent, is_presser = np.zeros((3, *offered.shape), bool)
    for player_mask, slot_mask in ((is_team_mate, first.team_mates), (is_opponent, first.state.defending)):
        row, slot = np.nonzero(slot_mask)
        player_mask[row, first.players[row, slot]] = True
    is_presser[presser >= 0, presser[presser >= 0]] = True
    row, player = np.nonzero(is_team_mate | is_opponent | is_presser)
    spell = first.spell[row]
    columns = {
        "period": match.spells.period[spell],
        "start_s": match.spells.start_s[spell] // STINT_S * STINT_S,
        "player": player,
        "team_spells": is_team_mate[row, player],
        "offered_goals": offered[row, player],
        "opponent_spells": ~is_team_mate[row, player],
        "presses": is_presser[row, player],
        "pressing_goals": is_presser[row, player] * pressing_goals[row],
    }
    return pd.DataFrame(columns).groupby(["period", "start_s", "player"], as_index=False).sum()
