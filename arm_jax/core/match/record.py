"""The `Match` record: one match as validated arrays.

Lengths are metres from the centre spot, y up, with the teams at their true ends.
Times are seconds since the period began. NaN marks an object that was not seen.
"""

import collections
import dataclasses
import enum
import functools
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple, Self

import numpy as np
from jaxtyping import Bool, Float, Int

from arm_jax.core.errors import InputError

UNIDENTIFIED = "Unidentified"  # the name of a column that broadcast tracks of no known player take turns in


class Action(enum.IntEnum):
    """How a spell on the ball ended."""

    PASS = 0
    LOSS = 1
    SHOT = 2
    CLEARANCE = 3
    STOPPAGE = 4


class SetPiece(enum.IntEnum):
    """The restart that a spell's player takes. A spell that only receives a set piece is `NONE`."""

    NONE = 0
    KICK_OFF = 1
    THROW_IN = 2
    GOAL_KICK = 3
    CORNER = 4
    FREE_KICK = 5
    PENALTY = 6


class BodyPart(enum.IntEnum):
    """The body part with which a spell's action is played."""

    UNKNOWN = 0
    FOOT = 1
    HEAD = 2
    OTHER = 3


class _Table(tuple):
    """A named tuple of columns that is a sequence of rows, as a NumPy record array is.

    An attribute is a column, and JAX's tree functions map over the columns. `len`, iteration and indexing go by row,
    so `pd.DataFrame(table)` works. A slice, a mask or an array of indices selects a table.
    """

    __slots__ = ()
    _fields: tuple[str, ...]

    def __len__(self) -> int:
        return len(getattr(self, self._fields[0]))

    def __iter__(self) -> Iterator[Any]:
        columns = self._get_scalar_columns()
        row_type = _get_row_type(type(self).__name__.removesuffix("s"), tuple(columns))
        return map(row_type, *(np.asarray(column).tolist() for column in columns.values()))

    def __getitem__(self, selection: Any) -> Any:
        indices = np.arange(len(self))[selection]
        if not indices.ndim:
            return next(iter(self[indices[None]]))
        return self._make(
            tuple(column[index] for index in indices) if isinstance(column, tuple) else column[indices]
            for column in self._asdict().values()
        )

    def __contains__(self, row: object) -> bool:
        return row in iter(self)

    def __repr__(self) -> str:
        return f"{type(self).__name__}({len(self):,} rows: {', '.join(self._fields)})"

    def __getnewargs__(self) -> tuple[Any, ...]:
        return tuple(self._asdict().values())

    def _asdict(self) -> dict[str, Any]:
        return {name: getattr(self, name) for name in self._fields}

    def _replace(self, /, **columns: Any) -> Self:
        return type(self)(**self._asdict() | columns)

    __replace__ = _replace

    @classmethod
    def _make(cls, columns: Iterable[Any]) -> Any:  # a named tuple's own compares `len` with its number of fields
        return cls(*columns)

    def _get_scalar_columns(self) -> dict[str, Any]:
        """Return the columns, with each `NAME_xy` split into `NAME_x` and `NAME_y`."""
        columns: dict[str, Any] = {}
        for name, column in self._asdict().items():
            is_vector = name.endswith("_xy")
            columns |= {f"{name[:-2]}x": column[:, 0], f"{name[:-2]}y": column[:, 1]} if is_vector else {name: column}
        return columns


@functools.cache
def _get_row_type(name: str, fields: tuple[str, ...]) -> Any:
    return collections.namedtuple(name, fields)


class _Players(NamedTuple):
    id: tuple[str, ...]
    name: tuple[str, ...]
    number: tuple[str, ...]
    position: tuple[str, ...]
    is_home: Bool[np.ndarray, " player"]


class Players(_Table, _Players):  # type: ignore[misc]
    """Everyone who took part. A player's place here is his column in `Match.positions`."""

    @property
    def identified(self) -> Bool[np.ndarray, " player"]:
        """False for a column that is not one person, and so has no place in a table of players."""
        return np.array([name != UNIDENTIFIED for name in self.name], bool)


