"""Running a trained network over documents."""

import functools
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import jax
import numpy as np
from jaxtyping import Bool, Float, Int

from jaxsent import engine
from jaxsent.data import tokenizers
from jaxsent.data.batching import Rows
from jaxsent.data.text import Corpus, split
from jaxsent.encoders.han import Documents, HanConfig
from jaxsent.methods.base import Saved
from jaxsent.methods.domain.hatn import network
from jaxsent.nn.updates import Weights


class Attention(NamedTuple):
    words: Float[np.ndarray, "rows sentences words"]
    sentences: Float[np.ndarray, "rows sentences"]


@dataclass(frozen=True)
class Reader:
    network: network.Hatn
    weights: Weights
    documents: Documents
    hidden: Bool[np.ndarray, " words"]
    """The pivots, among the words of the documents' corpus."""

    def logits(self, rows: Int[np.ndarray, " rows"]) -> Float[np.ndarray, "rows classes"]:
        return self._map(network.predict, rows)

    def attend(self, rows: Int[np.ndarray, " rows"]) -> tuple[np.ndarray, dict[str, Attention]]:
        """Each row's predicted class, and each network's attention."""
        logits, maps = self._map(network.attend, rows)
        return logits.argmax(axis=1), {name: Attention(*pair) for name, pair in maps.items()}

    def _map(self, function: Any, rows: np.ndarray) -> Any:
        def collate(part: Rows) -> network.Batch:
            text = self.documents.collate(part.index, part.real, self.hidden)
            return network.Batch(text, part.slot)

        # Prediction is in float32 everywhere, so that a model's answers are the same on any device.
        exact = self.network.clone(dtype="float32")
        with jax.default_matmul_precision("highest"):
            apply = functools.partial(function, exact, jax.device_put(self.weights))
            return engine.map_rows(apply, collate, rows)


def among(corpus: Corpus, words: Sequence[str]) -> Bool[np.ndarray, " words"]:
    chosen = set(words)
    return np.array([word in chosen for word in corpus.words], bool)


class HatnClassifier:
    PIVOTS = "pivots.txt"

    def __init__(self, config: HanConfig, saved: Saved) -> None:
        params = saved.weights["network"]
        self._config, self._tokenizer = config, tokenizers.load(saved.files)
        self._weights = jax.device_put(Weights(params, saved.weights["table"]))
        self._pivots = saved.files[self.PIVOTS].decode().split()
        self._network = network.Hatn(
            networks=tuple(name for name in (network.P_NET, network.NP_NET) if name in params),
            classes=len(params["sentiment_head"]["bias"]),
            dim=config.dim,
            grid=(config.max_sentences, config.max_words),
            positions="word_positions" in params,
        )

    def __call__(self, texts: Sequence[str]) -> tuple[Float[np.ndarray, "rows classes"], list[str]]:
        corpus = split(texts)
        documents = Documents(self._config, self._tokenizer, corpus)
        reader = Reader(self._network, self._weights, documents, among(corpus, self._pivots))
        return reader.logits(np.arange(len(texts))), documents.notes()
