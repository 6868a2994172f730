"""ACAN against a padded, dense version written straight from the paper's equations."""

import json

import jax
import jax.numpy as jnp
import numpy as np
import optax
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import jaxsent
from jaxsent import api, engine
from jaxsent.data import dataset
from jaxsent.data.examples import from_lists
from jaxsent.data.text import split
from jaxsent.data.tokenizers import Vocabulary
from jaxsent.encoders.cnn import Cnn, CnnConfig, Windows
from jaxsent.engine import feeding
from jaxsent.methods.domain.acan import network
from jaxsent.methods.domain.acan.stages import Task
from jaxsent.nn.updates import Weights
from tests.helpers import TINY, assert_close, command, reviews

SMALL = TINY | {"model.filters": 6}


def left_padded(entries, texts):
    words = [
        [corpus.words[token] for token in corpus.tokens] for corpus in (split([t]) for t in texts)
    ]
    longest = 1 + max(map(len, words))
    return np.array([[0] * (longest - len(own)) + [*map(entries.index, own)] for own in words], int)


def convolve(generator, table, ids):
    """Every window's activation, as [batch, positions, filters]."""
    embedded = table.at[0].set(generator["padding"])[ids]
    windows = jax.lax.conv_general_dilated(
        embedded, generator["kernel"], (1,), "SAME", dimension_numbers=("NWC", "WIO", "NWC")
    )
    return jax.nn.relu(windows + generator["bias"]) * (ids > 0)[..., None]


def noise_like(tree, scale=0.5):
    rng = np.random.default_rng(0)
    return jax.tree.map(lambda leaf: jnp.array(rng.normal(size=leaf.shape) * scale), tree)


GENERATOR = noise_like({"kernel": np.ones((3, 4, 5)), "bias": np.ones(5), "padding": np.ones(4)})
TABLE = noise_like(np.ones((8, 4)))


@jax.jit
def packed_and_padded(blocks, ids):
    def packed(generator, table):
        encoding = Cnn(5).apply({"params": generator}, table[blocks.ids], blocks, len(ids))
        return jnp.sin(encoding.pooled).sum(), encoding

    def padded(generator, table):
        windows = convolve(generator, table, ids)
        return jnp.sin(windows.max(axis=1)).sum(), windows

    return [jax.grad(loss, (0, 1), has_aux=True)(GENERATOR, TABLE) for loss in (packed, padded)]


@settings(max_examples=30)
@given(st.lists(st.lists(st.sampled_from("abcdef"), max_size=40), min_size=3, max_size=3))
def test_the_packed_cnn_has_the_padded_ones_features_and_gradients(texts):
    texts, vocabulary = [" ".join(words) for words in texts], Vocabulary(list("abcdef"))
    windows = Windows(CnnConfig(), vocabulary, split(texts))
    blocks = windows.collate(np.arange(3), np.ones(3, bool))
    ids = left_padded(vocabulary.entries, [*texts, "a " * 40])[:3]
    (ours, encoding), (theirs, activations) = packed_and_padded(
        feeding.stack([blocks], (), {"distinct": 8, "blocks": 12}), ids
    )
    assert_close(ours, theirs)
    assert_close(encoding.pooled, activations.max(axis=1))
    position = encoding.middle + (ids == 0).sum(axis=1, keepdims=True)
    at_middle = np.take_along_axis(
        np.array(activations), np.array(position).clip(0, 40)[:, None], 1
    )
    assert_close(np.where(encoding.pooled > 0, at_middle[:, 0], 0), encoding.pooled)


def test_stop_words_are_skipped_before_a_text_is_cut():
    corpus = split(["the pan is not very good", "the pan"])
    windows = Windows(
        CnnConfig(max_length=2, skip_stop_words=True), Vocabulary(corpus.words), corpus
    )
    assert [corpus.words[corpus.tokens[t]] for t in windows.origin] == ["pan", "not", "pan"]
    assert windows.notes() == ["cut text", ""]


