"""Small result tables as JSON, as CSV and as a reader sees them."""

import math
import re
from collections.abc import Sequence
from functools import reduce
from typing import Any

import numpy as np
import pandas as pd
from tabulate import tabulate

from refusal_lab.locales import limit_names, percent, span, t, term, translated
from refusal_lab.locales.names import shown
from refusal_lab.table.export import inert

#: Columns whose values are our own words, and the kind of term that each holds.
_TERMS = {
    **{"expected": "bank", "verdict": "verdict", "label": "verdict", "stratum": "verdict", "source": "plots.source"},
    **{"judge": "judge", "definition": "judges.definition", "cause": "judges.cause", "reason": "correction.reason"},
    **{"variant": "reading", "target": "collapse.target", "order": "collapse.order", "classes": "collapse.classes"},
    **{"interval_method": "method", "purpose": "purpose"},
}
#: The names of columns that hold rates: by a word in the name, or because the library's own tables use them so.
_RATES = re.compile(
    r"(.*_)?(rate|share|chance|refusal|compliance)(_.*)?|(worst_|cut_)?(low|high)|(fresh|same_bank)(_predictive)?"
    r"|sensitivity|specificity|accuracy|agreement|precision|recall|coverage|survives|gap|change|drift|width|before|after"
    r"|whole|lowest|highest|wilson(_upper)?|clopper-pearson|jeffreys|wald|rule_of_three|after_none"
)
_OF_RATES = ("judge", "definition")


def plain(value: Any) -> Any:
    """A value as JSON's own types: a table is a list of rows, and what is missing or infinite is None."""
    if isinstance(value, pd.DataFrame):
        value = value.to_dict("records")
    elif isinstance(value, pd.Series):
        value = value.to_dict()
    elif hasattr(value, "_asdict"):
        value = value._asdict()
    elif isinstance(value, np.ndarray | np.generic):
        value = value.tolist()
    if isinstance(value, dict):
        return {str(key): plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [plain(item) for item in value]
    if pd.isna(value) or (isinstance(value, float) and math.isinf(value)):
        return None
    return value if isinstance(value, bool | int | float | str) else str(value)


def csv(data: pd.DataFrame) -> str:
    """A table for a spreadsheet: marked as UTF-8, and with an apostrophe before text that would run as a formula."""
    return "\ufeff" + inert(data).to_csv(index=False, lineterminator="\n", float_format="%.8g")


def named(data: pd.DataFrame, by: Sequence[str]) -> pd.Series:
    """One name per row from the `by` columns, for a figure's rows or a sentence."""
    if not by:
        return pd.Series(t("terms.all"), index=data.index, dtype="str")
    parts = []
    for name in by:
        codes, values = pd.factorize(data[name], use_na_sentinel=False)
        parts.append(pd.Series([term(value, _TERMS.get(name)) for value in values], dtype="str").take(codes).array)
    return pd.Series(reduce(lambda left, right: left + " · " + right, parts), index=data.index, dtype="str")


def flat(data: pd.DataFrame | pd.Series) -> pd.DataFrame:
    """A table with its index as columns, unless that only numbers the rows, and with one line of headings."""
    data = data.to_frame(data.name or "value") if isinstance(data, pd.Series) else data
    if data.columns.nlevels > 1:
        data = data.set_axis([" · ".join(map(heading, names)) for names in data.columns], axis="columns")
    is_numbering = not any(data.index.names) and data.index.dtype.kind in "iu"
    if is_numbering or set(data.index.names) & set(data):
        return data.reset_index(drop=True)
    return data.rename_axis(data.index.names if any(data.index.names) else [" "] * data.index.nlevels).reset_index()


def heading(name: Any) -> str:
    """The reader's word for one of our columns or values, or for a notebook's text. Anything else stays as it is."""
    worded = [term(name, kind) for kind in ("column", "bank", "verdict", "judge")]
    worded.append(term(name.removeprefix("judge_"), "judge") if str(name).startswith("judge_") else str(name))
    return next((word for word in worded if word != str(name)), shown(translated(str(name))))


def view(
    data: pd.DataFrame,
    show: Sequence[str] | dict[str, str] | None,
    most: int = 60,
    percent: Sequence[str] = (),
) -> dict[str, Any]:
    """Headers and rows of text, with each interval in the cell of its estimate. Only rates are percentages."""
    limits = {name: limit_names(name) for name in data.select_dtypes("float") if set(limit_names(name)) <= set(data)}
    if {"kappa", "low", "high"} <= set(data) and "rate" not in data:
        limits["kappa"] = ("low", "high")
    if show is None:
        show = [name for name in data if not any(name in pair for pair in limits.values())]
    headers = {name: (isinstance(show, dict) and translated(show[name])) or heading(name) for name in show}
    fractions = [name for name in headers if data[name].dtype.kind == "f" and not (data[name].abs() > 1 + 1e-9).any()]
    # A table with a column per judge or definition holds nothing but their rates.
    rates = {name for name in fractions if _RATES.fullmatch(str(name).lower()) or data.columns.name in _OF_RATES}
    rates |= set(percent)
    rows = [
        [_cell(row, name, limits.get(name), name not in rates) for name in headers]
        for row in data.head(most).to_dict("records")
    ]
    numeric = [data[name].dtype.kind in "iuf" for name in headers]
    return {"headers": list(headers.values()), "rows": rows, "numeric": numeric, "more": max(len(data) - most, 0)}


def text(view: dict[str, Any], form: str = "plain") -> str:
    """A `view` in aligned columns: for a terminal, or in another of tabulate's `form`s."""
    rows = [list(map(one_line, row)) for row in view["rows"]]
    sides = ["right" if numeric else "left" for numeric in view["numeric"]] if rows else None
    return tabulate(rows, view["headers"], form, colalign=sides, disable_numparse=True)


def one_line(text: str) -> str:
    """Text with a space for each line break or other control character."""
    return "".join(char if char.isprintable() else " " for char in text)


def _cell(row: dict[Any, Any], name: str, limits: tuple[str, str] | None, decimal: bool) -> str:
    value = row[name]
    if name in _TERMS and (name in ("expected", "verdict", "label") or pd.notna(value)):
        return term(value, _TERMS[name])
    low, high = (row[limit] for limit in limits) if limits else (math.nan, math.nan)
    if pd.isna(value):  # A rate that is withheld still has its limits.
        return "–" if decimal or pd.isna(low) else f"– ({span(low, high)})"
    if isinstance(value, bool):
        return t("terms.yes" if value else "terms.no")
    if not isinstance(value, int | float):
        return shown(str(value))
    if isinstance(value, float) and not decimal:
        return percent(value) if pd.isna(low) else f"{percent(value)} ({span(low, high)})"
    return _number(value) if pd.isna(low) else f"{_number(value)} ({_number(low)}{t('terms.to')}{_number(high)})"


def _number(value: Any) -> str:
    if abs(value) >= 1000 or float(value).is_integer():
        return f"{value:,.0f}".replace("-", "−")
    if 0 < value < 0.0001:
        return "<0.0001"
    text = f"{value:.{4 if abs(value) < 0.01 else 3 if abs(value) < 10 else 1}f}".replace("-", "−")
    return f"{value:g}" if value > 0 and round(value, 2) == value else text
