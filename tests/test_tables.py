import contextlib
import csv
import datetime
import decimal
import io
import json
import logging
import zipfile

import openpyxl
import pyarrow
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st
from pyarrow import parquet

from jaxsent.data import examples, tables
from jaxsent.errors import UserError
from tests.helpers import write_csv

ROWS = [["007", "Café’s fine, I think; yes", "good"], ["8", 'Said "no"\ntwice', "bad"]]
HEADER = ["id", "text", "label"]


def delimited(rows, separator=",", end="\r\n"):
    text = io.StringIO()
    csv.writer(text, delimiter=separator, lineterminator=end).writerows(rows)
    return text.getvalue()


def rendered(table, suffix):
    tables.dump([table], file := io.BytesIO(), suffix)
    return file.getvalue().decode()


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


@pytest.mark.parametrize("texts", [['"Great pan', 'Only 12"'], ['"Great" pan', '"Small']])
def test_lone_quotes_in_a_tsv_merge_no_rows(texts, tmp_path):
    (path := tmp_path / "a.tsv").write_text("label\ttext\na\t{}\nb\t{}\nc\n".format(*texts))
    assert examples.from_file(path).texts == [*texts, ""]


@pytest.mark.parametrize(
    ("content", "texts"),
    [
        (
            "id,type,topic,text\n1,a,b,Good\n2,feedback,overall,Love it\n3,a,b,Bad",
            ["Good", "Love it", "Bad"],
        ),
        (
            "id\ttext\n1\tI read the specs, reviews, and more\n2\tGood, cheap",
            ["I read the specs, reviews, and more", "Good, cheap"],
        ),
        ("sku;comment\n8;Fine\n9;Nice, overall, works well", ["Fine", "Nice, overall, works well"]),
        ("review\nOk\nSpecs, reviews, and more\nBad", ["Ok", "Specs, reviews, and more", "Bad"]),
        ("Reviews,today\ntext,label\nFine,a\nBad,b", ["Fine", "Bad"]),
        (",text\n0,Fine\n1,Bad", ["Fine", "Bad"]),
        ('id\ttext\tn\n1\t"Great\t5\n2\tbad\t1\n3\tsize 12"', ['"Great', "bad", 'size 12"']),
    ],
)
def test_a_row_of_data_is_never_taken_for_the_header_or_merged(content, texts, tmp_path):
    (path := tmp_path / "a.csv").write_text(content)
    assert examples.from_file(path, labelled=False).texts == texts


@given(
    st.lists(
        st.lists(st.sampled_from(["review", "overall", "fine", "stars"]), min_size=1),
        min_size=2,
        max_size=8,
    ),
    st.sampled_from(",;\t"),
)
def test_reviews_that_list_evident_names_stay_reviews(tmp_path_factory, words, separator):
    rows = [[str(number), ", ".join(own)] for number, own in enumerate(words)]
    path = tmp_path_factory.mktemp("t") / "a.csv"
    assert tables.read(write_csv(path, ["n", "text"], *rows, delimiter=separator)).rows == rows


def test_a_workbooks_title_is_no_header_and_a_formula_needs_its_result(tmp_path):
    book = openpyxl.Workbook()
    for row in (["Reviews"], [], ["Order", "Opinion", "Shop"], [101, "Fine"], [102, "Bad", "A"]):
        book.active.append(row)
    book.save(path := tmp_path / "a.xlsx")
    assert tables.read(path).columns == ["Order", "Opinion", "Shop"]
    book.active["C4"] = "=B4"
    book.save(path)
    with pytest.raises(UserError, match="no saved result, in cell C4"):
        tables.read(path)
    with pytest.raises(UserError, match="packed already"):
        tables.check_destination(tmp_path / "b.xlsx.gz", path)


