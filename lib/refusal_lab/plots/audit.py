"""A test's rates against their thresholds."""

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from refusal_lab.errors import NothingToDraw
from refusal_lab.locales import joined, percent, t
from refusal_lab.plots.public import Drawn, plot
from refusal_lab.plots.rows import axis_top, bank_panels, grouped, values_beside, whiskers
from refusal_lab.plots.style import colour
from refusal_lab.plots.wording import failure, finding, in_numbers, worded
from refusal_lab.table import column


@plot("expected rate low high threshold")
def against_thresholds(data: pd.DataFrame, row: str | None = None, ax: Axes | None = None) -> Drawn:
    """Each `rate` of `rl.audit`, on the part of the scale near its bank's `threshold`. The passing side is shaded."""
    shown = data.dropna(subset=["rate", "threshold"])
    if shown.empty:
        raise NothingToDraw(t("findings.no_test"))
    shown = grouped(shown, row)
    shared = bool(ax) and shown["expected"].nunique() > 1
    for panel, rows, y, shade in (made := bank_panels(shown, ax)):
        threshold, refuse = rows["threshold"].iloc[0], rows["expected"].iloc[0] == "refuse"
        reach = 1 if shared else axis_top(max(0.1, (1 - rows["low"] if refuse else rows["high"]).max()))
        start = 1 - reach if refuse else 0
        panel.set_xlim(start - 0.03 * reach, start + 1.03 * reach)
        panel.set_xticks([start, start + reach / 2, start + reach])
        panel.barh(y.mean(), refuse - threshold, np.ptp(y) + 1.2, threshold, color=shade, alpha=0.1)
        panel.plot([threshold] * 2, [y.min() - 0.6, y.max() + 0.6], color=colour("ink"), lw=0.8, ls=(0, (3, 2)))
        whiskers(panel, rows, y, shade)
        values_beside(panel, y, [percent(rate) for rate in rows["rate"]], shade)

    allowed = failure(shown, "threshold") + 1e-9
    clears = np.maximum(failure(shown, "low"), failure(shown, "high")) <= allowed
    title = finding("thresholds", {"k": (failure(shown) <= allowed).sum(), "n": len(shown), "surely": clears.sum()})
    subtitle = joined(
        t("findings.not_valid") * bool(column(data, "valid").eq(False).any()), t("findings.thresholds_key")
    )
    untested = t("plots.untested", n=len(data) - len(shown)) if len(shown) < len(data) else ""
    return made[0][0], data, worded(shown, title, subtitle, in_numbers(shown, "rate", failure(shown)), untested)
