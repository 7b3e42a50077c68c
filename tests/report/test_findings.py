"""The opposition report's estimates, on made-up records whose truth is known."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from arm_jax.report.opposition.estimates import estimate_shares
from arm_jax.report.opposition.passing import estimate_passing_shares
from arm_jax.report.opposition.pressing import estimate_pressing_targets
from arm_jax.report.zones import ZONES, find_zones
from pcm_jax.report.ghosts import find_out_of_position
from pcm_jax.report.summaries import summarize_teams
from pcm_jax.report.tables import write_captions


def lanes(passes, expected):
    shares = np.array(expected) * sum(passes)
    return pd.DataFrame(
        {
            "player_id": "p",
            "under_pressure": False,
            "receiver_id": list("abc"),
            "passes": passes,
            "of": sum(passes),
            "expected": shares,
        }
    )


def test_thin_counts_lean_on_the_model_and_large_ones_on_the_record():
    thin, large = (estimate_passing_shares(lanes([0, 0, count], [0.7, 0.15, 0.15])).iloc[0] for count in (3, 400))
    assert (thin.receiver_id, large.receiver_id) == ("a", "c")
    assert np.isnan(thin.highest) and large.highest > 0.99


@given(st.lists(st.integers(0, 200), min_size=3, max_size=3).filter(lambda passes: sum(passes) >= 8))
def test_shares_lie_in_their_ranges(passes):
    shares = estimate_passing_shares(lanes(passes, [0.7, 0.3, 0.0]))
    assert shares.highest.sum() == pytest.approx(1) and shares.share.sum() <= 1
    assert shares.share.between(shares.share_low, shares.share_high).all()


def test_a_planted_weakness_is_found_and_nothing_else_is_sure():
    random, count = np.random.default_rng(0), 4000
    spells = pd.DataFrame(
        {
            "player_id": random.choice(list("abcdefgh"), count),
            "presser_side": random.choice(["left", "right", "front"], count),
        }
    )
    spells = spells.assign(zone=random.choice(ZONES[:3], count), under_pressure=random.random(count) < 0.7)
    weak = (spells.player_id == "c") & (spells.presser_side == "left") & spells.under_pressure
    spells = spells.assign(
        gave_away=random.random(count) < np.where(weak, 0.7, 0.25),
        giveaway_prob=0.25,
        at_stake_goals=0.01,
        role="midfielder",
    )
    targets = estimate_pressing_targets(spells)
    sure = targets[targets.sure >= 0.98]
    assert set(zip(sure.player_id, sure.split, sure.part, strict=True)) == {("c", "pressed", ""), ("c", "side", "left")}


def test_zones_are_named_from_the_teams_own_side():
    zones = find_zones(pd.Series([-50, 0, 60, np.nan]), pd.Series([30, 0, -40, 0]))
    assert (
        zones.tolist()[:3] == ["own third, left", "middle third, centre", "final third, right"] and zones.isna().iloc[3]
    )


def test_a_zones_range_holds_its_true_share():
    random, truth, inside = np.random.default_rng(0), np.arange(1, 10) / 45, []
    for _ in range(30):
        zones = pd.Series(random.choice(ZONES, 200, p=truth))
        shares = estimate_shares(zones, pd.Series(random.exponential(0.01, 200)), ZONES)
        inside += list((shares.share_low <= truth) & (truth <= shares.share_high))
    assert 0.9 < np.mean(inside) < 0.99


def test_a_defence_is_the_negated_attack_of_its_opponent():
    xg = np.random.default_rng(0).exponential(0.1, 60) * (np.arange(60) < 30)
    table = pd.DataFrame({"team": ["a"] * 30 + ["b"] * 30, "opponent": ["b"] * 30 + ["a"] * 30, "xg": xg})
    table = table.assign(danger_conceded=0.0, benchmark_goals=0.01, gain_goals=xg - 0.01)
    table = table.assign(gain=0.0, space_gain=0.0, keeping_gain=0.0, percentile=50.0)
    matches = pd.DataFrame([{"home_team": "a", "away_team": "b", "spells_detected": False, "possessions_judged": 60}])
    teams = summarize_teams(table, matches).set_index(["team", "role"])
    totals = teams.total_gain_goals
    assert totals["a", "attack"] == pytest.approx(xg.sum() - 0.3) == -totals["b", "defence"]
    assert (teams.standing["a", "attack"], teams.standing["b", "defence"]) == ("Clearly strong", "Clearly weak")
    assert teams.total_gain_goals_high["b", "attack"] > 0  # a side with no shot is not certain to stay without


def test_the_most_frequent_receiver_is_shown_whatever_the_model_expects():
    passes = pd.DataFrame({"receiver_id": list("abcdefg"), "passes": [1] * 6 + [3], "expected": [1.5] * 6 + [0.0]})
    shares = estimate_passing_shares(passes.assign(player_id="p", under_pressure=False, of=9))
    assert shares.receiver_id.iloc[-1] == "g" and shares.shown.tolist() == [True] * 5 + [False, True]


def test_a_zone_with_few_spells_is_neither_shaded_nor_the_weakest():
    spells = pd.DataFrame({"zone": [ZONES[0]] + [ZONES[4]] * 10, "at_stake_goals": [0.5] + [0.01] * 10})
    facts = {"player_id": "p", "role": "winger", "presser_side": "left", "under_pressure": True, "gave_away": True}
    zones = estimate_pressing_targets(spells.assign(**facts, giveaway_prob=0.3)).query("split == 'zone'")
    assert zones.part.tolist() == [ZONES[0], ZONES[4]] and zones.weakest.tolist() == [False, True]
    np.testing.assert_array_equal(zones.shade, [np.nan, 1])


@given(st.floats(-1, 1), st.floats(0, 100))
def test_a_caption_never_contradicts_the_gain(gain_goals, percentile):
    (caption,) = write_captions(pd.Series([gain_goals]), pd.Series([percentile]), is_by_goals=True)
    assert not any(word in caption for word in (("above", "better") if gain_goals < 0 else ("below", "worse")))


def test_only_distant_and_costly_outfielders_are_out_of_position():
    ghosts = pd.DataFrame({"peak_threat_conceded_goals": [0.09, 0.08, 0.02, 0.04, 0.03, -0.05], "possession": 0})
    ghosts = ghosts.assign(peak_threat_goals=0.2, peak_distance_m=[5, 0.5, 5, 5, 5, 5], goalkeeper=ghosts.index == 0)
    assert np.flatnonzero(find_out_of_position(ghosts)).tolist() == [3, 4]
