"""Inputs of the outcome and body-part models: what the tracking shows before, during and after each spell.

The pitch is reflected for each spell, so that its player attacks +x and releases the ball at y >= 0.
"""

import functools
from typing import Self

import numpy as np
from jaxtyping import Bool, Complex, Float, Int

from arm_jax.core.match.feed import Feed
from arm_jax.core.match.labels.ball_state import stated_dead
from arm_jax.core.match.labels.possessions import MAX_SILENCE_S
from arm_jax.core.match.labels.restart_areas import compute_area_distances
from arm_jax.core.match.labels.scene import Scene, compress_magnitude, compute_cosine
from arm_jax.core.match.record import SetPiece, Spells, clock_s

AREAS = [SetPiece.KICK_OFF, SetPiece.THROW_IN, SetPiece.GOAL_KICK, SetPiece.CORNER, SetPiece.PENALTY]
LEAVING_SPANS_S = ((0.0, 0.2), (0.1, 0.5), (0.5, 1.0))
ARRIVING_SPANS_S = ((-0.3, 0.0), (-1.0, -0.3), (-2.0, -1.0), (-4.0, -2.0))
HEIGHT_OFFSETS_S = np.array([-0.8, -0.4, -0.2, 0.0, 0.2, 0.5])
PEAK_OFFSETS_S, PEAK_SPAN_S = np.arange(-0.1, 0.45, 0.05), 0.12  # a blocked shot travels for only a few frames
NEAR_GOAL_M = 20.0


class SpellContext:
    """A sequence of spells in its scene. Times are on the match's clock axis.

    Attributes:
        frame: The frame nearest to each release.
        position: The player's position at the release, or else the ball's.
        players: Every player's position at the release.
    """

    def __init__(
        self,
        scene: Scene,
        start_s: Float[np.ndarray, " spell"],
        end_s: Float[np.ndarray, " spell"],
        player: Int[np.ndarray, " spell"],
        home_attacks_right: Bool[np.ndarray, " frame"],
        goalkeeper: Bool[np.ndarray, "frame player"],
    ) -> None:
        self.scene, self.start_s, self.end_s, self.player = scene, start_s, end_s, player
        self.frame, has_frame = scene.find_frames(end_s)
        self.is_home, self.goal_x = scene.feed.players.is_home[player], scene.feed.pitch_length / 2
        self.is_team = scene.feed.players.is_home == self.is_home[:, None]
        self.goalkeeper = goalkeeper[self.frame]
        self.is_goalkeeper = goalkeeper[self.frame, player]
        self.wait_before_s = start_s - np.append(-np.inf, end_s)[:-1]
        self.wait_after_s = np.append(start_s, np.inf)[1:] - end_s
        position = scene.look_up(scene.players, end_s, player)
        position = np.where(np.isnan(position), scene.ball.at(end_s), position)
        self._sign_x = np.where(home_attacks_right[self.frame] == self.is_home, 1, -1)
        self._sign_y = np.where(position.imag < 0, -1, 1)
        self.position = self.reflect(position)
        self.players = self.reflect(np.where(has_frame, scene.players[self.frame].T, complex(np.nan, np.nan))).T

    @classmethod
    def from_spells(
        cls,
        spells: Spells,
        feed: Feed,
        home_attacks_right: Bool[np.ndarray, " frame"],
        goalkeeper: Bool[np.ndarray, "frame player"],
    ) -> Self:
        """Build the context of spells that come from events."""
        start_s, end_s = clock_s(spells.period, spells.start_s), clock_s(spells.period, spells.end_s)
        return cls(Scene(feed), start_s, end_s, spells.player, home_attacks_right, goalkeeper)

    def reflect(self, points: Complex[np.ndarray, "*batch spell"]) -> Complex[np.ndarray, "*batch spell"]:
        """Map points or vectors from the match's axes to each spell's."""
        return self._sign_x * points.real + 1j * self._sign_y * points.imag

    def get_ball(self, times_s: Float[np.ndarray, "*batch spell"]) -> Complex[np.ndarray, "*batch spell"]:
        """Return the ball's position on each spell's axes."""
        return self.reflect(self.scene.ball.at(times_s))

    def compute_ball_velocity(self, span_s: tuple[float, float]) -> Complex[np.ndarray, " spell"]:
        """Return the ball's mean velocity over `span_s`, which is relative to the release."""
        return self.reflect(self.scene.ball.velocity(self.end_s + span_s[0], self.end_s + span_s[1]))

    def compute_player_velocities(self, span_s: tuple[float, float]) -> Complex[np.ndarray, "spell player"]:
        """Return every player's mean velocity over `span_s`, which is relative to the release; 0 where unknown."""
        first, last = (self.scene.players[self.scene.find_frames(self.end_s + offset_s)[0]] for offset_s in span_s)
        return np.nan_to_num(self.reflect((last - first).T).T) / (span_s[1] - span_s[0])

    def compute_nearest_m(self, is_included: Bool[np.ndarray, "spell player"], points: np.ndarray) -> np.ndarray:
        """Return the distance from each point to the nearest included player at the release."""
        return np.fmin.reduce(np.where(is_included, np.abs(self.players - points[:, None]), np.nan), axis=1)

    @functools.cached_property
    def own_half_fraction(self) -> Float[np.ndarray, " spell"]:
        """The fraction of the tracked players who are in their own half, or at most 2 m beyond it."""
        forward_m = np.where(self.is_team, 1, -1) * self.players.real
        return (forward_m < 2).sum(axis=1) / np.maximum(np.isfinite(forward_m).sum(axis=1), 1)

    @functools.cached_property
    def area_m(self) -> Float[np.ndarray, "spell set_piece"]:
        """The distance from the release to each set piece's legal area."""
        return compute_area_distances(self.position, self.scene.feed)


