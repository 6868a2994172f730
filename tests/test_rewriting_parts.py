import itertools
import math
from collections import Counter

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from benchmarks import rewriting as benchmark
from jaxsent import api, engine
from jaxsent.data import examples
from jaxsent.data.batching import deal
from jaxsent.data.builtin import transfer
from jaxsent.data.rewriting import dataset, words
from jaxsent.data.rewriting.restoring import restore
from jaxsent.engine import feeding
from jaxsent.errors import UserError
from jaxsent.methods.rewrite import cycled
from jaxsent.methods.rewrite.baselines.caae import shuffled
from jaxsent.methods.rewrite.batches import Sentences, prepare
from jaxsent.methods.rewrite.cycled import objectives
from jaxsent.methods.rewrite.cycled.networks import log_probability, teacher_mask
from jaxsent.metrics import fluency, rewriting
from jaxsent.metrics.agreement import interval_alpha
from jaxsent.nn.bleu import sentence_bleu
from jaxsent.nn.decoding import beam, greedy
from tests.helpers import assert_close, write_sentences

_bleu = jax.jit(sentence_bleu)


def bleu(hypothesis, reference):
    return float(_bleu(*(jnp.array(ids + [0] * (9 - len(ids))) for ids in (hypothesis, reference))))


@pytest.mark.parametrize(
    ("hypothesis", "reference", "expected"),
    [
        ("the food was bad .", "the food was great .", 0.285744),
        ("the the the the", "the food was great .", 0.062571),
        ("good .", "good .", 0.316228),
        ("", "good .", 0),
    ],
)
def test_sentence_bleu_has_nltks_values(hypothesis, reference, expected):
    ids = {word: n for n, word in enumerate(f"{hypothesis} {reference}".split(), start=1)}
    texts = ([ids[word] for word in text.split()] for text in (hypothesis, reference))
    assert bleu(*texts) == pytest.approx(expected, abs=1e-6)


@given(
    st.lists(st.sampled_from([-1, 1, 2, 3]), max_size=9),
    st.lists(st.integers(1, 3), min_size=1, max_size=9),
)
def test_sentence_bleu_matches_plain_counting(hypothesis, reference):
    def grams(ids, n):
        return Counter(tuple(ids[k : k + n]) for k in range(len(ids) - n + 1))

    matches = [(grams(hypothesis, n) & grams(reference, n)).total() for n in (1, 2, 3, 4)]
    logs = [math.log((m or 0.1) / max(len(hypothesis) - n, 1)) for n, m in enumerate(matches)]
    expected = math.exp(sum(logs) / 4 + min(0, 1 - len(reference) / max(len(hypothesis), 1)))
    assert bleu(hypothesis, reference) == pytest.approx(expected * bool(matches[0]), abs=1e-6)


def test_the_reward_can_favour_copying():
    assert objectives.reward(0.286, 0.95, 0.5) == pytest.approx(0.33, abs=0.005)
    assert objectives.reward(1.0, 0.1, 0.5) == pytest.approx(0.36, abs=0.005)
    assert objectives.reward(0.0, 0.0, 0.5) == 0


@pytest.fixture(scope="module")
def tiny():
    networks = cycled.networks_of(cycled.CycledModelConfig(width=6, dim=6, tagger_dim=6), 9)

    def create(key):
        names = "classifier", "neutralizer", "emotionalizer"
        params = {n: getattr(networks, n).init(key, method="create")["params"] for n in names}
        return jax.tree.map(lambda leaf: 3 * leaf, params)

    return networks, jax.jit(create)(jax.random.key(1))


def test_the_sampled_gradient_is_the_exact_one_over_all_masks(tiny):
    (networks, params), ids = tiny, jnp.array([[4], [7], [5], [0]])
    every = jnp.array([[*mask, False] for mask in itertools.product([False, True], repeat=3)]).T[
        ..., None
    ]
    rewards = jax.jit(networks.rewards)(params, ids, every, jnp.zeros(1, int), 0.5)[0].sum(axis=0)[
        :, 0
    ]
    odds, rows = jnp.array([[0.8], [-0.4], [0.1], [2.0]]), 40_000

    def expected_reward(odds):
        return jnp.exp(log_probability(odds[:, None], every, ids[:, None] > 0))[:, 0] @ rewards

    def estimate(odds):
        noise = objectives.uniforms(jax.random.key(0), jnp.arange(rows), 4, 4)
        masks = (noise < jax.nn.sigmoid(odds)[:, None]) & (ids[:, None] > 0)
        earned = rewards[4 * masks[0] + 2 * masks[1] + masks[2]]
        wide = [jnp.tile(own, rows) for own in (odds, ids > 0)]
        return -objectives.surrogate(wide[0], masks, wide[1], earned).mean()

    exact, sampled = (jax.jit(jax.grad(function))(odds) for function in (expected_reward, estimate))
    assert np.abs(exact).max() > 1e-3
    assert_close(sampled, exact, atol=0.03 * np.abs(exact).max())


