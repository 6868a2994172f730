"""Sentences with their aspects as batches, and the network's answers for them."""

import functools
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import jax
import numpy as np
from scipy.special import expit, softmax

from jaxsent import engine
from jaxsent.data.batching import Ragged, Rows
from jaxsent.data.text import portions, ranks, spans, starts
from jaxsent.encoders.tokens import LEAST_CAPACITIES
from jaxsent.methods.aspect.absa.network import Absa, Batch, Queries
from jaxsent.methods.aspect.reader import (
    CHARACTERS_AT_ONCE,
    Detection,
    Query,
    Verdict,
    token_range,
    weighted_words,
)
from jaxsent.nn.segments import take
from jaxsent.nn.updates import Weights

Tokenise = Callable[[Sequence[str]], Any]
"""An encoder's host side. Its result has `lengths`, `offsets`, `notes` and `collate`, as
`Sequences` does."""
_NOISY_QUERIES = 1024


class Sentences:
    """Texts and their queries, ready to collate."""

    def __init__(
        self,
        tokenise: Tokenise,
        texts: Sequence[str],
        queries: Sequence[Query] = (),
        labels: np.ndarray | None = None,
    ) -> None:
        self.tokens = tokenise(texts)
        owner = np.array([query.text for query in queries], int)
        self.order = np.argsort(owner, kind="stable")
        """The queries' numbers, text by text."""
        self.bounds = starts(np.bincount(owner, minlength=len(texts)))
        offsets = functools.cache(self.tokens.offsets)
        ranges = [token_range(offsets(q.text), q.span) if q.span else (0, 0) for q in queries]
        self._columns = [
            *np.array(ranges, int).reshape(-1, 2).T,
            np.array([query.category for query in queries], int),
            np.zeros(len(queries), int) if labels is None else labels + 1,
        ]

    def numbers(self, rows: np.ndarray) -> np.ndarray:
        return self.order[spans(self.bounds, rows)]

    def collate(self, rows: Rows) -> Batch:
        index = rows.index[rows.real]
        counts, own = self.bounds[index + 1] - self.bounds[index], self.numbers(index)
        row = np.arange(len(index)).repeat(counts)
        identity = rows.slot[row] * _NOISY_QUERIES + ranks(counts) % _NOISY_QUERIES
        columns = row, *(column[own] for column in self._columns), identity
        queries = Queries(*(Ragged(column, ("queries",)) for column in columns))
        return Batch(self.tokens.collate(rows.index, rows.real), queries, rows.real, rows.slot)


@functools.partial(jax.jit, static_argnums=(0, 1))
def _apply(network: Absa, method: str, weights: Weights, batch: Batch) -> Any:
    """With no table, the batch brings its own vectors."""
    embedded = batch.text.source if weights.table is None else take(weights.table, batch.text.ids)
    return network.apply({"params": weights.network}, embedded, batch, method=method)


@dataclass(frozen=True)
class AbsaReader:
    network: Absa
    weights: Weights
    tokenise: Tokenise
    limit: int

    @property
    def finds_terms(self) -> bool:
        return self.network.terms_found

    @property
    def finds_categories(self) -> bool:
        return bool(self.network.parts)

    def _run(self, method: str, sentences: Sentences, rows: np.ndarray) -> Iterator[Any]:
        function = functools.partial(_apply, self.network, method)
        least = LEAST_CAPACITIES | {"queries": 64}
        # The heads work on a grid as long as a batch's longest text.
        rows = rows[np.argsort(sentences.tokens.lengths[rows], kind="stable")]
        return engine.map_batches(function, self.weights, sentences.collate, rows, least)

    def judge(self, texts: Sequence[str], queries: Sequence[Query]) -> list[Verdict]:
        found: dict[int, Verdict] = {}
        for part in portions([*map(len, texts)], CHARACTERS_AT_ONCE):
            own = {
                n: q._replace(text=q.text - part.start)
                for n, q in enumerate(queries)
                if q.text in part
            }
            verdicts = self._judge(texts[part.start : part.stop], [*own.values()]) if own else []
            found |= zip(own, verdicts, strict=True)
        return [found[number] for number in range(len(queries))]

    def detect(self, texts: Sequence[str]) -> list[Detection]:
        parts = portions([*map(len, texts)], CHARACTERS_AT_ONCE)
        return [one for part in parts for one in self._detect(texts[part.start : part.stop])]

    def _judge(self, texts: Sequence[str], queries: Sequence[Query]) -> list[Verdict]:
        sentences = Sentences(self.tokenise, texts, queries)
        notes, verdicts, offsets = sentences.tokens.notes(), {}, sentences.tokens.offsets

        def words(text: int, weights: np.ndarray) -> list[tuple[str, float]]:
            return weighted_words(texts[text], offsets(text), weights)

        for rows, judged in self._run(
            "judge", sentences, np.flatnonzero(np.diff(sentences.bounds))
        ):
            for number, logits, weights in zip(
                sentences.numbers(rows).tolist(), *judged, strict=False
            ):
                text = queries[number].text
                verdicts[number] = Verdict(
                    logits, notes[text], functools.partial(words, text, weights)
                )
        return [verdicts[number] for number in range(len(queries))]

    def _detect(self, texts: Sequence[str]) -> list[Detection]:
        sentences = Sentences(self.tokenise, texts)
        notes, seen = sentences.tokens.notes(), {}
        for rows, found in self._run("find", sentences, np.arange(len(texts))):
            categories = expit(found.categories)
            tags = None if found.tags is None else softmax(found.tags, axis=2)
            for n, row in enumerate(rows.tolist()):
                seen[row] = Detection(categories[n], notes[row])
                if tags is not None:
                    # A word is tagged as its first piece is.
                    offsets = sentences.tokens.offsets(row)
                    words = np.flatnonzero(np.diff(offsets[:, 0], prepend=-1))
                    links = None if found.links is None else found.links[n, words]
                    seen[row] = seen[row]._replace(
                        offsets=offsets[words], tags=tags[n, words], links=links
                    )
        return [seen[row] for row in range(len(texts))]
