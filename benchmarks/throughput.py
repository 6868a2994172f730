"""Throughput beside PyTorch: `python -m benchmarks.throughput [CASE...] --json FILE`.

Each side runs in a process of its own, one after another, on the same batches. Times include
sampling and collation. Compilation and peak memory are reported apart.
"""

import argparse
import importlib.util
import itertools
import multiprocessing
import os
import resource
import statistics
import sys
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from importlib import metadata
from pathlib import Path
from typing import Any

import jax
import numpy as np
from flax import traverse_util

from benchmarks.cases import CASES, PEERS, Case, Run
from jaxsent.api.job import environment
from jaxsent.config import loading
from jaxsent.engine.grouping import stacks
from jaxsent.engine.stack import Stack, chunk_steps
from jaxsent.engine.tracker import Tracker
from jaxsent.errors import UserError
from jaxsent.files import write_json

_PARITY_STEPS, _PARITY_TOLERANCE, _WINDOWS = 5, 0.01, 3
# Each side of a sweep works through this many runs at a time: one of each pair.
_TURN = 4


def _start(runs: list[Run]) -> list[tuple[list[int], Stack]]:
    """The engine's own stacks on one device, each with the positions of its runs."""
    trackers = [Tracker(run.stage, run.config.seed, 1, None) for run in runs]
    started = []
    for members, stack in stacks(trackers, runs[0].config.engine, jax.devices()[:1]):
        stack.initialise()
        started.append(([trackers.index(member) for member in members], stack))
    return sorted(started, key=lambda entry: entry[0])


def _weights(stack: Stack) -> Any:
    return jax.device_get(stack.take(stack.weights(), 0))


def _named(weights: Any) -> dict[str, np.ndarray]:
    if isinstance(weights, dict):
        return traverse_util.flatten_dict(weights, sep=".")
    return traverse_util.flatten_dict(weights.network, sep=".") | {"table": weights.table}


def _torch_device() -> str:
    return {"cpu": "cpu", "gpu": "cuda"}[jax.default_backend()]


def parity(run: Run, side: str = "eager") -> tuple[float, float]:
    """After five steps, the largest gap between the sides' tensors, over the distance moved.

    Max-pooling under RMSprop amplifies rounding, so the second figure is a yardstick: the same gap
    between the peer and itself, when its first embeddings differ by one part in a million.
    """
    ((_, stack),) = _start([run])
    first, steps = _weights(stack), range(_PARITY_STEPS)
    with jax.default_matmul_precision("highest"):
        list(stack.advance([steps]))

    def trained(weights: Any) -> dict[str, np.ndarray]:
        peer = run.peer(weights, _torch_device(), **PEERS[side])
        for step in steps:
            peer.step(step)
        return peer.weights()

    start, theirs, norm = _named(first), trained(first), np.linalg.norm

    def gap(other: dict[str, np.ndarray]) -> float:
        """A peer may give only the first rows of a tensor."""
        return max(
            float(norm(other[n][part] - own) / norm(own - start[n][part]))
            for n, own in theirs.items()
            for part in [tuple(map(slice, own.shape))]
        )

    nudged = jax.tree.map_with_path(
        lambda path, leaf: leaf * np.float32(1 + 1e-6 * ("table" in str(path[-1]))), first
    )
    return gap(_named(_weights(stack))), gap(trained(nudged))


def parity_settings(case: str) -> dict[str, Any]:
    """Evaluating after every step moves the schedules. The two sides cannot share their noise."""
    brief = {"train.epochs": 0, "train.min_steps": 8, "train.evaluations": 8}
    quiet = dict.fromkeys(CASES[case].noise, 0)
    return brief | quiet | {"engine.precision": "float32"}


def _time(work: Callable[[], int], seconds: float) -> dict[str, float]:
    """`work` does some steps and says how many. The first call compiles."""
    started = time.perf_counter()
    warm_up = work()
    first = time.perf_counter() - started
    rates = []
    for _ in range(_WINDOWS):
        steps, started = 0, time.perf_counter()
        while (elapsed := time.perf_counter() - started) < seconds / _WINDOWS or not steps:
            steps += work()
        rates.append(steps / elapsed)
    rate = statistics.median(rates)
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    return {
        "steps_per_second": rate,
        "spread": (max(rates) - min(rates)) / rate,
        "compile_seconds": max(first - warm_up / rate, 0),
        "peak_host_mib": peak / (2**20 if sys.platform == "darwin" else 2**10),
    }


def _time_jaxsent(runs: list[Run], seconds: float) -> dict[str, Any]:
    schedule, started = runs[0].stage.schedule, _start(runs)
    chunks = chunk_steps(0, schedule.steps, schedule.eval_every, runs[0].config.engine.chunk)
    turns = itertools.cycle([(len(own), stack.advance(chunks)) for own, stack in started])

    def work() -> int:
        some = itertools.islice(turns, min(len(started), _TURN))
        return sum(count * len(next(training)[0]) for count, training in some)

    rows = sum(min(s.batch_size, s.size) for s in runs[0].stage.streams.values())
    tokens = rows * statistics.fmean(run.tokens_per_row for run in runs)
    sizes = {"rows": rows, "tokens": tokens, "runs": len(runs), "stacks": len(started)}
    return _time(work, seconds) | sizes | environment()


