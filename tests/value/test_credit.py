"""Options and credit on a match, in a live feed and in a changed moment."""

import dataclasses

import numpy as np
import pandas as pd
import pytest

import arm_jax
from arm_jax.core.chunks import select_rows
from arm_jax.core.match import Action
from arm_jax.value.roles import data_source, player_roles
from arm_jax.value.threat import value_or_shipped

FIGURES = ["probability", "completion", "value_goals"]


@pytest.fixture(scope="module")
def judged(model, match):
    return arm_jax.judge_match(model, match)


@pytest.fixture(scope="module")
def carried(judged):
    """A completed pass after a long carry, in the first period."""
    return next(judged.spells.query("success and wait_s > 1.1 and period == 1 and spell > 0").itertuples())


def test_spells_are_judged_at_the_papers_lead_times_or_at_their_first_frame(judged, match):
    spells = judged.spells
    assert len(spells) == len(match.spells) and (spells.wait_s > 1.6).any() and (spells.wait_s < 0.9).any()
    for column, lead_s in (("late_frame", 1.0), ("pass_frame", 1.5)):
        actual_s = spells.end_s - match.time_s[spells[column]]
        np.testing.assert_allclose(actual_s, np.minimum(spells.wait_s, lead_s), atol=1e-4)


def test_each_instant_lists_every_option_with_one_best_that_players_consider(judged, carried):
    options = judged.options
    instants = options.groupby(["spell", "time_s"])
    assert (instants.size() == 12).all() and (instants.best.sum() == 1).all() and (instants.chosen.sum() <= 1).all()
    np.testing.assert_allclose(instants.probability.sum(), 1, atol=1e-4)
    assert options[options.best].probability.min() >= 0.02
    chosen = options[options.chosen & (options.spell == carried.spell)]
    assert chosen.outcome.tolist() == ["carry", "pass"] and chosen.receiver_id.iloc[1] == carried.receiver_id
    np.testing.assert_allclose(chosen.time_s, [carried.start_s, carried.end_s], atol=1e-4)


def test_options_know_nothing_of_later_frames(model, match, judged, carried):
    later = (np.arange(len(match.time_s)) > carried.frame)[:, None]
    shifted = {
        name: getattr(match, name) + 2 * later[..., None].astype(np.float32) for name in ("positions", "velocities")
    }
    shifted_options = arm_jax.option_table(model, dataclasses.replace(match, **shifted))
    past = (shifted_options.period == 1) & (shifted_options.time_s <= carried.start_s + 1e-3)
    np.testing.assert_allclose(shifted_options[past][FIGURES], judged.options[past][FIGURES], atol=1e-6)
    assert not np.allclose(shifted_options[FIGURES], judged.options[FIGURES], atol=1e-3)


def test_value_added_is_what_he_left_less_what_a_typical_player_would_make(judged, carried):
    spells, options = judged.spells, judged.options.assign(worth=lambda rows: rows.probability * rows.value_goals)
    typical = options[options.at_first_touch].groupby("spell").worth.sum()
    same_side, next_goals = spells.team == spells.team.shift(-1), spells.threat_goals.shift(-1)
    plain = (spells.period == spells.period.shift(-1)) & np.where(same_side, spells.success, spells.gave_away)
    assert spells.gave_away[plain].any() and spells.success[plain].any()
    expected = np.where(same_side, next_goals, spells.second_ball_goals - next_goals) - typical
    np.testing.assert_allclose(spells.value_added_goals[plain], expected[plain], atol=1e-6)
    np.testing.assert_allclose(spells.choice_goals + spells.execution_goals, spells.value_added_goals, atol=1e-7)
    own = options[options.spell == carried.spell]
    advantages = own[own.chosen].set_index("time_s").value_goals - own.groupby("time_s").worth.sum()
    releases = own[own.at_release & (own.outcome != "carry")]
    among_releases = releases[releases.chosen].value_goals.sum() - releases.worth.sum() / releases.probability.sum()
    advantages.iloc[-1] = max(advantages.iloc[-1], min(among_releases, 0))
    is_best = own[own.chosen].best.to_numpy()
    choice = np.where(is_best, advantages.clip(lower=0), advantages).sum()
    assert carried.choice_goals == pytest.approx(max(choice, 0) if is_best[-1] else choice, abs=1e-6)
    np.testing.assert_array_equal(spells.value_added_goals.isna(), spells.action == "stoppage")


