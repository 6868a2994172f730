"""Tree files, and both Tree-LSTMs against a plain recursion over the paper's equations."""

import csv
import io
import json
import math

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import jaxsent
from jaxsent import api
from jaxsent.data.examples import from_lists
from jaxsent.data.tokenizers import Vocabulary
from jaxsent.data.trees import dataset, files
from jaxsent.data.trees.parsing import parse
from jaxsent.data.trees.tree import MAX_WORDS, Parsed, binarised, from_heads
from jaxsent.encoders.forest import Forest, Trees, schedule
from jaxsent.encoders.tree import TreeLstm
from jaxsent.engine import feeding
from jaxsent.errors import UserError
from jaxsent.nn.lstm import lstm
from tests.batch_jobs import check_batch_job
from tests.helpers import assert_close, command, write_csv, write_trees

WORDS, DIM = Vocabulary(list("abcdef")), 3
TABLE = np.random.default_rng(0).normal(size=(8, 4)).astype(np.float32)


def bracketed(*lines):
    return [text for _, text in files.brackets("test", lines)]


def headed(words, heads):
    return Parsed.of(list(words), from_heads(heads))


MIXED = [
    *bracketed("(1 a)", "(1 (2 (1 a) (1 b)) (1 (2 c) (1 (1 a) (1 z))))", "(1 (1 e) (1 f) (1 b))"),
    headed("abcdea", [2, 2, -1, 2, 5, 2]),
    headed("fcd", [-1, -1, 1]),
]


def forest_of(texts, binary, spare=0):
    rows = np.arange(len(texts) + spare)
    forest = Trees(WORDS, texts, "balanced", binary).collate(rows % len(texts), rows < len(texts))
    capacities = {axis: size + 1 + 5 * spare for axis, size in feeding.sizes(forest).items()}
    return feeding.stack([forest], (), capacities)


def start(binary):
    module = TreeLstm(DIM, binary)
    return module, jax.jit(module.init)(jax.random.key(0), TABLE[:1], Forest.example(), None)


def roots(module, params, table, forest):
    return jax.jit(module.apply)(params, table[forest.ids], forest, None).code


def recursive(p, table, text, binary):
    tree, sigmoid = binarised(text.tree) if binary else text.tree, jax.nn.sigmoid
    ids = WORDS.encode(text.split()).ids

    def state(node):
        below = [state(tree.nodes[child]) for child in node.children]
        x = (table[ids[node.word]] * (node.word >= 0)) @ p["input"] + p["input_bias"]
        if binary and not below:
            o, c = x.reshape(2, -1)
        elif binary:
            (h_left, c_left), (h_right, c_right) = below
            gates = jnp.concatenate([h_left, h_right]) @ p["recurrent"] + p["recurrent_bias"]
            i, left, right, o, u = gates.reshape(5, -1)
            c = sigmoid(i) * jnp.tanh(u) + sigmoid(left) * c_left + sigmoid(right) * c_right
        else:
            i, _, u, o = (x + sum(h @ p["recurrent"] for h, _ in below)).reshape(4, -1)
            kept = (sigmoid(x + h @ p["recurrent"])[DIM : 2 * DIM] * c for h, c in below)
            c = sigmoid(i) * jnp.tanh(u) + sum(kept)
        return sigmoid(o) * jnp.tanh(c), c

    return state(tree.nodes[-1])[0]


@pytest.mark.parametrize("binary", [True, False])
def test_values_and_gradients_are_those_of_a_recursion_whatever_the_padding(binary):
    module, params = start(binary)

    def with_gradients(codes):
        def total(*given):
            return jnp.sin(3 * (found := codes(*given))).sum(), found

        return jax.jit(jax.grad(total, (0, 1), has_aux=True))(params, TABLE)

    expected = with_gradients(
        lambda p, table: jnp.stack([recursive(p["params"], table, t, binary) for t in MIXED])
    )
    forest = forest_of(MIXED, binary, spare=3)
    assert_close(with_gradients(lambda *own: roots(module, *own, forest)[: len(MIXED)]), expected)
    for row in (0, 3):
        alone = roots(module, params, TABLE, forest_of([MIXED[row]], binary))
        assert_close(alone[0], expected[1][row])


def test_child_sum_on_a_chain_is_an_lstm():
    module, params = start(False)
    p, chain = params["params"], headed("abcdef", [1, 2, 3, 4, 5, -1])
    gates = (TABLE[2:] @ p["input"] + p["input_bias"])[:, None]
    expected = lstm(gates, p["recurrent"], jnp.ones((6, 1), bool)).hidden[-1]
    assert_close(roots(module, params, TABLE, forest_of([chain], False)), expected)


