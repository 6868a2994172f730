"""Decoding on the device, until every row has ended or the steps have run out."""

from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
from jaxtyping import Array, Float, Int

from jaxsent.data.rewriting.words import END, PAD, START
from jaxsent.nn.segments import take

Step = Callable[[Any, Array], tuple[Any, Array]]
"""(state, each row's last word) -> (state, each row's logits)."""


def _allowed(logits: Float[Array, "rows words"]) -> Float[Array, "rows words"]:
    word = jnp.arange(logits.shape[1])
    return jnp.where((word == PAD) | (word == START), -jnp.inf, logits)


def _best(logits: Float[Array, "rows words"]) -> Int[Array, " rows"]:
    """`argmax`, as two plain reductions, which a CPU vectorises and its paired one it does not."""
    word, logits = jnp.arange(logits.shape[1], dtype=logits.dtype), _allowed(logits)
    hits = logits == logits.max(axis=1, keepdims=True)
    return jnp.where(hits, word, len(word) - 1).min(axis=1).astype(int)


def _until_ended(advance: Callable[[Any, Array], Any], state: Any, idle: Any, steps: int) -> Any:
    """A scan that stops once all words are zero, and gives the last state and the outputs.

    `advance` is (state, words) -> (state, outputs). Outputs are a tuple that ends with the next
    words, and `idle` stands for those of the steps that are left.
    """

    def body(carry: tuple[Any, ...]) -> tuple[Any, ...]:
        number, last, state, outputs = carry
        state, own = advance(state, last)
        outputs = jax.tree.map(lambda every, one: every.at[number].set(one), outputs, own)
        return number + 1, own[-1], state, outputs

    outputs = jax.tree.map(lambda one: jnp.broadcast_to(one, (steps, *one.shape)), idle)
    first = 0, jnp.full_like(idle[-1], START), state, outputs
    return jax.lax.while_loop(lambda c: (c[0] < steps) & (c[1] != PAD).any(), body, first)[2:]


def greedy(step: Step, state: Any, rows: int, steps: int) -> Int[Array, "{steps} {rows}"]:
    """The likeliest word at each step. From a row's end on, its words are zero."""

    def advance(state: Any, last: Array) -> tuple[Any, tuple[Array]]:
        state, logits = step(state, last)
        word = _best(logits)
        return state, (jnp.where((last == PAD) | (word == END), PAD, word),)

    return _until_ended(advance, state, (jnp.full(rows, PAD, int),), steps)[1][0]


def beam(step: Step, state: Any, rows: int, steps: int, width: int) -> Int[Array, "{steps} {rows}"]:
    """Of `beams`, the one whose words are likeliest on average, since a sum favours short texts."""
    if width == 1:
        return greedy(step, state, rows, steps)
    words, total, length = beams(step, state, rows, steps, width)
    return words[:, jnp.arange(rows), (total / length).argmax(axis=1)]


def beams(
    step: Step, state: Any, rows: int, steps: int, width: int
) -> tuple[Int[Array, "steps rows width"], Float[Array, "rows width"], Int[Array, "rows width"]]:
    """Keep each row's `width` likeliest beginnings. Every array of `state` has its rows first.

    Gives their words, their log probabilities in falling order, and the steps that they took.
    """
    first = jnp.arange(rows) * width

    def advance(carry: tuple[Any, ...], last: Array) -> tuple[Any, tuple[Array, Array]]:
        state, total, length = carry
        state, logits = step(state, last)
        ended, count = last == PAD, logits.shape[1]
        # A text that has ended goes on in one way only, at no cost.
        rest = jnp.where(jnp.arange(count) == PAD, 0, -jnp.inf)
        logs = jnp.where(ended[:, None], rest, jax.nn.log_softmax(_allowed(logits)))
        total, choice = jax.lax.top_k((total[:, None] + logs).reshape(rows, -1), width)
        origin, word = (first[:, None] + choice // count).ravel(), choice.ravel() % count
        word = jnp.where(word == END, PAD, word)
        state, length = jax.tree.map(lambda leaf: take(leaf, origin), (state, length + ~ended))
        return (state, total.ravel(), length), (origin, word)

    state = jax.tree.map(lambda leaf: leaf.repeat(width, axis=0), state)
    total = jnp.where(jnp.arange(rows * width) % width == 0, 0, -jnp.inf)
    start = state, total, jnp.zeros(rows * width, int)
    idle = jnp.arange(rows * width), jnp.full(rows * width, PAD, int)
    (_, total, length), choices = _until_ended(advance, start, idle, steps)

    def back(place: Array, choice: tuple[Array, Array]) -> tuple[Array, Array]:
        return take(choice[0], place), take(choice[1], place)

    words = jax.lax.scan(back, jnp.arange(rows * width), choices, reverse=True)[1]
    return words.reshape(steps, rows, width), total.reshape(rows, -1), length.reshape(rows, -1)
