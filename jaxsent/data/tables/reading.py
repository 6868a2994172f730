"""Reading tables as people save them. Every cell of a delimited file stays text."""

import csv
import io
import json
from collections.abc import Iterator, Sequence
from pathlib import Path

from jaxsent.data.tables.table import EVIDENT, JSON_LINES, Table, plain
from jaxsent.errors import UserError

MAX_BYTES = 2 << 30
_SEPARATORS = ",;\t|"
_NO_SEPARATOR = "\x1f"
_HEADER_LINES = 50
_ENCODINGS = ["utf_8", "utf_16", "cp1252"]
_OTHER_FORMATS = {".xlsx", ".xls", ".ods", ".parquet", ".json", ".xml", ".gz", ".zip", ".xz"}


def read_bytes(path: Path) -> bytes:
    try:
        if path.stat().st_size > MAX_BYTES:
            raise UserError(f"{path} is over the limit of {MAX_BYTES >> 30} GiB. Split it.")
        return path.read_bytes()
    except OSError as error:
        raise UserError(f"Cannot read {path}: {error.strerror}. Check the path.") from None


def read_text(path: Path) -> tuple[str, bool]:
    """A file's text, and whether it was saved with a BOM or a Windows encoding."""
    import charset_normalizer

    data = read_bytes(path)
    if path.suffix.lower() in _OTHER_FORMATS:
        raise UserError(f"{path}: {path.suffix} files are not supported. Save it as CSV or JSONL.")
    readings = charset_normalizer.from_bytes(
        data, cp_isolation=_ENCODINGS, threshold=100, preemptive_behaviour=False
    )
    # The library's own ranking can prefer a garbled cp1252 reading of valid UTF-8.
    decoded = min(readings, key=lambda reading: _ENCODINGS.index(reading.encoding), default=None)
    if decoded is None or "\0" in (text := str(decoded).removeprefix("\ufeff")):
        raise UserError(f"{path} is not text in a known encoding. Save it as CSV in UTF-8.")
    return text, decoded.bom or decoded.encoding != "utf_8"


def read(path: str | Path, names: Sequence[str] = ()) -> Table:
    """Read a file. `names` are columns that the user asked for, which help find the header."""
    text, excel = read_text(path := Path(path).expanduser())
    if not text.strip():
        raise UserError(f"{path} is empty. It needs a header and at least one row.")
    if path.suffix.lower() in JSON_LINES:
        table = _json_lines(str(path), text)
    else:
        table = _delimited(str(path), text, names, excel)
    if not table.rows:
        raise UserError(f"{path} has no rows under its header. Add at least one.")
    return table


def _json_lines(name: str, text: str) -> Table:
    records, lines = [], []
    for number, line in enumerate(io.StringIO(text, newline=None), start=1):
        if not line.strip():
            continue
        try:
            record = json.loads(line)
        except (ValueError, RecursionError) as error:
            raise UserError(f"{name}, line {number} is not valid JSON: {error}.") from None
        if not isinstance(record, dict):
            raise UserError(f'{name}, line {number} should be an object such as {{"text": "..."}}.')
        records.append(record)
        lines.append(number)
    columns = list(dict.fromkeys(key for record in records for key in record))
    return Table(name, columns, [[record.get(key) for key in columns] for record in records], lines)


def _delimited(name: str, text: str, names: Sequence[str], excel: bool) -> Table:
    lines = io.StringIO(text, newline="").readlines()
    start, separator = _find_header(lines[:_HEADER_LINES], names)
    records = _records(name, lines, start, separator)
    _, columns = next(records)
    rows, numbers = [], []
    for number, cells in records:
        if any(cell.strip() for cell in cells[len(columns) :]):
            raise UserError(
                f"{name}, line {number} has {len(cells)} cells, but the header has {len(columns)}. "
                f"Put double quotes around text that holds {separator!r}."
            )
        # A row of empty cells is spacing, unless its one cell was written out as "".
        if any(cell.strip() for cell in cells) or (cells == [""] and len(columns) == 1):
            rows.append(cells[: len(columns)] + [""] * (len(columns) - len(cells)))
            numbers.append(number)
    separator = "," if separator == _NO_SEPARATOR else separator
    return Table(name, columns, rows, numbers, separator, excel)


def _find_header(lines: list[str], names: Sequence[str]) -> tuple[int, str]:
    """The line and separator under which most cells are column names that we are looking for."""
    asked = set(map(plain, names))

    def evidence(choice: tuple[int, str]) -> tuple[int, int]:
        number, separator = choice
        line = lines[number][:100_000]
        cells = [plain(cell) for cell in next(csv.reader([line], delimiter=separator))]
        roles = [asked, *EVIDENT.values()]
        recognised = sum(not role.isdisjoint(cells) for role in roles)
        if not recognised:
            return 0, len(cells) > 1 and all(cells[1:])
        # Among equals, a title has fewer names. The first may be blank, above a row index.
        return recognised + len(asked.intersection(cells)), sum(map(bool, cells[1:]))

    filled = [number for number, line in enumerate(lines) if line.strip()] or [0]
    choices = [
        (number, separator) for number in filled for separator in _NO_SEPARATOR + _SEPARATORS
    ]
    return max(choices, key=evidence)


def _records(
    name: str, lines: list[str], start: int, separator: str
) -> Iterator[tuple[int, list[str]]]:
    """Each record from line `start` on, with its line number."""
    body = lines[start:]
    if separator == "\t" and len({line.count("\t") for line in body if line.strip()}) == 1:
        # Every line is a whole row, so a lone quote is text and must not swallow the next rows.
        for number, line in enumerate(body, start=start + 1):
            yield number, [_unquote(cell) for cell in line.rstrip("\r\n").split("\t")]
        return
    csv.field_size_limit(MAX_BYTES - 1)
    spaced = f"{separator} " in body[0]
    reader = csv.reader(body, delimiter=separator, strict=True, skipinitialspace=spaced)
    number = start + 1
    try:
        for cells in reader:
            yield number, cells
            number = start + reader.line_num + 1
    except csv.Error:
        raise UserError(
            f"{name}, line {number} has an unbalanced double quote. Close it, and write a quote "
            'inside a quoted cell as "".'
        ) from None


def _unquote(cell: str) -> str:
    inner = cell[1:-1]
    quoted = len(cell) > 1 and cell[0] == cell[-1] == '"' and '"' not in inner.replace('""', "")
    return inner.replace('""', '"') if quoted else cell
