import itertools

import pytest
from hypothesis import given
from hypothesis import strategies as st

from jaxsent import api
from jaxsent.data import text
from jaxsent.data.aspects import dataset, rows, semeval_xml
from jaxsent.data.aspects.opinions import (
    Annotations,
    Opinion,
    Review,
    Sentence,
    opinions,
    sentences,
)
from jaxsent.data.aspects.passages import Passages, cut
from jaxsent.data.builtin import semeval_sets
from jaxsent.errors import UserError
from jaxsent.metrics import absa
from tests.helpers import opposed, write_csv, write_opposed

TERM = '<aspectTerms><aspectTerm term="{}" polarity="{}" from="{}" to="{}"/></aspectTerms>'


def xml_2014(*bodies):
    inner = "".join(f'<sentence id="s{n}">{body}</sentence>' for n, body in enumerate(bodies))
    return f"<sentences>{inner}</sentences>"


def load(config="atae_lstm", **keys):
    return dataset.load(api.resolve(config, {f"data.{k}": v for k, v in keys.items()}).data)


def test_conflict_is_dropped_and_counted(tmp_path):
    labels = ["positive", "negative", "neutral", "conflict"] * 3
    bodies = [
        f"<text>Soup &amp; {n}.</text>{TERM.format('Soup', x, 0, 4)}" for n, x in enumerate(labels)
    ]
    (path := tmp_path / "a.xml").write_text(xml_2014(*bodies))
    three, two, four = (load(train=path, polarities=kind) for kind in ("3-way", "binary", "4-way"))
    assert three.summary["dropped"] == {"train": {"labelled conflict": 3}}
    assert two.summary["dropped"]["train"] == {"labelled conflict": 3, "labelled neutral": 3}
    assert [sum(own.summary["rows"].values()) for own in (three, two, four)] == [9, 6, 12]
    assert two.training.classes == ["negative", "positive"]


def test_null_is_implicit_and_never_a_word(tmp_path):
    path = write_opposed(tmp_path / "a.xml", 40)
    assert 'target="NULL"' in path.read_text()
    assert "NULL" not in {opinion.target for opinion in opinions(semeval_xml.read(path).reviews)}
    assert load(train=path, aspects="terms").summary["dropped"] == {
        "train": {"an implicit target": 10}
    }
    assert (load(train=path).summary["aspects"], load(train=path).summary["dropped"]) == (
        "categories",
        {},
    )


@pytest.mark.parametrize(
    ("body", "message"),
    [
        ("<text>Fish & chips</text>", "not well-formed XML in sentence s1"),
        ("<text>Open", "not well-formed XML in sentence s1"),
        ("<text>A <b>bold</b> soup</text>", "sentence s1 needs one <text>"),
        ("<text>The soup</text>" + TERM.format("soup", "positive", 3, 7), "sentence s1: .* ' sou'"),
        ("<text>The soup</text>" + TERM.format("soup", "positive", -1, 8), "sentence s1: offsets"),
        ("<text>The soup</text>" + TERM.format("soup", "positive", "", 8), "sentence s1: .* whole"),
    ],
)
def test_bad_xml_is_reported_by_sentence(body, message, tmp_path):
    (path := tmp_path / "a.xml").write_text(xml_2014("<text>Fine.</text>", body))
    with pytest.raises(UserError, match=message):
        load(train=path)


def test_entities_are_neither_fetched_nor_expanded(tmp_path):
    (secret := tmp_path / "secret.txt").write_text("hidden")
    laughs = "".join(f'<!ENTITY e{n + 1} "{f"&e{n};" * 10}">' for n in range(9))
    for doctype in (
        f'[<!ENTITY e9 SYSTEM "{secret.as_uri()}">]',
        f'[<!ENTITY e0 "ha">{laughs}]',
        f'SYSTEM "{secret.as_uri()}"',
    ):
        document = f"<!DOCTYPE sentences {doctype}>{xml_2014('<text>&e9;</text>')}"
        with pytest.raises(UserError, match="never fetched or expanded"):
            semeval_xml.parse(document.encode(), "a.xml")


@given(st.text(min_size=1), st.text(max_size=5), st.booleans())
def test_written_xml_reads_back_with_its_offsets(term, before, isolated):
    opinion = Opinion(f"x{term}", len(before), len(before) + len(term) + 1, None, "positive")
    review = Review("1", [Sentence("1", f"{before}x{term}", [opinion])])
    back = semeval_xml.parse(semeval_xml.render(Annotations("", [review], isolated), True), "a.xml")
    ((_, body, (own,), _),) = sentences(back.reviews)
    assert (back.isolated, own.span, body[own.start : own.end]) == (
        isolated,
        opinion.span,
        own.target,
    )