def compute_restart_features(context: SpellContext) -> Float[np.ndarray, "spell feature"]:
    """Return the evidence that play was stopped until each spell's release."""
    scene, end_s = context.scene, context.end_s
    previous_end_s = context.start_s - np.minimum(context.wait_before_s, 600)
    past_s = end_s - np.array([0.5, 1, 2, 4, 8])[:, None]
    past_ball = context.get_ball(past_s)
    rows = [
        compress_magnitude(context.area_m[:, AREAS].T, 1.0, 10.0, limit=10.0),
        np.clip(np.nan_to_num(scene.compute_outside_m(context.position), nan=-3), -3, 1),
        compress_magnitude(np.stack([context.wait_before_s, end_s - previous_end_s]), 1.0, 0.0, limit=30.0),
        compress_magnitude(_compute_time_since(scene, scene.dead, end_s - 0.2), 0.5, 0.0, limit=15.0),
        compress_magnitude(_compute_time_since(scene, _is_outside(scene), end_s), 2.0, 0.0, limit=30.0),
        np.full(len(end_s), stated_dead(scene.feed) is not None),
        np.isnan(past_ball),
        scene.find_frames(past_s)[1],
        compress_magnitude(past_ball - context.position, 1.0, 1.0, limit=20.0),
        *(compress_magnitude(context.compute_ball_velocity(span_s), 1.0, 1.0) for span_s in ARRIVING_SPANS_S),
        compress_magnitude(context.compute_ball_velocity(LEAVING_SPANS_S[1]), 4.0, 10.0),
        np.nan_to_num(np.minimum(scene.look_up(scene.tempo_m_s, past_s), 4), nan=1.2),
        compress_magnitude(
            context.reflect(scene.look_up(scene.players, past_s[1:3], context.player)) - context.position, 1.0, 1.0
        ),
        compress_magnitude(context.compute_nearest_m(~context.is_team, context.position), 3.0, 9.0, limit=15.0),
        context.is_goalkeeper,
        context.own_half_fraction > 0.9,
    ]
    return np.vstack(rows, dtype=np.float32).T


