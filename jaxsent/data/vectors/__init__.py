"""Pretrained word vectors, from a file or from a Hub model's input embeddings."""

import re
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from jaxsent.data.vectors import files, hub
from jaxsent.data.vectors.table import Vectors, principal_components
from jaxsent.errors import UserError

__all__ = ["Vectors", "load"]


def load(source: str, words: Sequence[str], width: int, extra: int = 0) -> Vectors:
    """Vectors for those of `words` that `source` has, and for its `extra` commonest words.

    Vectors wider than `width` are reduced to it.
    """
    path = Path(source).expanduser()
    if path.is_file():
        vectors = files.read(path, words, extra)
    elif path.is_dir() or (re.fullmatch(r"\w[\w.-]*/[\w.-]+", source) and not files.named(path)):
        vectors = hub.read(source, words, extra)
    else:
        raise UserError(
            f"model.vectors: there is no file '{source}'. Give a GloVe, word2vec or fastText "
            "file, a Hub model as OWNER/NAME, or null for random vectors."
        )
    if not set(vectors.words).intersection(words):
        raise UserError(f"model.vectors: {source} has none of the words in the training text.")
    if not np.isfinite(vectors.values).all():
        raise UserError(f"model.vectors: {source} holds values that are not finite numbers.")
    if vectors.values.shape[1] > width:
        return vectors._replace(values=principal_components(vectors.values, width))
    return vectors
