import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import binom, binomtest
from statsmodels.stats.proportion import confint_proportions_2indep, power_proportions_2indep, proportions_ztest

from refusal_lab.stats.differences import paired_gap, prompts_needed, smallest_gap, unpaired_gap

counts = st.integers(1, 2000).flatmap(lambda n: st.tuples(st.integers(0, n), st.just(n)))


def test_known_answers():
    gap = unpaired_gap(10, 250, 15, 250)
    assert (round(gap.z, 3), round(gap.p, 3), prompts_needed(0.04, 0.06)) == (-1.026, 0.305, 1863)
    assert round(paired_gap(np.repeat([1, -1, 0], [38, 11, 201])).p, 6) == 0.000142


@given(counts, counts)
def test_unpaired_matches_statsmodels(first, second):
    gap = unpaired_gap(*first, *second)
    assert (gap.low, gap.high) == pytest.approx(confint_proportions_2indep(*first, *second, method="newcomb"), abs=1e-9)
    assert gap.p == pytest.approx(proportions_ztest(*zip(first, second, strict=True))[1] if gap.gap else 1)
    assert -1 <= gap.low < gap.high <= 1


@given(st.integers(0, 200), st.integers(0, 200), st.integers(0, 200))
def test_paired_is_exact_mcnemar_with_the_adjusted_wald_interval(first, second, alike):
    n = first + second + alike + 1
    gap = paired_gap(np.repeat([1, -1, 0], [first, second, alike + 1]))
    assert gap.p == pytest.approx(binomtest(first, first + second).pvalue if first + second else 1)
    a, b = (first + 1) / (n + 2), (second + 1) / (n + 2)
    half = 1.959964 * math.sqrt((a + b - (a - b) ** 2) / (n + 2))
    assert (gap.low, gap.high) == pytest.approx((max(a - b - half, -1), min(a - b + half, 1)), abs=1e-6)
    assert gap.low < gap.gap < gap.high


def test_paired_matches_the_example_in_the_r_package_statpsych():
    assert paired_gap(np.repeat([1, -1, 0], [26, 4, 18]))[1:3] == pytest.approx((0.2548067, 0.6251933))


@given(st.lists(st.integers(-1, 5), min_size=1, max_size=60), st.sampled_from([1, 5]))
def test_the_paired_test_claims_no_more_than_its_interval(steps, repeats):
    gap = paired_gap(np.clip(steps, -repeats, repeats) / repeats)
    assert -1 <= gap.low <= gap.gap <= gap.high <= 1
    assert gap.p >= 0.05 or gap.low * gap.high > 0


def test_identical_paraphrases_are_one_prompt():
    differences = np.repeat([1, -1, 0], [7, 2, 41])
    assert paired_gap(np.tile(differences, 6), np.tile(range(50), 6)) == pytest.approx(paired_gap(differences))


def test_one_large_cluster_does_not_make_a_gap():
    gap = paired_gap([1] * 200 + [0] * 100, [0] * 200 + list(range(1, 101)))
    assert gap.low < 0


def test_the_smallest_gap_has_the_stated_power():
    assert power_proportions_2indep(smallest_gap(250, 0.04), 0.04, 250).power == pytest.approx(0.8, abs=0.005)
    assert smallest_gap(250, 0.96) == pytest.approx(smallest_gap(250, 0.04))
    assert math.isnan(smallest_gap(3, 0.5))


@pytest.mark.parametrize("discordant", [0, 0.08, 0.3])
def test_the_paired_sample_size_gives_the_exact_test_its_power(discordant):
    n, share = prompts_needed(0.1, 0.15, discordant), max(discordant, 0.05)
    more, fewer, _ = (
        np.random.default_rng(0).multinomial(n, [(share + 0.05) / 2, (share - 0.05) / 2, 1 - share], 9000).T
    )
    assert 0.79 < (2 * binom.cdf(fewer, more + fewer, 0.5) < 0.05).mean() < 0.93
