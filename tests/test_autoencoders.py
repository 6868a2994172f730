"""The autoencoders against a plain version of the paper's equations, their scores and commands."""

import csv
import io
import itertools
import json

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import jaxsent
from jaxsent import api
from jaxsent.data import paragraphs, text
from jaxsent.data.batching import deal
from jaxsent.data.rewriting.words import END, START
from jaxsent.data.tokenizers import Vocabulary
from jaxsent.encoders.paragraph import ParagraphConfig
from jaxsent.encoders.paragraph_layout import END_OF_SENTENCE
from jaxsent.engine import feeding
from jaxsent.errors import UserError
from jaxsent.methods.autoencoder import network_of
from jaxsent.methods.autoencoder.network import Batch
from jaxsent.metrics import reconstruction
from jaxsent.nn import decoding
from tests.batch_jobs import check_batch_job
from tests.helpers import assert_close, command, write_csv, write_opposed

KINDS = "standard", "hierarchical", "attention"
WORDS = Vocabulary([*"abcde", "."])
TEXTS = ["a b. c d e a b c d e a b. z.", "e", "b a c d e b a c. d."]
TABLE = np.random.default_rng(0).normal(size=(11, 4)).astype(np.float32)


def plain_logits(p, ids, kind):
    """One unpadded paragraph, through two layers. A state is each layer's (h, c)."""

    def advance(part, name, x, state):
        after = []
        for n, (h, c) in enumerate(state):
            w, u, b = (p[part][f"{name}_{n}_{key}"] for key in ("input", "recurrent", "bias"))
            i, f, g, o = (x @ w + h @ u + b).reshape(4, -1)
            c = c / (1 + np.exp(-f)) + np.tanh(g) / (1 + np.exp(-i))
            after.append((x := np.tanh(c) / (1 + np.exp(-o)), c))
        return after

    def read(name, inputs):
        states = [[(np.zeros(3), np.zeros(3))] * 2]
        for x in inputs[::-1]:
            states.append(advance("encoder", name, x, states[-1]))
        return states[-1], np.array([state[-1][0] for state in states[1:]])

    sentences = np.split(ids, np.flatnonzero(ids == END_OF_SENTENCE) + 1)
    code, _ = read("words", TABLE[ids])
    if kind != "standard":
        code, memory = read("sentences", [read("words", TABLE[own])[1][-1] for own in sentences])
    tops = []
    for sentence in sentences:
        state = code
        for word in sentence:
            tops.append(state[-1][0])
            state = advance("decoder", "words", TABLE[word], state)
        x = state[-1][0]
        if kind == "attention":
            joined = np.array([np.r_[m, code[-1][0]] for m in memory])
            weights = np.exp(np.tanh(joined @ p["decoder"]["attention"]) @ p["decoder"]["score"])
            x = np.r_[x, weights @ memory / weights.sum()]
        code = code if kind == "standard" else advance("decoder", "sentences", x, code)
    return np.array(tops) @ p["output"] + p["bias"]


@pytest.mark.parametrize("kind", KINDS)
def test_teacher_forcing_and_stepping_give_the_logits_of_the_equations(kind):
    config = ParagraphConfig(kind=kind, hidden=3, layers=2)
    network, tokens = network_of(config, WORDS), config.tokenise(WORDS)(TEXTS)
    (rows,), rng = deal(np.arange(3), 4), np.random.default_rng(1)
    batch = Batch(tokens.collate(rows.index, rows.real), tokens.script(rows), rows.real)
    batch = feeding.stack([batch], (), {k: n + 3 for k, n in feeding.sizes(batch).items()})
    given = jnp.array(TABLE[batch.text.ids]), jax.device_put(batch), None
    shapes = jax.eval_shape(lambda: network.init(jax.random.key(0), *given, method="terms"))
    params = jax.tree.map(lambda own: jnp.array(rng.normal(size=own.shape)), shapes)
    texts = np.split(tokens.ids, np.flatnonzero(tokens.ids == END) + 1)[:-1]
    assert np.count_nonzero(texts[0] == END_OF_SENTENCE) == 2 * (kind != "standard")
    expected = [plain_logits(jax.device_get(params["params"]), own, kind) for own in texts]
    fed = np.ones((len(texts[0]), 4), int)
    for row, own in enumerate(texts):
        fed[: len(own), row] = START, *own[:-1]

    @jax.jit
    def both():
        stepper = network.apply(params, jnp.array(TABLE), given[1].text, method="stepper")
        return network.apply(params, *given, method="forced"), jax.lax.scan(*stepper, fed)[1]

    forced, stepped = both()
    assert_close(forced[: len(tokens.ids)], np.concatenate(expected))
    assert_close([stepped[: len(own), row] for row, own in enumerate(texts)], expected)


