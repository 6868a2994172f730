"""Whole runs, phase by phase: `python -m benchmarks.commands [CONFIG...] --json FILE`.

Each is a process of its own: the command with nothing compiled, the Python API with the cache that
this left, and the command on ten times the data for one epoch. Downloads are not timed.
"""

import argparse
import functools
import json
import os
import subprocess
import sys
import tempfile
import time
from collections import defaultdict
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

KEYS: dict[str, dict[str, Any]] = {"hatn": {"data.unlabelled": "test"}, "acan": {}}
PHASES = "start-up", "reading", "tokenising", "compiling", "steps", "evaluating", "saving"
ACCURACY = 0.8
"""On the source's dev rows."""


class Clock:
    """Gives each moment of the main thread to the innermost phase that is open."""

    def __init__(self, started: float) -> None:
        self.started, self._last, self._open = started, started, ["start-up"]
        self.seconds: dict[str, float] = defaultdict(float)

    def _settle(self) -> None:
        self.seconds[self._open[-1]] += (now := time.time()) - self._last
        self._last = now

    def timed(self, phase: str, function: Callable[..., Any]) -> Callable[..., Any]:
        @functools.wraps(function)
        def inside(*arguments: Any, **options: Any) -> Any:
            self._settle()
            self._open.append(phase)
            try:
                return function(*arguments, **options)
            finally:
                self._settle()
                self._open.pop()

        return inside

    def compiled(self, event: str, duration_secs: float, **_: Any) -> None:
        """Tracing nests, so only lowering and compiling, or loading from the cache, are counted."""
        if event.endswith(("jaxpr_to_mlir_module_duration", "backend_compile_duration")):
            self.seconds[self._open[-1]] -= duration_secs
            self.seconds["compiling"] += duration_secs


def child(started: float, way: str, name: str, keys: dict[str, Any], out: str) -> None:
    clock, reached = Clock(started), []
    import jax

    from jaxsent import api, cli
    from jaxsent.api import job, tasks
    from jaxsent.engine import driver, tracker

    jax.monitoring.register_event_duration_secs_listener(clock.compiled)
    object.__setattr__(
        tasks.CLASSIFICATION, "load", clock.timed("reading", tasks.CLASSIFICATION.load)
    )
    for phase, owner, function in (
        ("tokenising", driver, "_next_stages"),
        ("tokenising", driver, "_train_stages"),
        ("steps", driver, "_train_stack"),
        ("evaluating", driver, "_evaluate"),
        ("evaluating", job.Job, "_finish"),
        ("evaluating", tasks.CLASSIFICATION.model, "score"),
        ("saving", job.Job, "_record"),
        ("saving", driver, "_save"),
        ("saving", tracker.Tracker, "close"),
    ):
        setattr(owner, function, clock.timed(phase, getattr(owner, function)))
    evaluate = tracker.Tracker.evaluate

    def watched(self: Any, weights: Any, scores: dict[str, float]) -> None:
        reached.extend([time.time() - started] * (scores["accuracy"] >= ACCURACY))
        evaluate(self, weights, scores)

    tracker.Tracker.evaluate = watched  # type: ignore[method-assign]
    try:
        if way == "API":
            clock.timed("saving", api.fit)(name, overrides=keys, out=out, progress=False)
        else:
            clock.timed("saving", cli.main)(
                ["train", name, *(f"{k}={v}" for k, v in keys.items()), "--out", out]
            )
    finally:
        found = {"phases": clock.seconds, "seconds_to_accuracy": min(reached, default=None)}
        Path(f"{out}.json").write_text(json.dumps(found))


def _tenfold(name: str, folder: Path) -> dict[str, Any]:
    """The same reviews ten times, each time with a word of their own."""
    from jaxsent import api
    from jaxsent.data import dataset, tables

    data = dataset.load(api.resolve(name, KEYS[name]).data).training
    parts = {"train": data.train, "dev": data.dev}
    rows = {
        part: [*zip(own.texts, own.labels.tolist(), strict=True)] for part, own in parts.items()
    }
    rows["unlabelled"] = [(text, "") for text in data.target_unlabelled]
    keys: dict[str, Any] = {"train.epochs": 1, "train.min_steps": 1}
    for part, own in rows.items():
        cells = [
            [f"{text} copy{n}", label]
            for n in range(1 if part == "dev" else 10)
            for text, label in own
        ]
        keys[f"data.{part}"] = str(path := folder / f"{part}.csv")
        tables.write(tables.Table(part, ["text", "label"], cells, []), path)
    return keys


def measure(name: str, folder: Path) -> Iterator[dict[str, Any]]:
    from jaxsent import api

    large = _tenfold(name, folder)
    environment = os.environ | {"JAX_COMPILATION_CACHE_DIR": str(folder / "compiled")}
    environment["JAX_PERSISTENT_CACHE_MIN_COMPILE_TIME_SECS"] = "0.1"
    for way, cache, scale in (("CLI", "cold", 1), ("API", "warm", 1), ("CLI", "cold", 10)):
        out, keys, started = (
            folder / f"{way}{scale}",
            KEYS[name] if scale == 1 else large,
            time.time(),
        )
        call = f"from benchmarks.commands import child; child{started, way, name, keys, str(out)}"
        subprocess.run(
            [sys.executable, "-c", call], env=environment, check=True, capture_output=True
        )
        seconds, found = time.time() - started, json.loads(Path(f"{out}.json").read_bytes())
        metrics = json.loads((out / "metrics.json").read_bytes())
        drawn = sum(own["steps"] for own in metrics["stages"]) * api.resolve(name).train.batch_size
        epochs = drawn / metrics["data"]["rows"]["train"]
        found |= {"seconds": seconds, "seconds_an_epoch": found["phases"]["steps"] / epochs}
        yield {"config": name, "way": way, "cache": cache, "scale": scale, **found}


def main() -> None:
    from jaxsent.api.job import environment
    from jaxsent.files import write_json

    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("configs", nargs="*", metavar="CONFIG", help=f"Of: {', '.join(KEYS)}.")
    parser.add_argument("--json", type=Path, metavar="FILE", help="Write the results here.")
    options, rows = parser.parse_args(), []
    if unknown := set(options.configs) - set(KEYS):
        parser.error(f"{unknown.pop()} is not one of {', '.join(KEYS)}")
    for name in options.configs or KEYS:
        with tempfile.TemporaryDirectory() as folder:
            for row in measure(name, Path(folder)):
                print(row)
                rows.append(row)
    if options.json:
        write_json(options.json, {"commands": rows, **environment()})


if __name__ == "__main__":
    main()
