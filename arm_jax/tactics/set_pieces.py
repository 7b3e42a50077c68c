"""Set pieces: takers, targets, first contacts, and the xG that follows for either team."""

from collections.abc import Iterable

import numpy as np
import pandas as pd

from arm_jax.core.extraction import compute_pitch_scale
from arm_jax.core.match.labels.possessions import MAX_SILENCE_S
from arm_jax.core.match.record import Action, BodyPart, Match, SetPiece
from arm_jax.core.pitch import GOAL_XY, PENALTY_AREA_HALF_WIDTH_M, PENALTY_AREA_LENGTH_M
from arm_jax.model.trained import Model
from arm_jax.tactics.inference import resolve_models
from arm_jax.tactics.runs import find_pass_targets
from arm_jax.tactics.states import FrameSampler, get_spell_sides, get_spell_times, sample_spell_frames
from arm_jax.tactics.tables import (
    build_text_column,
    collect_team_rows,
    compare_teams,
    describe_players,
    list_most_common,
    validate_match,
)
from arm_jax.value.match_threat import spell_xg
from arm_jax.value.threat import SET_PIECE_NAMES
from arm_jax.value.trained import ValueModel

SET_PIECES = SET_PIECE_NAMES[1:]
DELIVERIES = ("shot", "near_post", "centre", "far_post", "short", "long")
WINDOW_S = 20.0  # a shot belongs to a set piece for this long, unless play stops first
CENTRE_HALF_WIDTH_M = 3.0
MAX_SHORT_M = 25.0


def build_set_piece_table(model: Model | ValueModel, match: Match, *, value: ValueModel | None = None) -> pd.DataFrame:
    """List each set piece's taker, target and first contact, and the shots of the next 20 seconds.

    Args:
        model: From `load`. A value model here stands for `value`.
        match: Any match.
        value: From `load(model="value")`; by default the shipped one.

    Returns:
        A row for each spell that takes a set piece. docs/tactics.md lists the columns.
    """
    value = resolve_models(model, value)[1]
    validate_match(match)
    spells, is_home, (start_s, end_s) = match.spells, get_spell_sides(match), get_spell_times(match)
    spell = np.flatnonzero(spells.set_piece != SetPiece.NONE)
    # A sequence is a stretch of play with no stoppage, so it holds at most one set piece, as its first spell.
    is_restart = (spells.set_piece != SetPiece.NONE) | np.roll(spells.interrupted, 1)
    sequence = np.cumsum(is_restart | (start_s - np.roll(end_s, 1) > MAX_SILENCE_S))
    in_window = (sequence == sequence[spell, None]) & (end_s <= end_s[spell, None] + WINDOW_S)
    is_own, is_shot, xg = is_home == is_home[spell, None], spells.action == Action.SHOT, spell_xg(value, match)
    contact = np.minimum(spell + 1, len(spells) - 1)
    has_contact = (contact > spell) & (sequence[contact] == sequence[spell]) & ~is_shot[spell]
    # Events omit some touches. A failed delivery that a team-mate plays next met an opponent first, and a completed
    # one met its receiver first, whoever has the next spell.
    is_won, receiver = spells.success[spell], spells.receiver[spell]
    has_contact &= (is_home[contact] == is_home[spell]) == is_won
    has_contact &= ~is_won | (receiver < 0) | (receiver == spells.player[contact])
    positions = sample_spell_frames(FrameSampler(match)).ball
    origin, arrival = positions[spell], positions[contact] * np.select([~has_contact, is_won], [np.nan, 1], -1)[:, None]
    targets, players = find_pass_targets(match)[spell], describe_players(match, spells.player[spell])
    contact_player = np.where(has_contact, spells.player[contact], np.where(is_won, receiver, -1))
    coordinates = np.hstack([origin, arrival]) / np.tile(compute_pitch_scale(match), 2)
    columns = {
        "match": players.pop("match"),
        "spell": spell,
        "period": spells.period[spell],
        "start_s": spells.start_s[spell],
        **players,
        "set_piece": build_text_column(SET_PIECES, spells.set_piece[spell] - 1),
        "delivery": build_text_column(DELIVERIES, np.where(is_shot[spell], 0, _classify_deliveries(origin, arrival))),
        "target_id": build_text_column(match.players.id, targets),
        "target": build_text_column(match.players.name, targets),
        "first_contact_id": build_text_column(match.players.id, contact_player),
        "first_contact": build_text_column(match.players.name, contact_player),
        "first_contact_won": is_won,
        "first_contact_header": has_contact & (spells.body_part[contact] == BodyPart.HEAD),
        **dict(zip(("x", "y", "contact_x", "contact_y"), coordinates.T, strict=True)),
        "shots": (in_window & is_own & is_shot).sum(axis=1),
        "goals": (in_window & np.where(is_own, spells.goal, spells.own_goal)).sum(axis=1),
        "xg": (in_window & is_own) @ xg,
        "counter_xg": (in_window & ~is_own) @ xg,
    }
    return pd.DataFrame(columns)


def _classify_deliveries(origin: np.ndarray, arrival: np.ndarray) -> np.ndarray:
    """Return indices into `DELIVERIES` from the first contact's position, or -1 where that is unknown."""
    in_box = (arrival[:, 0] > GOAL_XY[0] - PENALTY_AREA_LENGTH_M) & (np.abs(arrival[:, 1]) < PENALTY_AREA_HALF_WIDTH_M)
    near_y, length_m = arrival[:, 1] * np.copysign(1, origin[:, 1]), np.hypot(*(arrival - origin).T)
    conditions = [in_box & (near_y > CENTRE_HALF_WIDTH_M), in_box & (near_y > -CENTRE_HALF_WIDTH_M), in_box]
    return np.select([*conditions, length_m <= MAX_SHORT_M, length_m > MAX_SHORT_M], [1, 2, 3, 4, 5], -1)


def build_team_set_piece_table(
    model: Model | ValueModel, matches: Match | Iterable[Match], *, value: ValueModel | None = None
) -> pd.DataFrame:
    """Summarise the set pieces that each team takes and defends, beside the league's.

    Args:
        model: As in `build_set_piece_table`, like `value`.
        matches: One match, or many. The league is all the teams in them.

    Returns:
        A row for each team and kind of set piece, with rates per 90 minutes and the most frequent takers, targets,
        deliveries and winners of the first contact.
    """
    rows, minutes = collect_team_rows(matches, lambda match: build_set_piece_table(model, match, value=value))
    columns = ("taken", "first_contact_won", "shots", "goals", "xg", "counter_xg")
    table = compare_teams(rows.assign(taken=1), minutes, "set_piece", SET_PIECES, columns)
    keys, is_won = ["team", "set_piece"], rows["first_contact_won"]
    table = table.assign(
        takers=list_most_common(rows, keys, "name", table.index),
        targets=list_most_common(rows, keys, "target", table.index),
        deliveries=list_most_common(rows, keys, "delivery", table.index),
        first_contacts=list_most_common(rows[is_won], keys, "first_contact", table.index),
        defensive_first_contacts=list_most_common(
            rows[~is_won], ["opponent", "set_piece"], "first_contact", table.index
        ),
    )
    return table.reset_index()
