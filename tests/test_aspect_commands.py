"""Aspect models as users meet them, on sentences that praise one thing and blame another."""

import csv
import io
import json

import flax.linen as nn
import jax.numpy as jnp
import numpy as np
import pytest

import jaxsent
from jaxsent import api, engine
from jaxsent.data.aspects import dataset, semeval_xml
from jaxsent.data.aspects.opinions import (
    Annotations,
    Opinion,
    Review,
    Sentence,
    opinions,
    sentences,
)
from jaxsent.encoders.lanes import Lanes, Sequences
from jaxsent.encoders.recurrent import Encoded
from jaxsent.errors import UserError
from jaxsent.methods.aspect import absa
from jaxsent.methods.aspect.lexicon import lexicon_of
from jaxsent.nn.updates import Weights
from tests.batch_jobs import check_batch_job
from tests.helpers import command, opposed, write_csv, write_opposed

SMALL = {"model.vectors": None, "model.dim": 24, "train.epochs": 0, "train.evaluations": 2}
SMALL |= {"train.learning_rate": 0.02, "train.min_steps": 320, "train.averaging": 0.9}
SMALL |= {f"train.{kind}dropout": 0 for kind in ("", "word_", "vector_")}
REVIEW = "Well, the soup was awful but the waiter was lovely. It cost me 3 weeks of wages."


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("aspects")
    files = {
        "train": write_opposed(folder / "train.xml", 300),
        "test": write_opposed(folder / "test.xml", 40, 1),
    }
    for name, config, keys in (
        (
            "terms",
            "atae_lstm",
            SMALL | {"data.aspects": "terms", "model.random_range": 1.5, "model.init_range": 0.4},
        ),
        ("absa", "absa", SMALL | {"model.hidden": 16}),
        ("svm", "aspect_svm", {}),
    ):
        jaxsent.fit(config, **files, overrides=keys, out=folder / name, progress=False)
    return folder


@pytest.fixture(scope="module")
def models(folder):
    return {name: jaxsent.load(folder / name) for name in ("terms", "absa", "svm")}


def scores(folder, name):
    return json.loads((folder / name / "metrics.json").read_text())["test"]


def view(records, *fields):
    return [tuple(record[field] for field in fields) for record in records]


def test_only_a_model_that_uses_the_aspect_beats_one_half(folder):
    assert scores(folder, "terms")["mixed_accuracy"] > 0.9
    rows = [(text, own.target, own.polarity) for text, found in opposed(100) for own in found]
    texts, aspects, labels = zip(*rows, strict=True)
    keys = SMALL | {"train.min_steps": 32}
    blind = jaxsent.fit("at_lstm", train=texts, labels=labels, aspects=aspects, overrides=keys)
    assert blind.evaluate(texts, labels, aspects)["accuracy"] == 0.5


def test_one_model_learns_every_slot(folder):
    own = scores(folder, "absa")
    assert min(own[name] for name in ("accuracy", "category_f1", "target_f1", "tuple_f1")) > 0.9
    assert scores(folder, "svm")["category_f1"] > 0.7
    assert "target_f1" not in scores(folder, "svm")


def test_raw_reviews_give_opinions_with_offsets(models):
    records = models["absa"].predict(["", REVIEW, "???"])
    assert view(records, "row", "aspect", "category", "predicted_label") == [
        (0, None, None, None),
        (1, "soup", "FOOD#QUALITY", "negative"),
        (1, "waiter", "SERVICE#GENERAL", "positive"),
        (1, None, "RESTAURANT#PRICES", "negative"),
        (2, None, None, None),
    ]
    assert [REVIEW[r["start"] : r["end"]] for r in records[1:3]] == ["soup", "waiter"]
    assert records[3]["passage"] == "It cost me 3 weeks of wages."
    assert [records[0]["note"], records[4]["note"]] == [
        "empty text",
        "mostly unknown words; no opinion found",
    ]
    alone = models["absa"].predict([REVIEW])
    np.testing.assert_allclose(
        view(alone, "p_positive"), view(records[1:4], "p_positive"), atol=1e-5
    )


@pytest.mark.parametrize("name", ["terms", "absa"])
def test_a_term_late_in_a_long_text_is_scored_from_its_own_passage(models, name):
    text = "The box was brown. " * 300 + "the soup was awful but the patio was great."
    (record,) = models[name].predict([text], ["soup"])
    assert (record["predicted_label"], record["start"]) == ("negative", 5704)
    assert "cut text" in record["note"]
    assert "soup" in record["passage"]


