"""`classify` and Hub classifiers, as a user runs them, on a tiny model with random weights."""

import csv
import json

import jax
import jax.numpy as jnp
import numpy as np
import pytest

import jaxsent
from jaxsent import api
from jaxsent.data import dataset
from jaxsent.errors import UserError
from jaxsent.methods.domain import classify
from jaxsent.methods.domain.adapting import Adapting, Roles
from jaxsent.methods.domain.classify import analysis, teaching
from jaxsent.methods.domain.classify.course import Course
from jaxsent.methods.domain.pools import Pools
from tests.batch_jobs import check_batch_job
from tests.helpers import SAMPLE, arguments, assert_close, command, reviews, write_csv
from tests.tiny_models import write_model

KEYS = {"train.frozen_layers": 0, "train.learning_rate": 0.004, "train.min_steps": 320}
KEYS |= {"train.max_tokens": 64, "model.max_tokens": 64, "train.dropout": 0}


@pytest.fixture(scope="module")
def encoder(tmp_path_factory):
    return write_model(tmp_path_factory.mktemp("hub") / "tuned", labels=["BAD", "GOOD"])


@pytest.fixture(scope="module")
def adapted(encoder, tmp_path_factory):
    keys, out = SAMPLE | KEYS | {"model.encoder": encoder}, tmp_path_factory.mktemp("runs") / "run"
    return jaxsent.fit("classify", overrides=keys, out=out, progress=False)


def course_of(encoder, **keys):
    config = api.resolve("classify", SAMPLE | {"model.encoder": encoder} | keys)
    return Course.of(config, dataset.load(config.data).training)


def test_it_learns_and_reports_what_adapting_changed(adapted):
    metrics, page = adapted.metrics, (adapted.folder / "report.html").read_text(encoding="utf-8")
    assert [stage["name"] for stage in metrics["stages"]] == ["source", "adaptation_1"]
    assert metrics["stages"][0]["history"][0]["train"]["accuracy"] > 0.7
    assert metrics["dev"]["accuracy"] > 0.6
    assert 0.5 < metrics["method"]["adaptation"]["agreement"] < 1
    assert metrics["method"]["estimated_minutes"] >= 1
    for title in ("Did adapting help?", "Class shares", "Rows most worth labelling"):
        assert title in page


def test_a_rows_result_does_not_depend_on_its_batch_or_on_the_hub_folder(adapted, encoder):
    texts = [*reviews("gadgets", 30)[0], "Great. " * 200]
    hidden = encoder.rename(encoder.with_name("away"))
    try:
        together = jaxsent.load(adapted.folder).predict(texts)
    finally:
        hidden.rename(encoder)
    alone = [adapted.predict([text])[0] for text in texts[::6]]
    assert_close(*([row["p_positive"] for row in own] for own in (together[::6], alone)))
    assert together[-1]["note"] == "cut text"


def test_an_export_predicts_as_its_run_does(adapted, tmp_path, capsys):
    assert command(capsys, "export", adapted.folder, "--out", tmp_path / "hub").code == 0
    texts = reviews("gadgets", 8)[0]
    ours, exported = (own.predict(texts) for own in (adapted, jaxsent.load(tmp_path / "hub")))
    assert_close(*([row["p_positive"] for row in own] for own in (ours, exported)))
    assert "`negative`, `positive`" in (tmp_path / "hub" / "README.md").read_text()
    code, _, err = command(capsys, "export", adapted.folder, "--out", tmp_path)
    assert (code, "already holds" in err) == (2, True)


def test_only_a_transformer_exports(run_folder, tmp_path, capsys):
    code, _, err = command(capsys, "export", run_folder, "--out", tmp_path / "hub")
    assert (code, "classify" in err, list(tmp_path.iterdir())) == (2, True, [])


def test_a_hub_classifier_predicts_without_training(encoder, tmp_path, capsys):
    file = write_csv(tmp_path / "new.csv", ["id", "text"], ["007", "A good room."], ["8", ""])
    code, out, _ = command(capsys, "predict", encoder, file)
    scored, blank = csv.DictReader(out.splitlines())
    assert (code, scored["id"], blank["note"]) == (0, "007", "empty text")
    assert float(scored["p_BAD"]) + float(scored["p_GOOD"]) == pytest.approx(1)


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({}, "no classifier of texts. Train one"),
        ({"labels": ["score"]}, "not one label"),
        ({"labels": ["a", "b"], "problem_type": "multi_label_classification"}, "not one label"),
    ],
)
def test_a_hub_model_that_gives_no_label_is_refused(keys, message, tmp_path):
    with pytest.raises(UserError, match=message):
        jaxsent.load(write_model(tmp_path / "model", **keys))