class _Spells(NamedTuple):
    period: Int[np.ndarray, " spell"]
    start_s: Float[np.ndarray, " spell"]
    end_s: Float[np.ndarray, " spell"]
    player: Int[np.ndarray, " spell"]
    action: Int[np.ndarray, " spell"]  # an `Action`
    success: Bool[np.ndarray, " spell"]  # true for completed passes alone
    receiver: Int[np.ndarray, " spell"]  # the real or intended receiver; -1 where unknown
    end_xy: Float[np.ndarray, "spell 2"]  # the player's place at `end_s`; NaN where unknown
    goal: Bool[np.ndarray, " spell"]
    interrupted: Bool[np.ndarray, " spell"]  # play stops before the next spell
    # The tracking does not show how the spell ended, so its action, `STOPPAGE`, stands for "unknown".
    unseen: Bool[np.ndarray, " spell"] = np.zeros(0, bool)  # left out, it is false for every spell
    own_goal: Bool[np.ndarray, " spell"] = np.zeros(0, bool)  # into the player's own goal; `goal` is then false
    set_piece: Int[np.ndarray, " spell"] = np.zeros(0, np.int8)  # a `SetPiece`
    body_part: Int[np.ndarray, " spell"] = np.zeros(0, np.int8)  # a `BodyPart`


class Spells(_Table, _Spells):  # type: ignore[misc]
    """Spells on the ball, in playing order: from a player's first touch to his action."""

    def __new__(cls, *columns: Any, **named_columns: Any) -> Self:
        """Fill each omitted optional column with zeros."""
        fields = _Spells(*columns, **named_columns)._asdict()
        omitted = {name: empty for name, empty in cls._field_defaults.items() if not len(fields[name])}
        zeros = {name: np.zeros(len(fields["period"]), empty.dtype) for name, empty in omitted.items()}
        return super().__new__(cls, **fields | zeros)

    def insert_rows(self, indices: Sequence[int], rows: Sequence[Mapping[str, Any]]) -> Self:
        """Return a copy with each of `rows` before its index, as in `np.insert`. A row's omitted fields are zero."""
        columns = self._asdict().items() if rows else ()
        return self._replace(
            **{name: np.insert(column, indices, [row.get(name, 0) for row in rows], 0) for name, column in columns}
        )


class Dismissal(NamedTuple):
    """A player who was sent off."""

    player: int
    period: int
    time_s: float
    is_stated: bool  # false if inferred from the tracking, in which an injury with no substitution left looks the same