@pytest.mark.parametrize("name", ["terms", "absa"])
def test_each_place_of_a_term_is_judged(models, name):
    text = "The left hinge is solid but the right hinge squeaks."
    by_span, by_name = (
        models[name].predict([text], [own]) for own in ([(9, 14), (38, 43)], "Hinge")
    )
    assert by_span == by_name
    assert view(by_span, "aspect", "start", "end") == [("hinge", 9, 14), ("hinge", 38, 43)]
    # ATAE-LSTM knows a term by its words alone, and not by its place.
    assert (by_span[0]["p_positive"] != by_span[1]["p_positive"]) == (name == "absa")
    with pytest.raises(UserError, match=r"texts\[0\]: offsets 38 to 99"):
        models[name].predict([text], [(38, 99)])


@pytest.mark.parametrize("name", ["terms", "absa", "svm"])
def test_an_absent_aspect_is_not_mentioned_and_counts_in_no_total(models, name):
    (record,) = models[name].predict(["The tent packs small."], ["warranty"])
    assert view([record], "aspect", "predicted_label", "p_positive") == [
        ("warranty", "not mentioned", None)
    ]
    own = models[name].evaluate([REVIEW] * 2, ["negative"] * 2, ["soup", "warranty"])
    assert (own["rows"], own["skipped"]) == (1, 1)


def test_a_category_needs_no_matching_word_but_a_term_does(models):
    text, asked = "It cost me 3 weeks of wages.", [["restaurant#prices", "AMBIENCE#GENERAL"]]
    assert view(models["absa"].predict([text], asked), "category", "predicted_label") == [
        ("RESTAURANT#PRICES", "negative"),
        ("AMBIENCE#GENERAL", "not mentioned"),
    ]
    assert (
        "a model of terms cannot judge a category"
        in models["terms"].predict([text], ["price"])[0]["note"]
    )
    with pytest.raises(UserError, match="A model of terms cannot"):
        models["terms"].predict([text], categories=["price"])
    with pytest.raises(UserError, match="judges the aspects that it is given"):
        models["terms"].predict([text])


def test_a_summary_finds_conflict(models):
    text = "the soup was great but the bill was poor. the soup was awful but the patio was great."
    assert view(models["absa"].predict([text], summary=True), "category", "predicted_label") == [
        ("AMBIENCE#GENERAL", "positive"),
        ("FOOD#QUALITY", "conflict"),
        ("RESTAURANT#PRICES", "negative"),
    ]


def test_predict_keeps_the_users_columns(folder, tmp_path, capsys):
    path = write_csv(
        tmp_path / "new.csv", ["sku", "review", "part"], ["007", REVIEW, "waiter"], ["8", "", "x"]
    )

    def predicted(run, *options):
        code, out, err = command(capsys, "predict", folder / run, path, *options)
        assert code == 0, err
        return view(csv.DictReader(io.StringIO(out)), "sku", "aspect", "predicted_label")

    assert [row[0] for row in predicted("absa")] == ["007", "007", "007", "8"]
    assert predicted("terms", "--aspect", "part") == [("007", "waiter", "positive"), ("8", "", "")]
    assert predicted("terms", "--aspects", "soup,wine")[:2] == [
        ("007", "soup", "negative"),
        ("007", "wine", "not mentioned"),
    ]
    code, _, err = command(capsys, "predict", folder / "terms", path)
    assert (code, "--aspect NAME" in err) == (2, True)


def test_written_xml_scores_as_the_model_does(folder, tmp_path, capsys):
    gold, out = folder / "test.xml", tmp_path / "out.xml"

    def evaluate(what):
        return json.loads(command(capsys, "evaluate", what, gold, "--json").out)

    direct = evaluate(folder / "absa")
    assert direct == scores(folder, "absa") | {"skipped": 0, "dropped": {}}
    for options, name in (([], "tuple_f1"), (["--aspect", "given"], "accuracy")):
        assert command(capsys, "predict", folder / "absa", gold, "--out", out, *options).code == 0
        assert evaluate(out)[name] == direct[name]
    assert "pair F1" in command(capsys, "evaluate", folder / "absa", gold).out


