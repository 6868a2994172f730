"""`aspects`, and aspects that are known only by name, on a tiny encoder with random weights."""

import csv
import io

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import jaxsent
from jaxsent.data.aspects.opinions import Annotations, Review, Sentence
from jaxsent.data.aspects.scheme import Scheme
from jaxsent.data.batching import deal
from jaxsent.encoders.transformer import pretrained, reading
from jaxsent.errors import UserError
from jaxsent.methods.aspect import decisions, matching
from jaxsent.methods.aspect.reader import Lessons
from jaxsent.methods.aspect.tuned.reader import Texts
from jaxsent.report import terms
from tests.helpers import THINGS, command, opposed, write_csv, write_opposed
from tests.tiny_models import write_model

KEYS = {"train.epochs": 0, "train.min_steps": 480, "train.batch_size": 8, "train.evaluations": 1}
KEYS |= {"train.learning_rate": 0.01, "train.head_rate": 0.01, "train.dropout": 0}
KEYS |= {"aspects.word_dropout": 0, "aspects.head_dropout": 0, "aspects.joined": 0}
REVIEW = "Well, the soup was awful but the waiter was lovely. It cost me 3 weeks of wages."


@pytest.fixture(scope="module")
def hub(tmp_path_factory):
    return write_model(tmp_path_factory.mktemp("aspects") / "hub", "bert")


@pytest.fixture(scope="module")
def run(hub):
    keys = KEYS | {"model.encoder": hub, "model.matcher": hub}
    train, out = write_opposed(hub.with_name("train.xml"), 300), hub.with_name("run")
    return jaxsent.fit("aspects", train=train, overrides=keys, out=out, progress=False)


@pytest.fixture
def only_by_word(monkeypatch):
    """A random model's cosines mean nothing, except that of a word with itself."""
    for name, value in {"_MENTIONED": 2, "_NAMED": 0.999, "_SAME": 0.999}.items():
        monkeypatch.setattr(matching, name, value)


def test_it_finds_explicit_and_implicit_opinions_in_one_pass(run, monkeypatch):
    assert run.metrics["dev"]["tuple_f1"] > 0.85
    states, passes = reading.states, []
    monkeypatch.setattr(reading, "states", lambda *given: passes.append(1) or states(*given))
    found = run.predict([REVIEW, ""])
    assert [(own["aspect"], own["category"], own["predicted_label"]) for own in found] == [
        ("soup", "FOOD#QUALITY", "negative"),
        ("waiter", "SERVICE#GENERAL", "positive"),
        (None, "RESTAURANT#PRICES", "negative"),
        (None, None, None),
    ]
    assert (REVIEW[found[1]["start"] : found[1]["end"]], len(passes)) == ("waiter", 1)


def test_a_rows_result_depends_neither_on_its_batch_nor_on_the_hub_folder(run, hub):
    texts = [*(text for text, _ in opposed(12, 5)), "The box was brown. " * 300 + REVIEW, "ส่งช้า"]
    hidden = hub.rename(hub.with_name("away"))
    try:
        together = jaxsent.load(run.folder).predict(texts)
    finally:
        hidden.rename(hub)
    for row in (0, 12, 13):
        alone = [pytest.approx(own | {"row": row}, abs=1e-4) for own in run.predict([texts[row]])]
        assert [own for own in together if own["row"] == row] == alone
    assert "unknown words" in together[-1]["note"]


def test_named_aspects_get_one_verdict_a_review(run, only_by_word, tmp_path, capsys):
    twice = "Today the soup was awful but the patio was great.\n"
    twice += "Well, the SOUP was poor but the waiter was lovely. It cost me 3 weeks of wages."
    file = write_csv(tmp_path / "new.csv", ["id", "text"], ["007", twice], ["8", ""], ["9", "???"])
    names = "soup,ads,restaurant#prices,soup"
    code, out, err = command(capsys, "predict", run.folder, file, "--aspects", names)
    rows = [
        (r["id"], r["category"], r["predicted_label"]) for r in csv.DictReader(io.StringIO(out))
    ]
    assert (code, rows[:4]) == (
        0,
        [
            ("007", "soup", "negative"),
            ("007", "ads", "not mentioned"),
            ("007", "RESTAURANT#PRICES", "negative"),
            ("8", "", ""),
        ],
    ), err
    assert rows[4:6] == [("9", "soup", "not mentioned"), ("9", "ads", "not mentioned")]
    for keys in ({"topics": [" "]}, {"topics": ["a"], "summary": True}, {"topics": range(300)}):
        with pytest.raises(UserError):
            run.predict([twice], **keys)


