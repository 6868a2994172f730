"""The batch layout of recurrent encoders: texts laid end to end in a few lanes.

A batch that is padded to its longest sentence is about two thirds padding. Lanes of several texts
each take about as many steps, and are nearly full.
"""

import functools
import heapq
from typing import Any, NamedTuple

import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Bool, Int, Shaped

from jaxsent.data import text
from jaxsent.data.batching import Ragged
from jaxsent.encoders.tokens import MarkedTokens
from jaxsent.nn.segments import take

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


class Packing(NamedTuple):
    """Where sequences lie in a [steps, lanes] grid. Slots count along lanes, then steps."""

    first: Int[np.ndarray, " sequences"]
    steps: int
    lanes: int

    @classmethod
    def of(cls, lengths: Int[np.ndarray, " sequences"], lanes: int) -> "Packing":
        """Longest first, each sequence goes to the emptiest lane."""
        ends, first = [(0, lane) for lane in range(lanes)], np.zeros(len(lengths), int)
        for row in np.argsort(-lengths, kind="stable")[: np.count_nonzero(lengths)].tolist():
            step, lane = ends[0]
            first[row] = step * lanes + lane
            heapq.heapreplace(ends, (step + int(lengths[row]), lane))
        return cls(first, max(ends)[0], lanes)

    def slots(self, counts: np.ndarray, positions: np.ndarray) -> Int[np.ndarray, " items"]:
        """Those of `counts` items from each sequence in turn, at these `positions` in it."""
        return self.first.repeat(counts) + positions * self.lanes

    def grid(self, axis: str, slots: np.ndarray, values: np.ndarray) -> Ragged:
        array = np.zeros(self.steps * self.lanes, values.dtype)
        array[slots] = values
        return Ragged(array.reshape(-1, self.lanes), (axis,))


def by_row(axis: str, counts: Int[np.ndarray, " rows"], values: np.ndarray) -> Ragged:
    """A [most, rows] grid of each row's `counts` values, plus one. Zero marks an empty place."""
    array = np.zeros((counts.max(), len(counts)), np.int32)
    array[text.ranks(counts), np.arange(len(counts)).repeat(counts)] = values + 1
    return Ragged(array, (axis,))


def gather_rows(values: Array, grid: Int[Array, "most rows"]) -> Shaped[Array, "rows most ..."]:
    """The values that a grid from `by_row` points to. Its empty places get the first."""
    return take(values, jnp.maximum(grid.T - 1, 0))


class Sequences(MarkedTokens):
    """Texts that are ready to collate into lanes."""

    def collate(self, index: Int[np.ndarray, " rows"], real: Bool[np.ndarray, " rows"]) -> Lanes:
        lengths = np.where(real, self.lengths[index], 0)
        packing = Packing.of(lengths, -(-len(index) // _TEXTS_PER_LANE))
        tokens, position = text.spans(self.bounds, index[real]), text.ranks(lengths)
        ids, word, _ = self._gather(tokens, None)
        grid = functools.partial(packing.grid, "steps", packing.slots(lengths, position))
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
            packing.first,
            lengths,
            Ragged(np.zeros(lengths.max(), bool), ("length",)),
        )
