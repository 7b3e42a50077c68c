"""Make the spells' goals agree with the score that the provider states, using the tracking as evidence."""

from collections import Counter
from typing import NamedTuple

import numpy as np
from jaxtyping import Bool, Float, Int

from arm_jax.core.match.feed import Feed
from arm_jax.core.match.kinematics import Track, as_complex
from arm_jax.core.match.record import Action, BodyPart, SetPiece, Spells, clock_s
from arm_jax.core.pitch import GOAL_HALF_WIDTH_M, PENALTY_DISTANCE_M

MIN_STOPPAGE_S = 15.0  # between a goal and the next spell
MAX_SPURIOUS_SPELL_S = 45.0  # a provider may log touches of the dead ball for this long after a goal
KICK_OFF_WINDOW_S = 8.0  # the kick-off itself may be unlogged, and this much earlier than the next spell
HALFWAY_TOLERANCE_M = 6.0  # how far the forwards have run by the first frame that a broadcast shows
MAX_KICK_OFF_BALL_M = 15.0
MIN_KICK_OFF_FRACTION = 0.92
MIN_CELEBRATION_S = 55.0
MIN_HALF_S = 2600.0
MIN_VISIBLE_PLAYERS = 12
GOAL_TOLERANCE_M = 0.5
MAX_APPROACH_M = 8.0  # broadcast tracking may lose a ball this far short of the goal, or put it beside the post
GOAL_HEIGHT_M = 2.44
MAX_SHOT_FLIGHT_S = 4.0
MAX_TOUCH_DISTANCE_M = 3.0
SAME_TOUCH_S = 0.6


class _Stoppages(NamedTuple):
    """The long intervals without a spell, on the match's clock axis. A period's last one runs to its end."""

    start_s: Float[np.ndarray, " stoppage"]
    end_s: Float[np.ndarray, " stoppage"]
    ends_period: Bool[np.ndarray, " stoppage"]
    home_restarts: Bool[np.ndarray, " stoppage"]
    own_half_fraction: Float[np.ndarray, " stoppage"]  # of the players at the restart; NaN if it is not in view


def reconcile_goals(spells: Spells, feed: Feed, home_attacks_right: Bool[np.ndarray, " frame"]) -> Spells:
    """Correct the spells' goals to `feed.stated_score`, `feed.score_changes` and `feed.stated_own_goals`.

    A surplus goal is cancelled if play did not restart with a kick-off. A missing goal is searched for in the stoppages
    that end in one. It is assigned to the spell that scored it, or to a new spell if none was logged.

    Args:
        spells: In playing order, on the tracking's clock.
        feed: The cleaned tracking. It gains a note for each change. Its `stated_score` becomes None if both the spells
            and the tracking contradict it.
        home_attacks_right: The direction of play.

    Returns:
        The corrected spells.
    """
    if not len(spells) or (feed.stated_score is None and not feed.score_changes):
        return spells
    editor = _GoalEditor(spells, feed, home_attacks_right)
    if feed.stated_score is not None:
        editor.cancel_surplus_goals(feed.stated_score)
    for index, is_home in enumerate((True, False)):
        running_count = sum(change.is_home == is_home for change in feed.score_changes)
        expected_count = feed.stated_score[index] if feed.stated_score else running_count
        editor.add_missing_goals(is_home, expected_count - editor.count_goals()[index])
    editor.assign_own_goals()
    home_count, away_count = editor.count_goals()
    if feed.stated_score not in (None, (home_count, away_count)):
        if home_count == away_count and feed.period.max() == 4:  # the stated score includes the shoot-out
            feed.stated_score = None
        else:
            stated = "{}-{}".format(*feed.stated_score)
            feed.note("read", f"the stated score is {stated}, of which the spells show {home_count}-{away_count}")
    return editor.spells


