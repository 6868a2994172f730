"""An alignment loss for ACAN: `acan.distance=coral`."""

import jax.numpy as jnp
from jaxtyping import Array, Float, Scalar

from jaxsent.methods.domain.distances import Features, RowWeights


def _covariance(features: Features, weights: RowWeights) -> Float[Array, "dim dim"]:
    centred = features - weights @ features
    return (centred.T * weights) @ centred


def coral(
    source: Features, target: Features, by_source: RowWeights, by_target: RowWeights
) -> Scalar:
    """The mean squared difference between the domains' covariances."""
    return jnp.mean((_covariance(source, by_source) - _covariance(target, by_target)) ** 2)
