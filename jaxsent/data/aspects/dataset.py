"""The splits of an aspect run, from SemEval, the user's files or Python lists."""

import logging
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from jaxsent.config import AdaptedAspectDataConfig, AspectDataConfig, DataConfig
from jaxsent.config.schema import FOLDS
from jaxsent.data import examples, labels, tables
from jaxsent.data.aspects import rows, semeval_xml
from jaxsent.data.aspects.opinions import (
    CONFLICT,
    NEUTRAL,
    Annotations,
    Opinion,
    Review,
    as_one_text,
    check_offsets,
    edited,
    only_summarised,
    opinions,
    sentences,
    standard,
)
from jaxsent.data.aspects.scheme import Scheme, category_key, label_key
from jaxsent.data.builtin import semeval_sets
from jaxsent.data.dataset import Dataset
from jaxsent.data.examples import Examples, Label
from jaxsent.data.splits import MAX_DEV_ROWS, canonical, unseen
from jaxsent.data.tables.table import as_names
from jaxsent.errors import MismatchError, UserError

log = logging.getLogger(__name__)
_DROPPED = {"4-way": (), "3-way": (CONFLICT,), "binary": (CONFLICT, NEUTRAL)}
Source = Annotations | rows.Rows


@dataclass(frozen=True, eq=False)
class AspectData:
    """All that a method may see. Test labels are not here, so they cannot reach training."""

    scheme: Scheme
    train: Annotations
    dev: Annotations
    test_texts: list[str]
    unlabelled: Sequence[str] = ()
    """Reviews of the domain to adapt to."""

    @property
    def classes(self) -> list[Label]:
        return self.scheme.classes


def adapts(config: DataConfig) -> bool:
    return isinstance(config, AdaptedAspectDataConfig)


def check(config: AspectDataConfig) -> None:
    """What can be refused without reading any data."""
    for key in ("source", "unlabelled", "target_labelled", "test_fold", "in_domain"):
        if getattr(config, key) and not (key == "unlabelled" and adapts(config)):
            raise UserError(
                f"data.{key} is for cross-domain methods. For aspects, data.name or data.train "
                "gives the training set, and data.target or data.test another test set. Only the "
                "method aspects takes data.unlabelled."
            )
    for key in ("name", "target"):
        if (name := getattr(config, key)) and not (key == "name" and config.train):
            kinds = semeval_sets.find(name, f"data.{key}").kinds
            if config.aspects not in (*kinds, "both", "auto"):
                raise MismatchError(
                    f"{name} has no {config.aspects}. Set data.aspects={kinds[0]}, with a model "
                    "that takes those."
                )


def read(path: str | Path, config: AspectDataConfig) -> Source:
    if semeval_xml.named(path):
        check_offsets(found := semeval_xml.read(path))
        return found
    names = config.text, config.label, config.aspect, config.category
    table = tables.read(path, [name for own in names for name in as_names(own)])
    texts = examples.from_table(table, config.text, config.label)
    rest = table.without(as_names(config.text) + as_names(config.label))
    return rows.from_table(rest, texts, config.aspect, config.category)


def narrow(found: Annotations, kind: str, polarities: str) -> tuple[Annotations, dict[str, int]]:
    """Keep the opinions of one `kind` or both, and count what is dropped, by reason.

    An opinion whose label is dropped stays, with no polarity, since it can still be extracted.
    """
    dropped = Counter({"no text, no aspect, or a term that the text lacks": found.unusable})

    def labelled(opinion: Opinion) -> Opinion:
        if (label := standard(opinion.polarity)) in _DROPPED[polarities]:
            dropped[f"labelled {label}"] += 1
            return opinion._replace(polarity=None)
        dropped["no label"] += opinion.polarity is None
        return opinion

    def edit(opinion: Opinion) -> Opinion | None:
        if kind == "terms" and opinion.target is None:
            dropped["an implicit target"] += not found.isolated
            return None
        if kind == "categories" and opinion.category is None:
            dropped["no category"] += not found.isolated
            return None
        if kind == "categories":
            return labelled(Opinion(category=opinion.category, polarity=opinion.polarity))
        return labelled(opinion._replace(category=None) if kind == "terms" else opinion)

    reviews = edited(found.reviews, edit)
    if kind == "terms":
        reviews = [review._replace(summary=None) for review in reviews]
    return found._replace(reviews=reviews), dict(+dropped)


