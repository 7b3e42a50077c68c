"""The opposition report: one team's build-up, shape, set pieces, runners, weaknesses and passing habits."""

import pandas as pd

from arm_jax.core.drawing.video import VideoClock
from arm_jax.core.match.record import Match
from arm_jax.report.analysis import Models
from arm_jax.report.opposition import areas, open_play, passing, pressing, routines
from arm_jax.report.opposition.estimates import estimate_shares
from arm_jax.report.opposition.findings import build_finding_table, format_shirt_names
from arm_jax.report.selections import Tables, add_counts
from arm_jax.tactics.players import build_minutes_table
from arm_jax.tactics.run_detection import has_continuous_tracking
from arm_jax.tactics.runs import build_run_table
from arm_jax.tactics.set_pieces import WINDOW_S, build_set_piece_table
from arm_jax.tactics.shape import sample_positions

COUNTS = {"passing": passing.COUNTS, "pressing": pressing.COUNTS, "zones": areas.COUNTS}
COUNTS |= open_play.COUNTS | routines.COUNTS
TABLE_NAMES = (*COUNTS, "findings", "positions", "creators", "runs", "set_pieces")
_RUN_DTYPES = {
    **dict.fromkeys(("match", "team", "opponent", "player_id", "name", "run_type"), str),
    **dict.fromkeys(("start_s", "end_s", "value_goals", "x", "y", "end_x", "end_y"), float),
    **{"spell": int, "period": int, "targeted": bool, "received": bool},
}


def collect_events(models: Models, match: Match, timeline: pd.DataFrame, clock: VideoClock, team: str) -> Tables:
    """Return one match's set pieces, and the runs, minutes and positions of `team`, for `scout_team` to pool."""
    labels = timeline[["possession", "fixture", "clock", "outcome"]]
    set_pieces = build_set_piece_table(models.value, match).drop(columns="name")
    set_pieces = set_pieces.join(timeline[["name", "number", *labels]], on="spell")
    # A set piece's clip runs to the end of its possession, but no longer than its shots are counted.
    possession_end_s = set_pieces.possession.map(timeline.groupby("possession").end_s.max())
    end_s = possession_end_s.clip(upper=set_pieces.spell.map(timeline.end_s) + WINDOW_S)
    set_pieces = set_pieces.assign(led_to_shot=set_pieces.shots > 0, end_s=end_s)
    minutes, runs = build_minutes_table(match), pd.DataFrame(columns=list(_RUN_DTYPES)).astype(_RUN_DTYPES)
    if has_runs := has_continuous_tracking(match):
        runs = build_run_table(models.action, match, value=models.value)
    numbers = dict(zip(match.players.id, match.players.number, strict=True))
    runs = runs[runs.team == team].assign(number=lambda rows: rows.player_id.map(numbers)).join(labels, on="spell")
    positions = sample_positions(match, timeline.phase)
    return {
        "set_pieces": clock.stamp_clips(set_pieces),
        "runs": clock.stamp_clips(runs),
        "minutes": minutes[(minutes.team == team) & has_runs],
        "position_samples": positions[positions.team == team],
    }


def scout_team(tables: Tables, team: str) -> Tables:
    """Return the findings on `team`, and the tables behind them, from the pooled `tables` of its matches."""
    timeline, spells, passes, players = (tables[name] for name in ("timeline", "spells", "passes", "players"))
    players = players[players.team == team]
    labels, shirts = format_shirt_names(players), players.set_index("player_id")[["name", "number"]]
    on_ball = timeline[(timeline.team == team) & timeline.identified]
    creators = estimate_shares(on_ball.player_id, on_ball.threat_built_goals).sort_values("share", ascending=False)
    results = open_play.build_open_play_tables(tables, team) | {
        "passing": passing.estimate_passing_shares(passes[passes.team == team]).assign(team=team),
        "pressing": pressing.estimate_pressing_targets(
            spells[(spells.team == team) & spells.rated & spells.identified & ~spells.restart]
        ).assign(team=team),
        "zones": add_counts(areas.build_zone_table(timeline, team), areas.COUNTS, tables),
        "team_set_pieces": routines.summarize_set_pieces(tables, team, labels),
        "runners": routines.summarize_runners(tables, team),
        "creators": creators.reset_index().assign(team=team),
    }
    for name, table in results.items():
        if "player_id" in table:
            results[name] = table.assign(**{column: table.player_id.map(shirts[column]) for column in shirts})
    results["passing"]["receiver"] = results["passing"].receiver_id.map(shirts.name)
    findings = [
        *open_play.describe_open_play(tables | results, labels),
        *routines.describe_set_pieces(results["team_set_pieces"]),
        *routines.describe_runners(results["runners"], labels),
        *areas.describe_zones(results["zones"]),
        *pressing.describe_pressing(results["pressing"], labels),
        *open_play.describe_creator(results["creators"], labels),
        *passing.describe_passing(results["passing"], labels),
    ]
    return results | {"findings": build_finding_table(findings, tables)}
