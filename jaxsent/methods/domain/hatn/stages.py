"""Binding HATN's program to one run's data."""

import dataclasses
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from jaxsent import engine
from jaxsent.data.batching import Ragged, Rows
from jaxsent.data.dataset import TrainingData
from jaxsent.encoders.lexicon import Lexicon
from jaxsent.methods.base import Saved, Trained, Training
from jaxsent.methods.domain.hatn.config import HatnTrainConfig, HeadOptions
from jaxsent.methods.domain.hatn.network import NP_NET, Batch, Network, Targets, penalty
from jaxsent.methods.domain.hatn.pivots import presence
from jaxsent.methods.domain.hatn.program import HatnProgram, Inputs
from jaxsent.methods.domain.hatn.reader import Reader, SavedReader
from jaxsent.methods.domain.pools import Pools, feed, join_streams
from jaxsent.methods.domain.shares import class_shares
from jaxsent.metrics.classification import accuracy_and_loss
from jaxsent.nn.updates import DenseMomentum, Optimizer, SparseAdam, Weights


@dataclass(frozen=True)
class Phase:
    """The training of some networks, given each class's pivots."""

    name: str
    training: HatnTrainConfig
    options: HeadOptions
    pools: Pools
    lexicon: Lexicon
    documents: Any
    """The corpus in the layout that the network reads."""
    network: Network
    pivots: Sequence[Sequence[str]]
    adapt: bool

    def hidden(self) -> np.ndarray:
        return self.pools.corpus.among(word for words in self.pivots for word in words)

    def reader(self, weights: Weights) -> Reader:
        return Reader(self.network, weights, self.documents, self.hidden())

    def saved(self, weights: Weights) -> Saved:
        pivots = "".join(f"{word}\n" for words in self.pivots for word in words)
        files = self.lexicon.tokenizer.files() | {SavedReader.PIVOTS: pivots.encode()}
        return Saved(self.lexicon.trimmed(weights), files)

    def alone(self, data: TrainingData) -> Training:
        """A method that consists of this phase."""
        weights = (yield self.stage()).weights
        pivots = {"pivots": dict(zip(map(str, data.classes), self.pivots, strict=True))}
        return Trained(
            self.saved(weights),
            summary=self.lexicon.summary | (pivots if any(self.pivots) else {}),
            sections=lambda test: class_shares(data, self.pools, self.reader(weights).logits),
        )

    def has_pivot(self) -> np.ndarray:
        return presence(self.pools.corpus, self.pivots)

    def roles(self) -> dict[str, np.ndarray]:
        return self.pools.roles(self.adapt)

    def _collator(self, pools: Pools, documents: Any) -> Any:
        own = dataclasses.replace(self, pools=pools, documents=documents)
        roles, hidden, has_pivot = own.roles(), own.hidden(), own.has_pivot()

        def collate(drawn: Mapping[str, Rows]) -> Batch:
            index, real, identity, role = join_streams(roles, drawn)
            targets = Targets(
                labelled=real & (role == 0),
                mixed=real & (role > 0),
                label=np.where(role == 0, pools.labels[index], 0),
                domain=(role == 2).astype(np.int32),
                has_pivot=has_pivot[index].astype(np.int32),
            )
            return Batch(documents.collate(index, real, hidden), identity, targets)

        return collate

    def stage(self) -> engine.Stage:
        train, options, pools, hidden = self.training, self.options, self.pools, self.hidden()

        def score(weights: Weights) -> dict[str, float]:
            logits = Reader(self.network, weights, self.documents, hidden).logits(pools.dev)
            scores = accuracy_and_loss(logits, pools.labels[pools.dev])
            scores["loss"] += float(penalty(weights.network, "sentiment_head", options.head_decay))
            return scores

        feeding = feed(pools, self.documents, self.roles(), train, self._collator)
        optimizer: Optimizer = SparseAdam(train.clip)
        if train.optimizer == "momentum":
            optimizer = DenseMomentum(train.clip, train.gradient_noise)
        # A baseline lacks the settings of the heads that it does not have.
        settings: dict[str, Any] = dict.fromkeys(["reversal", "pivot_weight", "word_dropout"], 0.0)
        settings |= dataclasses.asdict(train) | dataclasses.asdict(options)
        settings |= {"table": Ragged(self.lexicon.table, ("vocabulary",))}
        settings |= {"eval_every": feeding["schedule"].eval_every}
        two_updates = settings.get("two_updates", False) and NP_NET in self.network.networks
        return engine.Stage(
            name=self.name if self.adapt else "source_only",
            program=HatnProgram(self.network, optimizer, self.adapt, two_updates),
            inputs=Inputs(**{key: settings[key] for key in Inputs._fields}),
            score=score,
            select="-loss",
            **feeding,
        )
