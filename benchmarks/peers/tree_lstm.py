"""The binary Tree-LSTM in PyTorch. All of a batch's nodes of one height are computed together."""

import functools
import itertools
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from benchmarks.peers.supervised import Supervised
from jaxsent.data.text import spans, starts


def leaves(vectors: Tensor, kernel: Tensor, bias: Tensor) -> Tensor:
    output, memory = torch.addmm(bias, vectors, kernel).float().chunk(2, 1)
    return torch.cat([output.sigmoid() * memory.tanh(), memory], 1)


def compose(children: Tensor, kernel: Tensor, bias: Tensor) -> Tensor:
    hidden, memory = children.chunk(2, 2)
    admit, left, right, output, candidate = torch.addmm(bias, hidden.flatten(1), kernel).chunk(5, 1)
    kept = left.sigmoid() * memory[:, 0] + right.sigmoid() * memory[:, 1]
    memory = admit.sigmoid() * candidate.tanh() + kept
    return torch.cat([output.sigmoid() * memory.tanh(), memory], 1)


@functools.cache
def _compiled() -> tuple[Any, Any]:
    return torch.compile(leaves, dynamic=True), torch.compile(compose, dynamic=True)


class Peer(Supervised):
    """No level has any padding. With `packed`, each distinct word's leaf is computed once."""

    def __init__(
        self,
        task: Any,
        stage: Any,
        seed: int,
        weights: Any,
        device: str,
        *,
        compiled: bool,
        packed: bool,
    ) -> None:
        (config, self.trees, self.labels), self.packed = task, packed
        super().__init__(config, stage, seed, weights, device)
        rows = []
        for tree, first in zip(self.trees.trees, self.trees.bounds.tolist(), strict=False):
            heights: list[int] = []
            for children, word, _ in tree.nodes:
                heights.append(1 + max((heights[child] for child in children), default=-1))
                rows.append((heights[-1], self.trees.ids[first + word], *(children or (0, 0))))
        self.nodes = np.array(rows)
        self.leaves: Any = _compiled()[0] if compiled else leaves
        self.compose: Any = _compiled()[1] if compiled else compose
        self.autocast = stage.program.network.encoder.dtype == "bfloat16"
        self.ready()

    def hidden(self, index: np.ndarray) -> tuple[Tensor, np.ndarray]:
        """Each node's h, and its number."""
        p, sizes, nodes = self.params, self.trees.sizes[index], spans(self.trees.node_bounds, index)
        order = np.argsort(self.nodes[nodes, 0], kind="stable")
        own, shift = self.nodes[nodes[order]], starts(sizes)[:-1].repeat(sizes)[order]
        children = self.tensor(np.argsort(order)[own[:, 2:] + shift[:, None]])
        levels = np.bincount(own[:, 0]).cumsum().tolist()
        vectors, word = self.vectors(own[: levels[0], 1], self.train.word_dropout)
        given = p["encoder.input"], p["encoder.input_bias"]
        if self.packed:
            states = functional.embedding(self.tensor(word), self.leaves(vectors, *given))
        else:
            states = self.leaves(functional.embedding(self.tensor(word), vectors), *given)
        states = functional.pad(states, (0, 0, 0, len(nodes) - len(states)))
        for start, stop in itertools.pairwise(levels):
            below = states.index_select(0, children[start:stop].flatten()).unflatten(0, (-1, 2))
            states[start:stop] = self.compose(
                below, p["encoder.recurrent"], p["encoder.recurrent_bias"]
            )
        return states.chunk(2, 1)[0], nodes[order]

    def output(self, hidden: Tensor) -> Tensor:
        return torch.addmm(self.params["output.bias"], hidden, self.params["output.kernel"])

    def predict(self, index: np.ndarray) -> Tensor:
        hidden, nodes = self.hidden(index)
        order, roots = np.argsort(nodes), self.trees.node_bounds[index + 1] - 1
        return self.output(hidden[self.tensor(order[np.searchsorted(nodes, roots, sorter=order)])])

    def loss(self, index: np.ndarray) -> Tensor:
        hidden, nodes = self.hidden(index)
        logits = self.output(functional.dropout(hidden, self.train.dropout))
        labels = self.tensor(self.labels[nodes].astype(np.int64) - 1)
        total = functional.cross_entropy(logits, labels, ignore_index=-1, reduction="sum")
        return total / len(index)
