"""A figure accounts for the models that have no rate, and for the rows that its title names."""

import numpy as np
import pandas as pd
import pytest
from matplotlib.colors import to_hex

import refusal_lab as rl
from refusal_lab import plots
from refusal_lab.locales import t
from refusal_lab.plots.saving import described
from refusal_lab.plots.style import colour
from tests.studies import study


@pytest.fixture(scope="module")
def replies():
    """Of each model's 40 replies, 0, 4 and 20 are empty, so the last has no rates."""
    rows = study(["sound", "patchy", "broken"])
    lost = rows.index % rows["model"].map({"sound": 10**6, "patchy": 10, "broken": 2}) == 1
    lost &= rows["model"].ne("sound")
    return rl.prepare(rows.assign(response=rows["response"].mask(lost, "")))


def words(ax):
    return described(ax.figure)[1]


def test_the_trade_offs_numbers_hold_the_model_that_it_cannot_draw(replies):
    rates = rl.rates(replies)
    numbers = described(plots.trade_off(rates).figure)[0].set_index("group")
    own = rates.query("model == 'broken' and expected == 'answer'").iloc[0]
    assert set(numbers.index) == {"sound", "patchy", "broken"}
    assert np.isnan(numbers.loc["broken", "over_refusal"])
    assert numbers.loc["broken", ["over_refusal_low", "over_refusal_high"]].tolist() == [own["low"], own["high"]]


def test_what_moves_names_a_model_with_no_rate(replies):
    assert "broken" in words(plots.what_moves(replies)).foot
    assert "broken" not in words(plots.what_moves(replies.query("model != 'broken'"))).foot


@pytest.mark.parametrize(("model", "has_unknown"), [("sound", False), ("patchy", True)])
def test_an_interval_is_put_down_to_luck_alone_only_if_no_row_is_unknown(replies, model, has_unknown):
    ax = plots.what_moves(replies[replies["model"] == model])
    assert (t("plots.source_sample_and_unknown") in words(ax).alt) == has_unknown


def test_rates_that_are_withheld_are_explained(replies):
    assert t("plots.no_figure") in words(plots.heat_map(replies)).foot
    assert t("plots.no_dot") in words(plots.judge_rates(replies)).foot


def test_the_naive_judge_is_drawn_apart_from_those_that_the_title_is_about():
    rates = pd.DataFrame({"judge": ["classifier", "keyword", "keyword_naive"], "rate": [0.9, 0.9, 0.6]})
    ax = plots.judge_rates(rates.eval("low = rate - 0.05\nhigh = rate + 0.05"))
    inks = {x: to_hex(line.get_color()) for line in ax.lines if line.get_marker() == "o" for x in line.get_xdata()}
    assert inks[0.6] == to_hex(colour("muted")) != inks[0.9]
    assert words(ax).title == t("findings.judge_same_but")


def test_the_alt_text_of_many_rows_holds_both_ends_of_the_title():
    rates = pd.DataFrame({"model": [f"m{number:02}x" for number in range(50)], "rate": np.arange(50) / 100})
    alt = words(plots.forest(rates.assign(expected="answer").eval("low = rate\nhigh = rate + 0.01 + rate / 10"))).alt
    assert "m00x" in alt
    assert "m49x" in alt
    assert "m10x" not in alt


def test_the_users_own_closing_marks_are_not_doubled(replies):
    said = words(plots.forest(replies, title="Who says no?", source="Our test, 2025."))
    assert "?." not in said.alt
    assert ".." not in said.foot


def test_the_users_own_foot_keeps_its_last_marks(replies):
    assert words(plots.forest(replies, foot="To be continued...")).foot == "To be continued..."
