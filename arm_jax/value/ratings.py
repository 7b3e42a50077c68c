"""Players and teams against what the models expect in their situations, and against their peers (section 4.4)."""

from typing import NamedTuple

import numpy as np
import pandas as pd
from jaxtyping import Float

from arm_jax.model.rates import SHORTEST_S

MIN_SPELLS = 20
MIN_PLAYERS = 5  # with fewer from a source, a table cannot say what is usual there
SPREAD = 0.25  # the prior's scale for true differences between peers, in standard deviations of one spell
MEASURES = {
    "release_speed": "How many seconds sooner than expected the ball was played, for each spell.",
    "offering": "The threat that he offered as a receiver, used or not, in goals for each spell of a team-mate.",
    "turnovers_avoided": "Expected minus observed losses of the ball for each spell, judged 1 s before its end.",
    "surprise": "How many places lower the real receiver stood in the model's ranking than it expected, for each pass.",
    "choice": "How much more his picks were worth than a typical player's, in goals for each spell.",
    "value_added": "Choice and execution together, in goals for each spell.",
    "execution": "How much better his picks turned out than they usually do, in goals for each spell.",
    "retention": "Expected minus observed giveaways for each spell, counting losses, failed passes and clearances.",
    "pressing": "The value that his pressing took from the player on the ball, in goals for each opposing spell.",
}
OFF_BALL = {"offering": ("offered_goals", "team_spells"), "pressing": ("pressing_goals", "opponent_spells")}
PLAYER = ["player_id", "team"]
_ABOUT = [*PLAYER, "period", "source", "role"]


def rate_players(table: pd.DataFrame, min_spells: int = MIN_SPELLS, stints: pd.DataFrame | None = None) -> pd.DataFrame:
    """Rate each player against the others of his role, in data of the same source.

    Args:
        table: Rows of `spell_table`, of one match or many. Pass whole matches, and pick your players afterwards: where
            it holds under `MIN_PLAYERS` players, each is compared with the model's expectation alone.
        min_spells: Leave out the players with fewer spells. They still count as peers. With 0, those who have
            `stints` but no spell are listed too.
        stints: Those of `judge_match` for the same matches, which add the measures and totals off the ball.

    Returns:
        A row for each player, with the paper's Tables 1-3, his totals in goals, and each of `MEASURES`. A measure is
        shrunk, and 0 means like his peers. `_low` and `_high` give its 95% interval, `_raw` his own mean, `_peers`
        theirs, and `_count` his spells.
    """
    table, stints = table[table.identified], None if stints is None else stints[stints.identified]
    label_counts = pd.concat(
        rows.groupby([*PLAYER, "name", "position", "role"], dropna=False).size().sort_values(kind="stable")
        for rows in ([stints, table] if stints is not None and min_spells < 1 else [table])
    )
    labels = label_counts.index.to_frame(index=False).drop_duplicates(PLAYER, keep="last")
    ratings = labels.merge(_rate_groups(table, stints, PLAYER, MIN_PLAYERS), on=PLAYER, how="right")
    return ratings[ratings.spells >= min_spells].reset_index(drop=True)


def rate_teams(table: pd.DataFrame, stints: pd.DataFrame | None = None) -> pd.DataFrame:
    """Rate each team against the others in data of the same source.

    Args:
        table: Rows of `spell_table`, of one match or many.
        stints: As for `rate_players`.

    Returns:
        A row for each team, with the figures of `rate_players`. Those off the ball are for its average player.
    """
    return _rate_groups(table.assign(role=""), None if stints is None else stints.assign(role=""), ["team"], 2)


