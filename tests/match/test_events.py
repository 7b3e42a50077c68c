"""Fitting events to the tracking: their clock, axes and players."""

from pathlib import Path

import kloppy
import numpy as np
import pandas as pd
import pytest
from kloppy import statsbomb

from arm_jax.core.errors import InputError
from arm_jax.core.match import Action, read_match
from arm_jax.core.match.labels.alignment import playing_order
from arm_jax.core.match.readers.kloppy_events import read_event_dataset
from benchmarks.labels import KICKS, alignment_hits
from tests.match.checks import assert_same_spells, noted
from tests.simulate import match_tables, simulate_match

FILES = Path(kloppy.__file__).parent / "tests" / "files"


@pytest.fixture(scope="module")
def long():
    true = simulate_match(seed=1, seconds=150, hz=25, periods=2)
    return true, *match_tables(true)


def test_events_that_fit_are_left_alone(tracking, events, true):
    match = read_match(tracking, events.sample(frac=1, random_state=0))
    assert_same_spells(match, true)
    assert not match.spells_detected


@pytest.mark.parametrize(("x", "y"), [(1, -1), (-1, -1), (100, 100)])
def test_mirrored_or_scaled_positions(tracking, events, true, x, y):
    assert_same_spells(read_match(tracking, events.assign(x=x * events.x, y=y * events.y)), true)


def test_positions_on_other_axes_give_way_to_the_tracking(tracking, events, true):
    match = read_match(tracking, events.assign(x=100 * (events.x / 105 + 0.5), y=100 * (events.y / 68 + 0.5)))
    assert_same_spells(match, true)
    assert noted(match, "repaired", "on other axes")


def test_each_period_has_its_own_offset(long):
    true, tracking, events, _ = long
    shift_s = np.where(events.period == 1, 3.0, -171.32)
    match = read_match(
        tracking, events.assign(start_s=events.start_s + shift_s, end_s=events.end_s + shift_s, y=-events.y)
    )
    assert_same_spells(match, true)
    assert noted(match, "repaired", "period 2: the events were moved by +171.3 s")


def test_loose_times_come_back_to_their_frames(long):
    true, tracking, events, _ = long
    loose_s = events.end_s + 40 + np.random.default_rng(0).normal(size=len(events))
    spells = read_match(tracking, events.assign(end_s=loose_s).drop(columns=["start_s", "x", "y"])).spells
    assert np.mean(np.abs(spells.end_s - true.spells.end_s) < 0.01) > 0.9
    received = ~np.roll(true.spells.interrupted, 1)
    assert np.mean(np.abs(spells.start_s - true.spells.start_s)[received] < 0.1) > 0.9
    assert np.median(np.abs(spells.end_xy - true.spells.end_xy)) < 0.01


def test_a_chain_of_passes_mends_an_order_that_sorting_broke():
    player, passes_to = np.array([0, 2, 1, 3, 4]), np.array([1, 3, 2, 4, -1])
    assert playing_order(np.array([0, 2.0, 2.4, 5, 7]), player, passes_to).tolist() == [0, 2, 1, 3, 4]
    assert playing_order(np.array([0, 2.0, 12, 15, 17]), player, passes_to).tolist() == [0, 1, 2, 3, 4]


def test_receivers_and_outcomes_are_inferred(tracking, events, true):
    spells = read_match(tracking, events.drop(columns=["receiver_id", "success"])).spells
    inner = np.append(np.diff(true.spells.period) == 0, False)
    np.testing.assert_array_equal(spells.success[inner], true.spells.success[inner])
    completed = inner & true.spells.success
    np.testing.assert_array_equal(spells.receiver[completed], true.spells.receiver[completed])
    assert (spells.receiver[~spells.success] == -1).all()


