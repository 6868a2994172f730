"""How fast a config trains and predicts on the devices at hand."""

import itertools
import logging
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import jax

from jaxsent import engine
from jaxsent.api import tasks
from jaxsent.api.job import Job, environment
from jaxsent.api.training import resolve
from jaxsent.config import Config
from jaxsent.engine import measuring
from jaxsent.errors import UserError
from jaxsent.methods import Trained

log = logging.getLogger(__name__)
_LONGEST, _MOST_RUNS = 600, 1024


def benchmark(
    config: str | Path,
    overrides: Mapping[str, Any] | None = None,
    *,
    seconds: float = 5,
    runs: int = 1,
) -> dict[str, Any]:
    """Time each stage for about `seconds`, and then prediction. No run is written.

    `runs` seeds train together, as in a sweep. Each stage starts from the few steps that were
    timed of the one before, so the model that predicts is hardly trained.
    """
    if not (0 < seconds <= _LONGEST and 1 <= runs <= _MOST_RUNS):
        raise UserError(f"Give up to {_LONGEST} seconds, and from 1 to {_MOST_RUNS:,} runs.")
    settings = resolve(config, overrides)
    task = tasks.of(settings)
    job = Job(settings, engine.hosts.locally(lambda: task.load(settings.data)))
    engine.use_compilation_cache()
    trained: Any = job.method.train(settings, job.data.training)
    stages, result = [], None
    while not isinstance(trained, Trained):
        try:
            timing, result = _stage(trained.send(result), settings, seconds, runs)
            stages.append(timing)
        except StopIteration as stop:
            trained = stop.value
    log.info("Timing prediction.")
    model, calls = job.model(trained), itertools.count()
    meter = measuring.Meter(lambda: model.rehearse(job.data.training.dev, next(calls)))
    timing = meter.measure(seconds)
    timing["rows_per_second"] = timing.pop("steps_per_second")
    return {"stages": stages, "prediction": timing, "runs": runs, **environment()}


def _stage(
    stage: engine.Stage, config: Config, seconds: float, runs: int
) -> tuple[dict[str, Any], engine.Result]:
    log.info("Timing the stage %s.", stage.name)
    seeds, chunk = [(stage, config.seed + n) for n in range(runs)], config.engine.chunk
    stack = next(measuring.started(seeds, config.engine, jax.devices()))
    training, together = measuring.endless(stack, chunk), len(stack.runs) - stack.spare
    timing = measuring.Meter(lambda: together * next(training)).measure(seconds)
    rate, used = timing["steps_per_second"], measuring.costs(stack, chunk)
    limit = measuring.matrix_limit(engine.compute_dtype(config.engine)) * stack.mesh.size
    timing |= used | {
        "rows_per_second": rate * measuring.rows(stage),
        "share_of_limit": rate * used["flops"] / limit,
        "stage_seconds": runs * stage.schedule.steps / rate,
    }
    weights = stack.take(stack.weights(), 0)
    return {"name": stage.name} | timing, engine.Result(
        jax.device_get(weights), 0, stage.score(weights)
    )
