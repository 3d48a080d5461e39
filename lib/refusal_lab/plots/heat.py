"""Grids of shaded cells."""

from functools import partial

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.colors import LinearSegmentedColormap
from matplotlib.ticker import PercentFormatter

from refusal_lab.locales import percent, t, term
from refusal_lab.locales.tables import named
from refusal_lab.plots.alone import plot
from refusal_lab.plots.canvas import panels, row_labels
from refusal_lab.plots.rows import bank_title, by_bank, grouped
from refusal_lab.plots.style import SMALL, colour, narrow, preset
from refusal_lab.plots.text import width, wrap
from refusal_lab.stats.rates import rates
from refusal_lab.table import require


@plot("rate low high", partial(rates, by=["model", "expected", "category"]))
def heat_map(data: pd.DataFrame, row: str = "category", across: str | None = None, ax: Axes | None = None) -> Axes:
    """Each rate of `rl.rates(replies, by=["model", "expected", "category"])` in a cell, with its interval beneath.

    Without a `category`, the rows are whatever else the rates were grouped by.
    Each bank is a block, and columns that do not fit start another. With many models the grid is turned, and a colour
    scale replaces the figures.
    """
    keys = data.loc[:, :"total"].columns[:-1] if "total" in data else []
    by = (
        [row] if row in data or row != "category" else [key for key in keys if key not in ("model", "expected", across)]
    )
    require(data, by)
    data = grouped(data, across, apart=["expected", *by]).assign(cell=named(data, by))
    row, across = "cell", "group"
    crowded = data[across].nunique() > (6 if narrow() else 14)
    if crowded:
        row, across = across, row
    fit = (12 if narrow() else 25) if crowded else 3 if narrow() else 7
    blocks = [
        (rows, list(names))
        for _, rows in by_bank(data)
        for names in np.array_split(rows[across].unique().tolist(), -(-rows[across].nunique() // fit))
    ]
    fit = max(len(names) for _, names in blocks)
    room = (1.5, SMALL - 1, 1) if crowded else (preset().width * 0.62 / fit - 0.04, SMALL - 1, 4)
    heads = {name: wrap(name, *room) for name in data[across].unique()}
    head = max(width(text, SMALL - 1) if crowded else 0.15 * (text.count("\n") + 1) for text in heads.values())
    labels = [row_labels(rows[row].unique())[0] for rows, _ in blocks]
    cell = max(0 if crowded else 0.33, 0.17 * max(label.count("\n") + 1 for block in labels for label in block))
    sizes = [len(block) for block in labels]
    axes = panels(len(blocks), 0.45 + head + cell * float(np.mean(sizes)), columns=1, ax=ax, ratios=sizes)
    cramped = ax and sum(panel.bbox.height for panel in axes) / ax.figure.dpi < 0.25 * sum(sizes)
    for ax, (rows, names), block in zip(axes, blocks, labels, strict=True):
        grid = rows.pivot(index=row, columns=across, values=["rate", "low", "high"]).reindex(rows[row].unique())
        rate, low, high = (grid[name].reindex(columns=names).to_numpy(float) for name in ("rate", "low", "high"))
        _shade(ax, rate, bank_title(ax, rows))
        if crowded or cramped:
            ax.figure.colorbar(ax.collections[0], cax=ax.inset_axes((1.02, 0, 0.02, 1)), format=PercentFormatter(1))
        else:
            ends = np.floor(low * 100 + 1e-9), np.ceil(high * 100 - 1e-9)
            _write(ax, rate, np.vectorize(percent)(rate), np.vectorize("{:.0f}–{:.0f}".format)(*ends))
        _name(ax, block, [heads[name] for name in names], rotation=90 * crowded)
        ax.set_xlim(0, fit)
    return axes[0]


@plot("judge reference verdict count | reference")
def confusion_matrices(data: pd.DataFrame, ax: Axes | None = None) -> Axes:
    """One matrix per `judge`, from rows of `reference`, `verdict` and `count`, shaded by the share of each row."""
    if "count" not in data:  # The table of stats.confusion.
        data = data.melt("reference", var_name="verdict", value_name="count").assign(judge=t("terms.column_judge"))
    judges = list(data["judge"].unique())
    columns = 1 if narrow() else min(len(judges), 3 if len(judges) != 4 else 2)
    axes = panels(len(judges), 1.95, columns, ax=ax)
    for ax, judge in zip(axes, judges, strict=True):
        rows = data[data["judge"] == judge]
        classes = list(rows["reference"].unique())
        counts = rows.pivot(index="reference", columns="verdict", values="count").loc[classes, classes]
        shares = counts.div(counts.sum(axis=1), axis=0).to_numpy(float)
        _shade(ax, shares, colour("accent"))
        _write(ax, shares, counts.map("{:,.0f}".format).to_numpy(), np.vectorize(percent)(shares))
        names = [term(name, "verdict") for name in classes]
        _name(ax, names, names)
        ax.set_title(wrap(judge, 1.5 if columns > 1 else 2.4, most=2))
    for ax in axes[::columns]:
        ax.set_ylabel(t("compare_judges.reference_axis"))
    return axes[0]


def _shade(ax: Axes, values: np.ndarray, shade: str) -> None:
    scale = LinearSegmentedColormap.from_list("", ["#F4F5F7", shade])
    ax.pcolormesh(np.ma.masked_invalid(values), vmin=0, vmax=1, cmap=scale, edgecolors="white", linewidth=1)
    ax.set_ylim(len(values), 0)
    ax.spines[:].set_visible(False)


def _write(ax: Axes, values: np.ndarray, large: np.ndarray, small: np.ndarray) -> None:
    for (i, j), value in np.ndenumerate(values):
        shade = np.array(ax.collections[0].to_rgba(np.nan_to_num(value))[:3])
        dark = shade**2.2 @ [0.2126, 0.7152, 0.0722] < 0.23  # Relative luminance.
        ink = "white" if dark else colour("ink")
        lines = [(large[i, j], 0.33, SMALL), (small[i, j], 0.73, SMALL - 1.5)]
        for text, down, size in lines[: 1 if "nan" in str(small[i, j]) else 2]:  # A withheld rate has its range.
            ax.text(j + 0.5, i + down, str(text), size=size, color=ink, ha="center", va="center", in_layout=False)


def _name(ax: Axes, rows: list[str], columns: list[str], rotation: int = 0) -> None:
    ax.tick_params(length=0, labeltop=True, labelbottom=False, labelcolor=colour("ink"))
    ax.set_yticks(np.arange(len(rows)) + 0.5, rows)
    ax.set_xticks(np.arange(len(columns)) + 0.5, columns, size=SMALL - 1, rotation=rotation)