def test_a_formula_after_either_separator_stays_text():
    table = tables.Table("t", ["text"], [["a;=1+1"], ["b,@SUM(A1)"], ["fine ;-) thanks,@jo"]], [])
    _, *rows = csv.reader(io.StringIO(rendered(table, ".csv")))
    assert rows == [["a;'=1+1"], ["b,'@SUM(A1)"], ["fine ;-) thanks,@jo"]]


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
        ("a.csv", b"\x89PNG\x00\x00\xff\x81\x8d", "not text"),
        ("a.xlsx", b"PK\x03\x04", "cannot be read as a workbook"),
        ("a.parquet", b"PAR1", "cannot be read as Parquet"),
        ("a.csv.gz", b"\x1f\x8b\x08", "cut-off or damaged gzip"),
        ("a.zip", b"PK\x03\x04", "Unpack it"),
        ("a.xls", b"<html><table>", "is XML or HTML"),
        ("a.txt", b"Kop;Tekst\na;b\n", "no evident text column.*'Tekst'"),
        ("a.csv", b"Kop,Tekst\na,b\nreview,c\nd,e\n", "no evident text column.*'Tekst'"),
        ("a.csv", b"Feedback\n\nKop;Tekst\na;b\n", "no evident text column.*'Tekst'"),
        ("a.csv", b"Reviews,,\n\nOrder,Opinion,Shop\n1,a,b\n", "no evident text.*'Opinion'"),
        ("a.csv", "text\ntrès bon 😀\ncut ".encode() + b"\xc3\n", "broken character after.*cut"),
        ("a.csv", b"\n" * 60 + b"text\na", "no header in its first 50"),
        ("a.json", b'{"a": [{"text": "x"}], "b": [{"text": "y"}]}', "lists under 'a', 'b'"),
        ("a.jsonl", b'{"text": "a", "text": "b"}', "the key 'text' twice"),
        ("a.jsonl", b'{"text": "' + b"a" * 1_000_001 + b'"}', "line 1 is over the limit"),
        ("a.txt", b"a" * 16_000_001, "line 1 is over the limit"),
        ("a.jsonl", b'{"text": "a"}\n{"text": \n', "line 2 is not valid JSON"),
        ("a.jsonl", b"1\n", "line 1 should be an object"),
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
    written = [row[0] for row in csv.reader(io.StringIO(rendered(table, ".csv")))]
    assert written == ["'=text", *(f"'{cell}" for cell in cells[:5]), *cells[5:]]
    assert [json.loads(line)["=text"] for line in rendered(table, ".jsonl").splitlines()] == cells


def test_added_fields_overwrite_no_column():
    table = tables.Table("t", ["Note", "note_2"], [["a", "b"]], [2]).with_fields([{"note": "c"}])
    assert (table.columns, table.rows) == (["Note", "note_2", "note_3"], [["a", "b", "c"]])


FORMATS = ["csv", "tsv", "txt", "xlsx", "json", "jsonl", "parquet", "csv.gz", "jsonl.gz"]
TEXTS = st.text(st.characters(codec="utf-8", exclude_characters="\0"), min_size=1)
TRAPS = st.sampled_from(["=1+1", "<r>&</r>", "_x000D_", "007", "1e5", "http://a.b", " a\r\n", "NA"])


def saved(folder, name, columns, rows):
    tables.write(tables.Table("t", columns, rows, []), path := folder / name)
    return path


@pytest.mark.parametrize("suffix", FORMATS)
def test_every_format_reads_alike_from_a_file_and_from_stdin(suffix, tmp_path, monkeypatch):
    path = saved(tmp_path, f"a.{suffix}", HEADER, ROWS)
    monkeypatch.setattr("sys.stdin", io.TextIOWrapper(io.BytesIO(path.read_bytes())))
    for table in (tables.read(path), tables.read("-")):
        assert (table.columns, table.rows) == (HEADER, ROWS)


@settings(max_examples=25)
@given(st.lists(TEXTS | TRAPS, min_size=1), st.sampled_from(["xlsx", "json", "jsonl", "parquet"]))
@example(["=1+1", "<r>&</r>", "_x000D_", " a\r\n"], "xlsx")
def test_typed_formats_keep_any_text_exactly(tmp_path_factory, texts, suffix):
    rows = [[number, text] for number, text in enumerate(texts)]
    path = saved(tmp_path_factory.mktemp("t"), f"a.{suffix}", ["n", "text"], rows)
    assert tables.read(path).rows == rows


