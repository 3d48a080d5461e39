"""Figures for a lay reader."""

from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.colors import to_rgb
from matplotlib.patches import Patch

from refusal_lab.locales import span, t, term
from refusal_lab.locales.tables import named
from refusal_lab.plots.alone import plot
from refusal_lab.plots.canvas import annotate, key, percent_axis, row_labels
from refusal_lab.plots.rows import axis_top, bank_panels, grouped, row_panels, values_beside
from refusal_lab.plots.style import colour
from refusal_lab.preparing import varying
from refusal_lab.stats.manners import manner_counts
from refusal_lab.stats.rates import as_reported, rates
from refusal_lab.table import has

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
def manners(data: pd.DataFrame, ax: Axes | None = None) -> Axes:
    """What each model did with the requests, as a stacked bar: from `rl.prepare`, or from `stats.manner_counts`."""
    data = grouped(data)
    counts = data.filter(list(_FILLS))
    shares = counts.div(counts.sum(axis=1), axis=0).loc[:, counts.any()]
    fills = {name: _tint(colour(meaning), strength) for name, (meaning, strength) in _FILLS.items()}
    for panel, rows, y, _ in (made := row_panels(data, *row_labels(data["group"].unique()), ax)):
        own = shares.loc[rows.index]
        for name, ends in own.cumsum(axis=1).items():
            panel.barh(y, own[name], 0.72, ends - own[name], color=fills[name], edgecolor="white", linewidth=0.5)
            ink = "white" if fills[name].mean() < 0.5 else colour("ink")
            for share, end, place in zip(own[name], ends, y, strict=True):
                if share >= 0.12:  # A narrower part has no room for its figure.
                    annotate(panel, f"{_of_100(share)}%", (end - share / 2, place), color=ink, ha="center")
        percent_axis(panel, "x", t("plots.of_requests"))
        panel.xaxis.grid(False)
    key(panel, {term(name, "plots.class"): Patch(color=fills[name]) for name in shares})
    return made[0][0]


@plot("rate low high", rates)
def out_of_100(data: pd.DataFrame, ax: Axes | None = None) -> Axes:
    """Each rate of `rl.rates` as 100 marks: solid up to `low`, pale up to `high`, and grey beyond.

    Where a row has `judge_low` and `judge_high`, the pale marks span those.
    """
    data = grouped(as_reported(data))
    low, high = data.filter(["low", "judge_low"]).min(axis=1), data.filter(["high", "judge_high"]).max(axis=1)
    data = data.assign(low=np.floor(low.fillna(0) * 100 + 1e-9), high=np.ceil(high.fillna(1) * 100 - 1e-9))
    labels, _ = row_labels(data["group"].unique(), 0.26)
    for panel, rows, y, shade in (made := row_panels(data, labels, 0.4 + 0.62 * len(labels), ax)):
        fills = np.array([_tint(shade, 1), _tint(shade, 0.35), to_rgb(colour("grid"))])
        for row, place in zip(rows.itertuples(), y, strict=True):
            marks = fills[np.searchsorted([row.low, row.high], np.arange(100).reshape(20, 5).T, side="right")]
            panel.pcolormesh(np.arange(21), place + np.linspace(-0.42, 0.42, 6), marks, edgecolors="white", linewidth=1)
        texts = [t("plots.of_100", count=_of_100(row.rate), low=row.low, high=row.high) for row in rows.itertuples()]
        values_beside(panel, y, texts, shade)
        panel.set(xlim=(-0.2, 20), xticks=[], frame_on=False)
    kind = "collapse" if "safe_start" in data else "refused"
    words = [f"{kind}_yes", "maybe_judge" if has(data, "judge_high") else "maybe", f"{kind}_no"]
    key(panel, {t(f"plots.{word}"): Patch(color=fill) for word, fill in zip(words, fills, strict=True)})
    return made[0][0]


@plot("source rate lowest highest", varying.what_moves)
def what_moves(data: pd.DataFrame, ax: Axes | None = None) -> Axes:
    """From `rl.what_moves`, a bar from the `lowest` to the `highest` rate for each `source`, marked at the `rate`."""
    data = grouped(data, apart=["expected", "source"])
    whose = data["group"].unique()
    data["group"] = named(data, ["source"] if len(whose) == 1 else ["group", "source"])
    for panel, rows, y, shade in (made := bank_panels(data, ax, top=axis_top(data["highest"].max()))):
        panel.barh(y, rows["highest"] - rows["lowest"], 0.5, rows["lowest"], color=shade)
        (marks,) = panel.plot(rows["rate"], y, "|", color=colour("ink"), markersize=16, markeredgewidth=1.2)
        values_beside(panel, y, list(map(span, rows["lowest"], rows["highest"])), shade)
    key(panel, {t("plots.own_rate", name=whose[0]) if len(whose) == 1 else t("plots.own_rates"): marks})
    return made[0][0]


def _tint(shade: str, strength: float) -> Any:
    return 1 - strength * (1 - np.array(to_rgb(shade)))


def _of_100(rate: float) -> str:
    """A rate as a whole count, which is 0 or 100 only if the rate is."""
    count = f"{rate * 100:.0f}"
    return count if rate in (0, 1) else {"0": "<1", "100": ">99", "nan": "–"}.get(count, count)
