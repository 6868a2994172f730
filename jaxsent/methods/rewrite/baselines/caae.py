"""The cross-aligned autoencoder (Shen, Lei, Barzilay and Jaakkola, NIPS 2017)."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

import flax.linen as nn
import jax
import jax.numpy as jnp
from jaxtyping import Array, Bool, Float, Int, PRNGKeyArray

from jaxsent.config import Config, RewriteDataConfig, setting
from jaxsent.data.dataset import TrainingData
from jaxsent.data.rewriting.words import START
from jaxsent.methods.base import Method, Saved, Training
from jaxsent.methods.rewrite.baselines import gru
from jaxsent.methods.rewrite.batches import Batch, WordsConfig
from jaxsent.methods.rewrite.descent import DescentConfig, Params
from jaxsent.methods.rewrite.layers import (
    Network,
    by_class,
    mean_over_rows,
    pooled_windows,
    teacher_forcing,
    word_losses,
)
from jaxsent.methods.rewrite.rewriter import Rewriter
from jaxsent.nn.decoding import greedy
from jaxsent.nn.losses import Terms
from jaxsent.nn.noise import dropout, uniform
from jaxsent.nn.products import dense
from jaxsent.nn.segments import take

_WIDTHS, _SHUFFLE = (1, 2, 3, 4, 5), 3
# The generator heeds the discriminators only while both losses are below this.
_TRUSTED = 1.2


@dataclass(frozen=True)
class CaaeModelConfig(WordsConfig):
    width: int = setting(100, "The width of the embeddings.", least=1)
    dim: int = setting(500, "The width of the content vector.", least=1)
    label_dim: int = setting(200, "That of a class's vector. The GRUs hold both.", least=1)
    filters: int = setting(128, "A discriminator's filters of each width.", least=1)
    temperature: float = setting(0.1, "That of the Gumbel softmax in free running.", least=0.01)
    adversary: float = setting(1.0, "The weight of fooling the discriminators.", least=0)
    dropout: float = setting(
        0.5, "Dropout on the GRUs' inputs and on the outputs'.", least=0, below=1
    )


@dataclass(frozen=True)
class CaaeConfig(Config):
    data: RewriteDataConfig = field(default_factory=RewriteDataConfig)
    train: DescentConfig = field(default_factory=DescentConfig)
    model: CaaeModelConfig = field(default_factory=CaaeModelConfig)


class Autoencoder(Network):
    words: int
    outputs: int
    width: int
    dim: int
    label_dim: int
    dtype: str

    def setup(self) -> None:
        whole, normal = self.dim + self.label_dim, nn.initializers.normal
        self.table = self.param("table", normal(0.5), (self.words, self.width))
        self.labels = self.param("labels", normal(0.5), (2, 2, self.label_dim))
        self.encoder, self.generator = (
            self.param(n, gru.initial, self.width, whole) for n in ("encoder", "generator")
        )
        self.output = self.param("output", nn.initializers.lecun_normal(), (whole, self.outputs))
        self.bias = self.param("bias", nn.initializers.zeros, (self.outputs,))

    def encode(
        self, x: Float[Array, "length rows width"], real: Array, label: Array
    ) -> Float[Array, "rows dim"]:
        first = jnp.pad(take(self.labels[0], label), ((0, 0), (0, self.dim)))
        return gru.read(self.encoder, first, x[::-1], real[::-1])[-1, :, self.label_dim :]

    def first(self, code: Float[Array, "rows dim"], label: Int[Array, " rows"]) -> Array:
        return jnp.concatenate([take(self.labels[1], label), code], axis=1)


class Discriminator(Network):
    dim: int
    filters: int
    dtype: str

    def setup(self) -> None:
        matrix = nn.initializers.lecun_normal()
        self.kernels = [
            self.param(f"width_{w}", matrix, (w * self.dim, self.filters)) for w in _WIDTHS
        ]
        self.biases = self.param("biases", nn.initializers.zeros, (len(_WIDTHS), self.filters))
        self.output = self.param("output", matrix, (len(_WIDTHS) * self.filters, 1))
        self.bias = self.param("bias", nn.initializers.zeros, ())

    def __call__(
        self, states: Float[Array, "length rows dim"], real: Bool[Array, "length rows"]
    ) -> Array:
        """The log odds that the states come from a real sentence."""
        pooled = pooled_windows(states, real, self.kernels, self.biases, self.dtype)
        return nn.leaky_relu(pooled, 0.01) @ self.output[:, 0] + self.bias


def shuffled(key: PRNGKeyArray, ids: Int[Array, "length rows"], identity: Array) -> Array:
    """No word moves by more than three places."""
    places = (
        jnp.arange(len(ids))[:, None] + (_SHUFFLE + 1) * uniform(key, identity, ids.shape[:1]).T
    )
    return jnp.take_along_axis(ids, jnp.argsort(jnp.where(ids > 0, places, jnp.inf), axis=0), 0)


@dataclass(frozen=True)
class Caae:
    autoencoder: Autoencoder
    discriminator: Discriminator

    @property
    def rounds(self) -> tuple[Mapping[str, Any], ...]:
        return dict.fromkeys(("first", "second"), self.discriminator), {
            "autoencoder": self.autoencoder
        }

    def terms(
        self, number: int, params: Params, batch: Batch, settings: Any, key: PRNGKeyArray
    ) -> Terms:
        own, dtype = self.autoencoder.using(params["autoencoder"]), self.autoencoder.dtype
        table, generator, output, bias = own.table, own.generator, own.output, own.bias
        keys, (inputs, targets) = jax.random.split(key, 5), teacher_forcing(batch.ids, own.outputs)

        def drop(key: PRNGKeyArray, x: Array) -> Array:
            return dropout(key, x.swapaxes(0, 1), batch.identity, settings["dropout"]).swapaxes(
                0, 1
            )

        def free(carry: tuple[Array, Array], step_key: PRNGKeyArray) -> tuple[Any, Array]:
            # Without the real sentences' dropout, a discriminator could tell these by its absence.
            input_key, output_key, word_key = jax.random.split(step_key, 3)
            state = gru.step(generator, carry[0], drop(input_key, carry[1][None])[0])
            rows = jax.vmap(jax.random.fold_in, (None, 0))(word_key, batch.identity)
            noise = jax.vmap(lambda row: jax.random.gumbel(row, bias.shape))(rows)
            logits = dense(drop(output_key, state[None])[0], output, dtype) + bias
            mix = nn.softmax((logits + noise) / settings["temperature"])
            return (state, dense(mix, table[: len(bias)], dtype)), state

        x = drop(keys[1], take(table, shuffled(keys[0], batch.ids, batch.identity)))
        code = own.encode(x, batch.ids > 0, batch.label)
        same, other = own.first(code, batch.label), own.first(code, 1 - batch.label)
        forced = gru.read(generator, same, drop(keys[2], take(table, inputs)), inputs > 0)
        start = other, jnp.broadcast_to(table[START], (len(code), table.shape[1]))
        moved = jax.lax.scan(free, start, jax.random.split(keys[3], len(inputs)))[1]
        real, fake = (
            by_class(jnp.concatenate([a[None], b])) for a, b in ((same, forced), (other, moved))
        )
        shown, counted = (
            by_class(jnp.pad(inputs > 0, ((1, 0), (0, 0)), "edge")),
            by_class(batch.real, 0),
        )
        terms: Terms = {}
        for side, name in enumerate(("first", "second")):
            judge = self.discriminator.using(params[name])
            odds = judge(fake[1 - side], shown[1 - side])
            if number:
                trusted = jnp.maximum(settings["first_loss"], settings["second_loss"]) < _TRUSTED
                fooled = nn.softplus(-odds).sum(where=counted[1 - side])
                terms[f"{name}_fooling_loss"] = (
                    trusted * settings["adversary"] * fooled,
                    counted[1 - side].sum(),
                )
            else:
                losses = nn.softplus(-judge(real[side], shown[side])).sum(where=counted[side])
                losses += nn.softplus(odds).sum(where=counted[1 - side])
                terms[f"{name}_loss"] = losses, counted.sum() / 2
        if number:
            halves = by_class(drop(keys[4], forced)), by_class(targets), batch.slots.T
            losses = jax.vmap(
                lambda *half: word_losses(lambda h: dense(h, output, dtype) + bias, *half)
            )(*halves)
            terms["rebuilding_loss"] = mean_over_rows(losses.ravel(), batch)
        return terms

    def rewrite(self, params: Params, ids: Array, wanted: Array) -> tuple[Array, Array]:
        own = self.autoencoder.using(params["autoencoder"])
        table, generator, output, bias = own.table, own.generator, own.output, own.bias

        def step(state: Array, word: Array) -> tuple[Array, Array]:
            state = gru.step(generator, state, take(table, word))
            return state, state @ output + bias

        first = own.first(own.encode(take(table, ids.T), ids.T > 0, 1 - wanted), wanted)
        return ids > 0, greedy(step, first, len(ids), ids.shape[1] + 2).T


def build(model: CaaeModelConfig, words: int, dtype: str) -> Caae:
    autoencoder = Autoencoder(
        words, model.outputs(words), model.width, model.dim, model.label_dim, dtype
    )
    return Caae(autoencoder, Discriminator(model.dim + model.label_dim, model.filters, dtype))


def train(config: CaaeConfig, data: TrainingData) -> Training:
    return (yield from gru.train(build, config, data))


def load(config: CaaeConfig, saved: Saved) -> Rewriter:
    return gru.load(build, config, saved)


METHOD = Method(CaaeConfig, train, load, binary_only=True)
