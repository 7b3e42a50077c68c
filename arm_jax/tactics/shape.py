"""Each team's usual shape, and each player's usual position, with and without the ball."""

from collections.abc import Iterable

import numpy as np
import pandas as pd

from arm_jax.core.match.record import Match, SetPiece
from arm_jax.tactics.phases import build_phase_table
from arm_jax.tactics.states import FrameSampler, get_spell_sides, get_spell_times
from arm_jax.tactics.tables import collect_team_rows, describe_players, list_most_common

SETTLED_PHASES = ("build_up", "create", "finish")


def build_team_shape_table(matches: Match | Iterable[Match]) -> pd.DataFrame:
    """Summarise each team's structure, line, length and width in open play, beside the league's.

    Args:
        matches: One match, or many. The league is all the teams in them.

    Returns:
        A row for each team and each of `build_up`, `create` and `finish`. The `defending_*` columns, the structure and
        the line are the team's own while its opponents are in that phase. Lengths are medians over spells.
    """
    rows, minutes = collect_team_rows(matches, lambda match: build_phase_table(match)[_is_open_play(match)])
    return summarize_shapes(rows, minutes.index)


def summarize_shapes(rows: pd.DataFrame, teams: Iterable[str]) -> pd.DataFrame:
    """Return the table of `build_team_shape_table` from the open-play rows of `build_phase_table`."""
    index = pd.MultiIndex.from_product([teams, SETTLED_PHASES], names=["team", "phase"])
    organised = rows[rows["organised"]]
    fractions = organised.groupby(["opponent", "phase"])["defensive_structure"].value_counts(normalize=True)
    commonest = fractions.reset_index().drop_duplicates(["opponent", "phase"]).set_index(["opponent", "phase"])
    table = pd.DataFrame(index=index).assign(
        defending_spells=rows.groupby(["opponent", "phase"]).size().reindex(index, fill_value=0),
        defensive_structure=commonest["defensive_structure"].reindex(index, fill_value=""),
        structure_fraction=commonest["proportion"].reindex(index),
        structures=list_most_common(organised, ["opponent", "phase"], "defensive_structure", index),
    )
    for column in (
        "defensive_line_m",
        "defending_length_m",
        "defending_width_m",
        "attacking_length_m",
        "attacking_width_m",
    ):
        side = "team" if column.startswith("attacking") else "opponent"
        table[column] = rows.groupby([side, "phase"])[column].median().reindex(index)
        table[f"{column}_league"] = rows.groupby("phase")[column].median().reindex(index, level="phase")
    return table.reset_index()


def build_position_table(matches: Match | Iterable[Match]) -> pd.DataFrame:
    """Return each player's usual position in settled open play, with and without the ball.

    Args:
        matches: One match, or many.

    Returns:
        A row for each team's player, with his median position on a 105x68 pitch on which his own team attacks +x:
        `with_ball_x`, `with_ball_y`, `without_ball_x` and `without_ball_y`, and the number of spells behind each.
    """
    rows, _ = collect_team_rows(matches, lambda match: sample_positions(match, build_phase_table(match)["phase"]))
    return summarize_positions(rows)


def summarize_positions(rows: pd.DataFrame) -> pd.DataFrame:
    """Return the table of `build_position_table` from the rows of `sample_positions`."""
    keys = ["team", "player_id"]
    table = rows.groupby(keys)[["name"]].last()
    for prefix, has_ball in (("with_ball", True), ("without_ball", False)):
        groups = rows[rows["has_ball"] == has_ball].groupby(keys)
        table = table.join(groups[["x", "y"]].median().add_prefix(f"{prefix}_"))
        table[f"{prefix}_spells"] = groups.size().reindex(table.index, fill_value=0)
    return table.reset_index()


def _is_open_play(match: Match) -> np.ndarray:
    return match.spells.set_piece == SetPiece.NONE


def sample_positions(match: Match, phases: pd.Series) -> pd.DataFrame:
    """Return each player's position at each first touch in settled open play. `phases` has a label for each spell."""
    is_settled = phases.isin(SETTLED_PHASES).to_numpy() & _is_open_play(match)
    frame, players = FrameSampler(match).sample_frames(
        get_spell_times(match)[0][is_settled], get_spell_sides(match)[is_settled]
    )
    is_listed = (players >= 0) & match.players.identified[players]
    has_ball = frame.attacking[is_listed]
    x, y = frame.positions[is_listed].T * np.where(has_ball, 1, -1).astype(np.float32)
    table = pd.DataFrame(describe_players(match, players[is_listed]) | {"has_ball": has_ball, "x": x, "y": y})
    return table.drop(columns=["match", "opponent"]).assign(phase=phases[is_settled].array[np.nonzero(is_listed)[0]])
