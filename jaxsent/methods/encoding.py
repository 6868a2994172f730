"""A trained autoencoder's or Tree-LSTM's encoder: its vectors, and its loan to another model."""

import dataclasses
import functools
import json
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float

from jaxsent import engine
from jaxsent.data import tokenizers
from jaxsent.encoders.paragraph import ParagraphConfig
from jaxsent.encoders.tokens import LEAST_CAPACITIES
from jaxsent.encoders.tree import TreeConfig
from jaxsent.errors import UserError
from jaxsent.methods import storage
from jaxsent.methods.base import Saved
from jaxsent.nn.segments import take
from jaxsent.nn.updates import Weights

_KINDS: dict[str, Any] = {"autoencoder": ParagraphConfig, "tree_lstm": TreeConfig}
BALANCED = "The trees are balanced halves, not parses."
_FILE = "encoder.json"


@functools.partial(jax.jit, static_argnums=(0, 1))
def _vectors(module: Any, pooled: bool, weights: Weights, text: Any) -> Array:
    embedded = take(weights.table, text.ids)
    tokens, mask, code = module.apply({"params": weights.network}, embedded, text, None)
    if not pooled:
        return code
    mask = mask[..., None]
    mean = tokens.sum(axis=1, where=mask) / jnp.maximum(mask.sum(axis=1), 1)
    return jnp.concatenate([code, mean, tokens.max(axis=1, where=mask, initial=-1)], axis=1)


@dataclass(frozen=True)
class Encoder:
    config: ParagraphConfig | TreeConfig
    tokenizer: tokenizers.Tokenizer
    weights: Weights

    @classmethod
    def of(cls, config: Any, saved: Saved) -> "Encoder":
        """From a model whose network has a part called "encoder"."""
        weights = Weights(saved.weights["network"]["encoder"], saved.weights["table"])
        return cls(config, tokenizers.load(saved.files), weights)

    @classmethod
    def borrow(cls, folder: str) -> "Encoder":
        values, _, saved = storage.read(storage.find(folder))
        if (kind := _KINDS.get(values["method"])) is None:
            raise UserError(
                f"model.encoder: {folder} holds a model of {values['method']}. "
                "Give the run folder of an autoencoder or a tree_lstm."
            )
        own = {entry.name: values[f"model.{entry.name}"] for entry in dataclasses.fields(kind)}
        return cls.of(kind(**own), saved)

    def files(self) -> dict[str, bytes]:
        """What a borrower saves, besides the weights, so that it needs the lender no more."""
        kind = next(name for name, own in _KINDS.items() if isinstance(self.config, own))
        own = {"kind": kind, "config": dataclasses.asdict(self.config)}
        return self.tokenizer.files() | {_FILE: json.dumps(own).encode()}

    @property
    def tokenise(self) -> Callable[[Sequence[str]], Any]:
        return self.config.tokenise(self.tokenizer)

    @property
    def highlights(self) -> list[str]:
        """What a borrower's run should say."""
        return [BALANCED] * (getattr(self.config, "parser", None) == "balanced")

    def vectors(
        self, texts: Sequence[str], pooled: bool = False
    ) -> tuple[Float[np.ndarray, "rows width"], list[str]]:
        """Each text's code and note. `pooled` adds the mean and the maximum of its tokens."""
        tokens = self.tokenise(texts)
        function = functools.partial(_vectors, self.config.encoder(), pooled)
        return map_texts(function, self.weights, tokens), tokens.notes()


def described(files: Mapping[str, bytes]) -> ParagraphConfig | TreeConfig:
    """The config of the encoder that left these `Encoder.files`."""
    found = json.loads(files[_FILE])
    return _KINDS[found["kind"]](**found["config"])


def map_texts(function: Callable[[Any, Any], Array], weights: Any, tokens: Any) -> np.ndarray:
    """`function(weights, layout)` for all of an encoder's `tokens`, with the rows first."""
    rows = np.arange(len(tokens.lengths))
    return engine.map_rows(
        function, weights, lambda own: tokens.collate(own.index, own.real), rows, LEAST_CAPACITIES
    )
