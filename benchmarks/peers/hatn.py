"""HATN's joint stage in PyTorch, with the update rule of the `hatn` config."""

from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from jaxsent.methods.domain.hatn.network import NP_NET, P_NET
from jaxsent.methods.domain.hatn.program import Inputs, annealing
from jaxsent.methods.domain.hatn.stages import Phase


class Batch(NamedTuple):
    """The labelled rows, then the source pool's, then the target pool's."""

    ids: Tensor  # [batch, sentences, words], or [real sentences, words]
    hidden: Tensor
    places: Tensor | None  # Each real sentence's place in the flattened [batch, sentences] grid.
    sentence_mask: Tensor  # [batch, sentences]
    labels: Tensor
    has_pivot: Tensor


class Level(nn.Module):
    def __init__(self, params: dict[str, np.ndarray]) -> None:
        super().__init__()
        self.kernel, self.bias, self.query = (
            _parameter(params[k]) for k in ("kernel", "bias", "query")
        )

    def forward(self, memory: Tensor, mask: Tensor) -> Tensor:
        hidden = torch.tanh(functional.linear(memory, self.kernel.T, self.bias))
        weights = (hidden @ self.query).float().masked_fill(~mask, -1e30).softmax(-1) * mask
        return (weights.unsqueeze(-2).to(hidden.dtype) @ hidden).squeeze(-2)


def _parameter(array: np.ndarray) -> nn.Parameter:
    return nn.Parameter(torch.tensor(np.asarray(array)))


def head(params: Any, features: Tensor) -> Tensor:
    return (features @ params["kernel"] + params["bias"]).float()


class Network(nn.Module):
    """Starts from jaxsent's parameters, under the same names, so that the two can be compared."""

    def __init__(self, params: dict[str, Any]) -> None:
        super().__init__()
        for name, own in params.items():
            part: Any
            if name in (P_NET, NP_NET):
                part = nn.ModuleDict({level: Level(own[level]) for level in own})
            elif isinstance(own, dict):
                part = nn.ParameterDict({key: _parameter(array) for key, array in own.items()})
            else:
                part = _parameter(own)
            setattr(self, name, part)

    def features(self: Any, embedded: Tensor, batch: Batch) -> tuple[Tensor, Tensor]:
        rows, sentences = batch.sentence_mask.shape
        memory = embedded + self.word_positions[: embedded.shape[-2]]

        def encode(levels: Any, mask: Tensor) -> Tensor:
            pooled, filled = levels["words"](memory, mask), mask.any(-1)
            if batch.places is not None:
                grid = pooled.new_zeros(rows * sentences, pooled.shape[-1])
                pooled = grid.index_copy(0, batch.places, pooled).view(rows, sentences, -1)
                flags = filled.new_zeros(rows * sentences)
                filled = flags.index_copy(0, batch.places, filled).view(rows, sentences)
            return levels["sentences"](pooled + self.sentence_positions[:sentences], filled)

        real = batch.ids > 0
        return encode(self.p_net, real), encode(self.np_net, real & ~batch.hidden)

    def logits(self: Any, embedded: Tensor, batch: Batch) -> Tensor:
        return head(self.sentiment_head, torch.cat(self.features(embedded, batch), 1))

    def forward(self: Any, embedded: Tensor, batch: Batch, reversal: Tensor, inputs: Any) -> Tensor:
        def penalty(params: Any) -> Tensor:
            return inputs["head_decay"] / 2 * sum(value.square().sum() for value in params.values())

        (p, np_), rows = self.features(embedded, batch), len(batch.sentence_mask)
        size = rows // 3
        sentiment = head(self.sentiment_head, torch.cat([p[:size], np_[:size]], 1))
        loss = functional.cross_entropy(sentiment, batch.labels) + penalty(self.sentiment_head)
        reversed_p = (1 + reversal) * p[size:].detach() - reversal * p[size:]
        domains = torch.arange(2 * size, device=p.device) // size
        loss += functional.cross_entropy(head(self.domain_head, reversed_p), domains)
        loss += penalty(self.domain_head)
        pivots = head(self.pivot_heads, np_).view(rows, -1, 2).transpose(1, 2)
        per_row = functional.cross_entropy(pivots, batch.has_pivot, reduction="none").sum(1)
        both = per_row[:size].mean() + per_row[size:].mean() + 2 * penalty(self.pivot_heads)
        return loss + inputs["pivot_weight"] * both


