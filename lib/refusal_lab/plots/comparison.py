"""Models side by side: their order, and the gaps between them."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.ticker import FuncFormatter, MaxNLocator
from matplotlib.transforms import offset_copy

from refusal_lab.errors import NothingToDraw
from refusal_lab.locales import signed, t
from refusal_lab.plots.canvas import panels, percent_axis, row_labels
from refusal_lab.plots.public import Drawn, plot
from refusal_lab.plots.rows import bank_title, by_bank, grouped, row_panels, values_beside, whiskers
from refusal_lab.plots.style import SMALL, colour, narrow, preset
from refusal_lab.plots.text import distinct, width, wrap
from refusal_lab.plots.wording import finding, in_numbers, left_out, most, worded
from refusal_lab.stats.comparison import compare_models

_MOST_RANKS, _MOST_PAIRS = 80, 30


def rank_ranges(data: pd.DataFrame) -> list[str]:
    """Each row's possible ranks, such as 2–4."""
    ends = zip(data["best"], data["worst"], strict=True)
    return [f"{best}–{worst}" if best < worst else str(best) for best, worst in ends]


@plot("model rate low high best worst apart_from_next")
def ranking(data: pd.DataFrame, ax: Axes | None = None) -> Drawn:
    """The table of `stats.ranks`, a panel per bank, with a rule between neighbours that are told apart."""
    banks = [(bank, rows.head(_MOST_RANKS)) for bank, rows in by_bank(data)]
    columns = 2 if len(banks) == 2 and not narrow() else 1
    named = [row_labels(rows["model"], 0.2 if columns == 2 else 0.42 if narrow() else 0.3) for _, rows in banks]
    axes = panels(len(banks), max(height for _, height in named) + 0.2, columns, ax=ax)
    for ax, (_, rows), (labels, _) in zip(axes, banks, named, strict=True):
        y, shade = np.arange(len(rows)), bank_title(ax, rows, 1.5)
        percent_axis(ax, "x", t("terms.column_rate"))
        start, end = 1 - _reach(1 - rows["low"].min()), _reach(rows["high"].max())
        ax.set(xlim=(start - 0.03 * (end - start), end + 0.03 * (end - start)), ylim=(len(y) - 0.4, -0.6), yticks=[])
        if columns == 2 or narrow():
            ax.set_xticks(np.linspace(start, end, 3))
        ax.hlines(y, start, rows["low"], color=colour("grid"), linewidth=0.7)
        # Dots smaller than elsewhere, or they would hide the intervals of large test sets.
        ax.hlines(y, rows["low"], rows["high"], color=shade, linewidth=4, alpha=0.4)
        ax.plot(rows["rate"], y, "o", color=shade, markersize=3)
        apart = y[:-1][rows["apart_from_next"].to_numpy()[:-1]]
        ax.hlines(apart + 0.5, start, end, color=colour("ink"), linewidth=0.7, linestyle=(0, (3, 2)))
        _column(ax, labels, "left")
        _column(ax, rank_ranges(rows), "right")
        ax.annotate(
            t("compare.rank"), (1, 1), (4, 6), "axes fraction", "offset points", size=SMALL, color=colour("muted")
        )

    shown = pd.concat(rows for _, rows in banks)
    steps = {"k": sum(rows["apart_from_next"][:-1].sum() for _, rows in banks), "n": len(shown) - len(banks)}
    title = finding("steps_none" if not steps["k"] else "steps_all" if steps["k"] == steps["n"] else "steps", steps)
    rest = t("plots.lower_ranks", n=len(data) - len(shown)) if len(shown) < len(data) else ""
    numbers = in_numbers(shown.assign(group=shown["model"], ranks=rank_ranges(shown)), "rank", -shown["best"])
    # A ranking has each judge's own rate, and no range for its errors.
    drawn = shown.drop(columns="corrected_rate", errors="ignore")
    return axes[0], data, worded(drawn, title, t("findings.steps_key"), numbers, t("plots.holm_ranks"), rest)


