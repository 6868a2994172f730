"""Heads for every slot, over any encoder of tokens. A sentence is encoded once for all of them."""

from typing import Any, NamedTuple

import flax.linen as nn
import jax
import jax.numpy as jnp
import optax
from jaxtyping import Array, Float

from jaxsent.encoders.recurrent import Encoded, Noise
from jaxsent.nn.losses import Terms
from jaxsent.nn.noise import dropout, keep_mask
from jaxsent.nn.segments import segment_sum, take

_FARTHEST = 16
_BLINDING = 0.15
"""How often training hides a query's term, and its category, so that either may be missing."""


class Queries(NamedTuple):
    """Aspects of a shard's texts. Zeros pad every array."""

    row: Any
    first: Any  # The term is the tokens from `first` up to `stop`.
    stop: Any
    category: Any  # From 1; 0 is none.
    label: Any  # From 1; 0 is none.
    identity: Any  # Keys a query's noise.


class Batch(NamedTuple):
    text: Any
    """In the encoder's own layout."""
    queries: Queries
    real: Any  # [rows]
    identity: Any  # [rows]


class Found(NamedTuple):
    categories: Any  # [rows, categories]
    tags: Any  # [rows, seq, 3]
    links: Any  # [rows, seq, categories]


class Judged(NamedTuple):
    logits: Any  # [queries, classes]
    attention: Any  # [queries, seq]


class Categories(nn.Module):
    """A vector for each category: its own, plus its entity's and its attribute's.

    Most of the 81 laptop categories are too rare to be learned alone.
    """

    parts: tuple[tuple[int, ...], ...]

    @nn.compact
    def __call__(self, width: int) -> Float[Array, "categories width"]:
        shape = 1 + max(map(max, self.parts)), width
        return take(
            self.param("parts", nn.initializers.normal(0.03), shape), jnp.array(self.parts)
        ).sum(1)


class Absa(nn.Module):
    encoder: Any
    """A module from (embedding rows, its batch layout, noise) to `Encoded`, with `example()`."""
    classes: int
    parts: tuple[tuple[int, ...], ...]
    """For each category, the numbers of its entity, its attribute and itself."""
    terms_found: bool
    linked: bool
    normalised: bool = False
    """Whether the states' entries have a variance of one, as a transformer's do."""

    def setup(self) -> None:
        self.finder = Finder(self.parts, self.terms_found, self.linked)
        self.judger = Judger(self.parts, self.classes, self.normalised)

    @nn.nowrap
    def example(self) -> Batch:
        one = jnp.zeros(1, int)
        return Batch(self.encoder.example(), Queries(*[one] * 6), one > 0, one)

    def find(self, embedded: Array, batch: Batch) -> Found:
        return self.finder(self.encoder(embedded, batch.text, None))

    def judge(self, embedded: Array, batch: Batch) -> Judged:
        return self.judger(self.encoder(embedded, batch.text, None), batch.queries, None)

    def terms(self, embedded: Array, batch: Batch, noise: Noise | None) -> Terms:
        encoded, asked = self.encoder(embedded, batch.text, noise), batch.queries
        if noise:
            ones = jnp.ones((len(batch.real), 1, encoded.tokens.shape[2]))
            kept = dropout(jax.random.fold_in(noise.key, 1), ones, batch.identity, noise.dropout)
            encoded = encoded._replace(tokens=encoded.tokens * kept)
        found, logits = self.finder(encoded), self.judger(encoded, asked, noise).logits
        entropy, rows = optax.softmax_cross_entropy_with_integer_labels, len(batch.real)
        labelled, label = asked.label > 0, jnp.maximum(asked.label - 1, 0)
        terms = {
            "polarity_loss": (entropy(logits, label).sum(where=labelled), labelled.sum()),
            "accuracy": ((logits.argmax(axis=1) == label).sum(where=labelled), labelled.sum()),
        }
        inside, position = _inside(asked, encoded.mask.shape[1])
        if self.parts:
            named = jax.nn.one_hot(asked.category - 1, len(self.parts))
            wanted = segment_sum(named, asked.row, rows).clip(max=1)
            losses = optax.sigmoid_binary_cross_entropy(found.categories, wanted).sum(axis=1)
            terms["category_loss"] = losses.sum(where=batch.real), batch.real.sum()
        if self.terms_found:
            begins = inside & (position == asked.first[:, None])
            begun, covered = (
                segment_sum(x.astype(int), asked.row, rows) > 0 for x in (begins, inside)
            )
            losses = entropy(found.tags, 2 * covered - begun)
            terms["tag_loss"] = losses.sum(where=encoded.mask), batch.real.sum()
        if self.linked:
            both = inside.any(axis=1) & (asked.category > 0)
            links = masked_mean(take(found.links, asked.row), inside)
            losses = entropy(links, jnp.maximum(asked.category - 1, 0))
            terms["link_loss"] = losses.sum(where=both), both.sum()
        return terms


