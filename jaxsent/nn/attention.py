"""Dot-product attention: cuDNN's where the device has it, and a plain version elsewhere."""

import jax
import jax.numpy as jnp
from jaxtyping import Array, Bool, Float


def can_fuse(dtype: str) -> bool:
    """cuDNN's kernel takes half precision, on NVIDIA's cards since Ampere."""
    device = jax.local_devices()[0]
    nvidia = "nvidia" in device.device_kind.lower()
    return nvidia and dtype == "bfloat16" and float(device.compute_capability) >= 8


def attend(
    query: Float[Array, "lanes asked heads dim"],
    key: Float[Array, "lanes seq heads dim"],
    value: Float[Array, "lanes seq heads dim"],
    mask: Bool[Array, "lanes asked seq"],
    dtype: str,
    fused: bool = False,
) -> Float[Array, "lanes asked heads dim"]:
    """Every query must see some key."""
    if fused and query.shape == key.shape and query.shape[-1] % 8 == 0:
        q, k, v = (x.astype(dtype) for x in (query, key, value))
        # JAX cannot stack runs over this kernel unless each head has its own mask.
        mask = jnp.broadcast_to(mask[:, None], (len(mask), query.shape[2], *mask.shape[1:]))
        return jax.nn.dot_product_attention(q, k, v, mask=mask, implementation="cudnn")
    # With heads before tokens, and the division last, a CPU takes half the time of JAX's own.
    query *= query.shape[-1] ** -0.5
    query, key, value = (x.swapaxes(1, 2).astype(dtype) for x in (query, key, value))
    scores = jnp.einsum("bhqd,bhkd->bhqk", query, key, preferred_element_type=jnp.float32)
    scores += jnp.where(mask, 0.0, -1e30)[:, None]
    weights = jnp.exp(scores - jax.lax.stop_gradient(scores.max(axis=-1, keepdims=True)))
    mixed = jnp.matmul(weights.astype(dtype), value, preferred_element_type=jnp.float32)
    return (mixed / weights.sum(axis=-1, keepdims=True)).swapaxes(1, 2)
