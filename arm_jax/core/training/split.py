"""Training, validation and test splits, by match or by blocks of time."""

import dataclasses
from collections.abc import Sequence
from typing import Any, Literal, NamedTuple

import numpy as np

from arm_jax.core.errors import InputError
from arm_jax.core.match.fingerprint import PREFIX, Summary, clock_shifts, same_fixture, same_match, summarise
from arm_jax.core.match.labels.possessions import find_possessions
from arm_jax.core.match.record import Match, clock_s
from arm_jax.core.match.sources import MatchData, list_matches
from arm_jax.core.training import format_1

Part = Literal["train", "validation", "test"]
BLOCK_S = 120.0
# The parts of ten blocks in a row. The shipped weights rely on `sample`'s test blocks staying where they are.
BLOCK_PARTS = ("train", "train", "test", "train", "validation", "train", "train", "test", "train", "train")


class Share(NamedTuple):
    """One match's assignment in a split: from each of `starts_s`, on `clock_s`'s axis, it belongs to that part."""

    match: str
    fixture: str  # teams and date, where the source gave them
    fingerprint: str
    starts_s: tuple[float, ...]
    parts: tuple[str, ...]

    @property
    def summary(self) -> Summary:
        return Summary(self.match, self.fixture, self.fingerprint)

    def blocks_at(self, match: Match, period: np.ndarray, time_s: np.ndarray) -> np.ndarray | None:
        """Each moment's index in `parts`, or None if `match` is another match."""
        if self.fingerprint.startswith(PREFIX):
            shifts = clock_shifts(summarise(match).fingerprint, self.fingerprint)
            is_same_match = same_match(match, self.summary)
        else:
            shifts = format_1.clock_shifts(match, self.fingerprint)
            is_same_match = bool(shifts) or same_fixture(match, self.summary)
        if not is_same_match:
            return None
        shift_s = np.zeros(len(time_s))
        for shifted, seconds in shifts.items():
            shift_s[period == shifted] = seconds
        block = np.searchsorted(self.starts_s, clock_s(period, time_s) + shift_s, side="right") - 1
        return np.maximum(block, 0)


@dataclasses.dataclass(frozen=True)
class Split:
    """Matches are known by their content and by their teams and date, so a copy or a clip keeps its part.

    "test" means never trained or validated on, so all of a match that the split does not know is "test".
    """

    shares: tuple[Share, ...] = ()
    inherited: tuple[Share, ...] = ()  # those of the runs that the weights started from

    def __repr__(self) -> str:
        return f"Split({self.describe()})"

    def holds(self, match: Match, part: Part, period: np.ndarray, time_s: np.ndarray) -> np.ndarray:
        """Whether each moment lies in `part`. A possession that spans two parts lies in neither."""
        possessions = find_possessions(match)
        outside = np.append(0, np.cumsum(~self._inside(match, part, match.period, match.time_s)))
        first, stop = match.frames_between(possessions.period, possessions.start_s, possessions.end_s)
        is_straddling = outside[stop] > outside[first]
        starts = np.sort(clock_s(possessions.period, possessions.start_s)[is_straddling])
        ends = np.sort(clock_s(possessions.period, possessions.end_s)[is_straddling])
        clock = clock_s(period, time_s)
        is_intact = np.searchsorted(starts, clock, side="right") == np.searchsorted(ends, clock)
        return self._inside(match, part, period, time_s) & is_intact

    def frames(self, match: Match, part: Part) -> np.ndarray:
        """A mask of the frames in `part`."""
        return self.holds(match, part, match.period, match.time_s)

    def spells(self, match: Match, part: Part) -> np.ndarray:
        """A mask of the spells in `part`."""
        return self.holds(match, part, match.spells.period, match.spells.start_s)

    def has_seen(self, match: Match) -> bool:
        """Whether the weights were trained or validated on any of the match."""
        return not self._inside(match, "test", match.period, match.time_s).all()

    def after(self, parent: "Split") -> "Split":
        """This split for a run that starts from, or takes labels from, the weights of `parent`'s run."""
        return Split(self.shares, self.inherited + parent.shares + parent.inherited)

    def describe(self) -> str:
        """A line that names the matches of each part."""
        groups: dict[str, list[str]] = {}
        for share in self.shares:
            groups.setdefault(share.parts[0] if len(share.parts) == 1 else "by blocks of time", []).append(share.match)
        return "; ".join(f"{part}: {', '.join(ids)}" for part, ids in groups.items())

    def to_json(self) -> dict[str, Any]:
        return {name: [share._asdict() for share in getattr(self, name)] for name in ("shares", "inherited")}

    @classmethod
    def from_json(cls, stored: dict[str, Any]) -> "Split":
        def share(fields: dict[str, Any]) -> Share:
            return Share(**{**fields, "starts_s": tuple(fields["starts_s"]), "parts": tuple(fields["parts"])})

        return cls(tuple(map(share, stored["shares"])), tuple(map(share, stored["inherited"])))

    def _inside(self, match: Match, part: Part, period: np.ndarray, time_s: np.ndarray) -> np.ndarray:
        shares = self.shares + self.inherited if part == "test" else self.shares
        block_indices = ((share, share.blocks_at(match, period, time_s)) for share in shares)
        masks = [(np.array(share.parts) == part)[blocks] for share, blocks in block_indices if blocks is not None]
        return np.all(masks, axis=0) if masks else np.full(len(time_s), part == "test")


