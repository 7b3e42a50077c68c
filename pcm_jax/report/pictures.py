"""A possession on mplsoccer pitches, as a picture or a clip."""

from collections.abc import Callable
from pathlib import Path

import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from arm_jax.core.drawing import pitch, style
from arm_jax.core.drawing.clips import Scene, export
from arm_jax.core.drawing.naming import percent
from arm_jax.core.drawing.play import blend
from pcm_jax.report.replays import Replay, home_control, movers

Stage = tuple[Callable[[float], None], list[Artist]]  # shows an instant, and the artists that this changes
FIGURE_INCHES = (11, 6.8)


def draw_control(
    replay: Replay, time_s: float | None = None, *, benchmark: bool = False, ax: Axes | None = None
) -> Axes:
    """Draw who controlled each part of the pitch.

    Args:
        replay: From `replay_possession`.
        time_s: Seconds into the possession; by default its last tracked second.
        benchmark: Draw the mean of the generated maps in place of the real one.
        ax: Where to draw; by default a new figure.

    Returns:
        The axes.
    """
    ax = pitch.draw_pitch(replay.play.pitch_length, replay.play.pitch_width, ax=ax)
    show, _ = _stage_control(replay, benchmark, ax)
    show(replay.still_s if time_s is None else time_s)
    return ax


def draw_value(replay: Replay, *, ax: Axes | None = None) -> Axes:
    """Draw the value of the space held against the benchmark and its 80% bands. Untracked seconds break the line.

    Args:
        replay: From `replay_possession`.
        ax: Where to draw; by default a new figure.

    Returns:
        The axes.
    """
    ax = ax or pitch.new_axes((9, 3.5))
    times_s, band = np.arange(len(replay.values)), replay.band
    wide = ax.fill_between(times_s, band.low, band.high, color=style.PURPLE, alpha=0.1, lw=0)
    kept = ax.fill_between(times_s, band.low_live, band.high_live, color=style.PURPLE, alpha=0.25, lw=0)
    (expected,) = ax.plot(times_s, band.expected_live, c=style.PURPLE, ls="--")
    (real,) = ax.plot(times_s, replay.values, c=style.INK, lw=2, marker=".", ms=4)
    ax.axvline(replay.duration_s, c=style.LINES, lw=1, ls=":")
    names = ["Real", "Benchmark", "80% band if the ball is kept", "with the risk of a loss"]
    look = {"frameon": False, "fontsize": 8, "ncols": 4, "columnspacing": 1.2, "borderaxespad": 0}
    ax.legend([real, expected, kept, wide], names, loc="lower left", bbox_to_anchor=(0, 1), **look)
    ax.set(
        xlabel="Seconds",
        ylabel="Value of space",
        xlim=(0, max(len(replay.values) - 1, replay.duration_s)),
        ylim=(0, None),
    )
    ax.spines[["top", "right"]].set_visible(False)
    return ax


def draw_gains(replay: Replay, *, ax: Axes | None = None) -> Axes:
    """Draw the outfield players of each side who gained or lost the most space against the benchmark.

    Args:
        replay: From `replay_possession`.
        ax: Where to draw; by default a new figure.

    Returns:
        The axes.
    """
    ax = ax or pitch.new_axes((6, 3.5))
    players = movers(replay.players[~replay.players.goalkeeper])
    colours = [style.shirt(attacking == replay.play.is_home) for attacking in players.attacking]
    ax.barh(np.arange(len(players)), players.gain, color=colours)
    names = [f"{name} ({shirt})" if shirt else name for name, shirt in zip(players.name, players.number, strict=True)]
    ax.set_yticks(np.arange(len(players)), names, parse_math=False, size=9)
    ax.axvline(0, c=style.LINES, lw=1)
    ax.tick_params(left=False)
    ax.set(xlabel="Space lost or gained (outfield only)", ylim=(max(len(players), 1) - 0.5, -0.5))
    ax.spines[["top", "right", "left"]].set_visible(False)
    return ax


def draw_possession(replay: Replay, time_s: float | None = None, *, ax: Axes | None = None) -> Axes:
    """Draw the real and benchmark maps side by side, above the value curve and the players' gains.

    Args:
        replay: From `replay_possession`.
        time_s: Seconds into the possession; by default its last tracked second.
        ax: Where to draw; by default a new figure.

    Returns:
        The axes, which hold all four panels.
    """
    ax = ax or pitch.new_axes(FIGURE_INCHES)
    show, _ = _stage_possession(replay, ax)
    show(replay.still_s if time_s is None else time_s)
    return ax


def export_possession(replay: Replay, path: str | Path, time_s: float | None = None) -> Path:
    """Save `draw_possession`'s picture, or the whole possession as a clip.

    Args:
        replay: From `replay_possession`.
        path: It ends in .png or .svg for a picture, and in .gif or .mp4 for a clip.
        time_s: Seconds into the possession; by default its last tracked second.

    Returns:
        The path.
    """
    return export(possession_scene(replay), path, replay.still_s if time_s is None else time_s)


def possession_scene(replay: Replay) -> Scene:
    figure = Figure(figsize=FIGURE_INCHES, dpi=100)
    return Scene(figure, *_stage_possession(replay, figure.add_axes((0, 0, 1, 1))), float(replay.play.times_s[-1]))


def _stage_control(replay: Replay, benchmark: bool, ax: Axes, size: float = 16.0) -> Stage:
    play, maps = replay.play, home_control(replay, replay.benchmark_maps if benchmark else replay.real_maps)
    image = pitch.add_map(ax, maps[0], play.pitch_length, play.pitch_width)
    ax.set_title("Benchmark: the average of typical futures" if benchmark else "What happened", loc="left", size=11)
    pitch.draw_direction(f"{play.team} attack", ax=ax, colour=style.shirt(play.is_home))
    players = None if benchmark else pitch.PlayerMarks(ax, play.home_players, play.numbers, size)

    def show(time_s: float) -> None:
        image.set_data(blend(np.arange(len(maps)), maps, min(time_s, replay.still_s)))
        if players:
            players.move(*play.at(time_s))
            players.fade(play.estimated_at(time_s))

    return show, [image, *(players.artists if players else [])]


def _stage_possession(replay: Replay, ax: Axes) -> Stage:
    play = replay.play
    ax.set_axis_off()
    title = f"{replay.clock}  {play.team}: {replay.duration_s:.0f} s, {replay.ending.lower()}"
    verdict = (
        f"Gain {replay.gain_goals:+.3f} goals, better than {percent(replay.percentile / 100)} of generated futures"
    )
    pitch.add_text(ax, 0.025, 0.955, title, transform=ax.transAxes, size=13, weight="bold")
    pitch.add_text(ax, 0.025, 0.92, verdict, transform=ax.transAxes, color=style.GREY)
    shows, moving = [], []
    for benchmark, left in ((False, 0.025), (True, 0.51)):
        panel = pitch.draw_pitch(play.pitch_length, play.pitch_width, ax=ax.inset_axes((left, 0.37, 0.465, 0.5)))
        show_panel, artists = _stage_control(replay, benchmark, panel, size=13)
        shows.append(show_panel)
        moving += artists
    value = draw_value(replay, ax=ax.inset_axes((0.07, 0.075, 0.55, 0.215)))
    draw_gains(replay, ax=ax.inset_axes((0.79, 0.075, 0.185, 0.24)))
    cursor = value.axvline(0, c=style.GREY, lw=1, zorder=pitch.LABEL_LAYER)

    def show(time_s: float) -> None:
        for show_panel in shows:
            show_panel(time_s)
        cursor.set_xdata([time_s] * 2)

    return show, [*moving, cursor]
