import csv
import signal

import pytest
import safetensors.numpy

import jaxsent
from jaxsent import api
from jaxsent.config import loading
from jaxsent.engine.stack import Stack
from tests.helpers import SAMPLE, TINY, arguments, assert_close, command, python

SMALL = SAMPLE | TINY


@pytest.fixture(autouse=True)
def in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def results(folder):
    with (folder / "results.csv").open(encoding="utf-8", newline="") as file:
        return list(csv.DictReader(file))


def stamps(folder):
    return {path: path.stat().st_mtime_ns for path in folder.glob("*/metrics.json")}


@pytest.mark.parametrize("name", loading.shipped("sweeps"))
def test_every_shipped_sweep_plans_and_compares_with_its_own_variants(name):
    pairs = ["books:kitchen"] if name.startswith(("acan", "hatn", "skewed")) else None
    cells = api.plan(name, overrides={"seed": 0, "data.fold": 0}, pairs=pairs)
    assert {cell.compared_with for cell in cells} - {None} <= {cell.variant for cell in cells}
    assert len({(c.pair, c.config.data.name) for c in cells}) == len({c.pair for c in cells})
    assert len({repr(cell.config) for cell in cells}) == len(cells)


def test_a_dry_run_lists_every_pair_marks_the_tuning_ones_and_writes_nothing(tmp_path, capsys):
    lines = command(capsys, "sweep", "hatn_table", "seed=4", "--dry-run").out.splitlines()
    assert (len(set(lines)), lines[-1]) == (21, "20 runs.")
    assert [line.split()[0] for line in lines if "†" in line] == [
        "books→dvd†",
        "electronics→books†",
    ]
    narrowed = command(capsys, "sweep", "hatn_table", "data.source=dvd", "--dry-run")
    assert narrowed.out.splitlines()[-1] == "12 runs."
    assert not any(tmp_path.iterdir())


def test_a_grid_skips_equal_domains_and_splits_on_commas_outside_brackets():
    grid = loading.parse(
        ["data.target=books,dvd,Kitchen", "data.text=[a,b],c", "seed=0,1,01"], grid=True
    )
    cells = api.plan("acan", grid)
    assert len(cells) == 2 * 2 * 2
    assert {cell.pair for cell in cells} == {"books→dvd†", "books→kitchen"}
    assert [cell.config.data.text for cell in cells[1:3]] == [["a", "b"], "c"]


def test_a_file_shares_its_keys_with_the_variants_that_have_them(tmp_path):
    (tmp_path / "mine").mkdir()
    (tmp_path / "mine" / "wide.yaml").write_text("base: acan\nmodel.filters: 9")
    (tmp_path / "mine" / "s.yaml").write_text(
        "base: acan\nacan.margin: 3\ndata.name: amazon5\nsweep:\n"
        "  grid: {train: {learning_rate: [0.1, 0.2]}}\n"
        "  variants: {Plain: , v1.5: {acan.margin: 4}, Wide: wide.yaml, Words: tfidf}\n"
        "  compare: Plain\n"
    )
    cells = {cell.variant: cell for cell in api.plan("mine/s.yaml")}
    assert len(cells) == 7
    rate = ", train.learning_rate=0.2"
    assert [cells[name + rate].config.acan.margin for name in ("Plain", "v1.5", "Wide")] == [
        3,
        4,
        3,
    ]
    assert (cells["Wide" + rate].compared_with, cells["Wide" + rate].config.model.filters) == (
        "Plain" + rate,
        9,
    )
    assert {cell.config.data.name for cell in cells.values()} == {"amazon5"}


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["acan", "sed=0,1"], "Did you mean 'seed'?"),
        (["acan", "seed=0,x"], "seed cannot be 'x'"),
        (["acan", "acan.distance=kl,mdd"], "Did you mean 'mmd'?"),
        (["acan", "data.target=dvd,kitchn"], "Did you mean 'kitchen'?"),
        (["acan", "data.target=books"], "same source and target"),
        (["acan", "--pairs", "books"], "SOURCE:TARGET"),
        (["acan_ladder", "--compare", "Contrl"], "no variant 'Contrl'"),
        (["acan_ladder", "--variants", "hatnn"], "Did you mean 'hatn'?"),
        (["acan_ladder", "--variants", "KL,ACAN", "--compare", "Baseline"], "in this sweep"),
        (["acan", "--metric", "f1"], "no metric 'f1'"),
        (["acan", "data.train=absent.csv"], "Cannot read absent.csv"),
        (["hatn_table", *(f"{key}={','.join('123456789')}" for key in "abc")], "limit of 10,000"),
    ],
)
def test_a_mistake_gets_one_message_and_leaves_nothing(
    words, message, tmp_path, capsys, no_compilation
):
    code, out, err = command(capsys, "sweep", *words, "--out", "table")
    assert (code, out, err.count("Error: ")) == (2, "", 1)
    assert message in err
    assert not any(tmp_path.iterdir())


