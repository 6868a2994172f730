"""Gradient reversal (Ganin and Lempitsky, 2015)."""

import jax
import jax.numpy as jnp
from jaxtyping import Array, Float, ScalarLike


@jax.custom_vjp
def reverse_gradient(x: Float[Array, "*shape"], strength: ScalarLike) -> Float[Array, "*shape"]:
    """The identity, whose gradient is multiplied by `-strength`."""
    return x


def _forward(x: Array, strength: ScalarLike) -> tuple[Array, Array]:
    return x, jnp.asarray(strength)


def _backward(strength: Array, gradient: Array) -> tuple[Array, None]:
    return (-strength * gradient).astype(gradient.dtype), None


reverse_gradient.defvjp(_forward, _backward)
