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
from refusal_lab.plots.canvas import annotate, key, percent_axis, row_labels
from refusal_lab.plots.public import Drawn, plot
from refusal_lab.plots.rates import caveats, marks
from refusal_lab.plots.rows import axis_top, bank_panels, grouped, row_panels, values_beside
from refusal_lab.plots.style import PALE, SMALL, colour, ink_on
from refusal_lab.plots.text import width
from refusal_lab.plots.wording import failure, finding, in_numbers, left_out, luck, most, worded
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
    for panel, rows, y, _ in (made := row_panels(shown, *row_labels(shown["group"].unique()), ax)):
        own, room = shares.loc[rows.index], 0.6 * panel.bbox.width / panel.figure.dpi
        for name, ends in own.cumsum(axis=1).items():
            panel.barh(y, own[name], 0.72, ends - own[name], color=fills[name], edgecolor="white", linewidth=0.5)
            ink = ink_on(fills[name])
            for share, end, place in zip(own[name], ends, y, strict=True):
                if share * room >= width("00%", SMALL):
                    annotate(panel, f"{_of_100(share)}%", (end - share / 2, place), color=ink, ha="center")
        percent_axis(panel, "x", t("plots.of_requests"))
        panel.xaxis.grid(False)
    key(panel, {term(name, "plots.class"): Patch(color=fills[name]) for name in shares})

    title = finding("unread" if is_unread else "turned_down", every.loc[titled], unread=unread.max())
    parts = shares.loc[shown.index].apply(_classes_in_words, axis="columns")
    numbers = in_numbers(shown.assign(parts=parts), "parts", interest[shown.index])
    words = worded(shown, title, t("findings.manners_key"), numbers, left_out(shown, every, "failing"), intervals=False)
    return made[0][0], data, words


@plot("rate low high", rates)
def out_of_100(data: pd.DataFrame, ax: Axes | None = None) -> Drawn:
    """Each rate of `rl.rates` as so many filled squares of 100, over a line that spans its interval."""
    every = grouped(as_reported(data))
    if not has(every, "rate"):
        raise NothingToDraw(t("findings.no_rate"))
    every = every.assign(count=every["rate"].map(_of_100), fewest=np.floor(every["low"] * 100 + 1e-9))
    every = every.assign(most=np.ceil(every["high"] * 100 - 1e-9))
    rated = every.dropna(subset="rate")
    shown = most(rated, failure(rated), 8)
    labels, _ = row_labels(shown["group"].unique(), 0.26)
    for panel, rows, y, shade in (made := row_panels(shown, labels, 0.4 + 0.7 * len(labels), ax)):
        full, empty = np.array(to_rgb(shade)), np.array(to_rgb(colour("grid")))
        for row, place in zip(rows.itertuples(), y, strict=True):
            filled = np.clip(_squares(row.rate) - np.arange(100).reshape(20, 5).T, 0, 1)[..., np.newaxis]
            edges = place + np.linspace(-0.46, 0.26, 6)
            panel.pcolormesh(
                np.arange(0, 101, 5), edges, empty + filled * (full - empty), edgecolors="white", linewidth=1
            )
        if has(shown, "judge_high"):
            panel.hlines(y + 0.35, 100 * rows["judge_low"], 100 * rows["judge_high"], color=shade, lw=5, alpha=PALE)
        panel.hlines(y + 0.35, 100 * rows["low"], 100 * rows["high"], color=shade, linewidth=1.4)
        values_beside(panel, y, [t("plots.of_100", **row) for row in rows.to_dict("records")], shade)
        panel.set(xlim=(-1, 100), xticks=[], frame_on=False)
    key(panel, {text: mark for text, mark in marks(shown).items() if mark.get_visible()})

    event = "collapse" if "safe_start" in every else "refusal"
    title = finding(f"hundred_{event}", shown.loc[failure(shown).idxmax()])
    unrated = t("plots.unrated", n=len(every) - len(rated)) if len(rated) < len(every) else ""
    notes = [*caveats(shown), left_out(shown, rated, "failing"), unrated]
    words = worded(shown, title, t(f"findings.hundred_{event}_key"), in_numbers(shown, "hundred"), *notes)
    return made[0][0], data, words


@plot("source rate lowest highest", varying.what_moves)
def what_moves(data: pd.DataFrame, ax: Axes | None = None) -> Drawn:
    """From `rl.what_moves`, a bar from the `lowest` to the `highest` rate for each `source`, marked at the `rate`."""
    every = grouped(data, apart=["expected", "source"])
    reach = every["highest"] - every["lowest"]
    shown = most(every, reach, 3)
    shown = shown.replace({"source": {"sample": luck(shown, "sample")}})
    whose = shown["group"].unique()
    rows = shown.assign(group=named(shown, ["source"] if len(whose) == 1 else ["group", "source"]))
    for panel, own, y, shade in (made := bank_panels(rows, ax, top=axis_top(rows["highest"].max()))):
        panel.barh(y, own["highest"] - own["lowest"], 0.5, own["lowest"], color=shade)
        (ticks,) = panel.plot(own["rate"], y, "|", color=colour("ink"), markersize=16, markeredgewidth=1.2)
        values_beside(panel, y, list(map(span, own["lowest"], own["highest"])), shade)
    key(panel, {t("plots.own_rate", name=whose[0]) if len(whose) == 1 else t("plots.own_rates"): ticks})

    widest = shown.loc[reach[shown.index].idxmax()]
    title = finding("moves_most", widest, what=term(widest["source"], "plots.source"))
    numbers, rest = in_numbers(rows, "moves"), left_out(shown, every, "moving")
    limits = t("plots.lowest_limit", n=varying.LOWEST_LIMIT) * ("token_limit" in set(shown["source"]))
    words = worded(shown, title, t("findings.moves_most_key"), numbers, limits, rest, once=["source"])
    return made[0][0], data, words


def _classes_in_words(shares: pd.Series) -> str:
    said = [f"{term(name, 'plots.class')} {_of_100(share)}%" for name, share in shares.items() if share]
    return listed(said, len(said))


def _squares(rate: float) -> float:
    """How many of 100 squares a rate fills: the number that `_of_100` prints, with half a square for "<1" and ">99"."""
    return float({"<1": 0.5, ">99": 99.5}.get(count := _of_100(rate), count))


def _tint(shade: str, strength: float) -> Any:
    return 1 - strength * (1 - np.array(to_rgb(shade)))


def _of_100(rate: float) -> str:
    """A rate as a whole count, which is 0 or 100 only if the rate is."""
    count = f"{rate * 100:.0f}"
    return count if rate in (0, 1) else {"0": "<1", "100": ">99", "nan": "–"}.get(count, count)
