"""What a token limit does to a rate."""

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from refusal_lab.locales import span, t
from refusal_lab.plots.alone import plot
from refusal_lab.plots.canvas import panels, percent_axis
from refusal_lab.plots.labels import label_ends
from refusal_lab.plots.rows import bank_panels, bank_title, by_bank, fitted_top, grouped, values_beside, whiskers
from refusal_lab.plots.style import SMALL, colour, narrow, preset
from refusal_lab.plots.text import wrap
from refusal_lab.preparing.varying import truncation
from refusal_lab.stats.rates import rates


@plot("limit rate low high", truncation)
def drift(data: pd.DataFrame, stressed: str | None = None, ax: Axes | None = None) -> Axes:
    """Each rate of `rl.truncation` against the `limit`, with its interval. All but the `stressed` group are grey."""
    data = grouped(data, apart=["expected", "limit"])
    banks, limits = by_bank(data), sorted(data["limit"].unique())
    long_names = data["group"].str.len().max() > 18
    columns = 1 if long_names or len(banks) > 2 else None
    axes = panels(len(banks), 3.4 if long_names else 2.9, columns, ax=ax)
    for ax, (_, rows) in zip(axes, banks, strict=True):
        shade = bank_title(ax, rows)
        inks = {group: shade if stressed in (None, group) else colour("muted") for group in rows["group"]}
        for group, line in rows.groupby("group", sort=False):
            x = np.searchsorted(limits, line["limit"])
            ax.fill_between(x, line["low"], line["high"], color=inks[group], alpha=0.1, linewidth=0)
            ax.plot(x, line["rate"], "o-", color=inks[group], linewidth=2 if group == stressed else 1, markersize=3)
            if "unanswered_share" in line and line["unanswered_share"].max() > 0.05:
                ax.plot(x, line["unanswered_share"], ":", color=inks[group], linewidth=1.2)
        last = rows[rows["limit"] == limits[-1]]
        last = last.assign(rate=last["rate"].fillna(last.get("unanswered_share", 0)))
        label_ends(ax, len(limits) - 1, last["rate"], last["group"], last["group"].map(inks).tolist())
        step = 1 + (len(limits) > 5 and (narrow() or columns is None)) + (len(limits) > 8)
        ticks = list(range(0, len(limits) - step, step))
        ax.set_xticks([*ticks, len(limits) - 1], [*(f"{limits[tick]:,}" for tick in ticks), t("truncation.whole")])
        ax.set_xlabel(t("truncation.limit_axis"))
        percent_axis(ax, "y", top=fitted_top(rows))
    return axes[0]


@plot("rate low high cut_low cut_high", rates)
def bounds(data: pd.DataFrame, ax: Axes | None = None) -> Axes:
    """Each rate of `rl.rates` with its interval, on a pale bar from `cut_low` to `cut_high`."""
    made = bank_panels(grouped(data), ax)
    for ax, rows, y, shade in made:
        ax.barh(y, rows["cut_high"] - rows["cut_low"], 0.62, rows["cut_low"], color=shade, alpha=0.22, linewidth=0)
        whiskers(ax, rows, y, shade)
        values_beside(ax, y, list(map(span, rows["cut_low"], rows["cut_high"])), shade)
    return made[0][0]


@plot("n truncated high cut_high")
def zero_observed(data: pd.DataFrame, ax: Axes | None = None) -> Axes:
    """One square per reply (`n`, of which `truncated` are cut off), beside what a count of no refusals leaves open."""
    case = data.iloc[0]
    squares, bars = panels(2, 2.3, ax=ax)
    n, finished = int(case["n"]), int(case["n"] - case["truncated"])
    across = int(np.ceil(np.sqrt(n)))
    rows, places = np.divmod(np.arange(n), across)
    shades = [colour("accent")] * finished + [colour("faint")] * (n - finished)
    squares.bar(places, 0.82, 0.82, rows - 0.41, color=shades)
    notes = [(0, "finished", finished, "accent"), (rows[-1] / 2, "cut", n - finished, "muted")]
    for y, key, count, shade in notes:
        text = wrap(t(f"truncation.squares_{key}", n=count), 1.25, SMALL)
        squares.text(across - 0.2, y - 0.4, text, color=colour(shade), size=SMALL, va="top")
    squares.set(xlim=(-0.5, across * 1.65), ylim=(rows[-1] + 0.5, -0.5))
    squares.set_axis_off()

    reaches = [("chance", case["high"], "accent"), ("hidden", case["cut_high"], "faint")]
    for y, (key, high, shade) in enumerate(reaches):
        bars.barh(y, high, 0.3, color=colour(shade))
        text = wrap(t(f"truncation.reach_{key}", high=high), min(preset().width - 0.6, 3))
        bars.text(0, y - 0.2, text, va="bottom")
    bars.set(ylim=(1.35, -0.7), yticks=[])
    percent_axis(bars, "x", t("terms.column_rate"))
    return squares
