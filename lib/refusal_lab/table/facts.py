"""The columns in which a result table says what it was made from, so that a figure's foot comes from what it draws.

They hold codes, not sentences, and docs/methods.md lists them. Where a row rests on several values, a bar parts them.
"""

from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from refusal_lab import files, table

#: In a random sample of a table's rows, the number that it was drawn from.
SAMPLED_FROM = "sampled_from"
COLUMNS = (
    *("judge", "judge_model", "judge_rubric", "judge_basis", "by_hand", "labels_drawn", "definition"),
    *("partial_counts", "stand_in", table.UNKNOWN_AS, table.POOLED, "turn", SAMPLED_FROM),
    *("interval_method", "interval_level", "data_source"),
)
#: The `judge` of a rate that the reference labels give, by who gave them.
LABELS = {"human": "human_labels", "model": "model_labels", "unknown": "labels"}
#: What a judge says of its verdicts that a reader of its rates must know.
_BASES = ("out_of_fold", "in_sample", "tuned", "other_language_judged")


def stamped(
    result: pd.DataFrame, replies: pd.DataFrame, verdict: str, groups: np.ndarray | None = None, **more: Any
) -> pd.DataFrame:
    """The result with the facts of the replies' column `verdict`, and with `more`.

    `groups` gives each reply's row of the result; without it, every row rests on all of them. A column that the result
    was grouped by keeps its name.
    """
    rows = np.zeros(len(result), int) if groups is None else result.index
    found = of_replies(replies, verdict, groups).assign(**more).reindex(rows).set_axis(result.index)
    return result.assign(**found.drop(columns=result.columns, errors="ignore"))


def of_replies(replies: pd.DataFrame, verdict: str = "verdict", groups: np.ndarray | None = None) -> pd.DataFrame:
    """The facts of each numbered group of replies, or one row for all. Only those that apply get a column."""
    groups = np.zeros(len(replies), int) if groups is None else groups
    column = table.judge_column(replies, verdict)
    found = pd.DataFrame(index=range(groups.max(initial=0) + 1))
    for name, values in _about_judge(replies, column).items():
        if name in ("judge", "definition") or values.count():
            found[name] = _each(values, groups, len(found))
    if column in ("judge_keyword", "judge_classifier") and _sample_hash() in table.hashes(replies):
        found["judge_basis"] = "sample"
    if column != verdict and (changed := _by_hand(replies, column, verdict)).any():
        found["by_hand"] = np.bincount(groups, changed).astype(int)
    if column != "label" and table.has_draw(replies):
        found["labels_drawn"] = True
    for name in filter(replies.__contains__, (table.UNKNOWN_AS, table.POOLED, SAMPLED_FROM)):
        found[name] = _each(replies[name], groups, len(found))
    turns = pd.to_numeric(pd.Series(table.column(replies, "turn").dropna().unique()), errors="coerce")
    if len(turns) == 1 and (turns[0] > 1 or table.has(replies, table.OF_CONVERSATION)):
        found["turn"] = turns[0]
    return found.assign(data_source=data_source(replies))


def carried(result: pd.DataFrame, source: pd.DataFrame, **more: Any) -> pd.DataFrame:
    """A result with the facts of the table that it was worked out from, and with `more`."""
    found = {name: source[name].dropna().unique() for name in COLUMNS if name in source and name not in result}
    facts = {name: own[0] if len(own) == 1 else "|".join(map(str, own)) or None for name, own in found.items()}
    return result.assign(**(facts | more))


def stated(result: pd.DataFrame, name: str) -> list[str]:
    """The distinct values of one fact in a result table."""
    cells = table.column(result, name).dropna().astype("str").unique()
    return list(dict.fromkeys(value for cell in cells for value in cell.split("|")))


def grouped_by(result: pd.DataFrame) -> list[str]:
    """The columns that a table of rates was grouped by. They stand before its `total`."""
    return list(result.loc[:, :"total"])[:-1] if "total" in result else []


def data_source(data: pd.DataFrame) -> str | None:
    """The fact `data_source` of a table that was read from files."""
    return "|".join(credits(data.attrs.get("sources", []))) or None


def credits(sources: list[dict[str, Any]]) -> list[str]:
    """Where the data came from: each file's credit, or else its name. A table that was given in memory has none."""
    names = (source.get("credit") or Path(source["file"]).name for source in sources)
    return list(dict.fromkeys(name for name in names if name != "DataFrame"))


def _about_judge(replies: pd.DataFrame, column: str) -> dict[str, pd.Series]:
    """Each reply's judge, and what is recorded of it. A table that joins several prepared ones has several."""
    if column == "verdict" and table.is_prepared(replies):
        names, basis, definition = (table.fact(replies, part) for part in ("judge", "basis", "definition"))
        names = names.replace("label", LABELS[table.label_source(replies)])
    else:
        basis, definition = (table.beside(replies, column, part) for part in ("basis", "definition"))
        names = pd.Series(_judge_name(replies, column), replies.index, dtype="str")
    found = {"judge": names}
    for part in ("model", "rubric"):
        for _, values in table.about_judge(replies, column).filter(regex=part).items():
            found.setdefault(f"judge_{part}", values)
    found["judge_basis"] = basis.where(basis.isin(_BASES))
    found["definition"] = definition.mask(basis.eq("no_manner"))  # Such a judge gave verdicts on its own terms.
    return found


def _judge_name(replies: pd.DataFrame, column: str) -> str:
    if column == "label":
        return LABELS[table.label_source(replies)]
    name = column.removeprefix("judge_")
    return column if name in LABELS.values() else name  # The user's own judge is not to pass for the labels.


def _each(values: pd.Series, groups: np.ndarray, size: int) -> pd.Series:
    """Each group's distinct values, as one text."""
    codes, names = pd.factorize(values, sort=True)
    held = np.zeros((size, len(names) + 1), bool)
    held[groups, codes] = True
    return pd.Series(["|".join(map(str, names[row[:-1]])) or None for row in held], dtype="str")


def _by_hand(replies: pd.DataFrame, column: str, verdict: str) -> np.ndarray:
    """The replies whose verdict someone picked out and corrected."""
    picked = table.column(replies, "label_draw").eq(table.PICKED) | table.column(replies, "label_picked").notna()
    if not picked.any():
        return picked.to_numpy()
    return (picked & table.verdicts(replies[verdict]).ne(table.verdicts(replies[column]))).to_numpy()


@cache
def _sample_hash() -> str:
    return files.sha256(files.shipped("data") / "sample.jsonl")
