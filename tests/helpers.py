import csv
import os
import subprocess
import sys
from pathlib import Path
from typing import NamedTuple

import jax
import numpy as np
import pytest

from jaxsent import cli
from jaxsent.data import builtin
from jaxsent.data.aspects import semeval_xml
from jaxsent.data.aspects.opinions import Annotations, Opinion, Review, Sentence

ROOT = Path(__file__).parents[1]
SAMPLE = {"data.name": "sample", "data.source": "hotels", "data.target": "gadgets"}
SAMPLE |= {"data.unlabelled": "test"}
TINY = {"model.vectors": None, "model.dim": 8, "train.batch_size": 4, "train.steps": 4}


def reviews(domain="hotels", count=None):
    examples = builtin.domain("sample", domain, "").labelled()
    return examples.texts[:count], examples.labels[:count]


THINGS = {"soup": "FOOD#QUALITY", "fish tacos": "FOOD#QUALITY", "waiter": "SERVICE#GENERAL"}
THINGS |= {"bill": "RESTAURANT#PRICES", "patio": "AMBIENCE#GENERAL"}
JUDGEMENTS = {"positive": ("great", "lovely", "superb"), "negative": ("awful", "poor", "dreadful")}


def opposed(count, seed=0):
    """Sentences that praise one thing and blame another, each with its two opinions."""
    rng = np.random.default_rng(seed)
    for _ in range(count):
        text, found = rng.choice(["", "Well, ", "Today ", "Once again ", "For us "]), []
        things = rng.choice(list(THINGS), 2, replace=False).tolist()
        for thing, label, end in zip(
            things, rng.permutation(list(JUDGEMENTS)).tolist(), (" but ", "."), strict=True
        ):
            start = len(text := f"{text}the ")
            found.append(Opinion(thing, start, start + len(thing), THINGS[thing], label))
            text += f"{thing} was {rng.choice(JUDGEMENTS[label])}{end}"
        yield text, found


def write_opposed(path, count=200, seed=0):
    """As SemEval XML, in reviews of two sentences. Every other review ends on the price."""
    made, reviews = opposed(count, seed), []
    for number in range(count // 2):
        own = [Sentence(f"{number}:{k}", *next(made)) for k in range(2)]
        if number % 2:
            implicit = [Opinion(category="RESTAURANT#PRICES", polarity="negative")]
            own.append(
                Sentence(
                    f"{number}:2", f"It cost me {number + 1000 * seed} weeks of wages.", implicit
                )
            )
        reviews.append(Review(str(number), own))
    path.write_bytes(semeval_xml.render(Annotations("", reviews), targets=True))
    return path


def write_sentences(path):
    """Short sentences of two classes, to rewrite."""
    rows = [(text.partition(" but")[0], found[0].polarity) for text, found in opposed(80)]
    return write_csv(path, ["text", "label"], *rows)


def write_trees(path, count=80, seed=0):
    """Bracketed sentences whose phrases are labelled 0 to 4. "not" reverses what follows it."""
    rng, lines = np.random.default_rng(seed), []
    for number in range(count):
        label = int(rng.choice([0, 4]))
        phrase = f"({label} {rng.choice(JUDGEMENTS['positive' if label else 'negative'])})"
        for _ in range(rng.integers(3)):
            phrase = f"({(label := 4 - label)} (2 not) {phrase})"
        thing = f"(2 (2 {rng.choice(['soup', 'bill', 'patio'])}) (2 {seed}x{number}))"
        lines.append(f"({label} {thing} ({label} (2 is) {phrase}))")
    path.write_text("\n".join(lines) + "\n")
    return path


def write_paragraphs(path, count=60):
    made = [text for text, _ in opposed(2 * count)]
    texts = [" ".join(made[n : n + 1 + n % 3]).replace(" but", ". But") for n in range(count)]
    return write_csv(path, ["text"], *([text] for text in texts))


def write_csv(path, *rows, **options):
    with path.open("w", newline="", encoding="utf-8") as file:
        csv.writer(file, **options).writerows(rows)
    return path


def arguments(overrides):
    return [f"{key}={value}" for key, value in overrides.items()]


class Outcome(NamedTuple):
    code: int
    out: str
    err: str


def command(capsys, *words):
    """Run the command line in this process. Any traceback fails the test."""
    capsys.readouterr()
    with pytest.raises(SystemExit) as stop:
        cli.main([str(word) for word in words])
    return Outcome(stop.value.code, *capsys.readouterr())


def user_environment():
    """That of a user's shell: one CPU device, and no Hub access."""
    kept = {key: value for key, value in os.environ.items() if key != "JAX_NUM_CPU_DEVICES"}
    return kept | {"HF_HUB_OFFLINE": "1", "PYTHONPATH": str(ROOT)}


def python(*words, cwd, env=None):
    done = subprocess.run(
        [sys.executable, *map(str, words)],
        cwd=cwd,
        env=user_environment() | (env or {}),
        capture_output=True,
        text=True,
        check=False,
    )
    return Outcome(done.returncode, done.stdout, done.stderr)


def assert_close(actual, expected, atol=1e-5, rtol=1e-4):
    assert jax.tree.structure(actual) == jax.tree.structure(expected)
    leaves = zip(jax.tree.leaves_with_path(actual), jax.tree.leaves(expected), strict=True)
    for (path, left), right in leaves:
        where = jax.tree_util.keystr(path)
        np.testing.assert_allclose(left, right, rtol, atol, equal_nan=False, err_msg=where)


def assert_identical(actual, expected):
    assert_close(actual, expected, atol=0, rtol=0)
