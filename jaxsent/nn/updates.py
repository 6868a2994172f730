"""Updates for a network and its embedding table, which may touch only the batch's rows."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple, Protocol

import jax
import jax.numpy as jnp
import optax
from jaxtyping import Array, Float, Int, PRNGKeyArray, Scalar, ScalarLike

from jaxsent.nn.segments import segment_sum, take

Objective = Callable[[Any, Array], tuple[Scalar, Any]]
"""(network parameters, embedding rows) -> (loss, anything else)."""
Rates = tuple[Scalar | float, Scalar | float]
"""The learning rates of the network and of the table."""


class Weights(NamedTuple):
    network: Any
    table: Any  # [vocabulary, width] On the host or on a device.


def clip_each(limit: float) -> optax.GradientTransformation:
    """Clip every tensor to norm `limit` separately, which optax's global clipping does not."""

    def clip(gradient: Array) -> Array:
        return gradient * limit / jnp.maximum(optax.tree.norm(gradient), limit)

    return optax.stateless(lambda gradients, _: jax.tree.map(clip, gradients))


def merge_rows(
    ids: Int[Array, "shards distinct"],
    gradients: Float[Array, "shards distinct width"],
    vocabulary: int,
) -> tuple[Int[Array, " rows"], Float[Array, "rows width"]]:
    """Sum the gradients of ids that several shards hold. Spare rows are id 0, with zeros."""
    if len(ids) == 1:
        return ids[0], gradients[0]
    if ids.size >= vocabulary:
        # With this many shards, summing the whole table sends less than gathering each one's rows.
        whole = segment_sum(gradients.reshape(ids.size, -1), ids.ravel(), vocabulary)
        return jnp.arange(vocabulary), whole
    distinct, inverse = jnp.unique(ids.ravel(), return_inverse=True, size=ids.size, fill_value=0)
    return distinct, segment_sum(gradients.reshape(ids.size, -1), inverse, ids.size)


class Gradients(NamedTuple):
    network: Any
    ids: Int[Array, " rows"]
    """Distinct, but for id 0, which pads them and has no gradient."""
    rows: Float[Array, "rows width"]


def gradients(
    objective: Objective, weights: Weights, ids: Int[Array, "shards distinct"]
) -> tuple[Gradients, Any]:
    """Differentiate by the network and by the table's rows in use, never by the whole table."""
    differentiated = jax.grad(objective, (0, 1), has_aux=True)
    (network, rows), aux = differentiated(weights.network, take(weights.table, ids))
    return Gradients(network, *merge_rows(ids, rows, len(weights.table))), aux


class State(NamedTuple):
    """Of a program with one optimiser, which predicts with a moving average of its network."""

    weights: Weights
    optimizer: Any
    step: Scalar
    average: Any

    @classmethod
    def first(cls, weights: Weights, optimizer: "Optimizer") -> "State":
        return cls(weights, optimizer.init(weights), jnp.zeros((), int), weights.network)


def average(old: Any, new: Any, decay: ScalarLike, step: Scalar) -> Any:
    """A moving average whose memory starts short, so that the first weights leave no trace."""
    return optax.incremental_update(new, old, 1 - jnp.minimum(decay, step / (step + 4)))


def descend(weights: Weights, directions: Gradients, rates: Rates) -> Weights:
    network = optax.tree.add_scale(weights.network, -rates[0], directions.network)
    change = -rates[1] * directions.rows
    return Weights(network, weights.table.at[directions.ids].add(change, mode="promise_in_bounds"))


def densified(found: Gradients, weights: Weights) -> Weights:
    return Weights(found.network, segment_sum(found.rows, found.ids, len(weights.table)))


def descend_densely(weights: Weights, directions: Any, rates: Rates) -> Weights:
    parts = zip(weights, rates, directions, strict=True)
    return Weights(*(optax.tree.add_scale(own, -rate, step) for own, rate, step in parts))


class Optimizer(Protocol):
    def init(self, weights: Weights) -> Any: ...

    def update(
        self, weights: Weights, state: Any, found: Gradients, rates: Rates, key: PRNGKeyArray
    ) -> tuple[Weights, Any]: ...


