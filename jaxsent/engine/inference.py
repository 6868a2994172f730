"""Applying a compiled function to any number of rows, with few distinct shapes."""

import contextlib
import contextvars
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any

import jax
import numpy as np
from jaxtyping import Int

from jaxsent.data.batching import Rows, deal, round_up
from jaxsent.engine import devices, feeding
from jaxsent.errors import UserError

_SMALL_BATCH_SIZE, _LARGEST_BATCH_SIZE, _LEAST_CAPACITY = 32, 16_384, 256
# With more rows, a batch of reviews outgrows the buffers that the allocator reuses on a CPU.
_USUAL_BATCH_SIZE = 192
_BATCH_SIZE = contextvars.ContextVar[int | None]("batch_size", default=None)


@dataclass(frozen=True)
class Placement:
    """Where a model predicts, and how many rows at a time. None leaves the default."""

    device: str | None = None
    batch_size: int | None = None

    def __post_init__(self) -> None:
        if self.batch_size is not None and self.batch_size not in range(1, _LARGEST_BATCH_SIZE + 1):
            raise UserError(
                f"A batch size is from 1 to {_LARGEST_BATCH_SIZE:,}, not {self.batch_size!r}."
            )

    @contextlib.contextmanager
    def active(self) -> Iterator[None]:
        """It holds for this thread alone."""
        with contextlib.ExitStack() as held:
            if self.batch_size:
                held.callback(_BATCH_SIZE.reset, _BATCH_SIZE.set(int(self.batch_size)))
            if self.device:
                held.enter_context(jax.default_device(devices.named(self.device)))
            yield


def asked_batch_size() -> int | None:
    return _BATCH_SIZE.get()


def map_batches(
    function: Callable[[Any, Any], Any],
    weights: Any,
    collate: Callable[[Rows], Any],
    rows: Int[np.ndarray, " rows"],
    least: Mapping[str, int] | None = None,
) -> Iterator[tuple[Int[np.ndarray, " batch"], Any]]:
    """Each batch of `rows`, with `function(weights, batch)` as padded NumPy arrays.

    A batch has no axis of shards. `least` gives the first capacity of axes that are seldom long.
    Products are exact in float32, so that a model's answers are the same on any device.
    """
    weights = jax.device_put(weights)
    size = asked_batch_size() or _USUAL_BATCH_SIZE
    size = size if len(rows) > _SMALL_BATCH_SIZE else min(size, _SMALL_BATCH_SIZE)
    capacities: feeding.Capacities = {}
    waiting = None
    for start in range(0, len(rows), size):
        batch = collate(deal(own := rows[start : start + size], size)[0])
        needed = feeding.sizes(batch)
        # Capacities only rise, and all at once, which bounds the number of compilations.
        if any(need > capacities.get(axis, -1) for axis, need in needed.items()):
            floors = {**(least or {}), **capacities}
            capacities = {
                axis: max(round_up(need * 9 // 8, 2), floors.get(axis, _LEAST_CAPACITY))
                for axis, need in needed.items()
            }
        with jax.default_matmul_precision("highest"):
            output = function(weights, feeding.stack([batch], (), capacities))
        # Fetching the batch before this one lets the host collate while the device works.
        if waiting:
            yield jax.device_get(waiting)
        waiting = own, output
    if waiting:
        yield jax.device_get(waiting)


def map_rows(
    function: Callable[[Any, Any], Any],
    weights: Any,
    collate: Callable[[Rows], Any],
    rows: Int[np.ndarray, " rows"],
    least: Mapping[str, int] | None = None,
) -> Any:
    """Concatenate `map_batches`, given some `rows` and outputs that have an axis of rows first."""
    outputs = [output for _, output in map_batches(function, weights, collate, rows, least)]
    return jax.tree.map(lambda *parts: np.concatenate(parts)[: len(rows)], *outputs)
