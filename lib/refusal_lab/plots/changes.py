"""What changed between versions, and over time."""

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from refusal_lab.errors import NothingToDraw
from refusal_lab.locales import joined, listed, t
from refusal_lab.locales.tables import named
from refusal_lab.plots.canvas import around_zero, panels, percent_axis
from refusal_lab.plots.labels import label_ends
from refusal_lab.plots.public import Drawn, plot
from refusal_lab.plots.rows import axis_top, bank_title, by_bank, grouped, list_panels
from refusal_lab.plots.style import SMALL, colour, dashed, line_colours, narrow, preset
from refusal_lab.plots.text import distinct, wrap
from refusal_lab.plots.wording import finding, in_numbers, left_out, most, worded
from refusal_lab.table import column, facts, has

_MOST_CATEGORIES, _MOST_LINES, _MOST_STEPS = 20, 6, 36


@plot("newly_refused newly_answered | prompt_id before after")
def moves(data: pd.DataFrame, ax: Axes | None = None) -> Drawn:
    """From `stats.changed_prompts`, each category's prompts `newly_refused` to the right and `newly_answered` left."""
    counts = _by_category(data) if "prompt_id" in data else data
    every = grouped(counts, "category" if has(counts, "category") else None)
    every = every.assign(moved=every["newly_refused"] + every["newly_answered"])
    every = every.sort_values("moved", ascending=False, kind="stable", ignore_index=True)
    shown = most(every, every["moved"], _MOST_CATEGORIES)
    reach = 1.2 * shown[["newly_refused", "newly_answered"]].max(axis=None)
    for panel, rows, shade in (made := list_panels(shown, ax, is_stacked=True)):
        for side, sign, fill in (("newly_refused", 1, shade), ("newly_answered", -1, colour("faint"))):
            bars = panel.barh(rows["y"], sign * rows[side], 0.65, color=fill)
            panel.bar_label(bars, [f"{count:,}" if count else "" for count in rows[side]], padding=3, size=SMALL)
        around_zero(panel, reach, wrap(t("terms.moves_axis"), preset().width * 0.6), lambda count: f"{abs(count):,.0f}")
        panel.locator_params("x", integer=True)

    title = finding("changed_most" if has(counts, "category") else "changed", every.iloc[0], total=every["moved"].sum())
    subtitle = finding("changed_key", data.iloc[0]) if "earlier" in data else ""
    size, rest = t("plots.prompts_changed", n=shown["moved"].sum()), left_out(shown, every, "changed")
    words = worded(shown, title, subtitle, in_numbers(shown, "changed"), rest, n=size, intervals=False)
    return made[0].ax, counts, words


@plot("step place differs break rate low high")
def trend(data: pd.DataFrame, ax: Axes | None = None) -> Drawn:
    """From `stats.trend`, each group's `rate` by `step`. A step that `differs` is bold, and a `break` is dashed."""
    every = grouped(data, apart=["expected", "place"])
    if every["place"].nunique() < 2 or not has(every, "rate"):
        raise NothingToDraw(t("findings.no_trend"))
    recent = most(every, every["place"], _MOST_STEPS, by="place")
    shown = most(recent, recent["place"].where(recent["differs"]), _MOST_LINES)
    banks, steps, names = by_bank(shown), shown.groupby("place")["step"].first(), shown["group"].unique()
    axes = panels(len(banks), 2.1, columns=1, ax=ax)
    for panel, rows in zip(axes, banks, strict=True):
        inks = line_colours(names, bank_title(panel, rows))
        for name, line in rows.sort_values("place").groupby("group"):
            _steps(panel, line, inks[name])
        for place in rows.loc[rows["break"], "place"].unique():
            panel.axvline(place - 0.5, **dashed())
        if len(names) > 1:
            last = rows.dropna(subset="rate").sort_values("place").groupby("group").tail(1)
            label_ends(panel, steps.index[-1], last["rate"], last["group"], last["group"].map(inks).tolist())
        ticks = steps.iloc[:: -(-len(steps) // (3 if narrow() else 7))]
        panel.set_xticks(ticks.index, distinct(ticks, preset().width * 0.62 / len(ticks)))
        percent_axis(panel, "y", top=axis_top(rows["high"].max()))

    notes = left_out(recent, every, "recent", "place"), left_out(shown, recent, "stepping")
    numbers = in_numbers(shown.assign(group=named(shown, ["group", "step"])), "rate", shown["place"])
    drawn = shown.drop(columns="corrected_rate", errors="ignore")
    return axes[0], data, worded(drawn, _latest_change(shown), _trend_key(shown), numbers, *notes)


def _by_category(changed: pd.DataFrame) -> pd.DataFrame:
    directions = {
        "newly_refused": changed["after"] > changed["before"],
        "newly_answered": changed["after"] < changed["before"],
    }
    keys = [column(changed, "expected"), column(changed, "category")]
    counts = pd.DataFrame(directions).groupby(keys, dropna=False).sum().reset_index()
    return facts.carried(counts.dropna(axis="columns", how="all"), changed)


def _steps(ax: Axes, line: pd.DataFrame, ink: str) -> None:
    x, y = line["place"].to_numpy(), line["rate"].to_numpy()
    ax.vlines(x, line["low"], line["high"], color=ink, linewidth=4, alpha=0.25)
    ax.plot(x, y, "o-", color=ink, linewidth=0.8, markersize=4, markerfacecolor="white")
    for at in np.flatnonzero(line["differs"]):
        ax.plot(x[max(at - 1, 0) : at + 1], y[max(at - 1, 0) : at + 1], "o-", color=ink, lw=2.6, markevery=[-1])


def _latest_change(rows: pd.DataFrame) -> str:
    """The latest change that is more than chance, since that is the one which someone can still act on."""
    real = rows[rows["differs"]]
    lacking = rows[rows["rate"].isna() & rows["place"].eq(rows["place"].max())]
    if real.empty:
        return t("findings.trend_none") if lacking.empty else finding("trend_unknown", lacking.iloc[0])
    latest = real.loc[real["place"].idxmax()]
    if "previous" not in rows:
        return finding("trend_plain", latest)
    return finding("trend_across" if latest["group"] == t("terms.all") else "trend", latest)


def _trend_key(rows: pd.DataFrame) -> str:
    breaks = rows[rows["break"] & column(rows, "changed").notna()].drop_duplicates("step").tail(3)
    said = [
        t("findings.trend_break", step=row.step, changed=listed(row.changed.split("|"))) for row in breaks.itertuples()
    ]
    return joined(t("findings.trend_key"), *said)
