"""The Yelp and Amazon transfer sets of Li, Jia, He and Liang (2018), as TFDS builders."""

from collections.abc import Iterator
from typing import Any, ClassVar

import tensorflow_datasets as tfds

from jaxsent.data.builtin.builders import lines, records, review_features


class YelpTransfer(tfds.core.GeneratorBasedBuilder):
    """Training sets are configs of their own, so that dev and test work without them."""

    VERSION = tfds.core.Version("1.0.0")
    BUILDER_CONFIGS: ClassVar[list[Any]] = [
        tfds.core.BuilderConfig(name=name) for name in ("evaluation", "official", "small")
    ]
    STAND_INS: ClassVar[tuple[str, ...]] = "shen/sentiment.dev", "shen/sentiment.test"

    def _info(self) -> Any:
        return tfds.core.DatasetInfo(
            builder=self,
            description="Review sentences, labelled by their authors' stars. The rewrites are by "
            "crowd workers, and in the order of the test sentences.",
            features=review_features(),
            homepage="https://github.com/lijuncen/Sentiment-and-Style-Transfer",
        )

    def _read(self, *stems: str, end: str = "") -> list[tuple[str, int]]:
        folder = self.name.replace("_", "-")
        files = ((f"{folder}/{stem}.{label}{end}", label) for label in (0, 1) for stem in stems)
        return [(line.strip(), label) for name, label in files for line in lines(name)]

    def _references(self) -> list[list[tuple[str, int]]]:
        return [self._read(f"references/reference{number}") for number in range(4)]

    def _split_generators(self, dl_manager: Any) -> dict[str, Any]:
        splits = {name: self._read(f"sentiment.{name}") for name in ("dev", "test")}
        if self.builder_config.name == "official":
            splits = {"train": self._read("sentiment.train")}
        elif self.builder_config.name == "small":
            held = {" ".join(text.split()) for own in splits.values() for text, _ in own}
            found = ((" ".join(text.split()), label) for text, label in self._read(*self.STAND_INS))
            splits = {"train": self._thinned([row for row in found if row[0] not in held])}
        else:
            splits["rewrites"] = [
                (text, 1 - label) for own in self._references() for text, label in own
            ]
        return {name: self._generate_examples(rows) for name, rows in splits.items()}

    def _thinned(self, rows: list[tuple[str, int]]) -> list[tuple[str, int]]:
        return rows

    def _generate_examples(self, rows: list[tuple[str, int]]) -> Iterator[Any]:
        return records((position, *row) for position, row in enumerate(rows))


class AmazonTransfer(YelpTransfer):
    STAND_INS: ClassVar[tuple[str, ...]] = "train-subset/lexical", "train-subset/semantic"

    def _references(self) -> list[list[tuple[str, int]]]:
        rows = self._read("outputs/li2018/sentiment.test", end=".human")
        return [[(line.split("\t")[1].strip(), label) for line, label in rows]]

    def _thinned(self, rows: list[tuple[str, int]]) -> list[tuple[str, int]]:
        """These are the two sides of mined pairs, so they repeat."""
        return list(dict.fromkeys(rows))


BUILDERS = {"yelp_transfer": YelpTransfer, "amazon_transfer": AmazonTransfer}
