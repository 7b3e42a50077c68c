"""`impute_match`, `estimate_off_camera` and `build_ghost_table`, with the shipped weights."""

import dataclasses

import numpy as np
import pytest

import arm_jax
import pcm_jax
from arm_jax.core.errors import InputError
from arm_jax.core.match.labels.possessions import find_possessions
from arm_jax.core.match.record import UNIDENTIFIED, Players
from pcm_jax import build_ghost_table, estimate_off_camera, impute_match
from pcm_jax.trajectory.evaluation import hide_off_camera
from pcm_jax.trajectory.ghosts import compute_ghost_seconds, compute_momentum_offsets
from pcm_jax.trajectory.timeline import MAX_HIDDEN_S, build_timeline
from tests.simulate import simulate_match


@pytest.fixture(scope="module")
def model():
    return pcm_jax.load_trajectory_model()


@pytest.fixture(scope="module")
def match():
    return simulate_match(seconds=100, hz=5, periods=2)


@pytest.fixture(scope="module")
def broadcast(match):
    return hide_off_camera(match, 50)


def hide(match, is_hidden):
    blank = np.where(is_hidden, np.float32("nan"), np.float32(0))[..., None]
    return dataclasses.replace(match, positions=match.positions + blank, velocities=match.velocities + blank)


def add_copy_of_player(match, column, name):
    """Append a column that repeats `column`, with `name` as its id and name."""
    order = [*range(len(match.players)), column]
    players = match.players
    labels = ((*labels, name) for labels in (players.id, players.name, players.number, players.position))
    arrays = {field: getattr(match, field)[:, order] for field in ("positions", "velocities", "goalkeeper")}
    return dataclasses.replace(match, players=Players(*labels, players.is_home[order]), **arrays)


def find_placed(match):
    return np.isfinite(match.positions[..., 0])


def test_full_tracking_is_returned_as_it_is(model, match):
    assert impute_match(model, match) is impute_match(model, match, causal=True) is estimate_off_camera(match) is match


@pytest.mark.parametrize("causal", [False, True])
def test_both_teams_are_complete_and_sightings_are_unchanged(model, match, broadcast, causal):
    result, is_visible = impute_match(model, broadcast, causal), find_placed(broadcast)
    is_placed = find_placed(result)
    np.testing.assert_array_equal(result.positions[:, :22][is_visible], match.positions[is_visible])
    np.testing.assert_array_equal(result.observed[:, :22], is_visible)
    assert not result.observed[:, 22:].any()
    assert (is_placed[:, result.players.is_home].sum(1) == 11).all()
    assert (is_placed.sum(1) == 22).all()
    assert ((is_placed & result.goalkeeper).sum(1) == 2).all()
    np.testing.assert_array_equal(np.isfinite(result.velocities[..., 0]), is_placed)
    assert np.nanmedian(np.linalg.norm(result.positions[:, :22] - match.positions, axis=-1)[~is_visible]) < 10
    leaves_view = is_visible[:-1] & ~is_visible[1:] & (np.diff(match.period) == 0)[:, None]
    assert np.median(np.linalg.norm(np.diff(result.positions[:, :22], axis=0), axis=-1)[leaves_view]) < 1


def test_causal_estimates_ignore_later_frames(model, match, broadcast):
    is_early = np.arange(len(match.period)) < 303
    other = hide(match, match.positions[..., 1] > 0)
    changed = dataclasses.replace(
        broadcast,
        positions=np.where(is_early[:, None, None], broadcast.positions, other.positions + 2),
        velocities=np.where(is_early[:, None, None], broadcast.velocities, -other.velocities),
        ball=np.where(is_early[:, None], broadcast.ball, 0),
    )
    before, after = (impute_match(model, source, causal=True).positions[is_early] for source in (broadcast, changed))
    np.testing.assert_array_equal(before[np.isfinite(before)], after[np.isfinite(after)])


def test_a_providers_estimates_are_replaced_and_never_read(model, match, broadcast):
    is_visible = find_placed(broadcast)
    results = [
        impute_match(
            model,
            dataclasses.replace(match, positions=match.positions + shift * ~is_visible[..., None], observed=is_visible),
            causal=True,
        )
        for shift in np.float32([0, 7])
    ]
    np.testing.assert_array_equal(results[0].positions, results[1].positions)


def test_the_result_does_not_depend_on_the_chunks(model, monkeypatch):
    broadcast = hide_off_camera(simulate_match(seconds=300, hz=2), 50)
    expected = impute_match(model, broadcast).positions
    monkeypatch.setattr("pcm_jax.trajectory.matches.CHUNK_S", 100)
    np.testing.assert_allclose(impute_match(model, broadcast).positions, expected, atol=0.01)


