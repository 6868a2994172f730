"""A width-3 convolution with max-pooling over time, on packed batches.

Each distinct word meets each of the three taps once, and a window is then a sum of three rows.
The search for each filter's best window needs no gradient, so the backward pass touches only the
windows that won.
"""

import functools
from dataclasses import dataclass
from typing import Any, NamedTuple

import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Bool, Float, Int

from jaxsent.config import setting
from jaxsent.data.batching import Ragged
from jaxsent.data.text import Corpus, ranks, spans, starts
from jaxsent.data.tokenizers import Tokenizer
from jaxsent.encoders.lexicon import LexiconConfig
from jaxsent.encoders.tokens import Tokens
from jaxsent.nn.products import product
from jaxsent.nn.segments import take

BLOCK = 16
"""Windows in a block. A power of two, since a window's number rides in a score's lowest bits."""
_NOTHING, _PADDING, _FIRST_WORD = 0, 1, 2


@dataclass(frozen=True)
class CnnConfig(LexiconConfig):
    filters: int = setting(300, "Convolution filters, each over three words.", least=1)
    normalise: bool = setting(
        False, "Scale the features to a mean square of one; maxima grow with a text's length."
    )
    max_length: int = setting(10_000, "Words read from each text.", least=1)
    skip_stop_words: bool = setting(False, "Leave out English stop words before reading.")


class Blocks(NamedTuple):
    """One shard of texts, each cut into blocks of windows. Zeros pad every array."""

    ids: Any  # [distinct] The embedding rows in use.
    word: Any  # [blocks, BLOCK + 2] Window t is word[t : t + 3]; words count from _FIRST_WORD.
    hidden: Any  # [blocks, BLOCK + 2] True for the words that a method hides.
    row: Any  # [blocks]
    offset: Any  # [blocks] The position in its text of the first window's middle word.

    @classmethod
    def example(cls) -> "Blocks":
        """The least that a network can be initialised on."""
        number, word = jnp.zeros(1, int), jnp.zeros((1, BLOCK + 2), int)
        return cls(number, word, word > 0, number, number)


class Windows(Tokens):
    """A corpus, tokenised and ready to collate.

    As under left padding, the first window of a text sees a learned vector and the last sees zeros.
    """

    def __init__(self, config: CnnConfig, tokenizer: Tokenizer, corpus: Corpus) -> None:
        self.again = functools.partial(Windows, config, tokenizer)
        """Reads another corpus in the same way."""
        self.config, wanted = config, np.ones(len(corpus.tokens), bool)
        if config.skip_stop_words:
            from jaxsent.data.stop_words import STOP_WORDS

            wanted = ~corpus.among(STOP_WORDS)[corpus.tokens]
        before = starts(wanted)
        beyond = (
            before[:-1] - before[corpus.text_starts[corpus.text_of_token()]] >= config.max_length
        )
        super().__init__(tokenizer, corpus, wanted & ~beyond, wanted & beyond)

    def collate(
        self,
        index: Int[np.ndarray, " rows"],
        real: Bool[np.ndarray, " rows"],
        hidden: Bool[np.ndarray, " words"] | None = None,
        name: str = "",
    ) -> Blocks:
        """Packs with different `name`s in one batch have capacities of their own."""
        rows, index = np.flatnonzero(real), index[real]
        ids, word, masked = self._gather(spans(self.bounds, index), hidden)
        lengths = self.lengths[index]
        blocks = -(-lengths // BLOCK)
        offset = ranks(blocks) * BLOCK
        position = offset[:, None] + np.arange(-1, BLOCK + 1)
        inside = (position >= 0) & (position < lengths.repeat(blocks)[:, None])
        token = np.where(inside, position + starts(lengths)[:-1].repeat(blocks)[:, None], 0)
        grid = np.where(inside, word[token] + _FIRST_WORD, _NOTHING)
        grid[offset == 0, 0] = _PADDING
        per_block = grid, inside & masked[token], rows.repeat(blocks), offset
        return Blocks(
            Ragged(ids, (f"{name}distinct",)),
            *(Ragged(array, (f"{name}blocks",)) for array in per_block),
        )


class Encoding(NamedTuple):
    pooled: Float[Array, "rows filters"]
    middle: Int[Array, "rows filters"]
    """The position in its text of the winning window's middle word."""


def _winners(
    taps: list[Array], bias: Array, word: Array, row: Array, rows: int
) -> tuple[
    Int[Array, "{rows} filters"], Int[Array, "{rows} filters"], Bool[Array, "{rows} filters"]
]:
    """For each text and filter: the best window's block, its number there, and whether it fires.

    Positive floats sort as their bits do, so one integer maximum finds both a score and its place.
    The price is that scores within 2e-6 of each other, relatively, count as equal.
    """
    best = jnp.zeros((len(word), len(bias)), jnp.int32)
    for window in range(BLOCK):
        score = sum((take(tap, word[:, window + j]) for j, tap in enumerate(taps)), bias[None])
        bits = jax.lax.bitcast_convert_type(score, jnp.int32) & -BLOCK | window
        best = jnp.maximum(best, jnp.where(word[:, window + 1, None] >= _FIRST_WORD, bits, 0))
    none = jnp.zeros((rows, len(bias)), jnp.int32)
    top = none.at[row].max(best, mode="promise_in_bounds")
    blocks = jnp.where(best == take(top, row), jnp.arange(len(word))[:, None], 0)
    return none.at[row].max(blocks, mode="promise_in_bounds"), top % BLOCK, top >= BLOCK


class Cnn(nn.Module):
    """`max over t of relu(e[t-1] K0 + e[t] K1 + e[t+1] K2 + b)`. An empty text pools to zero."""

    filters: int
    dtype: str = "float32"
    normalise: bool = False

    @nn.compact
    def __call__(
        self,
        embedded: Float[Array, "distinct width"],
        blocks: Blocks,
        rows: int,
        hide: bool = False,
    ) -> Encoding:
        """With `hide`, the hidden words are read as padding."""
        width = embedded.shape[1]
        kernel = self.param("kernel", nn.initializers.normal(0.01), (3, width, self.filters))
        bias = self.param("bias", nn.initializers.zeros, (self.filters,))
        padding = self.param(
            "padding", lambda k: jax.random.uniform(k, (width,), float, -0.05, 0.05)
        )
        vectors = jnp.concatenate([jnp.stack([jnp.zeros(width), padding]), embedded])
        taps = [product(vectors, tap, self.dtype) for tap in kernel]
        word = jnp.where(blocks.hidden, _PADDING, blocks.word) if hide else blocks.word

        block, window, fires = _winners(
            *jax.lax.stop_gradient((taps, bias)), word, blocks.row, rows
        )
        first, column = block * (BLOCK + 2) + window, jnp.arange(self.filters)
        parts = (
            take(tap.ravel(), take(word.ravel(), first + j) * self.filters + column)
            for j, tap in enumerate(taps)
        )
        pooled = jnp.where(fires, sum(parts, bias[None]), 0)
        if self.normalise:
            pooled *= jax.lax.rsqrt(jnp.mean(pooled**2, axis=1, keepdims=True) + 1e-6)
        return Encoding(pooled, take(blocks.offset, block) + window)
