"""Each house plot, from the function that makes its table, on data that the notebooks' tests leave out."""

from functools import cache

import pytest

import refusal_lab as rl
from refusal_lab import plots, stats
from refusal_lab.errors import NothingToDraw
from refusal_lab.plots.saving import described
from tests import awkward
from tests.figure_faults import text_faults
from tests.inline import missing_glyphs

TABLES = {
    "forest": rl.rates,
    "out_of_100": rl.rates,
    "trade_off": rl.rates,
    "heat_map": lambda replies: rl.rates(replies, by=["model", "expected", "category"]),
    "manners": stats.manner_counts,
    "judge_rates": rl.compare_judges,
    "kappas": lambda replies: rl.compare_judges(replies, by=[]),
    "bounds": stats.cut_off_bounds,
    "drift": lambda replies: rl.truncation(replies, limits=[16, 64, 256]),
    "what_moves": rl.what_moves,
    "gaps": stats.compare_models,
    "ranking": lambda replies: stats.ranks(rl.rates(replies), stats.compare_models(replies)),
    "against_thresholds": rl.audit,
}
#: Each data set's look, and the plots that have nothing to draw from it.
CASES = {
    "bare_reply": ({}, {"trade_off", "kappas", "bounds", "gaps", "against_thresholds"}),
    "odd_names": ({"lang": "zh", "preset": "phone"}, set()),
}


@cache
def prepared(case):
    return rl.prepare(getattr(awkward, case)())


@pytest.mark.parametrize("name", TABLES)
@pytest.mark.parametrize("case", CASES)
def test_a_plot_is_whole_or_has_nothing_to_draw(case, name):
    look, lacking = CASES[case]
    plots.use(**look)
    plot, data = getattr(plots, name), TABLES[name](prepared(case))
    if name in lacking:
        with pytest.raises(NothingToDraw):
            plot(data)
        return
    with missing_glyphs() as complaints:
        figure = plot(data).figure
        faults = text_faults(figure)
    words = described(figure)[1]
    assert faults + complaints == []
    assert not awkward.UNDEFINED.search(words.title + words.caption)


@pytest.mark.parametrize("text", ["4% (nan–nan)", "nan%", "从nan到", "up to inf", "None refusals", "{rate}"])
def test_an_undefined_number_would_be_noticed(text):
    assert awkward.UNDEFINED.search(text)
