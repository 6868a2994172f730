"""The Tree-LSTM encoder."""

import functools
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, Literal, NamedTuple

import flax.linen as nn
import jax.numpy as jnp
from jaxtyping import Array, Float

from jaxsent.config import setting
from jaxsent.data.tokenizers import Tokenizer
from jaxsent.encoders.forest import Forest, Trees
from jaxsent.encoders.lanes import gather_rows
from jaxsent.encoders.lexicon import LexiconConfig
from jaxsent.encoders.recurrent import Encoded, Noise, perturb, uniform
from jaxsent.nn import trees
from jaxsent.nn.products import product
from jaxsent.nn.segments import segment_sum, take


class Nodes(NamedTuple):
    vectors: Any  # [nodes, width] Of its word.
    hidden: Any  # [nodes, dim]
    above: Any  # [nodes, dim] Its parent's, or a root's own.


class TreeLstm(nn.Module):
    dim: int
    binary: bool
    dtype: str = "float32"

    @nn.nowrap
    def example(self) -> Forest:
        return Forest.example()

    def _affine(self, name: str, inputs: int, gates: int) -> tuple[Array, Array]:
        initial, width = uniform(inputs**-0.5), gates * self.dim
        kernel = self.param(name, initial, (inputs, width))
        return kernel, self.param(f"{name}_bias", initial, (width,))

    @nn.compact
    def nodes(
        self, embedded: Float[Array, "distinct width"], forest: Forest, noise: Noise | None
    ) -> Nodes:
        """A word's vector is the sum of its pieces'."""
        pieces = take(perturb(embedded, forest, noise), forest.piece) * (forest.owner > 0)[:, None]
        vectors, shape = segment_sum(pieces, forest.owner, len(forest.words)), forest.schedule.shape
        kernel, bias = self._affine("input", vectors.shape[1], 2 if self.binary else 4)
        projected = product(vectors, kernel, self.dtype) + bias
        place = jnp.where(forest.slot > 0, len(vectors) + forest.slot - 1, forest.word)
        slots = 1 + forest.schedule.size
        if self.binary:
            children = segment_sum(place, 2 * forest.parent + forest.side, 2 * slots)[2:]
            given = *self._affine("recurrent", 2 * self.dim, 5), children.reshape(*shape, 2)
            states = trees.binary(trees.binary_leaves(projected), *given, self.dtype)
        else:
            kernel = self.param("recurrent", uniform(self.dim**-0.5), (self.dim, 4 * self.dim))
            word, parent = (
                segment_sum(own, forest.slot, slots)[1:].reshape(shape)
                for own in (forest.word, forest.parent)
            )
            leaves = forest.word, forest.parent * (forest.slot == 0)
            states = trees.child_sum(projected, kernel, leaves, (word, parent), self.dtype)
        hidden = states[:, : self.dim]
        above = jnp.where(forest.parent > 0, len(vectors) + forest.parent - 1, place)
        return Nodes(take(vectors, forest.word), take(hidden, place), take(hidden, above))

    def __call__(self, embedded: Array, forest: Forest, noise: Noise | None) -> Encoded:
        """A token is its vector, its node's state and its parent's. The code is the root's."""
        nodes = self.nodes(embedded, forest, noise)
        tokens = gather_rows(jnp.concatenate(nodes, axis=1), forest.token)
        return Encoded(tokens, forest.token.T > 0, take(nodes.hidden, forest.root))


@dataclass(frozen=True)
class TreeConfig(LexiconConfig):
    dim: int = setting(300, "The width of word vectors; wider ones are reduced to it.", least=1)
    hidden: int = setting(150, "The width of a node's state.", least=1)
    cell: Literal["binary", "child_sum"] = setting(
        "binary", "For constituency trees or for dependency trees. Either takes both."
    )
    parser: Literal["spacy", "balanced"] = setting(
        "spacy", "For texts with no tree: spaCy's dependencies, or halves, which know no syntax."
    )

    def encoder(self, dtype: str = "float32") -> TreeLstm:
        return TreeLstm(self.hidden, self.cell == "binary", dtype)

    def tokenise(self, tokenizer: Tokenizer) -> Callable[[Sequence[str]], Trees]:
        return functools.partial(Trees, tokenizer, parser=self.parser, binary=self.cell == "binary")
