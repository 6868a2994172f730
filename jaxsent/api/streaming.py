"""Adding a model's fields to a file's rows, one part after another."""

import logging
import sys
import time
from collections import Counter
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

from jaxsent.data import tables
from jaxsent.data.tables import workbooks
from jaxsent.data.tables.reading import Parts
from jaxsent.engine import feeding

log = logging.getLogger(__name__)
PART_ROWS, _PROGRESS_SECONDS, _QUICK_SECONDS = 4096, 5, 3
Add = Callable[[tables.Table], list[dict[str, Any]]]


def _overlapped(parts: Parts, add: Add) -> Iterator[tuple[tables.Table, list[dict[str, Any]]]]:
    """Two threads take turns, so one part is split into words while another is on the device.

    A slow model would gain nothing, and Ctrl-C would have to wait for its threads.
    """
    rest = iter(parts)
    for part in rest:
        started, records = time.monotonic(), add(part)
        quick = time.monotonic() - started < _QUICK_SECONDS
        yield part, records
        if quick:
            break
    yield from feeding.ahead(lambda part: (part, add(part)), rest, threads=2)


def write(parts: Parts, add: Add, out: Path | None) -> int:
    """Write to `out` or to standard output, and give the number of rows written."""
    notes: Counter[str] = Counter()

    def scored() -> Iterator[tables.Table]:
        shown = time.monotonic()
        for part, records in _overlapped(parts, add):
            notes.update(record["note"] for record in records)
            yield part.with_fields(records)
            if time.monotonic() - shown > _PROGRESS_SECONDS:
                log.info("%s of %s rows.", f"{part.first + len(part.rows):,}", f"{parts.rows:,}")
                shown = time.monotonic()

    if out is None:
        tables.dump(scored(), sys.stdout.buffer, None)
    else:
        for part in parts if out.suffix.lower() == ".xlsx" else ():
            workbooks.check_fits(part)
        tables.write_all(scored(), out)
        log.info("Wrote %s rows to %s.", f"{notes.total():,}", out)
    for note in filter(None, notes):
        log.info("Rows noted '%s': %s.", note, f"{notes[note]:,}")
    return notes.total()
