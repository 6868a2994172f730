"""Binding HATN's program to one run's data."""

import dataclasses
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from jaxsent import engine
from jaxsent.data.batching import Ragged, Rows, Stream
from jaxsent.encoders.han import Documents
from jaxsent.encoders.lexicon import Lexicon
from jaxsent.methods.domain.hatn.config import HatnConfig
from jaxsent.methods.domain.hatn.network import NP_NET, Batch, Hatn, Targets, penalty
from jaxsent.methods.domain.hatn.pivots import presence
from jaxsent.methods.domain.hatn.program import HatnProgram, Inputs
from jaxsent.methods.domain.hatn.reader import Reader, among
from jaxsent.methods.domain.pools import Pools
from jaxsent.metrics.classification import accuracy_and_loss
from jaxsent.nn.updates import Optimizer, Weights


@dataclass(frozen=True)
class Phase:
    """The training of some networks, given each class's pivots."""

    config: HatnConfig
    pools: Pools
    lexicon: Lexicon
    documents: Documents
    pivots: Sequence[Sequence[str]]
    networks: tuple[str, ...]
    adapt: bool
    warm: object = None

    @property
    def network(self) -> Hatn:
        model = self.config.model
        return Hatn(
            networks=self.networks,
            classes=len(self.pivots),
            dim=model.dim,
            grid=(model.max_sentences, model.max_words),
            # The paper trains either network alone without positions.
            positions=model.positions and len(self.networks) > 1,
            dtype=engine.compute_dtype(self.config.engine),
        )

    def hidden(self) -> np.ndarray:
        return among(self.pools.corpus, [word for words in self.pivots for word in words])

    def reader(self, weights: Weights) -> Reader:
        return Reader(self.network, weights, self.documents, self.hidden())

    def stage(self, name: str) -> engine.Stage:
        train, options, pools = self.config.train, self.config.hatn, self.pools
        roles = {"labelled": pools.train}
        if self.adapt:
            roles |= {"source": pools.source, "target": pools.target}
        hidden, has_pivot = self.hidden(), presence(pools.corpus, self.pivots)

        def collate(drawn: Mapping[str, Rows]) -> Batch:
            index = np.concatenate([roles[name][drawn[name].index] for name in roles])
            real = np.concatenate([drawn[name].real for name in roles])
            slot = np.concatenate([drawn[name].slot for name in roles])
            role = np.arange(len(roles)).repeat(len(index) // len(roles))
            targets = Targets(
                labelled=real & (role == 0),
                mixed=real & (role > 0),
                label=np.where(role == 0, pools.labels[index], 0),
                domain=(role == 2).astype(np.int32),
                has_pivot=has_pivot[index].astype(np.int32),
            )
            return Batch(self.documents.collate(index, real, hidden), 3 * slot + role, targets)

        def score(weights: Weights) -> dict[str, float]:
            logits = Reader(self.network, weights, self.documents, hidden).logits(pools.dev)
            scores = accuracy_and_loss(logits, pools.labels[pools.dev])
            scores["loss"] += float(penalty(weights.network, "sentiment_head", options.head_decay))
            return scores

        schedule = engine.Schedule.of(train, len(pools.train))
        published = train.optimizer == "momentum"
        settings = dataclasses.asdict(train) | dataclasses.asdict(options)
        settings |= {"table": Ragged(self.lexicon.table, ("vocabulary",)), "warm": self.warm}
        settings |= {"eval_every": schedule.eval_every}
        return engine.Stage(
            name=name,
            program=HatnProgram(
                self.network,
                Optimizer(train.optimizer, train.clip, train.gradient_noise, train.table),
                self.adapt,
                two_updates=options.two_updates and NP_NET in self.networks,
            ),
            inputs=Inputs(**{key: settings[key] for key in Inputs._fields}),
            streams={
                name: Stream(len(rows), train.batch_size, None if published else self.documents.lengths[rows])
                for name, rows in roles.items()
            },
            collate=collate,
            schedule=schedule,
            score=score,
            select="-loss" if train.select == "loss" else "accuracy",
        )
