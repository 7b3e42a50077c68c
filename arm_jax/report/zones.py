"""The nine zones of the pitch, named as a team faces the goal that it attacks."""

import numpy as np
import pandas as pd

from arm_jax.core.pitch import PITCH_LENGTH, PITCH_WIDTH

THIRDS, CHANNELS = ("own third", "middle third", "final third"), ("left", "centre", "right")
ZONES = tuple(f"{third}, {channel}" for third in THIRDS for channel in CHANNELS)
OPPOSITE_ZONES = dict(zip(ZONES, reversed(ZONES), strict=True))  # the opponents' name for the same area


def find_zones(x: pd.Series, y: pd.Series, length: float = PITCH_LENGTH, width: float = PITCH_WIDTH) -> pd.Series:
    """Return the one of `ZONES` that holds each position of a team that attacks +x, or NaN for an unknown one."""
    third, channel = np.floor(3 * (0.5 + x / length)).clip(0, 2), np.floor(3 * (0.5 - y / width)).clip(0, 2)
    return (3 * third + channel).map(dict(enumerate(ZONES))).astype(str)


def describe_zone(zone: str, possessive: str = "their") -> str:
    """Return `zone` as a phrase, such as `on the left of their own third`."""
    third, channel = zone.split(", ")
    determiner = possessive if third == THIRDS[0] else "the"
    return f"{'in' if channel == 'centre' else 'on'} the {channel} of {determiner} {third}"


def build_zone_grid() -> pd.DataFrame:
    """Return the zones with the column and the row in which the page draws each."""
    return pd.DataFrame({"zone": ZONES, "third": np.repeat(range(3), 3), "channel": np.tile(range(3), 3)})
