"""Losses over a batch in which only some rows count."""

import jax
import jax.numpy as jnp
import optax
from jaxtyping import Array, Bool, Float, Int, Scalar


def masked_mean(values: Float[Array, " batch"], mask: Bool[Array, " batch"]) -> Scalar:
    return values.sum(where=mask) / jnp.maximum(mask.sum(), 1)


def cross_entropy(
    logits: Float[Array, "batch classes"], labels: Int[Array, " batch"], mask: Bool[Array, " batch"]
) -> Scalar:
    return masked_mean(optax.softmax_cross_entropy_with_integer_labels(logits, labels), mask)


def word_entropy(
    logits: Float[Array, "words vocabulary"], targets: Int[Array, " words"]
) -> Float[Array, " words"]:
    """Each word's cross-entropy. A mask picks the target, so that the gradient needs no scatter."""
    wanted = jax.nn.one_hot(targets, logits.shape[1], dtype=bool)
    return jax.nn.logsumexp(logits, axis=1) - logits.sum(axis=1, where=wanted)


def accuracy(
    logits: Float[Array, "batch classes"], labels: Int[Array, " batch"], mask: Bool[Array, " batch"]
) -> Scalar:
    return masked_mean((logits.argmax(-1) == labels).astype(float), mask)
