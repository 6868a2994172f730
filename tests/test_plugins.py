"""The documented example package, found through its entry points."""

import shutil
import sys
import tomllib

import pytest

import jaxsent
from jaxsent.api import identity
from tests.helpers import ROOT, SAMPLE, TINY, arguments, command


@pytest.fixture
def package(tmp_path, monkeypatch):
    """A copy on the import path, with the metadata that installing it would write."""
    folder = shutil.copytree(ROOT / "docs" / "example_plugin", tmp_path / "site")
    groups = tomllib.loads((folder / "pyproject.toml").read_text())["project"]["entry-points"]
    (info := folder / "my_sentiment-0.1.0.dist-info").mkdir()
    (info / "METADATA").write_text("Metadata-Version: 2.1\nName: my-sentiment\nVersion: 0.1.0\n")
    (info / "entry_points.txt").write_text(
        "".join(
            f"[{g}]\n{name} = {path}\n" for g, own in groups.items() for name, path in own.items()
        )
    )
    monkeypatch.syspath_prepend(folder)
    monkeypatch.chdir(tmp_path)
    yield folder / "my_sentiment"
    for name in [name for name in sys.modules if name.startswith("my_sentiment")]:
        del sys.modules[name]
    identity._source_digest.cache_clear()


def test_a_method_runs_by_name_in_train_and_sweep(package, capsys):
    assert command(capsys, "train", "word_scores", *arguments(SAMPLE), "--out", "run").code == 0
    assert jaxsent.load("run").predict(["Excellent and great"])[0]["predicted_label"] == "positive"
    words = "tfidf", *arguments(SAMPLE), "rate=0,20", "--variants", "tfidf,word_scores"
    table = " ".join(command(capsys, "sweep", *words).out.split())
    assert "| word_scores, rate=0.0 | 50.0 |" in table
    assert "| word_scores, rate=20.0 | tfidf |" in table


def test_a_binary_method_refuses_three_classes_before_compiling(package, no_compilation):
    with pytest.raises(jaxsent.UserError, match="takes two classes, and the data have 3: 1, 3, 5"):
        jaxsent.fit("word_scores", train=[f"text {n}" for n in range(30)], labels=[1, 3, 5] * 10)


def test_a_distance_runs_by_name_and_editing_it_makes_a_new_run(package, capsys):
    keys = arguments(SAMPLE | TINY | {"model.filters": 6, "acan.distance": "coral"})
    assert command(capsys, "train", "acan_kl", *keys, "--out", "run").code == 0

    def after(old, new):
        (package / "coral.py").write_text((package / "coral.py").read_text().replace(old, new))
        identity._source_digest.cache_clear()  # As in a new process.
        return command(capsys, "train", "acan_kl", *keys, "--out", "run").err

    assert "already finished" in after("The mean squared", "The average squared")
    assert "differs in the method's source code" in after("** 2", "** 4")


def test_a_helper_that_is_imported_late_is_part_of_the_identity(package):
    (package / "late.py").write_text("def loss():\n    from .helper import POWER")
    digests = set()
    for power in (2, 4):
        (package / "helper.py").write_text(f"POWER = {power}")
        digests.add(identity._source_digest.__wrapped__("my_sentiment.late"))
    assert len(digests) == 2
