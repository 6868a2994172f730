"""The batch layout of recurrent encoders: texts laid end to end in a few lanes.

A batch that is padded to its longest sentence is about two thirds padding. Lanes of several texts
each take about as many steps, and are nearly full.
"""

import heapq
from collections.abc import Sequence
from typing import Any, NamedTuple

import jax.numpy as jnp
import numpy as np
from jaxtyping import Bool, Int

from jaxsent.data import text
from jaxsent.data.batching import Ragged
from jaxsent.data.tokenizers import Tokenizer
from jaxsent.encoders.tokens import Tokens

# A batch's longest sentence is about this many times its mean.
_TEXTS_PER_LANE = 4


class Lanes(NamedTuple):
    """One shard of texts. Zeros pad every array."""

    ids: Any  # [distinct] The embedding rows in use.
    word: Any  # [steps, lanes] An index into `ids`.
    row: Any  # [steps, lanes]
    position: Any  # [steps, lanes] In its text.
    real: Any  # [steps, lanes]
    capital: Any  # [steps, lanes]
    first: Any  # [rows] The slot of a text's first token. Slots count along lanes, then steps.
    length: Any  # [rows]
    positions: Any  # [length] Zeros, whose number is that of the longest text's tokens.

    @classmethod
    def example(cls) -> "Lanes":
        """The least that a network can be initialised on."""
        one, grid = jnp.zeros(1, int), jnp.zeros((1, 1), int)
        return cls(one, grid, grid, grid, grid > 0, grid > 0, one, one, one)

    def slot(self, row: Any, position: Any) -> Any:
        """Where a text's token lies in the flattened grid. A position past its end is clipped."""
        last = jnp.maximum(self.length[row] - 1, 0)
        return self.first[row] + jnp.minimum(position, last) * self.word.shape[1]


class Sequences(Tokens):
    """Texts, tokenised with their punctuation and ready to collate."""

    def __init__(self, tokenizer: Tokenizer, texts: Sequence[str]) -> None:
        corpus = text.split(texts, marks=True)
        every = np.ones(len(corpus.tokens), bool)
        super().__init__(tokenizer, corpus, every, ~every)
        self.texts = texts

    def offsets(self, row: int) -> Int[np.ndarray, "tokens 2"]:
        """Each token's characters. The pieces of a word all have the word's."""
        words = np.array(text.offsets(self.texts[row], marks=True), int).reshape(-1, 2)
        origin = self.origin[self.bounds[row] : self.bounds[row + 1]]
        return words[origin - self.corpus.text_starts[row]]

    def collate(
        self,
        index: Int[np.ndarray, " rows"],
        real: Bool[np.ndarray, " rows"],
        hidden: Bool[np.ndarray, " words"] | None = None,
    ) -> Lanes:
        """Longest first, each text goes to the emptiest lane. Hidden words read as padding."""
        lengths = np.where(real, self.lengths[index], 0)
        lanes = -(-len(index) // _TEXTS_PER_LANE)
        ends, first = [(0, lane) for lane in range(lanes)], np.zeros(len(index), int)
        for row in np.argsort(-lengths, kind="stable")[: np.count_nonzero(lengths)].tolist():
            step, lane = ends[0]
            first[row] = step * lanes + lane
            heapq.heapreplace(ends, (step + int(lengths[row]), lane))
        tokens, position = text.spans(self.bounds, index[real]), text.ranks(lengths)
        ids, word, masked = self._gather(tokens, hidden)
        if masked.any():
            ids, word = np.r_[0, ids], np.where(masked, 0, word + 1)
        slots = first.repeat(lengths) + position * lanes

        def grid(values: np.ndarray) -> Ragged:
            array = np.zeros(max(ends)[0] * lanes, values.dtype)
            array[slots] = values
            return Ragged(array.reshape(-1, lanes), ("steps",))

        rows, capital = (
            np.arange(len(index)).repeat(lengths),
            self.corpus.capital[self.origin[tokens]],
        )
        return Lanes(
            Ragged(ids, ("distinct",)),
            grid(word),
            grid(rows),
            grid(position),
            grid(np.ones(len(tokens), bool)),
            grid(capital),
            first,
            lengths,
            Ragged(np.zeros(lengths.max(), bool), ("length",)),
        )
