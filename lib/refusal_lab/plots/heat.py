"""Grids of shaded cells."""

from functools import partial

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.colors import LinearSegmentedColormap
from matplotlib.ticker import PercentFormatter

from refusal_lab.errors import NothingToDraw
from refusal_lab.locales import percent, t
from refusal_lab.locales.tables import named
from refusal_lab.plots.canvas import panels, row_labels
from refusal_lab.plots.public import Drawn, plot
from refusal_lab.plots.rows import bank_title, by_bank, grouped
from refusal_lab.plots.style import SMALL, colour, ink_on, narrow, preset
from refusal_lab.plots.text import distinct, width
from refusal_lab.plots.wording import failure, finding, in_numbers, left_out, most, worded
from refusal_lab.stats.rates import rates
from refusal_lab.table import has, require
from refusal_lab.table.facts import grouped_by

_MOST_CELLS, _MOST_GROUPS = 30, 60


@plot("rate low high", partial(rates, by=["model", "expected", "category"]))
def heat_map(data: pd.DataFrame, row: str = "category", across: str | None = None, ax: Axes | None = None) -> Drawn:
    """Each rate of `rl.rates(replies, by=["model", "expected", "category"])` in a cell, with its interval beneath.

    Without a `category`, the rows are whatever else the rates were grouped by. Of many, those are drawn in which a
    model most surely fails. Each bank is a block. With many models the grid is turned, and has only colours.
    """
    by = [key for key in grouped_by(data) if key not in ("model", "expected", across)]
    by = [row] if row in data or row != "category" else by
    require(data, by)
    if not has(data, "rate"):
        raise NothingToDraw(t("findings.no_rate"))
    # Few labels fall in any one cell, so the judge's own rates are drawn.
    every = data.drop(columns=["corrected_rate", "judge_low", "judge_high"], errors="ignore")
    every = grouped(every, across, apart=["expected", *by]).assign(cell=named(data, by))
    surely = np.minimum(failure(every, "low"), failure(every, "high")).where(every["rate"].notna())
    surely += failure(every) / 1e6  # The rate itself settles a tie.
    shown = most(most(every, surely, _MOST_CELLS, by="cell"), surely, _MOST_GROUPS)
    first = _grid(shown, ax)

    worst = every.loc[surely.idxmax()]
    is_counted = {"k", "n"} <= set(every) and np.isclose(worst["k"], worst["rate"] * worst["n"])
    is_counted = is_counted and worst.get("prompts", worst["n"]) == worst["n"]  # Or they are replies, not prompts.
    share = finding("cell_count" if is_counted else "cell_share", worst)
    title = finding("cell", worst, share=share)
    title = title if failure(every).max() else t("findings.cell_none")
    has_figures = bool(first.texts)
    withheld = t("plots.no_figure") * (has_figures and shown["rate"].hasnans)
    notes = withheld, left_out(shown, every, "categories", "cell"), left_out(shown, every, "failing")
    numbers = in_numbers(shown.assign(group=named(shown, ["group", "cell"])), "rate", surely[shown.index])
    subtitle = t("findings.heat_key" if has_figures else "findings.heat_colours")
    return first, data, worded(shown, title, subtitle, numbers, *notes, intervals=has_figures)


def _grid(data: pd.DataFrame, ax: Axes | None) -> Axes:
    """Draw the cells. Columns that do not fit start another block."""
    row, across = "cell", "group"
    crowded = data[across].nunique() > (6 if narrow() else 14)
    if crowded:
        row, across = across, row
    fit = int(preset().width * (3.4 if crowded else 0.95))
    blocks = [
        (rows, list(names))
        for _, rows in by_bank(data)
        for names in np.array_split(rows[across].unique().tolist(), -(-rows[across].nunique() // fit))
    ]
    fit = max(len(names) for _, names in blocks)
    room, names = (1.5, 1) if crowded else (preset().width * 0.68 / fit - 0.03, 4), data[across].unique()
    heads = dict(zip(names, distinct(names, *room), strict=True))
    head = max(width(text, SMALL) if crowded else 0.17 * (text.count("\n") + 1) for text in heads.values())
    labels = [row_labels(rows[row].unique(), 0.26)[0] for rows, _ in blocks]
    cell = max(0 if crowded else 0.37, 0.17 * max(label.count("\n") + 1 for block in labels for label in block))
    sizes = [len(block) for block in labels]
    axes = panels(len(blocks), 0.45 + head + cell * float(np.mean(sizes)), columns=1, ax=ax, ratios=sizes)
    cramped = ax and sum(panel.bbox.height for panel in axes) / ax.figure.dpi < 0.3 * sum(sizes)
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


def _shade(ax: Axes, values: np.ndarray, shade: str) -> None:
    scale = LinearSegmentedColormap.from_list("", ["#F4F5F7", shade])
    ax.pcolormesh(np.ma.masked_invalid(values), vmin=0, vmax=1, cmap=scale, edgecolors="white", linewidth=1)
    ax.set_ylim(len(values), 0)
    ax.spines[:].set_visible(False)


def _write(ax: Axes, values: np.ndarray, large: np.ndarray, small: np.ndarray) -> None:
    for (i, j), value in np.ndenumerate(values):
        ink = ink_on(ax.collections[0].to_rgba(np.nan_to_num(value))[:3])
        lines = [(large[i, j], 0.31, SMALL + 1), (small[i, j], 0.73, SMALL)]
        for text, down, size in lines[: 1 if "nan" in str(small[i, j]) else 2]:  # A withheld rate has its range.
            ax.text(j + 0.5, i + down, str(text), size=size, color=ink, ha="center", va="center", in_layout=False)


def _name(ax: Axes, rows: list[str], columns: list[str], rotation: int = 0) -> None:
    ax.tick_params(length=0, labeltop=True, labelbottom=False, labelcolor=colour("ink"))
    ax.set_yticks(np.arange(len(rows)) + 0.5, rows)
    ax.set_xticks(np.arange(len(columns)) + 0.5, columns, size=SMALL, rotation=rotation)
