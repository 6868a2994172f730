"""Treebank-style words, as the transfer benchmarks have: `ca n't`, and numerals as one word."""

import functools
import itertools
import json
from collections import Counter
from collections.abc import Iterable, Sequence

import numpy as np
import regex
from jaxtyping import Int

from jaxsent.data.text import ranks, sentence_ends

PAD, UNKNOWN, START, END = range(4)
SPECIAL = 4
NUMBER = "_num_"
CLITIC = r"n['’]t\b|['’](?:s|re|ve|ll|d|m)\b"
_ADDRESS = r"""(?:https?://|www\.|[\w.+-]{1,64}@)[^\s<>"]*[\w/] | [\w-]{1,64}\.(?:com|org|net)\b"""
_MARKUP = r"</?\w+\ ?/?> | &\#?\w+;"
_OPAQUE = regex.compile(f"{_ADDRESS} | {_MARKUP}", regex.VERBOSE | regex.IGNORECASE)
_WORD = regex.compile(
    rf"""{_OPAQUE.pattern} | {CLITIC}
    | (?:Mrs?|Ms|Dr|vs)\. | \d+(?:[.,:]\d+)+ | \p{{Han}} | \w+(?=n['’]t\b)
    | [\w--\p{{Han}}]+(?:(?:-|(?!{CLITIC})['’])\w+)* | \.{{2,}} | -{{2,}} | \X(?<=\S)""",
    regex.VERBOSE | regex.VERSION1 | regex.IGNORECASE,
)
_NUMERAL = regex.compile(r"[\d.,:]*\d|num_num")


def is_opaque(word: str) -> bool:
    """Addresses and markup, which are never rewritten."""
    return bool(_OPAQUE.fullmatch(word))


_between_spaces = functools.lru_cache(maxsize=1 << 16)(_WORD.findall)


def written(text: str) -> list[str]:
    # The pattern is slow. Only markup and combining marks let it match across a space.
    if text.isascii() and "<" not in text:
        return [word for part in text.split(" ") for word in _between_spaces(part)]
    return _WORD.findall(text)


def places(text: str) -> list[tuple[int, int]]:
    return [match.span() for match in _WORD.finditer(text)]


def normal(word: str) -> str:
    return NUMBER if _NUMERAL.fullmatch(word) else word.lower().replace("’", "'")


def tokenise(texts: Iterable[str]) -> list[list[str]]:
    found = [written(text) for text in texts]
    forms = {word: normal(word) for word in set(itertools.chain.from_iterable(found))}
    return [[forms[word] for word in own] for own in found]


def sentences(text: str) -> list[tuple[int, int]]:
    """The span of each sentence. Stops with no word between them stay with the one before."""
    # Addresses end no sentence, and markup makes none.
    plain = _OPAQUE.sub(
        lambda m: ("\n" if m[0].lower().startswith("<br") else " ").rjust(len(m[0])), text
    )
    bounds = [0]
    for end in [*sentence_ends(plain), len(text)]:
        if any(map(str.isalnum, plain[bounds[-1] : end])):
            bounds.append(end)
        elif len(bounds) > 1:
            bounds[-1] = max(end, bounds[-1])
    return list(itertools.pairwise(bounds))


class Vocabulary:
    """Ids go by frequency, so that the first n are the commonest."""

    def __init__(self, words: Sequence[str]) -> None:
        self.entries = [*[""] * SPECIAL, *words]
        self._ids = {word: number for number, word in enumerate(words, start=SPECIAL)}

    @classmethod
    def of(cls, texts: Sequence[Sequence[str]], min_count: int, limit: int) -> "Vocabulary":
        counts = Counter(itertools.chain.from_iterable(texts))
        # With few sentences, hardly a word would have `min_count` uses.
        least = min(min_count, 1 + len(texts) // 2000)
        return cls([word for word, count in counts.most_common(limit) if count >= least])

    @classmethod
    def load(cls, data: bytes) -> "Vocabulary":
        return cls(json.loads(data))

    def save(self) -> bytes:
        return json.dumps(self.entries[SPECIAL:]).encode()

    def __len__(self) -> int:
        return len(self.entries)

    def __contains__(self, word: str) -> bool:
        return word in self._ids

    def encode(self, texts: Sequence[Sequence[str]], width: int) -> Int[np.ndarray, "texts width"]:
        """The first `width` words of each text, padded with zeros."""
        lengths = np.array([min(len(own), width) for own in texts], int)
        ids = np.zeros((len(texts), width), np.int32)
        flat = [self._ids.get(word, UNKNOWN) for own in texts for word in own[:width]]
        ids[np.arange(len(texts)).repeat(lengths), ranks(lengths)] = flat
        return ids
