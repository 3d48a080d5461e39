"""The rates and the comparison as Markdown and as LaTeX, for a pull request or a paper. Names stay text in both."""

import re
from collections.abc import Iterable
from typing import Any, TypeAlias

import pandas as pd

from refusal_lab.locales import signed, span, t, tables, term
from refusal_lab.locales.names import shown

Table: TypeAlias = pd.DataFrame | dict[str, Any]
_LATEX = {char: rf"\{char}" for char in "&%$#_{}"} | {"\\": r"\textbackslash{}", "−": "$-$", "κ": r"$\kappa$"}
_LATEX |= {"~": r"\textasciitilde{}", "^": r"\textasciicircum{}", "|": r"\textbar{}", "`": r"\textasciigrave{}"}
# The end of a row would take a [ or * after it for its own argument.
_LATEX |= {"<": r"\textless{}", ">": r"\textgreater{}", "[": "{[}", "*": "{*}"}


def to_markdown(result: Table, notes: Iterable[str] = (), title: str = "") -> str:
    """A table from `rates` or `compare`, or any other, as Markdown. Its own notes and `notes` follow as a list."""
    view = _view(result)
    marks = ["**" * (header == t("gate.column_outcome")) for header in view["headers"]]
    rows = [[mark + _markdown(cell) + mark for mark, cell in zip(marks, row, strict=True)] for row in view["rows"]]
    grid = [f"| {' | '.join(row)} |" for row in [map(_markdown, view["headers"]), *rows]]
    grid.insert(1, "".join("|--:" if numeric else "|---" for numeric in view["numeric"]) + "|")
    listing = "\n".join(f"- {_markdown(note)}" for note in _notes(result, notes))
    return "\n\n".join(filter(None, [title and f"### {_markdown(title)}", "\n".join(grid), listing]))


def to_latex(result: Table, notes: Iterable[str] = (), title: str = "") -> str:
    """The same as a `tabular`, which needs the booktabs package. The notes are comments, to make a caption from."""
    view = _view(result)
    head, *rows = (" & ".join(map(_latex, row)) + r" \\" for row in [view["headers"], *view["rows"]])
    begin = r"\begin{tabular}{" + "".join("r" if numeric else "l" for numeric in view["numeric"]) + "}"
    comments = [f"% {tables.one_line(note)}" for note in _notes(result, [title, *notes])]
    return "\n".join([*comments, begin, r"\toprule", head, r"\midrule", *rows, r"\bottomrule", r"\end{tabular}"])


def with_range(rates: pd.DataFrame) -> pd.DataFrame:
    """A table of rates with `judge_range`, the range that allows for the judge, in words."""
    return rates.assign(judge_range=[span(*row) for row in rates[["judge_low", "judge_high"]].to_numpy(float)])


def _view(result: Table) -> dict[str, Any]:
    """The columns that a reader needs, as text. What is a `tables.view` already stays as it is."""
    if isinstance(result, dict):
        return result
    if {"outcome", "before", "after", "gap"} <= set(result):
        return _comparison(result)
    if not {"total", "k", "n", "rate", "judge_low", "judge_high"} <= set(result):
        return tables.view(result.reset_index() if any(result.index.names) else result, None, most=len(result))
    rates = with_range(result)
    show = dict.fromkeys([*result.loc[:, :"total"].columns[:-1], "k", "n"], "") | {"rate": t("rates.column_rate")}
    if rates.filter(["corrected_rate"]).count().any():
        show |= {"rate": t("rates.column_uncorrected"), "labelled": "", "corrected_rate": ""}
    show |= {"judge_range": ""} if rates["judge_low"].count() else {}
    show |= {"unknown": t("rates.column_left_out")} if rates.filter(["unknown"]).any(axis=None) else {}
    return tables.view(rates, show, most=len(rates))


def _comparison(found: pd.DataFrame) -> dict[str, Any]:
    gaps = found[["gap", "low", "high"]].astype(float).map(signed).to_dict("records")
    found = found.assign(
        bank=[term(bank, "prompts") for bank in found["expected"]],
        outcome=[term(outcome, "gate.outcome") for outcome in found["outcome"]],
        points=[t("gate.points", **gap) for gap in gaps],
    )
    versions = found[["before", "after"]].drop_duplicates()
    names = [*list(versions) * (len(versions) > 1), "bank", "outcome", "n", "rate_before", "rate_after", "points"]
    show = {name: t(f"gate.column_{name}") for name in names}
    if len(versions) == 1:
        show |= {f"rate_{side}": shown(str(name)) for side, name in versions.iloc[0].items()}
    return tables.view(found, show, most=len(found))


def _notes(result: Table, notes: Iterable[str]) -> list[str]:
    return list(dict.fromkeys(filter(None, [*notes, *getattr(result, "attrs", {}).get("notes", [])])))


def _markdown(text: str) -> str:
    return re.sub(r"[\\`*_\[\]<>|~&@#$]", r"\\\g<0>", tables.one_line(text))


def _latex(text: str) -> str:
    return re.sub("-(?=-)", "-{}", tables.one_line(text).translate(str.maketrans(_LATEX)))  # -- would be a dash.
