"""The player VRNN's losses beside its ELBO: the survival likelihood, and the energy score of free rollouts."""

from __future__ import annotations

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Bool, Float, Int

from arm_jax.core.frames import AnyArray
from arm_jax.core.pitch import compute_distance, compute_norm, compute_offside_line
from pcm_jax.control.parameters import ControlParameters
from pcm_jax.data.endings import Ending
from pcm_jax.model.player_features import Lineup

MAX_UNTRACKED_S = 2  # an ending is censored if the last observed frame is older than this
SUMMARY_SCALE = 30.0  # brings control, which is a probability, to the scale of distances in metres


def encode_outcomes(
    is_tracked: Bool[AnyArray, " second"], duration_s: Int[AnyArray, ""], ending: Int[AnyArray, ""]
) -> Float[Array, "second 4"]:
    """Return the one-hot outcome of each second, with zeros where the possession is over or censored.

    Its product with the log hazards is the discrete-time competing-risks log-likelihood.

    Args:
        is_tracked: Whether the frame at the start of each second is observed.
        duration_s: The whole seconds that the possession survived.
        ending: How it ended. `Ending.NONE` is right-censoring.
    """
    second = jnp.arange(len(is_tracked))
    is_recent = second - jax.lax.cummax(jnp.where(is_tracked, second, 0)) <= MAX_UNTRACKED_S
    is_event = (second == duration_s) & (ending != Ending.NONE)
    outcomes = jax.nn.one_hot(jnp.where(is_event, ending, int(Ending.NONE)), len(Ending))
    return outcomes * (((second < duration_s) | is_event) & is_recent)[:, None]


def compute_energy_score(
    samples: Float[AnyArray, "sample *batch axis"],
    observation: Float[AnyArray, "*batch axis"],
    weights: Float[AnyArray, "sample *#batch"],
) -> Float[Array, " *batch"]:
    """Return the fair energy score (Gneiting and Raftery 2007) of two or more samples, whose `weights` sum to 1.

    With equal weights it is a proper scoring rule: its expectation is least if the samples come from the observation's
    distribution. A sample of weight 0 has no effect, so it cannot lower the score by lying far from the others.
    """

    def compute_length(vectors: AnyArray) -> Array:
        return jnp.sqrt((vectors**2).sum(-1) + 1e-4)

    first, second = np.triu_indices(len(samples), 1)
    pair_weights = jnp.asarray(weights)[first] * jnp.asarray(weights)[second]
    spread = (pair_weights * compute_length(jnp.asarray(samples)[first] - jnp.asarray(samples)[second])).sum(0)
    return (weights * compute_length(samples - observation)).sum(0) - spread * len(samples) / (len(samples) - 1)


def approximate_control(
    parameters: ControlParameters,
    points: Float[AnyArray, "point 2"],
    lineup: Lineup,
    origins: Array,
    delays_s: Array,
    ball: Array,
) -> Array:
    """Return a smooth surrogate of pitch control: the attack's fraction of the players who arrive with the ball."""
    run_s = compute_distance(points, origins[:, None], 1.0) / parameters.player_speed_m_s
    run_s = jnp.where(lineup.present[:, None], run_s + delays_s[:, None], 30)
    ball_s = compute_distance(points, ball) / parameters.ball_speed_m_s - parameters.reaction_s
    # XLA may round `run_s` differently in the backward pass, where no element then equals the minimum, giving 0 / 0.
    has_arrived = jax.nn.sigmoid((jnp.maximum(ball_s, jax.lax.stop_gradient(run_s.min(0))) - run_s) / 0.3)
    rates = jnp.where(lineup.goalkeeper & lineup.defence, parameters.goalkeeper_factor, 1)
    return (has_arrived * lineup.attack[:, None]).sum(0) / ((has_arrived * rates[:, None]).sum(0) + 1e-3)


def compute_summaries(
    parameters: ControlParameters, points: AnyArray, lineup: Lineup, positions: Array, velocities: Array, ball: Array
) -> dict[str, Array]:
    """Return the summary statistics of one frame on which rollouts are scored. The last axis is the score's."""
    origins = positions + parameters.reaction_s * velocities
    line_x = compute_offside_line(positions, ball, lineup.defence, lineup.goalkeeper)
    offside_s = 3 * lineup.attack * jax.nn.sigmoid((positions[:, 0] - line_x - 1) / 0.5)
    control = SUMMARY_SCALE * approximate_control(parameters, points, lineup, origins, offside_s, ball)
    spread = lineup.outfield @ jnp.abs(lineup.subtract_centroid(positions))
    return {
        "players": origins,
        "teams": jnp.concatenate([lineup.outfield @ positions, 2 * spread]),
        "value": control.mean(keepdims=True),
        "control": control / len(points) ** 0.5,
    }


def compute_effort(
    positions: Float[AnyArray, "second player 2"],
    velocities: Float[AnyArray, "second player 2"],
    is_observed: Bool[AnyArray, "second player"],
) -> Float[Array, "later 3"]:
    """Return the players' mean speed, change of velocity and change of step, at each second from the third.

    Scored on positions alone, rollouts learn to spread out by sudden jerks, which real players do not make.
    """
    mask = is_observed[2:] & is_observed[1:-1] & is_observed[:-2]
    vectors = jnp.stack([velocities[2:], jnp.diff(velocities[1:], axis=0), jnp.diff(positions, 2, axis=0)], -2)
    return (compute_norm(vectors) * mask[..., None]).sum(1) / jnp.maximum(mask.sum(1, keepdims=True), 1)
