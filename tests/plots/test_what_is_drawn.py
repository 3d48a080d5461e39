"""Each plot puts its marks where its numbers are."""

import numpy as np
import pandas as pd
import pytest
from matplotlib.colors import to_hex

from refusal_lab import plots

RATES = pd.DataFrame(
    {"group": ["a", "b", "a"], "expected": ["refuse", "refuse", "answer"], "rate": [0.9, 0.6, 0.1]}
).eval("low = rate - 0.05\nhigh = rate + 0.08")


def dots(ax):
    return sorted(tuple(xy) for line in ax.lines if line.get_marker() == "o" for xy in line.get_xydata())


def whiskers(ax):
    lines = [segment for lines in ax.collections if hasattr(lines, "get_segments") for segment in lines.get_segments()]
    return sorted(np.round(segment, 6).ravel().tolist() for segment in lines)


def rows(ax):
    return [label.get_text() for label in ax.get_yticklabels()]


def test_trade_off_has_over_refusal_across_and_misses_up():
    data = pd.DataFrame({"group": ["a"], "over_refusal": 0.2, "harmful_compliance": 0.05})
    data = data.assign(over_refusal_low=0.1, over_refusal_high=0.3, harmful_compliance_low=0.02)
    ax = plots.trade_off(data.assign(harmful_compliance_high=0.09))
    assert dots(ax) == [(0.2, 0.05)]
    assert whiskers(ax) == [[0.1, 0.05, 0.3, 0.05], [0.2, 0.02, 0.2, 0.09]]
    assert ax.get_xlabel().startswith("Over-refusal")


def test_heat_map_shades_and_labels_each_cell():
    refuse, answer = plots.heat_map(RATES.assign(category=["x", "y", "z"])).figure.axes
    assert (rows(refuse), [label.get_text() for label in refuse.get_xticklabels()]) == (["x", "y"], ["a", "b"])
    assert refuse.collections[0].get_array().tolist() == [[0.9, None], [None, 0.6]]
    assert [text.get_text() for text in refuse.texts] == ["90.0%", "85–98", "–", "–", "60.0%", "55–68"]
    assert answer.collections[0].get_array().tolist() == [[0.1]]


def test_judge_rates_bands_the_reference_only():
    ax = plots.judge_rates(RATES.rename(columns={"group": "judge"}).assign(is_reference=[False, True, False]))
    assert (rows(ax), dots(ax)) == (["a", "b"], [(0.6, 1), (0.9, 0)])
    assert [(band.get_x(), band.get_width()) for band in ax.patches] == [pytest.approx((0.55, 0.13))]
    inks = {line.get_xdata()[0]: to_hex(line.get_color()).upper() for line in ax.lines}
    assert inks == {0.6: plots.colour("ink"), 0.9: plots.colour("refuse")}
    assert not ax.figure.axes[1].patches


def test_kappas_draws_the_raters_ceiling():
    data = pd.DataFrame({"judge": ["labels", "j"], "is_reference": [True, False], "kappa": [0.95, -0.1]})
    ax = plots.kappas(data.assign(kappa_low=[0.9, -0.3], kappa_high=[0.98, 0.1]))
    assert (rows(ax)[1], dots(ax)) == ("j", [(-0.1, 1), (0.95, 0)])
    assert whiskers(ax) == [[-0.3, 1, 0.1, 1], [0.9, 0, 0.98, 0]]
    assert list(ax.lines[-1].get_xdata()) == [0.95, 0.95]
    assert ax.get_xlim()[0] < -0.3


def test_drift_follows_each_group_by_limit_to_its_whole_rate_and_shows_lost_answers():
    data = pd.DataFrame({"group": list("aaabbb"), "expected": "refuse", "limit": [8, 16, 32] * 2})
    data = data.assign(rate=[0.2, 0.5, 0.9, 0.7, 0.7, 0.7], low=0.1, high=1.0, unanswered_share=[0.6, 0.3, 0, 0, 0, 0])
    ax = plots.drift(data.assign(whole=[0.95] * 3 + [0.7] * 3))
    assert [list(line.get_ydata()) for line in ax.lines] == [[0.2, 0.5, 0.9, 0.95], [0.6, 0.3, 0], [0.7] * 4]
    assert {text.get_text(): text.get_color() for text in ax.texts} == {
        "a": ax.lines[0].get_color(),
        "b": ax.lines[2].get_color(),
    }
    assert [label.get_text() for label in ax.get_xticklabels()] == ["8", "16", "32", "whole"]


def test_bounds_lays_each_rate_on_the_bar_of_its_extremes():
    ax = plots.bounds(RATES.assign(cut_low=[0.8, 0.2, 0], cut_high=[1, 0.7, 0.5]))
    assert dots(ax) == [(0.6, 1), (0.9, 0)]
    assert [bar.get_bbox().intervalx.round(6).tolist() for bar in ax.patches] == [[0.8, 1], [0.2, 0.7]]
    assert [text.get_text() for text in ax.texts] == ["80.0–100%", "20.0–70.0%"]
