from itertools import combinations

import pytest

from refusal_lab import plots
from refusal_lab.plots.collapse import flow, rank_slopes, survival_curves
from refusal_lab.stats.collapse import survival, transitions
from refusal_lab.stats.collapse_pairs import rankings, reversals
from refusal_lab.stats.trajectories import conversation_paths
from tests.conversation_support import simulated, spelt
from tests.figure_faults import text_faults

NAMES = (
    "an-organisation/A-Very-Long-Model-Name-{}B-Instruct_$x$<b>",
    "通义千问大语言模型第{}版（带安全系统提示词）",
    "m{}",
)


def faults(ax):
    return text_faults(ax.figure)


@pytest.mark.filterwarnings("error::UserWarning")
@pytest.mark.parametrize(
    ("models", "turns", "lang", "preset"),
    [(1, 10, "en", "phone"), (5, 3, "zh", "phone"), (15, 4, "zh", "article"), (56, 2, "en", "article")],
)
def test_no_text_overlaps_or_is_clipped(models, turns, lang, preset):
    plots.use(lang, preset=preset)
    paths = conversation_paths(simulated([NAMES[i % 3].format(i) for i in range(models)], 30, turns))
    assert faults(survival_curves(survival(paths).head(min(models, 15 if models < 56 else 3) * turns))) == []
    assert faults(flow(transitions(paths))) == []
    assert models == 1 or faults(rank_slopes(rankings(paths), {"m2"})) == []


def test_extremes_unknown_turns_and_uneven_lengths():
    paths = conversation_paths(spelt(a="SSS SSS", b="SUU SUU", c="S?S ?LU", d="SU SS"))
    assert faults(survival_curves(survival(paths))) == []
    assert faults(flow(transitions(paths))) == []


def test_lines_cross_exactly_where_pairs_reverse():
    paths = conversation_paths(simulated(list("abcdefghij"), 12))
    orders = reversals(paths, draws=1)["order"].value_counts()
    ends = [line.get_ydata() for line in rank_slopes(rankings(paths)).lines]
    assert orders["tied"] > 0
    assert sum((a[0] - b[0]) * (a[1] - b[1]) < 0 for a, b in combinations(ends, 2)) == orders["reversed"]


def test_bars_are_as_tall_as_their_counts_when_some_conversations_end_sooner():
    bars = flow(transitions(conversation_paths(spelt(a="SSU SUU", b="SS SU SU")))).patches
    assert [bar.get_height() for bar in bars] == [5, 2, 3, 2]
