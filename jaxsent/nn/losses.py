"""Losses over a batch in which only some rows count."""

from collections.abc import Mapping

import jax
import jax.numpy as jnp
import optax
from jaxtyping import Array, Bool, Float, Int, Scalar

Terms = dict[str, tuple[Scalar, Scalar]]
"""Sums and counts. Those whose names end in "loss" are minimised."""


def means(terms: Mapping[str, tuple[Array, Array]]) -> dict[str, Scalar]:
    """Of sums and counts that may have an axis of shards."""
    return {name: sums.sum() / jnp.maximum(count.sum(), 1) for name, (sums, count) in terms.items()}


def total(metrics: Mapping[str, Scalar]) -> Scalar:
    return jnp.sum(jnp.array([own for name, own in metrics.items() if name.endswith("loss")]))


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
