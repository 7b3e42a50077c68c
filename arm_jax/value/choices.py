"""Where the two models meet: each option's probability, and the best of the plausible ones."""

from collections.abc import Sequence
from typing import NamedTuple

import jax
import jax.numpy as jnp
from jaxtyping import Array, Float, Int

from arm_jax.core.frames import AnyArray
from arm_jax.core.match.record import SetPiece
from arm_jax.core.reprs import shorten_repr
from arm_jax.model import rates
from arm_jax.value.data.outcomes import CARRY_S
from arm_jax.value.networks.state import GameState, Touch
from arm_jax.value.threat import (
    CARRY,
    OptionDetails,
    OptionValues,
    Threat,
    find_legal_options,
    predict_options,
)
from arm_jax.value.trained import ValueModel

MIN_RELEASE_PROB = 0.05  # P(option | he plays the ball now) of a plausible option
MIN_OPTION_PROB = 0.02  # and its unconditional probability
MIN_DELIVERY_SCALE = 0.2  # the least factor by which a set piece's rewards are calibrated


@shorten_repr
class Decision(NamedTuple):
    """What the player on the ball faces. The options are a pass to each player, the carry and the shot."""

    threat: Threat
    options: OptionValues
    probability: Float[AnyArray, "*batch option"]  # P(a typical player takes the option within the next second)
    best: Int[AnyArray, " *batch"]  # the most valuable plausible option
    details: OptionDetails

    @property
    def typical_goals(self) -> Float[AnyArray, " *batch"]:
        """The expected value of a typical player's option."""
        return (self.probability * self.options.value_goals).sum(-1)

    @property
    def release_probs(self) -> Float[AnyArray, "*batch option"]:
        """P(pass or shot | he does not carry)."""
        return self.probability / (1 + 1e-6 - self.probability[..., CARRY, None])

    @property
    def offered_goals(self) -> Float[AnyArray, "*batch player"]:
        """The threat that each team-mate would be expected to add as a receiver, if the ball were played now."""
        gain = (self.options.reward_goals - self.threat.goals[..., None]).clip(0)
        return (self.release_probs * self.options.completion * gain)[..., :CARRY]


def compute_option_probs(log_rates: Array, edges_s: Sequence[float], age_s: Array) -> Float[Array, " option"]:
    """Return the cumulative incidence of each pass and the shot over `CARRY_S`, given survival to `age_s`.

    The carry takes the remainder, so it includes being tackled.
    """
    exposure_s = rates.compute_exposure_s(age_s + CARRY_S, edges_s) - rates.compute_exposure_s(age_s, edges_s)
    hazards = jnp.exp(log_rates).sum(-1) * exposure_s
    interval_probs = jnp.exp(hazards - jnp.cumsum(hazards)) * -jnp.expm1(-hazards)
    probabilities = jnp.sum(interval_probs[:, None] * jax.nn.softmax(log_rates), axis=0).at[CARRY].set(0)
    return probabilities.at[CARRY].set(jnp.maximum(1 - probabilities.sum(), 0))


def _calibrate_deliveries(state: GameState, decision: Decision) -> tuple[OptionValues, OptionDetails]:
    """Scale down the gains of a corner's or a free kick's passes, until a typical option is worth the prior's threat.

    The reward head takes a delivery into a full box for a ball under control there, but it is usually headed.
    """
    options, details = decision.options, decision.details
    is_dead_ball = (state.set_piece == SetPiece.CORNER) | (state.set_piece == SetPiece.FREE_KICK)
    gains = options.completion * options.reward_goals + (1 - options.completion) * details.second_ball_goals
    excess = (decision.typical_goals - decision.threat.goals) / ((decision.probability * gains)[:CARRY].sum() + 1e-9)
    scale = 1 - is_dead_ball * (jnp.arange(len(gains)) < len(gains) + CARRY) * excess.clip(0, 1 - MIN_DELIVERY_SCALE)

    def scale_gains(values: OptionValues) -> OptionValues:
        reward, risk = scale * values.reward_goals, values.risk_goals + (1 - scale) * details.second_ball_goals
        value_goals = values.completion * reward - (1 - values.completion) * risk
        return values._replace(reward_goals=reward, risk_goals=risk, value_goals=value_goals)

    second_ball_goals = scale * details.second_ball_goals
    return scale_gains(options), details._replace(second_ball_goals=second_ball_goals, space=scale_gains(details.space))


def predict_decision(value: ValueModel, state: GameState, touch: Touch, probability: Array) -> Decision:
    """Return the decision of one state, given `compute_option_probs`, which is renormalised over the legal options.

    Players attempt a rare pass only when they see something that tracking does not show, so its observed results are
    biased upwards. Below `MIN_RELEASE_PROB`, its gain in threat is shrunk in proportion to its probability.
    """
    is_legal = find_legal_options(state, touch)
    probability = is_legal * (probability + 1e-9)
    probability /= jnp.maximum(probability.sum(), 1e-12)
    threat, options, details = predict_options(value, state, touch)
    decision = Decision(threat, options, probability, jnp.int32(0), details)
    shrinkage = (1 - decision.release_probs / MIN_RELEASE_PROB).clip(0).at[CARRY:].set(0)

    def shrink_rewards(options: OptionValues) -> OptionValues:
        discount = shrinkage * (options.reward_goals - decision.threat.goals).clip(0)
        return options._replace(
            reward_goals=options.reward_goals - discount,
            value_goals=options.value_goals - options.completion * discount,
        )

    options, details = shrink_rewards(options), details._replace(space=shrink_rewards(details.space))
    options, details = _calibrate_deliveries(state, decision._replace(options=options, details=details))
    is_plausible = (probability >= MIN_OPTION_PROB) & (decision.release_probs >= MIN_RELEASE_PROB)
    is_plausible = is_plausible.at[jnp.argmax(probability)].set(True)
    best = jnp.argmax(jnp.where(is_plausible, options.value_goals, -jnp.inf))
    return decision._replace(options=options, best=best, details=details)
