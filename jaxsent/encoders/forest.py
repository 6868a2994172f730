"""The batch layout of Tree-LSTMs: every node of a batch's trees, in one schedule."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import jax.numpy as jnp
import numpy as np
from jaxtyping import Bool, Int

from jaxsent.data import text
from jaxsent.data.batching import Ragged
from jaxsent.data.tokenizers import Tokenizer
from jaxsent.data.trees.parsing import parse
from jaxsent.data.trees.tree import binarised, words_of
from jaxsent.encoders.lanes import by_row
from jaxsent.encoders.tokens import Tokens

# At this many nodes a step for each tree, a batch of sentences fills about as many steps as its
# tallest tree needs anyway.
_WIDTH = 0.72


class Forest(NamedTuple):
    """One shard of trees. Zeros pad every array."""

    ids: Any  # [distinct] The embedding rows in use.
    piece: Any  # [pieces] An index into `ids`.
    owner: Any  # [pieces] The word that it is a part of. Word 0 is that of a phrase, and is blank.
    words: Any  # [words] Zeros, one for each distinct word.
    word: Any  # [nodes]
    slot: Any  # [nodes] In the schedule, from 1. A leaf has 0.
    parent: Any  # [nodes] Its parent's slot.
    side: Any  # [nodes] 1 for the last child of several.
    root: Any  # [rows] A node.
    token: Any  # [length, rows] Each token's node, from 1.
    schedule: Any  # [levels, width] Zeros.

    @classmethod
    def example(cls) -> "Forest":
        """The least that a network can be initialised on."""
        return cls(*[jnp.zeros(1, int)] * 9, *[jnp.zeros((1, 1), int)] * 2)


def schedule(
    parent: Int[np.ndarray, " nodes"], depth: Int[np.ndarray, " nodes"], width: int
) -> Int[np.ndarray, " nodes"]:
    """Deepest first, each node with children takes the first free slot after theirs (Hu, 1961)."""
    inner = np.unique(parent[parent >= 0])
    above, slots = parent.tolist(), np.zeros(len(parent), np.int32)
    ready, used, free = [0] * (len(parent) + 1), [0] * (len(inner) + 1), 0
    for node in inner[np.argsort(-depth[inner], kind="stable")].tolist():
        step = max(ready[node], free)
        while used[step] == width:
            step += 1
        used[step] += 1
        slots[node] = step * width + used[step]
        ready[above[node]] = max(ready[above[node]], step + 1)
        while used[free] == width:
            free += 1
    return slots


class Trees(Tokens):
    """Texts, parsed unless they came with their trees, and ready to collate."""

    def __init__(
        self, tokenizer: Tokenizer, texts: Sequence[str], parser: str, binary: bool
    ) -> None:
        parsed = parse(texts, parser)
        self.trees = [binarised(own.tree) if binary else own.tree for own in parsed]
        corpus = text.of_words([words_of(own, own.tree) or [""] for own in parsed])
        cut = np.array([tree.cut for tree in self.trees], bool)[corpus.text_of_token()]
        super().__init__(tokenizer, corpus, np.ones(len(cut), bool), cut)
        self.sizes = np.array([len(tree.nodes) for tree in self.trees], int)
        self.node_bounds = text.starts(self.sizes)
        count = int(self.node_bounds[-1])
        # A node's parent is this many nodes further on. A root has 0.
        above, side, depth, token = [0] * count, [0] * count, [0] * count, [-1] * count
        firsts = zip(self.node_bounds.tolist(), corpus.text_starts.tolist(), strict=True)
        for tree, (first, shift) in zip(self.trees, firsts, strict=False):
            for node, (children, word, _) in reversed(list(enumerate(tree.nodes))):
                token[first + node] = shift + word if word >= 0 else -1
                for rank, child in enumerate(children):
                    above[first + child], side[first + child] = node - child, min(rank, 1)
                    depth[first + child] = depth[first + node] + 1
        self._above, self._side, self._depth, self._token = (
            np.array(own, np.int32) for own in (above, side, depth, token)
        )

    def offsets(self, row: int) -> Int[np.ndarray, "tokens 2"]:
        """The characters of each word, which is one token however many pieces it has."""
        return np.array(self.trees[row].spans, int)

    def collate(self, index: Int[np.ndarray, " rows"], real: Bool[np.ndarray, " rows"]) -> Forest:
        nodes, sizes = text.spans(self.node_bounds, index[real]), self.sizes[index] * real
        above, token = self._above[nodes], self._token[nodes]
        parent = np.where(above > 0, np.arange(len(nodes)) + above, -1)
        width = int(np.ceil(_WIDTH * len(index)))
        slot = schedule(parent, self._depth[nodes], width)
        written = self.corpus.tokens[token]
        words, word = np.unique(np.r_[-1, np.where(token >= 0, written, -1)], return_inverse=True)
        pieces = self._pieces.ids[text.spans(self._pieces.bounds, words[1:])]
        ids, piece = np.unique(pieces, return_inverse=True)
        owner = np.arange(1, len(words)).repeat(np.diff(self._pieces.bounds)[words[1:]])
        row = np.arange(len(index)).repeat(sizes)
        in_order = np.lexsort((token, row))
        in_order = in_order[token[in_order] >= 0]
        return Forest(
            Ragged(ids, ("distinct",)),
            Ragged(piece, ("pieces",)),
            Ragged(owner, ("pieces",)),
            Ragged(np.zeros(len(words), bool), ("words",)),
            Ragged(word[1:], ("nodes",)),
            Ragged(slot, ("nodes",)),
            Ragged(slot[parent] * (above > 0), ("nodes",)),
            Ragged(self._side[nodes], ("nodes",)),
            (sizes.cumsum() - 1) * real,
            by_row("length", np.bincount(row[in_order], minlength=len(index)), in_order),
            Ragged(np.zeros((-(-slot.max(initial=0) // width), width), bool), ("levels",)),
        )
