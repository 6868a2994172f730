"""Advances runs stage by stage, stacking those that can share a program."""

import contextlib
import itertools
import logging
import time
from collections.abc import Generator, Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import jax

from jaxsent.config import EngineConfig
from jaxsent.engine import hosts, stopping
from jaxsent.engine.grouping import stacks
from jaxsent.engine.progress import Bar
from jaxsent.engine.stack import Stack, chunk_steps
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
    """Take every run to its end, or to an `error` that leaves the others unharmed.

    On SIGTERM or Ctrl-C, runs that have a folder are saved before the signal takes effect.
    """
    replies: dict[Run, Any] = dict.fromkeys(runs)
    with contextlib.closing(stopping.Request(any(run.folder for run in runs))) as request:
        while replies:
            # Nothing is unsaved between stages, but a host that left alone would break the others.
            if jax.process_count() > 1:
                request.defer()
            else:
                request.close()
            stages = _next_stages(replies)
            request.defer()
            trackers = _train_stages(stages, config, devices or jax.devices(), progress, request)
            if number := max(hosts.gather(request.signal)):
                log.info("Stopped, with everything saved. Repeat the command to go on.")
                stopping.leave(number)
            replies = {}
            for run, tracker in trackers.items():
                run.error = tracker.error
                if tracker.error is None:
                    run.stages.append(tracker.summary())
                    replies[run] = tracker.result()


def _next_stages(replies: dict[Run, Any]) -> dict[Run, Stage]:
    stages = {}
    for run, reply in replies.items():
        try:
            stages[run] = run.generator.send(reply)
        except StopIteration as stop:
            run.value = stop.value
    # Hosts whose own work between stages came out differently would otherwise hang.
    hosts.check_same("the rows of a stage", [_outline(stage) for stage in stages.values()])
    return stages


def _train_stages(
    stages: dict[Run, Stage],
    config: EngineConfig,
    devices: Sequence[jax.Device],
    progress: bool,
    request: stopping.Request,
) -> dict[Run, Tracker]:
    trackers = {}
    with contextlib.ExitStack() as cleanup:
        for run, stage in stages.items():
            trackers[run] = Tracker(stage, run.seed, len(run.stages) + 1, run.folder)
            cleanup.callback(trackers[run].close)
        for members, stack in stacks(list(trackers.values()), config, devices):
            if _train_stack(members, stack, config, progress and hosts.leads(), request):
                break
            del stack  # Free its device memory before the next is made.
    return trackers


def _outline(stage: Stage) -> list[Any]:
    return [stage.name, stage.schedule.steps, [stream.size for stream in stage.streams.values()]]


def _train_stack(
    trackers: list[Tracker],
    stack: Stack,
    config: EngineConfig,
    progress: bool,
    request: stopping.Request,
) -> bool:
    """Says whether any host asked to stop."""
    stage, start = trackers[0].stage, trackers[0].record.step
    if start == 0:
        stack.initialise()
    else:
        shapes = stack.shapes()
        states = [tracker.load(shapes) for tracker in trackers]
        if trackers[0].record.done:
            log.info("%s: already trained.", stage.name)
            return False
        log.info("%s: resuming from step %d.", stage.name, start)
        stack.restore(states)
    for tracker in trackers:
        tracker.record.capacities, tracker.record.shards = stack.capacities, stack.shards

    schedule, clock = stage.schedule, time.monotonic()
    chunks = chunk_steps(start, schedule.steps, schedule.eval_every, config.chunk)
    with Bar(stage, start, len(trackers), progress) as bar:
        for steps, metrics in _profiled(stack.advance(chunks), config.profile):
            seconds, clock = time.monotonic() - clock, time.monotonic()
            active = {run: tracker for run, tracker in enumerate(trackers) if tracker.active}
            for run, tracker in active.items():
                tracker.observe(steps, {name: own[run] for name, own in metrics.items()}, seconds)
            if steps.stop % schedule.eval_every == 0 or steps.stop == schedule.steps:
                _evaluate(active, stack)
            due = any(own.checkpoint_due(config.checkpoint_seconds) for own in active.values())
            stop, due = map(any, zip(*hosts.gather([request.signal, due]), strict=True))
            _save(
                {r: t for r, t in active.items() if t.saves and (stop or due or t.record.done)},
                stack,
            )
            history = trackers[0].record.history
            # A stopped run stays in the stack, unread, until the last one stops.
            done = not any(tracker.active for tracker in trackers)
            bar.update(steps.stop, history[-1]["dev"] if history else {}, done)
            if done or stop:
                break
    for tracker in trackers:
        tracker.best = jax.device_get(tracker.best)
    return stop


def _profiled(chunks: Iterator[Any], folder: str | None) -> Iterator[Any]:
    """Trace the second chunk, since the first compiles."""
    yield next(chunks)
    if folder:
        with jax.profiler.trace(Path(folder).expanduser()):
            second = list(itertools.islice(chunks, 1))
        yield from second
    yield from chunks


def _sound(trackers: dict[int, Tracker], stack: Stack) -> dict[int, Tracker]:
    """Those that have not failed, after failing any whose state is not finite."""
    finite = stack.finite() if trackers else ()
    for run, tracker in trackers.items():
        if tracker.error is None and not finite[run]:
            tracker.fail(f"the weights stopped being finite by step {tracker.record.step}")
    return {run: tracker for run, tracker in trackers.items() if tracker.error is None}


def _evaluate(trackers: dict[int, Tracker], stack: Stack) -> None:
    """Hosts take the runs in turn, so each score is computed once and is the same everywhere."""
    trackers, every, count = _sound(trackers, stack), stack.weights(), jax.process_count()
    weights = {run: stack.take(every, run) for run in trackers}
    own = [
        (
            run,
            {name: float(value) for name, value in trackers[run].stage.score(weights[run]).items()},
        )
        for run in list(trackers)[jax.process_index() :: count]
    ]
    for run, scores in itertools.chain(*hosts.gather(own)):
        trackers[run].evaluate(weights[run], scores)


def _save(trackers: dict[int, Tracker], stack: Stack) -> None:
    for run, tracker in _sound(trackers, stack).items():
        tracker.save(None if tracker.record.done else stack.take(stack.state, run))