@pytest.mark.parametrize("name", ["classifier", "neutralizer", "emotionalizer"])
def test_padding_changes_no_loss(tiny, name):
    (networks, params), ids = tiny, np.array([[4, 5, 6], [7, 0, 0], [8, 4, 0], [5, 5, 5]])

    def loss(extra):
        padded = np.pad(ids, ((0, 0), (0, extra)))
        sentences = Sentences(padded, np.array([0, 0, 1, 1]), padded > 4)
        drawn = dict.fromkeys(["first class", "second class"], deal(np.arange(2), 2 + extra)[0])
        batch = feeding.stack([sentences.collate(drawn)], (), {"words": 8 + extra})
        terms = objectives.Pretraining(networks, name).terms
        return jax.jit(terms, static_argnums=0)(
            0, params, batch, {"word_dropout": 0.0}, jax.random.key(0)
        )

    assert_close(loss(3), loss(0))


def test_the_teacher_keeps_ties_and_ignores_padding():
    attention = jnp.array([[1 / 3, 0.2], [1 / 3, 0.8], [1 / 3, 0]])
    assert teacher_mask(attention, attention > 0).T.tolist() == [[1, 1, 1], [1, 0, 0]]


def test_greedy_decoding_stops_and_never_writes_padding():
    table = jnp.array([[9, 0, 9, 0, 1, 0]] * 4 + [[0, 0, 0, 0, 0, 1], [0, 0, 0, 1, 0, 0]], float)
    assert greedy(lambda state, word: (state, table[word]), (), 1, 5).T.tolist() == [
        [4, 5, 0, 0, 0]
    ]


@pytest.mark.parametrize("width", [1, 3])
def test_decoding_takes_no_step_once_every_row_has_ended(width):
    taken = []

    def step(number, last):
        jax.debug.callback(lambda: taken.append(1))
        word = jnp.where(number < jnp.array([1, 3]).repeat(width), 4, words.END)
        return number + 1, 9 * jax.nn.one_hot(word, 6)

    found = beam(step, jnp.zeros(2, int), 2, 50, width)
    assert found.T.tolist() == [[4] + [0] * 49, [4] * 3 + [0] * 47]
    jax.effects_barrier()
    assert 4 <= len(taken) <= 5


def test_caae_moves_no_word_more_than_three_places():
    ids = jnp.tile(jnp.r_[1:11, 0, 0][:, None], 50)
    moved = np.asarray(shuffled(jax.random.key(0), ids, jnp.arange(50)))
    assert (np.sort(moved[:10], axis=0) == ids[:10]).all()
    assert 1 < np.abs(moved - ids).max() <= 3


def test_words_are_those_of_the_benchmarks():
    expected = "i ca n't pay $ _num_ for joe 's low-fat soup ... it 's ok !"
    assert words.tokenise(["I can’t pay $4.50 for Joe's low-fat soup...  it's OK!"]) == [
        expected.split()
    ]
    assert words.tokenise([expected]) == [expected.split()]


def test_addresses_and_markup_make_no_sentence():
    text = "Awful.<br /><br />See www.shop.com or a@b.org. Never again"
    found = [text[start:end] for start, end in words.sentences(text)]
    assert found == ["Awful.<br /><br />", "See www.shop.com or a@b.org.", " Never again"]


KNOWN = ["the", "food", "is", "was", "great", "bad", "not", "do", "n't", "ca", "go", "i", "it"]
KNOWN += ["_num_", ",", ".", "!", "'s"]


def restored(text, output, masked=()):
    (source,) = words.tokenise([text])
    keys, kept = [w * (w in KNOWN) for w in source], [w not in masked for w in source]
    return restore(text, keys, kept, [word * (word != "?") for word in output.split()])


