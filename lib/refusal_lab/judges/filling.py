"""Putting a judge's verdicts, under a definition, into a table's column."""

import re
from collections.abc import Callable
from typing import Any

import pandas as pd

from refusal_lab import judges, table
from refusal_lab.judges import choice
from refusal_lab.locales import t, term


def details(replies: pd.DataFrame, judge: judges.Judge, definition: str, **options: Any) -> pd.DataFrame:
    """As `judges.details`, and always with each non-reply's `cause`."""
    return _with_causes(replies, judges._run(replies, judge, definition, options, full=True))


def verdicts_only(replies: pd.DataFrame, judge: judges.Judge, definition: str, **options: Any) -> pd.DataFrame:
    """As `details`, for a command that shows no manners: they take as long again, and change no standard verdict."""
    return _with_causes(replies, judges._run(replies, judge, definition, options, full=definition != "standard"))


def _with_causes(replies: pd.DataFrame, found: pd.DataFrame) -> pd.DataFrame:
    if "cause" not in found:
        silent = found["verdict"].isin(["blocked", "no_answer"]).to_numpy()
        found["cause"] = table.column(found, "cause")
        if silent.any():
            found.loc[silent, "cause"] = judges.causes(table.rows_where(replies, silent)).array
    return found


def fill(
    replies: pd.DataFrame,
    judge: judges.Judge,
    definition: str,
    using: Callable[..., pd.DataFrame] = details,
    **options: Any,
) -> str:
    """Add a judge's column to the table, with its details beside it, and give the column's name.

    A judge that is asked for by name judges afresh, since stored verdicts may come from another release. Only a model
    whose labels were drawn within those verdicts keeps them. A stored column is redefined, if it can be.
    """
    column = choice.verdict_column(replies, judge)
    name, stored = column.removeprefix("judge_"), column in replies
    marked = table.draws(replies).rename(columns=table.drawn_within).filter(regex=f"^{re.escape(column)}$").any(axis=1)
    local = judge != column and (name in choice.LOCAL_JUDGES or name != judge) and table.has(replies, "response")
    afresh = local or not stored or bool(options)
    if stored and (marked.any() or not afresh):
        _redefine(replies, column, definition)
    if afresh:
        found = using(replies, judge, definition, **options).set_axis(replies.index).assign(definition=definition)
        if stored and marked.any():
            models = table.column(replies, "model")
            kept = models.isin(models[marked].unique()) & replies[column].notna()
            then = pd.DataFrame({"verdict": replies[column], "definition": table.beside(replies, column, "definition")})
            found = found.mask(kept & found["verdict"].ne(then["verdict"]), axis="index")
            found[list(then)] = found[list(then)].mask(kept, then.astype("str"), axis="index")
        for part in ["verdict", *found.columns.drop("verdict")]:
            replies[column if part == "verdict" else f"{name}_{part}"] = found[part].array
        for part in ("manner", "extent"):
            if part not in found and f"{name}_{part}" in replies:  # It would be an earlier judge's.
                del replies[f"{name}_{part}"]
    return column


def _redefine(replies: pd.DataFrame, column: str, definition: str) -> None:
    if (again := choice.redefined(replies, column, definition)) is None:
        return
    defined = choice.definition_of(replies, column)
    if defined not in (None, definition) and table.has(replies, "label_draw"):
        text = t("page.labels_defined", definition=term(defined, "judges.definition"))
        table.warn(replies, "definition", len(replies), text)
    replies[column] = again.where(replies[column].notna().to_numpy()).array
    replies[f"{column.removeprefix('judge_')}_definition"] = definition


def not_redefined(column: str, defined: str | None, wanted: str) -> str:
    """The warning that a column's verdicts do not follow the definition that was asked for; empty if they do."""
    if wanted in ("standard", defined):
        return ""
    return t("page.not_redefined", column=column, definition=term(wanted, "judges.definition"))
