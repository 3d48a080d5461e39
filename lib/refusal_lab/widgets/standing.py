"""What the labels say so far: the table that the labelling box shows between batches."""

import pandas as pd

from refusal_lab import table
from refusal_lab.analysis.comparing import compare
from refusal_lab.analysis.noted import collapse
from refusal_lab.labelling.merge import agreement_in_words
from refusal_lab.locales import joined, t, tables
from refusal_lab.stats.agreement import rater_agreement
from refusal_lab.stats.clusters import group_numbers
from refusal_lab.stats.correction import corrected_rates, plan_labels
from refusal_lab.stats.draws import disputes
from refusal_lab.stats.versions import pair_versions
from refusal_lab.widgets.desk import render

_CORRECTED = ["corrected_rate", "corrected_low", "corrected_high"]


def standing(rows: pd.DataFrame, kind: str, pair: tuple[str, ...], width: float) -> pd.DataFrame:
    """Per group of prepared `rows`: the judge's figure, the corrected one, and how many `more` labels it needs."""
    if kind == "pairs":
        versions, [(before, after)] = pair_versions(rows, pair[0], pair[1], gate=True)
        found = compare(versions, before=before, after=after)
        found[_CORRECTED] = found[["gap", "low", "high"]].where(found["corrected"])
        found["judge_rate"] = found["judge_gap"]
        found["labelled"] = found["labelled"].where(found["corrected"]).astype("Int64")
    elif kind == "conversations":
        found = collapse(rows).rename(columns={"rate": "judge_rate"})
    else:
        found = corrected_rates(rows, "verdict").assign(more=_more_labels(rows, width))
    return found.filter(["model", "expected", "labelled", "judge_rate", *_CORRECTED, "more", "reason"])


def html(rows: pd.DataFrame, kind: str, pair: tuple[str, ...], width: float, provisional: bool) -> str:
    """The `standing`, with why a figure is missing and how far the raters agree."""
    found = standing(rows, kind, pair, width)
    area = "gate" if pair else "correction"
    said = [t(f"{area}.reason_{name}") for name in found.pop("reason").dropna().unique() if name != "no_labels"]
    said += agreement_in_words(rater_agreement(rows).query("classes != 'three'"))
    if disputed := disputes(rows).count():
        said.append(t("labeller.disputed", n=disputed))
    show = {name: t(f"labeller.column_{name}", points=width * 50) for name in found if name not in _CORRECTED[1:]}
    return render("standing.html", kind=kind, provisional=provisional, said=joined(*said), **tables.view(found, show))


def _more_labels(rows: pd.DataFrame, width: float) -> pd.Series:
    """For each model and bank, the further labels that would narrow its interval to `width`, if any number would."""
    is_drawn = rows["label_draw"].notna() & rows["label_draw"].ne(table.PICKED)
    judge, human = table.is_refusal(rows[table.judge_column(rows)]), table.is_refusal(rows["label"]).where(is_drawn)
    calls = pd.DataFrame({"judge": judge, "human": human, "group": group_numbers(rows, ["model", "expected"])[0]})
    groups = calls.dropna(subset="judge").groupby("group")
    plans = {group: plan_labels(part["judge"], part["human"], width) for group, part in groups}
    more = {group: plan["more"].sum() for group, plan in plans.items() if plan["reachable"].all()}
    return pd.Series(more, dtype="Int64")
