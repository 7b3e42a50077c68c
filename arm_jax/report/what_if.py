"""What if a player had stood elsewhere, run faster or not been there: both predictions, and their picture."""

import dataclasses
import functools
from collections.abc import Collection, Mapping

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from arm_jax.core.drawing import pitch, style
from arm_jax.core.drawing.naming import match_clock, percent, player_name, team_name
from arm_jax.core.match.record import Match
from arm_jax.model.trained import Model
from arm_jax.value.changes import Changes, Vector, Version, build_moment_scenes, predict_counterfactual
from arm_jax.value.threat import value_or_shipped
from arm_jax.value.trained import ValueModel

LIKELIEST = 3  # of the passes and the shot, in either version, which both panels show
_KEY = "Labels: the chance that an option works, and its value in goals. Black: the best option."


@dataclasses.dataclass(frozen=True, eq=False, repr=False)
class WhatIf:
    """A real frame, and the same frame with some players changed."""

    before: Version
    after: Version
    match: Match
    spell: int
    frame: int

    def __repr__(self) -> str:
        before, after = (float(version.threat.goals) for version in (self.before, self.after))
        return f"WhatIf({self.match.id!r}, spell {self.spell}, threat {before:.3f} goals before and {after:.3f} after)"

    @functools.cached_property
    def figure(self) -> Figure:
        """The two side by side, drawn on first use. Save it with `savefig`."""
        match, carrier = self.match, self.match.spells.player[self.spell]
        figure = Figure(figsize=(16, 6.4), dpi=100)
        both = self.before, self.after
        shown = {name for version in both for name in _notable(version)}
        axes = [figure.add_axes((left, 0.09, 0.48, 0.78)) for left in (0.01, 0.51)]
        for ax, title, version in zip(axes, ("As it was", "What if"), both, strict=True):
            _draw_version(match, carrier, version, shown, ax=ax)
            risk, (goals, shot_prob) = percent(float(version.prediction.giveaway_prob)), version.threat
            title += f": threat {goals:.3f} goals, a shot within 10 s {percent(float(shot_prob))}, a giveaway {risk}"
            ax.set_title(title, loc="left", color=style.INK)
        _mark_changes(*both, axes[1])
        home = bool(match.players.is_home[carrier])
        pitch.draw_direction(f"{team_name(match, home)} attack", ax=axes[0], colour=style.shirt(home))
        clock = match_clock(int(match.period[self.frame]), float(match.time_s[self.frame]), match.half_minutes)
        heading = f"{clock}  {player_name(match, carrier)} on the ball"
        figure.suptitle(heading, x=0.02, ha="left", weight="bold", color=style.INK, parse_math=False)
        figure.text(0.02, 0.015, f"{_KEY} Dashed ring: where a changed player really was.", color=style.GREY)
        return figure


def what_if(
    model: Model,
    match: Match,
    period: int,
    time_s: float,
    *,
    move: Mapping[str, Vector] | None = None,
    velocity: Mapping[str, Vector] | None = None,
    speed_up: Mapping[str, float] | None = None,
    remove: Collection[str] = (),
    value: ValueModel | None = None,
) -> WhatIf:
    """Change players in one real frame, keep all that led up to it, and ask both models again.

    Players go by id, name or surname. Vectors are on the pitch turned so that the side on the ball attacks +x.

    Args:
        model: From `load`.
        match: It must not be interpolated.
        period: With `time_s`, the moment. It is the nearest frame that shows a player on the ball.
        time_s: Seconds since the period began.
        move: The metres by which to move each player. The ball moves with its carrier.
        velocity: Each player's new velocity, in metres per second.
        speed_up: A factor for each player's velocity; 0 stops him.
        remove: Players to take off the pitch.
        value: From `load(model="value")`; by default the shipped one.

    Returns:
        `before` and `after`, each with the action model's `prediction`, the `threat` and the `options`, and their
        picture as `figure`.

    Raises:
        InputError: for a player who is not in view, and for a place or a speed that cannot be.
    """
    changes = Changes(move or {}, velocity or {}, speed_up or {}, [remove] if isinstance(remove, str | int) else remove)
    found = build_moment_scenes(model, match, period, time_s)
    versions = predict_counterfactual(model, value_or_shipped(value), match, found, changes)
    return WhatIf(*versions, match, int(found.spell[-1]), int(found.frame[-1]))


def _notable(version: Version) -> list[str]:
    """The likeliest options and the best, by their receivers' ids, with "" for the shot."""
    options = version.options[version.options.outcome != "carry"]
    likeliest = options.probability.rank(ascending=False) <= LIKELIEST
    return options[likeliest | options.best].receiver_id.fillna("").tolist()


def _draw_version(match: Match, carrier: int, version: Version, shown: Collection[str], *, ax: Axes) -> None:
    """The players, the carry, and the options of `shown`."""
    pitch.draw_pitch(match.pitch_length, match.pitch_width, ax=ax)
    players, ball, options = match.players, version.positions[carrier], version.options
    pitch.draw_players(version.positions, players.is_home, numbers=players.number, velocities=version.velocities, ax=ax)
    taken = [*version.positions[np.isfinite(version.positions[:, 0])]]
    wanted = (options.outcome == "carry") | options.receiver_id.fillna("").isin(shown)
    for option in options[wanted].to_dict("records"):
        aim, colour = np.array([option["x"], option["y"]]), style.INK if option["best"] else style.PURPLE
        look = {"color": colour, "lw": 0.8 + 8 * option["probability"], "alpha": 0.6, "zorder": pitch.ARROW_LAYER}
        ax.plot(*np.transpose([ball, aim]), **look)
        words = "" if option["outcome"] == "pass" else f"{option['outcome']} "
        label = f"{words}{percent(option['completion'])}\n{option['value_goals']:+.3f}"
        spot = _free_spot(aim, np.array(taken), np.array([match.pitch_length, match.pitch_width]) / 2)
        taken += list(spot + np.array([[-2, 0], [2, 0]]))
        ax.plot(*np.transpose([aim, spot]), color=colour, lw=0.6, ls=":", zorder=pitch.ARROW_LAYER)
        box = {"boxstyle": "round,pad=0.2", "fc": colour, "ec": "none"}
        pitch.add_text(ax, spot[0], spot[1], label, ha="center", va="center", size=8, color="white", bbox=box)


def _free_spot(near: np.ndarray, taken: np.ndarray, corner: np.ndarray) -> np.ndarray:
    """Of the places on a ring around `near`, the one furthest from what is already drawn."""
    turns = np.arange(12) * np.pi / 6
    spots = np.clip(near + np.column_stack([6.5 * np.cos(turns), 5 * np.sin(turns)]), -corner, corner)
    return spots[np.linalg.norm(spots[:, None] - taken, axis=-1).min(-1).argmax()]


def _mark_changes(before: Version, after: Version, ax: Axes) -> None:
    same = (before.positions == after.positions) & (np.nan_to_num(before.velocities) == after.velocities)
    for player in np.flatnonzero(np.isfinite(before.positions[:, 0]) & ~same.all(-1)):
        x, y = before.positions[player]
        ax.scatter(x, y, 420, "none", ec=style.INK, ls="--", zorder=pitch.ARROW_LAYER)
        ends = np.transpose([before.positions[player], after.positions[player]])
        ax.plot(*ends, color=style.INK, ls="--", lw=1, zorder=pitch.ARROW_LAYER)
