"""The sentences with which a page says what the benchmark could not support."""

import pandas as pd

from arm_jax.report.analysis import Limits
from pcm_jax.data.windows import ROLLOUT_S

_GENERATORS = {
    "maps": "The futures are control maps from the first map alone, as in the paper. They have no players, and no end.",
    "gaussian": "This stored run generates the players' movement with its Gaussian network.",
}


def explain_empty(matches: pd.DataFrame) -> tuple[str, str]:
    """Return a title and the reason why no possession of `matches` was judged."""
    reason = "No tracked possession was found. Check with arm-jax inspect that the data holds the ball and both teams."
    if matches.key_frames.all():
        reason = (
            "The benchmark follows a possession from second to second, and this data shows the players only at single "
            "instants. Use continuous tracking, with at least one frame a second."
        )
    return "This data cannot be benchmarked.", reason


def describe_limits(possessions: pd.DataFrame, matches: pd.DataFrame) -> Limits:
    """Return the limits of the judged `possessions` of `matches`."""
    judged, generator = len(possessions), matches.generator.iloc[0]
    limits = {"Possessions judged.": f"{judged:,} of {matches.possessions.sum():,}. Every one can be replayed."}
    if not judged:
        return [explain_empty(matches), *limits.items()]
    if unjudged := int((matches.possessions_judged == 0).sum()):
        limits["Matches left out."] = f"{unjudged} of {len(matches)} have no possession with continuous tracking."
    if patchy := int((possessions.tracked_share < 0.8).sum()):
        limits["Gaps."] = (
            f"In {patchy:,} possessions over a fifth of the seconds are untracked, and their lines are broken there."
        )
    if unknown := int((possessions.ending == "unknown").sum()):
        limits["Out of view."] = (
            f"{unknown:,} possessions ended out of view. Each gets what futures from its last seen frame get."
        )
    if (filled := matches.filled_share.mean()) >= 0.005:
        limits["Players off camera."] = (
            f"This report estimated {filled:.0%} of the players' places. Those players are drawn faded: trust the maps "
            "less far from the ball."
        )
    if matches.interpolated.any():
        limits["Speeds withheld."] = "Interpolated speeds give the future away, so the benchmark was not given them."
    if generator != "players":
        limits["No generated shots."] = (
            f"{_GENERATORS[generator]} So the benchmark in goals is the threat at a possession's start, "
            "less the match's mean threat handed over, and its place among the futures goes by the value of its space."
        )
    limits["What the benchmark cannot see."] = (
        f"A penalty counts as expected, and winning one earns nothing. Its bands were checked up to {ROLLOUT_S} "
        "seconds. It does not know how well a shot was struck, the score, or the coach's instructions."
    )
    return list(limits.items())
