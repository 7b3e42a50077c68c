"""Which of a folder's files belong together as one match."""

import filecmp
import re
from collections import defaultdict
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import NamedTuple

from arm_jax.core.errors import InputError
from arm_jax.core.match.readers import providers, roles
from arm_jax.core.match.readers.providers import Files
from arm_jax.core.match.readers.roles import GENERIC, LEADS, TABLES

OWN_FORMAT = (*TABLES, "info")
_DATE = re.compile(r"(19|20)\d\d-?[01]\d-?[0-3]\d")


class Source(NamedTuple):
    """One match on disk."""

    name: str  # its id, unless its files state one
    files: Files
    notes: tuple[str, ...] = ()  # on the files beside it that were passed over

    @property
    def paths(self) -> list[Path]:
        return sorted(path for paths in self.files.values() for path in paths)

    @property
    def lead(self) -> Path:
        """Its main tracking file."""
        return next(self.files[role][0] for role in LEADS if role in self.files)


class _Lead(NamedTuple):
    role: str
    paths: tuple[Path, ...]


def pair(folder: Path, files: Files, wanted: Iterable[Path] | None = None) -> tuple[list[Source], list[str]]:
    """One source for each tracking file. Where matches share a folder, the words in the files' names tell them apart.

    Args:
        folder: It gives its name to a match that has it to itself.
        files: Its files by role.
        wanted: If given, only the matches of these tracking files are put together.

    Returns:
        The matches, and notes on the files that belong to none.
    """
    chosen = None if wanted is None else set(wanted)
    leads, notes = _leads(files, chosen)
    others = {role: paths for role, paths in files.items() if role not in LEADS}
    owners = {path: _owners(role, path, leads) for role, paths in others.items() for path in paths}
    if len(leads) == 1:
        owners |= _only_candidates(leads[0], others, owners)
    if strays := [path for path, own in owners.items() if not own]:
        notes.append(f"{listed(strays)}, whose name is of a match with no tracking here")
    sources = []
    for lead in leads:
        if chosen is not None and not chosen.intersection(lead.paths):
            continue
        own: dict[str, tuple[Path, ...]] = {lead.role: lead.paths}
        for role, paths in others.items():
            if candidates := tuple(path for path in paths if lead in owners[path]):
                own[role] = candidates if role in providers.IN_PARTS else (companion(lead.paths[0], role, candidates),)
                if roles.is_events(role) and len(rivals := owners[own[role][0]]) > 1:
                    raise InputError(
                        f"{own[role][0]}: these events could belong to {listed([each.paths[0] for each in rivals])}; "
                        "keep each match's files in a folder of its own"
                    )
        nameless = [path for role in OWN_FORMAT if role not in own for path in others.get(role, ()) if not _key(path)]
        remarks = [f"{listed(nameless)}, which goes with another tracking file"] if nameless else []
        name = folder.name if len(leads) == 1 else roles.stem_of(lead.paths[0])
        sources.append(Source(name, own, (*remarks, *_unused(lead, own))))
    return sources, notes


def companion(lead: Path, role: str, candidates: Sequence[Path]) -> Path:
    """The file of one role whose name fits `lead` best. If several fit and differ, they are refused."""
    fits = [len(_key(path) & _key(lead)) for path in candidates]
    best = _distinct([path for path, fit in zip(candidates, fits, strict=True) if fit == max(fits)])
    if role == "players":  # results can have the columns of a players table too
        best = [path for path in best if role in roles.words_of(path)] or best
    # Providers often deliver the same file as both JSON and XML.
    twins = role not in OWN_FORMAT and len({roles.stem_of(path) for path in best}) == 1
    if len(best) > 1 and not twins:
        raise InputError(
            f"{lead}: {listed(best)} differ, and each could be its {role.replace('info', 'match.json')}; "
            "keep one, and each match's files in a folder of its own"
        )
    return best[0]


def _distinct(paths: Sequence[Path]) -> list[Path]:
    """Of files with the same content, the one with the shortest name."""
    kept: list[Path] = []
    for path in sorted(paths, key=lambda path: len(path.name)):
        if not any(filecmp.cmp(path, other, shallow=False) for other in kept):
            kept.append(path)
    return kept


def listed(paths: Sequence[Path]) -> str:
    """The first few names, as they would stand in a sentence."""
    names = [path.name for path in paths[:3]] + [f"{len(paths) - 3:,} more"] * (len(paths) > 3)
    return " and ".join(filter(None, [", ".join(names[:-1]), names[-1]]))


