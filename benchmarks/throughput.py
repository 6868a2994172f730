"""Training throughput beside PyTorch: `python -m benchmarks.throughput [CASE...] --json FILE`.

Each side runs in a process of its own, one after another, on the same batches. Times include
sampling and collation. Compilation and peak memory are reported apart.
"""

import argparse
import importlib.util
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

from benchmarks.cases import CASES, PEERS, Case
from jaxsent.api.training import environment
from jaxsent.config import loading
from jaxsent.engine import feeding
from jaxsent.engine.devices import make_mesh
from jaxsent.engine.stack import Stack, chunk_steps, take_run
from jaxsent.errors import UserError
from jaxsent.files import write_json

_PARITY_STEPS, _PARITY_TOLERANCE, _WINDOWS = 5, 0.01, 3


def _start(case: Case) -> Stack:
    runs = [(case.stage, case.config.seed)]
    stack = Stack(runs, make_mesh(1, jax.devices()[:1]), feeding.probe(runs, 1))
    stack.initialise()
    return stack


def _weights(stack: Stack) -> Any:
    return jax.device_get(take_run(stack.weights(), 0))


def _torch_device() -> str:
    return {"cpu": "cpu", "gpu": "cuda"}[jax.default_backend()]


def parity(case: Case) -> float:
    """After five steps, the largest distance between the sides' tensors, over the distance moved."""
    stack = _start(case)
    first = _weights(stack)
    peer = case.peer(first, _torch_device(), **PEERS["eager"])
    steps = range(_PARITY_STEPS)
    with jax.default_matmul_precision("highest"):
        list(stack.advance([steps]))
    for step in steps:
        peer.step(step)
    start, ours, theirs = case.named(first), case.named(_weights(stack)), peer.weights()
    norm = np.linalg.norm
    return max(float(norm(ours[n] - theirs[n]) / norm(ours[n] - start[n])) for n in ours)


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


def _measure(name: str, overrides: dict[str, Any], side: str, seconds: float) -> Any:
    if side == "parity":
        # Evaluating after every step moves the schedules, so that reversal is compared too.
        brief = {"train.epochs": 0, "train.min_steps": 8, "train.evaluations": 8}
        return parity(CASES[name](overrides | brief | {"engine.precision": "float32"}))
    # A long schedule, so that no side runs out of steps.
    case = CASES[name](overrides | {"train.min_steps": 2**20, "train.evaluations": 2**13})
    stack, schedule = _start(case), case.stage.schedule
    if side == "jaxsent":
        chunks = stack.advance(
            chunk_steps(0, schedule.steps, schedule.eval_every, case.config.engine.chunk)
        )
        rows = sum(min(s.batch_size, s.size) for s in case.stage.streams.values())
        timing = _time(lambda: len(next(chunks)[0]), seconds)
        return timing | {"rows": rows, "tokens": rows * case.tokens_per_row, **environment()}
    peer, steps = (
        case.peer(_weights(stack), _torch_device(), **PEERS[side]),
        iter(range(schedule.steps)),
    )
    del stack

    def work() -> int:
        count = 2 if jax.default_backend() == "cpu" else 32
        for _ in range(count):
            peer.step(next(steps))
        peer.wait()
        return count

    return _time(work, seconds)


def run_case(name: str, overrides: dict[str, Any], seconds: float) -> dict[str, Any]:
    def measure(side: str) -> Any:
        print(f"{name}: {side}", file=sys.stderr)
        with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as process:
            return process.submit(_measure, name, overrides, side, seconds).result()

    if not (gap := measure("parity")) < _PARITY_TOLERANCE:
        raise SystemExit(
            f"{name}: the two sides' weights differ by {gap:.2g} of the distance moved."
        )
    ours, peers = measure("jaxsent"), {side: measure(side) for side in PEERS}
    rate = ours["steps_per_second"]
    ratios = {side: rate / timing["steps_per_second"] for side, timing in peers.items()}
    # The peer proper pads each batch. The others show how much of the ratio PyTorch could copy.
    best = min(
        (side for side in PEERS if not PEERS[side]["real_sentences"]), key=ratios.__getitem__
    )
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
