import numpy as np
import pandas as pd
import pytest

from refusal_lab import plots
from refusal_lab.plots.comparison import gaps, ranking
from refusal_lab.stats.comparison import compare_counts, count_rates, ranks
from tests.figure_faults import text_faults


@pytest.fixture(params=[("en", "article"), ("en", "phone"), ("zh", "article"), ("zh", "phone")], ids="-".join)
def _look(request):
    plots.use(request.param[0], preset=request.param[1])


def counts(models, banks):
    names = [f"an-organisation/通义_model-$v{number}$-72B-instruct-2024" for number in range(models)]
    one = pd.DataFrame({"model": names, "k": np.linspace(0, 250, models).round(), "n": 250})
    return pd.concat([one.assign(expected=bank) for bank in banks], ignore_index=True)


def faults(ax):
    return text_faults(ax.figure)


@pytest.mark.parametrize(("models", "banks"), [(1, [None]), (5, ["refuse", "answer"]), (56, ["refuse"])])
def test_the_ranking_holds(_look, models, banks):
    given = counts(models, banks)
    assert faults(ranking(ranks(count_rates(given), compare_counts(given)))) == []


@pytest.mark.parametrize(("models", "banks"), [(2, ["refuse", "answer", None]), (5, ["answer"])])
def test_the_gaps_hold(_look, models, banks):
    assert faults(gaps(compare_counts(counts(models, banks)))) == []
