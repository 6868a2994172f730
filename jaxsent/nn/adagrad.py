"""AdaGrad for a network and its embedding table."""

from dataclasses import dataclass
from typing import Any

import jax.numpy as jnp
import optax
from jaxtyping import PRNGKeyArray

from jaxsent.nn.segments import take
from jaxsent.nn.updates import Gradients, Rates, Weights, densified, descend, descend_densely

_EPSILON = 1e-12


@dataclass(frozen=True)
class Adagrad:
    """Accumulators start at zero, as in the classic rule and unlike optax's default.

    Without momentum, a row with no gradient is left alone, so updating the rows in use is exact.
    """

    momentum: float = 0.0
    table: bool = True
    """False gives the table plain SGD."""

    def _rule(self) -> optax.GradientTransformation:
        scaling = optax.scale_by_rss(0.0, _EPSILON)
        return optax.chain(scaling, optax.trace(self.momentum)) if self.momentum else scaling

    def init(self, weights: Weights) -> Any:
        if self.momentum and self.table:
            return self._rule().init(weights)
        squares = jnp.zeros_like(weights.table) if self.table else None
        return self._rule().init(weights.network), squares

    def update(
        self, weights: Weights, state: Any, found: Gradients, rates: Rates, key: PRNGKeyArray
    ) -> tuple[Weights, Any]:
        if self.momentum and self.table:
            directions, state = self._rule().update(densified(found, weights), state)
            return descend_densely(weights, directions, rates), state
        directions, network_state = self._rule().update(found.network, state[0])
        rows, squares = found.rows, state[1]
        if self.table:
            squares = squares.at[found.ids].add(rows**2, mode="promise_in_bounds")
            rows = rows / jnp.sqrt(take(squares, found.ids) + _EPSILON)
        weights = descend(weights, Gradients(directions, found.ids, rows), rates)
        return weights, (network_state, squares)
