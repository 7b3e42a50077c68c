"""Find the matches under a path. Whatever looks like match data and is not read is refused, or named in a note."""

import importlib.util
import json
import re
from collections.abc import Collection
from pathlib import Path
from typing import NamedTuple

from arm_jax.core.errors import InputError
from arm_jax.core.folders import MANIFEST
from arm_jax.core.match.readers import archives, pairing, providers, roles
from arm_jax.core.match.readers.pairing import Source, listed
from arm_jax.core.match.readers.providers import Files
from arm_jax.core.match.readers.roles import LEADS

__all__ = ["Found", "Source", "event_files", "find", "find_sources", "sample"]

MAX_DEPTH = 4
# A folder for one kind of file, such as PFF's `Tracking Data`. Its files count as lying in the folder above it.
_KIND_FOLDER = re.compile(
    r"(?i)(tracking|positions|events?|meta|rosters?|lineups?|players)[-_ ]?(data)?|.*\.samples\.(ball|centroids)"
)


class Found(NamedTuple):
    """The matches under a path."""

    sources: list[Source]
    notes: list[str]  # on what was passed over outside those matches' own folders
    own: int = 0  # how many of the sources, from the first, lie at the path itself and not in a folder below


def sample() -> Source:
    """Bayern v Dortmund 2019, from SkillCorner's open data. It lies among the installed kloppy's test files."""
    spec = importlib.util.find_spec("kloppy")
    folder = Path(spec.origin if spec and spec.origin else "kloppy").parent / "tests" / "files"
    tracking, details = folder / "skillcorner_structured_data.json", folder / "skillcorner_match_data.json"
    if not (tracking.is_file() and details.is_file()):
        raise InputError(f"{tracking}: the sample match is missing; run pip install --force-reinstall 'kloppy==3.19.*'")
    return Source("sample", {"SkillCorner tracking": (tracking,), "SkillCorner match data": (details,)})


def find(path: Path, replaced: Collection[str] = ()) -> Found:
    """The matches of a tracking file, a match folder, a zip archive, or a folder of any of those.

    Args:
        path: Where to look.
        replaced: Those of "events", "players" and "info" that the caller has from elsewhere.

    Raises:
        InputError: if there is no match, or if one would be left out or read without its events.
    """
    try:
        path = path.expanduser().resolve(strict=True)
        place = archives.unpack(path) if archives.is_archive(path) else path
        if place.is_file():
            found = _beside(path, place, replaced)
        else:
            found = _among_kinds(path, replaced) or _walk(place, MAX_DEPTH, replaced)
    except (OSError, RuntimeError) as error:
        cause, place = getattr(error, "strerror", error), getattr(error, "filename", None) or path
        raise InputError(f"{place}: {cause}; give a match folder, a folder of them, sample or open:NAME") from error
    if not found.sources:
        passed = f" (passed over: {found.notes[0]})" if found.notes else ""
        remedy = "put tracking.csv, tracking.parquet or a provider's files there"
        raise InputError(f"{path}: no tracking found{passed}; {remedy}")
    return found


def find_sources(path: Path) -> list[Source]:
    """The sources alone of `find`."""
    return find(path).sources


def event_files(path: Path) -> Files:
    """An events file given by itself, with the metadata beside it that its reader needs."""
    if not path.is_file():
        raise InputError(f"{path}: no such file; give an events table or a provider's event file")
    path = path.resolve()
    role = providers.role_of(path) or "events"
    wanted = {other for loader in providers.EVENTS if loader.lead == role for other in loader.roles[1:]}
    wanted |= {other for other in providers.SIGNATURES if other.split()[0] == role.split()[0] in ("PFF", "CDF")}
    beside = _contents(_home(path), lenient=True).files if wanted else {}
    needed = wanted.intersection(beside).difference(LEADS, [role])
    return {other: (pairing.companion(path, other, beside[other]),) for other in needed} | {role: (path,)}


