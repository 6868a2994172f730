"""The settings of `aspects`."""

from dataclasses import dataclass, field

from jaxsent.config import AdaptedAspectDataConfig, Config, setting
from jaxsent.methods.tuning import ENCODER, TuningConfig


@dataclass(frozen=True)
class AspectsModelConfig:
    encoder: str = setting("intfloat/e5-small-v2", ENCODER, path=True)
    max_length: int = setting(120, "The most words that are read at once.", least=8, below=401)
    matcher: str | None = setting(
        "sentence-transformers/all-MiniLM-L6-v2",
        "A model of sentence vectors, for aspects that training lacked; null does without.",
        path=True,
    )


@dataclass(frozen=True)
class AspectsOptions:
    head_dropout: float = setting(0.1, "Dropout in the heads.", least=0, below=1)
    word_dropout: float = setting(0.1, "The share of tokens masked in a step.", least=0, below=1)
    joined: float = setting(
        0.5,
        "Pairs of sentences that are also learned as one, for each sentence.",
        least=0,
        below=11,
    )
    reversal: float = setting(0.1, "With data.unlabelled, the weight of a domain loss.", least=0)
    masked_lm: float = setting(0.1, "And that of guessing its masked tokens.", least=0)


@dataclass(frozen=True)
class AspectsConfig(Config):
    data: AdaptedAspectDataConfig = field(default_factory=AdaptedAspectDataConfig)
    train: TuningConfig = field(default_factory=TuningConfig)
    model: AspectsModelConfig = field(default_factory=AspectsModelConfig)
    aspects: AspectsOptions = field(default_factory=AspectsOptions)
