"""Tests on the Amazon reviews in JAXSENT_DATA_MIRROR. They are skipped without it."""

import lzma

import jax
import numpy as np
import pytest

import jaxsent
from jaxsent import api
from jaxsent.data import builtin, dataset, vectors


@pytest.fixture(autouse=True)
def optimised():
    """At these sizes, running takes longer than compiling well."""
    jax.config.update("jax_disable_most_optimizations", False)
    yield
    jax.config.update("jax_disable_most_optimizations", True)


def test_amazon5_has_the_authors_rows_and_split(mirror):
    kitchen = builtin.domain("amazon5", "kitchen", "")
    files = (
        mirror / "amazon5" / "kitchen" / f"review_{name}.xz" for name in ("positive", "negative")
    )
    positive, negative = (
        lzma.decompress(f.read_bytes()).decode().split("\n")[:3000] for f in files
    )
    assert kitchen.labelled().texts == positive + negative
    rng = np.random.RandomState(7)
    held = [
        text
        for texts in (positive, negative)
        for text in rng.permutation(np.array(texts, object))[2800:]
    ]
    train, dev = kitchen.split()
    assert (len(train), sorted(dev.texts)) == (5600, sorted(held))


def test_video_reviews_that_leak_into_dvd_are_dropped_or_reported(mirror):
    keys = {"data.source": "video", "data.target": "dvd", "data.unlabelled": "test"}
    tuned, paper = (dataset.load(api.resolve(name, keys).data) for name in ("hatn", "hatn_paper"))
    assert not set(tuned.training.train.texts + tuned.training.dev.texts) & set(tuned.test.texts)
    assert paper.summary["rows"]["train"] == 5600
    assert paper.summary["overlap"]["train"] + paper.summary["overlap"]["dev"] >= 703


def test_the_paper_config_steps_at_full_size(mirror, tmp_path):
    pytest.importorskip("en_core_web_sm")
    # Real GloVe rows stand in for word2vec; all else is as published.
    keys = {"model.vectors": mirror / "glove" / "laptop_2014_840b_300.txt.xz", "train.steps": 2}
    metrics = jaxsent.fit("hatn_paper", overrides=keys | {"data.unlabelled": "test"}).metrics
    assert [(stage["name"], stage["steps"]) for stage in metrics["stages"]] == [
        ("p_net", 2),
        ("joint", 2),
    ]
    assert metrics["method"]["vocabulary"] > 45_000
    assert metrics["method"]["pretrained_vectors"] > 1000


@pytest.mark.online
def test_hub_vectors_put_synonyms_together():
    found = vectors.load(
        "sentence-transformers/all-MiniLM-L6-v2", ["awful", "dreadful", "kettle"], 300, 5000
    )
    awful, dreadful, kettle = found.values[:3]
    assert awful @ dreadful > awful @ kettle + 1
    assert (found.values.shape[1], len(found.revision)) == (300, 40)


@pytest.mark.online
def test_hatn_learns_books_to_kitchen(mirror):
    keys = {"data.unlabelled": "test", "train.steps": 96}
    metrics = jaxsent.fit("hatn", overrides=keys).metrics
    assert metrics["test"]["accuracy"] > 0.82
    assert "great" in metrics["method"]["pivots"]["positive"]


def test_blitzer_has_the_published_sizes_and_its_repeats_are_dropped_or_reported(mirror):
    keys = {"data.target": "dvd"}
    tuned, paper = (dataset.load(api.resolve(name, keys).data) for name in ("acan", "acan_paper"))
    assert list(paper.summary["rows"].values()) == [1600, 400, 400, 4000, 4000]
    assert np.bincount(paper.test.labels).tolist() == [200, 200]
    assert (tuned.summary["rows"]["test"], tuned.summary["protocol"]) == (2000, "inductive")
    assert tuned.summary["overlap"]["unlabelled"] >= 571
    assert not set(tuned.training.target_unlabelled) & set(tuned.test.texts)


def test_acans_paper_config_steps_at_full_size(mirror):
    keys = {"model.vectors": mirror / "glove" / "laptop_2014_840b_300.txt.xz", "train.steps": 2}
    metrics = jaxsent.fit("acan_paper", overrides=keys).metrics
    assert (metrics["stages"][-1]["name"], metrics["stages"][-1]["steps"]) == ("adaptation", 2)
    assert metrics["method"]["vocabulary"] == 10_003