@dataclass(frozen=True)
class SparseAdam:
    """Adam on the network, and plain SGD on the rows in use.

    An adaptive rule would move a rare word as far as a common one, and so lose its first vector.
    """

    clip: float

    def _rule(self) -> optax.GradientTransformation:
        return optax.chain(clip_each(self.clip), optax.scale_by_adam())

    def init(self, weights: Weights) -> Any:
        return self._rule().init(weights.network)

    def update(
        self, weights: Weights, state: Any, found: Gradients, rates: Rates, key: PRNGKeyArray
    ) -> tuple[Weights, Any]:
        directions, state = self._rule().update(found.network, state)
        return descend(weights, found._replace(network=directions), rates), state


@dataclass(frozen=True)
class SparseSgd:
    """Plain SGD after clipping the whole gradient, with Nesterov's momentum on the network."""

    clip: float = float("inf")
    momentum: float = 0.0

    def _rule(self) -> optax.GradientTransformation:
        return optax.trace(self.momentum, nesterov=True) if self.momentum else optax.identity()

    def init(self, weights: Weights) -> Any:
        return self._rule().init(weights.network)

    def update(
        self, weights: Weights, state: Any, found: Gradients, rates: Rates, key: PRNGKeyArray
    ) -> tuple[Weights, Any]:
        both = found.network, found.rows
        network, rows = optax.tree.scale(jnp.minimum(self.clip / optax.tree.norm(both), 1), both)
        directions, state = self._rule().update(network, state)
        return descend(weights, Gradients(directions, found.ids, rows), rates), state


@dataclass(frozen=True)
class DenseMomentum:
    """Momentum 0.9 on clipped, noisy gradients. Noise and momentum move every row at every step."""

    clip: float
    noise: float

    def init(self, weights: Weights) -> Any:
        return optax.trace(0.9).init(weights)

    def update(
        self, weights: Weights, state: Any, found: Gradients, rates: Rates, key: PRNGKeyArray
    ) -> tuple[Weights, Any]:
        dense, _ = clip_each(self.clip).update(densified(found, weights), optax.EmptyState())
        dense = optax.tree.add_scale(dense, self.noise, optax.tree.random_like(key, dense))
        dense = dense._replace(table=dense.table.at[0].set(0))
        directions, state = optax.trace(0.9).update(dense, state)
        return descend_densely(weights, directions, rates), state


class RmsState(NamedTuple):
    network: Any
    table: Float[Array, "vocabulary width"]
    """Each row's mean square as of its last update."""
    updated: Int[Array, " vocabulary"]
    steps: Scalar


@dataclass(frozen=True)
class SparseRmsprop:
    """RMSprop after clipping the global norm, with epsilon outside the root as in Keras.

    A row with no gradient does not move, and its mean square only decays. Applying that decay when
    the row is next used gives the dense rule exactly.
    """

    clip: float
    decay: float = 0.9
    epsilon: float = 1e-6

    def _rule(self) -> optax.GradientTransformation:
        return optax.scale_by_rms(self.decay, self.epsilon, eps_in_sqrt=False)

    def dense(self) -> optax.GradientTransformation:
        """The same rule, for parameters that are updated without the table."""
        return optax.chain(optax.clip_by_global_norm(self.clip), self._rule())

    def init(self, weights: Weights) -> RmsState:
        never = jnp.zeros(len(weights.table), int)
        network = self._rule().init(weights.network)
        return RmsState(network, jnp.zeros_like(weights.table), never, jnp.zeros((), int))

    def update(
        self, weights: Weights, state: RmsState, found: Gradients, rates: Rates
    ) -> tuple[Weights, RmsState]:
        clipped, _ = optax.clip_by_global_norm(self.clip).update(
            (found.network, found.rows), optax.EmptyState()
        )
        directions, network_state = self._rule().update(clipped[0], state.network)
        network = optax.tree.add_scale(weights.network, -rates[0], directions)

        ids, rows, count = found.ids, clipped[1], state.steps + 1
        kept = self.decay ** (count - take(state.updated, ids)).astype(float)
        squares = kept[:, None] * take(state.table, ids) + (1 - self.decay) * rows**2
        change = -rates[1] * rows / (jnp.sqrt(squares) + self.epsilon)
        # Without the barrier, XLA reads the old squares again later, and copies them all to do so.
        squares, change, count = jax.lax.optimization_barrier((squares, change, count))
        table = weights.table.at[ids].add(change, mode="promise_in_bounds")
        squares = state.table.at[ids].set(squares, mode="promise_in_bounds")
        updated = state.updated.at[ids].set(count, mode="promise_in_bounds")
        return Weights(network, table), RmsState(network_state, squares, updated, count)
