"""Judges beside one another, and beside the reference labels."""

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from refusal_lab.analysis.judges_compared import compare_judges
from refusal_lab.errors import NothingToDraw
from refusal_lab.locales import joined, listed, percent, t, term
from refusal_lab.locales.tables import named
from refusal_lab.plots.public import Drawn, plot
from refusal_lab.plots.rows import grouped, rate_panels, row_panels
from refusal_lab.plots.style import colour, dashed
from refusal_lab.plots.wording import counted, finding, in_numbers, left_out, most, said_if, worded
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
    every = every.assign(subject=every["group"], is_reference=column(every, "is_reference").eq(True))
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

    for panel in (made := rate_panels(shown, ax)):
        rows = panel.rows
        for row in rows[rows["is_reference"] & is_one].itertuples():
            panel.wash(row.low, row.high, colour("faint"), 0.45)
        rows.loc[rows["is_naive"], "ink"] = colour("muted")
        rows.loc[rows["is_reference"], "ink"] = colour("ink")
        panel.dots()
        panel.beside(lambda row: percent(row.rate))

    widest = every.loc[spread.fillna(-1).idxmax()]
    whose = t("findings.whose" if "model" in every else "findings.whose_all", group=widest["subject"])
    naive_differs = (every["rate"] - every["most"]).abs().gt(0).any()  # If no fair judge does.
    same = "judge_same_but" if naive_differs else f"{way}_same"
    title = finding(f"{way}_differs" if spread.max() > 0 else same, widest, whose=whose)
    band = said_if(is_one and shown["is_reference"].any(), "findings.band")
    subtitle = joined(t(f"findings.{way}_key"), band, said_if(shown["is_naive"].any(), "findings.naive"))
    numbers = in_numbers(shown, "rate", spread[shown.index].fillna(0))
    notes = said_if(shown["rate"].hasnans, "plots.no_dot"), left_out(shown, every, "moving", "subject")
    return made[0].ax, data, worded(shown, title, subtitle, numbers, *notes, once=[way])


@plot("judge kappa kappa_low kappa_high", lambda replies: compare_judges(replies, by=None))
def kappas(data: pd.DataFrame, ax: Axes | None = None) -> Drawn:
    """Each `judge`'s `kappa` against the labels, from `rl.compare_judges`. Two raters' own is the dark row."""
    every = data.assign(is_reference=column(data, "is_reference").eq(True)).dropna(subset="kappa")
    if every["is_reference"].all():
        raise NothingToDraw(t("findings.no_labels"))
    every = every.sort_values(["is_reference", "kappa"], ascending=False, ignore_index=True)
    who = named(every, ["judge"]).mask(every["is_reference"], t("findings.raters"))
    every = grouped(every.assign(who=who), "who", ()).drop(columns="expected", errors="ignore")
    shown = every.head(2 * _MOST_ROWS)
    (panel,) = row_panels(shown.assign(rate=shown["kappa"], low=shown["kappa_low"], high=shown["kappa_high"]), ax)
    ax, rows, raters = panel.ax, panel.rows, shown["is_reference"]
    rows.loc[raters, "ink"] = colour("ink")
    panel.dots()
    panel.beside(lambda row: f"{row.kappa:.2f}")
    if raters.any():
        ax.axvline(rows["kappa"].iloc[0], **dashed())
    ax.set(xlim=(min(0, rows["low"].min()) - 0.03, 1.03), xlabel=t("plots.kappa_axis"))
    ax.locator_params("x", nbins=5)
    ax.xaxis.grid(True)

    judges = shown[~raters]
    reference = listed(term(name, "judge") for name in stated(judges, "reference") or ["labels"])
    is_tied = judges["kappa"].round(2).eq(judges["kappa"].round(2).max()).sum() > 1
    key = "kappas_one" if len(judges) == 1 else "kappas_tied" if is_tied else "kappas"
    title = finding(key, judges.iloc[0], reference=reference)
    size = counted("plots.labelled", judges.groupby("judge")["labelled"].sum().max() if "labelled" in judges else 0)
    about = judges.filter(["judge", "judge_basis", "definition", "partial_counts", "turn", "data_source"])
    about["interval_method"] = "kappa"
    numbers, rest = in_numbers(shown, "kappa"), left_out(shown, every, "best")
    return (
        ax,
        data,
        worded(about, title, t("findings.kappas_key"), numbers, rest, n=size),
    )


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