def compute_action_features(context: SpellContext) -> Float[np.ndarray, "spell feature"]:
    """Return the evidence on whether each spell ends in a shot, a clearance, another kick or a loss."""
    scene, end_s, position = context.scene, context.end_s, np.nan_to_num(context.position)
    to_goal = context.goal_x - position
    next_start_s = end_s + np.minimum(context.wait_after_s, MAX_SILENCE_S)
    path_s = end_s + np.linspace(0, 1, 13)[:, None] * np.minimum(next_start_s - end_s, 3.0)
    path = np.vstack([position[None], context.get_ball(path_s)])
    arrival = path[len(path) - 1 - np.isfinite(path)[::-1].argmax(axis=0), np.arange(len(end_s))]
    later_ball = context.get_ball(end_s + np.array([0.5, 1, 2, 3])[:, None])
    is_team_mate = context.is_team & (np.arange(context.is_team.shape[1]) != context.player[:, None])
    is_followed = context.wait_after_s < MAX_SILENCE_S
    is_kept = is_followed & (np.roll(context.is_home, -1) == context.is_home)
    rows = [
        compress_magnitude(to_goal, 8.0, 0.0, limit=50.0),
        np.clip(np.stack([to_goal.real / 10, position.imag / 10, (position.real + context.goal_x) / 10]), 0, 4),
        np.minimum(np.abs(np.angle(to_goal)), 1.7),
        compress_magnitude(np.stack([end_s - context.start_s, context.wait_before_s]), 0.3, 0.0, limit=8.0),
        compress_magnitude(np.stack([context.wait_after_s, np.roll(context.wait_after_s, -1)]), 0.5, 0.0, limit=20.0),
        compress_magnitude(np.roll(end_s - context.start_s, -1), 0.3, 0.0, limit=8.0),
        np.stack([is_followed, is_kept, is_followed & ~is_kept & np.roll(context.is_goalkeeper, -1)]),
        np.stack([np.roll(context.is_home, 1) == context.is_home, context.is_goalkeeper]),
        compress_magnitude(arrival - position, 2.0, 0.0),
        compress_magnitude(np.fmin.reduce(np.abs(path - context.goal_x), axis=0), 3.0, 0.0),
        compress_magnitude(np.vstack([later_ball, arrival[None]]) - context.goal_x, 5.0, 15.0),
        np.isnan(later_ball),
        np.clip(np.fmax.reduce(np.vstack([path, later_ball]).real, axis=0) - context.goal_x, -10, 2) / 4,
        compress_magnitude(context.compute_ball_velocity(ARRIVING_SPANS_S[0]), 4.0, 4.0),
        compress_magnitude(context.compute_nearest_m(~context.is_team, position), 1.0, 5.0, limit=10.0),
        compress_magnitude(context.compute_nearest_m(is_team_mate, arrival), 2.0, 5.0, limit=15.0),
        compress_magnitude(context.compute_nearest_m(~context.is_team & context.goalkeeper, arrival), 2.0, 15.0),
        np.minimum((is_team_mate & (np.abs(context.players - context.goal_x) < np.abs(to_goal)[:, None])).sum(1), 4),
        compress_magnitude(_compute_time_until(scene, scene.dead, end_s), 1.0, 0.0, limit=8.0),
        np.nan_to_num(np.minimum(scene.look_up(scene.tempo_m_s, end_s + np.array([[0], [3], [6]])), 4), nan=1.2),
    ]
    velocities = [context.compute_ball_velocity(span_s) for span_s in LEAVING_SPANS_S]
    velocities += [(arrival - position) / np.clip(next_start_s - end_s, 0.2, 2.0), _find_peak_velocity(context)]
    for velocity in velocities:
        miss_m = position.imag + np.maximum(to_goal.real, 0.5) * velocity.imag / np.maximum(velocity.real, 0.01)
        rows += [np.minimum(np.nan_to_num(np.abs(velocity), nan=10), 30) / 10, compute_cosine(velocity, to_goal)]
        rows += [compress_magnitude(miss_m, 4.0, 10.0, limit=30.0)]
    incoming = context.compute_ball_velocity((-0.4, -0.05))
    heights_m = scene.look_up(scene.feed.ball[:, 2], end_s + np.array([[0], [0.5], [1]]))
    next_position = np.roll(scene.look_up(scene.players, context.start_s, context.player), -1)
    rows += [
        compress_magnitude(np.angle(velocities[-1] * np.conj(to_goal)), 0.1, 1.0),
        np.stack([compute_cosine(incoming, to_goal), np.abs(compute_cosine(incoming, 1j * to_goal))]),
        np.roll(context.is_home, -2) == context.is_home,
        compress_magnitude(next_position - scene.look_up(scene.players, end_s, context.player), 2.0, 10.0),
        compress_magnitude(np.maximum(heights_m, 0), 1.0, 0.6, limit=6.0),
        np.isnan(heights_m[0]),
        *_compute_reaction_rows(context, is_team_mate),
    ]
    return np.vstack(rows, dtype=np.float32).T


def _find_peak_velocity(context: SpellContext) -> Complex[np.ndarray, " spell"]:
    """Return the ball's most goalward velocity over any `PEAK_SPAN_S` between the release and the next spell."""
    times_s = context.end_s + PEAK_OFFSETS_S[:, None]
    velocities = context.reflect(context.scene.ball.velocity(times_s, times_s + PEAK_SPAN_S))
    velocities[PEAK_OFFSETS_S[:, None] + PEAK_SPAN_S / 2 > np.maximum(context.wait_after_s, 0.1)] = np.nan
    goalward = (velocities * np.conj(context.goal_x - context.position)).real
    return np.take_along_axis(velocities, np.nan_to_num(goalward, nan=-np.inf).argmax(axis=0)[None], 0)[0]


