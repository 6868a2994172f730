import dataclasses

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from jaxsent.config import DataConfig
from jaxsent.data import dataset, labels, splits, stars
from jaxsent.data.examples import from_lists
from jaxsent.errors import UserError
from tests.helpers import reviews

SAMPLE = DataConfig(name="sample", source="hotels", target="gadgets")


def load(config=SAMPLE, **parts):
    return dataset.load(config, {name: from_lists(name, *part) for name, part in parts.items()})


def test_spellings_of_a_label_are_one_class():
    spelled = from_lists("t", ["text"] * 7, ["Ｇood.", "good ", "good", "BAD", 10, "2.0", "10"])
    classes = labels.find_classes(spelled)
    assert classes == ["2.0", 10, "BAD", "good"]
    assert labels.encode(spelled, classes).tolist() == [3, 3, 3, 2, 1, 0, 1]


@given(st.lists(st.tuples(st.integers(0, 30), st.sampled_from("abc"), st.booleans()), max_size=60))
def test_no_text_is_in_both_train_and_dev(rows):
    rows += [(100 + n, "abc"[n % 3], False) for n in range(9)]
    texts = [f"TEXT {number}!" if loud else f"text {number}" for number, _, loud in rows]
    data = load(train=(texts, [label for _, label, _ in rows])).training
    train, dev = (
        {text.strip("!").lower() for text in part.texts} for part in (data.train, data.dev)
    )
    assert not train & dev
    assert set(data.train.labels) == set(data.dev.labels) == {0, 1, 2}


@pytest.mark.parametrize("drop", [True, False])
def test_overlap_with_test_is_counted_and_dropped(drop):
    texts, gold = reviews(count=40)
    loaded = load(
        dataclasses.replace(SAMPLE, drop_overlap=drop),
        train=(texts[:30], gold[:30]),
        dev=(texts[30:], gold[30:]),
        test=([text.upper() + "!!" for text in texts[27:31]], gold[27:31]),
    )
    assert loaded.summary["overlap"] == {"train": 3, "dev": 1, "dropped": drop}
    assert len(loaded.training.train.texts) == (27 if drop else 30)
    assert len(loaded.test.texts) == 4


def test_test_labels_do_not_reach_a_method():
    texts, gold = reviews("gadgets")
    config = dataclasses.replace(SAMPLE, unlabelled="test")
    right, wrong = (load(config, test=(texts, own)) for own in (gold, gold[::-1]))
    assert right.summary["protocol"] == "transductive"
    np.testing.assert_equal(dataclasses.asdict(right.training), dataclasses.asdict(wrong.training))


def test_the_protocol_is_never_switched_silently():
    assert load().summary["protocol"] == "source-only"
    assert load().training.target_unlabelled == []
    own = load(unlabelled=(["New text"],))
    assert (own.summary["protocol"], own.test) == ("inductive", None)
    with pytest.raises(UserError, match="needs test texts"):
        load(DataConfig(unlabelled="test"), train=reviews())


@pytest.mark.parametrize(
    ("pool", "protocol"),
    [(["A!", "b"], "transductive"), (["a"], "partly transductive"), (["c"], "inductive")],
)
def test_a_pool_that_holds_test_texts_is_called_transductive(pool, protocol):
    assert (
        load(test=(["a", "b"], ["positive"] * 2), unlabelled=(pool,)).summary["protocol"]
        == protocol
    )


def test_rows_without_a_label_join_the_source_pool():
    texts, gold = reviews(count=20)
    data = load(train=([*texts, "No label", ""], [*gold, float("nan"), "positive"])).training
    assert data.source_unlabelled == ["No label"]
    assert len(data.train.texts) + len(data.dev.texts) == 20


def test_an_unknown_test_label_is_named():
    with pytest.raises(UserError, match=r"test\[1\] has the label 'meh'"):
        load(train=reviews(), test=(["a", "b"], ["positive", "meh"]))


@given(st.lists(st.sampled_from("abc"), max_size=60))
def test_folds_are_a_stratified_partition(gold):
    gold += list("aaabbbcc")
    examples = from_lists("t", [f"text {n}" for n in range(len(gold))], gold)
    folds = [splits.fold(examples, number) for number in range(5)]
    assert sorted(text for _, held in folds for text in held.texts) == sorted(examples.texts)
    assert all(sorted(rest.texts + held.texts) == sorted(examples.texts) for rest, held in folds)
    for label in "abc":
        assert np.ptp([held.labels.count(label) for _, held in folds]) <= 1


def test_a_fold_chooses_dev_and_can_choose_test():
    whole, part = (
        load(dataclasses.replace(SAMPLE, fold=2, test_fold=one)) for one in (False, True)
    )
    assert whole.training.dev.texts == part.training.dev.texts
    assert whole.training.dev.texts != load(dataclasses.replace(SAMPLE, fold=3)).training.dev.texts
    assert len(whole.test.texts) == 5 * len(part.test.texts)


def test_the_ceiling_trains_on_the_other_folds_of_the_target():
    config = dataclasses.replace(SAMPLE, fold=0, in_domain=True, unlabelled="test")
    loaded = load(config)
    texts = loaded.training.train.texts + loaded.training.dev.texts + loaded.test.texts
    assert sorted(texts) == sorted(reviews("gadgets")[0])
    assert (loaded.summary["protocol"], loaded.training.target_unlabelled) == ("in-domain", [])
    with pytest.raises(UserError, match=r"data\.fold"):
        load(dataclasses.replace(config, fold=None))


def test_labelled_target_rows_reach_methods_without_those_of_dev_or_test():
    plain = load()
    assert plain.training.target_labelled is None
    texts = ["A fine fan.", plain.test.texts[0].upper(), plain.training.dev.texts[0], "No label."]
    found = load(target_labelled=(texts, ["Positive", "negative", "negative", None]))
    few = found.training.target_labelled
    assert (few.texts, few.labels.tolist()) == (["A fine fan."], [1])
    assert [found.summary[key]["target_labelled"] for key in ("rows", "overlap")] == [1, 2]
    assert found.summary["sha256"].keys() - plain.summary["sha256"].keys() == {"target_labelled"}
    assert found.test.texts == plain.test.texts


@pytest.mark.parametrize("three", ["neutral", "skip", "negative", "positive"])
def test_stars_in_any_spelling_become_polarity(three):
    given = ["1 star", 2.5, "3/5", "★★★☆☆", "3,5", "4.0 out of 5 stars", 5, "Positive", "n/a"]
    middle = None if three == "skip" else three
    found = stars.to_polarity(from_lists("t", ["text"] * len(given), given), three)
    assert found.labels == [*["negative"] * 2, middle, middle, *["positive"] * 3, "Positive", None]
    for stray in (0, 6, "great"):
        with pytest.raises(UserError, match=r"t\[1\] has the label .* one to five stars"):
            stars.to_polarity(from_lists("t", ["a", "b"], [5, stray]), three)
