"""Cutting texts into the passages that a model reads at once, never through a term."""

import bisect
import itertools
from collections.abc import Sequence

import numpy as np

from jaxsent.data.aspects.opinions import Review, Sentence, Span, sentences
from jaxsent.data.text import offsets, sentence_ends

# A cut within a sentence tries to leave this many words on each side of a term.
_MARGIN = 10


def cut(text: str, terms: Sequence[Span], limit: int, by_sentence: bool) -> list[Span]:
    """Passages of about `limit` words at most: single sentences, or as many whole ones as fit."""
    whole = [(0, len(text))]
    ends = sentence_ends(text) if by_sentence or len(text) > limit else []
    if len(text) <= limit and all(end >= len(text) for end in ends):
        return whole
    words = np.array(offsets(text, marks=True), int).reshape(-1, 2)
    count = len(words)
    if not count or (count <= limit and not by_sentence):
        return whole

    # Position i stands for a cut before word i.
    allowed, roomy = np.ones(count + 1, bool), np.ones(count + 1, bool)
    for start, end in terms:
        first = int(np.searchsorted(words[:, 1], start, "right"))
        stop = int(np.searchsorted(words[:, 0], end))
        allowed[first + 1 : stop] = False
        roomy[max(first - _MARGIN, 0) + 1 : stop + _MARGIN] = False
    stops = [i for i in np.searchsorted(words[:, 0], ends).tolist() if allowed[i]] + [count]
    bounds = [0]
    while (start := bounds[-1]) < count:
        near = stops[bisect.bisect_right(stops, start) : bisect.bisect_right(stops, start + limit)]
        if near:
            bounds.append(near[0] if by_sentence else near[-1])
        else:
            back = (i for i in range(start + limit, start + limit // 2, -1) if roomy[i])
            onward = (i for i in range(start + limit, count + 1) if allowed[i])
            bounds.append(next(itertools.chain(back, onward)))
    return [(int(words[a, 0]), int(words[b - 1, 1])) for a, b in itertools.pairwise(bounds)]


class Passages:
    """The passages of some reviews, in order. Only a raw review is split into sentences."""

    def __init__(self, reviews: Sequence[Review], limit: int, by_sentence: bool) -> None:
        self.sentences = list(sentences(reviews))
        self.texts: list[str] = []
        self.spans: list[Span] = []
        """Each passage's place in its sentence's text."""
        self.review: list[int] = []
        self._bounds = [0]
        for number, review in enumerate(reviews):
            for sentence in review.sentences:
                terms = [opinion.span for opinion in sentence.opinions if opinion.span]
                spans = cut(sentence.text, terms, limit, by_sentence and review.raw)
                self.spans += spans
                self.texts += [sentence.text[start:end] for start, end in spans]
                self.review += [number] * len(spans)
                self._bounds.append(len(self.spans))

    def of(self, sentence: int) -> range:
        return range(self._bounds[sentence], self._bounds[sentence + 1])

    def as_sentences(self, reviews: Sequence[Review]) -> list[Review]:
        """The raw `reviews` that these passages came from, with a sentence for each passage."""
        return [
            Review(
                review.id,
                [Sentence(f"{review.id}:{k}", self.texts[p]) for k, p in enumerate(self.of(n))],
            )
            for n, review in enumerate(reviews)
        ]

    def locate(self, sentence: int, span: Span | None) -> tuple[int, Span | None]:
        """The passage that holds a term and the term's place there, or else the first passage."""
        own = self.of(sentence)
        if span is None:
            return own.start, None
        passage = bisect.bisect_right(self.spans, span[0], own[0], own[-1], key=lambda s: s[1])
        start = self.spans[passage][0]
        return passage, (max(span[0] - start, 0), max(span[1] - start, 1))
