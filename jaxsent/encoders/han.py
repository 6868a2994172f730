"""The hierarchical attention network of HATN, on packed batches.

A batch holds real words only, in one flat array, and each distinct word is projected once:
`(E[x] + P)W = (E[distinct]W)[inverse] + PW`.
"""

import functools
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple

import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Bool, Float, Int, PRNGKeyArray

from jaxsent.config import setting
from jaxsent.data.batching import Ragged
from jaxsent.data.text import Corpus, ranks, spans, starts
from jaxsent.data.tokenizers import Tokenizer
from jaxsent.encoders.lexicon import LexiconConfig
from jaxsent.encoders.tokens import Tokens
from jaxsent.nn.products import product
from jaxsent.nn.segments import segment_softmax, segment_sum, take

_BLOCK = 2048


@dataclass(frozen=True)
class DocumentsConfig(LexiconConfig):
    max_sentences: int = setting(50, "Sentences read from each text.", least=1, below=1001)
    max_words: int = setting(25, "Words in a sentence.", least=1, below=1001)
    wrap: bool = setting(True, "Carry a longer sentence on as a new one, instead of cutting it.")


@dataclass(frozen=True)
class HanConfig(DocumentsConfig):
    positions: bool = setting(True, "Learn word and sentence positions in the joint stage.")


class Packed(NamedTuple):
    """One shard of texts. Zeros pad every array."""

    ids: Any  # [distinct] The embedding rows in use.
    word: Any  # [tokens] An index into `ids`.
    position: Any  # [tokens] Within the sentence.
    sentence: Any  # [tokens] An index into the two arrays at the end.
    real: Any  # [tokens]
    hidden: Any  # [tokens] True for the words that a method hides.
    sentence_position: Any  # [sentences] Within the text.
    row: Any  # [sentences]

    @classmethod
    def example(cls) -> "Packed":
        """The least that a network can be initialised on."""
        number, flag = jnp.zeros(1, int), jnp.zeros(1, bool)
        return cls(number, number, number, number, flag, flag, number, number)


class Documents(Tokens):
    """A corpus cut to the model's limits and tokenised, ready to collate."""

    def __init__(self, config: DocumentsConfig, tokenizer: Tokenizer, corpus: Corpus) -> None:
        self.again = functools.partial(Documents, config, tokenizer)
        """Reads another corpus in the same way."""
        self.grid = config.max_sentences, config.max_words
        text = corpus.text_of_token()
        position = ranks(np.diff(corpus.sentence_starts))
        if config.wrap:
            position %= config.max_words
        opened = starts(position == 0)
        sentence = opened[1:] - 1 - opened[corpus.text_starts[text]]
        read = (position < config.max_words) & (sentence < config.max_sentences)
        super().__init__(tokenizer, corpus, read, ~read)
        # A word's pieces share its position.
        self.position = position[self.origin].astype(np.int16)
        self.sentence = sentence[self.origin].astype(np.int16)
        self._sentences = np.zeros(len(corpus), int)
        self._sentences[text[self.origin]] = self.sentence + 1

    def words_at(self, row: int | np.integer) -> Int[np.ndarray, "sentences words"]:
        """One text's words on the padded grid, as positions in the corpus's tokens, or -1."""
        tokens = slice(self.bounds[row], self.bounds[row + 1])
        grid = np.full(self.grid, -1)
        grid[self.sentence[tokens], self.position[tokens]] = self.origin[tokens]
        return grid

    def collate(
        self,
        index: Int[np.ndarray, " rows"],
        real: Bool[np.ndarray, " rows"],
        hidden: Bool[np.ndarray, " words"] | None = None,
    ) -> Packed:
        rows, index = np.flatnonzero(real), index[real]
        tokens, sentences = spans(self.bounds, index), self._sentences[index]
        ids, word, masked = self._gather(tokens, hidden)
        sentence = np.repeat(starts(sentences)[:-1], self.lengths[index]) + self.sentence[tokens]
        filled = np.ones(len(tokens), bool)
        per_token = word, self.position[tokens].astype(np.int32), sentence, filled, masked
        per_sentence = ranks(sentences), np.repeat(rows, sentences)
        return Packed(
            Ragged(ids, ("distinct",)),
            *(Ragged(array, ("tokens",)) for array in per_token),
            *(Ragged(array, ("sentences",)) for array in per_sentence),
        )


class Positions(NamedTuple):
    word: Float[Array, "max_words width"]
    sentence: Float[Array, "max_sentences dim"]


class Encoding(NamedTuple):
    pooled: Float[Array, "rows dim"]
    word_attention: Float[Array, " tokens"]
    sentence_attention: Float[Array, " sentences"]


def small_uniform(key: PRNGKeyArray, shape: tuple[int, ...]) -> Array:
    return jax.random.uniform(key, shape, minval=-0.01, maxval=0.01)


def glorot_bias(key: PRNGKeyArray, shape: tuple[int, ...], dtype: Any = float) -> Array:
    """TensorFlow's Glorot initialiser, which takes a vector's length as both of its fans."""
    limit = (3 / shape[0]) ** 0.5
    return jax.random.uniform(key, shape, dtype, -limit, limit)