def test_a_giveaway_costs_goals_even_if_the_next_touch_is_never_seen(model, match, judged):
    lost = next(judged.spells.query("gave_away and period == 1").itertuples())
    cut = dataclasses.replace(match, spells=select_rows(match.spells, slice(lost.spell + 1)))
    assert arm_jax.spell_table(model, cut).conceded_goals.iloc[-1] > 0.001


def test_a_defender_put_at_the_carriers_back_is_his_presser(model, match, judged, carried):
    frames, home = slice(carried.frame, carried.release_frame + 1), match.players.is_home[carried.player]
    presser, positions, velocities = 21 if home else 10, match.positions.copy(), match.velocities.copy()
    positions[frames, presser] = positions[frames, carried.player] - (0.8 if home else -0.8, 0)
    velocities[frames, presser] = velocities[frames, carried.player]
    spells, _, stints = arm_jax.judge_match(
        model, dataclasses.replace(match, positions=positions, velocities=velocities)
    )
    row = spells.iloc[carried.spell]
    assert (row.presser_id, row.presser_side, row.under_pressure) == (match.players.id[presser], "behind", True)
    assert row.presser_distance_m == pytest.approx(0.8, abs=1e-3) and row.risk_raised > 0.02 and row.pressing_goals > 0
    by_stint, by_spell = (
        stints.groupby("player_id").pressing_goals.sum(),
        spells.groupby("presser_id").pressing_goals.sum(),
    )
    np.testing.assert_allclose(by_stint[by_spell.index], by_spell, atol=1e-7)


def test_every_team_mate_is_credited_with_what_he_offered(judged):
    offers = judged.options.groupby(["spell", "receiver_id"]).offered_goals.mean().groupby("receiver_id").sum()
    players = arm_jax.rate_players(judged.spells, 1, judged.stints).set_index("player_id")
    np.testing.assert_allclose(players.offered_goals, offers[players.index], atol=1e-6)
    assert offers.min() >= 0 and offers["h10"] > 10 * offers["h01"]
    assert judged.stints.team_spells.sum() == 10 * len(judged.spells)


def test_on_key_frames_the_release_is_judged_where_he_acted(model, match, judged):
    hidden = ~np.isin(np.arange(len(match.time_s)), judged.spells.frame)[:, None, None]
    shots = np.where(match.spells.action == Action.LOSS, Action.SHOT, match.spells.action)
    sparse = dataclasses.replace(
        match, positions=np.where(hidden, np.nan, match.positions), spells=match.spells._replace(action=shots)
    )
    spells, options, _ = arm_jax.judge_match(model, sparse)
    held = spells.wait_s > 0.3
    np.testing.assert_allclose(spells[held][["end_x", "end_y"]], judged.spells[held][["end_x", "end_y"]], atol=0.01)
    np.testing.assert_allclose(options.groupby(["spell", "time_s"]).probability.sum(), 1, atol=1e-4)
    np.testing.assert_allclose(spells.xg, arm_jax.spell_xg(value_or_shipped(None), sparse), rtol=1e-3)
    assert spells.xg.any() and data_source(sparse) == "key frames, events" != data_source(match)


