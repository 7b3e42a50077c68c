"""Long matches, tiled from the real tracking inside kloppy."""

import dataclasses
import warnings

import numpy as np

from arm_jax.core.match import Match, read_match
from arm_jax.core.match.readers import discovery

HZ = 25


def hawkeye_minute() -> Match:
    """One real minute of all 22 players at 50 Hz."""
    from kloppy import hawkeye

    stem = discovery.sample().lead.parent / "hawkeye_2_46.football.samples"
    with warnings.catch_warnings(action="ignore"):  # that a second half alone does not show the first's direction
        return read_match(hawkeye.load(f"{stem}.ball", f"{stem}.centroids", coordinates="hawkeye"))


def long_match(frames: int = 140_000) -> Match:
    """The HawkEye minute at 25 Hz, over and over, with its detected spells."""
    minute = hawkeye_minute()
    kept = np.arange(0, len(minute.time_s), 2)
    repeats, start_s = -(-frames // len(kept)), minute.time_s[0]
    names: tuple[str, ...] = ("period", "positions", "velocities", "ball", "ball_z", "goalkeeper", "home_attacks_right")
    names += tuple(name for name in ("alive", "observed") if getattr(minute, name) is not None)
    tiled = {name: getattr(minute, name)[np.tile(kept, repeats)[:frames]] for name in names}
    spells = minute.spells[np.tile(np.arange(len(minute.spells)), repeats - 1)]
    shift_s = np.repeat(np.arange(repeats - 1), len(minute.spells.player)) * len(kept) / HZ - start_s
    spells = spells._replace(start_s=spells.start_s + shift_s, end_s=spells.end_s + shift_s)
    return dataclasses.replace(minute, **tiled, id="long", time_s=np.arange(frames) / HZ, spells=spells, date="")


def home_attacking(match: Match) -> tuple[np.ndarray, ...]:
    """Every frame as the array functions take it, with the home side attacking towards +x."""
    sign = match.attack_sign(slice(None), True)[:, None]
    vectors = match.positions * sign[..., None], match.velocities * sign[..., None], match.ball * sign
    return *vectors, np.broadcast_to(match.players.is_home, match.goalkeeper.shape), match.goalkeeper
