"""Nearest-neighbour search over spells' first touches, in which mirror images are alike."""

import hashlib
import weakref
from collections.abc import Iterable
from typing import Any

import jax
import numpy as np
import pandas as pd
from jaxtyping import Float

from arm_jax.core.chunks import select_rows
from arm_jax.core.errors import InputError
from arm_jax.core.extraction import compute_pitch_scale
from arm_jax.core.frames import Frame
from arm_jax.core.match.kinematics import as_complex
from arm_jax.core.match.labels.possessions import find_possessions, possession_of_spell
from arm_jax.core.match.record import Action, Match, SetPiece
from arm_jax.core.match.sources import Matches
from arm_jax.model.trained import Model
from arm_jax.tactics.inference import place_carrier, predict_next_actions, resolve_models
from arm_jax.tactics.set_pieces import SET_PIECES
from arm_jax.tactics.states import (
    ATTACKERS,
    DEFENDERS,
    FrameSampler,
    compute_mean,
    get_mirror_signs,
    get_outfielders,
    get_spell_sides,
    get_spell_times,
    mirror_frames,
    sample_spell_frames,
    stack_features,
)
from arm_jax.tactics.tables import build_text_column, describe_players, iterate_matches, validate_match
from arm_jax.value.match_threat import spell_xg
from arm_jax.value.threat import threat
from arm_jax.value.trained import ValueModel

DESCRIPTOR_PREFIX = "descriptor_"
DESCRIPTOR_VERSION = 1  # raise it when `compute_descriptors` changes, so that a saved index is refused
# Each team's density is sampled on rings around the ball, with a kernel that widens with the ring.
DENSITY_POINTS = (np.array([4.0, 11.0, 22.0])[:, None] * np.exp(2j * np.pi * np.arange(8) / 8)).ravel()
BALL_SCALE_M, TEAM_SCALE_M, VELOCITY_SCALE_M_S, PASS_SCALE_M = 10.0, 16.0, 6.0, 10.0
DENSITY_WEIGHT, PROBABILITY_WEIGHT, THREAT_WEIGHT, SET_PIECE_WEIGHT = 0.4, 5.0, 4.0, 3.0
ENDINGS = ("goal", "shot", "loss", "stoppage", "unseen")
SHOT_HORIZON_S = 10.0
MIN_INDEXED_PLAYERS = 6

# The index of each `Match` or `Matches` that was searched, with the digest of the models that built it.
_indexes: weakref.WeakKeyDictionary[Any, tuple[str, pd.DataFrame]] = weakref.WeakKeyDictionary()
_first_frames: weakref.WeakKeyDictionary[Match, Frame] = weakref.WeakKeyDictionary()


def compute_descriptors(
    model: Model, value: ValueModel, frame: Frame, set_piece: np.ndarray
) -> Float[np.ndarray, "row feature"]:
    """Return vectors whose Euclidean distance compares frames: their geometry, and what the models expect of them."""
    ball, prediction = as_complex(frame.ball), predict_next_actions(model, frame)
    columns = [ball / BALL_SCALE_M, as_complex(frame.velocities[:, 0]) / VELOCITY_SCALE_M_S, frame.goalkeeper[:, 0]]
    for team in (slice(1, ATTACKERS.stop), DEFENDERS):
        offsets = get_outfielders(frame, team) - ball[:, None]
        distances = np.abs(offsets[:, None] - DENSITY_POINTS[:, None]) / (1 + 0.4 * np.abs(DENSITY_POINTS[:, None]))
        columns += [DENSITY_WEIGHT * np.sqrt(np.nansum(np.exp(-0.5 * distances**2), axis=-1))]
        columns += [compute_mean(offsets) / TEAM_SCALE_M, np.fmax.reduce(offsets.real, axis=1) / TEAM_SCALE_M]
        columns += [compute_mean(get_outfielders(frame, team, "velocities").real) / VELOCITY_SCALE_M_S]
    expected_pass = np.nansum(prediction.pass_probs * (as_complex(frame.positions) - ball[:, None]), axis=1)
    probabilities = np.column_stack([prediction.shot_prob, prediction.loss_prob, prediction.giveaway_prob])
    columns += [expected_pass / PASS_SCALE_M, PROBABILITY_WEIGHT * np.sqrt(probabilities)]
    columns += [np.log(prediction.expected_wait_s + 0.3)]
    columns += [THREAT_WEIGHT * np.sqrt(np.column_stack(threat(value, *frame[:5])))]
    return stack_features([*columns, SET_PIECE_WEIGHT * (set_piece[:, None] == np.arange(1, len(SetPiece)))])


