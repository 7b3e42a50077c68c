"""A row for every spell of a match, judged or not: the source of the report's counts and lists."""

import numpy as np
import pandas as pd

from arm_jax.core.drawing.naming import dated_fixture, match_clocks, match_minute, player_name
from arm_jax.core.drawing.video import CLIP_COLUMNS
from arm_jax.core.match.labels.possessions import find_possessions
from arm_jax.core.match.record import Action, Match
from arm_jax.report.moments import compute_flights, describe_outcome
from arm_jax.report.zones import find_zones
from arm_jax.tactics.phases import build_phase_table
from arm_jax.value.data.outcomes import find_giveaways
from arm_jax.value.match_threat import compute_conceded_goals, compute_spell_threat, spell_xg
from arm_jax.value.spells import Judgement
from arm_jax.value.threat import SET_PIECE_NAMES
from arm_jax.value.trained import ValueModel

LONG_PASS_M = 30.0
# The columns that a selection may name, and with them those that describe a selected spell in a list.
KEY_COLUMNS = (
    *("match", "spell", "possession", "period", "team", "opponent", "player_id", "identified", "action", "success"),
    *("goal", "scoring_team", "gave_away", "rated", "restart", "set_piece", "phase", "zone", "under_pressure"),
    *("presser_id", "presser_side", "receiver_id", "target_id", "has_target", "line_break", "long_pass"),
    *("built_threat", "organised", "defensive_structure"),
)
LIST_COLUMNS = (
    *KEY_COLUMNS,
    *("fixture", "clock", "video_clock", "name", "number", "outcome", "x", "y", "end_x", "end_y", "xg"),
    *("conceded_goals", "threat_built_goals", "value_added_goals", *CLIP_COLUMNS),
)
REPLAY_COLUMNS = (
    *LIST_COLUMNS,
    *("judged", "start_s", "end_s", "seen_s", "release_s", "stop_s", "follows", "minute", "video_s", "is_home"),
    *("player", "receiver", "presser", "named", "receiver_guessed", "guessed_receiver_id", "decision"),
    *("action_x", "action_y", "threat_goals", "team_xg", "choice_goals", "execution_goals", "presser_distance_m"),
    "risk_raised",
)
SHAPE_COLUMNS = (
    *("defensive_line_m", "defending_length_m", "defending_width_m", "attacking_length_m", "attacking_width_m"),
)  # fmt: skip
TIMELINE_COLUMNS = (*REPLAY_COLUMNS, *SHAPE_COLUMNS)


def build_timeline(value: ValueModel, match: Match, judgement: Judgement) -> pd.DataFrame:
    """Return every spell's facts, its tactical labels, and the columns of `judgement.spells` where `judged` is true.

    `xg`, `threat_goals` and `conceded_goals` are known for unjudged spells too, so their sums cover the whole match.
    """
    table = _describe_spells(match)
    table = table.join(judgement.spells.set_index("spell").drop(columns=table.columns, errors="ignore"))
    is_judged = table.spell.isin(judgement.spells.spell)
    if not is_judged.all():
        fallbacks = {"xg": spell_xg(value, match), "conceded_goals": compute_conceded_goals(value, match)}
        fallbacks |= {"end_x": table.action_x, "end_y": table.action_y}
        fallbacks |= {} if is_judged.any() else {"threat_goals": compute_spell_threat(value, match).goals}
        table = table.assign(**{name: table[name].where(is_judged, values) for name, values in fallbacks.items()})
    names = pd.Series([player_name(match, column) for column in range(len(match.players))], match.players.id, str)
    presser = names.index.get_indexer(table.presser_id)
    built_goals = (table.groupby("possession").threat_goals.shift(-1) - table.threat_goals).clip(lower=0).fillna(0)
    frame_times_s = pd.Series(match.time_s)
    table = table.assign(
        judged=is_judged,
        rated=is_judged & (table.action != "stoppage"),
        under_pressure=table.under_pressure.eq(True),
        presser=presser,
        presser_name=table.presser_id.map(names[match.players.identified]),
        presser_number=table.presser_id.map(pd.Series(match.players.number, names.index, str)),
        zone=find_zones(table.end_x, table.end_y, match.pitch_length, match.pitch_width),
        threat_built_goals=built_goals,
        built_threat=built_goals > 0,
        team_xg=table.xg.astype(float).groupby(table.team).cumsum(),
        long_pass=(table.action == "pass") & (table.pass_length_m > LONG_PASS_M),
        seen_s=table.frame.map(frame_times_s),
        pass_s=table.pass_frame.map(frame_times_s),
        **_summarize_options(judgement.options),
    )
    return _mark_guessed_receivers(match, table, names)


