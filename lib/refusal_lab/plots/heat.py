"""Grids of shaded cells."""

from functools import partial
from itertools import product
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.colors import LinearSegmentedColormap
from matplotlib.ticker import PercentFormatter

from refusal_lab.errors import NothingToDraw
from refusal_lab.locales import percent, t
from refusal_lab.locales.tables import named
from refusal_lab.plots.canvas import panels
from refusal_lab.plots.public import Drawn, plot
from refusal_lab.plots.rows import bank_title, by_bank, grouped, row_labels, whole_points
from refusal_lab.plots.style import SMALL, colour, ink_on, narrow, preset
from refusal_lab.plots.text import distinct, most_lines, width
from refusal_lab.plots.wording import failure, finding, in_numbers, left_out, most, said_if, worded
from refusal_lab.stats.rates import rates
from refusal_lab.table import has, require
from refusal_lab.table.facts import grouped_by

_MOST_CELLS, _MOST_GROUPS = 30, 60


@plot("rate low high", partial(rates, by=["model", "expected", "category"]))
def heat_map(data: pd.DataFrame, row: str = "category", ax: Axes | None = None) -> Drawn:
    """Each rate of `rl.rates(replies, by=["model", "expected", "category"])` in a cell, with its interval beneath.

    Without a `category`, the rows are whatever else the rates were grouped by. Of many, those are drawn in which a
    model most surely fails. Each kind is a block. With many models the grid is turned, and has only colours.
    """
    by = [key for key in grouped_by(data) if key not in ("model", "expected")]
    by = [row] if row in data or row != "category" else by
    require(data, by)
    if not has(data, "rate"):
        raise NothingToDraw(t("findings.no_rate"))
    # Few labels fall in any one cell, so the judge's own rates are drawn.
    every = data.drop(columns=["corrected_rate", "judge_low", "judge_high"], errors="ignore")
    every = grouped(every, apart=["expected", *by]).assign(cell=named(data, by))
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
    withheld = said_if(has_figures and shown["rate"].hasnans, "plots.no_figure")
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
        for rows in by_bank(data)
        for names in np.array_split(rows[across].unique().tolist(), -(-rows[across].nunique() // fit))
    ]
    fit = max(len(names) for _, names in blocks)
    room, names = (1.5, 1) if crowded else (preset().width * 0.68 / fit - 0.03, 4), data[across].unique()
    heads = dict(zip(names, distinct(names, *room), strict=True))
    head = width("\n".join(heads.values()), SMALL) if crowded else 0.17 * most_lines(heads.values())
    labels = [row_labels(rows[row].unique(), 0.26) for rows, _ in blocks]
    cell = max(0 if crowded else 0.37, 0.17 * max(map(most_lines, labels)))
    sizes = [len(block) for block in labels]
    axes = panels(len(blocks), 0.45 + head + cell * float(np.mean(sizes)), columns=1, ax=ax, ratios=sizes)
    cramped = ax and sum(panel.bbox.height for panel in axes) / ax.figure.dpi < 0.3 * sum(sizes)
    for ax, (rows, names), block in zip(axes, blocks, labels, strict=True):
        cells = rows.set_index([row, across]).reindex(product(rows[row].unique(), names))
        scale = LinearSegmentedColormap.from_list("", ["#F4F5F7", bank_title(ax, rows)])
        shares = cells["rate"].to_numpy(float).reshape(-1, len(names))
        mesh = ax.pcolormesh(shares, vmin=0, vmax=1, cmap=scale, edgecolors="white", linewidth=1)
        if crowded or cramped:
            ax.figure.colorbar(mesh, cax=ax.inset_axes((1.02, 0, 0.02, 1)), format=PercentFormatter(1))
        else:
            for (down, along), found in zip(np.ndindex(shares.shape), cells.itertuples(), strict=True):
                _write(ax, along, down, found, ink_on(scale(np.nan_to_num(found.rate))[:3]))
        ax.set(xlim=(0, fit), ylim=(len(block), 0), frame_on=False)
        ax.tick_params(length=0, labeltop=True, labelbottom=False, labelcolor=colour("ink"))
        ax.set_yticks(np.arange(len(block)) + 0.5, block)
        ax.set_xticks(np.arange(len(names)) + 0.5, [heads[name] for name in names], rotation=90 if crowded else 0)
    return axes[0]


def _write(ax: Axes, x: int, y: int, cell: Any, ink: str) -> None:
    """A cell's rate over its interval. A withheld rate still has its range."""
    style: dict[str, Any] = {"color": ink, "ha": "center", "va": "center", "in_layout": False}
    ax.text(x + 0.5, y + 0.31, percent(cell.rate), size=SMALL + 1, **style)
    if pd.notna(cell.low):
        ax.text(x + 0.5, y + 0.73, "{:.0f}–{:.0f}".format(*whole_points(cell)), size=SMALL, **style)
