"""The settings of `classify`."""

from dataclasses import dataclass, field

from jaxsent.config import Config, TrainConfig, setting


@dataclass(frozen=True)
class EncoderConfig:
    encoder: str = setting(
        "distilbert/distilbert-base-uncased-finetuned-sst-2-english",
        "A Hub model, as OWNER/NAME or OWNER/NAME@REVISION, or a folder.",
        path=True,
    )
    max_tokens: int = setting(
        512, "In prediction, a longer text is read by its head and tail.", least=8, below=8193
    )


@dataclass(frozen=True)
class TuningConfig(TrainConfig):
    batch_size: int = setting(16, "Rows in a step, over all devices.", least=1)
    epochs: float = setting(1.0, "A stage's length, in passes over its rows.", least=0)
    evaluations: int = setting(1, "Evaluations on dev in a stage, for its curves.", least=1)
    max_tokens: int = setting(
        128, "In training, a longer text is read by its head and tail.", least=8, below=8193
    )
    budget: int | None = setting(
        400_000, "Each domain gives only as many rows as hold this many tokens.", least=1000
    )
    frozen_layers: int = setting(3, "The lowest layers, which stay as they are.", least=0)
    learning_rate: float = setting(5e-5, "AdamW's peak rate.", least=0)
    weight_decay: float = setting(0.01, "AdamW's decay of the kernels.", least=0)
    dropout: float = setting(0.1, "Dropout on the output of every block.", least=0, below=1)
    remat: bool = setting(False, "Compute each layer twice, to save memory.")


@dataclass(frozen=True)
class AdaptationOptions:
    rounds: int = setting(1, "Stages of adaptation; 0 is a plain fine-tune.", least=0, below=11)
    self_training: float = setting(1.0, "The weight of the target's guessed labels.", least=0)
    word_view: float = setting(
        0.7, "The most say that a bag of words has in those labels.", least=0, below=1.000001
    )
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
    train: TuningConfig = field(default_factory=TuningConfig)
    model: EncoderConfig = field(default_factory=EncoderConfig)
    classify: AdaptationOptions = field(default_factory=AdaptationOptions)
