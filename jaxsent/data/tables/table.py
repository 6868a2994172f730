"""A table in memory, and how its text and label columns are recognised."""

import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

from jaxsent.errors import UserError

Columns = str | Sequence[str] | None
JSON_LINES = (".jsonl", ".ndjson")
EVIDENT = {
    "text": {
        *("text", "review", "reviews", "reviewtext", "reviewbody", "body", "content"),
        *("comment", "comments", "feedback", "sentence", "message", "tweet"),
    },
    "label": {"label", "labels", "sentiment", "polarity", "class", "rating", "stars", "score"},
}
_OPTIONAL = {
    "aspect": {"aspect", "aspects", "term", "aspectterm", "target"},
    "category": {"category", "aspectcategory"},
    "start": {"start", "from"},
    "end": {"end", "to"},
}


def plain(name: str) -> str:
    """A column name without the case, spaces and separators that people vary."""
    return re.sub(r"[\s_-]+", "", name).casefold()


def as_names(names: Columns) -> list[str]:
    if names is None:
        return []
    return [str(name) for name in (names if isinstance(names, list | tuple) else [names])]


@dataclass(frozen=True)
class Table:
    name: str
    columns: list[str]
    rows: list[list[Any]]
    lines: list[int]
    """The line of the file on which each row starts."""
    separator: str = ","
    excel: bool = False
    """Whether it was saved with a BOM or a Windows encoding, so that output needs a BOM too."""

    def has(self, names: Columns) -> bool:
        return set(map(plain, as_names(names))) <= set(map(plain, self.columns))

    def find(self, role: str, name: str | None = None) -> int:
        """The position of the column called `name`, or else of the evident one for `role`."""
        names = [plain(column) for column in self.columns]
        wanted = {plain(name)} if name else {role} if role in names else (EVIDENT | _OPTIONAL)[role]
        found = [index for index, column in enumerate(names) if column in wanted]
        if name and len(found) > 1:
            found = [index for index in found if self.columns[index] == name] or found
        if len(found) == 1:
            return found[0]
        if found:
            problem = f"more than one column that could be the {role}"
        else:
            problem = f"no column '{name}'" if name else f"no evident {role} column"
        shown = [self.columns[index] for index in found] or self.columns[:30]
        raise UserError(
            f"{self.name} has {problem}. Its header has: {', '.join(repr(c[:40]) for c in shown)}. "
            f"Name one with data.{role}=NAME in train, or --{role} NAME in other commands."
        )

    def cells(self, role: str, name: str | None = None) -> list[Any] | None:
        """The column that `find` gives, or None if there is no name and no evident one."""
        if not name and _OPTIONAL[role].isdisjoint(map(plain, self.columns)):
            return None
        column = self.find(role, name)
        return [row[column] for row in self.rows]

    def without(self, names: Sequence[str]) -> "Table":
        """The same cells, but these columns can no longer be found."""
        taken = set(map(plain, names))
        return replace(self, columns=[f"({c})" if plain(c) in taken else c for c in self.columns])

    def take(self, rows: Sequence[int]) -> "Table":
        return replace(self, rows=[self.rows[r] for r in rows], lines=[self.lines[r] for r in rows])

    def with_fields(self, records: Sequence[Mapping[str, Any]]) -> "Table":
        return self.with_columns(list(records[0]), [record.values() for record in records])

    def with_columns(self, fields: Sequence[str], values: Sequence[Iterable[Any]]) -> "Table":
        """Append a column for each field. A name that is taken gets _2, _3 and so on."""
        columns, taken = list(self.columns), set(map(plain, self.columns))
        for field in fields:
            name, number = field, 1
            while plain(name) in taken or name in columns:
                name = f"{field}_{(number := number + 1)}"
            columns.append(name)
        rows = [[*row, *own] for row, own in zip(self.rows, values, strict=True)]
        return replace(self, columns=columns, rows=rows)
