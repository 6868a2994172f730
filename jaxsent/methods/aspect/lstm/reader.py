"""Rows of one text and one aspect, and the family's answers for them."""

import functools
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import jax
import numpy as np

from jaxsent import engine
from jaxsent.data.batching import Rows
from jaxsent.data.tokenizers import Tokenizer
from jaxsent.encoders.lanes import Sequences
from jaxsent.encoders.tokens import LEAST_CAPACITIES
from jaxsent.methods.aspect.lstm.network import AspectLstm, Batch, Output
from jaxsent.methods.aspect.reader import (
    Detection,
    Query,
    Verdict,
    token_range,
    weighted_words,
)
from jaxsent.nn.segments import take
from jaxsent.nn.updates import Weights


def set_apart(texts: Sequence[str], queries: Sequence[Query]) -> list[str]:
    """Each query's text, with spaces round its term so that no token crosses the term's edges."""
    return [
        f"{text[: span[0]]} {text[slice(*span)]} {text[span[1] :]}" if span else text
        for text, span in ((texts[query.text], query.span) for query in queries)
    ]


class Questions:
    """Queries, tokenised and ready to collate."""

    def __init__(
        self,
        tokenizer: Tokenizer,
        texts: Sequence[str],
        queries: Sequence[Query],
        labels: np.ndarray | None = None,
    ) -> None:
        self.sequences = Sequences(tokenizer, set_apart(texts, queries))
        ranges = [
            token_range(self.sequences.offsets(row), (q.span[0] + 1, q.span[1] + 1))
            if q.span
            else (0, 0)
            for row, q in enumerate(queries)
        ]
        self.first, self.stop = np.array(ranges, int).reshape(-1, 2).T
        self.category = np.array([query.category for query in queries], int)
        self.labels = np.zeros(len(queries), np.int32) if labels is None else labels

    def collate(self, rows: Rows) -> Batch:
        index, text = rows.index, self.sequences.collate(rows.index, rows.real)
        aspect = self.first[index], self.stop[index], self.category[index]
        return Batch(text, *aspect, self.labels[index], rows.real, rows.slot)


@functools.partial(jax.jit, static_argnums=0)
def _apply(network: AspectLstm, weights: Weights, batch: Batch) -> Any:
    return network.apply({"params": weights.network}, take(weights.table, batch.text.ids), batch)


def answer(network: AspectLstm, weights: Weights, questions: Questions) -> Iterator[Output]:
    """Each row's output, in turn."""
    function = functools.partial(_apply, network.clone(dtype="float32"))
    every = np.arange(len(questions.labels))
    for rows, found in engine.map_batches(
        function, weights, questions.collate, every, LEAST_CAPACITIES
    ):
        for n in range(len(rows)):
            yield Output(found.logits[n], None if found.attention is None else found.attention[n])


@dataclass(frozen=True)
class LstmReader:
    network: AspectLstm
    weights: Weights
    tokenizer: Tokenizer
    limit: int
    finds_terms: bool = False
    finds_categories: bool = False

    def judge(self, texts: Sequence[str], queries: Sequence[Query]) -> list[Verdict]:
        questions = Questions(self.tokenizer, texts, queries)
        sequences = questions.sequences

        def words(row: int, weights: np.ndarray) -> list[tuple[str, float]]:
            return weighted_words(sequences.texts[row], sequences.offsets(row), weights)

        found = zip(answer(self.network, self.weights, questions), sequences.notes(), strict=True)
        return [
            Verdict(
                logits, note, None if weights is None else functools.partial(words, row, weights)
            )
            for row, ((logits, weights), note) in enumerate(found)
        ]

    def detect(self, texts: Sequence[str]) -> Iterator[Detection]:
        raise NotImplementedError("These models judge the aspects that they are given.")
