"""Reading a model from the Hub or a folder. Only JSON, word lists and safetensors are opened."""

import functools
import json
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import ml_dtypes  # noqa: F401  Teaches NumPy bfloat16.
import numpy as np
from flax import traverse_util
from safetensors import SafetensorError, safe_open
from tokenizers import BertWordPieceTokenizer

from jaxsent.data.hub import REMEDY, Repository
from jaxsent.encoders.transformer import architecture, names
from jaxsent.encoders.transformer.architecture import Architecture
from jaxsent.encoders.transformer.network import Transformer
from jaxsent.encoders.transformer.pieces import Pieces, Splitter
from jaxsent.errors import UserError

CONFIG, TOKENIZER, WEIGHTS = "config.json", "tokenizer.json", "model.safetensors"
HEADS = "pooler", "classifier", "word_head"


@dataclass(frozen=True, eq=False)
class Pretrained:
    files: dict[str, bytes]
    """Its config and its tokeniser."""
    weights: dict[str, Any]
    """It has no "classifier" unless it was tuned as one."""
    revision: str | None = None

    @functools.cached_property
    def config(self) -> dict[str, Any]:
        return json.loads(self.files[CONFIG])

    @functools.cached_property
    def architecture(self) -> Architecture:
        return architecture.read(self.config, "The model")

    @functools.cached_property
    def splitter(self) -> Splitter:
        return Splitter(self.files[TOKENIZER])

    @property
    def network(self) -> Transformer:
        """As prediction runs it."""
        return Transformer(self.architecture)

    def check_mask(self, name: str) -> None:
        if self.splitter.mask is None:
            raise UserError(f"{name} has no mask token, so it cannot hide words.")

    def without(self, *heads: str) -> dict[str, Any]:
        return {part: own for part, own in self.weights.items() if part not in heads}

    def split(self, texts: Sequence[str], limit: int) -> Pieces:
        return self.splitter(texts, min(limit, self.architecture.positions))


def load(name: str, remedy: str = REMEDY) -> Pretrained:
    repository = Repository(name, remedy).pinned(CONFIG)
    config = _json(path := repository.fetch(CONFIG), name)
    found = architecture.read(config, name)
    try:
        weights = repository.fetch(WEIGHTS)
    except UserError as error:
        raise UserError(
            f"{error} Weights in any other file, such as a pickle, are not read."
        ) from None
    files = {CONFIG: path.read_bytes(), TOKENIZER: _tokenizer(repository)}
    model = Pretrained(files, _weights(weights, found, name), repository.revision(path))
    try:
        splitter = model.splitter
    except Exception as error:  # tokenizers raises nothing more specific.
        raise UserError(f"The {TOKENIZER} of {name} is damaged: {error}.") from None
    if len(splitter.marks) != 2 or splitter.size > len(model.weights["embeddings"]["words"]):
        raise UserError(f"The tokeniser of {name} does not belong to a {found.family} of its size.")
    return model


def pins(config: Any, keys: Sequence[str]) -> dict[str, str]:
    """For those of these keys of `config.model` that name a Hub model, its revision today."""
    named = {key: Repository(name) for key in keys if (name := getattr(config.model, key))}
    return {f"model.{key}": own.pinned(CONFIG).name for key, own in named.items() if not own.local}


def _json(path: Path, name: str) -> dict[str, Any]:
    try:
        return dict(json.loads(path.read_bytes()))
    except (ValueError, TypeError):
        raise UserError(f"The {path.name} of {name} is damaged.") from None


def _tokenizer(repository: Repository) -> bytes:
    """Early BERT models have only a list of pieces."""
    if path := repository.find(TOKENIZER):
        return path.read_bytes()
    if not (pieces := repository.find("vocab.txt")):
        raise UserError(f"Found neither {TOKENIZER} nor vocab.txt for {repository.name}.")
    options = _json(repository.fetch("tokenizer_config.json"), repository.name)
    tokenizer = BertWordPieceTokenizer(
        str(pieces),
        lowercase=options.get("do_lower_case", True),
        strip_accents=options.get("strip_accents"),
        handle_chinese_chars=options.get("tokenize_chinese_chars", True),
    )
    return tokenizer.to_str().encode()


def _weights(path: Path, found: Architecture, name: str) -> dict[str, Any]:
    start, flat = names.prefix(found), {}

    def plain(key: str) -> str:
        """Early checkpoints call a norm's tensors gamma and beta."""
        return key.removeprefix(start).replace(".gamma", ".weight").replace(".beta", ".bias")

    try:
        with safe_open(path, "numpy") as file:
            held = {plain(key): key for key in file.keys()}  # noqa: SIM118
            for ours, source in names.sources(found).items():
                if key := held.get(plain(source.name)):
                    tensor = np.split(file.get_tensor(key), source.parts)[source.part]
                    tensor = tensor.T if ours.endswith("kernel") else tensor
                    flat[ours] = np.ascontiguousarray(tensor, np.float32)
                elif not ours.startswith(HEADS):
                    raise UserError(f"The {WEIGHTS} of {name} lacks the tensor {source.name}.")
    except SafetensorError as error:
        raise UserError(f"The {WEIGHTS} of {name} is damaged: {error}.") from None
    if flat["layer_0/up/kernel"].shape != (found.dim, found.inner):
        raise UserError(f"The weights of {name} do not have the sizes in its {CONFIG}.")
    if "pooler/dense/kernel" not in flat:  # Then the classifier is one of tokens.
        flat = {ours: own for ours, own in flat.items() if not ours.startswith("classifier")}
    return traverse_util.unflatten_dict(_fresh_heads(found, flat) | flat, sep="/")


def _fresh_heads(found: Architecture, flat: dict[str, np.ndarray]) -> dict[str, np.ndarray]:
    """A head that the model lacks starts by passing its input on."""
    ones = np.ones(found.dim, np.float32)
    first = {"kernel": np.diag(ones), "scale": ones, "bias": 0 * ones}
    heads = [ours for ours in names.sources(found) if ours.startswith(("pooler", "word_head"))]
    fresh = {ours: first[ours.rpartition("/")[2]] for ours in heads}
    return fresh | {"word_head/bias": np.zeros(len(flat["embeddings/words"]), np.float32)}
