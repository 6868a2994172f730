"""Noise keyed by what an item is, not by where padding and sharding have put it."""

import jax
import jax.numpy as jnp
from jaxtyping import Array, Bool, Float, Int, PRNGKeyArray, ScalarLike


def uniform(
    key: PRNGKeyArray, identity: Int[Array, " items"], shape: tuple[int, ...] = ()
) -> Float[Array, "items ..."]:
    """An item's draws depend only on `key` and its identity."""
    keys = jax.vmap(jax.random.fold_in, (None, 0))(key, identity)
    return jax.vmap(lambda own: jax.random.uniform(own, shape))(keys)


def keep_mask(
    key: PRNGKeyArray, identity: Int[Array, " items"], rate: ScalarLike, shape: tuple[int, ...] = ()
) -> Bool[Array, "items ..."]:
    """False with probability `rate`."""
    return uniform(key, identity, shape) >= rate


def dropout(
    key: PRNGKeyArray,
    x: Float[Array, "*shape"],
    identity: Int[Array, "..."],
    rate: ScalarLike,
) -> Float[Array, "*shape"]:
    """`identity` has the leading axes of `x`."""
    kept = keep_mask(key, identity.ravel(), rate, x.shape[identity.ndim :])
    return jnp.where(kept.reshape(x.shape), x / (1 - rate), 0)
