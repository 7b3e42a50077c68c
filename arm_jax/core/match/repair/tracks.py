"""Follow objects that have no ids from frame to frame."""

import numpy as np
from jaxtyping import Complex, Float, Int

MOST_AT_ONCE = 64
PAIRS_AT_ONCE = 4_000_000
MAX_STEP_S = 1.05
LABEL_FRAMES = 5  # a label is the commonest within this many frames
OTHER_LABEL_M = 0.7  # a tracker's team labels flicker, so they only break ties


def link_frames(
    clock_s: Float[np.ndarray, " sighting"],
    xy_m: Complex[np.ndarray, " sighting"],
    label: Int[np.ndarray, " sighting"],
    reach: tuple[float, float],
) -> Int[np.ndarray, " sighting"] | None:
    """Join two sightings in successive frames where each is the other's nearest.

    Args:
        clock_s: When the sightings are, in order.
        xy_m: Where they are.
        label: Their teams, as 0 or 1.
        reach: How far one object's sightings can be apart: metres of noise, plus metres per second.

    Returns:
        Each sighting's track, numbered from 0, or None if some frame is too crowded to be football.
    """
    times_s, first, frame, count = np.unique(clock_s, return_index=True, return_inverse=True, return_counts=True)
    if count.max() > MOST_AT_ONCE:
        return None
    row = np.full((len(times_s), count.max()), -1)
    row[frame, np.arange(len(frame)) - first[frame]] = np.arange(len(frame))
    places, labels = np.append(xy_m, np.complex64(np.nan))[row], label[row].astype(np.int8)
    step_s = np.diff(times_s)
    limit_m = np.where(step_s <= MAX_STEP_S, reach[0] + reach[1] * step_s, -1)
    before = _nearest(row, places, places, labels, limit_m)
    # With each one's last step known, a second pass tells apart two who cross.
    step = np.where(before >= 0, xy_m - xy_m[before], 0).astype(np.complex64)
    before = _nearest(row, places + step[row] / 2, places, labels, limit_m)
    origin = np.where(before >= 0, before, np.arange(len(before)))
    while not np.array_equal(earlier := origin[origin], origin):
        origin = earlier
    return _cut_at_changes(origin, label)


def _cut_at_changes(track: np.ndarray, label: np.ndarray) -> Int[np.ndarray, " sighting"]:
    """Number the tracks from 0. One whose label changes for good has passed from one player to another."""
    order = np.argsort(track, kind="stable")
    fresh = np.diff(track[order], prepend=-1) > 0
    bounds, number, place = np.flatnonzero(np.append(fresh, True)), np.cumsum(fresh) - 1, np.arange(len(track))
    low = np.maximum(place - LABEL_FRAMES, bounds[number])
    high = np.minimum(place + LABEL_FRAMES + 1, bounds[number + 1])
    total = np.append(0, np.cumsum(label[order]))
    mostly = 2 * (total[high] - total[low]) > high - low
    numbers = np.empty(len(track), int)
    numbers[order] = np.cumsum(fresh | np.diff(mostly, prepend=False)) - 1
    return numbers


def _nearest(
    row: np.ndarray, expected: np.ndarray, places: np.ndarray, labels: np.ndarray, limit_m: np.ndarray
) -> Int[np.ndarray, " sighting"]:
    """Each sighting's forerunner, or -1. Those who miss their first choice take the nearest of what is left."""
    before, slots = np.full(row.max() + 1, -1), np.arange(row.shape[1])
    for start in range(0, len(row) - 1, frames := PAIRS_AT_ONCE // len(slots) ** 2):
        stop = min(start + frames, len(row) - 1)
        then, now = slice(start, stop), slice(start + 1, stop + 1)
        apart_m = np.abs(places[now, :, None] - expected[then, None, :])
        cost = apart_m + np.float32(OTHER_LABEL_M) * (labels[now, :, None] != labels[then, None, :])
        cost[~(apart_m <= limit_m[then, None, None].astype(np.float32))] = np.inf
        frame = np.arange(start, stop)
        while len(frame):
            choice = cost.argmin(axis=2)
            possible = np.isfinite(np.take_along_axis(cost, choice[..., None], axis=2)[..., 0])
            mutual = possible & (np.take_along_axis(cost.argmin(axis=1), choice, axis=1) == slots)
            at, slot = np.nonzero(mutual)
            before[row[frame[at] + 1, slot]] = row[frame[at], choice[at, slot]]
            cost[at, slot, :] = cost[at, :, choice[at, slot]] = np.inf
            unsettled = (possible & ~mutual).any(axis=1)
            frame, cost = frame[unsettled], cost[unsettled]
    return before
