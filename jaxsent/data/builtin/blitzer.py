"""Blitzer's four-domain Amazon benchmark as running text, in the sizes that ACAN uses."""

import re
from collections.abc import Iterator
from typing import Any, ClassVar

import tensorflow_datasets as tfds

from jaxsent.data.builtin import DATA_SETS
from jaxsent.data.builtin.builders import lines, pinned, records, review_features


class Blitzer(tfds.core.GeneratorBasedBuilder):
    VERSION = tfds.core.Version("1.0.0")
    BUILDER_CONFIGS: ClassVar[list[Any]] = [
        tfds.core.BuilderConfig(name=domain) for domain in DATA_SETS["blitzer"][1]
    ]

    def _info(self) -> Any:
        return tfds.core.DatasetInfo(
            builder=self,
            description="Amazon reviews crawled by Blitzer, Dredze and Pereira (2007) and labelled "
            "by their authors' stars, in lower case and with most punctuation removed.",
            features=review_features(),
            homepage="https://github.com/CasparSwift/WIND",
        )

    def _split_generators(self, dl_manager: Any) -> dict[str, Any]:
        folder = f"blitzer/acan/{self.builder_config.name.replace('books', 'book')}"
        labelled = [
            (text, label)
            for label, name in enumerate(("neg", "pos"))
            for text in lines(f"{folder}/{name}.txt")
        ]
        # The unlabelled reviews come in a file for each class. Sorting leaves no trace of that.
        pool = sorted(lines(f"{folder}/un_neg.txt") + lines(f"{folder}/un_pos.txt"))
        return {
            "labelled": self._generate_examples(labelled),
            "unlabelled": self._generate_examples([(text, -1) for text in pool]),
        }

    def _generate_examples(self, reviews: list[tuple[str, int]]) -> Iterator[Any]:
        return records((position, *review) for position, review in enumerate(reviews))


class BlitzerRaw(Blitzer):
    """The labelled reviews as their authors typed them, without the titles."""

    def _info(self) -> Any:
        return tfds.core.DatasetInfo(
            builder=self,
            description="Amazon reviews crawled by Blitzer, Dredze and Pereira (2007) and labelled "
            "by their authors' stars.",
            features=review_features(),
        )

    def _split_generators(self, dl_manager: Any) -> dict[str, Any]:
        labelled = []
        for label, name in enumerate(("negative", "positive")):
            data = pinned(f"blitzer/raw/{self.builder_config.name}/{name}.review")
            # The files look like XML, and are not well formed.
            found = re.findall(rb"<review_text>(.*?)</review_text>", data, re.DOTALL)
            labelled += [(text.decode(errors="replace").strip(), label) for text in found]
        return {"labelled": self._generate_examples(labelled)}
