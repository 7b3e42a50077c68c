"""Other recordings of the same football."""

import dataclasses

import numpy as np

_BY_FRAME = "period", "time_s", "positions", "velocities", "ball", "ball_z", "goalkeeper", "home_attacks_right"


def thinned(match, frames):
    return dataclasses.replace(match, **{name: getattr(match, name)[frames] for name in _BY_FRAME})


def clipped(match, start_s, end_s):
    inside = (match.spells.start_s >= start_s) & (match.spells.end_s <= end_s)
    clip = thinned(match, (match.time_s >= start_s) & (match.time_s <= end_s))
    return dataclasses.replace(clip, spells=match.spells[inside])


def retracked(match, noise_m=0.0, scale=(1, 1), shift_s=0.0):
    """Under another id, with noise on the ball, each axis scaled or mirrored, and another clock."""
    ball = (match.ball + np.random.default_rng(0).normal(0, noise_m, match.ball.shape)) * scale
    spells = match.spells._replace(start_s=match.spells.start_s + shift_s, end_s=match.spells.end_s + shift_s)
    return dataclasses.replace(match, id="zz", time_s=match.time_s + shift_s, ball=np.float32(ball), spells=spells)