def reference_iteration(weights, states, labelled, labels, source, target, weight):
    """The three steps on dense weights, with the published loss weights."""

    def features(w, ids):
        return convolve(w["generator"], w["table"], ids).max(axis=1)

    def probabilities(w, ids):
        parts = zip(w["classifiers"]["kernel"], w["classifiers"]["bias"], strict=True)
        return [jax.nn.softmax(features(w, ids) @ kernel + bias) for kernel, bias in parts]

    def sentiment(w):
        return -sum(jnp.log(p[jnp.arange(4), labels]).mean() for p in probabilities(w, labelled))

    def kl(w):
        means = (features(w, ids).mean(axis=0) for ids in (source, target))
        a, b = (jnp.clip(mean / mean.sum(), 1e-7, 1) for mean in means)
        return ((a - b) * jnp.log(a / b)).sum()

    def discrepancy(w):
        return jnp.abs(jnp.subtract(*probabilities(w, target))).mean()

    def pairwise(w, alike):
        f = features(w, target)
        delta = jnp.sqrt(jnp.maximum(((f[:2] - f[2:]) ** 2).mean(axis=1), 1e-7))
        return (alike * delta**2 + (1 - alike) * jnp.maximum(0, 1 - delta) ** 2).mean()

    def descend(w, step, parts, loss):
        found = {part: jax.grad(loss)(w)[part] for part in parts}
        scale = 10 / jnp.maximum(optax.tree.norm(found), 10)
        squares = states.get(step, jax.tree.map(jnp.zeros_like, found))
        states[step] = jax.tree.map(lambda v, g: 0.9 * v + 0.1 * (scale * g) ** 2, squares, found)
        w = w | jax.tree.map(
            lambda x, g, v: x - 0.01 * scale * g / (jnp.sqrt(v) + 1e-6),
            {part: w[part] for part in parts},
            found,
            states[step],
        )
        kernel = w["classifiers"]["kernel"]
        kernel *= jnp.minimum(1, 3 / jnp.linalg.norm(kernel, axis=1, keepdims=True))
        return w | {"classifiers": w["classifiers"] | {"kernel": kernel}}

    states = dict(states)
    weights = descend(weights, 1, list(weights), lambda w: sentiment(w) + 5 * kl(w))
    weights = descend(weights, 2, ["classifiers"], lambda w: sentiment(w) - 0.1 * discrepancy(w))
    predicted = sum(probabilities(weights, target)).argmax(axis=1)
    alike = (predicted[:2] == predicted[2:]).astype(float)

    def move(w):
        return sentiment(w) + 0.1 * discrepancy(w) + weight * pairwise(w, alike)

    for _ in range(2):
        weights = descend(weights, 3, ["generator", "table"], move)
    return weights, states


def test_iterations_follow_the_published_steps_with_dense_rmsprop():
    texts, labels = reviews(count=14)
    parts = {
        "train": from_lists("train", ["...", *texts[1:10]], labels[:10]),
        "dev": from_lists("dev", texts[10:], labels[10:]),
        "unlabelled": from_lists("unlabelled", reviews("gadgets", 9)[0]),
    }
    keys = {"acan.dropout": 0, "data.test_fold": False, "model.merge_numbers": False}
    keys |= {"train.learning_rate": 0.01, "train.embedding_rate": 0.01}
    config = api.resolve("acan_paper", SMALL | keys)
    task = Task.of(config, dataset.load(config.data, parts).training)
    stage = task.stage(np.array([0.5, 0.5]))
    inputs = stage.inputs._replace(steps=5760, table=noise_like(task.lexicon.table, 0.3))
    state = stage.program.init(inputs, jax.random.key(0))
    params = noise_like(state.weights.network)
    # One classifier's weights start beyond their limit.
    params["classifiers"]["kernel"] *= jnp.array([1, 3])[:, None, None]
    state = state._replace(weights=Weights(params, inputs.table), step=jnp.array(20 * 192))

    ids = left_padded(task.lexicon.tokenizer.entries, task.pools.texts)
    weights, states = params | {"table": inputs.table}, {}
    shards = [feeding.collate(stage, 0, step, 3) for step in range(3)]
    ours, theirs = jax.jit(stage.program.step), jax.jit(reference_iteration)
    for step, own in enumerate(shards):
        batch = feeding.stack(own, (3,), feeding.sizes(shards))
        state, _ = ours(state, inputs, batch, jax.random.key(0))
        rows = [r[stage.streams[n].draw(0, n, step)] for n, r in task.pools.roles(True).items()]
        given = ids[rows[0]], task.pools.labels[rows[0]], ids[rows[1]], ids[rows[2]], 0.86063
        weights, states = theirs(weights, states, *given)
    assert_close(state.weights.network | {"table": state.weights.table}, weights, atol=2e-4)


def test_the_paper_config_has_the_published_settings():
    config = api.resolve("acan_paper")
    model, train, options = config.model, config.train, config.acan
    assert (model.dim, model.filters, model.max_vocabulary) == (300, 300, 10_000)
    assert (model.merge_numbers, model.random_range, model.extra_words) == (True, 0.05, 0)
    assert (train.learning_rate, train.embedding_rate, train.clip) == (1e-4, 1e-4, 10)
    assert (train.sampling, train.batch_size, train.averaging) == ("replace", 50, 0)
    assert (options.dropout, options.word_dropout, options.match_classes) == (0.5, 0, False)
    assert engine.Schedule.of(train, 1600) == engine.Schedule(5760, 192, 30)
    weights = [options.regulariser * network.ramp(epoch / 30) for epoch in (0, 1, 10, 20, 29)]
    np.testing.assert_allclose(weights, [0, 0.0140, 0.1626, 0.8606, 1.4917], atol=1e-4)


