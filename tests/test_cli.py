"""The commands, as a user runs them."""

import csv
import io
import json
import shutil
import signal

import filelock
import pytest

from jaxsent.config import loading
from tests.helpers import TINY, arguments, command, python, reviews, write_csv


@pytest.fixture(autouse=True)
def files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write_csv(tmp_path / "old.csv", ["text", "label"], *zip(*reviews(count=22), strict=True))
    write_csv(tmp_path / "new.csv", ["text"], *zip(reviews("gadgets", 22)[0]))


OWN = ["hatn", "data.train=old.csv", "data.unlabelled=new.csv", *arguments(TINY)]


def test_the_first_run_needs_no_arguments_and_no_network(tmp_path):
    offline = (
        "import runpy, sys\n"
        "def refuse(event, args):\n"
        "    if event in ('socket.connect', 'socket.getaddrinfo'): sys.exit(f'network: {args}')\n"
        "sys.addaudithook(refuse)\n"
        "runpy.run_module('jaxsent.train', run_name='__main__')\n"
    )
    code, out, err = python("-c", offline, cwd=tmp_path)
    assert code == 0, err
    assert all(
        part in out for part in ("Target test", "Pivots, positive", "model-written", "Try next")
    )
    (folder,) = (tmp_path / "runs").iterdir()
    expected = {"config.yaml", "metrics.json", "report.html", "events", "checkpoints", "model"}
    assert expected <= {path.name for path in folder.iterdir()}
    metrics = json.loads((folder / "metrics.json").read_text())
    assert metrics["test"]["accuracy"] > 0.75
    assert f"accuracy {metrics['test']['accuracy']:.3f}" in out
    assert {"versions", "hardware", "dev"} <= set(metrics)


def test_a_table_prints_on_a_terminal_that_has_only_ascii(tmp_path):
    words = "-m", "jaxsent", "sweep", "tfidf", "--dry-run"
    code, out, _ = python(*words, cwd=tmp_path, env={"PYTHONIOENCODING": "ascii"})
    assert (code, out.split()[0]) == (0, r"books\u2192kitchen")


def test_help_does_not_load_jax(tmp_path):
    code, out, err = python("-X", "importtime", "-m", "jaxsent", "--help", cwd=tmp_path)
    assert (code, "predict" in out, "jaxlib" in err) == (0, True, False)


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["hatn", "data.sorce=books"], "Did you mean 'data.source'?"),
        (["hatm"], "Did you mean 'hatn'?"),
        (["hatn", "data.source=book"], "Did you mean 'books'?"),
        (["hatn", "data.source=kitchen"], "both kitchen"),
        (["data.train=absent.csv"], "Cannot read absent.csv"),
        (["data.train=old.csv", "data.text=body"], "old.csv has no column 'body'"),
        (["data.train=new.csv"], "new.csv has no evident label column"),
        (["data.train=one.csv"], "one.csv has only one class"),
        (["data.train=empty.csv"], "empty.csv is empty"),
        (["data.train=old.csv", "model.vectors=glove.txt"], "there is no file 'glove.txt'"),
    ],
)
def test_a_mistake_gets_one_message_before_compiling(
    words, message, tmp_path, capsys, no_compilation
):
    write_csv(tmp_path / "one.csv", ["text", "label"], ["a", "Good"], ["b", "good"])
    (tmp_path / "empty.csv").touch()
    code, out, err = command(capsys, "train", *words, "--out", "run")
    assert (code, out, err.count("Error: ")) == (2, "", 1)
    assert message in err.splitlines()[-1]
    assert not (tmp_path / "run").exists()


def test_repeating_resumes_and_nothing_else_is_overwritten(tmp_path, capsys):
    first = command(capsys, "train", *OWN, "--out", "run")
    again = command(capsys, "train", "run/config.yaml", "engine.chunk=3", "--out", "run")
    assert (first.code, again.code, again.out) == (0, 0, first.out)
    assert "already finished" in again.err
    before = {path: path.read_bytes() for path in tmp_path.rglob("*") if path.is_file()}

    assert "differs in seed" in command(capsys, "train", *OWN, "seed=1", "--out", "run").err
    assert "is not a jaxsent run" in command(capsys, "train", *OWN, "--out", ".").err
    assert "is not a jaxsent run" in command(capsys, "train", *OWN, "--out", "old.csv").err
    with filelock.FileLock(tmp_path / "run" / ".lock"):
        assert "in use" in command(capsys, "train", *OWN, "--out", "run").err
    assert all(path.read_bytes() == data for path, data in before.items() if path.name != ".lock")
    with (tmp_path / "new.csv").open("a") as file:
        file.write("One more\n")
    assert "target_unlabelled data" in command(capsys, "train", *OWN, "--out", "run").err


