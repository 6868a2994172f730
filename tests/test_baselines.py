from collections import Counter

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import sparse
from sklearn.feature_extraction.text import TfidfVectorizer

import jaxsent
from jaxsent import api
from jaxsent.data import dataset
from jaxsent.data.text import split
from jaxsent.data.tokenizers import Vocabulary
from jaxsent.encoders.bag import bags
from jaxsent.encoders.cnn import Cnn, CnnConfig, Windows
from jaxsent.encoders.han import Documents, DocumentsConfig
from jaxsent.encoders.memory import Memory
from jaxsent.engine import feeding
from jaxsent.methods.domain.baselines import cnn_aux, features
from jaxsent.methods.domain.pools import Pools
from tests.helpers import SAMPLE, assert_close, reviews


def terms_of(text):
    sentences = [sentence.split() for sentence in text.split(".")]
    return [
        " ".join(s[i : i + n]) for s in sentences for n in (1, 2) for i in range(len(s) - n + 1)
    ]


@given(st.lists(st.text("ab .", max_size=20), min_size=1, max_size=4))
def test_bags_count_words_and_pairs_within_sentences(texts):
    wanted = ["a", "b a", "absent", "ab", "a a"]
    expected = [[Counter(terms_of(text))[term] for term in wanted] for text in texts]
    assert bags(split(texts)).over(wanted).toarray().tolist() == expected


def sample_pools():
    return Pools.of(dataset.load(api.resolve("tfidf", SAMPLE).data).training)


def test_tfidf_is_scikit_learns_and_comes_from_the_training_texts_alone():
    pools = sample_pools()
    fitted, counts = features.fit(pools, api.resolve("tfidf").features)

    def analyse(text):
        own = bags(split([text]))
        return np.repeat(own.terms, own.counts.toarray()[0].astype(int)).tolist()

    theirs = TfidfVectorizer(analyzer=analyse, min_df=2, sublinear_tf=True)
    theirs.fit([pools.texts[row] for row in pools.train])
    assert sorted(fitted.terms) == sorted(theirs.vocabulary_)
    expected = theirs.transform(pools.texts[-9:])[:, [theirs.vocabulary_[t] for t in fitted.terms]]
    assert_close(fitted(counts[-9:]).toarray(), expected.toarray())


def test_an_msda_layer_is_the_limit_of_denoising_many_corrupted_copies():
    rng = np.random.default_rng(0)
    x = (rng.random((30, 1)) > rng.random((30, 4))).astype(np.float32)
    copies = np.tile(x, (4000, 1))
    corrupted = np.c_[copies * (rng.random(copies.shape) > 0.5), np.ones(len(copies))]
    assert_close(features.msda(x, 1, 0.5)[0], np.linalg.lstsq(corrupted, copies)[0], atol=0.01)


def test_sfa_brings_together_each_domains_words_of_one_class():
    # Columns: great, awful; gripping, dull (source only); sturdy, flimsy (target only).
    source = [[1, 0, 1, 0, 0, 0], [0, 1, 0, 1, 0, 0]] * 9
    target = [[1, 0, 0, 0, 1, 0], [0, 1, 0, 0, 0, 1]] * 9
    config = features.FeaturesConfig(independent=2)
    rows = features.sfa(config, *(sparse.csr_array(np.float32(x)) for x in (source, target)))
    assert not rows[:2].any()
    assert_close(rows[2:4], rows[4:])
    assert rows[2] @ rows[5] == pytest.approx(0, abs=1e-5) != rows[2] @ rows[4]


def test_the_memory_network_attends_as_over_running_words():
    texts, vocabulary = ["a b a. c a", "c", "..."], Vocabulary(list("abc"))
    packed = Documents(DocumentsConfig(), vocabulary, split(texts)).collate(
        np.arange(3), np.ones(3, bool)
    )
    packed = jax.device_put(
        feeding.stack([packed], (), {"distinct": 5, "tokens": 9, "sentences": 4})
    )
    table = jax.random.normal(jax.random.key(0), (5, 4))
    arguments = table[packed.ids], packed, packed.real, 3
    params = jax.tree.map(
        lambda x: x + 0.2, Memory(3).init(jax.random.key(1), *arguments)["params"]
    )
    for ids, ours in zip(
        [[2, 3, 2, 4, 2], [4], []],
        Memory(3).apply({"params": params}, *arguments).pooled,
        strict=True,
    ):
        memory, query = table[np.array(ids, int)], params["query"]
        for _ in range(3):
            scores = jnp.tanh(memory @ params["kernel"] + params["bias"]) @ query
            query = jnp.exp(scores) / jnp.exp(scores).sum() @ memory + query @ params["carry"]
        assert_close(ours, query)


def test_the_auxiliary_cnn_cannot_tell_one_hidden_pivot_from_another():
    corpus = split(["a great pan", "a poor pan"])
    windows = Windows(CnnConfig(), Vocabulary(corpus.words), corpus)
    blocks = windows.collate(np.arange(2), np.ones(2, bool), corpus.among(["great", "poor"]))
    blocks = jax.device_put(feeding.stack([blocks], (), feeding.sizes(blocks)))
    embedded = jax.random.normal(jax.random.key(0), (4, 3))
    params = Cnn(9).init(jax.random.key(1), embedded, blocks, 2)
    seen, hidden = (
        Cnn(9).apply(params, embedded, blocks, 2, hide).pooled for hide in (False, True)
    )
    assert_close(*hidden)
    assert not np.allclose(*seen)


def test_cnn_aux_picks_shared_words_of_each_class():
    negative, positive = cnn_aux.select_pivots(
        sample_pools(), 2, cnn_aux.CnnAuxOptions(pivot_share=0.15)
    )
    assert {"poor", "terrible"} <= set(negative)
    assert {"great", "excellent"} <= set(positive)


BAGS = {"features.terms": 600}
WORDS = {"model.vectors": None, "model.dim": 24, "train.steps": 160, "train.learning_rate": 0.01}


@pytest.mark.parametrize(
    ("name", "keys"),
    [
        ("tfidf", {}),
        ("sfa", BAGS | {"features.independent": 50, "features.clusters": 10}),
        ("msda", BAGS | {"features.layers": 2}),
        ("dann", BAGS),
        ("damsda", BAGS | {"features.layers": 2, "train.learning_rate": 0.001}),
        ("amn", WORDS),
        ("cnn_aux", WORDS | {"train.embedding_rate": 4}),
    ],
)
def test_a_baseline_learns_and_its_saved_model_gives_its_scores(name, keys, tmp_path):
    trained = jaxsent.fit(name, overrides=SAMPLE | keys, out=tmp_path / "run", progress=False)
    loaded = jaxsent.load(tmp_path / "run")
    assert (
        loaded.evaluate(*reviews("gadgets"))["accuracy"]
        == trained.metrics["test"]["accuracy"]
        > 0.7
    )
    for record in loaded.predict(["qzv xkk", "..."]):
        assert record["p_negative"] + record["p_positive"] == pytest.approx(1)
        assert record["note"] == "mostly unknown words"
    assert "Class shares" in (tmp_path / "run" / "report.html").read_text()


def test_a_linear_baseline_takes_any_number_of_classes():
    texts = [f"{word} visit {n}" for n in range(20) for word in ("awful", "fair", "superb")]
    model = jaxsent.fit("tfidf", train=texts, labels=[1, 3, 5] * 20)
    assert [r["predicted_label"] for r in model.predict(["superb", "awful", "fair"])] == [5, 1, 3]
