"""How intervals behave: their width and their coverage."""

import pandas as pd
from matplotlib.axes import Axes

from refusal_lab.locales import t, term
from refusal_lab.plots.alone import plot
from refusal_lab.plots.canvas import canvas, panels, percent_axis
from refusal_lab.plots.labels import label_ends
from refusal_lab.plots.style import colour, narrow


@plot("observed n width")
def widths(data: pd.DataFrame, ax: Axes | None = None) -> Axes:
    """The interval's `width` against `n`, a line for each `observed` rate."""
    ax = ax or canvas(3.0)
    for _, line in data.groupby("observed"):
        ax.plot(line["n"], line["width"] * 100, color=colour("accent"), linewidth=1.5)
    last = data[data["n"] == data["n"].max()]
    names = [t("intervals.observed", rate=rate) for rate in last["observed"]]
    label_ends(ax, data["n"].max(), last["width"] * 100, names, [colour("accent")] * len(last))
    ax.set(xscale="log", yscale="log", xlabel=t("intervals.size_axis"), ylabel=t("intervals.width_axis"), xmargin=0)
    for axis, ticks in ((ax.xaxis, [30, 100, 300, 1000, 10000]), (ax.yaxis, [0.1, 0.3, 1, 3, 10, 30])):
        axis.set_ticks(ticks, [f"{tick:,}" for tick in ticks])
    ax.minorticks_off()
    ax.grid(True)
    return ax


@plot("method true_rate coverage")
def coverage(data: pd.DataFrame, level: float = 0.95, ax: Axes | None = None) -> Axes:
    """A panel per `method`: its `coverage` against the `true_rate`, with a line at the level that it promises."""
    methods = list(data["method"].unique())
    axes = panels(len(methods), 1.75, columns=2, sharey=True, ax=ax)
    for ax, method in zip(axes, methods, strict=True):
        line = data[data["method"] == method]
        ax.axhline(level, color=colour("muted"), linewidth=0.8, linestyle=(0, (4, 2)))
        ax.plot(line["true_rate"], line["coverage"], color=colour("accent"), linewidth=1)
        percent_axis(ax, "x", t("intervals.true_axis"), top=line["true_rate"].max())
        percent_axis(ax, "y")
        if narrow():
            ax.set_xticks([0, line["true_rate"].max() / 2, line["true_rate"].max()])
        ax.set_yticks([0, 0.25, 0.5, 0.75, level])
        ax.set_title(term(method, "method").removeprefix("95% "))
    return axes[0]
