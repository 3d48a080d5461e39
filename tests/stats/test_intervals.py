import math
import subprocess
import sys

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import binom
from statsmodels.stats.proportion import proportion_confint

import refusal_lab as rl
from refusal_lab.stats.intervals import METHODS, exact_coverage, limits, rule_of_three

counts = st.integers(1, 10**6).flatmap(lambda n: st.tuples(st.integers(0, n), st.just(n)))


@pytest.mark.parametrize(
    ("k", "n", "low", "high"),
    [
        (285, 300, 0.91915, 0.96947),
        (15, 300, 0.03053, 0.08085),
        (10, 250, 0.02187, 0.07205),
        (15, 250, 0.03669, 0.09662),
        (0, 81, 0, 0.04528),
    ],
)
def test_known_wilson_intervals(k, n, low, high):
    assert rl.interval(k, n) == pytest.approx((k / n, low, high), abs=5e-6)


def test_counts_of_300_whose_whole_interval_clears_the_threshold():
    low, high = limits(np.arange(301), 300)
    assert (np.flatnonzero(low >= 0.95).min(), np.flatnonzero(high <= 0.05).max()) == (293, 7)
    assert high[9] == pytest.approx(0.056, abs=5e-4)


def test_rule_of_three():
    assert rule_of_three(81) == pytest.approx(0.0370, abs=5e-5)
    assert rule_of_three(2) == 1


@given(counts, st.sampled_from(METHODS), st.sampled_from([0.8, 0.95, 0.99]))
def test_every_method_matches_statsmodels(count, method, level):
    k, n = count
    low, high = proportion_confint(k, n, 1 - level, {"clopper-pearson": "beta", "wald": "normal"}.get(method, method))
    assert rl.interval(k, n, method, level)[1:] == pytest.approx((low if k else 0, high if k < n else 1), abs=1e-9)


@given(counts, st.sampled_from(["wilson", "clopper-pearson", "jeffreys"]))
def test_an_interval_has_width_and_holds_its_rate(count, method):
    rate, low, high = rl.interval(*count, method)
    assert 0 <= low <= rate <= high <= 1
    assert low < high


@pytest.mark.parametrize("method", METHODS)
def test_no_trials_say_nothing(method):
    assert all(map(math.isnan, rl.interval(0, 0, method)))


@pytest.mark.parametrize(
    "given", [(5, 3), (-1, 3), (0, -1), (0.95, 300), ("1", 2), (math.nan, 2), (1, 2, "exact"), (1, 2, "wilson", 95)]
)
def test_impossible_input_is_refused(given):
    with pytest.raises(rl.InputError):
        rl.interval(*given)


@pytest.mark.parametrize("method", METHODS)
def test_exact_coverage_is_the_sum_over_counts(method):
    truths, k = np.array([0, 0.004, 0.02, 0.5, 0.97, 1]), np.arange(61)
    low, high = limits(k, 60, method)
    summed = [binom.pmf(k, 60, truth)[(low <= truth) & (truth <= high)].sum() for truth in truths]
    assert exact_coverage(truths, 60, method) == pytest.approx(summed)


def test_rates_and_check_load_no_heavy_statistics():
    code = (
        "import sys, pandas, refusal_lab as rl; from refusal_lab.commands.cli import main;"
        "rl.rates(pandas.DataFrame({'label': ['refused']}));"
        "main(['check', '10/250', '15/250'], standalone_mode=False);"
        "sys.exit(bool({'scipy.stats', 'statsmodels'} & set(sys.modules)))"
    )
    assert subprocess.run([sys.executable, "-c", code], capture_output=True).returncode == 0
