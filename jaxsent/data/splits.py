"""Dividing labelled rows into train, dev and folds, with no text on both sides."""

import logging
import re

import numpy as np

from jaxsent.config.schema import FOLDS
from jaxsent.data import labels
from jaxsent.data.examples import Examples, Label
from jaxsent.errors import UserError

log = logging.getLogger(__name__)
MAX_DEV_ROWS = 5000
_NOT_WORDS = re.compile(r"[\W_]+")


def canonical(text: str) -> str:
    return _NOT_WORDS.sub(" ", text.casefold()).strip() or text


def hold_out(train: Examples, classes: list[Label], share: float) -> tuple[Examples, Examples]:
    """Hold out a share of each class's distinct texts. Every seed gets the same split."""
    rng = np.random.default_rng(0)
    numbers = labels.encode(train, classes)
    share = min(share, MAX_DEV_ROWS / len(train))
    held: set[int] = set()
    for number in range(len(classes)):
        rows = np.flatnonzero(numbers == number).tolist()
        distinct = list({canonical(train.texts[row]): row for row in rows}.values())
        count = min(max(round(share * len(distinct)), 1), len(distinct) - 1)
        held.update(rng.permutation(distinct)[:count].tolist())
    if not held:
        raise UserError(f"{train.name} has one text per class, too few to split a dev set from.")
    return train.take(row for row in range(len(train)) if row not in held), train.take(sorted(held))


def fold(examples: Examples, number: int) -> tuple[Examples, Examples]:
    """The other folds, and fold `number`. Folds are stratified, and the same for every seed."""
    numbers = labels.encode(examples, labels.find_classes(examples))
    shuffled = np.random.default_rng(0).permutation(len(examples))
    held = np.zeros(len(examples), bool)
    held[shuffled[np.argsort(numbers[shuffled], kind="stable")][number::FOLDS]] = True
    held &= np.bincount(numbers)[numbers] > 1  # A class's only row stays in training.
    if not held.any():
        raise UserError(f"{examples.name} has too few rows for {FOLDS} folds. Set data.fold=null.")
    return examples.take(np.flatnonzero(~held)), examples.take(np.flatnonzero(held))


def unseen(texts: list[str], others: list[str]) -> list[str]:
    seen = set(map(canonical, others))
    return [text for text in texts if canonical(text) not in seen]


def apart(
    examples: Examples, name: str, others: list[str], later: str, drop: bool
) -> tuple[Examples, int]:
    """Count the rows that `others` repeat, ignoring case and punctuation, and drop them."""
    seen = set(map(canonical, others))
    fresh = [row for row, text in enumerate(examples.texts) if canonical(text) not in seen]
    if drop and not fresh:
        raise UserError(
            f"Every {name} row of {examples.name} is also in {later}. Give separate rows to "
            "each, or set data.drop_overlap=false."
        )
    if count := len(examples) - len(fresh):
        action = "dropped" if drop else "kept"
        log.info("%d %s rows are also in %s, and are %s.", count, name, later, action)
    return examples.take(fresh) if drop else examples, count


def separate(
    train: Examples, dev: Examples, test: Examples | None, drop: bool
) -> tuple[Examples, Examples, dict[str, int]]:
    """Train and dev without what a later split repeats, and the number of such rows in each."""
    held, counts = test.texts if test else [], {}
    dev, counts["dev"] = apart(dev, "dev", held, "test", drop)
    train, counts["train"] = apart(train, "train", dev.texts + held, "dev or test", drop)
    return train, dev, counts
