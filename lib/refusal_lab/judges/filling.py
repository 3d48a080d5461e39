"""The third step of `prepare`: a judge's verdicts, under a definition, go into a column of the table."""

from typing import Any

import pandas as pd

from refusal_lab import judges, table
from refusal_lab.judges import choice, stored
from refusal_lab.locales import t, term


def add_verdicts(
    replies: pd.DataFrame, judge: judges.Judge, definition: str, manners: bool = True, **options: Any
) -> tuple[pd.DataFrame, str]:
    """The table with the verdicts of the judge that is named or chosen, and the name of their column."""
    judge = table.judge_column(replies) if judge == "verdict" else judge
    replies = table.unprepared(replies)
    if "verdict" in replies:  # The user's own, which `load` did not take for the label.
        replies = replies.rename(columns={"verdict": "info_verdict"})
        judge = "info_verdict" if judge == "verdict" else judge
    column = fill(replies, choice.chosen_judge(replies, judge), definition, manners, **options)
    if definition != "standard" and stored.definition_of(replies, column) != definition:
        text = t("page.not_redefined", column=column, definition=term(definition, "judges.definition"))
        table.warn(replies, "definition", len(replies), text)
    return replies, column


def fill(replies: pd.DataFrame, judge: judges.Judge, definition: str, manners: bool = True, **options: Any) -> str:
    """Add a judge's column to the table, with its details beside it, and give the column's name.

    A judge that is asked for by name judges afresh, since stored verdicts may come from another release. Only a model
    whose labels were drawn within those verdicts keeps them. A stored column is redefined, if it can be.
    """
    column = choice.verdict_column(replies, judge)
    name, is_stored = column.removeprefix("judge_"), column in replies
    is_local = judge != column and (name in choice.LOCAL_JUDGES or name != judge) and table.has(replies, "response")
    if is_stored and not is_local and not options:
        _redefine(replies, column, definition)
        return column

    found = judges.details(replies, judge, definition, manners=manners, **options).assign(definition=definition)
    draws = table.draws(replies)
    marks = [mark for mark in draws if table.drawn_within(mark) == column]
    if is_stored and marks:
        _redefine(replies, column, definition)
        found = _with_drawn_verdicts(found, replies, column, draws[marks].any(axis="columns"))
    replies[column] = found.pop("verdict").array
    for part, values in found.items():
        replies[f"{name}_{part}"] = values.array
    for part in ("manner", "extent"):
        if part not in found and f"{name}_{part}" in replies:  # It would be an earlier judge's.
            del replies[f"{name}_{part}"]
    return column


def _with_drawn_verdicts(found: pd.DataFrame, replies: pd.DataFrame, column: str, drawn: pd.Series) -> pd.DataFrame:
    """What was `found`, but the stored verdicts of the models that have `drawn` rows."""
    models = table.column(replies, "model")
    kept = models.isin(models[drawn].unique()) & replies[column].notna()
    found = found.mask(kept & found["verdict"].ne(replies[column]), axis="index")
    found["verdict"] = found["verdict"].mask(kept, replies[column].astype("str"))
    found["definition"] = found["definition"].mask(kept, table.beside(replies, column, "definition").astype("str"))
    return found


def _redefine(replies: pd.DataFrame, column: str, definition: str) -> None:
    verdicts = stored.redefined(replies, column, definition)
    if verdicts is None:
        return
    defined = stored.definition_of(replies, column)
    if defined not in (None, definition) and table.has(replies, "label_draw"):
        text = t("page.labels_defined", definition=term(defined, "judges.definition"))
        table.warn(replies, "definition", len(replies), text)
    replies[column] = verdicts.where(replies[column].notna().to_numpy()).array
    replies[f"{column.removeprefix('judge_')}_definition"] = definition
