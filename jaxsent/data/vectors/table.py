"""A table of word vectors, and its reduction to a model's width."""

from typing import NamedTuple

import numpy as np
from jaxtyping import Float


class Vectors(NamedTuple):
    words: list[str]
    values: Float[np.ndarray, "words width"]
    revision: str | None = None
    """The Hub commit that they came from."""


def principal_components(
    values: Float[np.ndarray, "words wide"], width: int
) -> Float[np.ndarray, "words width"]:
    """Keep the directions of greatest variance, at the scale of the original entries.

    Words come commonest first. Weighting them by rank keeps the long tail of names and typos from
    choosing the directions.
    """
    weights = np.arange(1, len(values) + 1, dtype=np.float32) ** -0.5
    centred = values - weights @ values / weights.sum()
    _, directions = np.linalg.eigh(((centred.T * weights) @ centred).astype(np.float64))
    directions = directions[:, : -width - 1 : -1]
    # An eigenvector's sign is arbitrary, and differs between LAPACK builds.
    directions *= np.sign(directions[np.abs(directions).argmax(axis=0), np.arange(width)])
    reduced = centred @ directions.astype(np.float32)
    return reduced * (values.std() / max(reduced.std(), 1e-12))
