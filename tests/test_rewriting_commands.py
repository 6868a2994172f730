import csv
import io
import itertools
import json

import pytest

import jaxsent
from jaxsent.errors import UserError
from tests.batch_jobs import check_batch_job
from tests.helpers import command, write_csv

THINGS = "soup", "room", "staff", "pizza", "view", "Zed", "Quix", "Plonk"
WORDS = {"positive": ("great", "lovely", "superb"), "negative": ("awful", "poor", "dreadful")}
ROWS = [
    (f"{opening} {thing} {verb} {word}.", label)
    for label, own in WORDS.items()
    for opening, thing, verb, word in itertools.product(("The", "Our"), THINGS, ("is", "was"), own)
]
SMALL = {"model.width": 16, "model.dim": 32, "model.tagger_dim": 16, "train.epochs": 0}
SMALL |= {"train.min_steps": 160, "train.evaluations": 1, "train.batch_size": 16}
SMALL |= {"train.learning_rate": 0.02}


@pytest.fixture(scope="module")
def rewriter(tmp_path_factory):
    texts, labels = zip(*ROWS, strict=True)
    out = tmp_path_factory.mktemp("rewriting") / "run"
    return jaxsent.fit(
        "cycled_rl", train=texts, labels=labels, overrides=SMALL, out=out, progress=False
    )


def test_it_learns_to_change_the_sentiment_and_keep_the_rest(rewriter):
    dev = rewriter.metrics["dev"]
    assert min(dev["accuracy"], dev["removal_rate"]) > 0.9
    assert "content lost" not in dev["errors"]
    names = [stage["name"] for stage in rewriter.metrics["stages"]]
    assert names == ["classifier", "neutralizer", "emotionalizer", "cycle", "judge"]
    (record,) = rewriter.predict(["The pizza was awful.  Our room is poor."], to="Positive")
    words = record["rewrite"].replace(".", " .").split()
    assert [words[n] for n in (0, 4, 5, 9)] == ["The", ".", "Our", "."]
    assert {words[3], words[8]} <= set(WORDS["positive"])
    assert record["note"] == ""


def test_predict_keeps_names_and_notes_failures(rewriter, tmp_path, capsys):
    rows = ["007", "The Vorlix K9 kettle is dreadful."], ["8", ""], ["9", "???"]
    path = write_csv(tmp_path / "new.csv", ["sku", "review"], *rows)
    found = {}
    for to in WORDS:
        code, out, err = command(capsys, "predict", rewriter.folder, path, "--to", to)
        assert code == 0, err
        found[to] = list(csv.DictReader(io.StringIO(out)))
    named, blank, _ = found["positive"]
    assert (named["sku"], blank["note"]) == ("007", "empty text")
    assert named["rewrite"].startswith("The Vorlix K9 ")
    assert (named["rewrite"][-1], "<" in named["rewrite"]) == (".", False)
    assert ["failed" in own[2]["note"] for own in found.values()].count(True) == 1
    for options, message in (
        ([], "--to negative or --to positive"),
        (["--summary"], "takes no --summary"),
    ):
        code, _, err = command(capsys, "predict", rewriter.folder, path, *options)
        assert (code, message in err) == (2, True)


def test_a_long_sentence_is_rewritten_in_pieces_and_a_row_stands_alone(rewriter):
    text = ", ".join(f"the Name{n} is awful" for n in range(40))
    long, short = rewriter.predict([text, ROWS[-1][0]], "positive")
    assert all(f"Name{n} " in long["rewrite"] for n in range(40))
    assert rewriter.predict([ROWS[-1][0]], "positive") == [short]


def test_evaluate_scores_the_model_or_another_systems_file(rewriter, tmp_path, capsys):
    rows = [(text, label, text.replace("great", "poor")) for text, label in ROWS[:30:3]]
    gold = write_csv(tmp_path / "gold.csv", ["text", "label", "reference"], *rows)
    (other := tmp_path / "other.txt").write_text("".join(f"{row[2]}\r\n" for row in rows))
    own, theirs = (
        json.loads(command(capsys, "evaluate", rewriter.folder, gold, "--json", *options).out)
        for options in ([], ["--outputs", other])
    )
    assert (own["rows"], theirs["accuracy"], round(theirs["first_reference_bleu"])) == (10, 1, 100)
    with pytest.raises(UserError, match="has 1 rows"):
        rewriter.evaluate(["Good."], ["positive"], ["a", "b"])


def test_the_report_shows_diffs_with_the_masked_words(rewriter):
    page = (rewriter.folder / "report.html").read_text()
    for part in ('class="gone', ' masked"', 'class="new"', "removal rate"):
        assert part in page


def test_a_few_sentences_of_each_class_train_both_directions():
    texts, labels = zip(*ROWS[:39:3], *ROWS[-15::3], strict=True)
    model = jaxsent.fit(
        "mdal", train=texts, labels=labels, overrides={"train.steps": 160, "train.evaluations": 1}
    )
    for text, to in ((texts[0], "negative"), (texts[-1], "positive")):
        assert model.predict([text], to)[0]["rewrite"].rstrip(".").split()[-1] in WORDS[to]


def test_ratings_go_out_blind_and_come_back_as_means(tmp_path, capsys):
    gold, sheet = (
        write_csv(tmp_path / "gold.csv", ["text", "label"], *ROWS[:9]),
        tmp_path / "sheet.csv",
    )
    for name in ("fine", "weak"):
        (tmp_path / f"{name}.txt").write_text("".join(f"={name[0]} {n}\n" for n in range(9)))
    export = (
        "sheet",
        gold,
        tmp_path / "fine.txt",
        tmp_path / "weak.txt",
        "--out",
        sheet,
        "--rows",
        8,
    )
    assert command(capsys, *export).code == 0
    header, *rows = csv.reader(sheet.read_text("utf-8-sig").splitlines())
    assert (len(rows), "fine" in sheet.read_text(), {row[3][:3] for row in rows}) == (
        16,
        False,
        {"'=f", "'=w"},
    )
    filled = [[*row[:4], *([9, 4, ""] if "f" in row[3] else [1, 4, 2])] for row in rows]
    sheets = [write_csv(tmp_path / f"{n}.csv", header, *filled, delimiter=";") for n in range(2)]
    found = json.loads(command(capsys, "ratings", tmp_path / "sheet.key.csv", *sheets).out)
    assert ([own["g"] for own in found["systems"].values()], found["agreement"]["sentiment"]) == (
        [6, 2],
        1,
    )
    assert "may hold ratings" in command(capsys, *export).err
    write_csv(sheets[0], header, [*rows[0][:4], 11, 1, 1])
    assert (
        "line 2: sentiment" in command(capsys, "ratings", tmp_path / "sheet.key.csv", sheets[0]).err
    )


def test_a_rewriter_predicts_in_a_batch_job(rewriter, tmp_path):
    check_batch_job(rewriter.folder, ["The pizza was awful.", ""], tmp_path, to="positive")