def build_observations(table: pd.DataFrame, stints: pd.DataFrame | None) -> dict[str, pd.DataFrame]:
    """For each measure, rows of a mean `value` over `count` spells, and the variance of one such spell as `noise`."""
    table = table[table.action != "stoppage"].reset_index(drop=True)
    # A wait of 0 stands for anything under SHORTEST_S, and the expectation counts that time too.
    wait_s = table.wait_s.where(table.wait_s > 0, table.median_wait_s.clip(upper=SHORTEST_S / 2))
    stakes = table.threat_goals + 0.005
    # Each measure's value in each spell, and what its noise there is proportional to.
    on_ball = {
        "turnovers_avoided": (table.late_loss_prob - table.lost, table.late_loss_prob * (1 - table.late_loss_prob)),
        "retention": (table.giveaway_prob - table.gave_away, table.giveaway_prob * (1 - table.giveaway_prob)),
        "surprise": (table.receiver_rank - table.expected_rank, table.expected_rank),
        "release_speed": (table.expected_wait_s - wait_s, table.expected_wait_s),
        **{name: (table[f"{name}_goals"], stakes) for name in ("value_added", "choice", "execution")},
    }
    observations_by_measure, labels = {}, table[_ABOUT]
    for name, (value, noise) in on_ball.items():
        noise = value.var() * noise / noise[value.notna()].mean()
        observations_by_measure[name] = labels.assign(value=value.astype(float), count=1, noise=noise).dropna(
            subset="value"
        )
    for name, (total, count) in OFF_BALL.items():
        if stints is None:
            break
        rows = stints[stints[count] > 0]
        rows = rows[_ABOUT].assign(value=rows[total] / rows[count], count=rows[count]).reset_index(drop=True)
        observations_by_measure[name] = rows.assign(noise=_estimate_stint_variance(rows))
    return {name: observations_by_measure[name] for name in MEASURES if name in observations_by_measure}


def _estimate_stint_variance(rows: pd.DataFrame) -> pd.Series:
    """From how the stints of one player differ, pooled within each role and drawn a little towards the whole."""
    players = [rows[key] for key in PLAYER]
    totals = rows[["count"]].assign(sum=rows.value * rows["count"], stints=1).groupby(players).transform("sum")
    squares, degrees_of_freedom = (
        rows["count"] * (rows.value - totals["sum"] / totals["count"]) ** 2,
        1 - 1 / totals.stints,
    )
    pooled_variance = squares.sum() / degrees_of_freedom.sum() if degrees_of_freedom.any() else np.nan
    return (squares.groupby(rows.role).transform("sum") + pooled_variance) / (
        degrees_of_freedom.groupby(rows.role).transform("sum") + 1
    )


def compare_with_peers(rows: pd.DataFrame, keys: list[str], min_group_count: int, expected: float) -> pd.DataFrame:
    """Each group's `count` of spells and `raw` mean, the mean of its `peers`, and the `variance` of the difference.

    `alone` is the share of its spells for which it has no peers.

    Args:
        rows: One measure's `build_observations`.
        keys: The columns that name a group, which is a player or a team.
        min_group_count: A source must hold this many groups for them to be each other's peers.
        expected: What stands for the peers' mean otherwise, with a wide margin.
    """
    spread = SPREAD * np.sqrt(rows.noise.mean())
    sums = rows.assign(value=rows.value * rows["count"], noise=rows.noise * rows["count"])
    groups = sums.groupby([*keys, "source", "role"])[["count", "value", "noise"]].sum(min_count=1)
    mean, noise = groups.value / groups["count"], groups.noise / groups["count"] ** 2
    weight = 1 / (noise + spread**2 / 4)

    def sum_others(values: pd.Series, *levels: str) -> pd.Series:
        return values.groupby(level=["source", *levels]).transform("sum") - values

    # The others of his role, drawn towards the others of his source by as much as roles turn out to be alike.
    source_weight, role_weight = sum_others(weight), sum_others(weight, "role")
    centre, role_sum = sum_others(weight * mean) / source_weight, sum_others(weight * mean, "role")
    role_gap = (role_sum + weight * mean) / (role_weight + weight) - centre
    between = (role_gap**2).groupby(level="source").transform("mean") + spread**2 / 4
    total = role_weight + 1 / between
    peers = (role_sum + centre / between) / total
    peer_variance = (sum_others(weight**2 * noise, "role") + (1 - role_weight / source_weight) / between) / total**2
    peer_variance += sum_others(weight**2 * noise) / (source_weight * between * total) ** 2
    names = groups.index.to_frame(index=False)
    has_peers = (~names.duplicated([*keys, "source"])).groupby(names.source).transform(
        "sum"
    ).to_numpy() >= min_group_count
    groups["peers"] = groups["count"] * peers.where(has_peers, expected)
    groups["peer_variance"] = groups["count"] * peer_variance.where(has_peers, (2 * spread) ** 2)
    groups["alone"] = groups["count"] * ~has_peers
    pooled = groups.groupby(level=keys).sum(min_count=1)
    means = pooled.div(pooled["count"], axis=0)
    variance = means.noise / pooled["count"] + means.peer_variance
    return means.assign(count=pooled["count"], raw=means.value, variance=variance)[
        ["count", "raw", "peers", "variance", "alone"]
    ]


