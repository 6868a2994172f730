"""From a decoder's words back to text, with the source's names, numbers, case and punctuation."""

import difflib
import itertools
from collections.abc import Sequence

import regex

from jaxsent.data.rewriting.words import CLITIC, NUMBER, is_opaque, normal, places

_ATTACHED = regex.compile(rf"{CLITIC}|[.,;:!?%)\]…]+", regex.IGNORECASE)
STEMS = {"ca": "can", "wo": "will", "sha": "shall"}
Piece = int | str
"""The position of a word of the source, or a new word."""


def _is_word(token: str) -> bool:
    return any(map(str.isalnum, token)) and not is_opaque(token)


def _negates(following: Sequence[str]) -> bool:
    return [*map(normal, following)] == ["n't"]


def _protected(source: list[str], keys: Sequence[str], kept: Sequence[bool]) -> list[bool]:
    """Names always stay. So do numbers, marks and words that the decoder lacks, unless masked."""
    later = [word for word in source[1:] if _is_word(word)]
    titled = 2 * sum(word[0].isupper() for word in later) > len(later) + 2

    shouted = all(word.isupper() for word in later)

    def name(position: int, word: str) -> bool:
        """A masked word with a capital is a name only if it is rare, and not just a first word."""
        marked = position > 0 and not (word.isupper() or titled)
        rare = not keys[position] and (marked or word.isupper() > shouted)
        capital = word[0].isupper() and (rare or (marked and kept[position]))
        return capital or is_opaque(word) or any(map(str.isdigit, word))

    return [
        name(n, word) or (kept[n] and (keys[n] in ("", NUMBER) or not _is_word(word)))
        for n, word in enumerate(source)
    ]


def _merge(old: range, new: Sequence[str], protected: Sequence[bool]) -> list[Piece]:
    """`new` in the place of `old`, around the words that must stay."""
    if len(old) == len(new):
        pairs = zip(old, new, strict=True)
        return [n if protected[n] or word in ("", NUMBER) else word for n, word in pairs]
    gap = next((n for n in old if not protected[n]), old.stop)
    stays = [n for n in old if protected[n]]
    words = [word for word in new if word not in ("", NUMBER) and (_is_word(word) or not stays)]
    # Where only protected words were, the decoder's are its guesses at them.
    words = words[len(old) :] if gap == old.stop else words
    return [*(n for n in stays if n < gap), *words, *(n for n in stays if n >= gap)]


def restore(text: str, keys: Sequence[str], kept: Sequence[bool], output: Sequence[str]) -> str:
    """`keys` are the words of `text` as the decoder writes them, with "" for one that it lacks."""
    spans = places(text)
    source = [text[start:end] for start, end in spans]
    body, output = len(source), list(output)
    while body and not _is_word(source[body - 1]):
        body -= 1
    while output and output[-1] and not _is_word(output[-1]):
        output.pop()
    if not (body and output):
        return text
    protected, pieces = _protected(source, keys, kept), list[Piece]()
    for tag, a, b, c, d in difflib.SequenceMatcher(None, keys[:body], output, False).get_opcodes():
        pieces += range(a, b) if tag == "equal" else _merge(range(a, b), output[c:d], protected)
    pieces += range(body, len(source))
    return text[: spans[0][0]] + _join(text, spans, keys, pieces) + text[spans[-1][1] :]


def _join(text: str, spans: list[tuple[int, int]], keys: Sequence[str], pieces: list[Piece]) -> str:
    source = [text[start:end] for start, end in spans]
    gaps = ["", *(text[a[1] : b[0]] for a, b in itertools.pairwise(spans))]
    tokenised = text.islower() and all(gaps[1:]) and not _is_word(source[-1])
    words = [source[piece] if isinstance(piece, int) else piece for piece in pieces]
    result = ""
    for n, (piece, word) in enumerate(zip(pieces, words, strict=True)):
        previous = pieces[n - 1] if n else None
        stem = isinstance(piece, str) or _negates(source[piece + 1 : piece + 2])
        if stem and not tokenised and not _negates(words[n + 1 : n + 2]):
            word = word[:1] + STEMS.get(word.lower(), word)[1:]
        if isinstance(piece, str) and (text.isupper() or (word == "i" and not text.islower())):
            word = word.upper()
        elif n == 0 and source[0][0].isupper():
            word = word[0].upper() + word[1:]
        elif piece == 0 and n and word.istitle() and keys[0] not in ("", "i"):
            word = word.lower()
        # A word takes the gap before it if it follows what it followed, or what replaced that.
        place = (
            piece if isinstance(piece, int) else previous + 1 if isinstance(previous, int) else 0
        )
        follows = previous == place - 1 and place < len(source)
        replaces = (
            follows and isinstance(piece, str) and place not in pieces and _is_word(source[place])
        )
        if isinstance(piece, int) and piece > 0 and (follows or not _is_word(word)):
            gap = gaps[piece]
        elif not tokenised and _ATTACHED.fullmatch(word):
            gap = ""
        else:
            gap = gaps[place] if replaces and not _is_word(source[place - 1]) else " "
        result += (gap if n else "") + word
    return result
