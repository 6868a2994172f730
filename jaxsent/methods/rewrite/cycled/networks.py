"""The self-attention classifier, the neutralizer and the emotionalizer."""

from typing import Any

import flax.linen as nn
import jax
import jax.numpy as jnp
from jaxtyping import Array, Bool, Float, Int

from jaxsent.encoders.recurrent import uniform
from jaxsent.methods.rewrite.layers import Network, by_class, teacher_forcing, word_losses
from jaxsent.nn.decoding import beam
from jaxsent.nn.lstm import State, cell, lstm
from jaxsent.nn.products import dense
from jaxsent.nn.segments import take


class Recurrent(Network):
    words: int
    width: int
    dim: int
    published: bool = False
    """Whether weights start as in the authors' code."""
    dtype: str = "float32"

    def _table(self) -> Array:
        initial = nn.initializers.truncated_normal(1e-4 if self.published else 0.5)
        return self.param("table", initial, (self.words, self.width))

    def _matrix(self, name: str, *shape: int) -> Array:
        initial = nn.initializers.truncated_normal(1e-4 if self.published else shape[-2] ** -0.5)
        return self.param(name, initial, shape)

    def _lstm(
        self, name: str, limit: float = 0.02, copies: tuple[int, ...] = (), forget_bias: float = 1
    ) -> dict[str, Array]:
        initial, gates = uniform(limit if self.published else self.dim**-0.5), 4 * self.dim
        forget = jnp.broadcast_to(jnp.arange(gates) // self.dim == 1, (*copies, gates))
        return {
            "input": self.param(f"{name}_input", initial, (*copies, self.width, gates)),
            "recurrent": self.param(f"{name}_recurrent", initial, (*copies, self.dim, gates)),
            "bias": self.param(f"{name}_bias", lambda _: forget_bias * forget.astype(float)),
        }

    def _read(self, layer: Any, projected: Array, real: Array, reverse: bool = False) -> Array:
        """The state at each word. `projected` are the inputs times the layer's input weights."""
        order = slice(None, None, -1 if reverse else 1)
        carried = jnp.pad(real[order][:-1], ((1, 0), (0, 0)))
        inputs = projected[order] + layer["bias"]
        return lstm(inputs, layer["recurrent"], carried, dtype=self.dtype).hidden[order]

    def _project(self, layer: Any, table: Array, ids: Array) -> Array:
        """Whichever are fewer are projected: the words of the table, or those of the texts."""
        if len(table) < ids.size:
            return take(dense(table, layer["input"], self.dtype), ids)
        return dense(take(table, ids), layer["input"], self.dtype)


def _last(states: Float[Array, "length rows dim"], real: Array) -> Float[Array, "rows dim"]:
    ends = real & ~jnp.pad(real[1:], ((0, 1), (0, 0)))
    return (states * ends[..., None]).sum(axis=0)


class Classifier(Recurrent):
    def setup(self) -> None:
        # An LSTM that remembers has seen the whole sentence by its end, and draws attention there.
        # One that starts out forgetting draws it to the emotional words themselves.
        self.layer = self._lstm("lstm", forget_bias=1 if self.published else -5)
        self.table = self._table()
        self.by_word, self.by_last = (self._matrix(n, self.dim, self.dim) for n in ("word", "last"))
        self.shift = self.param("shift", nn.initializers.zeros, (self.dim,))
        self.score, self.output = (
            self._matrix("score", self.dim, 1),
            self._matrix("output", self.dim, 2),
        )
        self.bias = self.param("bias", nn.initializers.zeros, (2,))

    def __call__(
        self, ids: Int[Array, "length rows"], words: int | None = None
    ) -> tuple[Float[Array, "rows 2"], Float[Array, "length rows"]]:
        """Logits and attention. `words` promises that every id is below it."""
        states = self._read(self.layer, self._project(self.layer, self.table[:words], ids), ids > 0)
        query = dense(_last(states, ids > 0), self.by_last, self.dtype) + self.shift
        scores = jnp.tanh(dense(states, self.by_word, self.dtype) + query) @ self.score[:, 0]
        attention = nn.softmax(scores, axis=0, where=ids > 0)
        return (attention[..., None] * states).sum(axis=0) @ self.output + self.bias, attention


def teacher_mask(attention: Float[Array, "length rows"], real: Array) -> Bool[Array, "length rows"]:
    """Keep the words whose attention is at most the sentence's mean."""
    return real & (attention * real.sum(axis=0) <= 1 + 1e-4)


class Neutralizer(Recurrent):
    def setup(self) -> None:
        self.table, self.layers = self._table(), [self._lstm(n) for n in ("forward", "backward")]
        self.output = self._matrix("output", 2 * self.dim, 1)
        self.bias = self.param("bias", nn.initializers.zeros, ())

    def __call__(self, ids: Int[Array, "length rows"]) -> Float[Array, "length rows"]:
        """The log odds of keeping each word, which is all that a softmax over two choices has."""
        states = [
            self._read(layer, self._project(layer, self.table, ids), ids > 0, reverse)
            for layer, reverse in zip(self.layers, (False, True), strict=True)
        ]
        return jnp.concatenate(states, axis=2) @ self.output[:, 0] + self.bias


def log_probability(odds: Array, kept: Array, real: Array) -> Array:
    """Of whole masks. Words are on the first axis."""
    return nn.log_sigmoid(jnp.where(kept, odds, -odds)).sum(axis=0, where=real)


class Emotionalizer(Recurrent, kw_only=True):
    outputs: int
    """The decoders write only the commonest words."""
    backwards: bool

    def setup(self) -> None:
        self.table, self.encoder = self._table(), self._lstm("encoder")
        self.decoders = self._lstm("decoders", 0.1, (2,)) | {
            "output": self._matrix("output", 2, self.dim, self.outputs),
            "shift": self.param("shift", nn.initializers.zeros, (2, self.outputs)),
        }

    def encode(
        self, ids: Int[Array, "length rows"], kept: Bool[Array, "length masks rows"]
    ) -> Float[Array, "masks rows dim"]:
        """A masked word stays in place, with a zero embedding."""
        projected = self._project(self.encoder, self.table, ids)[:, None] * kept[..., None]
        real = jnp.broadcast_to(ids[:, None] > 0, kept.shape).reshape(len(ids), -1)
        states = self._read(self.encoder, projected.reshape(*real.shape, -1), real, self.backwards)
        return (states[0] if self.backwards else _last(states, real)).reshape(*kept.shape[1:], -1)

    def losses(
        self, code: Float[Array, "rows dim"], ids: Int[Array, "length rows"], slots: Array
    ) -> Float[Array, " rows"]:
        """Each sentence's mean cross-entropy when its own class's decoder rebuilds it."""
        table, dtype = self.table, self.dtype

        def rebuild(item: tuple[Any, ...]) -> Array:
            decoder, code, inputs, targets, slots = item
            gates = dense(take(table, inputs), decoder["input"], dtype) + decoder["bias"]
            carried = jnp.ones(inputs.shape, bool)
            states = lstm(gates, decoder["recurrent"], carried, State(code, code), dtype).hidden
            return word_losses(
                lambda x: dense(x, decoder["output"], dtype) + decoder["shift"],
                states,
                targets,
                slots,
            )

        texts = map(by_class, teacher_forcing(ids, self.outputs))
        totals = jax.vmap(rebuild)((dict(self.decoders), by_class(code, 0), *texts, slots.T))
        return totals.ravel() / (jnp.count_nonzero(ids, axis=0) + 1)

    def decode(
        self, code: Float[Array, "rows dim"], steps: int, width: int = 1, side: Array | None = None
    ) -> Int[Array, "*sides steps rows"]:
        """What each decoder, or that of one `side`, makes of each code, with a beam of `width`."""
        table, dtype = self.table[: self.outputs], self.dtype

        def write(decoder: Any) -> Array:
            gates = dense(table, decoder["input"], dtype) + decoder["bias"]

            def step(state: State, word: Array) -> tuple[State, Array]:
                state = cell(take(gates, word), decoder["recurrent"], state, dtype)
                return state, dense(state.hidden, decoder["output"], dtype) + decoder["shift"]

            return beam(step, State(code, code), len(code), steps, width)

        if side is None:
            return jax.vmap(write)(dict(self.decoders))
        return write({name: own[side] for name, own in self.decoders.items()})