def sentence_level(found: Annotations) -> Annotations:
    """A file that is annotated only review by review has whole reviews for its texts."""
    if not only_summarised(found.reviews):
        return found
    return found._replace(reviews=[as_one_text(review) for review in found.reviews])


def load(config: AspectDataConfig, given: Mapping[str, Any] | None = None) -> Dataset:
    """Assemble the splits. `given` holds those passed from Python, by their config names."""
    listed = (given := dict(given or {})).pop("unlabelled", None)
    parts, names = _gather(config, given)
    kind: str = config.aspects
    if kind == "auto":
        # In a user's table, a category beside a term may well be that of the product.
        reviews = parts["train"].reviews
        terms = any(opinion.target for opinion in opinions(r for r in reviews if r.raw))
        kind = "terms" if terms or not all(o.category for o in opinions(reviews)) else "categories"
    dropped = {}
    for part, found in parts.items():
        parts[part], dropped[part] = narrow(found, kind, config.polarities)
        if not _count(parts[part].reviews):
            raise UserError(
                f"{found.name} has no labelled opinion on {kind.replace('both', 'any aspect')}. "
                "Check its labels, data.aspects and data.polarities."
            )
        for reason, count in dropped[part].items():
            log.info("%s: %d opinions are dropped (%s).", found.name, count, reason)

    scheme = _scheme(parts["train"])
    if config.polarities == "binary" and len(scheme.classes) > 2:
        raise UserError(
            "data.polarities=binary drops the labels neutral and conflict, and that leaves "
            f"{', '.join(map(repr, scheme.classes[:10]))}. Rename the one to drop."
        )
    if "dev" not in parts:
        parts["train"], parts["dev"] = _hold_out(parts["train"], config)
    overlap = _separate(parts, config.drop_overlap)
    for found in parts.values():
        scheme.check_labels(found)
    test = parts.get("test")
    texts = [sentence.text for sentence in sentences(test.reviews)] if test else []
    unlabelled = _unlabelled(config, listed, texts)
    protocol = "transductive" if config.unlabelled == "test" else "adapted" * bool(unlabelled)
    summary: dict[str, Any] = {
        "source": names["train"],
        "target": names.get("test") if names.get("test") != names["train"] else None,
        "protocol": protocol or ("out-of-domain" if names.get("domain") else "supervised"),
        "notice": None,
        "aspects": kind,
        "rows": {
            part: _count(parts[part].reviews) for part in ("train", "dev", "test") if part in parts
        },
        "dropped": {part: reasons for part, reasons in dropped.items() if reasons},
        "overlap": {**overlap, "dropped": config.drop_overlap},
        "sha256": {part: found.digest() for part, found in parts.items()},
    }
    if unlabelled:
        summary["rows"]["target_unlabelled"] = len(unlabelled)
        summary["sha256"]["unlabelled"] = examples.from_lists("", unlabelled).digest()
    data = AspectData(scheme, parts["train"], parts["dev"], texts, unlabelled)
    return Dataset(data, test, summary)


def _unlabelled(config: AspectDataConfig, given: Examples | None, test: list[str]) -> list[str]:
    """Unless they were asked for, the test texts are left out."""
    if config.unlabelled == "test":
        if not test:
            raise UserError("data.unlabelled=test needs a test set. Give data.test, or a file.")
        return [text for text in test if text.strip()]
    if config.unlabelled and semeval_xml.named(config.unlabelled):
        found = sentences(semeval_xml.read(config.unlabelled).reviews)
        given = examples.from_lists(config.unlabelled, [sentence.text for sentence in found])
    elif config.unlabelled:
        given = examples.from_file(config.unlabelled, config.text, labelled=False)
    if given is None:
        return []
    if not (texts := [text for text in given.texts if text.strip()]):
        raise UserError(f"{given.name} has no text to adapt to. Give some, or leave it out.")
    if not (texts := unseen(texts, test)):
        raise UserError(
            f"{given.name} has no text that the test set lacks. To adapt to the test texts "
            "themselves, set data.unlabelled=test."
        )
    return texts


