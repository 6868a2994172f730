"""One side of a throughput case. Its process first compiles everything, and later times it."""

import itertools
import resource
import statistics
import sys
from collections.abc import Callable, Iterator, Mapping
from typing import Any

import jax
import numpy as np
from flax import traverse_util

from benchmarks.cases import CASES, PEERS, Run
from jaxsent import engine
from jaxsent.api.job import environment
from jaxsent.engine import measuring
from jaxsent.engine.stack import Stack

USUAL, PREDICTION = "usual", "prediction"
_PARITY_STEPS = 5
# Evaluations as far apart as in the shipped schedules, and enough that no side runs out.
_ENDLESS = {"train.min_steps": 2**17, "train.evaluations": 2**12}
# A peer that takes a sweep's runs in turn is as fast on any, so one of each pair will do.
_TURN = 4
Prepared = Iterator[tuple[str, str, measuring.Meter, Callable[[], dict[str, Any]]]]
"""For each size and side, its meter, and what to record beside its timing."""
_ready: list[Any] = []


def _started(runs: list[Run]) -> list[Stack]:
    seeded = [(run.stage, run.config.seed) for run in runs]
    return list(measuring.started(seeded, runs[0].config.engine, jax.devices()[:1]))


def _weights(stack: Stack) -> Any:
    return jax.device_get(stack.take(stack.weights(), 0))


def _named(weights: Any) -> dict[str, np.ndarray]:
    if isinstance(weights, dict):
        return traverse_util.flatten_dict(weights, sep=".")
    return traverse_util.flatten_dict(weights.network, sep=".") | {"table": weights.table}


def _torch_device() -> str:
    return {"cpu": "cpu", "gpu": "cuda"}[jax.default_backend()]


def _predicted(peer: Any, run: Run, packed: bool) -> np.ndarray:
    """Packing peers sort their rows by length. A CPU is fastest on batches that fit its cache."""
    import torch

    order = np.argsort(run.lengths * packed, kind="stable")
    size = 192 if _torch_device() == "cuda" or run.lengths.mean() < 100 else 16
    with torch.no_grad(), torch.autocast(_torch_device(), torch.bfloat16, enabled=peer.autocast):
        found = [peer.predict(rows) for rows in np.split(order, range(size, len(order), size))]
    return torch.cat(found).float().cpu().numpy()[np.argsort(order)]


def parity(run: Run, side: str = "eager") -> dict[str, float]:
    """After five steps, the largest `gap` between the sides' tensors, over the distance moved.

    Adaptive rules amplify rounding, so there is a `yardstick`: the same gap between the peer and
    itself, when its first embeddings, or else its kernels, differ by one part in a million.
    `disagreement` is the share of the first weights' outputs that differ.
    """
    import torch

    torch.backends.cudnn.allow_tf32 = False
    (stack,), steps = _started([run]), range(_PARITY_STEPS)
    first = _weights(stack)
    with jax.default_matmul_precision("highest"):
        list(stack.advance([steps]))

    def trained(weights: Any) -> dict[str, np.ndarray]:
        peer: Any = run.peer(weights, _torch_device(), **PEERS[side])
        peer.alike = True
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

    kind = "table" if any("table" in name for name in start) else "kernel"
    nudged = jax.tree.map_with_path(
        lambda path, leaf: leaf * np.float32(1 + 1e-6 * (kind in str(path[-1]))), first
    )
    ours = run.predict(first)
    other = _predicted(run.peer(first, _torch_device(), **PEERS[side]), run, "packed" in side)
    width, tolerance = min(ours.shape[1], other.shape[1]), min(0.01 * ours.std() + 1e-6, 0.5)
    return {
        "gap": gap(_named(_weights(stack))),
        "yardstick": gap(trained(nudged)),
        "disagreement": float(np.mean(np.abs(ours[:, :width] - other[:, :width]) > tolerance)),
    }


