"""The Stanford Sentiment Treebank, as a TFDS builder."""

from collections.abc import Iterator
from typing import Any, ClassVar

import numpy as np
import tensorflow_datasets as tfds

from jaxsent.data.builtin.builders import lines


class Sst(tfds.core.GeneratorBasedBuilder):
    VERSION = tfds.core.Version("1.0.0")
    BUILDER_CONFIGS: ClassVar[list[Any]] = [tfds.core.BuilderConfig(name="trees")]

    def _info(self) -> Any:
        return tfds.core.DatasetInfo(
            builder=self,
            description="Film review sentences of Pang and Lee (2005), in brackets. Socher et al. "
            "(2013) parsed them, and had crowd workers label every phrase from 0 to 4.",
            features=tfds.features.FeaturesDict(
                {"tree": tfds.features.Text(), "position": np.int64}
            ),
            homepage="https://nlp.stanford.edu/sentiment/",
        )

    def _split_generators(self, dl_manager: Any) -> dict[str, Any]:
        return {name: self._generate_examples(name) for name in ("train", "dev", "test")}

    def _generate_examples(self, split: str) -> Iterator[Any]:
        for position, line in enumerate(lines(f"sst/{split}.txt")):
            yield position, {"tree": line, "position": position}
