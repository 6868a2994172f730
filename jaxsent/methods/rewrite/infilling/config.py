"""The settings of `rewrite`."""

from dataclasses import dataclass, field

from jaxsent.config import Config, RewriteDataConfig, setting
from jaxsent.methods.tuning import ENCODER, TuningConfig


@dataclass(frozen=True)
class InfillingModelConfig:
    encoder: str = setting("distilbert/distilbert-base-uncased", ENCODER, path=True)
    output_words: int = setting(4000, "The commonest words, with which gaps are filled.", least=8)
    hidden: int = setting(384, "The width of the decoder of gaps.", least=1)


@dataclass(frozen=True)
class InfillingOptions:
    strength: float = setting(
        1.0,
        "More changes more words for a surer sentiment; less keeps more.",
        least=0.01,
        below=101,
    )
    masks: int = setting(6, "The masks that are tried on a sentence.", least=1, below=33)
    fills: int = setting(6, "The fillings that are tried for each mask.", least=1, below=17)
    sentences: int | None = setting(64_000, "The most sentences to pre-train on.", least=2)
    cycles: int = setting(2, "Rounds of reinforcement; 0 is none.", least=0, below=21)
    cycle_sentences: int = setting(2000, "The sentences rewritten in each round.", least=2)


@dataclass(frozen=True)
class InfillingConfig(Config):
    data: RewriteDataConfig = field(default_factory=RewriteDataConfig)
    train: TuningConfig = field(default_factory=TuningConfig)
    model: InfillingModelConfig = field(default_factory=InfillingModelConfig)
    rewrite: InfillingOptions = field(default_factory=InfillingOptions)
