import dataclasses
import itertools
import json

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from arm_jax.core.match import open_matches
from arm_jax.core.match.fingerprint import Summary, clock_shifts, same_match, summarise
from tests.simulate import simulate_match
from tests.training.recordings import clipped, retracked, thinned

MATCH, OTHER = simulate_match(0, hz=25, periods=2), simulate_match(1)
SCALES = st.tuples(st.floats(0.85, 1.15), st.floats(0.95, 1.05), st.sampled_from([1, -1]), st.sampled_from([1, -1]))


@given(st.floats(0, 0.5), SCALES, st.floats(0, 3000), st.integers(1, 12))
def test_another_recording_is_found_and_its_clock_with_it(noise_m, scales, shift_s, every):
    scale = scales[0] * scales[2], scales[0] * scales[1] * scales[3]
    copy = retracked(thinned(MATCH, slice(None, None, every)), noise_m, scale, shift_s)
    shifts = clock_shifts(summarise(copy).fingerprint, summarise(MATCH).fingerprint)
    assert shifts == pytest.approx({1: -shift_s, 2: -shift_s}, abs=0.25)
    assert not same_match(copy, OTHER)


def test_eight_seconds_are_enough_either_way_round():
    clips = [retracked(clipped(OTHER, start_s, start_s + 8), shift_s=-start_s) for start_s in np.arange(0.1, 110, 5.5)]
    assert np.mean([same_match(clip, OTHER) and same_match(OTHER, clip) for clip in clips]) >= 0.9
    assert not any(same_match(clip, MATCH) for clip in clips)


def test_clips_joined_end_to_end_are_found():
    frames = np.concatenate([np.arange(start, start + 120) for start in (900, 100, 600, 300)])
    assert same_match(dataclasses.replace(thinned(OTHER, slice(480)), ball=OTHER.ball[frames]), OTHER)


def test_different_matches_are_different():
    stored = [json.dumps(summarise(simulate_match(seed, hz=5))) for seed in range(12)]
    assert not any(
        same_match(*(Summary(*json.loads(text)) for text in pair)) for pair in itertools.combinations(stored, 2)
    )


@pytest.mark.parametrize("ball", [np.nan, 0.0, 20.0], ids=["never seen", "on the spot", "at rest"])
def test_a_ball_that_does_nothing_proves_nothing(ball):
    one, other = (
        dataclasses.replace(match, ball=np.full_like(match.ball, ball)) for match in (OTHER, simulate_match(2))
    )
    assert not same_match(one, other)


@pytest.mark.parametrize(
    ("first", "second", "same"),
    [
        (("a", "Ayr", "Elgin", "2024-03-09"), ("b", "AYR", "Elgin", "2024-03-09"), True),
        (("a", "Ayr", "Elgin", "2024-03-09"), ("b", "Elgin", "Ayr", "2024-03-09"), True),
        (("a", "Ayr", "Elgin", "2024-03-09"), ("a", "Ayr", "Elgin", "2024-09-03"), False),
        (("a", "Ayr", "Elgin", ""), ("a", "Ayr", "Elgin", ""), True),
        (("a", "Ayr", "Hoffenheim 1899", ""), ("b", "Ayr", "Hoffenheim 1899", ""), False),
        (("a", "Home", "Away", "2024-03-09"), ("b", "Home", "Away", "2024-03-09"), False),
        (("a", "Home", "Away", ""), ("a", "Home", "Away", ""), False),
    ],
)
def test_teams_and_date_name_a_match(first, second, same):
    names = ({"id": each[0], "home": each[1], "away": each[2], "date": each[3]} for each in (first, second))
    assert same_match(dataclasses.replace(MATCH, **next(names)), dataclasses.replace(OTHER, **next(names))) == same


def test_a_fingerprint_cannot_tell_where_on_its_circle_the_ball_was():
    turned = dataclasses.replace(OTHER, ball=OTHER.ball[:, ::-1] * np.float32([1, -1]))
    assert summarise(turned).fingerprint == summarise(OTHER).fingerprint
    assert len(summarise(OTHER).fingerprint) < 8 * 120


def test_real_matches_are_told_apart_and_their_noisy_copies_are_not(shared):
    matches = list(open_matches([shared / "aleague" / name for name in ("1886347", "1899585")]))
    one, other = (dataclasses.replace(match, home="Home", away="Away", date="") for match in matches)
    assert same_match(retracked(one, 0.3, (105 / 104, -1), 12.34), one)
    assert not same_match(one, other)
