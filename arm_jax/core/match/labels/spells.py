"""From an `events` table to spells that agree with the tracking: the same players, clock and axes."""

import enum
from typing import NamedTuple

import numpy as np
import pandas as pd
from jaxtyping import Bool

from arm_jax.core.match.feed import Feed
from arm_jax.core.match.kinematics import Track
from arm_jax.core.match.labels import alignment, coverage
from arm_jax.core.match.labels.ball_state import without_dead_time
from arm_jax.core.match.labels.detection import MAX_FLIGHT_S
from arm_jax.core.match.labels.event_times import fit_period
from arm_jax.core.match.labels.kick_offs import CENTRE_SPOT_M, LONGEST_CELEBRATION_S
from arm_jax.core.match.labels.people import with_players
from arm_jax.core.match.labels.possessions import MAX_SILENCE_S
from arm_jax.core.match.labels.receptions import refine_times
from arm_jax.core.match.labels.set_pieces import infer_set_pieces
from arm_jax.core.match.labels.takers import add_takers
from arm_jax.core.match.labels.uncovered import UncoveredPlay
from arm_jax.core.match.readers.table_format import ACTIONS
from arm_jax.core.match.record import Action, BodyPart, SetPiece, Spells, clock_s
from arm_jax.core.match.repair.clocks import find_event_clock_start
from arm_jax.core.match.repair.shoot_outs import find_shoot_out_start

FLAGS = ["goal", "own_goal", "interrupted", "unseen"]


class LabelledSpells(NamedTuple):
    """A match's spells, with the two fields of `Match` that describe their source."""

    spells: Spells
    spells_detected: bool
    goals_known: bool


def spells_from_events(
    events: pd.DataFrame,
    feed: Feed,
    home_attacks_right: Bool[np.ndarray, " frame"],
    goalkeeper: Bool[np.ndarray, "frame player"],
) -> LabelledSpells:
    """Make a spell of each event that the tracking covers, and detect those of the play that has no events.

    Args:
        events: An `events` table. Rows that already fit the tracking keep their times, and others are moved to the
            frames where they happened.
        feed: The cleaned tracking, which gains a note for everything that is moved, added or left out.
        home_attacks_right: The direction of play.
        goalkeeper: Who is in goal.

    Returns:
        The spells in playing order.
    """
    source, whole_spells = events.attrs["name"], not events.attrs.get("from_touches")
    feed.note("read", f"{len(events):,} spells from {source}")
    rows = _in_order(events, feed)
    feed.count("dropped", len(events) - len(rows), "repeated events")
    rows = with_players(rows, feed, source)
    shoot_out_s = find_shoot_out_start(rows)
    feed.count("dropped", (rows["end_s"] >= shoot_out_s).sum(), "events of a penalty shoot-out")
    rows = _with_goals_as_shots(rows[rows["end_s"] < shoot_out_s])
    ball, uncovered = Track(feed.clock_s, feed.ball[:, :2]), UncoveredPlay(feed, home_attacks_right, goalkeeper)
    usable = rows["period"].isin(feed.period) & (rows["player"] >= 0)
    rows = rows.assign(loose=False, mismatched=False, track=None)
    parts, detected_parts = [rows[~usable]], []
    for period in np.unique(feed.period) if len(rows) else ():
        if len(part := rows[usable & (rows["period"] == period)]):
            if events.attrs.get("attacking_right"):
                attacks_right = part["is_home"] == home_attacks_right[np.searchsorted(feed.period, period)]
                part = part.assign(place=part["place"] * np.where(attacks_right, 1, -1))
            intervals_s = uncovered.find_opponent_intervals(part)
            part = fit_period(part, feed, ball, home_attacks_right, goalkeeper, intervals_s, source, whole_spells)
        parts.append(part)
        is_shoot_out = not len(part) and shoot_out_s < clock_s(period + 1, np.array(0))
        detected_parts.append(uncovered.select_rows(part, period, -np.inf if is_shoot_out else shoot_out_s))
    parts = [part.assign(is_event=True) for part in parts] + [part.assign(is_event=False) for part in detected_parts]
    rows = pd.concat([part for part in parts if len(part)] or parts[:1], ignore_index=True)
    rows = refine_times(rows.sort_values("end_s", kind="stable"), feed, ball)
    inside, is_event = coverage.covered(rows, feed), rows["is_event"].to_numpy()
    coverage.account_for(rows[is_event], inside[is_event], feed, source)
    known, inside = (rows["player"] >= 0).to_numpy(), inside & ~rows["mismatched"].to_numpy(bool)
    spells = _as_spells(without_dead_time(rows[known], feed), inside[known], feed)
    has_all_goals = not (rows["goal"] | rows["own_goal"])[~(known & inside)].any()
    rows = rows[known & inside]
    if (restarts := _encode_names(rows, "restart_before", SetPiece)).any():
        restart_is_home = np.where(rows["restart_team"] == "", rows["is_home"], rows["restart_team"] == "home")
        spells = add_takers(spells, restarts, restart_is_home, feed)
    elif not events.attrs.get("states_set_pieces"):
        spells = infer_set_pieces(spells, feed, home_attacks_right, goalkeeper)
    goals_known = bool(len(rows) and has_all_goals and events.attrs.get("states_goals", True))
    return LabelledSpells(spells, uncovered.is_found, goals_known and not uncovered.is_found)


