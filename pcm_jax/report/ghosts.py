"""The ghost defenders of a match's chances, and who was out of position."""

import pandas as pd

from arm_jax import ValueModel
from arm_jax.core.match.record import Match
from pcm_jax.model.trained import Model
from pcm_jax.trajectory.ghosts import compute_ghost_seconds, summarize_ghost_seconds
from pcm_jax.trajectory.trained import load_shipped_model

# At a chance's most dangerous second, an outfielder is out of position if he is this far from his ghost, and if
# standing there would have taken away this much of the threat, in goals and as a fraction.
MIN_DISTANCE_M, MIN_THREAT_GOALS, MIN_THREAT_FRACTION = 2.0, 0.001, 0.02
MAX_NAMED_DEFENDERS = 2


def predict_chance_ghosts(
    model: Model, value: ValueModel, match: Match, possessions: pd.DataFrame, roster: pd.DataFrame
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Return `build_ghost_table` for the `possessions` that end in a shot, and the seconds behind it.

    A run without a trajectory network uses the shipped one.
    """
    network = load_shipped_model() if model.trajectory is None else model
    seconds = compute_ghost_seconds(network, match, value, possessions.possession[possessions.ending == "shot"])
    table = summarize_ghost_seconds(match, seconds).drop(columns="name")
    table = table.join(roster.set_index("player_id")[["name", "number"]], on="player_id")
    return table.assign(out_of_position=find_out_of_position(table)), seconds


def find_out_of_position(ghosts: pd.DataFrame) -> pd.Series:
    """Return which rows of one match's ghost table name a defender."""
    threshold = (MIN_THREAT_FRACTION * ghosts.peak_threat_goals).clip(lower=MIN_THREAT_GOALS)
    is_eligible = (ghosts.peak_distance_m >= MIN_DISTANCE_M) & (ghosts.peak_threat_conceded_goals >= threshold)
    costs = ghosts.peak_threat_conceded_goals.where(is_eligible & ~ghosts.goalkeeper)
    return costs.groupby(ghosts.possession).rank(method="first", ascending=False) <= MAX_NAMED_DEFENDERS
