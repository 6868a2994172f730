"""The one reader: it tells a file's format, and gives its rows whole or in parts."""

import contextlib
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from jaxsent.data.tables import delimited, objects, opening, parquet, workbooks
from jaxsent.data.tables.spool import Spool
from jaxsent.data.tables.table import MAX_CHARACTERS, Records, Table
from jaxsent.errors import UserError
from jaxsent.files import split_sheet

JSON_LINES = (".jsonl", ".ndjson")
_WORKBOOKS = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")
_PART_CHARACTERS = 2_000_000


@contextlib.contextmanager
def _opened(given: str | Path, names: Sequence[str]) -> Iterator[tuple[Table, Records]]:
    """The header, and the rows under it. Some formats add columns as their rows are read."""
    path, sheet = split_sheet(given)
    name, suffix = opening.name_of(path), opening.suffix_of(path)
    if suffix in (".zip", ".xz", ".bz2", ".zst", ".7z"):
        raise UserError(f"{name} is an archive. Unpack it; only gzip is read as it is.")
    with opening.opened(path) as file:
        if (magic := opening.opening(file, 4)) in _WORKBOOKS:
            yield workbooks.read(name, file, names, sheet)
            return
        if magic == b"PAR1":
            yield parquet.read(name, file)
            return
        text = opening.Text(name, file)
        if not (top := text.read(1 << 16).strip()):
            raise UserError(f"{name} is empty. It needs a header and at least one row.")
        if suffix == ".xml" or top.lower().startswith(("<?xml", "<html", "<!doctype", "<table")):
            raise UserError(
                f"{name} is XML or HTML. Only a model of aspects reads that, and only SemEval's, "
                "from a file that ends in .xml. Save a table as CSV."
            )
        if suffix in (".json", *JSON_LINES) or objects.OPENS_AS_JSON.match(top):
            yield objects.read(text, suffix in JSON_LINES and top[0] != "[", sheet)
        elif sheet:
            raise UserError(f"{name} is not a workbook, so it has no sheet '{sheet}'. Name none.")
        else:
            yield delimited.read(text, names, headed=suffix not in (".txt", ".text", ""))


def _batches(header: Table, records: Records, size: float) -> Iterator[list[Any]]:
    """Checked rows, `size` at a time, or fewer if they are long."""
    batch, characters, empty = [], 0, True
    for line, cells in records:
        lengths = [len(cell) for cell in cells if isinstance(cell, str | bytes)]
        if max(lengths, default=0) > MAX_CHARACTERS or len(cells) > workbooks.MAX_COLUMNS:
            raise UserError(
                f"{header.name}, {header.unit} {line} is over the limit of {MAX_CHARACTERS:,} "
                f"characters in a cell, or of {workbooks.MAX_COLUMNS:,} columns. Split it."
            )
        batch.append((line, cells))
        characters, empty = characters + sum(lengths) + len(cells), False
        if len(batch) >= size or characters >= _PART_CHARACTERS:
            yield batch
            batch, characters = [], 0
    if empty:
        raise UserError(f"{header.name} has no rows under its header. Add at least one.")
    if batch:
        yield batch


def _filled(header: Table, batch: list[Any], first: int) -> Table:
    rows = [cells + [None] * (len(header.columns) - len(cells)) for _, cells in batch]
    return replace(header, rows=rows, lines=[line for line, _ in batch], first=first)


def read(path: str | Path, names: Sequence[str] = ()) -> Table:
    """Read a file, or "-" for standard input. `FILE#NAME` picks a workbook's sheet.

    `names` are columns that the user asked for, which help find the header.
    """
    with _opened(path, names) as (header, records):
        rows = [row for batch in _batches(header, records, float("inf")) for row in batch]
    return _filled(header, rows, 0)


@dataclass(frozen=True)
class Parts:
    """A file's rows as a series of tables."""

    header: Table
    rows: int
    batches: Iterable[list[Any]]

    def __iter__(self) -> Iterator[Table]:
        first = 0
        for batch in self.batches:
            yield _filled(self.header, batch, first)
            first += len(batch)

    @classmethod
    def of(cls, table: Table) -> "Parts":
        return cls(table, len(table.rows), [list(zip(table.lines, table.rows, strict=True))])


@contextlib.contextmanager
def scan(path: str | Path, names: Sequence[str], size: int) -> Iterator[Parts]:
    """As `read`, with `size` rows in memory at a time. Any fault is found before any part."""
    with Spool() as batches:
        with _opened(path, names) as (header, records):
            rows = 0
            for batch in _batches(header, records, size):
                batches.append(batch)
                rows += len(batch)
        yield Parts(header, rows, batches)