def test_raw_reviews_become_xml_at_either_level(folder, tmp_path, capsys):
    path, out = (
        write_csv(tmp_path / "new.csv", ["text"], [f"{REVIEW} <b>\x02&"]),
        tmp_path / "out.xml",
    )
    assert command(capsys, "predict", folder / "absa", path, "--out", out).code == 0
    first, second, _ = sentences(dataset.read(out, None).reviews)
    assert [opinion.target for opinion in (*first.opinions, *second.opinions)] == [
        "soup",
        "waiter",
        None,
    ]
    assert command(capsys, "predict", folder / "absa", path, "--out", out, "--summary").code == 0
    (review,) = semeval_xml.read(out).reviews
    assert (len(review.summary) >= 3, [*opinions([review])]) == (True, [])
    scored = json.loads(command(capsys, "evaluate", folder / "absa", out, "--json").out)
    assert (scored["review_category_f1"], scored["review_accuracy"]) == (1, 1)


def test_review_level_files_train_and_come_back_at_their_level(tmp_path, capsys):
    reviews = [
        Review(
            str(n),
            [Sentence(f"{n}:0", text), Sentence(f"{n}:1", f"Visit {n}.")],
            [
                *{
                    own.category: own._replace(target=None, start=0, end=0) for own in found
                }.values(),
                Opinion(category="ALL", polarity="positive"),
            ],
        )
        for n, (text, found) in enumerate(opposed(80))
    ]
    (gold := tmp_path / "gold.xml").write_bytes(semeval_xml.render(Annotations("", reviews), False))
    model, out = jaxsent.fit("aspect_svm", train=gold, out=tmp_path / "run"), tmp_path / "out.xml"
    direct = model.evaluate_file(gold)
    assert direct["category_f1"] > 0.95
    command(capsys, "predict", model.folder, gold, "--aspect", "given", "--out", out)
    assert api.score_xml(out, gold)["review_accuracy"] == direct["accuracy"] < 1


def test_xml_keeps_its_ids_and_loses_its_gold_summaries(folder, models, tmp_path):
    found = semeval_xml.read(folder / "test.xml")
    reviews = [
        r._replace(summary=[Opinion(category="X", polarity="conflict")]) for r in found.reviews
    ]
    (path := tmp_path / "a.xml").write_bytes(
        semeval_xml.render(found._replace(reviews=reviews), True)
    )
    for options in ({"aspect": "given"}, {"aspects": "soup"}, {}):
        models["svm"].predict_file(path, tmp_path / "b.xml", **options)
        back = semeval_xml.read(tmp_path / "b.xml").reviews
        assert [s.id for s in sentences(back)] == [s.id for s in sentences(reviews)]
        assert {review.summary for review in back} == {None}


def test_evaluate_scores_the_kind_of_aspect_that_training_did(tmp_path):
    reviews = [
        Review(
            str(n),
            [Sentence(str(n), text, [own._replace(category=None), Opinion(None, 0, 0, *own[3:5])])],
        )
        for n, (text, (own, _)) in enumerate(opposed(80))
    ]
    for name, own in (("train", reviews[:60]), ("test", reviews[60:])):
        (tmp_path / f"{name}.xml").write_bytes(semeval_xml.render(Annotations("", own, True), True))
    files = {name: tmp_path / f"{name}.xml" for name in ("train", "test")}
    model = jaxsent.fit("aspect_svm", **files, overrides={"data.aspects": "categories"})
    assert model.evaluate_file(files["test"]).items() >= model.metrics["test"].items()


def test_a_sweeps_variants_all_do_one_task():
    cells = api.plan("atae_lstm", variants=["atae_lstm", "aspect_svm", "absa", "td_lstm"])
    assert len({(cell.pair, cell.config.data) for cell in cells}) == 1
    with pytest.raises(UserError, match="atae_lstm: These models take one kind"):
        api.plan("absa", variants=["absa", "atae_lstm"])


