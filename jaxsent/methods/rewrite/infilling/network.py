"""Three heads on one masked LM: a classifier, the neutralizer and the emotionalizer."""

import functools
from dataclasses import dataclass
from typing import Any, NamedTuple

import flax.linen as nn
import jax
import jax.numpy as jnp
import optax
from jaxtyping import Array, Float, Int, PRNGKeyArray, Scalar

from jaxsent.data.rewriting.words import END, START, UNKNOWN
from jaxsent.encoders.lanes import gather_rows
from jaxsent.encoders.transformer.network import Dropout, Transformer
from jaxsent.encoders.transformer.pieces import Packed
from jaxsent.engine import Metrics
from jaxsent.methods.rewrite.infilling.gaps import LONGEST
from jaxsent.methods.tuning import HEADS, Inputs
from jaxsent.nn import decoding, losses
from jaxsent.nn.losses import Terms
from jaxsent.nn.mapping import map_shards
from jaxsent.nn.segments import take

OUTPUTS = "outputs"
"""The part of the weights with the masked LM's own vector and bias for each output word."""


class Gaps(NamedTuple):
    """Zeros pad every array."""

    place: Any  # [gaps] Of its mask token in training; in prediction, that token's state.
    label: Any  # [gaps] The class of its sentence.
    lost: Any  # [gaps, LONGEST + 1] The ids of its words, and then END.


class Batch(NamedTuple):
    text: Packed
    grid: Any  # [length, rows] The places of the words of the rows that have no gaps.
    chances: Any  # [length, rows] What the neutralizer should give them.
    label: Any  # [rows]
    gaps: Gaps


class Heads(nn.Module):
    outputs: int
    hidden: int

    def setup(self) -> None:
        small, zeros = nn.initializers.normal(0.2), nn.initializers.zeros
        self.reader = nn.Dense(3, kernel_init=zeros)
        self.context = nn.Dense(2 * self.hidden)
        self.positions = self.param("positions", small, (LONGEST + 1, self.hidden))
        self.earlier = self.param("earlier", small, (2, self.outputs, self.hidden))
        self.up, self.down = nn.Dense(2 * self.hidden), nn.Dense(self.hidden)
        self.norms = [nn.LayerNorm() for _ in range(2)]
        self.output, self.ending = (nn.Dense(n, kernel_init=zeros) for n in (self.outputs, 2))

    def __call__(self, states: Float[Array, "rows dim"]) -> Any:
        """Every layer, so that `init` makes them all."""
        zero, prior = jnp.zeros(len(states), int), jnp.zeros((len(states), self.outputs))
        return self.reader(states), self.next(self.start(states, zero), prior, zero, zero, zero)

    def start(self, states: Float[Array, "gaps dim"], label: Int[Array, " gaps"]) -> Array:
        """Each class has its own projection, as each has its own decoder in cycled RL."""
        first, second = jnp.split(self.context(states), 2, axis=1)
        return jnp.where(label[:, None] == 0, first, second)

    def next(
        self, start: Array, prior: Array, position: Array, before: Array, last: Array
    ) -> Float[Array, "*gaps outputs"]:
        """A gap's next word, from its last two. `prior` is what the masked LM would put there."""
        x = start + take(self.positions, position)
        x += take(self.earlier[0], before) + take(self.earlier[1], last)
        x = self.norms[1](x + self.down(nn.gelu(self.up(self.norms[0](x)))))
        trust, end = jnp.split(self.ending(x), 2, axis=-1)
        logits = (
            self.output(x) + nn.sigmoid(trust + 1.5 - 2 * position[..., None].clip(max=1)) * prior
        )
        return jnp.where(
            jnp.arange(self.outputs) == END, end - 3 + 4 * (last != START)[..., None], logits
        )


