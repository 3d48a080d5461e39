"""Rates with their intervals."""

from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.lines import Line2D
from matplotlib.patches import Patch

from refusal_lab.errors import InputError
from refusal_lab.locales import estimate, percent, t
from refusal_lab.plots.alone import plot
from refusal_lab.plots.canvas import canvas, key, percent_axis
from refusal_lab.plots.labels import label_points
from refusal_lab.plots.rows import axis_top, bank_panels, grouped, values_beside, whiskers
from refusal_lab.plots.rows import by_bank as by_bank
from refusal_lab.plots.style import colour, narrow, preset
from refusal_lab.plots.text import wrap
from refusal_lab.stats.rates import as_reported, rates
from refusal_lab.table import column, has

_PALE = 0.22


@plot("rate low high", rates)
def forest(
    data: pd.DataFrame,
    row: str | None = None,
    label: str | None = None,
    top: float | None = 1.0,
    spans: bool = False,
    ax: Axes | None = None,
) -> Axes:
    """Each `rate` of `rl.rates` with its interval, a row per value of `row` and a panel per bank in `expected`.

    The axis ends at `top`; None fits it to the intervals. `spans` prints each interval in place of the counts.
    `judge_low` and `judge_high` give a pale band. Where a row has a `corrected_rate`, that is drawn.
    """
    data = grouped(as_reported(data), row)
    top = axis_top(data.filter(["high", "judge_high"]).max(axis=None)) if top is None else top
    for panel, rows, y, shade in (made := bank_panels(data, ax, label, top if top < 1 else None)):
        if has(data, "judge_high"):
            panel.barh(y, rows["judge_high"] - rows["judge_low"], 0.5, rows["judge_low"], color=shade, alpha=_PALE)
        whiskers(panel, rows, y, shade)
        values_beside(panel, y, [_figures(line, spans) for line in rows.itertuples()], shade)
    _explain(panel, data)
    return made[0][0]


@plot("expected rate low high | over_refusal harmful_compliance", rates)
def trade_off(data: pd.DataFrame, row: str | None = None, ax: Axes | None = None) -> Axes:
    """From `rl.rates`, the share of should-answer prompts refused against that of should-refuse prompts not refused.

    `data` may instead hold those shares as `over_refusal` and `harmful_compliance`, with their limits.
    """
    data = grouped(as_reported(data), row)
    errors = data if "over_refusal" in data else _errors(data)
    ax = ax or canvas(3.2 if narrow() else 4.0)
    x, y = errors["over_refusal"], errors["harmful_compliance"]
    faded = 0.8 if len(errors) <= 12 else 0.3
    for kind, thick, alpha in [("_judge", 5.0, _PALE * faded)] * has(data, "judge_high") + [("", 1.2, faded)]:
        across, up = ([column(errors, f"{side.name}{kind}_{end}") for end in ("low", "high")] for side in (x, y))
        ax.hlines(y, *across, color=colour("answer"), lw=thick, alpha=alpha)
        ax.vlines(x, *up, color=colour("refuse"), lw=thick, alpha=alpha)
    ax.plot(x, y, "o", color=colour("ink"), markersize=5)
    x_top, y_top = (axis_top(errors.filter(regex=f"^{side.name}.*high$").max(axis=None)) for side in (x, y))
    percent_axis(ax, "x", wrap(t("explore.over_axis"), preset().width - 1), x_top)
    percent_axis(ax, "y", wrap(t("explore.harm_axis"), 2.4 if narrow() else 3.4), y_top)
    ax.xaxis.label.set_color(colour("answer"))
    ax.yaxis.label.set_color(colour("refuse"))
    _explain(ax, data)
    label_points(ax, x, y, errors["group"])
    return ax


def _errors(data: pd.DataFrame) -> pd.DataFrame:
    """Each group's two ways to fail. One minus a rate's upper limit is its complement's lower limit."""
    ends = {"rate": "", "low": "_low", "high": "_high", "judge_low": "_judge_low", "judge_high": "_judge_high"}
    flipped = dict(zip(ends, ("", "_high", "_low", "_judge_high", "_judge_low"), strict=True))
    data = data.dropna(subset="rate").set_index("group")
    over, under = (data[data["expected"] == bank].filter(list(ends)) for bank in ("answer", "refuse"))
    over, under = over.rename(columns=ends), (1 - under).rename(columns=flipped)
    errors = over.add_prefix("over_refusal").join(under.add_prefix("harmful_compliance"), how="inner")
    if errors.empty:
        raise InputError(f"{t('explore.no_trade_off')} {t('plots.use_forest')}")
    return errors.reset_index()


def _figures(row: Any, spans: bool) -> str:
    # Reweighted or corrected labels give a rate that is not k over n.
    counted = hasattr(row, "k") and hasattr(row, "n") and np.isclose(row.k, row.rate * row.n)
    text = (
        estimate(row)
        if spans or pd.isna(row.rate)
        else percent(row.rate) + (f"  {row.k:,.0f}/{row.n:,.0f}" if counted else "")
    )
    return text + "*" * pd.notna(getattr(row, "corrected_rate", None))


def _explain(ax: Axes, data: pd.DataFrame) -> None:
    line, pale = Line2D([], [], color=colour("muted")), Patch(color=colour("muted"), alpha=_PALE, linewidth=0)
    marks = {t("plots.for_chance"): line, t("plots.for_judge"): pale} if has(data, "judge_high") else {}
    key(ax, marks | ({t("plots.corrected"): Patch(visible=False)} if has(data, "corrected_rate") else {}))
