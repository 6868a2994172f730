"""The fixed parts of evaluation: the paper's TextCNN, a language model and a list of polar words.

They are made from the training text after the rewriter is final, so they cannot steer it.
"""

import dataclasses
import json
from collections.abc import Generator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import flax.linen as nn
import numpy as np
from jaxtyping import Array, Bool, Float, Int, PRNGKeyArray

from jaxsent import engine
from jaxsent.data.dataset import TrainingData
from jaxsent.data.rewriting import words
from jaxsent.methods.base import Saved
from jaxsent.methods.rewrite import descent
from jaxsent.methods.rewrite.batches import Batch, WordsConfig, prepare, training_words
from jaxsent.methods.rewrite.layers import Network, class_terms, pooled_windows, run
from jaxsent.metrics import fluency, rewriting
from jaxsent.metrics.classification import accuracy_and_loss
from jaxsent.nn.losses import Terms
from jaxsent.nn.noise import dropout
from jaxsent.nn.segments import take

_WIDTHS, _FILTERS, _DIM = (3, 4, 5), 100, 300
_WORDS_CONFIG, _MAX_WORDS = WordsConfig(min_count=5, max_vocabulary=50_000), 256
_WORDS, _LEANINGS = "judge_words.json", "polar_words.json"


class TextCnn(Network):
    words: int
    dtype: str = "float32"

    def setup(self) -> None:
        initial = nn.initializers.lecun_normal()
        self.table = self.param("table", nn.initializers.normal(0.1), (self.words, _DIM))
        self.kernels = [self.param(f"width_{w}", initial, (w * _DIM, _FILTERS)) for w in _WIDTHS]
        self.biases = self.param("biases", nn.initializers.zeros, (len(_WIDTHS), _FILTERS))
        self.output = self.param("output", initial, (len(_WIDTHS) * _FILTERS, 2))
        self.bias = self.param("bias", nn.initializers.zeros, (2,))

    def features(self, ids: Int[Array, "length rows"]) -> Float[Array, "rows filters"]:
        return nn.relu(
            pooled_windows(take(self.table, ids), ids > 0, self.kernels, self.biases, self.dtype)
        )


@dataclass(frozen=True)
class Judging:
    network: TextCnn

    @property
    def rounds(self) -> tuple[Mapping[str, Any], ...]:
        return ({"judge": self.network},)

    def terms(
        self, number: int, params: Any, batch: Batch, settings: Any, key: PRNGKeyArray
    ) -> Terms:
        own = self.network.using(params["judge"])
        features = dropout(key, own.features(batch.ids), batch.identity, 0.5)
        return class_terms(features @ own.output + own.bias, batch)

    def logits(self, params: Any, ids: Int[Array, "rows length"]) -> Float[Array, "rows 2"]:
        own = self.network.clone(dtype="float32").using(params["judge"])
        return own.features(ids.T) @ own.output + own.bias


def train(config: Any, data: TrainingData) -> Generator[engine.Stage, engine.Result, Saved]:
    """The paper's settings, for one epoch. The run's config bounds only its steps."""
    vocabulary, sentences, dev = prepare(_WORDS_CONFIG, data, len(data.dev.texts))
    objective = Judging(TextCnn(len(vocabulary), engine.compute_dtype(config.engine)))
    settings = descent.DescentConfig(epochs=1, learning_rate=0.001, rate_floor=1, clip=1)
    shared = {key: getattr(config.train, key) for key in ("steps", "min_steps", "evaluations")}
    settings = dataclasses.replace(settings, **shared)

    def score(params: Any) -> dict[str, float]:
        return accuracy_and_loss(run(objective, "logits", params, dev.ids), dev.labels)

    weights = (yield descent.stage("judge", objective, sentences, settings, score, None)).weights
    leanings = json.dumps(rewriting.leanings(training_words(data), data.train.labels)).encode()
    trigrams = fluency.fit(sentences.ids, len(vocabulary))
    return Saved(
        {**weights, "trigrams": trigrams}, {_WORDS: vocabulary.save(), _LEANINGS: leanings}
    )


class Judge:
    PARTS = "judge", "trigrams"
    """Of a saved rewriter's weights."""

    def __init__(self, saved: Saved) -> None:
        self._weights, self._vocabulary = saved.weights, words.Vocabulary.load(saved.files[_WORDS])
        self.leanings: dict[str, float] = json.loads(saved.files[_LEANINGS])

    def _encode(self, texts: Sequence[str]) -> Int[np.ndarray, "rows length"]:
        found = words.tokenise(texts)
        longest = min(max(map(len, found)), _MAX_WORDS)
        return self._vocabulary.encode(found, max(32, 1 << (longest - 1).bit_length()))

    def classes(self, texts: Sequence[str]) -> Int[np.ndarray, " rows"]:
        objective = Judging(TextCnn(len(self._vocabulary)))
        return run(
            objective, "logits", {"judge": self._weights["judge"]}, self._encode(texts)
        ).argmax(axis=1)

    def perplexity(self, texts: Sequence[str]) -> float:
        return fluency.perplexity(
            self._weights["trigrams"], self._encode(texts), len(self._vocabulary)
        )

    def scores(
        self, gold: Any, outputs: Sequence[str], flipped: Bool[np.ndarray, " rows"] | None = None
    ) -> dict[str, Any]:
        """`flipped` gives another judge's verdicts in place of the TextCNN's."""
        references = getattr(gold, "references", [])
        flipped = self.classes(outputs) != gold.labels if flipped is None else flipped
        found = rewriting.scores(
            gold.texts, outputs, gold.labels, flipped, self.leanings, references
        )
        people = [text for text in references[0] if text.strip()] if references else []
        texts = {"": outputs, "source_": gold.texts} | ({"reference_": people} if people else {})
        return found | {f"{name}perplexity": self.perplexity(own) for name, own in texts.items()}