def make_split(matches: MatchData, test: Sequence[str] = (), validation: Sequence[str] = ()) -> Split:
    """Split several matches by match, and a single one, or `sample`, into blocks of time.

    Args:
        matches: All the data. Recordings of one match stay together.
        test: The ids of the matches to hold out. The default is the last fifth by id.
        validation: The ids of the matches to validate on. The default is the last tenth of the others.

    Returns:
        The split, which a run stores.
    """
    groups = _group_recordings(list_matches(matches))
    test, validation = ([ids] if isinstance(ids, str) else ids for ids in (test, validation))
    group_of = {share.match: index for index, group in enumerate(groups) for share in group}
    for flag, ids in {"--test": test, "--validation": validation}.items():
        if unknown := sorted(set(ids) - set(group_of)):
            raise InputError(
                f"{flag} names {', '.join(unknown)}, which --data lacks; choose from {', '.join(group_of)}"
            )
    test_groups, validation_groups = ({group_of[name] for name in ids} for ids in (test, validation))
    if test_groups & validation_groups:
        raise InputError("--test and --validation name the same match; give each match one part")
    whole_groups = [index for index, group in enumerate(groups) if all(share.match != "sample" for share in group)]
    if not test_groups and len(candidates := [index for index in whole_groups if index not in validation_groups]) > 1:
        test_groups = set(candidates[-max(1, round(len(whole_groups) / 5)) :])
    block_groups = {
        index for index in range(len(groups)) if not (test_groups or validation_groups) or index not in whole_groups
    }
    return _assign_parts(groups, test_groups, block_groups - validation_groups, validation_groups)


def make_fold_splits(matches: Sequence[Match], folds: int) -> list[Split]:
    """Make the splits of a cross-validation.

    Args:
        matches: All the data. With them sorted by id, match i is tested in fold i mod `folds`.
        folds: How many splits to make.

    Returns:
        One split for each fold.
    """
    groups = _group_recordings(matches)
    if not 2 <= folds <= len(groups):
        raise InputError(
            f"--folds is {folds} and --data holds {len(groups)} different match(es); "
            "pass at least 2 folds and a match for each"
        )
    return [_assign_parts(groups, set(range(fold, len(groups), folds)), set(), set()) for fold in range(folds)]


def _group_recordings(matches: Sequence[Match]) -> list[list[Share]]:
    """For each different match, sorted by id, a share in blocks for each of its recordings, the longest first."""
    groups: list[list[Share]] = []
    for share in sorted(map(_make_block_share, matches), key=lambda share: -len(share.fingerprint)):
        duplicates = (group for group in groups if any(same_match(share.summary, other.summary) for other in group))
        if (group := next(duplicates, None)) is None:
            groups.append([share])
        else:
            group.append(share)
    return sorted(groups, key=lambda group: min(share.match for share in group))


def _make_block_share(match: Match) -> Share:
    clock = match.clock_s
    spans = [clock[match.period == period][[0, -1]] for period in np.unique(match.period)]
    block_s = min(BLOCK_S, max(sum(end - start for start, end in spans) / len(BLOCK_PARTS), 1.0))
    starts = [float(s) for start, end in spans for s in np.arange(start, end + 1e-6, block_s)]
    parts = tuple(BLOCK_PARTS[index % len(BLOCK_PARTS)] for index in range(len(starts)))
    return Share(*summarise(match), tuple(starts), parts)


def _assign_parts(
    groups: list[list[Share]], test_groups: set[int], block_groups: set[int], validation_groups: set[int]
) -> Split:
    """Without `validation_groups`, validate on the last tenth of the non-test groups, or on blocks if under 3."""
    remaining = [index for index in range(len(groups)) if index not in test_groups | block_groups | validation_groups]
    if not remaining and not block_groups - test_groups:
        raise InputError("--test and --validation hold out every match; leave at least one to train on")
    validation = validation_groups or remaining[-max(1, round(len(remaining) / 10)) :]

    def assign_group(index: int, group: list[Share]) -> list[Share]:
        longest = group[0]  # the others find their blocks on its clock
        if index in block_groups - test_groups:
            return [longest]
        if index in remaining and len(remaining) < 3 and not validation_groups:
            return [longest._replace(parts=tuple("train" if part == "test" else part for part in longest.parts))]
        part = "test" if index in test_groups else "validation" if index in validation else "train"
        return [share._replace(starts_s=(0.0,), parts=(part,)) for share in group]

    return Split(tuple(share for index, group in enumerate(groups) for share in assign_group(index, group)))
