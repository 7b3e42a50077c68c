"""Players' velocities on noisy tracking."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from arm_jax.core.match import read_match
from arm_jax.core.match.kinematics import estimate_player_velocities, find_window_starts
from tests.simulate import simulate_match


def compute_mean_speed(velocities):
    return np.nanmean(np.linalg.norm(velocities, axis=-1))


@pytest.mark.parametrize("hz", [10, 25, 50])
@pytest.mark.parametrize("noise_m", [0.02, 0.05, 0.1, 0.3])
@pytest.mark.parametrize("has_gaps", [False, True])
def test_mean_speed_is_within_15_percent_under_noise(hz, noise_m, has_gaps):
    match = simulate_match(seed=2, seconds=20, hz=hz)
    positions = match.positions + np.random.default_rng(0).normal(0, noise_m, match.positions.shape)
    positions[has_gaps & (match.time_s % 5 > 4)] = np.nan
    velocities = estimate_player_velocities(match.clock_s, positions)
    assert compute_mean_speed(velocities) == pytest.approx(compute_mean_speed(match.velocities), rel=0.15)
    assert np.nanmedian(np.linalg.norm(velocities - match.velocities, axis=-1)) < 0.7


def test_read_match_smooths_noisy_players(true, tracking):
    tracking[["x", "y"]] += np.random.default_rng(0).normal(0, 0.2, (len(tracking), 2)).astype(np.float32)
    expected = compute_mean_speed(true.velocities)
    assert compute_mean_speed(read_match(tracking).velocities) == pytest.approx(expected, rel=0.1)


@pytest.mark.parametrize("hz", [5, 10, 25, 50])
def test_clean_tracking_keeps_the_backward_difference(hz):
    match, lag = simulate_match(seed=2, seconds=20, hz=hz), hz // 5
    positions = match.positions.round(2)
    expected = (positions[lag:] - positions[:-lag]) / 0.2
    np.testing.assert_allclose(estimate_player_velocities(match.clock_s, positions)[lag:], expected, atol=1e-3)


@given(seed=st.integers(0, 99), cut=st.integers(1, 199), noise_m=st.floats(0, 0.5))
def test_velocities_do_not_depend_on_later_frames(seed, cut, noise_m):
    random = np.random.default_rng(seed)
    clock_s = np.cumsum(random.choice([0.02, 0.04, 0.1, 0.6], 200, p=[0.3, 0.5, 0.17, 0.03]))
    positions = clock_s[:, None, None] + random.normal(0, 1, (200, 2, 2)) * np.linspace(0, noise_m, 200)[:, None, None]
    positions[random.random((200, 2)) < 0.1] = np.nan
    velocities = estimate_player_velocities(clock_s, positions)
    np.testing.assert_array_equal(velocities[:cut], estimate_player_velocities(clock_s[:cut], positions[:cut]))
    np.testing.assert_array_equal(np.isfinite(velocities), np.isfinite(positions))


@given(st.lists(st.sampled_from([0.04, 0.04, 0.04, 0.1, 3.0]), min_size=1), st.sampled_from([0.01, 0.201, 5.0]))
def test_window_starts_equal_a_binary_search(steps_s, window_s):
    clock_s = np.cumsum(steps_s)
    np.testing.assert_array_equal(find_window_starts(clock_s, window_s), np.searchsorted(clock_s, clock_s - window_s))
