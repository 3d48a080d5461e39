"""Judges beside one another, and beside the reference labels."""

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from refusal_lab.locales import percent, t
from refusal_lab.plots.alone import plot
from refusal_lab.plots.canvas import canvas, name_rows, row_labels
from refusal_lab.plots.rows import bank_panels, grouped, values_beside, whiskers
from refusal_lab.plots.style import colour


@plot("judge rate low high")
def judge_rates(data: pd.DataFrame, band: bool = True, ax: Axes | None = None) -> Axes:
    """The `rate` under each `judge`. The row marked `is_reference` is dark, with its interval as a `band`."""
    made = bank_panels(grouped(data.assign(is_reference=data.get("is_reference", False)), "judge"), ax)
    for ax, rows, y, shade in made:
        reference = rows["is_reference"].to_numpy()
        for row in rows[reference & band].itertuples():
            ax.barh(y.mean(), row.high - row.low, np.ptp(y) + 1.2, row.low, color=colour("faint"), alpha=0.45)
        for chosen, ink in ((reference, colour("ink")), (~reference, shade)):
            whiskers(ax, rows[chosen], y[chosen], ink)
            values_beside(ax, y[chosen], [percent(rate) for rate in rows.loc[chosen, "rate"]], ink)
    return made[0][0]


@plot("judge kappa kappa_low kappa_high")
def kappas(data: pd.DataFrame, ax: Axes | None = None) -> Axes:
    """Each `judge`'s `kappa` with its interval. Rows marked `is_reference`, rater against rater, are dark."""
    labels, height = row_labels(data["judge"])
    ax = ax or canvas(height)
    rows = data.rename(columns={"kappa": "rate", "kappa_low": "low", "kappa_high": "high"})
    y, raters = np.arange(len(data)), np.full(len(data), data.get("is_reference", False))
    for chosen, ink in ((raters, colour("ink")), (~raters, colour("accent"))):
        whiskers(ax, rows[chosen], y[chosen], ink)
        values_beside(ax, y[chosen], [f"{kappa:.3f}" for kappa in rows.loc[chosen, "rate"]], ink)
    for ceiling in rows.loc[raters, "rate"].nlargest(1):
        ax.axvline(ceiling, color=colour("muted"), linewidth=0.8, linestyle=(0, (4, 2)))
    name_rows(ax, labels)
    ax.set(xlim=(min(0, rows["low"].min()) - 0.03, 1.03), xlabel=t("compare_judges.kappa_axis"))
    ax.locator_params("x", nbins=5)
    ax.xaxis.grid(True)
    return ax
