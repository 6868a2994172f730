"""Reviews of Chicago hotels, as a TFDS builder."""

import csv
import io
from collections.abc import Iterator
from typing import Any, ClassVar

import tensorflow_datasets as tfds

from jaxsent.data.builtin.builders import POLARITIES, pinned, records, review_features


class Hotels(tfds.core.GeneratorBasedBuilder):
    VERSION = tfds.core.Version("1.0.0")
    BUILDER_CONFIGS: ClassVar[list[Any]] = [tfds.core.BuilderConfig(name="chicago")]

    def _info(self) -> Any:
        return tfds.core.DatasetInfo(
            builder=self,
            description="The Deceptive Opinion Spam corpus of Ott et al. (2011, 2013). Half of the "
            "reviews are real, and crowd workers invented the rest.",
            features=review_features(),
            homepage="https://myleott.com/op-spam",
        )

    def _split_generators(self, dl_manager: Any) -> dict[str, Any]:
        return {"train": self._generate_examples()}

    def _generate_examples(self) -> Iterator[Any]:
        rows = csv.DictReader(io.StringIO(pinned("hotels/deceptive-opinion.csv").decode()))
        return records((n, r["text"], POLARITIES.index(r["polarity"])) for n, r in enumerate(rows))