def build_spell_index(
    model: Model | ValueModel, matches: Match | Iterable[Match], *, value: ValueModel | None = None
) -> pd.DataFrame:
    """Index matches for `find_similar_spells`. The result can be filtered, concatenated, and saved as Parquet.

    Args:
        model: From `load`. A value model here stands for `value`, with the shipped action model.
        matches: One match, or many.
        value: From `load(model="value")`; by default the shipped one.

    Returns:
        A row for each spell whose first touch is in view: what was chosen, how it ended, and its descriptor.
    """
    model, value = resolve_models(model, value)
    return _get_index(model, value, _compute_digest(model, value), matches).copy()


def find_similar_spells(
    model: Model | ValueModel,
    matches: Match | Iterable[Match] | pd.DataFrame,
    match: Match,
    spell: int,
    count: int = 20,
    *,
    value: ValueModel | None = None,
) -> pd.DataFrame:
    """Find the spells whose first touch is most like that of a given spell, or like its mirror image.

    Args:
        model: From `load`. A value model here stands for `value`, with the shipped action model.
        matches: The matches to search, which the first call indexes, or a table from `build_spell_index`.
        match: The match of the query. It need not be among `matches`.
        spell: An index into `match.spells`. The spells of its own possession are not returned.
        count: The number of neighbours.
        value: From `load(model="value")`; by default the shipped one.

    Returns:
        Up to `count` rows, nearest first, with `match`, `spell`, `distance`, what was chosen and how it ended.
    """
    model, value = resolve_models(model, value)
    validate_match(match)
    if not isinstance(spell, int | np.integer) or not 0 <= spell < len(match.spells):
        raise InputError(f"spell={spell!r} is not an index of the {len(match.spells):,} spells of match {match.id}")
    if not isinstance(count, int | np.integer) or count < 1:
        raise InputError(f"count={count!r} must be a positive integer")
    digest = _compute_digest(model, value)
    index = matches if isinstance(matches, pd.DataFrame) else _get_index(model, value, digest, matches)
    if "models" not in index or (index["models"] != digest).any():
        raise InputError("matches is not an index built with these models; pass build_spell_index(model, matches)")
    if np.isnan(_get_first_frames(match).ball[spell]).any():
        raise InputError(f"spell={spell} of match {match.id} has no known position; choose a spell that is in view")
    queries = compute_query_descriptors(model, value, match, np.array([spell]))[:, 0]
    is_descriptor = index.columns.str.startswith(DESCRIPTOR_PREFIX)
    squared_distances = np.zeros((2, len(index)), np.float32)
    for name, query in zip(index.columns[is_descriptor], queries.T, strict=True):
        squared_distances += (index[name].to_numpy() - query[:, None]) ** 2
    distances = np.sqrt(squared_distances.min(axis=0))
    rows = np.flatnonzero((index["match"] != match.id) | (index["possession"] != possession_of_spell(match)[spell]))
    rows = rows[np.argsort(distances[rows], kind="stable")[:count]]
    table = index.iloc[rows].loc[:, ~is_descriptor].drop(columns="models").reset_index(drop=True)
    table.insert(2, "distance", distances[rows])
    table.insert(3, "mirrored", (squared_distances[:, rows].argmin(axis=0) == 1) != (table["y"] < 0))
    return table


def compute_query_descriptors(
    model: Model, value: ValueModel, match: Match, spells: np.ndarray
) -> Float[np.ndarray, "2 spell feature"]:
    """Return the descriptors of `spells`, and then those of their mirror images."""
    rows, signs = np.tile(spells, 2), get_mirror_signs(np.repeat([1, -1], len(spells)))
    frame = mirror_frames(select_rows(_get_first_frames(match), rows), signs)
    return np.stack(np.split(compute_descriptors(model, value, frame, match.spells.set_piece[rows]), 2))