def test_a_table_gives_what_its_xml_does_however_it_is_saved(tmp_path):
    made = dict(opposed(40))
    cells = [
        (body, o.target, o.start, o.end, o.polarity) for body, own in made.items() for o in own
    ]
    clean = write_csv(tmp_path / "a.csv", ["text", "aspect", "start", "end", "label"], *cells)
    untidy = [(f" {label.upper()}", term.title(), body) for body, term, _, _, label in cells]
    messy = write_csv(
        tmp_path / "b.csv",
        ["Export"],
        [],
        ["Polarity", "Aspect Term", "Review"],
        *untidy,
        delimiter=";",
    )
    for path in (clean, messy):
        data = load(train=path, drop_overlap=False).training
        read = {s.text: s.opinions for s in sentences(data.train.reviews + data.dev.reviews)}
        assert {
            body: [(*o[:3], o.polarity.lower()) for o in own] for body, own in read.items()
        } == {body: [(*o[:3], o.polarity) for o in own] for body, own in made.items()}


def test_aspects_that_are_not_in_their_texts_are_categories(tmp_path):
    cells = [(body, o.category, o.polarity) for body, own in opposed(20) for o in own]
    path = write_csv(tmp_path / "a.csv", ["text", "aspect", "label"], *cells)
    assert len(load(train=path).training.scheme.categories) == 4
    with pytest.raises(UserError, match="only 0% of the aspects occur"):
        load(train=path, aspects="terms")


def table_of(tmp_path, header, row):
    cells = [row(body, opinion) for body, own in opposed(30) for opinion in own]
    return write_csv(tmp_path / "a.csv", header.split(), *cells)


def test_other_columns_are_not_mistaken_for_aspects_or_offsets(tmp_path):
    header = "text aspect category from to target"
    path = table_of(
        tmp_path, header, lambda body, o: (body, o.target, "Phones", 2019, 2020, o.polarity)
    )
    assert load(train=path, label="target").training.scheme.kind == "terms"
    assert load("absa", train=path, label="target", aspect="aspect").training.scheme.kind == "terms"
    path = table_of(
        tmp_path,
        "text category target",
        lambda body, o: (body, o.category, len(o.polarity + body) % 2),
    )
    assert load(train=path, label="target").summary["dropped"] == {}


def test_a_missing_offset_does_not_discard_the_others(tmp_path):
    body = "The left hinge is solid but the right hinge squeaks."
    header = ["text", "aspect", "from", "to", "label"]
    cells = (
        [body, "hinge", 38, 43, "bad"],
        [body, "hinge", 9, 14, "good"],
        [body, "NULL", "NA", "NA", ""],
    )
    config = api.resolve("atae_lstm").data
    found = dataset.read(write_csv(tmp_path / "a.csv", header, *cells), config)
    assert [[asked.span for asked in own] for own in found.asked] == [[(38, 43)], [(9, 14)], []]
    with pytest.raises(UserError, match="line 5: start and end"):
        dataset.read(
            write_csv(tmp_path / "a.csv", header, *cells, [body, "left", "x", 8, "bad"]), config
        )


def test_labels_are_merged_or_dropped_only_when_they_mean_it(tmp_path):
    def classes(spell, **keys):
        path = table_of(tmp_path, "text aspect label", lambda body, o: (body, o.target, spell(o)))
        return load(train=path, **keys).training.classes

    assert classes(lambda o: "pro" if o.polarity == "positive" else "con") == ["con", "pro"]
    assert classes(lambda o: o.polarity[:3] if o.target == "bill" else o.polarity) == [
        "negative",
        "positive",
    ]
    with pytest.raises(UserError, match="that leaves '-1', '0', '1'"):
        classes(lambda o: o.start % 3 - 1, polarities="binary")


def test_dev_holds_whole_reviews_and_shares_no_text_with_train(tmp_path):
    path = write_opposed(tmp_path / "a.xml")
    folds = [load("absa", train=path, fold=fold).training for fold in range(5)]
    assert sorted(int(r.id) for data in folds for r in data.dev.reviews) == list(range(100))
    for data in folds:
        assert not {s.text for s in sentences(data.train.reviews)} & {
            s.text for s in sentences(data.dev.reviews)
        }


def test_terms_are_found_as_whole_words():
    assert rows.occurrences("hinge", "Hinges, a HINGE, the hinge's pin") == [(10, 15), (21, 26)]
    assert rows.occurrences("c++ (old)", "I like C++  (old).") == [(7, 17)]
    assert rows.occurrences("屏幕", "这个屏幕很好") == [(2, 4)]


def test_marks_are_words_for_models_of_spans():
    body = "The chef's $5 pasta, sadly, wasn't good."
    corpus = text.split([body], marks=True)
    words = ["the", "chef", "'s", "$", "5", "pasta", ",", "sadly", ",", "wasn't", "good", "."]
    assert [corpus.words[token] for token in corpus.tokens] == words
    assert [body[start:end].lower() for start, end in text.offsets(body, marks=True)] == words


