"""Advances runs stage by stage, stacking those that can share a program."""

import contextlib
import logging
import time
from collections.abc import Generator, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import jax

from jaxsent.config import EngineConfig
from jaxsent.engine.grouping import stacks
from jaxsent.engine.progress import Bar
from jaxsent.engine.stack import Stack, chunk_steps, take_run
from jaxsent.engine.stage import Result, Stage
from jaxsent.engine.tracker import Tracker
from jaxsent.errors import DivergedError

log = logging.getLogger(__name__)


@dataclass(eq=False)
class Run:
    """A method's generator, and what has come of it."""

    generator: Generator[Stage, Result, Any]
    seed: int
    folder: Path | None = None
    """Where checkpoints and events go. Without it, nothing is written."""
    value: Any = None
    """What the generator returned."""
    error: DivergedError | None = None
    stages: list[dict[str, Any]] = field(default_factory=list)
    """The length, time and learning curves of each finished stage."""


def train(
    runs: Sequence[Run],
    config: EngineConfig,
    *,
    devices: Sequence[jax.Device] | None = None,
    progress: bool = False,
) -> None:
    """Take every run to its end, or to an `error` that leaves the others unharmed."""
    devices = devices or jax.devices()
    replies: dict[Run, Any] = dict.fromkeys(runs)
    while replies:
        trackers: dict[Run, Tracker] = {}
        with contextlib.ExitStack() as cleanup:
            for run, reply in replies.items():
                try:
                    stage = run.generator.send(reply)
                except StopIteration as stop:
                    run.value = stop.value
                    continue
                trackers[run] = Tracker(stage, run.seed, len(run.stages) + 1, run.folder)
                cleanup.callback(trackers[run].close)
            for members, stack in stacks(list(trackers.values()), config, devices):
                _train_stack(members, stack, config, progress)
                del stack  # Free its device memory before the next is made.
        replies = {}
        for run, tracker in trackers.items():
            run.error = tracker.error
            if tracker.error is None:
                run.stages.append(tracker.summary())
                replies[run] = tracker.result()


def _train_stack(
    trackers: list[Tracker], stack: Stack, config: EngineConfig, progress: bool
) -> None:
    stage, start = trackers[0].stage, trackers[0].record.step
    if start == 0:
        stack.initialise()
    else:
        shapes = stack.shapes()
        states = [tracker.load(shapes) for tracker in trackers]
        if trackers[0].record.done:
            return log.info("%s: already trained.", stage.name)
        log.info("%s: resuming from step %d.", stage.name, start)
        stack.restore(states)
    for tracker in trackers:
        tracker.record.capacities = stack.capacities

    schedule, clock = stage.schedule, time.monotonic()
    chunks = chunk_steps(start, schedule.steps, schedule.eval_every, config.chunk)
    with Bar(stage, start, len(trackers), progress) as bar:
        for steps, metrics in stack.advance(chunks):
            seconds, clock = time.monotonic() - clock, time.monotonic()
            for run, tracker in enumerate(trackers):
                if tracker.active:
                    own = {name: values[run] for name, values in metrics.items()}
                    tracker.observe(steps, own, seconds)
            if steps.stop % schedule.eval_every == 0 or steps.stop == schedule.steps:
                _evaluate(trackers, stack, steps.stop, config.checkpoint_seconds)
            history = trackers[0].record.history
            # A stopped run stays in the stack, unread, until the last one stops.
            done = not any(tracker.active for tracker in trackers)
            bar.update(steps.stop, history[-1]["dev"] if history else {}, done)
            if done:
                break
    for tracker in trackers:
        tracker.best = jax.device_get(tracker.best)


def _evaluate(trackers: list[Tracker], stack: Stack, step: int, checkpoint_seconds: float) -> None:
    weights, finite = stack.weights(), stack.finite()
    for run, tracker in enumerate(trackers):
        if not tracker.active:
            continue
        if not finite[run]:
            tracker.fail(f"the weights stopped being finite by step {step}")
            continue
        tracker.evaluate(step, take_run(weights, run))
        if tracker.checkpoint_due(checkpoint_seconds):
            tracker.save(take_run(stack.state, run))
