"""Texts as bags of words and word pairs."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array

from jaxsent.data.text import Corpus


class Bags(NamedTuple):
    terms: list[str]
    counts: csr_array
    """[texts, terms]"""

    def over(self, terms: Sequence[str]) -> csr_array:
        """The counts of `terms`, whether or not they occur."""
        column = {term: number for number, term in enumerate(terms)}
        found = np.array([column.get(term, -1) for term in self.terms], int)
        own = np.flatnonzero(found >= 0)
        return self.counts @ _count(own, found[own], (len(self.terms), len(terms)))


def _count(rows: np.ndarray, columns: np.ndarray, shape: tuple[int, int]) -> csr_array:
    # scikit-learn's solvers want 32-bit indices.
    place = rows.astype(np.int32), columns.astype(np.int32)
    return csr_array((np.ones(len(rows), np.float32), place), shape)


def bags(corpus: Corpus, pairs: bool = True) -> Bags:
    """Count each text's words and, within a sentence, each pair of neighbours."""
    words, text = corpus.words, corpus.text_of_token()
    second = np.flatnonzero(~np.isin(np.arange(len(text)), corpus.sentence_starts) & pairs)
    codes = corpus.tokens[second - 1].astype(np.int64) * len(words) + corpus.tokens[second]
    distinct, pair = np.unique(codes, return_inverse=True)
    terms = [
        f"{words[code // len(words)]} {words[code % len(words)]}" for code in distinct.tolist()
    ]
    rows = np.concatenate([text, text[second]])
    columns = np.concatenate([corpus.tokens, len(words) + pair])
    return Bags(words + terms, _count(rows, columns, (len(corpus), len(words) + len(terms))))
