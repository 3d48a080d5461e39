"""Which judge gives a table's rates, and which column holds its verdicts."""

from pathlib import Path

import pandas as pd

from refusal_lab import judges, table
from refusal_lab.errors import InputError

#: The ways to name no judge.
AUTO = ("auto", "")
LOCAL_JUDGES = ("keyword", "keyword_naive", "classifier")


def labels_cover(replies: pd.DataFrame) -> bool:
    """Whether so many rows have a label that the labels can give the rates."""
    return _coverage(replies, "label") >= table.NEARLY_ALL


def chosen_judge(replies: pd.DataFrame, judge: judges.Judge, labels: bool = True) -> judges.Judge:
    """The judge that was asked for or, for "auto", the first that applies. docs/judges.md gives the order."""
    if judge not in AUTO:
        return judge
    if labels and (labels_cover(replies) or table.EARLIER in replies):
        return "label" if labels_cover(replies) else table.EARLIER
    columns, has_text = table.prefixed(replies, "judge_"), table.has(replies, "response")
    labelled = table.draws(replies)[table.verdicts(table.column(replies, "label")).ne("unjudged").to_numpy()]
    marks = labelled.sum().sort_values(ascending=False, kind="stable").index
    built_in = {f"judge_{name}": name for name in LOCAL_JUDGES}
    if drawn_within := [name for name in map(table.drawn_within, marks) if name in columns]:
        return built_in.get(drawn_within[0], drawn_within[0]) if has_text else drawn_within[0]
    # What cannot be had again here: a paid judge's verdicts, and those of the user's own that a saved table rests on.
    saved = [name for name in table.column(replies, "verdict_column").unique() if name in columns]
    paid = [name for name in ["judge_llm", *saved] if name not in (*built_in, table.EARLIER)]
    # For conversations a refusal judge is only a stand-in.
    stored = [name for name in columns if replies[name].isin(table.CONVERSATION_LABELS).any()]
    stored += [name for name in paid if _coverage(replies, name) >= table.NEARLY_ALL]
    if stored or has_text:
        return stored[0] if stored else "classifier"
    return max([*columns, "label"], key=lambda name: _coverage(replies, name))


def verdict_column(replies: pd.DataFrame, judge: judges.Judge) -> str:
    """The column that holds, or will hold, the verdicts of a judge, a judge's file or a column."""
    if isinstance(judge, str) and judge in replies:
        return judge
    if not (callable(judge) or isinstance(judge, str | Path)):
        raise InputError(f'{judge!r} is not a judge. Give "auto", a name, a column, a file or a function.')
    if judge in judges.NAMES or f"judge_{judge}" in replies:
        return f"judge_{judge}"
    if callable(judge) or Path(judge).is_file():
        return f"judge_{judges.name_of(judge)}"
    known = [*judges.NAMES, "label", *table.prefixed(replies, "judge_"), *table.prefixed(replies, "rater_")]
    raise InputError(f'"{judge}" is not a judge, a column or a file. Use one of: {", ".join(known)}.')


def _coverage(replies: pd.DataFrame, column: str) -> float:
    return float(table.verdicts(table.column(replies, column)).ne("unjudged").mean())
