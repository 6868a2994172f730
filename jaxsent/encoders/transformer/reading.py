"""Applying a transformer to any number of texts, in full lanes of a few fixed shapes."""

import functools
from collections.abc import Iterator
from typing import Any

import jax
import numpy as np
from jaxtyping import Array, Float, Int

from jaxsent.encoders.transformer.network import Transformer
from jaxsent.encoders.transformer.pieces import SLOTS, Packed, Pieces, pack
from jaxsent.engine import feeding, inference

# A CPU is fastest while a layer's activations stay in its cache.
_TOKENS_AT_ONCE = {"cpu": 1024, "accelerator": 32_768}


@functools.partial(jax.jit, static_argnums=0)
def _pooled(network: Transformer, params: Any, text: Packed) -> Float[Array, "batch dim"]:
    return network.apply({"params": params}, text).pooled  # type: ignore[union-attr]


def _batches(
    pieces: Pieces, rows: Int[np.ndarray, " rows"], tokens: int
) -> Iterator[tuple[list[int], Packed]]:
    """Each batch's positions in `rows`, and its arrays."""
    for width, lanes in pack(pieces.lengths[rows]).items():
        # A few texts get a small shape, and all of one width get the same.
        size = min(max(tokens // width, 1), 1 << 4 * ((len(lanes) - 1).bit_length() // 4))
        for start in range(0, len(lanes), size):
            own, numbers = lanes[start : start + size], iter(range(size * SLOTS))
            order, index = [row for lane in own for row in lane], np.zeros(size * SLOTS, int)
            index[: len(order)] = rows[order]
            text = pieces.lay_out(index, [[next(numbers) for _ in lane] for lane in own], width)
            yield order, feeding.stack([text], (), {"tokens": size * width})


def pooled(
    network: Transformer, params: Any, pieces: Pieces, rows: Int[np.ndarray, " rows"]
) -> Float[np.ndarray, "rows dim"]:
    params = jax.device_put(params)
    (device,) = params["embeddings"]["words"].devices()
    tokens = _TOKENS_AT_ONCE["cpu" if device.platform == "cpu" else "accelerator"]
    if (asked := inference.asked_batch_size()) and len(rows):
        tokens = int(asked * pieces.lengths[rows].mean())
    found = np.zeros((len(rows), network.architecture.dim), np.float32)
    with jax.default_matmul_precision("highest"):
        outputs = [
            (order, _pooled(network, params, text))
            for order, text in _batches(pieces, rows, tokens)
        ]
    for order, output in outputs:
        found[order] = np.asarray(output)[: len(order)]
    return found
