"""Texts as a pretrained model's tokens, and their batch layout: several texts to a lane."""

import bisect
import dataclasses
import itertools
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import regex
from jaxtyping import Bool, Int
from tokenizers import Tokenizer

from jaxsent.data import text
from jaxsent.data.batching import Ragged, Rows
from jaxsent.encoders.tokens import flag_notes

SLOTS = 8
"""The most texts in a lane."""
_NARROWEST, _TEXTS_AT_ONCE = 64, 2000
_LETTER, _MEANINGFUL = regex.compile(r"[\p{L}\ufffd]"), regex.compile(r"\p{L}\p{M}*\p{L}|\p{Han}")


class Packed(NamedTuple):
    """One shard of texts, lane after lane. Zeros pad every array."""

    ids: Any  # [tokens]
    position: Any  # [tokens] In its text.
    slot: Any  # [tokens] Its text's place in the lane, from 1.
    row: Any  # [tokens] Its text's row in the shard.
    hidden: Any  # [tokens]
    place: Any  # [rows] Counts the slots of every lane.
    identity: Any  # [rows] Keys each row's noise.
    lane: Any  # [width] Zeros, whose number is that of a lane's tokens.

    def grid(self, values: Any) -> Any:
        """From [tokens, ...] to [lanes, width, ...]. Spare capacity short of a lane is dropped."""
        width = len(self.lane)
        return values[: len(values) // width * width].reshape(-1, width, *values.shape[1:])


def width_for(length: int) -> int:
    return max(1 << (length - 1).bit_length(), _NARROWEST)


def pack(lengths: Int[np.ndarray, " rows"], width: int | None = None) -> dict[int, list[list[int]]]:
    """Lanes of rows, by their width. Without `width`, a lane's longest text sets it.

    The longest text that is left opens a lane, and the longest that fit fill it.
    """
    rows = np.argsort(lengths, kind="stable").tolist()
    sizes, lanes = lengths[rows].tolist(), dict[int, list[list[int]]]()
    while rows:
        room = width or width_for(sizes[-1])
        lanes.setdefault(room, []).append(lane := list[int]())
        while len(lane) < SLOTS and (fitting := bisect.bisect_right(sizes, room)):
            room -= sizes.pop(fitting - 1)
            lane.append(rows.pop(fitting - 1))
    return lanes


@dataclass(frozen=True, eq=False)
class Pieces:
    """Each text's tokens between its opening and closing marks, stored flat."""

    ids: Int[np.ndarray, " tokens"]
    offsets: Int[np.ndarray, "tokens 2"]
    """Each token's span of characters, which is empty for a mark."""
    bounds: Int[np.ndarray, " texts_plus_one"]
    cut: Bool[np.ndarray, " texts"]
    hidden: Bool[np.ndarray, " tokens"]

    @property
    def lengths(self) -> Int[np.ndarray, " texts"]:
        return np.diff(self.bounds)

    def within(self, limit: int) -> "Pieces":
        """A longer text keeps its head and its tail, which is where reviews give their verdict."""
        lengths = self.lengths
        position = text.ranks(lengths)
        kept = (position < limit // 2) | (position >= lengths.repeat(lengths) - (limit + 1) // 2)
        bounds, cut = text.starts(np.minimum(lengths, limit)), self.cut | (lengths > limit)
        return Pieces(self.ids[kept], self.offsets[kept], bounds, cut, self.hidden[kept])

    def hiding(self, texts: Sequence[str], hidden: Bool[np.ndarray, " words"]) -> "Pieces":
        """Mark every token that overlaps a `hidden` one of the running words of `text.split`."""
        flags, words = np.zeros(len(self.ids), bool), iter(hidden.tolist())
        for own, first, last in zip(texts, self.bounds, self.bounds[1:], strict=False):
            start, end = self.offsets[first:last].T
            for span in filter(lambda _: next(words), text.offsets(own)):
                flags[first:last] |= (start < span[1]) & (end > span[0])
        return dataclasses.replace(self, hidden=flags)

    def collate(self, index: Int[np.ndarray, " rows"], rows: Rows, width: int) -> Packed:
        """Pack the texts `index`, which are those of `rows`."""
        lanes = pack(self.lengths[index[rows.real]], width).get(width, [[]])
        return self.lay_out(index, lanes, width)._replace(identity=rows.slot)

    def lay_out(
        self, index: Int[np.ndarray, " rows"], lanes: list[list[int]], width: int
    ) -> Packed:
        """`lanes` hold positions in `index`."""
        order, counts = np.array([*itertools.chain(*lanes)], int), np.array([*map(len, lanes)])
        lane, slot = np.arange(len(lanes)).repeat(counts), text.ranks(counts)
        lengths = self.bounds[index[order] + 1] - self.bounds[index[order]]
        filled = np.bincount(lane, lengths, len(lanes)).astype(int)
        where = lane.repeat(lengths) * width + text.ranks(filled)
        tokens = text.spans(self.bounds, index[order])

        def flat(values: np.ndarray) -> Ragged:
            array = np.zeros(len(lanes) * width, values.dtype)
            array[where] = values
            return Ragged(array, ("tokens",))

        place = np.zeros(len(index), int)
        place[order] = lane * SLOTS + slot
        return Packed(
            flat(self.ids[tokens]),
            flat(text.ranks(lengths)),
            flat(slot.repeat(lengths) + 1),
            flat(order.repeat(lengths)),
            flat(self.hidden[tokens]),
            place,
            np.arange(len(index)),
            np.zeros(width, bool),
        )


class Splitter:
    """A model's own tokeniser. A text that spells one of its marks is still read as text."""

    def __init__(self, definition: bytes) -> None:
        self._tokenizer = tokenizer = Tokenizer.from_buffer(definition)
        tokenizer.no_padding()
        tokenizer.no_truncation()
        tokenizer.encode_special_tokens = True
        self.size = tokenizer.get_vocab_size()
        self.marks = tokenizer.encode("").ids
        self.mask, self._unknown = (
            next((n for n in map(tokenizer.token_to_id, names) if n is not None), None)
            for names in (("[MASK]", "<mask>"), ("[UNK]", "<unk>"))
        )

    def __call__(self, texts: Sequence[str], limit: int) -> Pieces:
        parts = []
        for start in range(0, len(texts), _TEXTS_AT_ONCE):
            # An export that was cut in mid-emoji has half a character, which tokenizers refuses.
            some = (own.encode(errors="replace") for own in texts[start : start + _TEXTS_AT_ONCE])
            found = self._tokenizer.encode_batch([own.decode() for own in some])
            ids = np.fromiter(itertools.chain(*(own.ids for own in found)), np.int32)
            spans = np.fromiter(itertools.chain(*(own.offsets for own in found)), (np.int32, 2))
            bounds = text.starts(np.array([*map(len, found)]))
            whole = Pieces(ids, spans, bounds, np.zeros(len(found), bool), np.zeros(len(ids), bool))
            parts.append(whole.within(limit))
        ids, spans, lengths, cut, hidden = (
            np.concatenate([getattr(part, name) for part in parts])
            for name in ("ids", "offsets", "lengths", "cut", "hidden")
        )
        return Pieces(ids, spans, text.starts(lengths), cut, hidden)

    def spelling(self, token: int) -> str | None:
        return self._tokenizer.id_to_token(token)

    def definition(self) -> bytes:
        """Without any padding or truncation that the model's own file set."""
        return self._tokenizer.to_str().encode()

    def notes(self, pieces: Pieces) -> list[str]:
        return flag_notes(self.unknown(pieces), pieces.cut)

    def unknown(self, pieces: Pieces) -> Bool[np.ndarray, " texts"]:
        """Whether most of a text is unknown. So are words that come apart into single letters."""
        distinct, inverse = np.unique(pieces.ids, return_inverse=True)
        spelled = self._tokenizer.decode_batch(distinct[:, None].tolist())
        known, lettered = (
            np.array([bool(pattern.search(own)) for own in spelled])
            for pattern in (_MEANINGFUL, _LETTER)
        )
        known, lettered = (
            np.add.reduceat(own[inverse].astype(int), pieces.bounds[:-1])
            for own in (known, lettered | (distinct == self._unknown))
        )
        return 2 * known < np.maximum(lettered, 1)
