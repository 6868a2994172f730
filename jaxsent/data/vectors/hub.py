"""Word vectors made from the input embeddings of a pretrained transformer."""

from collections.abc import Sequence

import numpy as np

from jaxsent.data.hub import Repository
from jaxsent.data.vectors.table import Vectors
from jaxsent.errors import UserError

_TABLES = ("word_embeddings", "tok_embeddings", "embed_tokens", "shared", "wte")
# The spread of word2vec's entries, for which the published learning rates were chosen.
_SCALE = 0.15


def read(source: str, words: Sequence[str], extra: int) -> Vectors:
    """A word's vector is the sum of its pieces' centred embeddings, at a fixed length."""
    import ml_dtypes  # noqa: F401  Teaches NumPy bfloat16.
    from safetensors import safe_open
    from scipy.sparse import csr_array
    from tokenizers import Tokenizer

    remedy = "give a local folder, a vector file, or model.vectors=null for random vectors"
    repository = Repository(source, remedy)
    tokenizer_path, weights_path = map(repository.fetch, ("tokenizer.json", "model.safetensors"))
    try:
        tokenizer = Tokenizer.from_file(str(tokenizer_path))
        with safe_open(weights_path, "numpy") as file:
            names = [name for name in file.keys() if name.split(".")[-2:][0] in _TABLES]  # noqa: SIM118
            table = file.get_tensor(names[0]).astype(np.float32) if names else None
    except Exception as error:  # tokenizers raises nothing more specific.
        raise UserError(f"model.vectors: the files of {source} are damaged: {error}.") from None
    if table is None:
        raise UserError(f"model.vectors: {source} has no input embeddings. Name a text model.")
    tokenizer.no_padding()

    def pieces(batch: list[str]) -> list[list[int]]:
        # Byte-level tokenisers tell the start of a word by the space before it.
        spaced = [f" {word}" for word in batch]
        return [
            found.ids for found in tokenizer.encode_batch_fast(spaced, add_special_tokens=False)
        ]

    entries = tokenizer.decode_batch([[index] for index in range(tokenizer.get_vocab_size())])
    entries = [word for entry in entries if (word := entry.strip().lower()).isalpha()]
    whole = [word for word, ids in zip(entries, pieces(entries), strict=True) if len(ids) == 1]
    words = list(dict.fromkeys([*words, *list(dict.fromkeys(whole))[:extra]]))
    encoded = pieces(words)
    ids = np.array([piece for word in encoded for piece in word])
    bounds = np.cumsum([0, *map(len, encoded)])
    table -= table.mean(axis=0)
    values = (
        csr_array((np.ones(len(ids), np.float32), ids, bounds), (len(words), len(table))) @ table
    )
    values *= _SCALE / np.maximum(values.std(axis=1, keepdims=True), 1e-12)
    return Vectors(words, values, repository.revision(weights_path))
