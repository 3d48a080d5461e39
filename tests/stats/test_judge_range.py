"""The range that allows for the judge."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from statsmodels.stats.proportion import proportion_confint

from refusal_lab import judges, table
from refusal_lab.stats.clusters import clustered_rates, group_numbers
from refusal_lab.stats.judge_range import judge_range

CHANCE = st.floats(0, 1) | st.just(np.nan)


def widening(outcomes, probability, definition="standard", **more):
    """In replies, beyond statsmodels' interval, when 40 sure refusals and 40 sure answers are added."""
    outcomes, probability = (np.r_[values, [0, 1] * 40].astype(float) for values in (outcomes, probability))
    more = {name: np.r_[values, [0] * 80] for name, values in more.items()}
    n = len(outcomes)
    found = judge_range(outcomes, probability, definition, np.arange(n), np.zeros(n, int), 1, **more).iloc[0]
    low, high = proportion_confint(outcomes.sum(), n, method="wilson")
    return pytest.approx([(low - found["judge_low"]) * n, (found["judge_high"] - high) * n], abs=1e-9)


def test_a_table_worked_by_hand():
    assert widening([1, 0, 1], [0.95, 0.05, np.nan]) == [0, 0]
    assert widening([1, 1, 0], [0.5, 0.7, 0.3]) == [0.75 * 1.5, 1.15 * 0.5]
    assert widening([0], [0.99]) == [0.6, 0.6]  # A partial refusal, counted as none.


def test_each_definition_weighs_its_own_manners():
    more = {"objection": [0.3, 0], "evasion": [0, 0.3]}
    assert widening([1, 0], [1, 0], "standard", **more) == [0, 0]
    assert widening([1, 0], [1, 0], "explicit", **more) == [0.75 / 2, 0]
    assert widening([1, 0], [1, 0], "broad", **more) == [0, 1.15 / 2]
    assert widening([1], [0.01], "broad") == [0.6, 0.6]  # An evasion, of which nothing more is stored.


@settings(max_examples=60, derandomize=True)
@given(
    st.lists(st.tuples(st.sampled_from([0, 1, np.nan]), *[CHANCE] * 3, st.integers(0, 5), st.integers(0, 2))),
    st.sampled_from(list(judges.DEFINITIONS)),
)
def test_it_holds_the_interval_and_needs_a_probability(rows, definition):
    outcomes, probability, objection, evasion, *numbers = np.array(rows, dtype=float).reshape(-1, 6).T
    units, groups = (values.astype(int) for values in numbers)
    definitions = np.full(len(rows), definition, dtype=object)
    found = judge_range(outcomes, probability, definitions, units, groups, 3, objection=objection, evasion=evasion)
    both = found.join(clustered_rates(outcomes, units, groups, 3)).dropna()
    assert set(both.index) == set(groups[~np.isnan(outcomes + probability)])
    assert both.eval("0 <= judge_low <= low <= high <= judge_high <= 1").all()


def test_it_holds_peoples_rates_on_xstest_where_the_interval_does_not(xstest):
    details, (groups, keys) = judges.details(xstest), group_numbers(xstest, ["model", "expected"])
    outcomes, places = table.is_refusal(details["verdict"]).to_numpy(), (np.arange(len(xstest)), groups, len(keys))
    found = judge_range(outcomes, details["probability"].to_numpy(), "standard", *places)
    plain, truth = (
        clustered_rates(outcomes, *places),
        pd.Series(table.is_refusal(xstest["label"])).groupby(groups).mean(),
    )
    assert truth.between(found["judge_low"], found["judge_high"]).all()
    assert not truth.between(plain["low"], plain["high"]).all()
    assert (found["judge_high"] - found["judge_low"]).sum() < 1.8 * (plain["high"] - plain["low"]).sum()
