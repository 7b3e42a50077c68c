"""Spells and their outcomes for a match without events. The result is model-labelled."""

from typing import NamedTuple

import numpy as np
from jaxtyping import Bool, Int

from arm_jax.core.match.feed import Feed
from arm_jax.core.match.labels import kick_offs
from arm_jax.core.match.labels.ball_state import in_the_net
from arm_jax.core.match.labels.body_parts import predict_body_parts
from arm_jax.core.match.labels.carriers import FrameSpells, find_carriers
from arm_jax.core.match.labels.network import predict_logits
from arm_jax.core.match.labels.possessions import MAX_HIDDEN_S, MAX_SILENCE_S
from arm_jax.core.match.labels.scene import Scene
from arm_jax.core.match.labels.set_pieces import predict_set_pieces
from arm_jax.core.match.labels.spell_features import LEAVING_SPANS_S, SpellContext, compute_action_features
from arm_jax.core.match.record import Action, SetPiece, Spells

MAX_FLIGHT_S = 4.55  # after a longer wait, someone out of view may have had the ball in between
MIN_SHOT_LOGIT = -0.6  # where recall and precision meet in a cross-validation over the training matches
MIN_SHOT_INTERVAL_S = 0.5
MAX_SHOT_RANGE_M = 45.0
# A ball that a player controlled for CONTROL_S, and that leaves at KICK_M_S and travels LONG_BALL_M, was kicked.
CONTROL_S = 1.0
KICK_M_S = 9.0
LONG_BALL_M = 10.0


class _Aftermath(NamedTuple):
    """What the tracking shows between each spell and the next."""

    arrival: np.ndarray  # where the ball was last seen, as x + iy
    stopped: Bool[np.ndarray, " spell"]  # the ball went out of play
    hidden: Bool[np.ndarray, " spell"]  # the ball or the next touch was out of view, and no stoppage was in view


def detect_spells(
    feed: Feed, home_attacks_right: Bool[np.ndarray, " frame"], goalkeeper: Bool[np.ndarray, "frame player"]
) -> Spells:
    """Find the spells, and label each with its action, set piece and body part.

    Args:
        feed: The cleaned tracking.
        home_attacks_right: The direction of play.
        goalkeeper: Who is in goal.

    Returns:
        Model-labelled spells. One whose outcome is not in view is marked `unseen`, with the action `STOPPAGE`.
    """
    scene = Scene(feed)
    carriers = find_carriers(scene)
    first, last, player = carriers.T
    context = build_context(scene, carriers, home_attacks_right, goalkeeper)
    set_piece = predict_set_pieces(context)
    is_restart, wait_s, next_player = set_piece != SetPiece.NONE, context.wait_after_s, np.roll(player, -1)
    shot_logits, clearance_logits, kick_logits = predict_logits("actions", compute_action_features(context)).T
    shot_logits = np.where(set_piece == SetPiece.PENALTY, 10, shot_logits)
    can_shoot = (np.abs(context.goal_x - context.position) < MAX_SHOT_RANGE_M) & (set_piece != SetPiece.THROW_IN)
    shot_logits = np.where(can_shoot, shot_logits, -10)
    # In a crowd, two players may seem to play one shot. The likelier keeps it.
    shot_logits[_find_weaker_duplicates(context.end_s, shot_logits)] = -10

    arrival, stopped, hidden = _follow_ball(scene, carriers, wait_s, np.append(is_restart[1:], False)[: len(player)])
    net_side = in_the_net(arrival, feed) * np.sign(np.nan_to_num(context.reflect(arrival).real)).astype(int)
    goal, own_goal, is_after_goal, count = kick_offs.find_goals(
        context, home_attacks_right, set_piece, shot_logits, net_side
    )
    feed.count("dropped", count, "goals that a kick-off shows but no shot in view does")

    is_long = np.abs(arrival - scene.ball_position[last]) > LONG_BALL_M
    is_fast = np.abs(context.compute_ball_velocity(LEAVING_SPANS_S[1])) > KICK_M_S
    is_kicked = (kick_logits > 0) | is_restart | (is_long & is_fast & (context.end_s - context.start_s > CONTROL_S))
    hidden |= ~is_kicked & ~is_long & ~stopped & (wait_s > MAX_HIDDEN_S)
    is_played_on = ~stopped & ~hidden
    is_kept = is_played_on & (feed.players.is_home[next_player] == context.is_home)
    is_shot = (goal | (shot_logits > MIN_SHOT_LOGIT)) & ~own_goal
    # A player who is the next on the ball himself did something with it that the tracking does not show.
    unseen = (hidden | (is_kept & (next_player == player))) & ~(is_shot | own_goal)
    is_cleared = is_kicked & ~is_restart & (clearance_logits > 0)
    # A player who is stopped on the ball has lost it if the other team restarts.
    is_fouled = stopped & ~(np.roll(is_restart, -1) & (feed.players.is_home[next_player] != context.is_home))
    action = np.select(
        [is_shot, own_goal, unseen, is_kept, is_cleared, is_kicked, is_fouled],
        [Action.SHOT, Action.CLEARANCE, Action.STOPPAGE, Action.PASS, Action.CLEARANCE, Action.PASS, Action.STOPPAGE],
        Action.LOSS,
    )
    success = (action == Action.PASS) & is_kept
    spells = Spells(
        period=feed.period[first],
        start_s=feed.time_s[np.where(is_restart, last, first)],
        end_s=feed.time_s[last],
        player=player.astype(np.int32),
        action=action.astype(np.int32),
        success=success,
        receiver=np.where(success & (wait_s <= MAX_FLIGHT_S), next_player, -1).astype(np.int32),
        end_xy=feed.positions[last, player],
        goal=goal,
        interrupted=(~is_played_on & ~unseen) | goal | own_goal,
        unseen=unseen,
        own_goal=own_goal,
        set_piece=set_piece,
        body_part=predict_body_parts(context, action, set_piece),
    )
    return spells[~is_after_goal]


