"""Applying a compiled function to any number of rows, with few distinct shapes."""

from collections.abc import Callable
from typing import Any

import jax
import numpy as np
from jaxtyping import Int

from jaxsent.data.batching import Rows, deal, round_up
from jaxsent.engine import feeding

_BATCH_SIZE, _SMALL_BATCH_SIZE, _LEAST_CAPACITY = 256, 32, 256


def map_rows(
    function: Callable[[Any], Any], collate: Callable[[Rows], Any], rows: Int[np.ndarray, " rows"]
) -> Any:
    """Concatenate `function(batch)` over batches of `rows`, of which there must be some.

    A batch has one shard, and every array that `function` returns has a leading axis of rows.
    """
    size = _BATCH_SIZE if len(rows) > _SMALL_BATCH_SIZE else _SMALL_BATCH_SIZE
    capacities: feeding.Capacities = {}
    outputs: list[Any] = []
    for start in range(0, len(rows), size):
        batch = collate(deal(rows[start : start + size], size)[0])
        needed = feeding.sizes(batch)
        # Capacities only rise, and all at once, which bounds the number of compilations.
        if any(need > capacities.get(axis, -1) for axis, need in needed.items()):
            capacities = {
                axis: max(round_up(need * 9 // 8, 2), capacities.get(axis, _LEAST_CAPACITY))
                for axis, need in needed.items()
            }
        output = function(feeding.stack([batch], (1,), capacities))
        # Fetching the batch before this one lets the host collate while the device works.
        outputs[-1:] = [*jax.device_get(outputs[-1:]), output]
    return jax.tree.map(lambda *parts: np.concatenate(parts)[: len(rows)], *outputs)