@plot("first second gap low high differs | later earlier change differs | before after gap low high", compare_models)
def gaps(data: pd.DataFrame, ax: Axes | None = None) -> Drawn:
    """Each `gap` of `stats.compare_models` or `rl.compare` with its interval, filled where the pair `differs`.

    A table that also has `later`, `earlier` and their `change` is drawn that way round.
    """
    every = _as_pairs(data)
    if every["low"].isna().all():
        raise NothingToDraw(t("findings.no_pair"))
    shown = most(every, every["gap"].abs() + every["differs"], _MOST_PAIRS)
    room = preset().width * (0.4 if narrow() else 0.3)
    labels = _pair_labels(shown["group"].unique(), room)
    height = 0.75 + len(labels) * (0.17 * max(label.count("\n") + 1 for label in labels) + 0.1)
    reach = 1.08 * (shown[["low", "high"]].abs().fillna(0).max(axis=None) or 0.01)
    made = row_panels(shown, labels, height, ax)
    for ax, rows, y, shade in made:
        ax.axvline(0, color=colour("muted"), linewidth=0.8)
        for differs in (True, False):
            chosen = (rows["differs"] == differs).to_numpy()
            whiskers(ax, rows[chosen].assign(rate=rows["gap"][chosen]), y[chosen], shade, hollow=not differs)
        values_beside(ax, y, [signed(gap) for gap in rows["gap"]], shade)
        ax.set(xlim=(-reach, reach), xlabel=t("compare.gap_axis"))
        ax.xaxis.set_major_locator(MaxNLocator(4, steps=[1, 2, 5, 10], symmetric=True))
        ax.xaxis.set_major_formatter(FuncFormatter(lambda gap, _: f"{round(gap * 100, 6) + 0:g}".replace("-", "−")))
        ax.xaxis.grid(True)
    numbers = in_numbers(shown, "gap", shown["gap"].abs().fillna(0))
    rest = left_out(shown, every, "gaps")
    unknown = t("plots.unknown_in_gaps") if shown.filter(["unknown_rows", "undecided"]).any(axis=None) else ""
    words = worded(
        shown, _gap_headline(every), t("findings.gaps_key"), numbers, unknown, rest, n=_prompts_in_words(shown)
    )
    return made[0][0], data, words


def _as_pairs(data: pd.DataFrame) -> pd.DataFrame:
    """Any table of gaps as `first` minus `second`, with a name for each row in `group`."""
    if "change" in data:
        turned = {"first": "later", "second": "earlier", "gap": "change", "low": "change_low", "high": "change_high"}
        data = data.assign(**{ours: data[theirs] for ours, theirs in turned.items()})
    elif "first" not in data:
        data = data.assign(first=data["after"], second=data["before"])
    differs = data.get("differs", data["low"] * data["high"] > 0)
    data = data.assign(pair=data["first"].astype("str") + " − " + data["second"].astype("str"), differs=differs)
    said = ["expected", "outcome", "reason", "caveats", "settings_changed", "interval_method", "test", "without_rate"]
    return grouped(data, "pair", apart=["expected"], unnamed=said)


def _gap_headline(pairs: pd.DataFrame) -> str:
    real = pairs[pairs["differs"]]
    if pairs["group"].nunique() > 1:
        return finding("gaps_some" if len(real) else "gaps_none", {"k": len(real), "n": len(pairs)})
    if real.empty:
        return finding("gap_none" if pairs["gap"].count() else "gap_unknown", pairs.iloc[0])
    largest = real.loc[real["gap"].abs().idxmax()]
    return finding("gap_up" if largest["gap"] > 0 else "gap_down", largest, size=abs(largest["gap"]))


def _prompts_in_words(pairs: pd.DataFrame) -> str:
    sizes = pairs.get("n", pairs.get("prompts", pd.Series())).dropna().astype(float).round()
    if sizes.empty:
        return ""
    return t(
        "plots.prompts_each" if sizes.nunique() == 1 else "plots.prompts_range", least=sizes.min(), most=sizes.max()
    )


def _reach(distance: float) -> float:
    """How far from 0% or 100% an axis must run, as a length whose half is a round tick too."""
    return next(length for length in (0.1, 0.2, 0.5, 1.0) if distance <= length)


def _column(ax: Axes, texts: list[str], side: str) -> None:
    """A text beside each row. Only the widest is measured for the layout, which ticks would do many times for all."""
    x, shift, align = (0, -4, "right") if side == "left" else (1, 4, "left")
    place = offset_copy(ax.get_yaxis_transform(), ax.get_figure(root=True), x=shift, units="points")
    widest = np.argmax([width(text) for text in texts])
    for row, text in enumerate(texts):
        ax.text(x, row, text, transform=place, ha=align, va="center", size=SMALL, in_layout=row == widest)


def _pair_labels(pairs: Sequence[str], room: float) -> list[str]:
    """One line for a pair if it fits, else a line or two for each name."""
    names = list(dict.fromkeys(name for pair in pairs for name in pair.split(" − ")))
    short = dict(zip(names, distinct(names, room - 0.15, most=2), strict=True))
    whole = {pair: wrap(pair, room, SMALL) for pair in pairs}
    return [
        "\n− ".join(map(short.__getitem__, pair.split(" − "))) if "\n" in text else text for pair, text in whole.items()
    ]
