"""Texts cut into paragraphs of whole sentences, and the splits of an autoencoder's run."""

import hashlib
import itertools
import json
import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

import numpy as np
import regex

from jaxsent.config import ParagraphDataConfig
from jaxsent.data import builtin, examples, text
from jaxsent.data.dataset import Dataset
from jaxsent.data.examples import Examples, Label
from jaxsent.data.splits import canonical
from jaxsent.errors import UserError

# A built-in set holds out this many reviews for dev and for test, and has no shorter paragraph.
_HELD_OUT, _FEWEST_WORDS = 500, 20
_GAP = regex.compile(r" (?=[.,!?;:)%]|'s\b)|(?<=[($]) ")


class Passages(NamedTuple):
    texts: list[str]
    domains: list[str]


@dataclass(frozen=True, eq=False)
class ParagraphData:
    train: Passages
    dev: Passages
    test_texts: list[str]
    classes: list[Label] = field(default_factory=list)


def cut(texts: Sequence[str], limit: int) -> list[list[tuple[str, int]]]:
    """Each text's paragraphs, with their numbers of words and marks, up to `limit`.

    A paragraph takes as many whole sentences as fit. A sentence that is too long is cut evenly.
    """
    ends = [[0, *text.sentence_ends(own), len(own)] for own in texts]
    sentences = [
        t[a:b] for t, own in zip(texts, ends, strict=True) for a, b in itertools.pairwise(own)
    ]
    counted = zip(sentences, np.diff(text.split(sentences, marks=True).text_starts), strict=True)
    found = []
    for own in ends:
        paragraphs = [("", 0)]
        for sentence, count in itertools.islice(counted, len(own) - 1):
            for part, size in _parts(sentence, int(count), limit):
                if paragraphs[-1][1] + size > limit:
                    paragraphs.append(("", 0))
                paragraphs[-1] = paragraphs[-1][0] + part, paragraphs[-1][1] + size
        found.append([(part.strip(), size) for part, size in paragraphs if size])
    return found


def _parts(sentence: str, count: int, limit: int) -> list[tuple[str, int]]:
    if count <= limit:
        return [(sentence, count)]
    places = [0, *(start for start, _ in text.offsets(sentence, marks=True)[1:]), len(sentence)]
    cuts = [0]
    while left := count - cuts[-1]:
        stop = cuts[-1] + math.ceil(left / math.ceil(left / limit))
        # A possessive would not read as one without its word.
        cuts.append(stop - sentence.startswith(("'s", "’s", "'S", "’S"), places[stop]))
    return [(sentence[places[a] : places[b]], b - a) for a, b in itertools.pairwise(cuts)]


def join(words: Sequence[str]) -> str:
    """Words as a text, with no space before a closing mark."""
    return _GAP.sub("", " ".join(words))


def passages(whole: Passages, limit: int, fewest: int = 1) -> Passages:
    pairs = zip(cut(whole.texts, limit), whole.domains, strict=True)
    kept = [(part, domain) for own, domain in pairs for part, size in own if size >= fewest]
    return Passages([part for part, _ in kept], [domain for _, domain in kept])


def of_one_domain(found: Examples) -> Passages:
    return Passages(found.texts, [""] * len(found))


def _reviews(name: str) -> Passages:
    from jaxsent.data.builtin.builders import read
    from jaxsent.data.builtin.hotels import Hotels

    found = {} if name == "amazon5" else {"hotels": read(Hotels, "chicago", "train")}
    for domain in () if name == "hotels" else builtin.domains("amazon5"):
        found[domain] = builtin.domain("amazon5", domain, "data.name").labelled()
    texts = [own for part in found.values() for own in part.texts]
    return Passages(texts, [domain for domain, part in found.items() for _ in part.texts])


def _take(whole: Passages, rows: Sequence[int]) -> Passages:
    return Passages(*([column[row] for row in rows] for column in whole))


def _hold_out(whole: Passages, names: list[str], share: float) -> dict[str, Passages]:
    """Whole texts go to one split. A repeated text is kept once, and every seed splits alike."""
    distinct = {canonical(own): row for row, own in enumerate(whole.texts) if own.strip()}
    rows = np.random.default_rng(0).permutation(list(distinct.values())).tolist()
    count = min(max(round(share * len(rows)), 1), _HELD_OUT, len(rows) // (len(names) + 1))
    held = {name: rows[n * count : (n + 1) * count] for n, name in enumerate(names)}
    held["train"] = rows[len(names) * count :]
    return {name: _take(whole, own) for name, own in held.items()}


def load(config: ParagraphDataConfig, given: Mapping[str, Examples] | None = None) -> Dataset:
    found = dict(given or {})
    for part in ("train", "dev", "test"):
        if (path := getattr(config, part)) and part not in found:
            found[part] = examples.from_file(path, config.text, labelled=False)
    parts = {part: of_one_domain(own) for part, own in found.items()}
    source = Path(config.train).name if config.train else "your train texts"
    if "train" not in found:
        if config.name is None:
            raise UserError("There is nothing to train on. Give data.train=FILE, or data.name.")
        parts["train"] = _reviews(source := config.name.casefold())
    wanted = [part for part in ("dev", "test")[: 1 + ("train" not in found)] if part not in found]
    parts |= _hold_out(parts["train"], wanted, config.dev_share)
    seen: set[str] = set()
    overlap = {}
    for part in filter(parts.__contains__, ("test", "dev", "train")):
        ours = "train" not in found and part not in found
        fewest = min(_FEWEST_WORDS, config.max_words // 2) if ours else 1
        own = passages(parts[part], config.max_words, fewest)
        keys = [*map(canonical, own.texts)]
        fresh = [row for row, key in enumerate(keys) if key not in seen]
        overlap[part] = len(keys) - len(fresh)
        parts[part] = _take(own, fresh) if config.drop_overlap else own
        seen.update(keys)
        if not parts[part].texts:
            raise UserError(
                f"No paragraph is left for {part}. Give at least two different texts, and "
                "separate ones to each split."
            )
    summary = {
        "source": source,
        "target": None,
        "protocol": "unsupervised",
        "notice": None,
        "rows": {part: len(parts[part].texts) for part in reversed(overlap)},
        "overlap": overlap | {"dropped": config.drop_overlap},
        "sha256": {p: hashlib.sha256(json.dumps(parts[p]).encode()).hexdigest() for p in overlap},
    }
    test = parts.get("test")
    return Dataset(
        ParagraphData(parts["train"], parts["dev"], test.texts if test else []), test, summary
    )
