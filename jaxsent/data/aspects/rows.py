"""Aspects as a table or Python lists give them: a row for each, by name or by offsets."""

import functools
import logging
import math
import numbers
import re
from collections import Counter
from collections.abc import Callable, Iterable
from typing import Any, NamedTuple

import regex

from jaxsent.data import examples
from jaxsent.data.aspects.opinions import (
    IMPLICIT,
    MAX_TERM_CHARACTERS,
    Annotations,
    Opinion,
    Span,
    misplacement,
    raw_review,
)
from jaxsent.data.examples import Examples, as_list, as_text
from jaxsent.data.tables import Table
from jaxsent.errors import UserError

log = logging.getLogger(__name__)
_LETTER = r"[\w--\p{Han}]"
_OFFSET = re.compile(r"-?\d{1,9}(\.0*)?")
_BLANK = {"", "-", "na", "n/a", "nan", "none", "null"}
_TERM_SHARE, _MOST_CATEGORIES = 0.9, 200


class Asked(NamedTuple):
    """One aspect. Its `name` may turn out to be a term or a category."""

    name: str | None = None
    span: Span | None = None
    category: str | None = None


class Rows(NamedTuple):
    examples: Examples
    asked: list[list[Asked]]
    """Each row's aspects."""


def _name(value: Any) -> str | None:
    return as_text(value).strip() or None


def _asked(name: Any, span: Span | None, category: Any) -> list[Asked]:
    asked = Asked(_name(name), span, _name(category))
    if asked.name == IMPLICIT or (span == (0, 0) and not asked.name):
        asked = Asked(category=asked.category)
    return [asked] if any(asked) else []


def _checked(rows: Rows) -> Rows:
    for row, (text, own) in enumerate(zip(rows.examples.texts, rows.asked, strict=True)):
        for name, span, _ in own:
            problem = span and misplacement(text, Opinion(name or text[slice(*span)], *span))
            if len(name or "") > MAX_TERM_CHARACTERS:
                problem = f"an aspect is over the limit of {MAX_TERM_CHARACTERS:,} characters"
            if problem:
                raise UserError(
                    f"{rows.examples.where(row)}: {problem}. An aspect is a word or phrase, and "
                    "its offsets count the characters of the text from 0, with an exclusive end."
                )
    return rows


def from_table(
    table: Table, texts: Examples, aspect: str | None, category: str | None, categories: bool = True
) -> Rows:
    """A column of categories counts if it is named, or if `categories` and no other is named."""
    names, spans = table.cells("aspect", aspect), _spans(table, texts)
    kinds = table.cells("category", category) if category or (categories and not aspect) else None
    if names is None and spans is None and kinds is None:
        table.find("aspect")  # It fails, and says how to name the column.
    blank = [None] * len(texts)
    columns = zip(names or blank, spans or blank, kinds or blank, strict=True)
    return _checked(Rows(texts, [_asked(*cells) for cells in columns]))


def _spans(table: Table, texts: Examples) -> list[Span | None] | None:
    """Columns called start and end are offsets if most of their pairs lie in their texts."""
    starts, ends = table.cells("start"), table.cells("end")
    if starts is None or ends is None:
        return None
    cells = [[as_text(cell).strip() for cell in pair] for pair in zip(starts, ends, strict=True)]
    spans = [
        (int(float(a)), int(float(b))) if _OFFSET.fullmatch(a) and _OFFSET.fullmatch(b) else None
        for a, b in cells
    ]
    filled = [row for row, pair in enumerate(cells) if set(map(str.lower, pair)) - _BLANK]
    inside = [0 <= own[0] <= len(texts.texts[row]) for row in filled if (own := spans[row])]
    if 2 * sum(inside) <= len(filled):
        return None
    for row in filled:
        if spans[row] is None:
            raise UserError(f"{texts.where(row)}: start and end should be whole numbers, or blank.")
    return spans


