"""The map VRNN's loss and the scores, as pure functions."""

import dm_pix
import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float

from arm_jax.core.chunks import map_in_chunks, should_chunk
from arm_jax.core.frames import AnyArray
from pcm_jax.control.parameters import Number

SSIM_TAPS, SSIM_SIGMA = 11, 1.5  # dm-pix's defaults
CHUNK_MAPS = 256


def _blur_matrix(size: int) -> Float[np.ndarray, "size blurred"]:
    taps = np.exp(-0.5 * ((np.arange(SSIM_TAPS) - SSIM_TAPS // 2) / SSIM_SIGMA) ** 2)
    bands = [np.eye(size, size - SSIM_TAPS + 1, -shift) for shift in range(SSIM_TAPS)]
    return np.average(bands, axis=0, weights=taps)


def ssim(a: Float[AnyArray, "*#batch row column"], b: Float[AnyArray, "*#batch row column"]) -> Float[Array, " ..."]:
    """Return the structural similarity (Eq. 8): `dm_pix.ssim` with its defaults, the blur done as two matrix products.

    Args:
        a: Maps, from 0 to 1.
        b: Others, whose leading axes broadcast against them.

    Returns:
        A score for each pair, which is 1 where the two are the same.
    """
    batch_shape = np.broadcast_shapes(a.shape, b.shape)[:-2]
    if should_chunk(batch_shape, CHUNK_MAPS, a, b):
        pairs = tuple(np.broadcast_arrays(a, b))
        return jax.device_put(map_in_chunks(lambda chunk: _compute_ssim(*chunk), pairs, CHUNK_MAPS, batch_shape))
    return _compute_ssim(a, b)


@jax.jit
def _compute_ssim(a: AnyArray, b: AnyArray) -> Array:
    a, b = jnp.broadcast_arrays(a, b)
    rows, columns = (_blur_matrix(size).astype(np.float32) for size in a.shape[-2:])

    def blur(image: Array) -> Array:
        across = jnp.matmul(image[..., 0], columns, precision="highest")
        return jnp.matmul(across.mT, rows, precision="highest")[..., None]

    images = (maps.reshape(-1, *a.shape[-2:], 1) for maps in (a, b))
    return dm_pix.ssim(*images, filter_fn=blur).reshape(a.shape[:-2])


def gaussian_kl(mean_q: Array, log_sigma_q: Array, mean_p: Array, log_sigma_p: Array) -> Array:
    """Return KL(q || p) between diagonal Gaussians.

    Args:
        mean_q: The posterior's mean.
        log_sigma_q: The logarithm of its standard deviation.
        mean_p: The prior's mean.
        log_sigma_p: Likewise.

    Returns:
        Nats, for each dimension.
    """
    log_ratio = log_sigma_q - log_sigma_p
    return (jnp.exp(2 * log_ratio) + ((mean_q - mean_p) * jnp.exp(-log_sigma_p)) ** 2 - 1) / 2 - log_ratio


def elbo_loss(
    maps: Float[AnyArray, "*batch second row column"],
    rebuilt: Float[AnyArray, "*batch second row column"],
    kl: Float[AnyArray, "*batch second"],
    beta: Number = 1e-4,
    cell_weight: Number = 0.0,
) -> Float[Array, " *batch"]:
    """Return the map VRNN's ELBO (Eq. 7) as a loss: (1 - SSIM) + beta KL, averaged over the frames.

    Args:
        maps: The observed maps.
        rebuilt: Their reconstructions.
        kl: Each frame's KL divergence, in nats.
        beta: The weight of the KL.
        cell_weight: The weight of the cells' mean squared error. SSIM nearly ignores the border, where the goals are.

    Returns:
        A loss for each sequence.
    """
    return (1 - ssim(maps, rebuilt) + beta * kl + cell_weight * ((maps - rebuilt) ** 2).mean((-2, -1))).mean(-1)


def crps(samples: Float[AnyArray, "... sample"], real: Float[AnyArray, " ..."]) -> AnyArray:
    """Return the continuous ranked probability score of an empirical distribution, in the units of `samples`.

    Args:
        samples: Draws from the forecast, as a NumPy or a JAX array.
        real: The observation.

    Returns:
        A score for each forecast. With one sample it is the absolute error.
    """
    count = samples.shape[-1]
    ordered = samples.__array_namespace__().sort(samples, axis=-1)
    spread = (ordered * (2 * np.arange(count, dtype=np.float32) - count + 1)).sum(-1) / count**2
    return samples.__array_namespace__().abs(samples - real[..., None]).mean(-1) - spread
