"""The pieces of a plot that has a row for each name and a panel for each bank."""

from collections.abc import Callable, Iterable, Sequence
from itertools import takewhile
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from refusal_lab.locales import t, term
from refusal_lab.locales.tables import named
from refusal_lab.plots.canvas import OURS, annotate, panels, percent_axis
from refusal_lab.plots.style import PALE, SMALL, colour, preset
from refusal_lab.plots.text import distinct, most_lines, wrap
from refusal_lab.table import column, require

_MEASURES = ("total", "k", "n", "rate", "conversations", "among", "over_refusal", "gap", "test", "lowest")


class Panel(NamedTuple):
    """A bank's Axes and colour, and its part of the table, in which each row has its height `y` and its `ink`."""

    ax: Axes
    rows: pd.DataFrame
    shade: str

    def band(self, low: str, high: str, alpha: float = PALE) -> None:
        """A bar behind each row, between two of its columns."""
        rows = self.rows
        self.ax.barh(rows["y"], rows[high] - rows[low], 0.5, rows[low], color=self.shade, alpha=alpha)

    def wash(self, low: float, high: float, shade: str, alpha: float) -> None:
        """One pale stretch of the scale, behind all the rows."""
        self.ax.barh(self.rows["y"].mean(), high - low, len(self.rows) + 0.2, low, color=shade, alpha=alpha)

    def dots(self, size: float = 5) -> None:
        """A dot at each `rate`, filled unless the row `is_hollow`, on a line from `low` to `high`."""
        rows = self.rows
        self.ax.hlines(rows["y"], rows["low"], rows["high"], rows["ink"], linewidth=1.6)
        for row in rows.to_dict("records"):
            face = "white" if row.get("is_hollow") else row["ink"]
            self.ax.plot(row["rate"], row["y"], "o", color=row["ink"], markersize=size, markerfacecolor=face)

    def beside(self, text: Callable[[Any], str]) -> None:
        """A column of figures down the right edge, with the `text` of each row."""
        for row in self.rows.itertuples():
            annotate(self.ax, text(row), (1, row.y), (4, 0), xycoords=self.ax.get_yaxis_transform(), color=row.ink)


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


def by_bank(data: pd.DataFrame) -> list[pd.DataFrame]:
    """The rows of each bank that is present, should-refuse first and unstated last."""
    order = column(data, "expected").map({"refuse": 0, "answer": 1})
    return [rows for _, rows in data.groupby(order, dropna=False)]


def bank_title(ax: Axes, rows: pd.DataFrame, inches: float = 3) -> str:
    """Head a panel with the bank of its rows, and return its colour. In the user's figure the title is left to them."""
    if "expected" not in rows:
        return colour("accent")
    bank, ours = rows["expected"].iloc[0], ax.figure.get_label() == OURS
    (ax.set_title if ours else ax.set_ylabel)(wrap(term(bank, "prompts"), inches if ours else 1), color=colour(bank))
    return colour(bank)


def row_panels(
    data: pd.DataFrame, ax: Axes | None, labels: Sequence[str] = (), row_height: float | None = None
) -> list[Panel]:
    """A panel per bank, all with a row per `group`, under its name or under `labels`."""
    names, banks = pd.Index(data["group"].unique()), by_bank(data)
    labels = labels or row_labels(names)
    if ax:
        return _blocks(banks, dict(zip(names, labels, strict=True)), ax)
    height = row_height * len(labels) + 0.6 if row_height else _height(labels)
    columns = 1 if preset().width < 2.4 * len(banks) else None
    axes = panels(len(banks), height, columns, sharey=True)
    return [
        _panel(ax, rows, names.get_indexer(rows["group"]), labels, 1.2 if len(banks) > 2 else 1.7)
        for ax, rows in zip(axes, banks, strict=True)
    ]


def list_panels(data: pd.DataFrame, ax: Axes | None, is_stacked: bool) -> list[Panel]:
    """A panel per bank, each with only its own rows, in their own order."""
    banks = by_bank(data)
    labels = [row_labels(rows["group"], 0.36 if is_stacked else 0.2) for rows in banks]
    heights = list(map(_height, labels))
    if is_stacked:
        axes = panels(len(banks), sum(heights) / len(banks), 1, ax=ax, ratios=[len(rows) + 0.2 for rows in banks])
    else:
        axes = panels(len(banks), max(heights), ax=ax)
    return [_panel(ax, rows, range(len(rows)), own, 1.5) for ax, rows, own in zip(axes, banks, labels, strict=True)]


def rate_panels(data: pd.DataFrame, ax: Axes | None, label: str | None = None, top: float | None = None) -> list[Panel]:
    """`row_panels` with an axis of rates, which ends at `top` or fits each panel."""
    for panel in (made := row_panels(data, ax)):
        panel.ax.yaxis.grid(True, linestyle=(0, (1, 2)), color=colour("faint"), linewidth=0.5)
        end = top or fitted_top(data if ax else panel.rows)
        percent_axis(panel.ax, "x", measure(data) if label is None else label, end)
    return made


def row_labels(names: Iterable[object], share: float = 0.3) -> list[str]:
    """Names wrapped to a share of the canvas's width."""
    return distinct(names, preset().width * share)


def axis_top(highest: float) -> float:
    """Where a percentage axis ends: at 100%, or sooner when every interval is small."""
    return next((top for top in (0.02, 0.05, 0.1, 0.15, 0.2, 0.4, 0.8) if highest <= top), 1.0)


def fitted_top(rows: pd.DataFrame) -> float:
    """Rates that are all under 11% get an axis that fits them, from zero. Others get the whole scale."""
    highest = rows.filter(["high", "judge_high", "cut_high", "unanswered_share"]).max(axis=None)
    return axis_top(highest) if rows["rate"].max() < 0.11 else 1


def whole_points(rates: Any) -> tuple[Any, Any]:
    """The `low` and `high` of a table or a row in whole points, rounded outwards."""
    return np.floor(rates.low * 100 + 1e-9), np.ceil(rates.high * 100 - 1e-9)


def _height(labels: Sequence[str]) -> float:
    """The inches that a panel with these rows needs, with its heading and its axis."""
    return 0.95 + len(labels) * (0.17 * most_lines(labels) + (0.14 if len(labels) <= 12 else 0.03))


def _panel(ax: Axes, rows: pd.DataFrame, y: Iterable[int], labels: Sequence[str], title_inches: float) -> Panel:
    _name_rows(ax, labels)
    shade = bank_title(ax, rows, title_inches)
    return Panel(ax, rows.assign(y=y, ink=shade), shade)


def _blocks(banks: list[pd.DataFrame], labels: dict[str, str], ax: Axes) -> list[Panel]:
    """In the user's one Axes, each bank is a block of rows under a heading in its colour."""
    made, lines, headings = [], list[str](), {}
    for rows in banks:
        shade = colour("accent")
        if "expected" in rows:
            bank = rows["expected"].iloc[0]
            headings[len(lines)] = shade = colour(bank)
            lines.append(wrap(term(bank, "prompts"), max(1.2, preset().width / 3), SMALL))
        made.append(Panel(ax, rows.assign(y=len(lines) + np.arange(len(rows)), ink=shade), shade))
        lines.extend(rows["group"].map(labels))
    _name_rows(ax, lines)
    for y, shade in headings.items():
        ax.get_yticklabels()[y].set_color(shade)
    return made


def _name_rows(ax: Axes, labels: Sequence[str]) -> None:
    """Label the rows y = 0, 1, … from the top down."""
    ax.set_yticks(range(len(labels)), labels, color=colour("ink"))
    ax.set_ylim(len(labels) - 0.4, -0.6)
