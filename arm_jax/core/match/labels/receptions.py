"""When each event's player received and released the ball, where the events omit those times or state them loosely."""

import numpy as np
import pandas as pd
from jaxtyping import Float, Int

from arm_jax.core.match.feed import Feed
from arm_jax.core.match.kinematics import Track
from arm_jax.core.match.labels.alignment import JITTER_S, KICKS
from arm_jax.core.match.labels.ball_state import find_resumptions
from arm_jax.core.match.labels.carriers import DECODER_WEIGHTS, ONE_TOUCH_S, compute_hold_rate
from arm_jax.core.match.labels.scene import Scene
from arm_jax.core.match.labels.touch_scores import MAX_CANDIDATE_M, TouchScores, score_touches
from arm_jax.core.match.labels.touch_times import ball_turns
from arm_jax.core.match.record import Action

LONGEST_SPELL_S = 30.0
RELEASE_WINDOW_S = 2.0  # how far the touch model may move a release from its aligned time
RELEASE_PENALTY_PER_S = 1.5
MAX_RESTART_ERROR_S = 8.0
MAX_LOSS_PENALTY = 3.0  # a loss may be logged long after the last touch, such as when a goalkeeper lets go of the ball
MIN_RELEASE_LOGIT = -4.0  # below this, the aligned time is kept


def refine_times(rows: pd.DataFrame, feed: Feed, ball: Track) -> pd.DataFrame:
    """Move each `loose` release, and each `loose` or missing reception, to the frame that the touch model prefers.

    Args:
        rows: Events in playing order, with times on the axis of `Feed.clock_s`. `track` is None for a player who is
            not tracked continuously; his reception is found from the ball alone.
        feed: The cleaned tracking.
        ball: Its ball.

    Returns:
        The rows with `start_s`, `end_s` and `place` updated. A set piece starts as it is taken.
    """
    start_s, end_s = (rows[name].to_numpy(float, copy=True) for name in ("start_s", "end_s"))
    is_loose, position = rows["loose"].to_numpy(bool), rows["place"].to_numpy(complex, copy=True)
    if not len(indices := np.flatnonzero(is_loose | np.isnan(start_s))):
        return rows
    scene, players, is_kick = Scene(feed), rows["player"].to_numpy(), rows["action"].isin(KICKS).to_numpy()
    is_restart = np.append(
        False, rows["interrupted"].to_numpy(bool)[:-1] & (rows["restart_before"].to_numpy()[1:] == "")
    )
    is_restart |= (rows["set_piece"] != "").to_numpy()
    tracked = indices[rows["track"].notna().to_numpy()[indices]]
    scores = _score_event_players(scene, players, end_s, tracked)
    candidates_s, next_end_s = scene.clock_s[scores.frame], np.append(end_s[1:], np.inf)
    resumes_s, is_loss = find_resumptions(feed), (rows["action"] == Action.LOSS).to_numpy() & ~is_restart

    def select_candidates(row: int, after_s: float, until_s: float) -> Int[np.ndarray, " candidate"]:
        first, stop = np.searchsorted(candidates_s, [after_s + 1e-3, until_s + 1e-3])
        return first + np.flatnonzero(scores.player[first:stop] == players[row])

    for row in indices:
        previous_s = max(end_s[row - 1] if row else -np.inf, end_s[row] - LONGEST_SPELL_S)
        if is_loose[row]:
            if is_restart[row]:  # the ball state times a restart better than the event's own clock does
                earliest_s, latest_s = (
                    max(previous_s, end_s[row] - MAX_RESTART_ERROR_S),
                    end_s[row] + MAX_RESTART_ERROR_S,
                )
                options_s = resumes_s[(resumes_s > earliest_s) & (resumes_s < min(latest_s, next_end_s[row]))]
                if len(options_s):
                    end_s[row] = options_s[np.abs(options_s - end_s[row]).argmin()]
                    position[row] = scene.look_up(scene.players, end_s[row], players[row])
            until_s = min(end_s[row] + RELEASE_WINDOW_S, next_end_s[row] - 2e-3 * is_kick[row])
            window_s, max_penalty = (np.inf, MAX_LOSS_PENALTY) if is_loss[row] else (RELEASE_WINDOW_S, np.inf)
            options = select_candidates(row, max(previous_s, end_s[row] - window_s), until_s)
            penalties = RELEASE_PENALTY_PER_S * np.abs(candidates_s[options] - end_s[row])
            logits = scores.end[options] - np.minimum(penalties, max_penalty)
            if logits.max(initial=-np.inf) > MIN_RELEASE_LOGIT:
                frame = scores.frame[options[logits.argmax()]]
                end_s[row], position[row] = scene.clock_s[frame], scene.players[frame, players[row]]
        if is_restart[row]:
            start_s[row] = end_s[row]
        elif len(options := select_candidates(row, previous_s, end_s[row])):
            start_s[row] = _find_first_touch(scene, scores, options, end_s[row])
        else:
            frames_s = scene.clock_s[slice(*np.searchsorted(scene.clock_s, [previous_s + 1e-3, end_s[row] + 1e-3]))]
            turn_m_s = np.nan_to_num(ball_turns(ball, frames_s, 0.3))
            start_s[row] = _first_turn(frames_s, turn_m_s, start_s[row]) if len(frames_s) else end_s[row]
    return rows.assign(start_s=np.minimum(start_s, end_s), end_s=end_s, place=position)


