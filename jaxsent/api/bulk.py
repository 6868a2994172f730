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
from jaxsent.api.aspects import AspectModel
from jaxsent.api.model import Model
from jaxsent.data import tables
from jaxsent.data.tables.table import Columns
from jaxsent.engine import hosts
from jaxsent.errors import UserError
from jaxsent.files import write_json, write_text

log = logging.getLogger(__name__)
PART_ROWS, _JOB = 20_000, "job.json"


def expand(patterns: Sequence[str | Path], out: Path | None = None) -> list[Path]:
    """Each file once, and a pattern's in the order of their names. None of them matches `out`."""
    found: dict[Path, Path] = {}
    for pattern in (str(Path(own).expanduser()) for own in patterns):
        names = [pattern]
        if glob.escape(pattern) != pattern and not Path(pattern).exists():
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

    Every process must call this. `options` are those of the model's `predict_file`.
    """
    for file in files:
        tables.check_destination(out, file)
    stamps = hosts.locally(lambda: [identity.file_digest(file) for file in files])
    job = identity.digest([model.digest(), stamps, text, embed, options, PART_ROWS])
    hosts.check_same("its model, files or options", job)
    run_folder.check_shared(out.parent)
    folder, run_on = _parts_folder(out), model.embed_file if embed else model.predict_file
    with hosts.leading(lambda: _claim(folder, job)):
        done = hosts.each(
            lambda: _work(model, files, folder, text, lambda t: run_on(t, text, **options))
        )
        names = sorted(name for own in done for name in own)
        count = hosts.share(lambda: tables.write_all(_read(folder, names), out))
    hosts.share(lambda: shutil.rmtree(folder))
    return count


def _work(
    model: Model, files: Sequence[Path], folder: Path, text: Columns, run_on: Callable[[Any], Any]
) -> list[str]:
    """Processes take whole files if there are enough to go round, and otherwise parts of each."""
    count, own, names = jax.process_count(), jax.process_index(), []
    whole, first = len(files) >= count, model.read(files[0], text)
    for number, file in enumerate(files):
        if whole and number % count != own:
            continue
        table = model.read(file, text) if number else first
        if table.columns != first.columns and sorted(table.columns) == sorted(set(first.columns)):
            order = [*map(table.columns.index, first.columns)]
            rows = [[row[column] for column in order] for row in table.rows]
            table = replace(table, columns=first.columns, rows=rows)
        if table.columns != first.columns:
            raise UserError(
                f"{file} has other columns than {files[0]}, so they cannot share one output. "
                "Make them the same, or predict for each alone."
            )
        for block, start in enumerate(range(0, len(table.rows), PART_ROWS)):
            if whole or (number + block) % count == own:
                names.append(name := f"{number:08}-{block:08}.json")
                if not (folder / name).is_file():
                    stop = min(start + PART_ROWS, len(table.rows))
                    found = run_on(table.take(range(start, stop)))
                    for row in found.rows if isinstance(model, AspectModel) else ():
                        row[len(table.columns)] += start  # The field `row`.
                    write_text(folder / name, json.dumps(vars(found)))
                    log.info("%s: %s of %s rows.", file, f"{stop:,}", f"{len(table.rows):,}")
    return names


def _read(folder: Path, names: list[str]) -> Iterator[tables.Table]:
    return (tables.Table(**json.loads((folder / name).read_bytes())) for name in names)
