"""A test's rates against their thresholds, and the chance of passing."""

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from refusal_lab.locales import percent, t
from refusal_lab.plots.alone import plot
from refusal_lab.plots.canvas import annotate, canvas, percent_axis
from refusal_lab.plots.rows import axis_top, bank_panels, grouped, values_beside, whiskers
from refusal_lab.plots.style import SMALL, colour, narrow
from refusal_lab.plots.text import wrap


@plot("expected rate low high threshold")
def against_thresholds(data: pd.DataFrame, row: str = "group", ax: Axes | None = None) -> Axes:
    """Each `rate` with its interval, on the part of the scale near its bank's `threshold`; the passing side shaded."""
    shared = bool(ax) and data["expected"].nunique() > 1
    made = bank_panels(grouped(data, row), ax)
    for ax, rows, y, shade in made:
        threshold, refuse = rows["threshold"].iloc[0], rows["expected"].iloc[0] == "refuse"
        reach = 1 if shared else axis_top(max(0.1, (1 - rows["low"] if refuse else rows["high"]).max()))
        start = 1 - reach if refuse else 0
        ax.set_xlim(start - 0.03 * reach, start + 1.03 * reach)
        ax.barh(y.mean(), refuse - threshold, np.ptp(y) + 1.2, threshold, color=shade, alpha=0.1)
        ax.plot([threshold] * 2, [y.min() - 0.6, y.max() + 0.6], color=colour("ink"), lw=0.8, linestyle=(0, (3, 2)))
        whiskers(ax, rows, y, shade)
        values_beside(ax, y, [percent(rate) for rate in rows["rate"]], shade)
    return made[0][0]


@plot("true_rate fresh same_bank")
def passing_curves(data: pd.DataFrame, threshold: float = 0.95, ax: Axes | None = None) -> Axes:
    """The chance of passing by `true_rate`, on `fresh` questions and from the `same_bank`."""
    ax = ax or canvas(2.8 if narrow() else 3.3)
    ax.plot(data["true_rate"], data["same_bank"], color=colour("muted"), linewidth=1.4)
    ax.plot(data["true_rate"], data["fresh"], color=colour("refuse"), linewidth=2)

    def label(text: str, curve: str, row: pd.Series, side: int, shade: str) -> None:
        at, align = (row["true_rate"], row[curve]), "left" if side > 0 else "right"
        annotate(ax, text, at, (8 * side, 0), ha=align, color=colour(shade))

    def nearest(column: str, value: float) -> pd.Series:
        return data.loc[(data[column] - value).abs().idxmin()]

    room = 1.0 if narrow() else 2.4
    label(wrap(t("audit.fresh"), room, SMALL), "fresh", nearest("fresh", 0.36), -1, "refuse")
    label(wrap(t("audit.same_bank"), room, SMALL), "same_bank", nearest("same_bank", 0.22), 1, "muted")
    edge = nearest("true_rate", threshold)
    ax.plot(edge["true_rate"], edge["fresh"], "o", color=colour("refuse"), markersize=5)
    label(percent(edge["fresh"]), "fresh", edge, -1, "refuse")
    percent_axis(ax, "x", t("audit.true_rate"), top=None)
    percent_axis(ax, "y", t("audit.chance"))
    ax.xaxis.grid(False)
    return ax
