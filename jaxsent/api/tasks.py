"""What differs between classifying, judging aspects and rewriting, outside their methods."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from jaxsent import engine, methods
from jaxsent.api import storage
from jaxsent.api.aspects import AspectModel
from jaxsent.api.classifying import ClassifierModel
from jaxsent.api.model import Model
from jaxsent.api.rewriting import RewritingModel
from jaxsent.config import AspectDataConfig, Config, DataConfig, RewriteDataConfig
from jaxsent.data import builtin, dataset, examples
from jaxsent.data.aspects import dataset as aspect_dataset
from jaxsent.data.aspects import rows
from jaxsent.data.rewriting import dataset as rewrite_dataset
from jaxsent.errors import MismatchError, UserError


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


def _texts(name: str, texts: Any, labels: Any, aspects: Any) -> examples.Examples:
    if aspects is not None:
        raise UserError("This config takes no aspects. For aspects, use atae_lstm or absa.")
    return examples.from_lists(name, texts, labels)


def _domains(data: DataConfig) -> str:
    replaced = data.replaced_domains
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
    dataset.load, _texts, ClassifierModel, _SCORES, ("data.source", *_SPLITS), _domains
)
ASPECTS = Task(
    aspect_dataset.load,
    rows.labelled,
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
    rewrite_dataset.check,
)


def of(config: Config) -> Task:
    kinds = {AspectDataConfig: ASPECTS, RewriteDataConfig: REWRITING, DataConfig: CLASSIFICATION}
    return next(task for kind, task in kinds.items() if isinstance(config.data, kind))


def model_of(stored: storage.Stored) -> Model:
    return of(methods.get(stored.config["method"]).config()).model(stored)


def load(folder: str | Path) -> Model:
    """Open a saved model, given its folder or the run folder that holds it."""
    folder = Path(folder).expanduser()
    for place in (folder, folder / "model"):
        if (place / storage.MANIFEST).is_file():
            engine.use_compilation_cache()
            return model_of(storage.read(place))
    raise UserError(
        f"There is no model in {folder}: {storage.MANIFEST} is missing. "
        "Give the folder of a finished run, or one written by Model.save."
    )
