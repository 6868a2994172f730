"""Losses over a batch in which only some rows count."""

import jax.numpy as jnp
import optax
from jaxtyping import Array, Bool, Float, Int, Scalar


def masked_mean(values: Float[Array, " batch"], mask: Bool[Array, " batch"]) -> Scalar:
    return values.sum(where=mask) / jnp.maximum(mask.sum(), 1)


def cross_entropy(
    logits: Float[Array, "batch classes"], labels: Int[Array, " batch"], mask: Bool[Array, " batch"]
) -> Scalar:
    return masked_mean(optax.softmax_cross_entropy_with_integer_labels(logits, labels), mask)


def accuracy(
    logits: Float[Array, "batch classes"], labels: Int[Array, " batch"], mask: Bool[Array, " batch"]
) -> Scalar:
    return masked_mean((logits.argmax(-1) == labels).astype(float), mask)
