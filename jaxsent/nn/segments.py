"""Attention over items that are packed along one axis and grouped by segment number."""

import jax
import jax.numpy as jnp
from jaxtyping import Array, Bool, Float, Int

# Collation keeps every index in range, so the kernels need no bounds checks.
_IN_BOUNDS = "promise_in_bounds"


def take(table: Array, index: Int[Array, "..."]) -> Array:
    return table.at[index].get(mode=_IN_BOUNDS, wrap_negative_indices=False)


def segment_sum(values: Array, segment: Int[Array, " items"], count: int) -> Array:
    total = jnp.zeros((count, *values.shape[1:]), values.dtype)
    return total.at[segment].add(values, mode=_IN_BOUNDS, wrap_negative_indices=False)


def segment_softmax(
    scores: Float[Array, " items"],
    mask: Bool[Array, " items"],
    segment: Int[Array, " items"],
    count: int,
) -> Float[Array, " items"]:
    """A softmax within each segment. Masked items get zero, even if their whole segment is."""
    peaks = jax.ops.segment_max(
        jnp.where(mask, jax.lax.stop_gradient(scores), -jnp.inf), segment, count
    )
    weights = jnp.exp(jnp.where(mask, scores - take(peaks, segment), -jnp.inf))
    totals = segment_sum(weights, segment, count)
    return weights / take(jnp.where(totals > 0, totals, 1), segment)
