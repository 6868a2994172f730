"""The kinds of section that a method can add to a report. Each is plain data, ready for JSON."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass
from typing import Any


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


def _section(kind: str, title: str, caption: str, entries: Sequence[Any]) -> dict[str, Any]:
    return {"kind": kind, "title": title, "caption": caption, "entries": [*map(asdict, entries)]}


def word_lists(title: str, caption: str, lists: Sequence[WordList]) -> dict[str, Any]:
    return _section("word_lists", title, caption, lists)


def attention_maps(title: str, caption: str, examples: Sequence[Example]) -> dict[str, Any]:
    return _section("attention_maps", title, caption, examples)
