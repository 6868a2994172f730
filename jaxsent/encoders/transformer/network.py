"""The transformer, with its heads for classifying and for masked words."""

from typing import Any, NamedTuple

import flax.linen as nn
import jax
import jax.numpy as jnp
from jaxtyping import Array, ArrayLike, Float, Int, PRNGKeyArray, ScalarLike

from jaxsent.encoders.transformer.architecture import Architecture
from jaxsent.encoders.transformer.pieces import SLOTS, Packed
from jaxsent.nn import attention, noise, products
from jaxsent.nn.segments import take

_ACTIVATIONS: dict[str, Any] = {
    "gelu": lambda x: x * (1 + jax.lax.erf(x * 0.5**0.5)) / 2,
    "gelu_new": jax.nn.gelu,
    "gelu_pytorch_tanh": jax.nn.gelu,
    "relu": jax.nn.relu,
    "silu": jax.nn.silu,
    "tanh": jnp.tanh,
}


class Dropout(NamedTuple):
    key: PRNGKeyArray
    rate: ScalarLike


class Tokens(NamedTuple):
    """Some tokens of each lane."""

    position: Int[Array, "lanes seq"]
    slot: Int[Array, "lanes seq"]
    identity: Int[Array, "lanes seq"]


class Encoded(NamedTuple):
    pooled: Float[Array, "batch dim"]
    """What the model's own classifier reads."""
    tokens: Float[Array, "lanes seq dim"] | None


class Linear(nn.Module):
    width: int
    bias: bool
    dtype: str

    @nn.compact
    def __call__(self, x: Float[Array, "*rows inner"]) -> Float[Array, "*rows width"]:
        kernel = self.param("kernel", nn.initializers.normal(0.02), (x.shape[-1], self.width))
        y = products.dense(x, kernel, self.dtype)
        return y + self.param("bias", nn.initializers.zeros, (self.width,)) if self.bias else y


class Part(nn.Module):
    architecture: Architecture
    dtype: str = "float32"
    fused: bool = False
    """Whether attention is cuDNN's."""

    def linear(self, name: str, x: Array, width: int | None = None) -> Array:
        own = self.architecture
        # Softmax ignores a key's bias, so Adam would only blow up the rounding in its gradient.
        bias = not own.modern and name != "key"
        return Linear(width or own.dim, bias, self.dtype, name=name)(x)

    def norm(self, name: str, x: Array) -> Array:
        own = self.architecture
        options = {"use_bias": not own.modern, "use_fast_variance": False}
        return nn.LayerNorm(own.epsilon, name=name, **options)(x)  # type: ignore[arg-type]


def _drop(x: Array, tokens: Tokens, dropout: Dropout | None, site: int) -> Array:
    if dropout is None:
        return x
    return noise.dropout(jax.random.fold_in(dropout.key, site), x, tokens.identity, dropout.rate)


def _rotate(
    x: Float[Array, "lanes seq heads dim"], position: Int[Array, "lanes seq"], base: float
) -> Float[Array, "lanes seq heads dim"]:
    half = x.shape[-1] // 2
    angle = position[..., None, None] * base ** (-jnp.arange(half) / half)
    first, second, cos, sin = x[..., :half], x[..., half:], jnp.cos(angle), jnp.sin(angle)
    return jnp.concatenate([first * cos - second * sin, second * cos + first * sin], axis=-1)


