import dataclasses

import pytest

from benchmarks import cases, sides, tables
from tests.helpers import SAMPLE, write_opposed, write_paragraphs, write_sentences, write_trees
from tests.tiny_models import write_model


def assert_alike(run, *names):
    for side in names:
        found = sides.parity(run, side)
        assert (found["gap"] < 2e-3, found["disagreement"]) == (True, 0), found


@pytest.mark.parametrize(
    ("name", "keys", "change"),
    [
        ("hatn", {}, {"head_decay": 0.5}),
        ("acan", {"model.filters": 12}, {"alignment": 0.0}),
        ("atae_lstm", {}, {"learning_rate": 0.1}),
    ],
)
def test_the_peers_reach_the_same_weights(name, keys, change, tmp_path):
    pytest.importorskip("torch")
    data = {"data.train": write_opposed(tmp_path / "a.xml"), "data.aspects": "terms"}
    keys = keys | (data if name == "atae_lstm" else SAMPLE) | {"model.dim": 16}
    (run,) = cases.CASES[name].runs(keys | sides.parity_settings(name))
    assert_alike(run, "eager", "eager, packed")

    class Altered(cases.Run):
        def peer(self, *arguments, **options):
            return run.peer(*arguments, **options)

    wrong = dataclasses.replace(run.stage, inputs=run.stage.inputs._replace(**change))
    assert sides.parity(Altered(**vars(run) | {"stage": wrong}))["gap"] > 0.05


def test_the_cycled_peer_reaches_the_same_weights(tmp_path):
    pytest.importorskip("torch")
    keys = {"data.train": write_sentences(tmp_path / "a.csv"), "train.batch_size": 8}
    keys |= {"model.width": 8, "model.dim": 8, "model.tagger_dim": 8, "cycled_rl.entropy": 0.001}
    (run,) = cases.cycled_rl(keys | sides.parity_settings("cycled_rl"))
    assert_alike(run, "eager, packed")


@pytest.mark.parametrize("name", ["tree_lstm", "autoencoder"])
def test_the_encoders_peers_reach_the_same_weights(name, tmp_path):
    pytest.importorskip("torch")
    write, file = (write_trees, "a.txt") if name == "tree_lstm" else (write_paragraphs, "a.csv")
    keys = {"data.train": write(tmp_path / file), "model.dim": 8, "model.hidden": 8}
    (run,) = cases.CASES[name].runs(keys | sides.parity_settings(name))
    assert_alike(run, "eager", "eager, packed")


@pytest.mark.parametrize("page", tables.PAGES, ids=lambda page: page.name)
def test_the_docs_tables_are_those_of_the_result_files(page):
    assert tables.rewritten(page) == page.read_text(encoding="utf-8")


def test_the_transformers_peer_reaches_the_same_weights_and_logits(tmp_path):
    pytest.importorskip("transformers")
    keys = SAMPLE | {"model.encoder": write_model(tmp_path / "hub"), "train.learning_rate": 0.001}
    (run,) = cases.fine_tuning(keys | sides.parity_settings("classify"))
    assert_alike(run, "eager")
