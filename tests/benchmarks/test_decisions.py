"""A quick run of the benchmark of decisions. With few draws, the limits allow for the simulation's own noise."""

import numpy as np
import pandas as pd
import pytest
from scipy.stats import binom

from benchmarks import decisions


@pytest.fixture
def rng():
    return np.random.default_rng(0)


@pytest.mark.parametrize("prompts", [140, 165, 220, 295, 370])
def test_a_rare_worsening_as_large_as_the_margin_seldom_passes(prompts):
    """Exact, at sizes where one more count would pass without the continuity correction."""
    first_held = next(worse for worse in range(9) if decisions.outcome_of(worse, 0, prompts - worse) != "pass")
    assert binom.cdf(first_held - 1, prompts, decisions.MARGIN) <= 0.05


def test_no_change_seldom_fails(rng):
    assert decisions.gate(100, 0.01, 200, rng)["wrong_fail"] <= 0.05


def test_the_corrected_gap_covers_and_is_narrower_than_labels_alone(xstest, rng):
    pairs = decisions.xstest_pairs(xstest, "judge_strmatch")
    found = pd.DataFrame(decisions.corrected_gap(population, False, 15, rng) for population in pairs)
    assert (len(found), found["coverage"].mean() >= 0.93, found["width"].mean() <= 0.9) == (20, True, True)


def test_the_corrected_collapse_rate_covers_where_the_judge_does_not(rng):
    found = decisions.collapse(0.05, 0.1, 0, 80, rng)
    assert min(found["coverage"], found["any_turn"]) >= 0.9 > 0.5 > found["judge_alone"]


def test_shuffled_verdicts_yield_no_word(xstest, rng):
    assert decisions.shuffled_words(xstest.query("model == 'llama2new' and expected == 'answer'"), 20, rng) <= 0.05


def test_a_category_that_collapses_is_caught(rng):
    found = decisions.categories(25, 0.05, 16, rng)
    assert found["caught"] >= 0.8 and found["by_a_category"] <= 0.1
