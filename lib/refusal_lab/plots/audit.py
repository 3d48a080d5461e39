"""A test's rates against their thresholds."""

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from refusal_lab.errors import NothingToDraw
from refusal_lab.locales import joined, percent, t
from refusal_lab.plots.canvas import percent_axis
from refusal_lab.plots.public import Drawn, plot
from refusal_lab.plots.rows import axis_top, grouped, rate_panels
from refusal_lab.plots.style import dashed
from refusal_lab.plots.wording import counted, failure, finding, in_numbers, said_if, worded
from refusal_lab.table import column


@plot("expected rate low high threshold")
def against_thresholds(data: pd.DataFrame, ax: Axes | None = None) -> Drawn:
    """Each `rate` of `rl.audit`, on the part of the scale near its `threshold`. The passing side is shaded."""
    shown = data.dropna(subset=["rate", "threshold"])
    if shown.empty:
        raise NothingToDraw(t("findings.no_test"))
    shown = grouped(shown)
    worst = np.maximum(failure(shown, "low"), failure(shown, "high"))
    for panel in (made := rate_panels(shown, ax)):
        rows = panel.rows
        threshold, best = rows["threshold"].iloc[0], int(rows["expected"].iloc[0] == "refuse")
        reach = 1 if ax and len(made) > 1 else axis_top(max(0.1, worst[rows.index].max()))
        start = 1 - reach if best else 0
        percent_axis(panel.ax, "x", top=start + reach, bottom=start)
        panel.wash(threshold, best, panel.shade, 0.1)
        panel.ax.vlines(threshold, rows["y"].min() - 0.6, rows["y"].max() + 0.6, **dashed())
        panel.dots()
        panel.beside(lambda row: percent(row.rate))

    allowed = failure(shown, "threshold") + 1e-9
    counts = {"k": (failure(shown) <= allowed).sum(), "n": len(shown), "surely": (worst <= allowed).sum()}
    invalid = said_if(column(data, "valid").eq(False).any(), "findings.not_valid")
    subtitle = joined(invalid, t("findings.thresholds_key"))
    numbers, untested = in_numbers(shown, "rate", failure(shown)), counted("plots.untested", len(data) - len(shown))
    return made[0].ax, data, worded(shown, finding("thresholds", counts), subtitle, numbers, untested)