def test_substituted_and_sent_off_players_leave_the_pitch():
    match = add_copy_of_player(simulate_match(seconds=200, hz=5), 4, "substitute")
    time_s, column = match.time_s[:, None], np.arange(23)
    is_hidden = (np.isin(column, [4, 15]) & (time_s > 20)) | ((column == 22) & (time_s <= 20))
    result = estimate_off_camera(hide(match, is_hidden | (np.isin(column, [0, 1, 11]) & (time_s % 10 > 2))))
    last_s = [result.time_s[is_placed].max() for is_placed in find_placed(result).T]
    assert last_s[4] == 20
    assert last_s[15] == pytest.approx(20 + MAX_HIDDEN_S, abs=1)
    assert last_s[0] == last_s[1] == last_s[22] == match.time_s[-1]


@pytest.mark.parametrize("causal", [False, True])
def test_an_unidentified_track_stands_in_for_the_hidden_player_near_it(model, match, causal):
    time_s, column = match.time_s[:, None], np.arange(23)
    is_hidden = (np.isin(column, [2, 9]) & (abs(time_s - 40) < 15)) | ((column == 22) & (abs(time_s - 40) > 5.5))
    result = impute_match(model, hide(add_copy_of_player(match, 9, UNIDENTIFIED), is_hidden), causal)
    is_placed = find_placed(result)
    assert (is_placed.sum(1) == 22).all()
    assert is_placed[:, 2].all()
    assert not is_placed[~is_hidden[:, 22], 9].any()


def test_a_match_is_required(model):
    with pytest.raises(InputError, match="read_match"):
        impute_match(model, "sample")


def test_ghosts_measure_a_displaced_defender_and_credit_nobody_off_camera(model, match):
    possessions = find_possessions(match)
    possession = int(
        np.argmax((possessions.end_s - possessions.start_s) * possessions.is_home * (possessions.period == 1))
    )
    is_during = (match.period == 1) & (match.time_s > possessions.start_s[possession])
    displacement = is_during[:, None, None] * (np.arange(22) == 13)[:, None] * np.float32([-25, 0])
    observed = np.tile(np.arange(22) != 16, (len(match.period), 1))
    edited = dataclasses.replace(match, positions=match.positions + displacement, observed=observed)
    table, reference = (build_ghost_table(model, source) for source in (edited, match))

    assert (reference.groupby("possession").size() == 11).all()
    assert reference.possession.nunique() == len(possessions.period)
    np.testing.assert_array_equal(reference.team == match.away, possessions.is_home[reference.possession])
    rows = table[table.possession == possession].set_index("player_id")
    assert rows.distance_m.idxmax() == "a03"
    # Until the ghosts restart from the real positions, his ghost is unchanged and he is displaced by the whole 25 m.
    moved, unmoved = (
        compute_ghost_seconds(model, dataclasses.replace(edited, positions=positions), only=[possession]).query(
            f"segment == 0 and player == 13 and s > {possessions.start_s[possession]}"
        )
        for positions in (edited.positions, match.positions)
    )
    assert len(moved) > 2
    np.testing.assert_allclose(moved[["ghost_x", "ghost_y"]], unmoved[["ghost_x", "ghost_y"]], atol=1e-3)
    np.testing.assert_allclose(np.abs(moved.x - unmoved.x), 25, rtol=1e-3)
    np.testing.assert_allclose(moved.distance_m, np.hypot(moved.x - moved.ghost_x, moved.y - moved.ghost_y), rtol=1e-4)
    off_camera = table[table.player_id == "a06"]
    assert (off_camera.observed_s == 0).all()
    assert off_camera[["distance_m", "threat_conceded_goals", "peak_ghost_x"]].isna().all(axis=None)

    row = reference[(reference.possession == possession) & (reference.player_id == "a03")].iloc[0]
    frame = arm_jax.extract_frames(match, np.searchsorted(match.time_s[match.period == 1], row.peak_s), True)
    positions = np.stack([frame.positions] * 2)
    positions[1, 13] = row.peak_ghost_x, row.peak_ghost_y
    real, with_ghost = arm_jax.threat(arm_jax.load(model="value"), positions, *frame[1:5]).goals.tolist()
    assert row.peak_threat_goals == pytest.approx(real, rel=1e-3)
    assert row.peak_threat_conceded_goals == pytest.approx(real - with_ghost, abs=1e-6)


def test_a_ghost_keeps_the_velocity_that_the_last_step_does_not_show(match):
    still = dataclasses.replace(
        match, positions=0 * match.positions + match.positions[0], velocities=0 * match.velocities
    )
    still.velocities[:, 15] = 2, 0
    timeline = build_timeline(still)
    offsets = compute_momentum_offsets(still, timeline, np.array([0, 10]), 4)
    is_moving = timeline.columns[10] == 15
    assert not offsets[0].any() and not offsets[1][:, ~is_moving].any()
    expected = 2 * still.attack_sign(0, True) * np.array([0.9, 1.7, 2, 2])
    np.testing.assert_allclose(offsets[1][:, is_moving, 0].ravel(), expected, rtol=0.01)
