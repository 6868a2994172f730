"""From labels as people write them to class numbers."""

import logging
import re
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Sequence

import numpy as np
from jaxtyping import Int

from jaxsent.data.examples import Examples, Label
from jaxsent.errors import UserError

log = logging.getLogger(__name__)
MAX_CLASSES = 1000


def class_key(label: Label) -> tuple[bool, float | str]:
    """Equal for spellings of one class, such as Good and good, or 1 and 1.0. Numbers sort first."""
    text = " ".join(unicodedata.normalize("NFKC", str(label)).casefold().split()).removesuffix(".")
    if re.fullmatch(r"[+-]?(0|[1-9]\d{0,14})([.,]0+|\.\d)?", text):
        return False, float(text.replace(",", "."))
    return True, text


def find_classes(examples: Examples) -> list[Label]:
    """The classes in sorted order, each in its commonest spelling."""
    spellings: defaultdict[tuple[bool, float | str], Counter[Label]] = defaultdict(Counter)
    for label in examples.labels:
        if label is not None:
            spellings[class_key(label)][label] += 1
    classes = [spellings[key].most_common(1)[0][0] for key in sorted(spellings)]
    if len(classes) < 2:
        raise UserError(
            f"{examples.name} has only one class, {classes[0]!r}. Add rows of another, "
            "or name the right column with data.label."
        )
    if len(classes) > MAX_CLASSES or len(classes) == len(examples) > 20:
        raise UserError(
            f"{examples.name} has {len(classes):,} different labels in {len(examples):,} rows, "
            f"which does not look like classes (the limit is {MAX_CLASSES:,}). "
            "Name the right column with data.label."
        )
    for label in (own for own in classes if spellings[class_key(own)].total() == 1):
        if len(examples) >= 4 * len(classes):
            where = examples.where(examples.labels.index(label))
            log.warning(
                "%s is the only row with the label %r, which becomes a class.", where, label
            )
    return classes


def encode(examples: Examples, classes: Sequence[Label]) -> Int[np.ndarray, " rows"]:
    numbers = {class_key(label): number for number, label in enumerate(classes)}
    encoded = np.zeros(len(examples), np.int32)
    for row, label in enumerate(examples.labels):
        if label is None or (number := numbers.get(class_key(label))) is None:
            raise UserError(
                f"{examples.where(row)} has the label {label!r}, which is not among the training "
                f"labels ({', '.join(map(repr, classes[:20]))}). Correct it, or leave it blank."
            )
        encoded[row] = number
    return encoded