def _inside(asked: Queries, length: int) -> tuple[Array, Array]:
    position = jnp.arange(length)
    return (position >= asked.first[:, None]) & (position < asked.stop[:, None]), position


def masked_mean(values: Float[Array, "items seq dim"], mask: Array) -> Float[Array, "items dim"]:
    return jnp.einsum("is,isd->id", mask / jnp.maximum(mask.sum(axis=1, keepdims=True), 1), values)


class Finder(nn.Module):
    """A category's logit is the mean of the words' logits for it, under its own attention."""

    parts: tuple[tuple[int, ...], ...]
    terms: bool
    linked: bool

    @nn.compact
    def __call__(self, encoded: Encoded) -> Found:
        tokens, count = encoded.tokens, len(self.parts)
        dim, names = (
            tokens.shape[2],
            ["evidence", "attention"] * bool(count) + ["links"] * self.linked,
        )
        kernels = [Categories(self.parts, name=name)(dim) for name in names]
        kernels.append(self.param("tags", nn.initializers.normal(0.03), (3, dim)))
        scores = tokens @ jnp.concatenate(kernels).T
        tags = scores[..., -3:] + self.param("tag_bias", lambda _: jnp.array([0.0, -2.5, -3.0]))
        categories = jnp.zeros((len(tokens), 0))
        if count:
            weights = nn.softmax(scores[..., count : 2 * count], 1, where=encoded.mask[..., None])
            prior = nn.initializers.constant(-(float(count) ** 0.35))
            categories = (weights * scores[..., :count]).sum(axis=1) + self.param(
                "bias", prior, (count,)
            )
        links = scores[..., 2 * count : -3] if self.linked else None
        return Found(categories, tags if self.terms else None, links)


class Judger(nn.Module):
    """Attention from a term, a category, both or neither, biased by distance from the term."""

    parts: tuple[tuple[int, ...], ...]
    classes: int
    normalised: bool

    @nn.compact
    def __call__(self, encoded: Encoded, asked: Queries, noise: Noise | None) -> Judged:
        if noise:
            shown = keep_mask(jax.random.fold_in(noise.key, 2), asked.identity, _BLINDING, (2,))
            stop = jnp.where(shown[:, 0], asked.stop, asked.first)
            asked = asked._replace(stop=stop, category=asked.category * shown[:, 1])
        tokens, mask = take(encoded.tokens, asked.row), take(encoded.mask, asked.row)
        (inside, position), dim = _inside(asked, tokens.shape[1]), tokens.shape[2]
        aspect = masked_mean(tokens, inside)
        if self.parts:
            aspect += take(jnp.pad(Categories(self.parts)(dim), ((1, 0), (0, 0))), asked.category)
        before, after = position - asked.first[:, None], position - asked.stop[:, None] + 1
        distance = (jnp.minimum(before, 0) + jnp.maximum(after, 0)).clip(-_FARTHEST, _FARTHEST)
        slope = -0.15 * jnp.abs(jnp.arange(-_FARTHEST, _FARTHEST + 1))
        nearness = take(self.param("nearness", lambda _: slope), distance + _FARTHEST)
        scores = jnp.einsum("qsd,qd->qs", tokens, nn.Dense(dim, name="query")(aspect))
        # Products of such states would start out so large that nearness counted for nothing.
        scores *= dim**-0.75 if self.normalised else 1
        scores += nearness * inside.any(axis=1, keepdims=True)
        weights = nn.softmax(scores, where=mask)
        parts = [
            jnp.einsum("qs,qsd->qd", weights, tokens),
            take(masked_mean(encoded.tokens, encoded.mask), asked.row),
            aspect,
        ]
        hidden = jnp.tanh(nn.Dense(dim, name="hidden")(jnp.concatenate(parts, axis=1)))
        if noise:
            hidden = dropout(
                jax.random.fold_in(noise.key, 3), hidden, asked.identity, noise.dropout
            )
        return Judged(nn.Dense(self.classes, name="output")(hidden), weights)
