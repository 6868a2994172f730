"""The config sections that every method has. A method subclasses `Config` to add its own."""

import dataclasses
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any, ClassVar, Literal

from jaxsent.errors import UserError, suggest

FOLDS = 5
_CROSS_DOMAIN = "For cross-domain methods only."


def setting(
    default: Any,
    doc: str,
    *,
    least: float | None = None,
    below: float | None = None,
    path: bool = False,
) -> Any:
    """A config key, with the explanation that `jaxsent configs` prints and its valid range.

    A `path` key may name a file. The file's contents then stand for it in a run's identity, and
    a saved model keeps its name only.
    """
    metadata = {"doc": doc, "least": least, "below": below, "path": path}
    if isinstance(default, list):
        return field(default_factory=default.copy, metadata=metadata)
    return field(default=default, metadata=metadata)


@dataclass(frozen=True)
class DataConfig:
    name: str | None = setting(None, "amazon5, blitzer, blitzer_raw, sample or tfds:NAME.")
    source: str | None = setting(None, "Its labelled domain.")
    target: str | None = setting(None, "The domain to adapt to and test on.")
    train: str | None = setting(None, "Your labelled file. It replaces the data set.", path=True)
    dev: str | None = setting(None, "Your dev file; null splits one from train.", path=True)
    test: str | None = setting(None, "Your labelled file to score at the end.", path=True)
    unlabelled: str | None = setting(
        None,
        "Your file of target texts, or 'test' for the test texts without their labels.",
        path=True,
    )
    target_labelled: str | None = setting(
        None, "Your file of a few labelled rows of the target, to train on.", path=True
    )
    text: Any = setting(None, "The text column, or [title,body] to join several; null finds it.")
    label: str | None = setting(None, "The label column; null finds it.")
    stars: Literal["neutral", "skip", "negative", "positive"] | None = setting(
        None, "Read stars as polarity, and three stars as this; null keeps each as a class."
    )
    dev_share: float = setting(0.1, "The share of train that becomes dev.", least=0.001, below=1)
    fold: int | None = setting(
        None, "Which of five folds of the labelled rows is dev, from 0.", least=0, below=FOLDS
    )
    test_fold: bool = setting(False, "Test on that fold of the test rows, not on them all.")
    in_domain: bool = setting(False, "The ceiling: test on that fold, and train on the other four.")
    drop_overlap: bool = setting(True, "Drop training rows that are also in dev or test.")

    in_memory: int = setting(
        50_000, "A tfds: split with more rows is streamed, and this many are its sample.", least=10
    )

    @property
    def replaced_domains(self) -> tuple[str, ...]:
        """The keys of the domains for which the user's own files stand."""
        if self.train:
            return "data.source", "data.target"
        return ("data.target",) if self.test or self.unlabelled not in (None, "test") else ()


@dataclass(frozen=True)
class AspectDataConfig(DataConfig):
    name: str | None = setting(None, "A built-in data set, such as semeval14_restaurants.")
    source: str | None = setting(None, _CROSS_DOMAIN)
    target: str | None = setting(None, "Another built-in data set to test on; null is the same.")
    unlabelled: str | None = setting(None, _CROSS_DOMAIN)
    target_labelled: str | None = setting(None, _CROSS_DOMAIN)
    fold: int | None = setting(
        None, "Which of five folds of the reviews is dev, from 0.", least=0, below=FOLDS
    )
    test_fold: bool = setting(False, _CROSS_DOMAIN)
    in_domain: bool = setting(False, _CROSS_DOMAIN)
    stars: None = setting(None, "Not used: stars rate a whole review.")
    aspect: str | None = setting(None, "The column of terms or categories; null finds it.")
    category: str | None = setting(None, "A column of categories beside one of terms.")
    aspects: Literal["terms", "categories", "both", "auto"] = setting(
        "auto", "What to learn from; auto picks terms or categories, as the data allow."
    )
    polarities: Literal["binary", "3-way", "4-way"] = setting(
        "3-way", "3-way drops the label conflict, and binary drops neutral too."
    )


@dataclass(frozen=True)
class AdaptedAspectDataConfig(AspectDataConfig):
    unlabelled: str | None = setting(
        None,
        "Your file of reviews to adapt to, or 'test' for the test texts without their labels.",
        path=True,
    )


@dataclass(frozen=True)
class OneDomainConfig(DataConfig):
    source: str | None = setting(None, _CROSS_DOMAIN)
    target: str | None = setting(None, _CROSS_DOMAIN)
    unlabelled: str | None = setting(None, _CROSS_DOMAIN)
    target_labelled: str | None = setting(None, _CROSS_DOMAIN)
    test_fold: bool = setting(False, _CROSS_DOMAIN)
    in_domain: bool = setting(False, _CROSS_DOMAIN)

    DATA_SETS: ClassVar[tuple[str, ...]] = ()

    def check(self) -> None:
        for entry in dataclasses.fields(self):
            if entry.metadata["doc"] == _CROSS_DOMAIN and getattr(self, entry.name):
                raise UserError(
                    f"data.{entry.name} is for cross-domain methods. Give data.name or data.train."
                )
        if self.name and not self.train and self.name.casefold() not in self.DATA_SETS:
            raise UserError(
                f"data.name: there is no data set '{self.name}' for this method. "
                f"{suggest(self.name, self.DATA_SETS)} For your own texts, use data.train."
            )


