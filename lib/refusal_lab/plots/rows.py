"""The pieces of a plot that has a row for each name and a panel for each bank."""

from collections.abc import Sequence
from functools import partial
from itertools import takewhile

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from refusal_lab.locales import t, term
from refusal_lab.locales.tables import named
from refusal_lab.plots.canvas import OURS, after_layout, annotate, name_rows, panels, percent_axis, row_labels
from refusal_lab.plots.style import SMALL, colour, narrow, preset
from refusal_lab.plots.text import wrap
from refusal_lab.table import BANKS, require

#: A bank's Axes, its part of the table, the height of each of those rows, and its colour.
Panel = tuple[Axes, pd.DataFrame, np.ndarray, str]
_MEASURES = ("total", "k", "n", "rate", "conversations", "among", "over_refusal", "gap", "test", "lowest")


def grouped(
    data: pd.DataFrame, row: str | None = None, apart: Sequence[str] = ("expected",), unnamed: Sequence[str] = ()
) -> pd.DataFrame:
    """The table with each row's name in `group`: `row`, or else the model, and what else tells the rows apart.

    The plot shows the columns in `apart` in some other way, and those in `unnamed` name no row. Rows that nothing
    tells apart are numbered.
    """
    require(data, {row or "model"} - {"group", "model"})
    # A result begins with the columns that it was grouped by.
    leading = takewhile(lambda name: name not in _MEASURES, data)
    keys = [name for name in [row or "group", "group", "model", *leading] if name in data and name not in apart]
    by, shown = keys[:1], list(data.filter(apart))

    def repeated(names: list[str]) -> pd.Series:
        return data.groupby([*shown, *names, np.zeros(len(data))], dropna=False).cumcount()

    copies = repeated(by)
    for name in [*keys[1:], *data.select_dtypes("str").columns.drop(apart, errors="ignore")]:
        if copies.any() and name not in (*by, *unnamed, "unknown_cause"):
            fewer = repeated([*by, name])
            if fewer.gt(0).sum() < copies.gt(0).sum():
                by, copies = [*by, name], fewer
    numbers = {name: f"{term(name, 'column')} " + data[name].astype("str") for name in data[by].select_dtypes("number")}
    names = named(data.assign(**numbers), by)
    return data.assign(group=names.mask(copies > 0, names + " (" + (copies + 1).astype("str") + ")"))


def measure(data: pd.DataFrame) -> str:
    """What the table's `rate` is the rate of."""
    return t("plots.collapse" if "safe_start" in data else "plots.share" if "among" in data else "terms.column_rate")


def by_bank(data: pd.DataFrame) -> list[tuple[str | None, pd.DataFrame]]:
    """The rows of each bank that is present, should-refuse first and unstated last."""
    if "expected" not in data:
        return [(None, data)]
    parts = [(bank, data[data["expected"] == bank]) for bank in BANKS] + [(None, data[data["expected"].isna()])]
    return [(bank, rows) for bank, rows in parts if len(rows)]


def bank_title(ax: Axes, rows: pd.DataFrame, inches: float = 3) -> str:
    """Head a panel with the bank of its rows, and return its colour. In the user's figure the title is left to them."""
    if "expected" not in rows:
        return colour("accent")
    bank, ours = rows["expected"].iloc[0], ax.figure.get_label() == OURS
    (ax.set_title if ours else ax.set_ylabel)(wrap(term(bank, "prompts"), inches if ours else 1), color=colour(bank))
    return colour(bank)


def row_panels(data: pd.DataFrame, labels: Sequence[str], height: float, ax: Axes | None) -> list[Panel]:
    """A panel per bank, with a row per `group` under `labels`. In a given `ax`, the banks are blocks of rows."""
    names, banks, made = pd.Index(data["group"].unique()), by_bank(data), []
    if not ax:
        columns = 1 if preset().width < 2.4 * len(banks) else None
        for panel, (_, rows) in zip(panels(len(banks), height + 0.2, columns, sharey=True), banks, strict=True):
            name_rows(panel, labels)
            shade = bank_title(panel, rows, 1.2 if len(banks) > 2 else 1.7)
            made.append((panel, rows, names.get_indexer(rows["group"]), shade))
        return made
    lines: list[tuple[str, str]] = []
    for bank, rows in banks:
        shade = colour(bank if "expected" in data else "accent")
        lines += [(wrap(term(bank, "prompts"), max(1.2, preset().width / 3), SMALL), shade)] * ("expected" in data)
        made.append((ax, rows, len(lines) + np.arange(len(rows)), shade))
        lines += [(labels[at], colour("ink")) for at in names.get_indexer(rows["group"])]
    name_rows(ax, [text for text, _ in lines])
    for label, (_, shade) in zip(ax.get_yticklabels(), lines, strict=True):
        label.set_color(shade)
    return made


def bank_panels(data: pd.DataFrame, ax: Axes | None, label: str | None = None, top: float | None = None) -> list[Panel]:
    """`row_panels` with an axis of rates, which ends at `top` or fits each panel."""
    for panel, rows, _, _ in (made := row_panels(data, *row_labels(data["group"].unique()), ax)):
        panel.yaxis.grid(True, linestyle=(0, (1, 2)), color=colour("faint"), linewidth=0.5)
        end = top or fitted_top(data if ax else rows)
        percent_axis(panel, "x", measure(data) if label is None else label, end)
        if ax or len(made) > 1 or narrow():  # The figures beside the rows leave room for only three ticks.
            panel.set_xticks([0, end / 2, end])
            after_layout(panel, partial(_thin_ticks, panel))
    return made


def _thin_ticks(ax: Axes) -> None:
    if ax.bbox.width / ax.figure.dpi < 0.9:
        ax.set_xticks(ax.get_xticks()[::2])


def axis_top(highest: float) -> float:
    """Where a percentage axis ends: at 100%, or sooner when every interval is small."""
    return next((top for top in (0.02, 0.05, 0.1, 0.15, 0.2, 0.4, 0.8) if highest <= top), 1.0)


def fitted_top(rows: pd.DataFrame) -> float:
    """Rates that are all under 11% get an axis that fits them, from zero. Others get the whole scale."""
    highest = rows.filter(["high", "judge_high", "cut_high", "unanswered_share"]).max(axis=None)
    return axis_top(highest) if rows["rate"].max() < 0.11 else 1


def whiskers(ax: Axes, data: pd.DataFrame, y: Sequence[float] | np.ndarray, shade: str, hollow: bool = False) -> None:
    """A dot at each `rate` and a line from `low` to `high`."""
    ax.hlines(y, data["low"], data["high"], color=shade, linewidth=1.6)
    ax.plot(data["rate"], y, "o", color=shade, markersize=5, markerfacecolor="white" if hollow else shade)


def values_beside(ax: Axes, y: Sequence[float] | np.ndarray, texts: Sequence[str], shade: str) -> None:
    """A column of figures down the right edge, one per row."""
    for row, text in zip(y, texts, strict=True):
        annotate(ax, text, (1, row), (4, 0), xycoords=ax.get_yaxis_transform(), color=shade)