class Layer(Part, kw_only=True):
    number: int

    @nn.compact
    def __call__(
        self,
        x: Float[Array, "lanes seq dim"],
        tokens: Tokens,
        wanted: Int[Array, "lanes asked"] | None,
        dropout: Dropout | None,
    ) -> Float[Array, "lanes asked dim"]:
        """The outputs of the `wanted` tokens, by default all."""
        own = self.architecture

        def asked(values: Array) -> Array:
            return values if wanted is None else jax.vmap(take)(values, wanted)

        seen = self.norm("attention_norm", x) if own.modern and self.number else x
        asking = Tokens(*map(asked, tokens))
        attended = self.linear("output", self.attend(asked(seen), asking, seen, tokens))
        x = asked(x) + _drop(attended, asking, dropout, 2 * self.number + 1)
        if own.modern:
            seen = self.norm("feed_norm", x)
        else:
            seen = x = self.norm("attention_norm", x)
        inner = _ACTIVATIONS[own.activation](self.linear("up", seen, own.inner))
        inner = inner * self.linear("gate", seen, own.inner) if own.modern else inner
        x += _drop(self.linear("down", inner), asking, dropout, 2 * self.number + 2)
        return x if own.modern else self.norm("feed_norm", x)

    def attend(self, asker: Array, asking: Tokens, seen: Array, tokens: Tokens) -> Array:
        """A token sees its own text alone."""
        own, reach = self.architecture, self.architecture.reach[self.number]
        query, key, value = (
            self.linear(name, x).reshape(*x.shape[:2], own.heads, -1)
            for name, x in (("query", asker), ("key", seen), ("value", seen))
        )
        if own.rotary:
            base = own.rotary[reach is not None]
            query, key = _rotate(query, asking.position, base), _rotate(key, tokens.position, base)
        mask = asking.slot[:, :, None] == tokens.slot[:, None]
        if reach is not None:
            mask &= jnp.abs(asking.position[:, :, None] - tokens.position[:, None]) <= reach
        mixed = attention.attend(query, key, value, mask, self.dtype, self.fused)
        return mixed.reshape(asker.shape)


class Head(Part, kw_only=True):
    activation: str
    normalised: bool

    @nn.compact
    def __call__(self, x: Float[Array, "rows dim"]) -> Float[Array, "rows dim"]:
        x = _ACTIVATIONS[self.activation](self.linear("dense", x))
        return self.norm("norm", x) if self.normalised else x


class Transformer(Part):
    """Its weights always come from a pretrained model."""

    remat: bool = False
    """Compute each layer again in the backward pass, in place of keeping its activations."""

    @nn.compact
    def __call__(
        self, text: Packed, dropout: Dropout | None = None, every_token: bool = False
    ) -> Encoded:
        """Unless `every_token` or pooling needs them, the last layer skips all but each first."""
        own, parts = self.architecture, (self.architecture, self.dtype, self.fused)
        identity = take(text.identity, text.row) * own.positions + text.position
        tokens = Tokens(*map(text.grid, (text.position, text.slot, identity)))
        tables: Any = self.get_variable("params", "embeddings")
        x = take(tables["words"], text.grid(text.ids))
        if "positions" in tables:
            x += take(tables["positions"], tokens.position + own.first_position)
        if "types" in tables:
            x += tables["types"][0]
        x = _drop(self.norm("embedding_norm", x), tokens, dropout, 0)

        members = tokens.slot[:, None] == jnp.arange(1, SLOTS + 1)[:, None]
        firsts, whole = members.argmax(axis=2), every_token or own.mean_pooling
        layer = nn.remat(Layer) if self.remat else Layer
        for number in range(len(own.reach)):
            wanted = None if whole or number + 1 < len(own.reach) else firsts
            x = layer(*parts, number=number, name=f"layer_{number}")(x, tokens, wanted, dropout)
        x = self.norm("final_norm", x) if own.modern else x

        pooled = jax.vmap(take)(x, firsts) if whole else x
        if own.mean_pooling:
            shares = members / jnp.maximum(members.sum(axis=2, keepdims=True), 1)
            pooled = jnp.matmul(shares, x, precision="highest")
        head = Head(*parts, activation=own.head_activation, normalised=own.modern, name="pooler")
        pooled = head(take(pooled.reshape(-1, own.dim), text.place))
        return Encoded(pooled, x if whole else None)

    def words(
        self, params: Any, states: Float[Array, "rows dim"]
    ) -> Float[Array, "rows vocabulary"]:
        """The masked-LM head's logits. Call it on the module itself, without `apply`."""
        own, weights = self.architecture, params["word_head"]
        activation = own.head_activation if own.modern else own.activation
        head: Any = Head(own, self.dtype, activation=activation, normalised=True, parent=None)
        states = head.apply({"params": weights}, states)
        return products.dense(states, params["embeddings"]["words"].T, self.dtype) + weights["bias"]


def classify(params: Any, pooled: Float[ArrayLike, "batch dim"]) -> Any:
    """The logits, by NumPy if it is given NumPy arrays."""
    return pooled @ params["classifier"]["kernel"] + params["classifier"]["bias"]
