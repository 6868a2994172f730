"""The tokeniser and first embedding table of an encoder that is trained from scratch."""

import logging
from dataclasses import dataclass
from typing import Any, Literal, NamedTuple

import numpy as np
from jaxtyping import Float

from jaxsent.config import setting
from jaxsent.data import tokenizers, vectors
from jaxsent.data.sharing import shared
from jaxsent.data.text import Corpus
from jaxsent.errors import UserError

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class LexiconConfig:
    dim: int = setting(300, "The hidden width; wider word vectors are reduced to it.", least=1)
    vectors: str | None = setting(
        "answerdotai/ModernBERT-base",
        "A GloVe, word2vec or fastText file, a Hub model or its folder, or null for random.",
        path=True,
    )
    random_range: float = setting(0.25, "Words with no vector start within ± this.", least=0)
    tokenizer: Literal["words", "sentencepiece"] = setting("words", "Whole words, or subwords.")
    subwords: int = setting(8000, "The size of the SentencePiece vocabulary.", least=16)
    min_count: int = setting(2, "A word with no vector needs this many uses.", least=1)
    max_vocabulary: int = setting(100_000, "The most words to take from the texts.", least=1)
    extra_words: int = setting(
        20_000, "Common words to add from the vectors, for texts met after training.", least=0
    )
    merge_numbers: bool = setting(False, "Read every numeral as one and the same word.")
    test_vocabulary: bool = setting(False, "Let the test texts add words to the vocabulary.")


class Lexicon(NamedTuple):
    tokenizer: tokenizers.Tokenizer
    table: Float[np.ndarray, "vocabulary width"]
    summary: dict[str, Any]

    def trimmed(self, weights: Any) -> dict[str, Any]:
        """Trained `Weights` for saving, without the rows that the engine padded the table with."""
        return {"network": weights.network, "table": weights.table[: len(self.table)]}


@shared
def _vocabulary(
    corpus: Corpus, config: LexiconConfig
) -> tuple[tokenizers.Tokenizer, vectors.Vectors]:
    uses = corpus.counts()
    ranked = np.argsort(-uses, kind="stable").tolist()
    if config.merge_numbers:
        ranked = [word for word in ranked if not tokenizers.is_numeral(corpus.words[word])]
    counts = {corpus.words[word]: int(uses[word]) for word in ranked[: config.max_vocabulary]}
    if not counts:
        raise UserError("The training texts hold no words. Name the text column with data.text.")

    def pretrained(words: list[str], extra: int) -> vectors.Vectors:
        if config.vectors is None:
            return vectors.Vectors([], np.zeros((0, config.dim), np.float32))
        log.info("Reading word vectors from %s.", config.vectors)
        return vectors.load(config.vectors, words, config.dim, extra)

    if config.tokenizer == "sentencepiece":
        subwords = tokenizers.Subwords.train(counts, config.subwords)
        return subwords, pretrained(list(dict.fromkeys(filter(None, subwords.entries))), 0)
    found = pretrained(list(counts), config.extra_words)
    words = [word for word, count in counts.items() if count >= config.min_count]
    words += [*found.words, *[tokenizers.NUMBER] * config.merge_numbers]
    return tokenizers.Vocabulary(list(dict.fromkeys(words))), found


def build_lexicon(config: LexiconConfig, corpus: Corpus, seed: int) -> Lexicon:
    tokenizer, found = _vocabulary(corpus, config)
    shape = len(tokenizer.entries), found.values.shape[1]
    table = (np.random.default_rng(seed).random(shape, np.float32) * 2 - 1) * config.random_range
    table[[tokenizers.PAD, tokenizers.UNKNOWN]] = 0
    row_of = {word: row for row, word in enumerate(found.words)}
    source = np.array([row_of.get(entry, -1) for entry in tokenizer.entries])
    table[source >= 0] = found.values[source[source >= 0]]
    summary = {
        "vocabulary": len(table),
        "pretrained_vectors": int((source >= 0).sum()),
        "vectors_revision": found.revision,
    }
    return Lexicon(tokenizer, table, summary)
