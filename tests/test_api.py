import json
import shutil

import numpy as np
import pandas
import polars
import pytest
import safetensors.numpy
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.model_selection import cross_val_score

import jaxsent
from jaxsent import UserError
from jaxsent.metrics import calibration
from tests.batch_jobs import check_batch_job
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


@pytest.mark.parametrize("column", [np.array, pandas.Series, polars.Series])
def test_columns_of_any_library_are_lists(column, model):
    texts, labels = [TEXTS[0], None, *TEXTS[1:4]], [*LABELS[:4], None]
    assert model.predict(column(texts)) == model.predict(texts)
    assert model.evaluate(column(texts), column(labels)) == model.evaluate(texts, labels)


def test_scikit_learn_can_cross_validate():
    texts = pandas.Series(
        [f"{word}. Visit {n}." for n in range(20) for word in ("Awful", "Superb")]
    )
    labels = np.array(["no", "Yes"] * 20)  # NumPy sorts these the other way.
    classifier = jaxsent.SentimentClassifier("tfidf")
    assert cross_val_score(classifier, texts, labels, cv=2).tolist() == [1, 1]
    shares = classifier.fit(texts, labels).predict_proba(["Superb.", ""])
    assert classifier.classes_.tolist() == ["Yes", "no"]
    assert (shares[0, 0] > 0.6, shares[1].tolist()) == (True, [0.5, 0.5])


def test_a_notebook_shows_attention_and_runs_nothing(model):
    shown = model.explain(["Terrible. The <img src=x> Fan broke.", ""])
    first, empty = shown.examples
    assert first.facts["predicted"].startswith("negative")
    words = [[word.text for word in line.words] for line in first.views["P-net"]]
    assert words == [["Terrible"], ["The", "img", "src", "x", "Fan", "broke"]]
    assert empty.facts == {"note": "empty text"}
    page = shown._repr_html_()
    assert (page.count('class="word"') > 7, "<img" in page, "body {" in page) == (
        True,
        False,
        False,
    )


def test_calibration_is_fitted_on_dev_and_changes_no_label(model, run_folder, tmp_path):
    metrics = json.loads((run_folder / "metrics.json").read_text())
    assert metrics["dev"]["calibration"]["temperature"] == model.temperature != 1
    assert set(metrics["test"]["calibration"]) == {"temperature", "error_before", "error_after"}

    # As saved before there was calibration, or some of today's keys.
    manifest = shutil.copytree(run_folder / "model", tmp_path / "old") / "model.json"
    stored = json.loads(manifest.read_text())
    del stored["files"]["calibration.json"], stored["config"]["data.stars"]
    manifest.write_text(json.dumps(stored))
    manifest.with_name("calibration.json").unlink()
    old = jaxsent.load(tmp_path / "old")
    raw = probabilities(old.predict(TEXTS)) ** (1 / model.temperature)
    np.testing.assert_allclose(probabilities(model.predict(TEXTS)), raw / raw.sum(1, keepdims=True))
    before, after = (own.evaluate(TEXTS, LABELS) for own in (old, model))
    assert (old.temperature, before["confusion"]) == (1, after["confusion"])
    assert before["calibration"]["error_after"] == after["calibration"]["error_before"]


@pytest.mark.parametrize("excess", [0.5, 3])
def test_the_temperature_undoes_a_known_excess_of_confidence(excess):
    rng = np.random.default_rng(0)
    true = rng.normal(size=(20_000, 3)) * 2
    labels = (true + rng.gumbel(size=true.shape)).argmax(axis=1)
    temperature = calibration.fit(true * excess, labels)
    scores = calibration.scores(true * excess, labels, temperature)
    assert temperature == pytest.approx(excess, rel=0.05)
    assert scores["error_after"] < 0.015 < 0.1 < scores["error_before"]


def test_a_small_dev_set_with_no_error_gives_no_certainty():
    logits = np.array([[9.0, 0], [0, 9]] * 4)
    temperature = calibration.fit(logits, logits.argmax(axis=1))
    assert calibration.probabilities(logits, temperature).max() == pytest.approx(0.9, abs=0.01)


def test_a_classifier_predicts_in_a_batch_job(run_folder, tmp_path):
    check_batch_job(run_folder, TEXTS[:5], tmp_path)


def test_the_device_and_the_batch_size_are_those_asked_for(run_folder, monkeypatch):
    seen = []

    def spy(_, weights, batch):
        seen.append((weights.table.device.id, len(batch.identity)))
        return np.zeros((len(batch.identity), 2))

    monkeypatch.setattr("jaxsent.methods.domain.hatn.network.predict", spy)
    jaxsent.load(run_folder, device="cpu:2", batch_size=7).predict(TEXTS[:8])
    assert seen == [(2, 7)] * 2
    for options, message in (({"device": "cpu:9"}, "from: cpu:0"), ({"batch_size": 0}, "from 1")):
        with pytest.raises(UserError, match=message):
            jaxsent.load(run_folder, **options)
