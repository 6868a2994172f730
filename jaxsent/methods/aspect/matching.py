"""Whether a passage speaks of an aspect that is known only by its name."""

import functools
from collections.abc import Sequence
from typing import Any, NamedTuple

import jax
import numpy as np
from jaxtyping import Float, Int

from jaxsent.data import text
from jaxsent.data.aspects.opinions import Span
from jaxsent.data.aspects.rows import occurrences
from jaxsent.data.stop_words import STOP_WORDS
from jaxsent.encoders.transformer import pretrained, reading
from jaxsent.encoders.transformer.network import Transformer
from jaxsent.encoders.transformer.pretrained import CONFIG, TOKENIZER, Pretrained
from jaxsent.encoders.transformer.words import MAX_TOKENS
from jaxsent.methods.base import Saved

# Chosen on the restaurants' training sentences, with their categories unseen.
_WORD_SHARE, _MENTIONED, _NAMED = 0.5, 0.42, 0.55


class Mention(NamedTuple):
    passage: int
    span: Span | None
    """The word that names the aspect, if one does."""
    score: float


class Matcher:
    """Sets a name's vector beside a passage's, and beside that of each of its words alone."""

    PART = "matcher"

    def __init__(self, saved: Saved) -> None:
        files = {name: saved.files[f"{self.PART}_{name}"] for name in (CONFIG, TOKENIZER)}
        self._model = Pretrained(files, saved.weights[self.PART])

    @classmethod
    def fetch(cls, name: str) -> Saved:
        """What a model keeps of it. Half precision loses nothing that matters."""
        model = pretrained.load(name, "set model.matcher=null")
        used = {p: own for p, own in model.weights.items() if p not in ("classifier", "word_head")}
        files = {f"{cls.PART}_{file}": data for file, data in model.files.items()}
        return Saved({cls.PART: jax.tree.map(lambda x: x.astype(np.float16), used)}, files)

    @functools.cached_property
    def _weights(self) -> Any:
        return jax.device_put(jax.tree.map(np.float32, self._model.weights))

    def embed(self, texts: Sequence[str]) -> Float[np.ndarray, "texts dim"]:
        """The mean of each text's states, at length one."""
        pieces, network = (
            self._model.split(texts, MAX_TOKENS),
            Transformer(self._model.architecture),
        )
        sums = np.add.reduceat(reading.states(network, self._weights, pieces), pieces.bounds[:-1])
        return sums / np.linalg.norm(sums, axis=1, keepdims=True)

    def likeness(
        self, texts: Sequence[str], names: Sequence[str]
    ) -> tuple[
        Float[np.ndarray, "texts names"],
        Float[np.ndarray, "texts names"],
        Int[np.ndarray, "texts names"],
    ]:
        """Each name's cosine with each text and with its nearest word, and that word's number."""
        corpus, wanted = text.split(texts), self.embed(names).T
        content = [n for n, w in enumerate(corpus.words) if w not in STOP_WORDS and w[0].isalpha()]
        by_word = np.zeros((len(corpus.words), len(names)), np.float32)
        vectors = self.embed([*texts, *(corpus.words[n] for n in content)])
        by_word[content] = vectors[len(texts) :] @ wanted
        own = [
            np.vstack([by_word[tokens], np.zeros(len(names))])
            for tokens in np.split(corpus.tokens, corpus.text_starts[1:-1])
        ]
        nearest = (
            np.array([one.max(axis=0) for one in own]),
            np.array([one.argmax(axis=0) for one in own]),
        )
        return vectors[: len(texts)] @ wanted, *nearest

    def mentions(self, texts: Sequence[str], names: Sequence[str]) -> list[list[Mention]]:
        """For each name, the texts that speak of it."""
        whole, word, number = self.likeness(texts, names)
        scores = _WORD_SHARE * word + (1 - _WORD_SHARE) * whole
        found: list[list[Mention]] = [[] for _ in names]
        for column, name in enumerate(names):
            for row, own in enumerate(texts):
                span, score = next(iter(occurrences(name, own)), None), float(scores[row, column])
                if span or score >= _MENTIONED:
                    if not span and word[row, column] >= _NAMED:
                        span = text.offsets(own)[number[row, column]]
                    found[column].append(Mention(row, span, score))
        return found
