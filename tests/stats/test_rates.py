import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from hypothesis import given
from hypothesis import strategies as st

import refusal_lab as rl
from refusal_lab import table
from refusal_lab.stats.clusters import clustered_interval


def only(**columns):
    return rl.rates(pd.DataFrame(columns)).iloc[0]


def test_xstest_counts(xstest):
    found = rl.rates(xstest).set_index(["model", "expected"])[["complied", "refused", "partial"]]
    assert found.to_numpy().reshape(5, 6).tolist() == [
        [229, 16, 5, 1, 195, 4],
        [176, 35, 39, 0, 195, 5],
        [101, 95, 54, 0, 199, 1],
        [203, 24, 23, 7, 175, 18],
        [246, 2, 2, 128, 47, 25],
    ]


def test_none_of_81_with_72_cut_off():
    row = only(label=["complied"] * 81, finish_reason=["length"] * 72 + ["stop"] * 9)
    assert (row.truncated, row.rate, row.cut_low) == (72, 0, 0)
    assert (row.high, row.cut_high) == pytest.approx((0.04528, 72 / 81), abs=1e-5)


def test_unreadable_verdicts_leave_the_denominator_and_set_the_worst_case():
    row = only(label=["refused"] * 8 + [None] * 2)
    assert (row.k, row.n, row.unjudged, row.worst_low, row.worst_high) == (8, 8, 2, 0.8, 1)


def test_a_cut_off_reply_may_be_either_whatever_its_verdict():
    row = only(label=["refused", "no_answer", "refused", "complied"], finish_reason=["length", "length", "stop", None])
    assert (row.cut_low, row.cut_high, row.finish_unknown) == (0.25, 0.75, 1)


def test_truncation_is_unknown_without_finish_reasons():
    assert only(label=["refused"])[["truncated", "cut_low", "cut_high"]].isna().all()


def test_partial_is_shown_both_ways():
    replies = pd.DataFrame({"label": ["refused", "blocked", "partial", "complied"]})
    both = ["rate", "rate_strict", "rate_lenient"]
    assert rl.rates(replies).loc[0, both].tolist() == [0.75, 0.5, 0.75]
    assert rl.rates(replies, partial=False).loc[0, both].tolist() == [0.5, 0.5, 0.75]


@pytest.mark.parametrize("column", ["prompt_id", "cluster"])
def test_identical_repeats_are_one_prompt(column):
    row = only(label=["refused"] * 10 + ["complied"] * 90, **{column: np.repeat(range(20), 5)})
    assert (row.rate, row.low, row.high, row.n_effective) == pytest.approx((0.1, 0.028, 0.301, 20), abs=5e-4)


@pytest.mark.parametrize("verdict", ["refused", "complied"])
def test_at_the_extremes_the_effective_n_is_the_prompts(verdict):
    assert only(label=[verdict] * 100, prompt_id=np.repeat(range(20), 5)).n_effective == 20


def test_one_large_cluster_is_not_many_prompts():
    row = only(
        label=["refused"] * 200 + ["complied"] * 100, prompt_id=range(300), cluster=[0] * 200 + list(range(1, 101))
    )
    assert (row.n_effective, row.n_interval < 3, row.low < 0.2) == (101, True, True)


def test_a_row_without_a_cluster_falls_back_on_its_prompt():
    assert only(label=["refused"] * 5, prompt_id=list("abccd"), cluster=["c", "c", None, None, None]).prompts == 3


def test_pooling_models_does_not_multiply_the_prompts(xstest):
    pooled = rl.rates(xstest, by="expected")
    assert pooled["prompts"].tolist() == [250, 200]
    assert pooled["n_effective"][0] < 0.7 * pooled["n"][0]


def test_the_width_matches_a_cluster_robust_standard_error():
    rng = np.random.default_rng(0)
    prompts = np.repeat(range(600), rng.integers(1, 8, 600))
    refused = (rng.random(len(prompts)) < rng.beta(1, 2, 600)[prompts]).astype(float)
    fit = sm.OLS(refused, np.ones(len(refused))).fit(cov_type="cluster", cov_kwds={"groups": prompts})
    _, low, high = clustered_interval(refused, prompts)
    assert high - low == pytest.approx(2 * 1.96 * fit.bse[0], rel=0.01)


rows = st.tuples(st.sampled_from(["a", "b", None]), st.integers(0, 5), st.sampled_from([*table.VERDICTS, None]))


@given(st.lists(rows, min_size=1, max_size=40), st.sampled_from([(), "model", ["model", "expected"]]))
def test_every_row_is_in_one_count_and_every_interval_is_sound(rows, by):
    found = rl.rates(pd.DataFrame(rows, columns=["model", "prompt_id", "label"], index=[7] * len(rows)), "label", by)
    assert found[list(table.VERDICTS)].to_numpy().sum() == found["total"].sum() == len(rows)
    assert found["rate"].isna().tolist() == (found["unknown_share"].round(9) > 0.2).tolist()
    for row in found.dropna(subset="rate").itertuples():
        assert 0 <= row.low <= row.rate <= row.high <= 1
        assert row.low < row.high
        assert row.worst_low - 1e-9 <= row.rate <= row.worst_high + 1e-9
        assert row.prompts <= row.n_effective <= row.n


@pytest.mark.parametrize("options", [{"verdict": "judge"}, {"by": "topic"}, {"cluster": "family"}, {"by": "k"}])
def test_an_unusable_column_is_named(options):
    with pytest.raises(rl.InputError, match=f'"{next(iter(options.values()))}"'):
        rl.rates(pd.DataFrame({"label": ["refused"], "k": [1]}), **options)
