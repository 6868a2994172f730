"""One run's rows, and the stages that train on them."""

import dataclasses
import functools
import logging
from dataclasses import dataclass
from typing import Any

import numpy as np
from jaxtyping import Float, Int

from jaxsent import engine
from jaxsent.data import splits
from jaxsent.data.batching import Rows
from jaxsent.data.dataset import Labelled, TrainingData
from jaxsent.encoders.transformer import pretrained, reading
from jaxsent.encoders.transformer.network import classify
from jaxsent.encoders.transformer.pieces import Pieces, width_for
from jaxsent.encoders.transformer.pretrained import Pretrained
from jaxsent.methods import tuning
from jaxsent.methods.domain.adapting import Roles
from jaxsent.methods.domain.baselines.cnn_aux import CnnAuxOptions, select_pivots
from jaxsent.methods.domain.classify.config import ClassifyConfig
from jaxsent.methods.domain.classify.objective import LOSSES, Batch, Classifying
from jaxsent.methods.domain.hatn.pivots import presence
from jaxsent.methods.domain.pools import Pools, spread
from jaxsent.metrics.classification import accuracy_and_loss

log = logging.getLogger(__name__)
SAMPLE_ROWS = 400
"""For the first classifier, the dev curves and the report."""
# A few labelled target rows are repeated, up to this share of a stage's rows and this often.
_FEW_SHARE, _FEW_REPEATS = 0.2, 4