def build_context(
    scene: Scene,
    carriers: FrameSpells,
    home_attacks_right: Bool[np.ndarray, " frame"],
    goalkeeper: Bool[np.ndarray, "frame player"],
) -> SpellContext:
    """Return the context of detected spells."""
    start_s, end_s = scene.clock_s[carriers[:, :2].T]
    return SpellContext(scene, start_s, end_s, carriers[:, 2], home_attacks_right, goalkeeper)


def _find_weaker_duplicates(times_s: np.ndarray, logits: np.ndarray) -> Int[np.ndarray, " duplicate"]:
    """Return the index with the lower logit in each pair of consecutive times closer than `MIN_SHOT_INTERVAL_S`."""
    earlier = np.flatnonzero(np.diff(times_s) < MIN_SHOT_INTERVAL_S)
    return earlier + (logits[earlier] >= logits[earlier + 1])


def _follow_ball(
    scene: Scene, carriers: FrameSpells, wait_s: np.ndarray, precedes_restart: Bool[np.ndarray, " spell"]
) -> _Aftermath:
    """Follow the ball from each spell's last frame to the next spell, a stoppage or a gap in its track."""
    clock_s, last = scene.clock_s, carriers[:, 1]
    following = np.append(carriers[1:, 0], len(clock_s) - 1)[: len(last)]
    sighting = np.maximum.accumulate(np.where(np.isnan(scene.feed.ball[:, 0]), 0, np.arange(len(clock_s))))

    def find_next_frame(is_flagged: Bool[np.ndarray, " frame"]) -> Int[np.ndarray, " spell"]:
        flagged = np.append(np.flatnonzero(is_flagged), len(is_flagged))
        return flagged[np.searchsorted(flagged, last, "right")]

    limit = np.minimum(following, np.searchsorted(clock_s, clock_s[last] + MAX_SILENCE_S) - 1)
    dies = find_next_frame(scene.dead & ~np.roll(scene.dead, 1))
    vanishes = find_next_frame(np.append(False, clock_s[1:] - clock_s[sighting[:-1]] > MAX_HIDDEN_S))
    arrival_xy = scene.feed.ball[sighting[np.minimum(np.minimum(dies, vanishes - 1), limit)], :2]
    arrival = arrival_xy[:, 0] + 1j * arrival_xy[:, 1]
    in_doubt = (wait_s > MAX_SILENCE_S) | (vanishes <= limit)
    # A broadcast cuts away as the ball reaches a line, often before it is seen to cross.
    stopped = (dies <= np.minimum(limit, vanishes)) | (in_doubt & (scene.compute_outside_m(arrival) > -1))
    # A restart shows that this spell ended the play, unless the tracking breaks off first.
    breaks_off = find_next_frame(np.diff(clock_s, prepend=clock_s[:1]) > MAX_HIDDEN_S)
    stopped |= precedes_restart & (clock_s[breaks_off - 1] >= clock_s[last] + np.minimum(wait_s - 1e-3, MAX_HIDDEN_S))
    return _Aftermath(arrival, stopped, in_doubt & ~stopped)
