"""Choosing pivots: each review votes for the word that a network attends to most."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Sequence

import numpy as np
from jaxtyping import Int

from jaxsent.data import english
from jaxsent.data.text import Corpus
from jaxsent.encoders.han import Documents
from jaxsent.methods.domain.hatn.reader import Attention

OPEN_CLASSES = ("JJ", "RB", "VB")
"""How the tags of adjectives, adverbs and verbs begin."""
Tagger = Callable[[list[str]], list[str]]
"""The Penn tags of a sentence's words."""
Ranking = list[list[tuple[str, int]]]
"""For each class, its words with their votes, most first."""


def load_tagger(key: str) -> Tagger:
    """`key` is the setting that asked for it."""
    nlp = english.pipeline("tagger", key, f"set {key}=false")
    return lambda words: [token.tag_ for token in nlp(english.document(nlp, words))]


def ballots(
    documents: Documents,
    rows: Int[np.ndarray, " rows"],
    attention: Attention,
    tagger: Tagger | None = None,
) -> list[str | None]:
    """The top word of each text's top sentence, or None if it has none or the tagger refuses it."""
    corpus = documents.corpus
    chosen: list[str | None] = []
    for row, words, sentences in zip(rows, *attention, strict=True):
        top = sentences.argmax()
        sentence = [corpus.words[corpus.tokens[t]] for t in documents.words_at(row)[top] if t >= 0]
        position = int(words[top].argmax())
        valid = sentences[top] > 0 and (
            tagger is None or tagger(sentence)[position].startswith(OPEN_CLASSES)
        )
        chosen.append(sentence[position] if valid else None)
    return chosen


def elect(votes: Iterable[tuple[str | None, int]], classes: int, min_votes: int) -> Ranking:
    """Give each word to the class that voted for it most. Ties and function words are dropped."""
    from jaxsent.data.stop_words import can_be_pivot

    tallies: defaultdict[str, Counter[int]] = defaultdict(Counter)
    for word, label in votes:
        if word and can_be_pivot(word):
            tallies[word][int(label)] += 1
    ranking: Ranking = [[] for _ in range(classes)]
    for word, tally in tallies.items():
        (label, count), *others = tally.most_common(2)
        if count >= min_votes and not (others and others[0][1] == count):
            ranking[label].append((word, count))
    return [sorted(words, key=lambda entry: (-entry[1], entry[0])) for words in ranking]


def presence(corpus: Corpus, pivots: Sequence[Sequence[str]]) -> Int[np.ndarray, "texts classes"]:
    """Whether each text has a pivot of each class, even beyond the part that the model reads."""
    class_of = {word: label for label, words in enumerate(pivots) for word in words}
    labels = np.array([class_of.get(word, -1) for word in corpus.words], np.int32)[corpus.tokens]
    found = np.zeros((len(corpus), len(pivots)), np.int8)
    found[corpus.text_of_token()[labels >= 0], labels[labels >= 0]] = 1
    return found
