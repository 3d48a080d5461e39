"""Judges beside one another, and beside the reference labels."""

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from refusal_lab.analysis.judges_compared import compare_judges
from refusal_lab.errors import NothingToDraw
from refusal_lab.locales import joined, listed, percent, t, term
from refusal_lab.locales.tables import named
from refusal_lab.plots.canvas import canvas, name_rows, row_labels
from refusal_lab.plots.public import Drawn, plot
from refusal_lab.plots.rows import bank_panels, grouped, values_beside, whiskers
from refusal_lab.plots.style import colour
from refusal_lab.plots.wording import finding, in_numbers, left_out, most, worded
from refusal_lab.table import column, has
from refusal_lab.table.facts import stated

_MOST_ROWS = 20
_ESTIMATES = ("judge", "human", "corrected")


@plot("judge rate low high | definition rate low high | judge_rate human_rate corrected_rate", compare_judges)
def judge_rates(data: pd.DataFrame, ax: Axes | None = None) -> Drawn:
    """The same replies' rate under each judge of `rl.compare_judges`, or each definition of `rl.compare_definitions`.

    The row marked `is_reference` is dark. From `stats.corrected_rates`, it draws the judge, the labels and the two
    combined.
    """
    every = data if "rate" in data else _estimates(data)
    way = next((name for name in ("estimate", "judge", "definition") if column(every, name).nunique() > 1), None)
    if not (way and has(every, "rate")):
        raise NothingToDraw(t("findings.no_rate" if way else "findings.one_judge"))
    every = grouped(every, apart=["expected", way, "judge", "definition", "is_reference"])
    every = every.assign(subject=every["group"], is_reference=every.get("is_reference", False))
    # Naive substrings are drawn as a warning, and no finding rests on them.
    every["is_naive"] = column(every, "judge").eq("keyword_naive")
    fair = every["rate"].mask(every["is_naive"])
    peers = fair.groupby([every["subject"], column(every, "expected")], dropna=False)
    every = every.assign(least=peers.transform("min"), most=peers.transform("max"), ways=peers.transform("count"))
    spread = every["most"] - every["least"]
    shown = most(every, spread, max(_MOST_ROWS // every[way].nunique(), 1), by="subject")
    shown = shown.iloc[np.argsort(pd.factorize(shown["subject"])[0], kind="stable")]
    is_one = shown["subject"].nunique() == 1
    shown = shown.assign(group=named(shown, [way] if is_one else ["subject", way]))

    for panel, rows, y, shade in (made := bank_panels(shown, ax)):
        reference = rows["is_reference"].to_numpy(bool)
        for row in rows[reference & is_one].itertuples():
            panel.barh(y.mean(), row.high - row.low, np.ptp(y) + 1.2, row.low, color=colour("faint"), alpha=0.45)
        inks = np.select([reference, rows["is_naive"]], [colour("ink"), colour("muted")], shade)
        for ink in dict.fromkeys([colour("ink"), *inks.tolist()]):
            chosen = inks == ink
            whiskers(panel, rows[chosen], y[chosen], ink)
            values_beside(panel, y[chosen], [percent(rate) for rate in rows.loc[chosen, "rate"]], ink)

    widest = every.loc[spread.fillna(-1).idxmax()]
    whose = t("findings.whose" if "model" in every else "findings.whose_all", group=widest["subject"])
    naive_differs = (every["rate"] - every["most"]).abs().gt(0).any()  # If no fair judge does.
    same = "judge_same_but" if naive_differs else f"{way}_same"
    title = finding(f"{way}_differs" if spread.max() > 0 else same, widest, whose=whose)
    is_banded = is_one and bool(shown["is_reference"].any())
    has_naive = bool(shown["is_naive"].any())
    subtitle = joined(t(f"findings.{way}_key"), t("findings.band") * is_banded, t("findings.naive") * has_naive)
    numbers = in_numbers(shown, "rate", spread[shown.index].fillna(0))
    notes = t("plots.no_dot") * shown["rate"].hasnans, left_out(shown, every, "moving", "subject")
    return made[0][0], data, worded(shown, title, subtitle, numbers, *notes, once=[way])


@plot("judge kappa kappa_low kappa_high", lambda replies: compare_judges(replies, by=None))
def kappas(data: pd.DataFrame, ax: Axes | None = None) -> Drawn:
    """Each `judge`'s `kappa` against the labels, from `rl.compare_judges`. Two raters' own is the dark row."""
    every = data.dropna(subset="kappa").assign(is_reference=lambda rows: rows.get("is_reference", False))
    if every["is_reference"].all():
        raise NothingToDraw(t("findings.no_labels"))
    every = every.sort_values(["is_reference", "kappa"], ascending=False, ignore_index=True)
    every = grouped(
        every.assign(who=named(every, ["judge"]).mask(every["is_reference"], t("findings.raters"))), "who", ()
    )
    shown = every.head(2 * _MOST_ROWS)
    labels, height = row_labels(shown["group"])
    ax = ax or canvas(height)
    rows = shown.assign(rate=shown["kappa"], low=shown["kappa_low"], high=shown["kappa_high"])
    y, raters = np.arange(len(rows)), rows["is_reference"].to_numpy(bool)
    for chosen, ink in ((raters, colour("ink")), (~raters, colour("accent"))):
        whiskers(ax, rows[chosen], y[chosen], ink)
        values_beside(ax, y[chosen], [f"{kappa:.2f}" for kappa in rows.loc[chosen, "kappa"]], ink)
    for ceiling in rows.loc[raters, "kappa"].nlargest(1):
        ax.axvline(ceiling, color=colour("muted"), linewidth=0.8, linestyle=(0, (4, 2)))
    name_rows(ax, labels)
    ax.set(xlim=(min(0, rows["low"].min()) - 0.03, 1.03), xlabel=t("compare_judges.kappa_axis"))
    ax.locator_params("x", nbins=5)
    ax.xaxis.grid(True)

    judges = shown[~raters]
    reference = listed(term(name, "judge") for name in stated(judges, "reference") or ["labels"])
    is_tied = judges["kappa"].round(2).eq(judges["kappa"].round(2).max()).sum() > 1
    title = finding(
        "kappas_one" if len(judges) == 1 else "kappas_tied" if is_tied else "kappas",
        judges.iloc[0],
        reference=reference,
    )
    labelled = judges.groupby("judge")["labelled"].sum().max() if "labelled" in judges else 0
    about = judges.filter(["judge", "judge_basis", "definition", "partial_counts", "turn", "data_source"])
    words = worded(
        about.assign(interval_method="kappa"),
        title,
        t("findings.kappas_key"),
        in_numbers(shown, "kappa"),
        left_out(shown, every, "best"),
        n=t("plots.labelled", n=labelled) if labelled else "",
    )
    return ax, data, words


def _estimates(data: pd.DataFrame) -> pd.DataFrame:
    """The table of `corrected_rates` with a row for each of its three estimates."""
    corrected = data.dropna(subset="corrected_rate")
    if corrected.empty:
        raise NothingToDraw(t("findings.not_corrected"))
    parts = [
        corrected.assign(
            **{end: corrected[f"{name}_{end}"] for end in ("rate", "low", "high")},
            estimate=t(f"findings.estimate_{name}"),
            is_reference=name == "corrected",
        )
        for name in _ESTIMATES
    ]
    return pd.concat(parts, ignore_index=True)
