"""Selections: equality conditions that name the moments behind a count or a finding.

A selection is written as a URL query string, such as `from=timeline&player_id=7&gave_away=true`. The pages evaluate
the same strings, so a count, its list of moments and its clips cannot disagree.
"""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple
from urllib.parse import parse_qs, urlencode

import numpy as np
import pandas as pd

from arm_jax.core.errors import InputError

Tables = dict[str, pd.DataFrame]
DEFAULT_SOURCE = "timeline"


class Count(NamedTuple):
    """A column whose cell is the number of `source` rows that satisfy `where` and share the cell's `keys`."""

    keys: Mapping[str, str]  # source column -> column of the counted table; a missing or null key is ignored
    where: Mapping[str, Any]  # source column -> a value, or a tuple of alternatives
    source: str = DEFAULT_SOURCE

    def to_json(self) -> dict[str, Any]:
        """Return the definition as the pages read it."""
        where = {column: _format_values(values) for column, values in self.where.items()}
        return {"from": self.source, "keys": dict(self.keys), "where": where}


Counts = Mapping[str, Count]  # by column


def format_selection(source: str = DEFAULT_SOURCE, **conditions: Any) -> str:
    """Return the query string for `conditions`, each a value or a tuple of alternatives."""
    return urlencode({"from": source} | {name: _format_values(value) for name, value in conditions.items()}, doseq=True)


def select_moments(sources: Tables, selection: str) -> pd.DataFrame:
    """Return the rows that `selection` names in one of `sources`.

    Raises:
        InputError: if `selection` is malformed, or names an unknown table or column.
    """
    try:
        conditions = parse_qs(selection, keep_blank_values=True, strict_parsing=True)
    except ValueError:
        raise InputError(f"selection {selection!r} must have the form COLUMN=VALUE&COLUMN=VALUE") from None
    source = conditions.pop("from", [DEFAULT_SOURCE])[-1]
    if source not in sources:
        raise InputError(f"selection {selection!r} has from={source}; use one of: {', '.join(sources)}")
    if unknown := sorted(conditions.keys() - set(sources[source])):
        raise InputError(f"selection {selection!r} names {unknown[0]}, which is no column of the table {source}")
    return _filter_rows(sources[source], conditions)


def add_counts(table: pd.DataFrame, counts: Counts, sources: Tables) -> pd.DataFrame:
    """Return `table` with a column for each of `counts`."""
    return table.assign(**{name: _count_rows(table, count, sources[count.source]) for name, count in counts.items()})


def _count_rows(table: pd.DataFrame, count: Count, source: pd.DataFrame) -> np.ndarray:
    rows = _filter_rows(source, {column: _format_values(values) for column, values in count.where.items()})
    keys = pd.DataFrame({column: table[key] for column, key in count.keys.items() if key in table})
    totals, has_key = np.zeros(len(table), int), keys.notna().to_numpy()
    for key_mask in np.unique(has_key, axis=0):
        is_in_group, columns = (has_key == key_mask).all(axis=1), list(keys.columns[key_mask])
        sizes = rows[columns].value_counts().to_dict()
        totals[is_in_group] = [sizes.get(key, 0) for key in keys.loc[is_in_group, columns].itertuples(False, None)]
    return totals


def _filter_rows(rows: pd.DataFrame, conditions: Mapping[str, Sequence[str]]) -> pd.DataFrame:
    is_selected = np.ones(len(rows), bool)
    for column, texts in conditions.items():
        values = [value for value in rows[column].dropna().unique() if _format_value(value) in texts]
        is_selected &= rows[column].isin(values).to_numpy()
    return rows[is_selected]


def _format_values(values: Any) -> list[str]:
    return [_format_value(value) for value in (values if isinstance(values, tuple) else [values])]


def _format_value(value: Any) -> str:
    return str(value).lower() if isinstance(value, bool | np.bool_) else str(value)
