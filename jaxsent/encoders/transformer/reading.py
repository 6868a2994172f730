"""Applying a transformer to any number of texts, in full lanes of a few fixed shapes."""

import functools
from collections import deque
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


@functools.partial(jax.jit, static_argnums=(0, 1))
def _apply(network: Transformer, every_token: bool, params: Any, text: Packed) -> Array:
    found: Any = network.apply({"params": params}, text, None, every_token)
    return found.tokens if every_token else found.pooled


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


def _outputs(
    network: Transformer, params: Any, pieces: Pieces, rows: np.ndarray, every_token: bool
) -> Iterator[tuple[list[int], Packed, np.ndarray]]:
    params = jax.device_put(params)
    (device,) = params["embeddings"]["words"].devices()
    tokens = _TOKENS_AT_ONCE["cpu" if device.platform == "cpu" else "accelerator"]
    if (asked := inference.asked_batch_size()) and len(rows):
        tokens = int(asked * pieces.lengths[rows].mean())
    with jax.default_matmul_precision("highest"):
        outputs = deque(
            (order, text, _apply(network, every_token, params, text))
            for order, text in _batches(pieces, rows, tokens)
        )
    while outputs:
        order, text, output = outputs.popleft()
        yield order, text, np.asarray(output)


def pooled(
    network: Transformer, params: Any, pieces: Pieces, rows: Int[np.ndarray, " rows"]
) -> Float[np.ndarray, "rows dim"]:
    found = np.zeros((len(rows), network.architecture.dim), np.float32)
    for order, _, output in _outputs(network, params, pieces, rows, False):
        found[order] = output[: len(order)]
    return found


def states(network: Transformer, params: Any, pieces: Pieces) -> Float[np.ndarray, "tokens dim"]:
    """The last layer's output for every piece."""
    found = np.zeros((len(pieces.ids), network.architecture.dim), np.float32)
    for order, text, output in _outputs(network, params, pieces, np.arange(len(pieces.cut)), True):
        real = text.slot > 0
        places = pieces.bounds[order][text.row[real]] + text.position[real]
        found[places] = output.reshape(len(real), -1)[real]
    return found
