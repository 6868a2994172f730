"""LSTM, TD-, TC-, AE-, AT- and ATAE-LSTM, which differ in three switches."""

from typing import Any, NamedTuple

import flax.linen as nn
import jax
import jax.numpy as jnp
import optax
from jaxtyping import Array, Float

from jaxsent.encoders.lanes import Lanes
from jaxsent.encoders.recurrent import Lstm, Noise, perturb, uniform
from jaxsent.nn.losses import Terms
from jaxsent.nn.noise import dropout
from jaxsent.nn.products import product
from jaxsent.nn.segments import segment_softmax, segment_sum, take

ASPECT_IN_INPUT, TWO_SIDED, ATTENDS = ("tc", "ae", "atae"), ("td", "tc"), ("at", "atae")


class Batch(NamedTuple):
    """A row is a text with one aspect."""

    text: Lanes
    first: Any  # [rows] The term is the tokens from `first` up to `stop`.
    stop: Any  # [rows]
    category: Any  # [rows] From 1; 0 is none.
    label: Any  # [rows]
    real: Any  # [rows]
    identity: Any  # [rows] Keys a row's noise.


class Output(NamedTuple):
    logits: Any  # [rows, classes]
    attention: Any  # [rows, length], or None


class AspectLstm(nn.Module):
    variant: str
    repaired: bool
    dim: int
    classes: int
    categories: int
    """Zero for a model of terms."""
    init_range: float | None = None
    dtype: str = "float32"

    @nn.nowrap
    def example(self) -> Batch:
        one = jnp.zeros(1, int)
        return Batch(Lanes.example(), one, one, one, one, one > 0, one)

    def _project(self, name: str, x: Array, width: int) -> Array:
        initial = uniform(self.init_range or x.shape[1] ** -0.5)
        return product(x, self.param(name, initial, (x.shape[1], width)), self.dtype)

    def _aspect(self, embedded: Array, batch: Batch) -> Float[Array, "rows width"]:
        """A learned vector for a category, and the mean of its word vectors for a term."""
        if self.categories:
            shape = self.categories, embedded.shape[1]
            table = self.param("categories", uniform(self.init_range or 0.25), shape)
            return take(jnp.pad(table, ((1, 0), (0, 0))), batch.category)
        lanes = batch.text
        row, position = lanes.row.ravel(), lanes.position.ravel()
        inside = lanes.real.ravel() & (position >= batch.first[row]) & (position < batch.stop[row])
        total = segment_sum(
            take(embedded, lanes.word.ravel()) * inside[:, None], row, len(batch.stop)
        )
        return total / jnp.maximum(batch.stop - batch.first, 1)[:, None]

    def _attend(self, states: Array, aspect: Array, lanes: Lanes) -> Float[Array, " slots"]:
        """As published, the aspect adds the same to every word's score, so softmax removes it."""
        row, width = lanes.row.ravel(), self.dim if self.repaired else aspect.shape[1]
        words = self._project("attention_states", states, self.dim)
        aspect = self._project("attention_aspect", aspect, width)
        initial = uniform(self.init_range or self.dim**-0.5)
        if self.repaired:
            scores = jnp.tanh(words + take(aspect, row)) @ self.param("score", initial, (self.dim,))
        else:
            score = self.param("score", initial, (self.dim + width,))
            scores = jnp.tanh(words) @ score[: self.dim]
            scores += take(jnp.tanh(aspect) @ score[self.dim :], row)
        return segment_softmax(scores, lanes.real.ravel(), row, len(aspect))

    @nn.compact
    def __call__(
        self, embedded: Float[Array, "distinct width"], batch: Batch, noise: Noise | None = None
    ) -> Output:
        lanes, rows, attention = batch.text, jnp.arange(len(batch.label)), None
        embedded = perturb(embedded, lanes, noise)
        uses_aspect = self.variant in (*ASPECT_IN_INPUT, *ATTENDS)
        aspect: Any = self._aspect(embedded, batch) if uses_aspect else None

        def read(name: str, reverse: bool = False) -> Array:
            layer = Lstm(self.dim, self.dtype, self.init_range, reverse, name=name)
            return layer(embedded, lanes, aspect if self.variant in ASPECT_IN_INPUT else None)

        def at(states: Array, position: Array) -> Array:
            state = take(states, lanes.slot(rows, jnp.maximum(position, 0)))
            return state * (lanes.length > 0)[:, None]

        states = read("forward")
        if self.variant in TWO_SIDED:
            sides = at(states, batch.stop - 1), at(read("backward", reverse=True), batch.first)
            features = jnp.concatenate(sides, axis=1)
        else:
            features = at(states, lanes.length - 1)
        if self.variant in ATTENDS:
            weights = self._attend(states, aspect, lanes)
            pooled = segment_sum(states * weights[:, None], lanes.row.ravel(), len(rows))
            features = jnp.tanh(
                self._project("pooled", pooled, self.dim)
                + self._project("last", features, self.dim)
            )
            position = jnp.arange(len(lanes.positions))
            attention = take(weights, lanes.slot(rows[:, None], position))
            attention *= position < lanes.length[:, None]
        if noise:
            key = jax.random.fold_in(noise.key, 1)
            features = dropout(key, features, batch.identity, noise.dropout)
        bias = self.param("bias", nn.initializers.zeros, (self.classes,))
        return Output(self._project("output", features, self.classes) + bias, attention)

    def terms(self, embedded: Array, batch: Batch, noise: Noise | None) -> Terms:
        logits, count = self(embedded, batch, noise).logits, batch.real.sum()
        losses = optax.softmax_cross_entropy_with_integer_labels(logits, batch.label)
        right = (logits.argmax(axis=1) == batch.label) & batch.real
        return {"loss": (losses.sum(where=batch.real), count), "accuracy": (right.sum(), count)}
