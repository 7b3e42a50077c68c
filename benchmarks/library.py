"""The library's functions of a whole match, on a clip and on two whole matches, in one process."""

import functools
import sys
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

from benchmarks.measure import CLIP, WHOLE_MATCHES, apart, show, timed, wanted


def main(shared: Path, scratch: Path, only: Sequence[str] = ()) -> None:
    found = apart(sys.executable, "benchmarks.library:measure", shared, scratch, only)
    columns = ["Seconds", "A clip", *map(str.capitalize, WHOLE_MATCHES)]
    show("The library", columns, [[name, *cells] for name, cells in found.items()])


def measure(shared: str, scratch: str, only: list[str]) -> dict[str, list[str]]:
    import jax
    import numpy as np

    import arm_jax.report
    import pcm_jax.report
    from benchmarks.matches import home_attacking
    from pcm_jax.control.fitting import extract_passes, fit_control

    paths = [f"{shared}/{name}" for name in (CLIP, *WHOLE_MATCHES.values())]
    matches = list(map(arm_jax.read_match, paths))
    action, receiver, value = (arm_jax.load(model=name) for name in ("arm", "receiver", "value"))
    possession, key = pcm_jax.load(), jax.random.key(0)
    frames = list(map(home_attacking, matches))

    def select_frames(interval_s: float) -> list[pcm_jax.Frame]:
        """Return each match's frames with a ball, at most one in each `interval_s`."""
        selections = []
        for match, arrays in zip(matches, frames, strict=True):
            indices = np.flatnonzero(np.isfinite(match.ball).all(-1))
            indices = indices[np.unique(match.clock_s[indices] // interval_s, return_index=True)[1]]
            selections.append(pcm_jax.Frame(*(array[indices] for array in arrays)))
        return selections

    def report(package: Any) -> Callable[[str], Any]:
        out = Path(scratch, package.__name__)
        return lambda path: package.write_report(arm_jax.report.ReportFlags(data=(path,), out=out))

    each_second, each_minute, partial = select_frames(1), select_frames(60), functools.partial
    work: dict[str, tuple[Callable[[Any], Any], list[Any]]] = {
        "`predict_match`": (partial(arm_jax.predict_match, action), matches),
        "`intended_receivers`": (partial(arm_jax.intended_receivers, receiver), matches),
        "`judge_match`": (partial(arm_jax.judge_match, action), matches),
        "`threat`, a frame a second": (lambda frame: arm_jax.threat(value, *frame[:5]), each_second),
        "`option_values`, likewise": (lambda frame: arm_jax.option_values(value, *frame[:5]), each_second),
        "`simulate`, a frame a minute": (lambda frame: pcm_jax.simulate(possession, frame, key), each_minute),
        "`benchmark_match`": (partial(pcm_jax.benchmark_match, possession), matches),
        "`impute_match`": (partial(pcm_jax.impute_match, possession), matches),
        "`build_ghost_table`": (partial(pcm_jax.build_ghost_table, possession), matches),
        "`fit_control`": (lambda match: fit_control(extract_passes(match)), [None, *matches[1:]]),
        "`arm_jax.report.write_report`": (report(arm_jax.report), paths),
        "`pcm_jax.report.write_report`": (report(pcm_jax.report), paths),
    }

    def seconds(function: Callable[[Any], Any], case: Any) -> str:
        return "" if case is None else f"{timed(lambda: jax.block_until_ready(function(case)), 0, 1)['seconds']:.2f}"

    return {
        name: [seconds(function, case) for case in cases]
        for name, (function, cases) in work.items()
        if wanted(name, only)
    }
