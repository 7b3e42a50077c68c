"""Timing, shared by the product's side and the peers'. It needs nothing outside the standard library."""

import contextlib
import json
import os
import pkgutil
import shutil
import statistics
import subprocess
import sys
import time
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

ROOT = Path(__file__).parents[1]
# Paths under --data.
WHOLE_MATCHES = {"optical": "bundesliga/J03WMX", "broadcast": "skillcorner/2011166"}
CLIP = "bundesliga-clips/J03WOH-07"


def timed(work: Callable[[], Any], seconds: float = 3.0, at_least: int = 3) -> dict[str, float]:
    """The median time of `work`, what its first call took beyond that, and this process's peak memory."""
    times: list[float] = []
    while len(times) <= at_least or sum(times[1:]) < seconds:
        start = time.perf_counter()
        work()
        times.append(time.perf_counter() - start)
    steady_s = statistics.median(times[1:])
    return {"seconds": steady_s, "compile_s": max(times[0] - steady_s, 0), "peak_mb": peak_mb()}


def peak_mb() -> float:
    """This process's own peak. `getrusage` would also count the parent's, which `fork` hands down on Linux."""
    status = Path("/proc/self/status")
    if status.exists():
        return int(status.read_text().split("VmHWM:")[1].split()[0]) / 1024
    if sys.platform == "win32":
        return float("nan")
    import resource

    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**20


def _command(python: str, function: str, arguments: Sequence[Any], one_core: bool) -> list[str]:
    pinned = ["taskset", "-c", str(min(os.sched_getaffinity(0)))] if one_core and shutil.which("taskset") else []
    return [*pinned, python, "-m", "benchmarks.measure", function, json.dumps(arguments, default=str)]


def apart(python: str, function: str, *arguments: Any, one_core: bool = False, **settings: str) -> dict[str, Any]:
    """Call `module:function` in a new process of `python`, so that its compile time and memory are its own."""
    command = _command(python, function, arguments, one_core)
    done = subprocess.run(command, cwd=ROOT, env=os.environ | settings, stdout=subprocess.PIPE, check=True)
    return json.loads(done.stdout.splitlines()[-1])


class Work(NamedTuple):
    """What a side of `in_turns` prepares: a call that waits for its result, and how many steps that takes."""

    call: Callable[[], Any]
    steps: int = 1


class Turns(NamedTuple):
    seconds: list[float]  # for a step, in each turn
    peak_mb: float

    @property
    def median_s(self) -> float:
        return statistics.median(self.seconds)

    def lead_over(self, other: "Turns") -> list[float]:
        """How many times as fast this side was in each turn, sorted."""
        return sorted(theirs / ours for ours, theirs in zip(self.seconds, other.seconds, strict=True))


def in_turns(
    sides: Mapping[str, Sequence[Any]], turns: int = 7, seconds: float = 0.3, one_core: bool = False
) -> dict[str, Turns]:
    """Time several sides in turn, each in a process of its own, so that a slow spell of the machine hits them alike.

    Args:
        sides: For each name, an interpreter, a `module:function` that returns a `Work`, and its arguments.
        turns: How often each side runs, after a first call that compiles.
        seconds: The least length of a turn.
        one_core: Pin every side to one core and count CPU time, which other work on the machine affects less.
    """
    with contextlib.ExitStack() as stack:
        workers = {}
        for name, (python, *call) in sides.items():
            command = _command(
                python,
                "benchmarks.measure:take_turns",
                ["process_time" if one_core else "perf_counter", *call],
                one_core,
            )
            pipes: Any = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
            workers[name] = stack.enter_context(subprocess.Popen(command, cwd=ROOT, **pipes))

        def turn(name: str, length_s: float) -> list[float]:
            print(length_s, file=workers[name].stdin, flush=True)
            if not (answer := workers[name].stdout.readline()):
                raise RuntimeError(f"{name} failed; its error is above")
            return json.loads(answer)

        for name in sides:
            turn(name, 0)
        found = [{name: turn(name, seconds) for name in sides} for _ in range(turns)]
        for worker in workers.values():
            worker.communicate()
    return {name: Turns([each[name][0] for each in found], found[-1][name][1]) for name in sides}


def take_turns(clock_name: str, function: str, *arguments: Any) -> None:
    """A side of `in_turns`. It reads the length of each turn, and answers with a step's seconds and its peak memory."""
    with contextlib.redirect_stdout(sys.stderr):
        call, steps = pkgutil.resolve_name(function)(*arguments)
        call()
    read_clock = getattr(time, clock_name)
    for length_s in sys.stdin:
        start, calls = read_clock(), 0
        while not calls or read_clock() - start < float(length_s):
            call()
            calls += 1
        print(json.dumps([(read_clock() - start) / calls / steps, peak_mb()]), flush=True)


def wanted(row: str, only: Sequence[str]) -> bool:
    """Whether `--only` asks for a row: it does if it is empty, or if one of its words is part of the row's name."""
    return not only or any(word.casefold() in row.casefold() for word in only)


def show(title: str, columns: Sequence[str], rows: Sequence[Sequence[object]]) -> None:
    """Print a Markdown table."""
    print(f"\n## {title}\n")
    for row in (columns, ["---"] * len(columns), *rows):
        print("| " + " | ".join(map(str, row)) + " |", flush=True)


if __name__ == "__main__":
    print(json.dumps(pkgutil.resolve_name(sys.argv[1])(*json.loads(sys.argv[2]))))