class _GoalEditor:
    """A copy of the spells, and the edits that change their goals."""

    def __init__(self, spells: Spells, feed: Feed, home_attacks_right: Bool[np.ndarray, " frame"]) -> None:
        self.spells = Spells(*(column.copy() for column in spells._asdict().values()))
        self.feed, self.home_attacks_right, self.clock_s = feed, home_attacks_right, feed.clock_s
        self.stoppages = self._find_stoppages()

    @property
    def end_s(self) -> Float[np.ndarray, " spell"]:
        return clock_s(self.spells.period, self.spells.end_s)

    def find_goals(self, for_home: bool) -> Int[np.ndarray, " goal"]:
        is_own_side = self.feed.players.is_home[self.spells.player] == for_home
        return np.flatnonzero(np.where(is_own_side, self.spells.goal, self.spells.own_goal))

    def count_goals(self) -> tuple[int, int]:
        return len(self.find_goals(True)), len(self.find_goals(False))

    def cancel_surplus_goals(self, stated_score: tuple[int, int]) -> None:
        """Cancel disallowed goals, or discard `stated_score` if too few of the goals can have been disallowed."""
        cancelled: list[int] = []
        for for_home, stated_count in zip((True, False), stated_score, strict=True):
            goals = self.find_goals(for_home)
            if (surplus := len(goals) - stated_count) <= 0:
                continue
            fractions = np.array([self._get_restart_fraction(self.end_s[goal]) for goal in goals])
            if np.count_nonzero(fractions < MIN_KICK_OFF_FRACTION) < surplus:
                scores = "{}-{} was ignored, as the spells and the tracking show {}-{}"
                self.feed.note("dropped", "the stated score of " + scores.format(*stated_score, *self.count_goals()))
                self.feed.stated_score = None
                return
            cancelled.extend(goals[np.argsort(fractions)[:surplus]])
        for goal in cancelled:
            self.spells.goal[goal] = self.spells.own_goal[goal] = False
            self._note_edit(goal, "goal was cancelled: no kick-off follows it, and the stated score omits it")

    def add_missing_goals(self, for_home: bool, missing_count: int) -> None:
        """Add up to `missing_count` goals, in the stoppages with the most evidence for one."""
        if missing_count <= 0:
            return
        stoppages, candidates = self.stoppages, []
        has_goal = np.zeros(len(stoppages.start_s), bool)
        for goal_s in self.end_s[self.spells.goal | self.spells.own_goal]:
            has_goal |= self._mask_stoppages_after(goal_s)
        changes = [change[:2] for change in self.feed.score_changes if change.is_home == for_home]
        change_s = clock_s(*np.array(changes).reshape(-1, 2).T)
        # Unless the spells cover the match, the missing goal may lie outside them, so only a kick-off proves one.
        spans_s = [np.ptp(times) if len(times := self.end_s[self.spells.period == half]) else 0 for half in (1, 2)]
        is_whole_match = not self.feed.excerpt and min(spans_s) >= MIN_HALF_S
        for index in np.flatnonzero(~has_goal):
            start_s, end_s, ends_period, home_restarts, fraction = (column[index] for column in stoppages)
            is_kick_off = fraction >= MIN_KICK_OFF_FRACTION
            score_rose = ((change_s >= start_s - 2 * MAX_SHOT_FLIGHT_S) & (change_s <= end_s + KICK_OFF_WINDOW_S)).any()
            entry_s = self._find_goal_entry(for_home, start_s, end_s)
            evidence = 2 * int(score_rose) + int(is_kick_off) * (1 + int(home_restarts != for_home))
            evidence += int(entry_s is not None)
            # The kick-off may not have been shown, or the period may have ended first.
            is_celebrated = entry_s and end_s - entry_s >= MIN_CELEBRATION_S
            if evidence >= 2:
                candidates.append((-evidence, start_s, entry_s or self._find_goal_approach(for_home, start_s, end_s)))
            elif is_celebrated and is_whole_match and (ends_period or home_restarts != for_home):
                candidates.append((-evidence, start_s, entry_s))
        for _, start_s, entry_s in sorted(candidates):
            if missing_count and self._add_goal(for_home, start_s, entry_s):
                missing_count -= 1

    def assign_own_goals(self) -> None:
        """Split each goal that the provider credits to a defender into the shot and his own goal."""
        ids, is_home = self.feed.players.id, self.feed.players.is_home
        logged = Counter(ids[player] for player in self.spells.player[self.spells.own_goal])
        for player_id in (Counter(self.feed.stated_own_goals) - logged).elements():
            if player_id not in ids:
                continue
            defender, spells, touches = ids.index(player_id), self.spells, []
            uncredited = Counter(ids[each] for each in spells.player[spells.goal]) - Counter(self.feed.stated_scorers)
            for shot in np.flatnonzero(spells.goal & (is_home[spells.player] != is_home[defender])):
                shot_s = self.end_s[shot]
                entry_s = self._find_goal_entry(not is_home[defender], shot_s, shot_s + MAX_SHOT_FLIGHT_S)
                frames = self._select_frames(shot_s + 1e-3, entry_s or shot_s + MAX_SHOT_FLIGHT_S)
                distance_m = self._measure_ball_distances(frames)[:, defender]
                if ids[spells.player[shot]] in uncredited and (distance_m < 2 * MAX_TOUCH_DISTANCE_M).any():
                    touches.append((distance_m.min(), shot, frames[distance_m.argmin()]))
            if touches:
                _, shot, frame = min(touches)
                spells.goal[shot] = spells.interrupted[shot] = False
                self._mark_goal(self._insert_spell(frame, defender), not is_home[defender])

    def _find_stoppages(self) -> _Stoppages:
        spells = self.spells
        ends_period = np.append(np.diff(spells.period) != 0, True)
        next_start_s = np.roll(clock_s(spells.period, spells.start_s), -1)
        next_start_s = np.where(ends_period, clock_s(spells.period + 1, np.array(-1.0)), next_start_s)
        indices = np.flatnonzero(next_start_s - self.end_s >= MIN_STOPPAGE_S)
        fractions = [np.nan if ends_period[index] else self._measure_line_up(next_start_s[index]) for index in indices]
        home_restarts = np.roll(self.feed.players.is_home[spells.player], -1)[indices]
        start_s, end_s = self.end_s[indices], next_start_s[indices]
        return _Stoppages(start_s, end_s, ends_period[indices], home_restarts, np.array(fractions))

    def _measure_line_up(self, restart_s: float) -> float:
        """Return the largest fraction of players in their own half, with the ball central, just before `restart_s`."""
        frames = self._select_frames(restart_s - KICK_OFF_WINDOW_S, restart_s + SAME_TOUCH_S)
        sign = np.where(self.home_attacks_right[frames, None] == self.feed.players.is_home, 1, -1)
        forward_m = sign * self.feed.positions[frames, :, 0]
        visible_count = np.isfinite(forward_m).sum(axis=1)
        fraction = (forward_m < HALFWAY_TOLERANCE_M).sum(axis=1) / np.maximum(visible_count, 1)
        fraction[np.abs(as_complex(self.feed.ball[frames, :2])) > MAX_KICK_OFF_BALL_M] = 0
        fraction = fraction[visible_count >= MIN_VISIBLE_PLAYERS]
        return float(fraction.max()) if len(fraction) else np.nan

    def _mask_stoppages_after(self, goal_s: float) -> Bool[np.ndarray, " stoppage"]:
        return (self.stoppages.start_s >= goal_s - 1e-3) & (self.stoppages.start_s <= goal_s + MAX_SPURIOUS_SPELL_S)

    def _get_restart_fraction(self, goal_s: float) -> float:
        """Return `own_half_fraction` after a goal: 0 if play went on, and NaN if the restart is not in view."""
        return float(self.stoppages.own_half_fraction[self._mask_stoppages_after(goal_s)].max(initial=0))

    def _select_frames(self, start_s: float, end_s: float) -> Int[np.ndarray, " selected"]:
        return np.arange(np.searchsorted(self.clock_s, start_s), np.searchsorted(self.clock_s, end_s, "right"))

    def _measure_ball_distances(self, frames: np.ndarray) -> Float[np.ndarray, "selected player"]:
        offsets = as_complex(self.feed.positions[frames]) - as_complex(self.feed.ball[frames, :2])[:, None]
        return np.nan_to_num(np.abs(offsets), nan=np.inf)

    def _measure_goal_line_distances(self, frames: np.ndarray, x_m: np.ndarray, for_home: bool) -> np.ndarray:
        """Return how far `x_m` is in front of the goal line that the given side attacks."""
        return self.feed.pitch_length / 2 - np.where(self.home_attacks_right[frames] == for_home, x_m, -x_m)

    def _find_goal_entry(self, for_home: bool, start_s: float, end_s: float) -> float | None:
        """Return when the ball first enters, from the pitch, the goal that the given side attacks."""
        frames = self._select_frames(start_s - SAME_TOUCH_S, end_s)
        x_m, y_m, z_m = self.feed.ball[frames].T
        depth_m = self._measure_goal_line_distances(frames, x_m, for_home)
        in_goal = (depth_m < GOAL_TOLERANCE_M) & (np.abs(y_m) < GOAL_HALF_WIDTH_M + GOAL_TOLERANCE_M)
        in_goal &= ~(z_m > GOAL_HEIGHT_M + GOAL_TOLERANCE_M)
        entries = frames[1:][in_goal[1:] & (depth_m[:-1] >= GOAL_TOLERANCE_M)]
        return float(self.clock_s[entries[0]]) if len(entries) else None

    def _find_goal_approach(self, for_home: bool, start_s: float, end_s: float) -> float | None:
        """Return when the ball first comes about as near to the goal mouth as it gets, if within `MAX_APPROACH_M`."""
        frames = self._select_frames(start_s, end_s)
        depth_m = self._measure_goal_line_distances(frames, self.feed.ball[frames, 0], for_home)
        distance_m = np.hypot(depth_m, np.maximum(np.abs(self.feed.ball[frames, 1]) - GOAL_HALF_WIDTH_M, 0))
        is_near = distance_m <= np.nanmin(distance_m, initial=MAX_APPROACH_M) + GOAL_TOLERANCE_M
        return float(self.clock_s[frames[is_near][0]]) if is_near.any() else None

    def _find_strike(self, is_candidate: np.ndarray, start_s: float, entry_s: float) -> tuple[int, int] | None:
        """Return the frame and player of the largest change in the ball's velocity beside a candidate player."""
        frames = self._select_frames(max(start_s + SAME_TOUCH_S, entry_s - MAX_SHOT_FLIGHT_S), entry_s - 0.15)
        distance_m = np.where(is_candidate, self._measure_ball_distances(frames), np.inf)
        ball, time_s = Track(self.clock_s, self.feed.ball[:, :2]), self.clock_s[frames]
        impulse = np.abs(ball.velocity(time_s, time_s + 0.15) - ball.velocity(time_s - 0.15, time_s))
        impulse = np.where(distance_m.min(axis=1) < MAX_TOUCH_DISTANCE_M, np.nan_to_num(impulse), 0)
        return (int(frames[impulse.argmax()]), int(distance_m[impulse.argmax()].argmin())) if impulse.any() else None

    def _add_goal(self, for_home: bool, start_s: float, entry_s: float | None) -> bool:
        """Assign the goal of the stoppage that begins at `start_s`, and return whether a spell was found for it."""
        is_scoring_side = self.feed.players.is_home[self.spells.player] == for_home
        goal_s = start_s if entry_s is None else entry_s
        is_recent = (self.end_s >= goal_s - MAX_SHOT_FLIGHT_S) & (self.end_s <= max(goal_s, start_s))
        shots = np.flatnonzero(is_recent & is_scoring_side & (self.spells.action == Action.SHOT))
        # A stated scorer who has no goal yet takes precedence over a logged shot by someone else.
        is_team_mate, ids = self.feed.players.is_home == for_home, np.array(self.feed.players.id)
        uncredited = Counter(self.feed.stated_scorers) - Counter(ids[self.spells.player[self.spells.goal]].tolist())
        is_scorer, strike = is_team_mate & np.isin(ids, list(uncredited)), None
        if entry_s is not None and not is_scorer[self.spells.player[shots]].any():
            strike = self._find_strike(is_scorer, start_s, entry_s)
            strike = strike or (None if len(shots) else self._find_strike(is_team_mate, start_s, entry_s))
        if strike:
            index = self._insert_spell(*strike)
            if self._is_penalty(strike[0], for_home):
                self.spells.set_piece[index], self.spells.body_part[index] = SetPiece.PENALTY, BodyPart.FOOT
            elif index and is_recent[index - 1] and is_scoring_side[index - 1]:  # the assist
                is_pass = self.spells.action[index - 1] == Action.PASS and self.spells.player[index - 1] != strike[1]
                self.spells.success[index - 1], self.spells.interrupted[index - 1] = is_pass, False
                self.spells.receiver[index - 1] = strike[1] if is_pass else -1
            self._mark_goal(index, for_home)
        elif len(shots):
            self._mark_goal(int(shots[-1]), for_home)
        elif entry_s is not None and is_recent.any():
            self._mark_goal(int(np.flatnonzero(is_recent)[-1]), for_home)
        else:
            return False
        return True

    def _is_penalty(self, frame: int, for_home: bool) -> bool:
        """Return whether the ball is on the spot, with only the taker and the goalkeeper near it or ahead of it."""
        xy = np.vstack([self.feed.ball[frame, :2], self.feed.positions[frame]])
        depth_m = self._measure_goal_line_distances(np.array([frame]), xy[:, 0], for_home)
        on_spot = np.hypot(depth_m[0] - PENALTY_DISTANCE_M, xy[0, 1]) < MAX_TOUCH_DISTANCE_M
        return bool(on_spot and np.count_nonzero((depth_m[1:] < 13.0) & (np.abs(xy[1:, 1]) < 18.0)) <= 2)

    def _insert_spell(self, frame: int, player: int) -> int:
        """Insert a one-touch spell at `frame`, and return its index."""
        index, time_s = int(np.searchsorted(self.end_s, self.clock_s[frame], "right")), self.feed.time_s[frame]
        values = {"period": self.feed.period[frame], "start_s": time_s, "end_s": time_s, "player": player}
        values["end_xy"] = self.feed.positions[frame, player]
        self.spells = self.spells.insert_rows([index], [values])
        return index

    def _mark_goal(self, index: int, for_home: bool) -> None:
        spells = self.spells
        is_own_goal = self.feed.players.is_home[spells.player[index]] != for_home
        spells.goal[index], spells.own_goal[index] = not is_own_goal, is_own_goal
        spells.action[index] = Action.CLEARANCE if is_own_goal else Action.SHOT
        spells.success[index], spells.receiver[index] = False, -1
        spells.interrupted[index], spells.unseen[index] = True, False
        kind = "own goal" if is_own_goal else "goal"
        self._note_edit(index, f"{kind} was placed from the tracking, to agree with the stated score")

    def _note_edit(self, index: int, change: str) -> None:
        minutes, seconds = divmod(int(self.spells.end_s[index]), 60)
        name = self.feed.players.name[self.spells.player[index]]
        self.feed.note("repaired", f"period {self.spells.period[index]}, {minutes}:{seconds:02}: {name}'s {change}")
