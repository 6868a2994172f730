"""A made-up corpus of any size, written as TFDS would prepare it."""

from collections.abc import Iterable, Mapping
from pathlib import Path

import numpy as np
from array_record.python.array_record_module import ArrayRecordWriter

from jaxsent.data.builtin.builders import review_features, tfds


def write(folder: Path, splits: Mapping[str, Iterable[tuple[str, int]]]) -> str:
    """Give each split's texts and classes, and get the name that a config takes."""
    (folder := folder / "made_up" / "1.0.0").mkdir(parents=True)
    features, infos = review_features(), []
    for split, rows in splits.items():
        path, count = folder / f"made_up-{split}.array_record-00000-of-00001", 0
        writer = ArrayRecordWriter(str(path), "group_size:1,uncompressed")
        for count, (text, label) in enumerate(rows, start=1):
            writer.write(
                features.serialize_example({"text": text, "label": label, "position": count})
            )
        writer.close()
        infos.append(tfds.core.SplitInfo(split, [count], path.stat().st_size))
    tfds.folder_dataset.write_metadata(
        data_dir=folder, features=features, split_infos=infos, check_data=False
    )
    return f"tfds:{folder}"


def varied(texts: list[str], labels: list[int], count: int) -> Iterable[tuple[str, int]]:
    """Real reviews drawn again and again, each time with a word of its own."""
    for number, row in enumerate(np.random.default_rng(0).integers(len(texts), size=count)):
        yield f"{texts[row]} order{number}", labels[row]
