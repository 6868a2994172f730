"""Spreadsheets' own files. Cells keep their types, and text is never written as a formula."""

import contextlib
import datetime
import decimal
import functools
import itertools
import logging
import math
import re
import warnings
import zipfile
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import IO, Any

from jaxsent.data.tables import header
from jaxsent.data.tables.opening import check_size, reading
from jaxsent.data.tables.table import EVIDENT, Records, Remarks, Table, is_blank, plain, written
from jaxsent.errors import UserError, suggest

log = logging.getLogger(__name__)
MAX_ROWS, MAX_COLUMNS, MAX_CELL = 1_048_575, 16_384, 32_767
_EXACT = 10**15
_PADDED = re.compile("00+")
_UNCALCULATED = re.compile(
    rb'<c r="(\w+)"(?![^>]*t="str")[^>]*><f[^>]*>[^<]*</f>(?:<v ?/>|<v></v>)?</c>'
)
_SHOWN = {
    datetime.datetime: "yyyy-mm-dd hh:mm:ss",
    datetime.date: "yyyy-mm-dd",
    datetime.time: "hh:mm:ss",
    datetime.timedelta: "[h]:mm:ss",
}
Sheets = dict[str, Callable[[], Iterator[list[Any]]]]
"""What gives each sheet's rows."""


def read(
    name: str, file: IO[bytes], names: Sequence[str], sheet: str | None
) -> tuple[Table, Records]:
    with reading(name, "a workbook"):
        members = []
        if zipfile.is_zipfile(file):
            members = zipfile.ZipFile(file).infolist()
            check_size(name, sum(member.file_size for member in members))
        file.seek(0)
        modern = any(member.filename == "xl/workbook.xml" for member in members)
        if modern:
            _check_calculated(name, zipfile.ZipFile(file))
        sheets, hidden = _modern(file) if modern else _other(file)
        tops = {own: _top(rows()) for own, rows in sheets.items()}
    chosen = _choose(name, tops, hidden, names, sheet)
    if len(sheets) > 1:
        name = f"{name}#{chosen}"
        log.info("Reading the sheet %s.", name)
    start = header.guess(tops[chosen], names).position
    header.report_title(name, tops[chosen][:start], "row")
    table = Table(name, _trimmed(tops[chosen][start]), [], [], excel=True, unit="row")
    return table, _body(table, itertools.islice(enumerate(sheets[chosen](), 1), start + 1, None))


def _top(rows: Iterator[list[Any]]) -> list[list[str]]:
    """The rows that may hold the header, as text. Those that are not empty have one width."""
    top = [[*map(written, row)] for row in itertools.islice(rows, header.SEARCHED)]
    width = max(map(len, top), default=0)
    return [row and row + [""] * (width - len(row)) for row in top]


def _check_calculated(name: str, archive: zipfile.ZipFile) -> None:
    """A program can write a formula with no result, which would read as an empty cell."""
    for member in archive.namelist():
        if member.startswith("xl/worksheets/"):
            with archive.open(member) as sheet:
                while block := sheet.read(1 << 22):
                    if b"</f>" in block and (found := _UNCALCULATED.search(block)):
                        raise UserError(
                            f"{name} has a formula with no saved result, in cell "
                            f"{found[1].decode()}. Open it in a spreadsheet, and save it again."
                        )


def _trimmed(cells: list[Any]) -> list[Any]:
    while cells and cells[-1] in (None, ""):
        cells.pop()
    return cells


def _modern(file: IO[bytes]) -> tuple[Sheets, set[str]]:
    """Only openpyxl gives a cell's format, and with it an id's leading zeros."""
    import openpyxl
    from openpyxl.styles.numbers import is_datetime
    from openpyxl.utils.escape import unescape

    def value(cell: Any) -> Any:
        if isinstance(own := cell.value, str):
            return unescape(own)
        if type(own) is int and _PADDED.fullmatch(cell.number_format):
            return str(own).zfill(len(cell.number_format))
        midnight = isinstance(own, datetime.datetime) and own.time() == datetime.time()
        return own.date() if midnight and is_datetime(cell.number_format.lower()) == "date" else own

    def rows(sheet: Any) -> Iterator[list[Any]]:
        sheet.reset_dimensions()  # Some programs state a size that is too small.
        return (_trimmed([*map(value, row)]) for row in sheet.iter_rows())

    warnings.filterwarnings("ignore", module="openpyxl")  # They are about styles.
    sheets = openpyxl.load_workbook(file, read_only=True, data_only=True).worksheets
    hidden = {sheet.title for sheet in sheets if sheet.sheet_state != "visible"}
    return {sheet.title: functools.partial(rows, sheet) for sheet in sheets}, hidden


