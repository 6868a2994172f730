"""ACAN's two classifiers, their losses, and prediction."""

import functools
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Bool, Float, Int, PRNGKeyArray, Scalar, ScalarLike

from jaxsent import engine
from jaxsent.data.batching import Rows
from jaxsent.encoders.cnn import Blocks, Cnn, Encoding, Windows
from jaxsent.nn import losses
from jaxsent.nn.segments import take
from jaxsent.nn.updates import Weights

Classifiers = dict[str, Array]
"""Both classifiers: a kernel of [2, filters, classes], and a bias of [2, classes]."""
Logits = Float[Array, "batch 2 classes"]


def init_classifiers(key: PRNGKeyArray, filters: int, classes: int) -> Classifiers:
    glorot = jax.nn.initializers.glorot_uniform(batch_axis=0)
    return {"kernel": glorot(key, (2, filters, classes)), "bias": jnp.zeros((2, classes))}


def twice(features: Float[Array, "batch filters"]) -> Float[Array, "batch 2 filters"]:
    return jnp.stack([features, features], axis=1)


def classify(classifiers: Classifiers, features: Float[Array, "batch 2 filters"]) -> Logits:
    return jnp.einsum("bkf,kfc->bkc", features, classifiers["kernel"]) + classifiers["bias"]


def vote(logits: Logits) -> Float[Array, "batch classes"]:
    """The logarithm of the classifiers' mean probabilities."""
    return jax.nn.logsumexp(jax.nn.log_softmax(logits), axis=1) - jnp.log(2)


def limit_norm(classifiers: Classifiers, limit: ScalarLike) -> Classifiers:
    norms = jnp.linalg.norm(classifiers["kernel"], axis=1, keepdims=True)
    return classifiers | {"kernel": classifiers["kernel"] * (limit / jnp.maximum(norms, limit))}


def classification(
    logits: Logits, labels: Int[Array, " batch"], real: Bool[Array, " batch"]
) -> Scalar:
    """The sum of the two classifiers' mean cross-entropies."""
    return jax.vmap(losses.cross_entropy, (1, None, None))(logits, labels, real).sum()


def discrepancy(logits: Logits, real: Bool[Array, " batch"]) -> Scalar:
    probabilities = jax.nn.softmax(logits)
    return losses.masked_mean(jnp.abs(probabilities[:, 0] - probabilities[:, 1]).mean(axis=1), real)


def regulariser(
    features: Float[Array, "batch filters"],
    predicted: Int[Array, " batch"],
    real: Bool[Array, " batch"],
    margin: ScalarLike,
    all_pairs: bool,
) -> Scalar:
    """A pair with one predicted label is pulled together, and any other is pushed `margin` apart.

    The paper pairs the two halves of the real rows, which come first. Taking `all_pairs` has the
    same expectation, with far less noise.
    """
    first, second = jnp.indices((len(real), len(real)))
    half = real.sum() // 2
    paired = (
        real[second] & (first < second) if all_pairs else (first < half) & (second == first + half)
    )
    products = jnp.dot(features, features.T, precision="highest") / features.shape[1]
    squares = jnp.diagonal(products)
    distance = jnp.sqrt(jnp.maximum(squares[:, None] + squares - 2 * products, 1e-7))
    gap = jnp.where(predicted[:, None] == predicted, distance, jnp.maximum(margin - distance, 0))
    return losses.masked_mean(gap.ravel() ** 2, paired.ravel())


def ramp(progress: Scalar | float) -> Scalar:
    """The share of the regulariser's weight, since early predictions are unreliable."""
    return jnp.where(progress > 0, jnp.exp(-5 * (1 - jnp.minimum(progress, 1)) ** 2), 0)


class Reading(NamedTuple):
    logits: Float[np.ndarray, "rows classes"]
    encoding: Encoding


@functools.partial(jax.jit, static_argnums=0)
def _read(cnn: Cnn, weights: Weights, batch: tuple[Blocks, Array]) -> Reading:
    (blocks, slots), generator = batch, weights.network["generator"]
    apply: Any = functools.partial(cnn.apply, {"params": generator})
    encoding = apply(take(weights.table, blocks.ids), blocks, len(slots))
    logits = classify(weights.network["classifiers"], twice(encoding.pooled))
    return Reading(vote(logits), encoding)  # type: ignore[arg-type]


def read(weights: Weights, windows: Windows, rows: Int[np.ndarray, " rows"]) -> Reading:
    def collate(part: Rows) -> tuple[Blocks, np.ndarray]:
        return windows.collate(part.index, part.real), part.slot

    cnn = Cnn(windows.config.filters, normalise=windows.config.normalise)
    return engine.map_rows(functools.partial(_read, cnn), weights, collate, rows)
