"""GloVe text, word2vec text and binary, and fastText .vec files, plain or compressed."""

import bz2
import gzip
import itertools
import lzma
import re
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np

from jaxsent.data.vectors.table import Vectors
from jaxsent.errors import UserError

_OPENERS: dict[str, Callable[..., Any]] = {".gz": gzip.open, ".xz": lzma.open, ".bz2": bz2.open}
_FASTTEXT_MODEL = (793712314).to_bytes(4, "little")
_HEADER = re.compile(rb"(\d+) (\d+)\s*")


def named(path: Path) -> bool:
    """Whether the name is that of a vector file rather than of a Hub model."""
    return path.suffix in {".txt", ".vec", ".bin", ".zip", *_OPENERS}


def read(path: Path, words: Sequence[str], extra: int) -> Vectors:
    """Keep `words` and the file's first `extra` words, since these formats list by frequency.

    A word takes its lower-case entry, or else the first one in another case.
    """
    wanted = set(words)
    found: dict[str, np.ndarray] = {}
    try:
        with _OPENERS.get(path.suffix, open)(path, "rb") as file:
            for rank, (entry, parse) in enumerate(_entries(file, ".bin" in path.suffixes)):
                spelling = entry.decode(errors="replace")
                word = spelling.lower()
                keep = word in wanted or (rank < extra and word.isalpha())
                if keep and (word == spelling or word not in found):
                    found[word] = parse()
    except (ValueError, OSError, EOFError, lzma.LZMAError) as error:
        raise UserError(f"model.vectors: cannot read {path} as word vectors: {error}.") from None
    return Vectors(list(found), np.array(list(found.values()), np.float32))


def _entries(file: BinaryIO, binary: bool) -> Iterator[tuple[bytes, Callable[[], np.ndarray]]]:
    """Each word with a parser of its vector. Most are skipped, and parsing is the slow part."""
    first = file.readline(1 << 20).removeprefix(b"\xef\xbb\xbf")
    if first.startswith(_FASTTEXT_MODEL):
        raise ValueError("it is a fastText model; give the .vec file that comes with it")
    if first.startswith(b"PK\x03\x04"):
        raise ValueError("it is a zip archive; unzip it and give the file inside")
    header = _HEADER.fullmatch(first)
    width = int(header[2]) if header else len(first.split()) - 1
    if width < 1 or (binary and not header):
        raise ValueError("its first line is neither a vector nor 'COUNT WIDTH'")
    if binary and header:
        for number in range(1, int(header[1]) + 1):
            word = b"".join(itertools.takewhile(b" ".__ne__, iter(lambda: file.read(1), b"")))
            data = file.read(4 * width)
            if len(data) < 4 * width:
                raise ValueError(f"it is cut off at entry {number}")
            yield word.strip(), lambda data=data: np.frombuffer(data, "<f4")  # type: ignore[misc]
        return
    for number, line in enumerate(itertools.chain([b"" if header else first], file), start=1):
        word, _, rest = line.rstrip().partition(b" ")
        spaces = rest.count(b" ") + 1
        if word and spaces < width:
            raise ValueError(f"line {number} has fewer than {width} numbers")
        if word and spaces == width:  # More means a phrase, and GloVe 840B has a few.
            yield word, lambda rest=rest: np.array(rest.split(), np.float32)  # type: ignore[misc]
