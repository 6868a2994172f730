"""The encoders of Li, Luong and Jurafsky (2015): one stack of LSTMs, or one above another."""

import functools
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, Literal, NamedTuple

import flax.linen as nn
import jax
import jax.numpy as jnp
from jaxtyping import Array, Float

from jaxsent.config import setting
from jaxsent.data.tokenizers import Tokenizer
from jaxsent.encoders.lanes import gather_rows
from jaxsent.encoders.lexicon import LexiconConfig
from jaxsent.encoders.paragraph_layout import Layout, Paragraphs, Track, identities
from jaxsent.encoders.recurrent import Encoded, Noise, perturb, uniform
from jaxsent.nn.lstm import State
from jaxsent.nn.noise import dropout
from jaxsent.nn.products import dense
from jaxsent.nn.segments import take
from jaxsent.nn.stacks import Drop, Layer, climb


class Stacked(nn.Module):
    """A module that owns stacks of LSTM layers."""

    dim: int
    layers: int
    hierarchical: bool
    init_range: float | None = None
    dtype: str = "float32"

    def matrix(self, name: str, *shape: int) -> Array:
        return self.param(name, uniform(self.init_range or (3 / shape[0]) ** 0.5), shape)

    def stack(self, name: str, width: int, span: int) -> list[Layer]:
        """Without `init_range`, units start out remembering for up to `span` steps.

        That is the chrono initialisation of Tallec and Ollivier (2018).
        """
        gates = 4 * self.dim

        def chrono(key: Array, shape: tuple[int]) -> Array:
            forget = jnp.log(jax.random.uniform(key, (self.dim,), minval=1, maxval=span))
            return jnp.concatenate([-forget, forget, jnp.zeros(2 * self.dim)])

        bias = uniform(self.init_range) if self.init_range else chrono
        return [
            Layer(
                self.matrix(f"{name}_{n}_input", self.dim if n else width, gates),
                self.matrix(f"{name}_{n}_recurrent", self.dim, gates),
                self.param(f"{name}_{n}_bias", bias, (gates,)),
            )
            for n in range(self.layers)
        ]


def dropping(noise: Noise | None, stack: int, identity: Any) -> Drop:
    """For the layers of the stack with this number. `identity` has an input's leading axes."""

    def drop(layer: int, x: Array) -> Array:
        if noise is None:
            return x
        key = jax.random.fold_in(jax.random.fold_in(noise.key, 10 + stack), layer)
        return dropout(key, x, identity, noise.dropout)

    return drop


class Reading(NamedTuple):
    code: list[State]  # Each layer's, as [rows, dim].
    sentences: Any  # [rows, most sentences, dim] The sentence encoder's top.
    encoded: Encoded


class ParagraphEncoder(Stacked):
    @nn.nowrap
    def example(self) -> Layout:
        return Layout.example()

    def _along(
        self, layers: list[Layer], projected: Array, track: Track, drop: Drop
    ) -> tuple[Float[Array, "slots dim"], list[State]]:
        """The top layer's states, and every layer's last."""
        states = climb(layers, projected, track.carried, None, drop, self.dtype)
        states = jax.tree.map(lambda own: own.reshape(-1, self.dim), states)
        return states[-1].hidden, jax.tree.map(lambda own: take(own, track.last), states)

    @nn.compact
    def read(
        self, embedded: Float[Array, "distinct width"], layout: Layout, noise: Noise | None
    ) -> Reading:
        """A token is its vector and the top state there. The code is every layer's last h."""
        words, sentences = layout.words, layout.sentences
        layers = self.stack("words", embedded.shape[1], 20 if self.hierarchical else 60)
        projected = take(dense(embedded, layers[0].input, self.dtype), words.item)
        drop = dropping(noise, 0, identities(layout, words))
        tops, last = self._along(layers, projected, words, drop)
        tokens = jnp.concatenate([take(embedded, words.item.ravel()), tops], axis=1)
        mask = (layout.sentence.T > 0)[..., None]
        # For each row, its sentences' last states. A flat model's row has one.
        own = gather_rows(sentences.item.ravel(), layout.sentence)
        parts = [take(state.hidden, own).sum(1, where=mask) / mask.sum(1).clip(1) for state in last]
        code, memory = jax.tree.map(lambda state: take(state, own[:, 0]), last), None
        if self.hierarchical:
            layers = self.stack("sentences", self.dim, 5)
            drop = dropping(noise, 1, identities(layout, sentences))
            inputs = drop(0, take(last[-1].hidden, sentences.item))
            tops, code = self._along(
                layers, dense(inputs, layers[0].input, self.dtype), sentences, drop
            )
            memory = gather_rows(tops, layout.sentence)
            parts += [state.hidden for state in code]
        pooled = jnp.concatenate(parts, axis=1)
        encoded = Encoded(gather_rows(tokens, layout.token), layout.token.T > 0, pooled)
        return Reading(code, memory, encoded)

    def __call__(self, embedded: Array, layout: Layout, noise: Noise | None) -> Encoded:
        """For a model that borrows the encoder, and adds its own dropout above it."""
        return self.read(perturb(embedded, layout, noise), layout, None).encoded


@dataclass(frozen=True)
class ParagraphConfig(LexiconConfig):
    kind: Literal["standard", "hierarchical", "attention"] = setting(
        "attention", "One stack; words and sentences; or those with attention over sentences."
    )
    dim: int = setting(256, "The width of word vectors; wider ones are reduced to it.", least=1)
    hidden: int = setting(256, "The width of every LSTM.", least=1)
    layers: int = setting(1, "The layers in each stack.", least=1, below=17)
    init_range: float | None = setting(
        None, "Weights start within ± this; null scales them by their inputs.", least=1e-6
    )
    tokenizer: Literal["words", "sentencepiece"] = setting(
        "sentencepiece", "Whole words, or subwords."
    )
    subwords: int = setting(3000, "The size of the SentencePiece vocabulary.", least=16)
    extra_words: int = setting(0, "Common words to add from the vectors.", least=0)

    def sizes(self, dtype: str) -> tuple[int, int, bool, float | None, str]:
        """The arguments of a `Stacked`."""
        return self.hidden, self.layers, self.kind != "standard", self.init_range, dtype

    def encoder(self, dtype: str = "float32") -> ParagraphEncoder:
        return ParagraphEncoder(*self.sizes(dtype))

    def tokenise(self, tokenizer: Tokenizer) -> Callable[[Sequence[str]], Paragraphs]:
        return functools.partial(Paragraphs, tokenizer, hierarchical=self.kind != "standard")
