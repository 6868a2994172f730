"""What an aspect method provides. `Analyst` builds every task on it."""

from collections.abc import Callable, Iterable, Sequence
from typing import NamedTuple, Protocol

import numpy as np
from jaxtyping import Float, Int

from jaxsent.data.aspects.opinions import Annotations, Span
from jaxsent.data.aspects.passages import Passages
from jaxsent.data.aspects.scheme import Scheme

CHARACTERS_AT_ONCE = 600_000
"""A transformer holds a vector for every word of these."""


class Query(NamedTuple):
    """One aspect of one text."""

    text: int
    span: Span | None
    category: int
    """From 1; 0 is none."""


class Verdict(NamedTuple):
    logits: Float[np.ndarray, " classes"]
    note: str
    attention: Callable[[], list[tuple[str, float]]] | None = None
    """Gives each word with its weight."""


class Detection(NamedTuple):
    """What a reader sees in one text."""

    categories: Float[np.ndarray, " categories"]
    """The probability of each."""
    note: str
    offsets: Int[np.ndarray, "words 2"] | None = None
    tags: Float[np.ndarray, "words 3"] | None = None
    """The probability that a word is outside a term, begins one, or is inside one."""
    links: Float[np.ndarray, "words categories"] | None = None
    """Their mean over a term gives the logits of its category."""


class Reader(Protocol):
    @property
    def limit(self) -> int:
        """The most words that it should be given at once."""

    @property
    def finds_terms(self) -> bool: ...

    @property
    def finds_categories(self) -> bool: ...

    def judge(self, texts: Sequence[str], queries: Sequence[Query]) -> list[Verdict]: ...

    def detect(self, texts: Sequence[str]) -> Iterable[Detection]:
        """Called only if the reader finds terms or categories."""


class Lessons(NamedTuple):
    """Annotated passages, as training needs them."""

    texts: list[str]
    queries: list[Query]
    labels: Int[np.ndarray, " queries"]
    """-1 for an opinion with no polarity to learn."""

    @classmethod
    def of(cls, gold: Annotations, scheme: Scheme, limit: int) -> "Lessons":
        """A category with no term can be learned only from the first passage of its text."""
        scoped = [
            r._replace(sentences=[s for s in r.sentences if s.in_scope]) for r in gold.reviews
        ]
        passages = Passages(scoped, limit, by_sentence=False)
        texts: list[str] = []
        queries, labels = [], []
        for number, sentence in enumerate(passages.sentences):
            own, shift = passages.of(number), len(texts) - passages.of(number).start
            if not sentence.text.strip():
                continue
            for opinion in sentence.opinions:
                passage, span = passages.locate(number, opinion.span)
                queries.append(
                    Query(passage + shift, span, scheme.category_number(opinion.category))
                )
                labels.append(scheme.class_number(opinion.polarity))
            texts += passages.texts[own.start : own.stop if scheme.terms else own.start + 1]
        return cls(texts, queries, np.array(labels, np.int32))

    def with_joined(self, count: int, rng: np.random.Generator) -> "Lessons":
        """Add about `count` texts that are two short ones joined.

        Few sentences both praise and blame, so a model would learn to judge only the whole.
        """
        own: dict[int, list[tuple[Query, int]]] = {}
        for query, label in zip(self.queries, self.labels.tolist(), strict=True):
            own.setdefault(query.text, []).append((query, label))
        short = sorted(own, key=lambda text: len(self.texts[text]))[: 3 * len(own) // 4 + 1]
        texts, queries, labels = list(self.texts), list(self.queries), self.labels.tolist()
        for first, second in rng.choice(short, (count, 2)).tolist():
            bare = [{q.category for q, _ in own[text] if not q.span} for text in (first, second)]
            if first == second or bare[0] & bare[1]:  # Nothing would tell the two apart.
                continue
            end = max((query.span or (0, 0))[1] for query, _ in own[first])
            head = texts[first][:end] + texts[first][end:].rstrip(".!? ") + ", "
            for shift, text in ((0, first), (len(head), second)):
                for (_, span, category), label in own[text]:
                    queries.append(
                        Query(len(texts), span and (span[0] + shift, span[1] + shift), category)
                    )
                    labels.append(label)
            texts.append(head + texts[second])
        return Lessons(texts, queries, np.array(labels, np.int32))

    def labelled(self) -> "Lessons":
        rows = np.flatnonzero(self.labels >= 0)
        return Lessons(self.texts, [self.queries[row] for row in rows], self.labels[rows])


def token_range(offsets: Int[np.ndarray, "tokens 2"], span: Span | None) -> tuple[int, int]:
    """The tokens that a span touches, or the nearest one. No span gives an empty range."""
    if span is None or not len(offsets):
        return 0, 0
    first = min(int(np.searchsorted(offsets[:, 1], span[0], "right")), len(offsets) - 1)
    return first, max(int(np.searchsorted(offsets[:, 0], span[1])), first + 1)


def weighted_words(
    text: str, offsets: Int[np.ndarray, "tokens 2"], weights: Float[np.ndarray, " padded"]
) -> list[tuple[str, float]]:
    """A word's weight is the sum of its pieces'."""
    totals: dict[Span, float] = {}
    for (start, end), weight in zip(offsets.tolist(), weights.tolist(), strict=False):
        totals[start, end] = totals.get((start, end), 0) + weight
    return [(text[start:end], weight) for (start, end), weight in totals.items()]
