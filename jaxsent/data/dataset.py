"""The splits of a run, from a built-in data set, the user's files or Python lists."""

import dataclasses
import logging
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from jaxtyping import Int

from jaxsent.config import DataConfig
from jaxsent.data import builtin, labels, prepared, splits, stars
from jaxsent.data.downloads import DownloadError
from jaxsent.data.examples import Examples, Label, from_file, from_lists
from jaxsent.errors import UserError

log = logging.getLogger(__name__)
_SAMPLE_NOTICE = (
    "The sample's reviews are model-written and model-labelled: a demo, not a benchmark."
)


class Labelled(NamedTuple):
    texts: list[str]
    labels: Int[np.ndarray, " rows"]


@dataclass(frozen=True, eq=False)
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
    streamed: Mapping[str, prepared.Rows] = dataclasses.field(default_factory=dict)
    """The whole of "train" or "unlabelled", where the texts above are only a sample of it."""
    target_labelled: Labelled | None = None
    """A few labelled rows of the target, if the user gave some."""


@dataclass(frozen=True)
class Dataset:
    training: Any
    """`TrainingData`, or its like for another task."""
    test: Any
    """Gold data of the same type as `training.dev`, or None."""
    summary: dict[str, Any]
    """The protocol, and the sizes, overlap and hashes of the splits."""
    rated: Examples | None = None
    """The training rows with their stars, if that is what the labels were."""


