"""The two Tree-LSTM cells of Tai, Socher and Manning (2015), over a schedule of a batch's nodes.

A schedule is a [steps, width] grid of the nodes that have children, each a step later than its
children. Leaves depend on their word alone, so they are computed beforehand, once for each word.
A state is h and c side by side. Results are the words' states, followed by those of the grid.
"""

import functools
from typing import Any

import jax
import jax.numpy as jnp
from jaxtyping import Array, Float, Int

from jaxsent.nn.products import product
from jaxsent.nn.segments import segment_sum, take


def _state(output: Array, memory: Array) -> Array:
    return jnp.concatenate([jax.nn.sigmoid(output) * jnp.tanh(memory), memory], axis=-1)


def binary_leaves(projected: Float[Array, "words state"]) -> Float[Array, "words state"]:
    """c = x W_c + b_c, and h = sigmoid(x W_o + b_o) tanh(c). The output gate comes first."""
    return _state(*jnp.split(projected, 2, axis=1))


def _compose(gates: Array, memories: Float[Array, "width 2 dim"]) -> Array:
    admit, left, right, output, candidate = jnp.split(gates, 5, axis=1)
    kept = jax.nn.sigmoid(left) * memories[:, 0] + jax.nn.sigmoid(right) * memories[:, 1]
    return _state(output, jax.nn.sigmoid(admit) * jnp.tanh(candidate) + kept)


def _level(
    kernel: Array, bias: Array, dtype: str, states: Array, item: tuple[Array, Array]
) -> tuple[Array, Any]:
    start, own = item
    hidden, memories = jnp.split(take(states, own), 2, axis=2)
    gates = product(hidden := hidden.reshape(len(own), -1), kernel, dtype) + bias
    # Without the barrier, XLA reads the children again later, and copies the buffer to do so.
    gates, hidden, memories = jax.lax.optimization_barrier((gates, hidden, memories))
    states = jax.lax.dynamic_update_slice(states, _compose(gates, memories), (start, 0))
    return states, (gates, hidden, memories)


@functools.partial(jax.custom_vjp, nondiff_argnums=(4,))
def binary(leaves: Array, kernel: Array, bias: Array, children: Array, dtype: str) -> Array:
    """`children` is [steps, width, 2], and indexes the result. `kernel` is [2 dim, 5 dim].

    With no gradient to take, the steps of zeros that pad it are skipped. The backward pass updates
    one buffer in place, and takes the kernel's gradient after its loop.
    """
    (steps, width, _), rounded = children.shape, kernel.astype(dtype)

    def step(number: Array, states: Array) -> Array:
        item = len(leaves) + width * number, children[number]
        return _level(rounded, bias, dtype, states, item)[0]

    used = jnp.arange(1, steps + 1).max(where=children.any(axis=(1, 2)), initial=0)
    return jax.lax.fori_loop(0, used, step, jnp.pad(leaves, ((0, steps * width), (0, 0))))


def _forward(
    leaves: Array, kernel: Array, bias: Array, children: Array, dtype: str
) -> tuple[Array, Any]:
    (steps, width, _), rounded = children.shape, kernel.astype(dtype)
    step = functools.partial(_level, rounded, bias, dtype)
    items = len(leaves) + width * jnp.arange(steps), children
    states, saved = jax.lax.scan(step, jnp.pad(leaves, ((0, steps * width), (0, 0))), items)
    return states, (rounded, items, saved)


def _backward(dtype: str, saved: Any, incoming: Array) -> tuple[Array, Array, Array, None]:
    kernel, items, (gates, hidden, memories) = saved
    (steps, width, _), transposed = gates.shape, jax.lax.optimization_barrier(kernel.T)

    def step(by_state: Array, item: tuple[Array, ...]) -> tuple[Array, Array]:
        start, own, gates, memories = item
        later = jax.lax.dynamic_slice_in_dim(by_state, start, width)
        by_gate, by_memory = jax.lax.optimization_barrier(
            jax.vjp(_compose, gates, memories)[1](later)
        )
        by_hidden = product(by_gate, transposed, dtype).reshape(by_memory.shape)
        by_child = jnp.concatenate([by_hidden, by_memory], axis=2)
        return by_state.at[own].add(by_child, mode="promise_in_bounds"), by_gate

    by_state, by_gate = jax.lax.scan(step, incoming, (*items, gates, memories), reverse=True)
    hidden, by_gate = hidden.reshape(steps * width, -1), by_gate.reshape(steps * width, -1)
    return by_state[: -steps * width], product(hidden.T, by_gate, dtype), by_gate.sum(axis=0), None


binary.defvjp(_forward, _backward)


def child_sum(
    projected: Float[Array, "words gates"],
    kernel: Float[Array, "dim gates"],
    leaves: tuple[Int[Array, " leaves"], Int[Array, " leaves"]],
    grid: tuple[Int[Array, "steps width"], Int[Array, "steps width"]],
    dtype: str,
) -> Array:
    """`leaves` and `grid` each give their nodes' words and parents. Gates are as in `nn.lstm`.

    A parent is a slot of the grid plus one, and zero is none. As a node ends, it adds its h and its
    forgotten c to its parent's sums, so a node may have any number of children.
    """
    (words, parents), dim = grid, len(kernel)
    forgetting = slice(dim, 2 * dim)
    by_child, by_sum = kernel[:, forgetting], jnp.delete(kernel, forgetting, axis=1)
    own = jnp.delete(projected, forgetting, axis=1)
    forget = take(projected[:, forgetting], jnp.pad(words.ravel(), (1, 0)))

    def finish(gates: Array, kept: Array | float) -> Array:
        admit, candidate, output = jnp.split(gates, 3, axis=1)
        return _state(output, jax.nn.sigmoid(admit) * jnp.tanh(candidate) + kept)

    def message(states: Array, forget: Array) -> Array:
        hidden, memory = jnp.split(states, 2, axis=1)
        kept = jax.nn.sigmoid(forget + product(hidden, by_child, dtype)) * memory
        return jnp.concatenate([hidden, kept], axis=1)

    def step(sums: Array, item: tuple[Array, ...]) -> tuple[Array, Array]:
        start, gates, forget, parent = item
        hidden, kept = jnp.split(jax.lax.dynamic_slice_in_dim(sums, start, len(gates)), 2, axis=1)
        states = finish(gates + product(hidden, by_sum, dtype), kept)
        return sums.at[parent].add(message(states, forget), mode="promise_in_bounds"), states

    alone = finish(own, 0.0)
    sent = message(take(alone, leaves[0]), take(forget, leaves[1]))
    starts = 1 + words.shape[1] * jnp.arange(len(words))
    items = starts, take(own, words), take(forget, parents), parents
    _, states = jax.lax.scan(step, segment_sum(sent, leaves[1], words.size + 1), items)
    return jnp.concatenate([alone, states.reshape(words.size, -1)])
