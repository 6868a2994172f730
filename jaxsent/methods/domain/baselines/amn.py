"""Adversarial Memory Network (Li et al., 2017): HATN's P-net, with a flat memory as its encoder."""

import functools
from dataclasses import dataclass, field
from typing import Any

from jaxtyping import Array

from jaxsent import engine
from jaxsent.config import Config, setting
from jaxsent.data.dataset import TrainingData
from jaxsent.encoders.han import Documents, DocumentsConfig
from jaxsent.encoders.lexicon import build_lexicon
from jaxsent.encoders.memory import Memory
from jaxsent.methods.base import Method, Saved, Training
from jaxsent.methods.domain.hatn.config import HatnTrainConfig, HeadOptions
from jaxsent.methods.domain.hatn.network import P_NET, Batch, Network, Perturbation
from jaxsent.methods.domain.hatn.reader import SavedReader
from jaxsent.methods.domain.hatn.stages import Phase
from jaxsent.methods.domain.pools import Pools


@dataclass(frozen=True)
class AmnOptions(HeadOptions):
    hops: int = setting(3, "The times that the query attends to the words.", least=1, below=33)
    reversal: float = setting(0.02, "The cap on gradient reversal; 0 is source-only.", least=0)


@dataclass(frozen=True)
class AmnConfig(Config):
    train: HatnTrainConfig = field(default_factory=HatnTrainConfig)
    model: DocumentsConfig = field(default_factory=DocumentsConfig)
    amn: AmnOptions = field(default_factory=AmnOptions)


class Amn(Network, kw_only=True):
    hops: int

    def encode(self, embedded: Array, batch: Batch, train: Perturbation | None) -> dict[str, Any]:
        memory = Memory(self.hops, self.dtype, name=P_NET)
        return {P_NET: memory(embedded, batch.text, batch.text.real, len(batch.identity))}


def train(config: AmnConfig, data: TrainingData) -> Training:
    pools, classes = Pools.of(data, config.model.test_vocabulary), len(data.classes)
    adapt = config.amn.reversal > 0 and pools.can_adapt()
    lexicon = build_lexicon(config.model, pools.corpus, config.seed)
    documents = Documents(config.model, lexicon.tokenizer, pools.corpus)
    network = Amn((P_NET,), classes, engine.compute_dtype(config.engine), hops=config.amn.hops)
    none: list[list[str]] = [[]] * classes
    phase = Phase("amn", config.train, config.amn, pools, lexicon, documents, network, none, adapt)
    return (yield from phase.alone(data))


def load(config: AmnConfig, saved: Saved) -> SavedReader:
    build = functools.partial(Amn, hops=config.amn.hops)
    return SavedReader(saved, build, functools.partial(Documents, config.model))


METHOD = Method(AmnConfig, train, load, streams=True)
