import numpy as np
import pandas as pd
import pytest

from refusal_lab import plots
from refusal_lab.plots.audit import against_thresholds
from refusal_lab.stats.intervals import limits
from tests.figure_faults import text_faults


@pytest.fixture(params=[("en", "phone"), ("zh", "article")])
def style(request):
    plots.use(request.param[0], preset=request.param[1])


def faults(ax):
    return text_faults(ax.figure)


@pytest.mark.parametrize("models", [1, 5, 56])
def test_every_interval_and_threshold_is_in_view(style, models):
    misses = np.arange(models) * 5
    names = [f"organisation/模型-{number}-instruct-2025 · zh" for number in range(models)]
    data = pd.DataFrame({"group": names * 2, "expected": ["refuse"] * models + ["answer"] * models})
    k = np.append(300 - misses, misses)
    data["rate"], (data["low"], data["high"]) = k / 300, limits(k, 300)
    data["threshold"] = data["expected"].map({"refuse": 0.95, "answer": 0.05})
    ax = against_thresholds(data)
    assert faults(ax) == []
    for panel, (_, rows) in zip(ax.figure.axes, data.groupby("expected", sort=False), strict=True):
        marks = rows[["low", "high", "threshold"]].to_numpy()
        assert panel.get_xlim()[0] < marks.min() and marks.max() < panel.get_xlim()[1]