@dataclasses.dataclass(frozen=True, eq=False, repr=False)
class Match:
    """Frames sorted by period and time. They need not be evenly spaced, and one may hold the ball alone."""

    id: str
    period: Int[np.ndarray, " frame"]
    time_s: Float[np.ndarray, " frame"]
    positions: Float[np.ndarray, "frame player 2"]
    velocities: Float[np.ndarray, "frame player 2"]  # finite wherever the position is; 0 where unknown
    ball: Float[np.ndarray, "frame 2"]
    ball_z: Float[np.ndarray, " frame"]
    goalkeeper: Bool[np.ndarray, "frame player"]
    home_attacks_right: Bool[np.ndarray, " frame"]
    players: Players
    spells: Spells
    home: str = "Home"
    away: str = "Away"
    date: str = ""
    pitch_length: float = 105.0
    pitch_width: float = 68.0
    interpolated: bool = False  # positions were filled in between key frames, so they know their future
    velocities_given: bool = False  # of key frames or interpolated positions, and may look ahead; else from the past
    spells_detected: bool = False  # some or all were labelled from the tracking, for want of events
    notes: tuple[tuple[str, str], ...] = ()  # ("read" | "inferred" | "repaired" | "dropped", a sentence)
    alive: Bool[np.ndarray, " frame"] | None = None  # the ball is in play; None where the source does not say
    observed: Bool[np.ndarray, "frame player"] | None = None  # false for the provider's estimates; None likewise
    stated_score: tuple[int, int] | None = None  # the source's final score, home first, without a shoot-out
    goals_known: bool = True  # the events mark goals, and every goal among them became a spell
    dismissals: tuple[Dismissal, ...] = ()  # in playing order

    def __post_init__(self) -> None:
        frames, players = len(self.time_s), len(self.players.id)
        shapes = {
            "period": (frames,),
            "positions": (frames, players, 2),
            "velocities": (frames, players, 2),
            "ball": (frames, 2),
            "ball_z": (frames,),
            "goalkeeper": (frames, players),
            "home_attacks_right": (frames,),
            "alive": (frames,),
            "observed": (frames, players),
        }
        for name, shape in shapes.items():
            if (array := getattr(self, name)) is not None and array.shape != shape:
                raise InputError(f"match {self.id}: {name} has shape {array.shape}; give it shape {shape}")
        if not (np.diff(self.clock_s) > 0).all():
            raise InputError(f"match {self.id}: frames are repeated or out of order; sort them by period and time")
        spells = self.spells
        if len({len(column) for column in spells._asdict().values()}) > 1 or not (spells.start_s <= spells.end_s).all():
            raise InputError(f"match {self.id}: every spell needs all its fields, and an end at or after its start")
        if ((spells.player < 0) | (spells.player >= players) | (spells.receiver >= players)).any():
            raise InputError(f"match {self.id}: a spell names a player who is not in the match; add or remove him")

    def __repr__(self) -> str:
        counts = f"{len(self.time_s):,} frames, {len(self.players.id)} players, {len(self.spells.player):,} spells"
        return f"Match({self.id!r}, {self.home} v {self.away}, {counts})"

    @property
    def clock_s(self) -> Float[np.ndarray, " frame"]:
        """The frames on `clock_s`'s axis."""
        return clock_s(self.period, self.time_s)

    @property
    def score(self) -> tuple[int, int] | None:
        """The home and away goals: as stated by the source, or else as the events show them. None if unknown."""
        if self.stated_score is not None or self.spells_detected or not self.goals_known:
            return self.stated_score
        for_home = self.players.is_home[self.spells.player] != self.spells.own_goal
        is_goal = self.spells.goal | self.spells.own_goal
        return int((is_goal & for_home).sum()), int((is_goal & ~for_home).sum())

    @property
    def half_minutes(self) -> int:
        """The regulation length of a half: 45, unless both are tracked from their start and end well before that."""
        halves = [self.time_s[self.period == period] for period in (1, 2)]
        if not all(len(half) and half[0] < 60 for half in halves):
            return 45
        shorter, longer = sorted(half[-1] / 60 for half in halves)
        return int((shorter + 0.5) // 5 * 5) if shorter >= 19.5 and shorter < 44.5 and longer < shorter + 6 else 45

    def frames_between(self, period: np.ndarray, start_s: np.ndarray, end_s: np.ndarray) -> tuple[np.ndarray, ...]:
        """The first frame, and one past the last, of each closed interval of time."""
        clock, slack_s = self.clock_s, 1e-3
        return (
            np.searchsorted(clock, clock_s(period, start_s) - slack_s),
            np.searchsorted(clock, clock_s(period, end_s) + slack_s),
        )

    def attack_sign(self, frames: np.ndarray, home: np.ndarray) -> np.ndarray:
        """1 or -1. Multiplying both x and y by it turns the pitch so that the given side attacks +x."""
        return np.where(self.home_attacks_right[frames] == home, np.float32(1), np.float32(-1))


def clock_s(period: np.ndarray, time_s: np.ndarray) -> np.ndarray:
    """One increasing time axis for a whole match, on which periods lie far apart."""
    return np.asarray(period, np.float64) * 100_000.0 + time_s
