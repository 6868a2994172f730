import datetime
import html
import json
import os
import re
import shutil
import subprocess

import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

import jaxsent
from jaxsent.data import dates, scored
from jaxsent.metrics.classification import wilson_interval
from tests.helpers import TINY, command, reviews, write_csv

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


def in_browser(page, profile):
    """The page's elements once Chromium has run whatever it would."""
    if not (browser := shutil.which("chromium")):
        pytest.skip("Chromium is not installed")
    flags = "headless disable-gpu disable-quic no-first-run disable-background-networking"
    flags += " disable-component-update disable-sync dump-dom" + " no-sandbox" * (os.geteuid() == 0)
    words = [browser, *(f"--{flag}" for flag in flags.split()), f"--user-data-dir={profile}"]
    words += ["--host-resolver-rules=MAP * ~NOTFOUND", page.as_uri()]
    return subprocess.run(words, capture_output=True, text=True, timeout=120, check=True).stdout


def test_users_text_stays_text_in_a_browser(tmp_path):
    texts, labels = reviews(count=30)
    texts, labels = [f"{MARKUP} {text}" for text in texts], [MARKUP + label for label in labels]
    jaxsent.fit(train=texts, labels=labels, unlabelled=texts, overrides=TINY, out=tmp_path / "run")
    assert "<script" not in (tmp_path / "run" / "report.html").read_text()
    dom = in_browser(tmp_path / "run" / "report.html", tmp_path / "profile")
    assert "<title>hatn: " in dom
    assert "&lt;script&gt;document.title='run'&lt;/script&gt;positive" in dom


def tables_of(page):
    """Each heading's first table, as each row's name, total and the count of each label."""
    found = {}
    for part in html.unescape(page).split("<h2>")[1:]:
        rows = re.findall(
            r'<tr><td dir="auto">(.*?)</td><td>(\d+)<(.*?)</tr>',
            part.split("</table>")[0],
            re.DOTALL,
        )
        found[part.partition("</h2>")[0]] = {
            name: [int(n) for n in (total, *re.findall(r"· (\d+)</small>", rest))]
            for name, total, rest in rows
        }
    return found


def test_a_scored_file_is_reported_by_column_and_month(run_folder, tmp_path, capsys):
    good, bad = "Excellent, I love it.", "Terrible. Avoid."
    rows = [
        ["Kettle", "13/01/2024", 5, good],
        ["kettle ", "02/01/2024", 1, bad],
        ["Kettle", "03/02/2024", "5 stars", f"{bad} {MARKUP}"],
        [MARKUP, "", 3, good],
        ["Kettle", "04/02/2024", 4, ""],
        [MARKUP, "05/02/2024", "", good],
    ]
    path = write_csv(tmp_path / "a.csv", ["Product", "Date", "Rating", "Review"], *rows)
    command(capsys, "predict", run_folder, path, "--out", scored := tmp_path / "b.xlsx")
    words = "report", scored, "--by", "product", "--month", "date"
    page = tmp_path / "b.html"
    assert command(capsys, *words).out.strip() == str(page)
    named = page.read_text("utf-8")
    command(capsys, "report", scored)
    assert page.read_text("utf-8") == named
    assert not re.search(r"https?:|href=|src=|<script", named)

    dom = in_browser(page, tmp_path / "profile") if shutil.which("chromium") else named
    assert "<title>Sentiment in b.xlsx" in dom
    assert ("<script" in dom, dom.count("Avoid. &lt;script&gt;") > 1) == (False, True)
    assert "Left out: 1 (empty text)" in dom
    found = tables_of(dom)
    assert found["By Product"] == {"Kettle": [3, 2, 1], MARKUP: [2, 0, 2]}
    assert found["By month of Date"] == {
        "2024-01": [2, 1, 1],
        "2024-02": [2, 1, 1],
        "no date": [1, 0, 1],
    }
    listed = dom.split("<h2>Text that contradicts")[1].split("<h2>")[0]
    assert re.findall(r"<small>(row \d+ · \d) ★", listed) == ["row 4 · 5"]


