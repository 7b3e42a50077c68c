"""Clips beside redrawing the mplsoccer figure for each frame, on a moment and a possession of `sample`."""

import tempfile
import timeit
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import numpy as np

from benchmarks.measure import show, timed


def main() -> None:
    import arm_jax
    import pcm_jax
    from arm_jax.core.drawing.clips import frame_times_s
    from arm_jax.report.pictures import moment_scene
    from pcm_jax.benchmark.possessions import benchmark_match
    from pcm_jax.report.pictures import possession_scene

    match = arm_jax.read_match("sample")
    spells, benchmark = match.spells, benchmark_match(pcm_jax.load(), match, only=range(20))
    spell = np.argmin(np.abs(spells.end_s - spells.start_s - 3))
    moment = arm_jax.find_moment(arm_jax.load(), match, spells.period[spell], spells.start_s[spell])
    table = benchmark.possessions
    replay = pcm_jax.replay_possession(benchmark, table.possession[(table.end_s - table.start_s - 3).abs().idxmin()])
    rows = [
        _compare(f"{name}, {suffix}", subject, scene(subject).figure, draw, export, suffix, times_s)
        for name, subject, scene, draw, export in (
            ("A moment", moment, moment_scene, arm_jax.draw_moment, arm_jax.export_moment),
            ("A possession", replay, possession_scene, pcm_jax.draw_possession, pcm_jax.export_possession),
        )
        for times_s in [frame_times_s(subject.play.times_s[-1])]
        for suffix in (".mp4", ".gif")
    ]
    show("Clips, with set-up and encoding", ["", "Frames", "Ours, frames/s", "Redrawn, frames/s", "Our lead"], rows)


def _compare(
    name: str, subject: Any, figure: Any, draw: Callable, export: Callable, suffix: str, times_s: np.ndarray
) -> list[object]:
    """Both sides draw the same picture at the same size, and go through the same encoder."""
    from matplotlib.backends.backend_agg import FigureCanvasAgg

    from arm_jax.core.drawing.clips import encode

    canvas, ax = FigureCanvasAgg(figure), figure.axes[0]

    def redrawn() -> Iterator[np.ndarray]:
        for time_s in times_s:
            ax.clear()
            draw(subject, time_s, ax=ax)
            canvas.draw()
            yield np.asarray(canvas.buffer_rgba())

    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "clip" + suffix)
        ours_s = timed(lambda: export(subject, path), seconds=0, at_least=2)["seconds"]
        redrawn_s = timeit.timeit(lambda: encode(redrawn(), path), number=1)  # once is enough: all is warm by now
    frames = len(times_s)
    return [name, frames, f"{frames / ours_s:.1f}", f"{frames / redrawn_s:.1f}", f"{redrawn_s / ours_s:.1f}x"]


if __name__ == "__main__":
    main()
