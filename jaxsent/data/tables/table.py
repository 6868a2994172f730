"""A table in memory, and how its text and label columns are recognised."""

import datetime
import json
import logging
import math
import re
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from jaxsent.errors import UserError

log = logging.getLogger(__name__)
Columns = str | Sequence[str] | None
Records = Iterator[tuple[int, list[Any]]]
"""Each row's cells, after the number of its line."""
MAX_CHARACTERS = 1_000_000
STARS = {"rating", "stars", "score", "starrating", "reviewrating", "reviewscore", "overall"}
EVIDENT = {
    "text": {
        *("text", "review", "reviews", "reviewtext", "reviewbody", "body", "content"),
        *("comment", "comments", "feedback", "sentence", "message", "tweet"),
        *("reviewcontent", "reviewcomment", "customerreview", "commenttext"),
    },
    "label": {"label", "labels", "sentiment", "polarity", "class", *STARS},
}
_OPTIONAL = {
    "aspect": {"aspect", "aspects", "term", "aspectterm", "target"},
    "category": {"category", "aspectcategory"},
    "start": {"start", "from"},
    "end": {"end", "to"},
}
_ROLES = EVIDENT | _OPTIONAL


def plain(name: str) -> str:
    """A column name without the case, spaces and separators that people vary."""
    return re.sub(r"[\s\ufeff\u200b_-]+", "", name).casefold()


def as_names(names: Columns) -> list[str]:
    if names is None:
        return []
    return [str(name) for name in (names if isinstance(names, list | tuple) else [names])]


def distinct(names: Sequence[str], taken: Sequence[str] = ()) -> list[str]:
    """`names`, where one that repeats or is like one of `taken` gets _2, _3 and so on."""
    alike, found = set(map(plain, taken)), dict[str, None]()
    for wanted in names:
        name, number = wanted, 1
        while plain(name) in alike or name in found:
            name = f"{wanted}_{(number := number + 1)}"
        found[name] = None
    return list(found)


def is_blank(value: Any) -> bool:
    return value is None or (isinstance(value, float) and math.isnan(value))


def written(value: Any) -> str:
    """A cell as a format that has only text shows it."""
    if isinstance(value, str):
        return value
    if is_blank(value):
        return ""
    if isinstance(value, int | float | list | dict):
        return json.dumps(value, ensure_ascii=False, default=written)
    if isinstance(value, datetime.date | datetime.time):
        return value.isoformat()
    return value.decode(errors="backslashreplace") if isinstance(value, bytes) else str(value)


class Remarks:
    """Counts the rows that are read in an unusual way, so that none is so silently."""

    def __init__(self) -> None:
        self._counts: Counter[str] = Counter()
        self._firsts: dict[str, int] = {}

    def add(self, kind: str, line: int) -> None:
        self._counts[kind] += 1
        self._firsts.setdefault(kind, line)

    def log(self, table: "Table") -> None:
        for kind, line in self._firsts.items():
            log.info(
                "%s: %s: %d, from %s %d.", table.name, kind, self._counts[kind], table.unit, line
            )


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
    suffix: str = ".csv"
    """The text format that is nearest to the file's own."""
    unit: str = "line"
    """What `lines` counts, for messages."""
    types: Mapping[str, Any] = field(default_factory=dict)
    """The Arrow types of a Parquet file's columns."""
    first: int = 0
    """How many of the file's rows come before these."""

    def has(self, names: Columns) -> bool:
        return set(map(plain, as_names(names))) <= set(map(plain, self.columns))

    def find(self, role: str, name: str | None = None) -> int:
        """The position of the column called `name`, or else of the evident one for `role`."""
        names = [plain(column) for column in self.columns]
        wanted = {plain(name)} if name else {role} if role in names else _ROLES.get(role, set())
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
        remedy = f"--{role} NAME"
        if role in _ROLES:
            remedy = f"data.{role}=NAME in train, or {remedy} in other commands"
        raise UserError(
            f"{self.name} has {problem}. Its header has: {', '.join(repr(c[:40]) for c in shown)}. "
            f"Name one with {remedy}."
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

    def with_fields(self, records: Sequence[Mapping[str, Any]]) -> "Table":
        """Append a column for each field, under a name that is not taken.

        There is a record for each row, unless each names the `row` of the file that it is for.
        """
        places = [own.get("row", self.first + n) - self.first for n, own in enumerate(records)]
        return replace(
            self,
            columns=self.columns + distinct(list(records[0]), self.columns),
            rows=[[*self.rows[n], *own.values()] for n, own in zip(places, records, strict=True)],
            lines=self.lines and [self.lines[n] for n in places],
        )
