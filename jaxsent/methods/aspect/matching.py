"""Whether a passage speaks of an aspect that is known only by its name."""

import functools
from collections.abc import Sequence
from typing import Any, NamedTuple

import jax
import numpy as np
from jaxtyping import Float

from jaxsent.data import text
from jaxsent.data.aspects.opinions import Span
from jaxsent.data.aspects.rows import occurrences
from jaxsent.data.stop_words import STOP_WORDS
from jaxsent.encoders.transformer import pretrained, reading
from jaxsent.encoders.transformer.pretrained import CONFIG, TOKENIZER, Pretrained
from jaxsent.encoders.transformer.words import MAX_TOKENS
from jaxsent.methods.base import Saved

# Chosen on the restaurants' training sentences, with their categories unseen.
_USUAL, _MENTIONED = 0.07, 0.11
# The cosine from which a word may stand for a name, and from which it is as good as the name.
_NAMED, _SAME = 0.55, 0.75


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
        used = model.without("classifier", "word_head")
        files = {f"{cls.PART}_{file}": data for file, data in model.files.items()}
        return Saved({cls.PART: jax.tree.map(lambda x: x.astype(np.float16), used)}, files)

    @functools.cached_property
    def _weights(self) -> Any:
        return jax.device_put(jax.tree.map(np.float32, self._model.weights))

    def embed(self, texts: Sequence[str]) -> Float[np.ndarray, "texts dim"]:
        """The mean of each text's states, at length one. One of unknown words gets zeros."""
        pieces = self._model.split(texts, MAX_TOKENS)
        states = reading.states(self._model.network, self._weights, pieces)
        sums = np.add.reduceat(states, pieces.bounds[:-1])
        known = ~self._model.splitter.unknown(pieces)[:, None]
        return known * sums / np.linalg.norm(sums, axis=1, keepdims=True)

    def _directions(self, names: Sequence[str]) -> Float[np.ndarray, "names dim"]:
        """What each name adds to a sentence of a review."""
        subjects = ["It", *(f"The {name}" for name in names)]
        said = self.embed([f"{own} was {word}." for own in subjects for word in ("good", "bad")])
        means = said.reshape(len(subjects), 2, -1).mean(axis=1)
        return (own := means[1:] - means[0]) / np.linalg.norm(own, axis=1, keepdims=True)

    def mentions(self, texts: Sequence[str], names: Sequence[str]) -> list[list[Mention]]:
        """For each name, the texts that hold it or speak of it."""
        corpus, names = text.split(texts), [name.replace("_", " ") for name in names]
        content = [n for n, w in enumerate(corpus.words) if w not in STOP_WORDS and w[0].isalpha()]
        vectors = self.embed([*names, *texts, *(corpus.words[n] for n in content)])
        named, whole, alone = np.split(vectors, [len(names), len(names) + len(texts)])
        by_text = whole @ self._directions(names).T * named.any(axis=1)
        # All of a product's sentences are a little like all of its aspects, so the names compete.
        by_text -= (by_text.sum(axis=1, keepdims=True) - by_text + _USUAL) / len(names)
        by_word = np.zeros((len(corpus.words), len(names)))
        by_word[content] = alone @ named.T
        found: list[list[Mention]] = [[] for _ in names]
        for row, tokens in enumerate(np.split(corpus.tokens, corpus.text_starts[1:-1])):
            for column, own in enumerate(by_word[tokens].T if len(tokens) else ()):
                spans: list[Any] = occurrences(names[column], texts[row])
                score = by_text[row, column]
                if not spans and (own.max() >= _SAME or score >= _MENTIONED):
                    spans = [
                        text.offsets(texts[row])[own.argmax()] if own.max() >= _NAMED else None
                    ]
                found[column] += [Mention(row, span, max(score, _MENTIONED)) for span in spans]
        return found
