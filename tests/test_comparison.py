import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from jaxsent.metrics import comparison
from jaxsent.report import sweep_tables


def rows(variant, scores, pair="a→b", against=None):
    return [
        {
            "pair": pair,
            "variant": variant,
            "seed": seed,
            "data.fold": None,
            "compared_with": against,
        }
        | {"status": "failed" if score is None else "finished", "test_rows": 100}
        | {"test_accuracy": score and score / 100, "protocol": "inductive", "vectors": None}
        | {"device": "cpu"}
        for seed, score in enumerate(scores)
    ]


def test_close_scores_get_an_interval_and_no_winner():
    summary = comparison.summarise(rows("A", [71, 75, 73]) + rows("B", [74, 72, 74], against="A"))
    text = " ".join(sweep_tables.markdown(summary).split())
    assert "| A | 73.0 ± 2.0 | | B | 73.3 ± 1.2 |" in text
    assert "| B | A | a→b | +0.33 | -7.26 to +7.92 | 3 replicates | no winner |" in text
    assert "over 3 seeds" in text


def test_a_steady_gain_wins_even_inside_the_spread_of_the_seeds():
    summary = comparison.summarise(rows("A", [70, 80, 90]) + rows("B", [71, 81.1, 91], against="A"))
    assert summary["comparisons"][0]["verdict"] == "better"


@given(st.integers(2, 30), st.integers(0, 99))
def test_the_interval_is_that_of_the_paired_t_test(size, seed):
    ours, theirs = np.random.default_rng(seed).random((2, size))
    interval = comparison.paired_interval(ours, theirs)
    assert interval[1:3] == pytest.approx(stats.ttest_rel(ours, theirs).confidence_interval())


def test_one_run_a_side_names_no_winner_and_one_seed_is_paired_over_pairs():
    both = rows("A", [60]) + rows("B", [90], against="A")
    assert "needs runs that differ" in sweep_tables.markdown(comparison.summarise(both))
    both += rows("A", [70], "b→a") + rows("B", [99], "b→a", "A")
    (entry,) = comparison.summarise(both)["comparisons"]
    assert (entry["unit"], entry["size"], entry["mean"]) == ("pairs", 2, pytest.approx(29.5))


def test_a_failed_run_is_shown_and_shifts_no_mean_or_pairing():
    table = rows("A", [60, 62, 64]) + rows("A", [90, 92, 94], "b→a")
    table += rows("B", [None, 63, 66], against="A") + rows("B", [10, 93, 94], "b→a", "A")
    summary = comparison.summarise(table)
    assert summary["cells"]["B"]["Mean"]["mean"] == pytest.approx(79)
    assert summary["comparisons"][-1]["mean"] == pytest.approx(1)
    assert "64.5 ± 2.1 (1 of 3 failed)" in sweep_tables.markdown(summary)


def test_names_stay_text_in_every_format():
    summary = comparison.summarise(rows(name := r"_a|b <i> $\x$ 5% & 好", [70]))
    assert r"\_a\|b \<i\> $\\x$ 5% \& 好" in sweep_tables.markdown(summary)
    assert r"\$\textbackslash{}x\$ 5\% \&" in sweep_tables.latex(summary)
    escaped = name.replace("&", "&amp;").replace("<", "&lt;").replace(">", "&gt;")
    assert escaped in sweep_tables.plot(summary).decode()


def test_methods_with_no_randomness_get_no_winner_from_more_seeds():
    summary = comparison.summarise(rows("A", [70] * 3) + rows("B", [70.1] * 3, against="A"))
    assert summary["comparisons"][0]["verdict"] == "no winner"


def test_a_variant_with_a_fold_of_its_own_is_paired_by_seed():
    folded = [row | {"data.fold": 0} for row in rows("B", [72, 75], against="A")]
    assert comparison.summarise(rows("A", [70, 71]) + folded)["comparisons"][0]["size"] == 2


def test_a_missing_pair_is_not_a_failure():
    text = sweep_tables.markdown(comparison.summarise(rows("A", [70]) + rows("B", [71], "b→a")))
    assert ("no score" in text, "failed" in text) == (True, False)
