"""A trigram language model with interpolated Kneser-Ney smoothing."""

from typing import Any

import numpy as np
from jaxtyping import Float, Int

from jaxsent.data.rewriting.words import END, START

_DISCOUNT = 0.75


def _trigrams(ids: Int[np.ndarray, "texts width"], size: int) -> Int[np.ndarray, " tokens"]:
    """Each word and each text's end, with the two words before it, as one number."""
    lengths = np.count_nonzero(ids, axis=1)
    padded = np.pad(ids.astype(np.int64), ((0, 0), (2, 1)))
    padded[:, :2], padded[np.arange(len(ids)), lengths + 2] = START, END
    keys = (padded[:, :-2] * size + padded[:, 1:-1]) * size + padded[:, 2:]
    return keys[padded[:, 2:] > 0]


def fit(ids: Int[np.ndarray, "texts width"], size: int) -> dict[str, np.ndarray]:
    keys, counts = np.unique(_trigrams(ids, size), return_counts=True)
    return {"keys": keys, "counts": counts.astype(np.int32)}


def _interpolate(keys: Any, counts: Any, asked: Any, size: int, lower: Any) -> Any:
    """`keys` are sorted, so those with one history lie together."""
    totals = np.r_[0, np.cumsum(counts)]
    first, stop = (np.searchsorted(keys, (asked // size + k) * size) for k in (0, 1))
    own = totals[np.searchsorted(keys, asked, "right")] - totals[np.searchsorted(keys, asked)]
    seen = totals[stop] - totals[first]
    mass = np.maximum(own - _DISCOUNT, 0) + _DISCOUNT * (stop - first) * lower
    return np.where(seen > 0, mass / np.maximum(seen, 1), lower)


def probabilities(
    model: dict[str, np.ndarray], ids: Int[np.ndarray, "texts width"], size: int
) -> Float[np.ndarray, " tokens"]:
    asked, tables = _trigrams(ids, size), [(model["keys"], model["counts"])]
    for order in (2, 1):
        tables.append(np.unique(tables[-1][0] % size**order, return_counts=True))
    found = np.full(len(asked), 1 / (size - 2))  # Padding and the start are never predicted.
    for order, (keys, counts) in enumerate(reversed(tables), start=1):
        found = _interpolate(keys, counts, asked % size**order, size, found)
    return found


def perplexity(
    model: dict[str, np.ndarray], ids: Int[np.ndarray, "texts width"], size: int
) -> float:
    return float(np.exp(-np.log(probabilities(model, ids, size)).mean()))
