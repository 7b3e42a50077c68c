"""The video's clock, and clips for video tools in Sportscode's XML format."""

import math
import re
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import NamedTuple
from xml.etree import ElementTree

import numpy as np
import pandas as pd

from arm_jax.core.drawing import style
from arm_jax.core.drawing.naming import get_period_minutes, period_name
from arm_jax.core.errors import InputError
from arm_jax.core.match.record import Match

LEAD_IN_S, RUN_ON_S = 5.0, 3.0
CLIP_LABELS = {"team": "Team", "name": "Player", "kind": "Kind", "outcome": "Outcome", "fixture": "Match"}
CLIP_COLUMNS = ("clip_start_video_s", "clip_end_video_s")
ROW_COLOURS = (style.BLUE, style.ORANGE, style.GREEN, style.PURPLE, style.GREY)
Kickoffs = dict[str, dict[int, float]]  # by match id, which is "" where none was named, and then by period

_KICKOFF = re.compile(r"(?:(.+):)?([1-9])=(-?)(\d+(?::[0-5]\d){0,2}(?:\.\d+)?)")
_NOT_XML = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ufffe\uffff]")


class VideoClock(NamedTuple):
    """Where each period of a match begins in its video."""

    starts_s: Mapping[int, float]
    given: bool  # by `--kickoff`; otherwise the periods are taken to follow each other from the video's start

    def stamp(self, table: pd.DataFrame, time: str = "start_s") -> pd.DataFrame:
        """Add `video_s` and `video_clock`, for the table's `period` and its column `time`."""
        video_s = (table.period.map(self.starts_s).astype(float) + table[time].astype(float)).round(3)
        return table.assign(video_s=video_s, video_clock=video_s.map({s: video_time(s) for s in video_s.unique()}))

    def stamp_clips(self, table: pd.DataFrame, end: str = "end_s") -> pd.DataFrame:
        """Add the columns of `stamp`, and `CLIP_COLUMNS` for a clip around the time from `start_s` to `end`."""
        table = self.stamp(table)
        times_s = (table.video_s - LEAD_IN_S).clip(lower=0), table.video_s + table[end] - table.start_s + RUN_ON_S
        return table.assign(**{name: time_s.round(2) for name, time_s in zip(CLIP_COLUMNS, times_s, strict=True)})

    def describe(self) -> str:
        starts = ", ".join(f"{period_name(p).lower()} at {video_time(s)}" for p, s in sorted(self.starts_s.items()))
        if self.given:
            return f"The clips follow your video: {starts}."
        return f"No --kickoff was given, so the clips assume a video with no breaks: {starts}."


def video_time(seconds: float) -> str:
    """A video player's clock, as in `1:05:40`."""
    minutes, second = divmod(int(abs(seconds) + 1e-3), 60)
    return ("-" if seconds <= -1 else "") + f"{minutes // 60}:{minutes % 60:02}:{second:02}"


def parse_kickoffs(texts: Sequence[str]) -> Kickoffs:
    """Read the values of `--kickoff`.

    Args:
        texts: Each is `PERIOD=CLOCK` or `MATCH:PERIOD=CLOCK`. A clock is `H:MM:SS`, `MM:SS` or seconds.

    Returns:
        The seconds into the video at which each period begins.
    """
    kickoffs: Kickoffs = {}
    for text in texts:
        if not (parts := _KICKOFF.fullmatch(text.strip())):
            raise InputError(f"--kickoff has {text!r}; give a period and the video's clock at its start, as 2=1:05:40")
        periods, period = kickoffs.setdefault(parts[1] or "", {}), int(parts[2])
        if period in periods:
            raise InputError(f"--kickoff gives period {period} twice; give it once")
        seconds = sum(float(part) * 60**place for place, part in enumerate(reversed(parts[4].split(":"))))
        periods[period] = -seconds if parts[3] else seconds
    return kickoffs


