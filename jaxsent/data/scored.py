"""Reading back a file that `predict` wrote."""

import contextlib
import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from jaxsent.data import examples, stars, tables
from jaxsent.data.tables.table import EVIDENT, STARS, Columns, as_names, plain, written
from jaxsent.errors import UserError

_OPINION = ["row", "aspect", "category", "start", "end"]
_DATES = {"date", "reviewdate", "time", "reviewtime", "timestamp", "created", "createdat", "posted"}


@dataclass(frozen=True)
class Scored:
    table: tables.Table
    """The user's own columns."""
    texts: list[str]
    labels: list[str]
    """Empty where a row has no probabilities."""
    probabilities: list[float]
    reasons: list[str]
    """Each row's note, or what it has in place of a polarity."""
    classes: list[str]
    stars: list[float | None]
    reviews: list[int]
    """Rows that are opinions of one review have the same number."""
    categories: list[str] | None
    terms: list[str] | None
    """In lower case. Both are None unless the rows are opinions."""

    def column(self, name: str, option: str) -> tuple[str, list[Any]]:
        number = self.table.find(option, name)
        return self.table.columns[number].strip(), [row[number] for row in self.table.rows]

    def date_columns(self) -> list[str]:
        return [name for name in self.table.columns if plain(name) in _DATES]


def read(path: str | Path, text: Columns = None, rating: str | None = None) -> Scored:
    """Of a file that was scored twice, this takes the later columns."""
    table = tables.read(path, ["predicted_label", *as_names(text)])
    names = [re.sub(r"_\d+$", "", name.strip().casefold()) for name in table.columns]
    if "predicted_label" not in names:
        raise UserError(
            f"{table.name} has no column 'predicted_label'. Give a run's folder, or the output of "
            "`jaxsent predict` with a classifier or a model of aspects."
        )
    label = end = len(names) - 1 - names[::-1].index("predicted_label")
    while table.columns[end + 1 : end + 2] and table.columns[end + 1].startswith("p_"):
        end += 1
    opinions = names[max(label - len(_OPINION), 0) : label] == _OPINION
    start = label - len(_OPINION) * opinions
    note = next((n for n in range(end, len(names)) if names[n] == "note"), end)

    def cells(number: int) -> list[str]:
        return [written(row[number]).strip() for row in table.rows]

    kept = [n for n in range(len(names)) if not start <= n <= note]
    rows = [[row[n] for n in kept] for row in table.rows]
    own = replace(table, columns=[table.columns[n] for n in kept], rows=rows)
    shares = [_surest(table, row, label + 1, end + 1) for row in range(len(rows))]
    said = cells(label)
    labels = [one if share else "" for one, share in zip(said, shares, strict=True)]
    notes = cells(note) if note > end else [""] * len(rows)
    return Scored(
        own,
        examples.from_table(own, text, labelled=False).texts,
        labels,
        shares,
        [a if a and not b else c for a, b, c in zip(said, labels, notes, strict=True)],
        _classes(table.columns[label + 1 : end + 1], table.columns[:label], labels),
        _stars(own, rating),
        _reviews(cells(start), rows) if opinions else [*range(len(rows))],
        cells(start + 2) if opinions else None,
        [" ".join(term.casefold().split()) for term in cells(start + 1)] if opinions else None,
    )


def _surest(table: tables.Table, row: int, start: int, stop: int) -> float:
    """A spreadsheet may have saved the probabilities with decimal commas."""
    cells = [written(cell).replace(",", ".").strip() for cell in table.rows[row][start:stop]]
    with contextlib.suppress(ValueError):
        if cells and 0 <= (share := max(map(float, filter(None, cells)), default=0)) <= 1:
            return share
    raise UserError(
        f"{table.name}, {table.unit} {table.lines[row]} should have probabilities from 0 to 1 in "
        "the p_ columns after predicted_label. Give the file as `jaxsent predict` wrote it."
    )


def _classes(fields: Sequence[str], earlier: Sequence[str], labels: Sequence[str]) -> list[str]:
    """In the order of the probabilities, whose names have a suffix if `earlier` ones took them."""
    taken, stems = set(map(plain, earlier)), (re.sub(r"_\d+$", "", field) for field in fields)
    names = (s if plain(s) in taken else field for s, field in zip(stems, fields, strict=True))
    return list(dict.fromkeys([*(name[2:] for name in names), *filter(None, labels)]))


def _reviews(numbers: list[str], rows: list[list[Any]]) -> list[int]:
    """The field `row` starts again with each input file, so the cells must agree too."""
    firsts: dict[str, int] = {}
    return [
        firsts.setdefault(repr(key), n) for n, key in enumerate(zip(numbers, rows, strict=True))
    ]


def _stars(table: tables.Table, name: str | None) -> list[float | None]:
    """Those of the named column, or else of the first evident one that holds only stars."""
    evident = [n for n, own in enumerate(table.columns) if plain(own) in EVIDENT["label"]]
    evident.sort(key=lambda n: plain(table.columns[n]) not in STARS)
    for number in [table.find("stars", name)] if name else evident:
        cells = [examples.as_label(written(row[number]), table.name) for row in table.rows]
        rated = plain(table.columns[number]) in STARS - {"score"} or name
        if stars.are_stars(cells) or (rated and all(map(stars.rating, set(cells) - {None}))):
            ratings = {cell: stars.rating(cell) for cell in set(cells)}
            return [ratings[cell] for cell in cells]
        if name:
            stray = next(cell for cell in cells if cell and not stars.rating(cell))
            raise UserError(
                f"{table.name}: '{name}' has {stray!r}, which is not one to five stars."
            )
    return [None] * len(table.rows)
