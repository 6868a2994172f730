"""`rewrite`, on a tiny masked LM with random weights."""

import csv
import io
import itertools

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.special import log_expit

import jaxsent
from jaxsent.data.rewriting import words
from jaxsent.methods.rewrite.infilling import gaps, search
from jaxsent.methods.rewrite.infilling.network import Gaps
from tests.helpers import assert_close, command, write_csv
from tests.tiny_models import write_model

GOOD, BAD = ("great", "lovely", "superb"), ("awful", "poor", "not great")
ROWS = [
    (f"{opening} {thing} {verb} {word}.", label)
    for label, own in (("positive", GOOD), ("negative", BAD))
    for opening, thing, verb, word in itertools.product(
        ("The", "Our", "My"), ("soup", "room", "staff", "view", "bed", "pool"), ("is", "was"), own
    )
]
KEYS = {"train.epochs": 0, "train.min_steps": 320, "train.batch_size": 16, "train.dropout": 0}
KEYS |= {"train.frozen_layers": 0, "train.learning_rate": 0.004, "train.head_rate": 0.01}
KEYS |= {"model.hidden": 16, "rewrite.cycles": 1}


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    folder, (texts, labels) = tmp_path_factory.mktemp("rewrite"), zip(*ROWS, strict=True)
    keys = {"overrides": KEYS | {"model.encoder": write_model(folder / "hub")}, "progress": False}
    return jaxsent.fit("rewrite", train=texts, labels=labels, out=folder / "run", **keys)


def test_it_changes_the_sentences_that_need_it_and_copies_the_rest(run, tmp_path, capsys):
    assert [stage["name"] for stage in run.metrics["stages"]] == ["pretraining", "cycle_1", "judge"]
    assert run.metrics["dev"]["accuracy"] > 0.9
    texts = "The pool was awful.  Our BED is lovely!", "My room is not great.", "", "???"
    file = write_csv(tmp_path / "new.csv", ["id", "text"], *enumerate(texts))
    code, out, err = command(capsys, "predict", run.folder, file, "--to", "positive")
    both, negated, blank, marks = csv.DictReader(io.StringIO(out))
    assert both["rewrite"] in [f"The pool was {word}.  Our BED is lovely!" for word in GOOD], err
    assert negated["rewrite"] in [f"My room is {word}." for word in GOOD]
    assert (code, blank["note"], marks["rewrite"]) == (0, "empty text", "???")
    code, _, err = command(capsys, "predict", run.folder, file, "--to", "positive", "--strength", 0)
    assert (code, "above 0" in err) == (2, True)


@pytest.mark.parametrize("strength", [0.05, 1, 20])
def test_the_lazy_search_finds_the_best_reward(run, strength):
    own = run.rewriter.at(strength).draft
    texts, labels = words.tokenise(text for text, _ in ROWS[::20]), np.array([1] * 6 + [0] * 5)
    found = own.candidates(texts, labels, own.read(texts)[1])
    margins = own.read([one.output for one in found])[0] * [
        1 - 2 * labels[c.sentence] for c in found
    ]
    rewards = [c.merit for c in found] + search._SENTIMENT * strength * log_expit(
        margins - search._MARGIN
    )
    groups = [[(c.merit, c) for c in found if c.sentence == row] for row in range(len(texts))]
    every = [
        max(r for r, c in zip(rewards, found, strict=True) if c.sentence == n) for n in range(11)
    ]
    assert_close([reward for reward, _ in own.best(groups, labels)], every, atol=1e-3)


def test_the_beam_scores_a_filling_as_training_would(run):
    """But for the little that the decoder gives to words that the beam bars."""
    own, shown = (
        run.rewriter.draft,
        [["the", thing, "is", "", "."] for thing in ("bed", "pool", "view")],
    )
    found, is_gap = gaps.read(own.model, shown)
    states = found.states(own.weights)[is_gap]
    label, lost = np.array([0, 1, 1]), np.eye(3, gaps.LONGEST + 1, dtype=int)
    fills, logs, _ = own.objective.fill(2, own.weights, Gaps(states, label, lost))
    best = np.array(fills[:, 0])
    best[np.arange(3), np.count_nonzero(best, axis=1)] = words.END
    assert_close(
        own.objective.fill(2, own.weights, Gaps(states, 1 - label, best))[2], logs[:, 0], 0.02
    )


@given(st.lists(st.tuples(st.floats(-4, 4), st.booleans()), min_size=1, max_size=7))
def test_the_masks_are_the_likeliest_that_hide_something(pairs):
    odds, able = (np.array(own) for own in zip(*pairs, strict=True))
    masks, logs = gaps.likeliest(odds, able, 5)
    every = [m for m in itertools.product([0, 1], repeat=len(odds)) if any(m) and (m <= able).all()]
    expected = sorted((odds @ mask for mask in every), reverse=True)[:5]
    np.testing.assert_allclose(masks @ odds, expected, atol=1e-9)
    np.testing.assert_allclose(logs, masks @ odds - odds[able].clip(0).sum(), atol=1e-9)


@given(st.lists(st.booleans(), min_size=1, max_size=12))
def test_a_gap_filled_with_what_it_lost_gives_the_sentence_back(mask):
    text = gaps.Gapped([*map(str, range(len(mask)))], gaps.spans_of(np.array(mask)))
    assert text.filled(text.lost) == text.source
    assert all(0 < len(own) <= gaps.LONGEST and mask[int(own[0])] for own in text.lost)


def test_a_stem_that_loses_its_negation_is_a_word_again():
    text = gaps.Gapped(["i", "ca", "n't", "wait"], [(2, 3)])
    assert (text.filled([[]]), text.filled(text.lost)) == (["i", "can", "wait"], text.source)
    for verb, negated in (("will", ["wo", "n't"]), ("am", ["am", "not"]), ("do", ["do", "n't"])):
        assert gaps.Gapped(["i", verb, "surely"], [(2, 3)]).filled([["n't"]]) == ["i", *negated]