def test_other_configs_take_the_sweeps_data_and_the_users_keys(tmp_path):
    cells = api.plan("acan_ladder", variants=["acan", "hatn"], overrides={"data.fold": 1})
    assert {cell.config.data.name for cell in cells} == {"blitzer"}
    assert {
        cell.compared_with for cell in api.plan("acan_ladder", variants=["Baseline", "ACAN"])
    } == {None, "Baseline"}
    (tmp_path / "mine.yaml").write_text("method: linear\ndata.train: old.csv\nfeatures.terms: 7")
    for cell in api.plan("mine.yaml", variants=["tfidf", "dann"]):
        assert (cell.config.data.train, cell.config.features.terms) == ("old.csv", 7)
    assert cell.config.method == "dann"


def test_the_users_files_replace_the_pairs():
    own = {"seed": 0, "data.test": "gold.csv"}
    assert len(api.plan("hatn_table", overrides=own)) == 5
    cells = api.plan(
        "hatn_table", {"data.unlabelled": ["test", None]}, overrides=own | {"data.train": "old.csv"}
    )
    assert [cell.pair for cell in cells] == ["old.csv→gold.csv"] * 2
    assert cells[1].compared_with == cells[0].variant


def test_seeds_share_one_run_of_a_method_with_no_randomness(tmp_path):
    rows = jaxsent.sweep("linear", {"seed": [0, 1]}, overrides=SAMPLE, out="table").rows
    assert (len(rows), len(stamps(tmp_path / "table"))) == (2, 1)


def test_a_sweep_file_is_not_trained_as_one_run(capsys):
    assert "jaxsent sweep" in command(capsys, "train", "acan_ladder").err


def test_a_wider_sweep_trains_only_its_new_cells_and_overwrites_nothing_else(tmp_path, capsys):
    words = ["sweep", "linear", *arguments(SAMPLE), "--out", "table"]
    assert command(capsys, *words).code == 0
    before = stamps(folder := tmp_path / "table")
    code, out, _ = command(capsys, *words, "features.kind=presence,tfidf")
    assert (code, out) == (0, (folder / "table.md").read_text())
    assert before.items() < stamps(folder).items()
    assert len(stamps(folder)) == len(results(folder)) == 2
    assert "\\toprule" in (folder / "table.tex").read_text()
    assert "features.kind=tfidf" in (folder / "plot.svg").read_text()
    assert jaxsent.load(folder / results(folder)[1]["run"]).config.features.kind == "tfidf"

    assert "holds a sweep of linear" in command(capsys, "sweep", "tfidf", "--out", "table").err
    assert "not a jaxsent sweep" in command(capsys, "sweep", "tfidf", "--out", ".").err
    assert "not a jaxsent run" in command(capsys, "train", *words[1:]).err


def test_stacked_runs_match_runs_alone_beside_one_that_diverges(tmp_path, monkeypatch):
    widths, initialise = [], Stack.initialise
    monkeypatch.setattr(Stack, "initialise", lambda s: widths.append(len(s.runs)) or initialise(s))
    monkeypatch.setattr("jaxsent.engine.devices.accelerator_memory", lambda _: 1 << 30)
    keys = {key: value for key, value in SMALL.items() if key not in ("data.source", "data.target")}
    options = {"pairs": "all", "overrides": keys, "out": "table", "progress": False}
    grid = {"train.learning_rate": [0.002, 1e38]}
    done = jaxsent.sweep("hatn_p_net", grid, **options)
    assert widths == [4]
    assert [row["status"] for row in done.rows] == ["finished", "failed"] * 2
    assert done.table.count("failed") == 3
    assert jaxsent.sweep("hatn_p_net", grid, **options) == done
    assert widths == [4]

    alone = jaxsent.fit("hatn_p_net", overrides=SMALL, out="alone", progress=False)
    weights = [
        safetensors.numpy.load_file(folder / "model" / "weights.safetensors")
        for folder in (done.folder / done.rows[0]["run"], alone.folder)
    ]
    assert_close(*weights)


def test_a_killed_sweep_resumes_and_repeats_no_finished_run(tmp_path):
    keys = SAMPLE | {"features.terms": 200, "train.steps": 128, "seed": "0,1,2"}
    words = ["sweep", "dann", *arguments(keys), "engine.checkpoint_seconds=0", "--out", "table"]
    killer = (
        "import os, runpy, signal\n"
        "from jaxsent.engine.checkpoints import Checkpoints\n"
        "save = Checkpoints.save\n"
        "def save_and_die(self, step, *rest):\n"
        "    save(self, step, *rest)\n"
        "    self._manager.wait_until_finished()\n"
        "    if 'seed1' in str(self.folder): os.kill(os.getpid(), signal.SIGKILL)\n"
        "Checkpoints.save = save_and_die\n"
        "runpy.run_module('jaxsent', run_name='__main__')\n"
    )
    assert python("-c", killer, *words, cwd=tmp_path).code == -signal.SIGKILL
    code, _, err = python("-m", "jaxsent", *words, cwd=tmp_path)
    assert (code, err.count("already trained"), err.count("resuming from step 8")) == (0, 1, 1)
    assert err.count("step 128/128") == 2
    assert [row["status"] for row in results(tmp_path / "table")] == ["finished"] * 3