@dataclass(frozen=True)
class Infilling:
    network: Transformer
    module: Heads

    def heads(self, inputs: Inputs, key: PRNGKeyArray) -> Any:
        return self.module.init(key, jnp.zeros((1, self.network.architecture.dim)))["params"]

    def _prior(self, params: Any, states: Float[Array, "gaps dim"]) -> Float[Array, "gaps outputs"]:
        own = params[OUTPUTS]
        tied = {"word_head": params["word_head"] | {"bias": own["bias"]}, "embeddings": own}
        return jax.nn.log_softmax(self.network.words(tied, states))

    def _rebuilding(
        self, heads: Any, states: Array, prior: Array, gaps: Gaps
    ) -> Float[Array, " gaps"]:
        """Minus the log probability of the words that each gap lost."""
        earlier = jnp.pad(gaps.lost, ((0, 0), (2, 0)), constant_values=START)
        start, position = heads.start(states, gaps.label)[:, None], jnp.arange(LONGEST + 1)
        logits = heads.next(start, prior[:, None], position, earlier[:, :-2], earlier[:, 1:-1])
        each = jax.vmap(losses.word_entropy)(logits, gaps.lost)
        return each.sum(axis=1, where=gaps.lost > 0)

    def _shard(self, params: Any, dropout: Dropout, batch: Batch) -> Terms:
        found: Any = self.network.apply({"params": params}, batch.text, dropout, True)
        states, heads = (
            jax.lax.collapse(found.tokens, 0, 2),
            self.module.bind({"params": params[HEADS]}),
        )
        real, scores = batch.grid.T > 0, gather_rows(heads.reader(states), batch.grid)
        whole, count = real.any(axis=1), jnp.maximum(real.sum(axis=1), 1)
        margin = scores[..., 2].sum(axis=1, where=real) / count
        odds = jnp.where(batch.label[:, None] == 0, scores[..., 0], scores[..., 1])
        entropy, gaps, own = (
            optax.sigmoid_binary_cross_entropy,
            batch.gaps,
            take(states, batch.gaps.place),
        )
        rebuilding = self._rebuilding(heads, own, self._prior(params, own), gaps)
        return {
            "class_loss": (entropy(margin, batch.label).sum(where=whole), whole.sum()),
            "accuracy": (((margin > 0) == batch.label).sum(where=whole), whole.sum()),
            "mask_loss": (entropy(odds, batch.chances.T).sum(where=real), real.sum() / 4),
            "rebuilding_loss": (rebuilding.sum(), jnp.count_nonzero(gaps.lost) / 1.0),
        }

    def loss(
        self, params: Any, inputs: Inputs, batch: Batch, key: PRNGKeyArray, progress: Scalar
    ) -> tuple[Scalar, Metrics]:
        shard = functools.partial(self._shard, params, Dropout(key, inputs.dropout))
        metrics = losses.means(map_shards(shard)(batch))
        return losses.total(metrics), metrics

    @functools.partial(jax.jit, static_argnums=(0, 1))
    def fill(self, width: int, params: Any, gaps: Gaps) -> tuple[Array, Array, Array]:
        """Fillings of the other class, their log probabilities, and that of what was lost."""
        heads, prior = self.module.bind({"params": params[HEADS]}), self._prior(params, gaps.place)
        rebuilding, word = (
            self._rebuilding(heads, gaps.place, prior, gaps),
            jnp.arange(prior.shape[1]),
        )

        def step(state: Any, last: Array) -> tuple[Any, Array]:
            gap, position, before = state
            given = take(start, gap), take(prior, gap), position, before, last
            logits = self.module.apply({"params": params[HEADS]}, *given, method="next")
            barred = (word == UNKNOWN) | ((position == LONGEST)[:, None] & (word != END))
            logits = jnp.where(barred, -jnp.inf, logits)  # type: ignore[arg-type]
            return (gap, position + 1, last), logits

        start, gap = heads.start(gaps.place, 1 - gaps.label), jnp.arange(len(prior))
        first = gap, 0 * gap, 0 * gap + START
        words, logs, _ = decoding.beams(step, first, len(gap), LONGEST + 1, width)
        return words.transpose(1, 2, 0), logs, -rebuilding
