"""The project's one LSTM: no peepholes, and gates in the order input, forget, candidate, output.

Only the product with the last state is inside the time loop. The caller projects the inputs of all
steps at once, and the backward pass takes the kernel's gradient in one product after its loop.
"""

import functools
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jaxtyping import Array, Bool, Float

from jaxsent.nn.products import product


class State(NamedTuple):
    hidden: Any  # [..., dim]
    memory: Any  # [..., dim]


def _activate(gates: Float[Array, "*rows gates"]) -> Float[Array, "*rows gates"]:
    # A sigmoid is a scaled tanh, so one pass serves all four gates.
    candidate = jnp.arange(gates.shape[-1]) // (gates.shape[-1] // 4) == 2
    scale = jnp.where(candidate, 1.0, 0.5).astype(gates.dtype)
    return jnp.tanh(gates * scale) * scale + (1 - scale)


def _advance(active: Float[Array, "*rows gates"], memory: Float[Array, "*rows dim"]) -> State:
    admit, forget, candidate, output = jnp.split(active, 4, axis=-1)
    memory = forget * memory + admit * candidate
    return State(output * jnp.tanh(memory), memory)


def cell(
    inputs: Float[Array, "rows gates"],
    kernel: Float[Array, "dim gates"],
    state: State,
    dtype: str = "float32",
) -> State:
    """One step, for decoding. `inputs` are projected already, and hold the bias."""
    return _advance(_activate(inputs + product(state.hidden, kernel, dtype)), state.memory)


@functools.partial(jax.custom_vjp, nondiff_argnums=(4,))
def _run(inputs: Array, kernel: Array, keep: Array, first: State, dtype: str) -> State:
    return _forward(inputs, kernel, keep, first, dtype)[0]


def _forward(
    inputs: Array, kernel: Array, keep: Array, first: State, dtype: str
) -> tuple[State, Any]:
    rounded = kernel.astype(dtype)

    def step(state: State, item: tuple[Array, Array]) -> tuple[State, Any]:
        own, kept = item
        active = _activate(own + product(state.hidden * kept, rounded, dtype))
        state = _advance(active, state.memory * kept)
        return state, (state, active)

    _, (states, active) = jax.lax.scan(step, first, (inputs, keep))
    return states, (rounded, keep, first, states, active)


def _backward(dtype: str, saved: Any, incoming: State) -> tuple[Array, Array, None, State]:
    kernel, keep, first, states, active = saved
    before = jax.tree.map(lambda a, b: jnp.concatenate([a[None], b[:-1]]) * keep, first, states)
    # Otherwise the transposition is folded into the product, and repeated at every step.
    transposed = jax.lax.optimization_barrier(kernel.T)

    def step(later: State, item: Any) -> tuple[State, Array]:
        own, kept, active, memory, old_memory = item
        admit, forget, candidate, output = jnp.split(active, 4, axis=-1)
        squashed, by_hidden = jnp.tanh(memory), own.hidden + later.hidden
        by_memory = own.memory + later.memory + by_hidden * output * (1 - squashed**2)
        by_gate = [
            by_memory * candidate * admit * (1 - admit),
            by_memory * old_memory * forget * (1 - forget),
            by_memory * admit * (1 - candidate**2),
            by_hidden * squashed * output * (1 - output),
        ]
        gates = jnp.concatenate(by_gate, axis=-1)
        return State(product(gates, transposed, dtype) * kept, by_memory * forget * kept), gates

    items = incoming, keep, active, states.memory, before.memory
    by_first, gates = jax.lax.scan(step, jax.tree.map(jnp.zeros_like, first), items, reverse=True)
    flat = before.hidden.reshape(-1, len(kernel))
    return gates, product(flat.T, gates.reshape(len(flat), -1), dtype), None, by_first


_run.defvjp(_forward, _backward)


def lstm(
    inputs: Float[Array, "steps lanes gates"],
    kernel: Float[Array, "dim gates"],
    carried: Bool[Array, "steps lanes"],
    first: State | None = None,
    dtype: str = "float32",
) -> State:
    """The state after every step. Where `carried` is false, a step starts from zero.

    A lane can therefore hold several texts, one after another.
    """
    zero = jnp.zeros((inputs.shape[1], len(kernel)), inputs.dtype)
    keep = carried[..., None].astype(inputs.dtype)
    return _run(inputs, kernel, keep, first or State(zero, zero), dtype)
