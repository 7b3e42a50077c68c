"""The most similar spells to each spell, by the distance of `find_similar_spells`."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd
from jaxtyping import Float

from arm_jax.core.match.record import Match
from arm_jax.model.trained import Model
from arm_jax.tactics.similarity import compute_query_descriptors, describe_indexed_spells
from arm_jax.value.trained import ValueModel

NEIGHBOUR_COUNT = 5
CHUNK_QUERIES = 128
_LABELS = ["team", "name", "number", "clock", "outcome", "fixture"]


class SpellIndex(NamedTuple):
    """One match's spells whose first touch is in view."""

    spells: pd.DataFrame
    descriptors: Float[np.ndarray, "2 spell feature"]  # of each spell, and of its mirror image

    def get_candidates(self) -> Float[np.ndarray, "spell feature"]:
        """Return each spell's descriptor in the orientation in which it is searched."""
        return self.descriptors[self.spells.is_flipped.to_numpy(int), np.arange(len(self.spells))]


def index_spells(model: Model, value: ValueModel, match: Match, timeline: pd.DataFrame) -> SpellIndex:
    """Return the index of `match`, labelled from its `timeline`."""
    indexed = describe_indexed_spells(value, match)
    spells = indexed[["match", "spell", "possession", "ending"]].assign(is_flipped=indexed.y < 0)
    descriptors = compute_query_descriptors(model, value, match, spells.spell.to_numpy())
    return SpellIndex(spells.join(timeline[_LABELS], on="spell").reset_index(drop=True), descriptors)


def build_similar_table(index: SpellIndex, indexes_by_team: Mapping[str, Sequence[SpellIndex]]) -> pd.DataFrame:
    """Return up to `NEIGHBOUR_COUNT` rows for each spell of `index`, nearest first and from other possessions.

    Args:
        index: The match of the queries.
        indexes_by_team: For each of its two teams, the matches in which to search for that team's spells.
    """
    tables = [
        _find_neighbours(index, np.flatnonzero(index.spells.team == team), indexes)
        for team, indexes in indexes_by_team.items()
    ]
    return pd.concat(tables).sort_values(["spell", "distance"], kind="stable", ignore_index=True)


def _find_neighbours(index: SpellIndex, rows: np.ndarray, indexes: Sequence[SpellIndex]) -> pd.DataFrame:
    spells = pd.concat([other.spells for other in indexes], ignore_index=True)
    candidates = np.concatenate([other.get_candidates() for other in indexes])
    count, squared_norms = min(NEIGHBOUR_COUNT, len(spells)), np.square(candidates).sum(axis=1)
    possessions = np.where(spells.match.isin(index.spells.match[:1]), spells.possession, -1)
    query_possessions = index.spells.possession.to_numpy()
    nearest = np.zeros((len(rows), count), int)
    for start in range(0, len(rows), CHUNK_QUERIES):
        chunk = rows[start : start + CHUNK_QUERIES]
        queries = index.descriptors[:, chunk]
        squares = (np.square(queries).sum(axis=-1, keepdims=True) - 2 * queries @ candidates.T).min(axis=0)
        squares = np.where(possessions == query_possessions[chunk, None], np.inf, squares + squared_norms)
        nearest[start : start + CHUNK_QUERIES] = squares.argpartition(count - 1, axis=1)[:, :count]
    query, neighbour = np.repeat(rows, count), nearest.ravel()
    is_other_possession = possessions[neighbour] != query_possessions[query]
    query, neighbour = query[is_other_possession], neighbour[is_other_possession]
    distances = np.linalg.norm(index.descriptors[:, query] - candidates[neighbour], axis=-1)
    table, neighbours = (part.reset_index(drop=True) for part in (index.spells.iloc[query], spells.iloc[neighbour]))
    return table[["match", "spell"]].assign(
        similar_match=neighbours.match,
        similar_spell=neighbours.spell,
        distance=distances.min(axis=0),
        mirrored=(distances.argmin(axis=0) == 1) != neighbours.is_flipped,
        **neighbours[[*_LABELS, "ending"]],
    )