class ShrunkMeans(NamedTuple):
    value: Float[np.ndarray, " group"]
    low: Float[np.ndarray, " group"]
    high: Float[np.ndarray, " group"]


def shrink(means: Float[np.ndarray, " group"], variances: Float[np.ndarray, " group"], spread: float) -> ShrunkMeans:
    """Pull noisy means towards 0, with 95% intervals. NaN stays NaN.

    True values are taken to be normal around 0. Their standard deviation is unknown too: it has a half-normal prior
    of scale `spread`, and is integrated out, so intervals don't collapse when the groups look alike.
    """
    is_finite = np.isfinite(means) & (variances > 0)
    result = np.full((3, len(means)), np.nan)
    if is_finite.any() and spread > 0:
        mean, noise = means[is_finite], variances[is_finite]
        deviation = spread * (np.arange(200)[:, None] + 0.5) / 40
        precision = 1 / (noise + deviation**2)
        log_likelihood = (np.log(precision) - precision * mean**2).sum(-1, keepdims=True)
        log_weight = (log_likelihood - (deviation / spread) ** 2) / 2
        weight = np.exp(log_weight - log_weight.max())
        weight /= weight.sum()
        shrinkage_weight = deviation**2 * precision
        value = (weight * shrinkage_weight * mean).sum(0)
        error = np.sqrt((weight * (shrinkage_weight * noise + (shrinkage_weight * mean - value) ** 2)).sum(0))
        result[:, is_finite] = value, value - 1.96 * error, value + 1.96 * error
    return ShrunkMeans(*result)


def _rate_groups(
    table: pd.DataFrame, stints: pd.DataFrame | None, keys: list[str], min_group_count: int
) -> pd.DataFrame:
    """The ratings of each group. A spell that the referee ended has no outcome, and is left out."""
    totals = ("value_added_goals", "choice_goals", "execution_goals", "xg")
    ratings = (
        table[table.action != "stoppage"]
        .groupby(keys)
        .agg(
            spells=("spell", "size"),
            passes=("receiver_rank", "count"),
            expected_turnovers=("late_loss_prob", "mean"),
            observed_turnovers=("lost", "mean"),
            mean_receiver_rank=("receiver_rank", "mean"),
            **{name: (name, "sum") for name in totals},
        )
    )
    ratings.insert(4, "turnover_difference", ratings.expected_turnovers - ratings.observed_turnovers)
    if stints is not None:
        off_ball = stints.groupby(keys)[["offered_goals", "presses", "pressing_goals"]].sum()
        ratings = ratings.join(off_ball, how="outer").fillna(dict.fromkeys(("spells", "passes", *totals), 0))
        ratings = ratings.astype({"spells": int, "passes": int})
    for name, rows in build_observations(table, stints).items():
        groups = compare_with_peers(rows, keys, min_group_count, np.nan if name in OFF_BALL else 0.0).reindex(
            ratings.index
        )
        residuals, variances = (groups.raw - groups.peers).to_numpy(float), groups.variance.to_numpy(float)
        spread, is_alone = SPREAD * np.sqrt(rows.noise.mean()), (groups.alone == 1).to_numpy()
        shrunk = np.array(shrink(np.where(is_alone, np.nan, residuals), variances, spread))
        for group in np.flatnonzero(is_alone):  # he learns nothing from whoever else is in the table
            shrunk[:, [group]] = shrink(residuals[[group]], variances[[group]], spread)
        ratings[name], ratings[f"{name}_low"], ratings[f"{name}_high"] = shrunk
        ratings[f"{name}_raw"], ratings[f"{name}_peers"] = groups.raw, groups.peers
        ratings[f"{name}_count"] = groups["count"].fillna(0).astype(int)
    return ratings.reset_index().sort_values("value_added_goals", ascending=False, ignore_index=True)
