"""Moments: one spell on the ball, what the model expected during it, and what happened."""

from typing import NamedTuple

import numpy as np
from jaxtyping import Bool, Float

from arm_jax.core.chunks import select_rows
from arm_jax.core.drawing.naming import player_name, stoppage_name
from arm_jax.core.drawing.play import Play, cut_play
from arm_jax.core.errors import InputError
from arm_jax.core.match.record import Action, Match
from arm_jax.core.reprs import shorten_repr
from arm_jax.data.episodes import build_match_scenes
from arm_jax.model.mixture import Mixture
from arm_jax.model.trained import Model
from arm_jax.prediction.frames import WAIT_LEVELS
from arm_jax.prediction.matches import ScenePrediction, convert_to_match_axes, predict_scenes
from arm_jax.value.data.instants import build_instants
from arm_jax.value.options import build_option_rows, predict_decisions
from arm_jax.value.threat import value_or_shipped
from arm_jax.value.trained import ValueModel

STEP_S = 0.4  # a clip shows a fresh expectation this often
FLIGHT_S = 4.0  # after the action, a clip runs to the next touch, but no longer than this
AFTERMATH_S = 1.5  # or this long, if play stops


class Option(NamedTuple):
    """Something that the player on the ball could do, as in `option_table`."""

    outcome: str  # "pass", "carry" or "shot"
    receiver: int  # in the moment's `play`, or -1
    value_goals: float
    best: bool


class Outlook(NamedTuple):
    """What the model expected at one instant. Players are numbered as in the moment's `play`."""

    time_s: float  # since the moment began
    pass_probs: Float[np.ndarray, " player"]
    loss_prob: float
    shot_prob: float
    giveaway_prob: float  # a loss or a failed pass
    wait_s: tuple[float, float, float]  # the 10%, 50% and 90% points of the time until he acts
    place: Mixture  # where he will act, on the turned pitch
    options: tuple[Option, ...] = ()


@shorten_repr
class Moment(NamedTuple):
    """A spell from the first instant at which the model saw it, on a pitch turned so that he attacks +x."""

    play: Play
    carrier: int  # in `play`, as is `receiver`
    receiver: int  # -1 if nobody is named, or he is out of view
    outlooks: tuple[Outlook, ...]
    still_s: float  # the instant that a still picture shows
    action_s: float
    gave_away: bool  # it ended in a loss, a failed pass or a clearance
    outcome: str  # what happened, in words
    action_xy: Float[np.ndarray, " 2"]
    arrival_xy: Float[np.ndarray, " 2"]  # where the ball went; NaN unless he kicked it to a known place

    @property
    def clock(self) -> str:
        return self.play.format_clock(self.still_s)

    def outlook_at(self, time_s: float) -> Outlook:
        """The latest expectation at `time_s`."""
        return self.outlooks[max(sum(outlook.time_s <= time_s + 1e-6 for outlook in self.outlooks) - 1, 0)]


def find_moment(model: Model, match: Match, period: int, time_s: float, *, value: ValueModel | None = None) -> Moment:
    """Find a spell on the ball, for `draw_moment` and `export_moment`.

    Args:
        model: From `load`.
        match: It must not be interpolated.
        period: 1 for the first half.
        time_s: Seconds since the period began.
        value: From `load(model="value")`, to value the options; by default the shipped one.

    Returns:
        The spell at that time, or else the nearest one within 10 s that the model can see.
    """
    spells = match.spells
    distance_s = np.maximum(spells.start_s - time_s, time_s - spells.end_s)
    scenes = build_match_scenes(match, model.config, spells=(spells.period == period) & (distance_s <= 10))
    if not len(scenes.frame):
        raise InputError(
            f"match {match.id} shows nobody on the ball within 10 s of {time_s:g} s into period {period}; "
            "pass the seconds since the period began, such as a start_s from the report's spells table"
        )
    row = np.argmin(np.abs(match.time_s[scenes.frame] - time_s) + 1e3 * distance_s[scenes.spell].clip(0))
    predicted = select_rows(predict_scenes(model, match, scenes), scenes.spell == scenes.spell[row])
    return _build_moment(model, value_or_shipped(value), match, predicted, scenes.frame[row])


def compute_flights(match: Match) -> tuple[Float[np.ndarray, " spell"], Bool[np.ndarray, " spell"]]:
    """How long each spell's replay runs on after the action, and whether play goes on to the next spell."""
    spells = match.spells
    follows = (np.diff(spells.period, append=-1) == 0) & ~spells.interrupted
    flight_s = np.clip(np.roll(spells.start_s, -1) - spells.end_s, 0.3, FLIGHT_S)
    return np.where(follows, flight_s, AFTERMATH_S), follows


