"""A classifier with scikit-learn's interface."""

from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any, Self

import numpy as np
from jaxtyping import Float
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils.validation import check_is_fitted

from jaxsent.api import training
from jaxsent.api.classifying import ClassifierModel
from jaxsent.api.tasks import of
from jaxsent.data import examples, labels
from jaxsent.errors import UserError


class SentimentClassifier(ClassifierMixin, BaseEstimator):
    """For `cross_val_score`, pipelines and searches. The arguments are those of `jaxsent.fit`.

    `X` is one column of texts. After `fit`, `model_` is the `Model`.
    """

    def __init__(
        self,
        config: str | Path = "hatn",
        overrides: Mapping[str, Any] | None = None,
        unlabelled: training.Texts | None = None,
    ) -> None:
        self.config, self.overrides, self.unlabelled = config, overrides, unlabelled

    def fit(self, X: Iterable[str | None], y: Iterable[Any]) -> Self:
        config = training.resolve(self.config, self.overrides)
        if not issubclass(of(config).model, ClassifierModel):
            raise UserError(f"{self.config} does not classify whole texts. Use one such as hatn.")
        if config.data.stars:
            raise UserError("scikit-learn compares predictions with y. Map the stars in y instead.")
        given = examples.from_lists("X", X, y)
        self.model_ = training.fit(
            self.config,
            train=given.texts,
            labels=given.labels,
            unlabelled=self.unlabelled,
            overrides=self.overrides,
            progress=False,
        )
        # scikit-learn expects its own order of classes.
        self.classes_, self._order = np.unique(self.model_.labels, return_index=True)
        numbers = labels.encode(given.labelled(), self.model_.labels)
        self._shares = np.bincount(numbers) / len(numbers)
        return self

    def predict_proba(self, X: Iterable[str | None]) -> Float[np.ndarray, "rows classes"]:
        """An empty text gets the classes' shares in training."""
        check_is_fitted(self)
        fields = [f"p_{label}" for label in self.model_.labels]
        found = [
            self._shares if record["predicted_label"] is None else [record[own] for own in fields]
            for record in self.model_.predict(X)
        ]
        return np.reshape(found, (-1, len(fields)))[:, self._order]

    def predict(self, X: Iterable[str | None]) -> np.ndarray:
        best = self.predict_proba(X).argmax(axis=1)
        return self.classes_[best]

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.string = tags.input_tags.one_d_array = True
        tags.input_tags.two_d_array = False
        return tags
