"""A team's phases of play, its build-up, and its shape with and without the ball."""

import numpy as np
import pandas as pd

from arm_jax.core.pitch import TEAM_SIZE
from arm_jax.report.opposition.estimates import MIN_SPELLS, estimate_shares
from arm_jax.report.opposition.findings import ROLE_KEYS, Finding, format_count, split_roles
from arm_jax.report.selections import Count, Tables, add_counts, format_selection
from arm_jax.tactics.phases import PHASES
from arm_jax.tactics.shape import summarize_positions, summarize_shapes

_SPELL_KINDS: dict[str, dict[str, object]] = {
    "spells": {},
    "giveaways": {"gave_away": True},
    "line_breaks": {"line_break": True},
}
_PASS_KINDS: dict[str, dict[str, object]] = {"passes": {"action": "pass"}, "long_passes": {"long_pass": True}}
_PLAYER_KEYS, _BUILD_UP = {"team": "team", "player_id": "player_id"}, {"phase": "build_up"}
_BLOCK_KEYS, _ORGANISED = {"opponent": "team", "phase": "phase"}, {"organised": True, "set_piece": ""}
COUNTS = {
    "phases": {
        name: Count(ROLE_KEYS | {"phase": "phase"}, where)
        for name, where in (_SPELL_KINDS | {"shots": {"action": "shot"}}).items()
    },
    "build_up": {name: Count(_PLAYER_KEYS, _BUILD_UP | where) for name, where in (_SPELL_KINDS | _PASS_KINDS).items()},
    "build_up_passes": {"passes": Count(_PLAYER_KEYS | {"receiver_id": "receiver_id"}, _BUILD_UP | {"success": True})},
    "shapes": {
        "organised_spells": Count(_BLOCK_KEYS, _ORGANISED),
        "structure_spells": Count(_BLOCK_KEYS | {"defensive_structure": "defensive_structure"}, _ORGANISED),
    },
}
_BLOCK_TOPICS = {"build_up": "Their high block", "create": "Their middle block", "finish": "Their low block"}
_PHASE_WORDS = {
    "build_up": "Against play out from the back",
    "create": "Against settled play in midfield",
    "finish": "Against settled play around their box",
    "direct": "Against long balls",
    "transition": "On the counter-attack",
    "quick_break": "After losing the ball in their own half",
    "set_play": "From set pieces",
    "chaotic": "From loose balls",
    "disruption": "After an opponent's clearance",
}


def build_open_play_tables(tables: Tables, team: str) -> Tables:
    """Return the tables of `COUNTS`, and `positions`."""
    timeline = tables["timeline"]
    build_up = timeline[(timeline.team == team) & (timeline.phase == "build_up") & timeline.identified]
    shares = estimate_shares(build_up.player_id, 1.0).drop(columns="total").sort_values("share", ascending=False)
    passes = build_up[build_up.success & build_up.named]
    results = {
        "phases": pd.concat([_summarize_phases(*role) for role in split_roles(timeline, team)], ignore_index=True),
        "build_up": shares.reset_index().assign(team=team),
        "build_up_passes": passes.value_counts(["team", "player_id", "receiver_id"]).reset_index(name="passes"),
        "shapes": summarize_shapes(timeline[timeline.set_piece == ""], [team]),
    }
    results = {name: add_counts(table, COUNTS[name], tables) for name, table in results.items()}
    results["phases"]["giveaway_rate"] = results["phases"].giveaways / results["phases"].spells
    return results | {"positions": _summarize_positions(tables["position_samples"])}


def _summarize_phases(rows: pd.DataFrame, keys: dict[str, str | None]) -> pd.DataFrame:
    sums = rows[["xg", "threat_built_goals"]].astype(float).groupby(rows.phase).sum().reindex(PHASES, fill_value=0.0)
    xg_shares = estimate_shares(rows.phase, rows.xg, PHASES)[["share", "highest"]].add_prefix("xg_")
    share = rows.phase.value_counts(normalize=True).reindex(PHASES, fill_value=0.0)
    return sums.assign(**keys, share=share, **xg_shares).reset_index()


def _summarize_positions(samples: pd.DataFrame) -> pd.DataFrame:
    build_up = samples[samples.has_ball & (samples.phase == "build_up")].groupby("player_id")[["x", "y"]].median()
    table = summarize_positions(samples).join(build_up.add_prefix("build_up_"), on="player_id")
    rank = (table.with_ball_spells + table.without_ball_spells).rank(method="first", ascending=False)
    return table.assign(regular=rank <= TEAM_SIZE)


