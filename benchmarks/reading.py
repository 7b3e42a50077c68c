"""What reading costs, beside fast-forward-football's bare load of the same files.

The match is one real minute of HawkEye tracking, played forwards and backwards for 93 minutes and written in each
provider's format. It has no events, so a whole conversion includes detecting its spells. Each figure comes from a
process of its own, with all the cores. Neither side pauses Python's garbage collector.
"""

import re
import sys
import tempfile
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pandas as pd

from arm_jax.core.match import Match, read_match
from arm_jax.core.match.readers import discovery
from arm_jax.core.match.readers.tracking_sources import read_tracking
from benchmarks.matches import hawkeye_minute
from benchmarks.measure import apart, show
from benchmarks.peers.reading import first_load
from tests.match.deliveries import Delivery
from tests.match.epts_deliveries import write_epts, write_metrica_csv

RATES_HZ = {"Tracab": 25, "SkillCorner": 10, "Second Spectrum": 25, "PFF": 25, "Sportec": 25}
HALF_S = 2800
HAWKEYE_MINUTES = 10
REPEATS = 3
LAYOUTS = ("long", "wide")


def parse(warm_up: list[str], paths: list[str]) -> dict[str, float]:
    """From the files to arrays of frames, with the team sheets."""

    def read(files: list[str]) -> int:
        return len(read_tracking(discovery.find_sources(Path(files[-1]))[0], None, None).period)

    return first_load(read, warm_up, paths)


def convert(warm_up: list[str], paths: list[str]) -> dict[str, float]:
    """From the files to a checked and labelled match in the cache, and then from the cache."""
    cost = first_load(lambda files: len(read_match(files[-1]).period), warm_up, paths)
    return cost | {"cached_s": first_load(lambda files: len(read_match(files[-1]).period), warm_up, paths)["seconds"]}