def _time_peer(runs: list[Run], side: str, seconds: float) -> dict[str, Any]:
    """A peer that takes runs in turn is as fast on any of them, so one of each pair will do."""
    import torch

    device, numbers = _torch_device(), itertools.count()
    peers = [run.peer(_weights(_start([run])[0][1]), device, **PEERS[side]) for run in runs[:_TURN]]

    def work() -> int:
        steps = list(itertools.islice(numbers, max(2 // len(peers), 1) if device == "cpu" else 32))
        for peer, step in itertools.product(peers, steps):
            peer.step(step)
        if device == "cuda":
            torch.cuda.synchronize()
        return len(peers) * len(steps)

    return _time(work, seconds)


def prediction(case: Case, run: Run, side: str, seconds: float) -> Any:
    """From texts to logits. Parity is the largest gap between logits, over their spread."""
    assert case.predicts
    texts, tokens, ours = case.predicts(run)
    if side == "jaxsent":
        timing = _time(lambda: len(ours(texts)) // len(texts), seconds)
        return timing | {"rows": len(texts), "tokens": tokens} | environment()
    options = PEERS["eager" if side == "parity" else side]
    peer: Any = run.peer(run.stage.inputs.first, _torch_device(), **options)
    if side == "parity":
        peer.autocast, expected = False, ours(texts[:8])
        return float(np.abs(peer.predict(texts[:8]) - expected).max() / expected.std()), 0.0
    return _time(lambda: len(peer.predict(texts)) // len(texts), seconds)


def _measure(name: str, overrides: dict[str, Any], side: str, seconds: float) -> Any:
    if (case := CASES[name]).predicts:
        return prediction(case, case.runs(overrides)[0], side, seconds)
    if side == "parity":
        return parity(CASES[name].runs(overrides | parity_settings(name))[0])
    # Evaluations as far apart as in the shipped schedules, and enough that no side runs out.
    runs = CASES[name].runs(overrides | {"train.min_steps": 2**17, "train.evaluations": 2**12})
    return _time_jaxsent(runs, seconds) if side == "jaxsent" else _time_peer(runs, side, seconds)


def run_case(name: str, overrides: dict[str, Any], seconds: float) -> dict[str, Any]:
    def measure(side: str) -> Any:
        print(f"{name}: {side}", file=sys.stderr)
        with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as process:
            return process.submit(_measure, name, overrides, side, seconds).result()

    gap, yardstick = measure("parity")
    if not gap < max(_PARITY_TOLERANCE, yardstick):
        raise SystemExit(
            f"{name}: the two sides' weights differ by {gap:.2g} of the distance moved."
        )
    ours, peers = measure("jaxsent"), {side: measure(side) for side in CASES[name].sides}
    rate = ours["steps_per_second"]
    ratios = {side: rate / timing["steps_per_second"] for side, timing in peers.items()}
    best = min(CASES[name].rivals, key=ratios.__getitem__)
    hardware, versions = ours.pop("hardware"), ours.pop("versions")
    return {
        "case": name,
        "device": hardware["device"],
        "peer": f"PyTorch {metadata.version('torch')}, {best}",
        "ratio": ratios[best],
        "ratios": ratios,
        "examples_per_second": rate * ours.pop("rows"),
        "tokens_per_second": rate * ours.pop("tokens"),
        "parity_gap": gap,
        "parity_yardstick": yardstick,
        "sides": {"jaxsent": ours, **peers},
        "overrides": overrides,
        "hardware": hardware,
        "versions": versions,
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cases", nargs="*", metavar="CASE", help=f"Of: {', '.join(CASES)}.")
    parser.add_argument("--json", type=Path, metavar="FILE", help="Write the results here.")
    parser.add_argument("--seconds", type=float, default=15, help="Time spent on each side.")
    parser.add_argument("--set", nargs="+", default=[], metavar="KEY=VALUE", help="Config keys.")
    options = parser.parse_args()
    if unknown := set(options.cases) - set(CASES):
        parser.error(f"there is no case {unknown.pop()}; choose from {', '.join(CASES)}")
    if not importlib.util.find_spec("torch"):
        parser.error("PyTorch is missing; install jaxsent's benchmark extra")
    # JAX would otherwise take most of a GPU's memory from the peer in the same process.
    os.environ["XLA_PYTHON_CLIENT_PREALLOCATE"] = "false"
    results = []
    for name in options.cases or CASES:
        try:
            results.append(result := run_case(name, loading.parse(options.set), options.seconds))
        except UserError as error:
            parser.error(str(error))
        print(f"{name} on {result['device']}: {result['ratio']:.1f}x {result['peer']}")
        for side, timing in result["sides"].items():
            print(
                f"  {side:22}{1000 / timing['steps_per_second']:8.1f} ms a step, compiled in "
                f"{timing['compile_seconds']:.0f} s, peak {timing['peak_host_mib']:,.0f} MiB"
            )
        if options.json:
            write_json(options.json, results)


if __name__ == "__main__":
    main()
