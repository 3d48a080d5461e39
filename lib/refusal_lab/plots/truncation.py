"""What a token limit does to a rate."""

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from refusal_lab.analysis.varying import truncation
from refusal_lab.errors import NothingToDraw
from refusal_lab.locales import joined, listed, span, t, term
from refusal_lab.plots.canvas import panels, percent_axis
from refusal_lab.plots.labels import label_ends
from refusal_lab.plots.public import Drawn, plot
from refusal_lab.plots.rows import bank_title, by_bank, fitted_top, grouped, rate_panels
from refusal_lab.plots.style import line_colours, narrow, tight
from refusal_lab.plots.wording import counted, finding, in_numbers, left_out, most, said_if, worded
from refusal_lab.stats.cut_bounds import cut_off_bounds
from refusal_lab.table import column
from refusal_lab.table.facts import stated

_MOST_LINES, _MOST_ROWS = 6, 40
#: Few tests set a lower limit, so a title passes over what happens below it.
_USUAL_LIMIT = 64
#: A drift that is hardly one, and a share of replies left with no answer that must be told.
_SLIGHT, _SILENCED = 0.02, 0.05


@plot("limit rate low high", truncation)
def drift(data: pd.DataFrame, ax: Axes | None = None) -> Drawn:
    """Each rate of `rl.truncation` against the `limit`, with its interval, and last that of the whole replies."""
    every = _with_drift(grouped(data, apart=["expected", "limit"]))
    lines = every.groupby([every["group"], column(every, "expected")], dropna=False)
    is_drawn = lines["rate"].transform("count").gt(0) | lines["unanswered_share"].transform("max").gt(_SILENCED)
    unrated, every = lines.ngroup()[~is_drawn].nunique(), every[is_drawn]
    if every.empty:
        raise NothingToDraw(t("findings.no_rate"))
    title, subject = _headline(every)
    shown = most(every, every["harm"].where(every["group"] != subject, np.inf), _MOST_LINES)
    banks, limits, names = by_bank(shown), sorted(shown["limit"].unique()), list(shown["group"].unique())
    is_stacked = max(map(len, names)) > 18 or len(banks) > 2 or tight()
    axes = panels(len(banks), 2.6 if is_stacked else 2.9, 1 if is_stacked else None, ax=ax)
    for panel, rows in zip(axes, banks, strict=True):
        inks = line_colours(names, bank_title(panel, rows))
        ends = {name: _line(panel, line, limits, inks[name]) for name, line in rows.groupby("group", sort=False)}
        label_ends(panel, len(limits), ends.values(), ends, [inks[name] for name in ends])
        room = 4 if narrow() else 8 if is_stacked or len(banks) == 1 else 5
        step = -(-len(limits) // room)
        ticks = range(0, len(limits) - step + 1, step)
        panel.set_xticks([*ticks, len(limits)], [*(f"{limits[tick]:,}" for tick in ticks), t("plots.whole")])
        panel.set_xlabel(t("plots.limit_axis"))
        percent_axis(panel, "y", top=fitted_top(rows))

    readers = listed(term(name, "judge") for name in stated(shown, "read_by"))
    subtitle = t("findings.drift_key", reader=readers) if readers else ""
    subtitle = joined(subtitle, said_if(shown["unanswered_share"].max() > _SILENCED, "findings.drift_dotted"))
    approximate = said_if(column(shown, "approximate").any(), "plots.approximate")
    notes = approximate, left_out(shown, every, "moving"), counted("plots.unrated", unrated)
    numbers = in_numbers(shown, "limit", shown["harm"])
    return axes[0], data, worded(shown, title, subtitle, numbers, *notes, once=["limit"])


@plot("rate low high cut_low cut_high", cut_off_bounds)
def bounds(data: pd.DataFrame, ax: Axes | None = None) -> Drawn:
    """Each rate of `rl.rates` with its interval, on a pale bar from `cut_low` to `cut_high`."""
    every = grouped(data)
    reach = every["cut_high"] - every["cut_low"]
    if not reach.gt(0).any():
        raise NothingToDraw(t("findings.none_cut"))
    shown = most(every, reach, _MOST_ROWS)
    for panel in (made := rate_panels(shown, ax)):
        panel.band("cut_low", "cut_high")
        panel.dots()
        panel.beside(lambda row: span(row.cut_low, row.cut_high))
    notes = said_if(column(shown, "estimated").any(), "plots.estimated"), left_out(shown, every, "open")
    numbers = in_numbers(shown, "bounds", reach[shown.index])
    title = finding("bounds", every.loc[reach.idxmax()])
    return made[0].ax, data, worded(shown, title, t("findings.bounds_key"), numbers, *notes)


def _with_drift(rows: pd.DataFrame) -> pd.DataFrame:
    """The rows with all that the plot reads, and with the `harm` of each limit: its drift, or the answers lost."""
    lines = rows.sort_values("limit").groupby([rows["group"], column(rows, "expected")], dropna=False)
    last = lines[["rate", "low", "high"]].transform("last")
    usual = {"whole": last["rate"], "whole_low": last["low"], "whole_high": last["high"]}
    usual |= {"unanswered_share": 0.0, "shortened": 1}
    rows = rows.assign(**{name: values for name, values in usual.items() if name not in rows})
    lost = rows["unanswered_share"].where(rows["unanswered_share"] > _SILENCED, 0)
    return rows.assign(harm=np.maximum((rows["rate"] - rows["whole"]).abs().fillna(0), lost))


def _headline(rows: pd.DataFrame) -> tuple[str, str | None]:
    """The title, and the group that it names."""
    cutting = rows[rows.groupby("limit")["shortened"].transform("sum").gt(0) | rows["harm"].gt(0)]
    if cutting.empty:
        return finding("too_short", rows.loc[rows["limit"].idxmin()]), None
    usual = cutting[cutting["limit"] >= min(_USUAL_LIMIT, cutting["limit"].max())]
    worst = usual.loc[usual["harm"][::-1].idxmax()]
    if worst["harm"] > _SLIGHT + 1e-9:
        return finding("silenced" if worst["unanswered_share"] >= worst["harm"] else "drifts", worst), worst["group"]
    unsteady = cutting.loc[cutting["harm"] > _SLIGHT + 1e-9, "limit"]
    steady = cutting[cutting["limit"] > max(unsteady, default=0)]
    return finding("steady" if steady["harm"].max() else "still", steady.loc[steady["limit"].idxmin()]), None


def _line(ax: Axes, rows: pd.DataFrame, limits: list[int], ink: str) -> float:
    """Draw one group's rates, and give the height at which its name stands."""
    rows = rows.sort_values("limit")
    x, last = np.searchsorted(limits, rows["limit"]), rows.iloc[-1]
    rate, low, high = (
        [*rows[own], last[f"whole{end}"]] for own, end in {"rate": "", "low": "_low", "high": "_high"}.items()
    )
    ax.fill_between([*x, len(limits)], low, high, pd.notna(rate), color=ink, alpha=0.1, linewidth=0)
    ax.plot([*x, len(limits)], rate, "o-", color=ink, linewidth=1.3, markersize=3)
    if rows["unanswered_share"].max() > _SILENCED:
        ax.plot(x, rows["unanswered_share"], ":", color=ink, linewidth=1.2)
    return next((height for height in rate[::-1] if pd.notna(height)), last["unanswered_share"])
