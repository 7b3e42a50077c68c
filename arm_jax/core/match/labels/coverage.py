"""Which events the tracking covers. The others never become spells, and too many of them refuse the match."""

from typing import Any

import numpy as np
import pandas as pd
from jaxtyping import Bool

from arm_jax.core.errors import InputError
from arm_jax.core.match.feed import Feed
from arm_jax.core.match.record import clock_s

SLACK_S = 1.0
LONG_HOLE_S = 30.0  # through a shorter one, such as a replay, the events still tell who kept the ball
MOST_EVENTS_IN_A_GAP = 15  # interpolated tracking leaves out the play between far key frames, but not this much
MOST_LOST = 0.1  # of the events; losing more would change the players' and teams' totals
LONGEST_CLIP_S = 600.0  # nobody takes less than this for a whole match


def covered(rows: pd.DataFrame, feed: Feed) -> Bool[np.ndarray, " event"]:
    """Mark the events that are not before or after their period's frames, nor in a missing period or a long hole.

    Args:
        rows: Events with `period`, and with `start_s` and `end_s` on the axis of `Feed.clock_s`.
        feed: The cleaned tracking.

    Returns:
        True for the events to keep.
    """
    period, end_s = rows["period"].to_numpy(), rows["end_s"].to_numpy(float)
    start_s = np.fmin(rows["start_s"].to_numpy(float), end_s)
    frames_s, periods = np.concatenate([[-np.inf], feed.clock_s, [np.inf]]), np.concatenate([[-1], feed.period, [-1]])
    after = np.searchsorted(frames_s, end_s)
    at_an_end = (periods[after - 1] != period) | (periods[after] != period)
    since_s = np.where(at_an_end, end_s, start_s) - frames_s[after - 1]
    untracked = np.minimum(since_s, frames_s[after] - end_s) > SLACK_S
    lost = untracked & (at_an_end | (frames_s[after] - frames_s[after - 1] > LONG_HOLE_S))
    if feed.interpolated:
        lost &= np.bincount(after[lost], minlength=len(frames_s))[after] > MOST_EVENTS_IN_A_GAP
    return ~lost & np.isin(period, feed.period)


def account_for(rows: pd.DataFrame, inside: Bool[np.ndarray, " event"], feed: Feed, source: str) -> None:
    """Note the events that are left out, or refuse the match if they are too many.

    Args:
        rows: All the events, with `player` -1 for someone who is not in the tracking.
        inside: The result of `covered`.
        feed: The tracking, which gains the notes.
        source: What messages call the events.
    """
    tracked_s = sum(np.ptp(feed.time_s[feed.period == period]) for period in np.unique(feed.period))
    whole = tracked_s > LONGEST_CLIP_S and not feed.excerpt
    remedy = 'or, if that is all there is, put {"excerpt": true} in a match.json beside it'
    if not inside.any() and len(rows) and len(feed.period) > 1000 and tracked_s > LONGEST_CLIP_S / 2:
        raise InputError(f"{source}: no event falls within the tracking; check the match, the periods and the times")
    if whole and (~inside).sum() > MOST_LOST * len(rows):
        periods = " and ".join(map(str, np.unique(rows["period"][~inside])))
        raise InputError(
            f"{feed.source}: it has no frames for {(~inside).sum():,} of the {len(rows):,} events of {source}, in "
            f"period {periods}; export the whole match {remedy}"
        )
    strangers = inside & (rows["player"] < 0).to_numpy()
    if whole and strangers.sum() > MOST_LOST * len(rows):
        raise InputError(
            f"{feed.source}: it lacks the players of {strangers.sum():,} of the {len(rows):,} events of {source}, "
            f"such as {rows['player_id'][strangers].mode()[0]!r}; give both the same ids, names or shirts {remedy}"
        )
    scored = (rows["goal"] | rows["own_goal"]).to_numpy()
    for lost, what in ((~inside, "outside the tracking"), (strangers, "of players who are not in the tracking")):
        feed.count("dropped", lost.sum(), f"events {what}")
        if len(goals := rows[lost & scored]):
            feed.note("dropped", f"goals among the events {what}: {'; '.join(map(_goal, goals.itertuples()))}")


def _goal(row: Any) -> str:
    minutes, seconds = divmod(int(row.end_s - clock_s(row.period, np.zeros(()))), 60)
    return f"{'own goal ' * row.own_goal}by {row.player_id} at {minutes}:{seconds:02} of period {row.period}"