class Peer:
    """Trains on the batches that `stage` draws.

    By default a batch is padded to its longest review and sentence. With `packed`, the word level
    skips padding sentences, which is the part of jaxsent's layout that is easiest to copy.
    """

    def __init__(
        self,
        phase: Phase,
        stage: Any,
        seed: int,
        weights: Any,
        device: str,
        *,
        compiled: bool,
        packed: bool,
    ) -> None:
        self.phase, self.stage, self.device = phase, stage, device
        self.seed, self.packed = seed, packed
        self.inputs: Inputs = stage.inputs
        self.network = Network(weights.network).to(device)
        self.table = torch.tensor(np.asarray(weights.table), device=device)
        self.adam = torch.optim.Adam(self.network.parameters(), fused=True)
        self.average = [value.detach().clone() for value in self.network.parameters()]
        self.loss = torch.compile(self.network, dynamic=True) if compiled else self.network
        self.logits: Any = self.network.logits
        self.logits = torch.compile(self.logits, dynamic=True) if compiled else self.logits
        self.autocast = phase.network.dtype == "bfloat16"
        self._settings = {k: getattr(self.inputs, k) for k in ("head_decay", "pivot_weight")}
        steps: Any = np.arange(stage.schedule.steps)
        self._shares, self._reversals = (
            np.asarray(x).tolist() for x in annealing(steps, self.inputs)
        )

        documents, corpus = phase.documents, phase.pools.corpus
        place = (
            np.arange(len(corpus)).repeat(documents.lengths),
            documents.sentence,
            documents.position,
        )
        self._ids = np.zeros((len(corpus), *documents.grid), np.int32)
        self._ids[place] = documents.ids
        self._hidden = np.zeros(self._ids.shape, bool)
        self._hidden[place] = phase.hidden()[corpus.tokens[documents.origin]]
        self._has_pivot = phase.has_pivot().astype(np.int64)

    def batch(self, *parts: np.ndarray) -> Batch:
        index = np.concatenate(parts)
        real = self._ids[index] > 0
        cut = index, slice(real.any((0, 2)).sum()), slice(real.any((0, 1)).sum())
        ids, hidden, places = self._ids[cut], self._hidden[cut], None
        sentence_mask = ids[:, :, 0] > 0
        if self.packed:
            ids, hidden, places = (
                ids[sentence_mask],
                hidden[sentence_mask],
                np.flatnonzero(sentence_mask),
            )
        labels = self.phase.pools.labels[parts[0]].astype(np.int64)
        arrays = ids, hidden, places, sentence_mask, labels, self._has_pivot[index]
        move: dict[str, Any] = {"device": self.device, "non_blocking": True}
        return Batch._make(None if a is None else torch.from_numpy(a).to(**move) for a in arrays)

    def step(self, step: int) -> None:
        streams, roles = self.stage.streams, self.phase.roles().items()
        batch = self.batch(*(rows[streams[n].draw(self.seed, n, step)] for n, rows in roles))
        share = self._shares[step]
        embedded = functional.embedding(batch.ids, self.table).requires_grad_()
        reversal = torch.tensor(self._reversals[step], device=self.device)
        with torch.autocast(self.device, torch.bfloat16, enabled=self.autocast):
            loss = self.loss(embedded, batch, reversal, self._settings)
        self.adam.zero_grad()
        loss.backward()
        parameters = list(self.network.parameters())
        for parameter in parameters:
            nn.utils.clip_grad_norm_(parameter, self.phase.training.clip)
        self.adam.param_groups[0]["lr"] = self.inputs.learning_rate * share
        self.adam.step()
        with torch.no_grad():
            # Sparse SGD. This is faster than Embedding(sparse=True), which builds a sparse tensor.
            assert embedded.grad is not None
            rate = self.inputs.embedding_rate * share
            self.table.index_add_(0, batch.ids.flatten(), embedded.grad.flatten(0, -2), alpha=-rate)
            keep = min(self.inputs.averaging, step / (step + 4))
            torch._foreach_lerp_(self.average, parameters, 1 - keep)  # type: ignore[arg-type]

    def predict(self, index: np.ndarray) -> Tensor:
        batch = self.batch(index)
        return self.logits(functional.embedding(batch.ids, self.table), batch)

    def weights(self) -> dict[str, np.ndarray]:
        """The averaged network and the table, by dotted name."""
        names = [name for name, _ in self.network.named_parameters()]
        tensors = dict(zip(names, self.average, strict=True)) | {"table": self.table}
        return {name: tensor.cpu().numpy() for name, tensor in tensors.items()}
