"""Binding HATN's program to one run's data."""

import dataclasses
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from jaxsent import engine
from jaxsent.data.batching import Ragged, Rows
from jaxsent.data.dataset import TrainingData
from jaxsent.encoders.han import Documents
from jaxsent.encoders.lexicon import Lexicon, build_lexicon
from jaxsent.methods.domain.hatn.config import HatnConfig
from jaxsent.methods.domain.hatn.network import NP_NET, P_NET, Batch, Hatn, Targets, penalty
from jaxsent.methods.domain.hatn.pivots import presence
from jaxsent.methods.domain.hatn.program import HatnProgram, Inputs
from jaxsent.methods.domain.hatn.reader import Reader, among
from jaxsent.methods.domain.pools import Pools, join_streams, streams
from jaxsent.metrics.classification import accuracy_and_loss
from jaxsent.nn.updates import DenseMomentum, Optimizer, SparseAdam, Weights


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

    def then(self, pivots: Sequence[Sequence[str]], variant: str) -> "Phase":
        """The second phase. As published, only the pivots carry over: the weights start afresh."""
        networks = (P_NET, NP_NET) if variant == "full" else (NP_NET,)
        return dataclasses.replace(self, pivots=pivots, networks=networks)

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

    def has_pivot(self) -> np.ndarray:
        return presence(self.pools.corpus, self.pivots)

    def roles(self) -> dict[str, np.ndarray]:
        return self.pools.roles(self.adapt)

    def stage(self) -> engine.Stage:
        train, options, pools = self.config.train, self.config.hatn, self.pools
        roles, hidden, has_pivot = self.roles(), self.hidden(), self.has_pivot()

        def collate(drawn: Mapping[str, Rows]) -> Batch:
            index, real, identity, role = join_streams(roles, drawn)
            targets = Targets(
                labelled=real & (role == 0),
                mixed=real & (role > 0),
                label=np.where(role == 0, pools.labels[index], 0),
                domain=(role == 2).astype(np.int32),
                has_pivot=has_pivot[index].astype(np.int32),
            )
            return Batch(self.documents.collate(index, real, hidden), identity, targets)

        def score(weights: Weights) -> dict[str, float]:
            logits = Reader(self.network, weights, self.documents, hidden).logits(pools.dev)
            scores = accuracy_and_loss(logits, pools.labels[pools.dev])
            scores["loss"] += float(penalty(weights.network, "sentiment_head", options.head_decay))
            return scores

        schedule = engine.Schedule.of(train, len(pools.train))
        optimizer: Optimizer = SparseAdam(train.clip)
        if train.optimizer == "momentum":
            optimizer = DenseMomentum(train.clip, train.gradient_noise)
        name = "joint" if len(self.networks) > 1 else self.networks[0]
        settings = dataclasses.asdict(train) | dataclasses.asdict(options)
        settings |= {"table": Ragged(self.lexicon.table, ("vocabulary",))}
        settings |= {"eval_every": schedule.eval_every}
        return engine.Stage(
            name=name if self.adapt else "source_only",
            program=HatnProgram(
                self.network,
                optimizer,
                self.adapt,
                two_updates=options.two_updates and NP_NET in self.networks,
            ),
            inputs=Inputs(**{key: settings[key] for key in Inputs._fields}),
            streams=streams(roles, train, self.documents.lengths),
            collate=collate,
            schedule=schedule,
            score=score,
            select="-loss",
        )


def first_phase(config: HatnConfig, data: TrainingData) -> Phase:
    """P-net alone, before there are pivots."""
    pools = Pools.of(data, config.model.test_vocabulary)
    lexicon = build_lexicon(config.model, pools.corpus, config.seed)
    documents = Documents(config.model, lexicon.tokenizer, pools.corpus)
    adapt = config.hatn.variant != "source_only" and len(pools.target) > 0
    return Phase(config, pools, lexicon, documents, [[]] * len(data.classes), (P_NET,), adapt)
