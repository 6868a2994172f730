"""The losses of the four stages, and what the trained networks answer."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import jax
import jax.numpy as jnp
from jaxtyping import Array, Bool, Float, Int, PRNGKeyArray, ScalarLike

from jaxsent.data.rewriting.words import UNKNOWN
from jaxsent.methods.rewrite.batches import Batch
from jaxsent.methods.rewrite.cycled.networks import (
    Classifier,
    Emotionalizer,
    Neutralizer,
    log_probability,
    teacher_mask,
)
from jaxsent.methods.rewrite.descent import Params
from jaxsent.methods.rewrite.layers import class_terms, mean_over_rows
from jaxsent.nn.bleu import sentence_bleu
from jaxsent.nn.losses import Terms
from jaxsent.nn.noise import keep_mask, uniform


def reward(bleu: Array, confidence: Array, beta: ScalarLike) -> Array:
    """A weighted harmonic mean. A greater `beta` favours confidence."""
    return (1 + beta**2) * bleu * confidence / jnp.maximum(beta**2 * bleu + confidence, 1e-8)


def uniforms(key: PRNGKeyArray, identity: Int[Array, " rows"], length: int, samples: int) -> Array:
    """[length, samples, rows], keyed by row."""
    return jnp.moveaxis(uniform(key, identity, (length, samples)), 0, 2)


def surrogate(
    odds: Float[Array, "length rows"],
    masks: Bool[Array, "length samples rows"],
    real: Bool[Array, "length rows"],
    rewards: Float[Array, "samples rows"],
) -> Float[Array, " rows"]:
    """Its gradient estimates that of minus the reward. A sample's baseline is the others' mean."""
    advantages = (rewards - rewards.mean(axis=0)) * len(rewards) / (len(rewards) - 1)
    return -(advantages * log_probability(odds[:, None], masks, real[:, None])).mean(axis=0)


@dataclass(frozen=True)
class Networks:
    classifier: Classifier
    neutralizer: Neutralizer
    emotionalizer: Emotionalizer
    beam: int
    """For `rewrite`. Rewards are always those of greedy outputs."""

    def _using(self, params: Params, name: str) -> Any:
        return getattr(self, name).using(params[name])

    def rewards(
        self, params: Params, ids: Array, masks: Array, label: Array, beta: ScalarLike
    ) -> tuple[Float[Array, "2 masks rows"], Int[Array, "2 masks rows length"]]:
        """The rewards and the outputs, of a sentence's own decoder and then of the other."""
        writer, (length, count, rows) = self._using(params, "emotionalizer"), masks.shape
        code = writer.encode(ids, masks).reshape(count * rows, -1)
        decoded = writer.decode(code, length).transpose(1, 0, 2).reshape(length, -1)
        logits, _ = self._using(params, "classifier")(decoded, writer.outputs)
        shares = jax.nn.softmax(logits).reshape(2, count, rows, 2)
        confidence = jnp.stack([shares[0, ..., 0], shares[1, ..., 1]])
        outputs = decoded.T.reshape(2, count, rows, length)
        bleu = jnp.vectorize(sentence_bleu, signature="(a),(b)->()")
        found = reward(bleu(jnp.where(outputs == UNKNOWN, -1, outputs), ids.T), confidence, beta)
        return (
            jnp.where(label == 0, found, found[::-1]),
            jnp.where((label == 0)[:, None], outputs, outputs[::-1]),
        )

    def mask(self, params: Params, ids: Int[Array, "length rows"]) -> Bool[Array, "length rows"]:
        """The likeliest. With no neutralizer, every word is kept."""
        if "neutralizer" not in params:
            return ids > 0
        return (self._using(params, "neutralizer")(ids) > 0) & (ids > 0)

    # The rest take and give arrays with their rows first.

    def teach(self, params: Params, ids: Array) -> tuple[Array, Array]:
        logits, attention = self._using(params, "classifier")(ids.T)
        return logits, teacher_mask(attention, ids.T > 0).T

    def masks(self, params: Params, ids: Array) -> Array:
        return self.mask(params, ids.T).T

    def rewrite(self, params: Params, ids: Array, wanted: Array) -> tuple[Array, Array]:
        """Every row wants the same class, so only its decoder runs."""
        kept, writer = self.mask(params, ids.T), self._using(params, "emotionalizer")
        code = writer.encode(ids.T, kept[:, None])[0]
        # A rewrite may be a little longer than the longest sentence, as when it adds "not".
        return kept.T, writer.decode(code, ids.shape[1] + 2, self.beam, wanted[0]).T

    def assess(
        self, params: Params, ids: Array, label: Array, beta: Array, kept: Array
    ) -> dict[str, Array]:
        found, outputs = self.rewards(params, ids.T, kept.T[:, None], label, beta)
        return {
            "reward": found.sum(axis=0)[0],
            "same_reward": found[0, 0],
            "flip_reward": found[1, 0],
            "copy_rate": (outputs[1, 0] == ids).all(axis=1),
            "keep_rate": kept.sum(axis=1) / jnp.maximum(jnp.count_nonzero(ids, axis=1), 1),
        }


