"""What the rewriting networks share. Texts are [length, rows] arrays of ids, padded with zeros."""

import functools
from collections.abc import Callable, Sequence
from typing import Any

import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np
import optax
from jaxtyping import Array, Float, Int

from jaxsent import engine
from jaxsent.data.batching import Rows
from jaxsent.data.rewriting.words import END, START, UNKNOWN
from jaxsent.methods.rewrite.batches import Batch
from jaxsent.nn.losses import Terms, word_entropy
from jaxsent.nn.products import dense
from jaxsent.nn.segments import take


class Network(nn.Module):
    """Makes its parameters in `setup`, so that they can be used inside `lax.scan`."""

    def create(self) -> None:
        """Calling any method runs `setup`."""

    @nn.nowrap
    def using(self, params: Any) -> Any:
        return self.bind({"params": params})


def pooled_windows(
    x: Float[Array, "length rows dim"],
    real: Array,
    kernels: Sequence[Array],
    biases: Array,
    dtype: str,
) -> Float[Array, "rows filters"]:
    """Convolutions of any widths, at their maxima. A window starts at each word; zeros follow."""
    found, x = [], x * real[..., None]
    for kernel, bias in zip(kernels, biases, strict=True):
        shifts = range(len(kernel) // x.shape[2])
        windows = jnp.concatenate([jnp.pad(x, ((0, k), (0, 0), (0, 0)))[k:] for k in shifts], 2)
        found.append(
            jnp.where(real[..., None], dense(windows, kernel, dtype) + bias, -1e4).max(axis=0)
        )
    return jnp.concatenate(found, axis=1)


def by_class(x: Array, axis: int = 1) -> Array:
    """Rows as two halves, on a new first axis."""
    return jnp.stack(jnp.split(x, 2, axis))


def teacher_forcing(ids: Int[Array, "length rows"], outputs: int) -> tuple[Array, Array]:
    """A decoder's inputs and targets, a step longer. It writes only `outputs` words."""
    known = jnp.where(ids < outputs, ids, UNKNOWN)
    inputs = jnp.pad(known, ((1, 0), (0, 0)), constant_values=START)
    targets = jnp.pad(known, ((0, 1), (0, 0)))
    return inputs, jnp.where((targets == 0) & (inputs > 0), END, targets)


def word_losses(
    logits_of: Callable[[Array], Array], states: Array, targets: Array, slots: Int[Array, " words"]
) -> Float[Array, " rows"]:
    """Each row's summed cross-entropy. Only a class's `Batch.slots` are projected, not padding."""
    place = jnp.maximum(slots - 1, 0)
    logits = logits_of(take(states.reshape(-1, states.shape[2]), place))
    losses = word_entropy(logits, take(targets.ravel(), place))
    return jnp.zeros(targets.shape[1]).at[place % targets.shape[1]].add(losses * (slots > 0))


def mean_over_rows(values: Float[Array, " rows"], batch: Batch) -> tuple[Array, Array]:
    return values.sum(where=batch.real), batch.real.sum()


def class_terms(logits: Float[Array, "rows 2"], batch: Batch) -> Terms:
    losses = optax.softmax_cross_entropy_with_integer_labels(logits, batch.label)
    right = (logits.argmax(axis=1) == batch.label).astype(float)
    return {"loss": mean_over_rows(losses, batch), "accuracy": mean_over_rows(right, batch)}


@functools.partial(jax.jit, static_argnums=(0, 1))
def _call(owner: Any, method: str, params: Any, batch: tuple[Array, ...]) -> Any:
    return getattr(owner, method)(params, *batch)


def run(owner: Any, method: str, params: Any, *arrays: np.ndarray) -> Any:
    """`owner.method(params, *arrays)` in batches. Arrays in and out have their rows first."""

    def collate(rows: Rows) -> tuple[np.ndarray, ...]:
        return tuple(array[rows.index] for array in arrays)

    function = functools.partial(_call, owner, method)
    return engine.map_rows(function, params, collate, np.arange(len(arrays[0])))
