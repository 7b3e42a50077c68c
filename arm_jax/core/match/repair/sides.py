"""Which way the teams play and who keeps goal: inferred where not given, and checked where they are."""

import re

import numpy as np
from jaxtyping import Bool

from arm_jax.core.errors import InputError
from arm_jax.core.match.feed import Feed
from arm_jax.core.match.kinematics import runs
from arm_jax.core.plausibility import turning_frames

KEEPER_LABELS = frozenset({"goalkeeper", "goal keeper", "keeper", "goalie", "gk", "g", "tw", "torwart"})
MAX_VOTES = 4000  # frames looked at in a period
WING = re.compile(r"(?i)^(l|r)(?:eft|ight|(?:c?b|wb|[acd]?m|w|c?f)$)")  # Left Back, or LB


def require_true_ends(feed: Feed) -> None:
    """Refuse a table in which the pitch is turned so that the side on the ball, or each side, plays the same way."""
    if not feed.from_table:
        return
    frames = _spread_over(np.flatnonzero(feed.seen.any(axis=1)))
    x, clock_s = feed.positions[frames, :, 0], feed.clock_s[frames]
    turns = frames[turning_frames(clock_s, x)]
    if len(turns) >= max(1, np.diff(clock_s).clip(max=5).sum() / 300):
        when = f"{feed.time_s[turns[0]]:.1f} s into period {feed.period[turns[0]]}"
        raise InputError(
            f"{feed.source}: the pitch turns round, first {when}, as if the side on the ball always attacked the same "
            "way; keep the teams at their true ends, by multiplying x and y by -1 while one of them has the ball"
        )
    if len(x := x[np.isfinite(x).sum(axis=1) > 20]) and np.ptp(clock_s) > 5:
        depth = np.stack([x, -x])  # from either end
        order = np.argsort(depth, axis=2)[..., :3]
        first, second, third = np.moveaxis(np.take_along_axis(depth, order, axis=2), 2, 0)
        opponents = feed.players.is_home[order[..., 0]] != feed.players.is_home[order[..., 1]]
        if (opponents & (second - first < 8) & (third - second > 8)).any(axis=0).mean() > 0.6:
            raise InputError(
                f"{feed.source}: both goalkeepers stand in one goal, as if each team attacked the same way; "
                "multiply one team's x and y by -1"
            )


def return_goalkeepers(feed: Feed) -> None:
    """A video tracker goes by colours, so it puts a goalkeeper in either team. His own is the one before him."""
    if not feed.from_table:
        return
    frames = _spread_over(np.flatnonzero(feed.seen.sum(axis=1) > 7))
    x, is_home = feed.positions[frames, :, 0], feed.players.is_home
    ranked = np.sort(np.pad(np.stack([x, -x]), ((0, 0), (0, 0), (0, 1)), constant_values=np.nan), axis=2)
    alone = (ranked[..., 1] - ranked[..., 0] > 5) & (ranked[..., 0] < 22 - feed.pitch_length / 2)
    left, right = (np.stack([x, -x]) == ranked[..., :1]) & alone[..., None]
    keeps = (left | right).sum(axis=0) > 0.6 * np.isfinite(x).sum(axis=0)
    lead_m = _mean(x[:, ~is_home & ~keeps]) - _mean(x[:, is_home & ~keeps])
    for player in np.flatnonzero(keeps):
        judged = (left | right)[:, player] & np.isfinite(lead_m)
        at_home_end = (left[:, player] == (lead_m > 0))[judged]
        # His team then has a goalkeeper at each end. Failing that, only a long stretch of play is evidence.
        twice = left[:, is_home == is_home[player]].any(axis=1) & right[:, is_home == is_home[player]].any(axis=1)
        enough = judged.any() and (twice.mean() > 0.3 or np.ptp(feed.clock_s[frames[judged]]) > 30)
        if enough and np.mean(at_home_end != is_home[player]) > 0.8:
            moved = feed.players.is_home ^ (np.arange(len(is_home)) == player)
            feed.players = feed.players._replace(is_home=moved)
            club = feed.away if is_home[player] else feed.home
            feed.note("repaired", f"{feed.players.name[player]} is the goalkeeper of {club}, and was in the other team")


