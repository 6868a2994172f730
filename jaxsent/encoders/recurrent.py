"""LSTMs over lanes, and the bidirectional encoder made of two."""

from typing import Any, NamedTuple

import flax.linen as nn
import jax
import jax.numpy as jnp
from jaxtyping import Array, Float

from jaxsent.encoders.lanes import Lanes
from jaxsent.nn.lstm import lstm
from jaxsent.nn.noise import dropout, keep_mask
from jaxsent.nn.products import product
from jaxsent.nn.segments import take


class Noise(NamedTuple):
    """A training pass's key and rates."""

    key: Any
    dropout: Any
    vector_dropout: Any
    word_dropout: Any


def uniform(limit: float) -> Any:
    return lambda key, shape, dtype=jnp.float32: jax.random.uniform(
        key, shape, dtype, -limit, limit
    )


def perturb(
    embedded: Float[Array, "distinct width"], layout: Any, noise: Noise | None
) -> Float[Array, "distinct width"]:
    """Blank whole words, as unknown ones are, and drop single entries of the others' vectors.

    All uses of a word in a batch share their noise, so that each word is still projected once.
    """
    if noise is None:
        return embedded
    word_key, vector_key = jax.random.split(jax.random.fold_in(noise.key, 0))
    kept = keep_mask(word_key, layout.ids, noise.word_dropout)
    return dropout(vector_key, embedded * kept[:, None], layout.ids, noise.vector_dropout)


class Lstm(nn.Module):
    """One layer in one direction. Each distinct word, and each text's `side`, is projected once."""

    dim: int
    dtype: str = "float32"
    init_range: float | None = None
    """Weights start within ± this, or else within ± dim^-1/2."""
    reverse: bool = False
    cased: bool = False
    """Whether a capital letter is an input too."""

    @nn.compact
    def __call__(
        self,
        embedded: Float[Array, "distinct width"],
        lanes: Lanes,
        side: Float[Array, "rows side"] | None = None,
    ) -> Float[Array, "slots dim"]:
        """`side` is a vector for each text, which is joined to each of its words."""
        initial, width = uniform(self.init_range or self.dim**-0.5), 4 * self.dim

        def project(name: str, x: Array) -> Array:
            return product(x, self.param(name, initial, (x.shape[1], width)), self.dtype)

        def in_order(grid: Array) -> Array:
            return grid[::-1] if self.reverse else grid

        words = project("input", embedded) + self.param("bias", initial, (width,))
        inputs = take(words, in_order(lanes.word))
        if side is not None:
            inputs += take(project("side", side), in_order(lanes.row))
        if self.cased:
            inputs += in_order(lanes.capital)[..., None] * self.param("capital", initial, (width,))
        opens = lanes.length[lanes.row] - 1 if self.reverse else 0
        kernel = self.param("recurrent", initial, (self.dim, width))
        states = lstm(inputs, kernel, in_order(lanes.position != opens), dtype=self.dtype)
        return in_order(states.hidden).reshape(-1, self.dim)


class Encoded(NamedTuple):
    """What every encoder of tokens returns."""

    tokens: Any  # [rows, seq, dim]
    mask: Any  # [rows, seq]
    code: Any = None  # [rows, width] The whole text's vector, where the encoder has one.


class BiLstm(nn.Module):
    dim: int
    """The width of each direction."""
    dtype: str = "float32"

    @nn.nowrap
    def example(self) -> Lanes:
        return Lanes.example()

    @nn.compact
    def __call__(
        self, embedded: Float[Array, "distinct width"], lanes: Lanes, noise: Noise | None
    ) -> Encoded:
        embedded = perturb(embedded, lanes, noise)
        states = [
            Lstm(self.dim, self.dtype, reverse=reverse, cased=True, name=name)(embedded, lanes)
            for name, reverse in (("forward", False), ("backward", True))
        ]
        kernel = self.param("shortcut", nn.initializers.zeros, (embedded.shape[1], 2 * self.dim))
        # The shortcut lets a word's own meaning reach the heads without passing the gates.
        own = take(product(embedded, kernel, self.dtype), lanes.word.ravel())
        position, row = jnp.arange(len(lanes.positions)), jnp.arange(len(lanes.length))[:, None]
        tokens = take(jnp.concatenate(states, axis=1) + own, lanes.slot(row, position))
        return Encoded(tokens, position < lanes.length[row])
