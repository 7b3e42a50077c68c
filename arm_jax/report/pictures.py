"""A moment on an mplsoccer pitch, as a picture or a clip."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection, PolyCollection
from matplotlib.figure import Figure
from matplotlib.patches import BoxStyle, FancyArrowPatch
from matplotlib.path import Path as Outline

from arm_jax.core.drawing import pitch, style
from arm_jax.core.drawing.clips import Scene, export
from arm_jax.core.drawing.naming import percent
from arm_jax.report import marks
from arm_jax.report.moments import Moment, Outlook


def draw_moment(moment: Moment, time_s: float | None = None, *, ax: Axes | None = None) -> Axes:
    """Draw each option's probability and value, the best one, the risk of a giveaway, and what happened.

    Args:
        moment: From `find_moment`.
        time_s: Seconds from the moment's start; by default the instant that it was found for.
        ax: Where to draw; by default a new figure.

    Returns:
        The axes.
    """
    ax = pitch.draw_pitch(moment.play.pitch_length, moment.play.pitch_width, ax=ax)
    show, _ = _stage(moment, ax)
    show(moment.still_s if time_s is None else time_s)
    return ax


def export_moment(moment: Moment, path: str | Path, time_s: float | None = None) -> Path:
    """Save `draw_moment`'s picture, or the whole spell as a clip.

    Args:
        moment: From `find_moment`.
        path: It ends in .png or .svg for a picture, and in .gif or .mp4 for a clip.
        time_s: Seconds from the moment's start; by default the instant that it was found for.

    Returns:
        The path.
    """
    return export(moment_scene(moment), path, moment.still_s if time_s is None else time_s)


def moment_scene(moment: Moment) -> Scene:
    figure = Figure(figsize=(9, 6.8), dpi=100)
    ax = figure.add_axes((0.02, 0.09, 0.96, 0.85))
    pitch.draw_pitch(moment.play.pitch_length, moment.play.pitch_width, ax=ax)
    return Scene(figure, *_stage(moment, ax), float(moment.play.times_s[-1]))


def draw_retention(spells: pd.DataFrame, *, ax: Axes | None = None) -> Axes:
    """Draw each team's running count of balls kept beyond expectation.

    Args:
        spells: The report's `spells` table of one match.
        ax: Where to draw; by default a new figure.

    Returns:
        The axes.
    """
    ax = ax or pitch.new_axes()
    curves = marks.retention_curves(spells)
    lines = [ax.plot(minutes, kept, c=style.shirt(home), lw=2)[0] for home, (_, minutes, kept) in curves.items()]
    for text in ax.legend(lines, [team for team, *_ in curves.values()], frameon=False).get_texts():
        text.set_parse_math(False)
    ax.axhline(0, c=style.LINES, lw=1)
    ax.set(xlabel="Minute", ylabel="Balls kept beyond expectation")
    ax.spines[["top", "right"]].set_visible(False)
    return ax


def _stage(moment: Moment, ax: Axes) -> tuple[Callable[[float], None], list[Artist]]:
    """Draw what stays, and return the function that shows an instant with the artists that it changes."""
    play = moment.play
    title = f"{moment.clock}  {play.names[moment.carrier]}: {moment.outcome[0].lower()}{moment.outcome[1:]}"
    ax.set_title(title, loc="left", weight="bold", color=style.INK, parse_math=False)
    pitch.draw_direction(f"{play.team} attack", ax=ax, colour=style.shirt(play.is_home))
    key = "Purple: each pass's chance and worth in goals, and where he was expected to act. Green: best. Black: real."
    pitch.add_text(ax, 0.03, -0.052, key, transform=ax.transAxes, va="top", size=9, color=style.GREY, zorder=0)
    _draw_outcome(moment, ax)

    cloud = PolyCollection([], facecolors=style.PURPLE, alpha=0.2, linewidths=0, zorder=pitch.LINE_LAYER + 0.1)
    lanes = LineCollection([], colors=style.PURPLE, alpha=0.45, capstyle="round", zorder=pitch.LINE_LAYER + 0.1)
    leaders = LineCollection([], colors=style.INK, linewidths=0.8, zorder=pitch.ARROW_LAYER)
    for collection in (cloud, lanes, leaders):
        ax.add_collection(collection, autolim=False)
    players = pitch.PlayerMarks(ax, play.home_players, play.numbers)
    players.ball.set_zorder(pitch.PLAYER_LAYER - 0.1)  # or it would hide the carrier's number
    pills, wait = pitch.Badges(ax, 8, pitch.LABEL_LAYER), pitch.Badges(ax, 9, pitch.LABEL_LAYER, ax.transAxes)
    wait.move(np.array([0.77, -0.024]))
    values = pitch.add_text(ax, 0.03, 0.992, "", transform=ax.transAxes, va="top", size=9, color=style.GREEN)
    shapes = {}

    def show(time_s: float) -> None:
        positions, ball = play.at(time_s)
        players.move(positions, ball)
        players.fade(play.estimated_at(time_s))
        outlook = moment.outlook_at(time_s)
        if outlook.time_s not in shapes:
            shapes[outlook.time_s] = marks.cloud(outlook), marks.labels(moment, outlook)
        outlines, labels = shapes[outlook.time_s] if time_s <= moment.action_s + 1e-6 else ([], [])
        options = labels[1:]
        cloud.set_verts(outlines)
        lanes.set_segments([positions[[moment.carrier, option.player]] for option in options])
        lanes.set_linewidth([0.5 + 9 * option.probability for option in options] or 0)
        badges = [_build_badge(label, outlook, label.player == moment.carrier) for label in labels]
        lanes.set_color([colour for _, _, colour, _ in badges[1:]] or style.PURPLE)
        values.set_text(_describe_options(moment, outlook) if labels else "")
        spots = np.array([positions[label.player] + label.offset * marks.SHIRT_RADIUS_M for label in labels])
        leaders.set_segments([[positions[label.player], spot] for label, spot in zip(labels, spots, strict=True)])
        pills.dress(badges)
        pills.move(spots)
        timing = f"Expected to act in {outlook.wait_s[1]:.1f} s; took {abs(moment.action_s - outlook.time_s):.1f} s"
        wait.dress([(pitch.BLANK, timing if labels else "", "none", style.PURPLE)])

    return show, [cloud, lanes, leaders, *players.artists, pills.artist, wait.artist, values]


def _build_badge(label: marks.Label, outlook: Outlook, is_risk: bool) -> tuple[Outline, str, str, str]:
    """Return a label's outline, text, fill colour and text colour."""
    across, up = marks.LABEL_SIZES[is_risk]
    shape = BoxStyle.Round(pad=0, rounding_size=0.5)(-across, -up, 2 * across, 2 * up, 1)
    text, colour = percent(label.probability) + " risk" * is_risk, style.INK if is_risk else style.PURPLE
    for option in outlook.options:
        if option.receiver == label.player:
            text, colour = f"{text} {option.value_goals:+.3f}", style.GREEN if option.best else colour
    return shape, text, colour, "white"


