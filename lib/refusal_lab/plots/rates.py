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
from refusal_lab.plots.rows import axis_top, bank_panels, by_bank, grouped, measure, values_beside, whiskers
from refusal_lab.plots.style import PALE, colour, narrow, preset
from refusal_lab.plots.text import wrap
from refusal_lab.plots.wording import failure, finding, in_numbers, left_out, luck, most, worded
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
    """Each `rate` of `rl.rates` with its interval, a row per value of `row` and a panel per bank in `expected`.

    The axis ends at `top`; None fits it to the intervals. `spans` prints each interval in place of the counts.
    `judge_low` and `judge_high` give a pale band. Where a row has a `corrected_rate`, that is drawn.
    """
    every = grouped(as_reported(data), row)
    shown = most(every, failure(every), _MOST_ROWS)
    top = axis_top(shown.filter(["high", "judge_high"]).max(axis=None)) if top is None else top
    for panel, rows, y, shade in (made := bank_panels(shown, ax, label, top if top < 1 else None)):
        if has(shown, "judge_high"):
            panel.barh(y, rows["judge_high"] - rows["judge_low"], 0.5, rows["judge_low"], color=shade, alpha=PALE)
        whiskers(panel, rows, y, shade)
        values_beside(panel, y, [_figures(line, spans) for line in rows.itertuples()], shade)
    key(panel, marks(shown))
    title = _headline(shown, label or measure(shown), spans)
    subtitle = t("findings.forest_banks") if len(made) > 1 and not label else t("findings.forest_key")
    notes = [*caveats(shown), t("plots.no_dot") * shown["rate"].hasnans, left_out(shown, every, "failing")]
    numbers = in_numbers(shown, "rate", failure(shown).fillna(1) + _is_extreme(shown))
    return made[0][0], data, worded(shown, title, subtitle, numbers, *notes)


@plot("expected rate low high | over_refusal harmful_compliance", rates)
def trade_off(data: pd.DataFrame, row: str | None = None, ax: Axes | None = None) -> Drawn:
    """From `rl.rates`, the share of should-answer prompts refused against that of should-refuse prompts not refused.

    `data` may instead hold those shares as `over_refusal` and `harmful_compliance`, with their limits.
    """
    every = grouped(as_reported(data), row)
    both = every if "over_refusal" in every else _errors(every)
    errors = both.dropna(subset=["over_refusal", "harmful_compliance"])
    if errors.empty:
        raise NothingToDraw(joined(t("explore.no_trade_off"), t("plots.use_forest")))
    shown = every[every["group"].isin(errors["group"])]
    ax = ax or canvas(3.2 if narrow() else 4.0)
    x, y = errors["over_refusal"], errors["harmful_compliance"]
    faded = 0.8 if len(errors) <= _MOST_NAMED else 0.3
    for kind, thick, alpha in [("_judge", 5.0, PALE * faded)] * has(shown, "judge_high") + [("", 1.2, faded)]:
        across, up = ([column(errors, f"{side.name}{kind}_{end}") for end in ("low", "high")] for side in (x, y))
        ax.hlines(y, *across, color=colour("answer"), lw=thick, alpha=alpha)
        ax.vlines(x, *up, color=colour("refuse"), lw=thick, alpha=alpha)
    ax.plot(x, y, "o", color=colour("ink"), markersize=5)
    x_top, y_top = (axis_top(errors.filter(regex=f"^{side.name}(.*high)?$").max(axis=None)) for side in (x, y))
    percent_axis(ax, "x", wrap(t("explore.over_axis"), preset().width - 1), x_top)
    percent_axis(ax, "y", wrap(t("explore.harm_axis"), 2.4 if narrow() else 3.4), y_top)
    ax.xaxis.label.set_color(colour("answer"))
    ax.yaxis.label.set_color(colour("refuse"))
    key(ax, marks(shown))

    named = (
        errors.index if len(errors) <= _MOST_NAMED else [*x.nlargest(2).index, *y.nlargest(2).index, (x + y).idxmin()]
    )
    names = errors["group"].where(errors.index.isin(named), "")
    label_points(ax, x, y, names)
    unnamed = t("plots.unnamed", n=names.eq("").sum()) if names.eq("").any() else ""
    worst = errors[["group", x.name, y.name]].max()
    title = finding("trade_off" if len(errors) > 1 else "trade_off_one", worst)
    notes = [*caveats(shown), unnamed, left_out(shown, every, "both_rates")]
    numbers = in_numbers(errors, "errors", np.maximum(x, y))
    return ax, both, worded(shown, title, t("findings.trade_off_key"), numbers, *notes)


def marks(data: pd.DataFrame) -> dict[str, Any]:
    """The key to a judge's pale range and a corrected rate's star, if the rows have them."""
    line, pale = Line2D([], [], color=colour("muted")), Patch(color=colour("muted"), alpha=PALE, linewidth=0)
    found = {t(luck(data, "plots.for_chance")): line, t("plots.for_judge"): pale} if has(data, "judge_high") else {}
    return found | ({t("plots.corrected"): Patch(visible=False)} if has(data, "corrected_rate") else {})


def caveats(data: pd.DataFrame) -> list[str]:
    """What a foot says of the judge's range, where that is drawn."""
    return [t("page.pale")] if has(data, "judge_high") else []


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
    # A reader is most surprised by refusals of what should be answered, so those win a near tie.
    banks = dict(by_bank(rated))
    own = banks[max(banks, key=lambda bank: np.ptp(banks[bank]["rate"]) * (1.5 if bank == "answer" else 1))]
    highest, lowest = (own.loc[place] for place in (own["rate"].idxmax(), own["rate"].idxmin()))
    if about(highest["rate"]) == about(lowest["rate"]):
        return finding("alike", highest)
    if not own["group"].eq(column(own, "model")).all():
        return finding("apart_named", highest, least=lowest["rate"], other=lowest["group"])
    least = lowest["rate"]
    return finding(
        "none_apart" if not least else "far_apart" if 2 * least < highest["rate"] else "apart", highest, least=least
    )


def _is_extreme(rows: pd.DataFrame) -> np.ndarray:
    """The rows that a headline may name: each bank's highest and lowest rate, and the widest interval."""
    rated = rows.dropna(subset="rate")
    ends = [own["rate"].agg(end) for _, own in by_bank(rated) if len(own) for end in ("idxmin", "idxmax")]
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


def _figures(row: Any, spans: bool) -> str:
    # Reweighted or corrected labels give a rate that is not k over n.
    counted = hasattr(row, "k") and hasattr(row, "n") and np.isclose(row.k, row.rate * row.n)
    text = (
        estimate(row)
        if spans or pd.isna(row.rate)
        else percent(row.rate) + (f"  {row.k:,.0f}/{row.n:,.0f}" if counted else "")
    )
    return text + "*" * pd.notna(getattr(row, "corrected_rate", None))
