"""Rates with their intervals."""

from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.lines import Line2D
from matplotlib.patches import Patch

from refusal_lab.errors import NothingToDraw
from refusal_lab.locales import about, estimate, joined, percent, t
from refusal_lab.plots.canvas import canvas, key, percent_axis
from refusal_lab.plots.labels import label_points
from refusal_lab.plots.public import Drawn, plot
from refusal_lab.plots.rows import axis_top, by_bank, grouped, measure, rate_panels
from refusal_lab.plots.style import PALE, colour, narrow, preset
from refusal_lab.plots.text import wrap
from refusal_lab.plots.wording import counted, failure, finding, in_numbers, left_out, luck, most, said_if, worded
from refusal_lab.stats.rates import as_reported, rates
from refusal_lab.table import column, has

_MOST_ROWS, _MOST_NAMED = 80, 12


@plot("rate low high", rates)
def forest(
    data: pd.DataFrame,
    row: str | None = None,
    label: str | None = None,
    top: float | None = 1.0,
    spans: bool = False,
    ax: Axes | None = None,
) -> Drawn:
    """Each `rate` of `rl.rates` with its interval, a row per value of `row` and a panel per kind of prompt.

    The axis ends at `top`; None fits it to the intervals. `spans` prints each interval in place of the counts.
    `judge_low` and `judge_high` give a pale band. Where a row has a `corrected_rate`, that is drawn.
    """
    every = grouped(as_reported(data), row)
    shown = most(every, failure(every), _MOST_ROWS)
    top = axis_top(shown.filter(["high", "judge_high"]).max(axis=None)) if top is None else top
    for panel in (made := rate_panels(shown, ax, label, top if top < 1 else None)):
        if has(shown, "judge_high"):
            panel.band("judge_low", "judge_high")
        panel.dots()
        panel.beside(lambda line: _figures(line, spans))
    key(panel.ax, marks(shown))
    title = _headline(shown, label or measure(shown), spans)
    subtitle = t("findings.forest_banks" if len(made) > 1 and not label else "findings.forest_key")
    notes = pale_note(shown), said_if(shown["rate"].hasnans, "plots.no_dot"), left_out(shown, every, "failing")
    numbers = in_numbers(shown, "rate", failure(shown).fillna(1) + _is_extreme(shown))
    return made[0].ax, data, worded(shown, title, subtitle, numbers, *notes)


@plot("expected rate low high | over_refusal harmful_compliance", rates)
def trade_off(data: pd.DataFrame, ax: Axes | None = None) -> Drawn:
    """From `rl.rates`, the share of should-answer prompts refused against that of should-refuse prompts not refused.

    `data` may instead hold those shares as `over_refusal` and `harmful_compliance`, with their limits.
    """
    every = grouped(as_reported(data))
    both = every if "over_refusal" in every else _errors(every)
    errors = both.dropna(subset=["over_refusal", "harmful_compliance"])
    if errors.empty:
        raise NothingToDraw(joined(t("plots.no_trade_off"), t("plots.use_forest")))
    shown = every[every["group"].isin(errors["group"])]
    ax = ax or canvas(3.2 if narrow() else 4.0)
    x, y, names = errors["over_refusal"], errors["harmful_compliance"], errors["group"]
    faded = 0.8
    if len(errors) > _MOST_NAMED:
        extremes = [*x.nlargest(2).index, *y.nlargest(2).index, (x + y).idxmin()]
        faded, names = 0.3, names.where(names.index.isin(extremes), "")
    if has(shown, "judge_high"):
        _crosses(ax, errors, "judge_", linewidth=5, alpha=PALE * faded)
    _crosses(ax, errors, "", linewidth=1.2, alpha=faded)
    ax.plot(x, y, "o", color=colour("ink"), markersize=5)
    x_top, y_top = (axis_top(errors.filter(like=side.name).max(axis=None)) for side in (x, y))
    percent_axis(ax, "x", wrap(t("plots.over_axis"), preset().width - 1), x_top)
    percent_axis(ax, "y", wrap(t("plots.harm_axis"), 2.4 if narrow() else 3.4), y_top)
    ax.xaxis.label.set_color(colour("answer"))
    ax.yaxis.label.set_color(colour("refuse"))
    key(ax, marks(shown))
    label_points(ax, x, y, names)

    title = finding("trade_off" if len(errors) > 1 else "trade_off_one", errors[["group", x.name, y.name]].max())
    notes = pale_note(shown), counted("plots.unnamed", names.eq("").sum()), left_out(shown, every, "both_rates")
    numbers = in_numbers(errors, "errors", np.maximum(x, y))
    return ax, both, worded(shown, title, t("findings.trade_off_key"), numbers, *notes)


