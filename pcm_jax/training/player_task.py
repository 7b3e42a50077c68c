"""The player VRNN's training objective, as a `Task`."""

import functools
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float
from scipy.stats import qmc

from arm_jax.core.chunks import select_rows
from arm_jax.core.pitch import PITCH
from arm_jax.core.training.task import Example, Params, Task
from pcm_jax.control.epv import Grid, load_epv
from pcm_jax.control.parameters import DEFAULTS, GRID, ControlParameters
from pcm_jax.data.endings import Ending
from pcm_jax.data.windows import HORIZON, get_window_frames, get_window_start, truncate_windows
from pcm_jax.model import player_vrnn
from pcm_jax.model.ball import HELD
from pcm_jax.model.configs import PlayerConfig
from pcm_jax.model.player_features import Lineup
from pcm_jax.model.player_losses import compute_effort, compute_energy_score, compute_summaries, encode_outcomes
from pcm_jax.model.player_vrnn import Output, Step
from pcm_jax.model.rollout import get_network
from pcm_jax.training.augmentation import augment_window, fold_in_example

VALUE_POINT_COUNT = 128
# The weights of the negative log-likelihoods, which are sums over a window, beside the ELBO of one player and second.
LIKELIHOOD_WEIGHTS = {"elbo": 1.0, "target": 0.12, "ball": 0.02, "ending": 0.4, "end_position": 0.1}


def sample_value_points(epv: Grid) -> Float[np.ndarray, "point 2"]:
    """Return quasi-random points with a density proportional to `epv`, so that their mean control tracks its value."""
    along, across = qmc.Halton(2, scramble=False).random(VALUE_POINT_COUNT + 1)[1:].T

    def invert_cdf(quantile: np.ndarray, masses: np.ndarray) -> np.ndarray:
        return np.interp(quantile, np.append([0], masses.cumsum()) / masses.sum(), np.arange(len(masses) + 1))

    x = invert_cdf(along, epv.sum(0))
    y = list(map(invert_cdf, across, epv[:, np.minimum(x.astype(int), GRID[1] - 1)].T))
    return ((np.column_stack([x, y]) / GRID[::-1] - 0.5) * PITCH).astype(np.float32)


def _insert_shot(steps: Step, window: Example) -> Step:
    """Return `steps` with the frame of an observed shot in the second in which it was taken."""
    observation, shooter = steps.observation, window["shooter"]
    if observation is None or steps.target is None:
        return steps
    is_shot = ((jnp.arange(len(steps.label)) == window["duration_s"]) & (shooter >= 0))[:, None, None]
    observation = observation._replace(
        positions=jnp.where(is_shot, window["shot_positions"], observation.positions),
        velocities=jnp.where(is_shot, window["shot_velocities"], observation.velocities),
    )
    target = jnp.zeros(steps.target.shape[1:]).at[shooter, HELD].set(1)
    return steps._replace(observation=observation, target=jnp.where(is_shot, target, steps.target))


def compute_likelihood_terms(network: Any, output: Any, window: Example) -> dict[str, Array]:
    """Return the negative log-likelihoods of the teacher-forced pass. A shot's frame is off the one-second grid."""
    is_tracked, player_count = window["is_tracked"], window["positions"].shape[-2]
    is_unobserved_shot = (window["ending"] == Ending.SHOT) & (window["shooter"] < 0)
    ending = jnp.where(is_unobserved_shot, int(Ending.NONE), window["ending"])
    outcomes = encode_outcomes(is_tracked[:-1], window["duration_s"], ending)
    end_log_probs = network.compute_end_log_probs(output, window["end_position"])
    return {
        "elbo": (output.kl - output.player_log_prob) @ is_tracked[1:] / (HORIZON * player_count),
        "kl": output.kl @ is_tracked[1:] / jnp.maximum(is_tracked[1:].sum(), 1),
        "target": -output.target_log_prob.sum(),
        "ball": -output.ball_log_prob @ is_tracked[1:],
        "ending": -(output.log_hazards * outcomes).sum(),
        "end_position": -(end_log_probs * outcomes[:, :2]).sum(),
    }


