"""Where a team loses the ball, builds threat and concedes."""

from typing import Any, NamedTuple

import pandas as pd

from arm_jax.report.opposition.estimates import estimate_shares
from arm_jax.report.opposition.findings import ROLE_KEYS, Finding, split_roles
from arm_jax.report.selections import Count, format_selection
from arm_jax.report.zones import OPPOSITE_ZONES, ZONES, build_zone_grid, describe_zone


class ZoneMeasure(NamedTuple):
    """A total that is split over the zones."""

    role: str
    event_column: str  # with `event_value`, which spells of the timeline are its events
    event_value: Any
    weight_column: str


MEASURES = {
    "losses": ZoneMeasure("attack", "gave_away", True, "gave_away"),
    "danger": ZoneMeasure("attack", "gave_away", True, "conceded_goals"),
    "threat": ZoneMeasure("attack", "built_threat", True, "threat_built_goals"),
    "shots": ZoneMeasure("attack", "action", "shot", "xg"),
    "conceded": ZoneMeasure("defence", "built_threat", True, "threat_built_goals"),
    "shots_conceded": ZoneMeasure("defence", "action", "shot", "xg"),
}
_EVENT_KEYS = {measure.event_column: measure.event_column for measure in MEASURES.values()}
COUNTS = {"events": Count(ROLE_KEYS | _EVENT_KEYS | {"zone": "attacking_zone"}, {})}
_FINDINGS = {  # by measure: the section, the view, the topic, and what the share is of
    "conceded": ("conceding", "conceding", "Where opponents hurt them", "the threat that opponents build"),
    "danger": ("conceding", "places", "Where their losses cost most", "the threat that they hand over"),
    "threat": ("attack", "places", "Where their threat comes from", "the threat that they build"),
    "losses": ("attack", "places", "Where they lose the ball most", "their giveaways"),
}


def build_zone_table(timeline: pd.DataFrame, team: str) -> pd.DataFrame:
    """Return each zone's share of each of `MEASURES`. `zone` is named by `team`, `attacking_zone` by the attackers."""
    roles, tables = {keys["role"]: (rows, keys) for rows, keys in split_roles(timeline, team)}, []
    for name, measure in MEASURES.items():
        rows, keys = roles[measure.role]
        events = rows[rows[measure.event_column] == measure.event_value]
        zones = list(ZONES) if measure.role == "attack" else [OPPOSITE_ZONES[zone] for zone in ZONES]
        shares = estimate_shares(events.zone, events[measure.weight_column], zones).reset_index(drop=True)
        table = build_zone_grid().assign(measure=name, **shares, shade=shares.share / shares.share.max(), **keys)
        tables.append(table.assign(attacking_zone=zones, **{measure.event_column: measure.event_value}))
    return pd.concat(tables, ignore_index=True)


def describe_zones(zones: pd.DataFrame) -> list[Finding]:
    """Return the zone with the largest share of each measure that has a finding."""
    findings = []
    for name, (section, view, topic, total_words) in _FINDINGS.items():
        measure, ranked = MEASURES[name], zones[(zones.measure == name) & (zones.total > 0)].nlargest(2, "share")
        for top in ranked.head(1).itertuples():
            detail = f"{top.share:.0%} of {total_words}."
            detail += "".join(f" Next: {row.share:.0%} {describe_zone(row.zone)}." for row in ranked[1:].itertuples())
            side = "team" if measure.role == "attack" else "opponent"
            conditions = {side: top.team, "zone": top.attacking_zone, measure.event_column: measure.event_value}
            headline = describe_zone(top.zone).capitalize()
            findings.append(
                Finding(section, topic, headline, detail, top.highest, view, format_selection(**conditions))
            )
    return findings