def _in_order(events: pd.DataFrame, feed: Feed) -> pd.DataFrame:
    """Times on the match's clock axis. The rows' order is better than their times, unless it is no order at all."""
    period = events["period"].to_numpy(int)
    shift_s = np.zeros(len(events))
    for number in np.unique(period):
        events_s, frames_s = events["end_s"].to_numpy()[period == number], feed.time_s[feed.period == number]
        shift_s[period == number] = find_event_clock_start(number, events_s, frames_s)
    rows = events.assign(
        period=period,
        start_s=clock_s(period, events["start_s"].to_numpy() - shift_s),
        end_s=clock_s(period, events["end_s"].to_numpy() - shift_s),
        action=pd.Index(ACTIONS).get_indexer(events["action"]),
        place=events["x"].to_numpy() + 1j * events["y"].to_numpy(),
    ).drop_duplicates(["start_s", "end_s", "player_id", "action"])
    rows[FLAGS] = rows.reindex(columns=FLAGS).astype("boolean").fillna(False).astype(bool)
    rows = rows.reset_index(drop=True)
    rows.attrs = {}
    shuffled = (rows["end_s"].cummax() - rows["end_s"] > 2 * alignment.WINDOW_S).any()
    return rows.sort_values("end_s", kind="stable") if shuffled else rows


def _with_goals_as_shots(rows: pd.DataFrame) -> pd.DataFrame:
    """A cross or a clearance that goes in is a shot, not a failed pass. An own goal is neither a shot nor a `goal`."""
    wait_s = rows["end_s"].shift(-1) - rows["end_s"]
    assist = (rows["action"] == Action.PASS) & rows["goal"].shift(-1, fill_value=False) & (wait_s <= MAX_SILENCE_S)
    # The side that concedes kicks off, so a scorer whose own side does has scored against it.
    kicks_off = (rows["is_home"] == rows["is_home"].shift(-1)) & wait_s.between(MAX_SILENCE_S, LONGEST_CELEBRATION_S)
    own_goal = rows["own_goal"] | (rows["goal"] & kicks_off & (np.abs(np.roll(rows["place"], -1)) < CENTRE_SPOT_M))
    goal = rows["goal"] & ~own_goal & ~assist
    action = rows["action"].mask(own_goal & (rows["action"] == Action.SHOT), Action.CLEARANCE).mask(goal, Action.SHOT)
    return rows.assign(
        action=action,
        goal=goal,
        own_goal=own_goal,
        interrupted=rows["interrupted"] | goal | own_goal,
        unseen=rows["unseen"] & (action == Action.STOPPAGE),
    )


def _as_spells(rows: pd.DataFrame, kept: Bool[np.ndarray, " event"], feed: Feed) -> Spells:
    """Fill in what a pass's row leaves open from the row that follows it, even where that row is not `kept`."""
    period, player, action = (rows[name].to_numpy(np.int32) for name in ("period", "player", "action"))
    goal, own_goal, interrupted, unseen = rows[FLAGS].to_numpy(bool).T
    is_home, next_player, receiver = feed.players.is_home, np.roll(player, -1), rows["receiver"].to_numpy(np.int32)
    wait_s = np.roll(rows["start_s"].fillna(rows["end_s"]).to_numpy(float), -1) - rows["end_s"].to_numpy(float)
    followed = ~interrupted & (np.arange(len(rows)) < len(rows) - 1) & (wait_s <= MAX_SILENCE_S)
    to_team_mate = followed & (is_home[next_player] == is_home[player]) & (next_player != player)
    said = rows["success"].astype("boolean")
    success = (action == Action.PASS) & ~own_goal
    success &= np.where(said.isna(), to_team_mate, said.to_numpy(bool, na_value=False))
    unnamed = success & (receiver < 0) & to_team_mate & (wait_s <= MAX_FLIGHT_S)
    feed.count("inferred", (unnamed & kept).sum(), "receivers taken from the next spell")
    start_s, end_s = (
        np.round(rows[name].to_numpy(float) - clock_s(period, np.zeros(1)), 6) for name in ("start_s", "end_s")
    )
    spells = Spells(
        period=period,
        start_s=start_s,
        end_s=end_s,
        player=player,
        action=action,
        success=success,
        receiver=np.where(unnamed, next_player, np.where(action == Action.PASS, receiver, -1)).astype(np.int32),
        end_xy=rows["place"].to_numpy(np.complex64).copy()[:, None].view(np.float32),
        goal=goal,
        interrupted=interrupted,
        unseen=unseen,
        own_goal=own_goal,
        set_piece=_encode_names(rows, "set_piece", SetPiece),
        body_part=_encode_names(rows, "body_part", BodyPart),
    )
    return spells[kept]


def _encode_names(rows: pd.DataFrame, column: str, members: type[enum.IntEnum]) -> np.ndarray:
    """Map a column of lower-case member names to their values. An empty cell or an absent column gives 0."""
    codes = {member.name.lower(): member.value for member in members}
    return rows.reindex(columns=[column])[column].map(codes).fillna(0).to_numpy(np.int8)