def _compute_reaction_rows(context: SpellContext, is_team_mate: Bool[np.ndarray, "spell player"]) -> list[np.ndarray]:
    """Return how the goalkeeper, the player and his team-mates move around the release, which tells a cross apart."""
    position, is_keeper = np.nan_to_num(context.position), ~context.is_team & context.goalkeeper
    is_near_goal = is_team_mate & (np.abs(context.players - context.goal_x) < NEAR_GOAL_M)
    to_goal, rows = context.goal_x - position, []
    velocities = [context.compute_player_velocities(span_s) for span_s in ((-0.5, 0), (0, 0.5), (0.5, 1.2), (1.5, 3))]
    rows += [compress_magnitude((velocity * is_keeper).sum(1), 1.0, 1.0, limit=6.0) for velocity in velocities[:3]]
    for velocity in (velocities[0], *velocities[2:]):
        goalward_m_s = (velocity[np.arange(len(position)), context.player] * np.exp(-1j * np.angle(to_goal))).real
        support_m_s = (velocity.real * is_near_goal).sum(1) / (is_near_goal.sum(1) + 0.5)
        rows += [goalward_m_s.clip(-6, 6) / 3, support_m_s.clip(-4, 4) / 2]
    offsets = context.players + velocities[0] / 2 - position[:, None]
    angles = np.abs(np.angle(offsets * np.conj(context.compute_ball_velocity((0, 0.3)))[:, None]))
    return [
        *rows,
        compress_magnitude(context.compute_nearest_m(is_keeper, context.goal_x + 0 * position), 2.0, 2.0, limit=15.0),
        np.minimum(is_near_goal.sum(1), 6) / 3,
        compress_magnitude(np.fmin.reduce(np.where(is_team_mate, angles, np.nan), axis=1), 0.2, 1.0),
    ]


def compute_body_part_features(context: SpellContext) -> Float[np.ndarray, "spell feature"]:
    """Return the ball's height around each release, and the flight that brought it."""
    scene, end_s, position = context.scene, context.end_s, np.nan_to_num(context.position)
    heights_m = scene.look_up(scene.feed.ball[:, 2], end_s + HEIGHT_OFFSETS_S[:, None])
    past_ball = context.get_ball(end_s - np.array([[1.0], [2.0]]))
    rows = [
        compress_magnitude(np.maximum(heights_m, 0), 1.0, 0.6, limit=6.0),
        np.isnan(heights_m[3]),
        compress_magnitude(np.stack([end_s - context.start_s, context.wait_before_s]), 0.5, 0.0, limit=6.0),
        compress_magnitude(past_ball - position, 4.0, 4.0),
        *(compress_magnitude(context.compute_ball_velocity(span_s), 4.0, 5.0) for span_s in ARRIVING_SPANS_S[1:3]),
        *(compress_magnitude(context.compute_ball_velocity(span_s), 4.0, 9.0) for span_s in LEAVING_SPANS_S[1:]),
        compress_magnitude(context.compute_nearest_m(~context.is_team, position), 1.0, 5.0, limit=10.0),
        compress_magnitude(np.stack([position - context.goal_x, position + context.goal_x]), 10.0, 0.0),
        np.stack([context.is_goalkeeper, np.roll(context.is_home, 1) == context.is_home]),
    ]
    return np.vstack(rows, dtype=np.float32).T


def _is_outside(scene: Scene) -> Bool[np.ndarray, " frame"]:
    return scene.compute_outside_m(scene.ball_position) > 0.2


def _compute_time_since(scene: Scene, is_flagged: Bool[np.ndarray, " frame"], times_s: np.ndarray) -> np.ndarray:
    flagged_s = np.append(-np.inf, scene.clock_s[is_flagged])
    return times_s - flagged_s[np.searchsorted(flagged_s, times_s, "right") - 1]


def _compute_time_until(scene: Scene, is_flagged: Bool[np.ndarray, " frame"], times_s: np.ndarray) -> np.ndarray:
    flagged_s = np.append(scene.clock_s[is_flagged], np.inf)
    return flagged_s[np.searchsorted(flagged_s, times_s + 0.5)] - times_s