def _compute_digest(model: Model, value: ValueModel) -> str:
    digest = hashlib.sha256(bytes([DESCRIPTOR_VERSION]))
    for leaf in jax.tree.leaves((model, value)):
        digest.update(np.asarray(leaf).tobytes())
    return digest.hexdigest()[:16]


def _get_index(model: Model, value: ValueModel, digest: str, matches: Match | Iterable[Match]) -> pd.DataFrame:
    """Return the index, from the cache for a `Match` or `Matches`. Any other iterable is assembled from its matches."""
    is_cacheable = isinstance(matches, Match | Matches)
    if is_cacheable and matches in _indexes and _indexes[matches][0] == digest:
        return _indexes[matches][1]
    if isinstance(matches, Match):
        index = _index_match(model, value, matches).assign(models=digest)
    else:
        index = pd.concat([_get_index(model, value, digest, match) for match in iterate_matches(matches)])
    index = index.reset_index(drop=True)
    if is_cacheable:
        _indexes[matches] = digest, index
    return index


def _get_first_frames(match: Match) -> Frame:
    if match not in _first_frames:
        _first_frames[match] = place_carrier(sample_spell_frames(FrameSampler(match)))
    return _first_frames[match]


def describe_indexed_spells(value: ValueModel, match: Match) -> pd.DataFrame:
    """Return the index's rows for one match, without descriptors. A row with `y` < 0 is indexed as its mirror image."""
    frame = _get_first_frames(match)
    is_indexed = np.isfinite(frame.ball[:, 0]) & (
        np.isfinite(frame.positions[..., 0]).sum(axis=1) >= MIN_INDEXED_PLAYERS
    )
    return _describe_spells(value, match, frame.ball)[is_indexed]


def _index_match(model: Model, value: ValueModel, match: Match) -> pd.DataFrame:
    table = describe_indexed_spells(value, match)
    spells = table["spell"].to_numpy()
    frame = select_rows(_get_first_frames(match), spells)
    frame = mirror_frames(frame, get_mirror_signs(frame.ball[:, 1]))
    descriptors = compute_descriptors(model, value, frame, match.spells.set_piece[spells])
    return table.join(pd.DataFrame(descriptors, table.index).add_prefix(DESCRIPTOR_PREFIX))


def _describe_spells(value: ValueModel, match: Match, positions: Float[np.ndarray, "spell 2"]) -> pd.DataFrame:
    """Return what each spell's player chose, and how its possession ended."""
    spells, possessions, possession = match.spells, find_possessions(match), possession_of_spell(match)
    (start_s, end_s), is_home, last = get_spell_times(match), get_spell_sides(match), possessions.last_spell[possession]
    is_shot, players = spells.action == Action.SHOT, describe_players(match, spells.player)
    wait_s = end_s[is_shot] - start_s[:, None]
    endings = [spells.goal[last], is_shot[last], possessions.unseen[possession]]
    is_lost = (spells.action[last] != Action.STOPPAGE) & ~spells.success[last]
    positions = positions / compute_pitch_scale(match)
    is_received = spells.success & (np.arange(len(last)) < last)
    reception = np.where(is_received[:, None], np.roll(positions, -1, axis=0), np.nan)
    columns = {
        "match": players.pop("match"),
        "spell": np.arange(len(spells)),
        "possession": possession,
        "period": spells.period,
        "start_s": spells.start_s,
        **players,
        "set_piece": build_text_column(SET_PIECES, spells.set_piece - 1),
        **dict(zip(("x", "y", "reception_x", "reception_y"), np.hstack([positions, reception]).T, strict=True)),
        "action": build_text_column([action.name.lower() for action in Action], spells.action),
        "success": spells.success,
        "receiver_id": build_text_column(match.players.id, spells.receiver),
        "ending": build_text_column(ENDINGS, np.select([*endings, is_lost], [0, 1, 4, 2], 3)),
        "ending_xg": spell_xg(value, match)[last],
        "shot_follows": ((wait_s >= 0) & (wait_s <= SHOT_HORIZON_S) & (is_home[is_shot] == is_home[:, None])).any(
            axis=1
        ),
    }
    return pd.DataFrame(columns)