def _gather(
    config: AspectDataConfig, given: Mapping[str, Source]
) -> tuple[dict[str, Annotations], dict[str, Any]]:
    sources: dict[str, Source] = dict(given)
    names: dict[str, Any] = {part: f"your {part} texts" for part in given}
    for part in ("train", "dev", "test"):
        if (path := getattr(config, part)) and part not in sources:
            sources[part], names[part] = read(path, config), Path(path).name
    target = config.target
    if "train" not in sources:
        if config.name is None:
            raise UserError("There is nothing to train on. Give data.train=FILE, or data.name.")
        own, target = semeval_sets.find(config.name, "data.name"), target or config.name
        names["train"] = own.trains_on or own.name
        sources["train"] = semeval_sets.read(names["train"], "train")
    if target and "test" not in sources:
        names["test"] = semeval_sets.find(target, "data.target").name
        sources["test"] = semeval_sets.read(names["test"], "test")
        names["domain"] = names["test"] != names["train"]

    def convert(source: Source, terms: bool | None) -> Annotations:
        if isinstance(source, Annotations):
            return sentence_level(source)
        return rows.annotations(
            source, rows.holds_terms(source, config.aspects) if terms is None else terms
        )

    train = convert(sources.pop("train"), None)
    terms = config.aspects != "categories" and any(o.target for o in opinions(train.reviews))
    return {"train": train} | {part: convert(own, terms) for part, own in sources.items()}, names


def _count(reviews: Sequence[Review]) -> int:
    scored = (s for s in sentences(reviews) if s.in_scope)
    return sum(opinion.polarity is not None for s in scored for opinion in s.opinions)


def _scheme(train: Annotations) -> Scheme:
    found = list(opinions(train.reviews))
    given = [opinion.polarity for opinion in found if opinion.polarity is not None]
    commonest = {label_key(label): label for label, _ in Counter(given).most_common()[::-1]}
    spelled: list[Label | None] = [commonest[label_key(label)] for label in given]
    classes = labels.find_classes(Examples([""] * len(spelled), spelled, train.name))
    categories: dict[str, str] = {}
    for name, _ in Counter(o.category for o in found if o.category).most_common():
        categories.setdefault(category_key(name), name)
    if len(categories) > labels.MAX_CLASSES:
        raise UserError(
            f"{train.name} has {len(categories):,} categories, and the limit is "
            f"{labels.MAX_CLASSES:,}. Merge some, or set data.aspects=terms."
        )
    return Scheme.of(train.reviews, classes, sorted(categories.values()))


def _hold_out(train: Annotations, config: AspectDataConfig) -> tuple[Annotations, Annotations]:
    """Split by review. Every seed gets the same split."""
    order = np.random.default_rng(0).permutation(len(train.reviews)).tolist()
    useful = [row for row in order if _count([train.reviews[row]])]
    others = [row for row in order if not _count([train.reviews[row]])]
    if len(useful) < (2 if config.fold is None else FOLDS):
        raise UserError(f"{train.name} has too few labelled reviews to split dev from. Add some.")
    held: set[int] = set()
    # Reviews with and without opinions are drawn apart, so that each side gets some labels.
    for pool, least in ((useful, 1), (others, 0)):
        count = round(len(pool) * min(config.dev_share, MAX_DEV_ROWS / len(order)))
        count = min(max(count, least), len(pool) - least)
        held.update(pool[:count] if config.fold is None else pool[config.fold :: FOLDS])
    kept, dev = ([r for n, r in enumerate(train.reviews) if (n in held) == side] for side in (0, 1))
    return train._replace(reviews=kept), train._replace(reviews=dev)


def _separate(parts: dict[str, Annotations], drop: bool) -> dict[str, int]:
    """Count the sentences that a later split repeats, ignoring case and punctuation."""
    seen = {canonical(s.text) for s in sentences(parts["test"].reviews if "test" in parts else [])}
    counts = {}
    for part, later in (("dev", "test"), ("train", "dev or test")):
        reviews = parts[part].reviews
        keys = {s.text: canonical(s.text) for s in sentences(reviews)}
        fresh = [
            r._replace(sentences=[s for s in r.sentences if keys[s.text] not in seen])
            for r in reviews
        ]
        seen.update(keys.values())
        counts[part] = sum(len(r.sentences) for r in reviews) - sum(len(r.sentences) for r in fresh)
        if counts[part]:
            action = "dropped" if drop else "kept"
            log.info("%d %s texts are also in %s, and are %s.", counts[part], part, later, action)
        if drop and not _count(fresh):
            raise UserError(
                f"Every labelled {part} text of {parts[part].name} is also in {later}. Give "
                "separate texts to each, or set data.drop_overlap=false."
            )
        if drop:
            parts[part] = parts[part]._replace(reviews=[r for r in fresh if r.sentences])
    return counts
