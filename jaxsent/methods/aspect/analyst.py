"""The aspect tasks on whole reviews: judging given aspects, finding them, and summing up."""

import dataclasses
import json
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from jaxtyping import Float

from jaxsent.data.aspects.opinions import (
    NOT_MENTIONED,
    Opinion,
    Review,
    as_one_text,
    edited,
    opinions,
    replaced,
)
from jaxsent.data.aspects.passages import Passages
from jaxsent.data.aspects.scheme import Scheme
from jaxsent.methods.aspect import decisions
from jaxsent.methods.aspect.decisions import Thresholds
from jaxsent.methods.aspect.reader import Detection, Query, Reader
from jaxsent.metrics.classification import log_probabilities

_FILE = "aspects.json"
_REACH, _FADE = 3, 0.6
"""A passage's context is this many passages each way, each counting this much less."""


@dataclass(frozen=True)
class Analyst:
    reader: Reader
    scheme: Scheme
    thresholds: Thresholds = dataclasses.field(default_factory=Thresholds)
    matcher: Any = None
    """A `Matcher`, with which it can be asked about any aspect."""

    def files(self) -> dict[str, bytes]:
        parts = {name: dataclasses.asdict(getattr(self, name)) for name in ("scheme", "thresholds")}
        return {_FILE: json.dumps(parts).encode()}

    @classmethod
    def load(cls, files: Mapping[str, bytes], reader: Callable[[Scheme], Reader]) -> "Analyst":
        parts = json.loads(files[_FILE])
        scheme = Scheme(**parts["scheme"])
        return cls(reader(scheme), scheme, Thresholds(**parts["thresholds"]))

    @property
    def finds(self) -> bool:
        return self.reader.finds_terms or self.reader.finds_categories

    @property
    def sums_up(self) -> bool:
        """Whether a review's summary is built from smaller opinions, and not judged directly."""
        return self.reader.finds_categories and (self.scheme.by_sentence or self.scheme.terms)

    def passages(self, reviews: Sequence[Review]) -> Passages:
        """Splitting a review helps only a reader that can tell which sentence has the aspect."""
        located = self.reader.finds_categories or not self.scheme.categories
        return Passages(reviews, self.reader.limit, self.scheme.by_sentence and located)

    def judge(self, reviews: Sequence[Review], screen: bool = False) -> list[Review]:
        """Give a polarity to each opinion that has no note.

        With `screen`, a category that the reader is sure is absent is "not mentioned".
        """
        passages, scheme = self.passages(reviews), self.scheme
        seen = self._presence(passages, screen)
        lists, queries, places = [], [], []
        for number, sentence in enumerate(passages.sentences):
            own = list(sentence.opinions)
            for index, opinion in enumerate(own):
                if opinion.note:
                    continue
                passage, span = passages.locate(number, opinion.span)
                category = scheme.category_number(opinion.category)
                if category and span is None and passage in seen:
                    passage = max(passages.of(number), key=lambda p: seen[p][category - 1])
                    if screen and seen[passage][category - 1] < self.thresholds.absent:
                        own[index] = opinion._replace(polarity=NOT_MENTIONED)
                        continue
                notes = ["cut text"] * (len(passages.of(number)) > 1)
                notes += ["unknown category"] * bool(
                    opinion.category and scheme.categories and not category
                )
                own[index] = opinion._replace(
                    passage=passages.spans[passage], note="; ".join(notes)
                )
                queries.append(Query(passage, span if scheme.terms else None, category))
                places.append((number, index))
            lists.append(own)
        self.answer(passages, queries, places, lists)
        return replaced(reviews, lists)

    def _presence(self, passages: Passages, screen: bool) -> dict[int, np.ndarray]:
        """The category probabilities of the passages among which a bare category must be sought."""
        wanted = [
            passage
            for number, sentence in enumerate(passages.sentences)
            if self.reader.finds_categories
            and (screen or len(passages.of(number)) > 1)
            and any(o.category and not (o.target or o.note) for o in sentence.opinions)
            for passage in passages.of(number)
        ]
        found = self.reader.detect([passages.texts[p] for p in wanted]) if wanted else []
        return {p: own.categories for p, own in zip(wanted, found, strict=True)}

    def answer(
        self,
        passages: Passages,
        queries: list[Query],
        places: list[tuple[int, int]],
        lists: list[list[Opinion]],
    ) -> None:
        """Write each query's polarity into the opinion at its place in `lists`."""
        if not queries:
            return
        review = np.array(passages.review)
        crowded = np.bincount(review)[review] > 1
        around = np.flatnonzero(crowded).tolist() if self.thresholds.context else []
        general = [Query(passage, None, 0) for passage in around]
        verdicts = self.reader.judge(passages.texts, queries + general)
        logits = np.array([verdict.logits for verdict in verdicts])
        own = logits[: len(queries)]
        if around:
            tones = np.zeros((len(review), logits.shape[1]))
            tones[around] = np.exp(log_probabilities(logits[len(queries) :]))
            own = own + self.thresholds.context * _context(tones, review)[[q.text for q in queries]]
        shares = np.exp(log_probabilities(own)).tolist()
        for (number, index), row, verdict in zip(places, shares, verdicts, strict=False):
            opinion = lists[number][index]
            lists[number][index] = opinion._replace(
                polarity=self.scheme.classes[row.index(max(row))],
                probabilities=row,
                note="; ".join(filter(None, (verdict.note, opinion.note))),
            )

    def find(self, reviews: Sequence[Review]) -> list[Review]:
        """Replace each sentence's opinions with those that the reader finds."""
        return self.find_with_notes(reviews)[0]

    def find_with_notes(self, reviews: Sequence[Review]) -> tuple[list[Review], list[str]]:
        """Also gives, for each sentence, a note that holds for all of its passages."""
        passages = self.passages(reviews := edited(reviews, lambda _: None))
        found = list(self.reader.detect(passages.texts))
        lists, queries, places = self.extract(passages, found)
        self.answer(passages, queries, places, lists)
        notes = [{found[p].note for p in passages.of(n)} for n in range(len(lists))]
        return replaced(reviews, lists), [own.pop() if len(own) == 1 else "" for own in notes]

    def extract(
        self, passages: Passages, found: Sequence[Detection]
    ) -> tuple[list[list[Opinion]], list[Query], list[tuple[int, int]]]:
        """Each sentence's opinions without polarities, and a query and a place for each."""
        lists, queries, places = [], [], []
        for number, sentence in enumerate(passages.sentences):
            own: list[Opinion] = []
            for passage in passages.of(number):
                shift, text = passages.spans[passage][0], passages.texts[passage]
                if not any(map(str.isalnum, text)):
                    continue
                for span, category in decisions.extract(
                    found[passage], self.scheme.linked, self.thresholds
                ):
                    span = span and decisions.whole_compound(text, span)
                    start, end = (span[0] + shift, span[1] + shift) if span else (0, 0)
                    name = self.scheme.categories[category - 1] if category else None
                    queries.append(Query(passage, span, category))
                    places.append((number, len(own)))
                    target = sentence.text[start:end] or None
                    own.append(Opinion(target, start, end, name, passage=passages.spans[passage]))
            lists.append(own)
        return lists, queries, places

    def summarise(
        self, found: Sequence[Review], asked: Sequence[Review] | None = None
    ) -> list[Review]:
        """Add summaries to the result of `find`, on the categories of `asked`'s if it is given."""
        scheme, even, summed = self.scheme, np.ones(len(self.scheme.classes)), []
        for number, review in enumerate(found):
            own = list(opinions([review]))
            tone = (
                np.array([o.probabilities for o in own]).mean(axis=0) if own else even / len(even)
            )
            if asked:
                categories = [opinion.category for opinion in asked[number].summary or ()]
            else:
                named = {opinion.category for opinion in own} | set(scheme.usual if own else ())
                categories = [name for name in scheme.categories if name in named]
            summary = decisions.summarise(own, categories, tone, scheme, self.thresholds)
            summed.append(review._replace(summary=summary))
        return summed

    def summaries(self, reviews: Sequence[Review], given: bool) -> list[Review]:
        """`reviews` with a summary each and no other opinions. `given` keeps their categories."""
        if self.sums_up:
            own = [
                r.summary for r in self.summarise(self.find(reviews), reviews if given else None)
            ]
        else:
            whole = edited([*map(as_one_text, reviews)], self.scheme.question)
            own = [r.sentences[0].opinions for r in (self.judge if given else self.find)(whole)]
        bare = edited(reviews, lambda _: None)
        return [review._replace(summary=one) for review, one in zip(bare, own, strict=True)]


def _context(
    tones: Float[np.ndarray, "passages classes"], review: np.ndarray
) -> Float[np.ndarray, "passages classes"]:
    """The mean of each passage's neighbours in its review, the nearer counting for more."""
    total, weight = np.zeros_like(tones), np.zeros(len(tones))
    for distance in range(1, _REACH + 1):
        near = (review[distance:] == review[:-distance]) * _FADE**distance
        for own, other in (
            (slice(distance, None), slice(-distance)),
            (slice(-distance), slice(distance, None)),
        ):
            total[own] += near[:, None] * tones[other]
            weight[own] += near
    return total / np.maximum(weight, 1e-9)[:, None]