def _describe_spells(match: Match) -> pd.DataFrame:
    """Return the columns that need neither the action model nor the value model."""
    spells, players, possessions = match.spells, match.players, find_possessions(match)
    phases, (flight_s, follows) = build_phase_table(match), compute_flights(match)
    is_home = players.is_home[spells.player]
    frame = match.frames_between(spells.period, spells.start_s, spells.end_s)[0].clip(max=len(match.time_s) - 1)
    frame -= (match.period[frame] > spells.period) & (frame > 0)
    action_x, action_y = (spells.end_xy * match.attack_sign(frame, is_home)[:, None]).T
    labels = ("match", "spell", "possession", "period", "start_s", "end_s", "team", "opponent", "player_id")
    return phases[[*labels, "phase", "defensive_structure", "organised", *SHAPE_COLUMNS]].assign(
        **{name: getattr(spells, name) for name in ("player", "receiver", "success", "goal")},
        name=np.array([player_name(match, column) for column in range(len(players))])[spells.player],
        number=np.array(players.number)[spells.player],
        identified=players.identified[spells.player],
        is_home=is_home,
        action=np.array([action.name.lower() for action in Action])[spells.action],
        set_piece=np.array(SET_PIECE_NAMES)[spells.set_piece],
        receiver_id=pd.array(players.id, dtype=str).take(spells.receiver, allow_fill=True),
        scoring_team=phases.opponent.where(spells.own_goal, phases.team.where(spells.goal)),
        gave_away=find_giveaways(match),
        line_break=phases.lines_broken > 0,
        named=(spells.receiver >= 0) & (spells.receiver != spells.player) & players.identified[spells.receiver],
        restart=phases.spell.isin(possessions.first_spell[possessions.restart]),
        end_seen=~possessions.unseen[phases.possession],
        fixture=dated_fixture(match),
        clock=match_clocks(spells.period, spells.start_s, match.half_minutes),
        minute=[match_minute(*time, match.half_minutes) for time in zip(spells.period, spells.start_s, strict=True)],
        outcome=[describe_outcome(match, spell) for spell in range(len(spells))],
        stop_s=spells.end_s + flight_s,
        follows=follows,
        action_x=action_x,
        action_y=action_y,
    )


def _summarize_options(options: pd.DataFrame) -> dict[str, pd.Series]:
    """Return by spell: a typical giveaway's cost, the pass's target, and the choice least like the typical one."""
    plays = options[options.outcome != "shot"]
    failure_probs = plays.probability * (1 - plays.completion)
    costs = (failure_probs * (plays.risk_goals + plays.second_ball_goals)).groupby(plays.spell).sum()
    typical = (options.probability * options.value_goals).groupby([options.spell, options.time_s]).transform("sum")
    advantage = options.value_goals - typical
    is_tackle = options.at_release & (options.outcome == "carry")
    is_rated = ~is_tackle & ~(options.best & (advantage < 0))
    choices = options.assign(gap=advantage.abs() * is_rated)[options.chosen]
    decisive = choices.sort_values("gap").drop_duplicates("spell", keep="last").set_index("spell")
    return {
        "at_stake_goals": costs / failure_probs.groupby(plays.spell).sum().clip(lower=1e-9),
        "target_id": choices[choices.at_release].set_index("spell").receiver_id,
        "decision_s": decisive.time_s,
        "decision": decisive.outcome,
    }


def _mark_guessed_receivers(match: Match, table: pd.DataFrame, names: pd.Series) -> pd.DataFrame:
    """A failed pass's receiver is a guess unless events name him and the ball's path agrees with them."""
    receiver_id = table.target_id.fillna(table.receiver_id.where(table.named))
    is_stated = (table.receiver >= 0) & table.target_clear.ne(False) & (not match.spells_detected)
    is_guessed = (table.action == "pass") & ~table.success & receiver_id.notna() & ~is_stated
    name = receiver_id.map(names[match.players.identified]).astype(str)
    is_reworded = is_guessed & name.notna() & table.scoring_team.isna()
    return table.assign(
        has_target=table.target_id.notna(),
        receiver_guessed=is_guessed,
        guessed_receiver_id=receiver_id.where(is_guessed),
        outcome=table.outcome.mask(is_reworded, "Failed pass, probably for " + name),
    )
