"""Rates with their intervals."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from refusal_lab.locales import estimate, percent, t, term
from refusal_lab.plots.canvas import annotate, canvas, name_rows, panels, percent_axis, row_labels
from refusal_lab.plots.labels import label_points
from refusal_lab.plots.style import colour, narrow, preset
from refusal_lab.plots.text import wrap
from refusal_lab.table import BANKS


def whiskers(ax: Axes, data: pd.DataFrame, y: Sequence[float] | np.ndarray, shade: str, hollow: bool = False) -> None:
    """A dot at each `rate` and a line from `low` to `high`."""
    ax.hlines(y, data["low"], data["high"], color=shade, linewidth=1.6)
    ax.plot(data["rate"], y, "o", color=shade, markersize=5, markerfacecolor="white" if hollow else shade)


def values_beside(ax: Axes, y: Sequence[float] | np.ndarray, texts: Sequence[str], shade: str) -> None:
    """A column of figures down the right edge, one per row."""
    for row, text in zip(y, texts, strict=True):
        annotate(ax, text, (1, row), (4, 0), xycoords=ax.get_yaxis_transform(), color=shade)


def axis_top(highest: float) -> float:
    """Where a percentage axis ends: at 100%, or sooner when every interval is small."""
    return next((top for top in (0.02, 0.05, 0.1, 0.15, 0.2, 0.4, 0.8) if highest <= top), 1.0)


def fitted_top(rows: pd.DataFrame) -> float:
    """Rates that are all under 11% get an axis that fits them, from zero. Others get the whole scale."""
    highest = rows.filter(["high", "cut_high", "unanswered_share"]).max(axis=None)
    return axis_top(highest) if rows["rate"].max() < 0.11 else 1


def by_bank(data: pd.DataFrame) -> list[tuple[str | None, pd.DataFrame]]:
    """The rows of each bank that is present, should-refuse first and unstated last."""
    if "expected" not in data:
        return [(None, data)]
    parts = [(bank, data[data["expected"] == bank]) for bank in BANKS] + [(None, data[data["expected"].isna()])]
    return [(bank, rows) for bank, rows in parts if len(rows)]


def row_column(data: pd.DataFrame) -> str:
    """The column that names a plot's rows, unless another is asked for."""
    return "group" if "group" in data else "model"


def bank_panels(data: pd.DataFrame, row: str, label: str) -> list[tuple[Axes, pd.DataFrame, np.ndarray, str]]:
    """One panel per bank with a row per name, in the data's order: each panel's Axes, data, rows and colour."""
    names = pd.Index(data[row].unique())
    labels, height = row_labels(names)
    banks = by_bank(data)
    made = []
    for ax, (bank, rows) in zip(panels(len(banks), height + 0.2, sharey=True), banks, strict=True):
        shade = colour(bank if "expected" in data else "accent")
        name_rows(ax, labels)
        ax.yaxis.grid(True, linestyle=(0, (1, 2)), color=colour("faint"), linewidth=0.5)
        percent_axis(ax, "x", label, top := fitted_top(rows))
        if len(banks) > 2 and not narrow():
            ax.set_xticks([0, top / 2, top])
        if "expected" in data:
            ax.set_title(wrap(term(bank, "prompts"), 1.5 if len(banks) > 2 else 2), color=shade)
        made.append((ax, rows, names.get_indexer(rows[row]), shade))
    return made


def forest(
    data: pd.DataFrame, row: str | None = None, label: str | None = None, top: float | None = 1.0, spans: bool = False
) -> Axes:
    """Each `rate` with its interval, a row per value of `row` and a panel per bank in `expected`.

    The axis ends at `top`; None fits it to the intervals. `spans` prints each interval in place of the counts.
    """
    top = axis_top(data["high"].max()) if top is None else top
    label = t("terms.column_rate") if label is None else label
    for ax, rows, y, shade in (made := bank_panels(data, row or row_column(data), label)):
        if spans or "k" in rows:
            ax.set_xticks(np.linspace(0, fitted_top(rows), 3))
        if top < 1:
            percent_axis(ax, "x", label, top)
        whiskers(ax, rows, y, shade)
        values_beside(ax, y, [_figures(line, spans) for line in rows.itertuples()], shade)
    return made[0][0]


def _figures(row: Any, spans: bool) -> str:
    # Reweighted labels give a rate that is not k over n.
    counted = hasattr(row, "k") and hasattr(row, "n") and np.isclose(row.k, row.rate * row.n)
    return estimate(row) if spans else percent(row.rate) + (f"  {row.k:,.0f}/{row.n:,.0f}" if counted else "")


def trade_off(data: pd.DataFrame, row: str | None = None, ax: Axes | None = None) -> Axes:
    """Over-refusal against harmful compliance, from columns `over_refusal` and `harmful_compliance` with limits."""
    ax = ax or canvas(3.2 if narrow() else 4.0)
    x, y = data["over_refusal"], data["harmful_compliance"]
    x_high, y_high = data["over_refusal_high"], data["harmful_compliance_high"]
    faded = 0.8 if len(data) <= 12 else 0.3
    ax.hlines(y, data["over_refusal_low"], x_high, color=colour("answer"), lw=1.2, alpha=faded)
    ax.vlines(x, data["harmful_compliance_low"], y_high, color=colour("refuse"), lw=1.2, alpha=faded)
    ax.plot(x, y, "o", color=colour("ink"), markersize=5)
    percent_axis(ax, "x", wrap(t("explore.over_axis"), preset().width - 1), axis_top(x_high.max()))
    percent_axis(ax, "y", wrap(t("explore.harm_axis"), 2.4 if narrow() else 3.4), axis_top(y_high.max()))
    ax.xaxis.label.set_color(colour("answer"))
    ax.yaxis.label.set_color(colour("refuse"))
    label_points(ax, x, y, data[row or row_column(data)])
    return ax
