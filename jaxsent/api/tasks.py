"""What differs between the tasks, such as classifying and rewriting, outside their methods."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from jaxsent import engine, methods
from jaxsent.api import hub, remote
from jaxsent.api.aspects import AspectModel
from jaxsent.api.autoencoding import AutoencoderModel
from jaxsent.api.classifying import ClassifierModel
from jaxsent.api.model import Model
from jaxsent.api.rewriting import RewritingModel
from jaxsent.api.trees import TreeModel
from jaxsent.config import (
    AspectDataConfig,
    Config,
    DataConfig,
    OneDomainConfig,
    ParagraphDataConfig,
    RewriteDataConfig,
    TreeDataConfig,
)
from jaxsent.data import builtin, dataset, examples, paragraphs, prepared
from jaxsent.data.aspects import dataset as aspect_dataset
from jaxsent.data.aspects import rows
from jaxsent.data.rewriting import dataset as rewrite_dataset
from jaxsent.data.trees import dataset as tree_dataset
from jaxsent.engine.inference import Placement
from jaxsent.errors import MismatchError, UserError
from jaxsent.methods import storage


@dataclass(frozen=True)
class Task:
    load: Callable[..., dataset.Dataset]
    """Takes the config's data section, and the splits that Python passed."""
    from_lists: Callable[[str, Any, Any, Any], Any]
    """One such split, from its name, texts, labels and aspects."""
    model: type[Model]
    metrics: tuple[str, ...]
    """The scores that a sweep records."""
    data_keys: tuple[str, ...]
    """The keys that choose a row of a sweep's table."""
    title: Callable[[Any], str]
    """That row's name. It raises `MismatchError` for a row that cannot be."""
    check: Callable[[Any], None] = lambda data: None
    """Refuses a data section before anything is read."""
    labelled: bool = True


def _texts(name: str, texts: Any, labels: Any, aspects: Any) -> examples.Examples:
    if aspects is not None:
        raise UserError("This config takes no aspects. For aspects, use atae_lstm or absa.")
    return examples.from_lists(name, texts, labels)


def _opinions(name: str, *parts: Any) -> Any:
    return (_texts if name == "unlabelled" else rows.labelled)(name, *parts)


def _domains(data: DataConfig) -> str:
    replaced = data.replaced_domains
    if not data.train and prepared.named(data.name):
        return "→".join([str(data.name), *filter(None, [prepared.target_of(data)])])
    if prepared.named(data.target) and not replaced:
        return f"{data.source}→{data.target}"
    if data.name and not replaced:
        source = builtin.locate(data.name, data.source, "data.source")
        if source == builtin.locate(data.name, data.target, "data.target"):
            raise MismatchError("Every run has the same source and target. Change one of them.")
    name = data.train or str(data.source).casefold()
    target = data.test if "data.target" in replaced else str(data.target).casefold()
    tuned = data.name != "sample" and (name, target) in builtin.TUNING_PAIRS
    return f"{name}→{target}{'†' * tuned}" if target else name


def _data_set(data: AspectDataConfig) -> str:
    name, target = data.train or str(data.name).casefold(), data.test or data.target
    kind = f" {data.aspects}" * (data.aspects in ("terms", "categories"))
    return f"{name}→{target}{kind}" if target else name + kind


_SPLITS = ("data.target", "data.train", "data.test")
_SCORES = ("accuracy", "macro_f1")
CLASSIFICATION = Task(
    dataset.load,
    _texts,
    ClassifierModel,
    (*_SCORES, "balanced_accuracy"),
    ("data.source", *_SPLITS),
    _domains,
)
ASPECTS = Task(
    aspect_dataset.load,
    _opinions,
    AspectModel,
    (
        *_SCORES,
        *("mixed_accuracy", "term_accuracy", "category_accuracy"),
        *(
            "category_f1",
            "target_f1",
            "pair_f1",
            "tuple_f1",
            "review_category_f1",
            "review_accuracy",
        ),
    ),
    ("data.name", "data.aspects", *_SPLITS),
    _data_set,
    aspect_dataset.check,
)
REWRITING = Task(
    rewrite_dataset.load,
    _texts,
    RewritingModel,
    (
        "g_score",
        "accuracy",
        "self_bleu",
        "first_reference_bleu",
        "all_references_bleu",
        "perplexity",
        "copy_rate",
        "removal_rate",
    ),
    ("data.name", "data.variant", *_SPLITS),
    lambda data: data.train or f"{data.name}, {data.variant}",
    OneDomainConfig.check,
)
TREES = Task(
    tree_dataset.load,
    _texts,
    TreeModel,
    _SCORES,
    ("data.name", "data.binary", *_SPLITS),
    lambda data: (data.train or str(data.name).casefold()) + ", binary" * data.binary,
    OneDomainConfig.check,
)
AUTOENCODING = Task(
    paragraphs.load,
    _texts,
    AutoencoderModel,
    (
        *("rouge_gain", "rouge_1", "unrelated_rouge_1", "frequent_words_rouge_1", "rouge_2"),
        *("bleu", "coherence", "length_ratio", "unknown_rate"),
    ),
    ("data.name", *_SPLITS),
    lambda data: data.train or str(data.name).casefold(),
    OneDomainConfig.check,
    labelled=False,
)


def of(config: Config) -> Task:
    kinds = {AspectDataConfig: ASPECTS, RewriteDataConfig: REWRITING, TreeDataConfig: TREES}
    kinds |= {ParagraphDataConfig: AUTOENCODING, DataConfig: CLASSIFICATION}
    return next(task for kind, task in kinds.items() if isinstance(config.data, kind))


def model_of(stored: storage.Stored, placement: Placement | None = None) -> Model:
    return of(methods.get(stored.config["method"]).config()).model(stored, placement)


def load(folder: str | Path, *, device: str | None = None, batch_size: int | None = None) -> Model:
    """Open a saved model, given its folder or the run folder that holds it, or a Hub classifier.

    It predicts on `device`, such as "cpu" or "gpu:1", for `batch_size` rows at a time.
    """
    placement = Placement(device, batch_size)
    if hub.holds(folder):
        stored = hub.read(folder)
    else:
        with remote.model_folder(folder) as local:
            stored = storage.read(local)
    engine.use_compilation_cache()
    return model_of(stored, placement)
