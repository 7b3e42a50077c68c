"""Predictions for a whole match, as arrays and as a table."""

import functools
from typing import Any, NamedTuple

import jax
import numpy as np
import pandas as pd
from jaxtyping import Array, Float, Int

from arm_jax.core.chunks import get_chunk_size, scan_in_chunks
from arm_jax.core.match.record import Match
from arm_jax.core.reprs import shorten_repr
from arm_jax.data.episodes import SLOTS, MatchScenes, SpellMask, build_match_scenes, get_attack_signs
from arm_jax.data.scenes import LOSS, Scenes, get_team_mates
from arm_jax.model.mixture import Mixture
from arm_jax.model.rates import IMPOSSIBLE
from arm_jax.model.trained import Model
from arm_jax.prediction.frames import CHUNK_FRAMES, Prediction, init_recurrent_state, run_network

CHUNKS_PER_THREAD = 16


@shorten_repr
class MatchPrediction(NamedTuple):
    """A prediction for each frame of a match in which a carrier is in view, as NumPy arrays.

    The player axis counts `match.players`, and the movement is at the match's true ends. The fields of the
    `prediction` can also be read directly, as in `result.pass_probs`.
    """

    prediction: Prediction
    frame: Int[np.ndarray, " frame"]  # each row's frame in the match
    spell: Int[np.ndarray, " frame"]  # and its spell

    def __getattr__(self, name: str) -> Any:
        return getattr(self.prediction, name) if name in Prediction._fields else object.__getattribute__(self, name)


class ScenePrediction(NamedTuple):
    """A prediction as the network gives it: for the scenes' slots, and with the attack towards +x."""

    prediction: Prediction
    movement_in_hindsight: Mixture  # for the true wait, which is not known at the frame: only for scoring
    found: MatchScenes


@jax.jit
def predict_chunk(model: Model, state: Array, chunk: tuple[Scenes, Array]) -> tuple[Array, tuple[Prediction, Mixture]]:
    """Return the next state, the predictions of a chunk of scenes, and the movement given their observed waits."""
    scenes, wait_s = chunk
    prediction, predict_movement, state = run_network(model, scenes, state=state)
    return state, (prediction, predict_movement(wait_s))


def predict_scenes(model: Model, match: Match, match_scenes: MatchScenes) -> ScenePrediction:
    """Predict at the given scenes, which must include the earlier ticks of their episodes."""
    wait_s = np.maximum(match.spells.end_s[match_scenes.spell] - match.time_s[match_scenes.frame], 0).astype(np.float32)
    state = jax.device_put(init_recurrent_state(model.config, SLOTS))
    # The state is reset at the start of each episode, so the stretches between such starts can run in parallel.
    size, episodes = get_chunk_size(CHUNK_FRAMES, len(wait_s)), np.flatnonzero(match_scenes.scenes.context.fresh)
    restarts = episodes[np.unique(episodes // (CHUNKS_PER_THREAD * size), return_index=True)[1]]
    step = functools.partial(predict_chunk, model)
    return ScenePrediction(*scan_in_chunks(step, state, (match_scenes.scenes, wait_s), size, restarts), match_scenes)  # type: ignore[call-arg]


def predict_frames(
    model: Model, match: Match, spells: SpellMask | None = None, ticks_only: bool = False
) -> MatchPrediction:
    """Predict at every frame of a match in which a carrier is in view.

    Args:
        model: From `load`.
        match: It must not be interpolated.
        spells: Predict only in these spells.
        ticks_only: Predict only at one frame in each 0.4 s of a spell.

    Returns:
        The whole `Prediction`, with each row's frame and spell. `match.players.name[result.pass_probs[row].argmax()]`
        is the likeliest receiver.
    """
    match_scenes = build_match_scenes(match, model.config, ticks_only, spells)
    return convert_to_match_axes(match, predict_scenes(model, match, match_scenes))


def convert_to_match_axes(match: Match, predicted: ScenePrediction) -> MatchPrediction:
    """Convert a prediction from the scenes' slots and axes to the match's players and true ends."""
    prediction, _, match_scenes = predicted
    rows, slots = np.nonzero(get_team_mates(match_scenes.scenes.players))

    def scatter_slots(values: Any, fill_value: float = 0.0) -> np.ndarray:
        scattered = np.full((*values.shape[:-1], len(match.players)), fill_value, values.dtype)
        scattered[rows, ..., match_scenes.columns[rows, slots]] = values[rows, ..., slots]
        return scattered

    log_rates, movement = prediction.log_rates, prediction.movement
    prediction = prediction._replace(
        pass_probs=scatter_slots(prediction.pass_probs),
        completion_probs=scatter_slots(prediction.completion_probs),
        log_rates=np.concatenate([scatter_slots(log_rates[..., :LOSS], IMPOSSIBLE), log_rates[..., LOSS:]], axis=-1),
        movement=movement._replace(means_m=movement.means_m * get_attack_signs(match, match_scenes)[:, None, None]),
    )
    return MatchPrediction(prediction, match_scenes.frame, match_scenes.spell)


def predict_match(model: Model, match: Match, spells: SpellMask | None = None) -> pd.DataFrame:
    """Predict at every frame of a match in which a carrier is in view, as a table.

    Args:
        model: From `load`.
        match: It must not be interpolated.
        spells: Predict only in these spells.

    Returns:
        A row for each outcome of each frame, with the columns `match`, `period`, `time_s`, `player_id`, `outcome`
        (`pass`, `loss` or `shot`), `receiver_id`, `probability`, `expected_wait_s` and `median_wait_s`.
    """
    match_scenes = build_match_scenes(match, model.config, spells=spells)
    return build_outcome_table(match, predict_scenes(model, match, match_scenes))


def stack_outcome_probs(prediction: Prediction) -> Float[np.ndarray, "frame outcome"]:
    """Return the probabilities of a pass to each player, a loss and a shot, as one array."""
    return np.column_stack([prediction.pass_probs, prediction.loss_prob, prediction.shot_prob])


def build_string_column(choices: tuple[str, ...], indices: Int[np.ndarray, " row"]) -> pd.api.extensions.ExtensionArray:
    """Return the string column `choices[indices]`, with a missing value for the index -1."""
    return pd.Series(choices, dtype=str).array.take(indices, allow_fill=True)


def build_outcome_table(match: Match, predicted: ScenePrediction) -> pd.DataFrame:
    """Return the table of `predict_match`."""
    (prediction, _, match_scenes), padding = predicted, ((0, 0), (0, -LOSS))
    rows, outcomes = np.nonzero(np.pad(get_team_mates(match_scenes.scenes.players), padding, constant_values=True))
    columns = {
        "match": build_string_column((match.id,), np.zeros(len(rows), int)),
        "period": match.period[match_scenes.frame].astype(np.int32)[rows],
        "time_s": match.time_s[match_scenes.frame].astype(np.float64)[rows],
        "player_id": build_string_column(match.players.id, match.spells.player[match_scenes.spell][rows]),
        "outcome": build_string_column(("pass", "loss", "shot"), np.maximum(outcomes - SLOTS + 1, 0)),
        "receiver_id": build_string_column(
            match.players.id, np.pad(match_scenes.columns, padding, constant_values=-1)[rows, outcomes]
        ),
        "probability": stack_outcome_probs(prediction)[rows, outcomes],
        "expected_wait_s": prediction.expected_wait_s[rows],
        "median_wait_s": prediction.median_wait_s[rows],
    }
    return pd.DataFrame(columns, copy=False)
