"""What every command tells the user about its data: what was guessed, repaired, dropped or passed over."""

from typing import NamedTuple

import numpy as np

from arm_jax.core.console import print_message
from arm_jax.core.match import Match, MatchData, Matches, open_matches


class Notice(NamedTuple):
    """One thing that reading did to the data."""

    match: str  # empty where it concerns no one match
    kind: str  # "inferred", "repaired", "dropped" or "passed over"
    sentence: str

    def __str__(self) -> str:
        return f"{self.match}: " * bool(self.match) + f"{self.kind}: {self.sentence}"


def open_data(data: MatchData) -> tuple[Matches, list[Notice]]:
    """Open what `--data` names, and print what reading did to it.

    Returns:
        The matches, and the printed notices, for the command's page or `metrics.json`.
    """
    matches = open_matches(data)
    notices = [Notice("", "passed over", sentence) for sentence in matches.notes]
    notices += [Notice(match.id, *note) for match in matches for note in match.notes if note[0] != "read"]
    for notice in notices:
        print_message("".join(letter if letter.isprintable() else " " for letter in str(notice)))
    return matches, notices


def estimated_share(match: Match) -> float:
    """The share of the players' positions that the provider estimated and did not see."""
    present = np.isfinite(match.positions[..., 0])
    return 0.0 if match.observed is None else float((present & ~match.observed).sum() / max(present.sum(), 1))


def caveats(match: Match) -> list[str]:
    """What a reader of scores on this match should know."""
    applies = {
        "`sample` is a demonstration: one match from broadcast video, with about 13 players in view.": (
            match.id == "sample"
        ),
        "Where a match has no events, its spells and possessions are model-labelled from the tracking.": (
            match.spells_detected
        ),
        "Interpolated positions know the next key frame, which flatters forecasts.": match.interpolated,
        "Some positions are the provider's estimates of players off camera.": estimated_share(match) > 0,
    }
    return [sentence for sentence, true in applies.items() if true]