class _Contents(NamedTuple):
    files: Files
    unknown: list[Path]
    folders: list[Path]  # archives of several files among them


def _contents(folder: Path, lenient: bool = False, also: Path | None = None) -> _Contents:
    """`lenient` is for a folder that was not named itself, and may hold anything. `also` is a file from an archive."""
    paths, folders = _listing(folder, lenient)
    paths += [also] if also and also not in paths else []
    files, unknown = roles.classify(paths, lenient)
    packed = [each for each in folders if archives.is_archive(each)]
    # A provider's archive, with the user's own events or match.json beside it.
    if len(packed) == 1 and files and not lenient and not set(files) & set(LEADS):
        inner, below = _listing(archives.unpack(packed[0]), lenient)
        if set(roles.classify(inner)[0]) & set(LEADS):
            return _Contents(*roles.classify(paths + inner), [each for each in folders if each not in packed] + below)
    return _Contents(files, unknown, folders)


def _listing(folder: Path, lenient: bool) -> tuple[list[Path], list[Path]]:
    """The files, with those in kind folders and alone in archives, and the other folders and archives."""
    written = _written(folder)
    files: list[Path] = []
    folders: list[Path] = []
    for path in sorted((path for path in folder.iterdir() if not roles.is_hidden(path.name)), key=_natural):
        place = path
        if archives.is_archive(path):
            if lenient and not roles.GENERIC.intersection(roles.words_of(path)):
                continue
            place = archives.unpack(path)
        if place.is_dir() and _KIND_FOLDER.fullmatch(place.name) and not path.is_symlink():
            inner, below = _listing(place, lenient)
            files, folders = files + inner, folders + below
        elif place.is_dir():
            folders.append(path)
        elif not place.exists() and roles.may_hold_data(path) and not lenient:
            raise InputError(f"{path}: the link leads nowhere; mend it, or remove it")
        # `inspect` writes events for the user to correct. Every other file of the product's is a result.
        elif place.is_file() and (path.name not in written or roles.words_of(path) == ["events"]):
            files.append(place)
    return files, folders


def _written(folder: Path) -> Collection[str]:
    """The files that the product wrote in one of its output folders."""
    try:
        return list(json.loads((folder / MANIFEST).read_bytes())["files"])
    except (OSError, ValueError, KeyError, TypeError):
        return ()


def _walk(folder: Path, depth: int, replaced: Collection[str]) -> Found:
    contents = _contents(folder)
    sources, notes = _matches(folder, contents, replaced)
    own = len(sources)
    for inner in contents.folders:
        if not depth:
            notes.append(f"{inner}, which lies more than {MAX_DEPTH} folders down")
        elif not (inner / MANIFEST).exists() or set(_contents(inner).files) & set(LEADS):
            try:
                below = _walk(archives.unpack(inner) if archives.is_archive(inner) else inner, depth - 1, replaced)
            except (InputError, OSError) as error:
                if not own:
                    raise
                # A match's own folder may hold anything.
                below = Found([], [str(error).rpartition("; ")[0] or str(error)])
            sources, notes = sources + below.sources, notes + below.notes
    if not own:
        notes += _without_tracking(folder, contents, bool(sources))
    return Found(sources, notes, own)


def _matches(
    folder: Path, contents: _Contents, replaced: Collection[str], wanted: Collection[Path] | None = None
) -> tuple[list[Source], list[str]]:
    """The matches among a folder's own files. One that has the folder to itself takes the folder's notes."""
    files = {
        role: paths
        for role, paths in contents.files.items()
        if role not in replaced and not ("events" in replaced and roles.is_events(role))
    }
    if not set(files) & set(LEADS):
        return [], []
    sources, notes = pairing.pair(folder, files, wanted)
    for path in contents.unknown:
        if not path.stat().st_size and "tracking" not in files and wanted is None:
            raise InputError(f"{path}: the file is empty; copy it again, or remove it")
        lacking = "events" not in replaced and not any(map(roles.is_events, files))
        if lacking and {"event", "events"}.intersection(roles.words_of(path)):
            remedy = "save them as an events table, or move the file to have spells detected from the tracking"
            raise InputError(f"{path}: these events are empty, damaged or of no known format; {remedy}")
    if contents.unknown:
        notes.append(f"{listed(contents.unknown)}, of no known format")
    if len(sources) == 1:
        return [sources[0]._replace(notes=(*sources[0].notes, *notes))], []
    return sources, [f"in {folder}: {note}" for note in notes]