def describe_outcome(match: Match, spell: int) -> str:
    """How a spell ended, in a few words."""
    spells = match.spells
    action, receiver = spells.action[spell], spells.receiver[spell]
    if spells.goal[spell] or spells.own_goal[spell]:
        return "Goal" if spells.goal[spell] else "Own goal"
    if action != Action.PASS:
        words = {Action.LOSS: "Lost the ball", Action.SHOT: "Shot", Action.CLEARANCE: "Clearance"}
        return words.get(action, stoppage_name(spells.unseen[spell]))
    named = receiver >= 0 and receiver != spells.player[spell] and match.players.identified[receiver]
    if spells.success[spell]:
        return f"Pass to {player_name(match, receiver)}" if named else "Completed pass"
    return f"Failed pass for {player_name(match, receiver)}" if named else "Failed pass"


def _value_options(
    model: Model, value: ValueModel, match: Match, predicted: ScenePrediction, play: Play
) -> list[tuple[Option, ...]]:
    """Return the legal options at each row of `predicted`."""
    scenes, indices = predicted.found, {match.players.id[column]: index for index, column in enumerate(play.columns)}
    instants = build_instants(match, scenes.spell, scenes.frame, match.time_s[scenes.frame])
    decision = predict_decisions(model, value, match, instants, predicted)
    table = build_option_rows(match, instants, decision, instant=np.arange(len(scenes.frame)))
    return [
        tuple(
            Option(row.outcome, indices.get(row.receiver_id, -1), row.value_goals, row.best)
            for row in table[table.instant == instant].itertuples()
        )
        for instant in range(len(scenes.frame))
    ]


def _build_moment(
    model: Model, value: ValueModel, match: Match, scene_prediction: ScenePrediction, frame: int
) -> Moment:
    """`scene_prediction` covers one spell, and `frame` is that of the still picture."""
    predicted = convert_to_match_axes(match, scene_prediction)
    spells, spell, rows = match.spells, predicted.spell[0], np.arange(len(predicted.spell))
    player, period, start_s = spells.player[spell], spells.period[spell], match.time_s[predicted.frame[rows[0]]]
    home = match.players.is_home[player]
    sign = match.attack_sign(np.asarray(frame), home)
    action_s = max(spells.end_s[spell] - start_s, 0.0)
    flight_s, follows = (each[spell] for each in compute_flights(match))
    play = cut_play(match, period, start_s, action_s + flight_s, home)
    indices = {column: index for index, column in enumerate(play.columns)}

    since_s = match.time_s[predicted.frame[rows]] - start_s
    steps = (np.diff((since_s + 1e-3) // STEP_S, prepend=-1) > 0) | (predicted.frame[rows] == frame)
    prediction = predicted.prediction
    pass_probs = np.asarray(prediction.pass_probs)[:, play.columns]
    levels = [WAIT_LEVELS.index(level) for level in (0.1, 0.5, 0.9)]

    def build_outlook(row: int, time_s: float, options: tuple[Option, ...]) -> Outlook:
        log_weights, means_m, scales_m = (leaf[row] for leaf in prediction.movement)
        soon_s, median_s, late_s = np.asarray(prediction.wait_quantiles_s)[row, levels].tolist()
        return Outlook(
            time_s=float(time_s),
            pass_probs=pass_probs[row],
            loss_prob=float(prediction.loss_prob[row]),
            shot_prob=float(prediction.shot_prob[row]),
            giveaway_prob=float(prediction.giveaway_prob[row]),
            wait_s=(soon_s, median_s, late_s),
            place=Mixture(log_weights, means_m * sign, scales_m),
            options=options,
        )

    options = _value_options(model, value, match, select_rows(scene_prediction, steps), play)
    action_xy = spells.end_xy[spell] * sign
    kicked = spells.action[spell] in (Action.PASS, Action.SHOT, Action.CLEARANCE)
    arrival_xy = play.ball[-1]
    if spells.success[spell] and follows and spells.player[spell + 1] == spells.receiver[spell]:
        first, stop = match.frames_between(period, spells.start_s[spell + 1], spells.end_s[spell + 1])
        received = match.positions[first:stop, spells.receiver[spell]]
        arrival_xy = next((xy * sign for xy in received if np.isfinite(xy[0])), arrival_xy)
    return Moment(
        play=play,
        carrier=indices[player],
        receiver=indices.get(spells.receiver[spell], -1) if spells.receiver[spell] != player else -1,
        outlooks=tuple(map(build_outlook, rows[steps], since_s[steps], options)),
        still_s=float(match.time_s[frame] - start_s),
        action_s=float(action_s),
        gave_away=not spells.success[spell] and spells.action[spell] not in (Action.SHOT, Action.STOPPAGE),
        outcome=describe_outcome(match, spell),
        action_xy=action_xy if np.isfinite(action_xy).all() else play.at(action_s)[0][indices[player]],
        arrival_xy=arrival_xy if kicked else np.full(2, np.nan),
    )
