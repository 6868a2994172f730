"""What a user asks of an aspect model, from lists, a table or SemEval XML."""

from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from jaxsent.data import examples, tables
from jaxsent.data.aspects import rows, semeval_xml
from jaxsent.data.aspects.opinions import (
    MAX_TERM_CHARACTERS,
    Annotations,
    check_offsets,
    edited,
    only_summarised,
    raw_review,
    replaced,
    sentences,
)
from jaxsent.data.aspects.scheme import Scheme
from jaxsent.data.examples import Examples
from jaxsent.errors import UserError

_MOST_TOPICS = 200
_NO_SUMMARY = "A summary covers the categories that the model finds. Give no aspects."


class Request(NamedTuple):
    found: Annotations
    given: bool
    """Whether the reviews hold the opinions to judge. Otherwise they are to be found."""
    summary: bool
    names: list[list[str | None]] | None = None
    """What the user called each sentence's opinions, if they come by name."""
    topics: Sequence[str] = ()
    """Aspects on each of which every text gets one verdict."""


def _ask(scheme: Scheme, found: Annotations, asked: rows.Rows | None, summary: bool) -> Request:
    if asked is None:
        return Request(found, False, summary)
    if summary:
        raise UserError(_NO_SUMMARY)
    pairs = [
        [
            (one.name, opinion)
            for one in own
            if text.strip()
            for opinion in scheme.interpret(text, one)
        ]
        for text, own in zip(asked.examples.texts, asked.asked, strict=True)
    ]
    reviews = replaced(found.reviews, ([opinion for _, opinion in own] for own in pairs))
    return Request(
        found._replace(reviews=reviews), True, False, [[n for n, _ in own] for own in pairs]
    )


def everywhere(texts: Examples, aspects: str | Sequence[str]) -> rows.Rows:
    return rows.from_lists(
        texts, [aspects if isinstance(aspects, str) else [*aspects]] * len(texts)
    )


def about(request: Request, topics: str | Sequence[str]) -> Request:
    if request.summary:
        raise UserError(_NO_SUMMARY)
    given = [topics] if isinstance(topics, str) else examples.from_lists("topics", topics).texts
    if not (names := [*dict.fromkeys(filter(None, map(str.strip, given)))]):
        raise UserError("Name at least one aspect.")
    if len(names) > _MOST_TOPICS or max(map(len, names)) > MAX_TERM_CHARACTERS:
        raise UserError(
            f"Name up to {_MOST_TOPICS} aspects, each of up to {MAX_TERM_CHARACTERS:,} characters."
        )
    return request._replace(given=True, topics=names)


def of_texts(scheme: Scheme, texts: Examples, asked: rows.Rows | None, summary: bool) -> Request:
    reviews = [raw_review(str(row), text) for row, text in enumerate(texts.texts)]
    return _ask(scheme, Annotations(texts.name, reviews), asked, summary)


def of_xml(
    scheme: Scheme, path: str | Path, given: bool, aspects: Sequence[str] | None, summary: bool
) -> tuple[tables.Table, Request]:
    """The table has a row for each sentence, or for each review if they are to be summed up."""
    found = semeval_xml.read(path)
    summary = summary or (given and only_summarised(found.reviews))
    if given and summary and not any(review.summary for review in found.reviews):
        raise UserError(f"{found.name} gives no categories of whole reviews. Leave out --aspect.")
    if given:
        check_offsets(found)
    cells = [[r.id, s.id, s.text] for r in found.reviews for s in r.sentences]
    if summary:
        cells = [[r.id, "", "\n".join(s.text for s in r.sentences)] for r in found.reviews]
    table = tables.Table(
        found.name, ["review_id", "sentence_id", "text"], cells, [*range(len(cells))], unit="row"
    )
    if aspects:
        texts = [sentence.text for sentence in sentences(found.reviews)]
        asked = everywhere(Examples(texts, [None] * len(texts), found.name), aspects)
        return table, _ask(scheme, found, asked, summary)
    return table, Request(
        found._replace(reviews=edited(found.reviews, scheme.question)), given, summary
    )
