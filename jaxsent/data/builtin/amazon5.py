"""The five-domain Amazon benchmark of HATN, as a TFDS builder."""

from collections.abc import Iterator
from typing import Any, ClassVar

import numpy as np
import tensorflow_datasets as tfds

from jaxsent.data.builtin import DATA_SETS
from jaxsent.data.builtin.builders import POLARITIES, lines, records, review_features

_TRAIN_PER_CLASS = 2800


class Amazon5(tfds.core.GeneratorBasedBuilder):
    """Unlabelled pools are configs of their own, so that the labelled reviews work without them."""

    VERSION = tfds.core.Version("1.0.0")
    BUILDER_CONFIGS: ClassVar[list[Any]] = [
        tfds.core.BuilderConfig(name=domain + part)
        for domain in DATA_SETS["amazon5"][1]
        for part in ("", "_unlabelled")
    ]

    def _info(self) -> Any:
        return tfds.core.DatasetInfo(
            builder=self,
            description="Amazon reviews crawled by Blitzer, Dredze and Pereira (2007) and labelled "
            "by their authors' stars, in the sample of Li, Wei, Zhang and Yang (2018).",
            features=review_features(),
            homepage="https://github.com/hsqmlzno1/HATN",
        )

    def _split_generators(self, dl_manager: Any) -> dict[str, Any]:
        domain, _, unlabelled = self.builder_config.name.partition("_")
        if unlabelled:
            texts = lines(f"amazon5/{domain}/review_unlabeled")
            return {"train": self._generate_examples([(i, t, -1) for i, t in enumerate(texts)])}
        # The authors' split: one legacy generator permutes the positives, then the negatives.
        rng = np.random.RandomState(7)
        splits: dict[str, list[tuple[int, str, int]]] = {"train": [], "dev": []}
        for polarity in ("positive", "negative"):
            texts = lines(f"amazon5/{domain}/review_{polarity}")
            start = sum(map(len, splits.values()))
            for rank, line in enumerate(rng.permutation(len(texts)).tolist()):
                review = (start + line, texts[line], POLARITIES.index(polarity))
                splits["train" if rank < _TRAIN_PER_CLASS else "dev"].append(review)
        return {name: self._generate_examples(reviews) for name, reviews in splits.items()}

    def _generate_examples(self, reviews: list[tuple[int, str, int]]) -> Iterator[Any]:
        return records(reviews)
