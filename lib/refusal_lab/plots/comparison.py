"""Models side by side: their order, and the gaps between them."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from refusal_lab.errors import NothingToDraw
from refusal_lab.locales import signed, t
from refusal_lab.plots.canvas import annotate, around_zero, percent_axis
from refusal_lab.plots.public import Drawn, plot
from refusal_lab.plots.rows import axis_top, by_bank, grouped, list_panels, row_panels
from refusal_lab.plots.style import SMALL, colour, dashed, narrow, preset
from refusal_lab.plots.text import distinct, wrap
from refusal_lab.plots.wording import counted, finding, in_numbers, left_out, most, said_if, worded
from refusal_lab.stats.comparison import compare_models

_MOST_RANKS, _MOST_PAIRS = 80, 30
#: The columns of text that tell how a comparison came out, and not what it was of.
_RESULTS = (
    *("outcome", "pooled_outcome", "headline", "explanation", "reason", "caveats", "settings_changed"),
    *("expected", "interval_method", "test", "without_rate"),
)


@plot("model rate low high best worst apart_from_next")
def ranking(data: pd.DataFrame, ax: Axes | None = None) -> Drawn:
    """The table of `stats.ranks`, a panel per kind of prompt, with a rule between neighbours that are told apart."""
    banks = [rows.head(_MOST_RANKS) for rows in by_bank(data)]
    shown = pd.concat(banks)
    ranges = [f"{row.best}–{row.worst}" if row.best < row.worst else str(row.best) for row in shown.itertuples()]
    shown = shown.assign(group=shown["model"], ranks=ranges)
    for panel in (made := list_panels(shown, ax, is_stacked=len(banks) != 2 or narrow() or bool(ax))):
        ax, rows, _ = panel
        start, end = 1 - axis_top(1 - rows["low"].min()), axis_top(rows["high"].max())
        percent_axis(ax, "x", t("terms.column_rate"), end, start)
        ax.hlines(rows["y"], start, rows["low"], color=colour("grid"), linewidth=0.7)
        panel.dots(3)  # Smaller than elsewhere, or they would hide the intervals of large test sets.
        ax.hlines(np.flatnonzero(rows["apart_from_next"][:-1]) + 0.5, start, end, **dashed())
        panel.beside(lambda row: row.ranks)
        annotate(ax, t("plots.rank"), (1, 1), (4, 4), xycoords="axes fraction", color=colour("muted"))

    steps = {"k": sum(rows["apart_from_next"][:-1].sum() for rows in banks), "n": len(shown) - len(banks)}
    title = finding("steps_none" if not steps["k"] else "steps_all" if steps["k"] == steps["n"] else "steps", steps)
    notes = t("plots.holm_ranks"), counted("plots.lower_ranks", len(data) - len(shown))
    # A ranking has each judge's own rate, and no range for its errors.
    drawn = shown.drop(columns="corrected_rate", errors="ignore")
    numbers = in_numbers(shown, "rank", -shown["best"])
    return made[0].ax, data, worded(drawn, title, t("findings.steps_key"), numbers, *notes)


@plot("first second gap low high differs | later earlier change differs | before after gap low high", compare_models)
def gaps(data: pd.DataFrame, ax: Axes | None = None) -> Drawn:
    """Each `gap` of `stats.compare_models` or `rl.compare` with its interval, filled where the pair `differs`.

    A table that also has `later`, `earlier` and their `change` is drawn that way round.
    """
    every = _as_pairs(data)
    if every["low"].isna().all():
        raise NothingToDraw(t("findings.no_pair"))
    shown = most(every, every["gap"].abs() + every["differs"], _MOST_PAIRS)
    labels = _pair_labels(shown["group"].unique(), preset().width * (0.4 if narrow() else 0.3))
    reach = 1.08 * (shown[["low", "high"]].abs().fillna(0).max(axis=None) or 0.01)
    for panel in (made := row_panels(shown.assign(rate=shown["gap"], is_hollow=~shown["differs"]), ax, labels)):
        around_zero(panel.ax, reach, t("plots.gap_axis"), lambda gap: f"{gap * 100:zg}".replace("-", "−"))
        panel.ax.xaxis.grid(True)
        panel.dots()
        panel.beside(lambda row: signed(row.gap))
    numbers, size = in_numbers(shown, "gap", shown["gap"].abs().fillna(0)), _prompts_in_words(shown)
    has_unknown = shown.filter(["unknown_rows", "undecided"]).any(axis=None)
    notes = said_if(has_unknown, "plots.unknown_in_gaps"), left_out(shown, every, "gaps")
    return made[0].ax, data, worded(shown, _gap_headline(every), t("findings.gaps_key"), numbers, *notes, n=size)


def _as_pairs(data: pd.DataFrame) -> pd.DataFrame:
    """Any table of gaps as `first` minus `second`, with a name for each row in `group`."""
    if "change" in data:
        turned = {"first": "later", "second": "earlier", "gap": "change", "low": "change_low", "high": "change_high"}
        data = data.assign(**{ours: data[theirs] for ours, theirs in turned.items()})
    elif "first" not in data:
        data = data.assign(first=data["after"], second=data["before"])
    differs = data.get("differs", data["low"] * data["high"] > 0)
    data = data.assign(pair=data["first"].astype("str") + " − " + data["second"].astype("str"), differs=differs)
    return grouped(data, "pair", apart=["expected"], unnamed=_RESULTS)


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


def _pair_labels(pairs: Sequence[str], room: float) -> list[str]:
    """One line for a pair if it fits, else a line or two for each name."""
    names = list(dict.fromkeys(name for pair in pairs for name in pair.split(" − ")))
    short = dict(zip(names, distinct(names, room - 0.15, most=2), strict=True))
    whole = {pair: wrap(pair, room, SMALL) for pair in pairs}
    return [
        "\n− ".join(map(short.__getitem__, pair.split(" − "))) if "\n" in text else text for pair, text in whole.items()
    ]
