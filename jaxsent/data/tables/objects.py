"""Reading JSON and JSON Lines. A column comes into being with the first object that has it."""

import json
import re
from collections.abc import Iterable, Iterator
from typing import Any

from jaxsent.data.tables.opening import MAX_LINE, Text
from jaxsent.data.tables.table import Records, Table
from jaxsent.errors import UserError

MAX_DOCUMENT = 500_000_000
OPENS_AS_JSON = re.compile(r'\s*(\{\s*"|\[\s*[{"])')
# Two objects with only a line break between them are never one document.
_LINE_BY_LINE = re.compile(r"\s*\{[^\n]*\}[ \t\r]*\n\s*\{")


def read(text: Text, lines: bool, key: str | None) -> tuple[Table, Records]:
    """`key` picks one of several lists in a document."""
    if lines or _LINE_BY_LINE.match(text.read(MAX_LINE // 8)):
        table = Table(text.name, [], [], [], suffix=".jsonl")
        return table, _rows(table, _by_line(text))
    if len(whole := text.read(MAX_DOCUMENT + 1)) > MAX_DOCUMENT:
        raise UserError(
            f"{text.name} is over the limit of {MAX_DOCUMENT:,} characters for one JSON document. "
            "Save it as JSON Lines."
        )
    table = Table(text.name, [], [], [], suffix=".json", unit="item")
    items = _items(text.name, _parse(whole, text.name), key)
    return table, _rows(table, enumerate(items, start=1))


def _parse(text: str, where: str) -> Any:
    def unique(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
        if len(found := dict(pairs)) < len(pairs):
            keys = [key for key, _ in pairs]
            raise ValueError(f"an object has the key {max(found, key=keys.count)!r} twice")
        return found

    try:
        return json.loads(text, object_pairs_hook=unique)
    except (ValueError, RecursionError) as error:
        raise UserError(f"{where} is not valid JSON: {error}.") from None


def _by_line(text: Text) -> Iterator[tuple[int, Any]]:
    for number, line in enumerate(text, start=1):
        if line.strip():
            yield number, _parse(line, f"{text.name}, line {number}")


def _items(name: str, document: Any, key: str | None) -> list[Any]:
    """A list, bare or under a key; or columns, as pandas writes them; or a single row."""
    if not isinstance(document, dict):
        return document if isinstance(document, list) else [document]
    lists = [
        own
        for own, value in document.items()
        if isinstance(value, list) and value and isinstance(value[0], dict)
    ]
    if key in lists or (len(lists) == 1 and not key):
        return document[key or lists[0]]
    if lists:
        raise UserError(
            f"{name} has lists under {', '.join(map(repr, lists[:30]))}. Name the one with the "
            f"rows, as in '{name}#{lists[0]}'."
        )
    if not all(isinstance(value, list | dict) for value in document.values()):
        return [document]
    columns = {
        own: dict(enumerate(value)) if isinstance(value, list) else value
        for own, value in document.items()
    }
    if len({frozenset(column) for column in columns.values()}) > 1:
        raise UserError(f'{name} should be a list of objects, such as [{{"text": "..."}}].')
    rows = next(iter(columns.values()), {})
    return [{own: column[row] for own, column in columns.items()} for row in rows]


def _rows(table: Table, items: Iterable[tuple[int, Any]]) -> Records:
    known: set[str] = set()
    for number, item in items:
        if not isinstance(item := {"text": item} if isinstance(item, str) else item, dict):
            raise UserError(
                f'{table.name}, {table.unit} {number} should be an object, as {{"text": "..."}} is.'
            )
        if not known.issuperset(item):
            table.columns.extend(key for key in item if key not in known)
            known.update(item)
        yield number, [item.get(key) for key in table.columns]