def test_players_are_matched_one_by_one(tracking, events, players, true):
    """By id in the home defence, by a name in another spelling in its attack, and by shirt in the away side."""
    players["name"] = [f"Zoë {letter}ström" for letter in "ABCDEFGHIJKLMNOPQRSTUV"]
    sheet = players.set_index("player_id")
    home, number = events.team == "home", events.player_id.map(sheet.number)
    ids = {name: name if name < "h06" and name[0] == "h" else f"x{name}" for name in sheet.index}
    surname = events.player_id.map(sheet.name).str.split().str[1].str.replace("ö", "o")
    events = events.assign(
        player_id=events.player_id.map(ids),
        receiver_id=events.receiver_id.map(ids).fillna(""),
        name=(surname.str.upper() + ", Zoe").where(home, "Someone Else"),
        number=number.mask(home, "99"),
    )
    match = read_match(tracking, events, players=players)
    np.testing.assert_array_equal(match.spells.player, true.spells.player)
    described = np.isin(true.spells.receiver, true.spells.player)  # only a player's own rows give his name
    np.testing.assert_array_equal(match.spells.receiver[described], true.spells.receiver[described])
    assert all(noted(match, "inferred", f"by {way}") for way in ("id", "name", "number"))


def test_an_id_that_two_providers_share_by_chance_is_not_trusted(tracking, events, players, true):
    first = events.player_id[0]
    ids = {name: "a05" if name == first else f"x{name}" for name in players.player_id}
    number = events.player_id.map(players.set_index("player_id").number)
    events = events.assign(player_id=events.player_id.map(ids), number=number).drop(columns="receiver_id")
    np.testing.assert_array_equal(read_match(tracking, events, players=players).spells.player, true.spells.player)


def test_events_of_another_match_are_refused(long):
    _, tracking, events, _ = long
    with pytest.raises(InputError, match="most players, such as 'x"):
        read_match(tracking, events.assign(player_id="x" + events.player_id))
    with pytest.raises(InputError, match="same match"):
        read_match(tracking, match_tables(simulate_match(seed=2, seconds=150))[1])
    with pytest.raises(InputError, match="row 1: action is 'kick'"):
        read_match(tracking, events.assign(action="kick"))


def test_a_kloppy_event_dataset_is_fitted_to_another_providers_tracking():
    """Real StatsBomb events, and tracking made from them on another clock, with shirt numbers and swapped sides."""
    dataset = statsbomb.load(FILES / "statsbomb_event.json", FILES / "statsbomb_lineup.json")
    rows = read_event_dataset(dataset).query("period == 1 and end_s < 400").dropna(subset="x")
    rows[["x", "y"]] *= np.where(rows.team == "home", 1, -1)[:, None]
    time_s, tracks = np.arange(0, 420, 0.1), []
    for (team, number), own in [*rows.groupby(["team", "number"]), (("ball", ""), rows)]:
        x, y = (np.interp(time_s - 12, own.end_s, own[axis]) for axis in "xy")
        team = {"home": "away", "away": "home"}.get(team, team)
        tracks.append(pd.DataFrame({"time_s": time_s, "team": team, "player_id": team + number, "number": number}))
        tracks[-1] = tracks[-1].assign(period=1, x=x, y=y)
    tracking = pd.concat(tracks)
    match = read_match(tracking, dataset, players=tracking[["player_id", "number"]].drop_duplicates())
    assert noted(match, "inferred", "by number")
    passes = rows[rows.action == "pass"]
    found = np.abs(passes.end_s.to_numpy()[:, None] + 12 - match.spells.end_s) < 0.3
    found &= passes.number.to_numpy()[:, None] == np.array(match.players.number)[match.spells.player]
    assert found.any(axis=1).mean() > 0.8


