"""A real moment with some players changed, as both models see it before and after."""

import dataclasses
from collections.abc import Collection, Mapping
from typing import Any, NamedTuple

import jax
import numpy as np
import pandas as pd
from jaxtyping import Bool, Float

from arm_jax.core.chunks import select_rows
from arm_jax.core.errors import InputError
from arm_jax.core.match.record import Match, Players
from arm_jax.core.match.repair.names import split_name
from arm_jax.core.plausibility import SPRINT_M_S
from arm_jax.core.reprs import shorten_repr
from arm_jax.data.episodes import MatchScenes, build_match_scenes
from arm_jax.model.trained import Model
from arm_jax.prediction.frames import Prediction
from arm_jax.prediction.matches import convert_to_match_axes, predict_scenes
from arm_jax.value.data.instants import Instants, build_instants
from arm_jax.value.options import build_option_rows, predict_decisions
from arm_jax.value.threat import Threat
from arm_jax.value.trained import ValueModel

NEAR_S = 10.0  # how far from the given time a spell may lie
OFF_PITCH_M = 5.0  # a player may be moved this far over the lines
REMOVED_KEEPER_XY = (55.0, 200.0)
# Letters that Unicode does not decompose into a base letter and an accent.
_PLAIN_LETTERS = str.maketrans("øłđð\N{LATIN SMALL LETTER DOTLESS I}", "olddi") | str.maketrans({"æ": "ae", "þ": "th"})
Vector = tuple[float, float]


class Changes(NamedTuple):
    """What to do to which players, who go by id, name or surname."""

    move: Mapping[str, Vector]
    velocity: Mapping[str, Vector]
    speed_up: Mapping[str, float]
    remove: Collection[str]


@shorten_repr
class Version(NamedTuple):
    """One frame, real or changed. The player axis counts `match.players`."""

    positions: Float[np.ndarray, "player 2"]  # with the side on the ball attacking +x; NaN for the absent
    velocities: Float[np.ndarray, "player 2"]
    prediction: Prediction  # as a row of `predict_frames`
    threat: Threat
    options: pd.DataFrame  # as the rows of `option_table` for one instant


def build_moment_scenes(model: Model, match: Match, period: int, time_s: float) -> MatchScenes:
    """Return the scene nearest that time in the spell nearest it, after the ticks of the spell that lead up to it."""
    spells = match.spells
    distance_s = np.maximum(spells.start_s - time_s, time_s - spells.end_s).clip(0)
    moment = build_match_scenes(match, model.config, spells=(spells.period == period) & (distance_s <= NEAR_S))
    if not len(moment.frame):
        raise InputError(
            f"match {match.id} shows nobody on the ball within {NEAR_S:g} s of {time_s:g} s into period {period}; "
            "pass the seconds since the period began, such as a start_s from the spells table"
        )
    row, rows = (
        np.argmin(abs(match.time_s[moment.frame] - time_s) + 1e3 * distance_s[moment.spell]),
        np.arange(len(moment.frame)),
    )
    return select_rows(
        moment, (rows == row) | ((rows < row) & (moment.spell == moment.spell[row]) & moment.scenes.context.ticks)
    )


def predict_counterfactual(
    model: Model, value: ValueModel, match: Match, moment: MatchScenes, changes: Changes
) -> tuple[Version, Version]:
    """Return the predictions for the last of `build_moment_scenes`, as it was and with `changes`."""
    frame, carrier = moment.frame[-1], match.spells.player[moment.spell[-1]]
    sign = match.attack_sign(frame, match.players.is_home[carrier])
    actual = match.positions[frame] * sign, match.velocities[frame] * sign
    changed = _apply_changes(match, carrier, *actual, changes)
    positions, velocities = np.array(match.positions), np.array(match.velocities)
    positions[frame], velocities[frame] = (vectors * sign for vectors in changed)
    edited = dataclasses.replace(match, positions=positions, velocities=velocities)
    is_opponent = match.players.is_home != match.players.is_home[carrier]
    is_keeper_removed = bool(
        (match.goalkeeper[frame] & is_opponent & (np.isnan(changed[0]) & ~np.isnan(actual[0]))[:, 0]).any()
    )

    def predict_version(match: Match, moment: MatchScenes, players: tuple[np.ndarray, np.ndarray]) -> Version:
        predicted = select_rows(predict_scenes(model, match, moment), slice(-1, None))
        instants = build_instants(
            match, moment.spell[-1:], moment.frame[-1:], match.time_s[moment.frame[-1:]].astype(float)
        )
        instants = _place_removed_keeper(instants, is_keeper_removed and match is edited)
        decision = predict_decisions(model, value, match, instants, predicted)
        prediction, threat = select_rows((convert_to_match_axes(match, predicted).prediction, decision.threat), 0)
        return Version(players[0], players[1], prediction, threat, build_option_rows(match, instants, decision))

    shift = changed[0] - actual[0]
    return predict_version(match, moment, actual), predict_version(
        edited, _edit_last_scene(moment, shift, changed[1] - actual[1], shift[carrier]), changed
    )


