"""The multi-decoder model with adversarial learning (Fu, Tan, Peng, Zhao and Yan, AAAI 2018)."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

import flax.linen as nn
import jax
import jax.numpy as jnp
from jaxtyping import Array, Float, Int, PRNGKeyArray

from jaxsent.config import Config, RewriteDataConfig, setting
from jaxsent.data.dataset import TrainingData
from jaxsent.methods.base import Method, Saved, Training
from jaxsent.methods.rewrite.baselines import gru
from jaxsent.methods.rewrite.batches import Batch, WordsConfig
from jaxsent.methods.rewrite.descent import DescentConfig, Params
from jaxsent.methods.rewrite.layers import (
    Network,
    by_class,
    class_terms,
    mean_over_rows,
    teacher_forcing,
    word_losses,
)
from jaxsent.methods.rewrite.rewriter import Rewriter
from jaxsent.nn.decoding import greedy
from jaxsent.nn.losses import Terms
from jaxsent.nn.products import dense
from jaxsent.nn.segments import take

# Both auxiliary losses have weight 1, and are averaged over the two classes.
_AUXILIARY = 0.5


@dataclass(frozen=True)
class MdalModelConfig(WordsConfig):
    width: int = setting(64, "The width of the embeddings.", least=1)
    dim: int = setting(32, "The width of the GRUs.", least=1)


@dataclass(frozen=True)
class MdalConfig(Config):
    data: RewriteDataConfig = field(default_factory=RewriteDataConfig)
    train: DescentConfig = field(default_factory=DescentConfig)
    model: MdalModelConfig = field(default_factory=MdalModelConfig)


class Autoencoder(Network):
    words: int
    outputs: int
    width: int
    dim: int
    dtype: str

    def setup(self) -> None:
        width, dim, matrix = self.width, self.dim, nn.initializers.lecun_normal()

        def decoder(key: PRNGKeyArray) -> dict[str, Any]:
            keys = jax.random.split(key, 4)
            return {
                "cell": gru.initial(keys[0], width + dim, dim),
                "first": matrix(keys[1], (dim, dim)),
                "first_bias": jnp.zeros(dim),
                "mix": matrix(keys[2], (2 * dim + width, width)),
                "output": matrix(keys[3], (width, self.outputs)),
                "bias": jnp.zeros(self.outputs),
            }

        self.table = self.param("table", nn.initializers.normal(0.5), (self.words, width))
        self.encoder = self.param("encoder", gru.initial, width, dim)
        self.decoders = self.param("decoders", lambda key: jax.vmap(decoder)(jax.random.split(key)))

    def encode(self, ids: Int[Array, "length rows"]) -> Float[Array, "rows dim"]:
        return gru.read(
            self.encoder, jnp.zeros((ids.shape[1], self.dim)), take(self.table, ids), ids > 0
        )[-1]


def _first(decoder: Any, code: Array) -> Array:
    return jnp.tanh(code @ decoder["first"] + decoder["first_bias"])


def _logits(decoder: Any, joined: Array, dtype: str) -> Array:
    """`joined` holds the state, the last word's embedding and the code."""
    return (
        dense(jnp.tanh(dense(joined, decoder["mix"], dtype)), decoder["output"], dtype)
        + decoder["bias"]
    )


class Adversary(Network):
    dim: int

    def setup(self) -> None:
        matrix = nn.initializers.lecun_normal()
        self.layers = (
            self.param("hidden", matrix, (self.dim, self.dim)),
            self.param("output", matrix, (self.dim, 2)),
        )
        self.bias = self.param("bias", nn.initializers.zeros, (2,))

    def __call__(self, code: Float[Array, "rows dim"]) -> Float[Array, "rows 2"]:
        return code @ self.layers[0] @ self.layers[1] + self.bias


@dataclass(frozen=True)
class Mdal:
    autoencoder: Autoencoder

    @property
    def rounds(self) -> tuple[Mapping[str, Any], ...]:
        return ({"autoencoder": self.autoencoder, "adversary": Adversary(self.autoencoder.dim)},)

    def terms(
        self, number: int, params: Params, batch: Batch, settings: Any, key: PRNGKeyArray
    ) -> Terms:
        own, adversary = self.autoencoder.using(params["autoencoder"]), self.rounds[0]["adversary"]
        code, table = own.encode(batch.ids), own.table

        def rebuild(
            decoder: Any, code: Array, inputs: Array, targets: Array, slots: Array
        ) -> Array:
            x = jnp.concatenate(
                [take(table, inputs), jnp.broadcast_to(code, (*inputs.shape, code.shape[1]))], 2
            )
            states = gru.read(decoder["cell"], _first(decoder, code), x, inputs > 0)
            joined = jnp.concatenate([states, x], axis=2)
            return word_losses(
                lambda x: _logits(decoder, x, self.autoencoder.dtype), joined, targets, slots
            )

        inputs, targets = map(by_class, teacher_forcing(batch.ids, own.outputs))
        losses = jax.vmap(rebuild)(
            own.decoders, by_class(code, 0), inputs, targets, batch.slots.T
        ).ravel()
        guessed = class_terms(
            adversary.using(params["adversary"])(jax.lax.stop_gradient(code)), batch
        )
        logs = nn.log_softmax(adversary.using(jax.lax.stop_gradient(params["adversary"]))(code))
        return {
            "rebuilding_loss": mean_over_rows(losses, batch),
            "adversary_loss": (_AUXILIARY * guessed["loss"][0], guessed["loss"][1]),
            "certainty_loss": mean_over_rows(
                _AUXILIARY * (jnp.exp(logs) * logs).sum(axis=1), batch
            ),
            "adversary_accuracy": guessed["accuracy"],
        }

    def rewrite(self, params: Params, ids: Array, wanted: Array) -> tuple[Array, Array]:
        own = self.autoencoder.using(params["autoencoder"])
        code, table = own.encode(ids.T), own.table

        def write(decoder: Any) -> Array:
            def step(state: Array, word: Array) -> tuple[Array, Array]:
                state = gru.step(
                    decoder["cell"], state, x := jnp.concatenate([take(table, word), code], 1)
                )
                return state, _logits(decoder, jnp.concatenate([state, x], 1), "float32")

            return greedy(step, _first(decoder, code), len(ids), ids.shape[1] + 2)

        both = jax.vmap(write)(own.decoders)
        return ids > 0, jnp.where(wanted == 0, both[0], both[1]).T


def build(model: MdalModelConfig, words: int, dtype: str) -> Mdal:
    return Mdal(Autoencoder(words, model.outputs(words), model.width, model.dim, dtype))


def train(config: MdalConfig, data: TrainingData) -> Training:
    return (yield from gru.train(build, config, data))


def load(config: MdalConfig, saved: Saved) -> Rewriter:
    return gru.load(build, config, saved)


METHOD = Method(MdalConfig, train, load, binary_only=True)