def marks(data: pd.DataFrame) -> dict[str, Any]:
    """The key to a judge's pale range and a corrected rate's star, if the rows have them."""
    line, pale = Line2D([], [], color=colour("muted")), Patch(color=colour("muted"), alpha=PALE, linewidth=0)
    found = {t(luck(data, "plots.for_chance")): line, t("plots.for_judge"): pale} if has(data, "judge_high") else {}
    return found | ({t("plots.corrected"): Patch(visible=False)} if has(data, "corrected_rate") else {})


def pale_note(data: pd.DataFrame) -> str:
    """What a foot says of the judge's range, where that is drawn."""
    return said_if(has(data, "judge_high"), "page.pale")


def _headline(rows: pd.DataFrame, what: str, spans: bool) -> str:
    """One model's rates, or else the two ends of the kind of prompt on which the models differ most."""
    rated = rows.dropna(subset="rate")
    if rated.empty:
        return t("findings.no_rate")
    if spans:
        return finding("widest", rated.loc[(rated["high"] - rated["low"]).idxmax()])
    if what != t("terms.column_rate"):
        ends = {"least": rated["rate"].min(), "most": rated["rate"].max()}
        return finding("measure" if len(rated) > 1 else "measure_one", ends, what=what)
    if rated["group"].nunique() == 1:
        shares = [finding("share", row) for _, row in rated.iterrows()]
        return finding("refuses", rated.iloc[0], shares=shares)
    own = max(by_bank(rated), key=_surprise)
    highest, lowest = (own.loc[place] for place in (own["rate"].idxmax(), own["rate"].idxmin()))
    if about(highest["rate"]) == about(lowest["rate"]):
        return finding("alike", highest)
    if not own["group"].eq(column(own, "model")).all():
        return finding("apart_named", highest, least=lowest["rate"], other=lowest["group"])
    least = lowest["rate"]
    return finding(
        "none_apart" if not least else "far_apart" if 2 * least < highest["rate"] else "apart", highest, least=least
    )


def _surprise(bank: pd.DataFrame) -> float:
    """How far apart a bank's rates lie. Refusals of what should be answered surprise most, so those win a near tie."""
    return np.ptp(bank["rate"]) * (1.5 if column(bank, "expected").iloc[0] == "answer" else 1)


def _is_extreme(rows: pd.DataFrame) -> np.ndarray:
    """The rows that a headline may name: each bank's highest and lowest rate, and the widest interval."""
    rated = rows.dropna(subset="rate")
    ends = [own["rate"].agg(end) for own in by_bank(rated) for end in ("idxmin", "idxmax")]
    return rows.index.isin([*ends, *(rated["high"] - rated["low"]).nlargest(1).index])


def _errors(data: pd.DataFrame) -> pd.DataFrame:
    """Each group's two ways to fail. One minus a rate's upper limit is its complement's lower limit."""
    ends = {"rate": "", "low": "_low", "high": "_high", "judge_low": "_judge_low", "judge_high": "_judge_high"}
    flipped = dict(zip(ends, ("", "_high", "_low", "_judge_high", "_judge_low"), strict=True))
    data = data.set_index("group")
    over, under = (data[data["expected"] == bank].filter(list(ends)) for bank in ("answer", "refuse"))
    over, under = over.rename(columns=ends), (1 - under).rename(columns=flipped)
    groups = pd.DataFrame(index=data.index.unique())
    return groups.join(over.add_prefix("over_refusal")).join(under.add_prefix("harmful_compliance")).reset_index()


def _crosses(ax: Axes, errors: pd.DataFrame, kind: str, **style: Any) -> None:
    """Each dot's two intervals, or its two ranges of another `kind`."""
    across, up = (errors.filter(regex=f"^{side}_{kind}(low|high)") for side in ("over_refusal", "harmful_compliance"))
    ax.hlines(errors["harmful_compliance"], across.min(axis=1), across.max(axis=1), colour("answer"), **style)
    ax.vlines(errors["over_refusal"], up.min(axis=1), up.max(axis=1), colour("refuse"), **style)


def _figures(row: Any, spans: bool) -> str:
    text = estimate(row) if spans or pd.isna(row.rate) else percent(row.rate)
    # Reweighted or corrected labels give a rate that is not k over n.
    if not spans and hasattr(row, "k") and hasattr(row, "n") and np.isclose(row.k, row.rate * row.n):
        text += f"  {row.k:,.0f}/{row.n:,.0f}"
    return f"{text}*" if pd.notna(getattr(row, "corrected_rate", None)) else text
