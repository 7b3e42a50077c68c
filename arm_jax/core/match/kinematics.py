"""Velocities that could have been known at the time."""

from collections.abc import Callable

import numpy as np
from jaxtyping import Bool, Float

WINDOW_S = 0.2  # of the backward difference on clean tracking
MAX_STEP_S = 0.25  # a longer wait between two sightings is a gap...
SLOWEST_FEED_S = 1.0  # ...unless it is the steady beat of a slow feed
CORNER_M_S = 4.0  # a change of velocity between two steps that only a kick explains
NOISE_STEP_S = 0.1  # noise is measured at this spacing, which also shows noise that is correlated between frames
NOISE_SAMPLE_COUNT = 50
MIN_SMOOTHING_WINDOW_S = 0.33  # tracking whose optimal window is shorter counts as clean
MAX_SMOOTHING_WINDOW_S = 1.5
VELOCITY_VARIANCE = 3.0  # of a player along one axis, in (m/s)²
ACCELERATION_VARIANCE = 1.0  # likewise, in (m/s²)²


def past_velocities(
    clock_s: Float[np.ndarray, " frame"], positions: Float[np.ndarray, "frame ... 2"]
) -> Float[np.ndarray, "frame ... 2"]:
    """Return the ball's velocity in m/s, as backward differences over `WINDOW_S`.

    The window never reaches across a gap, nor back past a kick, so a one-touch pass keeps its corner.
    The result is 0 at the first sighting after a gap, and NaN where the position is.
    """
    return _map_tracks(_estimate_ball_velocity, clock_s, positions)


def estimate_player_velocities(
    clock_s: Float[np.ndarray, " frame"], positions: Float[np.ndarray, "frame ... 2"]
) -> Float[np.ndarray, "frame ... 2"]:
    """Return the players' velocities in m/s, from each one's current and earlier positions only.

    Clean tracking gets backward differences over `WINDOW_S`. Where a track's recent noise calls for it, the window
    grows to the length that minimises the error of noise and lag together. It never reaches across a gap.
    The result is 0 at the first sighting after a gap, and NaN where the position is.
    """
    return _map_tracks(_estimate_player_velocity, clock_s, positions)


def _map_tracks(
    estimate: Callable[[np.ndarray, np.ndarray], np.ndarray], clock_s: np.ndarray, positions: np.ndarray
) -> np.ndarray:
    """Apply `estimate(times, points)` to the finite positions of each object."""
    clock_s, positions = np.asarray(clock_s, np.float64), np.asarray(positions, np.float32)
    tracks = as_complex(positions).reshape(len(clock_s), int(np.prod(positions.shape[1:-1])))
    velocities = np.full(tracks.T.shape, complex(np.nan, np.nan), np.complex64)
    for track, velocity in zip(np.ascontiguousarray(tracks.T), velocities, strict=True):
        frames = np.flatnonzero(np.isfinite(track))
        if len(frames):
            velocity[frames] = estimate(clock_s[frames], track[frames])
    return np.ascontiguousarray(velocities.T).view(np.float32).reshape(positions.shape)


def as_complex(xy: Float[np.ndarray, "... 2"]) -> np.ndarray:
    """Points as x + iy, which makes `abs` a distance and is several times faster than a norm over a short axis."""
    return np.ascontiguousarray(xy, np.float32).view(np.complex64)[..., 0]


def after_gap(clock_s: Float[np.ndarray, " sighting"]) -> Bool[np.ndarray, " sighting"]:
    """Which sightings begin a continuous stretch."""
    step_s = np.diff(clock_s, prepend=clock_s[:1] - 1e6)
    steady = (step_s <= SLOWEST_FEED_S + 1e-3) & (np.abs(np.diff(step_s, prepend=0)) < 0.1 * step_s)
    return (step_s > MAX_STEP_S + 1e-3) & ~steady


def _estimate_ball_velocity(clock_s: np.ndarray, track: np.ndarray) -> np.ndarray:
    index = np.arange(len(track))
    step = np.diff(track, prepend=track[0]) / np.diff(clock_s, prepend=clock_s[0] - 1)
    kicked = np.abs(np.diff(step, prepend=0)) > CORNER_M_S
    earliest = np.maximum.accumulate(np.where(after_gap(clock_s), index, np.where(kicked, index - 1, 0)))
    return _compute_backward_difference(clock_s, track, earliest)


def find_window_starts(clock_s: Float[np.ndarray, " frame"], window_s: float) -> np.ndarray:
    """Return `searchsorted(clock_s, clock_s - window_s)`, searching only where the middle frame's lag does not fit."""
    start_s, middle = clock_s - window_s, len(clock_s) // 2
    lag = middle - int(np.searchsorted(clock_s, start_s[middle]))
    starts, fits = np.arange(-lag, len(clock_s) - lag), np.zeros(len(clock_s), bool)
    later_s, count = start_s[lag + 1 :], len(clock_s) - lag - 1
    fits[lag + 1 :] = (clock_s[:count] < later_s) & (later_s <= clock_s[1 : count + 1])
    starts[~fits] = np.searchsorted(clock_s, start_s[~fits])
    return starts


def _compute_backward_difference(clock_s: np.ndarray, track: np.ndarray, earliest: np.ndarray) -> np.ndarray:
    in_window = np.minimum(find_window_starts(clock_s, WINDOW_S + 1e-3), np.arange(len(track)) - 1)
    anchor = np.maximum(earliest, in_window)
    return (track - track[anchor]) / np.maximum(clock_s - clock_s[anchor], 1e-6)


