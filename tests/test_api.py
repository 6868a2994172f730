import json
import shutil

import numpy as np
import pytest
import safetensors.numpy
from hypothesis import given, settings
from hypothesis import strategies as st

import jaxsent
from jaxsent import UserError
from tests.helpers import TINY, reviews

TEXTS, LABELS = reviews(count=30)


def fit(**options):
    options = {"train": TEXTS, "labels": LABELS, "overrides": TINY, "progress": False} | options
    return jaxsent.fit("hatn", **options)


def probabilities(records):
    return np.array([[value for key, value in r.items() if key.startswith("p_")] for r in records])


def test_predictions_have_the_documented_fields(model):
    good, blank, missing, bad = model.predict(
        ["Excellent, I love it.", " ", None, "Terrible. Avoid."]
    )
    assert list(good) == list(blank) == ["predicted_label", "p_negative", "p_positive", "note"]
    assert (good["predicted_label"], bad["predicted_label"], good["note"]) == (
        "positive",
        "negative",
        "",
    )
    assert blank == missing == dict.fromkeys(good) | {"note": "empty text"}
    assert model.predict([]) == []


def test_unknown_words_get_probabilities_and_a_note(model):
    records = model.predict(["qzv xkk", "???", "ส่งช้ามาก", "..."])
    np.testing.assert_allclose(probabilities(records).sum(axis=1), 1, equal_nan=False)
    assert {record["note"] for record in records} == {"mostly unknown words"}


def test_a_long_text_is_noted_as_cut(model):
    assert model.predict(["The room was great. " * 300])[0]["note"] == "cut text"


@settings(max_examples=10)
@given(
    st.lists(
        st.sampled_from(TEXTS) | st.text(min_size=1).filter(str.strip), min_size=1, max_size=40
    )
)
def test_a_row_does_not_depend_on_its_batch(model, texts):
    together = model.predict(texts)
    alone = [model.predict([text])[0] for text in texts]
    np.testing.assert_allclose(
        probabilities(together), probabilities(alone), atol=1e-5, equal_nan=False
    )
    assert [r["note"] for r in together] == [r["note"] for r in alone]


@pytest.mark.parametrize("names", [[1, 3, 5], ["bad", "ok", "good"]])
def test_any_labels_train_and_come_back_as_spelled(names, tmp_path):
    openings = ["Awful.", "Middling.", "Superb."]
    texts = [f"{openings[n % 3]} Visit number {n}." for n in range(60)]
    overrides = TINY | {"train.steps": 80, "train.learning_rate": 0.02}
    trained = fit(
        train=np.array(texts), labels=np.array(names * 20), unlabelled=texts, overrides=overrides
    )
    trained.save(tmp_path / "m")
    records = jaxsent.load(tmp_path / "m").predict(openings)
    assert json.dumps([record["predicted_label"] for record in records]) == json.dumps(names)
    assert {f"p_{name}" for name in names} < set(records[0])
    assert list(trained.metrics["method"]["pivots"]) == [str(name) for name in sorted(names)]


@pytest.mark.parametrize("tokenizer", ["words", "sentencepiece"])
def test_a_saved_model_stands_alone(tokenizer, tmp_path):
    (vectors := tmp_path / "vectors.txt").write_text("great 1 2 3\nroom 3 2 1\n")
    trained = fit(overrides=TINY | {"model.vectors": vectors, "model.tokenizer": tokenizer})
    trained.save(tmp_path / "first")
    trained.save(tmp_path / "first")  # The same model again is no conflict.
    vectors.unlink()
    moved = (tmp_path / "first").rename(tmp_path / "moved")
    assert jaxsent.load(moved).predict(TEXTS) == trained.predict(TEXTS)
    assert not any(str(tmp_path).encode() in file.read_bytes() for file in moved.iterdir())


def test_saving_overwrites_nothing(model, tmp_path):
    (tmp_path / "notes.txt").write_text("mine")
    fit().save(tmp_path / "other")
    for folder in (tmp_path, tmp_path / "notes.txt", tmp_path / "other"):
        with pytest.raises(UserError, match="already holds something else"):
            model.save(folder)
    assert (tmp_path / "notes.txt").read_text() == "mine"


def cut(path):
    path.write_bytes(path.read_bytes()[: path.stat().st_size // 2])


def drop_tensor(path):
    tensors = safetensors.numpy.load_file(path)
    del tensors["network/p_net/words/query"]
    safetensors.numpy.save_file(
        {name: array.copy() for name, array in tensors.items()}, path.with_name("w")
    )
    path.with_name("w").replace(path)


def flip_bit(path):
    data = path.read_bytes()
    path.write_bytes(data[:-1] + bytes([data[-1] ^ 1]))


def newer(path):
    path.write_text(json.dumps(json.loads(path.read_text()) | {"format": 99}))


@pytest.mark.parametrize(
    ("name", "damage", "message"),
    [
        ("weights.safetensors", cut, "weights.safetensors is cut off"),
        ("weights.safetensors", drop_tensor, "tensor network/p_net/words/query is missing"),
        ("weights.safetensors", flip_bit, "is not the one that was saved"),
        ("vocabulary.json", cut, "vocabulary.json is cut off"),
        ("pivots.txt", lambda path: path.unlink(), "pivots.txt is missing"),
        ("model.json", cut, "model.json is cut off"),
        ("model.json", newer, "Upgrade jaxsent"),
    ],
)
def test_damage_to_a_model_is_named(name, damage, message, run_folder, tmp_path):
    damage(shutil.copytree(run_folder / "model", tmp_path / "m") / name)
    with pytest.raises(UserError, match=message):
        jaxsent.load(tmp_path / "m")


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"labels": LABELS[1:]}, "30 texts but 29 labels"),
        ({"labels": None}, "goes with labels="),
        ({"labels": ["a"] * 30}, "only one class"),
        ({"labels": list(range(30))}, "does not look like classes"),
        ({"train": [], "labels": []}, "no row with both"),
        ({"unlabelled": [""]}, "no text to adapt to"),
        ({"test": TEXTS, "test_labels": LABELS}, "also in test"),
    ],
)
def test_bad_arguments_are_refused_before_compiling(options, message, no_compilation):
    with pytest.raises(UserError, match=message):
        fit(**options)


def test_one_string_is_not_taken_for_a_list_of_letters(model):
    with pytest.raises(UserError, match="should be a list"):
        model.predict("Great")
