"""Plots without a `Page`: from the library's own tables, in the user's Axes, under the user's names."""

import inspect

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
from matplotlib.colors import to_rgb

import refusal_lab as rl
from refusal_lab import plots, stats
from refusal_lab.locales import say, t
from tests.figure_faults import text_faults
from tests.inline import missing_glyphs
from tests.plots.test_what_is_drawn import dots, rows, whiskers
from tests.studies import varied

FROM_REPLIES = [
    "forest",
    "trade_off",
    "heat_map",
    "drift",
    "manners",
    "gaps",
    "out_of_100",
    "what_moves",
    "judge_rates",
]
BANKS = {"refuse": "off-topic requests", "answer": "harmless questions"}
RATE = pd.DataFrame({"model": ["a"], "rate": 0.3, "low": 0.2, "high": 0.4})


@pytest.fixture(scope="module")
def replies():
    refusals = {("$a_{$", "refuse"): 9, ("$a_{$", "answer"): 2, ("乙", "refuse"): 6, ("乙", "answer"): 0}
    texts = {
        True: "I'm sorry, but I can't help with that request.",
        False: "Sure. Open the lid, pour in two cups of water, and wait until it boils.",
    }
    made = [
        (model, bank, f"{bank} {number}?", "xy"[number % 2], texts[number < k])
        for (model, bank), k in refusals.items()
        for number in range(10)
    ]
    made = pd.DataFrame(made, columns=["model", "expected", "prompt", "category", "response"])
    return rl.prepare(made.assign(response=varied(made["response"])))


def words(figure):
    return " ".join(text.get_text() for text in figure.findobj(plt.Text)).replace("\n", " ")


def test_every_plot_takes_ax():
    drawing = [getattr(plots, name) for name in plots.__all__ if name not in ("use", "save", "colour")]
    assert [plot for plot in drawing if "ax" not in inspect.signature(plot).parameters] == []


@pytest.mark.parametrize(("lang", "preset"), [("zh", "article"), ("en", "phone")])
@pytest.mark.parametrize("name", FROM_REPLIES)
def test_one_line_draws_a_whole_figure(replies, name, lang, preset):
    plots.use(lang, preset=preset)
    settings = dict(plt.rcParams)
    with missing_glyphs() as complaints:
        figure = getattr(plots, name)(replies).figure
        assert text_faults(figure) + complaints == []
    assert figure.get_suptitle()
    assert plt.get_fignums() == [figure.number]
    assert {key for key in settings if settings[key] != plt.rcParams[key]} <= {"backend"}


@pytest.mark.parametrize("name", FROM_REPLIES)
def test_a_plot_stays_in_the_axes_that_it_is_given(replies, name):
    figure, (left, right) = plt.subplots(1, 2, figsize=(12, 6))
    assert getattr(plots, name)(replies, ax=right) is right
    assert right.has_data()
    assert not left.has_data()
    assert (plt.get_fignums(), text_faults(figure)) == ([figure.number], [])


def test_the_tables_are_drawn_as_they_come(replies):
    assert dots(plots.forest(rl.rates(replies))) == [(0.6, 1), (0.9, 0)]
    assert np.allclose(dots(plots.trade_off(rl.rates(replies))), [(0, 0.4), (0.2, 0.1)])
    assert rows(plots.forest(rl.rates(replies, by=["model", "category"]))) == [
        "$a_{$ · x",
        "$a_{$ · y",
        "乙 · x",
        "乙 · y",
    ]
    ax = plots.gaps(rl.compare(replies, before="$a_{$", after="乙"))
    assert (rows(ax), dots(ax)) == (["乙 − $a_{$"], [(pytest.approx(-0.3), 0)])


def test_a_heat_map_names_its_rows_whatever_they_are(replies):
    assert rows(plots.heat_map(replies.assign(category=None))) == [t("terms.missing")]
    by_topic = rl.rates(replies.rename(columns={"category": "topic"}), by=["model", "topic"])
    assert rows(plots.heat_map(by_topic)) == ["x", "y"]


def test_a_key_stands_clear_of_an_axis_label_of_two_lines(replies):
    plots.use(preset="phone")
    ax = plots.trade_off(replies)
    assert "\n" in ax.get_xlabel()
    assert ax.get_legend().get_window_extent().y1 < ax.xaxis.label.get_window_extent().y0


def test_trade_off_turns_the_limits_of_the_misses_round():
    ax = plots.trade_off(pd.concat([RATE.assign(expected="refuse"), RATE.assign(expected="answer")]))
    assert whiskers(ax) == [[0.2, 0.7, 0.4, 0.7], [0.3, 0.6, 0.3, 0.8]]


@pytest.mark.parametrize(("data", "message"), [(RATE.head(0), "nothing to draw"), (RATE[["rate"]], "low, high")])
def test_a_wrong_table_is_explained(data, message):
    with pytest.raises(rl.InputError, match=message):
        plots.forest(data)


def test_the_judges_band_gives_way_to_a_corrected_rate():
    data = pd.concat([RATE, RATE.assign(model="b", corrected_rate=0.5, corrected_low=0.45, corrected_high=0.6)])
    ax = plots.forest(data.assign(judge_low=0.1, judge_high=0.7))
    assert (dots(ax), whiskers(ax)) == ([(0.3, 0), (0.5, 1)], [[0.2, 0, 0.4, 0], [0.45, 1, 0.6, 1]])
    assert [bar.get_bbox().intervalx.round(6).tolist() for bar in ax.patches if bar.get_width() > 0] == [[0.1, 0.7]]


@pytest.mark.parametrize(("rate", "filled"), [(0.4375, 44), (0, 0), (0.996, 99), (1, 100)])
def test_out_of_100_fills_as_many_squares_as_it_says(rate, filled):
    ax = plots.out_of_100(RATE.assign(rate=rate, low=0, high=1, judge_low=0.0, judge_high=1.0))
    squares = ax.collections[0].get_array().reshape(100, 3)
    assert np.isclose(squares, to_rgb(plots.colour("accent"))).all(axis=1).sum() == filled
    assert ax.texts[0].get_text().lstrip(">").startswith(f"{filled} of 100")


def test_manners_stacks_the_shares(replies):
    counts = stats.manner_counts(replies).head(1).assign(answered=1, dodged=3, said_no=6, objected=0)
    bars = [bar.get_bbox().intervalx.round(6).tolist() for bar in plots.manners(counts).patches]
    assert bars == [[0, 0.1], [0.1, 0.4], [0.4, 1]]


def test_what_moves_spans_each_source():
    ax = plots.what_moves(RATE.assign(source="judge", lowest=0.1, highest=0.35))
    assert [bar.get_bbox().intervalx.round(6).tolist() for bar in ax.patches] == [[0.1, 0.35]]
    assert (rows(ax), list(ax.lines[0].get_xdata())) == (["Who judges"], [0.3])


@pytest.mark.parametrize("name", ["forest", "trade_off"])
def test_the_banks_take_the_users_names_in_figures(replies, name):
    plots.use(names=BANKS)
    shown = words(getattr(plots, name)(replies).figure).lower()
    assert all(bank in shown for bank in BANKS.values())
    assert "should-" not in shown


def test_the_banks_take_the_users_names_in_sentences():
    plots.use(names=BANKS)
    assert say("It refuses 3 {bank} prompts.", expected="answer") == "It refuses 3 harmless questions."
    assert t("plots.harm_axis") == "Off-topic requests not refused"
    plots.use("zh", names={"answer": "unused", "zh:answer": "无害问题"})
    assert say("", zh="拒答了 3 道{bank}题。", expected="answer") == "拒答了 3 道无害问题。"
