"""The lists of spells that are worth watching."""

import pandas as pd

from arm_jax.core.drawing.video import VideoClock
from arm_jax.report.watchlists import Watchlist, select_entries, select_goals

_GIVEAWAYS = {"pass": "a failed pass", "loss": "a loss", "clearance": "a clearance"}


def _is_wasted_peak(spells: pd.DataFrame) -> pd.Series:
    """The most threatening spell of each possession that ended in a giveaway."""
    possessions = spells.groupby(["match", "possession"])
    lost = possessions.gave_away.transform("last") & spells.end_seen
    return lost & (spells.threat_goals == possessions.threat_goals.transform("max"))


# In the order of the `moments` table.
WATCHLISTS = (
    Watchlist(
        "surprise", "Surprising passes", "Surprising pass",
        "Completed passes whose receiver had the lowest chance among the team-mates, 1.5 s before the pass or at the "
        "first touch if that is later.",
        "receiver_prob", "Chance", "percent",
        lambda spells: spells.success & spells.named & spells.identified, lowest_first=True, still="pass_s",
    ),
    Watchlist(
        "escape", "Escapes", "Escape from pressure",
        "He was most likely to be tackled when he took the ball, and still found a team-mate or shot.",
        "loss_prob", "Tackle risk", "percent",
        lambda spells: (spells.success | (spells.action == "shot")) & spells.identified,
    ),
    Watchlist(
        "giveaway", "Needless giveaways", "Needless giveaway",
        "The ball was given away although what he tried nearly always works.",
        "risk", "Risk", "percent",
        lambda spells: spells.needless.eq(True) & spells.identified, lowest_first=True, still="release_s",
    ),
    Watchlist(
        "chance", "Best chances", "Chance", "Shots, by their expected goals.",
        "xg", "Expected goals", "xg", lambda spells: spells.action == "shot", still="release_s",
    ),
    Watchlist(
        "wasted", "Wasted attacks", "Wasted attack",
        "Possessions that were lost without a shot, shown at their most threatening touch. Threat is the goals that "
        "such a position usually brings.",
        "threat_goals", "Threat", "goals", _is_wasted_peak, by=(("clip_end_s", "possession_end_s"),),
    ),
    Watchlist(
        "loss", "Dangerous losses", "Dangerous loss", "Giveaways, by the threat that they handed to the opponent.",
        "conceded_goals", "Handed over", "goals",
        lambda spells: spells.gave_away & (spells.conceded_goals > 0), still="release_s",
    ),
    Watchlist(
        "best", "Best decisions", "Good decision",
        "Passes and carries that were worth more goals than a typical player's pick, and that came off.",
        "choice_goals", "Choice", "gain",
        lambda spells: (spells.choice_goals > 0) & spells.missed_goals.notna() & spells.success,
        still="decision_s",
    ),
    Watchlist(
        "worst", "Worst decisions", "Poor decision",
        "His pick was worth fewer goals than a typical player's, however it turned out.",
        "choice_goals", "Choice", "gain",
        lambda spells: (spells.choice_goals < 0) & spells.missed_goals.notna(), lowest_first=True, still="decision_s",
    ),
    Watchlist(
        "pressing", "Best pressing", "Pressing",
        "Giveaways under pressure, by how much the presser raised the risk of one.",
        "risk_raised", "Risk raised", "points",
        lambda spells: spells.gave_away & spells.under_pressure.eq(True) & spells.presser_name.notna()
        & (spells.risk_raised > 0),
        by=(
            ("name", "presser_name"), ("number", "presser_number"), ("player_id", "presser_id"),
            ("team", "opponent"), ("opponent", "team"), ("outcome", "press"),
        ),
    ),
)  # fmt: skip
PAGE_ORDER = (*WATCHLISTS[3:], *WATCHLISTS[:3])


def select_spell_moments(spells: pd.DataFrame, clock: VideoClock) -> pd.DataFrame:
    """Draw up a match's lists.

    Args:
        spells: From `build_timeline`.
        clock: The match's video clock.

    Returns:
        The rows of `WATCHLISTS` and then the goals, each with `time_s` for the instant to show. Where `figure` is a
        probability, `chance` repeats it.
    """
    extras = {
        "risk": 1 - spells.completion,
        "press": "Pressed " + spells.name + " into " + spells.action.map(_GIVEAWAYS).fillna(""),
        "possession_end_s": spells.groupby("possession").end_s.transform("max"),
    }
    spells = spells.assign(**extras, clip_end_s=spells.end_s)
    moments = pd.concat([select_entries(spells, WATCHLISTS), select_goals(spells)], ignore_index=True)
    moments = clock.stamp_clips(moments.drop(columns=list(extras)), "clip_end_s")
    time_s = moments.seen_s.fillna(moments.start_s)
    for watchlist in WATCHLISTS:
        if watchlist.still:
            time_s = moments[watchlist.still].where(moments.list == watchlist.name).fillna(time_s)
    chances = [watchlist.name for watchlist in WATCHLISTS if watchlist.form == "percent"]
    return moments.assign(time_s=time_s, chance=moments.figure.where(moments.list.isin(chances)))
