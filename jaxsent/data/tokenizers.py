"""Vocabularies that turn the splitter's words into embedding rows."""

import io
import json
from collections.abc import Mapping, Sequence
from typing import NamedTuple, Protocol, runtime_checkable

import numpy as np
from jaxtyping import Bool, Int

from jaxsent.data.text import starts

PAD, UNKNOWN = 0, 1
_LONGEST = 40
"""The letters of a word that are read as subwords, which bounds a text's pieces."""
BLANK = "□"
NUMBER = "<number>"
"""A vocabulary with this entry reads every numeral as it."""


def is_numeral(word: str) -> bool:
    return word.replace(".", "").replace(",", "").isdecimal()


class Pieces(NamedTuple):
    """Word i is `ids[bounds[i]:bounds[i + 1]]`, which is never empty."""

    ids: Int[np.ndarray, " pieces"]
    bounds: Int[np.ndarray, " words_plus_one"]
    known: Bool[np.ndarray, " words"]


@runtime_checkable
class Tokenizer(Protocol):
    entries: list[str]
    """The text of each id; empty for padding and the unknown word."""

    def encode(self, words: Sequence[str]) -> Pieces: ...

    def decode(self, ids: Sequence[int]) -> list[str]:
        """The words that `ids` spell. An unknown one is `BLANK`."""

    def files(self) -> dict[str, bytes]:
        """What `load` needs to rebuild this tokeniser."""


class Vocabulary:
    """One id for each word."""

    FILE = "vocabulary.json"

    def __init__(self, words: Sequence[str]) -> None:
        self.entries = ["", "", *words]
        self._ids = {word: index for index, word in enumerate(words, start=2)}

    def encode(self, words: Sequence[str]) -> Pieces:
        if NUMBER in self._ids:
            words = [NUMBER if is_numeral(word) else word for word in words]
        ids = np.array([self._ids.get(word, UNKNOWN) for word in words], np.int32)
        return Pieces(ids, np.arange(len(ids) + 1), ids != UNKNOWN)

    def decode(self, ids: Sequence[int]) -> list[str]:
        return [self.entries[index] or BLANK for index in ids]

    def files(self) -> dict[str, bytes]:
        return {self.FILE: json.dumps(self.entries[2:]).encode()}


class Subwords:
    """SentencePiece, applied word by word so that a mask over words still applies."""

    FILE = "sentencepiece.model"

    def __init__(self, model: bytes) -> None:
        import sentencepiece

        self._model = model
        self._processor = sentencepiece.SentencePieceProcessor(model_proto=model)
        pieces = self._processor.id_to_piece(list(range(2, len(self._processor))))
        self.entries = ["", "", *(piece.lstrip("▁") for piece in pieces)]

    @classmethod
    def train(cls, counts: Mapping[str, int], size: int) -> "Subwords":
        import sentencepiece

        model = io.BytesIO()
        letters = len(set("".join(counts)))
        sentencepiece.SentencePieceTrainer.train(
            sentence_iterator=(f"{word}\t{count}" for word, count in counts.items()),
            input_format="tsv",
            model_writer=model,
            model_type="bpe",
            vocab_size=max(size, letters + 3),
            hard_vocab_limit=False,
            pad_id=PAD,
            unk_id=UNKNOWN,
            bos_id=-1,
            eos_id=-1,
            num_threads=1,
            minloglevel=2,
        )
        return cls(model.getvalue())

    def encode(self, words: Sequence[str]) -> Pieces:
        encoded = [
            ids or [UNKNOWN] for ids in self._processor.encode([w[:_LONGEST] for w in words])
        ]
        # A word that has to be spelled out letter by letter is as good as unknown.
        known = [
            UNKNOWN not in ids and len(ids) < max(len(word), 3)
            for word, ids in zip(words, encoded, strict=True)
        ]
        return Pieces(
            np.array([piece for ids in encoded for piece in ids], np.int32),
            starts(np.array([len(ids) for ids in encoded], int)),
            np.array(known, bool),
        )

    def decode(self, ids: Sequence[int]) -> list[str]:
        return self._processor.decode(list(ids)).replace("⁇", BLANK).split()

    def files(self) -> dict[str, bytes]:
        return {self.FILE: self._model}


def load(files: Mapping[str, bytes]) -> Tokenizer:
    if Subwords.FILE in files:
        return Subwords(files[Subwords.FILE])
    return Vocabulary(json.loads(files[Vocabulary.FILE]))
