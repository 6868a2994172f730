"""Features of bags of terms: presence, TF-IDF, SFA and mSDA. Labels play no part in any."""

import json
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
from jaxtyping import Float
from scipy import linalg, sparse

from jaxsent.config import setting
from jaxsent.data.sharing import shared
from jaxsent.data.text import split
from jaxsent.encoders.bag import bags
from jaxsent.encoders.tokens import reading_notes
from jaxsent.errors import UserError
from jaxsent.methods.base import Saved
from jaxsent.methods.domain.pools import Pools, spread

_TERMS = "terms.json"
_ROWS_AT_ONCE, _MAX_MSDA_ROWS, _MAX_MSDA_TERMS = 2000, 30_000, 10_000


@dataclass(frozen=True)
class FeaturesConfig:
    kind: Literal["presence", "tfidf", "sfa", "msda"] = setting(
        "presence", "Which terms occur, their TF-IDF, or presence with SFA's or mSDA's features."
    )
    terms: int = setting(5000, "The most words and word pairs to keep, commonest first.", least=1)
    min_count: int = setting(2, "The texts that a term must occur in.", least=1)
    independent: int = setting(500, "SFA: the terms taken as independent of the domain.", least=1)
    clusters: int = setting(100, "SFA: the singular vectors to keep.", least=1)
    gamma: float = setting(0.6, "SFA: the weight of the aligned features.", least=0)
    layers: int = setting(5, "mSDA: the layers to stack.", least=1)
    corruption: float = setting(0.5, "mSDA: the chance of dropping an input.", least=0, below=1)


@dataclass(frozen=True)
class Features:
    terms: list[str]
    arrays: dict[str, np.ndarray]
    """What was fitted: "idf", "projection", or mSDA's "layers"."""

    def __call__(self, counts: sparse.csr_array) -> Any:
        """A row of features for each row of counts; sparse but for mSDA's."""
        if "idf" in self.arrays:
            from sklearn.preprocessing import normalize

            damped = counts.copy()
            damped.data = 1 + np.log(damped.data)
            return normalize(damped @ sparse.diags_array(self.arrays["idf"]))
        present = counts.sign()
        if "projection" in self.arrays:
            aligned = sparse.csr_array(present @ self.arrays["projection"])
            return sparse.hstack([present, aligned], "csr")
        if "layers" not in self.arrays:
            return present
        stacked = np.empty(
            (present.shape[0], len(self.arrays["layers"]) + 1, len(self.terms)), "f4"
        )
        stacked[:, 0] = present.toarray()
        for depth, layer in enumerate(self.arrays["layers"]):
            stacked[:, depth + 1] = _denoise(stacked[:, depth] if depth else present, layer)
        return stacked.reshape(len(stacked), -1)

    def saved(self, network: dict[str, Any]) -> Saved:
        return Saved({"network": network, **self.arrays}, {_TERMS: json.dumps(self.terms).encode()})

    @classmethod
    def load(cls, saved: Saved) -> "Features":
        arrays = {name: array for name, array in saved.weights.items() if name != "network"}
        return cls(json.loads(saved.files[_TERMS]), arrays)

    def classify(self, texts: Sequence[str], logits: Any) -> tuple[np.ndarray, list[str]]:
        """`logits` of the texts' features, and each text's note."""
        corpus = split(texts)
        counts = bags(corpus).over(self.terms)
        parts = range(0, len(texts), _ROWS_AT_ONCE)
        found = np.concatenate([logits(self(counts[s : s + _ROWS_AT_ONCE])) for s in parts])
        return found, reading_notes(corpus, corpus.among(self.terms), np.zeros(len(texts), bool))