@pytest.mark.parametrize("seed", range(2))
def test_a_beam_that_holds_every_text_finds_the_best(seed):
    logits = np.random.default_rng(seed).normal(size=(2, 6, 6)).astype(np.float32) * 2
    logs = np.asarray(jax.nn.log_softmax(logits, where=np.array([0, 1, 0, 1, 1, 1], bool)))

    def step(row, last):
        return row, jnp.array(logits)[row, last]

    def mean(row, words):
        words = words[: words.index(END) + 1] if END in words else words
        return logs[row, (START, *words[:-1]), words].mean()

    for row, found in enumerate(decoding.beam(step, jnp.arange(2), 2, 3, 64).T.tolist()):
        best = max(itertools.product((1, 3, 4, 5), repeat=3), key=lambda own: mean(row, own))
        assert [word for word in found if word] == [*itertools.takewhile(END.__ne__, best)]


def test_the_scores_worked_examples():
    source, output = list("abacd"), list("aaab")
    assert [reconstruction.rouge(source, output, n) for n in (1, 2)] == [3 / 5, 1 / 4]
    assert reconstruction.bleu([source], [output], 2) == pytest.approx(38.94, abs=0.005)
    cases = {(1, 2, 3): 0, (2, 3, 4): 0, (2, 1, 3): 4 / 3, (1, 1, 1): 4 / 3, (3, 2, 1): 8 / 3}
    assert [*map(reconstruction.coherence, cases)] == pytest.approx([*cases.values()])
    assert reconstruction.alignment(["ab", "cd", "ab"], ["cde", "a", "z"]) == [1, 0, 0]


def test_a_stock_answer_gains_nothing_over_the_control():
    texts = ["The room. The bed.", "The soup is cold.", "A book.", "The end of it."]
    copied, stock = (reconstruction.scores(texts, own, "hhbb") for own in (texts, ["the."] * 4))
    assert (copied["rouge_1"], copied["coherence"], copied["one_sentence_outputs"]) == (1, 0, 3)
    assert copied["rouge_gain"] > 0.5
    assert (stock["rouge_1"] > 0.3, stock["rouge_gain"]) == (True, pytest.approx(0))
    assert reconstruction.scores(["a b"] * 2, ["a b"] * 2, "hh")["rouge_gain"] == 1
    assert reconstruction.strangers([5, 30, 6, 31, 7], "aaaab") == [2, 3, 0, 1, 4]


@given(
    st.lists(st.sampled_from(["a", "It's", "3.5", ".", "!\n", ",", "Mr.", '."', "&amp;"])),
    st.integers(4, 9),
)
def test_cutting_keeps_every_word_and_keeps_to_the_limit(words, limit):
    def read(texts):
        corpus = text.split(texts, marks=True)
        return [corpus.words[token] for token in corpus.tokens]

    (found,) = paragraphs.cut([whole := " ".join(words)], limit)
    assert read([part for part, _ in found]) == read([whole])
    assert all(len(read([part])) == size <= limit for part, size in found)


MEMORISED = ["The soup was cold. We left early.", "Great room! Quiet, too.", "We loved the view."]
MEMORISED += ["It leaks. The lid was loose. Never again."]


@pytest.fixture(scope="module")
def memorisers(tmp_path_factory):
    keys = {"model.vectors": None, "model.dim": 24, "model.hidden": 24, "data.drop_overlap": False}
    keys |= {"train.epochs": 0, "train.min_steps": 160, "train.evaluations": 1}
    keys |= {"train.batch_size": 4, "train.learning_rate": 0.02, "train.word_dropout": 0}
    folder = tmp_path_factory.mktemp("autoencoders")
    given = {"train": MEMORISED, "dev": MEMORISED, "progress": False}
    return lambda kind: jaxsent.fit(
        "autoencoder", overrides=keys | {"model.kind": kind}, out=folder / kind, **given
    )


@pytest.mark.parametrize("kind", KINDS)
def test_each_memorises_a_few_paragraphs(kind, memorisers):
    model = memorisers(kind)
    assert [own["reconstruction"] for own in model.predict(MEMORISED)] == [
        *map(str.lower, MEMORISED)
    ]
    assert (model.metrics["dev"]["rouge_2"], model.metrics["dev"]["coherence"]) == (1, 0)


def test_the_commands_reconstruct_embed_and_score(memorisers, tmp_path, capsys):
    model = memorisers("attention")
    texts = [MEMORISED[0], " ", "&amp;", "ส่งช้ามาก", "We loved the view. " * 30]
    path = write_csv(tmp_path / "new.csv", ["id", "review"], *enumerate(texts))
    code, out, err = command(capsys, "predict", model.folder, path, "--beam", 3)
    assert code == 0, err
    rows = list(csv.DictReader(io.StringIO(out)))
    assert (rows[0]["reconstruction"], rows[1]["note"]) == (MEMORISED[0].lower(), "empty text")
    assert rows[3]["note"] == "mostly unknown words"
    assert 0 < len(rows[2]["reconstruction"].split()) <= 1
    vectors = model.embed(texts)
    assert (vectors.shape, np.isfinite(vectors).all(), vectors[1].any()) == ((5, 48), True, False)
    assert_close(model.embed(texts[:1])[0], vectors[0])
    gold = write_csv(tmp_path / "gold.csv", ["text"], *([own] for own in MEMORISED))
    assert json.loads(command(capsys, "evaluate", model.folder, gold, "--json").out)["rouge_1"] == 1
    assert "Reconstructions" in (model.folder / "report.html").read_text(encoding="utf-8")
    assert "from 1 to 16" in command(capsys, "predict", model.folder, path, "--beam", 99).err


