"""ATAE-LSTM on terms in PyTorch, with cuDNN's or oneDNN's LSTM and `atae_lstm`'s update rule."""

import functools
from typing import Any

import numpy as np
import torch
from flax import traverse_util
from torch import Tensor
from torch.nn import functional
from torch.nn.utils import rnn

from jaxsent.data.text import ranks, spans


def embed(vectors: Tensor, word: Tensor, term: Tensor) -> tuple[Tensor, Tensor]:
    """Each word joined to the mean of its term's vectors, and that mean."""
    words = functional.embedding(word, vectors)
    aspect = torch.bmm(term[:, None], words)
    return torch.cat([words, aspect.expand_as(words)], 2), aspect[:, 0]


def loss_of(
    p: dict[str, Tensor],
    states: Tensor,
    aspect: Tensor,
    lengths: Tensor,
    labels: Tensor,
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
    return functional.cross_entropy(features @ p["output"] + p["bias"], labels)


@functools.cache
def _compiled() -> tuple[Any, Any]:
    """`torch.compile` does not enter `nn.LSTM`, so it takes the parts on either side."""
    return torch.compile(embed, dynamic=True), torch.compile(loss_of, dynamic=True)


class Peer:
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
        (config, self.questions), self.stage, self.seed = task, stage, seed
        self.train, self.device, self.packed = config.train, device, packed
        flat = traverse_util.flatten_dict(weights.network, sep=".")
        self.width = weights.table.shape[1]
        self.lstm = torch.nn.LSTM(2 * self.width, config.model.dim, batch_first=True, device=device)
        self.params = {
            name: torch.tensor(value, device=device, requires_grad=True)
            for name, value in flat.items()
            if not name.startswith("forward.")
        }
        own: Any = self.lstm
        with torch.no_grad():
            own.weight_ih_l0.copy_(
                torch.tensor(np.r_[flat["forward.input"], flat["forward.side"]].T)
            )
            own.weight_hh_l0.copy_(torch.tensor(flat["forward.recurrent"].T))
            own.bias_ih_l0.copy_(torch.tensor(flat["forward.bias"]))
            own.bias_hh_l0.zero_().requires_grad_(False)
        self.trained: list[Any] = [
            own.weight_ih_l0,
            own.weight_hh_l0,
            own.bias_ih_l0,
            *self.params.values(),
        ]
        self.average = [value.detach().clone() for value in self.trained]
        self.table = torch.tensor(weights.table, device=device)
        self.adam = torch.optim.Adam(self.trained, self.train.learning_rate, fused=True)
        self.embed: Any = _compiled()[0] if compiled else embed
        self.loss_of: Any = _compiled()[1] if compiled else loss_of
        self.autocast = stage.program.network.dtype == "bfloat16"

    def tensor(self, array: np.ndarray) -> Tensor:
        return torch.from_numpy(array).to(self.device, non_blocking=True)

    def step(self, step: int) -> None:
        questions, train = self.questions, self.train
        index, sequences = (
            self.stage.streams["labelled"].draw(self.seed, "labelled", step),
            questions.sequences,
        )
        lengths = sequences.lengths[index]
        distinct, inverse = np.unique(
            sequences.ids[spans(sequences.bounds, index)], return_inverse=True
        )
        word, position = np.zeros((len(index), lengths.max()), np.int64), np.arange(lengths.max())
        word[np.arange(len(index)).repeat(lengths), ranks(lengths)] = inverse
        first, stop = questions.first[index, None], questions.stop[index, None]
        term = (((position >= first) & (position < stop)) / (stop - first)).astype(np.float32)

        ids = self.tensor(distinct.astype(np.int64))
        rows = self.table[ids].requires_grad_(train.embedding_rate > 0)
        kept = torch.rand(len(ids), 1, device=self.device) >= train.word_dropout
        vectors = functional.dropout(rows * kept, train.vector_dropout)
        with torch.autocast(self.device, torch.bfloat16, enabled=self.autocast):
            inputs, aspect = self.embed(vectors, self.tensor(word), self.tensor(term))
            if self.packed:
                sizes = torch.from_numpy(lengths)
                inputs = rnn.pack_padded_sequence(inputs, sizes, True, enforce_sorted=False)
                states = rnn.pad_packed_sequence(self.lstm(inputs)[0], True)[0]
            else:
                states = self.lstm(inputs)[0]
            labels = self.tensor(questions.labels[index].astype(np.int64))
            loss = self.loss_of(
                self.params, states, aspect, self.tensor(lengths), labels, train.dropout
            )
        self.adam.zero_grad()
        loss.backward()
        with torch.no_grad():
            first_gradient, *others = (tensor.grad for tensor in self.trained)
            gradients = [*first_gradient.split(self.width, 1), *others]
            norms = torch.stack(torch._foreach_norm(gradients))
            torch._foreach_mul_(gradients, list(train.clip / norms.clamp(min=train.clip)))
            self.adam.step()
            if rows.grad is not None:
                self.table.index_add_(0, ids, rows.grad, alpha=-train.embedding_rate)
            keep = min(train.averaging, step / (step + 4))
            torch._foreach_lerp_(self.average, self.trained, 1 - keep)

    def weights(self) -> dict[str, np.ndarray]:
        """Without the attention's aspect half: its gradient is zero, so Adam follows rounding."""
        joined, recurrent, bias, *others = self.average
        tensors = dict(
            zip(("forward.input", "forward.side"), joined.T.split(self.width), strict=True)
        )
        tensors |= {"forward.recurrent": recurrent.T, "forward.bias": bias}
        tensors |= dict(zip(self.params, others, strict=True))
        tensors["score"] = tensors["score"][: self.lstm.hidden_size]
        tensors |= {"table": self.table} if self.train.embedding_rate else {}
        return {k: v.cpu().numpy() for k, v in tensors.items() if k != "attention_aspect"}