def test_a_live_feed_gives_the_options_of_the_table(model, feed, match, judged, carried):
    stream, decisions = arm_jax.start_stream(model), []
    for frame in range(carried.frame + 1):
        now = {name: values[frame] for name, values in feed.items()}
        stream, _, decision = arm_jax.decision_step(model, value_or_shipped(None), stream, **now)
        decisions.append(decision)
    rows = judged.options.query("spell == @carried.spell and at_first_touch")
    indices = np.append(pd.Index(match.players.id).get_indexer(rows.receiver_id.dropna()), [22, 23])
    live = decision.probability, decision.options.completion, decision.options.value_goals
    np.testing.assert_allclose(np.transpose(live)[indices], rows[FIGURES], atol=2e-3)
    assert decision.best == indices[rows.best][0]
    loose = decisions[np.flatnonzero(feed["carrier"] < 0)[0]]
    assert loose.best == -1 and loose.threat.goals > 0 and not loose.options.completion.any()


def test_what_if_nothing_changed_is_the_real_prediction_with_its_history(model, match, judged, carried):
    result, real = arm_jax.what_if(model, match, 1, carried.end_s), arm_jax.predict_frames(model, match)
    rows = judged.options.query("spell == @carried.spell and at_release")
    for version in (result.before, result.after):
        np.testing.assert_allclose(
            version.prediction.pass_probs, real.pass_probs[real.frame == result.frame][0], atol=1e-5
        )
        np.testing.assert_allclose(version.options[FIGURES], rows[FIGURES], atol=1e-5)


def test_what_if_moves_speeds_up_and_removes_players(model, match, carried, tmp_path):
    moment, ids = (model, match, 1, carried.start_s), match.players.id
    real = arm_jax.what_if(*moment).before
    receiver, blocker = ids.index(carried.receiver_id), 21 if match.players.is_home[carried.player] else 10
    gone = next(player for player in np.argsort(-real.prediction.pass_probs) if player != receiver)
    offset = real.positions[[carried.player, receiver]].mean(0) - real.positions[blocker]
    changes = {"move": {ids[blocker]: offset}, "speed_up": {ids[receiver]: 2}, "remove": [match.players.name[gone]]}
    result = arm_jax.what_if(*moment, **changes)
    before, after = (each.options.set_index("receiver_id").completion for each in (result.before, result.after))
    assert after[carried.receiver_id] < before[carried.receiver_id] - 0.1
    assert ids[gone] not in after and result.after.prediction.pass_probs[gone] == 0
    np.testing.assert_allclose(result.after.velocities[receiver], 2 * real.velocities[receiver])
    np.testing.assert_array_equal(arm_jax.what_if(*moment).before.positions, real.positions)
    result.figure.savefig(tmp_path / "what-if.png")
    assert [ax.get_title("left").split(":")[0] for ax in result.figure.axes] == ["As it was", "What if"]


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"remove": ["nobody"]}, "names no one player"),
        ({"move": {"h01": (500, 0)}}, "off the pitch"),
        ({"move": {"h01": 3}}, r"pass \{player: \(x, y\)\}"),
        ({"velocity": {"h01": (30, 0)}}, "as nobody can"),
        ({"remove": [f"{side}{number:02}" for side in "ha" for number in range(1, 12)]}, "has the ball"),
    ],
)
def test_what_cannot_be_is_refused(model, match, changes, cause):
    with pytest.raises(arm_jax.InputError, match=cause):
        arm_jax.what_if(model, match, 1, 5.0, **changes)


def test_roles_come_from_the_team_sheet_or_else_from_where_players_stand(match):
    back_four = ("full-back", "centre-back", "centre-back", "full-back")
    assert player_roles(match)[11:] == (
        "goalkeeper",
        *back_four,
        "winger",
        *["midfielder"] * 2,
        "winger",
        *["forward"] * 2,
    )
    sheet = ("GK", "Left Center Back", "RWB", "ST", "Right Winger", "Left Midfield", "LM", "CDM") + ("",) * 14
    roles = player_roles(dataclasses.replace(match, players=match.players._replace(position=sheet)))
    assert roles[:7] == ("goalkeeper", "centre-back", "full-back", "forward", "winger", "winger", "midfielder")
