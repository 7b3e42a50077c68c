"""Set pieces, second balls and doubtful receivers: the cases in which credit is easily given to the wrong player."""

import dataclasses

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import arm_jax
from arm_jax.core.match import Action, BodyPart, SetPiece
from arm_jax.value.data import instants, outcomes
from arm_jax.value.data.receivers import Receivers, _is_overrun_cross, find_clear_targets
from arm_jax.value.data.sequences import link_actions


def edit_spells(match, rows, **values):
    columns = {name: getattr(match.spells, name).copy() for name in values}
    for name, column in columns.items():
        column[rows] = values[name]
    return dataclasses.replace(match, spells=match.spells._replace(**columns))


@pytest.fixture(scope="module")
def chain(match):
    """The first of three completed passes in a row."""
    success = match.spells.success & (match.spells.period == 1)
    return int(np.flatnonzero(success[:-2] & success[1:-1] & success[2:])[0])


@pytest.mark.parametrize(
    ("set_piece", "expected"),
    [
        (SetPiece.THROW_IN, {"pass"}),
        (SetPiece.GOAL_KICK, {"pass"}),
        (SetPiece.KICK_OFF, {"pass"}),
        (SetPiece.CORNER, {"pass", "shot"}),
        (SetPiece.FREE_KICK, {"pass", "shot"}),
        (SetPiece.PENALTY, {"shot"}),
    ],
)
def test_a_restart_has_only_its_legal_options(model, match, chain, set_piece, expected):
    spells, options, _ = arm_jax.judge_match(model, edit_spells(match, chain, set_piece=set_piece))
    options = options[options.spell == chain]
    assert set(options.outcome) == expected and options.time_s.nunique() == 1 and options.best.sum() == 1
    assert options.probability.sum() == pytest.approx(1, abs=1e-4)
    assert spells.set_piece.tolist() == [set_piece.name.lower() * (spell == chain) for spell in spells.spell]


def test_only_a_penalty_is_priced_as_one_and_the_pass_before_it_is_not(model, value, match, chain):
    shot = chain + 1
    stopped = edit_spells(edit_spells(match, chain, interrupted=True), shot, action=Action.SHOT, success=False)
    positions = stopped.positions.copy()
    spot = np.float32([41.5 if match.players.is_home[match.spells.player[shot]] else -41.5, 0])
    is_during = (
        (match.period == 1) & (match.time_s >= match.spells.start_s[shot]) & (match.time_s <= match.spells.end_s[shot])
    )
    positions[is_during, match.spells.player[shot]] = spot
    stopped = edit_spells(dataclasses.replace(stopped, positions=positions), shot, end_xy=spot)
    foot, head, penalty = (
        arm_jax.spell_table(model, edit_spells(stopped, shot, **values))
        for values in ({"body_part": BodyPart.FOOT}, {"body_part": BodyPart.HEAD}, {"set_piece": SetPiece.PENALTY})
    )
    assert head.xg[shot] < foot.xg[shot] < 0.5 and penalty.xg[shot] == pytest.approx(value.prior.penalty)
    assert (head.body_part[shot], foot.body_part[shot]) == ("head", "foot")
    assert abs(penalty.value_added_goals[chain]) < 0.03 and np.isnan(penalty.value_added_goals[shot])
    assert foot.choice_goals[shot] <= 0 < foot.execution_goals[shot] + foot.threat_goals[shot]


def test_a_failed_pass_is_credited_with_its_second_ball(model, value, match, chain):
    clearer = 21 if match.players.is_home[match.spells.player[chain]] else 10
    edited = edit_spells(match, [chain, chain + 1], success=False)
    edited = edit_spells(edited, chain + 1, player=clearer, action=Action.CLEARANCE, receiver=-1)
    edited = edit_spells(edited, chain + 1, end_s=match.spells.start_s[chain + 1])
    spells = arm_jax.spell_table(model, edited)
    assert spells.second_ball_goals[chain] == pytest.approx(spells.threat_goals[chain + 2], rel=1e-3)
    assert spells.conceded_goals[chain] == pytest.approx(spells.threat_goals[chain + 1], rel=1e-3)
    np.testing.assert_allclose(spells.conceded_goals, arm_jax.compute_conceded_goals(value, edited), rtol=1e-3)
    np.testing.assert_allclose(spells.threat_goals, arm_jax.compute_spell_threat(value, edited).goals, rtol=1e-3)


