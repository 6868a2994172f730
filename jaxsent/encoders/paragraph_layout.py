"""The batch layout of paragraph autoencoders: lanes for what is read, and for what is written."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import jax.numpy as jnp
import numpy as np
from jaxtyping import Bool, Int

from jaxsent.data import text
from jaxsent.data.batching import Ragged, Rows
from jaxsent.data.rewriting.words import END, START
from jaxsent.data.tokenizers import Tokenizer
from jaxsent.encoders.lanes import Packing, by_row
from jaxsent.encoders.tokens import MarkedTokens

END_OF_SENTENCE, MARKERS = END + 1, 3
"""A tokeniser's words move up, to make room for decoding's start and end and for this."""
BLOCK = 8
"""In training, a sentence starts on a multiple of this many steps, so that the sentence decoder
has to run only once for each such block."""
_ROWS_PER_LANE, _PLACES = 2, 1 << 14


class Track(NamedTuple):
    """Sequences in lanes, each from its last item to its first."""

    item: Any  # [steps, lanes] An index into the inputs.
    carried: Any  # [steps, lanes] False where a sequence starts.
    row: Any  # [steps, lanes]
    place: Any  # [steps, lanes] In its paragraph. With the row, it keys an item's noise.
    last: Any  # [sequences] The slot of a sequence's final state.


class Layout(NamedTuple):
    """One shard of paragraphs. To a flat model, each is one sentence. Zeros pad every array."""

    ids: Any  # [distinct] The embedding rows in use.
    words: Track
    sentences: Track
    token: Any  # [length, rows] The slot of each token but the markers, from 1.
    sentence: Any  # [most sentences, rows] The slot of each sentence, from 1.
    identity: Any  # [rows]

    @classmethod
    def example(cls) -> "Layout":
        """The least that a network can be initialised on."""
        one, grid = jnp.zeros(1, int), jnp.zeros((1, 1), int)
        track = Track(grid, grid > 0, grid, grid, one)
        return cls(one, track, track, grid, grid, one)


class Script(NamedTuple):
    """The same paragraphs in their own order, for teacher forcing."""

    word: Any  # [steps, lanes] An index into `ids`.
    real: Any  # [steps, lanes]
    row: Any  # [steps, lanes]
    place: Any  # [steps, lanes]
    slot: Any  # [tokens]
    target: Any  # [tokens] An id.

    @classmethod
    def example(cls) -> "Script":
        one, grid = jnp.zeros(1, int), jnp.zeros((1, 1), int)
        return cls(grid, grid > 0, grid, grid, one, one)


def identities(layout: Layout, grid: Track | Script) -> Any:
    return layout.identity[grid.row] * _PLACES + grid.place % _PLACES


def with_markers(table: np.ndarray, markers: np.ndarray) -> np.ndarray:
    return np.insert(table, START, markers, axis=0)


def without_markers(ids: Int[np.ndarray, " steps"]) -> list[int]:
    """A decoder's output, as the tokeniser's ids."""
    ids = ids[(ids > 0) & (ids != END_OF_SENTENCE)]
    return (ids - MARKERS * (ids > START)).tolist()


class Paragraphs(MarkedTokens):
    """Texts with a marker after each sentence, ready to collate. The last marker is `END`."""

    def __init__(self, tokenizer: Tokenizer, texts: Sequence[str], hierarchical: bool) -> None:
        super().__init__(tokenizer, texts)
        inner = np.setdiff1d(self.corpus.sentence_starts, self.corpus.text_starts)
        breaks = np.searchsorted(self.origin, inner if hierarchical else inner[:0])
        ends = np.r_[breaks, self.bounds[1:]]
        markers = np.where(np.arange(len(ends)) < len(breaks), END_OF_SENTENCE, END)
        self.ids = np.insert(self.ids + MARKERS * (self.ids >= START), ends, markers)
        self._marker = (self.ids == END) | (self.ids == END_OF_SENTENCE)
        self.sentence_bounds = np.r_[0, np.flatnonzero(self._marker) + 1]
        self.paragraph_bounds = np.r_[0, np.flatnonzero(self.ids[self._marker] == END) + 1]
        """In sentences."""

    def _select(self, index: np.ndarray, real: np.ndarray) -> tuple[np.ndarray, ...]:
        """Each row's count of sentences and of tokens, each sentence's length, and the tokens."""
        counts = (self.paragraph_bounds[index + 1] - self.paragraph_bounds[index]) * real
        sentences = text.spans(self.paragraph_bounds, index[real])
        lengths = self.sentence_bounds[sentences + 1] - self.sentence_bounds[sentences]
        tokens = text.spans(self.sentence_bounds, sentences)
        return counts, counts + self.lengths[index] * real, lengths, tokens

    def collate(self, index: Int[np.ndarray, " rows"], real: Bool[np.ndarray, " rows"]) -> Layout:
        counts, sizes, lengths, tokens = self._select(index, real)
        ids, word, _ = self._gather(tokens, None)

        def track(axis: str, lengths: Any, items: Any, sizes: Any) -> tuple[Track, np.ndarray]:
            packing = Packing.of(lengths, -(-len(index) // _ROWS_PER_LANE))
            position = (lengths - 1).repeat(lengths) - text.ranks(lengths)
            slots = packing.slots(lengths, position)
            columns = items, position > 0, np.arange(len(index)).repeat(sizes), text.ranks(sizes)
            last = packing.first + np.maximum(lengths - 1, 0) * packing.lanes
            return Track(*(packing.grid(axis, slots, own) for own in columns), last), slots  # type: ignore[call-arg]

        words, slots = track("steps", lengths, word, sizes)
        sentences, places = track("sentence_steps", counts, np.arange(len(lengths)), counts)
        return Layout(
            Ragged(ids, ("distinct",)),
            words._replace(last=Ragged(words.last, ("sentences",))),
            sentences,
            by_row("length", sizes - counts, slots[~self._marker[tokens]]),
            by_row("most_sentences", counts, places),
            np.arange(len(index)),
        )

    def script(self, rows: Rows) -> Script:
        counts, sizes, lengths, tokens = self._select(rows.index, rows.real)
        row, padded = np.arange(len(sizes)), -(-lengths // BLOCK) * BLOCK
        totals = np.bincount(row.repeat(counts), padded, len(row)).astype(int)
        packing = Packing.of(totals, -(-len(row) // _ROWS_PER_LANE))
        opening = text.starts(padded)[:-1] - text.starts(totals)[:-1].repeat(counts)
        slots = packing.slots(sizes, opening.repeat(lengths) + text.ranks(lengths))
        word, real = self._gather(tokens, None)[1], np.ones(len(tokens), bool)
        columns = word, real, row.repeat(sizes), text.ranks(sizes)
        return Script(
            *(packing.grid("written", slots, own) for own in columns),
            *(Ragged(own, ("tokens",)) for own in (slots, self.ids[tokens])),
        )
