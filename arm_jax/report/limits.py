"""The sentences with which a page says what its spells could not support."""

import pandas as pd

from arm_jax.report.analysis import Limits


def describe_limits(spells: pd.DataFrame, matches: pd.DataFrame) -> Limits:
    """Return the limits of the judged `spells` of `matches`."""
    spell_count, unseen = matches.spells.sum(), " or the ball leaving view" * bool(matches.spells_detected.any())
    interpolated_count = matches.spells[matches.interpolated].sum()
    hidden_count = spell_count - len(spells) - interpolated_count
    exceptions = {
        "Listed and counted, but not judged, as the player was not in view": hidden_count,
        "Listed and counted, but not judged, as interpolated positions give the next action away": interpolated_count,
        f"Ended by play stopping{unseen}, and so in no rating": (spells.action == "stoppage").sum(),
        "Passes with no known receiver in view, which do not count towards surprise": (
            (spells.action == "pass") & spells.receiver_rank.isna()
        ).sum(),
        "By unidentified players, and counted for their team alone": (~spells.identified).sum(),
    }
    counts = "".join(f" {description}: {count:,}." for description, count in exceptions.items() if count)
    limits = {
        "Spells judged.": f"{len(spells):,} of {spell_count:,} spells on the ball.{counts}",
        "Small numbers.": "A player has a few dozen spells in a match, so each rating is pulled towards the average of "
        "his role, and comes with its range.",
        "What the models cannot see.": "They know places and speeds, and not body shape, the weaker foot, the score "
        "or the coach's instructions. Watch a decision before you judge it: it can be a fault in the data.",
    }
    if matches.key_frames.any():
        limits["Judged at the first touch."] = (
            "Key frames show the players at the first touch, not at the pass. In a replay the player on the ball "
            "moves, and the others jump to their next known place. They show no runs."
        )
    if matches.velocities_given.any():
        limits["Supplied speeds."] = (
            "Key frames give no speeds, so the data's own are used. If smoothed, they hint at what happens next."
        )
    return list(limits.items())