def covering(labels: Int[np.ndarray, " rows"], limit: int) -> Int[np.ndarray, " chosen"]:
    """About `limit` rows, evenly spaced within each class, and at least one of each."""
    groups = (np.flatnonzero(labels == label) for label in np.unique(labels))
    parts = [spread(own, -(-limit * len(own) // len(labels))) for own in groups]
    return np.sort(np.concatenate(parts))


def mean_length(model: Pretrained, texts: list[str], limit: int) -> float:
    """In tokens, from a sample."""
    some = [texts[row] for row in spread(np.arange(len(texts)), SAMPLE_ROWS)]
    return float(model.split(some, limit).lengths.mean()) if some else 0.0


def _affordable(config: ClassifyConfig, model: Pretrained, texts: list[str]) -> int:
    """How many of `texts` the budget allows."""
    if not (texts and config.train.budget):
        return len(texts)
    length = mean_length(model, texts, config.train.max_tokens)
    if (count := max(int(config.train.budget / length), 1)) < len(texts):
        log.info("train.budget allows %s of %s rows.", f"{count:,}", f"{len(texts):,}")
    return min(count, len(texts))


@dataclass(frozen=True, eq=False)
class Course:
    config: ClassifyConfig
    classes: int
    model: Pretrained
    pools: Pools
    """Its `train` ends with the labelled target rows."""
    few: int
    """The number of those."""
    pieces: Pieces
    """The pools' texts, as prediction reads them."""

    @classmethod
    def of(cls, config: ClassifyConfig, data: TrainingData) -> "Course":
        model = pretrained.load(config.model.encoder)
        if (own := config.classify).rounds and (own.word_dropout or own.pivots or own.masked_lm):
            model.check_mask(config.model.encoder)

        def some(part: Labelled, limit: int) -> Labelled:
            rows = covering(part.labels, limit)
            return Labelled([part.texts[row] for row in rows], part.labels[rows])

        train = some(data.train, _affordable(config, model, data.train.texts))
        if few := data.target_labelled:
            few = some(few, _affordable(config, model, few.texts))
            train = Labelled(train.texts + few.texts, np.concatenate([train.labels, few.labels]))
        texts = data.target_unlabelled * bool(config.classify.rounds)
        texts = splits.unseen(texts, few.texts) if few else texts  # Or a guess would rival a label.
        target = [
            texts[n] for n in spread(np.arange(len(texts)), _affordable(config, model, texts))
        ]
        parts: dict[str, Any] = {"train": train, "dev": some(data.dev, SAMPLE_ROWS)}
        parts |= {"source_unlabelled": [], "target_unlabelled": target}
        pools = Pools.of(dataclasses.replace(data, **parts))
        pieces = model.split(pools.texts, max(config.model.max_tokens, config.train.max_tokens))
        return cls(config, len(data.classes), model, pools, len(few.texts) if few else 0, pieces)

    @functools.cached_property
    def short(self) -> Pieces:
        """The same texts, as training reads them."""
        return self.pieces.within(self.config.train.max_tokens)

    @property
    def source(self) -> Int[np.ndarray, " source"]:
        return self.pools.train[: len(self.pools.train) - self.few]

    def features(
        self, weights: Any, rows: Int[np.ndarray, " rows"], short: bool = False
    ) -> Float[np.ndarray, "rows dim"]:
        pieces = self.short if short else self.pieces
        return reading.pooled(self.model.network, weights, pieces, rows)

    def logits(
        self, weights: Any, rows: Int[np.ndarray, " rows"], short: bool = False
    ) -> Float[np.ndarray, "rows classes"]:
        return np.asarray(classify(weights, self.features(weights, rows, short)))

    def first_weights(self) -> dict[str, Any]:
        """The pretrained ones, under a classifier that is fitted to their features.

        A random one would first pull the features about. This also carries over what
        a model that was tuned for sentiment knows, whatever it called its classes.
        """
        from sklearn.linear_model import LogisticRegression

        rows = self.pools.train[covering(self.pools.labels[self.pools.train], SAMPLE_ROWS)]

        def fit() -> list[list[float]]:
            x = self.features(self.model.weights, rows, short=True).astype(float)
            # A penalty in step with the features' spread, which differs a hundredfold by model.
            strength = 10 / max(x.var(axis=0).sum(), 1e-6)
            probe = LogisticRegression(C=strength, max_iter=500, tol=1e-6)
            probe.fit(x - (mean := x.mean(axis=0)), self.pools.labels[rows])
            both = np.vstack([probe.coef_.T, probe.intercept_ - probe.coef_ @ mean])
            return (both * [-0.5, 0.5] if self.classes == 2 else both).tolist()

        both = np.array(engine.hosts.share(fit), np.float32)
        return self.model.weights | {"classifier": {"kernel": both[:-1], "bias": both[-1]}}

    def rows(self, adapt: bool) -> Int[np.ndarray, " rows"]:
        """Those that a stage trains on."""
        rows, target = self.source, self.pools.target
        if adapt:
            count = round(self.config.classify.source_rows * len(target))
            rows = np.concatenate([rows[covering(self.pools.labels[rows], max(count, 1))], target])
        repeats = int(np.clip(_FEW_SHARE * len(rows) / max(self.few, 1), 1, _FEW_REPEATS))
        return np.concatenate([rows, np.tile(self.pools.train[len(self.source) :], repeats)])

    def schedule(self, adapt: bool) -> engine.Schedule:
        return engine.Schedule.of(self.config.train, len(self.rows(adapt)))

    def stage(
        self, name: str, weights: Any, guesses: Float[np.ndarray, "target classes"] | None = None
    ) -> engine.Stage:
        """Train from `weights`. Given `guesses` at the target's labels, adapt to it."""
        options, pools = self.config.classify, self.pools
        pieces, adapt = self.short, guesses is not None
        scales = {
            name: getattr(options, name) for name in LOSSES if adapt and getattr(options, name)
        }
        rows, wanted = self.rows(adapt), np.eye(self.classes)[pools.labels]
        if adapt:
            wanted[pools.target] = guesses
        label, has_pivot = wanted.argmax(axis=1), np.zeros(wanted.shape, np.int32)
        wanted[pools.target] *= options.self_training
        if "pivots" in scales:
            pivots = select_pivots(pools, self.classes, CnnAuxOptions())
            hidden = pools.corpus.among(word for words in pivots for word in words)
            pieces = pieces.hiding(pools.texts, hidden[pools.corpus.tokens])
            has_pivot = presence(pools.corpus, pivots).astype(np.int32)
        width = width_for(int(pieces.lengths[rows].max()))

        def collate(drawn: Rows) -> Batch:
            index, real = rows[drawn.index], drawn.real
            source = index < len(self.source)
            roles = Roles(real & source, real & ~source, label[index], has_pivot[index])
            return Batch(pieces.collate(index, drawn, width), wanted[index], roles)

        def score(whole: Any) -> dict[str, float]:
            logits = self.logits(whole, pools.dev, short=True)
            return accuracy_and_loss(logits, pools.labels[pools.dev])

        settings = {"scales": scales, "word_dropout": options.word_dropout * adapt}
        network = tuning.network(self.config, self.model)
        objective = Classifying(network, self.classes, self.model.splitter.mask or 0)
        given = self.model, weights, pieces.lengths[rows], collate, score, settings
        idle = () if "masked_lm" in scales else ["word_head"]
        return tuning.stage(name, self.config.train, objective, *given, idle)
