"""HATN against a padded version written straight from the paper's equations."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import jaxsent
from jaxsent import api, engine
from jaxsent.data import dataset
from jaxsent.data.examples import from_lists
from jaxsent.data.text import split
from jaxsent.data.tokenizers import Vocabulary
from jaxsent.encoders.han import Documents, HanConfig
from jaxsent.engine import feeding
from jaxsent.methods.domain import hatn
from jaxsent.methods.domain.hatn import pivots
from jaxsent.methods.domain.hatn.program import annealing
from jaxsent.methods.domain.hatn.reader import Attention
from jaxsent.nn.updates import Weights
from tests.helpers import TINY, assert_close, reviews

PIVOTS = [["terrible", "poor", "awful"], ["great", "excellent"]]
GRID = 3, 6


def joint_phase(name="hatn_paper", **overrides):
    texts, labels = reviews(count=12)
    # One review is all pivots, and one has no words, so that whole rows are masked.
    parts = {
        "train": from_lists(
            "train", ["Great! Excellent", "...", *texts[2:4]], ["positive", "negative"] * 2
        ),
        "dev": from_lists("dev", texts[4:], labels[4:]),
        "unlabelled": from_lists("unlabelled", reviews("gadgets", 9)[0]),
    }
    sizes = {"model.max_sentences": GRID[0], "model.max_words": GRID[1], "model.min_count": 1}
    config = api.resolve(name, TINY | sizes | {"train.gradient_noise": 0} | overrides)
    first = hatn.first_phase(config, dataset.load(config.data, parts).training)
    return hatn.second_phase(config, first, PIVOTS)


def padded(phase, rows):
    """Ids, the pivot mask and pivot presence, from the texts by plain loops."""
    ids = np.zeros((len(rows), *GRID), int)
    hidden, present = ids > 0, np.zeros((len(rows), 2), int)
    for n, row in enumerate(rows):
        corpus = split([phase.pools.texts[row]])
        present[n] = [any(word in corpus.words for word in words) for words in PIVOTS]
        for s, tokens in enumerate(
            np.split(corpus.tokens, corpus.sentence_starts[1:-1])[: GRID[0]]
        ):
            for w, token in enumerate(tokens[: GRID[1]]):
                ids[n, s, w] = phase.lexicon.tokenizer.entries.index(corpus.words[token])
                hidden[n, s, w] = corpus.words[token] in PIVOTS[0] + PIVOTS[1]
    return ids, hidden, present


def attend(params, memory, mask):
    hidden = jnp.tanh(memory @ params["kernel"] + params["bias"])
    scores = hidden @ params["query"]
    weights = mask * jnp.exp(scores - scores.max(-1, keepdims=True))
    weights /= weights.sum(-1, keepdims=True) + 1e-12
    return (weights[..., None] * hidden).sum(-2), weights


def han(weights, name, ids, mask):
    params = weights.network
    sentences, alpha = attend(
        params[name]["words"], weights.table[ids] + params["word_positions"], mask
    )
    pooled, beta = attend(
        params[name]["sentences"], sentences + params["sentence_positions"], mask.any(-1)
    )
    return pooled, alpha, beta


def head_loss(kernel, bias, features, labels):
    chosen = jax.nn.log_softmax(features @ kernel + bias)[jnp.arange(len(labels)), labels]
    return -chosen.mean() + 0.005 / 2 * ((kernel**2).sum() + (bias**2).sum())


def pivot_loss(weights, batch):
    ids, hidden, present = batch
    head, pooled = (
        weights.network["pivot_heads"],
        han(weights, "np_net", ids, (ids > 0) & ~hidden)[0],
    )
    halves = slice(0, 2), slice(2, 4)
    return sum(
        head_loss(head["kernel"][:, h], head["bias"][h], pooled, present[:, c])
        for c, h in enumerate(halves)
    )


def first_loss(weights, labelled, labels, mixed, reversal):
    ids, hidden, _ = labelled
    both = [
        han(weights, "p_net", ids, ids > 0)[0],
        han(weights, "np_net", ids, (ids > 0) & ~hidden)[0],
    ]
    sentiment = head_loss(
        **weights.network["sentiment_head"], features=jnp.hstack(both), labels=labels
    )
    pooled = han(weights, "p_net", mixed[0], mixed[0] > 0)[0]
    pooled = (1 + reversal) * jax.lax.stop_gradient(pooled) - reversal * pooled
    domain = head_loss(**weights.network["domain_head"], features=pooled, labels=np.arange(8) // 4)
    return sentiment + domain + pivot_loss(weights, labelled)


def start(stage):
    """A state with large weights, so that attention is far from uniform."""
    inputs = stage.inputs._replace(table=jnp.asarray(stage.inputs.table.array))
    state = stage.program.init(inputs, jax.random.key(0))
    rng = np.random.default_rng(0)
    network = jax.tree.map(lambda x: jnp.array(rng.normal(size=x.shape) / 2), state.weights.network)
    return state._replace(weights=Weights(network, inputs.table)), inputs


def test_the_packed_networks_attend_as_the_padded_ones():
    phase = joint_phase()
    weights, rows = start(phase.stage())[0].weights, np.arange(len(phase.pools.texts))
    ids, hidden, _ = padded(phase, rows)
    _, attention = phase.reader(weights).attend(rows)
    for name, mask in (("p_net", ids > 0), ("np_net", (ids > 0) & ~hidden)):
        assert_close(tuple(attention[name]), han(weights, name, ids, mask)[1:])
    assert hidden.any()
    assert not attention["np_net"].words[hidden].any()


@pytest.mark.parametrize("two_updates", [True, False])
def test_a_step_follows_the_published_losses_and_updates(two_updates):
    phase = joint_phase(
        **{"hatn.two_updates": two_updates, "train.learning_rate": 1, "train.embedding_rate": 1}
    )
    stage = phase.stage()
    state, inputs = start(stage)
    step = 5 * stage.schedule.eval_every  # Epoch 6: reversal has reached its cap.
    shards = feeding.collate(stage, 0, step, 2)
    batch = feeding.stack(shards, (2,), {k: n + 5 for k, n in feeding.sizes(shards).items()})
    stepped, _ = jax.jit(stage.program.step)(
        state._replace(step=jnp.array(step)), inputs, batch, jax.random.key(0)
    )

    rows = {
        name: own[stage.streams[name].draw(0, name, step)] for name, own in phase.roles().items()
    }
    labelled, labels = padded(phase, rows["labelled"]), phase.pools.labels[rows["labelled"]]
    mixed, rate = padded(phase, [*rows["source"], *rows["target"]]), 1 / 1.5**0.75

    def first(weights):
        return first_loss(weights, labelled, labels, mixed, 0.1)

    def second(weights):
        return pivot_loss(weights, mixed)

    weights, velocity = state.weights, jax.tree.map(jnp.zeros_like, state.weights)
    for loss in (first, second) if two_updates else (lambda w: first(w) + second(w),):
        velocity = jax.tree.map(
            lambda v, g: 0.9 * v + g, velocity, jax.jit(jax.grad(loss))(weights)
        )
        weights = jax.tree.map(lambda w, v: w - rate * v, weights, velocity)
    assert_close(stepped.weights, weights, atol=2e-5)


def test_bfloat16_products_keep_float32_weights_and_nearly_the_same_losses():
    results = []
    for precision in ("float32", "bfloat16"):
        stage = joint_phase("hatn", **{"engine.precision": precision}).stage()
        shards = feeding.collate(stage, 0, 0, 1)
        batch = feeding.stack(shards, (1,), feeding.sizes(shards))
        state, metrics = jax.jit(stage.program.step)(*start(stage), batch, jax.random.key(0))
        assert {str(leaf.dtype) for leaf in jax.tree.leaves(state.weights)} == {"float32"}
        results.append({name: value for name, value in metrics.items() if name.endswith("loss")})
    assert results[0] != results[1]
    assert_close(*results, rtol=0.03)


def test_the_paper_config_has_the_published_settings():
    config = api.resolve("hatn_paper")
    model, train, options = config.model, config.train, config.hatn
    assert (model.dim, model.max_sentences, model.max_words, model.wrap) == (300, 20, 25, False)
    assert (model.random_range, model.min_count, model.extra_words) == (0.25, 1, 0)
    assert (model.test_vocabulary, model.positions, config.data.drop_overlap) == (True, True, False)
    assert (train.optimizer, train.batch_size, train.clip, train.gradient_noise) == (
        "momentum",
        50,
        40,
        0.001,
    )
    assert (train.averaging, train.sampling, train.embedding_rate) == (
        0,
        "shuffle",
        train.learning_rate,
    )
    assert (options.head_decay, options.min_votes, options.min_target_uses) == (0.005, 5, 0)
    assert (options.two_updates, options.tag_filter, options.pivot_weight) == (True, True, 1)
    assert options.dropout == options.word_dropout == 0
    assert engine.Schedule.of(train, 5600) == engine.Schedule(11200, 112, 5)

    inputs = joint_phase().stage().inputs._replace(eval_every=112)
    share, reversal = annealing(np.array([0, 111, 112, 224, 336, 11199]), inputs)
    np.testing.assert_allclose(reversal, [0, 0, 0.050, 0.0997, 0.1, 0.1], atol=1e-4)
    np.testing.assert_allclose(share[::5] * inputs.learning_rate, [0.005, 0.002], rtol=1e-6)
    np.testing.assert_allclose(share[2] * inputs.learning_rate, 0.005 / 1.1**0.75, rtol=1e-6)


@settings(max_examples=25)
@given(st.lists(st.text("ab .", max_size=40), min_size=1, max_size=4), st.booleans())
def test_words_are_read_or_the_text_is_noted_as_cut(texts, wrap):
    corpus = split(texts)
    config = HanConfig(max_sentences=3, max_words=2, wrap=wrap)
    documents = Documents(config, Vocabulary(corpus.words), corpus)
    for row, note in enumerate(documents.notes()):
        read = [token for token in documents.words_at(row).ravel() if token >= 0]
        everything = list(range(*corpus.text_starts[row : row + 2]))
        assert ("cut text" in note) == (read != everything)
        assert read == (everything[: len(read)] if wrap else sorted(set(read) & set(everything)))


def test_a_review_votes_for_the_top_word_of_its_top_sentence():
    corpus = split(["Nice lid. The pan is superb.", "..."])
    documents = Documents(HanConfig(max_sentences=2, max_words=4), Vocabulary([]), corpus)
    words = np.array([[[0.9, 0.1, 0, 0], [0.1, 0.2, 0.1, 0.6]], np.zeros((2, 4))])
    attention, rows = Attention(words, np.array([[0.4, 0.6], [0, 0]])), np.arange(2)
    assert pivots.ballots(documents, rows, attention) == ["superb", None]
    assert pivots.ballots(documents, rows, attention, lambda words: ["NN"] * len(words)) == [
        None,
        None,
    ]


def test_the_tagger_tells_adjectives_from_nouns():
    pytest.importorskip("en_core_web_sm")
    assert pivots.load_tagger("key")(["the", "pan", "is", "wonderful"]) == ["DT", "NN", "VBZ", "JJ"]


def test_elections_drop_ties_rare_words_and_function_words():
    votes = [("great", 1)] * 3 + [("great", 0), ("rare", 0)] + [("tie", 0), ("tie", 2)] * 2
    votes += [(word, 0) for word in ("poor", "not", "the", "don't", "!", "e", None)] * 2
    assert pivots.elect(votes, 3, 2) == [[("poor", 2)], [("great", 3)], []]


def test_a_pivot_beyond_the_cut_still_counts():
    corpus = split(["So. " * 60 + "Great and poor", "great", "fine"])
    assert pivots.presence(corpus, PIVOTS).tolist() == [[1, 1], [0, 1], [0, 0]]


def test_pivots_occur_in_the_target_and_have_the_right_sign(run_folder):
    import json

    found = json.loads((run_folder / "metrics.json").read_text())["method"]["pivots"]
    assert set(found["positive"] + found["negative"]) <= set(split(reviews("gadgets")[0]).words)
    assert {"great", "excellent"} <= set(found["positive"])
    assert {"terrible", "poor"} <= set(found["negative"])


BOTH = {"p_net", "np_net", "sentiment_head", "domain_head", "pivot_heads"}


@pytest.mark.parametrize(
    ("name", "stages", "parts"),
    [
        ("hatn", ["p_net", "joint"], BOTH | {"word_positions", "sentence_positions"}),
        ("hatn_no_positions", ["p_net", "joint"], BOTH),
        ("hatn_p_net", ["p_net"], {"p_net", "sentiment_head", "domain_head"}),
        ("hatn_np_net", ["p_net", "np_net"], {"np_net", "sentiment_head", "pivot_heads"}),
        ("hatn_source_only", ["source_only"], {"p_net", "sentiment_head", "domain_head"}),
    ],
)
def test_ablations_train_the_parts_that_they_name(name, stages, parts):
    texts, labels = reviews(count=30)
    options = {"unlabelled": reviews("gadgets", 30)[0], "overrides": TINY, "progress": False}
    model = jaxsent.fit(name, train=texts, labels=labels, **options)
    assert [stage["name"] for stage in model.metrics["stages"]] == stages
    assert set(model._stored.saved.weights["network"]) == parts
    adapts = "domain_loss" in model.metrics["stages"][0]["history"][0]["train"]
    assert adapts == (name != "hatn_source_only")


def test_sentencepiece_hides_every_piece_of_a_pivot():
    phase = joint_phase("hatn", **{"model.tokenizer": "sentencepiece", "model.subwords": 60})
    packed = phase.documents.collate(np.array([0]), np.array([True]), phase.hidden())
    spelled = np.array(phase.lexicon.tokenizer.entries)[packed.ids.array[packed.word.array]]
    assert len(spelled) > 3
    assert "".join(spelled[packed.hidden.array]) == "greatexcellent"
