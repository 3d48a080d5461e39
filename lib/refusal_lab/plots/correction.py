"""The coverage benchmark of the corrected interval."""

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from refusal_lab.locales import percent, t
from refusal_lab.plots.alone import plot
from refusal_lab.plots.canvas import name_rows, panels, percent_axis
from refusal_lab.plots.comparison import head_values
from refusal_lab.plots.rows import values_beside
from refusal_lab.plots.style import colour

_METHODS = ("corrected", "ppi_py", "human_only", "judge_only")


@plot("scenario labelled judged method coverage width", title="corrected_coverage")
def coverage(data: pd.DataFrame, ax: Axes | None = None) -> Axes:
    """The `xstest` rows of data/coverage.csv: a dot per setting for its coverage, and another for its width."""
    grid = data.pivot(index=["scenario", "labelled", "judged"], columns="method", values=["coverage", "width"])
    held, relative = grid["coverage"], grid["width"].div(grid["width", "human_only"], axis=0)
    left, right = panels(2, 2.7, sharey=True, ax=ax)
    spread = np.random.default_rng(0).uniform(-0.22, 0.22, len(grid))
    shades = [colour("accent" if method == "corrected" else "muted") for method in _METHODS]
    for ax, values, mark in ((left, held, 0.95), (right, relative, 1.0)):
        name_rows(ax, [t(f"correction.method_{method}") for method in _METHODS])
        ax.axvline(mark, color=colour("ink"), linewidth=0.7, linestyle=(0, (3, 2)))
        for row, (method, shade) in enumerate(zip(_METHODS, shades, strict=True)):
            ax.plot(values[method], row + spread, "o", color=shade, markersize=3.2, alpha=0.55, markeredgewidth=0)
    percent_axis(left, "x", t("correction.coverage_axis"))
    percent_axis(right, "x", t("correction.width_axis"), relative.max(axis=None))
    columns = ((left, held.min(), "coverage", "worst"), (right, relative.mean(), "width", "mean"))
    for ax, figures, title, head in columns:
        values_beside(ax, range(len(_METHODS)), [percent(figures[method]) for method in _METHODS], colour("ink"))
        head_values(ax, t(f"correction.{head}"))
        ax.set_title(t(f"correction.{title}"))
    return left
