"""fast-forward-football's bare load of a match, and the stopwatch that both sides use."""

import time
from collections.abc import Callable
from importlib import import_module

from benchmarks.measure import peak_mb

MODULES = {"Second Spectrum": "secondspectrum", "PFF": "gradientsports"}


def first_load(read: Callable[[list[str]], int], warm_up: list[str], paths: list[str]) -> dict[str, float]:
    """What one call costs, once a short match has made all the imports. `read` returns its number of frames."""
    read(warm_up)
    start, cpu_start = time.perf_counter(), time.process_time()
    frames = read(paths)
    cost = {"seconds": time.perf_counter() - start, "cpu_s": time.process_time() - cpu_start}
    return cost | {"peak_mb": peak_mb(), "frames": frames}


def load(provider: str, layout: str, warm_up: list[str], paths: list[str]) -> dict[str, float]:
    """By default it would leave out the frames in which the ball is dead, which we keep.

    Its default `layout`, "long", has a row for each object in each frame, and "wide" has one for each frame.
    """
    module = import_module(f"fastforward.{MODULES.get(provider, provider.lower())}")

    def read(files: list[str]) -> int:
        rows = len(module.load_tracking(files[-1], *files[:-1], layout=layout, only_alive=False).tracking)
        return rows if layout == "wide" else rows // 23

    return first_load(read, warm_up, paths)