def parity_settings(case: str) -> dict[str, Any]:
    """Evaluating after every step moves the schedules. The two sides cannot share their noise."""
    brief = {"train.epochs": 0, "train.min_steps": 8, "train.evaluations": 8}
    return brief | dict.fromkeys(CASES[case].noise, 0) | {"engine.precision": "float32"}


def _ours(size: str, runs: list[Run], predicts: bool) -> Prepared:
    run, stacks, chunk = runs[0], _started(runs), runs[0].config.engine.chunk
    weights = jax.device_put(_weights(stacks[0]))
    turns = itertools.cycle([(len(s.runs), measuring.endless(s, chunk)) for s in stacks])

    def work() -> int:
        some = itertools.islice(turns, min(len(stacks), _TURN))
        return sum(count * next(training) for count, training in some)

    rows, meter = measuring.rows(run.stage), measuring.Meter(work)
    facts = measuring.costs(stacks[0], chunk) | {"rows": rows, "stacks": len(stacks)}
    facts["tokens"] = rows * statistics.fmean(own.tokens_per_row for own in runs)
    dtype = engine.compute_dtype(run.config.engine)
    yield size, "jaxsent", meter, lambda: facts | {"limit": measuring.matrix_limit(dtype)}
    if predicts:
        meter = measuring.Meter(lambda: len(run.predict(weights)) // len(run.lengths))
        sizes = {"rows": len(run.lengths), "tokens": int(run.lengths.sum())}
        yield PREDICTION, "jaxsent", meter, lambda: sizes


def _theirs(size: str, runs: list[Run], predicts: bool, side: str, weights: list[Any]) -> Prepared:
    import torch

    device, numbers, options = _torch_device(), itertools.count(), PEERS[side]
    peers = [run.peer(own, device, **options) for run, own in zip(runs, weights, strict=False)]

    def work() -> int:
        steps = list(itertools.islice(numbers, 1 if device == "cpu" else 8 // len(peers)))
        for peer, step in itertools.product(peers, steps):
            peer.step(step)
        if device == "cuda":
            torch.cuda.synchronize()
        return len(peers) * len(steps)

    def peak() -> dict[str, float]:
        """Beyond what its process holds between steps."""
        if device == "cpu":
            return {}
        torch.cuda.reset_peak_memory_stats()
        work()
        return {
            "step_mib": (torch.cuda.max_memory_allocated() - torch.cuda.memory_allocated()) / 2**20
        }

    def predict() -> int:
        return len(_predicted(fresh, runs[0], options["packed"])) // len(runs[0].lengths)

    yield size, side, measuring.Meter(work), peak
    if predicts:
        fresh = runs[0].peer(weights[0], device, **options)
        yield PREDICTION, side, measuring.Meter(predict), dict


def prepare(name: str, role: str, sizes: Mapping[str, Mapping[str, Any]]) -> Any:
    """`role` is parity, jaxsent, eager or compiled. `sizes` gives each one's keys."""
    case = CASES[name]
    if role == "parity":
        return parity(case.runs({**sizes[USUAL], **parity_settings(name)})[0])
    for size, keys in sizes.items():
        runs, predicts = case.runs({**keys, **_ENDLESS}), case.predicts and size == USUAL
        if role == "jaxsent":
            _ready.extend(_ours(size, runs, predicts))
            continue
        weights = [_weights(_started([run])[0]) for run in runs[:_TURN]]
        for side in case.sides if size == USUAL else case.rivals:
            if side.startswith(role):
                _ready.extend(_theirs(size, runs, predicts, side, weights))
    return environment()


def measure(seconds: float) -> list[tuple[str, str, dict[str, Any]]]:
    """Time what `prepare` left in this process."""
    found = [(size, side, meter.measure(seconds) | facts()) for size, side, meter, facts in _ready]
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    peak /= 2**20 if sys.platform == "darwin" else 2**10  # type: ignore[assignment]
    return [(size, side, own | {"peak_host_mib": peak}) for size, side, own in found]
