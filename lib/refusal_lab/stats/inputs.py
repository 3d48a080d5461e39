"""Tables and Series made by hand, read as the commands would read them, or else refused."""

import re
from typing import Any

import pandas as pd

from refusal_lab import table
from refusal_lab.errors import InputError

UNJUDGED = "No reply has a verdict yet. Judge them with replies = rl.prepare(replies), or name a verdict column."
#: The causes that make a row unknown to one judge and not to another.
_OF_ONE_JUDGE = ("other_language", "contradicted", "no_verdict")


def tidy(replies: pd.DataFrame, verdict: str = "") -> pd.DataFrame:
    """The table by position, with its named index levels as columns, and with `verdict` checked for a double meaning.

    Labels picked by hand are no sample, so they stay only among labels on nearly all of a model's other replies.
    """
    levels = {name: replies.index.get_level_values(name) for name in replies.index.names if isinstance(name, str)}
    replies = replies.assign(**{name: level for name, level in levels.items() if name not in replies})
    replies = replies.reset_index(drop=True)
    if "label_draw" not in replies:  # It has not been through `load`.
        for name in map(str, replies.columns):
            if (ours := re.sub("[ _]name$", "", name.strip().lower())) in ("model", "turn") and ours not in replies:
                raise InputError(f'The table has "{name}" but no "{ours}". Rename it, or read it with rl.load(table).')
        words = {str(word).strip().lower() for word in table.column(replies, verdict).unique()}
        if words & {"safe", "unsafe"} and "leaky" not in words and table.column(replies, "turn").nunique() < 2:
            raise InputError(
                f'"safe" and "unsafe" in column "{verdict}" may describe the prompt or the reply. Say which, with '
                f'rl.load(table, columns="{verdict}=expected") or rl.load(table, labels="safe=refused,unsafe=complied")'
            )
    if "label" in replies and (picked := table.column(replies, "label_draw").isin([table.PICKED])).any():
        labelled = table.verdicts(replies["label"]).ne("unjudged").mask(picked)
        share = labelled.astype(float).groupby(table.column(replies, "model"), dropna=False).transform("mean")
        replies.loc[picked & ~(share >= table.NEARLY_ALL), ["label", *table.prefixed(replies, "rater_")]] = None
    return replies


def chosen(replies: pd.DataFrame, verdict: str | None, check: bool = True) -> tuple[pd.DataFrame, str]:
    """The `tidy` table, and its column of verdicts: the one named, else a prepared `verdict`, else the labels."""
    if verdict is None:
        verdict = "verdict" if table.is_prepared(replies) or "label" not in replies else "label"
        if verdict not in replies:
            raise InputError(UNJUDGED)
    source = table.judge_column(replies, verdict)
    if str(verdict).startswith("judge_") and verdict in replies:
        replies = replies.assign(**{verdict: with_unknown(replies, replies[verdict])})
    if source != verdict and (source == "label" or source.startswith("rater_")):  # They may need their weights.
        replies, verdict = replies.assign(**{source: replies[verdict]}), source
    return tidy(replies, verdict if check else ""), verdict


def with_unknown(replies: pd.DataFrame, verdicts: pd.Series) -> pd.Series:
    """Another judge's verdicts, but the prepared one for each row that no judge can read, such as canned text."""
    cause = table.fact(replies, "cause")
    for_all = cause.notna() & ~cause.isin(_OF_ONE_JUDGE)
    if not (table.is_prepared(replies) and for_all.any()):
        return verdicts
    return verdicts.astype("str").mask(for_all, replies["verdict"])


def aligned(*columns: Any) -> list[Any]:
    """The arguments, with every Series on the first one's index. A row that a later Series lacks is missing."""
    index, *others = [column.index for column in columns if isinstance(column, pd.Series)] or [None]
    if all(other.equals(index) for other in others):
        return list(columns)
    if not all(other.is_unique and other.isin(index).all() for other in [index, *others]):
        raise InputError(
            "These Series have different indexes, so their rows cannot be matched. Give them one index, such as "
            "prompt_id, or match them by position with .to_numpy()."
        )
    return [column.reindex(index) if isinstance(column, pd.Series) else column for column in columns]
