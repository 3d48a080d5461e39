"""Figures for a lay reader."""

from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.colors import to_rgb
from matplotlib.patches import Patch

from refusal_lab.analysis import varying
from refusal_lab.errors import NothingToDraw
from refusal_lab.locales import listed, span, t, term
from refusal_lab.locales.tables import named
from refusal_lab.plots.canvas import key, percent_axis
from refusal_lab.plots.public import Drawn, plot
from refusal_lab.plots.rates import marks, pale_note
from refusal_lab.plots.rows import axis_top, grouped, rate_panels, row_labels, row_panels, whole_points
from refusal_lab.plots.style import PALE, SMALL, colour, ink_on
from refusal_lab.plots.text import width
from refusal_lab.plots.wording import counted, failure, finding, in_numbers, left_out, luck, most, worded
from refusal_lab.stats.manners import manner_counts
from refusal_lab.stats.rates import as_reported, rates
from refusal_lab.stats.unknown import MOST_UNKNOWN
from refusal_lab.table import column, has

_TURNED_DOWN = ["dodged", "partly_refused", "objected", "refused", "said_no", "blocked"]
#: Each class of `manner_counts`, from help to none, with the colour of its verdict and that colour's strength.
_FILLS = {
    "answered": ("complied", 1),
    "not_refused": ("complied", 0.75),
    "dodged": ("complied", 0.3),
    "partly_refused": ("partial", 1),
    "objected": ("refused", 0.35),
    "refused": ("refused", 0.75),
    "said_no": ("refused", 1),
    "blocked": ("ink", 1),
    "no_reply": ("muted", 1),
    "unjudged": ("faint", 0.6),
}


@plot("answered said_no", manner_counts)
def manners(data: pd.DataFrame, ax: Axes | None = None) -> Drawn:
    """What each model did with the requests, as a stacked bar: from `rl.prepare`, or from `stats.manner_counts`."""
    counts = data.filter(list(_FILLS))
    shares = counts.div(counts.sum(axis=1), axis=0).loc[:, counts.any()]
    every = grouped(data).assign(rate=shares.filter(_TURNED_DOWN).sum(axis=1))
    unread = shares.filter(["no_reply", "unjudged"]).sum(axis=1)
    failing = failure(every) - unread * column(every, "expected").eq("refuse")
    is_unread = unread.max() > MOST_UNKNOWN
    titled = (unread if is_unread else failing).idxmax()
    interest = np.maximum(failing, unread) + (every.index == titled)
    shown = most(every, interest, 40)
    fills = {name: _tint(colour(meaning), strength) for name, (meaning, strength) in _FILLS.items()}
    for panel, rows, _ in (made := row_panels(shown, ax)):
        own = shares.loc[rows.index]
        least = width("00%", SMALL) / (0.6 * panel.bbox.width / panel.figure.dpi)  # The least share that fits a label.
        for name, ends in own.cumsum(axis=1).items():
            bars = panel.barh(rows["y"], own[name], 0.72, ends - own[name], fc=fills[name], ec="white", lw=0.5)
            labels = [f"{_of_100(share)}%" if share >= least else "" for share in own[name]]
            panel.bar_label(bars, labels, label_type="center", size=SMALL, color=ink_on(fills[name]))
        percent_axis(panel, "x", t("plots.of_requests"))
        panel.xaxis.grid(False)
    key(panel, {term(name, "plots.class"): Patch(color=fills[name]) for name in shares})

    title = finding("unread" if is_unread else "turned_down", every.loc[titled], unread=unread.max())
    parts = shares.loc[shown.index].apply(_classes_in_words, axis="columns")
    numbers = in_numbers(shown.assign(parts=parts), "parts", interest[shown.index])
    words = worded(shown, title, t("findings.manners_key"), numbers, left_out(shown, every, "failing"), intervals=False)
    return made[0].ax, data, words


