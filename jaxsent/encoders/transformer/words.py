"""A transformer's view of whole words. Each is stood for by its first piece."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from jaxtyping import Bool, Float

from jaxsent.data import text
from jaxsent.data.batching import Ragged, Rows
from jaxsent.encoders.lanes import by_row
from jaxsent.encoders.transformer import reading
from jaxsent.encoders.transformer.pieces import Packed
from jaxsent.encoders.transformer.pretrained import Pretrained

MAX_TOKENS = 512


class Words:
    def __init__(
        self, model: Pretrained, texts: Sequence[str], starts: Sequence[Sequence[int]]
    ) -> None:
        """`starts` gives the first character of each word, text by text."""
        self.model, self.pieces = model, model.split(texts, MAX_TOKENS)
        self.lengths = np.array([*map(len, starts)], int)
        self.bounds = text.starts(self.lengths)
        # On one scale for all of the texts, a closing mark ends after every word of its own.
        pieces, shifts = self.pieces, text.starts(np.array([len(own) + 1 for own in texts], int))
        ends = pieces.offsets[:, 1] + shifts[:-1].repeat(pieces.lengths)
        ends[pieces.bounds[1:] - 1] = shifts[1:]
        flat = np.fromiter((start for own in starts for start in own), int)
        self.first = np.searchsorted(ends, flat + shifts[:-1].repeat(self.lengths), "right")
        """The place of each word's first piece among all of the pieces."""

    def merge_shared(self) -> Bool[np.ndarray, " words"]:
        """Make one word of those that begin in one piece, as Chinese does. Say which are left."""
        kept = np.diff(self.first, prepend=-1) > 0
        self.first, self.bounds = self.first[kept], text.starts(kept)[self.bounds]
        self.lengths = np.diff(self.bounds)
        return kept

    def collate(self, rows: Rows, width: int) -> tuple[Packed, Ragged]:
        """The texts `rows.index`, and a grid of their words' places there, as `by_row` makes."""
        packed, index = self.pieces.collate(rows.index, rows, width), rows.index[rows.real]
        opening = np.flatnonzero((packed.position.array == 0) & (packed.slot.array > 0))
        shifts = opening[np.argsort(packed.row.array[opening])] - self.pieces.bounds[index]
        places = self.first[text.spans(self.bounds, index)] + shifts.repeat(self.lengths[index])
        return packed, by_row("length", self.lengths[rows.index] * rows.real, places)

    def states(self, params: Any) -> Float[np.ndarray, "words dim"]:
        return reading.states(self.model.network, params, self.pieces)[self.first]