@pytest.mark.parametrize(
    ("text", "output", "masked", "expected"),
    [
        (
            "The Vorlix K9 kettle is dreadful.",
            "the ? ? ? is great !",
            ["dreadful"],
            "The Vorlix K9 kettle is great.",
        ),
        (
            "The Vorlix K9 kettle is dreadful.",
            "the food is great",
            ["dreadful"],
            "The Vorlix K9 kettle is great.",
        ),
        ("Bad food,  $12!", "great food , _num_ .", ["bad"], "Great food,  $12!"),
        ("THE FOOD WAS BAD", "the food was great", ["bad"], "THE FOOD WAS GREAT"),
        ("I can't go.", "i ca go .", ["n't"], "I can go."),
        ("It's great.", "it 's not great .", [], "It's not great."),
        ("i do go .", "i do n't go .", [], "i do n't go ."),
        ("I do go.", "i do n't go .", [], "I don't go."),
        ("The food.", "", [], "The food."),
        ('It was "bad".', "it was ? great ? .", ["bad"], 'It was "great".'),
        ("Can't go.", "ca go .", ["n't"], "Can go."),
        ("The IKEA food is bad", "the food is great", ["ikea", "bad"], "The IKEA food is great"),
        (
            "Bad www.x.com food.<br />",
            "great food",
            ["bad", "www.x.com"],
            "Great www.x.com food.<br />",
        ),
    ],
)
def test_names_case_and_punctuation_come_through(text, output, masked, expected):
    assert restored(text, output, masked) == expected


@given(
    st.lists(st.sampled_from([*KNOWN, "Vorlix", "12", "(", "é", "😀", "\n", " ", "  "]), min_size=1)
)
def test_a_copy_gives_back_the_text(parts):
    text = "".join(part + " " * (len(part) > 1) for part in parts)
    (source,) = words.tokenise([text])
    assert restored(text, " ".join(word if word in KNOWN else "?" for word in source)) == text


def test_the_language_model_sums_to_one_and_prefers_what_it_saw():
    seen = np.array([[4, 5, 6], [4, 5, 0], [6, 5, 6]])
    model = fluency.fit(seen, 8)
    for history in ([4, 5], [7, 7], [7, 5]):
        rows = ([[*history, word]] for word in (0, 1, 4, 5, 6, 7))
        assert sum(
            fluency.probabilities(model, np.array(row), 8)[2] for row in rows
        ) == pytest.approx(1)
    assert fluency.perplexity(model, seen, 8) < fluency.perplexity(model, np.array([[6, 4, 4]]), 8)


def test_neither_copying_nor_a_fixed_phrase_nor_appending_looks_good():
    sources = ["the soup was cold and the service was awful .", "we found the room awful again ."]
    leanings = {"awful": -3.0, "cold": -1.0}

    def scores(outputs, flipped):
        return rewriting.scores(sources, outputs, np.zeros(2, int), np.full(2, flipped), leanings)

    copied, fixed = scores(sources, False), scores(["love it"] * 2, True)
    assert (copied["g_score"], copied["copy_rate"], copied["errors"]) == (0, 1, {"copied": 2})
    assert (fixed["g_score"], fixed["errors"]) == (0, {"content lost": 2})
    appended = scores([f"{text} but wonderful" for text in sources], True)
    assert (appended["removal_rate"], appended["errors"]) == (0, {"polar word kept": 2})
    honest = scores([sources[0].replace("awful", "not awful"), ""], True)
    assert (honest["removal_rate"], honest["accuracy"], honest["errors"]) == (
        0.5,
        0.5,
        {"empty": 1},
    )


def test_agreement_is_krippendorffs_alpha():
    # The worked example of Krippendorff (2011), "Computing Krippendorff's Alpha-Reliability".
    items = [[1, 1, 1], [2, 2, 3, 2], [3] * 4, [3] * 4, [2] * 4, [1, 2, 3, 4], [4] * 4]
    items += [[1, 1, 2, 1], [2] * 4, [5] * 3, [1, 1], [3]]
    assert interval_alpha(items) == pytest.approx(0.849, abs=1e-3)
    assert interval_alpha([[3], [4]]) is None


