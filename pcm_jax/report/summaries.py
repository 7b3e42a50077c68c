"""The verdict on each team against generated play, and each player's space, for one match or many."""

import numpy as np
import pandas as pd

from arm_jax.report.builder import concat_tables
from arm_jax.report.selections import Count
from arm_jax.report.summaries import PLAYER, Measure
from pcm_jax.benchmark.summaries import player_summary, team_summary
from pcm_jax.report.replays import select_observed_players

MIN_POSSESSIONS = 10  # for a confidence interval
PLAYER_MOMENT_COUNT = 4  # in which a player gained the most space, and as many in which he lost the most
ROLES = ("attack", "defence")
TEAM_COUNTS = {"possessions": Count({"team": "attacking_team", "opponent": "defending_team"}, {}, "possessions")}
MEASURES = (
    Measure(
        "attack", "Space gained in attack",
        "The value of the space that he held with his team on the ball, beyond what the generated futures gave him.",
        "per 10 possessions", 10, 2,
    ),
    Measure(
        "defence", "Space gained in defence",
        "The same, with the opponent on the ball. A goalkeeper's is mostly what his team-mates leave him.",
        "per 10 possessions", 10, 2,
    ),
)  # fmt: skip
_NO_EVENTS = "No verdict: without event data many shots are missed, so the teams cannot be ranked."
_FEW_POSSESSIONS = "No verdict: too few possessions were judged."


def summarize_teams(possessions: pd.DataFrame, matches: pd.DataFrame) -> pd.DataFrame:
    """Return `team_summary` with the verdict: the total gain's 95% interval, and its `standing` in words.

    Where the data cannot bear a verdict, `withheld` says why, and the standing and the total's interval are empty.
    """
    table = team_summary(possessions)
    is_attack, sides = table.role == "attack", ("team", "opponent")
    attack, defence = (table.team.map(possessions.groupby(side).benchmark_goals.sum()) for side in sides)
    judged = matches[matches.possessions_judged > 0]
    appearances = pd.concat([judged.set_index(side).spells_detected for side in ("home_team", "away_team")])
    match_count, lacks_events = (table.team.map(appearances.groupby(level=0).agg(name)) for name in ("size", "any"))
    reasons = [lacks_events.astype(bool), (table.possessions < MIN_POSSESSIONS).astype(bool)]
    withheld = np.select(reasons, [_NO_EVENTS, _FEW_POSSESSIONS], "")
    total, benchmark_goals = table.total_gain_goals.astype(float), attack.where(is_attack, defence)
    margin = ((table.gain_goals_high - table.gain_goals) * table.possessions).astype(float).where(withheld == "")
    degree = np.select([total.abs() > margin, total.abs() > margin / 2], ["Clearly", "Probably"], "")
    standing = np.where(degree == "", "About typical", np.char.add(degree, np.where(total > 0, " strong", " weak")))
    totals = {"": total, "_low": total - margin, "_high": total + margin}
    return table.assign(
        attacking_team=table.team.where(is_attack),
        defending_team=table.team.mask(is_attack),
        matches=match_count,
        benchmark_goals=benchmark_goals,
        unseen_goals=total.where(is_attack, -total) - (table.xg - table.danger_conceded - benchmark_goals),
        **{f"total_gain_goals{suffix}": values for suffix, values in totals.items()},
        **{f"gain_goals_per_match{suffix}": values / match_count for suffix, values in totals.items()},
        standing=np.where(withheld == "", standing, ""),
        tone=np.where(degree == "", "", np.where(total > 0, "good", "bad")),
        withheld=withheld,
    )


def summarize_players(shares: pd.DataFrame) -> pd.DataFrame:
    """Return `player_summary`, computed for attack and defence in turn, which halves a season's memory."""
    table = concat_tables([player_summary(shares[shares.attacking == side]) for side in (True, False)])
    return table.assign(goalkeeper=table.position == "goalkeeper").sort_values([*PLAYER, "role"], ignore_index=True)


def pivot_players(players: pd.DataFrame) -> pd.DataFrame:
    """Return a row for each player of `summarize_players`, with his relative gain as `attack` and as `defence`."""
    table = players.groupby(PLAYER)[["name", "number"]].last()
    for role in ROLES:
        rows = players[players.role == role].set_index(PLAYER)
        has_interval = rows.possessions >= MIN_POSSESSIONS
        columns = {
            "": rows.relative_gain,
            **{suffix: rows[f"relative_gain{suffix}"].where(has_interval) for suffix in ("_low", "_high")},
            "_peers": rows.gain - rows.relative_gain,
            "_score": rows.relative_score.where(has_interval),
            "_possessions": rows.possessions,
            "_share": rows.control_share,
        }
        table = table.join(pd.DataFrame(columns).add_prefix(role))
    return table.reset_index().sort_values("attack_score", ascending=False, ignore_index=True)


def pivot_matches(player_matches: pd.DataFrame) -> pd.DataFrame:
    """Return a row for each player in each match, with his own mean gain in attack and in defence."""
    keys = ["match", *PLAYER]
    table = player_matches[keys].drop_duplicates()
    for role in ROLES:
        rows = player_matches.loc[player_matches.role == role, [*keys, "gain", "possessions"]]
        rows = rows.rename(columns={"gain": f"{role}_raw", "possessions": f"{role}_possessions"})
        table = table.merge(rows, on=keys, how="left")
    return table


def select_player_moments(shares: pd.DataFrame, possessions: pd.DataFrame) -> pd.DataFrame:
    """Return the possessions in which each player, in view, gained and lost the most space."""
    rows = select_observed_players(shares)[["match", "possession", *PLAYER, "attacking", "gain"]].dropna(subset="gain")
    players = rows.sort_values("gain", ascending=False).groupby(PLAYER)
    gained, lost = players.head(PLAYER_MOMENT_COUNT), players.tail(PLAYER_MOMENT_COUNT)[::-1]
    rows = pd.concat([gained[gained.gain > 0], lost[lost.gain < 0]])
    return rows.merge(possessions[["match", "possession", "clock", "outcome"]], on=["match", "possession"])