def _other(file: IO[bytes]) -> tuple[Sheets, set[str]]:
    """.xls, .xlsb and .ods."""
    import python_calamine as calamine

    book = calamine.CalamineWorkbook.from_filelike(file)

    def rows(name: str) -> Iterator[list[Any]]:
        sheet = book.get_sheet_by_name(name, load_merged_cells=False)
        for row in sheet.to_python(skip_empty_area=False):
            yield _trimmed([int(c) if type(c) is float and c.is_integer() else c for c in row])

    visible = calamine.SheetVisibleEnum.Visible
    hidden = {sheet.name for sheet in book.sheets_metadata if sheet.visible != visible}
    return {name: functools.partial(rows, name) for name in book.sheet_names}, hidden


def _choose(
    name: str,
    tops: dict[str, list[list[str]]],
    hidden: set[str],
    names: Sequence[str],
    sheet: str | None,
) -> str:
    """The sheet that was asked for, or the only one with rows, or with a text column."""
    found = [own for own, top in tops.items() if any(top)]
    if sheet:
        if chosen := [own for own in found if own.strip().casefold() == sheet.strip().casefold()]:
            return chosen[0]
        raise UserError(f"{name} has no sheet '{sheet}' with rows. {suggest(sheet, found)}")
    if not (found := [own for own in found if own not in hidden] or found):
        raise UserError(f"{name} is empty. It needs a header and at least one row.")
    wanted = EVIDENT["text"] | set(map(plain, names))
    headers = {own: tops[own][header.guess(tops[own], names).position] for own in found}
    found = [own for own in found if not wanted.isdisjoint(map(plain, headers[own]))] or found
    if len(found) > 1:
        raise UserError(
            f"{name} has several sheets that could hold the rows: {', '.join(map(repr, found))}. "
            f"Name one after the file, as in '{name}#{found[0]}'."
        )
    return found[0]


def _body(table: Table, rows: Records) -> Records:
    remarks, columns, done = Remarks(), list(table.columns), 0
    with reading(table.name, "a workbook"):
        for number, cells in rows:
            if not any(written(cell).strip() for cell in cells):
                continue
            # Empty rows after the last one are only formatting.
            for blank in range((done or number - 1) + 1, done := number):
                remarks.add("empty rows, skipped", blank)
            if cells == columns and len(columns) > 1:
                remarks.add("repeats of the header, skipped", number)
                continue
            table.columns.extend([""] * (len(cells) - len(table.columns)))
            yield number, cells
    remarks.log(table)


def check_fits(part: Table) -> None:
    """Excel would cut what is past its limits."""
    remedy = "Give --out a name that ends in .csv or .parquet."
    if part.first + len(part.rows) > MAX_ROWS or len(part.columns) > MAX_COLUMNS:
        raise UserError(
            f"An Excel sheet holds {MAX_ROWS:,} rows of {MAX_COLUMNS:,} columns, and the output "
            f"for {part.name} has more. {remedy}"
        )
    for number, row in enumerate(part.rows):
        if any(len(written(cell)) > MAX_CELL for cell in row if not isinstance(cell, float)):
            where = f"{part.name}, {part.unit} {part.lines[number]}" if part.lines else part.name
            raise UserError(f"{where} is over Excel's {MAX_CELL:,} characters for a cell. {remedy}")


def write(parts: Iterable[Table], file: IO[bytes]) -> None:
    import xlsxwriter

    options = {"constant_memory": True, "use_zip64": True}
    with contextlib.closing(xlsxwriter.Workbook(file, options)) as book:
        sheet, bold = book.add_worksheet(), book.add_format({"bold": True})
        styles = {kind: book.add_format({"num_format": own}) for kind, own in _SHOWN.items()}
        sheet.freeze_panes(1, 0)
        sheet.set_row(0, None, bold)
        for part in parts:
            check_fits(part)
            if not part.first:
                sheet.set_column(0, len(part.columns) - 1, 19)  # A narrower date shows as ####.
            rows = [part.columns] * (not part.first) + part.rows
            for row, cells in enumerate(rows, start=part.first + bool(part.first)):
                for column, cell in enumerate(cells):
                    _put(sheet, row, column, cell, styles)


def _put(sheet: Any, row: int, column: int, cell: Any, styles: dict[Any, Any]) -> None:
    """What Excel would round or shift, such as a long id or a time with a zone, goes as text."""
    style = next((own for kind, own in styles.items() if isinstance(cell, kind)), None)
    if is_blank(cell) or cell == "":
        return
    if isinstance(cell, bool):
        sheet.write_boolean(row, column, cell)
    elif isinstance(cell, int | float | decimal.Decimal) and (
        math.isfinite(cell) if isinstance(cell, float) else -_EXACT < cell < _EXACT
    ):
        sheet.write_number(row, column, cell)
    elif style and not getattr(cell, "tzinfo", None) and getattr(cell, "year", 9999) > 1900:
        sheet.write_datetime(row, column, cell, style)
    elif (text := written(cell).encode(errors="backslashreplace").decode()).startswith("<r>"):
        # XlsxWriter would take this for its own markup, and leave it unescaped.
        sheet.write_rich_string(row, column, text[0], text[1], text[2:])
    else:
        sheet.write_string(row, column, text)