@given(st.lists(st.tuples(st.booleans(), st.sampled_from([1.0, 9.0]), st.booleans()), min_size=1, max_size=12))
def test_a_team_plays_on_directly_or_after_one_quick_touch_by_the_opponents(actions):
    is_home, gaps_s, is_restart = map(np.array, zip(*actions, strict=True))
    expected = np.full(len(actions), -1)
    for index in range(len(actions) - 1):
        if is_home[index + 1] == is_home[index]:
            expected[index] = index + 1
        elif list(is_home[index + 2 : index + 3]) == [is_home[index]] and actions[index + 1][1:] == (1.0, False):
            expected[index] = index + 2
    is_never = np.zeros(len(actions), bool)
    np.testing.assert_array_equal(link_actions(0 * expected, is_home, gaps_s.cumsum(), is_restart, is_never), expected)


def test_a_failed_pass_is_no_choice_if_the_ball_went_elsewhere(model, match, chain):
    spells = match.spells
    offsets = (
        match.positions[np.searchsorted(match.time_s[match.period == 1], spells.end_s[chain])] - spells.end_xy[chain]
    )
    cosines = offsets @ offsets[spells.receiver[chain]] / (np.hypot(*offsets.T) + 1e-9)
    is_team_mate = match.players.is_home == match.players.is_home[spells.player[chain]]
    behind = np.where(is_team_mate, cosines, np.inf).argmin()
    clear, unclear = (
        arm_jax.spell_table(model, edit_spells(match, chain, success=False, receiver=receiver)).iloc[chain]
        for receiver in (spells.receiver[chain], behind)
    )
    assert clear.target_clear and np.isfinite(clear.missed_goals)
    assert not unclear.target_clear and not unclear.needless and np.isnan(unclear.missed_goals)
    assert unclear.choice_goals == 0 and unclear.execution_goals == unclear.value_added_goals < 0


def test_a_guessed_receiver_needs_confidence_too(match, chain):
    failed = edit_spells(match, chain, success=False)
    target = instants.build_first_touches(match, instants.find_visible_spells(match)).state.ball[chain + 1]
    is_clear = [
        find_clear_targets(failed, Receivers(None, np.full(len(match.spells), confidence)), [chain], target[None, None])
        for confidence in (0.9, 0.4)
    ]
    assert np.ravel(is_clear).tolist() == [True, False]


def test_a_set_piece_and_a_mistimed_spell_are_no_choice(model, match, chain):
    assert arm_jax.spell_table(model, match).choice_goals[chain] != 0
    free_kick = arm_jax.spell_table(model, edit_spells(match, chain, set_piece=SetPiece.FREE_KICK))
    expected = free_kick.threat_goals[chain + 1] - free_kick.threat_goals[chain]
    assert free_kick.choice_goals[chain] == 0 and free_kick.value_added_goals[chain] == pytest.approx(
        expected, abs=1e-6
    )
    assert arm_jax.spell_table(model, dataclasses.replace(match, ball=match.ball + 5)).choice_goals[chain] == 0


def test_a_header_is_no_choice(model, match, chain):
    header = arm_jax.spell_table(
        model, edit_spells(match, chain, body_part=BodyPart.HEAD, start_s=match.spells.end_s[chain])
    )
    assert header.choice_goals[chain] == 0 and np.isnan(header.missed_goals[chain])
    assert header.execution_goals[chain] == header.value_added_goals[chain] != 0


def test_a_completed_pass_that_was_deflected_has_no_clear_target(match, chain):
    receivers = Receivers(None, np.ones(len(match.spells)))
    origin, end = outcomes.get_release_positions(match)[chain], outcomes.get_ball_positions(match, 3.0)[chain]
    is_clear = [
        find_clear_targets(match, receivers, [chain], target[None, None])[0] for target in (end, 2 * origin - end)
    ]
    assert is_clear == [True, False]


