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

ROOT = Path(__file__).parents[1]
SAMPLE = {"data.name": "sample", "data.source": "hotels", "data.target": "gadgets"}
SAMPLE |= {"data.unlabelled": "test"}
TINY = {"model.vectors": None, "model.dim": 8, "train.batch_size": 4, "train.steps": 4}


def reviews(domain="hotels", count=None):
    examples = builtin.domain("sample", domain, "").labelled()
    return examples.texts[:count], examples.labels[:count]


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
