"""The cases on which the value model is scored: one for each spell."""

import numpy as np

from arm_jax.core.chunks import select_rows
from arm_jax.core.evaluation.scores import Cases
from arm_jax.core.match.labels.possessions import find_possessions, possession_of_spell
from arm_jax.core.match.record import Action, Match
from arm_jax.core.pitch import GOAL_XY
from arm_jax.data.episodes import SpellMask
from arm_jax.value.data import instants, outcomes
from arm_jax.value.data.instants import Instants
from arm_jax.value.match_threat import spell_xg
from arm_jax.value.networks.prior import predict_prior
from arm_jax.value.networks.state import compute_offside_margins, is_offside_exempt
from arm_jax.value.options import predict_without_choices
from arm_jax.value.threat import CARRY
from arm_jax.value.trained import ValueModel

OFFSIDE_M = 2.0


def _predict_moved_completion(
    value: ValueModel, first: Instants, moved: np.ndarray, position: np.ndarray, receiver: np.ndarray
) -> np.ndarray:
    """Return the completion to the slot `receiver`, once the slot `moved` stands still at `position`."""
    state = first.state
    is_moved = (np.arange(state.attacking.shape[1]) == moved[:, None])[..., None]
    positions = np.where(is_moved, position[:, None], state.positions).astype(np.float32)
    state = state._replace(positions=positions, velocities=state.velocities * ~is_moved)
    return np.asarray(predict_without_choices(value, state, first.touch).options.completion)[
        np.arange(len(moved)), receiver
    ]


def _predict_offside_completion(value: ValueModel, first: Instants) -> np.ndarray:
    """Return the completion to the foremost team-mate, once he is `OFFSIDE_M` offside; NaN where he cannot be."""
    state = first.state
    cells = np.arange(len(first.spell)), np.where(first.team_mates, state.positions[..., 0], -np.inf).argmax(-1)
    position = state.positions[cells] + np.outer(OFFSIDE_M - compute_offside_margins(state)[cells], [1, 0])
    is_possible = first.team_mates.any(-1) & (position[:, 0] < GOAL_XY[0]) & ~is_offside_exempt(state)
    return np.where(is_possible, _predict_moved_completion(value, first, cells[1], position, cells[1]), np.nan)


def _predict_blocked_completion(value: ValueModel, first: Instants, receiver: np.ndarray) -> np.ndarray:
    """Return the completion to `receiver`, once the outfield defender nearest the lane's midpoint stands on it."""
    state = first.state
    midpoint = (state.ball + state.positions[np.arange(len(receiver)), receiver]) / 2
    distances_m = np.linalg.norm(state.positions - midpoint[:, None], axis=-1)
    blocker = np.where(state.outfield_defenders, distances_m, np.inf).argmin(-1)
    return _predict_moved_completion(value, first, blocker, midpoint, receiver)


def build_cases(value: ValueModel, match: Match, spells: SpellMask, receiver: np.ndarray) -> tuple[np.ndarray, Cases]:
    """Return the possession and the case of each masked spell whose carrier is in view, but for penalties.

    Args:
        value: The model to score.
        match: The match.
        spells: The spells to score.
        receiver: Each spell's receiver, or -1 to leave its pass out.
    """
    visible = instants.find_visible_spells(match)
    visible = select_rows(visible, (spells & ~outcomes.find_penalties(match))[visible.spell])
    spell, action = visible.spell, match.spells.action[visible.spell]
    first, release = instants.build_first_touches(match, visible), instants.build_releases(match, visible)
    at_first, at_release = (predict_without_choices(value, rows.state, rows.touch) for rows in (first, release))
    labels = outcomes.compute_threat_labels(value.prior, match, spell, first.time_s)
    _, prior_shot_prob, prior_goals = predict_prior(value.prior, first.state.ball).T

    def select_pass(rows: Instants, values: np.ndarray) -> np.ndarray:
        """Return the value of the attempted pass, from one for each slot or one for each spell."""
        is_receiver = rows.team_mates & (rows.players == receiver[spell, None]) & (action == Action.PASS)[:, None]
        return np.where(is_receiver.any(-1), (is_receiver * np.atleast_2d(values.T).T).sum(-1), np.nan)

    possession, xg = possession_of_spell(match)[spell], spell_xg(value, match) * ~outcomes.find_penalties(match)
    first_receiver = (first.players == receiver[spell, None]).argmax(-1)
    return possession, {
        "is_start": (np.diff(possession, prepend=-1) != 0) & labels.is_valid[:, 1],
        "shot_prob": np.where(labels.is_valid[:, 0], at_first.threat.shot_prob, np.nan),
        "prior_shot_prob": prior_shot_prob,
        "has_shot": labels.observed[:, 0] > 0,
        "goals": np.where(labels.is_valid[:, 1], at_first.threat.goals, np.nan),
        "prior_goals": prior_goals,
        "final_xg": xg[find_possessions(match).last_spell[possession]],
        "xg": np.where((action == Action.SHOT) & (match.score is not None), xg[spell], np.nan),
        "prior_xg": predict_prior(value.prior, release.state.ball)[:, 0],
        "is_goal": match.spells.goal[spell],
        "is_completed": match.spells.success[spell],
        "completion": select_pass(release, np.asarray(at_release.options.completion)[:, :CARRY]),
        "first_completion": select_pass(first, np.asarray(at_first.options.completion)[:, :CARRY]),
        "length_m": select_pass(
            release, np.linalg.norm(release.state.positions - release.state.ball[:, None], axis=-1)
        ),
        "blocked_completion": select_pass(first, _predict_blocked_completion(value, first, first_receiver)),
        "offside_completion": _predict_offside_completion(value, first),
    }
