"""One match that was given twice, under whatever name, id or format, counts once."""

import hashlib
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from arm_jax.core.errors import InputError
from arm_jax.core.match.cache import Entry
from arm_jax.core.match.fingerprint import Summary, share_football, summarise
from arm_jax.core.match.record import Match


def count_once(
    names: Sequence[object], entries: Sequence[Entry | None], fetch: Callable[[int], Match]
) -> tuple[list[int], list[str]]:
    """Leave out each match that shares its football with a fuller one.

    The cache keeps a summary of each match and the verdict on each pair, so that a season is compared only once.

    Args:
        names: The matches, as the notes name them. Of two equals, the first is kept.
        entries: Their entries in the cache, or None for a match that is only in memory.
        fetch: Opens the match at an index.

    Returns:
        The indices of the matches that count, and a note on each of the others.
    """
    facts = [entry.recall() if entry else {} for entry in entries]
    known = [len(each["same"]) if each else -1 for each in facts]
    facts = [each or _describe(fetch(index)) for index, each in enumerate(facts)]
    kept: list[int] = []
    notes = []
    for index in sorted(range(len(names)), key=lambda index: facts[index]["worth"], reverse=True):
        twin = next((other for other in kept if _same(facts[index], facts[other])), None)
        if twin is None:
            kept.append(index)
        elif facts[index]["interpolated"] != facts[twin]["interpolated"]:
            both = f"{names[twin]} and {names[index]}"
            raise InputError(f"{both} are one match, interpolated in one of them; leave one out")
        else:
            notes.append(f"{names[index]}, which shows the same play as {names[twin]}")
    for entry, each, before in zip(entries, facts, known, strict=True):
        if entry and len(each["same"]) > before:
            entry.remember(each)
    return sorted(kept), notes


def _describe(match: Match) -> dict[str, Any]:
    summary, minutes = summarise(match), np.diff(match.clock_s).clip(max=1).sum() / 60
    return {
        "summary": list(summary),
        "key": hashlib.sha256(summary.fingerprint.encode()).hexdigest()[:16],
        # A much longer recording wins; then one with events; then the longer.
        "worth": [round(minutes / 15), not match.spells_detected, round(minutes, 2)],
        "interpolated": match.interpolated,
        "same": {},  # by the other match's key
    }


def _same(one: dict[str, Any], other: dict[str, Any]) -> bool:
    if other["key"] not in one["same"]:
        one["same"][other["key"]] = share_football(Summary(*one["summary"]), Summary(*other["summary"]))
    return bool(one["same"][other["key"]])