def describe_open_play(tables: Tables, labels: pd.Series) -> list[Finding]:
    """Return the findings on the build-up, the phase that concedes most, and the blocks."""
    findings, players, passes = [], tables["build_up"], tables["build_up_passes"]
    for top in players[players.spells >= MIN_SPELLS].head(1).itertuples():
        detail = (
            f"He has {top.share:.0%} of their spells when they play out ({top.spells}), with "
            f"{format_count(top.line_breaks, 'line-breaking pass', 'line-breaking passes')} and "
            f"{format_count(top.giveaways, 'giveaway')}."
        )
        selection = format_selection(team=top.team, player_id=top.player_id, **_BUILD_UP)
        topic, label = "Who they build up through", labels[top.player_id]
        findings.append(Finding("build_up", topic, label, detail, top.highest, "build_up", selection, top.player_id))
    for top in passes[passes.passes > 1].head(1).itertuples():
        sure = estimate_shares(pd.Series(np.repeat(passes.index, passes.passes)), 1.0).highest.iloc[0]
        headline, detail = f"{labels[top.player_id]} to {labels[top.receiver_id]}", f"Completed {top.passes} times."
        conditions = {"team": top.team, "player_id": top.player_id, "receiver_id": top.receiver_id, "success": True}
        topic, selection = "Their commonest pass at the back", format_selection(**conditions, **_BUILD_UP)
        findings.append(Finding("build_up", topic, headline, detail, sure, "build_up", selection, top.player_id))
    phases = tables["phases"]
    for top in phases[(phases.role == "defence") & (phases.xg > 0)].nlargest(1, "xg").itertuples():
        detail = f"{format_count(top.shots, 'shot')} worth {top.xg:.2f} goals, {top.xg_share:.0%} of all they allow."
        topic, selection = (
            "How they concede chances",
            format_selection(opponent=top.team, phase=top.phase, action="shot"),
        )
        headline = _PHASE_WORDS[top.phase]
        findings.append(Finding("conceding", topic, headline, detail, top.xg_highest, "conceding", selection))
    return findings + _describe_blocks(tables["shapes"], tables["timeline"])


def _describe_blocks(shapes: pd.DataFrame, timeline: pd.DataFrame) -> list[Finding]:
    """A structure persists through a possession, so `sure` counts possessions and not spells."""
    findings = []
    for block in shapes[(shapes.defending_spells >= MIN_SPELLS) & shapes.defensive_line_m.notna()].itertuples():
        conditions = {"opponent": block.team, "phase": block.phase, "set_piece": ""}
        headline, sure = f"Last line {block.defensive_line_m:.0f} m from goal", np.nan
        detail = (
            f"{block.defending_length_m:.0f} m long and {block.defending_width_m:.0f} m wide. All teams in these "
            f"matches: {block.defending_length_m_league:.0f} by {block.defending_width_m_league:.0f} m, with the line "
            f"at {block.defensive_line_m_league:.0f} m."
        )
        if block.structure_spells >= MIN_SPELLS and block.defensive_structure:
            conditions |= _ORGANISED
            rows = timeline[(timeline[list(conditions)] == pd.Series(conditions)).all(axis=1)]
            structures = rows.drop_duplicates(["match", "possession", "defensive_structure"]).defensive_structure
            sure = estimate_shares(structures, 1.0).highest[block.defensive_structure]
            conditions["defensive_structure"] = block.defensive_structure
            headline = f"{block.defensive_structure}, {headline.lower()}"
            detail = f"In {block.structure_spells} of {block.organised_spells} settled spells. {detail}"
        topic = _BLOCK_TOPICS[block.phase]
        findings.append(Finding("shape", topic, headline, detail, sure, "shape", format_selection(**conditions)))
    return findings


def describe_creator(players: pd.DataFrame, labels: pd.Series) -> list[Finding]:
    """Return the player of the `creators` table who builds the most threat."""
    ranked = players[players.total > 0].head(2)
    return [
        Finding(
            "attack",
            "Who builds their threat",
            labels[top.player_id],
            f"{top.share:.0%} of the threat that they build with passes and carries."
            + "".join(f" Next: {labels[row.player_id]}, {row.share:.0%}." for row in ranked[1:].itertuples()),
            top.highest,
            "player",
            format_selection(team=top.team, player_id=top.player_id, built_threat=True),
            top.player_id,
        )
        for top in ranked.head(1).itertuples()
    ]
