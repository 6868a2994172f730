"""ACAN's settings."""

from dataclasses import dataclass, field
from typing import Literal

from jaxsent.config import Config, TrainConfig, setting
from jaxsent.encoders.cnn import CnnConfig


@dataclass(frozen=True)
class AcanTrainConfig(TrainConfig):
    learning_rate: float = setting(0.0015, "RMSprop's rate for the network.", least=0)
    embedding_rate: float = setting(0.00005, "RMSprop's rate for the embeddings.", least=0)
    clip: float = setting(10.0, "The largest norm of an update's whole gradient.", least=1e-6)
    averaging: float = setting(
        0.95, "The decay of a moving average of the network, which predicts.", least=0, below=1
    )
    keep: Literal["last", "best"] = setting(
        "last", "The last weights, or those with the best dev accuracy."
    )


@dataclass(frozen=True)
class AcanOptions:
    alignment: float | None = setting(
        None, "The distance's weight; null is 50 for kl, 0.3 for cmd, and 1 for others.", least=0
    )
    distance: str = setting("kl", "kl, mmd, cmd, or a distance from an installed package.")
    match_classes: bool = setting(
        True, "Weight the source to the classes that a source-only model finds in the target."
    )
    discrepancy: float = setting(1.0, "The weight of the classifiers' disagreement.", least=0)
    regulariser: float = setting(10.0, "The ceiling of the pairwise term's weight.", least=0)
    ramp_levels: int = setting(
        6, "The even spans of training over which it rises.", least=2, below=1001
    )
    margin: float = setting(1.0, "How far that term pushes unlike reviews apart.", least=0)
    all_pairs: bool = setting(
        True, "Take every pair of a batch for that term, not one for each row."
    )
    repeats: int = setting(
        2, "Generator updates in an iteration; 0 leaves the aligning one alone.", least=0, below=17
    )
    dropout: float = setting(0.1, "Dropout on each classifier's input.", least=0, below=1)
    word_dropout: float = setting(0.2, "The share of words blanked in an update.", least=0, below=1)
    max_norm: float = setting(3.0, "The largest norm of a class's weights.", least=1e-6)

    @property
    def alignment_weight(self) -> float:
        """Distances differ in scale, so each has a weight of its own."""
        usual = {"kl": 50.0, "cmd": 0.3}.get(self.distance, 1.0)
        return usual if self.alignment is None else self.alignment


@dataclass(frozen=True)
class AcanConfig(Config):
    train: AcanTrainConfig = field(default_factory=AcanTrainConfig)
    model: CnnConfig = field(default_factory=CnnConfig)
    acan: AcanOptions = field(default_factory=AcanOptions)
