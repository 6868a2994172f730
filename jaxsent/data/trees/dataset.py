"""The splits of a Tree-LSTM's run: SST, files of trees, or texts that are parsed later."""

import dataclasses
import hashlib
import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from jaxsent.config import TreeDataConfig
from jaxsent.data import dataset, examples
from jaxsent.data.examples import Examples
from jaxsent.data.labels import class_key
from jaxsent.data.trees import files
from jaxsent.data.trees.tree import Parsed
from jaxsent.errors import UserError

NEUTRAL = "neutral"
_POLARITIES = {0: "negative", 1: "negative", 2: NEUTRAL, 3: "positive", 4: "positive"}


def polarity(label: Any) -> Any:
    """The three-way name of a label from 0 to 4. Any other label is kept."""
    return _POLARITIES.get(class_key(label)[1], label)  # type: ignore[call-overload]


def binary(found: Examples) -> Examples:
    """Neutral sentences are left unlabelled."""
    values = {class_key(label)[1] for label in set(found.labels) - {None}}  # type: ignore[arg-type]
    numbers = {value for value in values if isinstance(value, float)}
    if numbers and (numbers - set(_POLARITIES) or numbers == {0, 1}):
        raise UserError(
            f"{found.name} has the labels {', '.join(f'{n:g}' for n in sorted(numbers)[:9])}, but "
            "data.binary is for a scale from 0 to 4. Write them as negative and positive, or set "
            "data.binary=false."
        )
    labels = [None if class_key(own)[1] == NEUTRAL else own for own in map(polarity, found.labels)]
    return dataclasses.replace(found, labels=labels)


def _sst(split: str) -> Examples:
    from jaxsent.data.builtin.builders import prepared
    from jaxsent.data.builtin.sst import Sst

    lines = [row["tree"].decode() for row in prepared(Sst, "trees", split)]
    return files.collect(f"sst/{split}", files.brackets(f"sst/{split}", lines))


def load(config: TreeDataConfig, given: Mapping[str, Examples] | None = None) -> dataset.Dataset:
    parts = dict(given or {})
    for part in ("train", "dev", "test"):
        if (path := getattr(config, part)) and part not in parts:
            parts[part] = files.read(path) or examples.from_file(path, config.text, config.label)
    source = Path(config.train).name if config.train else "your train texts"
    if "train" not in parts:
        if config.name is None:
            raise UserError("There is nothing to train on. Give data.train=FILE, or data.name=sst.")
        source = "sst" + ", binary" * config.binary
        wanted = ["train", "test", *["dev"] * (config.fold is None)]
        parts |= {part: _sst(part) for part in wanted if part not in parts}
    if config.binary:
        parts = {part: binary(found) for part, found in parts.items()}
    loaded = dataset.load(config, {part: found.labelled() for part, found in parts.items()})
    trees = [[t.tree.nodes for t in own.texts if isinstance(t, Parsed)] for own in parts.values()]
    loaded.summary["sha256"]["tree"] = hashlib.sha256(json.dumps(trees).encode()).hexdigest()
    loaded.summary.update(source=source, target=None, protocol="supervised")
    return loaded
