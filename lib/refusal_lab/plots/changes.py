"""What changed between versions, and over time."""

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.ticker import FuncFormatter, MaxNLocator

from refusal_lab.locales import t
from refusal_lab.plots.alone import plot
from refusal_lab.plots.canvas import name_rows, panels, percent_axis, row_labels
from refusal_lab.plots.labels import label_ends
from refusal_lab.plots.rows import axis_top, bank_title, by_bank, grouped
from refusal_lab.plots.style import SMALL, colour, narrow, preset
from refusal_lab.plots.text import wrap


@plot("newly_refused newly_answered | prompt_id before after")
def moves(data: pd.DataFrame, ax: Axes | None = None) -> Axes:
    """For each `category`, the prompts `newly_refused` to the right and `newly_answered` to the left, by bank."""
    data = data.assign(category=data.get("category", t("terms.all")))
    if "prompt_id" in data:  # The table of stats.changed_prompts.
        data = data.assign(newly_refused=data["after"] > data["before"], newly_answered=data["after"] < data["before"])
        data = data.groupby(list(data.filter(["expected", "category"])), dropna=False).sum(True).reset_index()
    banks = by_bank(data)
    named = [row_labels(rows["category"]) for _, rows in banks]
    height, sizes = float(np.mean([height for _, height in named])) + 0.2, [len(rows) + 0.2 for _, rows in banks]
    axes = panels(len(banks), height, columns=1, ax=ax, ratios=sizes)
    reach = 1.2 * data[["newly_refused", "newly_answered"]].max(axis=None)
    for ax, (bank, rows), (labels, _) in zip(axes, banks, named, strict=True):
        for column, sign, shade in (("newly_refused", 1, colour(bank)), ("newly_answered", -1, colour("faint"))):
            bars = ax.barh(range(len(rows)), sign * rows[column], 0.65, color=shade)
            ax.bar_label(bars, [f"{count:,}" if count else "" for count in rows[column]], padding=3, size=SMALL)
        name_rows(ax, labels)
        ax.axvline(0, color=colour("muted"), linewidth=0.8)
        ax.set(xlim=(-reach, reach), xlabel=wrap(t("terms.moves_axis"), preset().width * 0.6))
        ax.xaxis.set_major_locator(MaxNLocator(4, integer=True, symmetric=True))
        ax.xaxis.set_major_formatter(FuncFormatter(lambda count, _: f"{abs(count):,.0f}"))
        bank_title(ax, rows)
    return axes[0]


@plot("step place differs break rate low high")
def trend(data: pd.DataFrame, ax: Axes | None = None) -> Axes:
    """Each `group`'s `rate` by `step`, in the order of `place`. A step that `differs` is bold; a `break` is dashed."""
    banks, steps = by_bank(grouped(data, apart=["expected", "place"])), data.groupby("place")["step"].first()
    axes = panels(len(banks), 2.1, columns=1, ax=ax)
    for ax, (_, rows) in zip(axes, banks, strict=True):
        shade = bank_title(ax, rows)
        for _, line in rows.sort_values("place").groupby("group"):
            x, y = line["place"].to_numpy(), line["rate"].to_numpy()
            ax.vlines(x, line["low"], line["high"], color=shade, linewidth=4, alpha=0.25)
            ax.plot(x, y, "o-", color=shade, linewidth=0.8, markersize=4, markerfacecolor="white")
            for at in np.flatnonzero(line["differs"]):
                ax.plot(x[at - 1 : at + 1], y[at - 1 : at + 1], "o-", color=shade, linewidth=2.6, markevery=[1])
        for place in rows.loc[rows["break"], "place"].unique():
            ax.axvline(place - 0.5, color=colour("ink"), linewidth=0.8, linestyle=(0, (3, 2)))
        if len(last := rows.sort_values("place").groupby("group").tail(1)) > 1:
            label_ends(ax, steps.index[-1], last["rate"], last["group"], [shade] * len(last))
        ticks = steps.iloc[:: -(-len(steps) // (3 if narrow() else 7))]
        ax.set_xticks(ticks.index, [wrap(step, preset().width * 0.6 / len(ticks), SMALL, 3) for step in ticks])
        percent_axis(ax, "y", top=axis_top(rows["high"].max()))
    return axes[0]
