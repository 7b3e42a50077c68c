"""What a report concludes about a team."""

from typing import NamedTuple

import pandas as pd

from arm_jax.report.selections import Tables, select_moments

SECTIONS = ("build_up", "shape", "set_pieces", "runners", "conceding", "pressing", "attack")
# A row of a table by `role` describes the team on the ball, or its opponents. Its other key is null.
ROLE_KEYS = {"team": "attacking_team", "opponent": "defending_team"}


class Finding(NamedTuple):
    """A card on the first screen of an opposition report."""

    section: str  # one of `SECTIONS`
    topic: str
    headline: str
    detail: str
    sure: float  # the probability that it would stand with far more matches like these; NaN for a plain description
    view: str  # which holds the evidence
    selection: str  # its moments
    player_id: str = ""


def build_finding_table(findings: list[Finding], sources: Tables) -> pd.DataFrame:
    """Return the findings in the order of `SECTIONS`, each with its number of `moments`. One with none is dropped."""
    table = pd.DataFrame(sorted(findings, key=lambda finding: SECTIONS.index(finding.section)), columns=Finding._fields)
    table["moments"] = [len(select_moments(sources, selection)) for selection in table.selection]
    return table[table.moments > 0].astype({"topic": str, "headline": str, "sure": float}).reset_index(drop=True)


def split_roles(rows: pd.DataFrame, team: str) -> list[tuple[pd.DataFrame, dict[str, str | None]]]:
    """Return the rows of `team` and those of its opponents, each with the key columns of a table by `role`."""
    return [
        (rows[rows.team == team], {"team": team, "role": "attack", "attacking_team": team, "defending_team": None}),
        (
            rows[rows.opponent == team],
            {"team": team, "role": "defence", "attacking_team": None, "defending_team": team},
        ),
    ]


def format_shirt_names(players: pd.DataFrame) -> pd.Series:
    """Return each player's name with his shirt number, by `player_id`."""
    has_number = (players.number != "") & (players.name != "No. " + players.number)
    return players.name.mask(has_number, players.name + " (" + players.number + ")").set_axis(players.player_id)


def format_count(count: int, noun: str, plural: str = "") -> str:
    """Return, for example, `1 shot` or `3 shots`."""
    return f"{count:,} {noun if count == 1 else plural or noun + 's'}"
