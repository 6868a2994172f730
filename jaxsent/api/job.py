"""One run, from its config and data to a model and a run folder."""

import functools
import json
import logging
import os
import platform
import shutil
import time
from collections.abc import Generator
from contextlib import AbstractContextManager
from importlib import metadata
from pathlib import Path
from typing import Any

import jax

from jaxsent import __version__, engine, methods, report
from jaxsent.api import identity, run_folder, tasks
from jaxsent.api.classifying import ClassifierModel
from jaxsent.api.model import Model
from jaxsent.config import Config, loading
from jaxsent.data.dataset import Dataset
from jaxsent.engine import hosts
from jaxsent.errors import UserError
from jaxsent.files import write_json
from jaxsent.methods import storage

log = logging.getLogger(__name__)


def finished(folder: Path) -> dict[str, Any] | None:
    """The metrics of the run in `folder`, if it has ended. Every process must ask."""
    return hosts.share(lambda: _metrics(folder))


def _metrics(folder: Path) -> dict[str, Any] | None:
    if not ((folder / report.METRICS).is_file() and (folder / "model").is_dir()):
        return None
    try:
        return json.loads((folder / report.METRICS).read_bytes())
    except ValueError:
        return None  # The run's checkpoints make them again.


class Job:
    def __init__(self, config: Config, data: Dataset) -> None:
        self.config, self.data, self.method = config, data, methods.get(config.method)
        if self.method.binary_only and len(classes := data.training.classes) > 2:
            raise UserError(
                f"The method {config.method} takes two classes, and the data have {len(classes)}: "
                f"{', '.join(map(str, classes[:10]))}. Merge or remove some, or use hatn."
            )
        if getattr(data.training, "streamed", None) and not self.method.streams:
            raise UserError(
                f"The method {config.method} needs all of its rows in memory. Raise "
                "data.in_memory, or use hatn or acan, which stream them."
            )
        if getattr(data.training, "target_labelled", None) and not self.method.target_labels:
            raise UserError(
                f"The method {config.method} has no use for data.target_labelled; only classify "
                "has. Use that, or add those rows to data.train."
            )
        if jax.process_count() > 1:
            hosts.check_same("its settings, data or code", [self.id, repr(config.engine)])

    @functools.cached_property
    def identity(self) -> dict[str, Any]:
        return identity.identify(self.config, self.method, self.data)

    @property
    def id(self) -> str:
        return identity.digest(self.identity)[:8]

    def claim(self, folder: Path) -> AbstractContextManager[None]:
        config = loading.to_yaml(self.config)
        return hosts.leading(lambda: run_folder.claim(folder, self.identity, config))

    def start(self, folder: Path | None) -> engine.Run:
        """A run for the engine. As it ends it fills `folder`, and its value is the `Model`."""

        def whole() -> Generator[engine.Stage, engine.Result, Model]:
            summary, away = self.data.summary, 0.0
            rows = (f"{n:,} {part.replace('_', ' ')}" for part, n in summary["rows"].items() if n)
            task = " to ".join(filter(None, (summary["source"], summary["target"])))
            log.info(
                "%s, %s, %s: %s.", self.config.method, task, summary["protocol"], ", ".join(rows)
            )
            started = time.monotonic()
            training = self.method.train(self.config, self.data.training)
            result: Any = None
            while not isinstance(training, methods.Trained):
                try:
                    stage = training.send(result)
                except StopIteration as stop:
                    training = stop.value
                    continue
                # While it waits here, the engine may be training other runs.
                left = time.monotonic()
                result = yield stage
                away += time.monotonic() - left - run.stages[-1]["seconds"]
            return self._finish(training, run.stages, started + away, folder)

        run = engine.Run(whole(), self.config.seed, folder)
        return run

    def model(self, trained: methods.Trained) -> Model:
        names = {key: path.absolute().name for key, path in loading.local_paths(self.config)}
        portable = loading.to_values(self.config) | names
        return tasks.model_of(storage.Stored(portable, self.data.training.classes, trained.saved))

    def _finish(
        self, trained: methods.Trained, stages: list[Any], started: float, folder: Path | None
    ) -> Model:
        model = self.model(trained)
        model.calibrate(self.data.training.dev, hosts.share)
        model.metrics = hosts.share(lambda: self._record(model, trained, stages, started, folder))
        return model

    def _record(
        self,
        model: Model,
        trained: methods.Trained,
        stages: list[Any],
        started: float,
        folder: Path | None,
    ) -> dict[str, Any]:
        config, data = self.config, self.data
        metrics = {
            "dev": model.score(data.training.dev),
            **({"test": model.score(data.test)} if data.test else {}),
            "method": {"name": config.method, "highlights": trained.highlights, **trained.summary},
            "data": data.summary,
            "seed": config.seed,
            "seconds": round(time.monotonic() - started, 1),
            **environment(),
            "stages": stages,
        }
        if folder:
            # The metrics go last, and mark the run as finished. A model without them is a leftover.
            shutil.rmtree(folder / "model", ignore_errors=True)
            model.save(folder / "model")
            sections = trained.sections(data.test)
            if data.rated and isinstance(model, ClassifierModel):
                sections = [*sections, model.contradictions(data.rated)]
            write_json(folder / report.SECTIONS, sections)
            report.write([folder], metrics=metrics)
            write_json(folder / report.METRICS, metrics)
            engine.prune(folder)
        return metrics


def environment() -> dict[str, Any]:
    packages = ("jax", "jaxlib", "flax", "optax", "orbax-checkpoint", "numpy")
    versions = {"jaxsent": __version__, "python": platform.python_version()}
    return {
        "versions": versions | {name: metadata.version(name) for name in packages},
        "hardware": {
            "device": jax.devices()[0].device_kind,
            "devices": jax.device_count(),
            "processes": jax.process_count(),
            "machine": platform.machine(),
            "cpu_cores": os.cpu_count(),
        },
    }
