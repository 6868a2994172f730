import csv
import io
import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from jaxsent.data import examples, tables
from jaxsent.errors import UserError
from tests.helpers import write_csv

ROWS = [["007", "Café’s fine, I think; yes", "good"], ["8", 'Said "no"\ntwice', "bad"]]
HEADER = ["id", "text", "label"]


def delimited(rows, separator=",", end="\r\n"):
    text = io.StringIO()
    csv.writer(text, delimiter=separator, lineterminator=end).writerows(rows)
    return text.getvalue()


CLEAN = delimited([HEADER, *ROWS])
VARIANTS = {
    "clean": CLEAN.encode(),
    "bom": CLEAN.encode("utf-8-sig"),
    "utf-16": delimited([HEADER, *ROWS], "\t").encode("utf-16"),
    "windows": delimited([HEADER, *ROWS], ";").encode("cp1252"),
    "pipes": delimited([HEADER, *ROWS], "|", "\n").encode(),
    "title": ("Reviews\n\n" + CLEAN).encode(),
    "padded title": ("Reviews,,\nExported,today,\n" + CLEAN).encode(),
    "separator hint": ("sep=;\n" + delimited([HEADER, *ROWS], ";")).encode(),
    "empty rows": delimited([[], HEADER, ["", "", ""], ROWS[0], [], ROWS[1], [" "]]).encode(),
    "other case": delimited([["ID", " Review Text ", "SENTIMENT"], *ROWS]).encode(),
    "trailing separators": delimited([HEADER, *([*row, ""] for row in ROWS)]).encode(),
}


@pytest.mark.parametrize("variant", VARIANTS)
def test_files_as_people_save_them(variant, tmp_path):
    (path := tmp_path / "a.csv").write_bytes(VARIANTS[variant])
    assert tables.read(path).rows == ROWS
    found = examples.from_file(path)
    assert (found.texts, found.labels) == ([row[1] for row in ROWS], ["good", "bad"])


@given(
    st.lists(
        st.text(st.characters(codec="utf-8", exclude_characters="\0"), min_size=1), min_size=1
    ),
    st.sampled_from(",;\t"),
)
def test_any_text_comes_back_as_written(tmp_path_factory, texts, separator):
    rows = [[str(number), text] for number, text in enumerate(texts)]
    path = write_csv(
        tmp_path_factory.mktemp("t") / "a.csv", ["n", "text"], *rows, delimiter=separator
    )
    assert tables.read(path).rows == rows


def test_one_column_keeps_its_commas(tmp_path):
    (path := tmp_path / "a.csv").write_text('review\nGood, cheap\n"Bad, dear"\n""\nFine; ok\n')
    assert examples.from_file(path, labelled=False).texts == [
        "Good, cheap",
        "Bad, dear",
        "",
        "Fine; ok",
    ]


def test_lone_quotes_in_a_tsv_merge_no_rows(tmp_path):
    (path := tmp_path / "a.tsv").write_text('label\ttext\na\t"Great pan\nb\tOnly 12"\n')
    assert examples.from_file(path).texts == ['"Great pan', 'Only 12"']


def test_json_lines_keep_types_and_columns_join(tmp_path):
    records = [
        {"title": "Hm", "body": "So-so", "stars": 3},
        {"body": "Yes\u2028yes", "stars": None},
    ]
    (path := tmp_path / "a.jsonl").write_text(
        "\n\n".join(json.dumps(record, ensure_ascii=False) for record in records), "utf-8"
    )
    found = examples.from_file(path, ["title", "body"])
    assert (found.texts, found.labels) == (["Hm\nSo-so", "Yes\u2028yes"], [3, None])


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.csv", b"", "a.csv is empty"),
        ("a.csv", b"text,label\n\n", "no rows under its header"),
        ("a.csv", b"text,label\nfine,a\nwell, no,b\n", "line 3 has 3 cells"),
        ("a.csv", b'text,label\n"fine,a\nno,b\n', "line 2 has an unbalanced"),
        ("a.csv", b"Loved it,a\nHated it,b\n", "no evident text column.*'Loved it'"),
        ("a.csv", b"review,comment,label\na,b,c\n", "more than one column.*'review', 'comment'"),
        ("a.csv", b"PK\x03\x04\x00\x00\xff\x81\x8d", "not text"),
        ("a.xlsx", b"PK", "Save it as CSV"),
        ("a.jsonl", b'{"text": "a"}\n{"text": \n', "line 2 is not valid JSON"),
        ("a.jsonl", b"[1]\n", "line 1 should be an object"),
        ("a.csv", b"text,label\n" + b"a" * 1_000_001 + b",x\n", "line 2 is over the limit"),
    ],
    ids=lambda value: value[:20] if isinstance(value, str) else "",
)
def test_bad_files_name_the_cause(name, content, message, tmp_path):
    (path := tmp_path / name).write_bytes(content)
    with pytest.raises(UserError, match=message):
        examples.from_file(path)


def test_formulas_stay_text_in_a_csv_and_exact_in_json():
    cells = ["=1+1", "@SUM(A1)", " +cmd", "-great", "\t=x", "-5", "+1.5e3", "plain"]
    table = tables.Table("t", ["=text"], [[cell] for cell in cells], [])
    written = [row[0] for row in csv.reader(io.StringIO(tables.render(table, ".csv")))]
    assert written == ["'=text", *(f"'{cell}" for cell in cells[:5]), *cells[5:]]
    assert [
        json.loads(line)["=text"] for line in tables.render(table, ".jsonl").splitlines()
    ] == cells


def test_added_fields_overwrite_no_column():
    table = tables.Table("t", ["Note", "note_2"], [["a", "b"]], [2]).with_fields([{"note": "c"}])
    assert (table.columns, table.rows) == (["Note", "note_2", "note_3"], [["a", "b", "c"]])
