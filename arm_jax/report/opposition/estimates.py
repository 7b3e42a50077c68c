"""Posterior draws for the thin counts of a few matches.

Each rate starts from what the model expects of anybody in the same situations, weighted as `PRIOR_CASES` cases, and
moves towards the player's own record as that grows.
"""

from typing import Any

import numpy as np
import pandas as pd
from jaxtyping import Bool, Float

DRAW_COUNT = 4000
PRIOR_CASES = 50.0
PRIOR_SITUATIONS = 3.0  # a group's few situations are themselves shrunk towards those of the wider group, by this many
MIN_SPELLS = 8  # for a player to be named in a finding


def compute_effective_count(count: Any) -> Any:
    """Return how many cases an estimate is worth. The model saw the same situations, so it at most doubles `count`."""
    return count + np.minimum(count, PRIOR_CASES) + PRIOR_SITUATIONS


def compute_top_probs(
    draws: Float[np.ndarray, "draw group"], is_eligible: Bool[np.ndarray, " group"] | None = None, top_count: int = 1
) -> Float[np.ndarray, " group"]:
    """Return how often each eligible group is among the `top_count` highest; NaN if too few are eligible to differ."""
    is_eligible = np.ones(draws.shape[1], bool) if is_eligible is None else is_eligible
    ranks = np.argsort(np.argsort(np.where(is_eligible, -draws, np.inf), axis=1), axis=1)
    return np.where(is_eligible & (is_eligible.sum() > top_count), (ranks < top_count).mean(0), np.nan)


def estimate_shares(groups: pd.Series, weights: pd.Series | float, levels: Any = None) -> pd.DataFrame:
    """Split the sum of events' `weights` by their `groups`, of which `levels` are listed; by default all that occur.

    Returns:
        Indexed by group: its `total` and `share`, the share's 95% interval, and its probability of being the
        `highest`. Events are taken to come from a compound Poisson process, and negative weights count as 0.
    """
    clipped = pd.Series(weights, groups.index, float).fillna(0).clip(lower=0)
    moments = pd.DataFrame({"sums": clipped, "squares": clipped**2}).groupby(groups).sum()
    moments = moments if levels is None else moments.reindex(levels, fill_value=0.0)
    sums, squares = moments.to_numpy().T
    # Half an event more in each group, so that having observed none rules nothing out.
    typical = squares.sum() / sums.sum() if sums.sum() > 0 else 1.0
    means, variances = sums + typical / 2, squares + typical**2 / 2
    draws = np.random.default_rng(0).gamma(means**2 / variances, variances / means, (DRAW_COUNT, len(sums)))
    share = sums / (sums.sum() or np.nan)
    low, high = np.quantile(draws / draws.sum(1, keepdims=True), [0.025, 0.975], axis=0).reshape(2, -1)
    columns = {
        "total": sums,
        "share": share,
        "share_low": np.minimum(low, share),
        "share_high": np.maximum(high, share),
    }
    return pd.DataFrame(columns | {"highest": compute_top_probs(draws)}, moments.index)
