"""Updates for a network and its embedding table, which may touch only the batch's rows."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import optax
from jaxtyping import Array, Float, Int, PRNGKeyArray, Scalar

from jaxsent.nn.segments import segment_sum, take

Objective = Callable[[Any, Array], tuple[Scalar, Any]]
"""(network parameters, embedding rows) -> (loss, anything else)."""


class Weights(NamedTuple):
    network: Any
    table: Float[Array, "vocabulary width"]


def clip_each(limit: float) -> optax.GradientTransformation:
    """Clip every tensor to norm `limit` separately, which optax's global clipping does not."""

    def clip(gradient: Array) -> Array:
        return gradient * limit / jnp.maximum(optax.tree.norm(gradient), limit)

    return optax.stateless(lambda gradients, _: jax.tree.map(clip, gradients))


def merge_rows(
    ids: Int[Array, "shards distinct"], gradients: Float[Array, "shards distinct width"]
) -> tuple[Int[Array, " rows"], Float[Array, "rows width"]]:
    """Sum the gradients of ids that several shards hold. Spare rows are id 0, with zeros."""
    if len(ids) == 1:
        return ids[0], gradients[0]
    distinct, inverse = jnp.unique(ids.ravel(), return_inverse=True, size=ids.size, fill_value=0)
    return distinct, segment_sum(gradients.reshape(ids.size, -1), inverse, ids.size)


@dataclass(frozen=True)
class Optimizer:
    rule: str
    clip: float
    noise: float = 0.0
    table: str = "sparse"

    def _transform(self) -> optax.GradientTransformation:
        return optax.scale_by_adam() if self.rule == "adam" else optax.trace(0.9)

    def init(self, weights: Weights) -> Any:
        if self.table == "dense":
            return self._transform().init(weights), None
        return self._transform().init(weights.network), jnp.zeros(len(weights.table))

    def update(
        self,
        objective: Objective,
        weights: Weights,
        state: Any,
        ids: Int[Array, "shards distinct"],
        rates: tuple[Scalar, Scalar],
        key: PRNGKeyArray,
    ) -> tuple[Weights, Any, Any]:
        (network, table), (moments, squares), (rate, table_rate) = weights, state, rates
        (gradients, row_gradients), aux = jax.grad(objective, (0, 1), has_aux=True)(
            network, take(table, ids)
        )
        ids, row_gradients = merge_rows(ids, row_gradients)
        if self.table == "dense":
            gradients = Weights(gradients, segment_sum(row_gradients, ids, len(table)))
        gradients, _ = clip_each(self.clip).update(gradients, optax.EmptyState())
        if self.noise:
            noise = optax.tree.random_like(key, gradients)
            gradients = optax.tree.add_scale(gradients, self.noise, noise)
        if self.table == "dense":
            gradients = gradients._replace(table=gradients.table.at[0].set(0))
            directions, moments = self._transform().update(gradients, moments)
            return optax.tree.add_scale(weights, -rate, directions), (moments, None), aux
        directions, moments = self._transform().update(gradients, moments)
        network = optax.tree.add_scale(network, -rate, directions)
        if self.table == "adagrad":
            squares = squares.at[ids].add((row_gradients**2).mean(1))
            row_gradients = row_gradients * jax.lax.rsqrt(take(squares, ids) + 1e-10)[:, None]
        if self.table != "frozen":
            table = table.at[ids].add(-table_rate * row_gradients, mode="promise_in_bounds")
        return Weights(network, table), (moments, squares), aux
