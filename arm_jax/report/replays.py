"""The tracks, options and forecasts with which a match's page replays any spell."""

import numpy as np
import pandas as pd

from arm_jax.core.drawing.play import cut_play
from arm_jax.core.match.labels.possessions import find_possessions
from arm_jax.core.match.record import Match
from arm_jax.data.flights import get_named_receivers
from arm_jax.prediction.frames import WAIT_LEVELS
from arm_jax.prediction.matches import ScenePrediction, build_string_column
from arm_jax.report.moments import AFTERMATH_S
from arm_jax.report.packing import Arrays, Json, pack_play
from arm_jax.report.selections import Tables

_OPTION_FIELDS = ("time_s", "kind", "receiver", "probability", "completion", "value_goals", "chosen", "best", "guessed")
_FORECAST_FIELDS = ("time_s", "loss_prob", "shot_prob", "giveaway_prob", "wait_s_low", "wait_s", "wait_s_high")


def build_forecast_table(match: Match, predicted: ScenePrediction) -> pd.DataFrame:
    """Return a row for each instant at which the action model ran. The wait's range holds 80% of its probability."""
    prediction, scenes = predicted.prediction, predicted.found
    pass_probs, is_receiver = np.asarray(prediction.pass_probs), get_named_receivers(match, scenes)
    waits_s = np.asarray(prediction.wait_quantiles_s)[:, [WAIT_LEVELS.index(level) for level in (0.1, 0.5, 0.9)]]
    figures = match.time_s[scenes.frame], prediction.loss_prob, prediction.shot_prob, prediction.giveaway_prob
    likeliest = scenes.columns[np.arange(len(pass_probs)), pass_probs.argmax(axis=1)]
    columns = {
        "match": match.id,
        "spell": scenes.spell,
        **dict(zip(_FORECAST_FIELDS, (*figures, *waits_s.T), strict=True)),
        "likeliest_receiver_id": build_string_column(match.players.id, likeliest),
        "likeliest_receiver_prob": pass_probs.max(axis=1),
        "receiver_prob": np.where(is_receiver.any(axis=1), (pass_probs * is_receiver).sum(axis=1), np.nan),
    }
    return pd.DataFrame(columns)


def pack_replays(match: Match, tables: Tables, predicted: ScenePrediction, arrays: Arrays) -> Json:
    """Add a play for each possession, the options and the forecasts to `arrays`, and return where they lie."""
    timeline, options, possessions = tables["timeline"], tables["options"], find_possessions(match)
    stop_s = np.maximum(timeline.groupby("possession").stop_s.max(), possessions.end_s + AFTERMATH_S)
    spans = zip(possessions.period, possessions.start_s, stop_s - possessions.start_s, possessions.is_home, strict=True)
    options = options.assign(
        kind=options.outcome.map({"pass": 0, "carry": 1, "shot": 2}),
        receiver=options.receiver_id.map({player: column for column, player in enumerate(match.players.id)}),
    )
    prediction, scenes, edges = predicted.prediction, predicted.found, np.arange(len(timeline) + 1)
    movement, players = prediction.movement, scenes.scenes.players
    is_team_mate = players.present & players.attacking & ~players.carrier
    mixture = np.dstack([np.exp(movement.log_weights), movement.means_m, movement.scales_m])
    return {
        "plays": [pack_play(cut_play(match, *span), arrays) for span in spans],
        "options": {
            "fields": _OPTION_FIELDS,
            "rows": arrays.add(options[list(_OPTION_FIELDS)].to_numpy(np.float32, na_value=np.nan)),
            "edges": np.searchsorted(options.spell, edges).tolist(),
        },
        "forecasts": {
            "figures": arrays.add(tables["forecasts"][list(_FORECAST_FIELDS)].to_numpy(np.float32)),
            "receivers": arrays.add(np.where(is_team_mate, scenes.columns, -1).astype(np.int16)),
            "passes": arrays.add(np.asarray(prediction.pass_probs, np.float32)),
            "mixtures": arrays.add(np.round(mixture * 100).clip(-3e4, 3e4).astype(np.int16)),
            "edges": np.searchsorted(scenes.spell, edges).tolist(),
        },
    }
