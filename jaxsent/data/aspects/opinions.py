"""Reviews, their sentences and the opinions in them, whether annotated, asked for or predicted."""

import hashlib
import json
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import NamedTuple

from jaxsent.data.examples import Label
from jaxsent.errors import UserError

Span = tuple[int, int]
"""Characters, from zero, with an exclusive end."""
IMPLICIT = "NULL"
POSITIVE, NEGATIVE, NEUTRAL, CONFLICT = "positive", "negative", "neutral", "conflict"
_SPELLINGS = {own: name for name in (POSITIVE, NEGATIVE, NEUTRAL) for own in (name, name[:3])}
_SPELLINGS[CONFLICT] = CONFLICT
NOT_MENTIONED = "not mentioned"
MAX_TERM_CHARACTERS = 1000


class Opinion(NamedTuple):
    target: str | None = None
    """None if it is implicit, or if the annotation has categories only."""
    start: int = 0
    end: int = 0
    """An implicit target keeps the offsets that its file gave it, as the official scorer does."""
    category: str | None = None
    polarity: Label | None = None
    probabilities: Sequence[float] | None = None
    passage: Span | None = None
    """The part of the text from which a model read it."""
    note: str = ""

    @property
    def span(self) -> Span | None:
        return None if self.target is None else (self.start, self.end)


class Sentence(NamedTuple):
    id: str
    text: str
    opinions: Sequence[Opinion] = ()
    in_scope: bool = True


class Review(NamedTuple):
    id: str
    sentences: Sequence[Sentence]
    summary: Sequence[Opinion] | None = None
    """The opinions of the review as a whole, if it has been annotated at that level."""
    raw: bool = False
    """True if its one "sentence" is a text that nobody has split."""


class Annotations(NamedTuple):
    name: str
    reviews: list[Review]
    isolated: bool = False
    """The 2014 layout: sentences with no review, and terms unlinked from categories."""
    unusable: int = 0
    """Rows of a table that had a label and no aspect, or a term that their text lacks."""

    def digest(self) -> str:
        return hashlib.sha256(json.dumps([self.reviews, self.isolated]).encode()).hexdigest()


def sentences(reviews: Iterable[Review]) -> Iterator[Sentence]:
    return (sentence for review in reviews for sentence in review.sentences)


def opinions(reviews: Iterable[Review]) -> Iterator[Opinion]:
    return (opinion for sentence in sentences(reviews) for opinion in sentence.opinions)


def replaced(reviews: Iterable[Review], lists: Iterable[Sequence[Opinion]]) -> list[Review]:
    """`reviews`, with each sentence's opinions taken in turn from `lists`."""
    turn = iter(lists)
    return [
        review._replace(sentences=[s._replace(opinions=next(turn)) for s in review.sentences])
        for review in reviews
    ]


def edited(reviews: Sequence[Review], edit: Callable[[Opinion], Opinion | None]) -> list[Review]:
    """Pass each sentence's opinions through `edit`, which drops one by returning None."""
    lists = ([*filter(None, map(edit, sentence.opinions))] for sentence in sentences(reviews))
    return replaced(reviews, lists)


def respelled(found: Annotations, spell: Callable[[Opinion], Opinion]) -> Annotations:
    """Pass every opinion through `spell`, those of the summaries too."""
    reviews = [
        review._replace(summary=review.summary and [*map(spell, review.summary)])
        for review in edited(found.reviews, spell)
    ]
    return found._replace(reviews=reviews)


def raw_review(name: str, text: str, found: Sequence[Opinion] = ()) -> Review:
    return Review(name, [Sentence(name, text, found)], raw=True)


def only_summarised(reviews: Sequence[Review]) -> bool:
    """Whether the annotation is of whole reviews alone."""
    return not any(opinions(reviews)) and any(review.summary for review in reviews)


def as_one_text(review: Review) -> Review:
    """A review that is annotated only as a whole, as one text with those opinions."""
    text = "\n".join(sentence.text for sentence in review.sentences)
    return raw_review(review.id, text, review.summary or ())


def standard(label: Label | None) -> str | None:
    """The SemEval polarity that `label` spells. "con" is no such, as it may go with "pro"."""
    return _SPELLINGS.get(str(label).casefold())


def misplacement(text: str, opinion: Opinion) -> str | None:
    """How an opinion's offsets miss its term, if they do. Letter case does not count."""
    start, end, target = opinion.start, opinion.end, opinion.target
    if target is None:
        return None
    if not 0 <= start < end <= len(text):
        return f"offsets {start} to {end} do not lie in its {len(text)} characters"
    if end - start > MAX_TERM_CHARACTERS:
        return f"a term is over the limit of {MAX_TERM_CHARACTERS:,} characters"
    if text[start:end].casefold() != target.casefold():
        return f"offsets {start} to {end} hold {text[start:end]!r:.60}, not {target!r:.60}"
    return None


def check_offsets(annotations: Annotations) -> None:
    problems = [
        f"sentence {sentence.id}: {problem}"
        for sentence in sentences(annotations.reviews)
        for opinion in sentence.opinions
        if (problem := misplacement(sentence.text, opinion))
    ]
    if problems:
        more = f"; and {len(problems) - 10:,} more" * (len(problems) > 10)
        raise UserError(
            f"{annotations.name}, {'; '.join(problems[:10])}{more}. Offsets count the characters "
            "of the decoded text from 0, and the end is exclusive."
        )
