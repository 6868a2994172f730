"""Matrix products in mixed precision."""

import jax.numpy as jnp
from jaxtyping import Array, Float


def product(
    left: Float[Array, "rows inner"], right: Float[Array, "inner columns"], dtype: str
) -> Float[Array, "rows columns"]:
    """Operands in `dtype`, and sums in float32."""
    return jnp.dot(left.astype(dtype), right.astype(dtype), preferred_element_type=jnp.float32)


def dense(x: Float[Array, "*rows inner"], kernel: Float[Array, "inner width"], dtype: str) -> Array:
    return product(x.reshape(-1, x.shape[-1]), kernel, dtype).reshape(*x.shape[:-1], -1)