def load(config: DataConfig, given: Mapping[str, Examples] | None = None) -> Dataset:
    """Assemble the splits. `given` holds those passed from Python, by their config names."""
    parts = dict(given or {})
    transductive = config.unlabelled == "test" and "unlabelled" not in parts
    names = {part: f"your {part} texts" for part in parts}
    for part in ("train", "dev", "test", "unlabelled", "target_labelled"):
        path = getattr(config, part)
        elsewhere = part == "unlabelled" and (transductive or prepared.named(path))
        if path and part not in parts and not elsewhere:
            parts[part] = from_file(path, config.text, config.label, labelled=part != "unlabelled")
            names[part] = Path(path).name
    rated = parts["train"] if "train" in parts and stars.are_stars(parts["train"].labels) else None
    if config.stars:
        parts = {part: stars.to_polarity(found, config.stars) for part, found in parts.items()}
    elif rated:
        log.info(
            "Each number of stars is a class. For polarity, set data.stars=neutral, or skip to "
            "leave three stars out."
        )
    few = parts["target_labelled"].labelled() if "target_labelled" in parts else None
    source_pool: list[str] = []
    streamed = prepared.add(config, parts, names)
    if config.stars and any(map(prepared.named, (config.name, config.target))) and not config.train:
        raise UserError("data.stars is for your own files, not a tfds: data set. Set it to null.")
    if streamed and config.fold is not None:
        raise UserError(
            "A streamed data set has no folds. Set data.fold=null, or raise data.in_memory."
        )
    if "train" not in parts:
        source_pool = _add_builtin(config, parts, transductive)
    elif names["train"] == config.name and not parts.keys() & {"unlabelled", "test"}:
        _add_target(config, parts, names, transductive)
    source = names.get("train", config.source)
    target = names.get("unlabelled", names.get("test", None if "train" in names else config.target))

    test = parts["test"].labelled() if "test" in parts else None
    fold = config.fold
    if config.test_fold or config.in_domain:
        if test is None or fold is None:
            raise UserError(
                "data.test_fold and data.in_domain need test rows, and data.fold=0 to 4."
            )
        rest, test = splits.fold(test, fold)
        if config.in_domain:
            parts, source, source_pool, fold = {"train": rest}, target, [], None
            transductive = False

    train = parts["train"]
    source_pool += [t for t, label in zip(train.texts, train.labels, strict=True) if label is None]
    train = train.labelled()
    classes = labels.find_classes(train)
    if "dev" in parts:
        if fold is not None and "dev" in names and not config.test_fold:
            log.info("Dev is %s, so data.fold has no effect.", names["dev"])
        dev = parts["dev"].labelled()
    elif fold is not None:
        train, dev = splits.fold(train, fold)
    else:
        train, dev = splits.hold_out(train, classes, config.dev_share)
    train, dev, overlap = splits.separate(train, dev, test, config.drop_overlap)
    if missing := set(range(len(classes))) - set(labels.encode(train, classes).tolist()):
        raise UserError(
            f"Every {classes[missing.pop()]!r} row of {train.name} is also in dev or test, so none "
            "is left to learn from. Give separate rows to each, or set data.drop_overlap=false."
        )

    if few:
        later_texts = dev.texts + (test.texts if test else [])
        few, overlap["target_labelled"] = splits.apart(
            few, "target_labelled", later_texts, "dev or test", config.drop_overlap
        )

    if transductive and test is None:
        raise UserError("data.unlabelled=test needs test texts. Give data.test, or a file's path.")
    pool = parts.get("test" if transductive else "unlabelled")
    target_pool = [text for text in pool.texts if text.strip()] if pool is not None else []
    if pool is not None and not target_pool:
        raise UserError(f"{pool.name} has no text to adapt to. Check its text column.")
    if (
        test
        and target_pool
        and not transductive
        and ("unlabelled" not in names or "unlabelled" in streamed)
    ):
        # A benchmark's pool can repeat its test texts, which would make the run part transductive.
        fresh = splits.unseen(target_pool, test.texts)
        overlap["unlabelled"] = len(target_pool) - len(fresh)
        target_pool = fresh if config.drop_overlap else target_pool

    def encoded(examples: Examples) -> Labelled:
        return Labelled(examples.texts, labels.encode(examples, classes))

    source_pool = [text for text in source_pool if text.strip()]
    used = {"train": train, "dev": dev, "test": test or from_lists("test", [])}
    used["source_unlabelled"] = from_lists("source", source_pool)
    used["target_unlabelled"] = from_lists("target", target_pool)
    used |= {"target_labelled": few} if few else {}
    protocol = "transductive" if transductive else "inductive" if pool else "source-only"
    if test and protocol == "inductive":
        left = len(splits.unseen(test.texts, target_pool))
        protocol = (
            protocol if left == len(test) else "partly transductive" if left else "transductive"
        )
    summary: dict[str, Any] = {
        "source": source,
        "target": target,
        "protocol": "in-domain" if config.in_domain else protocol,
        "notice": _SAMPLE_NOTICE if config.name == "sample" and "train" not in names else None,
        "rows": {part: len(examples) for part, examples in used.items()},
        "overlap": {**overlap, "dropped": config.drop_overlap},
        "sha256": {part: examples.digest() for part, examples in used.items()},
    }
    for part, rows in streamed.items():
        summary["rows"][part.replace("unl", "target_unl")] = len(rows)
        summary["sha256"][f"streamed {part}"] = f"{len(rows)} rows"
    if streamed:
        summary["overlap"]["sampled"] = True
    # The sample cannot show whether the whole repeats a later split, so those texts are barred.
    later = {"train": dev.texts + used["test"].texts, "unlabelled": used["test"].texts}
    for part, rows in streamed.items():
        barred = set(map(splits.canonical, later[part] * config.drop_overlap))
        streamed[part] = dataclasses.replace(rows, barred=barred, classes=classes)
    training = TrainingData(
        classes=classes,
        train=encoded(train),
        dev=encoded(dev),
        source_unlabelled=source_pool,
        target_unlabelled=target_pool,
        test_texts=used["test"].texts,
        source=source or "source",
        target=target or "target",
        streamed=streamed,
        target_labelled=encoded(few) if few else None,
    )
    return Dataset(training, encoded(test) if test else None, summary, rated)


def _add_target(
    config: DataConfig, parts: dict[str, Examples], names: dict[str, str], transductive: bool
) -> None:
    """A built-in target, such as blitzer/kitchen, for a source from TFDS."""
    if (name := prepared.target_of(config)) and not prepared.named(name):
        target = builtin.domain("", name, "data.target")
        parts["test"], names["test"] = target.labelled(), name
        if target.unlabelled and not transductive:
            parts["unlabelled"] = from_lists("target", target.unlabelled())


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
    if source.split and "dev" not in parts and config.fold is None:
        parts["train"], parts["dev"] = source.split()
    else:
        parts["train"] = source.labelled()
    if (
        own_target
        or transductive
        or config.in_domain
        or not (source.unlabelled and target.unlabelled)
    ):
        return []
    try:
        parts["unlabelled"] = from_lists("target", target.unlabelled())
        return source.unlabelled()
    except DownloadError as error:
        raise DownloadError(
            f"{error} Or set data.unlabelled=test to adapt on the target's test texts without "
            "their labels, which marks the run as transductive."
        ) from None
