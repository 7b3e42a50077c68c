"""One ball from a table that may show several: a spare one, or a penalty spot that a tracker takes for a ball."""

import numpy as np
import pandas as pd
from jaxtyping import Bool, Float

from arm_jax.core.match.repair.sightings import Sightings, several_places
from arm_jax.core.match.repair.tracks import link_frames

REACH = (1.0, 40.0)  # metres of noise, plus metres per second
SAME_SPOT_M = 1.5
CLEARLY = 1.5  # how many times livelier than its rival a track must be


def follow_ball(
    sightings: Sightings, balls: Bool[np.ndarray, " object"], metres: float
) -> Float[np.ndarray, "frame 3"]:
    """The ball in play.

    Args:
        sightings: The table, which gains a note for what is left out.
        balls: Which of its objects are balls.
        metres: About how long the table's unit is.

    Returns:
        x, y and z in the table's units. NaN where there is no ball, or no telling which of two it is.
    """
    rows = np.flatnonzero(sightings.of(balls))
    rows = rows[np.argsort(sightings.frame[rows], kind="stable")]
    if np.any(np.diff(sightings.frame[rows]) == 0):
        xy = sightings.xy[rows]
        repeated = pd.DataFrame({"frame": sightings.frame[rows], "x": xy.real, "y": xy.imag}).duplicated().to_numpy()
        sightings.count("dropped", repeated.sum(), "repeated rows of the ball")
        rows = rows[~repeated]
    if np.any(np.diff(sightings.frame[rows]) == 0):
        in_play = _in_play(sightings, rows, metres)
        sightings.count("dropped", (~in_play).sum(), "positions of a second ball, or of a ball in doubt")
        rows = rows[in_play]
    ball = np.full((len(sightings.period), 3), np.nan, np.float32)
    ball[sightings.frame[rows], :2] = sightings.xy[rows, None].view(np.float32)
    if sightings.z is not None:
        ball[sightings.frame[rows], 2] = sightings.z[rows]
    return ball


def _in_play(sightings: Sightings, rows: np.ndarray, metres: float) -> Bool[np.ndarray, " row"]:
    """Of the tracks in a frame, the ball in play is the one that covers the most ground."""
    frame, xy = sightings.frame[rows], sightings.xy[rows] * np.float32(metres)
    track = link_frames(sightings.clock_s[frame], xy, np.zeros(len(rows), int), REACH)
    if track is None:
        raise several_places(sightings.source)
    tracks = pd.DataFrame({"x": xy.real, "y": xy.imag}).groupby(track)
    extent_m = np.hypot(*(tracks.max() - tracks.min()).to_numpy().T)
    order = np.lexsort((-extent_m[track], frame))
    frame, xy, track = frame[order], xy[order], track[order]
    leads = np.diff(frame, prepend=-1) > 0
    leader = np.maximum.accumulate(np.where(leads, np.arange(len(frame)), 0))
    rival = ~leads & (np.abs(xy - xy[leader]) > SAME_SPOT_M)
    beaten = rival & (extent_m[track[leader]] > CLEARLY * extent_m[track] + SAME_SPOT_M)
    # What lies still while the ball is elsewhere is not the ball when the real one is hidden either.
    still, spot = extent_m[track] < SAME_SPOT_M, np.round(xy / SAME_SPOT_M)
    false = still & (np.isin(track, track[beaten]) | np.isin(spot, spot[beaten & still]))
    false |= (np.bincount(track, beaten) > 0.5 * np.bincount(track))[track]
    kept = leads & ~false
    kept[leader[rival & ~beaten & ~false]] = False
    return kept[np.argsort(order)]
