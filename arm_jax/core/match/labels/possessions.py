"""Possessions: runs of one team's spells on the ball with no stoppage between them."""

from typing import NamedTuple

import numpy as np
from jaxtyping import Bool, Float, Int

from arm_jax.core.match.record import Action, Match, clock_s

MAX_SILENCE_S = 8.0  # a longer wait for the next touch is a stoppage or a gap that the data does not mark
MAX_HIDDEN_S = 3.0  # while the ball is out of view for longer, anything may happen to it


class Possessions(NamedTuple):
    """A possession lasts from its first spell's start to its last spell's end.

    Its index here is the `possession` of every table.
    """

    period: Int[np.ndarray, " possession"]
    start_s: Float[np.ndarray, " possession"]
    end_s: Float[np.ndarray, " possession"]
    is_home: Bool[np.ndarray, " possession"]
    first_spell: Int[np.ndarray, " possession"]
    last_spell: Int[np.ndarray, " possession"]
    restart: Bool[np.ndarray, " possession"]  # it begins after a stoppage, so with a set piece
    unseen: Bool[np.ndarray, " possession"]  # it ends out of view, so neither as a known loss nor as a stoppage


def find_possessions(match: Match) -> Possessions:
    """Group the spells. A change of team, a shot, a stoppage or a long silence ends a possession.

    Args:
        match: Any match, with spells from events or from the tracking alone.

    Returns:
        The possessions in playing order. Every spell is in exactly one.
    """
    spells = match.spells
    is_home = match.players.is_home[spells.player]
    end_s = clock_s(spells.period, spells.end_s)
    wait_s = np.append(clock_s(spells.period, spells.start_s)[1:], np.inf)[: len(end_s)] - end_s
    silence, turnover = wait_s > MAX_SILENCE_S, is_home != np.roll(is_home, -1)
    unseen = spells.unseen & (turnover | (wait_s > MAX_HIDDEN_S))
    unseen |= spells.success & silence & ~spells.interrupted & _tracking_breaks_off(match, end_s)
    stops = spells.interrupted | ((spells.action == Action.STOPPAGE) & ~spells.unseen) | (silence & ~unseen)
    stops |= spells.period != np.append(spells.period[1:], [-1])[: len(end_s)]
    closes = stops | unseen | turnover | (spells.action == Action.SHOT)
    first, last = np.flatnonzero(np.roll(closes, 1)), np.flatnonzero(closes)
    return Possessions(
        period=spells.period[first],
        start_s=spells.start_s[first],
        end_s=spells.end_s[last],
        is_home=is_home[first],
        first_spell=first,
        last_spell=last,
        restart=stops[first - 1],
        unseen=unseen[last],
    )


def possession_of_spell(match: Match) -> Int[np.ndarray, " spell"]:
    """Number each spell's possession as every table does.

    Args:
        match: Any match.

    Returns:
        For each spell, an index into `find_possessions(match)`.
    """
    return np.searchsorted(find_possessions(match).last_spell, np.arange(len(match.spells)))


def _tracking_breaks_off(match: Match, times_s: Float[np.ndarray, " spell"]) -> Bool[np.ndarray, " spell"]:
    """Whether each time is in a hole in the tracking, or shortly before one. A period's end is a hole too."""
    frames_s = np.concatenate([[-np.inf], match.clock_s, [np.inf]])
    holes = np.flatnonzero(np.diff(frames_s) > MAX_HIDDEN_S)
    return frames_s[holes[np.searchsorted(frames_s[holes + 1], times_s, "right")]] < times_s + MAX_SILENCE_S
