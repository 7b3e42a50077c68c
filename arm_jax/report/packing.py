"""Tables, tracks and arrays in the forms that the pages read."""

import base64
import gzip
import json
from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
from jaxtyping import Float

from arm_jax.core.drawing.markings import markings
from arm_jax.core.drawing.naming import player_name
from arm_jax.core.drawing.play import Play
from arm_jax.core.match.record import Match

ABSENT = -(2**15)  # in a track, as in pitch.js
Json = dict[str, Any]


class Arrays:
    """The page's large arrays, compressed together. `array` in data.js reads them."""

    def __init__(self) -> None:
        self._bytes = bytearray()

    def add(self, array: np.ndarray, steps: bool = False) -> Json:
        """Keep an array of uint8, int16 or float32, and return what the script needs to find it.

        With `steps`, whole numbers are kept as changes along the first axis, which compress far better.
        """
        self._bytes += bytes(-len(self._bytes) % 4)
        location = {"at": len(self._bytes), "shape": array.shape, "type": array.dtype.name, "steps": steps}
        self._bytes += (np.diff(array, axis=0, prepend=np.zeros_like(array[:1])) if steps else array).tobytes()
        return location

    def add_tracks(self, objects: Float[np.ndarray, "frame object 2"], estimated: np.ndarray | None = None) -> Json:
        """Keep positions in decimetres, each followed by 1 if it is an estimate. The ball is the last object."""
        tracks = np.zeros((*objects.shape[:2], 3), np.int16)
        tracks[..., :2] = np.where(np.isfinite(objects), np.round(np.clip(objects * 10, -3e4, 3e4)), ABSENT)
        if estimated is not None:
            tracks[:, :-1, 2] = estimated
        return self.add(tracks, steps=True)

    def encode(self) -> str:
        """Return all the arrays, compressed, in base 64."""
        return base64.b64encode(gzip.compress(self._bytes, compresslevel=4, mtime=0)).decode()


def pack_play(play: Play, arrays: Arrays) -> Json:
    """A stretch of play as pitch.js reads it."""
    objects = np.concatenate([play.positions, play.ball[:, None]], axis=1)
    return {
        "home": play.is_home,
        "start": play.start_s,
        "duration": round(float(play.times_s[-1]), 3),
        "step": float(play.times_s[1]) if len(play.times_s) > 1 else 1.0,
        "players": play.columns.tolist(),
        "tracks": arrays.add_tracks(objects, play.estimated),
    }


def pack_roster(match: Match) -> Json:
    """The players in the order of the match's columns."""
    players = match.players
    names = [player_name(match, column) for column in range(len(players))]
    return {"player_id": players.id, "name": names, "number": players.number, "is_home": players.is_home.tolist()}


def pack_pitch(length: float = 105.0, width: float = 68.0) -> Json:
    """A pitch's size, and its markings as an SVG path with y down."""
    lines = ("L".join(f"{x:.2f},{-y:.2f}" for x, y in line) for line in markings(length, width))
    return {"size": [length, width], "markings": "".join(f"M{line}" for line in lines)}


def pack_table(table: pd.DataFrame, names: Sequence[str] | None = None) -> Json:
    """A table as a list for each column, with null for unknowns. The pages show up to 5 of the 10 decimals kept."""
    table = table if names is None else table[list(names)]
    return {name: json.loads(table[name].to_json(orient="values", double_precision=10)) for name in table}
