import matplotlib.pyplot as plt
import pytest

from refusal_lab import plots


@pytest.fixture(autouse=True)
def _clean_slate():
    yield
    plt.close("all")
    plots.use()
