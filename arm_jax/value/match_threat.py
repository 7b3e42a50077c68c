"""The value model on a `Match`, without the action model: threat, xG, and the cost of each giveaway."""

import numpy as np
from jaxtyping import Bool, Float, Int

from arm_jax.core.chunks import select_rows
from arm_jax.core.extraction import extract_frames
from arm_jax.core.match.record import Action, Match
from arm_jax.core.match.team_size import validate_full_size
from arm_jax.value.data import instants, outcomes
from arm_jax.value.networks.prior import predict_prior
from arm_jax.value.networks.state import build_state
from arm_jax.value.threat import Threat, map_rows, predict_threat, predict_xg, validate_value_model
from arm_jax.value.trained import ValueModel


def frame_threat(
    value: ValueModel, match: Match, frames: Int[np.ndarray, " row"], home: Bool[np.ndarray, " #row"] | bool
) -> Threat:
    """Return one team's open-play threat in some frames of a match, with the ball as it could have been known then.

    Args:
        value: From `load(model="value")`.
        match: Any match.
        frames: Indices of its frames.
        home: Whether the team is the home team, for all the frames or for each.

    Returns:
        NumPy arrays with a row for each frame; NaN where the ball or all the players are unseen.
    """
    validate_value_model(value)
    validate_full_size(match)
    frames = np.atleast_1d(np.asarray(frames, int))
    extracted = extract_frames(match, frames, home, instants.assign_slots(match, frames))
    state = build_state(extracted)
    is_visible = np.isfinite(extracted.ball).all(-1) & (state.attacking | state.defending).any(-1)
    return Threat._make(np.where(is_visible, field, np.nan) for field in map_rows(predict_threat, value, state))


def compute_spell_threat(value: ValueModel, match: Match) -> Threat:
    """Return the threat at each spell's first touch, for its team. A set piece is priced as one.

    Args:
        value: From `load(model="value")`.
        match: Any match.

    Returns:
        NumPy arrays with a row for each spell, as in `spell_table`; NaN where its player is never in view.
    """
    validate_value_model(value)
    first = instants.build_first_touches(match, instants.find_visible_spells(match))
    fields = np.full((2, len(match.spells)), np.nan, np.float32)
    fields[:, first.spell] = map_rows(predict_threat, value, first.state)
    return Threat(*fields)


def spell_xg(value: ValueModel, match: Match) -> Float[np.ndarray, " spell"]:
    """Return the probability that each shot of a match scores, given the state as it is struck.

    Args:
        value: From `load(model="value")`.
        match: Any match.

    Returns:
        Expected goals for each spell, which is 0 unless it ends in a shot. A penalty has the usual rate. A shot whose
        taker is never in view has the prior's xG, or 0 if its position is unknown too.
    """
    validate_value_model(value)
    is_shot = match.spells.action == Action.SHOT
    if not is_shot.any():
        return np.zeros(len(is_shot), np.float32)
    xg = outcomes.predict_release_prior(value.prior, match)[:, 0]
    visible = instants.find_visible_spells(match)
    shots = instants.build_releases(match, select_rows(visible, is_shot[visible.spell]))
    xg[shots.spell] = map_rows(predict_xg, value, shots.state, shots.touch.is_header)
    return is_shot * np.where(outcomes.find_penalties(match), np.float32(value.prior.penalty), xg)


def compute_conceded_goals(value: ValueModel, match: Match) -> Float[np.ndarray, " spell"]:
    """Return the threat that each giveaway handed to the opponents: the `conceded_goals` of `spell_table`.

    Args:
        value: From `load(model="value")`.
        match: Any match.

    Returns:
        The opponents' threat at their first touch or, if that is not seen, the prior's where the ball was lost. It is
        0 for a spell that is no giveaway, or after which the same team has the ball.
    """
    return charge_giveaways(value, match, compute_spell_threat(value, match).goals)


def charge_giveaways(
    value: ValueModel, match: Match, threat_goals: Float[np.ndarray, " spell"]
) -> Float[np.ndarray, " spell"]:
    """Return `compute_conceded_goals`, given the threat at each spell's first touch."""
    successors = outcomes.find_successors(match)
    ball_end = outcomes.get_ball_positions(match, outcomes.MAX_FLIGHT_S)
    is_kicked = (match.spells.action != Action.LOSS)[:, None] & np.isfinite(ball_end)
    loss_positions = np.where(is_kicked, ball_end, outcomes.get_release_positions(match))
    expected = np.nan_to_num(predict_prior(value.prior, -loss_positions)[:, 2])
    observed = np.where(successors.is_known, np.append(threat_goals, np.float32(0))[successors.opponent], np.nan)
    is_charged = outcomes.find_giveaways(match) & ~match.spells.goal & ~match.spells.own_goal
    return is_charged * np.where(np.isnan(observed), expected, observed)
