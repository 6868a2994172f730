"""TFDS builders for SemEval's aspect tasks of 2014, 2015 and 2016. An example is a review."""

from collections.abc import Iterator
from typing import Any, ClassVar

import numpy as np
import tensorflow_datasets as tfds

from jaxsent.data.aspects import semeval_xml
from jaxsent.data.aspects.opinions import Annotations, Opinion, Review, Sentence
from jaxsent.data.builtin import builders
from jaxsent.data.builtin.semeval_sets import SETS

_WHOLE_REVIEW = -1


def _configs(year: str) -> list[Any]:
    own = (name.partition("_")[2] for name in SETS if name.startswith(year))
    return [tfds.core.BuilderConfig(name=name) for name in own]


class Semeval14(tfds.core.GeneratorBasedBuilder):
    VERSION = tfds.core.Version("1.0.0")
    BUILDER_CONFIGS: ClassVar[list[Any]] = _configs("semeval14")

    def _info(self) -> Any:
        text, sequence = tfds.features.Text, tfds.features.Sequence
        opinion = {"sentence": np.int64, "start": np.int64, "end": np.int64}
        features = {
            "id": text(),
            "position": np.int64,
            "sentences": sequence({"id": text(), "text": text(), "in_scope": np.bool_}),
            "opinions": sequence(opinion | {k: text() for k in ("target", "category", "polarity")}),
        }
        return tfds.core.DatasetInfo(
            builder=self,
            description=f"The data of Pontiki et al. (20{self.name[-2:]}), labelled by hand by "
            "their annotators. An opinion on a whole review has the sentence number -1.",
            features=tfds.features.FeaturesDict(features),
        )

    def _split_generators(self, dl_manager: Any) -> dict[str, Any]:
        own = SETS[f"{self.name}_{self.builder_config.name}"]
        files = {"train": own.train, "test": own.test}
        return {
            split: self._generate_examples(
                semeval_xml.parse(builders.pinned(f"{self.name}/{name}"), name)
            )
            for split, name in files.items()
            if name
        }

    def _generate_examples(self, found: Annotations) -> Iterator[Any]:
        for position, review in enumerate(found.reviews):
            lists = {n: sentence.opinions for n, sentence in enumerate(review.sentences)}
            items = [
                {"sentence": number, "start": opinion.start, "end": opinion.end}
                | {key: getattr(opinion, key) or "" for key in ("target", "category", "polarity")}
                for number, own in (lists | {_WHOLE_REVIEW: review.summary or ()}).items()
                for opinion in own
            ]
            texts = [{"id": s.id, "text": s.text, "in_scope": s.in_scope} for s in review.sentences]
            yield (
                position,
                {"id": review.id, "position": position, "sentences": texts, "opinions": items},
            )


class Semeval15(Semeval14):
    BUILDER_CONFIGS: ClassVar[list[Any]] = _configs("semeval15")


class Semeval16(Semeval14):
    BUILDER_CONFIGS: ClassVar[list[Any]] = _configs("semeval16")


def _items(columns: dict[str, Any]) -> Iterator[dict[str, Any]]:
    for values in zip(*(np.asarray(column).tolist() for column in columns.values()), strict=True):
        decoded = (value.decode() if isinstance(value, bytes) else value for value in values)
        yield dict(zip(columns, decoded, strict=True))


def _review(record: dict[str, Any]) -> Review:
    lists: dict[int, list[Opinion]] = {}
    for item in _items(record["opinions"]):
        own = lists.setdefault(item.pop("sentence"), [])
        item |= {key: None for key, value in item.items() if value == ""}
        own.append(Opinion(**item))
    found = enumerate(_items(record["sentences"]))
    own_sentences = [Sentence(**item, opinions=lists.get(n, [])) for n, item in found]
    return Review(record["id"].decode(), own_sentences, lists.get(_WHOLE_REVIEW))


def read(name: str, split: str) -> Annotations:
    year, _, config = name.partition("_")
    builder = {"semeval14": Semeval14, "semeval15": Semeval15, "semeval16": Semeval16}[year]
    reviews = list(map(_review, builders.prepared(builder, config, split)))
    return Annotations(f"{name} {split}", reviews, isolated=builder is Semeval14)