@given(st.text("ab .!,\n'\"é<&;", max_size=120), st.integers(8, 20), st.booleans(), st.data())
def test_passages_keep_every_word_and_cut_no_term(body, limit, by_sentence, data):
    words = text.offsets(body, marks=True)
    assert len(words) == len(text.split([body], marks=True).tokens)
    first = data.draw(st.integers(0, max(len(words) - 3, 0)))
    terms = [(words[first][0], words[first + 2][1])] if len(words) > 2 else []
    spans = cut(body, terms, limit, by_sentence)
    assert all(a[1] <= b[0] for a, b in itertools.pairwise(spans))
    for start, end in words + terms:
        assert sum(a <= start and end <= b for a, b in spans) == 1
    assert all(sum(a <= start < b for start, _ in words) <= limit + 2 for a, b in spans)
    for start, end in terms:
        review = Review("", [Sentence("", body, [Opinion("x", start, end)])], raw=True)
        passages = Passages([review], limit, by_sentence)
        number, span = passages.locate(0, (start, end))
        assert passages.texts[number][slice(*span)] == body[start:end]


COUNTS = {  # Reviews, sentences and opinions of train and test; then test's four polarities.
    "semeval14_restaurants": ((3041, 3041, 3693), (800, 800, 1134), (728, 196, 196, 14)),
    "semeval14_laptops": ((3045, 3045, 2358), (800, 800, 654), (341, 128, 169, 16)),
    "semeval15_restaurants": ((254, 1315, 1654), (96, 685, 845), (454, 346, 45, 0)),
    "semeval15_laptops": ((277, 1739, 1974), (173, 761, 949), (541, 329, 79, 0)),
    "semeval15_hotels": (None, (30, 266, 339), (243, 84, 12, 0)),
    "semeval16_restaurants": ((350, 2000, 2507), (90, 676, 859), (611, 204, 44, 0)),
    "semeval16_laptops": ((450, 2500, 2909), (80, 808, 801), (481, 274, 46, 0)),
    "semeval16_restaurants_text": ((335, 1950, 1435), (90, 676, 404), (286, 84, 23, 11)),
    "semeval16_laptops_text": ((395, 2373, 2082), (80, 808, 545), (338, 162, 31, 14)),
    "semeval16_restaurants_dutch": ((300, 1722, 1860), (100, 575, 613), (369, 211, 33, 0)),
    "semeval16_restaurants_french": ((335, 1733, 2530), (120, 694, 954), (441, 434, 79, 0)),
    "semeval16_restaurants_russian": ((312, 3655, 4089), (103, 1209, 1300), (870, 321, 103, 6)),
    "semeval16_restaurants_spanish": ((627, 2070, 2720), (268, 881, 1072), (750, 274, 48, 0)),
    "semeval16_restaurants_turkish": ((300, 1232, 1535), (39, 144, 159), (104, 49, 6, 0)),
}


def polarities(found):
    labels = [opinion.polarity for opinion in found]
    return tuple(map(labels.count, ("positive", "negative", "neutral", "conflict")))


@pytest.mark.parametrize("name", semeval_sets.SETS)
def test_the_loaders_counts_are_the_published_ones(name, mirror):
    for split, expected in zip(("train", "test"), COUNTS[name], strict=False):
        if expected:
            own = semeval_sets.read(name, split)
            found = [o for o in opinions(own.reviews) if o.target or not own.isolated]
            found = found or [o for review in own.reviews for o in review.summary]
            assert (len(own.reviews), len([*sentences(own.reviews)]), len(found)) == expected
    assert polarities(found) == COUNTS[name][2]


@pytest.mark.parametrize(
    ("name", "kind", "train", "three", "two", "mixed"),
    [
        ("restaurants", "categories", (2179, 839, 500, 195), (3518, 973), (3018, 879), 53),
        ("restaurants", "terms", (2164, 805, 633, 91), (3602, 1120), (2969, 924), 228),
        ("laptops", "terms", (987, 866, 460, 45), (2313, 638), (1853, 469), 103),
    ],
)
def test_the_polarity_sets_of_2014(name, kind, train, three, two, mixed, mirror):
    keys = {"name": f"semeval14_{name}", "aspects": kind, "drop_overlap": False}
    data = load(**keys, polarities="4-way").training
    assert polarities(opinions(data.train.reviews + data.dev.reviews)) == train
    for way, expected in (("binary", two), ("3-way", three)):
        counts = (data := load(**keys, polarities=way)).summary["rows"]
        assert (counts["train"] + counts["dev"], counts["test"]) == expected
    assert absa.polarity(data.test, data.test)["mixed_rows"] == mixed


def test_gold_items_collapse_as_in_the_official_scorer(mirror):
    for year, expected in (("15", (775, 542)), ("16", (743, 612))):
        gold = semeval_sets.read(f"semeval{year}_restaurants", "test")
        found = absa.extraction(gold, gold)
        assert (found["category"].gold, found["target"].gold) == expected


def test_training_on_2016_never_sees_the_2015_test_set(mirror):
    data = load("absa", target="semeval15_restaurants")
    seen = {s.text for s in sentences(data.training.train.reviews + data.training.dev.reviews)}
    assert not seen & {s.text for s in sentences(data.test.reviews)}
    assert data.summary["overlap"]["train"] + data.summary["overlap"]["dev"] >= 685