def from_lists(
    texts: Examples, aspects: Iterable[Any] | None, categories: Iterable[Any] | None = None
) -> Rows:
    """Each text has a name, a (start, end) pair, a list of those, or None."""
    given = {"aspects": aspects, "categories": categories}
    lists = {k: [None] * len(texts) if v is None else as_list(k, v) for k, v in given.items()}
    for name, values in lists.items():
        if len(values) != len(texts):
            raise UserError(
                f"{texts.name} has {len(texts)} texts but {len(values)} {name}. Give one item for "
                "each text, which may be a list."
            )

    def read(item: Any, category: Any) -> list[Asked]:
        if not isinstance(item, list | tuple):
            return _asked(item, None, category)
        if len(item) == 2 and all(isinstance(n, numbers.Real) for n in item):
            return _asked(
                None,
                (int(item[0]), int(item[1])) if all(map(math.isfinite, item)) else None,
                category,
            )
        return [asked for part in item for asked in read(part, category)]

    return _checked(Rows(texts, list(map(read, *lists.values()))))


@functools.lru_cache(maxsize=1024)
def _pattern(term: str) -> Any:
    words = r"\s+".join(regex.sub("['’]", "['’]", regex.escape(word)) for word in term.split())
    before, after = (
        guard * bool(regex.match(_LETTER, edge, regex.VERSION1))
        for guard, edge in ((f"(?<!{_LETTER})", term[0]), (f"(?!{_LETTER})", term[-1]))
    )
    return regex.compile(before + words + after, regex.IGNORECASE | regex.VERSION1)


def occurrences(term: str, text: str) -> list[Span]:
    """Where `term` stands as whole words, in any letter case."""
    return [match.span() for match in _pattern(term).finditer(text)]


def holds_terms(rows: Rows, wanted: str) -> bool:
    """Whether the aspects' names are terms, given `data.aspects`. Otherwise they are categories."""
    every = [(a, t) for t, own in zip(rows.examples.texts, rows.asked, strict=True) for a in own]
    named = [(asked.name, text) for asked, text in every if asked.name]
    if any(asked.span for asked, _ in every):
        return True
    if wanted == "categories" or not named:
        return False
    share = sum(bool(occurrences(name, text)) for name, text in named) / len(named)
    few = len({name.casefold() for name, _ in named}) <= _MOST_CATEGORIES
    either = few and wanted != "terms" and not any(asked.category for asked, _ in every)
    if not either and share < 0.5:
        raise UserError(
            f"{rows.examples.name}: only {share:.0%} of the aspects occur in their texts, so they "
            "cannot be terms. Name the right column with data.aspect, or set "
            "data.aspects=categories."
        )
    if either:
        kind = "terms" if share >= _TERM_SHARE else "categories"
        log.info("%.0f%% of the aspects occur in their texts: taken as %s.", 100 * share, kind)
    return not either or share >= _TERM_SHARE


def annotations(
    rows: Rows, terms: bool, known: Callable[[str], Any] = lambda name: False
) -> Annotations:
    """Rows with one text make one review.

    Where rows repeat a term and give no offsets, the k-th row takes its k-th occurrence. A name
    that is not in its text counts as a category if it is `known` as one.
    """
    table, unusable = rows.examples, []
    found: dict[str, tuple[str, list[Opinion]]] = {}
    seen: Counter[tuple[str, str, str | None]] = Counter()
    for row, (text, label, own) in enumerate(
        zip(table.texts, table.labels, rows.asked, strict=True)
    ):
        if not text.strip() or (label is not None and not own):
            unusable.append(row)
            continue
        _, items = found.setdefault(text, (str(table.lines[row] if table.lines else row), []))
        for name, span, category in own:
            if name and not span and (not terms or (known(name) and not occurrences(name, text))):
                name, category = None, category or name
            if name and not span:
                if not (places := occurrences(name, text)):
                    unusable.append(row)
                    continue
                key = text, name.casefold(), category
                span = places[min(seen[key], len(places) - 1)]
                seen[key] += 1
            start, end = span or (0, 0)
            items.append(Opinion(text[start:end] or None, start, end, category, label))
    if unusable:
        log.warning(
            "%d rows are left out, as they have no text, no aspect, or a term that their text "
            "lacks. The first is %s.",
            len(unusable),
            table.where(unusable[0]),
        )
    reviews = [raw_review(name, text, items) for text, (name, items) in found.items()]
    return Annotations(table.name, reviews, unusable=len(unusable))


def labelled(name: str, texts: Iterable[Any], labels: Any, aspects: Iterable[Any] | None) -> Rows:
    if aspects is None:
        argument = "aspects" if name in ("train", "texts") else f"{name}_aspects"
        raise UserError(f"A model of aspects needs {argument}=, with an aspect for each text.")
    return from_lists(examples.from_lists(name, texts, labels), aspects)
