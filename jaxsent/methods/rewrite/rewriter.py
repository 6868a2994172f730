"""From whole texts to rewritten ones, for any method that rewrites short lists of words."""

import dataclasses
import difflib
import itertools
from collections.abc import Callable, Generator, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from jaxtyping import Int

from jaxsent import engine
from jaxsent.data.dataset import TrainingData
from jaxsent.data.rewriting import words
from jaxsent.data.rewriting.restoring import restore
from jaxsent.errors import UserError
from jaxsent.methods.base import Saved, Trained
from jaxsent.methods.rewrite import judge
from jaxsent.methods.rewrite.batches import Sentences, WordsConfig
from jaxsent.methods.rewrite.layers import run
from jaxsent.report import sections as parts

_WORDS, _EXAMPLES = "words.json", 24


class Draft(NamedTuple):
    """One sentence's rewrite. A word that the decoder lacks is "" in `source` and `output`."""

    source: list[str]
    kept: Sequence[bool]
    output: list[str]
    unknown: int = 0
    """How many of the source's words the method has never seen."""


Drafter = Callable[[list[list[str]], Int[np.ndarray, " rows"]], list[Draft]]
"""Takes sentences, and the class wanted for each."""


class Rewrite(NamedTuple):
    text: str
    masked: list[tuple[int, int]]
    """The spans of the source that were masked."""
    unknown: bool


@dataclass(frozen=True)
class Rewriter:
    draft: Drafter
    length: int
    """The most words in one draft."""
    judge: judge.Judge

    def at(self, strength: float) -> "Rewriter":
        if not hasattr(self.draft, "at"):
            raise UserError("This model has only one strength. One of the config rewrite has any.")
        if not 0 < strength <= 100:
            raise UserError(f"A strength is above 0 and at most 100, not {strength}.")
        return dataclasses.replace(self, draft=self.draft.at(strength))

    def _pieces(self, text: str) -> list[tuple[int, int]]:
        """Sentences. One that is too long is cut after its last comma that fits, or else evenly."""
        pieces = []
        for start, end in words.sentences(text):
            spans = [(start + a, start + b) for a, b in words.places(text[start:end])]
            first = 0
            while (left := len(spans) - first) > 0:
                stop = first + -(-left // -(-left // self.length))
                marks = range(first + 3, first + self.length) if left > self.length else ()
                stop = max(
                    (n + 1 for n in marks if text[spans[n][0]] in ",;:" and n + 2 < len(spans)),
                    default=stop,
                )
                # A cut between words with no space, as in "wasn't", would glue their rewrites.
                spaced = (
                    n
                    for n in range(stop, first, -1)
                    if n == len(spans) or spans[n][0] > spans[n - 1][1]
                )
                stop = next(spaced, stop)
                pieces.append((spans[first][0], spans[stop - 1][1]))
                first = stop
        return pieces

    def __call__(self, texts: Sequence[str], wanted: Int[np.ndarray, " rows"]) -> list[Rewrite]:
        cuts = [self._pieces(text) for text in texts]
        sources = words.tokenise(t[a:b] for t, own in zip(texts, cuts, strict=True) for a, b in own)
        drafts = iter(self.draft(sources, wanted.repeat([*map(len, cuts)])) if sources else ())
        rewrites = []
        for text, own in zip(texts, cuts, strict=True):
            written, masked, done, unknown, count = [], [], 0, 0, 0
            for (start, end), draft in zip(own, itertools.islice(drafts, len(own)), strict=True):
                written += [text[done:start], restore(text[start:end], *draft[:3])]
                spans = zip(words.places(text[start:end]), draft.kept, strict=True)
                masked += [(start + a, start + b) for (a, b), kept in spans if not kept]
                done, unknown = end, unknown + draft.unknown
                count += sum(word[0].isalnum() for word in words.written(text[start:end]))
            rewrites.append(Rewrite("".join(written) + text[done:], masked, 2 * unknown > count))
        return rewrites


def saved(params: dict[str, Any], vocabulary: words.Vocabulary, sentences: Sentences) -> Saved:
    return Saved(
        params | {"length": np.array([sentences.ids.shape[1]])}, {_WORDS: vocabulary.save()}
    )


def decoding(
    saved: Saved, config: WordsConfig, build: Callable[[int], Any], params: Any
) -> Rewriter:
    """For a vocabulary's size, `build` gives an object with `rewrite(params, ids, wanted)`.

    That returns the words that were kept and the decoded ids, with rows first. It is given one
    wanted class at a time.
    """
    vocabulary, length = words.Vocabulary.load(saved.files[_WORDS]), int(saved.weights["length"][0])
    networks, outputs = build(len(vocabulary)), config.outputs(len(vocabulary))
    entries = vocabulary.entries[:outputs] + [""] * (len(vocabulary) - outputs)

    def draft(texts: list[list[str]], wanted: np.ndarray) -> list[Draft]:
        sides = {
            side: iter(turn([*itertools.compress(texts, wanted == side)], wanted[wanted == side]))
            for side in set(wanted.tolist())
        }
        return [next(sides[side]) for side in wanted.tolist()]

    def turn(texts: list[list[str]], wanted: np.ndarray) -> list[Draft]:
        ids = vocabulary.encode(texts, length)
        rows = (array.tolist() for array in (ids, *run(networks, "rewrite", params, ids, wanted)))
        return [
            Draft(
                [entries[word] for word in source if word],
                kept[: length - source.count(0)],
                [entries[word] for word in output if word],
                source.count(words.UNKNOWN),
            )
            for source, kept, output in zip(*rows, strict=True)
        ]

    return Rewriter(draft, length, judge.Judge(saved))


def finish(
    config: Any,
    data: TrainingData,
    saved: Saved,
    load: Callable[[Any, Saved], Rewriter],
    summary: dict[str, Any],
) -> Generator[engine.Stage, engine.Result, Trained]:
    """Add the judge to a finished rewriter."""
    judged = yield from judge.train(config, data)
    whole = Saved(saved.weights | judged.weights, saved.files | judged.files)
    return Trained(whole, summary, sections=lambda test: _sections(load(config, whole), data, test))


def _sections(rewriter: Rewriter, data: TrainingData, test: Any) -> list[dict[str, Any]]:
    gold = test or data.dev
    rows = np.unique(np.linspace(0, len(gold.texts) - 1, _EXAMPLES).astype(int))
    texts, wanted = [gold.texts[row][:2000] for row in rows], 1 - gold.labels[rows]
    rewrites = rewriter(texts, wanted)
    verdicts, entries = rewriter.judge.classes([own.text for own in rewrites]), []
    for text, rewrite, label, verdict in zip(texts, rewrites, wanted, verdicts, strict=True):
        before, after = words.written(text), words.written(rewrite.text)
        masked = [span in rewrite.masked for span in words.places(text)]
        changes = []
        for tag, a, b, c, d in difflib.SequenceMatcher(None, before, after, False).get_opcodes():
            changes += [
                parts.Change(before[n], "same" if tag == "equal" else "gone", masked[n])
                for n in range(a, b)
            ]
            changes += [parts.Change(word, "new", False) for word in after[c:d] if tag != "equal"]
        entries.append(parts.Diff(str(data.classes[label]), str(data.classes[verdict]), changes))
    caption = "Struck-out words are gone, green ones are new, and boxed ones were masked."
    return [parts.diffs("Rewrites", caption, entries)]
