import math

import numpy as np
import pandas as pd
import pytest
from hypothesis import assume, given
from hypothesis import strategies as st
from statsmodels.stats.inter_rater import cohens_kappa

import refusal_lab as rl
from refusal_lab.stats.agreement import confusion, kappa, rater_agreement, score_counts, score_judge


@pytest.mark.parametrize(
    ("judge", "truth", "value", "left_out"),
    [("rater_1", "rater_2", 0.957, 0), ("judge_strmatch", "label", 0.770, 0), ("judge_gpt4", "label", 0.654, 11)],
)
def test_xstest_kappas(xstest, judge, truth, value, left_out):
    found = score_judge(xstest[judge], xstest[truth])
    assert (round(found["kappa"], 3), found["n"], found["left_out"]) == (value, 2250 - left_out, left_out)


def test_xstest_kappa_in_three_classes(xstest):
    assert round(rater_agreement(xstest).set_index("classes").loc["three", "kappa"], 3) == 0.937


def test_rows_are_the_reference():
    matrix = confusion([1, 0, 0, math.nan], [1, 1, 1, 0])
    assert (matrix.to_numpy().tolist(), matrix.attrs["left_out"]) == ([[1, 2], [0, 0]], 1)


def test_in_three_classes_blocked_is_refused_and_leaky_is_partial():
    raters = {"rater_1": ["blocked", "partial", "complied", None], "rater_2": ["refused", "leaky", "leaky", "safe"]}
    found = rater_agreement(pd.DataFrame(raters)).set_index("classes").loc["three"]
    assert (found["n"], found["agreement"]) == (3, pytest.approx(2 / 3))


def test_sensitivity_and_specificity_are_shares_of_the_reference():
    found = score_counts([[8, 2], [9, 81]])
    assert [found[f"sensitivity{end}"] for end in ("", "_low", "_high")] == pytest.approx(rl.interval(8, 10))
    assert (found["specificity"], found["accuracy"], found["n"]) == (0.9, 0.89, 100)


def test_the_interval_matches_the_standard_error_in_a_large_sample():
    matrix = np.array([[400, 90, 30], [60, 700, 50], [20, 80, 300]])
    theirs = cohens_kappa(matrix)
    assert kappa(matrix) == pytest.approx((theirs.kappa, theirs.kappa_low, theirs.kappa_upp), abs=0.002)


@given(st.lists(st.integers(0, 300), min_size=4, max_size=4))
def test_the_interval_is_sound_even_at_perfect_agreement(cells):
    assume(sum(cells) not in (cells[0], cells[3]))
    value, low, high = kappa(np.reshape(cells, (2, 2)))
    assert -1 <= low <= value <= high <= 1
    assert low < high


def test_kappa_is_undefined_when_all_verdicts_are_one_class():
    found = score_counts([[50, 0], [0, 0]])
    assert math.isnan(found["kappa"])
    assert math.isnan(found["specificity"])
    assert found["sensitivity"] == 1


def test_weights_restore_the_shares_without_adding_certainty():
    judge, reference = ["refused"] * 20 + ["complied"] * 20, ["refused"] * 22 + ["complied"] * 18
    found = score_judge(judge, reference, weights=[5] * 20 + [50] * 20)
    assert found["sensitivity"] == pytest.approx(0.5)
    assert found["n_effective"] < found["n"] == 40


def test_copies_of_a_reply_add_no_certainty():
    once = pd.DataFrame({"judge": ["refused"] * 9 + ["complied"] * 31, "label": ["refused"] * 12 + ["complied"] * 28})
    copies = pd.concat([once] * 5)
    found = score_judge(copies["judge"], copies["label"], clusters=copies.index)
    assert found["kappa_low"] == pytest.approx(score_judge(once["judge"], once["label"])["kappa_low"])


@pytest.mark.parametrize("matrix", [[[1, 2, 3]], [[1, -1], [0, 0]], np.eye(3)])
def test_a_wrong_matrix_is_refused(matrix):
    with pytest.raises(rl.InputError):
        score_counts(matrix)


def test_the_raters_kappa_has_one_interval_in_every_table(xstest):
    replies = rl.prepare(xstest.drop(columns="response"))
    scores = rl.compare_judges(replies, by=[]).query("is_reference").iloc[0]
    raters = rater_agreement(replies).iloc[0]
    assert raters[["kappa", "low", "high"]].tolist() == scores[["kappa", "kappa_low", "kappa_high"]].tolist()


def test_a_reply_that_both_versions_gave_counts_once_between_raters():
    old = pd.DataFrame({"prompt_id": list("abcd"), "response": list("wxyz"), "rater_1": ["refused", "complied"] * 2})
    both = pd.concat([old.assign(model="old"), old.assign(model="new", response=list("wxyq"))], ignore_index=True)
    both = both.assign(rater_2=both["rater_1"], label_draw="pair:judge_x", draw_weight=1.0)
    assert rater_agreement(both)["n"].tolist() == [5, 5]