@shared
def fit(pools: Pools, config: FeaturesConfig) -> tuple[Features, sparse.csr_array]:
    """The features, and the counts of their terms in every text of `pools`."""
    found = bags(pools.corpus)
    # TF-IDF is the baseline that never sees the target.
    seen = found.counts[pools.train] if config.kind == "tfidf" else found.counts
    frequency = seen.sign().sum(axis=0)
    kept = np.argsort(-frequency, kind="stable")[: config.terms]
    kept = kept[frequency[kept] >= config.min_count]
    if not len(kept):
        raise UserError(
            f"No word occurs in features.min_count={config.min_count} texts. "
            "Lower it, or name the text column with data.text."
        )
    counts, arrays = found.counts[:, kept], {}
    if config.kind == "tfidf":
        arrays["idf"] = 1 + np.log((1 + seen.shape[0]) / (1 + frequency[kept]))
    elif config.kind == "sfa" and pools.can_adapt():
        arrays["projection"] = sfa(
            config, *(counts[r].sign() for r in (pools.source, pools.target))
        )
    elif config.kind == "msda":
        if len(kept) > _MAX_MSDA_TERMS:
            raise UserError(f"mSDA takes at most {_MAX_MSDA_TERMS:,} terms. Lower features.terms.")
        rows = spread(np.arange(counts.shape[0]), _MAX_MSDA_ROWS)
        arrays["layers"] = msda(counts[rows].sign().toarray(), config.layers, config.corruption)
    return Features([found.terms[term] for term in kept], arrays), counts


def sfa(
    config: FeaturesConfig, source: sparse.csr_array, target: sparse.csr_array
) -> Float[np.ndarray, "terms clusters"]:
    """Spectral feature alignment (Pan et al., 2010), from each domain's presence of terms.

    Terms that belong to one domain are clustered by the shared terms that they occur with.
    """
    from scipy.special import rel_entr
    from sklearn.utils.extmath import randomized_svd

    both = sparse.vstack([source, target], "csr")
    present = np.stack([source.sum(axis=0), target.sum(axis=0)]).astype(float)
    sizes = np.array([[source.shape[0]], [target.shape[0]]])
    joint = np.stack([present, sizes - present]) / sizes.sum()
    expected = joint.sum(axis=0, keepdims=True) * joint.sum(axis=1, keepdims=True)
    information = rel_entr(joint, expected).sum(axis=(0, 1))
    # Rare terms have little information about anything, so only frequent ones may compete.
    frequent = np.argsort(-present.min(axis=0), kind="stable")[: 4 * config.independent]
    count = min(config.independent, both.shape[1] // 2)
    independent = frequent[np.argsort(information[frequent], kind="stable")[:count]]
    specific = np.setdiff1d(np.arange(both.shape[1]), independent)

    together = (both[:, specific].T @ both[:, independent]).toarray()
    for axis, total in ((1, together.sum(axis=1)), (0, together.sum(axis=0))):
        together /= np.expand_dims(np.sqrt(np.maximum(total, 1)), axis)
    projection = np.zeros((both.shape[1], min(config.clusters, count)), np.float32)
    if count:
        projection[specific] = randomized_svd(together, projection.shape[1], random_state=0)[0]
    # Singular vectors have tiny entries. Gamma weighs the new features at the old ones' length.
    length = np.linalg.norm(both @ projection) / np.sqrt(both.sum())
    return projection * np.float32(config.gamma / max(length, 1e-12))


def _denoise(x: Any, layer: np.ndarray) -> np.ndarray:
    return np.tanh(x @ layer[:-1] + layer[-1])


def msda(
    x: Float[np.ndarray, "rows terms"], layers: int, corruption: float
) -> Float[np.ndarray, "layers terms_plus_one terms"]:
    """Marginalised stacked denoising autoencoders (Chen et al., 2012), each in closed form."""
    terms = x.shape[1]
    survival = np.append(np.full(terms, 1 - corruption), 1)
    stack = np.empty((layers, terms + 1, terms), np.float32)
    for depth in range(layers):
        x = _denoise(x, stack[depth - 1]) if depth else x
        extended = np.hstack([x, np.ones((len(x), 1), x.dtype)])
        crossed = (extended.T @ extended) * survival[:, None]
        corrupted = crossed * survival
        np.fill_diagonal(corrupted, crossed.diagonal() + np.append(np.full(terms, 1e-5), 0))
        # Corruption adds to the diagonal, which conditions the system well enough for float32.
        system = corrupted.astype(np.float32), crossed[:, :-1].astype(np.float32)
        stack[depth] = linalg.lu_solve(linalg.lu_factor(system[0]), system[1])
    return stack
