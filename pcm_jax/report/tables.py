"""One match's judged possessions in words, and the lists of the best and the worst."""

import numpy as np
import pandas as pd

from arm_jax.report.lists import WATCHLISTS as SPELL_WATCHLISTS
from arm_jax.report.watchlists import MOMENT_COLUMNS, Watchlist, select_entries
from pcm_jax.benchmark.possessions import Benchmark
from pcm_jax.report.replays import describe_endings

_SHARED_LISTS = ("chance", "wasted", "loss")  # their entries are the report's own, with their possessions' columns
POSSESSION_WATCHLISTS = (
    Watchlist(
        "best", "Best possessions", "Good possession",
        "They ended in a shot that was worth more than the futures generated from the same start.",
        "gain_goals", "Gain", "gain", lambda table: (table.gain_goals > 0) & (table.ending == "shot"),
    ),
    Watchlist(
        "worst", "Worst possessions", "Poor possession",
        "They brought fewer goals than the futures generated from the same start.",
        "gain_goals", "Gain", "gain", lambda table: (table.gain_goals < 0) & (table.ending != "unknown") & ~table.goal,
        lowest_first=True,
    ),
)  # fmt: skip
WATCHLISTS = (*(watchlist for watchlist in SPELL_WATCHLISTS if watchlist.name in _SHARED_LISTS), *POSSESSION_WATCHLISTS)


def describe_possessions(benchmark: Benchmark, timeline: pd.DataFrame) -> pd.DataFrame:
    """Return `benchmark.possessions` with the page's labels. The player is the one who had the ball last."""
    table = benchmark.possessions.join(timeline[["fixture", "player_id", "name", "number"]], on="last_spell")
    return table.assign(
        clock=table.first_spell.map(timeline.clock),
        outcome=describe_endings(benchmark.source)[table.possession.to_numpy(int)],
        duration_s=table.end_s - table.start_s,
        result_goals=table.gain_goals + table.benchmark_goals,
        caption=write_captions(table.gain_goals, table.percentile, is_by_goals=benchmark.generator == "players"),
    )


def write_captions(gain_goals: pd.Series, percentile: pd.Series, is_by_goals: bool) -> pd.Series:
    """Describe each gain against the futures. A rare shot lifts their mean, so a rank that disagrees is omitted."""

    def write_caption(gain: float, rank: float) -> str:
        if abs(gain) < 5e-4:
            return "level with the futures' average"
        side, comparison, beaten = ("above", "better", rank) if gain > 0 else ("below", "worse", 100 - rank)
        ranking = f", and {comparison} than {min(beaten, 99):.0f}% of them" * bool(is_by_goals and beaten > 50)
        return f"{side} the futures' average{ranking}"

    return pd.Series(map(write_caption, gain_goals, percentile), gain_goals.index, str)


def select_possession_moments(possessions: pd.DataFrame, spell_moments: pd.DataFrame) -> pd.DataFrame:
    """Return the entries of `WATCHLISTS` and then the goals, each with the columns of its possession."""
    columns = [*MOMENT_COLUMNS, "start_s", "end_s", "clip_end_s", "video_s"]
    shared = spell_moments.loc[spell_moments.list.isin([*_SHARED_LISTS, "goal"]), columns]
    shared = shared.join(possessions.set_index("possession").drop(columns=columns, errors="ignore"), on="possession")
    entries = select_entries(possessions, POSSESSION_WATCHLISTS)
    entries = entries.assign(spell=entries.last_spell, time_s=entries.end_s, clip_end_s=entries.end_s)
    table = pd.concat([shared, entries] if len(entries) else [shared], ignore_index=True)
    return table.iloc[np.argsort(table.list == "goal", kind="stable")].reset_index(drop=True)