def test_a_classifier_says_that_it_has_no_embeddings(model):
    with pytest.raises(UserError, match="no embeddings"):
        model.embed(["Fine."])


def test_a_text_lies_in_one_split(tmp_path):
    texts = [f"Review {n} opens here. Review {n} closes here." for n in range(30)] * 2
    path = write_csv(tmp_path / "a.csv", ["text"], *([own] for own in texts))
    config = api.resolve("autoencoder", {"data.train": path, "data.max_words": 5})
    data = paragraphs.load(config.data).training
    train, dev = ({own.split()[1] for own in part.texts} for part in (data.train, data.dev))
    assert (len(train), len(dev), train & dev, len(data.dev.texts)) == (27, 3, set(), 6)


@pytest.mark.parametrize(
    ("kind", "millions"), [("standard", 114), ("hierarchical", 178), ("attention", 184)]
)
def test_the_paper_config_has_the_published_sizes(kind, millions):
    model = api.resolve("autoencoder_paper", {"model.kind": kind}).model
    network = network_of(model, Vocabulary([*map(str, range(model.max_vocabulary))]))
    given = jax.random.key(0), jnp.zeros((1, model.dim)), network.example(), None
    shapes = jax.eval_shape(lambda: network.init(*given, method="terms"))
    count = sum(leaf.size for leaf in jax.tree.leaves(shapes)) + network.vocabulary * model.dim
    assert round(count / 1e6) == millions


def test_the_paper_config_steps_on_hotel_reviews(mirror):
    keys = {"data.name": "hotels", "data.dev_share": 0.005, "train.steps": 2, "model.layers": 2}
    keys |= {"model.dim": 8, "model.hidden": 8, "model.max_vocabulary": 200}
    metrics = jaxsent.fit("autoencoder_paper", overrides=keys, progress=False).metrics
    entropy = metrics["stages"][0]["history"][0]["train"]["token_entropy"]
    assert entropy == pytest.approx(np.log(205), abs=0.2)
    assert metrics["test"]["length_ratio"] <= 1.5


ASPECTS = {"train.epochs": 0, "train.min_steps": 128, "train.evaluations": 1}
ASPECTS |= {"train.learning_rate": 0.01, "train.batch_size": 16, "train.vector_dropout": 0}


@pytest.mark.parametrize("method", ["encode_classify", "absa"])
def test_an_aspect_model_learns_on_a_borrowed_encoder_and_keeps_it(
    method, memorisers, tree_run, tmp_path
):
    lender = memorisers("attention") if method == "encode_classify" else tree_run
    lender.save(tmp_path / "lender")
    keys = ASPECTS | {"model.encoder": tmp_path / "lender"}
    train = write_opposed(tmp_path / "a.xml", 100)
    model = jaxsent.fit(method, train=train, overrides=keys, progress=False)
    assert model.metrics["dev"]["category_f1"] > 0.6
    before, after = (own._stored.saved.weights["network"]["encoder"] for own in (lender, model))
    moved = max(jax.tree.leaves(jax.tree.map(lambda a, b: np.abs(a - b).max(), before, after)))
    assert (moved > 0) == (method == "absa")
    (tmp_path / "lender").rename(tmp_path / "gone")
    model.save(tmp_path / "own")
    texts = ["The soup was great but the bill was poor.", ""]
    assert jaxsent.load(tmp_path / "own").predict(texts) == model.predict(texts)


def test_encode_then_classify_as_published_steps_and_needs_an_encoder(
    tree_run, run_folder, tmp_path
):
    train, keys = write_opposed(tmp_path / "a.xml", 40), {"train.steps": 2}
    for encoder, message in ((None, "needs a trained encoder"), (run_folder, "a model of hatn")):
        with pytest.raises(UserError, match=message):
            jaxsent.fit("encode_classify", train=train, overrides={"model.encoder": encoder})
    keys |= {"model.encoder": tree_run.folder}
    model = jaxsent.fit("encode_classify_paper", train=train, overrides=keys, progress=False)
    kernels = [v for k, v in model._stored.saved.weights["categories"].items() if "kernel" in k]
    assert [len(own) for own in kernels] == [16, 2000, 1000, 256, 64]


def test_an_autoencoder_predicts_in_a_batch_job(memorisers, tmp_path):
    check_batch_job(memorisers("attention").folder, MEMORISED[:2], tmp_path)
