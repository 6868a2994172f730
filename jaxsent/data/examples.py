"""Texts with their labels as the user spelled them, from a table or from Python."""

import datetime
import decimal
import hashlib
import json
import logging
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from jaxsent.data import tables
from jaxsent.data.tables.table import MAX_CHARACTERS, Columns, as_names, is_blank, written
from jaxsent.errors import UserError

log = logging.getLogger(__name__)
Label = str | int | float | bool
_SINGLE = int | float | bytes | decimal.Decimal | datetime.date | datetime.time | datetime.timedelta
_NO_LABEL = {"", "na", "n/a", "#n/a", "nan", "null", "<na>", "\\n"}
_NO_LABEL |= {"#div/0!", "#value!", "#ref!", "#name?", "#num!", "#null!"}
"""A blank, and how R, pandas, Excel and databases write one, or an error in its place."""


@dataclass(frozen=True)
class Examples:
    texts: list[str]
    labels: list[Label | None]
    """None marks an unlabelled row."""
    name: str
    """The file or argument that they came from, for messages."""
    lines: list[int] | None = None
    unit: str = "line"

    def __post_init__(self) -> None:
        for row, text in enumerate(self.texts):
            if len(text) > MAX_CHARACTERS:
                raise UserError(
                    f"{self.where(row)} is over the limit of {MAX_CHARACTERS:,} characters. "
                    "Split it."
                )

    def __len__(self) -> int:
        return len(self.texts)

    def where(self, row: int) -> str:
        return (
            f"{self.name}, {self.unit} {self.lines[row]}" if self.lines else f"{self.name}[{row}]"
        )

    def take(self, rows: Iterable[int]) -> "Examples":
        rows = list(rows)
        return Examples(
            [self.texts[row] for row in rows],
            [self.labels[row] for row in rows],
            self.name,
            self.lines and [self.lines[row] for row in rows],
            self.unit,
        )

    def labelled_rows(self) -> list[int]:
        pairs = enumerate(zip(self.texts, self.labels, strict=True))
        return [row for row, (text, label) in pairs if text.strip() and label is not None]

    def labelled(self) -> "Examples":
        """The rows that have both a text and a label. There must be some."""
        kept = self.take(self.labelled_rows())
        if not kept:
            raise UserError(f"{self.name} has no row with both a text and a label.")
        if skipped := len(self) - len(kept):
            log.info("%s: %d of %d rows have no text or no label.", self.name, skipped, len(self))
        return kept

    def digest(self) -> str:
        return hashlib.sha256(json.dumps([self.texts, self.labels]).encode()).hexdigest()


def from_file(
    path: str | Path,
    text: Columns = None,
    label: str | None = None,
    *,
    labelled: bool = True,
) -> Examples:
    table = tables.read(path, as_names(text) + as_names(label))
    return from_table(table, text, label, labelled=labelled)


def from_table(
    table: tables.Table,
    text: Columns = None,
    label: str | None = None,
    *,
    labelled: bool = True,
) -> Examples:
    """Several text columns are joined with line breaks, which end a sentence."""
    columns = [table.find("text", name) for name in as_names(text)] or [table.find("text")]
    texts = [as_text(row[columns[0]]) for row in table.rows]
    if len(columns) > 1:
        texts = ["\n".join(filter(None, (as_text(row[c]) for c in columns))) for row in table.rows]
    taken = {} if text else {"text": columns[0]}
    labels: list[Label | None] = [None] * len(texts)
    if labelled:
        if (column := table.find("label", label)) in columns:
            raise UserError(
                f"{table.name}: '{table.columns[column]}' cannot be both text and label."
            )
        labels = [as_label(row[column], table.name) for row in table.rows]
        taken |= {} if label else {"label": column}
    if taken and not table.first:
        said = (f"the {role} is column '{table.columns[n].strip()}'" for role, n in taken.items())
        log.info("%s: %s.", table.name, ", and ".join(said))
    return Examples(texts, labels, table.name, table.lines, table.unit)


def from_lists(name: str, texts: Iterable[Any], labels: Iterable[Any] | None = None) -> Examples:
    texts = [as_text(text) for text in as_list(name, texts)]
    if labels is None:
        return Examples(texts, [None] * len(texts), name)
    labels = [as_label(label, name) for label in as_list(f"The labels of {name}", labels)]
    if len(labels) != len(texts):
        raise UserError(f"{name} has {len(texts)} texts but {len(labels)} labels.")
    return Examples(texts, labels, name)


def as_list(name: str, values: Any) -> list[Any]:
    # A string, mapping or data frame would iterate too, over letters, keys or column names.
    flat = isinstance(values, Iterable) and len(getattr(values, "shape", [0])) == 1
    if not flat or isinstance(values, str | bytes | Mapping):
        raise UserError(
            f"{name} should be a list with one item a row, not {type(values).__name__}."
        )
    return [value.item() if isinstance(value, np.generic) else value for value in values]


def _missing(value: Any) -> bool:
    return is_blank(value) or repr(value) in ("<NA>", "NaT")


def as_text(value: Any) -> str:
    if isinstance(value, str):
        return value
    if _missing(value):
        return ""
    if not isinstance(value, _SINGLE):
        raise UserError(f"A text should be a string, not {type(value).__name__}: {value!r:.60}")
    return written(value)


def as_label(value: Any, name: str) -> Label | None:
    if isinstance(value, str | bytes | decimal.Decimal):
        return None if (text := written(value).strip()).casefold() in _NO_LABEL else text
    if _missing(value):
        return None
    if not isinstance(value, int | float):
        raise UserError(f"{name}: a label should be one word or number, not {value!r:.60}")
    return value
