"""The memory network of AMN: a query attends over a text's words, several times over."""

from typing import NamedTuple

import flax.linen as nn
import jax.numpy as jnp
from jaxtyping import Array, Bool, Float

from jaxsent.encoders.han import Packed, small_uniform
from jaxsent.nn.products import product
from jaxsent.nn.segments import take


class Encoding(NamedTuple):
    pooled: Float[Array, "rows width"]


class Memory(nn.Module):
    """Each hop sets `q = sum(softmax(tanh(m W + b) q) m) + q H`, with the same weights.

    Order plays no part, so attention runs over a shard's distinct words, weighted by their counts.
    """

    hops: int
    dtype: str = "float32"

    @nn.compact
    def __call__(
        self,
        embedded: Float[Array, "distinct width"],
        packed: Packed,
        mask: Bool[Array, " tokens"],
        rows: int,
    ) -> Encoding:
        width, glorot = embedded.shape[1], nn.initializers.glorot_uniform()
        kernel = self.param("kernel", glorot, (width, width))
        bias = self.param("bias", nn.initializers.zeros, (width,))
        carry = self.param("carry", glorot, (width, width))
        query = jnp.tile(self.param("query", small_uniform, (width,)), (rows, 1))

        place = take(packed.row, packed.sentence), packed.word
        counts = jnp.zeros((rows, len(embedded))).at[place].add(mask.astype(float))
        log_counts = jnp.log(jnp.maximum(counts, 1))
        keys = jnp.tanh(product(embedded, kernel, self.dtype) + bias)
        for _ in range(self.hops):
            scores = product(query, keys.T, self.dtype) + log_counts
            attention = nn.softmax(jnp.where(counts > 0, scores, -1e30)) * (counts > 0)
            query = product(attention, embedded, self.dtype) + product(query, carry, self.dtype)
        return Encoding(query)
