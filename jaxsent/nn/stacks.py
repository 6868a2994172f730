"""Several LSTM layers, each reading the one below."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from jaxtyping import Array, Bool, Float

from jaxsent.nn.lstm import State, lstm
from jaxsent.nn.products import dense


class Layer(NamedTuple):
    input: Any  # [width, gates]
    recurrent: Any  # [dim, gates]
    bias: Any  # [gates]


Drop = Callable[[int, Array], Array]
"""Dropout on the input of the layer with this number."""


def climb(
    layers: Sequence[Layer],
    projected: Float[Array, "steps lanes gates"],
    carried: Bool[Array, "steps lanes"],
    first: Sequence[State] | None,
    drop: Drop,
    dtype: str,
) -> list[State]:
    """Each layer's state after every step. `projected` is the input times the first's weights."""
    states: list[State] = []
    for number, layer in enumerate(layers):
        if number:
            projected = dense(drop(number, states[-1].hidden), layer.input, dtype)
        start = first[number] if first else None
        states.append(lstm(projected + layer.bias, layer.recurrent, carried, start, dtype))
    return states
