"""What the peers of `methods.supervised` share: their noise on words, and their update."""

import functools
from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from flax import traverse_util
from torch import Tensor
from torch.nn import functional


class Supervised:
    """Clipped Adam or AdaGrad on the network, which is averaged, and SGD on the rows in use.

    A subclass gives `loss`, after moving any LSTM's weights out of `params` with `lstm`.
    """

    def __init__(self, config: Any, stage: Any, seed: int, weights: Any, device: str) -> None:
        self.train, self.stage, self.seed, self.device = config.train, stage, seed, device
        flat = traverse_util.flatten_dict(weights.network, sep=".")
        self.params = {
            n: torch.tensor(v, device=device, requires_grad=True) for n, v in flat.items()
        }
        self.table = torch.tensor(weights.table, device=device)
        self.transposed: set[str] = set()
        self.autocast = False

    def lstm(self, prefix: str) -> Any:
        """A one-layer `nn.LSTM` that takes over the weights whose names start so."""
        inputs, recurrent = (self.params[prefix + name] for name in ("input", "recurrent"))
        layer = torch.nn.LSTM(len(inputs), len(recurrent), batch_first=True, device=self.device)
        *own, spare = layer.parameters()
        spare.requires_grad_(False).zero_()
        for name, tensor in zip(("input", "recurrent", "bias"), own, strict=True):
            tensor.data.copy_(self.params[prefix + name].t())
            self.params[prefix + name] = tensor
            self.transposed.add(prefix + name)
        return layer

    def ready(self) -> None:
        self.trained: list[Any] = list(self.params.values())
        self.average = [value.detach().clone() for value in self.trained]
        rule: Any = functools.partial(torch.optim.Adam, fused=True)
        if self.train.optimizer == "adagrad_sgd":
            rule = functools.partial(
                torch.optim.Adagrad,
                fused=self.device == "cpu",
                eps=0,
                initial_accumulator_value=1e-12,
            )
        self.optimizer = rule(
            self.trained, self.train.learning_rate, weight_decay=2 * self.train.l2
        )

    def tensor(self, array: np.ndarray) -> Tensor:
        return torch.from_numpy(array).to(self.device, non_blocking=True)

    def noise(self, rate: float) -> float:
        return rate * torch.is_grad_enabled()

    def vectors(self, ids: np.ndarray, word_dropout: float) -> tuple[Tensor, np.ndarray]:
        """The noisy vectors of the distinct `ids`, and each id's index into them."""
        distinct, inverse = np.unique(ids, return_inverse=True)
        self.ids = self.tensor(distinct.astype(np.int64))
        if not torch.is_grad_enabled():
            return self.table[self.ids], inverse
        self.rows = self.table[self.ids].requires_grad_(self.train.embedding_rate > 0)
        kept = torch.rand(len(distinct), 1, device=self.device) >= word_dropout
        return functional.dropout(self.rows * kept, self.train.vector_dropout), inverse

    def loss(self, index: np.ndarray) -> Tensor:
        raise NotImplementedError

    def clipped(self) -> Sequence[Tensor]:
        """The gradients, as the tensors that jaxsent clips."""
        return [tensor.grad for tensor in self.trained]

    def step(self, step: int) -> None:
        index, train = self.stage.streams["labelled"].draw(self.seed, "labelled", step), self.train
        with torch.autocast(self.device, torch.bfloat16, enabled=self.autocast):
            loss = self.loss(index)
        self.optimizer.zero_grad()
        loss.backward()
        with torch.no_grad():
            if train.optimizer == "adam":
                norms = torch.stack(torch._foreach_norm(gradients := list(self.clipped())))
                torch._foreach_mul_(gradients, list(train.clip / norms.clamp(min=train.clip)))
            self.optimizer.step()
            if self.rows.grad is not None:
                self.table.index_add_(0, self.ids, self.rows.grad, alpha=-train.embedding_rate)
            keep = min(train.averaging, step / (step + 4))
            torch._foreach_lerp_(self.average, self.trained, 1 - keep)

    def weights(self) -> dict[str, np.ndarray]:
        tensors = {
            name: own.t() if name in self.transposed else own
            for name, own in zip(self.params, self.average, strict=True)
        }
        tensors |= {"table": self.table} if self.train.embedding_rate else {}
        return {name: own.cpu().numpy() for name, own in tensors.items()}