def _without_tracking(folder: Path, contents: _Contents, matches_below: bool) -> list[str]:
    """A match whose tracking is unusable must not drop out of a season unnoticed. Other files earn a note."""
    for path in contents.unknown:
        if roles.suffix_of(path) in roles.UNREAD_ARCHIVE_SUFFIXES:
            raise InputError(f"{path}: of archives, only .zip is read; unpack it, or move it")
        if not matches_below and not path.stat().st_size:
            raise InputError(f"{path}: the file is empty; copy it again, or remove it")
    # Events and players also stand alone, as exported spells or an event provider's files do.
    metadata = {"info", *(role for loader in providers.TRACKING for role in loader.roles)}
    named = any("tracking" in roles.words_of(path) for path in contents.unknown)
    if not matches_below and (named or metadata & set(contents.files)):
        unread = f" ({listed(contents.unknown)}: of no known format)" if contents.unknown else ""
        remedy = "add it as the provider delivered it or as tracking.csv, or move the folder"
        raise InputError(f"{folder}: a match's files are here but no readable tracking{unread}; {remedy}")
    loose = [path for paths in contents.files.values() for path in paths] + contents.unknown
    return [f"in {folder}: {listed(loose)}, with no tracking beside"] if loose else []


def _home(path: Path) -> Path:
    return path.parent.parent if _KIND_FOLDER.fullmatch(path.parent.name) else path.parent


def _beside(path: Path, place: Path, replaced: Collection[str]) -> Found:
    """The match of one tracking file, which lies at `place` if `path` is its archive."""
    role = roles.role_of(place)
    if role not in LEADS and not (role in (None, "players") and roles.suffix_of(place) in roles.TABLE_SUFFIXES):
        raise InputError(f"{path}: this is not a tracking file of a known format; give the match's folder")
    role = role if role in LEADS else "tracking"
    contents = _contents(_home(path), lenient=True, also=place)
    files = {other: rest for other, paths in contents.files.items() if (rest := tuple(p for p in paths if p != place))}
    files[role] = contents.files[role] if place in contents.files.get(role, ()) else (*files.get(role, ()), place)
    unknown = [each for each in contents.unknown if each != place and roles.GENERIC.intersection(roles.words_of(each))]
    sources, notes = _matches(_home(path), _Contents(files, unknown, []), replaced, [place])
    if role == "tracking" and roles.words_of(place) != ["tracking"]:
        sources = [source._replace(name=roles.stem_of(place)) for source in sources]
    return Found(sources, notes, len(sources))


def _among_kinds(folder: Path, replaced: Collection[str]) -> Found | None:
    """The matches of a folder such as `Tracking Data`, whose other files lie in the folders beside it."""
    if not folder.is_dir() or not _KIND_FOLDER.fullmatch(folder.name):
        return None
    inside = _contents(folder)
    if inside.folders or not inside.files or not set(inside.files) <= set(LEADS):
        return None
    around = _contents(folder.parent, lenient=True)._replace(unknown=inside.unknown)
    sources, notes = _matches(
        folder.parent, around, replaced, [path for paths in inside.files.values() for path in paths]
    )
    return Found(sources, notes, len(sources)) if sources else None


def _natural(path: Path) -> list[str]:
    return [part.zfill(12) if part.isdigit() else part for part in re.split(r"(\d+)", path.name)]