@pytest.mark.online
def test_the_hubs_sentiment_model_predicts_by_name():
    model = jaxsent.load("distilbert/distilbert-base-uncased-finetuned-sst-2-english")
    found = model.predict(["Leaks after a week, and I hate it.", "A lovely kettle."])
    assert [row["predicted_label"] for row in found] == ["NEGATIVE", "POSITIVE"]


def test_with_no_target_text_it_is_a_plain_fine_tune_of_any_labels(encoder, tmp_path, capsys):
    texts, labels = reviews("hotels", 60)
    rows = [[text, "so-so" if n % 5 == 0 else labels[n]] for n, text in enumerate(texts)]
    keys = {"data.train": write_csv(tmp_path / "old.csv", ["text", "label"], *rows)}
    keys |= {"model.encoder": encoder, "train.steps": 2}
    code, _, err = command(capsys, "train", "classify", *arguments(keys), "--out", tmp_path / "run")
    metrics = json.loads((tmp_path / "run" / "metrics.json").read_bytes())
    assert (code, [stage["name"] for stage in metrics["stages"]]) == (0, ["source"])
    assert err.index("this run takes about") < err.index("source: step")
    assert sorted(metrics["dev"]["classes"]) == ["negative", "positive", "so-so"]


def test_a_few_target_labels_are_trained_on_in_every_stage(encoder, tmp_path, no_compilation):
    rows = [[f"Gadget {n} is {word}.", word] for n in range(3) for word in ("positive", "negative")]
    few = {"data.target_labelled": write_csv(tmp_path / "few.csv", ["text", "label"], *rows)}
    course = course_of(encoder, **few)
    for adapt in (False, True):
        used = [course.pools.texts[row] for row in course.rows(adapt)]
        assert [used.count(text) for text, _ in rows] == [4] * 6
    with pytest.raises(UserError, match="only classify"):
        jaxsent.fit("hatn", overrides=SAMPLE | few)


def test_the_budget_bounds_each_domains_tokens_and_keeps_every_class(encoder):
    course = course_of(encoder, **{"train.budget": 1000})
    for rows in (course.pools.train, course.pools.target):
        assert course.short.lengths[rows].sum() == pytest.approx(1000, rel=0.2)
    assert set(course.pools.labels[course.pools.train]) == {0, 1}


@pytest.mark.parametrize("positive", [0.5, 0.9])
def test_the_word_view_mends_guesses_and_keeps_the_targets_class_shares(positive):
    """The target has words of its own, and the encoder is right four times in five."""
    rng = np.random.default_rng(0)

    def texts(labels, domain):
        words = (rng.integers(10, size=8) + 7 * label for label in labels)
        return [" ".join(f"{domain}{n}" for n in own) for own in words]

    source, truth = np.arange(100) % 2, (rng.random(600) < positive).astype(int)
    labelled = dataset.Labelled(texts(source, "s"), source)
    data = dataset.TrainingData([0, 1], labelled, labelled, [], texts(truth, "t"), [], "", "")
    margin = 2 * truth - 1 + 1.2 * rng.normal(size=len(truth))
    logits = np.stack([-margin, margin], axis=1)
    alone, both = (teaching.guess(Pools.of(data), logits, say, False) for say in (0, 0.7))
    assert (alone.argmax(axis=1) == (margin > 0)).all()
    assert np.mean(both.argmax(axis=1) == truth) > np.mean((margin > 0) == truth) + 0.01
    assert abs(both.argmax(axis=1).mean() - positive) <= abs(np.mean(margin > 0) - positive) + 0.03


@pytest.mark.parametrize("positive", [0.1, 0.5, 0.9])
@pytest.mark.parametrize("shift", [-1.5, 0, 1.5])
def test_recentring_undoes_a_shift_whatever_the_class_shares(positive, shift):
    rng = np.random.default_rng(0)
    truth = rng.random(2000) < positive
    margin = 6 * truth - 3 + 1.2 * rng.normal(size=2000) + shift
    logits = np.stack([-margin, margin], axis=1) / 2
    assert teaching.has_valley(logits)
    found = teaching.recentred(logits).argmax(axis=1)
    assert min((found == truth)[truth == label].mean() for label in (0, 1)) > 0.95