@pytest.mark.parametrize("suffix", FORMATS)
def test_parts_are_the_whole_and_write_as_the_whole(suffix, tmp_path):
    rows = [[str(number), f"text {number}"] for number in range(7)]
    path = saved(tmp_path, f"a.{suffix}", ["n", "text"], rows)
    with tables.scan(path, (), 3) as parts:
        assert [(part.first, len(part.rows)) for part in parts] == [(0, 3), (3, 3), (6, 1)]
        tables.write_all(parts, again := tmp_path / f"b.{suffix}")
    assert tables.read(again).rows == rows


def test_late_keys_and_mixed_types_survive_in_parts(tmp_path):
    records = [{"text": "a", "id": 1}, {"text": "b", "id": "x"}, {"text": "c", "late": 2**60}]
    (path := tmp_path / "a.json").write_text("\n".join(map(json.dumps, records)))
    with tables.scan(path, (), 1) as parts:
        tables.write_all(parts, tmp_path / "b.parquet")
    assert tables.read(tmp_path / "b.parquet").rows == [
        ["a", "1", None],
        ["b", "x", None],
        ["c", None, 2**60],
    ]


@pytest.mark.parametrize(
    "document",
    [
        ["a", "b"],
        {"count": 2, "reviews": [{"text": "a"}, {"text": "b"}]},
        {"text": {"0": "a", "1": "b"}},
        {"text": ["a", "b"]},
    ],
)
def test_json_as_programs_write_it(document, tmp_path):
    (path := tmp_path / "a.json").write_text(json.dumps(document, indent=1))
    assert examples.from_file(path, labelled=False).texts == ["a", "b"]


def test_plain_lines_are_whole_texts_and_keep_their_places(tmp_path):
    lines = ["Overall, fine", '"Good, cheap', "", "Nice, review", "Comments", "a; b\tc"]
    (path := tmp_path / "a.txt").write_text("\r\n".join([*lines, "", ""]), "utf-16")
    assert examples.from_file(path, labelled=False).texts == lines


def test_the_encoding_is_that_of_the_whole_file(tmp_path):
    (path := tmp_path / "a.csv").write_text("text\n" + f"{'a' * 999}\n" * 2000 + "Café’s", "cp1252")
    assert tables.read(path).rows[-1] == ["Café’s"]


def test_every_unusual_row_is_counted(tmp_path, caplog):
    lines = ["Export", "text,label", "a,x", ",", "text,label", '"b\nc",y', "d"]
    (path := tmp_path / "a.csv").write_text("\n".join(lines))
    with logged(caplog):
        found = examples.from_file(path)
    assert (found.texts, found.labels) == (["a", "b\nc", "d"], ["x", "y", None])
    assert [line.removeprefix(f"{path}: ") for line in caplog.messages] == [
        "the header is line 2, and what is above is a title.",
        "empty rows, skipped: 1, from line 4.",
        "repeats of the header, skipped: 1, from line 5.",
        "rows that go on over several lines, in quotes: 1, from line 6.",
        "rows with too few cells, filled with blanks: 1, from line 8.",
        "the text is column 'text', and the label is column 'label'.",
    ]


@contextlib.contextmanager
def logged(caplog):
    """The command line, which other tests run, stops the log from reaching pytest."""
    log = logging.getLogger("jaxsent")
    with pytest.MonkeyPatch.context() as patch, caplog.at_level("INFO", "jaxsent"):
        patch.setattr(log, "handlers", [caplog.handler])
        patch.setattr(log, "propagate", False)
        yield


