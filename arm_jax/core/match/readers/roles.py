"""What each file in a folder holds, judged by its content, and what its name says about its match."""

import json
import re
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path

from arm_jax.core.errors import InputError
from arm_jax.core.match.readers import providers
from arm_jax.core.match.readers.streams import COMPRESSED, content_of

TABLES = ("tracking", "events", "players")
LEADS = ("tracking", *(loader.lead for loader in providers.TRACKING))  # a file of such a role means a match
TABLE_SUFFIXES = (".parquet", ".csv", ".tsv", ".txt", ".xlsx")
UNREAD_TABLE_SUFFIXES = (".xls", ".ods", ".numbers")
UNREAD_ARCHIVE_SUFFIXES = (".7z", ".rar", ".tar", ".tgz")
DATA_SUFFIXES = (
    *(*TABLE_SUFFIXES, *UNREAD_TABLE_SUFFIXES, *UNREAD_ARCHIVE_SUFFIXES),
    *(".json", ".jsonl", ".ndjson", ".xml", ".dat", ".zip", ".feather", ".h5", ".pkl"),
)
# Words that say what a file is, and not which match it is of.
GENERIC = frozenset(
    {"tracking", "positions", "event", "events", "players", "match", "info", "meta", "metadata", "roster", "rosters"}
    | {"lineup", "lineups", "data", "raw", "copy"}
    | {"f7", "f24", "ma1", "ma3", "ma25"}  # Opta's and Stats Perform's names for their feeds
)
_COPY_MARK = re.compile(r"(\s*\(\d+\)|[-_ ]+copy( \d+)?)+$")
_COUNTER = re.compile(r"(?<=tracking)[-_ ]\d\d?$|(?<=events|layers)[-_ ]\d\d?$")


def is_hidden(name: str) -> bool:
    """Whether a file or folder is one that systems and editors leave behind."""
    return name.startswith((".", "~$", "__"))


def suffix_of(path: Path) -> str:
    """The ending that names the format, before that of any compression."""
    return (path.with_suffix("") if path.suffix.lower() in COMPRESSED else path).suffix.lower()


def may_hold_data(path: Path) -> bool:
    """Whether a file's name makes it likely to be match data."""
    if any(ending in path.name for ending in providers.ENDINGS.values()):
        return True
    prose = path.name.lower().startswith(("readme", "licen", "changelog"))
    return not prose and (suffix_of(path) in DATA_SUFFIXES or path.suffix.lower() in COMPRESSED)


def stem_of(path: Path) -> str:
    """A file's name without its endings."""
    return re.sub(r"(\.[a-z][a-z0-9]*)+$", "", path.name, flags=re.IGNORECASE)


def plain_stem(path: Path) -> str:
    """`Events (1).csv` and `events copy.csv` as `events`."""
    return _COPY_MARK.sub("", stem_of(path).lower())


def words_of(path: Path, counter: bool = False) -> list[str]:
    """The words of a file's name. A date is one word. The 2 of `events-2.csv` is left out unless `counter` is true."""
    stem = plain_stem(path)
    return re.findall(r"\d{4}-\d\d-\d\d|[^\W_]+", stem if counter else _COUNTER.sub("", stem))


def is_events(role: str) -> bool:
    """Whether files of this role hold a match's events."""
    return role.endswith("events") or any(role == loader.lead for loader in providers.EVENTS)


def classify(paths: Sequence[Path], lenient: bool = False) -> tuple[dict[str, tuple[Path, ...]], list[Path]]:
    """Sort one folder's files.

    Args:
        paths: The files.
        lenient: Whether a file that cannot be read is let be, unless its name calls it part of a match.

    Returns:
        The files by role, and those that look like data but are of no known format.
    """
    found, unknown = defaultdict(list), []
    for path in paths:
        try:
            role = role_of(path)
        except InputError:
            if may_hold_data(path) and (not lenient or GENERIC.intersection(words_of(path))):
                raise
            role = None
        if role:
            found[role].append(path)
        elif may_hold_data(path):
            unknown.append(path)
    # A table that is called `tracking` but lacks a column goes to the reader, whose message names the column.
    present = {"tracking" if role in LEADS else "events" if is_events(role) else role for role in found}
    for path in list(unknown):
        role, suffix = ["", *words_of(path)][-1], suffix_of(path)
        if role in TABLES and suffix in UNREAD_TABLE_SUFFIXES and role not in present:
            raise InputError(f"{path}: tables are read as CSV, Parquet or .xlsx; save it as {role}.csv")
        if role in TABLES and suffix in TABLE_SUFFIXES and (role not in present or _is_plainly(path, role, found)):
            found[role].append(path)
            unknown.remove(path)
    return {role: tuple(each) for role, each in found.items()}, unknown


def _is_plainly(path: Path, role: str, found: dict[str, list[Path]]) -> bool:
    return path.name.lower() == role + suffix_of(path) and suffix_of(path) != ".txt" and not found.get(role)


def role_of(path: Path) -> str | None:
    """What a file holds: one of `TABLES`, "info" for the project's own `match.json`, or a provider's role."""
    if role := providers.role_of(path):
        return role
    if suffix_of(path) == ".json" and words_of(path)[-1:] == ["match"]:
        return "info" if _is_info(path) else None
    if suffix_of(path) not in TABLE_SUFFIXES and suffix_of(path):
        return None
    if path.name.lower() in (table + suffix for table in TABLES for suffix in (".parquet", ".csv")):
        return path.stem.lower()  # so that a match in the cache opens without pandas
    from arm_jax.core.match.readers.table_format import table_role

    return table_role(path)


def _is_info(path: Path) -> bool:
    """Providers also have files called `match.json`. Those are lists, or describe the teams in depth."""
    try:
        content = json.loads(content_of(path))
    except (ValueError, RecursionError):
        return True  # for its reader to refuse
    if not isinstance(content, dict):
        return not (isinstance(content, list) and content and all(isinstance(each, dict) for each in content))
    return not any(isinstance(content.get(key), dict | list) for key in ("id", "date", "home", "away"))
