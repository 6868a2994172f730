import functools

import jax
import jax.numpy as jnp
import numpy as np
import optax
import pytest
from hypothesis import given
from hypothesis import strategies as st

from jaxsent.data.aspects.opinions import Opinion
from jaxsent.data.aspects.scheme import Scheme
from jaxsent.data.batching import deal
from jaxsent.data.tokenizers import Vocabulary
from jaxsent.encoders.lanes import Sequences
from jaxsent.engine import feeding
from jaxsent.methods.aspect import decisions
from jaxsent.methods.aspect.lstm.network import AspectLstm
from jaxsent.methods.aspect.lstm.reader import Questions
from jaxsent.methods.aspect.reader import Detection, Query
from jaxsent.nn.adagrad import Adagrad
from jaxsent.nn.lstm import State, lstm
from jaxsent.nn.updates import Gradients, Weights
from tests.helpers import assert_close

VOCABULARY = Vocabulary(list("abcdefgh"))
TABLE = np.random.default_rng(0).normal(size=(10, 5)).astype(np.float32)
TEXTS = ["a b c d e f", "h", "c c a g b d e h f a b", "g a b", "b e", "d f g a"]
SPANS = [(2, 5), (0, 1), (8, 9), (4, 5), (0, 3), (2, 3)]
FAMILY = [(name, False) for name in ("lstm", "td", "tc", "ae", "at", "atae")]
FAMILY += [("at", True), ("atae", True)]


def sigmoid(x):
    return 1 / (1 + jnp.exp(-x))


def plain_lstm(inputs, kernel, carried, first):
    (hidden, memory), states = first, []
    for own, kept in zip(inputs, carried[..., None], strict=True):
        i, f, g, o = jnp.split(own + (hidden * kept) @ kernel, 4, axis=-1)
        memory = sigmoid(f) * memory * kept + sigmoid(i) * jnp.tanh(g)
        states.append((hidden := sigmoid(o) * jnp.tanh(memory), memory))
    return State(*map(jnp.stack, zip(*states, strict=True)))


def test_the_lstm_and_its_gradients_match_a_plain_loop():
    rng = np.random.default_rng(0)
    shapes = (5, 2, 12), (3, 12), (2, 3), (2, 3), (2, 5, 2, 3)
    inputs, kernel, *first, pull = (jnp.array(rng.normal(size=s), jnp.float32) for s in shapes)
    carried = jnp.array([[1, 0], [1, 1], [0, 1], [1, 1], [1, 0]], bool)

    def results(layer):
        def run(inputs, kernel, first):
            states = layer(inputs, kernel, carried, first)
            return (jnp.stack(states) * pull).sum(), states

        return jax.jit(jax.grad(run, (0, 1, 2), has_aux=True))(inputs, kernel, State(*first))

    assert_close(results(lstm), results(plain_lstm))


@given(st.lists(st.integers(0, 12), min_size=1, max_size=13), st.integers(0, 3))
def test_lanes_hold_each_token_once_and_in_order(lengths, spare):
    texts = [" ".join("abcdefgh"[(row + k) % 8] for k in range(n)) for row, n in enumerate(lengths)]
    (rows,) = deal(np.arange(len(texts)), len(texts) + spare)
    lanes = Sequences(VOCABULARY, texts).collate(rows.index, rows.real)
    lanes = feeding.stack([lanes], (), feeding.sizes(lanes))
    assert lanes.real.sum() == sum(lengths)
    assert len(lanes.word) <= sum(lengths) / lanes.word.shape[1] + max(lengths)
    for row, text in enumerate(texts):
        slots = lanes.first[row] + np.arange(lengths[row]) * lanes.word.shape[1]
        assert [VOCABULARY.entries[i] for i in lanes.ids[lanes.word.ravel()[slots]]] == text.split()
        assert lanes.position.ravel()[slots].tolist() == list(range(lengths[row]))


@functools.cache
def build(variant, repaired, categories=0):
    network = AspectLstm(variant, repaired, 4, 3, categories, init_range=0.8)
    params = jax.jit(network.init)(jax.random.key(0), TABLE[:1], network.example())["params"]
    return network, jax.device_get(params), jax.jit(network.apply)


