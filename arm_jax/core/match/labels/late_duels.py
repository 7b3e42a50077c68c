"""Duels with a goalkeeper that the events log after he has the ball. As spells, they would be wasted open goals."""

import numpy as np
from jaxtyping import Bool

from arm_jax.core.match.feed import Feed
from arm_jax.core.match.kinematics import as_complex
from arm_jax.core.match.labels.completions import MAX_TOUCH_M
from arm_jax.core.match.record import Action, Spells, clock_s

LOOK_BACK_S = 0.5


def drop_late_duels(spells: Spells, feed: Feed, goalkeeper: Bool[np.ndarray, "frame player"]) -> Spells:
    """Drop each instantaneous loss to a goalkeeper who, unlike the loser, was at the ball `LOOK_BACK_S` earlier."""
    is_home = feed.players.is_home[spells.player]
    is_instant_loss = (spells.action == Action.LOSS) & (spells.end_s == spells.start_s) & ~spells.own_goal
    index = np.flatnonzero(is_instant_loss[:-1] & (is_home[1:] != is_home[:-1]))
    earlier_s = clock_s(spells.period, spells.end_s)[index] - LOOK_BACK_S
    frame = np.searchsorted(feed.clock_s, earlier_s, "right") - 1
    loser, winner, ball = spells.player[index], spells.player[index + 1], as_complex(feed.ball[frame, :2])
    loser_m, winner_m = (np.abs(as_complex(feed.positions[frame, player]) - ball) for player in (loser, winner))
    is_late = goalkeeper[frame, winner] & (winner_m < MAX_TOUCH_M / 2) & (loser_m > MAX_TOUCH_M)
    is_late &= np.abs(earlier_s - feed.clock_s[frame]) < LOOK_BACK_S
    feed.count("dropped", is_late.sum(), "losses to a goalkeeper who had the ball already")
    return spells[np.delete(np.arange(len(spells)), index[is_late])]
