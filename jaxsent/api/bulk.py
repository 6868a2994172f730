"""Predicting for many files, on one host or several, in parts that outlive a killed command."""

import glob
import json
import logging
import shutil
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import jax

from jaxsent.api import identity, run_folder
from jaxsent.api.model import Model
from jaxsent.data import tables
from jaxsent.data.tables.opening import STDIN
from jaxsent.data.tables.table import Columns
from jaxsent.engine import hosts
from jaxsent.errors import UserError
from jaxsent.files import split_sheet, write_json, write_text

log = logging.getLogger(__name__)
PART_ROWS, _JOB, _FORMAT = 20_000, "job.json", 2


def expand(patterns: Sequence[str | Path], out: Path | None = None) -> list[Path]:
    """Each file once, and a pattern's in the order of their names. None of them matches `out`."""
    found: dict[Path, Path] = {}
    for pattern in (str(Path(own).expanduser()) for own in patterns):
        names = [pattern]
        if glob.escape(pattern) != pattern and not split_sheet(pattern)[0].exists():
            names = sorted(glob.glob(pattern, recursive=True))  # noqa: PTH207
            ours = (out.resolve(), _parts_folder(out.resolve())) if out else ()
            paths = (Path(name).resolve() for name in names)
            kept = [p.is_file() and p not in ours and p.parent not in ours for p in paths]
            if not (names := [name for name, keep in zip(names, kept, strict=True) if keep]):
                raise UserError(f"No file matches {pattern}. Check the pattern.")
        for name in names:
            found.setdefault(Path(name).resolve(), Path(name))
    return list(found.values())


def _parts_folder(out: Path) -> Path:
    return out.with_name(f".{out.name}.parts")


def _claim(folder: Path, job: str) -> Any:
    """Parts of another model's, or of other inputs, are of no use, and are dropped."""
    lock = run_folder.lock(folder)
    if not ((folder / _JOB).is_file() and json.loads((folder / _JOB).read_bytes()) == job):
        for part in folder.glob("*.json"):
            part.unlink()
        write_json(folder / _JOB, job)
    return lock


def predict(
    model: Model,
    files: Sequence[Path],
    out: Path,
    text: Columns = None,
    *,
    embed: bool = False,
    **options: Any,
) -> int:
    """Write the rows of all `files` to `out`, in order, and say how many there are.

    Every process must call this. `options` are those of the model's `predict_rows`.
    """
    for file in files:
        if str(file) == STDIN:
            raise UserError("Standard input goes alone, on one host. Save it as a file.")
        tables.check_destination(out, file)
    stamps = hosts.locally(lambda: [_stamp(file) for file in files])
    job = identity.digest([model.digest(), stamps, text, embed, options, PART_ROWS, _FORMAT])
    hosts.check_same("its model, files or options", job)
    run_folder.check_shared(out.parent)
    folder, add = _parts_folder(out), model.embed_rows if embed else model.predict_rows
    with hosts.leading(lambda: _claim(folder, job)):
        hosts.each(lambda: _work(model, files, folder, text, lambda t: add(t, text, **options)))
        count = hosts.share(lambda: _join(model, files, folder, text, out))
    hosts.share(lambda: shutil.rmtree(folder))
    return count


def _stamp(file: Path) -> tuple[str, str | None]:
    path, sheet = split_sheet(file)
    return identity.file_digest(path), sheet


def _parts(
    model: Model, files: Sequence[Path], text: Columns, wanted: Callable[[int], bool]
) -> Iterator[tuple[int, int, tables.Table]]:
    """The parts of the `wanted` files, numbered, with their columns in the first's order."""
    columns: list[str] = []
    for number, file in enumerate(files):
        if number and not wanted(number):
            continue
        with model.scan(file, text, PART_ROWS) as parts:
            own = parts.header.columns
            if own != (columns := columns or own) and sorted(own) != sorted(set(columns)):
                raise UserError(
                    f"{file} has other columns than {files[0]}, so they cannot share one output. "
                    "Make them the same, or predict for each alone."
                )
            order = range(len(own)) if own == columns else [*map(own.index, columns)]
            for block, part in enumerate(parts if wanted(number) else ()):
                rows = [[row[column] for column in order] for row in part.rows]
                yield number, block, replace(part, columns=columns, rows=rows)


def _place(folder: Path, number: int, block: int) -> Path:
    return folder / f"{number:08}-{block:08}.json"


def _work(
    model: Model, files: Sequence[Path], folder: Path, text: Columns, add: Callable[[Any], Any]
) -> None:
    """Processes take whole files if there are enough to go round, and otherwise parts of each."""
    count, own = jax.process_count(), jax.process_index()
    whole = len(files) >= count
    for number, block, part in _parts(model, files, text, lambda n: not whole or n % count == own):
        place = _place(folder, number, block)
        if (whole or (number + block) % count == own) and not place.is_file():
            write_text(place, json.dumps(add(part)))
            log.info("%s: %s rows.", files[number], f"{part.first + len(part.rows):,}")


def _join(model: Model, files: Sequence[Path], folder: Path, text: Columns, out: Path) -> int:
    """The parts on disk hold only the new fields, so the rows' own cells keep their types."""
    sizes = []

    def joined() -> Iterator[tables.Table]:
        for number, block, part in _parts(model, files, text, lambda _: True):
            sizes.append(len(records := json.loads(_place(folder, number, block).read_bytes())))
            yield part.with_fields(records)

    tables.write_all(joined(), out)
    return sum(sizes)