def tiled(minute: Match, hz: int, half_s: float) -> Delivery:
    """Two halves of the minute, which is at 50 Hz, with the ball's gaps filled."""
    ball = pd.DataFrame(np.column_stack([minute.ball, minute.ball_z])).interpolate(limit_direction="both").to_numpy()
    ends = 1 if minute.home_attacks_right[0] else -1  # a delivery's home side starts by attacking right
    both = {
        "positions": np.concatenate([ends * minute.positions, -ends * minute.positions]),
        "ball": np.concatenate([ends * ball[:, :2], -ends * ball[:, :2]]),
        "ball_z": np.tile(ball[:, 2], 2),
    }
    forwards = np.arange(0, len(ball), 50 // hz)
    half = np.resize(np.concatenate([forwards, forwards[::-1]]), int(half_s * hz))
    return Delivery(SimpleNamespace(**both), hz, {1: half, 2: half + len(ball)})


def measure(peers: str, provider: str, minute: Match, repeats: int) -> dict[str, dict[str, float]]:
    """The least costs in some runs of the peer's two layouts, our parser and our whole conversion, which take turns."""
    runs: dict[str, list[dict[str, float]]] = {name: [] for name in (*LAYOUTS, "parse", "convert")}
    with tempfile.TemporaryDirectory() as scratch:
        deliveries = {name: tiled(minute, RATES_HZ[provider], half_s) for name, half_s in (("a", 10), ("b", HALF_S))}
        files = [delivery.write(provider, Path(scratch, name)) for name, delivery in deliveries.items()]
        for repeat in range(repeats):
            for layout in LAYOUTS:
                runs[layout].append(apart(peers, "benchmarks.peers.reading:load", provider, layout, *files))
            for name in ("parse", "convert"):
                cache = str(Path(scratch, f"cache-{repeat}"))
                runs[name].append(apart(sys.executable, f"benchmarks.reading:{name}", *files, FOOTBALL_JAX_CACHE=cache))
        size_mb = files[1][-1].stat().st_size / 1e6
    assert len({run["frames"] for each in runs.values() for run in each}) == 1, f"the sides read other frames: {runs}"
    return {name: pd.DataFrame(each).min().to_dict() | {"mb": size_mb} for name, each in runs.items()}


def write_hawkeye(minute_count: int, directory: Path) -> list[Path]:
    """Write the real minute's files once for each of the second half's first minutes, and return their paths."""
    paths = []
    for source in discovery.sample().lead.parent.glob("hawkeye_2_46.football.samples.*"):
        content = source.read_bytes()
        for minute in range(46, 46 + minute_count):
            paths.append(directory / source.name.replace("46", str(minute)))
            paths[-1].write_bytes(re.sub(rb'"match-minute": ?46', b'"match-minute":%d' % minute, content))
    return paths


def measure_without_peer(minute: Match, repeats: int = REPEATS) -> None:
    """Print the least CPU time, on one pinned core, of parsing and of converting the formats that have no peer row."""
    deliveries = [tiled(minute, 25, half_s) for half_s in (10, HALF_S)]
    writers = {
        "Metrica CSV": lambda is_long, directory: write_metrica_csv(deliveries[is_long], directory),
        "EPTS": lambda is_long, directory: write_epts(deliveries[is_long], directory, "standard"),
        "HawkEye": lambda is_long, directory: write_hawkeye(HAWKEYE_MINUTES if is_long else 1, directory),
    }
    rows = []
    for provider, write in writers.items():
        with tempfile.TemporaryDirectory() as scratch:
            files = [write(is_long, Path(tempfile.mkdtemp(dir=scratch))) for is_long in (False, True)]
            directories = [[paths[0].parent] for paths in files]
            parsed, whole = (
                pd.DataFrame(
                    apart(
                        sys.executable,
                        f"benchmarks.reading:{name}",
                        *directories,
                        one_core=True,
                        FOOTBALL_JAX_CACHE=tempfile.mkdtemp(dir=scratch),
                    )
                    for _ in range(repeats)
                ).min()
                for name in ("parse", "convert")
            )
            size_mb = sum(path.stat().st_size for path in files[1]) / 1e6
        costs = f"{parsed['cpu_s']:.2f}", f"{whole['cpu_s']:.2f}", f"{whole['peak_mb']:,.0f}"
        rows.append([f"{provider}, {whole['frames']:,.0f} frames, {size_mb:.0f} MB", *costs])
    show("Reading on one core: CPU seconds", ["", "Parsing", "The whole conversion", "Peak MB"], rows)


def _ratio(over: dict[str, float], under: dict[str, float]) -> str:
    return f"{over['seconds'] / under['seconds']:.1f}x ({over['cpu_s'] / under['cpu_s']:.1f}x)"


def main(peers: str, repeats: int = REPEATS, providers: tuple[str, ...] = tuple(RATES_HZ)) -> None:
    minute, costs, ratios = hawkeye_minute(), [], []
    for provider in providers:
        long, wide, parsed, whole = runs = measure(peers, provider, minute, repeats).values()
        costs.append(
            [
                f"{provider}, {long['frames']:,.0f} frames, {long['mb']:.0f} MB",
                *(f"{run['seconds']:.2f} ({run['cpu_s']:.2f})" for run in runs),
                f"{whole['cached_s']:.2f}",
                " / ".join(f"{run['peak_mb']:,.0f}" for run in (long, wide, whole)),
            ]
        )
        ratios.append([provider, _ratio(long, parsed), _ratio(wide, parsed), _ratio(whole, long), _ratio(whole, wide)])
    sides = ["fast-forward, long", "fast-forward, wide", "Our parsing", "Our whole match", "From our cache"]
    show("Reading a tiled match: seconds (CPU seconds)", ["", *sides, "Peak MB: long / wide / our whole match"], costs)
    against = [f"{what} against {layout}" for what in ("Parsing's speed", "A whole match's time") for layout in LAYOUTS]
    show("Reading beside fast-forward-football: by the clock (by CPU time)", ["", *against], ratios)
    measure_without_peer(minute, repeats)
