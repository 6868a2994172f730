"""AdaGrad for a network and its embedding table."""

from dataclasses import dataclass
from typing import Any

import jax.numpy as jnp
import optax
from jaxtyping import PRNGKeyArray

from jaxsent.nn.segments import segment_sum, take
from jaxsent.nn.updates import Gradients, Rates, Weights

_EPSILON = 1e-12


@dataclass(frozen=True)
class Adagrad:
    """Accumulators start at zero, as in the classic rule and unlike optax's default.

    Without momentum, a row with no gradient is left alone, so updating the rows in use is exact.
    """

    momentum: float = 0.0

    def _rule(self) -> optax.GradientTransformation:
        scaling = optax.scale_by_rss(0.0, _EPSILON)
        return optax.chain(scaling, optax.trace(self.momentum)) if self.momentum else scaling

    def init(self, weights: Weights) -> Any:
        if self.momentum:
            return self._rule().init(weights)
        return self._rule().init(weights.network), jnp.zeros_like(weights.table)

    def update(
        self, weights: Weights, state: Any, found: Gradients, rates: Rates, key: PRNGKeyArray
    ) -> tuple[Weights, Any]:
        if self.momentum:
            dense = Weights(found.network, segment_sum(found.rows, found.ids, len(weights.table)))
            directions, state = self._rule().update(dense, state)
            parts = zip(weights, rates, directions, strict=True)
            return Weights(*(optax.tree.add_scale(w, -rate, d) for w, rate, d in parts)), state
        directions, network_state = self._rule().update(found.network, state[0])
        squares = state[1].at[found.ids].add(found.rows**2, mode="promise_in_bounds")
        change = -rates[1] * found.rows / jnp.sqrt(take(squares, found.ids) + _EPSILON)
        table = weights.table.at[found.ids].add(change, mode="promise_in_bounds")
        network = optax.tree.add_scale(weights.network, -rates[0], directions)
        return Weights(network, table), (network_state, squares)
