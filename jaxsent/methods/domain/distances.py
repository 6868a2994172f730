"""Distances between two domains' features, for aligning them.

Each takes the source's and the target's features, and a weight for each row. A domain's weights
sum to one, and are zero on rows that only pad the batch.
"""

from collections.abc import Callable

import jax
import jax.numpy as jnp
from jaxtyping import Array, Bool, Float, Int, Scalar

from jaxsent.methods.registry import Registry

Features = Float[Array, "batch dim"]
RowWeights = Float[Array, " batch"]
Distance = Callable[[Features, Features, RowWeights, RowWeights], Scalar]
DISTANCES = Registry(
    "acan.distance",
    "jaxsent.distances",
    {name: f"{__name__}:{name}" for name in ("kl", "mmd", "cmd")},
)


def kl(source: Features, target: Features, by_source: RowWeights, by_target: RowWeights) -> Scalar:
    """KL in both directions between the mean features, each scaled to sum to one."""
    a, b = (
        jnp.clip(mean / jnp.maximum(mean.sum(), 1e-7), 1e-7, 1)
        for mean in (by_source @ source, by_target @ target)
    )
    return jnp.sum((a - b) * jnp.log(a / b))


def mmd(source: Features, target: Features, by_source: RowWeights, by_target: RowWeights) -> Scalar:
    """The biased squared maximum mean discrepancy, with a Gaussian kernel of width one."""
    both, signed = jnp.concatenate([source, target]), jnp.concatenate([by_source, -by_target])
    products = jnp.dot(both, both.T, precision="highest")
    norms = jnp.diagonal(products)
    return signed @ jnp.exp(products - (norms[:, None] + norms) / 2) @ signed


def cmd(source: Features, target: Features, by_source: RowWeights, by_target: RowWeights) -> Scalar:
    """Central moment discrepancy up to order five (Zellinger et al., 2017).

    It needs bounded features, so they are divided by the largest in the batch.
    """
    real = jnp.concatenate([by_source, by_target])[:, None] > 0
    bound = jnp.abs(jnp.concatenate([source, target])).max(where=real, initial=1e-7)

    def moments(features: Features, weights: RowWeights) -> Float[Array, "5 dim"]:
        mean = weights @ features
        return jnp.stack([mean, *(weights @ (features - mean) ** k for k in range(2, 6))])

    gaps = moments(source / bound, by_source) - moments(target / bound, by_target)
    return jnp.sqrt(jnp.sum(gaps**2, axis=1) + 1e-16).sum()


def uniform(real: Bool[Array, " batch"]) -> RowWeights:
    return real / jnp.maximum(real.sum(), 1)


def with_shares(
    predicted: Int[Array, " batch"], real: Bool[Array, " batch"], shares: Float[Array, " classes"]
) -> RowWeights:
    """Weights that give each predicted class in the batch its share.

    Aligning the means of two domains also aligns their mixes of classes. Giving the source the
    target's mix leaves no such difference to remove.
    """
    counts = real.astype(float) @ jax.nn.one_hot(predicted, len(shares))
    weights = real * (jnp.maximum(shares, 1e-6) / jnp.maximum(counts, 1))[predicted]
    return weights / weights.sum()