def _describe_options(moment: Moment, outlook: Outlook) -> str:
    """Name the best option, and give the values of the carry and the shot, which have no label on the pitch."""
    texts = []
    for option in sorted(outlook.options, key=lambda option: not option.best):
        if option.best or option.outcome != "pass":
            name = f"pass to {moment.play.names[option.receiver]}" if option.receiver >= 0 else option.outcome
            texts.append(f"{'Best option: ' * option.best}{name} {option.value_goals:+.3f} goals")
    return "  \u00b7  ".join(texts)


def _draw_outcome(moment: Moment, ax: Axes) -> None:
    """His run as a dotted line, then the ball's path as an arrow, and a cross where the ball was given up."""
    look: dict[str, Any] = {"color": style.INK, "zorder": pitch.ARROW_LAYER}
    start = moment.play.at(moment.still_s)[0][moment.carrier]
    ax.plot(*np.transpose([start, moment.action_xy]), ls=":", lw=1.6, **look)
    travelled = np.isfinite([moment.action_xy, moment.arrival_xy]).all()
    if travelled:
        ends = tuple(moment.action_xy), tuple(moment.arrival_xy)
        ax.add_patch(FancyArrowPatch(*ends, arrowstyle="-|>", mutation_scale=16, lw=1.6, shrinkA=0, shrinkB=4, **look))
    if travelled and moment.receiver >= 0 and not moment.gave_away:  # the receiver's run to meet the ball
        ax.plot(
            *np.transpose([moment.play.at(moment.still_s)[0][moment.receiver], moment.arrival_xy]),
            ls=":",
            lw=1.6,
            **look,
        )
    if moment.gave_away:
        ax.plot(*(moment.arrival_xy if travelled else moment.action_xy), "x", ms=9, mew=2.2, **look)
