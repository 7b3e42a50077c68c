"""What followed each spell: the value model's labels, and the results that credit is given for."""

from typing import NamedTuple

import numpy as np
from jaxtyping import Bool, Float, Int

from arm_jax.core.extraction import compute_attack_scale
from arm_jax.core.match.labels.possessions import MAX_SILENCE_S, find_possessions, possession_of_spell
from arm_jax.core.match.record import Action, BodyPart, Match, SetPiece
from arm_jax.value.data import sequences
from arm_jax.value.data.instants import find_latest_frames
from arm_jax.value.networks.prior import HORIZON_S, PositionPrior, predict_prior

CARRY_S = 1.0  # to keep the ball for longer than this is to carry it
MAX_NEXT_SPELL_S = 90.0  # a spell that begins later than this is not the result of the one before
MAX_FLIGHT_S = 3.0


class ThreatLabels(NamedTuple):
    """What followed some instants. The last axis holds a shot within the horizon, and the possession's goals."""

    observed: Float[np.ndarray, "*instant 2"]  # whether a shot came; the prior's xG of the possession's shot
    auxiliary: Float[np.ndarray, "*instant 2"]  # lower-variance proxies: see `compute_threat_labels`
    is_valid: Bool[np.ndarray, "*instant 2"]  # false where the data ends first, so that the label is censored


class Successors(NamedTuple):
    """The spells whose first touches value the result of each spell, or -1."""

    own: Int[np.ndarray, " spell"]  # the team's next spell, if it is a reception, a rebound, a second ball or a restart
    opponent: Int[np.ndarray, " spell"]  # the next spell, if the opponents have it
    is_known: Bool[np.ndarray, " spell"]  # false before a gap in the data, a penalty or the period's end


def get_release_positions(match: Match) -> Float[np.ndarray, "spell 2"]:
    """Return where each spell ended, on a 105x68 pitch on which its team attacks +x; NaN where unknown."""
    spells = match.spells
    return (spells.end_xy * _compute_spell_scales(match)).astype(np.float32)


def _compute_spell_scales(match: Match) -> Float[np.ndarray, "spell 2"]:
    spells = match.spells
    frame = find_latest_frames(match, spells.period, spells.end_s)
    frame += (match.period[frame] < spells.period) & (frame + 1 < len(match.period))
    return compute_attack_scale(match, frame, match.players.is_home[spells.player])


def get_ball_positions(match: Match, delay_s: float) -> Float[np.ndarray, "spell 2"]:
    """Return the ball `delay_s` after each release, or at the next touch if that is sooner, on the spell's axes.

    This is hindsight, for labels alone.
    """
    spells = match.spells
    next_s = np.where(np.diff(spells.period, append=-1) == 0, np.roll(spells.start_s, -1), np.inf)
    frame = find_latest_frames(match, spells.period, np.minimum(spells.end_s + delay_s, next_s))
    return (match.ball[frame] * _compute_spell_scales(match)).astype(np.float32)


def find_penalties(match: Match) -> Bool[np.ndarray, " spell"]:
    """Return the spells that take a penalty."""
    return match.spells.set_piece == SetPiece.PENALTY


def find_giveaways(match: Match) -> Bool[np.ndarray, " spell"]:
    """Return the spells that ended in a loss, a failed pass or a clearance."""
    return np.isin(match.spells.action, (Action.LOSS, Action.PASS, Action.CLEARANCE)) & ~match.spells.success


def find_successors(match: Match) -> Successors:
    """Return what continues each spell. A penalty continues nothing: it is the referee's doing, not the passer's."""
    spells, possessions = match.spells, find_possessions(match)
    is_home, index = match.players.is_home[spells.player], np.arange(len(spells))
    is_known = (np.diff(spells.period, append=-1) == 0) & ~np.roll(find_penalties(match), -1)
    # After a completed pass in open play, a long wait means that touches are missing or mistimed.
    is_restart = (spells.set_piece != SetPiece.NONE) | np.roll(spells.interrupted, 1)
    max_wait_s = np.where(spells.success & ~np.roll(is_restart, -1), MAX_SILENCE_S, MAX_NEXT_SPELL_S)
    is_known &= np.roll(spells.start_s, -1) - spells.end_s < max_wait_s
    is_known[possessions.last_spell[possessions.unseen]] = False
    is_goal = spells.goal | spells.own_goal
    own = sequences.link_actions(spells.period, is_home, spells.end_s, is_restart, is_goal | ~is_known)
    return Successors(own, np.where(is_known & (is_home != np.roll(is_home, -1)), index + 1, -1), is_known)


def predict_release_prior(prior: PositionPrior, match: Match) -> Float[np.ndarray, "spell 3"]:
    """Return `predict_prior` at each spell's release, and 0 where its position is unknown."""
    spells = match.spells
    is_header = spells.body_part == BodyPart.HEAD
    return np.nan_to_num(predict_prior(prior, get_release_positions(match), spells.set_piece, is_header))


def compute_threat_labels(prior: PositionPrior, match: Match, spell: np.ndarray, time_s: np.ndarray) -> ThreatLabels:
    """Return what followed `time_s` for the team of `spell`.

    Shots are rare, so the auxiliary labels use where the ball went. For the shot it is the prior's highest shot
    probability at the team's actions within the horizon. For the goals it is an n-step return: the prior's value
    at the possession's first action beyond the horizon, or the observed label if the possession is over by then.
    """
    spells, possessions = match.spells, find_possessions(match)
    team = 2 * spells.period + match.players.is_home[spells.player]
    is_shot = (spells.action == Action.SHOT) & ~find_penalties(match)
    xg, shot_prob, goals = predict_release_prior(prior, match).T
    possession = possession_of_spell(match)[spell]
    last = possessions.last_spell[possession]
    final_xg = (xg * is_shot)[last]
    has_shot = sequences.is_shot_within_horizon(team[spell], time_s, team[is_shot], spells.end_s[is_shot])

    peak_prob, bootstrap = np.zeros(len(spell)), spell.copy()
    for step in range(len(spells)):
        index = np.minimum(spell + step, len(spells) - 1)
        delay_s = np.where(
            (index == spell + step) & (team[index] // 2 == team[spell] // 2), spells.end_s[index], np.inf
        )
        delay_s = delay_s - time_s
        if not (is_near := delay_s <= HORIZON_S).any():
            break
        is_counted = is_near & (delay_s > -1e-3) & (team[index] == team[spell])
        peak_prob = np.maximum(peak_prob, is_counted * np.where(is_shot, 1, shot_prob)[index])
        bootstrap += is_near
    n_step_goals = np.where(bootstrap <= last, np.append(goals, np.float64(0))[bootstrap], final_xg)

    is_complete = ~possessions.unseen[possession]
    is_valid = np.column_stack([is_complete | has_shot | (spells.end_s[last] - time_s > HORIZON_S), is_complete])
    pairs = (has_shot, final_xg), (peak_prob, n_step_goals)
    observed, auxiliary = (np.column_stack(pair).clip(0, 1).astype(np.float32) for pair in pairs)
    return ThreatLabels(observed, auxiliary, is_valid & ~find_penalties(match)[spell, None])