def test_numerals_can_share_one_entry():
    vocabulary = Vocabulary(["<number>", "4x"])
    assert vocabulary.encode(["12", "3.50", "4x", "x4"]).ids.tolist() == [2, 2, 3, 1]


@pytest.mark.parametrize(
    ("name", "terms"),
    [
        ("acan_baseline", set()),
        ("acan_kl", {"alignment"}),
        ("acan_mmd", {"alignment", "discrepancy", "regulariser"}),
    ],
)
def test_rungs_train_the_terms_that_they_name(name, terms):
    texts, labels = reviews(count=30)
    unlabelled = reviews("gadgets", 30)[0]
    model = jaxsent.fit(name, train=texts, labels=labels, unlabelled=unlabelled, overrides=SMALL)
    logged = model.metrics["stages"][-1]["history"][0]["train"]
    assert set(logged) == {"accuracy", *(f"{term}_loss" for term in {"sentiment", *terms})}


@pytest.fixture(scope="module")
def skewed(tmp_path_factory):
    """Three classes, and a target that is nine tenths of one of them."""
    rng, names = np.random.default_rng(0), ["bad", "ok", "good"]
    opinions = {"bad": ["awful", "dire"], "ok": ["fair", "middling"], "good": ["superb", "lovely"]}

    def domain(nouns, labels):
        return [
            " ".join(rng.permutation([*rng.choice(nouns, 5), rng.choice(opinions[label])]))
            for label in labels
        ]

    labels, gold = names * 60, ["good"] * 180 + ["bad", "ok"] * 10
    target = domain(["kettle", "lid", "the", "is", "it"], gold)
    folder = tmp_path_factory.mktemp("acan") / "skewed"
    keys = {"model.vectors": None, "model.dim": 16, "model.filters": 24, "train.batch_size": 20}
    model = jaxsent.fit(
        "acan",
        train=domain(["room", "bed", "the", "is", "it"], labels),
        labels=labels,
        test=target,
        test_labels=gold,
        overrides=keys | {"data.unlabelled": "test", "train.learning_rate": 0.01},
        out=folder,
    )
    sections = json.loads((folder / "analysis.json").read_text())
    return model, {section["title"]: section["entries"] for section in sections}


def test_a_skewed_target_keeps_its_shares_and_the_report_shows_them(skewed):
    model, sections = skewed
    source, alone, adapted = (row["classes"]["good"] for row in sections["Class shares"])
    assert source == pytest.approx(1 / 3, abs=0.03)
    assert alone > 0.8
    assert adapted == pytest.approx(0.9, abs=0.04)
    assert model.metrics["test"]["accuracy"] > 0.95
    assert "Source-only model on" in (model.folder / "report.html").read_text()


def test_top_trigrams_hold_the_class_words_with_the_targets_own_in_bold(skewed):
    model, sections = skewed
    good = next(entry for entry in sections["Top trigrams"] if entry["label"] == "good")
    assert all(
        {"superb", "lovely"} & {w for w, _ in p} for p in next(iter(good["phrases"].values()))
    )
    words = [word for phrases in good["phrases"].values() for phrase in phrases for word in phrase]
    assert {word for word, bold in words if bold} == {"kettle", "lid"}
    assert "<b>kettle</b>" in (model.folder / "report.html").read_text()
    sizes = {
        (group["domain"], group["label"]): len(group["points"]) for group in sections["Features"]
    }
    assert (len(sizes), sizes["target", "good"]) == (6, 180)


def test_a_saved_model_scores_any_text_whatever_its_batch(skewed):
    texts = ["superb kettle", "???", "ส่งช้ามาก", "the lid is dire " * 200]
    together = jaxsent.load(skewed[0].folder).predict(texts)
    assert [record["predicted_label"] for record in together[::3]] == ["good", "bad"]
    assert together[2]["note"] == "mostly unknown words"
    for text, record in zip(texts, together, strict=True):
        assert skewed[0].predict([text]) == [pytest.approx(record, abs=1e-5)]


def test_two_reports_go_side_by_side_and_replace_neither(skewed, run_folder, capsys):
    first = skewed[0].folder
    before = (first / "report.html").read_bytes()
    assert command(capsys, "report", first, run_folder).out.strip() == str(
        first / "beside-run.html"
    )
    page = (first / "beside-run.html").read_text()
    assert all(part in page for part in ("Top trigrams", "NP-net", "<td>acan</td><td>hatn</td>"))
    assert page.count("<h2>Class shares</h2>") == 1
    assert (first / "report.html").read_bytes() == before
