"""Timing a stage as it really trains, beside the most that the device can do."""

import functools
import itertools
import math
import statistics
import time
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import jax
import jax.numpy as jnp
from jax.extend import core

from jaxsent.config import EngineConfig
from jaxsent.engine import hosts
from jaxsent.engine.grouping import stacks
from jaxsent.engine.stack import Stack, chunk_steps
from jaxsent.engine.stage import Stage
from jaxsent.engine.tracker import Tracker

_WINDOWS = 3


class Meter:
    """`work` does some steps, waits for them, and says how many. Its first call compiles."""

    def __init__(self, work: Callable[[], int]) -> None:
        self._work = work
        self._first = self._timed(1)

    def _timed(self, calls: int) -> tuple[int, float]:
        started = time.perf_counter()
        return sum(self._work() for _ in range(calls)), time.perf_counter() - started

    def measure(self, seconds: float) -> dict[str, float]:
        """The median rate of three windows. Every host makes as many calls."""
        trial = self._timed(1)
        calls = hosts.share(lambda: max(round(seconds / _WINDOWS / trial[1]), 1))
        windows = [trial] * (calls == 1)
        windows += [self._timed(calls) for _ in range(_WINDOWS - len(windows))]
        rate = statistics.median(rates := [steps / taken for steps, taken in windows])
        return {
            "steps_per_second": rate,
            "spread": (max(rates) - min(rates)) / rate,
            "compile_seconds": max(self._first[1] - self._first[0] / rate, 0),
        }


def started(
    runs: Sequence[tuple[Stage, int]], config: EngineConfig, devices: Sequence[jax.Device]
) -> Iterator[Stack]:
    """The stacks in which the engine would train these stages with these seeds."""
    trackers = [Tracker(stage, seed, 1, None) for stage, seed in runs]
    for _, stack in stacks(trackers, config, devices):
        stack.initialise()
        yield stack


def _chunks(stack: Stack, longest: int) -> list[range]:
    schedule = stack.runs[0][0].schedule
    chunks = chunk_steps(0, schedule.steps, schedule.eval_every, longest)
    return [own for own in chunks if len(own) == len(chunks[0])]


def endless(stack: Stack, longest: int) -> Iterator[int]:
    """Train chunk after chunk, and yield each one's steps."""
    again = map(stack.advance, itertools.repeat(_chunks(stack, longest)))
    return (len(steps) for steps, _ in itertools.chain.from_iterable(again))


def rows(stage: Stage) -> int:
    """In a step."""
    return sum(min(stream.batch_size, stream.size) for stream in stage.streams.values())


def product_flops(jaxpr: Any) -> float:
    """XLA's own count takes a loop's body once, so it misses most of a recurrence."""
    total = 0.0
    for equation in jaxpr.eqns:
        if equation.primitive.name == "dot_general":
            (summed, _), _ = equation.params["dimension_numbers"]
            inner = math.prod(equation.invars[0].aval.shape[axis] for axis in summed)
            total += 2 * inner * equation.outvars[0].aval.size
        parts = [*map(product_flops, core.jaxprs_in_params(equation.params))]
        turns = equation.params["length"] if equation.primitive.name == "scan" else 1
        total += turns * max(parts, default=0)
    return total


def costs(stack: Stack, longest: int) -> dict[str, float]:
    """One run's products in a step, padding included, and the stack's memory on a device."""
    steps = _chunks(stack, longest)[0]
    traced = stack.traced(steps)
    used = traced.lower().compile().memory_analysis()
    return {
        "flops": product_flops(traced.jaxpr.jaxpr) / len(steps) / len(stack.runs),
        "step_mib": (used.argument_size_in_bytes + used.temp_size_in_bytes) / 2**20,
    }


@functools.cache
def matrix_limit(dtype: str) -> float:
    """One device's operations a second, in large products of random numbers."""
    size, turns = (1024, 4) if jax.local_devices()[0].platform == "cpu" else (8192, 8)
    matrix = (jax.random.normal(jax.random.key(0), (size, size)) / size**0.5).astype(dtype)

    @jax.jit
    def powers(matrix: jax.Array) -> jax.Array:
        return functools.reduce(jnp.dot, [matrix] * (turns + 1))

    def work() -> int:
        powers(matrix).block_until_ready()
        return turns

    return 2 * size**3 * Meter(work).measure(0.6)["steps_per_second"]