def _estimate_player_velocity(clock_s: np.ndarray, track: np.ndarray) -> np.ndarray:
    earliest = np.maximum.accumulate(np.where(after_gap(clock_s), np.arange(len(track)), 0))
    velocity = _compute_backward_difference(clock_s, track, earliest)
    variance, step_s = _estimate_noise_variance(clock_s, track), np.diff(clock_s, prepend=-1e6)
    # A window T has the squared error 13.5 * variance * step / T³ from noise, and acceleration² * T² / 4 from lag.
    # A tracker's errors are correlated, so frames closer than `NOISE_STEP_S` do not count as independent.
    optimal_window_power = 81 * variance * np.maximum(step_s, NOISE_STEP_S) / ACCELERATION_VARIANCE
    min_window_s = np.maximum(MIN_SMOOTHING_WINDOW_S, 2.5 * step_s)
    noisy = np.flatnonzero((optimal_window_power > min_window_s**5) & (step_s <= MAX_STEP_S))
    if not len(noisy):
        return velocity
    window_s = np.minimum(optimal_window_power[noisy] ** 0.2, MAX_SMOOTHING_WINDOW_S)
    start = np.maximum(np.searchsorted(clock_s, clock_s[noisy] - window_s), earliest[noisy])
    stop = noisy + 1
    count = (stop - start + 1) // 3

    def difference_outer_thirds(values: np.ndarray) -> np.ndarray:
        """The mean of each window's last third minus that of its first: 89% as efficient as least squares."""
        sums = np.cumulative_sum(values, include_initial=True)
        return (sums[stop] - sums[stop - count] - sums[start + count] + sums[start]) / count

    span_s = difference_outer_thirds(clock_s - clock_s[0])
    # The posterior mean under a normal prior, which matters just after a gap, where the window is short.
    shrinkage = VELOCITY_VARIANCE / (VELOCITY_VARIANCE + 2 * variance[noisy] / (count * span_s**2))
    velocity[noisy] = shrinkage * difference_outer_thirds(track.astype(complex)) / span_s
    return velocity


def _estimate_noise_variance(clock_s: np.ndarray, track: np.ndarray) -> np.ndarray:
    """Return the variance of the position noise along one axis, from each sighting's past; 0 while it is unknown.

    It is a geometric mean of squared second differences, which a tracker's occasional jump barely moves.
    """
    is_sample = np.diff(np.floor(clock_s / NOISE_STEP_S + 1e-3), prepend=-1) != 0
    is_sample[:8] = True  # so that a new track has an estimate from its third sighting
    samples = np.flatnonzero(is_sample)
    steps_s, moves = np.diff(clock_s[samples]), np.diff(track[samples])
    valid = np.flatnonzero(np.maximum(steps_s[:-1], steps_s[1:]) <= MAX_STEP_S)
    before_s, after_s = steps_s[valid], steps_s[valid + 1]
    squared_weights = before_s**2 + after_s**2 + (before_s + after_s) ** 2
    squared_residuals = np.abs(moves[valid + 1] * before_s - moves[valid] * after_s) ** 2 / (2 * squared_weights)
    # What twice the usual acceleration explains is not noise. It matters below 10 Hz.
    from_acceleration = ACCELERATION_VARIANCE * (before_s * after_s * (before_s + after_s)) ** 2 / squared_weights
    sums = np.cumulative_sum(np.log(squared_residuals + 1e-6), include_initial=True)
    stop = np.arange(1, len(valid) + 1)
    count = np.minimum(stop, NOISE_SAMPLE_COUNT)
    # The logarithm of an exponential variable is too low by Euler's constant.
    variance = np.exp((sums[stop] - sums[stop - count]) / count + np.euler_gamma) - from_acceleration
    return np.repeat(np.append(0, variance.clip(min=0)), np.diff(samples[valid + 2], prepend=0, append=len(track)))


def runs(mask: Bool[np.ndarray, " item"]) -> tuple[np.ndarray, np.ndarray]:
    """The first index, and one past the last, of each run of true values."""
    edges = np.flatnonzero(np.diff(mask, prepend=False, append=False))
    return edges[::2], edges[1::2]


class Track:
    """One object's sightings, to be read at any time. It looks both ways, so it serves labels and never predictions."""

    def __init__(self, clock_s: Float[np.ndarray, " frame"], xy: Float[np.ndarray, "frame 2"]) -> None:
        points = as_complex(xy)
        seen = np.isfinite(points)
        self.clock_s, self.points = clock_s[seen], points[seen].astype(complex)

    def at(self, times_s: np.ndarray, max_gap_s: float = 0.6) -> np.ndarray:
        """Interpolated positions as x + iy; NaN inside longer gaps and beyond the ends."""
        if not len(self.points):
            return np.full(np.shape(times_s), complex(np.nan, np.nan))
        padded_s = np.concatenate([[-1e9], self.clock_s, [1e9]])
        after = np.searchsorted(padded_s, times_s - 1e-3)
        known = (padded_s[after] - padded_s[after - 1] <= max_gap_s) | (padded_s[after] - times_s <= 1e-3)
        return np.where(known, np.interp(times_s, self.clock_s, self.points), complex(np.nan, np.nan))

    def velocity(self, from_s: np.ndarray, to_s: np.ndarray) -> np.ndarray:
        """The mean velocity over each interval."""
        return (self.at(to_s) - self.at(from_s)) / (to_s - from_s)
