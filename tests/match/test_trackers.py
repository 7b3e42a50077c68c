"""What a video tracker writes gives the match that clean tracking gives."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from arm_jax.core.errors import InputError
from arm_jax.core.match import read_match
from tests.match.checks import assert_same, noted
from tests.simulate import match_tables, simulate_match

TRUE = simulate_match(seed=8, seconds=30)
ROWS, EVENTS, PLAYERS = match_tables(TRUE)
CLEAN = read_match(ROWS)


def renewed(rows, every_s):
    """Each player's id changes at moments of his own."""
    turn = ((rows.time_s + pd.factorize(rows.player_id)[0] * 0.37) // every_s).astype(int)
    return rows.assign(player_id=(rows.player_id + "_" + turn.astype(str)).where(rows.team != "ball", ""))


def flickering(rows, share, seed=0):
    wrong = (np.random.default_rng(seed).random(len(rows)) < share) & (rows.team != "ball")
    return rows.assign(team=rows.team.mask(wrong, rows.team.map({"home": "away", "away": "home"})))


def assert_same_play(match, expected):
    """Whatever the ids: each column follows one player throughout, in his own team."""
    apart_m = np.abs(match.positions[0, :, None] - expected.positions[0]).sum(axis=-1)
    true_column = apart_m.argmin(axis=1)
    assert sorted(true_column) == list(range(22))
    np.testing.assert_array_equal(match.positions, expected.positions[:, true_column])
    np.testing.assert_array_equal(match.players.is_home, expected.players.is_home[true_column])
    np.testing.assert_array_equal(match.goalkeeper, expected.goalkeeper[:, true_column])
    np.testing.assert_array_equal(true_column[match.spells.player], expected.spells.player)
    np.testing.assert_array_equal(match.spells.action, expected.spells.action)


@settings(max_examples=6)
@given(st.sampled_from([0.5, 2, 11]), st.sampled_from([0, 0.05]), st.integers(0, 99))
def test_renewed_ids_and_flickering_teams(every_s, share, seed):
    rows = flickering(renewed(ROWS, every_s), share, seed).sample(frac=1, random_state=seed)
    assert_same_play(read_match(rows), CLEAN)


@pytest.mark.parametrize("ids", ["blank", "one for each row", "blank at times"])
def test_rows_with_no_lasting_id(ids):
    some = ROWS.player_id.mask(ROWS.time_s > 20 + ROWS.player_id.str[1:].replace("", "0").astype(int) / 2, "")
    given = {"blank": "", "one for each row": np.arange(len(ROWS)), "blank at times": some}[ids]
    match = read_match(flickering(ROWS.assign(player_id=given), 0.02).sample(frac=1, random_state=0))
    assert_same_play(match, CLEAN)
    assert noted(match, "inferred", "followed from frame to frame")


def test_a_player_is_found_again_after_he_was_hidden():
    shown = ROWS[(ROWS.team == "ball") | ((ROWS.time_s + pd.factorize(ROWS.player_id)[0] * 0.37) % 10 > 0.8)]
    shown = shown[shown.time_s > 0.8]
    match, expected = read_match(renewed(shown, 10)), read_match(shown)
    assert [name[:3] for name in match.players.id] == list(expected.players.id)
    np.testing.assert_array_equal(match.positions, expected.positions)


def test_one_id_renewed_on_the_ball_is_no_pass():
    spell = np.argmax(CLEAN.spells.end_s - CLEAN.spells.start_s)
    middle_s = (CLEAN.spells.start_s[spell] + CLEAN.spells.end_s[spell]) / 2
    later = (ROWS.player_id == CLEAN.players.id[CLEAN.spells.player[spell]]) & (ROWS.time_s > middle_s)
    match = read_match(ROWS.assign(player_id=ROWS.player_id.mask(later, "new")))
    assert_same(match, CLEAN)
    assert noted(match, "repaired", "renewed: 1")


def test_events_may_use_any_of_a_players_ids():
    rows = renewed(ROWS, 4)
    ids_then = rows.assign(player=ROWS.player_id).set_index(["player", "time_s"]).player_id
    events = EVENTS.assign(player_id=ids_then[list(zip(EVENTS.player_id, EVENTS.end_s, strict=True))].to_numpy())
    np.testing.assert_array_equal(read_match(rows, events).spells.player, TRUE.spells.player)


def test_tracks_that_cannot_be_joined_are_kept_as_unidentified():
    """A camera that shows two seconds in every ten, and knows nobody again."""
    rows = match_tables(simulate_match(seed=2, seconds=120, hz=5))[0].query("time_s % 10 < 2")
    match = read_match(rows.assign(player_id=rows.player_id + (rows.time_s // 10).astype(str)))
    assert (np.isfinite(match.positions[..., 0]).sum(axis=1) == 22).all()
    assert (np.abs(match.positions[..., 0]) > 45).tolist() == match.goalkeeper.tolist()
    assert not match.players.identified.any()


def test_flickering_labels_follow_the_id():
    rows = flickering(ROWS, 0.1)
    rows.loc[(rows.index % 31 == 0) & (rows.team != "ball"), "team"] = "referee"
    assert_same(read_match(rows), CLEAN)


def test_labels_that_swap_at_half_time_need_the_players_table(tracking, players, clean):
    swapped = tracking.team.mask(tracking.period == 2, tracking.team.replace({"home": "away", "away": "home"}))
    with pytest.raises(InputError, match="many ids are in both teams"):
        read_match(tracking.assign(team=swapped))
    assert_same(read_match(tracking.assign(team=swapped), players=players), clean)


@pytest.mark.parametrize("teams", [{"a01": "home"}, {"h01": "away"}, {"h01": "goalkeeper", "a01": "goalkeeper"}])
def test_a_goalkeeper_joins_the_team_in_front_of_him(teams):
    match = read_match(ROWS.assign(team=ROWS.player_id.map(teams).fillna(ROWS.team)))
    assert_same_play(match, CLEAN)
    assert noted(match, "repaired", "was in the other team")


@pytest.mark.parametrize("every", [1, 7])
@pytest.mark.parametrize("place", [(41.5, 0.0), (10.0, -36.0)])
def test_a_second_ball_that_lies_still_is_never_the_ball(place, every):
    is_ball = ROWS.team == "ball"
    noise = np.random.default_rng(0).normal(0, 0.05, (2, is_ball.sum()))
    false = ROWS[is_ball].assign(x=place[0] + noise[0], y=place[1] + noise[1])[::every]
    real = ROWS[~(is_ball & ROWS.time_s.between(12, 14))]
    match = read_match(pd.concat([false, real]))
    assert_same(match, read_match(real))
    assert noted(match, "dropped", "second ball")


def test_of_two_balls_in_play_neither_is_trusted():
    other = ROWS[ROWS.team == "ball"]
    match = read_match(pd.concat([ROWS, other.assign(x=other.x + 0.1, y=other.y + 6)]))
    assert np.isnan(match.ball).all()
