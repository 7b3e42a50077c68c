"""A team's set pieces and its runs off the ball."""

import pandas as pd
from scipy.special import betainc

from arm_jax.report.opposition.estimates import estimate_shares
from arm_jax.report.opposition.findings import ROLE_KEYS, Finding, format_count, split_roles
from arm_jax.report.selections import Count, Tables, add_counts, format_selection
from arm_jax.tactics.tables import MATCH_MINUTES, list_most_common

SET_PIECE_WORDS = {
    "corner": "corners",
    "free_kick": "free kicks",
    "throw_in": "throw-ins",
    "goal_kick": "goal kicks",
    "penalty": "penalties",
}
RUN_WORDS = {
    "behind": "in behind",
    "coming_short": "coming short",
    "cross_receiver": "on to crosses",
    "dropping_off": "dropping off",
    "overlap": "overlapping",
    "underlap": "underlapping",
    "pulling_half_space": "pulling into the half-space",
    "pulling_wide": "pulling wide",
    "run_ahead_of_the_ball": "ahead of the ball",
    "support": "in support",
}
MIN_GOAL_KICKS = 4
_SET_PIECE_KINDS: dict[str, dict[str, object]] = {
    "taken": {},
    "first_contacts_won": {"first_contact_won": True},
    "with_shot": {"led_to_shot": True},
    "short": {"delivery": "short"},
    "long": {"delivery": "long"},
}
_RUN_KINDS = {"runs": {}, "targeted": {"targeted": True}, "received": {"received": True}}
COUNTS = {
    "team_set_pieces": {
        name: Count(ROLE_KEYS | {"set_piece": "set_piece"}, where, "set_pieces")
        for name, where in _SET_PIECE_KINDS.items()
    },
    "runners": {
        name: Count({"team": "team", "player_id": "player_id"}, where, "runs") for name, where in _RUN_KINDS.items()
    },
}


def summarize_set_pieces(tables: Tables, team: str, labels: pd.Series) -> pd.DataFrame:
    """Return a row for each kind of set piece that `team` takes, and for each that it defends."""
    parts, index = [], pd.Index(SET_PIECE_WORDS, name="set_piece")
    for rows, keys in split_roles(tables["set_pieces"], team):
        if keys["role"] == "attack":
            rows = rows.assign(name=rows.player_id.map(labels).fillna(""), target=rows.target_id.map(labels).fillna(""))
        rows = rows.assign(delivery=rows.delivery.str.replace("_", " "))
        shares = estimate_shares(rows.set_piece, rows.xg, index)
        columns = {"takers": "name", "targets": "target", "deliveries": "delivery"}
        texts = {name: _list_counts(rows, column, index) for name, column in columns.items()}
        parts.append(pd.DataFrame(keys | {"xg": shares.total, "highest": shares.highest} | texts, index).reset_index())
    return add_counts(pd.concat(parts, ignore_index=True), COUNTS["team_set_pieces"], tables)


def _list_counts(rows: pd.DataFrame, column: str, index: pd.Index) -> pd.Series:
    """Counts follow a multiplication sign, because a number in brackets is a shirt number on the pages."""
    return list_most_common(rows, ["set_piece"], column, index, template="{} \u00d7{}")


def summarize_runners(tables: Tables, team: str) -> pd.DataFrame:
    """Return a row for each player of `team` who made a run, from the highest total value."""
    runs, minutes = tables["runs"], tables["minutes"].groupby("player_id").minutes.sum()
    groups = runs[runs.player_id.isin(minutes.index)].groupby("player_id")
    table = groups.agg(value_goals=("value_goals", "sum"), run_type=("run_type", lambda types: types.mode().iloc[0]))
    highest = estimate_shares(runs.player_id, runs.value_goals, table.index).highest
    table = table.assign(team=team, minutes=minutes.reindex(table.index), highest=highest)
    table["value_goals_per_90"] = MATCH_MINUTES * table.value_goals / table.minutes.where(table.minutes > 0)
    return add_counts(table.sort_values("value_goals", ascending=False).reset_index(), COUNTS["runners"], tables)


def describe_set_pieces(table: pd.DataFrame) -> list[Finding]:
    """Return how the team takes its goal kicks and corners, and which set pieces bring chances at either end."""
    findings, attack = [], table[table.role == "attack"]
    for row in attack[(attack.set_piece == "goal_kick") & (attack.short + attack.long >= MIN_GOAL_KICKS)].itertuples():
        delivery, fewer, more = "short" if row.short >= row.long else "long", *sorted((row.short, row.long))
        detail, sure = f"{row.short} short and {row.long} long.", betainc(fewer + 0.5, more + 0.5, 0.5)
        detail += f" They go to {row.targets}." * bool(row.targets)
        selection = format_selection("set_pieces", team=row.team, set_piece="goal_kick", delivery=delivery)
        headline = f"Mostly {delivery}" if more > fewer else "As often short as long"
        findings.append(Finding("build_up", "Their goal kicks", headline, detail, sure, "set_pieces", selection))
    for row in attack[(attack.set_piece == "corner") & (attack.taken > 0)].itertuples():
        detail = f"{row.with_shot} of {row.taken} led to a shot."
        detail += f" Delivery: {row.deliveries}." * bool(row.deliveries) + f" Targets: {row.targets}." * bool(
            row.targets
        )
        headline = f"Taken by {row.takers}" if row.takers else format_count(row.taken, "corner")
        selection = format_selection("set_pieces", team=row.team, set_piece="corner")
        findings.append(Finding("set_pieces", "Their corners", headline, detail, float("nan"), "set_pieces", selection))
    for role, side, topic in (
        ("attack", "team", "Their best set pieces"),
        ("defence", "opponent", "Set pieces that hurt them"),
    ):
        for row in table[(table.role == role) & (table.xg > 0)].nlargest(1, "xg").itertuples():
            detail = f"{row.with_shot} of {row.taken} led to a shot within 20 s, worth {row.xg:.2f} goals in all."
            selection = format_selection("set_pieces", **{side: row.team}, set_piece=row.set_piece, led_to_shot=True)
            headline = SET_PIECE_WORDS[row.set_piece].capitalize()
            findings.append(Finding("set_pieces", topic, headline, detail, row.highest, "set_pieces", selection))
    return findings


def describe_runners(runners: pd.DataFrame, labels: pd.Series) -> list[Finding]:
    """Return the two players whose runs were worth most."""
    return [
        Finding(
            "runners",
            "Their next most dangerous runner" if rank else "Their most dangerous runner",
            f"{labels[row.player_id]}, most often {RUN_WORDS[row.run_type]}",
            f"{format_count(row.runs, 'run')} worth {row.value_goals:.2f} goals. "
            f"{row.targeted} were played to, and {row.received} found him.",
            float("nan") if rank else row.highest,
            "runners",
            format_selection("runs", team=row.team, player_id=row.player_id),
            row.player_id,
        )
        for rank, row in enumerate(runners[runners.value_goals > 0].head(2).itertuples())
    ]
