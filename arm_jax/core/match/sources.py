"""The two ways in: `read_match` for one match, and `open_matches` for whatever `--data` names."""

import os
import sys
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, overload

from arm_jax.core.errors import InputError
from arm_jax.core.match.cache import Entry
from arm_jax.core.match.duplicates import count_once
from arm_jax.core.match.readers import discovery, providers
from arm_jax.core.match.readers.discovery import Found, Source
from arm_jax.core.match.record import Match
from arm_jax.core.match.shared_ids import Renames, find_shared_ids, rename_players

WORTH_A_PROCESS_BYTES = 4_000_000  # smaller matches convert sooner than Python starts
MEMORY_PER_PROCESS_BYTES = 1_500_000_000
MEMORY_FOR_KLOPPY_BYTES = 4_000_000_000  # it holds a whole match as Python objects
MAX_SHOWN_IDS = 10

type MatchData = str | os.PathLike | Match | Iterable[str | os.PathLike | Match]


def read_match(source: Any, events: Any = None, *, players: Any = None, info: Mapping[str, Any] | None = None) -> Match:
    """Read one match: check it, repair it, and label its spells on the ball.

    Args:
        source: a match folder or its zip, a tracking file, "sample", a kloppy tracking dataset or a DataFrame.
            A `Match` is returned as it is.
        events: a kloppy event dataset, an events DataFrame, or the path of an events file. They replace the folder's
            own. With none at all, spells are detected from the tracking.
        players: a players table, for tracking in the table format.
        info: what `match.json` would hold.

    Returns:
        The match. Its `notes` say what was inferred, repaired, dropped or passed over.

    Raises:
        InputError: naming the file, the cause and the remedy.
    """
    given = {"events": events, "players": players, "info": info}
    replaced = [role for role, value in given.items() if value is not None]
    if isinstance(source, Match):
        if replaced:
            raise InputError(f"{replaced[0]} cannot be added to a Match; pass its tracking as source")
        return source
    if isinstance(source, str | os.PathLike):
        source = _only(source, _resolve(source, replaced))
        if not replaced:
            return _fetch(source)
    from arm_jax.core.match.convert import convert

    return convert(source, events, players, info)


class Matches(Sequence[Match]):
    """Matches sorted by id. Each is opened from the cache when asked for, so memory does not grow with their number.

    Attributes:
        ids: The matches' ids.
        notes: Sentences on the files and folders that were passed over, and on matches that were given twice.
    """

    def __init__(
        self, sources: Mapping[str, Source | Match], notes: Sequence[str] = (), renames: Renames | None = None
    ) -> None:
        self._sources, self._renames = sources, renames or {}
        self.notes = tuple(notes)
        self.ids = tuple(sorted(sources))

    def __len__(self) -> int:
        return len(self.ids)

    @overload
    def __getitem__(self, index: int) -> Match: ...
    @overload
    def __getitem__(self, index: slice) -> "Matches": ...
    def __getitem__(self, index: int | slice) -> "Match | Matches":
        if isinstance(index, slice):
            return Matches({name: self._sources[name] for name in self.ids[index]}, self.notes, self._renames)
        return rename_players(_fetch(self._sources[self.ids[index]]), self._renames)

    def __iter__(self) -> Iterator[Match]:
        return (self[index] for index in range(len(self)))

    def __repr__(self) -> str:
        shown = self.ids if len(self) <= MAX_SHOWN_IDS else (*self.ids[:MAX_SHOWN_IDS], f"... {len(self)} in all")
        return f"Matches({', '.join(shown)})"


def open_matches(data: MatchData) -> Matches:
    """Every match under the given paths and names, converting new ones in parallel.

    Args:
        data: One or several of: match folders, folders of them, zip archives, tracking files, `sample`, names such as
            `open:idsse`, `Match` objects, results of `open_matches`, and whatever else `read_match` takes.

    Returns:
        The matches. One that was given twice counts once, and `notes` says so.
    """
    if isinstance(data, Matches):
        return data
    found = [_find_sources(item) for item in (data if _is_collection(data) else [data])]  # type: ignore[union-attr]
    sources = list({_get_key(source): source for item_sources, _ in found for source in item_sources}.values())
    if not sources:
        raise InputError("no data was named; give a match folder, a folder of them, or sample")
    files = [source for source in sources if isinstance(source, Source)]
    ids = dict(zip(map(_get_key, files), _convert_all(files), strict=True))
    sources, repeats = _count_once(sources)
    by_id: dict[str, Source | Match] = {}
    for source in sources:
        match_id = source.id if isinstance(source, Match) else ids[_get_key(source)]
        if (other := by_id.setdefault(match_id, source)) is not source:
            raise InputError(
                f"{_get_key(other)} and {_get_key(source)} are both match {match_id}; leave one out or, if they are "
                "different matches, give each its own id in match.json or in read_match's info"
            )
    notes = list(dict.fromkeys([*(note for _, item_notes in found for note in item_notes), *repeats]))
    return Matches(by_id, notes, find_shared_ids(map(_read_roster, sources)) if len(sources) > 1 else {})