def batch_of(texts=TEXTS, spans=SPANS, categories=None, size=8, capacity=24):
    pairs = zip(spans, categories or [0] * len(texts), strict=True)
    questions = Questions(VOCABULARY, texts, [Query(n, *pair) for n, pair in enumerate(pairs)])
    batch = questions.collate(deal(np.arange(len(texts)), size)[0])
    return feeding.stack([batch], (), dict.fromkeys(feeding.sizes(batch), capacity))


def run(variant, repaired=False, categories=0, **options):
    _, params, apply = build(variant, repaired, categories)
    batch = batch_of(**options)
    return apply({"params": params}, TABLE[batch.text.ids], batch)


def reference(variant, repaired, p, text, span):
    """One unpadded example, from the papers' equations."""
    x = TABLE[VOCABULARY.encode(text.split()).ids]
    first, stop = span[0] // 2, span[1] // 2 + 1
    v = x[first:stop].mean(axis=0)

    def states(own, words):
        h, c, found = np.zeros(4), np.zeros(4), []
        kernel = np.concatenate([own[k] for k in ("recurrent", "input", "side") if k in own])
        for word in words:
            z = np.concatenate([h, word, *[v] * (variant in ("tc", "ae", "atae"))])
            i, f, g, o = np.split(z @ kernel + own["bias"], 4)
            c = c / (1 + np.exp(-f)) + np.tanh(g) / (1 + np.exp(-i))
            found.append(h := np.tanh(c) / (1 + np.exp(-o)))
        return np.array(found)

    s = (h := states(p["forward"], x))[-1]
    if variant in ("td", "tc"):
        s = np.r_[states(p["forward"], x[:stop])[-1], states(p["backward"], x[first:][::-1])[-1]]
    if variant in ("at", "atae"):
        a, b = h @ p["attention_states"], np.tile(v @ p["attention_aspect"], (len(h), 1))
        alpha = np.exp(np.tanh(a + b if repaired else np.c_[a, b]) @ p["score"])
        s = np.tanh(alpha / alpha.sum() @ h @ p["pooled"] + s @ p["last"])
    return s @ p["output"] + p["bias"]


@pytest.mark.parametrize(("variant", "repaired"), FAMILY)
def test_each_model_follows_its_equations_whatever_its_batch(variant, repaired):
    params, output = build(variant, repaired)[1], run(variant, repaired)
    expected = [
        reference(variant, repaired, params, *pair) for pair in zip(TEXTS, SPANS, strict=True)
    ]
    assert_close(output.logits[:6], np.array(expected))
    assert_close(run(variant, repaired, texts=TEXTS[2:3], spans=SPANS[2:3]).logits[0], expected[2])
    if output.attention is not None:
        assert_close(output.attention.sum(axis=1), np.array([1.0] * 6 + [0] * 2))
        assert np.count_nonzero(output.attention, axis=1).tolist() == [6, 1, 11, 3, 2, 4, 0, 0]


@pytest.mark.parametrize(("variant", "repaired"), FAMILY)
def test_which_models_notice_the_aspect(variant, repaired):
    output = run(variant, repaired, texts=TEXTS[:1] * 2, spans=[(0, 1), (6, 9)])
    blind = variant == "lstm" or (variant, repaired) == ("at", False)
    assert np.allclose(*output.logits[:2], atol=1e-5) == blind
    if variant == "at":
        assert np.allclose(*output.attention[:2], atol=1e-5) != repaired


def test_a_category_needs_no_place_in_the_text():
    options = {"texts": TEXTS[:1] * 2, "spans": [None] * 2, "categories": [1, 2]}
    _, params, apply = build("atae", False, 2)
    batch = batch_of(**options)
    assert not np.allclose(
        *apply({"params": params}, TABLE[batch.text.ids], batch).logits[:2], atol=1e-3
    )


@pytest.mark.parametrize(("variant", "repaired"), [("at", False), ("atae", False), ("at", True)])
def test_published_attention_gives_its_aspect_weights_no_gradient(variant, repaired):
    (network, params, _), batch = build(variant, repaired), jax.device_put(batch_of())

    def loss(params):
        given = jnp.array(TABLE)[batch.text.ids], batch, None
        return network.apply({"params": params}, *given, method="terms")["loss"][0]

    assert (np.abs(jax.jit(jax.grad(loss))(params)["attention_aspect"]).max() > 1e-5) == repaired


