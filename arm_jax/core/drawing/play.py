"""A short stretch of play, ready to be drawn."""

from typing import NamedTuple

import numpy as np
from jaxtyping import Bool, Float, Int

from arm_jax.core.drawing.naming import match_clock, player_name, team_name
from arm_jax.core.match.record import Match, clock_s

MAX_BRIDGE_S = 1.1  # an object glides between two sightings this close; otherwise it waits at the first


class Play(NamedTuple):
    """Who took part and where they were, turned so that the side on the ball attacks +x."""

    match: str
    period: int
    start_s: float
    is_home: bool  # the side on the ball
    team: str
    opponent: str
    pitch_length: float
    pitch_width: float
    columns: Int[np.ndarray, " player"]  # the players' places in the match
    names: tuple[str, ...]
    numbers: tuple[str, ...]
    home_players: Bool[np.ndarray, " player"]
    times_s: Float[np.ndarray, " frame"]  # since `start_s`
    positions: Float[np.ndarray, "frame player 2"]
    ball: Float[np.ndarray, "frame 2"]
    estimated: Bool[np.ndarray, "frame player"] | None = None  # placed by estimate, and so drawn faded
    half_minutes: int = 45

    def format_clock(self, time_s: float = 0.0) -> str:
        """Return the stadium's clock `time_s` after the start."""
        return match_clock(self.period, self.start_s + time_s, self.half_minutes)

    def at(self, time_s: float) -> tuple[Float[np.ndarray, "player 2"], Float[np.ndarray, " 2"]]:
        """The players and the ball, `time_s` after the start."""
        return blend(self.times_s, self.positions, time_s), blend(self.times_s, self.ball, time_s)

    def estimated_at(self, time_s: float) -> Bool[np.ndarray, " player"] | None:
        return None if self.estimated is None else self.estimated[np.abs(self.times_s - time_s).argmin()]


def cut_play(match: Match, period: int, start_s: float, duration_s: float, is_home: bool, hz: float = 10.0) -> Play:
    """Resample a stretch of the match. Through a gap the players stand where they were last seen, with no ball."""
    times_s = np.minimum(np.arange(np.ceil(duration_s * hz - 1e-3) + 1) / hz, duration_s)
    around = np.array([period]), np.array([start_s - 10.0]), np.array([start_s + duration_s + MAX_BRIDGE_S])
    frames = np.arange(*(edge[0] for edge in match.frames_between(*around)))
    sign = match.attack_sign(frames, np.asarray(is_home))
    since_s = clock_s(match.period[frames], match.time_s[frames]) - clock_s(np.asarray(period), np.asarray(start_s))
    positions = _resample(since_s, match.positions[frames] * sign[:, None, None], times_s)
    ball = _resample(since_s, (match.ball[frames] * sign[:, None])[:, None], times_s)[:, 0]
    sightings_s = np.append(-np.inf, since_s[np.isfinite(match.ball[frames, 0])])
    ball[times_s - sightings_s[np.searchsorted(sightings_s, times_s + 1e-3) - 1] > MAX_BRIDGE_S] = np.nan
    columns = np.flatnonzero(np.isfinite(positions[..., 0]).any(axis=0))
    estimated = None
    if match.observed is not None and len(frames):
        tracked = np.flatnonzero(np.isfinite(match.positions[frames, :, 0]).any(axis=1))
        latest = np.maximum(np.searchsorted(since_s[tracked], times_s + 1e-3) - 1, 0)
        estimated = ~match.observed[frames[tracked[latest]]][:, columns] if len(tracked) else None
    return Play(
        match=match.id,
        period=int(period),
        start_s=float(start_s),
        is_home=bool(is_home),
        team=team_name(match, is_home),
        opponent=team_name(match, not is_home),
        pitch_length=match.pitch_length,
        pitch_width=match.pitch_width,
        columns=columns,
        names=tuple(player_name(match, int(column)) for column in columns),
        numbers=tuple(match.players.number[column] for column in columns),
        home_players=match.players.is_home[columns],
        times_s=times_s,
        positions=positions[:, columns],
        ball=ball,
        estimated=estimated,
        half_minutes=match.half_minutes,
    )


def blend(times_s: Float[np.ndarray, " frame"], values: Float[np.ndarray, "frame ..."], time_s: float) -> np.ndarray:
    """Interpolate between two frames. What one of them lacks is taken from the nearer."""
    place = np.interp(time_s, times_s, np.arange(len(times_s)))
    before, after = values[int(place)], values[int(np.ceil(place))]
    mixed = before + (after - before) * np.float32(place % 1)
    return np.where(np.isnan(mixed), values[round(place)], mixed)


def _resample(seen_s: np.ndarray, objects: Float[np.ndarray, "seen object 2"], times_s: np.ndarray) -> np.ndarray:
    kept = np.isfinite(objects[..., 0]).any(axis=1)
    seen_s, objects = seen_s[kept], objects[kept]
    if not len(seen_s):
        return np.full((len(times_s), *objects.shape[1:]), np.nan, np.float32)
    before = np.maximum(np.searchsorted(seen_s, times_s + 1e-3) - 1, 0)
    after = np.minimum(before + 1, len(seen_s) - 1)
    gap_s = seen_s[after] - seen_s[before]
    share = np.clip((times_s - seen_s[before]) / np.maximum(gap_s, 1e-6), 0, 1) * (gap_s <= MAX_BRIDGE_S)
    return (objects[before] + np.nan_to_num(objects[after] - objects[before]) * share[:, None, None]).astype(np.float32)
