"""The `Feed`: tracking as a reader found it, before any check or repair."""

import dataclasses
import hashlib
import re
from collections.abc import Collection, Mapping
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from jaxtyping import Bool, Float, Int

from arm_jax.core.errors import InputError
from arm_jax.core.match.record import Players, clock_s
from arm_jax.core.pitch import PITCH

# A match with extra time has 400,000 frames at 50 Hz, and at most 52 players on its team sheets.
MAX_FRAMES = 2_000_000
MAX_OBJECTS = 200
MAX_POSITIONS = 100_000_000  # frames times objects: 0.8 GB
MAX_EVENTS = 20_000
MAX_PERIOD = 20
MAX_TIME_S = 40_000.0


class ScoreChange(NamedTuple):
    """The first time at which a provider's running score includes a goal."""

    period: int
    time_s: float
    is_home: bool


class Noting:
    """Keeps the sentences that become `Match.notes`."""

    notes: list[tuple[str, str]]

    def note(self, kind: str, sentence: str) -> None:
        self.notes.append((kind, sentence))

    def count(self, kind: str, number: int | np.integer, what: str) -> None:
        """Note how many there were of something, if any."""
        if number:
            self.note(kind, f"{what}: {number:,}")


@dataclasses.dataclass
class Feed(Noting):
    """Every reader fills one of these, and the steps of `convert` mend it in place. Units and axes are `Match`'s."""

    source: str  # what messages call it
    id: str
    period: Int[np.ndarray, " frame"]
    time_s: Float[np.ndarray, " frame"]
    positions: Float[np.ndarray, "frame player 2"]
    ball: Float[np.ndarray, "frame 3"]
    players: Players
    velocities: Float[np.ndarray, "frame player 2"] | None = None
    dead: Bool[np.ndarray, " frame"] | None = None  # the provider's flag for a ball out of play
    observed: Bool[np.ndarray, "frame player"] | None = None  # false where the provider estimated a position
    home_attacks_right: dict[int, bool] = dataclasses.field(default_factory=dict)  # as claimed, by period
    team_sheet: frozenset[str] = frozenset()  # ids of everyone listed, tracked or not
    kick_off_s: dict[int, float] = dataclasses.field(default_factory=dict)  # by period, on the provider's own clock
    home: str = "Home"
    away: str = "Away"
    date: str = ""
    pitch_length: float = 0.0  # 0 where not given
    pitch_width: float = 0.0
    interpolated: bool = False
    excerpt: bool = False  # the tracking is meant to stop before the final whistle
    from_table: bool = False  # a user's own, whose units and axes no format vouches for
    y_down: bool | None = None  # of a table; None where that is not known
    in_fractions: bool = False  # it came as 0 to 1, in which y as often runs down as up
    aliases: dict[str, str] = dataclasses.field(default_factory=dict)  # other ids that events may use for a player
    restarted_s: dict[int, float] = dataclasses.field(default_factory=dict)  # taken off a running clock, by period
    stated_score: tuple[int, int] | None = None  # home and away goals at the end of play, without a shoot-out
    stated_scorers: tuple[str, ...] = ()  # a player id for each goal, where the provider lists them
    stated_own_goals: tuple[str, ...] = ()  # likewise for each own goal
    # Player id, period and time; NaN for when he leaves the tracking. None if the source does not list cards.
    red_cards: list[tuple[str, int, float]] | None = None
    score_changes: list[ScoreChange] = dataclasses.field(default_factory=list)
    notes: list[tuple[str, str]] = dataclasses.field(default_factory=list)

    @property
    def clock_s(self) -> Float[np.ndarray, " frame"]:
        return clock_s(self.period, self.time_s)

    @property
    def seen(self) -> Bool[np.ndarray, "frame player"]:
        return ~np.isnan(self.positions[..., 0])

    @property
    def tracked(self) -> Bool[np.ndarray, " player"]:
        return np.asarray(self.seen.any(axis=0))

    def set_red_cards(self, player_ids: Collection[str]) -> None:
        """Set `red_cards` to the tracked players among `player_ids`, each in the last period in which he is tracked."""
        self.red_cards = []
        for column, player_id in enumerate(self.players.id):
            if player_id in player_ids and len(periods := self.period[~np.isnan(self.positions[:, column, 0])]):
                self.red_cards.append((player_id, int(periods.max()), float("nan")))

    def keep_frames(self, frames: np.ndarray) -> None:
        for name in ("period", "time_s", "positions", "ball", "velocities", "dead", "observed"):
            if (values := getattr(self, name)) is not None:
                setattr(self, name, values[frames])

    def keep_players(self, kept: Bool[np.ndarray, " player"]) -> None:
        if kept.all():
            return
        self.players = self.players[kept]  # type: ignore[assignment]
        for name in ("positions", "velocities", "observed"):
            if (values := getattr(self, name)) is not None:
                setattr(self, name, values.compress(kept, axis=1))


