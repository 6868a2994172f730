"""The loss on true or guessed labels, with any of those that adapt."""

import functools
from dataclasses import dataclass
from typing import Any, NamedTuple

import jax
import optax
from jaxtyping import Array, Float, PRNGKeyArray, Scalar

from jaxsent.encoders.transformer import masking
from jaxsent.encoders.transformer.network import Dropout, Transformer, classify
from jaxsent.encoders.transformer.pieces import Packed
from jaxsent.engine import Metrics
from jaxsent.methods.domain.adapting import Adapting, Roles
from jaxsent.methods.tuning import HEADS, Inputs
from jaxsent.nn import losses
from jaxsent.nn.mapping import join_shards, map_shards

LOSSES = "reversal", "alignment", "pivots", "masked_lm"
"""The setting "scales" has the weights of those that are in use."""


class Batch(NamedTuple):
    text: Packed
    wanted: Any  # [rows, classes] Probabilities, times the row's weight.
    roles: Roles


@dataclass(frozen=True)
class Classifying:
    network: Transformer
    classes: int
    mask: int
    """The id of the token that hides another."""

    def heads(self, inputs: Inputs, key: PRNGKeyArray) -> Any:
        dim = self.network.architecture.dim
        return Adapting(self.classes).create(key, dim) if inputs.settings["scales"] else {}

    def _shard(self, params: Any, inputs: Inputs, key: PRNGKeyArray, batch: Batch) -> Any:
        """Pivots and masked tokens share a second pass."""
        keys, scales = jax.random.split(key, 3), inputs.settings["scales"]
        first, second = (Dropout(own, inputs.dropout) for own in keys[:2])
        shown = masking.at_random(keys[2], batch.text, inputs.settings["word_dropout"], self.mask)
        found = {"pooled": self.network.apply({"params": params}, shown, first).pooled}  # type: ignore[union-attr]
        if {"masked_lm", "pivots"} & scales.keys():
            rows = batch.roles.target if "masked_lm" in scales else None
            given = self.network, params, batch.text, second, self.mask, rows
            found["masked"], found["words"] = masking.hidden_pass(*given)
        return found

    def loss(
        self, params: Any, inputs: Inputs, batch: Batch, key: PRNGKeyArray, progress: Scalar
    ) -> tuple[Scalar, Metrics]:
        found = map_shards(functools.partial(self._shard, params, inputs, key))(batch)
        pooled, wanted, roles = join_shards((found["pooled"], batch.wanted, batch.roles))
        logits: Float[Array, "batch classes"] = classify(params, pooled)
        real = roles.source | roles.target
        loss = losses.masked_mean(optax.softmax_cross_entropy(logits, wanted), real)
        metrics = {"sentiment_loss": loss, "accuracy": losses.accuracy(logits, roles.label, real)}
        head: Any = functools.partial(Adapting(self.classes).apply, {"params": params.get(HEADS)})
        for name, scale in inputs.settings["scales"].items():
            if name == "masked_lm":
                term = losses.means({name: found["words"]})[name]
            elif name == "pivots":
                term = head(join_shards(found["masked"]), roles, method=name)
            else:
                term = head(pooled, roles, progress, method=name)
            loss, metrics[f"{name}_loss"] = loss + scale * term, term
        return loss, metrics
