"""The steps from files or datasets to a `Match`: read, clean, orient, label."""

import dataclasses
import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np

from arm_jax.core.match.feed import Feed, season_players
from arm_jax.core.match.kinematics import as_complex, estimate_player_velocities
from arm_jax.core.match.labels.body_parts import infer_body_parts
from arm_jax.core.match.labels.completions import resolve_completed_passes
from arm_jax.core.match.labels.detection import detect_spells
from arm_jax.core.match.labels.dismissals import add_dismissals
from arm_jax.core.match.labels.late_duels import drop_late_duels
from arm_jax.core.match.labels.spells import LabelledSpells, spells_from_events
from arm_jax.core.match.readers import discovery
from arm_jax.core.match.readers.discovery import Source
from arm_jax.core.match.readers.event_sources import read_events
from arm_jax.core.match.readers.goals import reconcile_goals
from arm_jax.core.match.readers.tracking_sources import read_tracking
from arm_jax.core.match.record import Match
from arm_jax.core.match.repair.cleaning import clean
from arm_jax.core.match.repair.sides import find_directions, find_goalkeepers, turn_y_up
from arm_jax.core.match.team_size import describe_small_sided

TOP_SPEED_M_S = 12.0


def prepare_tracking(
    source: Any, players: Any = None, info: Mapping[str, Any] | None = None
) -> tuple[Feed, np.ndarray, np.ndarray]:
    """Read, clean and orient the tracking. Returns the feed, `Match.home_attacks_right` and `Match.goalkeeper`."""
    feed = read_tracking(source, players, info)
    clean(feed)
    home_attacks_right = find_directions(feed)
    turn_y_up(feed, home_attacks_right)
    return feed, home_attacks_right, find_goalkeepers(feed, home_attacks_right)


def convert(source: Any, events: Any = None, players: Any = None, info: Mapping[str, Any] | None = None) -> Match:
    """`source` is a `Source`, a tracking DataFrame or a kloppy tracking dataset."""
    feed, home_attacks_right, goalkeeper = prepare_tracking(source, players, info)
    if events is None and isinstance(source, Source):
        events = source.files
    elif isinstance(events, str | os.PathLike):
        events = discovery.event_files(Path(events))
    if (rows := read_events(events, feed)) is None:
        labels = LabelledSpells(detect_spells(feed, home_attacks_right, goalkeeper), True, False)
        feed.note("inferred", f"with no events, {len(labels.spells):,} spells were model-labelled from the tracking")
    else:
        labels = spells_from_events(rows, feed, home_attacks_right, goalkeeper)
    spells = drop_late_duels(reconcile_goals(labels.spells, feed, home_attacks_right), feed, goalkeeper)
    spells = resolve_completed_passes(spells, feed)
    if rows is not None:
        spells = infer_body_parts(spells, feed, home_attacks_right, goalkeeper)
        if not labels.goals_known and feed.stated_score is None:
            cause = "do not cover the match" if rows.attrs.get("states_goals", True) else "have no goal column"
            feed.note("inferred", f'the score is unknown, as the events {cause}; state it as "score" in match.json')
    if (players := season_players(feed)).id != feed.players.id:
        feed.note("inferred", f"the ids are shirt numbers, so each gained its club's name, as in {players.id[0]}")
    match = Match(
        id=feed.id,
        period=feed.period,
        time_s=feed.time_s,
        positions=feed.positions,
        velocities=_velocities(feed),
        ball=feed.ball[:, :2].copy(),
        ball_z=feed.ball[:, 2].copy(),
        goalkeeper=goalkeeper,
        home_attacks_right=home_attacks_right,
        players=players,
        spells=spells,
        home=feed.home,
        away=feed.away,
        date=feed.date,
        pitch_length=feed.pitch_length,
        pitch_width=feed.pitch_width,
        interpolated=feed.interpolated,
        velocities_given=feed.velocities is not None,
        spells_detected=labels.spells_detected,
        goals_known=labels.goals_known,
        stated_score=feed.stated_score,
        notes=tuple(feed.notes),
        alive=None if feed.dead is None else ~feed.dead,
        observed=None if feed.observed is None else feed.observed & feed.seen,
    )
    match = add_dismissals(match, feed.red_cards, feed.players.id)
    if not (description := describe_small_sided(match)):
        return match
    note = ("inferred", f"this is {description}, to which the action, value and possession models do not apply")
    return dataclasses.replace(match, notes=(*match.notes, note))


def _velocities(feed: Feed) -> np.ndarray:
    if (given := feed.velocities) is not None:
        usable = np.abs(as_complex(given)) < 2 * TOP_SPEED_M_S
        if (usable == feed.seen).all():
            return np.where(usable[..., None], given, np.float32("nan"))
    velocities = estimate_player_velocities(feed.clock_s, feed.positions)
    speeds = np.abs(as_complex(velocities))
    too_fast = speeds > TOP_SPEED_M_S
    velocities[too_fast] *= (TOP_SPEED_M_S / speeds[too_fast])[:, None]
    return velocities if given is None else np.where((usable & feed.seen)[..., None], given, velocities)