def test_a_killed_run_resumes_to_the_same_weights(tmp_path):
    keys = {"train.steps": 14, "train.min_steps": 14, "train.epochs": 0, "train.evaluations": 7}
    keys |= {"train.patience": 7, "hatn.dropout": 0.3, "hatn.word_dropout": 0.2}
    words = [*OWN, *arguments(keys), "engine.checkpoint_seconds=0", "--out"]
    killer = (
        "import os, runpy, signal\n"
        "from jaxsent.engine.checkpoints import Checkpoints\n"
        "save = Checkpoints.save\n"
        "def save_and_die(self, step, *rest):\n"
        "    save(self, step, *rest)\n"
        "    if step == 8 and 'joint' in self.folder.name:\n"
        "        self.close()\n"
        "        os.kill(os.getpid(), signal.SIGKILL)\n"
        "Checkpoints.save = save_and_die\n"
        "runpy.run_module('jaxsent.train', run_name='__main__')\n"
    )
    assert python("-m", "jaxsent.train", *words, "whole", cwd=tmp_path).code == 0
    assert python("-c", killer, *words, "broken", cwd=tmp_path).code == -signal.SIGKILL
    assert (
        "joint: resuming from step 8"
        in python("-m", "jaxsent.train", *words, "broken", cwd=tmp_path).err
    )
    whole, broken = (
        tmp_path / name / "model" / "weights.safetensors" for name in ("whole", "broken")
    )
    assert whole.read_bytes() == broken.read_bytes()
    # The kept weights come from after the kill, so they do depend on the resumed state.
    assert (
        json.loads((tmp_path / "broken" / "metrics.json").read_text())["stages"][1]["best_step"] > 8
    )


def test_divergence_is_one_message(capsys):
    code, out, err = command(capsys, "train", *OWN, "train.learning_rate=1e38", "--out", "run")
    assert (code, out) == (1, "")
    assert "sentiment_loss stopped being finite at step 2" in err


def test_predict_keeps_every_row_and_column(run_folder, tmp_path, capsys):
    rows = [["sku", "comment", "note"], ["007", "Excellent,\nlove it", "x"], ["8", "", "=1+1"]]
    write_csv(source := tmp_path / "in.csv", *rows, delimiter=";")
    source.write_bytes(b"\xef\xbb\xbf" + source.read_bytes())
    assert command(capsys, "predict", run_folder, "in.csv", "--out", "out.csv").code == 0
    written = (tmp_path / "out.csv").read_bytes().decode("utf-8-sig")
    header, good, blank = csv.reader(io.StringIO(written), delimiter=";")
    assert header == [*rows[0], "predicted_label", "p_negative", "p_positive", "note_2"]
    assert good[:4] == [*rows[1], "positive"]
    assert blank == ["8", "", "'=1+1", "", "", "", "empty text"]
    assert command(capsys, "predict", run_folder / "model", "in.csv").out == written

    command(capsys, "predict", run_folder, "in.csv", "--out", "out.jsonl", "--text", "NOTE")
    last = json.loads((tmp_path / "out.jsonl").read_text().splitlines()[-1])
    assert (last["note"], last["p_negative"] + last["p_positive"]) == ("=1+1", pytest.approx(1))


def test_predict_never_writes_over_its_input(run_folder, tmp_path, capsys):
    before = (tmp_path / "new.csv").read_bytes()
    assert (
        command(capsys, "predict", run_folder, "new.csv", "--out", tmp_path / "new.csv").code == 2
    )
    assert (tmp_path / "new.csv").read_bytes() == before


def test_the_columns_of_training_are_remembered(tmp_path, capsys):
    rows = [("x", text, label) for text, label in zip(*reviews(count=22), strict=True)]
    write_csv(tmp_path / "odd.csv", ["Kop", "Tekst", "Oordeel"], *rows)
    keys = "data.train=odd.csv", "data.text=[kop,tekst]", "data.label=oordeel"
    trained = command(capsys, "train", *keys, *arguments(TINY), "--out", "run")
    assert "nothing to adapt to" in trained.err
    for file in ("odd.csv", "old.csv"):
        assert json.loads(command(capsys, "evaluate", "run", file, "--json").out)["rows"] == 22


def test_evaluate_shows_the_majority_baseline(tmp_path, capsys):
    texts = [f"{word} {n}" for n in range(20) for word in ("Superb", "Middling", "Awful")]
    names = ["positive", "neutral", "negative"]
    write_csv(tmp_path / "three.csv", ["text", "label"], *zip(texts, names * 20, strict=True))
    keys = TINY | {"data.train": "three.csv", "train.steps": 80, "train.learning_rate": 0.02}
    command(capsys, "train", *arguments(keys), "--out", "run")
    gold = ["Positive"] * 16 + ["neutral"] * 2 + ["negative"] * 2 + [""]
    write_csv(tmp_path / "gold.csv", ["text", "label"], *(["Superb", label] for label in gold))

    scores = json.loads(command(capsys, "evaluate", "run", "gold.csv", "--json").out)
    assert scores["balanced_accuracy"] == pytest.approx(1 / 3)
    assert (scores["accuracy"], round(scores["macro_f1"], 3), scores["skipped"]) == (0.8, 0.296, 1)
    assert command(capsys, "evaluate", "run", "gold.csv").out.startswith(
        "accuracy 0.800, macro-F1 0.296 on 20 rows (majority baseline 0.800, 0.296)"
    )


def test_report_is_rebuilt_from_the_run(run_folder, tmp_path, capsys):
    (shutil.copytree(run_folder, tmp_path / "run") / "report.html").unlink()
    assert command(capsys, "report", "run").out.strip() == "run/report.html"
    assert (tmp_path / "run/report.html").read_text() == (run_folder / "report.html").read_text()
    assert command(capsys, "report", ".").code == 2


def test_configs_lists_and_explains(capsys):
    listed = command(capsys, "configs").out.splitlines()
    assert [line.split()[0] for line in listed] == [*loading.shipped(), *loading.shipped("sweeps")]
    assert (
        "  # The votes that make a word a pivot.\n  min_votes: 5\n"
        in command(capsys, "configs", "hatn_paper").out
    )
