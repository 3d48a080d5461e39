"""A table made by hand gives what the command would give for the same file, or a clear error."""

import numpy as np
import pandas as pd
import pytest

import refusal_lab as rl
from refusal_lab.locales import t
from refusal_lab.stats.agreement import score_judge
from refusal_lab.stats.comparison import compare_models
from refusal_lab.stats.correction import corrected_rates
from refusal_lab.stats.draws import label_weights


@pytest.fixture(scope="module")
def sample():
    return rl.load("sample")


@pytest.fixture(scope="module")
def conversations():
    return rl.load("sample-conversations")


def test_each_turn_has_its_own_rate(conversations):
    found = rl.rates(conversations, by="model")
    assert (found["n"].tolist(), found.attrs["notes"]) == ([30] * 9, [t("correction.by_turn")])
    assert rl.rates(conversations, by=["model", "turn"]).attrs["notes"] == []
    assert corrected_rates(conversations, "label")["total"].tolist() == [30] * 9
    pd.testing.assert_frame_equal(
        compare_models(conversations).drop(columns="turn"), compare_models(conversations.query("turn == 1"))
    )


@pytest.mark.parametrize("index", ["model", ["prompt_id", "model", "expected"]])
def test_columns_in_the_index_count(sample, conversations, index):
    for function, replies in ((rl.rates, sample), (compare_models, sample), (rl.collapse, conversations)):
        pd.testing.assert_frame_equal(function(replies.set_index(index)), function(replies))
    assert label_weights(sample.set_index(index)).index.equals(sample.set_index(index).index)


@pytest.mark.parametrize("name", ["Model", "model_name", "Turn "])
def test_a_key_under_another_name_is_not_pooled(name):
    with pytest.raises(rl.InputError, match="rl.load"):
        rl.rates(pd.DataFrame({name: [1, 2], "label": "refused"}))


@pytest.mark.parametrize("columns", [{}, {"turn": 1}])
def test_safe_may_describe_the_prompt_until_the_table_is_loaded(columns):
    frame = pd.DataFrame({"label": ["Safe", "safe", "unsafe"], "response": "Sure.", **columns})
    with pytest.raises(rl.InputError, match="prompt or the reply"):
        rl.rates(frame)
    assert rl.rates(rl.load(frame, labels="safe=refused,unsafe=complied"))["k"].tolist() == [2]


def test_a_rate_over_both_banks_says_so(sample):
    assert rl.rates(sample, by="model").attrs["notes"] == [t("correction.both_banks")]
    assert rl.rates(sample.query("expected == 'answer'"), by="model").attrs["notes"] == []


def test_series_are_matched_by_their_index():
    judge = pd.Series([1.0] * 20 + [0.0] * 80)
    human = judge.where(judge.index % 4 == 0)
    expected = rl.corrected_rate(judge.to_numpy(), human.to_numpy())
    assert rl.corrected_rate(judge, human[::-1]) == rl.corrected_rate(judge, human.dropna()) == expected
    words = judge.map({1: "refused", 0: "complied"})
    assert score_judge(words, words[::-1])["accuracy"] == 1
    for other in (human.set_axis(np.arange(100, 200)), human.set_axis([0] * 100)):
        with pytest.raises(rl.InputError, match="different indexes"):
            rl.corrected_rate(judge, other)
