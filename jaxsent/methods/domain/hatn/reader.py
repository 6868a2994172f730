"""Running a trained network over documents."""

import functools
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import jax
import numpy as np
from jaxtyping import Bool, Float, Int

from jaxsent import engine
from jaxsent.data import tokenizers
from jaxsent.data.batching import Rows
from jaxsent.data.text import Corpus, offsets, split
from jaxsent.encoders.tokens import Tokens
from jaxsent.methods.base import Saved
from jaxsent.methods.domain.hatn import network
from jaxsent.nn.updates import Weights
from jaxsent.report.sections import Line, Word

_TITLES = {network.P_NET: "P-net", network.NP_NET: "NP-net"}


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

    def views(
        self, text: str, row: int, attention: dict[str, Attention], index: int
    ) -> dict[str, list[Line]]:
        """The `text` of `row` under each network, given its `index` in the result of `attend`."""
        corpus, spans = self.documents.corpus, offsets(text)

        def lines(name: str) -> Iterator[Line]:
            for number, tokens in enumerate(self.documents.words_at(row)):
                words = [
                    Word(
                        text[slice(*spans[token - corpus.text_starts[row]])],
                        round(float(weight), 3),
                        bool(name == network.NP_NET and self.hidden[corpus.tokens[token]]),
                    )
                    for token, weight in zip(
                        tokens, attention[name].words[index, number], strict=True
                    )
                    if token >= 0
                ]
                if words:
                    yield Line(round(float(attention[name].sentences[index, number]), 3), words)

        return {_TITLES[name]: list(lines(name)) for name in self.network.networks}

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
        reader = self._reader(texts)
        return reader.logits(np.arange(len(texts))), reader.documents.notes()

    def _reader(self, texts: Sequence[str]) -> Reader:
        documents = self._layout(self._tokenizer, corpus := split(texts))
        return Reader(self._network, self._weights, documents, corpus.among(self._pivots))


class SavedHatn(SavedReader):
    def attention(self, texts: Sequence[str]) -> list[dict[str, list[Line]]]:
        if not texts:
            return []
        reader = self._reader(texts)
        _, attention = reader.attend(np.arange(len(texts)))
        return [reader.views(text, row, attention, row) for row, text in enumerate(texts)]