def compute_rollout_terms(
    control: ControlParameters, points: np.ndarray, lineup: Lineup, rollouts: Output, window: Example
) -> dict[str, Array]:
    """Return the energy score of each summary over the tracked seconds.

    An observed frame is conditional on survival, so each rollout is weighted by its survival probability. Effort is
    the exception: otherwise nothing would limit the players' speed in a rollout that has probably ended.
    """
    state, positions = rollouts.state, window["positions"][1:]
    velocities, ball = jnp.nan_to_num(window["velocities"][1:]), jnp.nan_to_num(window["ball"][1:])
    is_observed = jnp.isfinite(positions).all(-1) & lineup.present
    weights = jax.lax.stop_gradient(jax.nn.softmax(rollouts.log_hazards[..., Ending.NONE].cumsum(-1), 0))
    summarise = jax.vmap(functools.partial(compute_summaries, control, points, lineup))
    imputed = jnp.where(is_observed[..., None], positions, jax.lax.stop_gradient(state.positions[0]))
    generated, observed = jax.vmap(summarise)(*state[:3]), summarise(imputed, velocities, ball)
    scores = {
        name: compute_energy_score(samples, observed[name], weights[..., None] if samples.ndim > 3 else weights)
        for name, samples in generated.items()
    }
    scores["players"] = (scores["players"] * is_observed).sum(-1) / jnp.maximum(is_observed.sum(-1), 1)
    scores["teams"] = scores["teams"].mean(-1)
    effort = jax.vmap(compute_effort, (0, 0, None))(*state[:2], is_observed)
    observed_effort = compute_effort(jnp.nan_to_num(positions), velocities, is_observed)
    equal_weights = jnp.full(effort.shape[:2], 1 / len(effort))
    scores["effort"] = jnp.pad(compute_energy_score(effort, observed_effort, equal_weights), (2, 0))
    discount = window["is_tracked"][1:] / np.arange(1, len(positions) + 1, dtype=np.float32) ** 0.25 / HORIZON
    return {name: score @ discount for name, score in scores.items()}


def build_player_task(config: PlayerConfig, control: ControlParameters = DEFAULTS) -> Task:
    """Return the task of the player VRNN. An example is a window from `open_windows`."""
    points, network = sample_value_points(load_epv()), get_network(config)
    # Pass 0 is teacher-forced and the others are free rollouts. Sharing one scan halves the compile time.
    is_free = np.arange(1 + config.rollout_samples) > 0

    def compute_loss(params: Params, window: Example, key: Array, training: bool) -> tuple[Array, dict[str, Array]]:
        window = select_rows(truncate_windows(select_rows(window, None), config.rollout_seconds), 0)
        augment_key, label_key, noise_key = jax.random.split(fold_in_example(key, window["ball"][0, 0]), 3)
        window = augment_window(window, augment_key, config.nudge_m) if training else window
        labels = jax.nn.one_hot(window["labels"], 3) * jax.random.bernoulli(label_key, config.labelled_share)
        lineup, carry = network.encode_start(config, params, get_window_start(window))
        noise = network.sample_noise(config, noise_key, (len(is_free), len(labels)), len(lineup.attack))
        frames = get_window_frames(
            {name: window[name][1:] for name in (*player_vrnn.Observation._fields, "goalkeeper")}
        )
        steps = _insert_shot(network.build_observed_steps(lineup, frames, labels, noise), window)

        def run_pass(noise: Any, is_free: Array) -> Output:
            observation = jax.tree.map(lambda field: jnp.where(is_free, jnp.nan, field), steps.observation)
            inputs = Step(labels, noise, observation, jax.tree.map(lambda target: target * ~is_free, steps.target))
            return network.unroll(config, params, lineup, carry, inputs, training)[1]

        outputs = jax.vmap(run_pass)(noise, is_free)
        terms = compute_likelihood_terms(network, select_rows(outputs, 0), window)
        terms |= compute_rollout_terms(control, points, lineup, select_rows(outputs, slice(1, None)), window)
        energy = terms["players"] + terms["teams"] / 2 + config.effort_weight * terms["effort"]
        energy += config.value_weight * (terms["value"] + terms["control"] / 2)
        likelihood = sum(weight * terms[name] for name, weight in LIKELIHOOD_WEIGHTS.items())
        return likelihood + config.rollout_weight * energy, terms

    return Task(lambda key, _: player_vrnn.init_params(config, key), compute_loss)
