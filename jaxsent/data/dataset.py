"""The splits of a run, from a built-in data set, the user's files or Python lists."""

import logging
import re
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from jaxtyping import Int

from jaxsent.config import DataConfig
from jaxsent.data import builtin, labels
from jaxsent.data.downloads import DownloadError
from jaxsent.data.examples import Examples, Label, from_file, from_lists
from jaxsent.errors import UserError

log = logging.getLogger(__name__)
_MAX_DEV_ROWS = 5000
_SAMPLE_NOTICE = (
    "The sample's reviews are model-written and model-labelled: a demo, not a benchmark."
)
_NOT_WORDS = re.compile(r"[\W_]+")


class Labelled(NamedTuple):
    texts: list[str]
    labels: Int[np.ndarray, " rows"]


@dataclass(frozen=True)
class TrainingData:
    """All that a method may see. Test labels are not here, so they cannot reach training."""

    classes: list[Label]
    train: Labelled
    dev: Labelled
    source_unlabelled: list[str]
    target_unlabelled: list[str]
    test_texts: list[str]
    """For the published settings that build their vocabulary from these too."""
    source: str
    target: str


@dataclass(frozen=True)
class Dataset:
    training: TrainingData
    test: Labelled | None
    summary: dict[str, Any]
    """The protocol, and the sizes, overlap and hashes of the splits."""


def load(config: DataConfig, given: Mapping[str, Examples] | None = None) -> Dataset:
    """Assemble the splits. `given` holds those passed from Python, by their config names."""
    parts = dict(given or {})
    transductive = config.unlabelled == "test" and "unlabelled" not in parts
    names = {part: f"your {part} texts" for part in parts}
    for part in ("train", "dev", "test", "unlabelled"):
        path = getattr(config, part)
        if path and part not in parts and not (part == "unlabelled" and transductive):
            parts[part] = from_file(path, config.text, config.label, labelled=part != "unlabelled")
            names[part] = Path(path).name
    source_pool: list[str] = []
    if "train" not in parts:
        source_pool = _add_builtin(config, parts, transductive)
    source = names.get("train", config.source)
    target = names.get("unlabelled", names.get("test", None if "train" in names else config.target))

    train = parts["train"]
    source_pool += [t for t, label in zip(train.texts, train.labels, strict=True) if label is None]
    train = train.labelled()
    classes = labels.find_classes(train)
    test = parts["test"].labelled() if "test" in parts else None
    if "dev" in parts:
        dev = parts["dev"].labelled()
    else:
        train, dev = _split_dev(train, classes, config.dev_share)
    train, dev, overlap = _separate(train, dev, test, config.drop_overlap)
    if missing := set(range(len(classes))) - set(labels.encode(train, classes).tolist()):
        raise UserError(
            f"Every {classes[missing.pop()]!r} row of {train.name} is also in dev or test, so none "
            "is left to learn from. Give separate rows to each, or set data.drop_overlap=false."
        )

    if transductive and test is None:
        raise UserError("data.unlabelled=test needs test texts. Give data.test, or a file's path.")
    pool = parts.get("test" if transductive else "unlabelled")
    target_pool = [text for text in pool.texts if text.strip()] if pool is not None else []
    if pool is not None and not target_pool:
        raise UserError(f"{pool.name} has no text to adapt to. Check its text column.")

    def encoded(examples: Examples) -> Labelled:
        return Labelled(examples.texts, labels.encode(examples, classes))

    source_pool = [text for text in source_pool if text.strip()]
    used = {"train": train, "dev": dev, "test": test or from_lists("test", [])}
    used["source_unlabelled"] = from_lists("source", source_pool)
    used["target_unlabelled"] = from_lists("target", target_pool)
    summary = {
        "source": source,
        "target": target,
        "protocol": "transductive" if transductive else "inductive" if pool else "source-only",
        "notice": _SAMPLE_NOTICE if config.name == "sample" and "train" not in names else None,
        "rows": {part: len(examples) for part, examples in used.items()},
        "overlap": {**overlap, "dropped": config.drop_overlap},
        "sha256": {part: examples.digest() for part, examples in used.items()},
    }
    training = TrainingData(
        classes=classes,
        train=encoded(train),
        dev=encoded(dev),
        source_unlabelled=source_pool,
        target_unlabelled=target_pool,
        test_texts=used["test"].texts,
        source=source or "source",
        target=target or "target",
    )
    return Dataset(training, encoded(test) if test else None, summary)


def _add_builtin(config: DataConfig, parts: dict[str, Examples], transductive: bool) -> list[str]:
    """Fill the parts that the user did not give, and return the source's unlabelled texts."""
    if config.name is None:
        raise UserError("There is nothing to train on. Give data.train=FILE, or data.name=amazon5.")
    source = builtin.domain(config.name, config.source, "data.source")
    # With a target of the user's own, the data set's target would be a test of something else.
    own_target = "unlabelled" in parts or "test" in parts
    if not own_target:
        target = builtin.domain(config.name, config.target, "data.target")
        if str(config.source).casefold() == str(config.target).casefold():
            raise UserError(f"data.source and data.target are both {config.source}. Change one.")
        parts["test"] = target.labelled()
    if source.split and "dev" not in parts:
        parts["train"], parts["dev"] = source.split()
    else:
        parts["train"] = source.labelled()
    if own_target or transductive or not (source.unlabelled and target.unlabelled):
        return []
    try:
        parts["unlabelled"] = from_lists("target", target.unlabelled())
        return source.unlabelled()
    except DownloadError as error:
        raise DownloadError(
            f"{error} Or set data.unlabelled=test to adapt on the target's test texts without "
            "their labels, which marks the run as transductive."
        ) from None


def _canonical(text: str) -> str:
    return _NOT_WORDS.sub(" ", text.casefold()).strip() or text


def _split_dev(train: Examples, classes: list[Label], share: float) -> tuple[Examples, Examples]:
    """Hold out a share of each class's distinct texts. Every seed gets the same split."""
    rng = np.random.default_rng(0)
    numbers = labels.encode(train, classes)
    share = min(share, _MAX_DEV_ROWS / len(train))
    held: set[int] = set()
    for number in range(len(classes)):
        rows = np.flatnonzero(numbers == number).tolist()
        distinct = list({_canonical(train.texts[row]): row for row in rows}.values())
        count = min(max(round(share * len(distinct)), 1), len(distinct) - 1)
        held.update(rng.permutation(distinct)[:count].tolist())
    if not held:
        raise UserError(f"{train.name} has one text per class, too few to split a dev set from.")
    return train.take(row for row in range(len(train)) if row not in held), train.take(sorted(held))


def _separate(
    train: Examples, dev: Examples, test: Examples | None, drop: bool
) -> tuple[Examples, Examples, dict[str, int]]:
    """Count the rows that a later split repeats, ignoring case and punctuation, and drop them."""
    seen = set(map(_canonical, test.texts if test else []))
    kept, counts = {}, {}
    for name, examples, later in (("dev", dev, "test"), ("train", train, "dev or test")):
        keys = [_canonical(text) for text in examples.texts]
        fresh = [row for row, key in enumerate(keys) if key not in seen]
        seen.update(keys)
        counts[name] = len(examples) - len(fresh)
        kept[name] = examples.take(fresh) if drop else examples
        if not kept[name]:
            raise UserError(
                f"Every {name} row of {examples.name} is also in {later}. Give separate rows to "
                "each, or set data.drop_overlap=false."
            )
        if counts[name]:
            action = "dropped" if drop else "kept"
            log.info("%d %s rows are also in %s, and are %s.", counts[name], name, later, action)
    return kept["train"], kept["dev"], counts
