"""The masked-LM loss, with a fixed number of guesses whatever the layout."""

from typing import Any

import jax.numpy as jnp
from jaxtyping import Array, Bool, Float, PRNGKeyArray, Scalar

from jaxsent.encoders.transformer.network import Transformer
from jaxsent.encoders.transformer.pieces import Packed
from jaxsent.nn import losses, noise
from jaxsent.nn.segments import take

_EVERY = 7  # Near BERT's 15%.


def choose(key: PRNGKeyArray, text: Packed, rows: Bool[Array, " batch"]) -> Bool[Array, " tokens"]:
    """Every seventh token of these `rows`, from a random one on. The marks are spared."""
    phase = (noise.uniform(key, text.identity) * _EVERY).astype(int)
    inner = (text.position > 0) & (jnp.roll(text.position, -1) > 0)
    return inner & take(rows, text.row) & (text.position % _EVERY == take(phase, text.row))


def entropy(
    network: Transformer,
    params: Any,
    states: Float[Array, "lanes seq dim"],
    text: Packed,
    chosen: Bool[Array, " tokens"],
) -> tuple[Scalar, Scalar]:
    """The sum over the `chosen` tokens, and their number."""
    (places,) = jnp.nonzero(chosen, size=len(chosen) // _EVERY + len(text.place))
    logits = network.words(params, take(states.reshape(-1, states.shape[-1]), places))
    each, count = losses.word_entropy(logits, take(text.ids, places)), chosen.sum()
    return each.sum(where=jnp.arange(len(places)) < count), count
