"""ACAN's iteration in PyTorch, with the update rule of the `acan` config."""

import functools
import math
from typing import Any, NamedTuple

import numpy as np
import torch
from flax import traverse_util
from torch import Tensor
from torch.nn import functional

from jaxsent.data.text import ranks, spans, starts
from jaxsent.methods.domain.acan.stages import Task


class Texts(NamedTuple):
    """One stream's reviews. Word 0 is nothing, 1 is the learned padding, and the rest index ids."""

    word: Tensor  # [batch, longest + 2], or packed as [1, all words + 2 for each review]
    row: Tensor | None  # If packed: each window's review, or one past the last for a gap.


def encode(kernel: Tensor, bias: Tensor, vectors: Tensor, texts: Texts, rows: int) -> Tensor:
    embedded = functional.embedding(texts.word, vectors)
    windows = functional.conv1d(embedded.transpose(1, 2), kernel.permute(2, 1, 0), bias).float()
    if texts.row is None:
        return windows.masked_fill(texts.word[:, None, 1:-1] < 2, 0).max(2).values.relu()
    index = texts.row.expand(len(bias), -1)
    return (
        windows.new_zeros(len(bias), rows + 1).scatter_reduce(1, index, windows[0], "amax").T[:-1]
    )


@functools.cache
def _compiled() -> Any:
    return torch.compile(encode, dynamic=True)


class Rmsprop:
    """Clipped RMSprop on `parameters` and, given a table, on the rows of it that are in use."""

    def __init__(self, parameters: list[Tensor], table: Tensor | None, train: Any) -> None:
        self.parameters, self.table, self.train, self.count = parameters, table, train, 0
        self.dense = torch.optim.RMSprop(parameters, train.learning_rate, 0.9, 1e-6, foreach=True)
        if table is not None:
            self.squares, self.updated = torch.zeros_like(table), table.new_zeros(len(table), 1)

    def step(self, loss: Tensor, ids: Tensor | None = None, rows: Tensor | None = None) -> None:
        tensors = self.parameters + ([] if rows is None else [rows])
        for tensor, gradient in zip(tensors, torch.autograd.grad(loss, tensors), strict=True):
            tensor.grad = gradient.contiguous()
        torch.nn.utils.clip_grad_norm_(tensors, self.train.clip, foreach=True)
        self.dense.step()
        if rows is not None:
            assert self.table is not None and ids is not None and rows.grad is not None
            self.count += 1
            squares = self.squares[ids].mul_(0.9 ** (self.count - self.updated[ids]))
            self.squares[ids] = squares.addcmul_(rows.grad, rows.grad, value=0.1)
            self.updated[ids] = self.count
            change = rows.grad / squares.sqrt_().add_(1e-6)
            self.table.index_add_(0, ids, change, alpha=-self.train.embedding_rate)