@pytest.mark.parametrize("side", [-1, 1])
def test_a_cross_is_overrun_only_beyond_the_far_side_of_the_box(side):
    origins = np.float32([[45, 28], [45, 28], [10, 28], [45, 28]]) * [1, side]
    ends = np.float32([[44, -22], [47, -5], [15, -25], [40, 15]]) * [1, side]
    assert _is_overrun_cross(origins, ends).tolist() == [True, False, False, False]


def test_a_spell_long_after_a_pass_is_its_result_only_after_a_stoppage(match, chain):
    later = np.arange(chain + 1, len(match.spells))
    delayed = edit_spells(match, later, start_s=match.spells.start_s[later] + 10, end_s=match.spells.end_s[later] + 10)
    assert outcomes.find_successors(delayed).own[chain] == -1
    assert outcomes.find_successors(edit_spells(delayed, chain, interrupted=True)).own[chain] == chain + 1


def test_a_typical_corner_is_worth_no_more_than_its_threat(model, match, chain):
    is_home, positions = match.players.is_home[match.spells.player[chain]], match.positions.copy()
    positions[:] = np.random.default_rng(0).uniform([40, -8], [50, 8], positions.shape[1:])
    positions[:, match.spells.player[chain]] = 52, 33.5
    crowded = dataclasses.replace(match, positions=positions * (1 if is_home else -1), velocities=0 * match.velocities)
    spells, options, _ = arm_jax.judge_match(model, edit_spells(crowded, chain, set_piece=SetPiece.CORNER))
    options = options[options.spell == chain]
    assert 0 < options.probability @ options.value_goals <= spells.threat_goals[chain] + 1e-4
    expected = options.completion * options.reward_goals - (1 - options.completion) * options.risk_goals
    np.testing.assert_allclose(options.value_goals, expected, atol=1e-6)


def test_a_mask_changes_no_spells_credit(model, match):
    is_even, columns = np.arange(len(match.spells)) % 2 == 0, ["value_added_goals", "conceded_goals", "xg"]
    expected = arm_jax.spell_table(model, match)[is_even]
    np.testing.assert_allclose(arm_jax.spell_table(model, match, is_even)[columns], expected[columns], atol=2e-3)


def test_the_best_option_is_never_a_poor_choice(model, match):
    spells, options, _ = arm_jax.judge_match(model, match)
    took_best = spells[spells.spell.isin(options.query("at_release and chosen and best").spell) & ~spells.lost]
    assert len(took_best) and (took_best.choice_goals >= 0).all() and (spells.choice_goals < 0).any()


def test_a_smoothed_feed_is_read_before_its_look_ahead(match, chain, monkeypatch):
    monkeypatch.setattr(instants, "estimate_ball_lead_s", lambda _: 0.3)
    visible = instants.find_visible_spells(match)
    frame, moved = visible.last_frame[chain], {}
    for name in ("positions", "velocities"):
        moved[name] = getattr(match, name).copy()
        moved[name][frame - 2 :] += 1
    before, after = (instants.build_releases(dataclasses.replace(match, **changes), visible) for changes in ({}, moved))
    np.testing.assert_array_equal(before.state.positions[chain], after.state.positions[chain])
    np.testing.assert_array_equal(before.state.velocities[chain], after.state.velocities[chain])
    assert not np.allclose(before.state.positions[chain + 2], after.state.positions[chain + 2])


def test_what_if_without_the_goalkeeper_is_an_open_goal(model, match, chain):
    keeper = "a01" if match.players.is_home[match.spells.player[chain]] else "h01"
    moment, carrier = (model, match, 1, match.spells.start_s[chain]), match.spells.player[chain]
    move = {match.players.id[carrier]: (47, 0) - arm_jax.what_if(*moment).before.positions[carrier]}
    guarded, empty = (arm_jax.what_if(*moment, move=move, remove=remove).after for remove in ([], [keeper]))
    assert guarded.options.completion.iloc[-1] < 0.75 < 0.85 < empty.options.completion.iloc[-1]
