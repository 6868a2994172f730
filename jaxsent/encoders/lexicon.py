"""The tokeniser and first embedding table of an encoder that is trained from scratch."""

import logging
from dataclasses import dataclass
from typing import Any, Literal, NamedTuple

import numpy as np
from jaxtyping import Float

from jaxsent.config import setting
from jaxsent.data import tokenizers, vectors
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
    test_vocabulary: bool = setting(False, "Let the test texts add words to the vocabulary.")


class Lexicon(NamedTuple):
    tokenizer: tokenizers.Tokenizer
    table: Float[np.ndarray, "vocabulary width"]
    summary: dict[str, Any]


def build_lexicon(config: LexiconConfig, corpus: Corpus, seed: int) -> Lexicon:
    uses = corpus.counts()
    ranked = np.argsort(-uses, kind="stable")[: config.max_vocabulary]
    counts = {corpus.words[word]: int(uses[word]) for word in ranked}
    if not counts:
        raise UserError("The training texts hold no words. Name the text column with data.text.")

    def pretrained(words: list[str], extra: int) -> vectors.Vectors:
        if config.vectors is None:
            return vectors.Vectors([], np.zeros((0, config.dim), np.float32))
        log.info("Reading word vectors from %s.", config.vectors)
        return vectors.load(config.vectors, words, config.dim, extra)

    tokenizer: tokenizers.Tokenizer
    if config.tokenizer == "sentencepiece":
        tokenizer = tokenizers.Subwords.train(counts, config.subwords)
        found = pretrained(list(dict.fromkeys(filter(None, tokenizer.entries))), 0)
    else:
        found = pretrained(list(counts), config.extra_words)
        frequent = [word for word, count in counts.items() if count >= config.min_count]
        tokenizer = tokenizers.Vocabulary(list(dict.fromkeys([*frequent, *found.words])))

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
