"""`absa`'s heads and losses on a transformer's words, with the losses that adapt it."""

import functools
from dataclasses import dataclass
from typing import Any, NamedTuple

import flax.linen as nn
import jax
import jax.numpy as jnp
from jaxtyping import Array, Float, PRNGKeyArray, Scalar

from jaxsent.encoders.lanes import gather_rows
from jaxsent.encoders.recurrent import Encoded, Noise
from jaxsent.encoders.transformer import masking
from jaxsent.encoders.transformer.network import Dropout, Transformer
from jaxsent.engine import Metrics
from jaxsent.methods.aspect.absa.network import Absa, Batch, masked_mean
from jaxsent.methods.domain.adapting import Adapting, Roles
from jaxsent.methods.tuning import HEADS, Inputs
from jaxsent.nn import losses
from jaxsent.nn.mapping import join_shards, map_shards


class Grid(NamedTuple):
    """The layout in which `Absa` is given a shard's words."""

    places: Any  # [length, rows] As `by_row` makes it.
    source: Any
    """What the places count in: packed tokens in training, and their states in prediction."""


class Gathering(nn.Module):
    """Stands as `Absa`'s encoder, where the states have been computed already."""

    @nn.nowrap
    def example(self) -> Grid:
        return Grid(jnp.ones((1, 1), int), None)

    @nn.compact
    def __call__(self, states: Float[Array, "tokens dim"], text: Grid, noise: Any) -> Encoded:
        # Families differ tenfold in the size of their states.
        return Encoded(gather_rows(nn.LayerNorm()(states), text.places), text.places.T > 0)


@dataclass(frozen=True)
class Analysing:
    network: Transformer
    module: Absa
    mask: int
    """The id of the token that hides another."""

    def heads(self, inputs: Inputs, key: PRNGKeyArray) -> Any:
        dim, keys = self.network.architecture.dim, jax.random.split(key)
        given = jnp.zeros((1, dim)), self.module.example(), None
        heads = {"opinions": self.module.init(keys[0], *given, method="terms")["params"]}
        adapts = "reversal" in inputs.settings
        return heads | ({"adapting": Adapting(2).create(keys[1], dim)} if adapts else {})

    def _shard(self, params: Any, inputs: Inputs, key: PRNGKeyArray, batch: Batch) -> Any:
        """A row that has words and is not `real` is of the target."""
        (places, text), keys, settings = batch.text, jax.random.split(key, 4), inputs.settings
        shown = masking.at_random(keys[0], text, settings["word_dropout"], self.mask)
        found: Any = self.network.apply(
            {"params": params}, shown, Dropout(keys[1], inputs.dropout), True
        )
        states, real = jax.lax.collapse(found.tokens, 0, 2), places.T > 0
        labelled = batch._replace(text=Grid(places * batch.real, None))
        given = states, labelled, Noise(keys[2], settings["head_dropout"], 0, 0)
        terms: Any = self.module.apply(
            {"params": params[HEADS]["opinions"]}, *given, method="terms"
        )
        target = real.any(axis=1) & ~batch.real
        if "masked_lm" in settings:
            hiding = text, Dropout(keys[3], inputs.dropout), self.mask, target
            terms["masked_lm"] = masking.hidden_pass(self.network, params, *hiding)[1]
        return terms, masked_mean(gather_rows(states, places), real), target

    def loss(
        self, params: Any, inputs: Inputs, batch: Batch, key: PRNGKeyArray, progress: Scalar
    ) -> tuple[Scalar, Metrics]:
        terms, *rows = map_shards(functools.partial(self._shard, params, inputs, key))(batch)
        metrics = losses.means(terms)
        loss = losses.total(metrics)
        if "reversal" in inputs.settings:
            features, target, source = join_shards([*rows, batch.real])
            given = features, Roles(source, target, None, None), progress
            heads = {"params": params[HEADS]["adapting"]}
            metrics["reversal"] = Adapting(2).apply(heads, *given, method="reversal")  # type: ignore[assignment]
        scaled = (
            inputs.settings[n] * metrics[n] for n in ("reversal", "masked_lm") if n in metrics
        )
        return loss + sum(scaled), metrics
