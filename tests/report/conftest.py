import dataclasses
import importlib

import numpy as np
import pandas as pd
import pytest

from arm_jax.core.match import read_match
from arm_jax.core.match.labels.possessions import find_possessions
from arm_jax.core.match.record import Action
from tests.report.names import AWAY, ESTIMATED, HOME, KICKOFF, NAMES, THIRD, TRANSFERRED
from tests.simulate import simulate_match, write_match


def named(match, **facts):
    """The match with names that would do harm if they were not kept as text, and its first shot a goal."""
    names = tuple(NAMES[index % len(NAMES)] for index in range(22))
    shots = match.spells.action == Action.SHOT
    spells = match.spells._replace(goal=shots & (np.cumsum(shots) == 1))
    return dataclasses.replace(match, players=match.players._replace(name=names), spells=spells, **facts)


@pytest.fixture(scope="session")
def folder(tmp_path_factory):
    """Two short halves, with a goal, an own goal, a receiver out of view, an estimated player and a tracking gap."""
    match = named(simulate_match(seconds=75.0, periods=2), home=HOME, away=AWAY, date="2025-03-01")
    folder = write_match(match, tmp_path_factory.mktemp("season") / "match")
    spells, possessions, tracking = match.spells, find_possessions(match), pd.read_parquet(folder / "tracking.parquet")

    def during(period, start_s, end_s):
        return (tracking.period == period) & tracking.time_s.between(start_s - 0.01, end_s + 0.01)

    spell = np.flatnonzero(spells.success & (spells.period == 2))[-2]
    unseen = during(2, spells.start_s[spell] - 1, spells.end_s[spell]) & (
        tracking.player_id == match.players.id[spells.receiver[spell]]
    )
    longest = np.argmax((possessions.end_s - possessions.start_s) * (possessions.period == 1))
    gap = during(1, possessions.start_s[longest] + 2.6, possessions.start_s[longest] + 4.4)
    tracking.assign(observed=tracking.player_id != ESTIMATED)[~unseen & ~gap].to_parquet(folder / "tracking.parquet")
    events = pd.read_csv(folder / "events.csv")
    own_goal = events.index == events.index[events.success.eq(False) & (events.period == 2)][0]
    events.assign(own_goal=own_goal, interrupted=events.interrupted | own_goal).to_csv(
        folder / "events.csv", index=False
    )
    return folder


@pytest.fixture(scope="session")
def match(folder):
    return read_match(folder)


@pytest.fixture(scope="session")
def season(folder):
    """That match, and another of its home side against a club that `TRANSFERRED` has joined."""
    other = named(simulate_match(2, 60.0), home=HOME, away=THIRD, date="2025-03-08")
    ids = tuple(name if name == TRANSFERRED else name.replace("a", "t") for name in other.players.id)
    write_match(dataclasses.replace(other, players=other.players._replace(id=ids)), folder.with_name("other"))
    return folder.parent


@pytest.fixture(scope="session")
def reports(tmp_path_factory):
    return tmp_path_factory.mktemp("reports")


def _report(package, data, out, *flags):
    cli = importlib.import_module(f"{package}.cli")
    cli.main(["report", "--data", str(data), "--out", str(out), *flags])
    return out


@pytest.fixture(scope="session")
def match_report(folder, reports):
    """The whole report of one match."""
    return _report("pcm_jax", folder, reports / "match", "--kickoff", *KICKOFF)


@pytest.fixture(scope="session")
def opposition_report(season, reports):
    return _report("pcm_jax", season, reports / "opposition", "--team", "IMG src")


@pytest.fixture(scope="session")
def season_report(season, reports):
    return _report("arm_jax", season, reports / "season", "--clips", f"player_id={TRANSFERRED}")


@pytest.fixture(scope="session")
def eventless_report(tmp_path_factory, reports):
    """A season whose spells are labelled from the tracking."""
    data = tmp_path_factory.mktemp("eventless")
    for seed, away in enumerate((AWAY, THIRD)):
        match = named(simulate_match(seed, 45.0), home=HOME, away=away, date=f"2025-04-0{seed + 1}")
        (write_match(match, data / match.id) / "events.csv").unlink()
    return _report("pcm_jax", data, reports / "eventless")
