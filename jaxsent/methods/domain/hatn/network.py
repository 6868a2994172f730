"""P-net, NP-net, their heads and their losses."""

import functools
from typing import Any, NamedTuple

import flax.linen as nn
import jax
import jax.numpy as jnp
import optax
from jaxtyping import Array, Bool, Float, Int, PRNGKeyArray, Scalar, ScalarLike

from jaxsent.encoders import han
from jaxsent.nn import losses, noise
from jaxsent.nn.reversal import reverse_gradient
from jaxsent.nn.segments import take
from jaxsent.nn.updates import Weights

AnyArray = Any
"""NumPy's as it is collated, and JAX's on the device."""
P_NET, NP_NET = "p_net", "np_net"


class Targets(NamedTuple):
    labelled: Bool[AnyArray, " batch"]
    """The real rows of the labelled stream."""
    mixed: Bool[AnyArray, " batch"]
    """The real rows of the source and target pools."""
    label: Int[AnyArray, " batch"]
    domain: Int[AnyArray, " batch"]
    has_pivot: Int[AnyArray, "batch classes"]


class Batch(NamedTuple):
    text: Any
    identity: Int[AnyArray, " rows"]
    """Keys each row's noise."""
    targets: Targets | None = None


class Perturbation(NamedTuple):
    """What training does to the forward and backward passes."""

    key: PRNGKeyArray
    dropout: ScalarLike
    word_dropout: ScalarLike
    reversal: ScalarLike


class Logits(NamedTuple):
    sentiment: Float[Array, "batch classes"]
    domain: Float[Array, "batch 2"] | None
    pivots: Float[Array, "batch classes 2"] | None


class Network(nn.Module):
    """One shard's pass through the encoders named in `networks`, and then the heads.

    P-net reads everything and feeds the domain head. NP-net reads with the pivots hidden and feeds
    the pivot heads. A subclass says what the encoders are.
    """

    networks: tuple[str, ...]
    classes: int
    dtype: str = "float32"
    adversarial = True

    @nn.nowrap
    def example(self) -> Any:
        return han.Packed.example()

    def encode(self, embedded: Array, batch: Batch, train: Perturbation | None) -> dict[str, Any]:
        """Each network's encoding, which has `pooled`."""
        raise NotImplementedError

    @nn.compact
    def __call__(
        self,
        embedded: Float[Array, "distinct width"],
        batch: Batch,
        train: Perturbation | None = None,
    ) -> tuple[Logits, dict[str, Any]]:
        encodings, rows = self.encode(embedded, batch, train), len(batch.identity)
        head = functools.partial(
            nn.Dense, kernel_init=nn.initializers.glorot_uniform(), bias_init=han.glorot_bias
        )
        features = jnp.concatenate([encoding.pooled for encoding in encodings.values()], axis=1)
        if train is not None:
            features = noise.dropout(
                jax.random.split(train.key)[1], features, batch.identity, train.dropout
            )
        domain = pivots = None
        if P_NET in encodings and self.adversarial:
            shared = reverse_gradient(encodings[P_NET].pooled, train.reversal if train else 0.0)
            domain = head(2, name="domain_head")(shared)
        if NP_NET in encodings:
            # One two-way head for each class, side by side in one matrix.
            pivots = head(2 * self.classes, name="pivot_heads")(encodings[NP_NET].pooled)
            pivots = pivots.reshape(rows, self.classes, 2)
        sentiment = head(self.classes, name="sentiment_head")(features)
        return Logits(sentiment, domain, pivots), encodings


class Hatn(Network, kw_only=True):
    """Hierarchical attention networks, which share embeddings and positions."""

    dim: int
    grid: tuple[int, int]
    """The most sentences, and the most words in one."""
    positions: bool

    def encode(self, embedded: Array, batch: Batch, train: Perturbation | None) -> dict[str, Any]:
        text, rows, positions = batch.text, len(batch.identity), None
        if self.positions:
            positions = han.Positions(
                self.param("word_positions", han.small_uniform, (self.grid[1], embedded.shape[1])),
                self.param("sentence_positions", han.small_uniform, (self.grid[0], self.dim)),
            )
        seen = text.real
        if train is not None:
            identity = han.token_identity(text, batch.identity, self.grid)
            seen &= noise.keep_mask(jax.random.split(train.key)[0], identity, train.word_dropout)
        masks = {P_NET: seen, NP_NET: seen & ~text.hidden}
        return {
            name: han.Han(self.dim, self.dtype, train is None, name=name)(
                embedded, text, masks[name], positions, rows
            )
            for name in self.networks
        }


def penalty(params: Any, head: str, decay: ScalarLike) -> Scalar:
    return decay / 2 * optax.tree.norm(params[head], squared=True)


def reversal_strength(progress: Scalar) -> Scalar:
    return 2 * jax.nn.sigmoid(10 * progress) - 1


def pivot_loss(
    logits: Float[Array, "batch classes 2"],
    has_pivot: Int[Array, "batch classes"],
    rows: Bool[Array, " batch"],
) -> Scalar:
    """Each class has a head that guesses whether a text had one of its pivots."""
    return jax.vmap(losses.cross_entropy, (1, 1, None))(logits, has_pivot, rows).sum()


def loss_terms(
    params: Any, logits: Logits, targets: Targets, decay: ScalarLike, adapt: bool
) -> dict[str, Scalar]:
    """Each head's mean cross-entropy plus its penalty. Without `adapt` there are no mixed rows."""
    sentiment = losses.cross_entropy(logits.sentiment, targets.label, targets.labelled)
    terms = {"sentiment": sentiment + penalty(params, "sentiment_head", decay)}
    if adapt and logits.domain is not None:
        domain = losses.cross_entropy(logits.domain, targets.domain, targets.mixed)
        terms["domain"] = domain + penalty(params, "domain_head", decay)
    if logits.pivots is not None:
        for name, rows in (("pivots_labelled", targets.labelled), ("pivots_mixed", targets.mixed)):
            total = pivot_loss(logits.pivots, targets.has_pivot, rows)
            terms[name] = total + penalty(params, "pivot_heads", decay)
    return terms


def _forward(network: Network, weights: Weights, batch: Batch) -> Any:
    embedded = take(weights.table, batch.text.ids)
    return network.apply({"params": weights.network}, embedded, batch)


@functools.partial(jax.jit, static_argnums=0)
def predict(network: Network, weights: Weights, batch: Batch) -> Float[Array, "batch classes"]:
    return _forward(network, weights, batch)[0].sentiment


@functools.partial(jax.jit, static_argnums=0)
def attend(network: Hatn, weights: Weights, batch: Batch) -> tuple[Array, dict[str, Any]]:
    """The sentiment logits, and each network's (word, sentence) attention."""
    logits, encodings = _forward(network, weights, batch)
    return logits.sentiment, {
        name: han.unpack_attention(encoding, batch.text, network.grid)
        for name, encoding in encodings.items()
    }