def test_recentring_does_not_split_a_target_of_one_class():
    logits = np.random.default_rng(0).normal(1.5, 0.6, (2000, 1)) * [-1, 1]
    assert logits[:, 1].min() < 0
    np.testing.assert_array_equal(teaching.recentred(logits), logits)


def test_a_hump_with_a_long_tail_is_no_valley():
    """Such are the margins on a skewed target, where a mixture alone moves the boundary."""
    margin = 5 - np.random.default_rng(0).exponential(4, 2000).clip(max=30)
    margin = margin[margin > -6]
    logits = np.stack([-margin, margin], axis=1) / 2
    assert not np.allclose(teaching.recentred(logits), logits)
    assert not teaching.has_valley(logits)


@pytest.mark.parametrize("shares", [(0.1, 0.9), (0.9, 0.1), (0.05, 0.15, 0.8)])
def test_anchoring_undoes_a_drift_of_the_boundary(shares):
    rng, classes = np.random.default_rng(0), len(shares)
    labels = rng.choice(classes, 2000, p=shares)
    logits = 3 * np.eye(classes)[labels] + rng.normal(size=(2000, classes))
    drifted = logits + 2 * np.eye(classes)[np.argmax(shares)]
    assert teaching.has_rare_class(np.arange(classes), logits)
    assert not teaching.has_rare_class(logits.argmax(axis=1), logits)
    found = (drifted + teaching.anchor(drifted, logits)).argmax(axis=1)
    kept = [np.mean(own == logits.argmax(axis=1)) for own in (drifted.argmax(axis=1), found)]
    assert kept[0] < 0.98 < 0.99 < kept[1]


def test_anchoring_does_not_banish_a_class_that_was_never_guessed():
    logits = np.random.default_rng(0).normal([-3, 3], 0.5, (500, 2))
    np.testing.assert_allclose(teaching.anchor(logits, logits), 0, atol=1e-3)


def test_domain_distance_runs_from_alike_to_apart():
    source, target = np.random.default_rng(0).normal(size=(2, 200, 5))
    assert analysis.domain_distance(source, target) < 0.3
    assert analysis.domain_distance(source, target + 5) == 2
    assert analysis.domain_distance(source[:3], target) is None


@pytest.mark.parametrize("loss", ["reversal", "alignment", "pivots"])
def test_the_adapting_losses_take_any_features_and_ignore_padding(loss):
    features, key = jax.random.normal(jax.random.key(0), (10, 6)), jax.random.key(1)
    row = jnp.arange(10)
    roles = Roles(
        (row < 8) & (row % 3 == 0), (row < 8) & (row % 3 > 0), row % 2, jnp.eye(10, 2, dtype=int)
    )
    params = Adapting(2).init(key, features, roles)

    @jax.jit
    @jax.value_and_grad
    def term(features, roles):
        progress = [jnp.array(0.9)] * (loss != "pivots")
        return Adapting(2).apply(params, features, roles, *progress, method=loss)

    (padded, gradient), (plain, own) = (
        term(features, roles),
        term(*jax.tree.map(lambda x: x[:8], (features, roles))),
    )
    assert_close((padded, gradient), (plain, jnp.pad(own, ((0, 2), (0, 0)))))
    if loss != "alignment":
        # Descent helps the pivot heads, and hinders the domain head.
        assert (term(features - 0.1 * gradient, roles)[0] > padded) == (loss == "reversal")
    assert np.isfinite(term(features, roles._replace(source=row < 0))[1]).all()


def test_a_transformer_predicts_in_a_batch_job(adapted, tmp_path):
    check_batch_job(adapted.folder, ["A good room.", "", "Awful, and it leaks."], tmp_path)


def test_a_skewed_target_moves_the_weights_halfway_and_keeps_the_guessed_shares(encoder):
    course = course_of(encoder)
    before, target = course.first_weights(), course.pools.target
    logits = course.logits(before, target)
    margin = logits[:, 1] - logits[:, 0]
    guesses = np.eye(2)[(margin > np.quantile(margin, 0.1)).astype(int)]
    learned = {"classifier": jax.tree.map(lambda leaf: 3 * leaf, before["classifier"])}
    found = classify._cautious(course, before, learned, guesses)
    assert_close(found["classifier"]["kernel"], 2 * before["classifier"]["kernel"], atol=1e-3)
    shares = [course.logits(before | own, target).argmax(axis=1).mean() for own in (learned, found)]
    assert abs(shares[1] - 0.9) < abs(shares[0] - 0.9) / 2