def _score_event_players(
    scene: Scene, players: Int[np.ndarray, " event"], end_s: Float[np.ndarray, " event"], rows: Int[np.ndarray, " row"]
) -> TouchScores:
    """Score each of `rows`' players between the previous release and his own, wherever he is near the ball."""
    earliest_s = np.maximum(np.append(-np.inf, end_s[:-1]) - RELEASE_WINDOW_S, end_s - LONGEST_SPELL_S)
    first, stop = np.searchsorted(scene.clock_s, np.stack([earliest_s, end_s + RELEASE_WINDOW_S]))
    is_candidate = np.zeros(scene.players.shape, bool)
    for row in rows:
        is_candidate[first[row] : stop[row], players[row]] = True
    frame, player = np.nonzero(is_candidate & (scene.distance_m < MAX_CANDIDATE_M))
    return score_touches(scene, frame, player)


def _find_first_touch(scene: Scene, scores: TouchScores, options: Int[np.ndarray, " candidate"], end_s: float) -> float:
    """Return the start, among one player's `options`, of the best-scoring spell that ends at `end_s`."""
    times_s = scene.clock_s[scores.frame[options]]
    gaps_s = np.diff(times_s, append=end_s)
    gains = compute_hold_rate(scores.hold[options]) * np.minimum(gaps_s, scene.step_s)
    gains += DECODER_WEIGHTS.gap_per_s * np.maximum(gaps_s - scene.step_s, 0)
    start_s = times_s[(scores.start[options] + np.cumsum(gains[::-1])[::-1]).argmax()]
    return end_s if end_s - start_s < ONE_TOUCH_S else start_s


def _first_turn(
    frames_s: Float[np.ndarray, " frame"], turn_m_s: Float[np.ndarray, " frame"], expected_s: float
) -> float:
    """From the ball alone: its first marked change of velocity, near `expected_s` unless that is NaN."""
    turn = turn_m_s.clip(0, 10) * (frames_s >= min(frames_s[0] + 0.4, frames_s[-1]))
    turn *= np.exp(-0.5 * np.nan_to_num((frames_s - expected_s) / JITTER_S) ** 2)
    if not turn.any():
        return float(np.clip(np.nan_to_num(expected_s, nan=frames_s[-1]), frames_s[0], frames_s[-1]))
    return frames_s[np.argmax((turn >= 0.6 * turn.max()) & (turn >= np.append(turn[1:], 0)))]
