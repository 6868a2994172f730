"""HATN's settings."""

from dataclasses import dataclass, field
from typing import Literal

from jaxsent.config import Config, TrainConfig, setting
from jaxsent.encoders.han import HanConfig


@dataclass(frozen=True)
class HatnTrainConfig(TrainConfig):
    optimizer: Literal["adam", "momentum"] = setting(
        "adam", "Adam with sparse SGD on the embeddings, or the published dense momentum."
    )
    learning_rate: float = setting(0.002, "Decays as 1 / (1 + 10 progress)^0.75.", least=0)
    embedding_rate: float = setting(4.0, "The learning rate of the embeddings.", least=0)
    rate_floor: float = setting(0.0, "The least share of those rates to decay to.", least=0)
    clip: float = setting(40.0, "The largest norm of each tensor's gradient.", least=1e-6)
    gradient_noise: float = setting(0.0, "The spread of momentum's gradient noise.", least=0)
    averaging: float = setting(
        0.98, "The decay of a moving average of the network, which predicts.", least=0, below=1
    )


@dataclass(frozen=True)
class HeadOptions:
    """The losses of the heads, which AMN and CNN-aux share."""

    head_decay: float = setting(0.005, "The L2 penalty on the heads.", least=0)
    dropout: float = setting(0.0, "Dropout on the sentiment head's input.", least=0, below=1)


@dataclass(frozen=True)
class HatnOptions(HeadOptions):
    variant: Literal["full", "p_net", "np_net", "source_only"] = setting(
        "full", "The whole model, one of its networks, or P-net with no domain loss."
    )
    reversal: float = setting(0.02, "The cap on the strength of gradient reversal.", least=0)
    pivot_weight: float = setting(1.0, "The weight of the pivot heads' losses.", least=0)
    word_dropout: float = setting(0.0, "The share of words dropped in training.", least=0, below=1)
    two_updates: bool = setting(
        False, "Give the pivot loss on unlabelled rows an update of its own, as published."
    )
    min_votes: int = setting(5, "The votes that make a word a pivot.", least=1)
    min_target_uses: int = setting(1, "The uses that a pivot needs in the target.", least=0)
    tag_filter: bool = setting(
        False, "Take only adjectives, adverbs and verbs as pivots. Needs the spacy extra."
    )


@dataclass(frozen=True)
class HatnConfig(Config):
    train: HatnTrainConfig = field(default_factory=HatnTrainConfig)
    model: HanConfig = field(default_factory=HanConfig)
    hatn: HatnOptions = field(default_factory=HatnOptions)
