"""Whole commands, as a user waits for them: on a clip, a match and a season, the first time and again."""

import contextlib
import os
import shutil
import subprocess
import sys
import time
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import psutil

from benchmarks.measure import CLIP, WHOLE_MATCHES, show, wanted

TRAINING = "arm-jax train", "arm-jax train --model=value", "pcm-jax train", "pcm-jax train --model=trajectory"
MATCH_COMMANDS = (
    "arm-jax inspect",
    "arm-jax report",
    "pcm-jax report",
    "arm-jax eval --run pretrained",
    "arm-jax eval --model=value --run pretrained",
    "pcm-jax eval --first-frame-only --run pretrained",
    "pcm-jax eval --model=trajectory --run pretrained",
    "pcm-jax fit-control --overwrite",
)
SEASON_COMMANDS = ("arm-jax report", "pcm-jax report", "pcm-jax fit-control --overwrite")


class Cost(NamedTuple):
    seconds: float
    cpu_s: float  # which other programs on the machine change far less
    peak_mb: float  # of the command and its workers together
    cached: int  # files that it added to the cache


def cost(line: str, home: Path, *paths: Path) -> Cost:
    """Run a command in `home`, which holds its cache. `paths` are appended to it."""
    home.mkdir(exist_ok=True)
    program, *arguments = line.split()
    command = [shutil.which(program, path=Path(sys.executable).parent), *arguments, *map(str, paths)]
    environment = {name: value for name, value in os.environ.items() if name != "JAX_COMPILATION_CACHE_DIR"}
    environment["FOOTBALL_JAX_CACHE"] = str(home / "cache")
    before, peak, used_s, start = set(home.glob("cache/*/*")), 0, {}, time.perf_counter()
    process = psutil.Popen(command, cwd=home, env=environment, stdout=subprocess.DEVNULL)
    while process.poll() is None:
        with contextlib.suppress(psutil.NoSuchProcess):
            family = process, *process.children()
            peak = max(peak, sum(each.memory_info().rss for each in family))
            used_s |= {each.pid: sum(each.cpu_times()[:2]) for each in family}
        time.sleep(0.05)
    if process.returncode:
        raise subprocess.CalledProcessError(process.returncode, command)
    seconds = time.perf_counter() - start
    return Cost(seconds, sum(used_s.values()), peak / 2**20, len(set(home.glob("cache/*/*")) - before))


def commands(shared: Path, scratch: Path, only: Sequence[str] = ()) -> None:
    """The rows share one cache. A command that finds all that it needs there is run once."""
    lines: list[tuple[str, str, Path | None]] = [("arm-jax train --help", "", None)]
    lines += [
        (f"{line} --data", name, shared / path) for line in MATCH_COMMANDS for name, path in WHOLE_MATCHES.items()
    ]
    lines += [
        ("pcm-jax report --data", "a clip", shared / CLIP),
        ("pcm-jax fit-epv --overwrite --data", "a season's actions", shared / "wyscout-actions.parquet"),
        *((f"{program} --overwrite", "`sample`", None) for program in TRAINING),
    ]
    rows = []
    for line, data, path in lines:
        name = f"`{line.removesuffix(' --data')}`" + f", {data}" * bool(data)
        if wanted(name, only):
            first = cost(line, scratch / "home", *filter(None, [path]))
            again = cost(line, scratch / "home", *filter(None, [path])) if first.cached else first
            times = [f"{each.seconds:.1f} ({each.cpu_s:.0f})" for each in (first, again)]
            rows.append([name, times[0] * bool(first.cached), times[1], f"{max(first.peak_mb, again.peak_mb):,.0f}"])
            print(*rows[-1], file=sys.stderr)
    show("Commands", ["", "First, s (CPU s)", "Again, s (CPU s)", "Peak MB"], rows)


def season(shared: Path, scratch: Path, sizes: Sequence[int], only: Sequence[str] = ()) -> None:
    """Each command on a few broadcast matches and on many, once they are converted and its programs compiled."""
    matches, home, rows = sorted((shared / "skillcorner").iterdir()), scratch / "home", []
    convert = "python -c __import__('arm_jax').open_matches(__import__('sys').argv[1:])"
    print("Converting:", cost(convert, home, *matches[: max(sizes)]), file=sys.stderr)
    for line in filter(lambda line: wanted(line, only), SEASON_COMMANDS):
        command = f"{line} --data"
        costs = [cost(command, home, *matches[:count]) for count in sizes]
        costs = [cost(command, home, *matches[:n]) if c.cached else c for c, n in zip(costs, sizes, strict=True)]
        times = (f"{each.seconds:.0f} ({each.cpu_s:.0f})" for each in costs)
        rows.append([f"`{line}`", *times, *(f"{each.peak_mb:,.0f}" for each in costs)])
        print(*rows[-1], file=sys.stderr)
    columns = [f"{count} matches, {unit}" for unit in ("s (CPU s)", "peak MB") for count in sizes]
    show("A season", ["", *columns], rows)
