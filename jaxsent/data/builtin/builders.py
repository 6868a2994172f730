"""What the TFDS builders share: their features, pins, and preparation without TensorFlow."""

import contextlib
import io
import json
import logging
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

import filelock
import numpy as np
import tensorflow_datasets as tfds

from jaxsent.data import downloads
from jaxsent.data.examples import Examples
from jaxsent.files import cache_folder

# Otherwise TFDS looks up its community index over the network.
tfds.core.visibility.set_availables([tfds.core.visibility.DatasetType.TFDS_PUBLIC])
# It also warns of the folder of its own that it is about to fill.
logging.getLogger("absl").addFilter(lambda record: "Variant folder" not in str(record.msg))
POLARITIES = ("negative", "positive")


def pinned(name: str) -> bytes:
    pins = json.loads(Path(__file__).with_name("pins.json").read_bytes())
    return downloads.fetch(downloads.Pin(name, **pins[name]))


def lines(name: str) -> list[str]:
    """The lines of a pinned file. Reviews hold control bytes, so only a line feed ends one."""
    text = pinned(name).decode(errors="replace")
    return [line for line in text.split("\n") if line.strip()]


def review_features() -> Any:
    return tfds.features.FeaturesDict(
        {
            "text": tfds.features.Text(),
            "label": tfds.features.ClassLabel(names=POLARITIES),
            "position": np.int64,  # TFDS shuffles its records; this restores their order.
        }
    )


def records(reviews: Iterable[tuple[int, str, int]]) -> Iterator[tuple[int, dict[str, Any]]]:
    """TFDS examples from (position, text, class), where class -1 is unlabelled."""
    for position, text, label in reviews:
        yield position, {"text": text, "label": label, "position": position}


def prepared(builder_class: Any, config: str, *splits: str) -> list[dict[str, Any]]:
    """Prepare a builder's config on first use, and read splits of it in their original order."""
    folder = cache_folder("datasets")
    folder.mkdir(parents=True, exist_ok=True)
    tfds.disable_progress_bar()
    with filelock.FileLock(folder / "prepare.lock"), contextlib.redirect_stdout(io.StringIO()):
        builder = builder_class(config=config, data_dir=folder, file_format="array_record")
        if not builder.is_prepared():
            builder.download_and_prepare(
                download_config=tfds.download.DownloadConfig(try_download_gcs=False)
            )
    rows = []
    for split in splits:
        source = builder.as_data_source(split=split)
        rows += source.__getitems__(range(len(source)))
    return sorted(rows, key=lambda row: row["position"])


def read(builder_class: Any, config: str, *splits: str) -> Examples:
    rows = prepared(builder_class, config, *splits)
    return Examples(
        [row["text"].decode() for row in rows],
        [POLARITIES[row["label"]] if row["label"] >= 0 else None for row in rows],
        f"{builder_class.name}/{config}",
    )