class Peer:
    """Trains on the batches that `stage` draws.

    Each stream is padded to its own longest review. With `packed`, its reviews run on in one long
    row instead, so that no work goes to padding.
    """

    def __init__(
        self,
        task: Task,
        stage: Any,
        seed: int,
        weights: Any,
        device: str,
        *,
        compiled: bool,
        packed: bool,
    ) -> None:
        self.task, self.stage, self.seed = task, stage, seed
        self.device, self.packed, self.options = device, packed, task.config.acan
        flat = traverse_util.flatten_dict(weights.network, sep=".")
        self.params = {
            k: torch.tensor(v, device=device, requires_grad=True) for k, v in flat.items()
        }
        self.table = torch.tensor(weights.table, device=device)
        self.shares = torch.tensor(stage.inputs.shares, dtype=torch.float32, device=device)
        self.average = [value.detach().clone() for value in self.params.values()]
        generator, classifiers = (
            [value for name, value in self.params.items() if name.startswith(part)]
            for part in ("generator", "classifiers")
        )
        self.aligner = Rmsprop(generator + classifiers, self.table, task.config.train)
        self.exposer = Rmsprop(classifiers, None, task.config.train)
        self.mover = Rmsprop(generator, self.table, task.config.train)
        self.encode = _compiled() if compiled else encode
        self.autocast = stage.program.generator.dtype == "bfloat16"

    def tensor(self, array: np.ndarray) -> Tensor:
        return torch.from_numpy(array.astype(np.int64)).to(self.device, non_blocking=True)

    def collate(self, *streams: np.ndarray) -> tuple[Tensor, list[Texts]]:
        windows, texts = self.task.windows, []
        tokens = [windows.ids[spans(windows.bounds, index)] for index in streams]
        ids = np.unique(np.concatenate(tokens))
        for index, own in zip(streams, tokens, strict=True):
            lengths = windows.lengths[index]
            widths = lengths + 2 if self.packed else np.full_like(lengths, lengths.max() + 2)
            firsts, word = starts(widths)[:-1], np.zeros(widths.sum(), int)
            word[firsts] = 1
            word[firsts.repeat(lengths) + 1 + ranks(lengths)] = np.searchsorted(ids, own) + 2
            if self.packed:
                row = np.where(word > 1, np.arange(len(index)).repeat(widths), len(index))[1:-1]
                texts.append(Texts(self.tensor(word[None]), self.tensor(row)))
            else:
                texts.append(Texts(self.tensor(word.reshape(len(index), -1)), None))
        return self.tensor(ids), texts

    def features(
        self, ids: Tensor, streams: list[Texts], train: bool = True, size: int = 0
    ) -> tuple[Tensor, list[Tensor]]:
        rows = self.table[ids].requires_grad_()
        kernel, bias, padding = (
            self.params[f"generator.{k}"] for k in ("kernel", "bias", "padding")
        )
        kept = torch.rand(len(ids), 1, device=self.device) >= self.options.word_dropout * train
        vectors = torch.cat([torch.stack([torch.zeros_like(padding), padding]), rows * kept])
        size = size or self.task.config.train.batch_size
        with torch.autocast(self.device, torch.bfloat16, enabled=self.autocast):
            pooled = [self.encode(kernel, bias, vectors, texts, size) for texts in streams]
        if self.task.config.model.normalise:
            pooled = [functional.rms_norm(own, own.shape[1:], eps=1e-6) for own in pooled]
        return rows, pooled

    def classify(self, features: Tensor, train: bool = True) -> Tensor:
        """[batch, classes, 2]"""
        both = functional.dropout(features.expand(2, -1, -1), self.options.dropout, train)
        kernel, bias = self.params["classifiers.kernel"], self.params["classifiers.bias"]
        return torch.baddbmm(bias[:, None], both, kernel).permute(1, 2, 0)

    def limit_norm(self) -> None:
        with torch.no_grad():
            kernel = self.params["classifiers.kernel"]
            kernel *= (self.options.max_norm / kernel.norm(dim=1, keepdim=True)).clamp(max=1)

    def step(self, step: int) -> None:
        options, pools, schedule = self.options, self.task.pools, self.stage.schedule
        drawn = [
            rows[self.stage.streams[name].draw(self.seed, name, step)]
            for name, rows in pools.roles(adapt=True).items()
        ]
        labels = self.tensor(pools.labels[drawn[0]])[:, None].expand(-1, 2)

        def sentiment(features: Tensor) -> Tensor:
            return 2 * functional.cross_entropy(self.classify(features), labels)

        def discrepancy(features: Tensor) -> Tensor:
            return options.discrepancy * self.classify(features).softmax(1).diff().abs().mean()

        ids, texts = self.collate(*drawn)
        rows, (labelled, source, target) = self.features(ids, texts)
        means = [source.mean(0), target.mean(0)]
        if options.match_classes:
            with torch.no_grad():
                guessed = self.classify(source, train=False).softmax(1).sum(2).argmax(1)
            counts = functional.one_hot(guessed, len(self.shares)).sum(0)
            weights = (self.shares / counts.clamp(min=1))[guessed]
            means[0] = weights @ source / weights.sum()
        a, b = ((mean / mean.sum().clamp(min=1e-7)).clamp(1e-7, 1) for mean in means)
        gap = ((a - b) * (a / b).log()).sum()
        self.aligner.step(sentiment(labelled) + options.alignment_weight * gap, ids, rows)
        self.limit_norm()

        ids, texts = self.collate(drawn[0], drawn[2])
        progress = step * options.ramp_levels // schedule.steps / options.ramp_levels
        weight = options.regulariser * math.exp(-5 * (1 - progress) ** 2) * (progress > 0)
        with torch.no_grad():
            _, (labelled, target) = self.features(ids, texts, train=False)
        self.exposer.step(sentiment(labelled) - discrepancy(target))
        self.limit_norm()
        with torch.no_grad():
            predicted = self.classify(target, train=False).softmax(1).sum(2).argmax(1)
        first, second = torch.triu_indices(len(target), len(target), 1, device=self.device)
        alike = predicted[first] == predicted[second]
        for _ in range(options.repeats):
            rows, (labelled, target) = self.features(ids, texts)
            apart = (torch.pdist(target).square() / target.shape[1]).clamp(min=1e-7).sqrt()
            pairwise = torch.where(alike, apart, (options.margin - apart).relu()).square().mean()
            self.mover.step(
                sentiment(labelled) + discrepancy(target) + weight * pairwise, ids, rows
            )
        with torch.no_grad():
            keep = min(self.task.config.train.averaging, step / (step + 4))
            torch._foreach_lerp_(self.average, list(self.params.values()), 1 - keep)

    def predict(self, index: np.ndarray) -> Tensor:
        _, (features,) = self.features(*self.collate(index), train=False, size=len(index))
        return self.classify(features, train=False).float().softmax(1).mean(2)

    def weights(self) -> dict[str, np.ndarray]:
        tensors = dict(zip(self.params, self.average, strict=True)) | {"table": self.table}
        return {name: tensor.cpu().numpy() for name, tensor in tensors.items()}