@pytest.mark.parametrize("binary", [True, False])
def test_only_the_binary_cell_minds_the_order_of_children(binary):
    texts = bracketed("(1 (1 a) (1 (1 b) (1 c)))", "(1 (1 (1 c) (1 b)) (1 a))")
    first, second = roots(*start(binary), TABLE, forest_of(texts, binary))
    assert np.allclose(first, second, atol=1e-6) != binary


def test_child_sums_worked_example():
    module, params = start(False)
    params = jax.tree.map(np.zeros_like, params)
    params["params"]["input_bias"][2 * DIM : 3 * DIM] = math.atanh(0.5)
    forest = forest_of([headed("a", [-1]), headed("abc", [1, -1, 1])], False)
    found = roots(module, params, TABLE, forest)[:, 0]
    np.testing.assert_allclose(found, [0.5 * math.tanh(0.25), 0.23106], atol=1e-5)


@pytest.mark.parametrize(("binary", "dim", "count"), [(True, 150, 316_050), (False, 168, 315_168)])
def test_the_published_sizes_have_the_published_parameters(binary, dim, count):
    given = jax.random.key(0), np.zeros((1, 300), np.float32), Forest.example(), None
    shapes = jax.eval_shape(TreeLstm(dim, binary).init, *given)
    assert sum(leaf.size for leaf in jax.tree.leaves(shapes)) == count


heads = st.lists(st.integers(0, 99), min_size=1, max_size=20).map(
    lambda picks: [pick % (word + 1) - 1 for word, pick in enumerate(picks)]
)


@given(heads, st.integers(1, 5))
def test_a_schedule_gives_each_parent_a_slot_of_its_own_after_its_children(parents, width):
    depth = []
    for parent in parents:
        depth.append(depth[parent] + 1 if parent >= 0 else 0)
    slots = schedule(np.array(parents), np.array(depth), width)
    assert set(np.flatnonzero(slots)) == set(parents) - {-1}
    assert len(set(slots[slots > 0])) == np.count_nonzero(slots)
    steps = (slots - 1) // width
    assert all(steps[node] < steps[above] for node, above in enumerate(parents) if above >= 0)


@given(heads)
def test_binarising_keeps_every_word_once(parents):
    nodes = binarised(headed("a" * len(parents), parents).tree).nodes
    assert sorted(node.word for node in nodes if not node.children) == list(range(len(parents)))
    assert sorted(child for node in nodes for child in node.children) == [*range(len(nodes) - 1)]
    assert {(len(node.children), node.word >= 0) for node in nodes} <= {(0, True), (2, False)}


def conllu(*heads):
    return "".join(f"{n}\tw{n}\t_\t_\t_\t_\t{head}\t_\t_\t_\n" for n, head in enumerate(heads, 1))


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("a.txt", "(1 a)\n(1 (2 a) (3 b)\n(1 a)", "line 2 has unbalanced"),
        ("a.txt", "(1 a)\n\n(1 a))", "line 3 has unbalanced"),
        ("a.txt", "(1 (2 a)) (3 b))", "line 1 has unbalanced"),
        ("a.ptb", "(1 a)\n(1 (2 a)\n  (2 ))", "line 3 has unbalanced"),
        ("a.ptb", "(1 a)\n(1" + " (2 a)" * (MAX_WORDS + 1) + ")", "line 2: the tree is over"),
        ("a.ptb", "(1 " * 100_000, "line 1: the tree is over"),
        ("a.conllu", conllu(0) + "\n" + conllu(0, 3, 4, 3), "line [56]: the heads form a cycle"),
        ("a.conllu", conllu(1), "line 1: the heads form a cycle"),
        ("a.conllu", conllu(0, 7), "line 2 has the head '7'"),
        ("a.conllu", conllu(0) + conllu(0), "line 2 should be word 2"),
        ("a.conllu", "# x\n" + conllu(0, *[1] * MAX_WORDS), "line 2: the tree is over"),
        ("a.conllu", "# nothing\n", "holds no tree"),
    ],
    ids=lambda value: value[:12],
)
def test_a_bad_tree_is_refused_with_its_line(name, text, message, tmp_path):
    (tmp_path / name).write_text(text)
    with pytest.raises(UserError, match=message):
        files.read(tmp_path / name)


def test_trees_are_read_as_people_save_them(tmp_path):
    clean, untidy = tmp_path / "a.txt", tmp_path / "B.MRG"
    clean.write_text("(3 (2 -LRB-) (4 8\xa01\\/2))\n", encoding="utf-8")
    untidy.write_bytes("\r\n( (3\r\n  (2 -LRB-)\r\n\t(4 (X 8\xa01\\/2))) )".encode("utf-16"))
    one, other = files.read(clean), files.read(untidy)
    assert (one.texts, one.labels, other.lines) == (["( 8\xa01/2"], ["3"], [2])
    assert (one.texts, one.texts[0].tree) == (other.texts, other.texts[0].tree)
    path = tmp_path / "a.conllu"
    path.write_text("# Label = good\n1-2\tw1w2\n" + conllu(2, 0) + "2.1\tgap\n\n\n" + conllu(0))
    assert (files.read(path).texts, files.read(path).labels) == (["w1 w2", "w1"], ["good", None])


