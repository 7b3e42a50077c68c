"""The mixture density of isotropic Gaussians over the carrier's position (Dick and Brefeld, section 3.4)."""

from typing import NamedTuple

import jax
import jax.numpy as jnp
from jaxtyping import Array, ArrayLike, Float

from arm_jax.core.reprs import shorten_repr


@shorten_repr
class Mixture(NamedTuple):
    """Eq. 8. The paper's sigma is a variance; `scales_m` is its square root."""

    log_weights: Float[Array, "*batch component"]
    means_m: Float[Array, "*batch component 2"]
    scales_m: Float[Array, "*batch component"]


def mixture_log_prob(mixture: Mixture, place_m: Float[ArrayLike, "*batch 2"]) -> Float[Array, "*batch"]:
    """Return the log density of the carrier's position at his action (Eq. 9).

    Args:
        mixture: Such as `Prediction.movement`.
        place_m: The position. Its leading axes broadcast against the mixture's.

    Returns:
        The log of the density per square metre.
    """
    variance = jnp.square(mixture.scales_m)
    squared = jnp.square(jnp.asarray(place_m)[..., None, :] - mixture.means_m).sum(-1)
    return jax.nn.logsumexp(mixture.log_weights - squared / (2 * variance) - jnp.log(2 * jnp.pi * variance), axis=-1)


def mixture_mean_m(mixture: Mixture) -> Float[Array, "*batch 2"]:
    """Return the carrier's expected position at his action.

    Args:
        mixture: Such as `Prediction.movement`.

    Returns:
        The mean of the mixture.
    """
    return jnp.sum(jnp.exp(mixture.log_weights)[..., None] * mixture.means_m, axis=-2)
