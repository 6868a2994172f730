"""The settings of `classify`."""

from dataclasses import dataclass, field

from jaxsent.config import Config, setting
from jaxsent.methods.tuning import ENCODER, TuningConfig


@dataclass(frozen=True)
class EncoderConfig:
    encoder: str = setting(
        "intfloat/e5-small-v2",
        ENCODER,
        path=True,
    )
    max_tokens: int = setting(
        512, "In prediction, a longer text is read by its head and tail.", least=8, below=8193
    )


@dataclass(frozen=True)
class BudgetedConfig(TuningConfig):
    max_tokens: int = setting(
        128, "In training, a longer text is read by its head and tail.", least=8, below=8193
    )
    budget: int | None = setting(
        400_000, "Each domain gives only as many rows as hold this many tokens.", least=1000
    )


@dataclass(frozen=True)
class AdaptationOptions:
    rounds: int = setting(1, "Stages of adaptation; 0 is a plain fine-tune.", least=0, below=11)
    self_training: float = setting(1.0, "The weight of the target's guessed labels.", least=0)
    word_view: float = setting(
        0.7, "The most say that a bag of words has in those labels.", least=0, below=1.000001
    )
    word_dropout: float = setting(0.15, "The share of tokens masked meanwhile.", least=0, below=1)
    recentre: bool = setting(True, "For two classes, move their boundary into any valley.")
    source_rows: float = setting(
        0.1, "Source rows for each target row while adapting.", least=0.001, below=101
    )
    reversal: float = setting(0.0, "The weight of a domain loss, reversed.", least=0)
    alignment: float = setting(0.0, "The weight of ACAN's category alignment.", least=0)
    pivots: float = setting(0.0, "The weight of HATN's guessing of hidden pivots.", least=0)
    masked_lm: float = setting(0.0, "The weight of guessing masked target tokens.", least=0)


@dataclass(frozen=True)
class ClassifyConfig(Config):
    train: BudgetedConfig = field(default_factory=BudgetedConfig)
    model: EncoderConfig = field(default_factory=EncoderConfig)
    classify: AdaptationOptions = field(default_factory=AdaptationOptions)