@dataclass(frozen=True)
class Pretraining:
    networks: Networks
    name: str

    @property
    def rounds(self) -> tuple[Mapping[str, Any], ...]:
        return ({self.name: getattr(self.networks, self.name)},)

    def terms(
        self, number: int, params: Params, batch: Batch, settings: Any, key: PRNGKeyArray
    ) -> Terms:
        network, ids, real = (
            self.rounds[0][self.name].using(params[self.name]),
            batch.ids,
            batch.ids > 0,
        )
        if self.name == "classifier":
            shown = keep_mask(key, batch.identity, settings["word_dropout"], ids.shape[:1]).T
            return class_terms(network(jnp.where(shown | ~real, ids, UNKNOWN))[0], batch)
        if self.name == "neutralizer":
            losses = -log_probability(network(ids), batch.kept, real) / jnp.maximum(
                real.sum(axis=0), 1
            )
        else:
            losses = network.losses(network.encode(ids, batch.kept[:, None])[0], ids, batch.slots)
        return {"loss": mean_over_rows(losses, batch)}


@dataclass(frozen=True)
class Cycle:
    networks: Networks
    samples: int
    reinforce: bool
    """Without it, the emotionalizer goes on learning from a neutralizer that stays as it is."""

    @property
    def rounds(self) -> tuple[Mapping[str, Any], ...]:
        names = ["neutralizer"] * self.reinforce + ["emotionalizer"]
        return ({name: getattr(self.networks, name) for name in names},)

    def terms(
        self, number: int, params: Params, batch: Batch, settings: Any, key: PRNGKeyArray
    ) -> Terms:
        ids, real, networks = batch.ids, batch.ids > 0, self.networks
        odds = networks.neutralizer.using(params["neutralizer"])(ids)
        chance = jax.nn.sigmoid(odds)
        masks = (uniforms(key, batch.identity, len(ids), self.samples) < chance[:, None]) & real[
            :, None
        ]
        writer = networks.emotionalizer.using(params["emotionalizer"])
        losses = writer.losses(writer.encode(ids, masks[:, :1])[0], ids, batch.slots)
        entropy = (jax.nn.softplus(odds) - chance * odds).sum(axis=0, where=real)
        terms = {
            "rebuilding_loss": mean_over_rows(losses, batch),
            "keep_rate": (masks[:, 0].sum(), real.sum()),
            "mask_entropy": (entropy.sum(), real.sum()),
        }
        if not self.reinforce:
            return terms
        frozen = jax.lax.stop_gradient(params)
        found, outputs = networks.rewards(frozen, ids, masks, batch.label, settings["beta"])
        policy = surrogate(odds, masks, real, found.sum(axis=0)) - settings["entropy"] * entropy
        copied = (outputs[1] == ids.T).all(axis=2).mean(axis=0)
        return terms | {
            "policy_loss": mean_over_rows(policy, batch),
            "same_reward": mean_over_rows(found[0].mean(axis=0), batch),
            "flip_reward": mean_over_rows(found[1].mean(axis=0), batch),
            "copy_rate": mean_over_rows(copied, batch),
        }
