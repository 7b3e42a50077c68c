"""Whom to press, where, and from which side."""

import numpy as np
import pandas as pd
from jaxtyping import Float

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
from arm_jax.report.zones import describe_zone

MIN_PART_SPELLS = 3  # for a side or a zone to be shaded or named
TARGET_COUNT = 3
SIDE_WORDS = {"front": "from the front", "behind": "from behind", "left": "from his left", "right": "from his right"}
_KEYS = {name: name for name in ("team", "player_id", "under_pressure", "presser_side", "zone")}
_OPEN_PLAY = {"rated": True, "restart": False}
COUNTS = {"spells": Count(_KEYS, _OPEN_PLAY), "giveaways": Count(_KEYS, _OPEN_PLAY | {"gave_away": True})}


def estimate_pressing_targets(spells: pd.DataFrame) -> pd.DataFrame:
    """Return how often each player gives the ball away in `spells`, and what that is worth to the pressing side.

    A row's `split` is `pressed` or `free` for a player, or `side` or `zone` for a `part` of his spells under pressure.
    `rate` is his probability of a giveaway, and `worth_goals` the threat that he hands over in 100 spells. `sure` is
    the probability that he is among the `TARGET_COUNT` outfield players most worth pressing, or that the part is his
    weakest. `shade` is a part's figure over that of his `weakest`, and NaN for a part with few spells.
    """
    pressed, tables = spells[spells.under_pressure], []
    goalkeepers = spells.player_id[spells.role == "goalkeeper"]
    for split, rows in (("pressed", pressed), ("free", spells[~spells.under_pressure])):
        table, _, worth = _estimate_rates(rows, "player_id")
        is_eligible = ((table.spells >= MIN_SPELLS) & ~table.part.isin(goalkeepers)).to_numpy() & (split == "pressed")
        sure = compute_top_probs(worth, is_eligible, TARGET_COUNT)
        tables.append(table.assign(player_id=table.part, split=split, part="", sure=sure, shade=np.nan, weakest=False))
    for player_id, rows in pressed.groupby("player_id"):
        for split, column, figure in (("side", "presser_side", "rate"), ("zone", "zone", "worth_goals")):
            table, rate, worth = _estimate_rates(rows, column)
            is_eligible = table.spells >= MIN_PART_SPELLS
            shade = (table[figure] / table[figure][is_eligible].max()).where(is_eligible)
            sure = compute_top_probs(rate if split == "side" else worth, is_eligible.to_numpy())
            table = table.assign(sure=sure, shade=shade, weakest=shade.rank(method="first", ascending=False) == 1)
            tables += [table.assign(player_id=player_id, split=split)] if len(table) else []
    table = pd.concat(tables, ignore_index=True).sort_values("worth_goals", ascending=False, ignore_index=True)
    return table[["player_id", "split", *table.columns.drop(["player_id", "split"])]].assign(
        under_pressure=table.split != "free",
        presser_side=table.part.where(table.split == "side"),
        zone=table.part.where(table.split == "zone"),
    )


def _estimate_rates(
    spells: pd.DataFrame, by: str
) -> tuple[pd.DataFrame, Float[np.ndarray, "draw part"], Float[np.ndarray, "draw part"]]:
    """Return the figures of each value of the column `by`, and draws of its rate and its worth."""
    groups = spells.groupby(by)
    count, lost = groups.size().to_numpy(), groups.gave_away.sum().to_numpy()

    def estimate_mean(column: str) -> np.ndarray:
        return (groups[column].sum().to_numpy(float) + PRIOR_SITUATIONS * spells[column].mean()) / (
            count + PRIOR_SITUATIONS
        )

    expected, stake = estimate_mean("giveaway_prob").clip(1e-3, 1 - 1e-3), estimate_mean("at_stake_goals")
    random, size = np.random.default_rng(0), (DRAW_COUNT, len(count))
    mean = (lost + PRIOR_CASES * expected) / (count + PRIOR_CASES)
    rate = random.beta(compute_effective_count(count) * mean, compute_effective_count(count) * (1 - mean), size)
    spread = np.nan_to_num((spells.at_stake_goals / groups.at_stake_goals.transform("mean")).std(), nan=1.0)
    worth = 100 * rate * stake * random.lognormal(0, spread / np.sqrt(count + PRIOR_SITUATIONS), size)
    table = {"part": groups.size().index, "spells": count, "giveaways": lost, "expected_rate": expected}
    for name, value, draws in (("rate", mean, rate), ("worth_goals", 100 * stake * mean, worth)):
        low, high = np.quantile(draws, [0.025, 0.975], axis=0)
        table |= {name: value, f"{name}_low": low, f"{name}_high": high}
    return pd.DataFrame(table), rate, worth


def describe_pressing(pressing: pd.DataFrame, labels: pd.Series) -> list[Finding]:
    """Return the two players who are surest to be worth pressing and, for the first, from which side and where."""
    findings = []
    targets = pressing[(pressing.split == "pressed") & pressing.sure.notna()].nlargest(2, "sure")
    for rank, target in enumerate(targets.itertuples()):
        label, conditions = labels[target.player_id], {"team": target.team, "player_id": target.player_id}
        conditions |= _OPEN_PLAY | {"under_pressure": True, "gave_away": True}
        detail = (
            f"Under pressure he gives away an estimated {target.rate:.0%} of balls "
            f"({target.giveaways} of {target.spells} seen), worth {target.worth_goals:.2f} goals in 100 presses."
        )
        topic, selection = "Whom else to press" if rank else "Whom to press", format_selection(**conditions)
        findings.append(Finding("pressing", topic, label, detail, target.sure, "pressing", selection, target.player_id))
        weakest = pressing[(pressing.player_id == target.player_id) & pressing.weakest & (rank == 0)]
        for side in weakest[(weakest.split == "side") & (weakest.giveaways > 0)].itertuples():
            detail = f"An estimated {side.rate:.0%} of those balls are given away "
            detail += f"({side.giveaways} of {side.spells} seen)."
            detail += "".join(f" It pays most {describe_zone(zone, 'his')}." for zone in weakest.zone.dropna())
            headline, selection = (
                f"{label}, {SIDE_WORDS[side.part]}",
                format_selection(**conditions, presser_side=side.part),
            )
            findings.append(
                Finding(
                    "pressing", "From which side", headline, detail, side.sure, "pressing", selection, target.player_id
                )
            )
    return findings
