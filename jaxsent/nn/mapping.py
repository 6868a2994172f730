"""`vmap` for axes, such as runs and shards, that often have length one."""

import contextlib
import contextvars
import functools
from collections.abc import Callable, Iterator
from typing import Any

import jax

_MICRO_BATCHES = contextvars.ContextVar("micro_batches", default=1)


def map_leading(function: Callable[..., Any]) -> Callable[..., Any]:
    """Map over the leading axis of every argument.

    A single item skips `vmap`, which would turn plain gathers and scatters into batched ones.
    """

    @functools.wraps(function)
    def mapped(*args: Any) -> Any:
        if len(jax.tree.leaves(args)[0]) > 1:
            return jax.vmap(function)(*args)
        output = function(*jax.tree.map(lambda leaf: leaf[0], args))
        return jax.tree.map(lambda leaf: leaf[None], output)

    return mapped


@contextlib.contextmanager
def micro_batches(count: int) -> Iterator[None]:
    """While a step is traced in this context, each device has `count` shards."""
    token = _MICRO_BATCHES.set(count)
    try:
        yield
    finally:
        _MICRO_BATCHES.reset(token)


def map_shards(function: Callable[..., Any]) -> Callable[..., Any]:
    """Map over a batch's shards. A device takes its own in turn, which accumulates gradients.

    The backward pass computes each again, so only one's activations are held at a time. A loss
    that joins the outputs therefore still sees the whole batch.
    """
    if (count := _MICRO_BATCHES.get()) == 1:
        return map_leading(function)

    def mapped(*args: Any) -> Any:
        turns = jax.tree.map(lambda x: x.reshape(-1, count, *x.shape[1:]).swapaxes(0, 1), args)
        found = jax.lax.map(jax.checkpoint(lambda own: map_leading(function)(*own)), turns)
        return join_shards(jax.tree.map(lambda x: x.swapaxes(0, 1), found))

    return mapped


def join_shards(tree: Any) -> Any:
    """From [shards, rows, ...] to [batch, ...]."""
    return jax.tree.map(lambda leaf: jax.lax.collapse(leaf, 0, 2), tree)
