import json
import os
import re
import shutil
import subprocess

import pytest

import jaxsent
from tests.helpers import TINY, reviews

MARKUP = "<script>document.title='run'</script>"


def test_the_report_has_every_part_and_links_to_nothing(run_folder):
    page = (run_folder / "report.html").read_text()
    assert page.count('<img src="data:image/svg+xml') == 2
    assert page.count("<h4>P-net</h4>") == page.count("<h4>NP-net</h4>") == 8
    assert page.count("Non-pivots, by votes") == page.count("Pivots, by uses") == 2
    assert "model-written" in page
    assert not re.search(r'https?:|href=|src="(?!data:)', page)


def test_attention_in_the_report_sums_to_one_and_skips_pivots(run_folder):
    pivots = (run_folder / "model" / "pivots.txt").read_text().split()
    for example in json.loads((run_folder / "analysis.json").read_text())[1]["entries"]:
        for view, lines in example["views"].items():
            assert sum(line["weight"] for line in lines) == pytest.approx(1, abs=0.01)
            for word in (word for line in lines for word in line["words"]):
                assert word["hidden"] == (view == "NP-net" and word["text"].lower() in pivots)
                assert not (word["hidden"] and word["weight"])


def test_users_text_stays_text_in_a_browser(tmp_path):
    texts, labels = reviews(count=30)
    texts, labels = [f"{MARKUP} {text}" for text in texts], [MARKUP + label for label in labels]
    jaxsent.fit(train=texts, labels=labels, unlabelled=texts, overrides=TINY, out=tmp_path / "run")
    assert "<script" not in (tmp_path / "run" / "report.html").read_text()
    if not (browser := shutil.which("chromium")):
        pytest.skip("Chromium is not installed")
    flags = "headless disable-gpu disable-quic no-first-run disable-background-networking"
    flags += " disable-component-update disable-sync dump-dom" + " no-sandbox" * (os.geteuid() == 0)
    words = [
        browser,
        *(f"--{flag}" for flag in flags.split()),
        f"--user-data-dir={tmp_path / 'profile'}",
    ]
    words += ["--host-resolver-rules=MAP * ~NOTFOUND", (tmp_path / "run" / "report.html").as_uri()]
    dom = subprocess.run(words, capture_output=True, text=True, timeout=120, check=True).stdout
    assert "<title>hatn: " in dom
    assert "&lt;script&gt;document.title='run'&lt;/script&gt;positive" in dom
