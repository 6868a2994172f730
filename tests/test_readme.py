"""The README's commands and snippet, in an empty folder.

`.ci/run` runs the two commands that install and test. Training here is cut to a few steps on
random vectors, and the sample stands in for the benchmarks.
"""

import functools
import re
import shlex
import shutil

import jaxsent
from tests.helpers import ROOT, SAMPLE, TINY, arguments, command, reviews, write_csv, write_opposed

README = (ROOT / "README.md").read_text(encoding="utf-8")


def blocks(language, page=README):
    return re.findall(rf"```{language}\n(.*?)```", page, re.DOTALL)


def test_the_commands_run(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    for name, domain in (("old", "hotels"), ("new", "gadgets"), ("gold", "gadgets")):
        write_csv(
            tmp_path / f"{name}.csv", ["text", "label"], *zip(*reviews(domain, 22), strict=True)
        )
    write_opposed(tmp_path / "opinions.xml", 20)
    lines = [line for block in blocks("sh") for line in block.splitlines()]
    commands = [
        shlex.split(line, comments=True)[1:] for line in lines if line.startswith("jaxsent ")
    ]
    assert {words[0] for words in commands} >= {"train", "predict", "evaluate", "sweep", "configs"}
    for words in commands:
        if words[0] == "sweep":
            words += ["--dry-run"]
        elif words[0] == "train":
            own = any(word.startswith("data.train") for word in words)
            words += arguments(TINY if own else TINY | SAMPLE)
        code, _, err = command(capsys, *words)
        assert code == 0, (words, err)
    assert (tmp_path / "scored.html").is_file()


def test_the_worked_example_runs(run_folder, tmp_path, monkeypatch, capsys):
    """A linear model trains on its files, and the sample's finished run then stands in."""
    monkeypatch.chdir(tmp_path)
    shutil.copytree(run_folder, "runs/example")
    for name in ("docs", "jaxsent"):
        (tmp_path / name).symlink_to(ROOT / name)
    pages = [
        (ROOT / "docs" / f"{n}.md").read_text("utf-8") for n in ("classifying", "reports", "python")
    ]
    for line in (line for own in blocks("sh", "".join(pages)) for line in own.splitlines()):
        words = shlex.split(line)[1:]
        words = ["train", "tfidf", *words[2:-1], "linear"] if words[0] == "train" else words
        code, _, err = command(capsys, *words)
        assert code == 0, (line, err)
    assert "By month of date" in (tmp_path / "shops.html").read_text("utf-8")
    exec("".join(blocks("python", pages[2])), names := {})
    assert names["scored"].loc[0, ["order", "note"]].tolist() == ["0007", ""]


def test_the_snippet_runs(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(jaxsent, "fit", functools.partial(jaxsent.fit, overrides=TINY))
    (snippet,) = blocks("python")
    exec(snippet, {})
    assert jaxsent.load("mine").labels == ["bad", "good"]


def test_every_page_is_linked_and_every_link_leads_somewhere():
    assert {f"docs/{page.name}" for page in (ROOT / "docs").glob("*.md")} <= set(
        links(ROOT / "README.md")
    )
    for page in (ROOT / "README.md", *(ROOT / "docs").glob("*.md")):
        assert all((page.parent / link).exists() for link in links(page)), page


def links(page):
    return re.findall(r"\]\(([^)#:]+)[)#]", page.read_text(encoding="utf-8"))
