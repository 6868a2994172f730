"""The masked-LM loss, with a fixed number of guesses whatever the layout."""

from typing import Any

import jax
import jax.numpy as jnp
from jaxtyping import Array, Bool, Float, PRNGKeyArray, Scalar, ScalarLike

from jaxsent.encoders.transformer.network import Dropout, Transformer
from jaxsent.encoders.transformer.pieces import Packed
from jaxsent.nn import losses, noise
from jaxsent.nn.segments import take

_EVERY = 7  # Near BERT's 15%.
_LONGEST = 8192


def _inner(text: Packed) -> Bool[Array, " tokens"]:
    return (text.position > 0) & (jnp.roll(text.position, -1) > 0)


def at_random(key: PRNGKeyArray, text: Packed, rate: ScalarLike, mask: int) -> Packed:
    """Put `mask` for each token but the marks, with the chance `rate`."""
    identity = take(text.identity, text.row) * _LONGEST + text.position
    hidden = _inner(text) & ~noise.keep_mask(key, identity, rate)
    return text._replace(ids=jnp.where(hidden, mask, text.ids))


def choose(key: PRNGKeyArray, text: Packed, rows: Bool[Array, " batch"]) -> Bool[Array, " tokens"]:
    """Every seventh token of these `rows`, from a random one on. The marks are spared."""
    phase = (noise.uniform(key, text.identity) * _EVERY).astype(int)
    return _inner(text) & take(rows, text.row) & (text.position % _EVERY == take(phase, text.row))


def hidden_pass(
    network: Transformer,
    params: Any,
    text: Packed,
    dropout: Dropout,
    mask: int,
    rows: Bool[Array, " batch"] | None,
) -> tuple[Float[Array, "batch dim"], tuple[Scalar, Scalar] | None]:
    """Read `text` with `mask` for its hidden tokens. Give its pooled features, and `entropy`.

    Tokens are chosen and guessed only in the `rows`, if any are given.
    """
    chosen = False if rows is None else choose(jax.random.fold_in(dropout.key, 2**20), text, rows)
    masked = text._replace(ids=jnp.where(text.hidden | chosen, mask, text.ids))
    found: Any = network.apply({"params": params}, masked, dropout, rows is not None)
    guessed = None if chosen is False else entropy(network, params, found.tokens, text, chosen)  # type: ignore[arg-type]
    return found.pooled, guessed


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