def video_clocks(kickoffs: Kickoffs, lengths_s: Mapping[str, Mapping[int, float]]) -> dict[str, VideoClock]:
    """Give each match its clock.

    Args:
        kickoffs: From `parse_kickoffs`.
        lengths_s: For each match's id, `period_lengths`.

    Returns:
        A clock for each of those ids.
    """
    if "" in kickoffs:
        if len(lengths_s) > 1 or len(kickoffs) > 1:
            example = f"{next(iter(lengths_s))}:1=0:03:12"
            raise InputError(f"each match has its own video, so --kickoff must name the match each time, as {example}")
        kickoffs = dict.fromkeys(lengths_s, kickoffs[""])
    if unknown := sorted(kickoffs.keys() - lengths_s.keys()):
        raise InputError(f"--kickoff names match {unknown[0]}, which is not in this report; use {', '.join(lengths_s)}")
    clocks = {}
    for match, lengths in lengths_s.items():
        starts_s = kickoffs.get(match) or _end_to_end(lengths)
        if missing := sorted(lengths.keys() - starts_s.keys()):
            raise InputError(f"match {match} has a period {missing[0]}, and --kickoff lacks its start; add it")
        clocks[match] = VideoClock({period: starts_s[period] for period in lengths}, match in kickoffs)
    return clocks


def period_lengths(match: Match) -> dict[int, float]:
    """The length of each tracked period: up to its last frame or spell, and no less than its regular time."""
    periods, times_s = np.append(match.period, match.spells.period), np.append(match.time_s, match.spells.end_s)
    return {
        int(period): max(float(times_s[periods == period].max()), _get_regular_s(period, match.half_minutes))
        for period in np.unique(periods)
    }


def _get_regular_s(period: int, half_minutes: int = 45) -> float:
    start, end = get_period_minutes(period, half_minutes)
    return 60.0 * (end - start)


def _end_to_end(lengths_s: Mapping[int, float]) -> dict[int, float]:
    """A period that is not tracked lasts its regular time."""
    starts_s = {1: 0.0}
    for period in range(1, max(lengths_s, default=1)):
        starts_s[period + 1] = starts_s[period] + math.ceil(lengths_s.get(period, _get_regular_s(period)))
    return {period: starts_s.get(period, 0.0) for period in lengths_s}


def write_clips(clips: pd.DataFrame, path: Path) -> None:
    """Write a Sportscode timeline, with a row for each kind of clip.

    Args:
        clips: `period`, `CLIP_COLUMNS` and the columns of `CLIP_LABELS`. Clips of several matches get separate rows,
            as each match has its own video.
        path: The XML file.
    """
    root, has_several_matches = ElementTree.Element("file"), clips.fixture.nunique() > 1
    instances, rows = (ElementTree.SubElement(root, tag) for tag in ("ALL_INSTANCES", "ROWS"))
    clips = clips[clips.clip_end_video_s > 0]
    clips = clips.assign(code=(clips.fixture + ": " if has_several_matches else "") + clips.kind)
    ordered = clips.sort_values(["fixture", "clip_start_video_s"], kind="stable")
    for clip_id, clip in enumerate(ordered.to_dict("records"), start=1):
        start_s, end_s = (clip[column] for column in CLIP_COLUMNS)
        instance = _append_element(instances, "instance", ID=clip_id, start=start_s, end=end_s, code=clip["code"])
        labels = {group: clip[column] for column, group in CLIP_LABELS.items() if clip[column]}
        for group, text in (labels | {"Half": period_name(clip["period"])}).items():
            _append_element(instance, "label", group=group, text=text)
    for index, code in enumerate(clips.code.unique()):
        channels = bytes.fromhex(ROW_COLOURS[index % len(ROW_COLOURS)][1:])
        colour = {name: 257 * channel for name, channel in zip("RGB", channels, strict=True)}  # 16 bits each
        _append_element(rows, "row", sort_order=index + 1, code=code, **colour)
    ElementTree.indent(root)
    ElementTree.ElementTree(root).write(path, encoding="utf-8", xml_declaration=True)


def _append_element(parent: ElementTree.Element, tag: str, **children: object) -> ElementTree.Element:
    element = ElementTree.SubElement(parent, tag)
    for name, value in children.items():
        ElementTree.SubElement(element, name).text = _NOT_XML.sub(" ", str(value))
    return element
