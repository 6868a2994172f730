"""One step of fine-tuning, on true or guessed labels and any of the losses that adapt."""

import functools
from dataclasses import dataclass
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import optax
from jaxtyping import Array, Float, PRNGKeyArray, Scalar

from jaxsent.encoders.transformer import masking
from jaxsent.encoders.transformer.network import Dropout, Transformer, classify
from jaxsent.encoders.transformer.pieces import Packed
from jaxsent.engine import Metrics
from jaxsent.methods.domain.adapting import Adapting, Roles
from jaxsent.nn import losses
from jaxsent.nn.mapping import join_shards, map_shards

LOSSES = "reversal", "alignment", "pivots", "masked_lm"
WARM_UP, CLIP = 0.1, 1.0


class Inputs(NamedTuple):
    """One run's weights and settings; `ClassifyConfig` explains the latter."""

    frozen: Any
    first: Any
    """Where the other weights start."""
    steps: int
    learning_rate: float
    weight_decay: float
    dropout: float
    scales: dict[str, float]
    """The weights of those `LOSSES` that are in use."""


class Batch(NamedTuple):
    text: Packed
    wanted: Any  # [rows, classes] Probabilities, times the row's weight.
    roles: Roles


class State(NamedTuple):
    params: Any
    optimizer: Any
    step: Scalar


def _rule(decay: Any) -> optax.GradientTransformation:
    kernels = functools.partial(jax.tree.map, lambda leaf: leaf.ndim > 1)
    steps = optax.clip_by_global_norm(CLIP), optax.scale_by_adam()
    return optax.chain(*steps, optax.add_decayed_weights(decay, kernels))


@dataclass(frozen=True)
class Tuning:
    network: Transformer
    classes: int
    mask: int
    """The id of the token that hides another."""

    def init(self, inputs: Inputs, key: PRNGKeyArray) -> State:
        one, features = jnp.zeros(2, int), jnp.zeros((2, self.network.architecture.dim))
        roles = Roles(one > 0, one > 0, one, jnp.zeros((2, self.classes), int))
        heads = Adapting(self.classes).init(key, features, roles) if inputs.scales else {}
        params = {"encoder": inputs.first, "heads": heads}
        return State(params, _rule(0.0).init(params), jnp.zeros((), int))

    def weights(self, state: State, inputs: Inputs) -> Any:
        return state.params["encoder"]

    def _shard(self, params: Any, inputs: Inputs, key: PRNGKeyArray, batch: Batch) -> Any:
        """Pivots and masked tokens share a second pass."""
        text, keys = batch.text, jax.random.split(key, 3)
        encode: Any = functools.partial(self.network.apply, {"params": params})
        found = {"pooled": encode(text, Dropout(keys[0], inputs.dropout)).pooled}
        if words := "masked_lm" in inputs.scales:
            chosen = masking.choose(keys[1], text, batch.roles.target)
            text = text._replace(hidden=text.hidden | chosen)
        if words or "pivots" in inputs.scales:
            masked = text._replace(ids=jnp.where(text.hidden, self.mask, text.ids))
            second = encode(masked, Dropout(keys[2], inputs.dropout), words)
            found["masked"] = second.pooled
        if words:
            found["words"] = masking.entropy(self.network, params, second.tokens, text, chosen)
        return found

    def objective(
        self, params: Any, inputs: Inputs, batch: Batch, key: PRNGKeyArray, progress: Scalar
    ) -> tuple[Scalar, Metrics]:
        encoder = inputs.frozen | params["encoder"]
        found = map_shards(functools.partial(self._shard, encoder, inputs, key))(batch)
        pooled, wanted, roles = join_shards((found["pooled"], batch.wanted, batch.roles))
        logits: Float[Array, "batch classes"] = classify(encoder, pooled)
        real = roles.source | roles.target
        loss = losses.masked_mean(optax.softmax_cross_entropy(logits, wanted), real)
        metrics = {"sentiment_loss": loss, "accuracy": losses.accuracy(logits, roles.label, real)}
        head: Any = functools.partial(Adapting(self.classes).apply, params["heads"])
        for name, scale in inputs.scales.items():
            if name == "masked_lm":
                total, count = map(jnp.sum, found["words"])
                term = total / jnp.maximum(count, 1)
            elif name == "pivots":
                term = head(join_shards(found["masked"]), roles, method=name)
            else:
                term = head(pooled, roles, progress, method=name)
            loss, metrics[f"{name}_loss"] = loss + scale * term, term
        return loss, metrics

    def step(
        self, state: State, inputs: Inputs, batch: Batch, key: PRNGKeyArray
    ) -> tuple[State, Metrics]:
        progress = (state.step + 0.5) / inputs.steps
        gradient = jax.grad(self.objective, has_aux=True)
        found, metrics = gradient(state.params, inputs, batch, key, progress)
        rule = _rule(inputs.weight_decay)
        directions, optimizer = rule.update(found, state.optimizer, state.params)
        share = jnp.minimum(progress / WARM_UP, (1 - progress) / (1 - WARM_UP))
        params = optax.tree.add_scale(state.params, -share * inputs.learning_rate, directions)
        return State(params, optimizer, state.step + 1), metrics
