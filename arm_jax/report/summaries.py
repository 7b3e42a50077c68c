"""The tables of players, teams and passes, for one match or many."""

from typing import NamedTuple

import pandas as pd

from arm_jax.report.selections import Count, Tables, add_counts
from arm_jax.value import ratings

PLAYER = ["team", "player_id"]
_GOALS_UNIT, _BALLS_UNIT = ("goals per 1,000 spells", 1000), ("balls per 100 spells", 100)


class Measure(NamedTuple):
    """How the pages present a rating. `repeats` marks those with a split-half correlation above 0."""

    name: str
    title: str
    about: str
    unit: str
    scale: int
    digits: int
    repeats: bool = False


MEASURES = (
    Measure(
        "release_speed", "Speed of release", "How much sooner than expected he played the ball.",
        "seconds sooner", 1, 2, repeats=True,
    ),
    Measure(
        "offering", "Offering", "The threat that he offered as a receiver.",
        "goals per 1,000 team spells", 1000, 2, repeats=True,
    ),
    Measure(
        "surprise", "Surprising passes", "How unlikely the model found his receivers.",
        "places down the list", 1, 2, repeats=True,
    ),
    Measure(
        "retention", "Keeping the ball", "Fewer losses, failed passes and clearances than expected.",
        *_BALLS_UNIT, 1,
    ),
    Measure(
        "pressing", "Pressing", "The value that he took from opponents.", "goals per 1,000 opposing spells", 1000, 2
    ),
    Measure("choice", "Choices", "How much more his picks were worth than a typical player's.", *_GOALS_UNIT, 2),
    Measure("value_added", "Value added", "His choices and their execution together.", *_GOALS_UNIT, 1),
    Measure("execution", "Execution", "How much better his picks turned out than they usually do.", *_GOALS_UNIT, 1),
    Measure("turnovers_avoided", "Riding challenges", "Fewer losses at his feet than expected.", *_BALLS_UNIT, 1),
)  # fmt: skip

_ON_BALL: dict[str, dict[str, object]] = {
    "all_spells": {},
    "spells": {"rated": True},
    "passes_attempted": {"action": "pass"},
    "passes_completed": {"success": True},
    "shots": {"action": "shot"},
    "giveaways": {"gave_away": True},
}
_PLAYER_KEYS = {"match": "match", "team": "team", "player_id": "player_id"}
PLAYER_COUNTS = {name: Count(_PLAYER_KEYS, where) for name, where in _ON_BALL.items()} | {
    "goals": Count(_PLAYER_KEYS, {"goal": True}),
    "presses": Count({"match": "match", "opponent": "team", "presser_id": "player_id"}, {}),
}
TEAM_COUNTS = {name: Count({"team": "team"}, where) for name, where in _ON_BALL.items()} | {
    "goals": Count({"scoring_team": "team"}, {}),
    "shots_against": Count({"opponent": "team"}, {"action": "shot"}),
    "judged_giveaways": Count({"team": "team"}, {"rated": True, "gave_away": True}),
}
_PER_MATCH = (
    *("shots", "xg", "shots_against", "xg_against"),
    *("threat_built_goals", "threat_built_goals_against", "conceded_goals"),
)


def summarize_players(tables: Tables, roster: pd.DataFrame) -> pd.DataFrame:
    """Return a row for each player of `roster`, with his counts and ratings.

    Args:
        tables: `timeline`, `spells` and `stints` of any number of matches.
        roster: `match`, `PLAYER`, `name`, `number` and `role`, for each identified player in each of those matches.
    """
    table = roster.groupby(PLAYER).agg(
        name=("name", "last"), number=("number", "last"), role=("role", "last"), matches=("match", "nunique")
    )
    rated = ratings.rate_players(tables["spells"], min_spells=0, stints=tables["stints"]).set_index(PLAYER)
    table = table.join(rated.drop(columns=["name", "role"]))
    return _add_totals(table, tables, PLAYER, PLAYER_COUNTS)


def summarize_teams(tables: Tables) -> pd.DataFrame:
    """Return a row for each team of `tables`, which are those of `summarize_players` and `matches`."""
    timeline, spells, matches = tables["timeline"], tables["spells"], tables["matches"]
    table = pd.concat([matches.home_team, matches.away_team]).value_counts().rename_axis("team").to_frame("matches")
    table = table.join(ratings.rate_teams(spells, stints=tables["stints"]).set_index("team"))
    expectations = spells[spells.action != "stoppage"].groupby("team")
    table = table.assign(
        expected_giveaways=expectations.giveaway_prob.sum(),
        mean_wait_s=expectations.wait_s.mean(),
        mean_expected_wait_s=expectations.expected_wait_s.mean(),
        **_sum_columns(timeline, ["team"], ["threat_built_goals", "conceded_goals"], table.index),
        **_sum_columns(timeline, ["opponent"], ["xg", "threat_built_goals"], table.index).add_suffix("_against"),
    )
    table = _add_totals(table, tables, ["team"], TEAM_COUNTS)
    return table.assign(**{f"{name}_per_match": table[name] / table.matches for name in _PER_MATCH})


def _sum_columns(rows: pd.DataFrame, keys: list[str], columns: list[str], index: pd.Index) -> pd.DataFrame:
    return rows[columns].astype(float).groupby([rows[key] for key in keys]).sum().reindex(index, fill_value=0.0)


def _add_totals(table: pd.DataFrame, tables: Tables, keys: list[str], counts: dict[str, Count]) -> pd.DataFrame:
    """Add the counts and the xG of all spells, judged or not, and sort by value added."""
    table = table.assign(**_sum_columns(tables["timeline"], keys, ["xg"], table.index)).reset_index()
    table = add_counts(table, counts, tables)
    table = table.assign(passes=table.passes_attempted)
    return table.sort_values("value_added_goals", ascending=False, kind="stable", ignore_index=True)


def summarize_passes(timeline: pd.DataFrame, options: pd.DataFrame) -> pd.DataFrame:
    """Return a row for each passer and receiver in one match's open play, free and under pressure.

    It has the `passes` tried to the receiver, `of` how many with him in view, and how many the model `expected`.
    """
    spells = timeline[timeline.has_target & timeline.identified & ~timeline.restart]
    passes = options[options.at_release & (options.outcome == "pass") & options.spell.isin(spells.spell)]
    expected = passes.probability / passes.groupby("spell").probability.transform("sum").clip(lower=1e-12)
    passes = passes.assign(passes=passes.chosen, of=1, expected=expected)
    passes = passes.join(spells[["team", "under_pressure"]], on="spell")
    keys = ["match", "player_id", "team", "under_pressure", "receiver_id"]
    return passes.groupby(keys, as_index=False)[["passes", "of", "expected"]].sum()
