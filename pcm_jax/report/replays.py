"""Replays: one judged possession, with all that its pictures need."""

from typing import NamedTuple

import numpy as np
import pandas as pd
from jaxtyping import Float

from arm_jax.core.drawing.naming import player_name, stoppage_name
from arm_jax.core.drawing.play import Play, cut_play
from arm_jax.core.errors import InputError
from arm_jax.core.match.labels.possessions import find_possessions
from arm_jax.core.match.record import Match
from arm_jax.core.reprs import shorten_repr
from arm_jax.report.moments import AFTERMATH_S
from pcm_jax.benchmark.possessions import Benchmark
from pcm_jax.data.endings import Ending, find_endings

MIN_OBSERVED_SHARE = 0.5  # of a possession, for a player to be named as having gained or lost space in it
MOVERS, LEAST_GAIN = 2, 0.005  # at each end of each side
ENDING_WORDS = {
    Ending.LOSS: "Ball lost",
    Ending.SHOT: "Shot",
    Ending.STOPPAGE: stoppage_name(unseen=False),
    Ending.NONE: stoppage_name(unseen=True),
}


class Band(NamedTuple):
    """The value of the space in the generated futures. It is NaN before they begin."""

    expected: Float[np.ndarray, " second"]
    low: Float[np.ndarray, " second"]  # the 80% band, with the risk of losing the ball
    high: Float[np.ndarray, " second"]
    expected_live: Float[np.ndarray, " second"]  # the same three, if the possession goes on
    low_live: Float[np.ndarray, " second"]
    high_live: Float[np.ndarray, " second"]


@shorten_repr
class Replay(NamedTuple):
    """A possession on a pitch turned so that it attacks +x. Times count from its start; the arrays are at 1 Hz."""

    play: Play
    duration_s: float
    ending: str  # in words
    gain: float  # in the value of space
    gain_goals: float
    percentile: float
    values: Float[np.ndarray, " second"]  # of the space held; NaN where untracked or over
    band: Band
    real_maps: Float[np.ndarray, "second row column"]  # the attack's control; NaN where there is none
    benchmark_maps: Float[np.ndarray, "second row column"]
    players: pd.DataFrame  # the observed players' name, number, attacking, goalkeeper and gain, from the most gained

    @property
    def clock(self) -> str:
        return self.play.format_clock()

    @property
    def still_s(self) -> float:
        """The last second with a real map, where a still picture shows the benchmark at its most telling."""
        return float(np.flatnonzero(np.isfinite(self.real_maps[:, 0, 0]))[-1])


def describe_endings(match: Match) -> np.ndarray:
    """How each of the match's possessions ended, in words."""
    possessions, spells = find_possessions(match), match.spells
    words = np.array([ENDING_WORDS[ending] for ending in Ending])[find_endings(match, possessions)]
    last = possessions.last_spell
    return np.select([spells.goal[last], spells.own_goal[last]], ["Goal", "Own goal"], words)


def replay_possession(benchmark: Benchmark, possession: int, hz: float = 10.0) -> Replay:
    """Gather one possession, for `draw_possession` and `export_possession`.

    Args:
        benchmark: From `benchmark_match`.
        possession: From the `possession` column of `benchmark.possessions`.
        hz: How many frames a second the players' tracks get.

    Returns:
        Its tracks, maps, values and players.
    """
    match, chosen = benchmark.match, benchmark.possessions[benchmark.possessions.possession == possession]
    if not len(chosen):
        raise InputError(f"match {match.id} has no judged possession {possession}; take one from benchmark.possessions")
    row, rows = chosen.iloc[0], np.flatnonzero(benchmark.seconds.possession == possession)
    seconds, duration_s = benchmark.seconds.iloc[rows], float(row.end_s - row.start_s)
    players = select_observed_players(benchmark.players[benchmark.players.possession == possession])
    names = [player_name(match, player) for player in players.player]
    players = players.assign(name=names, goalkeeper=players.position == "goalkeeper")
    shown = rows[: int(duration_s + AFTERMATH_S) + 1]
    return Replay(
        play=cut_play(match, row.period, row.start_s, duration_s + AFTERMATH_S, row.is_home, hz),
        duration_s=duration_s,
        ending=str(describe_endings(benchmark.source)[possession]),
        gain=float(row.gain),
        gain_goals=float(row.gain_goals),
        percentile=float(row.percentile),
        values=seconds.value.where(seconds.frame >= 0).to_numpy(),
        band=Band(*seconds[list(Band._fields)].to_numpy().T),
        real_maps=benchmark.real_maps[shown].astype(np.float32),
        benchmark_maps=benchmark.benchmark_maps[shown].astype(np.float32),
        players=players[["possession", "name", "number", "attacking", "goalkeeper", "gain"]].sort_values(
            "gain", ascending=False
        ),
    )


def home_control(replay: Replay, maps: np.ndarray) -> np.ndarray:
    """The home side's control, so that each team keeps its colour whoever has the ball."""
    return maps if replay.play.is_home else 1 - maps


def select_observed_players(players: pd.DataFrame) -> pd.DataFrame:
    """Return the rows of `Benchmark.players` whose gain rests on an identified player's observed positions."""
    return players[players.identified & (players.observed_share >= MIN_OBSERVED_SHARE)]


def movers(players: pd.DataFrame) -> pd.DataFrame:
    """In each possession, the goalkeepers, and each side's outfield players who gained and lost the most space."""
    players = players.dropna(subset="gain").sort_values(["attacking", "gain"], ascending=False)
    sides = players.groupby(["possession", "attacking", "goalkeeper"])
    gained = (sides.cumcount() < MOVERS) & (players.gain >= LEAST_GAIN)
    lost = (sides.cumcount(ascending=False) < MOVERS) & (players.gain <= -LEAST_GAIN)
    return players[gained | lost | players.goalkeeper]