@dataclass(frozen=True)
class TreeDataConfig(OneDomainConfig):
    DATA_SETS: ClassVar[tuple[str, ...]] = ("sst",)
    name: str | None = setting(None, "A built-in data set: sst.")
    binary: bool = setting(False, "Read labels 0 and 1 as negative, 3 and 4 as positive.")


@dataclass(frozen=True)
class ParagraphDataConfig(OneDomainConfig):
    DATA_SETS: ClassVar[tuple[str, ...]] = "reviews", "hotels", "amazon5"
    name: str | None = setting(None, "A built-in data set: hotels, amazon5, or reviews for both.")
    train: str | None = setting(None, "Your file of texts. It replaces the data set.", path=True)
    test: str | None = setting(None, "Your file of texts to score at the end.", path=True)
    label: str | None = setting(None, "Not used: an autoencoder needs no labels.")
    stars: None = setting(None, "Not used: an autoencoder needs no labels.")
    fold: int | None = setting(None, "Not used: dev is a share of the texts.")
    max_words: int = setting(
        60, "Texts are cut into paragraphs of up to this many words and marks.", least=4, below=1001
    )


@dataclass(frozen=True)
class RewriteDataConfig(OneDomainConfig):
    DATA_SETS: ClassVar[tuple[str, ...]] = "yelp_transfer", "amazon_transfer"
    name: str | None = setting(None, "A built-in data set: yelp_transfer or amazon_transfer.")
    variant: Literal["official", "small"] = setting(
        "official", "The official training files, or smaller stand-ins from other sources."
    )
    sentences: Literal["first", "all"] = setting(
        "first", "Which sentences of your reviews to learn from; each takes its review's label."
    )
    max_words: int = setting(20, "Longer training sentences are left out.", least=2, below=101)


@dataclass(frozen=True)
class TrainConfig:
    batch_size: int = setting(50, "Rows from each stream in a step, over all devices.", least=1)
    sampling: Literal["even", "shuffle", "replace"] = setting(
        "even", "The same mix of lengths in each batch, plain shuffling, or with replacement."
    )
    epochs: float = setting(10.0, "Roughly a stage's passes over the labelled rows.", least=0)
    min_steps: int = setting(1, "Roughly its steps, if the epochs come to less.", least=1)
    steps: int | None = setting(None, "A cap on every stage's steps.", least=1)
    evaluations: int = setting(10, "Evaluations on dev in a stage of full length.", least=1)
    patience: int = setting(
        5, "Where dev chooses the weights, stop after this many evaluations with no gain.", least=1
    )


@dataclass(frozen=True)
class EngineConfig:
    precision: Literal["auto", "float32", "bfloat16"] = setting(
        "auto", "The type of matrix products; auto is bfloat16 on an accelerator."
    )
    chunk: int = setting(32, "The most steps in one call to the device.", least=1)
    stack: int | None = setting(
        None, "The most runs in one program; null is one on a CPU, else what fits.", least=1
    )
    checkpoint_seconds: float = setting(30.0, "Save when the last checkpoint is this old.", least=0)
    parallel: Literal["jit", "pmap"] = setting(
        "jit", "A mesh that splits runs and batches, or pmap, which gives each run a device."
    )
    shard_state: bool = setting(False, "Split weights and optimiser state over a run's devices.")
    accumulate: int = setting(
        1, "Each device takes its rows in this many parts, to save memory.", least=1, below=1025
    )
    profile: str | None = setting(None, "A folder for a profiler trace of one chunk a stage.")


@dataclass(frozen=True)
class Config:
    method: str = setting("hatn", "The method to train.")
    seed: int = setting(0, "Seeds weights, sampling and noise.", least=0, below=2**31)
    data: DataConfig = field(default_factory=DataConfig)
    train: TrainConfig = field(default_factory=TrainConfig)
    engine: EngineConfig = field(default_factory=EngineConfig)


def settings(section: Any, prefix: str = "") -> Iterator[tuple[str, Any, dataclasses.Field]]:
    """Every key under `section`, as (dotted name, value, field)."""
    for entry in dataclasses.fields(section):
        value = getattr(section, entry.name)
        if dataclasses.is_dataclass(value):
            yield from settings(value, f"{prefix}{entry.name}.")
        else:
            yield prefix + entry.name, value, entry
