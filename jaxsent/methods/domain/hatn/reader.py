"""Running a trained network over documents."""

import functools
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import jax
import numpy as np
from jaxtyping import Bool, Float, Int

from jaxsent import engine
from jaxsent.data import tokenizers
from jaxsent.data.batching import Rows
from jaxsent.data.text import Corpus, split
from jaxsent.encoders.tokens import Tokens
from jaxsent.methods.base import Saved
from jaxsent.methods.domain.hatn import network
from jaxsent.nn.updates import Weights


class Attention(NamedTuple):
    words: Float[np.ndarray, "rows sentences words"]
    sentences: Float[np.ndarray, "rows sentences"]


@dataclass(frozen=True)
class Reader:
    network: network.Network
    weights: Weights
    documents: Any
    """The corpus in the layout that the network reads."""
    hidden: Bool[np.ndarray, " words"]
    """The pivots, among the words of that corpus."""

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

        apply = functools.partial(function, self.network.clone(dtype="float32"))
        return engine.map_rows(apply, self.weights, collate, rows)


class SavedReader:
    """A saved network, as a method's classifier."""

    PIVOTS = "pivots.txt"

    def __init__(
        self,
        saved: Saved,
        build: Callable[..., network.Network],
        layout: Callable[[tokenizers.Tokenizer, Corpus], Tokens],
    ) -> None:
        params = saved.weights["network"]
        self._layout, self._tokenizer = layout, tokenizers.load(saved.files)
        self._weights = jax.device_put(Weights(params, saved.weights["table"]))
        self._pivots = saved.files[self.PIVOTS].decode().split()
        self._network = build(
            networks=tuple(name for name in (network.P_NET, network.NP_NET) if name in params),
            classes=len(params["sentiment_head"]["bias"]),
        )

    def __call__(self, texts: Sequence[str]) -> tuple[Float[np.ndarray, "rows classes"], list[str]]:
        corpus = split(texts)
        documents = self._layout(self._tokenizer, corpus)
        reader = Reader(self._network, self._weights, documents, corpus.among(self._pivots))
        return reader.logits(np.arange(len(texts))), documents.notes()