def list_matches(data: MatchData) -> Sequence[Match]:
    """Return `data` as a sequence. `Match` objects keep their order and duplicates; the rest is `open_matches`'s."""
    if isinstance(data, Matches):
        return data
    items: list[Any] = list(data) if _is_collection(data) else [data]  # type: ignore[arg-type]
    return items if all(isinstance(item, Match) for item in items) else open_matches(items)


def _is_collection(data: object) -> bool:
    """A string, a DataFrame and a kloppy dataset are iterable too, but each is one source."""
    is_table = hasattr(data, "columns") or hasattr(data, "metadata")
    return isinstance(data, Iterable) and not isinstance(data, str) and not is_table


def _find_sources(item: Any) -> tuple[Sequence[Source | Match], Sequence[str]]:
    """Return the matches that one item of `open_matches`'s data names, and the notes on what was passed over."""
    if isinstance(item, Matches):
        return list(item._sources.values()), item.notes
    if isinstance(item, str | os.PathLike):
        found = _resolve(item)
        return found.sources, found.notes
    return [read_match(item)], []


def _get_key(source: Source | Match) -> object:
    """Return what identifies `source`, and names it in a message."""
    return source if isinstance(source, Match) else source.lead


def _read_roster(source: Source | Match) -> tuple[Sequence[str], Sequence[str]]:
    if isinstance(source, Source) and (roster := _entry(source).read_roster()):
        return roster
    players = _fetch(source).players
    return players.id, players.name


def _resolve(name: str | os.PathLike, replaced: Collection[str] = ()) -> Found:
    if name == "sample":
        return Found([discovery.sample()], [])
    if isinstance(name, str) and name.startswith("open:"):
        from arm_jax.core.match.readers.downloads import download

        return Found([source for folder in download(name) for source in discovery.find(folder, replaced).sources], [])
    return discovery.find(Path(name), replaced)


def _only(name: object, found: Found) -> Source:
    """The one match of `read_match`, which carries the notes on all else that was found."""
    source, *others = found.sources
    if others and found.own != 1:
        raise InputError(f"{name}: holds {len(found.sources)} matches; name one of them, or call open_matches")
    below = [f"{other.lead}, a match in a folder below" for other in others]
    return source._replace(notes=(*source.notes, *found.notes, *below))


def _count_once(sources: list[Source | Match]) -> tuple[list[Source | Match], list[str]]:
    if len(sources) < 2:
        return sources, []
    entries = [_entry(source) if isinstance(source, Source) else None for source in sources]
    indices, notes = count_once(list(map(_get_key, sources)), entries, lambda index: _fetch(sources[index]))
    return [sources[index] for index in indices], notes


def _entry(source: Source) -> Entry:
    return Entry(f"{source.name} {source.lead}", source.paths, source.notes)


def _fetch(source: Source | Match) -> Match:
    if isinstance(source, Match):
        return source

    def converted() -> Match:
        from arm_jax.core.match.convert import convert

        return convert(source)

    return _entry(source).fetch(converted)


def _convert_all(sources: list[Source]) -> list[str]:
    """Fill the cache and return the ids."""
    ids = [_entry(source).match_id() for source in sources]
    new = [source for source, known in zip(sources, ids, strict=True) if known is None]
    large = [source for source in new if sum(path.stat().st_size for path in source.paths) > WORTH_A_PROCESS_BYTES]
    if large:
        print(f"Converting {len(new)} {'match' if len(new) == 1 else 'matches'} into the cache", file=sys.stderr)
    if len(large) > 1 and (workers := min(len(large), _process_limit(large))) > 1:
        _convert_apart(large, workers)
    return [known or _entry(source).match_id() or _fetch(source).id for source, known in zip(sources, ids, strict=True)]


def _convert_apart(sources: list[Source], workers: int) -> None:
    """loky starts fresh processes: a fork is unsafe once JAX runs, and `spawn` would run the user's script again."""
    import loky

    pool = loky.ProcessPoolExecutor(workers)
    try:
        for _ in pool.map(_store, sources):
            pass
    except loky.BrokenProcessPool:
        pass  # as when the system ends a worker for its memory; the caller converts what is left, one at a time
    finally:
        pool.shutdown(kill_workers=True)


def _store(source: Source) -> None:
    _fetch(source)


def _process_limit(sources: list[Source]) -> int:
    import psutil

    by_kloppy = any(
        loader.coordinates and loader.lead in each.files for loader in providers.TRACKING for each in sources
    )
    needed = MEMORY_FOR_KLOPPY_BYTES if by_kloppy else MEMORY_PER_PROCESS_BYTES
    return min(os.process_cpu_count() or 1, psutil.virtual_memory().available // needed)
