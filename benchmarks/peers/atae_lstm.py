"""ATAE-LSTM on terms in PyTorch, with cuDNN's or oneDNN's LSTM and `atae_lstm`'s update rule."""

import functools
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional
from torch.nn.utils import rnn

from benchmarks.peers.supervised import Supervised
from jaxsent.data.text import ranks, spans


def embed(vectors: Tensor, word: Tensor, term: Tensor) -> tuple[Tensor, Tensor]:
    """Each word joined to the mean of its term's vectors, and that mean."""
    words = functional.embedding(word, vectors)
    aspect = torch.bmm(term[:, None], words)
    return torch.cat([words, aspect.expand_as(words)], 2), aspect[:, 0]


def logits_of(
    p: dict[str, Tensor],
    states: Tensor,
    aspect: Tensor,
    lengths: Tensor,
    rate: float,
) -> Tensor:
    dim, real = (
        states.shape[2],
        torch.arange(states.shape[1], device=states.device) < lengths[:, None],
    )
    scores = torch.tanh(states @ p["attention_states"]) @ p["score"][:dim]
    scores = scores + (torch.tanh(aspect @ p["attention_aspect"]) @ p["score"][dim:])[:, None]
    weights = scores.masked_fill(~real, -torch.inf).softmax(1)
    pooled = torch.bmm(weights[:, None].to(states.dtype), states)[:, 0]
    last = states[torch.arange(len(states), device=states.device), lengths - 1]
    features = functional.dropout(torch.tanh(pooled @ p["pooled"] + last @ p["last"]), rate)
    return features @ p["output"] + p["bias"]


@functools.cache
def _compiled() -> tuple[Any, Any]:
    """`torch.compile` does not enter `nn.LSTM`, so it takes the parts on either side."""
    return torch.compile(embed, dynamic=True), torch.compile(logits_of, dynamic=True)


class Peer(Supervised):
    """Trains on the batches that `stage` draws, each padded to its longest sentence.

    With `packed`, the LSTM is given a `PackedSequence`, and does no work on padding.
    """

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
        (config, self.questions), self.packed = task, packed
        super().__init__(config, stage, seed, weights, device)
        halves = [self.params.pop(f"forward.{name}") for name in ("input", "side")]
        self.params = {"forward.input": torch.cat(halves), **self.params}
        self.layer = self.lstm("forward.")
        self.embed: Any = _compiled()[0] if compiled else embed
        self.logits_of: Any = _compiled()[1] if compiled else logits_of
        self.autocast = stage.program.network.dtype == "bfloat16"
        self.ready()

    def loss(self, index: np.ndarray) -> Tensor:
        labels = self.tensor(self.questions.labels[index].astype(np.int64))
        return functional.cross_entropy(self.predict(index), labels)

    def predict(self, index: np.ndarray) -> Tensor:
        questions, train, sequences = self.questions, self.train, self.questions.sequences
        lengths = sequences.lengths[index]
        ids = sequences.ids[spans(sequences.bounds, index)]
        vectors, inverse = self.vectors(ids, train.word_dropout)
        word, position = np.zeros((len(index), lengths.max()), np.int64), np.arange(lengths.max())
        word[np.arange(len(index)).repeat(lengths), ranks(lengths)] = inverse
        first, stop = questions.first[index, None], questions.stop[index, None]
        term = (((position >= first) & (position < stop)) / (stop - first)).astype(np.float32)
        inputs, aspect = self.embed(vectors, self.tensor(word), self.tensor(term))
        if self.packed:
            inputs = rnn.pack_padded_sequence(inputs, torch.from_numpy(lengths), True, False)
            states = rnn.pad_packed_sequence(self.layer(inputs)[0], True)[0]
        else:
            states = self.layer(inputs)[0]
        others = {n: own for n, own in self.params.items() if not n.startswith("forward.")}
        return self.logits_of(
            others, states, aspect, self.tensor(lengths), self.noise(train.dropout)
        )

    def clipped(self) -> list[Tensor]:
        joined, *others = super().clipped()
        return [*joined.chunk(2, 1), *others]

    def weights(self) -> dict[str, np.ndarray]:
        """Without the attention's aspect half: its gradient is zero, so Adam follows rounding."""
        found = super().weights()
        found["forward.input"], found["forward.side"] = np.split(found["forward.input"], 2)
        found["score"] = found["score"][: self.layer.hidden_size]
        return {name: own for name, own in found.items() if name != "attention_aspect"}