def _spread_over(frames: np.ndarray) -> np.ndarray:
    return frames[:: len(frames) // MAX_VOTES + 1]


def _mean(x: np.ndarray) -> np.ndarray:
    """Of each row's known values; NaN for a row with none."""
    count = np.isfinite(x).sum(axis=1)
    return np.nansum(x, axis=1) / np.where(count, count, np.nan)


def turn_y_up(feed: Feed, home_attacks_right: Bool[np.ndarray, " frame"]) -> None:
    """Mirror a table whose y runs down the page. Only the players listed on the left or the right can show that."""
    if not feed.from_table:
        return
    if feed.y_down is None:
        wings = [WING.search(role.strip()) for role in feed.players.position]
        left = np.array([0 if wing is None else 1 if wing[1] in "lL" else -1 for wing in wings])
        frames = _spread_over(np.flatnonzero(feed.seen.sum(axis=1) > 7))
        y = feed.positions[frames, :, 1]
        turned = np.where(home_attacks_right[frames, None] == feed.players.is_home, 1, -1)
        on_own_wing_m = _mean((left * turned * (y - _mean(y)[:, None])).T)[left != 0]
        if len(known := on_own_wing_m[np.isfinite(on_own_wing_m)]) >= 4 and abs(np.median(known)) > 4:
            down = bool(np.median(known) < 0)
            feed.y_down = down if np.mean((known < 0) == down) >= 0.75 else None
        if feed.in_fractions and feed.y_down is None:
            raise InputError(
                f"{feed.source}: coordinates from 0 to 1 do not say which way y runs, and a wrong guess swaps the "
                'wings; put "y_axis": "down" (as in kloppy and in images) or "up" in match.json or info'
            )
        if feed.in_fractions or feed.y_down:
            feed.note("inferred", f"y runs {'down' if feed.y_down else 'up'}, going by who plays on which wing")
    if feed.y_down:
        feed.note("repaired", "y ran down the page, so the pitch was mirrored")
        for xy in (feed.positions, feed.ball, feed.velocities):
            if xy is not None:
                xy[..., 1] *= -1


def find_directions(feed: Feed) -> Bool[np.ndarray, " frame"]:
    """Whether the home team attacks +x. A team stands nearer its own goal than its opponents do."""
    right: dict[int, bool] = {}
    periods = [int(period) for period in np.unique(feed.period)]
    for period in periods:
        claimed = feed.home_attacks_right.get(period)
        frames = np.flatnonzero(feed.period == period)
        _require_same_ends(feed, frames)
        vote, decisive = _vote(feed, frames)
        if vote is not None and (claimed is None or (decisive and vote != claimed)):
            right[period] = vote
            said = f"period {period}: {feed.home} attack {'right' if vote else 'left'}"
            if not decisive and not _changes_ends(feed, period, vote):
                said += ", which is a guess, as the tracking shows too little"
            feed.note(*(("inferred", said) if claimed is None else ("repaired", f"{said}, against the given flag")))
        elif claimed is not None:
            right[period] = claimed
    for period in sorted(set(periods) - set(right)):
        other_half = period + 1 if period % 2 else period - 1
        right[period] = not right.get(other_half, False)
        feed.note("inferred", f"period {period} never shows both teams, so its direction is a guess")
    return np.isin(feed.period, [period for period in periods if right[period]])


def _changes_ends(feed: Feed, period: int, right: bool) -> bool:
    """Whether the other half bears a direction out."""
    other_half = np.flatnonzero(feed.period == (period + 1 if period % 2 else period - 1))
    return _vote(feed, other_half)[0] == (not right)


def _require_same_ends(feed: Feed, frames: np.ndarray) -> None:
    """Two halves under one period's number would leave one of them played backwards."""
    first, _, last = np.array_split(frames, 3)
    tracked_s = np.diff(feed.time_s[frames]).clip(max=1).sum()
    if tracked_s > 600 and {_vote(feed, first), _vote(feed, last)} == {(True, True), (False, True)}:
        period = feed.period[frames[0]]
        raise InputError(f"{feed.source}: the teams change ends during period {period}; give each half its own period")


def _vote(feed: Feed, frames: np.ndarray) -> tuple[bool | None, bool]:
    """The direction that the players' places suggest, and whether that is clear enough to overrule a flag."""
    frames = frames[:: len(frames) // (5 * MAX_VOTES) + 1]
    seen, is_home = ~np.isnan(feed.positions[frames, :, 0]), feed.players.is_home
    frames = frames[seen[:, is_home].any(axis=1) & seen[:, ~is_home].any(axis=1)]
    if not len(frames):
        return None, False
    x = feed.positions[_spread_over(frames), :, 0]
    lead_m = sum(of(x[:, ~is_home], axis=1) - of(x[:, is_home], axis=1) for of in (np.nanmin, np.nanmean, np.nanmax))
    share = np.mean(lead_m > 0)
    enough = np.ptp(feed.time_s[frames]) > 60 or np.median(np.isfinite(x).sum(axis=1)) >= 20
    return bool(share >= 0.5), bool(enough and abs(share - 0.5) > 0.25 and abs(np.median(lead_m)) > 5)


def find_goalkeepers(feed: Feed, home_attacks_right: Bool[np.ndarray, " frame"]) -> Bool[np.ndarray, "frame player"]:
    """At most one a side in each frame. He keeps the role off camera, until someone else is seen to take it over."""
    goalkeeper = np.zeros(feed.positions.shape[:2], bool)
    labelled = np.array([role.strip().lower() in KEEPER_LABELS for role in feed.players.position], bool)
    for home in (True, False):
        team = feed.players.is_home == home
        members, nameless = (np.flatnonzero(team & (feed.players.identified == known)) for known in (True, False))
        for period in np.unique(feed.period):
            (first,), (stop,) = runs(feed.period == period)
            sign = 1 if home_attacks_right[first] == home else -1
            depth_m = sign * feed.positions[first:stop, :, 0] + feed.pitch_length / 2
            turns = _keepers_in_turn(depth_m[:, members], labelled[members]) if len(members) else []
            for start, keeper in turns:
                goalkeeper[first + start : stop, members] = members == members[keeper]
            if not turns and len(nameless):
                goalkeeper[first:stop, team] = _keepers_by_track(depth_m[:, team])
    keeps, seen = np.asarray(goalkeeper.any(axis=0)), feed.tracked
    for player in np.flatnonzero(keeps & ~labelled & feed.players.identified):
        feed.note("inferred", f"{feed.players.name[player]} keeps goal")
    for player in np.flatnonzero(labelled & seen & ~keeps):
        feed.note("repaired", f"{feed.players.name[player]} is listed as a goalkeeper but does not play there")
    for club, members in ((feed.home, feed.players.is_home), (feed.away, ~feed.players.is_home)):
        if not keeps[members].any():
            feed.note("inferred", f"no goalkeeper of {club} is in view")
    return goalkeeper


def _places_in_team(depth_m: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Who is deepest, whether he stands as a goalkeeper does, and whether the whole team is in view."""
    ranked = np.sort(np.pad(depth_m, ((0, 0), (0, 1)), constant_values=np.nan), axis=1)
    deepest = depth_m == ranked[:, :1]
    whole_team = (~np.isnan(depth_m)).sum(axis=1) > 10
    # With the goal out of view the deepest player is a defender, who has his line beside him.
    alone = ((ranked[:, 1] - ranked[:, 0] > 8) & (ranked[:, 0] < 33)) | (ranked[:, 0] < 6)
    return deepest, deepest & (whole_team | alone)[:, None], whole_team


def _keepers_by_track(depth_m: np.ndarray) -> Bool[np.ndarray, "frame player"]:
    """Where a column is not one person, each unbroken track in it is judged by itself."""
    seen = ~np.isnan(depth_m.T)
    track = (seen & np.diff(seen, axis=1, prepend=False)).cumsum().reshape(seen.shape) * seen
    share = np.bincount(track.ravel(), _places_in_team(depth_m)[1].T.ravel()) / np.bincount(track.ravel()).clip(1)
    keeps = (share[track] >= 0.6).T
    return keeps & (keeps.cumsum(axis=1) == 1)


def _keepers_in_turn(depth_m: np.ndarray, labelled: np.ndarray) -> list[tuple[int, int]]:
    """The first frame and the player of each turn in goal, from one team's distances to its goal line."""
    seen, (deepest, keeping, whole_team) = ~np.isnan(depth_m), _places_in_team(depth_m)
    turns: list[tuple[int, int]] = []
    start = 0
    while (sightings := seen[start:].sum(axis=0)).any():
        share = np.where(labelled, deepest[start:].sum(axis=0), keeping[start:].sum(axis=0)) / np.maximum(sightings, 1)
        # A keeper who drops out of the tracking for the last moments has not been replaced.
        vacancy = not turns or whole_team[start:].mean() > 0.5 or len(seen) - start > 0.05 * len(seen)
        fit = (share >= 0.6) & (labelled | (vacancy and seen.any(axis=0).sum() >= 5))
        if not fit.any() and not turns:
            fit = labelled & (sightings > 0)
        if not fit.any():
            break
        # The first of them on the pitch, with a listed goalkeeper winning a tie.
        keeper = int(np.lexsort((-share, ~labelled, seen[start:].argmax(axis=0), ~fit))[0])
        if not labelled[keeper] and (rivals := fit & (sightings > 20 * sightings[keeper]) & labelled).any():
            keeper = int(rivals.argmax())
        turns.append((start, keeper))
        start = int(np.flatnonzero(seen[:, keeper])[-1]) + 1
    return turns
