"""Prepared TFDS sets, streamed or in memory, and run folders in a bucket."""

import dataclasses
import time

import pytest
from etils import epath

import jaxsent
from benchmarks import corpus
from jaxsent import api, methods
from jaxsent.api import remote
from jaxsent.data import dataset
from jaxsent.data.splits import canonical
from jaxsent.engine import feeding
from jaxsent.errors import UserError
from jaxsent.methods.domain import hatn
from jaxsent.methods.domain.acan.stages import Task
from tests.helpers import assert_identical, reviews, write_csv

KEYS = {"model.vectors": None, "model.dim": 8, "train.batch_size": 6, "train.sampling": "shuffle"}


@pytest.fixture(scope="module")
def name(tmp_path_factory):
    texts, labels = reviews()
    rows = list(zip(texts, (int(label == "positive") for label in labels), strict=True))
    rows.sort(key=lambda row: row[0][::-1])
    splits = {"train": rows[40:], "validation": rows[20:40], "test": rows[:20]}
    return corpus.write(tmp_path_factory.mktemp("tfds"), splits)


def load(method, name, limit):
    keys = {"data.name": name, "data.target": name, "data.in_memory": limit}
    config = api.resolve(method, KEYS | keys)
    return config, dataset.load(config.data)


@pytest.mark.parametrize("method", ["hatn", "acan"])
def test_streamed_batches_are_those_of_the_corpus_in_memory(method, name):
    config, whole = load(method, name, 1000)
    streamed = load(method, name, 50)[1]
    assert streamed.summary["rows"] == whole.summary["rows"]
    assert len(streamed.training.train.texts) == 50
    # With the whole corpus as its sample, a streamed run has the same vocabulary.
    both = whole.training, dataclasses.replace(whole.training, streamed=streamed.training.streamed)
    stages = [
        hatn.second_phase(config, hatn.first_phase(config, own), [["dirty"], ["lovely"]]).stage()
        if method == "hatn"
        else Task.of(config, own).stage([0.5, 0.5])
        for own in both
    ]
    # In memory, the source's pool has dev too, so its draws differ.
    stages[0] = dataclasses.replace(stages[0], streams=stages[1].streams)
    capacities = feeding.probe(stages[0], 2)
    batches = [feeding.stack(feeding.collate(own, 0, 7, 2), (2,), capacities) for own in stages]
    texts = [own.text if method == "hatn" else own.moving for own in batches]
    assert_identical(texts[1].ids, texts[0].ids)
    assert_identical(batches[1], batches[0])


def test_a_streamed_row_that_is_also_in_test_gives_way(name):
    rows = load("hatn", name, 50)[1].training.streamed["train"]
    first, second = rows.read([0, 1]).texts
    assert dataclasses.replace(rows, barred={canonical(first)}).read([0]).texts == [second]


def test_what_cannot_be_streamed_or_found_is_refused(name):
    with pytest.raises(UserError, match="all of its rows in memory"):
        jaxsent.fit("linear", overrides={"data.name": name, "data.in_memory": 50})
    with pytest.raises(UserError, match="has not been prepared"):
        jaxsent.fit("linear", overrides={"data.name": "tfds:no_such_set"})


def test_a_set_is_found_by_name(name, monkeypatch):
    folder = name.removeprefix("tfds:").rsplit("/", 2)[0]
    monkeypatch.setattr("tensorflow_datasets.core.constants.DATA_DIR", folder)
    metrics = jaxsent.fit("linear", overrides={"data.name": "tfds:made_up"}).metrics
    assert (metrics["test"]["rows"], metrics["test"]["accuracy"] > 0.6) == (20, True)


@pytest.fixture
def bucket(tmp_path, monkeypatch):
    """gs://bucket/ stands for a local folder, so that nothing leaves this machine."""
    local, path = tmp_path / "bucket", remote.path

    def mapped(place):
        return (
            epath.Path(str(place).replace("gs://bucket", str(local)))
            if remote.is_remote(place)
            else path(place)
        )

    monkeypatch.setattr(remote, "path", mapped)
    return local


def test_a_run_in_a_bucket_is_uploaded_resumed_and_guarded(bucket, tmp_path, monkeypatch):
    monkeypatch.setitem(methods.METHODS.built_in, "counting", "tests.counting:METHOD")
    monkeypatch.chdir(tmp_path)
    train = write_csv(tmp_path / "a.csv", ["text", "label"], *zip(*reviews(), strict=True))
    given = {"train": train, "overrides": {"train.evaluations": 3}, "progress": False}
    first = jaxsent.fit("counting", out="gs://bucket/run", **given)
    assert [
        len(list(own.glob("*/record/metadata"))) for own in bucket.glob("run/checkpoints/*")
    ] == [1, 1]
    assert jaxsent.load("gs://bucket/run").predict(["a"]) == first.predict(["a"])
    (bucket / "run" / "metrics.json").unlink()
    assert (
        jaxsent.fit("counting", out="gs://bucket/run", **given).metrics["stages"]
        == first.metrics["stages"]
    )
    (bucket / "run" / ".in-use").write_text(str(time.time()))
    for place, message in (("run", "in use"), ("run/model", "not jaxsent's")):
        with pytest.raises(UserError, match=message):
            jaxsent.fit("counting", out=f"gs://bucket/{place}", **given)
