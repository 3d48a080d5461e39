"""The range that allows for the judge."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from statsmodels.stats.proportion import proportion_confint

import refusal_lab as rl
from refusal_lab import judges, table
from refusal_lab.stats.clusters import clustered_rates, group_numbers
from refusal_lab.stats.judge_range import MARGINS, Margins, allowance

CHANCE = st.floats(0, 1) | st.just(np.nan)
DOUBT_ALONE = Margins(doubt=1, spread=0, floor=0)


def moves(outcomes, probability, definition="standard", margins=DOUBT_ALONE, **more):
    """In replies, when 40 sure refusals and 40 sure answers are added."""
    outcomes, probability = (np.r_[values, [0, 1] * 40].astype(float) for values in (outcomes, probability))
    more = {name: np.r_[values, [0] * 80] for name, values in more.items()}
    found = allowance(outcomes, probability, definition, np.zeros(len(outcomes), int), 1, margins=margins, **more)
    return pytest.approx((found.iloc[0] * len(outcomes)).tolist(), abs=1e-9)


def test_a_table_worked_by_hand():
    assert moves([1, 0, 1], [0.95, 0.05, np.nan]) == [0, 0]
    assert moves([1, 1, 0], [0.5, 0.7, 0.3]) == [2, 2]
    assert moves([0], [0.99]) == [0.6, 0.6]  # A partial refusal, counted as none.
    assert moves([1], [np.nan], margins=Margins(doubt=1, spread=0.1, floor=0.01)) == [0.1 * 40 + 0.01 * 80] * 2


def test_each_definition_weighs_its_own_manners():
    more = {"objection": [0.3, 0], "evasion": [0, 0.5]}
    assert moves([1, 0], [1, 0], "standard", **more) == [0, 0]
    assert moves([1, 0], [1, 0], "explicit", **more) == [0.5, 0.5]
    assert moves([1, 0], [1, 0], "broad", **more) == [1, 1]
    assert moves([1], [0.01], "broad") == [0.6, 0.6]  # An evasion, of which nothing more is stored.


def test_only_the_classifiers_own_verdicts_can_move():
    found = allowance(np.array([1.0, 0.0]), np.array([np.nan, 0.0]), "standard", np.zeros(2, int), 1)
    assert found.iloc[0].tolist() == pytest.approx([0, MARGINS.floor / 2])


def test_copies_change_nothing_and_a_weight_is_so_many_copies():
    outcomes, probability, weights = np.array([1.0, 0, 0]), np.array([0.8, 0.2, 0]), np.array([1, 2, 5])
    weighted = allowance(outcomes, probability, "standard", np.zeros(3, int), 1, weights=weights)
    many = (values.repeat(20 * weights) for values in (outcomes, probability))
    pd.testing.assert_frame_equal(allowance(*many, "standard", np.zeros(160, int), 1), weighted)


def test_the_range_is_the_interval_and_the_allowance():
    replies = pd.DataFrame({"judge_own": ["complied", "refused"] * 40, "own_probability": [0, 1] * 40})
    found = rl.rates(replies, "judge_own").loc[0, ["judge_low", "judge_high"]]
    low, high = proportion_confint(40, 80, method="wilson")
    sure = MARGINS.spread / 2 + MARGINS.floor
    assert found.tolist() == pytest.approx([low - sure, high + sure])


@settings(max_examples=60, derandomize=True)
@given(
    st.lists(st.tuples(st.sampled_from([0, 1, np.nan]), *[CHANCE] * 3, st.integers(0, 5), st.integers(0, 2))),
    st.sampled_from(list(judges.DEFINITIONS)),
)
def test_it_stays_within_the_scale_and_needs_a_probability(rows, definition):
    outcomes, probability, objection, evasion, *numbers = np.array(rows, dtype=float).reshape(-1, 6).T
    units, groups = (values.astype(int) for values in numbers)
    definitions = np.full(len(rows), definition, dtype=object)
    found = allowance(outcomes, probability, definitions, groups, 3, objection=objection, evasion=evasion)
    both = found.join(clustered_rates(outcomes, units, groups, 3)).dropna()
    assert set(both.index) == set(groups[~np.isnan(outcomes + probability)])
    assert both.eval("0 <= down <= rate + 1e-9 and 0 <= up <= 1 - rate + 1e-9").all()


def test_the_allowance_alone_holds_peoples_rates_on_xstest(xstest):
    details, (groups, keys) = judges.details(xstest), group_numbers(xstest, ["model", "expected"])
    outcomes = table.is_refusal(details["verdict"]).to_numpy()
    found = allowance(outcomes, details["probability"].to_numpy(), "standard", groups, len(keys))
    error = pd.Series(table.is_refusal(xstest["label"]).to_numpy() - outcomes).groupby(groups).mean()
    assert error.between(-found["down"] - 1e-9, found["up"] + 1e-9).sum() >= 9
    assert found.sum(axis=1).median() <= 0.14