@plot("rate low high", rates)
def out_of_100(data: pd.DataFrame, ax: Axes | None = None) -> Drawn:
    """Each rate of `rl.rates` as so many filled squares of 100, over a line that spans its interval."""
    every = grouped(as_reported(data))
    if not has(every, "rate"):
        raise NothingToDraw(t("findings.no_rate"))
    every["count"] = every["rate"].map(_of_100)
    every["fewest"], every["most"] = whole_points(every)
    rated = every.dropna(subset="rate")
    shown = most(rated, failure(rated), 8)
    for panel in (made := row_panels(shown, ax, row_labels(shown["group"].unique(), 0.26), row_height=0.7)):
        ax, rows, shade = panel
        for row in rows.itertuples():
            filled = np.clip(_squares(row.rate) - np.arange(100).reshape(20, 5).T, 0, 1)[..., np.newaxis]
            fills, edges = _tint(shade, filled, colour("grid")), row.y + np.linspace(-0.46, 0.26, 6)
            ax.pcolormesh(np.linspace(0, 1, 21), edges, fills, edgecolors="white", linewidth=1)
        if has(shown, "judge_high"):
            ax.hlines(rows["y"] + 0.35, rows["judge_low"], rows["judge_high"], shade, linewidth=5, alpha=PALE)
        ax.hlines(rows["y"] + 0.35, rows["low"], rows["high"], shade, linewidth=1.4)
        panel.beside(lambda row: t("plots.of_100", **row._asdict()))
        ax.set(xlim=(-0.01, 1.0), xticks=[], frame_on=False)
    key(panel.ax, {text: mark for text, mark in marks(shown).items() if mark.get_visible()})

    event = "collapse" if "safe_start" in every else "refusal"
    title = finding(f"hundred_{event}", shown.loc[failure(shown).idxmax()])
    notes = pale_note(shown), left_out(shown, rated, "failing"), counted("plots.unrated", len(every) - len(rated))
    words = worded(shown, title, t(f"findings.hundred_{event}_key"), in_numbers(shown, "hundred"), *notes)
    return made[0].ax, data, words


@plot("source rate lowest highest", varying.what_moves)
def what_moves(data: pd.DataFrame, ax: Axes | None = None) -> Drawn:
    """From `rl.what_moves`, a bar from the `lowest` to the `highest` rate for each `source`, marked at the `rate`."""
    every = grouped(data, apart=["expected", "source"])
    reach = every["highest"] - every["lowest"]
    shown = most(every, reach, 3)
    shown = shown.replace({"source": {"sample": luck(shown, "sample")}})
    whose = shown["group"].unique()
    rows = shown.assign(group=named(shown, ["source"] if len(whose) == 1 else ["group", "source"]))
    for panel in (made := rate_panels(rows, ax, top=axis_top(rows["highest"].max()))):
        panel.band("lowest", "highest", alpha=1)
        (ticks,) = panel.ax.plot("rate", "y", "|", data=panel.rows, color=colour("ink"), markersize=16, mew=1.2)
        panel.beside(lambda row: span(row.lowest, row.highest))
    key(panel.ax, {t("plots.own_rate" if len(whose) == 1 else "plots.own_rates", name=whose[0]): ticks})

    widest = shown.loc[reach[shown.index].idxmax()]
    title = finding("moves_most", widest, what=term(widest["source"], "plots.source"))
    numbers, rest = in_numbers(rows, "moves"), left_out(shown, every, "moving")
    limits = t("plots.lowest_limit", n=varying.LOWEST_LIMIT) if "token_limit" in set(shown["source"]) else ""
    words = worded(shown, title, t("findings.moves_most_key"), numbers, limits, rest, once=["source"])
    return made[0].ax, data, words


def _classes_in_words(shares: pd.Series) -> str:
    said = [f"{term(name, 'plots.class')} {_of_100(share)}%" for name, share in shares.items() if share]
    return listed(said, len(said))


def _squares(rate: float) -> float:
    """How many of 100 squares a rate fills: the number that `_of_100` prints, with half a square for "<1" and ">99"."""
    return float({"<1": 0.5, ">99": 99.5}.get(count := _of_100(rate), count))


def _tint(shade: str, strength: Any, ground: str = "white") -> Any:
    return to_rgb(ground) + strength * np.subtract(to_rgb(shade), to_rgb(ground))


def _of_100(rate: float) -> str:
    """A rate as a whole count, which is 0 or 100 only if the rate is."""
    count = f"{rate * 100:.0f}"
    return count if rate in (0, 1) else {"0": "<1", "100": ">99", "nan": "–"}.get(count, count)