def load(texts, labels):
    return dataset.load(
        api.resolve("cycled_rl").data, {"train": examples.from_lists("t", texts, labels)}
    )


def test_star_rated_reviews_are_prepared_as_in_the_paper():
    texts = [f"Review {n} is short. This part is left out." for n in range(20)] + ["word " * 21]
    data = load(texts, [1, 2, 3, "4", 5.0] * 4 + [5]).training
    assert data.classes == ["negative", "positive"]
    assert sorted(data.train.texts + data.dev.texts) == sorted(
        f"Review {n} is short." for n in range(20) if n % 5 != 2
    )


@pytest.mark.parametrize("labels", [["positive"] * 12, [4, 5] * 6])
def test_an_empty_side_fails_at_once(labels):
    with pytest.raises(UserError, match="only one class"):
        load([f"Good {n}." for n in range(12)], labels)


def test_no_sentence_of_a_test_review_is_trained_on():
    texts, labels = [f"Review {n}. It goes on." for n in range(20)], [1, 5] * 10
    parts = {
        name: examples.from_lists(name, texts[:n], labels[:n])
        for name, n in (("train", 20), ("test", 4))
    }
    data = dataset.load(api.resolve("cycled_rl").data, parts)
    assert (data.summary["overlap"]["train"], data.training.classes) == (
        4,
        ["negative", "positive"],
    )
    assert "Review 0." not in data.training.train.texts + data.training.dev.texts


def test_a_blank_reference_is_none():
    texts, given = (
        ["the soup was very good .", "we had a bad time ."],
        (np.zeros(2, int), np.ones(2, bool), {}),
    )
    found = rewriting.scores(texts, texts, *given, [[texts[0], ""], ["", texts[1]]])
    assert [found["first_reference_bleu"], found["all_references_bleu"]] == pytest.approx(
        [100, 100]
    )


def test_the_small_sets_hold_no_dev_or_test_sentence(mirror, tmp_path):
    counts = []
    for name, builder in transfer.BUILDERS.items():
        made = builder(config="small", data_dir=tmp_path)._split_generators(None)["train"]
        train = [row for _, row in made]
        held = (dataset.benchmark(name, "evaluation", split).texts for split in ("dev", "test"))
        assert {" ".join(text.split()) for own in held for text in own}.isdisjoint(
            row["text"] for row in train
        )
        counts.append(np.bincount([row["label"] for row in train]).tolist())
    assert counts[0] == [73_124, 108_121]
    # Some of Amazon's distinct lines differ only in their spaces.
    assert counts[1] == pytest.approx([50_613, 25_352], rel=0.01)


def test_the_published_outputs_get_their_known_bleu(mirror):
    gold = benchmark.test_set("yelp_transfer")
    systems = [gold.texts, *map(benchmark.published, benchmark.PUBLISHED.values())]
    expected = [(100, 31.4, 64.1), (20.7, 9.1, 17.9), (40.1, 14.5, 27.8), (46.1, 18.8, 37.1)]
    expected += [(59.0, 27.9, 55.0)]
    for outputs, figures in zip(systems, expected, strict=True):
        found = rewriting.scores(
            gold.texts, outputs, gold.labels, np.ones(1000, bool), {}, gold.references
        )
        names = "self_bleu", "first_reference_bleu", "all_references_bleu"
        assert [found[name] for name in names] == pytest.approx(figures, abs=0.06)


def test_the_paper_config_has_the_authors_sizes_and_takes_a_step(tmp_path):
    keys = {"data.train": write_sentences(tmp_path / "a.csv"), "train.steps": 1}
    config = api.resolve("cycled_rl_paper", keys)
    course = cycled.Course(config, *prepare(config.model, dataset.load(config.data).training))
    classifier = course.networks().classifier.init(jax.random.key(0), method="create")["params"]

    def cycle():
        return (yield course.cycle({"classifier": classifier}))

    engine.train([run := engine.Run(cycle(), 0)], config.engine)
    writer = run.value.weights["emotionalizer"]
    assert (writer["decoders_input"].shape, writer["table"].std() < 0.01) == ((2, 128, 1024), True)
    # Weights that start so small find every word equally likely.
    loss = run.stages[0]["history"][0]["train"]["rebuilding_loss"]
    assert loss == pytest.approx(math.log(len(course.vocabulary)), abs=0.01)
