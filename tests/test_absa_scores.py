"""The worked cases come from running the official scorers."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from jaxsent.data.aspects.opinions import Annotations, Opinion, Review, Sentence
from jaxsent.errors import UserError
from jaxsent.metrics import absa, submission

TEXTS = "The soup was hot but the soup bowl was tiny.", "Never again.", "We came on Monday."
Q, S, R = "FOOD#QUALITY", "FOOD#STYLE_OPTIONS", "RESTAURANT#GENERAL"
SOUP, BOWL = Opinion("soup", 4, 8, Q, "pos"), Opinion("soup bowl", 25, 34, S, "neg")
NEVER = Opinion(None, 0, 0, R, "neg")


def file(*lists, outside=(), isolated=False):
    found = [
        Sentence(f"s{n + 1}", TEXTS[n], own, n not in outside)
        for n, own in enumerate(lists)
        if own is not None
    ]
    return Annotations("file", [Review("r", found)], isolated)


GOLD = [SOUP, BOWL], [NEVER], []
P = (
    [SOUP, SOUP, Opinion("soup", 25, 29, S, "neg")],
    [NEVER._replace(polarity="pos")],
    [NEVER._replace(polarity="neu")],
)


def test_the_2015_slots():
    found = absa.extraction(file(*GOLD), file(*P))
    assert found == {
        "category": (3, 4, 3),
        "target": (1, 2, 2),
        "pair": (2, 5, 3),
        "tuple": (1, 5, 3),
    }
    assert [match.f1 for match in found.values()] == [6 / 7, 0.5, 0.5, 0.25]


def test_the_gold_file_decides_the_scope():
    assert absa.extraction(file(*GOLD, outside=[2]), file(*P, outside=[2]))["category"] == (3, 3, 3)
    assert absa.extraction(file(*GOLD), file(*P, outside=[2]))["category"] == (3, 4, 3)
    with pytest.raises(UserError, match="lacks sentence s2"):
        absa.extraction(file(*GOLD), file(GOLD[0], None, []))


def test_slot_3_pairs_opinions_by_order():
    scores = absa.polarity(file(*GOLD), file([BOWL, SOUP], [NEVER], []))
    assert (scores["accuracy"], scores["mixed_accuracy"], scores["mixed_rows"]) == (1 / 3, 0, 2)


def test_an_implicit_target_keeps_its_odd_offsets():
    gold = file(GOLD[0], [NEVER._replace(end=5)], [])
    assert absa.extraction(gold, file(*GOLD))["pair"] == (2, 3, 3)


def test_predicting_nothing_scores_zero():
    assert {match.f1 for match in absa.extraction(file(*GOLD), file([], [], [])).values()} == {0}


def test_the_2014_subtasks():
    soup, bowl = (opinion._replace(category=None) for opinion in (SOUP, BOWL))
    food = Opinion(category="food", polarity="conflict")
    gold = file([soup, bowl, food], isolated=True)

    def f1(name, *found):
        return absa.extraction(gold, file(found))[name].f1

    assert f1("target", soup, soup, Opinion("soup", 25, 29)) == 0.5
    assert f1("target", soup._replace(target="Soup"), bowl) == 0.5
    assert f1("category", food, food, Opinion(category="price")) == 2 / 3
    scores = absa.polarity(gold, file([food._replace(polarity="pos"), bowl, soup]))
    assert (scores["term_accuracy"], scores["category_accuracy"]) == (1, 0)


def test_review_level_scores():
    def summed(*pairs):
        summary = [Opinion(category=category, polarity=label) for category, label in pairs]
        return Annotations("file", [Review("r", [], summary)])

    gold, own = summed((Q, "conflict"), (R, "pos")), summed((R, "pos"), (Q, "neg"), (S, "neg"))
    assert absa.review_categories(gold, own) == (2, 3, 2)
    assert absa.review_polarity(gold, own)["accuracy"] == 0.5


def test_a_submission_is_scored_on_what_it_attempts():
    soup, food = SOUP._replace(category=None), Opinion(category="food", polarity="positive")
    scores = submission.score(
        file([soup, food], isolated=True), file([soup._replace(polarity="Positive")])
    )
    assert (scores["term_accuracy"], scores["target_f1"], "category_f1" in scores) == (1, 1, False)
    assert "accuracy" not in submission.score(file(*GOLD), file(*P))
    twins = Annotations("", [Review("r", [], [SOUP]), Review("r", [], [BOWL])])
    assert submission.score(twins, twins) == {"review_category_f1": 1, "review_accuracy": 1}


SENTENCES = st.lists(
    st.lists(st.sampled_from([SOUP, BOWL, NEVER]), max_size=4), min_size=2, max_size=2
)


@given(SENTENCES, SENTENCES)
def test_f1_is_symmetric_and_ignores_order(left, right):
    a, b = file([SOUP], *left), file([SOUP], *right)
    turned = file([SOUP], *(own[::-1] for own in right))
    for name, match in absa.extraction(a, b).items():
        assert match.f1 == absa.extraction(b, a)[name].f1 == absa.extraction(a, turned)[name].f1
        assert absa.extraction(a, a)[name].f1 == 1
