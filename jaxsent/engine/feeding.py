"""Collating steps on the host, and padding them to capacities that runs share."""

from collections import deque
from collections.abc import Callable, Generator, Iterable, Mapping, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Any

import jax
import numpy as np

from jaxsent.data.batching import Ragged, deal, round_up
from jaxsent.engine.stage import Stage

Capacities = dict[str, int]


def collate(stage: Stage, seed: int, step: int, shards: int, own: range | None = None) -> list[Any]:
    """One step's batch, as a pytree for each shard, or for each of `own`."""
    dealt = {
        name: deal(stream.draw(seed, name, step), stream.batch_size, shards)
        for name, stream in stage.streams.items()
    }
    return [
        stage.collate({name: rows[shard] for name, rows in dealt.items()})
        for shard in own or range(shards)
    ]


def ahead(
    make: Callable[[Any], Any], items: Iterable[Any], threads: int = 1
) -> Generator[Any, None, None]:
    """`map`, on threads that keep two results ready.

    Launching a GPU's kernels keeps the calling thread busy, so that one cannot also collate.
    """
    pool, waiting = ThreadPoolExecutor(threads), deque[Future[Any]]()
    try:
        for item in items:
            waiting.append(pool.submit(make, item))
            if len(waiting) > 2:
                yield waiting.popleft().result()
        while waiting:
            yield waiting.popleft().result()
    finally:
        pool.shutdown(cancel_futures=True)


def sizes(tree: Any) -> Capacities:
    """The largest size of each named axis in `tree`."""
    largest: Capacities = {}
    for leaf in jax.tree.leaves(tree):
        if isinstance(leaf, Ragged):
            for axis, size in zip(leaf.axes, leaf.array.shape, strict=False):
                largest[axis] = max(largest.get(axis, 0), size)
    return largest


def probe(stage: Stage, shards: int) -> Capacities:
    """Capacities that hold the stage's inputs and nearly all of its batches, whatever the seed."""
    # It is the number of shards seen that counts, and a pod has hundreds in a step.
    steps = range(min(max(stage.probed_steps // shards, 2), stage.schedule.steps))
    needed = union([sizes(collate(stage, 0, step, shards)) for step in steps])
    needed = {axis: int(size * 1.02) for axis, size in needed.items()} | sizes(stage.inputs)
    return {axis: round_up(size, 16) for axis, size in needed.items()}


def union(capacities: Sequence[Capacities]) -> Capacities:
    return {axis: max(own[axis] for own in capacities) for axis in capacities[0]}


def fitting(capacities: Capacities, needed: Capacities) -> Capacities:
    """`capacities`, raised if `needed` overflows them.

    All axes rise together, so few shapes get compiled. The result depends on this chunk alone, so
    a resumed run meets the shapes, and therefore the rounding, of an unbroken one.
    """
    while any(size > capacities[axis] for axis, size in needed.items()):
        capacities = {axis: round_up(size * 5 // 4, 16) for axis, size in capacities.items()}
    return capacities


def stack(trees: Sequence[Any], leading: tuple[int, ...], capacities: Mapping[str, int]) -> Any:
    """Pad pytrees with zeros and stack them, in order, along new axes of shape `leading`."""

    def join(*leaves: Any) -> np.ndarray:
        if isinstance(leaves[0], Ragged):
            joined = np.zeros((len(leaves), *leaves[0].shape(capacities)), leaves[0].array.dtype)
            for row, leaf in zip(joined, leaves, strict=True):
                row[tuple(map(slice, leaf.array.shape))] = leaf.array
        else:
            joined = np.stack(leaves)
        dtype = jax.dtypes.canonicalize_dtype(joined.dtype)
        return joined.reshape(*leading, *joined.shape[1:]).astype(dtype, copy=False)

    return jax.tree.map(join, *trees)


def layout(tree: Any) -> tuple[Any, ...]:
    """The structure, types and fixed sizes of `tree`. Trees with one layout can be stacked."""

    def describe(leaf: Any) -> tuple[Any, ...]:
        array, axes = (
            (leaf.array, leaf.axes) if isinstance(leaf, Ragged) else (np.asarray(leaf), ())
        )
        return axes, array.shape[len(axes) :], array.dtype

    leaves, structure = jax.tree.flatten(tree)
    return structure, *map(describe, leaves)