def _leads(files: Files, chosen: set[Path] | None) -> tuple[list[_Lead], list[str]]:
    """The tracking files, less copies, and less a provider's where the user has made a `tracking` table of them."""
    leads = [
        _Lead(role, paths)
        for role in LEADS
        if role in files
        for paths in ([files[role]] if role in providers.IN_PARTS else zip(files[role]))
    ]
    named = {lead for lead in leads if chosen is None or chosen.intersection(lead.paths)}
    kept: list[_Lead] = []
    notes = []
    for lead in sorted(leads, key=lambda lead: (lead not in named, len(lead.paths[0].name))):
        path, rivals = lead.paths[0], [each.paths[0] for each in kept if each.role == lead.role]
        copy = next((each for each in rivals if filecmp.cmp(each, path, shallow=False)), None)
        # A provider's file beside its own compressed copy, or a table beside another version of it.
        stem = roles.plain_stem if lead.role == "tracking" else roles.stem_of
        namesake = next((each for each in rivals if stem(each) == stem(path)), None)
        if namesake and not copy and lead.role == "tracking" and lead in named:
            raise InputError(f"{path.parent}: there are {namesake.name} and {path.name}, which differ; keep one")
        if twin := copy or namesake:
            notes.append(f"{path.name}, as {twin.name} is read")
        else:
            kept.append(lead)
    table = next((lead for lead in kept if lead.role == "tracking" and not _key(lead.paths[0])), None)
    if table and len(kept) == 2 and (other := next(lead for lead in kept if lead != table)).role != "tracking":
        read, left = (other, table) if table not in named else (table, other)
        return [read], [*notes, f"{left.paths[0].name}, as {read.paths[0].name} is read"]
    return sorted(kept, key=lambda lead: lead.paths), notes


def _owners(role: str, path: Path, leads: Sequence[_Lead]) -> list[_Lead]:
    """The matches that a file could be of: those whose tracking file has most of its name."""
    several = len(leads) > 1

    def fit(lead: _Lead) -> tuple[int, bool, bool]:
        own, theirs = _key(path, several), _key(lead.paths[0], several)
        return len(own & theirs), _same_maker(role, lead.role), own == theirs and role != "players"

    fits = {lead: fit(lead) for lead in leads if not (_same_maker(role, lead.role) and _at_odds(path, lead.paths[0]))}
    best = max(fits.values(), default=None)
    return list(leads) if role in providers.IN_PARTS else [lead for lead in fits if fits[lead] == best]


def _only_candidates(lead: _Lead, others: Files, owners: dict[Path, list[_Lead]]) -> dict[Path, list[_Lead]]:
    """Beside a lone tracking file, the only file of a role goes with it even if their names carry other ids.

    That holds for a provider's metadata, which its reader checks. Of events or `match.json`, the user must decide.
    """
    unclaimed = {role: paths for role, paths in others.items() if not any(owners[path] for path in paths)}
    has_events = any(roles.is_events(role) for role in others if role not in unclaimed)
    for role, paths in unclaimed.items():
        if role == "info" or (roles.is_events(role) and not has_events):
            raise InputError(
                f"{paths[0]}: its name is of another match than {lead.paths[0].name}; "
                "give it that match's name if they belong together, or else move it"
            )
    metadata = [paths for role, paths in unclaimed.items() if role not in OWN_FORMAT and not roles.is_events(role)]
    return {paths[0]: [lead] for paths in metadata if len(paths) == 1}


def _key(path: Path, counter: bool = False) -> set[str]:
    return set(roles.words_of(path, counter)) - GENERIC


def _same_maker(role: str, lead_role: str) -> bool:
    return role in OWN_FORMAT if lead_role == "tracking" else role.split()[0] == lead_role.split()[0]


def _at_odds(path: Path, lead: Path) -> bool:
    """Whether two names carry different ids of one pattern, as `round3` and `round4` are. Feeds have short numbers."""

    def ids(name: Path) -> dict[str, set[str]]:
        by_pattern = defaultdict(set)
        for word in _key(name):
            if re.search(r"\d", word) and len(word) > 2:
                by_pattern["date" if _DATE.fullmatch(word) else re.sub(r"\d+", "0", word)].add(word.replace("-", ""))
        return by_pattern

    ours, theirs = ids(path), ids(lead)
    common = ours.keys() & theirs.keys()
    return bool(common) and all(ours[pattern].isdisjoint(theirs[pattern]) for pattern in common)


def _unused(lead: _Lead, files: Files) -> list[str]:
    """Notes on the files of a match that no reader will open."""
    events = [role for role in files if roles.is_events(role)]
    notes = []
    if "events" in events and len(events) > 1:
        unread = [files[role][0] for role in events if role != "events"]
        notes.append(f"{listed(unread)}, as the events are read from {files['events'][0].name}")
    loaders = [loader for loader in (*providers.TRACKING, *providers.EVENTS) if loader.lead in files]
    used = {*events, "tracking", "info", *(role for loader in loaders for role in loader.roles)}
    used |= {role for role in files if any(_same_maker(role, each) for each in events)}
    if idle := [files[role][0] for role in files if role not in used and (role, lead.role) != ("players", "tracking")]:
        notes.append(f"{listed(idle)}, which the reader of {lead.paths[0].name} does not use")
    return notes