def metrica_csv(true):
    """The simulated spells as Metrica would log them, with shirt numbers for names and one clock for the match."""
    spells, number = true.spells, true.players.number
    rows = pd.DataFrame({"Team": np.where(true.players.is_home[spells.player], "Home", "Away")})
    rows["Type"] = np.select([spells.success, spells.action == Action.SHOT], ["PASS", "SHOT"], "BALL LOST")
    rows["Subtype"] = np.where(np.isin(spells.action, KICKS), "", "THEFT")
    rows["Period"], rows["Start Frame"] = spells.period, 0
    rows["Start Time [s]"] = spells.end_s + 150 * (spells.period - 1)
    rows["End Time [s]"] = np.maximum(np.roll(spells.start_s, -1), spells.end_s + 0.1) + 150 * (spells.period - 1)
    rows["From"] = [f"Player{number[player]}" for player in spells.player]
    rows["To"] = [f"Player{number[to]}" if ok else "" for to, ok in zip(spells.receiver, spells.success, strict=True)]
    rows["Start X"], rows["Start Y"] = spells.end_xy[:, 0] / 105 + 0.5, 0.5 - spells.end_xy[:, 1] / 68
    return rows


def test_metrica_csv_events_are_matched_by_shirt_number(long, tmp_path):
    true, tracking, _, players = long
    metrica_csv(true).to_csv(tmp_path / "raw.csv", index=False)
    match = read_match(tracking, tmp_path / "raw.csv", players=players)
    spells, completed = match.spells, true.spells.success
    assert noted(match, "inferred", "by number")
    np.testing.assert_array_equal(spells.player, true.spells.player)
    np.testing.assert_array_equal(spells.success, completed)
    np.testing.assert_array_equal(spells.receiver[completed], true.spells.receiver[completed])
    np.testing.assert_array_equal(spells.action, np.where(true.spells.action == Action.STOPPAGE, 1, true.spells.action))
    np.testing.assert_allclose(spells.end_s, true.spells.end_s, atol=0.01)
    np.testing.assert_allclose(spells.end_xy, true.spells.end_xy, atol=0.01)


def test_skillcorner_dynamic_events(tracking, events, true, tmp_path):
    spells = true.spells
    sign = true.attack_sign(
        true.frames_between(spells.period, spells.start_s, spells.end_s)[0], (events.team == "home").to_numpy()
    )
    clock_s, first_frame = events.end_s + 2700 * (events.period - 1), 40_000 * events.period
    rows = {
        "frame_start": (first_frame + 10 * events.start_s).round(),
        "frame_end": (first_frame + 10 * events.end_s).round(),
        "time_end": [f"{time_s // 60:02.0f}:{time_s % 60:04.1f}" for time_s in clock_s],
        "period": events.period,
        "event_type": "player_possession",
        "player_id": events.player_id,
        "x_end": sign * events.x,
        "y_end": sign * events.y,
        "end_type": events.action.replace({"loss": "possession_loss", "stoppage": "foul_suffered"}),
        "pass_outcome": np.where(spells.success, "successful", "unsuccessful"),
        "player_targeted_id": events.receiver_id,
        "game_interruption_after": np.where(spells.interrupted, "free_kick_for", ""),
    }
    pd.concat([pd.DataFrame(rows), pd.DataFrame(rows).assign(event_type="off_ball_run")]).to_csv(tmp_path / "a.csv")
    assert_same_spells(read_match(tracking, tmp_path / "a.csv"), true)


def test_published_skillcorner_events_give_the_table_of_that_match(shared):
    folder = shared / "aleague" / "2017461"
    published, table = read_match(folder, shared / "provider-files" / "2017461_dynamic_events.csv"), read_match(folder)
    # The table has no column for an unknown ending, a set piece or a body part.
    for name in published.spells._fields[: published.spells._fields.index("unseen")]:
        np.testing.assert_allclose(getattr(published.spells, name), getattr(table.spells, name), atol=0.01)
    assert published.spells.unseen.sum() == 1


@pytest.mark.parametrize(("positions", "share"), [(True, 0.88), (False, 0.8)])
def test_real_releases_are_recovered(shared, positions, share):
    hits = pd.concat([alignment_hits(shared / "aleague" / name, positions) for name in ("2006229", "2015213")])
    assert hits.hit[hits.action.isin(KICKS)].mean() > share