class AttentionLevel(nn.Module):
    """Pools `tanh((memory + position) W + b)` by attention within each segment."""

    dim: int
    dtype: str
    forward_only: bool = False
    """With no gradient to keep them for, a CPU makes the items' vectors a block at a time, twice.

    That keeps them in its cache, and is faster than holding them all."""

    @nn.compact
    def __call__(
        self,
        memory: Float[Array, "distinct width"],
        index: Int[Array, " items"] | None,
        positions: Float[Array, "limit width"] | None,
        position: Int[Array, " items"],
        mask: Bool[Array, " items"],
        segment: Int[Array, " items"],
        segments: int,
    ) -> tuple[Float[Array, "{segments} dim"], Float[Array, " items"]]:
        """Item i reads `memory[index[i]]`, or `memory[i]` without an index."""
        kernel = self.param("kernel", nn.initializers.glorot_uniform(), (memory.shape[1], self.dim))
        bias = self.param("bias", glorot_bias, (self.dim,))
        query = self.param("query", small_uniform, (self.dim,))

        def project(x: Array) -> Array:
            return product(x, kernel, self.dtype)

        projected = project(memory)
        # Without positions, a word is the same wherever it stands, up to its score.
        words = jnp.tanh(projected + bias) if positions is None else projected
        places = None if positions is None else project(positions) + bias

        def hidden(index: Array | None, position: Array) -> Array:
            own = words if index is None else take(words, index)
            return own if places is None else jnp.tanh(own + take(places, position))

        def attend(scores: Callable[[], Array]) -> Array:
            own = take(words @ query, index) if places is None and index is not None else scores()
            return segment_softmax(own, mask, segment, segments)

        def whole() -> tuple[Array, Array]:
            every = hidden(index, position)
            attention = attend(lambda: every @ query)
            return segment_sum(attention[:, None] * every, segment, segments), attention

        def in_blocks() -> tuple[Array, Array]:
            # The blocks after the last item that counts are padding.
            blocks = jnp.where(mask, jnp.arange(len(mask)), -1).max() // _BLOCK + 1

            def block(number: Array, *arrays: Any) -> list[Array]:
                return [array.reshape(-1, _BLOCK)[number] for array in arrays]

            def score(number: Array, scores: Array) -> Array:
                return scores.at[number].set(hidden(*block(number, index, position)) @ query)

            def add(number: Array, total: Array) -> Array:
                *items, owner, weight = block(number, index, position, segment, attention)
                return total.at[owner].add(weight[:, None] * hidden(*items))

            blank = jnp.zeros((len(mask) // _BLOCK, _BLOCK))
            attention = attend(lambda: jax.lax.fori_loop(0, blocks, score, blank).reshape(-1))
            return jax.lax.fori_loop(0, blocks, add, jnp.zeros((segments, self.dim))), attention

        if not self.forward_only or index is None or len(index) % _BLOCK:
            return whole()
        return jax.lax.platform_dependent(cpu=in_blocks, default=whole)


class Han(nn.Module):
    """Word attention, then sentence attention, over one shard. An empty text pools to zero."""

    dim: int
    dtype: str = "float32"
    forward_only: bool = False

    @nn.compact
    def __call__(
        self,
        embedded: Float[Array, "distinct width"],
        packed: Packed,
        mask: Bool[Array, " tokens"],
        positions: Positions | None,
        rows: int,
    ) -> Encoding:
        word_table, sentence_table = positions or (None, None)
        count = len(packed.row)
        words = AttentionLevel(self.dim, self.dtype, self.forward_only, name="words")
        sentences, word_attention = words(
            embedded, packed.word, word_table, packed.position, mask, packed.sentence, count
        )
        filled = segment_sum(mask.astype(jnp.int32), packed.sentence, count) > 0
        pooled, sentence_attention = AttentionLevel(self.dim, self.dtype, name="sentences")(
            sentences, None, sentence_table, packed.sentence_position, filled, packed.row, rows
        )
        return Encoding(pooled, word_attention, sentence_attention)


def token_identity(
    packed: Packed, row_identity: Int[Array, " rows"], shape: tuple[int, int]
) -> Int[Array, " tokens"]:
    """A number for each word that does not depend on the packing, to key its noise."""
    sentence = take(row_identity, packed.row) * shape[0] + packed.sentence_position
    return take(sentence, packed.sentence) * shape[1] + packed.position


def unpack_attention(
    encoding: Encoding, packed: Packed, shape: tuple[int, int]
) -> tuple[Float[Array, "rows sentences words"], Float[Array, "rows sentences"]]:
    """Word and sentence attention on the padded grid. A word gets the sum over its pieces."""
    rows, place = len(encoding.pooled), (packed.row, packed.sentence_position)
    word_place = *(index[packed.sentence] for index in place), packed.position
    return (
        jnp.zeros((rows, *shape)).at[word_place].add(encoding.word_attention),
        jnp.zeros((rows, shape[0])).at[place].add(encoding.sentence_attention),
    )