def test_traces_and_spaces_are_no_words_and_a_cell_may_hold_a_tree(tmp_path):
    traced, spaced = bracketed(
        "( (S (NP (-NONE- *-1)) (VP (VB Go) (. .))) )", "( 3 ( 2 a ) ( 2 b ) )"
    )
    assert (traced, len(traced.tree.nodes), spaced) == ("Go .", 3, "a b")
    cell, plain = parse(["(3 (2 a) (2 b))", "(no comment)"], "balanced")
    assert (cell.tree, plain) == (spaced.tree, "(no comment)")


def test_binary_takes_a_scale_in_any_spelling_and_no_other():
    def read(*labels):
        return dataset.binary(from_lists("train", ["a"] * len(labels), labels)).labels

    assert read("0.0", 4, "2", "Neutral", "Good") == ["negative", "positive", None, None, "Good"]
    for labels in ((-1, 1), (0, 1), (1, "5.0")):
        with pytest.raises(UserError, match="scale from 0 to 4"):
            read(*labels)


def test_spacy_gives_a_dependency_tree_for_each_text():
    pytest.importorskip("en_core_web_sm")
    one, two, long = parse(
        ["The soup wasn't good.", "It leaks. I want a refund.", "so " * 600], "spacy"
    )
    assert one[slice(*one.tree.spans[one.tree.nodes[-1].word])] == "was"
    assert (two.tree.nodes[-1].word, len(two.tree.nodes[-1].children)) == (-1, 2)
    assert (len(long.tree.spans), long.tree.cut) == (MAX_WORDS, True)


def test_it_learns_negation_and_the_commands_take_trees_or_text(tree_run, tmp_path, capsys):
    gold, run = write_trees(tmp_path / "gold.txt", 30, seed=1), tree_run.folder
    assert json.loads(command(capsys, "evaluate", run, gold, "--json").out)["accuracy"] > 0.95
    rows = list(csv.DictReader(io.StringIO(command(capsys, "predict", run, gold).out)))
    assert [row["line"] for row in rows] == [str(n) for n in range(1, 31)]
    assert list(rows[0])[3:] == ["predicted_label", "p_negative", "p_positive", "note"]
    texts = ["(great) soup", "", "is " * 600]
    path = write_csv(tmp_path / "new.csv", ["id", "review"], *enumerate(texts))
    rows = list(csv.DictReader(io.StringIO(command(capsys, "predict", run, path, "--embed").out)))
    assert [row["note"] for row in rows] == ["", "empty text", "cut text"]
    vectors = tree_run.embed(texts)
    assert (vectors.shape, vectors[1].any(), rows[1]["embedding_0"]) == ((3, 16), False, "")
    assert float(rows[0]["embedding_15"]) == pytest.approx(vectors[0, 15], abs=1e-5)
    assert_close(tree_run.embed(texts[:1])[0], vectors[0])


def test_a_changed_phrase_label_is_another_run(tmp_path):
    path, digests = write_trees(tmp_path / "a.txt"), []
    for label in "23":
        path.write_text(path.read_text().replace("(2 is)", f"({label} is)"))
        digests.append(dataset.load(api.resolve("tree_lstm", {"data.train": path}).data).summary)
    assert digests[0]["sha256"] != digests[1]["sha256"]


def test_sst_has_the_published_splits_and_the_paper_config_steps(mirror):
    keys = {"model.vectors": None, "train.steps": 2, "data.binary": True}
    model = jaxsent.fit("tree_lstm_paper", overrides=keys, progress=False)
    assert list(model.metrics["data"]["rows"].values())[:3] == [6920, 872, 1821]
    assert model.metrics["stages"][0]["history"][0]["train"]["loss"] > 0
    own = model.config.train
    assert (own.learning_rate, own.embedding_rate, 2 * own.l2) == (0.05, 0.1, 1e-4)
    assert (own.batch_size, own.dropout, own.epochs, model.config.model.hidden) == (
        25,
        0.5,
        10,
        150,
    )
    fine = dataset.load(api.resolve("tree_lstm_paper").data)
    assert list(fine.summary["rows"].values())[:3] == [8544, 1101, 2210]
    assert sum(len(text.tree.nodes) for text in fine.training.train.texts) == 318_582


def test_a_tree_lstm_predicts_in_a_batch_job(tree_run, tmp_path):
    check_batch_job(tree_run.folder, ["soup is not great", "", "bill is poor"], tmp_path)