def test_the_report_ranks_groups_of_terms(run, run_folder, tmp_path, capsys):
    file = write_csv(tmp_path / "new.csv", ["text"], *([text] for text, _ in opposed(20, 3)))
    run.predict_file(file, scored := tmp_path / "opinions.csv")
    assert command(capsys, "report", scored, "--model", run.folder).code == 0
    section = (tmp_path / "opinions.html").read_text("utf-8").partition("By term")[2]
    assert all(thing in section for thing in THINGS)
    code, _, err = command(capsys, "report", scored, "--model", run_folder)
    assert (code, "cannot group" in err) == (2, True)


def test_a_term_does_not_stop_at_a_hyphen():
    spans = (
        decisions.whole_compound("a D-link - b", own) for own in [(2, 4), (3, 8), (4, 8), (9, 10)]
    )
    assert [*spans] == [(2, 8), (2, 8), (4, 8), (9, 10)]


def test_terms_group_by_word_and_then_by_meaning():
    said = ["battery"] * 3 + ["batteries", "battery life", "screen", "screen", "display", "glass"]
    by_word = terms.groups(said)
    assert by_word["batteries"] == by_word["battery life"] == "battery, battery life"
    assert len(set(by_word.values())) == 4
    axes = {"battery": 0, "screen": 1, "display": 1, "glass": 2}
    by_meaning = terms.groups(said, lambda words: np.eye(3)[[axes[word] for word in words]])
    assert by_meaning["display"] == "screen, display"


def test_unlabelled_reviews_are_taken_from_a_list_but_never_from_the_test_set(hub, no_compilation):
    test = write_opposed(hub.with_name("test.xml"), 4, 9)
    given = {"train": hub.with_name("test.xml").with_name("few.xml"), "test": test}
    write_opposed(given["train"], 40)
    seen = [text for text, _ in opposed(2, 9)]
    with pytest.raises(UserError, match=r"data\.unlabelled=test"):
        jaxsent.fit("aspects", **given, unlabelled=seen, overrides={"model.encoder": hub})
    with pytest.raises(UserError, match="cross-domain"):
        jaxsent.fit("absa", **given, unlabelled=seen)


@given(st.integers(0, 1000))
def test_joined_sentences_keep_their_terms_and_labels(seed):
    reviews = [Review("", [Sentence("", *one)]) for one in opposed(6, seed)]
    scheme = Scheme.of(reviews, ["negative", "positive"], sorted(set(THINGS.values())))
    plain = Lessons.of(Annotations("", reviews), scheme, 100)
    texts, queries, labels = plain.with_joined(8, np.random.default_rng(seed))
    assert len(queries) - 12 == 4 * (len(texts) - 6)
    for (text, (start, end), category), label in zip(queries, labels, strict=True):
        assert scheme.category_number(THINGS[texts[text][start:end]]) == category
        assert texts[text][end:].startswith((" was great", " was lovely", " was superb")) == label


@given(st.lists(st.text("ab .é\n😀", max_size=30), min_size=1, max_size=12))
def test_a_word_is_stood_for_by_its_first_piece_wherever_it_is_packed(hub, texts):
    read = Texts(model := pretrained.load(str(hub)), texts)
    (rows,) = deal(np.arange(len(texts))[::-1], 12)
    places, packed = read.collate(rows.index, rows.real)
    for column, row in enumerate(rows.index[rows.real]):
        own, alone = places.array[: read.lengths[row], column] - 1, model.split([texts[row]], 512)
        assert (packed.row.array[own] == column).all()
        spans = alone.offsets[packed.position.array[own]]
        start, end = read.offsets(row).T
        assert ((spans[:, 1] > start) & (spans[:, 0] < end)).all()
        assert (alone.offsets[packed.position.array[own] - 1, 1] <= start).all()
