"""Resolving a config, and training one model."""

import logging
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

from jaxsent import engine, methods
from jaxsent.api import remote, run_folder, tasks
from jaxsent.api.job import Job, finished
from jaxsent.api.model import Model
from jaxsent.config import Config, loading
from jaxsent.data.aspects.dataset import adapts
from jaxsent.errors import UserError

log = logging.getLogger(__name__)
Texts = Iterable[str | None] | str | Path


def read(config: str | Path) -> loading.Values:
    """The settings of a shipped config, a YAML file, or an installed method at its defaults."""
    files = loading.layers(config, methods.METHODS.entries)
    if any(layer.sweep for layer in files):
        raise UserError(
            f"{config} is a sweep file, not one run's config. Give it to `jaxsent sweep`."
        )
    return loading.merge(files)


def method_of(values: loading.Values) -> methods.Method:
    return methods.get(str(values.get("method", Config.method)))


def build(values: loading.Values) -> Config:
    method = method_of(values)
    config = loading.build(method.config, values)
    method.plugins(config)  # A misspelt name fails here.
    tasks.of(config).check(config.data)
    method.check(config)
    return config


def resolve(config: str | Path, overrides: Mapping[str, Any] | None = None) -> Config:
    """A config with `overrides`, checked against its method's keys."""
    return build(read(config) | loading.flatten(overrides or {}))


def fit(
    config: str | Path = "hatn",
    *,
    train: Texts | None = None,
    labels: Iterable[Any] | None = None,
    aspects: Iterable[Any] | None = None,
    unlabelled: Texts | None = None,
    target_labelled: Texts | None = None,
    target_labels: Iterable[Any] | None = None,
    dev: Texts | None = None,
    dev_labels: Iterable[Any] | None = None,
    dev_aspects: Iterable[Any] | None = None,
    test: Texts | None = None,
    test_labels: Iterable[Any] | None = None,
    test_aspects: Iterable[Any] | None = None,
    overrides: Mapping[str, Any] | None = None,
    out: str | Path | None = None,
    progress: bool = True,
) -> Model:
    """Train a model.

    `config` is a shipped config's name or a YAML file, and `overrides` sets its keys, as in
    `{"seed": 1, "model.vectors": None}`. Each split is a list of texts, or the path of a file.
    `target_labelled` is a few texts of the target, whose labels are `target_labels`.
    An aspect config also takes each listed text's aspect: a name, or a (start, end) pair.

    With `out`, the run is kept in that folder, which may be a gs:// one, and repeating the call
    resumes it. "{id}" in the folder's name stands for the run's identity. Without `out`, no run is
    written.
    """
    values, listed = read(config) | loading.flatten(overrides or {}), {}
    task = tasks.of(defaults := method_of(values).config())
    splits: dict[str, tuple[Any, Any, Any]] = {
        "train": (train, labels, aspects),
        "dev": (dev, dev_labels, dev_aspects),
        "test": (test, test_labels, test_aspects),
        "unlabelled": (unlabelled, None, None),
        "target_labelled": (target_labelled, target_labels, None),
    }
    for name, (texts, own_labels, own_aspects) in splits.items():
        in_memory = texts is not None and not isinstance(texts, str | Path)
        unpaired = (own_labels is not None or own_aspects is not None) > in_memory
        unpaired |= in_memory and own_labels is None and task.labelled
        taken = task is tasks.CLASSIFICATION or (name == "unlabelled" and adapts(defaults.data))
        if name.endswith("labelled") and in_memory and not taken:
            raise UserError(f"{name}= is for cross-domain methods. Leave it out.")
        if name != "unlabelled" and unpaired:
            argument = "labels" if name == "train" else f"{name.partition('_')[0]}_labels"
            raise UserError(
                f"{name}= is a list of texts that goes with {argument}=, or a path alone."
            )
        if texts is not None:
            values[f"data.{name}"] = None if in_memory else str(texts)
        if in_memory:
            listed[name] = texts, own_labels, own_aspects
    settings = build(values)
    given = {name: task.from_lists(name, *parts) for name, parts in listed.items()}
    job = Job(settings, engine.hosts.locally(lambda: task.load(settings.data, given)))
    engine.use_compilation_cache()
    if out is None:
        return _train(job, None, progress)

    place = str(out).replace("{id}", job.id)
    with run_folder.working(place) as folder, job.claim(folder):
        if metrics := finished(folder):
            log.info("%s holds this run, already finished.", place)
            model = tasks.load(place)
            model.metrics = metrics
        else:
            model = _train(job, folder, progress)
    model.folder = remote.path(place)
    return model


def _train(job: Job, folder: Path | None, progress: bool) -> Model:
    run = job.start(folder)
    engine.train([run], job.config.engine, progress=progress)
    if run.error:
        raise run.error
    return run.value