def test_the_report_has_a_heat_map_for_each_aspect(folder):
    for name in ("terms", "absa"):
        (section,) = json.loads((folder / name / "analysis.json").read_text())
        assert {len(example["views"]) for example in section["entries"]} == {2}
        page = (folder / name / "report.html").read_text()
        assert "Attention by aspect" in page
        assert "mixed accuracy" in page


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["td_lstm", "data.aspects=categories"], "TD-LSTM reads towards a term"),
        (["atae_lstm", "data.name=semeval14_laptops", "data.aspects=categories"], "no categories"),
        (["atae_lstm", "data.name=semeval14_restaurant"], "Did you mean 'semeval14_restaurants'"),
        (["absa", "data.unlabelled=a.csv"], "for cross-domain methods"),
        (["hatn", "data.name=semeval14_laptops"], "annotated by aspect"),
    ],
)
def test_mismatches_fail_before_any_data_is_read(words, message, capsys, tmp_path):
    code, _, err = command(capsys, "train", *words, "--out", tmp_path / "run")
    assert (code, message in err) == (2, True), err


def test_sweeps_skip_what_cannot_be_and_show_several_scores(folder, tmp_path):
    cells = api.plan("atae_table")
    assert len(cells) == 3 * (3 * 9 - 2)
    assert {c.pair.split()[1] for c in cells if c.variant == "TD-LSTM"} == {"terms"}
    keys = {"data.train": folder / "train.xml", "data.test": folder / "test.xml"}
    grid, metrics = {"svm.cost": [0.1, 1]}, ["category_f1", "accuracy"]
    done = jaxsent.sweep("aspect_svm", grid, overrides=keys, metric=metrics, out=tmp_path / "s")
    assert "| category F1 | accuracy |" in done.table
    assert f"{100 * scores(folder, 'svm')['category_f1']:.1f}" in done.table


class WordsAlone(nn.Module):
    dtype: str = "float32"

    @nn.nowrap
    def example(self):
        return Lanes.example()

    @nn.compact
    def __call__(self, embedded, lanes, noise):
        row, position = jnp.arange(len(lanes.length))[:, None], jnp.arange(len(lanes.positions))
        words = lanes.word.ravel()[lanes.slot(row, position)]
        return Encoded(nn.Dense(16)(embedded)[words], position < lanes.length[row])


def test_the_heads_train_over_another_encoder(folder):
    keys = SMALL | {"data.train": folder / "train.xml", "train.min_steps": 64}
    config = api.resolve("absa", keys)
    data = dataset.load(config.data).training
    lexicon = lexicon_of(config.model, data, 0)

    def train():
        given = (
            WordsAlone(),
            lambda texts: Sequences(lexicon.tokenizer, texts),
            Weights(None, lexicon.table),
        )
        return (yield absa.stage(config, data, *given))

    engine.train([run := engine.Run(train(), 0)], config.engine)
    assert run.value.scores["target_f1"] > 0.9


def test_the_paper_config_steps_at_full_size(mirror):
    keys = {"model.vectors": mirror / "glove" / "laptop_2014_840b_300.txt.xz", "train.steps": 2}
    metrics = jaxsent.fit("atae_lstm_paper", overrides=keys).metrics
    assert (metrics["stages"][0]["steps"], metrics["test"]["rows"]) == (2, 973)
    # The loss starts at chance, since the weights start within ±0.01.
    assert metrics["stages"][0]["history"][0]["train"]["loss"] == pytest.approx(np.log(3), abs=0.3)


def test_an_aspect_model_predicts_in_a_batch_job(folder, tmp_path):
    check_batch_job(folder / "absa", [REVIEW, "", "The bill was poor."], tmp_path)


def test_polarities_are_calibrated_and_their_attention_shows(folder, models):
    assert scores(folder, "absa")["calibration"]["temperature"] == models["absa"].temperature != 1
    (shown,) = models["terms"].explain([f"It rained. {REVIEW}"], [["soup", "waiter"]]).examples
    assert list(shown.views) == ["soup: negative", "waiter: positive"]
    assert [word.text for word in shown.views["soup: negative"][0].words][3] == "soup"


def test_rows_are_numbered_through_a_files_parts(folder, tmp_path, capsys, monkeypatch):
    path = write_csv(tmp_path / "a.csv", ["id", "text"], *enumerate([REVIEW, "", REVIEW]))
    monkeypatch.setattr("jaxsent.api.streaming.PART_ROWS", 2)
    command(capsys, "predict", folder / "absa", path, "--out", out := tmp_path / "b.jsonl")
    rows = [json.loads(line) for line in out.read_text().splitlines()]
    assert {(row["id"], row["row"]) for row in rows} == {("0", 0), ("1", 1), ("2", 2)}
    assert "<h2>By aspect" in jaxsent.report_file(out).read_text("utf-8")
