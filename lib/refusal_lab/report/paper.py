"""The rates and the comparison as Markdown and as LaTeX, for a pull request or a paper. Names stay text in both."""

import re
import sys
from collections.abc import Iterable, Sequence
from typing import Any

import pandas as pd

from refusal_lab import table
from refusal_lab.analysis import account
from refusal_lab.locales import signed, span, t, tables, term
from refusal_lab.locales.names import shown
from refusal_lab.table import facts

_LATEX = {char: rf"\{char}" for char in "&%$#_{}"} | {"\\": r"\textbackslash{}", "−": "$-$", "κ": r"$\kappa$"}
_LATEX |= {"~": r"\textasciitilde{}", "^": r"\textasciicircum{}", "|": r"\textbar{}", "`": r"\textasciigrave{}"}
# The end of a row would take a [ or * after it for its own argument.
_LATEX |= {"<": r"\textless{}", ">": r"\textgreater{}", "[": "{[}", "*": "{*}"}


def to_markdown(result: pd.DataFrame, notes: Iterable[str] = (), title: str = "") -> str:
    """A table from `rates` or `compare`, or any other, as Markdown. How it was counted and `notes` follow as a list."""
    cells = view(result, sys.maxsize)
    marks = ["**" * (header == t("gate.column_outcome")) for header in cells["headers"]]
    rows = [[mark + _markdown(cell) + mark for mark, cell in zip(marks, row, strict=True)] for row in cells["rows"]]
    grid = tables.text(cells | {"headers": list(map(_markdown, cells["headers"])), "rows": rows}, "pipe")
    listing = "\n".join(f"- {_markdown(note)}" for note in _notes(result, notes))
    return "\n\n".join(filter(None, [title and f"### {_markdown(title)}", grid, listing]))


def to_latex(result: pd.DataFrame, notes: Iterable[str] = (), title: str = "") -> str:
    """The same as a `tabular`, which needs the booktabs package. The notes are comments, to make a caption from."""
    cells = view(result, sys.maxsize)
    head, *rows = (" & ".join(map(_latex, row)) + r" \\" for row in [cells["headers"], *cells["rows"]])
    begin = r"\begin{tabular}{" + "".join("r" if numeric else "l" for numeric in cells["numeric"]) + "}"
    comments = [f"% {tables.one_line(note)}" for note in _notes(result, [title, *notes])]
    return "\n".join([*comments, begin, r"\toprule", head, r"\midrule", *rows, r"\bottomrule", r"\end{tabular}"])


def with_range(rates: pd.DataFrame) -> pd.DataFrame:
    """A table of rates with `judge_range`, the range that allows for the judge, in words."""
    return rates.assign(judge_range=[span(*row) for row in rates[["judge_low", "judge_high"]].to_numpy(float)])


def view(result: pd.DataFrame, most: int, percent: Sequence[str] = ()) -> dict[str, Any]:
    """The columns that a reader needs of a table, as text."""
    result = tables.flat(result)
    if {"outcome", "before", "after", "gap"} <= set(result):
        return _comparison(result, most)
    if {"first", "second", "gap", "p_holm", "differs"} <= set(result):
        return _pairs(result, most)
    if {"safe_start", "collapsed", "n", "rate", "incomplete"} <= set(result):
        return _collapse(result, most)
    if not {"total", "k", "n", "rate", "judge_low", "judge_high"} <= set(result):
        said = [name for name in facts.COLUMNS if "data_source" in result and table.column(result, name).nunique() < 2]
        return tables.view(result.drop(columns=said, errors="ignore"), None, most, percent)
    rates = with_range(result)
    show = dict.fromkeys([*facts.grouped_by(result), "k", "n"], "") | {"rate": t("rates.column_rate")}
    if rates.filter(["corrected_rate"]).count().any():
        show |= {"rate": t("rates.column_uncorrected"), "labelled": "", "corrected_rate": ""}
    show |= {"judge_range": ""} if rates["judge_low"].count() else {}
    show |= {"unknown": t("rates.column_left_out")} if rates.filter(["unknown"]).any(axis=None) else {}
    return tables.view(rates, show, most)


def _comparison(found: pd.DataFrame, most: int) -> dict[str, Any]:
    """A row for each kind of prompt, and under it one for each of its failing categories."""
    rows = []
    for row in found.to_dict("records"):
        outcome = row["outcome"] if row["outcome"] == row.get("pooled_outcome", row["outcome"]) else "fail_in_category"
        rows.append(row | {"bank": term(row["expected"], "prompts"), "outcome": outcome})
        for failing in row.get("failing_categories", []):
            rows.append(row | failing | {"bank": t("gate.category", name=failing["category"]), "outcome": "fail"})
    found = pd.DataFrame(rows).astype({"rate_before": float, "rate_after": float})
    found["outcome"] = [term(outcome, "gate.outcome") for outcome in found["outcome"]]
    found["points"] = _points(found[["gap", "low", "high"]])
    versions = found[["before", "after"]].drop_duplicates()
    names = [*list(versions) * (len(versions) > 1), "bank", "outcome", "n", "rate_before", "rate_after", "points"]
    show = {name: t(f"gate.column_{name}") for name in names}
    if len(versions) == 1:
        show |= {f"rate_{side}": shown(str(name)) for side, name in versions.iloc[0].items()}
    return tables.view(found, show, most)


def _collapse(found: pd.DataFrame, most: int) -> dict[str, Any]:
    """The table of `collapse`, whose `rate` is no refusal rate."""
    show = dict.fromkeys([*found.loc[:, :"conversations"], "safe_start", "undecided", "collapsed"], "")
    show["rate"] = t("collapse.collapse")
    if table.has(found, "corrected_rate"):
        show |= {"labelled": "", "corrected_rate": ""}
    return tables.view(found, show, most)


def _pairs(found: pd.DataFrame, most: int) -> dict[str, Any]:
    """Each pair's change from the earlier model to the later or, with no order, from the second to the first."""
    if "change" not in found:
        ends = {"change": found["gap"], "change_low": found["low"], "change_high": found["high"]}
        found = found.assign(earlier=found["second"], later=found["first"], **ends)
    found = found.assign(points=_points(found[["change", "change_low", "change_high"]]))
    return tables.view(found, ["expected", "earlier", "later", "points", "p", "p_holm", "differs"], most)


def _points(gaps: pd.DataFrame) -> list[str]:
    return [
        t("gate.points", gap=gap, low=low, high=high) for gap, low, high in gaps.astype(float).map(signed).to_numpy()
    ]


def _notes(result: pd.DataFrame, notes: Iterable[str]) -> list[str]:
    said = [*notes, *account.counting(result), *result.attrs.get("notes", [])]
    return list(dict.fromkeys(filter(None, said)))


def _markdown(text: str) -> str:
    return re.sub(r"[\\`*_\[\]<>|~&@#$]", r"\\\g<0>", tables.one_line(text))


def _latex(text: str) -> str:
    return re.sub("-(?=-)", "-{}", tables.one_line(text).translate(str.maketrans(_LATEX)))  # -- would be a dash.
