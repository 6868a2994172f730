import itertools

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from jaxsent.data import tokenizers
from jaxsent.data.text import offsets, split
from tests.helpers import reviews

TEXTS = st.lists(st.text() | st.text("abI İß.!?'\n3,<br>&;好👍"), max_size=5)


def sentences(corpus, row=0):
    start, stop = corpus.text_starts[row : row + 2]
    bounds = [bound for bound in corpus.sentence_starts if start <= bound <= stop]
    return [
        " ".join(corpus.words[token] for token in corpus.tokens[a:b])
        for a, b in itertools.pairwise(bounds)
    ]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("Not at all!Are you sure?No.", ["not at all !", "are you sure ?", "no"]),
        ("Mr. Lee paid $3.50...too much", ["mr lee paid 3.50", "too much"]),
        ("I DON’T like it!!!", ["i don't like it !"]),
        ("a &quot;fine&quot; pan<br />Buy", ["a fine pan", "buy"]),
        ("Title\r\nBody", ["title", "body"]),
        ("很好！cafe\u0301 👍", ["很 好 !", "café 👍"]),
        ("ส่งช้ามาก", ["ส่งช้ามาก"]),
        (" ... ", []),
    ],
)
def test_splitting(text, expected):
    assert sentences(split([text])) == expected


@given(TEXTS)
def test_a_text_splits_the_same_in_any_company(texts):
    together = split(texts)
    assert len(together) == len(texts)
    assert (np.diff(together.sentence_starts) > 0).all()
    for row, text in enumerate(texts):
        assert sentences(together, row) == sentences(split([text]))


@given(TEXTS)
def test_offsets_point_at_the_words(texts):
    for text in texts:
        corpus = split([text])
        words = [[corpus.words[token]] for token in corpus.tokens]
        assert [split([text[a:b]]).words for a, b in offsets(text)] == words


def test_subwords_spell_words_and_survive_saving():
    corpus = split(reviews()[0])
    subwords = tokenizers.Subwords.train(dict(zip(corpus.words, corpus.counts(), strict=True)), 500)
    words = ["great", "greatness", "vkp", "ส่ง"]
    pieces = tokenizers.load(subwords.files()).encode(words)
    spelled = [
        "".join(subwords.entries[piece] for piece in pieces.ids[a:b])
        for a, b in itertools.pairwise(pieces.bounds)
    ]
    assert spelled[:3] == words[:3]
    assert np.diff(pieces.bounds)[0] == 1
    assert pieces.known.tolist() == [True, True, False, False]
