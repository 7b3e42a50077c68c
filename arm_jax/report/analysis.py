"""Running the models on one match, each once, and the interface through which generated play joins the report."""

import dataclasses
import functools
from pathlib import Path
from typing import NamedTuple, Protocol

import numpy as np
import pandas as pd

from arm_jax.core.drawing.naming import player_name
from arm_jax.core.drawing.video import VideoClock
from arm_jax.core.errors import InputError
from arm_jax.core.match.record import Action, Match
from arm_jax.core.training.runs import Run, load_run
from arm_jax.core.training.split import Split
from arm_jax.model import SHIPPED
from arm_jax.model.trained import Model, build_model
from arm_jax.prediction.matches import ScenePrediction
from arm_jax.report.lists import select_spell_moments
from arm_jax.report.packing import Arrays, Json
from arm_jax.report.replays import build_forecast_table
from arm_jax.report.selections import Tables
from arm_jax.report.summaries import PLAYER, summarize_passes
from arm_jax.report.timeline import TIMELINE_COLUMNS, build_timeline
from arm_jax.report.watchlists import build_goal_table
from arm_jax.value.data.receivers import load_receiver_run
from arm_jax.value.roles import player_roles
from arm_jax.value.spells import Judgement, judge_predictions, predict_spells
from arm_jax.value.trained import ValueModel, value_model_of

Limits = list[tuple[str, str]]  # a topic and its sentences
_INTERNAL_COLUMNS = [
    *("player", "receiver", "presser", "frame", "late_frame", "pass_frame", "release_frame", "named", "judged"),
    *("seen_s", "pass_s", "decision", "decision_s", "stop_s", "follows", "action_x", "action_y"),
]


class NothingToJudge(InputError):
    """A match holds no play that the models can judge. Among several matches, it is skipped."""


class Models(NamedTuple):
    """The networks of `arm_jax` that a report runs."""

    action: Model
    receiver: Model
    value: ValueModel
    runs: tuple[Run, ...]  # of those three


class GeneratedMatch(NamedTuple):
    """What generated play adds to one match."""

    tables: Tables  # rows that can be pooled over matches
    replay_data: Json
    facts: Json  # more columns for the match's row of `matches`
    match: Match  # as it is drawn, with the players off camera estimated


class Extension(Protocol):
    """The tables and views of generated play, which `pcm_jax.report` implements."""

    assets: Path
    table_names: tuple[str, ...]  # all that it may write
    match_table_names: tuple[str, ...]  # those that are not pooled over matches
    runs: tuple[Run, ...]  # the first is named on the pages
    credit: str

    def analyze_match(
        self, value: ValueModel, match: Match, tables: Tables, clock: VideoClock, arrays: Arrays
    ) -> GeneratedMatch:
        """Judge the possessions of `match`. `arrays` receives the replays, and `tables["spells"]` the verdicts."""

    def summarize(self, rows: Tables, tables: Tables, is_index: bool) -> Tables:
        """Return the tables to write, from the `rows` of one or many matches and the report's other `tables`."""

    def build_page_data(self, generated: Tables, matches: pd.DataFrame, page: str, team: str | None) -> Json:
        """Return `DATA.generated` for a `page` of the kind `match`, `season` or `opposition`."""

    def describe_limits(self, generated: Tables, matches: pd.DataFrame) -> Limits:
        """Return what the data could not support."""


def load_models(action_run: str, value_run: str) -> Models:
    """Load the given runs, each a directory or `pretrained`."""
    action, receiver = load_run(action_run, "arm", SHIPPED), load_receiver_run(action_run)
    value = load_run(value_run, "value", SHIPPED)
    return Models(build_model(action), build_model(receiver), value_model_of(value), (action, receiver, value))


def merge_splits(runs: tuple[Run, ...]) -> Split:
    """Return a split that has seen every match that any of `runs` has."""
    return functools.reduce(Split.after, (run.recipe.split for run in runs))


def build_roster(match: Match) -> pd.DataFrame:
    """Return a row for each identified player who is tracked or has the ball, with his role in this match."""
    players, columns = match.players, np.arange(len(match.players))
    tracked_fraction = np.isfinite(match.positions[..., 0]).mean(axis=0)
    table = {
        "match": match.id,
        "team": np.where(players.is_home, match.home, match.away),
        "player_id": players.id,
        "name": [player_name(match, column) for column in columns],
        "number": players.number,
        "role": player_roles(match),
        "tracked_fraction": tracked_fraction,
    }
    return pd.DataFrame(table)[players.identified & ((tracked_fraction > 0) | np.isin(columns, match.spells.player))]


def unify_roles(roster: pd.DataFrame) -> pd.DataFrame:
    """Give each player of `roster` one role in all its matches: that in which he played longest."""
    totals = roster.groupby([*PLAYER, "role"], as_index=False).tracked_fraction.sum()
    roles = totals.sort_values("tracked_fraction", kind="stable").drop_duplicates(PLAYER, keep="last")
    return roster.drop(columns=["role", "tracked_fraction"]).merge(roles[[*PLAYER, "role"]], on=PLAYER)


def apply_roles(table: pd.DataFrame, roster: pd.DataFrame, column: str = "role") -> pd.DataFrame:
    """Replace `column` by the roles of one match's `roster`. Unidentified players keep theirs."""
    roles = table.player_id.map(roster.set_index("player_id").role)
    return table.assign(**{column: roles.fillna(table[column]).astype(str)})


def analyze_match(
    models: Models, match: Match, roster: pd.DataFrame, clock: VideoClock
) -> tuple[Tables, ScenePrediction]:
    """Return the tables of one match that can be pooled with another's, and the action model's forecasts."""
    predicted, judgement = _judge_spells(models, match)
    judgement = judgement._replace(spells=apply_roles(judgement.spells, roster))
    timeline = clock.stamp_clips(build_timeline(models.value, match, judgement))
    spells = timeline[timeline.judged].astype(judgement.spells.dtypes.to_dict())
    options = judgement.options
    is_guessed = options.spell.map(timeline.receiver_guessed) & options.chosen & (options.outcome == "pass")
    tables = {
        "timeline": timeline[list(TIMELINE_COLUMNS)],
        "spells": spells.drop(columns=_INTERNAL_COLUMNS),
        "moments": select_spell_moments(timeline, clock).drop(columns=_INTERNAL_COLUMNS),
        "options": clock.stamp(options.assign(guessed=is_guessed.astype(bool)), "time_s"),
        "forecasts": build_forecast_table(match, predicted),
        "passes": summarize_passes(timeline, options),
        "stints": clock.stamp(apply_roles(judgement.stints, roster)),
        "goals": clock.stamp(build_goal_table(match)),
        "roster": roster,
    }
    return tables, predicted


def _judge_spells(models: Models, match: Match) -> tuple[ScenePrediction, Judgement]:
    """Interpolated positions leak the next action, so none of such a match's spells is judged."""
    spell_mask = np.zeros(len(match.spells), bool) if match.interpolated else None
    match = dataclasses.replace(match, interpolated=False) if match.interpolated else match
    predicted = predict_spells(models.action, match, spell_mask)
    actions = match.spells.action[predicted.found.spell] if spell_mask is None else match.spells.action
    if (actions == Action.STOPPAGE).all():
        raise NothingToJudge(
            f"match {match.id}: nobody is seen to pass, shoot or lose the ball, so there is nothing to report; "
            "pass tracking that holds the ball and the players, or add events"
        )
    return predicted, judge_predictions(models.action, models.value, match, predicted, models.receiver)