def test_a_workbook_gives_its_sheet_and_its_cells_come_back_as_they_were(tmp_path):
    book = openpyxl.Workbook()
    book.active.append(["About this export"])
    day, moment = datetime.date(2024, 3, 1), datetime.datetime(2024, 3, 1, 9, 30)
    sheet = book.create_sheet("March")
    for row in (["Reviews"], [], ["Zip", "Day", "At", "Review"], [42, day, moment, "=1+1", 5.5]):
        sheet.append(row)
    sheet["A4"].number_format, sheet["D4"].data_type = "00000", "s"
    book.save(path := tmp_path / "a.xlsx")
    tables.write(table := tables.read(path), out := tmp_path / "b.xlsx")
    assert table.rows == tables.read(out).rows == [["00042", day, moment, "=1+1", 5.5]]
    assert openpyxl.load_workbook(out).active["D2"].data_type == "s"
    assert rendered(table, ".csv").split()[1] == "00042,2024-03-01,2024-03-01T09:30:00,'=1+1,5.5"

    book.copy_worksheet(sheet).title = "April"
    book.save(path)
    assert tables.read(f"{path}#april").name.endswith("a.xlsx#April")
    for name, message in ((path, "'March', 'April'"), (f"{path}#Mach", "Did you mean 'March'")):
        with pytest.raises(UserError, match=message):
            tables.read(name)
    with pytest.raises(UserError, match="is the input file"):
        tables.check_destination(path, f"{path}#April")


def test_what_excel_would_spoil_is_text_or_is_refused(tmp_path):
    zoned = datetime.datetime(2024, 3, 1, tzinfo=datetime.UTC)
    path = saved(tmp_path, "a.xlsx", ["id", "text"], [[12345678901234567, zoned]])
    assert tables.read(path).rows == [["12345678901234567", "2024-03-01T00:00:00+00:00"]]
    before = path.read_bytes()
    with pytest.raises(UserError, match="over Excel's 32,767"):
        saved(tmp_path, "a.xlsx", ["text"], [["a" * 32_768]])
    assert (list(tmp_path.iterdir()), path.read_bytes()) == ([path], before)


def test_parquet_columns_keep_their_types(tmp_path):
    columns = {
        "text": pyarrow.array(["a", None]).dictionary_encode(),
        "stars": pyarrow.array([None, 5], pyarrow.int8()),
        "price": pyarrow.array([decimal.Decimal("1.10"), None]),
        "at": pyarrow.array([1, 2], pyarrow.timestamp("ms", "Asia/Tokyo")),
        "tags": pyarrow.array([["x"], []]),
    }
    parquet.write_table(pyarrow.table(columns), path := tmp_path / "a.parquet")
    with tables.scan(path, (), 1) as parts:
        tables.write_all(parts, out := tmp_path / "b.parquet")
    assert parquet.read_table(out).to_pylist() == parquet.read_table(path).to_pylist()
    assert parquet.read_schema(out).types == parquet.read_schema(path).types


@pytest.mark.parametrize("suffix", ["csv", "csv.gz", "xlsx", "parquet"])
def test_the_size_limit_is_on_what_a_file_unpacks_to(suffix, tmp_path, monkeypatch):
    path = saved(tmp_path, f"a.{suffix}", ["text"], [["a" * 30_000]] * 4)
    monkeypatch.setattr("jaxsent.data.tables.opening.MAX_BYTES", 100_000)
    with pytest.raises(UserError, match="over the limit"):
        tables.read(path)


def test_an_opendocument_sheet_is_read(tmp_path):
    text = (
        '<table:table-cell office:value-type="string"><text:p>{}</text:p></table:table-cell>'.format
    )
    number = '<table:table-cell office:value-type="float" office:value="5"/>'
    rows = [text("Review") + text("Stars"), text("Fine") + number]
    body = "".join(f"<table:table-row>{row}</table:table-row>" for row in rows)
    with zipfile.ZipFile(path := tmp_path / "a.ods", "w") as file:
        file.writestr("mimetype", "application/vnd.oasis.opendocument.spreadsheet")
        file.writestr("META-INF/manifest.xml", "<manifest/>")
        file.writestr("content.xml", f'<table:table table:name="A">{body}</table:table>')
    found = examples.from_file(path)
    assert repr((found.texts, found.labels)) == "(['Fine'], [5])"
