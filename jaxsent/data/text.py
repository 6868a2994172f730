"""The word and sentence splitter that every word-level model shares."""

import functools
import itertools
import unicodedata
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np
import regex
from jaxtyping import Bool, Int

_STOPS = ".!?…。！？\n"
_TOKEN = regex.compile(
    rf"""
    (?:Mrs?|Ms|Dr|vs)\.              # the full stop of a title ends no sentence
    | \d+(?:[.,]\d+)+                # nor does a decimal point
    | \p{{Han}}                      # written without spaces, so one word a character
    | [\w--\p{{Han}}]+(?:['’]\w+)*
    | [{regex.escape(_STOPS)}]+      # needs no space after it, which splits "all!Are"
    | &\#?\w+; | <br\ ?/?>           # markup left in scraped reviews
    | \p{{So}}                       # emoji
    """,
    regex.VERBOSE | regex.VERSION1,
)
# A target can end at a comma or before a possessive, so models of spans read those too.
_TOKEN_OR_MARK = regex.compile(
    r"[\w--\p{Han}]++(?=['’][sS]\b) | (?<=\w)['’][sS]\b |" + _TOKEN.pattern + r"| [\p{P}\p{S}]",
    _TOKEN.flags,
)
_CLOSERS = regex.compile(r"""[\p{Pe}\p{Pf}]*(?:["']+(?!\w))?""")


@functools.lru_cache(maxsize=1 << 16)  # A streamed corpus is split a few texts at a time.
def _read(token: str, marks: bool) -> tuple[str, bool]:
    """The word that a token stands for ("" for none), and whether it ends a sentence."""
    if token[0] in _STOPS:
        stops = unicodedata.normalize("NFKC", token)
        plain = "." if marks and stops.strip() else ""
        return "!" if "!" in stops else "?" if "?" in stops else plain, True
    if token[0] in "&<" and len(token) > 1:
        return "", token[0] == "<"
    return unicodedata.normalize("NFC", token).lower().replace("’", "'").rstrip("."), False


@dataclass(frozen=True, eq=False)
class Corpus:
    """Texts split into sentences of lower-case words, stored flat."""

    words: list[str]
    """The distinct words, in order of first use."""
    tokens: Int[np.ndarray, " tokens"]
    """Each running word, as an index into `words`."""
    sentence_starts: Int[np.ndarray, " sentences_plus_one"]
    """Sentence i is `tokens[sentence_starts[i]:sentence_starts[i + 1]]`, and is never empty."""
    text_starts: Int[np.ndarray, " texts_plus_one"]
    """The same bounds for each text."""
    capital: Bool[np.ndarray, " tokens"]
    """Whether each running word began with a capital."""

    def __len__(self) -> int:
        return len(self.text_starts) - 1

    def text_of_token(self) -> Int[np.ndarray, " tokens"]:
        return np.repeat(np.arange(len(self)), np.diff(self.text_starts))

    def among(self, words: Iterable[str]) -> Bool[np.ndarray, " words"]:
        chosen = set(words)
        return np.array([word in chosen for word in self.words], bool)

    def counts(self, rows: Int[np.ndarray, " rows"] | None = None) -> Int[np.ndarray, " words"]:
        """How often each word occurs in the given texts, by default all of them."""
        chosen = self.tokens if rows is None else self.tokens[spans(self.text_starts, rows)]
        return np.bincount(chosen, minlength=len(self.words))


def split(texts: Sequence[str], marks: bool = False) -> Corpus:
    """Split texts. With `marks`, all punctuation counts as words.

    Python touches each distinct token once, and NumPy does the rest.
    """
    pattern = _TOKEN_OR_MARK if marks else _TOKEN
    spellings: defaultdict[str, int] = defaultdict(itertools.count().__next__)
    # Otherwise it lets go of the interpreter at every word, and threads spend their time swapping.
    find = functools.partial(pattern.findall, concurrent=False)
    found = [list(map(spellings.__getitem__, find(text))) for text in texts]
    bounds = starts(np.fromiter(map(len, found), int, len(found)))
    raw = np.fromiter(itertools.chain.from_iterable(found), np.int32, bounds[-1])

    words: defaultdict[str, int] = defaultdict(itertools.count().__next__)
    readings = [_read(spelling, marks) for spelling in spellings]
    tokens = np.array([words[word] if word else -1 for word, _ in readings], np.int32)[raw]
    opens = np.zeros(len(raw) + 1, bool)
    opens[1:] = np.array([ends for _, ends in readings], bool)[raw]
    opens[bounds] = True

    kept = starts(tokens >= 0)
    capital = np.array([spelling[0].isupper() for spelling in spellings], bool)[raw[tokens >= 0]]
    return Corpus(list(words), tokens[tokens >= 0], np.unique(kept[opens]), kept[bounds], capital)


def of_words(texts: Sequence[Sequence[str]]) -> Corpus:
    """Texts that have been split already, each as one sentence."""
    words: defaultdict[str, int] = defaultdict(itertools.count().__next__)
    tokens = np.array([words[word] for own in texts for word in own], np.int32)
    bounds = starts(np.fromiter(map(len, texts), int, len(texts)))
    return Corpus(list(words), tokens, np.unique(bounds), bounds, np.zeros(len(tokens), bool))


def offsets(text: str, marks: bool = False) -> list[tuple[int, int]]:
    """The character span of each word that `split` finds in `text`."""
    found = (_TOKEN_OR_MARK if marks else _TOKEN).finditer(text)
    return [m.span() for m in found if m[0].isalnum() or _read(m[0], marks)[0]]


def sentence_ends(text: str) -> list[int]:
    """The position after each run of stops, with any closing quotes and brackets."""
    stops = (m for m in _TOKEN.finditer(text) if not m[0].isalnum() and _read(m[0], False)[1])
    return [_CLOSERS.match(text, stop.end()).end() for stop in stops]  # type: ignore[union-attr]


def starts(lengths: np.ndarray) -> Int[np.ndarray, " bounds"]:
    """Bounds of consecutive runs with these lengths: [2, 3] gives [0, 2, 5]."""
    return np.concatenate([[0], np.cumsum(lengths, dtype=np.int64)])


def portions(sizes: Sequence[int], limit: int) -> list[range]:
    """Consecutive items whose sizes add up to about `limit`."""
    firsts = np.flatnonzero(np.diff(starts(np.array(sizes))[:-1] // limit, prepend=-1)).tolist()
    return [range(*pair) for pair in itertools.pairwise([*firsts, len(sizes)])]


def ranks(lengths: Int[np.ndarray, " runs"]) -> Int[np.ndarray, " items"]:
    """Each item's position in its run: [2, 3] gives [0, 1, 0, 1, 2]."""
    bounds = starts(lengths)
    return np.arange(bounds[-1]) - np.repeat(bounds[:-1], lengths)


def spans(
    bounds: Int[np.ndarray, " bounds"], rows: Int[np.ndarray, " rows"]
) -> Int[np.ndarray, " items"]:
    """The indices of the items of the chosen runs, concatenated."""
    lengths = bounds[rows + 1] - bounds[rows]
    return np.repeat(bounds[rows], lengths) + ranks(lengths)