def check_size(source: str, frames: int, objects: int) -> None:
    """Refuse what cannot be one match, before memory is set aside for it."""
    if objects > MAX_OBJECTS:
        raise InputError(f"{source}: {objects:,} players, and the limit is {MAX_OBJECTS}; give each player one id")
    if frames > (limit := min(MAX_FRAMES, MAX_POSITIONS // max(objects, 1))):
        raise InputError(f"{source}: {frames:,} frames, and the limit is {limit:,}; keep one match in each folder")


def side_in_metres(side: float) -> float:
    """A pitch's length or width, which some files give in centimetres."""
    return side / 100 if side > 1000 else side


def get_pitch_size(facts: Mapping[str, Any], stated: tuple[float | None, ...] = (None, None)) -> tuple[float, float]:
    """Return the pitch's length and width in metres: from the user's `facts`, else as `stated`, else `PITCH`."""
    length, width = (
        side_in_metres(float(facts.get(name) or provider_m or default_m))
        for name, provider_m, default_m in zip(("pitch_length", "pitch_width"), stated, PITCH, strict=True)
    )
    return length, width


def parse_score(home: object, away: object) -> tuple[int, int] | None:
    """Return a provider's goal counts as integers, or None unless both are non-negative whole numbers."""
    counts = [str(count).strip().removesuffix(".0") for count in (home, away)]
    return (int(counts[0]), int(counts[1])) if all(count.isdecimal() for count in counts) else None


def make_players(sheet: pd.DataFrame) -> Players:
    """From columns `player_id`, `team`, `name`, `number` and `position`. An id used by both teams gains the team."""
    shared = sheet["player_id"].duplicated(keep=False)
    ids = sheet["player_id"].mask(shared, sheet["team"] + "_" + sheet["player_id"])
    names = sheet["name"].mask(sheet["name"] == "", ids)
    is_home = (sheet["team"] == "home").to_numpy(bool)
    return Players(tuple(ids), tuple(names), tuple(sheet["number"]), tuple(sheet["position"]), is_home)


def season_players(feed: Feed) -> Players:
    """The players with ids that hold all season. `home_14` is `away_14` a week later, so both become `Rovers_14`."""
    players = feed.players
    sides = ["home" if is_home else "away" for is_home in players.is_home]
    own = [name.removeprefix(f"{side}_") for name, side in zip(players.id, sides, strict=True)]
    marked = (np.array(own, object) != np.array(players.id, object)) & players.identified
    if not marked.any() or feed.home == feed.away:
        return players
    ids = list(players.id)
    for column, side in enumerate(sides):
        club = getattr(feed, side)
        if club.lower() != side and (marked[column] or re.fullmatch(r"\d\d?", own[column])):
            ids[column] = f"{club}_{own[column]}"
    names = [new if name == old else name for name, old, new in zip(players.name, players.id, ids, strict=True)]
    return players._replace(id=tuple(ids), name=tuple(names)) if len(set(ids)) == len(ids) else players


def made_up_id(coordinates: np.ndarray) -> str:
    """An id for a match that comes with no name at all. The same data always gets the same one."""
    return "match-" + hashlib.sha256(coordinates.tobytes()).hexdigest()[:8]
