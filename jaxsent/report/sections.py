"""The kinds of section that a method can add to a report. Each is plain data, ready for JSON."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass
from typing import Any, Literal


@dataclass(frozen=True)
class WordList:
    group: str
    heading: str
    words: dict[str, list[tuple[str, int]]]
    """For each class, words with a count."""


@dataclass(frozen=True)
class Word:
    text: str
    weight: float
    hidden: bool = False


@dataclass(frozen=True)
class Line:
    weight: float
    words: list[Word]


@dataclass(frozen=True)
class Example:
    facts: dict[str, str]
    views: dict[str, list[Line]]
    """The same text under each network's attention, shown side by side."""


@dataclass(frozen=True)
class Shares:
    title: str
    classes: dict[str, float]


Phrase = tuple[tuple[str, bool], ...]
"""Words, each with whether it is bold."""


@dataclass(frozen=True)
class Filters:
    label: str
    phrases: dict[str, list[Phrase]]
    """By the filter's number."""


@dataclass(frozen=True)
class Points:
    domain: str
    label: str
    points: list[list[float]]


@dataclass(frozen=True)
class Change:
    text: str
    kind: Literal["same", "gone", "new"]
    masked: bool


@dataclass(frozen=True)
class Diff:
    wanted: str
    judged: str
    words: list[Change]


@dataclass(frozen=True)
class Pair:
    text: str
    output: str


def _section(kind: str, title: str, caption: str, entries: Sequence[Any]) -> dict[str, Any]:
    return {"kind": kind, "title": title, "caption": caption, "entries": [*map(asdict, entries)]}


def table(title: str, caption: str, header: list[str], rows: list[list[str]]) -> dict[str, Any]:
    return _section("table", title, caption, []) | {"entries": [header, *rows]}


def word_lists(title: str, caption: str, lists: Sequence[WordList]) -> dict[str, Any]:
    return _section("word_lists", title, caption, lists)


def attention_maps(title: str, caption: str, examples: Sequence[Example]) -> dict[str, Any]:
    return _section("attention_maps", title, caption, examples)


def shares(title: str, caption: str, rows: Sequence[Shares]) -> dict[str, Any]:
    return _section("shares", title, caption, rows)


def filters(title: str, caption: str, classes: Sequence[Filters]) -> dict[str, Any]:
    return _section("filters", title, caption, classes)


def diffs(title: str, caption: str, rewrites: Sequence[Diff]) -> dict[str, Any]:
    return _section("diffs", title, caption, rewrites)


def pairs(title: str, caption: str, texts: Sequence[Pair]) -> dict[str, Any]:
    return _section("pairs", title, caption, texts)


def scatter(title: str, caption: str, groups: Sequence[Points]) -> dict[str, Any]:
    return _section("scatter", title, caption, groups)
