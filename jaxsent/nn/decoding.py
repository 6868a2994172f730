"""Decoding on the device, in a fixed number of steps."""

from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
from jaxtyping import Array, Float, Int

from jaxsent.data.rewriting.words import END, PAD, START

Step = Callable[[Any, Array], tuple[Any, Array]]
"""(state, each row's last word) -> (state, each row's logits)."""


def _best(logits: Float[Array, "rows words"]) -> Int[Array, " rows"]:
    """`argmax`, as two plain reductions, which a CPU vectorises and its paired one it does not."""
    word = jnp.arange(logits.shape[1], dtype=logits.dtype)
    logits = jnp.where((word == PAD) | (word == START), -jnp.inf, logits)
    hits = logits == logits.max(axis=1, keepdims=True)
    return jnp.where(hits, word, len(word) - 1).min(axis=1).astype(int)


def greedy(step: Step, state: Any, rows: int, steps: int) -> Int[Array, "{steps} {rows}"]:
    """The likeliest word at each step. From a row's end on, its words are zero."""

    def advance(carry: tuple[Any, Array], _: None) -> tuple[Any, Array]:
        state, last = carry
        state, logits = step(state, last)
        word = _best(logits)
        word = jnp.where((last == PAD) | (word == END), PAD, word)
        return (state, word), word

    return jax.lax.scan(advance, (state, jnp.full(rows, START)), length=steps)[1]