def test_each_side_of_td_lstm_stops_at_the_term():
    (_, params, apply), batch = (
        build("td", False),
        batch_of(["a b c", "a b h", "g b c"], [(2, 3)] * 3),
    )
    for side, same, other in ((slice(4), 1, 2), (slice(4, 8), 2, 1)):
        kernel = np.zeros_like(params["output"])
        kernel[side] = params["output"][side]
        logits = apply({"params": params | {"output": kernel}}, TABLE[batch.text.ids], batch).logits
        assert_close(logits[0], logits[same])
        assert not np.allclose(logits[0], logits[other], atol=1e-4)


def test_parameter_counts_are_those_of_the_published_models():
    counts = []
    for variant, _ in FAMILY[:6]:
        network = AspectLstm(variant, False, 300, 3, 0)
        shapes = jax.eval_shape(
            network.init, jax.random.key(0), jnp.zeros((1, 300)), network.example()
        )
        counts.append(sum(leaf.size for leaf in jax.tree.leaves(shapes)))
    assert counts == [722_103, 1_444_203, 2_164_203, 1_082_103, 1_082_703, 1_442_703]


def test_a_term_inside_a_word_is_cut_out_by_its_offsets():
    questions = Questions(VOCABULARY, ["a bcd e"], [Query(0, (3, 4), 0)])
    assert [VOCABULARY.entries[i] for i in questions.sequences.ids] == list("abcde")
    assert (questions.first[0], questions.stop[0]) == (2, 3)


@pytest.mark.parametrize("momentum", [0.0, 0.9])
def test_adagrad_on_the_rows_in_use_is_the_dense_rule(momentum):
    rng, rule = np.random.default_rng(0), Adagrad(momentum)
    ours = expected = Weights({"w": jnp.ones(3)}, jnp.array(TABLE))
    dense = optax.chain(optax.scale_by_rss(0.0, 1e-12), optax.sgd(0.1, momentum or None))
    state, dense_state = rule.init(ours), dense.init(expected)
    for ids in ([2, 5, 0, 0], [5, 7, 3, 0], [2, 9, 0, 0]):
        ids = jnp.array(ids)
        rows = jnp.array(rng.normal(size=(4, 5)), jnp.float32) * (ids > 0)[:, None]
        found = Gradients({"w": rows[0, :3]}, ids, rows)
        ours, state = rule.update(ours, state, found, (0.1, 0.1), jax.random.key(0))
        whole = Weights(found.network, jnp.zeros((10, 5)).at[ids].add(rows))
        change, dense_state = dense.update(whole, dense_state)
        expected = optax.apply_updates(expected, change)
    assert_close(ours, expected)


@pytest.mark.parametrize(
    ("tags", "spans"),
    [("BBO", [(0, 1), (1, 2)]), ("OIO", [(1, 2)]), ("BIOII", [(0, 2), (3, 5)]), ("OOO", [])],
)
def test_tags_become_spans(tags, spans):
    assert decisions.tag_spans(["OBI".index(tag) for tag in tags]) == spans


def test_a_category_that_no_term_takes_is_implicit():
    offsets, tags = np.array([[0, 5], [6, 12], [13, 18]]), np.eye(3)[[1, 1, 0]]
    links = np.array([[9.0, 0, 0], [9, 0, 0], [0, 0, 0]])
    found = Detection(np.array([0.9, 0.8, 0.1]), "", offsets, tags, links)
    pairs = decisions.extract(found, True, decisions.Thresholds())
    assert pairs == [((0, 5), 1), ((6, 12), 1), (None, 2)]


def test_equal_praise_and_blame_make_a_conflict():
    scheme = Scheme(["negative", "positive"], False, ["food", "price"], False, True, [])
    good, bad = (Opinion(category="food", probabilities=p) for p in ([0.1, 0.9], [0.9, 0.1]))

    def labels(*found):
        tone = np.mean([opinion.probabilities for opinion in found], axis=0)
        summary = decisions.summarise(
            found, scheme.categories, tone, scheme, decisions.Thresholds()
        )
        return [opinion.polarity for opinion in summary]

    assert labels(good, bad)[0] == "conflict"
    assert labels(good, bad, good) == ["positive", "positive"]
