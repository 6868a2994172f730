"""What the word-level encoders share on the host: the tokens that they read from a corpus."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from jaxtyping import Bool, Int

from jaxsent.data.text import Corpus, offsets, spans, split, starts
from jaxsent.data.tokenizers import Tokenizer

LEAST_CAPACITIES = {
    "steps": 32,
    "levels": 32,
    "length": 32,
    "sentence_steps": 16,
    "most_sentences": 8,
}
"""In prediction, the first capacities of the layouts' axes that are seldom long."""


def reading_notes(
    corpus: Corpus, known: Bool[np.ndarray, " words"], cut: Bool[np.ndarray, " texts"]
) -> list[str]:
    """For each text, what the user should know about how it was read."""
    text = corpus.text_of_token()
    is_word = np.array([word[:1].isalnum() for word in corpus.words], bool)[corpus.tokens]
    words = np.bincount(text[is_word], minlength=len(corpus))
    familiar = np.bincount(text[is_word & known[corpus.tokens]], minlength=len(corpus))
    return flag_notes(2 * familiar < np.maximum(words, 1), cut)


def flag_notes(unknown: Bool[np.ndarray, " texts"], cut: Bool[np.ndarray, " texts"]) -> list[str]:
    flags = {"mostly unknown words": unknown, "cut text": cut}
    return ["; ".join(note for note, own in flags.items() if own[row]) for row in range(len(cut))]


class Tokens:
    """The embedding ids of a corpus, text after text. A subclass adds its batch layout."""

    def __init__(
        self,
        tokenizer: Tokenizer,
        corpus: Corpus,
        read: Bool[np.ndarray, " tokens"],
        beyond: Bool[np.ndarray, " tokens"],
    ) -> None:
        """`read` marks the running words to keep, and `beyond` those past the model's limit."""
        self.corpus, text = corpus, corpus.text_of_token()
        pieces, kept = tokenizer.encode(corpus.words), np.flatnonzero(read)
        self._pieces = pieces
        self._cut = np.bincount(text[beyond], minlength=len(corpus)) > 0
        self.ids = pieces.ids[spans(pieces.bounds, corpus.tokens[kept])]
        self.origin = np.repeat(kept, np.diff(pieces.bounds)[corpus.tokens[kept]])
        """The position of each id's word among the corpus's tokens."""
        self.lengths = np.bincount(text[self.origin], minlength=len(corpus))
        self.bounds = starts(self.lengths)

    def notes(self) -> list[str]:
        return reading_notes(self.corpus, self._pieces.known, self._cut)

    def collate(self, index: Int[np.ndarray, " rows"], real: Bool[np.ndarray, " rows"]) -> Any:
        """Pack the real rows of one shard."""
        raise NotImplementedError

    def _gather(
        self, tokens: np.ndarray, hidden: np.ndarray | None
    ) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The distinct ids of `tokens`, each token's index into them, and whether it is hidden.

        `hidden` marks words of the corpus's `words`.
        """
        ids = self.ids[tokens]
        # This is `np.unique` with its inverse, without the sort.
        present = np.zeros(ids.max(initial=0) + 1, bool)
        present[ids] = True
        distinct = np.flatnonzero(present)
        rank = np.empty(len(present), np.int32)
        rank[distinct] = np.arange(len(distinct))
        if hidden is None:
            return distinct, rank[ids], np.zeros(len(tokens), bool)
        return distinct, rank[ids], hidden[self.corpus.tokens[self.origin[tokens]]]


class MarkedTokens(Tokens):
    """Whole texts, with their punctuation."""

    def __init__(self, tokenizer: Tokenizer, texts: Sequence[str]) -> None:
        corpus = split(texts, marks=True)
        every = np.ones(len(corpus.tokens), bool)
        super().__init__(tokenizer, corpus, every, ~every)
        self.texts = texts

    def offsets(self, row: int) -> Int[np.ndarray, "tokens 2"]:
        """Each token's characters. The pieces of a word all have the word's."""
        words = np.array(offsets(self.texts[row], marks=True), int).reshape(-1, 2)
        origin = self.origin[self.bounds[row] : self.bounds[row + 1]]
        return words[origin - self.corpus.text_starts[row]]
