"""`vmap` for axes, such as runs and shards, that often have length one."""

import functools
from collections.abc import Callable
from typing import Any

import jax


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


def join_shards(tree: Any) -> Any:
    """From [shards, rows, ...] to [batch, ...]."""
    return jax.tree.map(lambda leaf: leaf.reshape(-1, *leaf.shape[2:]), tree)
