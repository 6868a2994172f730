"""From a config to a trained model and its run folder."""

import json
import logging
import os
import platform
import shutil
import time
from collections.abc import Iterable, Mapping
from importlib import metadata
from pathlib import Path
from typing import Any

import jax

from jaxsent import __version__, engine, methods, report
from jaxsent.api import identity, run_folder, storage
from jaxsent.api.model import Model, load, score
from jaxsent.config import Config, loading
from jaxsent.data import dataset, examples
from jaxsent.errors import UserError
from jaxsent.files import write_json

log = logging.getLogger(__name__)
Texts = Iterable[str | None] | str | Path


def resolve(config: str | Path, overrides: Mapping[str, Any] | None = None) -> Config:
    """A shipped config or a YAML file with `overrides`, checked against its method's keys."""
    values = loading.read(config) | loading.flatten(overrides or {})
    return loading.build(methods.get(values.get("method", Config.method)).config, values)


def fit(
    config: str | Path = "hatn",
    *,
    train: Texts | None = None,
    labels: Iterable[Any] | None = None,
    unlabelled: Texts | None = None,
    dev: Texts | None = None,
    dev_labels: Iterable[Any] | None = None,
    test: Texts | None = None,
    test_labels: Iterable[Any] | None = None,
    overrides: Mapping[str, Any] | None = None,
    out: str | Path | None = None,
    progress: bool = True,
) -> Model:
    """Train a model.

    `config` is a shipped config's name or a YAML file, and `overrides` sets its keys, as in
    `{"seed": 1, "model.vectors": None}`. Each split is a list of texts, or the path of a file.

    With `out`, the run is kept in that folder, and repeating the call resumes it. "{id}" in the
    folder's name stands for the run's identity. Without `out`, no run is written.
    """
    values, given = dict(overrides or {}), {}
    splits = {"train": (train, labels), "dev": (dev, dev_labels), "test": (test, test_labels)}
    for name, (texts, own_labels) in (splits | {"unlabelled": (unlabelled, None)}).items():
        in_memory = texts is not None and not isinstance(texts, str | Path)
        if name in splits and in_memory != (own_labels is not None):
            argument = "labels" if name == "train" else f"{name}_labels"
            raise UserError(
                f"{name}= is a list of texts that goes with {argument}=, or a path alone."
            )
        if texts is not None:
            values[f"data.{name}"] = None if in_memory else texts
        if texts is not None and in_memory:
            given[name] = examples.from_lists(name, texts, own_labels)  # type: ignore[arg-type]
    settings = resolve(config, values)
    method, data = methods.get(settings.method), dataset.load(settings.data, given)
    if method.binary_only and len(classes := data.training.classes) > 2:
        raise UserError(
            f"The method {settings.method} takes two classes, and the data have {len(classes)}: "
            f"{', '.join(map(str, classes[:10]))}. Merge or remove some, or use hatn."
        )
    engine.use_compilation_cache()
    if out is None:
        return _train(settings, method, data, None, progress)

    run = identity.identify(settings, method, data)
    folder = Path(str(out).replace("{id}", identity.digest(run)[:8])).expanduser()
    with run_folder.claim(folder, run, loading.to_yaml(settings)):
        if (folder / report.METRICS).is_file() and (folder / "model").is_dir():
            log.info("%s holds this run, already finished.", folder)
            model = load(folder)
            model.metrics = json.loads((folder / report.METRICS).read_bytes())
        else:
            model = _train(settings, method, data, folder, progress)
    model.folder = folder
    return model


def _train(
    config: Config,
    method: methods.Method,
    data: dataset.Dataset,
    folder: Path | None,
    progress: bool,
) -> Model:
    started = time.monotonic()
    rows = ", ".join(
        f"{n:,} {part.replace('_', ' ')}" for part, n in data.summary["rows"].items() if n
    )
    log.info("%s, %s: %s.", config.method, data.summary["protocol"], rows)
    run = engine.Run(method.train(config, data.training), config.seed, folder)
    engine.train([run], config.engine, progress=progress)
    if run.error:
        raise run.error
    trained: methods.Trained = run.value

    portable = loading.to_values(config) | {k: path.name for k, path in loading.local_paths(config)}
    model = Model(storage.Stored(portable, data.training.classes, trained.saved))
    model.metrics = {
        "dev": score(model, data.training.dev),
        **({"test": score(model, data.test)} if data.test else {}),
        "method": {"name": config.method, "highlights": trained.highlights, **trained.summary},
        "data": data.summary,
        "seed": config.seed,
        "seconds": round(time.monotonic() - started, 1),
        **environment(),
        "stages": run.stages,
    }
    if folder:
        # The metrics go last, and mark the run as finished. A model without them is a leftover.
        shutil.rmtree(folder / "model", ignore_errors=True)
        model.save(folder / "model")
        write_json(folder / report.SECTIONS, trained.sections)
        report.write(folder, model.metrics)
        write_json(folder / report.METRICS, model.metrics)
    return model


def environment() -> dict[str, Any]:
    packages = ("jax", "jaxlib", "flax", "optax", "orbax-checkpoint", "numpy")
    versions = {"jaxsent": __version__, "python": platform.python_version()}
    return {
        "versions": versions | {name: metadata.version(name) for name in packages},
        "hardware": {
            "device": jax.devices()[0].device_kind,
            "devices": jax.device_count(),
            "machine": platform.machine(),
            "cpu_cores": os.cpu_count(),
        },
    }
