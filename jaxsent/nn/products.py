"""Matrix products in mixed precision."""

import functools

import jax
import jax.numpy as jnp
from jax.experimental.layout import Layout, with_layout_constraint
from jaxtyping import Array, Float


def _dot(left: Array, right: Array) -> Array:
    return jnp.dot(left, right, preferred_element_type=jnp.float32)


@functools.partial(jax.custom_vjp, nondiff_argnums=(2,))
def _rounded(left: Array, right: Array, dtype: str) -> Array:
    return _forward(left, right, dtype)[0]


def _forward(left: Array, right: Array, dtype: str) -> tuple[Array, tuple[Array, Array]]:
    operands = left.astype(dtype), right.astype(dtype)
    return _dot(*operands), operands


def _transposed(matrix: Array) -> Array:
    """A CPU's kernel for bfloat16 takes no transposed operand, so there this one is a copy."""
    return jax.lax.platform_dependent(
        matrix, cpu=lambda own: with_layout_constraint(own.T, Layout((0, 1))), default=jnp.transpose
    )


def _backward(dtype: str, operands: tuple[Array, Array], incoming: Array) -> tuple[Array, Array]:
    """JAX's own rule leaves `incoming` in float32, and so does both products at that speed."""
    (left, right), incoming = operands, incoming.astype(dtype)
    return _dot(incoming, _transposed(right)), _dot(_transposed(left), incoming)


_rounded.defvjp(_forward, _backward)


def product(
    left: Float[Array, "rows inner"], right: Float[Array, "inner columns"], dtype: str
) -> Float[Array, "rows columns"]:
    """Operands in `dtype`, and sums in float32."""
    if dtype == "float32" or dtype in (left.dtype, right.dtype):
        return _forward(left, right, dtype)[0]
    return _rounded(left.astype(jnp.float32), right.astype(jnp.float32), dtype)


def dense(x: Float[Array, "*rows inner"], kernel: Float[Array, "inner width"], dtype: str) -> Array:
    return product(x.reshape(-1, x.shape[-1]), kernel, dtype).reshape(*x.shape[:-1], -1)