def test_aspects_are_counted_without_those_not_mentioned(tmp_path):
    header = ["shop", "stars", "text", "row", "aspect", "category", "start", "end"]
    header += ["predicted_label", "p_schlecht", "p_gut", "passage", "note"]
    rows = [
        ["a", 5, "x", 0, "Zip", "", 0, 3, "schlecht", "0,9", "0,1", "", ""],
        ["a", 5, "x", 0, "seam", "", 0, 3, "gut", 0.2, 0.8, "", ""],
        ["a", 5, "v", 1, "seam", "", 0, 3, "gut", 0.2, 0.8, "", ""],
        ["b", 1, "y", 2, "zip", "", 0, 3, "schlecht", 0.7, 0.3, "", ""],
        ["b", 4, "w", 3, "zip", "", 0, 3, "schlecht", 0.7, 0.3, "", ""],
        ["b", 1, "z", 4, "zip", "", "", "", "not mentioned", "", "", "", "not in the text"],
    ]
    path = write_csv(tmp_path / "a.csv", header, *rows)
    page = jaxsent.report_file(path, by="shop").read_text("utf-8")
    assert tables_of(page)["By aspect"] == {"zip": [3, 3, 0], "seam": [2, 0, 2]}
    assert tables_of(page)["By shop"] == {"a": [3, 1, 2], "b": [2, 2, 0]}
    assert "5 reviews, with 5 opinions" in page
    assert "Left out: 1 (not mentioned)" in page
    assert "Of 4 reviews with stars, 1 read as" in page


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["plain.csv"], "no column 'predicted_label'"),
        (["a.csv", "--by", "shop"], "no column 'shop'"),
        (["a.csv", "--month", "date"], "Give --dates dmy or --dates mdy"),
        (["a.csv", "--month", "text"], "does not hold dates"),
        (["a.csv", "--stars", "text"], "not one to five stars"),
        (["a.csv", "--out", "a.csv"], "ends in .html"),
    ],
)
def test_a_report_that_cannot_be_made_says_why(words, message, tmp_path, capsys, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write_csv(tmp_path / "plain.csv", ["text"], ["a"])
    write_csv(
        tmp_path / "a.csv", ["text", "date", "predicted_label", "p_a"], ["x", "01/02/2024", "a", 1]
    )
    code, _, err = command(capsys, "report", *words)
    assert (code, message in err, list(tmp_path.glob("*.html"))) == (2, True, [])


@given(
    st.dates(datetime.date(2002, 1, 1), datetime.date(2040, 1, 1)),
    st.sampled_from(
        ["%F", "%FT%T+09:00", "%Y/%m/%d", "%Y%m%d", "%d %b %Y", "%B %d, %Y", "%b %Y", "%s"]
    ),
    st.sampled_from([("%d/%m/%Y", "dmy"), ("%d.%m.%y %H:%M", "dmy"), ("%m/%d/%Y", "mdy")]),
)
def test_a_date_has_one_month_however_it_is_written(day, plain, numeric):
    noon = datetime.datetime.combine(day, datetime.time(12))
    serial = (day - datetime.date(1899, 12, 30)).days
    cells = [day, noon.strftime(plain), noon.strftime(numeric[0]), serial, "soon", "March"]
    assert dates.months("", cells, numeric[1]) == [f"{day:%Y-%m}"] * 4 + [None] * 2


@given(st.integers(0, 500), st.integers(1, 500))
def test_the_interval_is_wilsons(count, more):
    expected = stats.binomtest(count, count + more).proportion_ci(method="wilson")
    assert wilson_interval(count, count + more) == pytest.approx(tuple(expected), abs=1e-9)


@pytest.mark.parametrize(
    ("earlier", "suffix"), [([], ""), (["predicted_label", "p_LABEL_0", "p_LABEL_1", "note"], "_2")]
)
def test_a_class_keeps_a_number_of_its_own(earlier, suffix, tmp_path):
    added = [name + suffix for name in ("predicted_label", "p_LABEL_0", "p_LABEL_1", "note")]
    row = ["LABEL_1", 0.2, 0.8, ""]
    path = write_csv(
        tmp_path / "a.csv", ["text", *earlier, *added], ["a", *row[: len(earlier)], *row]
    )
    assert scored.read(path).classes == ["LABEL_0", "LABEL_1"]
