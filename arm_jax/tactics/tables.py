"""Columns and aggregations that the tactical tables share."""

from collections.abc import Callable, Iterable, Sequence
from typing import Any

import numpy as np
import pandas as pd

from arm_jax.core.errors import InputError
from arm_jax.core.match.record import Match
from arm_jax.core.match.team_size import validate_full_size
from arm_jax.prediction.matches import build_string_column

MATCH_MINUTES = 90.0


def build_text_column(choices: Sequence[str], indices: np.ndarray) -> Any:
    """Return the string column `choices[indices]`, with "" for the index -1."""
    return build_string_column(tuple(choices), indices).fillna("")


def describe_players(match: Match, player: np.ndarray) -> dict[str, Any]:
    """Return the columns `match`, `team`, `opponent`, `player_id` and `name` for indices into `match.players`."""
    side = match.players.is_home[player].astype(int)
    return {
        "match": build_text_column([match.id], np.zeros_like(side)),
        "team": build_text_column([match.away, match.home], side),
        "opponent": build_text_column([match.home, match.away], side),
        "player_id": build_text_column(match.players.id, player),
        "name": build_text_column(match.players.name, player),
    }


def validate_match(match: object) -> None:
    """Refuse an argument that is not a `Match` of 11-a-side football."""
    if not isinstance(match, Match):
        raise InputError(f"match must be a Match, not a {type(match).__name__}; pass the result of read_match")
    validate_full_size(match)


def iterate_matches(matches: Match | Iterable[Match]) -> Iterable[Match]:
    """Yield one match or each of many, and refuse anything else, a repeated id, or none at all."""
    if isinstance(matches, str | pd.DataFrame) or not isinstance(matches, Match | Iterable):
        raise InputError(f"matches must be Match objects, not a {type(matches).__name__}; pass open_matches(...)")
    match_ids = set()
    for match in [matches] if isinstance(matches, Match) else matches:
        validate_match(match)
        if match.id in match_ids:
            raise InputError(f"matches holds the id {match.id!r} twice; pass each match once, with its own id")
        match_ids.add(match.id)
        yield match
    if not match_ids:
        raise InputError("matches is empty; pass at least one Match")


def compute_period_bounds(match: Match) -> tuple[np.ndarray, np.ndarray]:
    """Return the first and the last frame of each period."""
    first = np.flatnonzero(np.diff(match.period, prepend=-1))
    return first, np.append(first[1:], len(match.period)) - 1


def collect_team_rows(
    matches: Match | Iterable[Match], build_rows: Callable[[Match], pd.DataFrame]
) -> tuple[pd.DataFrame, pd.Series]:
    """Return `build_rows` of all `matches` as one table, and each team's minutes. One match is open at a time."""
    tables, minutes = [], []
    for match in iterate_matches(matches):
        first, last = compute_period_bounds(match)
        minutes += [(team, (match.time_s[last] - match.time_s[first]).sum() / 60) for team in (match.home, match.away)]
        tables.append(build_rows(match))
    team_minutes = pd.DataFrame(minutes, columns=["team", "minutes"]).groupby("team")["minutes"].sum()
    return pd.concat(tables, ignore_index=True), team_minutes


def compare_teams(
    rows: pd.DataFrame, minutes: pd.Series, key: str, levels: Sequence[str], columns: Sequence[str]
) -> pd.DataFrame:
    """Return a row for each team and level of `key`, with the sums of `columns` per 90 minutes.

    Each column `c` gives `c_for` from the team's rows, `c_against` from its opponents' rows, and `c_league`, which is
    the rate of all teams together, both for and against.
    """
    index = pd.MultiIndex.from_product([minutes.index, levels], names=["team", key])
    team_minutes = minutes.reindex(index, level="team")
    sums = {
        suffix: rows.groupby([side, key])[list(columns)].sum().astype(float).reindex(index, fill_value=0.0)
        for suffix, side in (("for", "team"), ("against", "opponent"))
    }
    rates = {suffix: table.div(team_minutes, axis=0) for suffix, table in sums.items()}
    rates["league"] = sums["for"].groupby(level=key).transform("sum") / minutes.sum()
    table = {f"{column}_{suffix}": MATCH_MINUTES * rates[suffix][column] for column in columns for suffix in rates}
    return pd.DataFrame({"minutes": team_minutes, **table})


def list_most_common(
    rows: pd.DataFrame, keys: list[str], column: str, index: pd.Index, count: int = 3, template: str = "{} ({})"
) -> pd.Series:
    """Return, for each group of `keys` in `index`, text such as `Kim (7), Ito (2)` for its commonest `column`."""

    def format_counts(values: pd.Series) -> str:
        return ", ".join(template.format(value, total) for value, total in values.value_counts().head(count).items())

    texts = rows[rows[column] != ""].groupby(keys)[column].agg(format_counts)
    return texts.astype(str).reindex(index, fill_value="")
