"""What to watch: a match's goals, and ranked lists of its spells or possessions."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd

from arm_jax.core.drawing.naming import dated_fixture, match_clocks, player_name
from arm_jax.core.drawing.video import CLIP_COLUMNS
from arm_jax.core.match.labels.possessions import possession_of_spell
from arm_jax.core.match.record import Match
from arm_jax.report.packing import Json

MAX_PER_TEAM, MAX_PER_PLAYER = 12, 2  # in each list
MOMENT_COLUMNS = (
    *("list", "kind", "match", "spell", "possession", "period", "fixture", "team", "player_id", "name", "number"),
    *("clock", "outcome", "figure", "time_s", "end_x", "end_y", "video_clock", *CLIP_COLUMNS),
)


class Watchlist(NamedTuple):
    """One list. The page, the `moments` table and the clips all follow it."""

    name: str
    title: str
    kind: str  # one entry, as a clip's label
    about: str
    figure: str  # the column that ranks it
    heading: str  # of that figure
    form: str  # a key of `FORMS` in data.js
    admits: Callable[[pd.DataFrame], pd.Series]
    lowest_first: bool = False
    by: tuple[tuple[str, str], ...] = ()  # columns to replace by others, where it is not about the side on the ball
    still: str = ""  # the column of the instant to show, if not the first


def select_entries(table: pd.DataFrame, watchlists: Sequence[Watchlist]) -> pd.DataFrame:
    """Draw up the lists.

    Args:
        table: A row for each spell or possession of one match.
        watchlists: The lists.

    Returns:
        Each list's rows in order, with up to `MAX_PER_TEAM` of each team, and with `list`, `kind` and `figure`.
    """
    lists = []
    for watchlist in watchlists:
        rows = table[watchlist.admits(table).astype(bool)]
        rows = rows.assign(list=watchlist.name, kind=watchlist.kind, figure=rows[watchlist.figure].astype(float))
        rows = rows.assign(**{name: rows[other] for name, other in watchlist.by})
        ranked = rows.dropna(subset="figure").sort_values("figure", ascending=watchlist.lowest_first, kind="stable")
        lists.append(ranked.groupby("team").head(MAX_PER_TEAM))
    return pd.concat([rows for rows in lists if len(rows)] or lists[:1], ignore_index=True)


def select_goals(table: pd.DataFrame) -> pd.DataFrame:
    """The rows that ended in a goal, judged or not, as the list `goal`. An own goal counts for the opponent."""
    goals = table[table.outcome.isin(["Goal", "Own goal"])]
    return goals.assign(
        list="goal", kind="Goal", figure=goals.xg, team=goals.team.where(goals.outcome == "Goal", goals.opponent)
    )


def rank_moments(moments: pd.DataFrame, watchlists: Sequence[Watchlist]) -> pd.DataFrame:
    """Put the joined lists of several matches in order, with the goals last."""
    lowest_first = moments.list.isin([one.name for one in watchlists if one.lowest_first])
    keys = {"list": moments.list.map({one.name: rank for rank, one in enumerate(watchlists)})}
    keys["figure"] = moments.figure.where(lowest_first, -moments.figure)
    return moments.loc[pd.DataFrame(keys).sort_values(list(keys)).index].reset_index(drop=True)


def select_leading_moments(moments: pd.DataFrame) -> pd.DataFrame:
    """Return the goals, and each team's and each player's first entries of each list, from `rank_moments`."""
    team_rank, player_rank = (moments.groupby(["list", "team", *keys]).cumcount() for keys in ([], ["player_id"]))
    return moments[(team_rank < MAX_PER_TEAM) | (player_rank < MAX_PER_PLAYER) | (moments.list == "goal")]


def pack_watchlists(watchlists: Sequence[Watchlist], item: str) -> list[Json]:
    """Return the lists' descriptions for the page. `item` is `spell` or `possession`."""
    return [
        {name: value for name, value in watchlist._asdict().items() if not callable(value)} | {"item": item}
        for watchlist in watchlists
    ]


def build_goal_table(match: Match) -> pd.DataFrame:
    """A row for each goal. `team` is the side that it counts for, and `name` is the last player to touch the ball."""
    spells = match.spells
    spell = np.flatnonzero(spells.goal | spells.own_goal)
    player, own = spells.player[spell], spells.own_goal[spell]
    is_home = match.players.is_home[player] != own
    table = {
        "match": match.id,
        "fixture": dated_fixture(match),
        "spell": spell,
        "possession": possession_of_spell(match)[spell],
        "period": spells.period[spell],
        "start_s": spells.start_s[spell],
        "end_s": spells.end_s[spell],
        "clock": match_clocks(spells.period[spell], spells.end_s[spell], match.half_minutes),
        "is_home": is_home,
        "team": np.where(is_home, match.home, match.away),
        "player_id": np.array(match.players.id)[player],
        "name": np.array([player_name(match, column) for column in player], str),
        "outcome": np.where(own, "Own goal", "Goal"),
    }
    return pd.DataFrame(table)
