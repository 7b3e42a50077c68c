"""Whom each player passes to, free and under pressure."""

import numpy as np
import pandas as pd
from scipy.special import betaincinv

from arm_jax.report.opposition.estimates import (
    DRAW_COUNT,
    MIN_SPELLS,
    PRIOR_CASES,
    PRIOR_SITUATIONS,
    compute_effective_count,
    compute_top_probs,
)
from arm_jax.report.opposition.findings import Finding
from arm_jax.report.selections import Count, format_selection

EVEN_SHARE = 0.1  # of a player's passes, for each of ten team-mates
MIN_REGULAR_FRACTION = 1 / 3
SHOWN_RECEIVERS = 5
_KEYS = {name: name for name in ("team", "player_id", "under_pressure")}
COUNTS = {
    "passes": Count(_KEYS | {"target_id": "receiver_id"}, {"restart": False}),
    "all_passes": Count(_KEYS, {"restart": False, "has_target": True}),
}


def estimate_passing_shares(passes: pd.DataFrame) -> pd.DataFrame:
    """Return each receiver's `share` of a player's passes while both play, with its 95% interval.

    A `regular` receiver is in view for at least `MIN_REGULAR_FRACTION` of the passes. `highest` is his probability of
    being the likeliest of those, and NaN for a passer with under `MIN_SPELLS` passes. `shown` marks the first few
    regular receivers, and always the most frequent one.
    """
    keys = ["player_id", "under_pressure"]
    table = passes.groupby([*keys, "receiver_id"], as_index=False)[["passes", "of", "expected"]].sum()
    expected = (table.expected + PRIOR_SITUATIONS * EVEN_SHARE) / (table.of + PRIOR_SITUATIONS)
    share = (table.passes + PRIOR_CASES * expected) / (table.of + PRIOR_CASES)
    alpha, beta = compute_effective_count(table.of) * share, compute_effective_count(table.of) * (1 - share)
    total, random = table.groupby(keys).passes.transform("sum"), np.random.default_rng(0)
    is_regular, highest = (table.of >= MIN_REGULAR_FRACTION * total).to_numpy(), np.full(len(table), np.nan)
    for rows in table.groupby(keys).indices.values():
        draws = random.beta(alpha[rows], beta[rows], (DRAW_COUNT, len(rows)))
        highest[rows] = compute_top_probs(draws, is_regular[rows])
    highest[total < MIN_SPELLS] = np.nan
    low, high = (betaincinv(alpha, beta, level) for level in (0.025, 0.975))
    table = table.assign(all_passes=total, expected_share=table.pop("expected") / table.of, regular=is_regular)
    table = table.assign(share=share, share_low=low, share_high=high, highest=highest)
    table = table.sort_values([*keys, "share"], ascending=[True, True, False], ignore_index=True)
    regular_rank = table.groupby(keys).regular.cumsum().where(table.regular)
    is_most_frequent = table.passes == table.groupby(keys).passes.transform("max")
    return table.assign(likeliest=regular_rank == 1, shown=(regular_rank <= SHOWN_RECEIVERS) | is_most_frequent)


def describe_passing(passing: pd.DataFrame, labels: pd.Series) -> list[Finding]:
    """Return the passes that are surest to take a large share, free and under pressure."""
    lanes = passing[passing.likeliest & (passing.of >= MIN_SPELLS) & passing.receiver.notna() & passing.highest.notna()]
    return [
        Finding(
            "attack",
            "Their most predictable pass, " + ("under pressure" if lane.under_pressure else "when free"),
            f"{labels[lane.player_id]} to {labels[lane.receiver_id]}",
            f"An estimated {lane.share:.0%} of his passes while both play ({lane.passes} of {lane.of} seen).",
            lane.highest,
            "passing",
            format_selection(**{key: getattr(lane, key) for key in _KEYS}, target_id=lane.receiver_id, restart=False),
            lane.player_id,
        )
        for lane in lanes.sort_values("share_low", ascending=False).groupby("under_pressure").head(1).itertuples()
    ]
