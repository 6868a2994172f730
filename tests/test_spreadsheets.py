"""A practitioner's own files, from training to scored rows."""

import io
import json
import tracemalloc

import jax
import numpy as np
import pytest

from jaxsent.data import tables
from jaxsent.encoders import han
from jaxsent.methods.domain.hatn import network
from tests.helpers import assert_close, command, reviews, write_csv

ROWS = [["007", "=Excellent, I love it"], ["008", ""], ["009", "Terrible.\nAvoid."]]


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def saved(path, columns, rows):
    tables.write(tables.Table("", columns, rows, []), path)
    return path


@pytest.mark.parametrize(
    ("given", "out"),
    [("xlsx", "parquet"), ("parquet", "xlsx"), ("json", "jsonl.gz"), ("jsonl.gz", "json")],
)
def test_any_format_is_scored_into_any_other(given, out, run_folder, model, tmp_path, capsys):
    path = saved(tmp_path / f"a.{given}", ["sku", "Review"], ROWS)
    code, _, err = command(capsys, "predict", run_folder, path, "--out", f"b.{out}")
    assert (code, err.count("the text is column 'Review'")) == (0, 1)
    records = model.predict([text for _, text in ROWS])
    for found, row, record in zip(tables.read(f"b.{out}").rows, ROWS, records, strict=True):
        assert [c or None for c in found] == pytest.approx(
            [c or None for c in (*row, *record.values())]
        )


def test_several_files_keep_their_cells_types(run_folder, tmp_path, capsys):
    saved(tmp_path / "a.xlsx", ["id", "text"], [[1, "Excellent"]])
    saved(tmp_path / "b.parquet", ["text", "id"], [["Terrible", 2]])
    assert (
        command(capsys, "predict", run_folder, "a.xlsx", "b.parquet", "--out", "c.json").code == 0
    )
    found = [row[:3] for row in tables.read("c.json").rows]
    assert found == [[1, "Excellent", "positive"], [2, "Terrible", "negative"]]


def test_standard_input_is_scored_and_never_written_over(run_folder, tmp_path, capsys, monkeypatch):
    monkeypatch.setattr("sys.stdin", io.TextIOWrapper(io.BytesIO(b"Excellent, great\nTerrible\n")))
    lines = command(capsys, "predict", run_folder, "-", "--batch-size", 32).out.splitlines()
    assert [line.rsplit(",", 3)[0] for line in lines[1:]] == [
        '"Excellent, great",positive',
        "Terrible,negative",
    ]
    with write_csv(tmp_path / "a.csv", ["text"], ["Fine"]).open() as file:
        monkeypatch.setattr("sys.stdin", file)
        assert "is the input" in command(capsys, "predict", run_folder, "-", "--out", "a.csv").err


def test_a_fault_in_the_last_row_is_found_before_any_is_scored(run_folder, tmp_path, capsys):
    write_csv(tmp_path / "a.csv", ["id", "text"], *[[1, "Fine"]] * 9000, [2, "a" * 1_000_001])
    code, out, err = command(capsys, "predict", run_folder, "a.csv")
    assert (code, out, "line 9002 is over the limit" in err) == (2, "", True)


def test_stars_train_evaluate_and_show_their_contradictions(tmp_path, capsys):
    words = {1: "Awful", 2: "Awful", 3: "Middling", 4: "Superb", 5: "Superb"}
    rows = [[f"{words[n % 5 + 1]}. Visit {n}.", n % 5 + 1] for n in range(60)]
    saved(
        tmp_path / "a.xlsx",
        ["Review", "Stars"],
        [*rows, ["Awful. Visit 99.", 5], ["Unrated.", None]],
    )
    keys = "data.train=a.xlsx#sheet1", "data.stars=neutral"
    trained = command(capsys, "train", "tfidf", *keys, "--out", "run")
    assert "calibration error" in trained.out, trained.err
    scores = json.loads(
        command(capsys, "evaluate", "run", "a.xlsx", "--sheet", "Sheet1", "--json").out
    )
    assert list(scores["classes"]) == ["negative", "neutral", "positive"]
    assert (scores["confusion"], scores["skipped"]) == ([[24, 0, 0], [0, 12, 0], [1, 0, 24]], 1)
    (listed,) = json.loads((tmp_path / "run/analysis.json").read_text())[-1]["entries"]
    assert (listed["where"], listed["text"], listed["stars"]) == ("row 62", "Awful. Visit 99.", 5)
    assert "Text that contradicts its stars" in (tmp_path / "run/report.html").read_text("utf-8")


def test_a_model_of_polarities_is_scored_against_stars(model):
    scores = model.evaluate(["Terrible. Avoid.", "So-so", "Excellent, I love it."], [1, 3, 5])
    assert (scores["accuracy"], scores["skipped"]) == (1, 1)


def test_memory_and_shapes_do_not_grow_with_the_rows(model, tmp_path, monkeypatch):
    """Rows of 3 to 200 words. `benchmarks.prediction` measures 200,000 of them."""
    rng, words = np.random.default_rng(0), " ".join(reviews()[0]).split()
    shapes, peaks = set(), []

    def spy(_, weights, batch):
        shapes.add(str(jax.tree.map(np.shape, batch)))
        return np.zeros((len(batch.identity), 2))

    monkeypatch.setattr(network, "predict", spy)
    monkeypatch.setattr("jaxsent.api.streaming.PART_ROWS", 256)
    for count in (1280, 6400):
        starts = enumerate(rng.integers(len(words) - 200, size=count))
        rows = ([n, " ".join(words[at : at + rng.integers(3, 201)])] for n, at in starts)
        write_csv(tmp_path / "a.csv", ["id", "text"], *rows)
        monkeypatch.setattr("jaxsent.data.tables.opening._BLOCK", 1 << 16)
        tracemalloc.start()
        assert model.predict_file("a.csv", "b.csv") == count
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
    assert peaks[1] < 1.5 * peaks[0]
    assert len(shapes) <= 8
    assert [row[0] for row in tables.read("b.csv").rows] == [*map(str, range(6400))]


@pytest.mark.parametrize("positions", [True, False])
def test_attention_in_blocks_is_attention_at_once(positions):
    rng, items = np.random.default_rng(0), 4096
    given = jax.device_put(
        (
            rng.normal(size=(50, 4)),
            rng.integers(50, size=items),
            rng.normal(size=(9, 4)) if positions else None,
            rng.integers(9, size=items),
            rng.random(items) < 0.9,
            np.sort(rng.integers(300, size=items)),
        )
    )
    params = {"kernel": (4, 6), "bias": 6, "query": 6}
    weights = {"params": jax.device_put({k: rng.normal(size=shape) for k, shape in params.items()})}
    whole, blocks = (
        jax.jit(han.AttentionLevel(6, "float32", only).apply, static_argnums=7)(
            weights, *given, 300
        )
        for only in (False, True)
    )
    assert_close(blocks, whole)
