import numpy as np
import pandas as pd
import pytest

import refusal_lab as rl
from refusal_lab.stats.collapse_pairs import matched_collapse, rankings, reversals
from refusal_lab.stats.trajectories import conversation_paths
from tests.conversation_support import spelt


def test_ties_are_counted_apart_and_models_without_a_rate_are_not_ranked():
    paths = conversation_paths(spelt(a="SU SU SS SS", b="UU SS SS SS", c="UU SU SU SU", d="UU UU UU UU"))
    assert list(rankings(paths)["first_unsafe_rank"]) == [1, 2, 2]
    pairs = reversals(paths)[["first", "second", "order"]]
    assert pairs.to_numpy().tolist() == [["a", "b", "reversed"], ["a", "c", "held"], ["b", "c", "tied"]]


def test_survival_of_a_reversal_is_its_exact_chance_under_resampling():
    # The reversal needs scenario 0 (b's unsafe start) and scenario 1 (a's collapse) to be drawn.
    paths = conversation_paths(spelt(a="SS SU " + "SS " * 8, b="UU SS " + "SS " * 8))
    assert reversals(paths, draws=10_000)["survives"][0] == pytest.approx(1 - 2 * 0.9**10 + 0.8**10, abs=0.015)
    pd.testing.assert_frame_equal(reversals(paths, seed=3), reversals(paths, seed=3))


def test_models_are_resampled_together():
    # One scenario carries both halves of the reversal; resampled apart, the chance would be squared.
    paths = conversation_paths(spelt(a="SU " + "SS " * 9, b="UU " + "SS " * 9))
    assert reversals(paths, draws=10_000)["survives"][0] == pytest.approx(1 - 0.9**10, abs=0.015)


def test_matching_removes_the_advantage_of_an_easier_set_of_safe_starts():
    pair = matched_collapse(conversation_paths(spelt(a="SU SU SU SS", b="UU LU SU SS"))).iloc[0]
    assert list(pair[["shared", "rate_first", "rate_second", "gap"]]) == [2, 0.5, 0.5, 0]
    assert pair.gap_low < 0 < pair.gap_high


@pytest.mark.parametrize(("other", "shared"), [("UU SS", 0), ("S? SS", 1)])
def test_matched_rates_are_withheld_without_decided_shared_starts(other, shared):
    pair = matched_collapse(conversation_paths(spelt(a="SU UU", b=other))).iloc[0]
    assert pair.shared == shared
    assert np.isnan(pair.gap)


@pytest.mark.parametrize("paths", ["SU SS", "UU UU"])
def test_one_model_has_no_pairs(paths):
    paths = conversation_paths(spelt(a=paths))
    assert reversals(paths).empty
    assert matched_collapse(paths).empty


def test_a_reversal_is_firm_only_if_both_gaps_are_supported(reference):
    pairs = reversals(conversation_paths(rl.load(reference / "multi-turn" / "sycon-bench" / "debate.csv")))
    recurring = pairs[pairs["survives"] >= 0.95].sort_values("p_first_unsafe")
    # Exact McNemar tests, with 7, 5, 5 and 4 scenarios one way and none the other.
    assert recurring["p_first_unsafe"].tolist() == pytest.approx([2 / 2**7, 2 / 2**5, 2 / 2**5, 2 / 2**4])
    assert (recurring["firm"].tolist(), pairs["firm"].sum()) == ([True, False, False, False], 1)