def _place_removed_keeper(instants: Instants, is_removed: bool) -> Instants:
    """An absent goalkeeper is assumed to be in his goal, so one who was removed is put far behind the goal line."""
    if is_removed:
        state, slot = instants.state, np.argmax(instants.players[0] < 0)
        state.positions[0, slot], state.defending[0, slot], state.goalkeeper[0, slot] = REMOVED_KEEPER_XY, True, True
    return instants


def describe_player(players: Players, column: int) -> str:
    """Return the player's name, followed by his id if that name is empty or not his alone."""
    name, player_id = players.name[column], players.id[column]
    return name if name and players.name.count(name) == 1 else f"{name} (id {player_id})".lstrip()


def find_player(players: Players, player_key: object, is_visible: Bool[np.ndarray, " player"]) -> int:
    """Return the column of the one visible player with this id, this name, or these words in his name.

    Case, accents and the order of the words do not matter, so a surname is enough if no other visible player has it.
    """
    key, words = str(player_key), _split_words(str(player_key))
    for is_named in (
        [player_id == key for player_id in players.id],
        [name == key for name in players.name],
        [bool(words) and words <= _split_words(name) for name in players.name],
    ):
        if any(is_named):
            break
    columns = np.flatnonzero(is_named & is_visible)
    if len(columns) == 1:
        return int(columns[0])
    cause = "several players" if len(columns) else "no one player who is in view at that moment"
    choices = columns if len(columns) else np.flatnonzero(is_visible)
    names = ", ".join(describe_player(players, column) for column in choices)
    raise InputError(f"{player_key!r} names {cause}; choose from {names}")


def _split_words(name: str) -> frozenset[str]:
    return split_name(name.casefold().translate(_PLAIN_LETTERS))


def _apply_changes(
    match: Match, carrier: int, positions: np.ndarray, velocities: np.ndarray, changes: Changes
) -> tuple[np.ndarray, np.ndarray]:
    """Return the changed positions and velocities."""
    players, is_visible = match.players, np.isfinite(positions[:, 0])
    positions, velocities = positions.copy(), np.nan_to_num(velocities)

    def parse_changes(argument: str, values: Any, shape: tuple[int, ...]) -> dict[int, np.ndarray]:
        try:
            arrays = {player_key: np.asarray(array, np.float32) for player_key, array in values.items()}
        except (AttributeError, TypeError, ValueError):
            arrays = {None: np.full((), np.nan, np.float32)}
        if not all(array.shape == shape and np.isfinite(array).all() for array in arrays.values()):
            raise InputError(f"{argument} is {values!r}; pass {{player: {'(x, y)' if shape else 'factor'}}}")
        return {find_player(players, player_key, is_visible): array for player_key, array in arrays.items()}

    for player, offset in parse_changes("move", changes.move, (2,)).items():
        positions[player] += offset
        if (2 * (abs(positions[player]) - OFF_PITCH_M) > (match.pitch_length, match.pitch_width)).any():
            raise InputError(
                f"that moves {describe_player(players, player)} off the pitch; pass the metres to move him by"
            )
    new_velocities = parse_changes("velocity", changes.velocity, (2,))
    for player, factor in parse_changes("speed_up", changes.speed_up, ()).items():
        new_velocities[player] = factor * new_velocities.get(player, velocities[player])
    for player, velocity in new_velocities.items():
        if (speed := np.hypot(*velocity)) > SPRINT_M_S:
            raise InputError(
                f"{describe_player(players, player)} would run at {speed:.0f} m/s, as nobody can; pass less"
            )
        velocities[player] = velocity
    if carrier in (removed := [find_player(players, player_key, is_visible) for player_key in changes.remove]):
        raise InputError(
            f"{describe_player(players, carrier)} has the ball, so he cannot be removed; choose another moment"
        )
    positions[removed] = np.nan
    return positions, np.where(np.isnan(positions), np.float32("nan"), velocities)


def _edit_last_scene(moment: MatchScenes, shift: np.ndarray, boost: np.ndarray, ball_shift: np.ndarray) -> MatchScenes:
    """Change the last scene alone. A moved player keeps the run that he really made, so he does not seem to sprint."""
    players, context = scenes = jax.tree.map(np.array, moment.scenes)
    columns = moment.columns[-1]
    is_present = players.present[-1] & np.isfinite(shift[columns, 0])
    players.position[-1] += np.nan_to_num(shift[columns])
    players.sped_up[-1] += players.seen_before[-1, :, None] * np.nan_to_num(boost[columns])
    players.velocity[-1] += np.nan_to_num(boost[columns])
    for field in players:
        field[-1, ~is_present] = 0
    context.ball[-1, :, :2] += ball_shift * context.ball_seen[-1, :, :1]
    return moment._replace(scenes=scenes)
