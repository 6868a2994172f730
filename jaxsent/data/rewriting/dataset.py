"""The splits of a rewriting run, with the paper's preparation of users' reviews."""

import dataclasses
import logging
from collections.abc import Mapping
from pathlib import Path
from typing import NamedTuple

import numpy as np
from jaxtyping import Int

from jaxsent.config import RewriteDataConfig
from jaxsent.data import dataset, examples, stars
from jaxsent.data.downloads import DownloadError
from jaxsent.data.examples import Examples
from jaxsent.data.rewriting import words
from jaxsent.data.splits import canonical
from jaxsent.errors import UserError

log = logging.getLogger(__name__)


class Gold(NamedTuple):
    """Sentences to turn into the other class."""

    texts: list[str]
    labels: Int[np.ndarray, " rows"]
    references: list[list[str]]
    """Sets of people's rewrites, each with one for every text."""


def benchmark(name: str, config: str, split: str) -> Examples:
    from jaxsent.data.builtin import builders, transfer

    return builders.read(transfer.BUILDERS[name.casefold()], config, split)


def references(name: str) -> list[list[str]]:
    texts, count = (
        benchmark(name, "evaluation", "rewrites").texts,
        len(benchmark(name, "evaluation", "test")),
    )
    return [texts[start : start + count] for start in range(0, len(texts), count)]


def _sentences(found: Examples, which: str) -> Examples:
    pairs = [
        (row, text[start:end].strip())
        for row, text in enumerate(found.texts)
        for start, end in words.sentences(text)[: 1 if which == "first" else None]
    ]
    return dataclasses.replace(found.take(row for row, _ in pairs), texts=[t for _, t in pairs])


def _short(found: Examples, limit: int) -> Examples:
    short = (len(text) <= limit or len(words.written(text)) <= limit for text in found.texts)
    kept = found.take(row for row, fits in enumerate(short) if fits)
    if not kept:
        raise UserError(
            f"{found.name} has no sentence of {limit} words or fewer. Raise data.max_words."
        )
    if len(kept) < len(found):
        log.info(
            "%s: %d sentences of over %d words are left out.",
            found.name,
            len(found) - len(kept),
            limit,
        )
    return kept


def load(config: RewriteDataConfig, given: Mapping[str, Examples] | None = None) -> dataset.Dataset:
    """Test texts are never shortened or filtered."""
    parts, rewrites = dict(given or {}), []
    for part in ("train", "dev", "test"):
        if (path := getattr(config, part)) and part not in parts:
            parts[part] = examples.from_file(path, config.text, config.label)
    deciding = [parts["train"]] if "train" in parts else parts.values()
    three = config.stars or all(stars.are_stars(own.labels) for own in deciding) * "skip"
    for part, found in parts.items():
        found = stars.to_polarity(found, three) if three else found
        parts[part] = found if part == "test" else _sentences(found, config.sentences)
    source = Path(config.train).name if config.train else "your train texts"
    if "train" not in parts:
        if config.name is None:
            raise UserError("There is nothing to train on. Give data.train=FILE, or data.name.")
        source = f"{config.name.casefold()}, {config.variant}"
        try:
            parts["train"] = benchmark(config.name, config.variant, "train")
        except DownloadError as error:
            other = " Or set data.variant=small, for a smaller training set from other files."
            raise DownloadError(f"{error}{other * (config.variant != 'small')}") from None
        if "dev" not in parts and config.fold is None:
            parts["dev"] = benchmark(config.name, "evaluation", "dev")
        if "test" not in parts:
            parts["test"], rewrites = (
                benchmark(config.name, "evaluation", "test"),
                references(config.name),
            )
    parts |= {
        p: _short(parts[p].labelled(), config.max_words) for p in ("train", "dev") if p in parts
    }
    repeats = 0
    if "test" in parts and not rewrites:
        # Test texts are whole, so the usual comparison would miss their sentences.
        held = set(map(canonical, _sentences(parts["test"], "all").texts))
        fresh = [n for n, text in enumerate(parts["train"].texts) if canonical(text) not in held]
        if config.drop_overlap:
            repeats, parts["train"] = len(parts["train"]) - len(fresh), parts["train"].take(fresh)
    loaded = dataset.load(config, parts)
    loaded.summary["overlap"]["train"] += repeats
    summary = loaded.summary | {"source": source, "target": None, "protocol": "unpaired"}
    return dataset.Dataset(loaded.training, loaded.test and Gold(*loaded.test, rewrites), summary)  # type: ignore[call-arg]
