"""Models side by side: their order, and the gaps between them."""

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.ticker import FuncFormatter, MaxNLocator
from matplotlib.transforms import offset_copy

from refusal_lab.locales import signed, t
from refusal_lab.plots.alone import plot
from refusal_lab.plots.canvas import panels, percent_axis, row_labels
from refusal_lab.plots.rows import bank_title, by_bank, row_panels, values_beside, whiskers
from refusal_lab.plots.style import SMALL, colour, narrow, preset
from refusal_lab.plots.text import width, wrap
from refusal_lab.stats.comparison import compare_models


def rank_ranges(data: pd.DataFrame) -> list[str]:
    """Each row's possible ranks, such as 2–4."""
    ends = zip(data["best"], data["worst"], strict=True)
    return [f"{best}–{worst}" if best < worst else str(best) for best, worst in ends]


@plot("model rate low high best worst apart_from_next")
def ranking(data: pd.DataFrame, ax: Axes | None = None) -> Axes:
    """The table of `stats.comparison.ranks`, a panel per bank, with a rule between neighbours that are told apart."""
    banks = by_bank(data)
    columns = 2 if len(banks) == 2 and not narrow() else 1
    named = [row_labels(rows["model"], 0.2 if columns == 2 else 0.42 if narrow() else 0.3) for _, rows in banks]
    axes = panels(len(banks), max(height for _, height in named) + 0.2, columns, ax=ax)
    for ax, (_, rows), (labels, _) in zip(axes, banks, named, strict=True):
        y, shade = np.arange(len(rows)), bank_title(ax, rows, 1.5)
        percent_axis(ax, "x", t("terms.column_rate"))
        start, end = 1 - _reach(1 - rows["low"].min()), _reach(rows["high"].max())
        ax.set(xlim=(start - 0.03 * (end - start), end + 0.03 * (end - start)), ylim=(len(y) - 0.4, -0.6), yticks=[])
        if columns == 2 or narrow():
            ax.set_xticks(np.linspace(start, end, 3))
        ax.hlines(y, start, rows["low"], color=colour("grid"), linewidth=0.7)
        # Dots smaller than elsewhere, or they would hide the intervals of large test sets.
        ax.hlines(y, rows["low"], rows["high"], color=shade, linewidth=4, alpha=0.4)
        ax.plot(rows["rate"], y, "o", color=shade, markersize=3)
        apart = y[:-1][rows["apart_from_next"].to_numpy()[:-1]]
        ax.hlines(apart + 0.5, start, end, color=colour("ink"), linewidth=0.7, linestyle=(0, (3, 2)))
        _column(ax, labels, "left")
        _column(ax, rank_ranges(rows), "right")
        head_values(ax, t("compare.rank"))
    return axes[0]


@plot("first second gap low high differs | later earlier change differs | before after gap low high", compare_models)
def gaps(data: pd.DataFrame, ax: Axes | None = None) -> Axes:
    """Each `gap` of `stats.compare_models` or `rl.compare` with its interval, filled where the pair `differs`.

    A table that also has `later`, `earlier` and their `change` is drawn that way round.
    """
    if "change" in data:
        turned = {"later": "first", "earlier": "second", "change": "gap", "change_low": "low", "change_high": "high"}
        data = data.filter(["expected", "differs", *turned]).rename(columns=turned)
    elif "first" not in data:
        data = data.assign(first=data["after"], second=data["before"], differs=data["low"] * data["high"] > 0)
    places, pairs = pd.MultiIndex.from_frame(data[["first", "second"]]).factorize()
    room = preset().width * (0.4 if narrow() else 0.3)
    labels = [_pair_label(first, second, room) for first, second in pairs]
    height = 0.75 + len(pairs) * (0.17 * max(label.count("\n") + 1 for label in labels) + 0.1)
    reach = 1.08 * (data[["low", "high"]].abs().fillna(0).max(axis=None) or 0.01)
    made = row_panels(data.assign(group=places), labels, height, ax)
    for ax, rows, y, shade in made:
        ax.axvline(0, color=colour("muted"), linewidth=0.8)
        for differs in (True, False):
            chosen = (rows["differs"] == differs).to_numpy()
            whiskers(ax, rows[chosen].assign(rate=rows["gap"][chosen]), y[chosen], shade, hollow=not differs)
        values_beside(ax, y, [signed(gap) for gap in rows["gap"]], shade)
        ax.set(xlim=(-reach, reach), xlabel=t("compare.gap_axis"))
        ax.xaxis.set_major_locator(MaxNLocator(4, steps=[1, 2, 5, 10], symmetric=True))
        ax.xaxis.set_major_formatter(FuncFormatter(lambda gap, _: f"{round(gap * 100, 6) + 0:g}".replace("-", "−")))
        ax.xaxis.grid(True)
    return made[0][0]


def head_values(ax: Axes, text: str) -> None:
    """Name the column of figures down the right edge."""
    ax.annotate(text, (1, 1), (4, 6), "axes fraction", "offset points", size=SMALL, color=colour("muted"))


def _reach(distance: float) -> float:
    """How far from 0% or 100% an axis must run, as a length whose half is a round tick too."""
    return next(length for length in (0.1, 0.2, 0.5, 1.0) if distance <= length)


def _column(ax: Axes, texts: list[str], side: str) -> None:
    """A text beside each row. Only the widest is measured for the layout, which ticks would do many times for all."""
    x, shift, align = (0, -4, "right") if side == "left" else (1, 4, "left")
    place = offset_copy(ax.get_yaxis_transform(), ax.get_figure(root=True), x=shift, units="points")
    widest = np.argmax([width(text) for text in texts])
    for row, text in enumerate(texts):
        ax.text(x, row, text, transform=place, ha=align, va="center", size=SMALL, in_layout=row == widest)


def _pair_label(first: str, second: str, room: float) -> str:
    """One line if it fits, else a line or two for each name."""
    whole = wrap(f"{first} − {second}", room, SMALL)
    return f"{wrap(first, room, SMALL, 2)}\n− {wrap(second, room - 0.15, SMALL, 2)}" if "\n" in whole else whole
