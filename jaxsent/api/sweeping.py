"""Training the runs of a sweep, and writing its tables."""

import contextlib
import functools
import itertools
import json
import logging
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import jax

from jaxsent import engine
from jaxsent.api import remote, run_folder, tasks
from jaxsent.api.job import Job, finished
from jaxsent.api.sweep_plan import Cell, plan
from jaxsent.config import loading
from jaxsent.data import dataset, tables
from jaxsent.engine import hosts
from jaxsent.errors import UserError
from jaxsent.files import atomic, write_json, write_text
from jaxsent.metrics import comparison
from jaxsent.report import sweep_tables

log = logging.getLogger(__name__)
_MARKER, _FAILURE = "sweep.json", "diverged.txt"
# A wave's runs are all in host memory at once.
_WAVE_ON_A_CPU, _WAVE_ON_AN_ACCELERATOR = 8, 64


class Sweep(NamedTuple):
    rows: list[dict[str, Any]]
    """The rows of `results.csv`."""
    table: str
    """The text of `table.md`."""
    folder: Path


def sweep(
    config: str | Path,
    grid: Mapping[str, Sequence[Any]] | None = None,
    *,
    out: str | Path,
    overrides: Mapping[str, Any] | None = None,
    pairs: str | Sequence[str] | None = None,
    variants: Sequence[str] | None = None,
    compare: str | None = None,
    metric: str | Sequence[str] | None = None,
    progress: bool = True,
) -> Sweep:
    """Train every run of a grid that `out` does not hold yet, and tabulate them all.

    `config` is a config or a sweep file. `grid` gives keys a list of values each, and `overrides`
    one. `pairs` is "all" or a list such as `["books:dvd"]`. `variants` picks among the file's, or
    names configs. `compare` is the variant that the others are set against. `metric` names the
    table's score, or several.
    """
    cells = plan(
        config,
        grid,
        overrides=overrides,
        pairs=pairs,
        variants=variants,
        compare=compare,
        metric=metric,
    )
    engine.use_compilation_cache()
    name = Path(config).stem
    with run_folder.working(out) as folder, hosts.leading(lambda: _claim(folder, name)):
        places: list[Path] = []
        for wave in _waves(cells, folder, places):
            _train(wave, progress)
            log.info("%d of %d runs have ended.", len(places), len(cells))
        keys = list(dict.fromkeys(key for cell in cells for key in cell.grid))
        rows = [_row(cell, place, keys) for cell, place in zip(cells, places, strict=True)]
        table = hosts.share(lambda: _tabulate(rows, cells[0].metrics, folder))
        return Sweep(rows, table, remote.path(out))


@contextlib.contextmanager
def _claim(folder: Path, name: str) -> Iterator[None]:
    """Runs have locks of their own, so several commands can fill different cells of one folder."""
    new, marker = not folder.exists(), {"jaxsent_sweep": name}
    drafts = f".{_MARKER}."
    if new or (folder.is_dir() and all(p.name.startswith(drafts) for p in folder.iterdir())):
        write_json(folder / _MARKER, marker)
    try:
        held = json.loads((folder / _MARKER).read_bytes())["jaxsent_sweep"]
    except (OSError, ValueError, KeyError, TypeError):
        raise UserError(
            f"{folder} exists and is not a jaxsent sweep. Choose another --out."
        ) from None
    if held != name:
        raise UserError(f"{folder} holds a sweep of {held}, not of {name}. Choose another --out.")
    try:
        yield
    finally:
        # A sweep that failed before it trained must not block the corrected command.
        if [path.name for path in folder.iterdir()] == [_MARKER]:
            (folder / _MARKER).unlink()
            if new:
                folder.rmdir()


def _waves(cells: list[Cell], folder: Path, places: list[Path]) -> Iterator[dict[Path, Job]]:
    """The runs that are left, a few at a time. Each cell's run folder is added to `places`."""
    on_cpu = jax.devices()[0].platform == "cpu"
    size = max(_WAVE_ON_A_CPU if on_cpu else _WAVE_ON_AN_ACCELERATOR, jax.device_count())
    # A run is known by its identity, since a wider grid would give it another name.
    held = hosts.share(lambda: [path.name for path in folder.iterdir() if path.is_dir()])
    known = {name.rpartition("-")[2]: folder / name for name in held}
    loaded: dict[str, dataset.Dataset] = {}
    wave: dict[Path, Job] = {}
    for number, cell in enumerate(cells):
        if cell.pair != cells[number - 1].pair:
            loaded.clear()
        if (source := repr(cell.config.data)) not in loaded:
            loaded[source] = hosts.locally(
                functools.partial(tasks.of(cell.config).load, cell.config.data)
            )
        job = Job(cell.config, loaded[source])
        places.append(place := known.setdefault(job.id, folder / f"{cell.name}-{job.id}"))
        if not (finished(place) or hosts.share((place / _FAILURE).is_file)):
            wave[place] = job
        if len(wave) >= max(size, cell.config.engine.stack or 0):
            yield wave
            wave = {}
    if wave:
        yield wave


def _train(wave: dict[Path, Job], progress: bool) -> None:
    for settings in dict.fromkeys(job.config.engine for job in wave.values()):
        jobs = {place: job for place, job in wave.items() if job.config.engine == settings}
        with contextlib.ExitStack() as held:
            for place, job in jobs.items():
                held.enter_context(job.claim(place))
            runs = {place: job.start(place) for place, job in jobs.items() if not finished(place)}
            engine.train(list(runs.values()), settings, progress=progress)
            for place, run in runs.items():
                if run.error and hosts.leads():
                    log.warning("%s: %s", place.name, run.error)
                    write_text(place / _FAILURE, f"{run.error}\n")


def _row(cell: Cell, place: Path, keys: list[str]) -> dict[str, Any]:
    metrics, values = finished(place) or {}, loading.to_values(cell.config)
    data = metrics.get("data", {})
    row = {"pair": cell.pair, "variant": cell.variant, "seed": cell.config.seed}
    row |= {"data.fold": cell.config.data.fold} | {key: values.get(key) for key in keys}
    row |= {"status": "finished" if metrics else "failed"}
    for split, name in itertools.product(("test", "dev"), (*tasks.of(cell.config).metrics, "rows")):
        value = metrics.get(split, {}).get(name)
        row[f"{split}_{name}"] = None if value is None else round(value, 6)
    vectors = values.get("model.vectors", "") or ("random" if "model.vectors" in values else None)
    vectors = None if values.get("model.encoder") else vectors
    local = dict(loading.local_paths(cell.config)).get("model.vectors")
    return row | {
        "data": None if cell.config.data.train else cell.config.data.name,
        "protocol": data.get("protocol"),
        "vectors": local.name if local else vectors,
        "compared_with": cell.compared_with,
        "device": metrics.get("hardware", {}).get("device"),
        "seconds": metrics.get("seconds"),
        "run": place.name,
    }


def _tabulate(rows: list[dict[str, Any]], metrics: Sequence[str], folder: Path) -> str:
    cells = [list(row.values()) for row in rows]
    tables.write(tables.Table("results", list(rows[0]), cells, []), folder / "results.csv")
    summaries = [comparison.summarise(rows, metric) for metric in metrics]
    write_text(folder / "table.md", text := sweep_tables.markdown(*summaries))
    write_text(folder / "table.tex", sweep_tables.latex(*summaries))
    with atomic(folder / "plot.svg") as draft:
        draft.write_bytes(sweep_tables.plot(summaries[0]))
    return text
