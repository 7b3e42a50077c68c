"""HawkEye: one JSON file of ball samples and one of player centroids for each minute, with optional metadata."""

import math
from collections import defaultdict
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple
from xml.etree.ElementTree import Element

import msgspec
import numpy as np
from jaxtyping import Float, Int

from arm_jax.core.errors import InputError
from arm_jax.core.match.feed import Feed
from arm_jax.core.match.readers.direct import assembly
from arm_jax.core.match.readers.direct.assembly import Chunk, Details, Sightings
from arm_jax.core.match.readers.streams import Stream, in_threads
from arm_jax.core.match.repair.team_sheet import Person, person

MAX_FILE_BYTES = 400_000_000  # a minute of indented centroids has about 75 MB
FIRST_MINUTES = {1: 1, 2: 46, 3: 91, 4: 106}  # by period; added time shares its minutes with the next period
ID_NAMES = ("fifaId", "uefaId", "heId")  # in order of preference
PLAYER_ROLES = ("Outfielder", "Goalkeeper")


# The fields that are decoded. A file is one JSON document, too large for pyarrow's reader.
class _Position(msgspec.Struct, gc=False, array_like=True):
    x: float
    y: float
    z: float = math.nan


class _Sample(msgspec.Struct, gc=False):
    time: float
    pos: _Position


class _PersonId(msgspec.Struct, gc=False, rename="camel"):
    he_id: str


class _Role(msgspec.Struct, gc=False):
    name: str


class _Track(msgspec.Struct, gc=False, rename="camel"):
    person_id: _PersonId
    role: _Role
    centroid: tuple[_Sample, ...]


class _Samples(msgspec.Struct):
    ball: list[_Sample] = []
    people: list[_Track] = []


class _Document(msgspec.Struct):
    details: dict[str, Any]
    sequences: dict[str, Any]
    samples: _Samples


class _MinuteFile(NamedTuple):
    """The samples of one file. A ball file has no `people`."""

    path: Path
    match_id: str | None
    period: int
    minute: int
    details: Mapping[str, Any]
    time_s: Float[np.ndarray, " sample"]  # since the minute began
    position: Float[np.ndarray, "sample axis"]
    who: Int[np.ndarray, " person_sample"]
    people: Sequence[Person | None]


def read(
    facts: Mapping[str, Any], centroid_feeds: Sequence[Path], ball_feeds: Sequence[Path], meta_data: Path | None = None
) -> Feed:
    """Read a HawkEye match. Each file states its own period and minute, so the files' names and order are ignored."""
    minutes: dict[tuple[int, int], list[_MinuteFile]] = defaultdict(list)
    files = list(in_threads(_read_file, [*centroid_feeds, *ball_feeds]))
    for file in files:
        minutes[file.period, file.minute].append(file)
    if len(by_match := {file.match_id: file.path for file in files}) > 1:
        one, other, *_ = by_match.values()
        raise InputError(f"{one} and {other.name} are of different matches; keep each match in a folder of its own")
    details = Details()
    if meta_data:
        with assembly.reading(meta_data, "HawkEye metadata"):
            details = _parse_metadata(assembly.load_metadata(meta_data))
    with assembly.reading(files[-1].path, "HawkEye samples"):
        details.id = details.id or _select_id(files[-1].details["match"]["id"])
        for team in files[-1].details["teams"]:
            setattr(details, "home" if team["home"] else "away", team["name"])
        chunks = [_join_minute(minutes[key]) for key in sorted(minutes)]
    if incomplete_count := sum(len(minute) < 2 for minute in minutes.values()):
        details.notes.append(("dropped", f"minutes that lack their ball or centroids file: {incomplete_count}"))
    return assembly.assemble("HawkEye", centroid_feeds[0], details, chunks, facts)


def _select_id(ids: Mapping[str, str | None]) -> str | None:
    return next((ids[name] for name in ID_NAMES if ids.get(name)), None)


def _read_file(path: Path) -> _MinuteFile:
    with assembly.reading(path, "HawkEye samples"):
        document = msgspec.json.decode(b"".join(Stream(path, MAX_FILE_BYTES).blocks()), type=_Document)
        tracks = [track for track in document.samples.people if track.role.name in PLAYER_ROLES]
        samples = [sample for track in tracks for sample in track.centroid] or document.samples.ball
        who = np.zeros(0, int)
        people: list[Person | None] = []
        if tracks:
            ids, by_id = [track.person_id.he_id for track in tracks], _parse_players(document.details)
            who, people = assembly.identify(ids, lambda index: by_id.get(ids[index]))
            who = np.repeat(who, [len(track.centroid) for track in tracks])
        points = [sample.pos for sample in samples]
        axes = [[point.x for point in points], [point.y for point in points]]
        axes += [] if tracks else [[point.z for point in points]]
        position = np.column_stack([np.fromiter(axis, np.float32, len(axis)) for axis in axes])
        period, minute = int(document.sequences["segment"]), int(document.sequences["match-minute"])
        time_s = np.fromiter([sample.time for sample in samples], float, len(samples))
        match_id = document.details["match"]["id"].get("heId")
        return _MinuteFile(path, match_id, period, minute, document.details, time_s, position, who, people)


def _parse_players(details: Mapping[str, Any]) -> dict[str, Person]:
    sides = {team["id"]["heId"]: "home" if team["home"] else "away" for team in details["teams"]}
    return {
        entry["id"]["heId"]: person(
            sides[entry["teamId"]["heId"]], _select_id(entry["id"]), None, entry["jerseyNumber"], entry["role"]["name"]
        )
        for entry in details["players"]
    }


def _join_minute(files: Sequence[_MinuteFile]) -> Chunk:
    """Put the ball's and the players' samples of one minute on the same frames."""
    sample_s = np.unique(np.concatenate([file.time_s for file in files]))
    time_s = sample_s[np.diff(sample_s, prepend=-np.inf) > 0.005]
    ball, sightings = np.full((len(time_s), 3), np.nan, np.float32), []
    for file in files:
        frame = np.searchsorted(time_s, file.time_s, "right").astype(np.int32) - 1
        if file.people:
            sightings.append(Sightings(frame, file.who, file.people, file.position))
        else:
            ball[frame] = file.position
    period, minute = files[0].period, files[0].minute
    start_s = 60.0 * (minute - FIRST_MINUTES.get(period, minute))
    return Chunk(np.full(len(time_s), period), start_s + time_s, ball, sightings)


def _parse_metadata(meta: Any) -> Details:
    if isinstance(meta, Element):
        match_id, date = meta.findtext("id"), meta.findtext("kickOffTime/dateTime")
        size = [meta.findtext(f"stadium/pitch/{side}") for side in ("length", "width")]
    else:
        match_id, date = meta.get("MatchId"), (meta.get("KickOffTime") or {}).get("DateTime")
        size = [(meta.get("Stadium") or {}).get(f"Pitch{side}") for side in ("Length", "Width")]
    return Details(id=match_id, date=date, pitch_length=float(size[0] or 0), pitch_width=float(size[1] or 0))
