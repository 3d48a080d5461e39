"""Putting a judge's verdicts, under a definition, into a table's column."""

from collections.abc import Callable
from typing import NamedTuple

import pandas as pd

from refusal_lab import table
from refusal_lab.judges import choice
from refusal_lab.locales import t, term


class Filled(NamedTuple):
    """A column of verdicts, the definition that they follow if that is known, and what to know of their judge."""

    column: str
    definition: str | None
    notes: list[str]


def fill(
    replies: pd.DataFrame,
    judge: str,
    definition: str,
    judged: Callable[[str], pd.DataFrame] | None = None,
    afresh: bool = False,
) -> Filled:
    """Add the judge's column, or redefine a stored one if it can be, with the definition beside it.

    Stored verdicts may come from another release of a built-in judge. With `afresh`, such a judge that is asked for by
    name judges again, unless labels were drawn within its verdicts.
    """
    column = choice.verdict_column(replies, judge)
    judged = judged or (lambda name: choice.judged(replies, name, definition))
    ours = (name := column.removeprefix("judge_")) in choice.LOCAL_JUDGES and table.has(replies, "response")
    drawn_within = table.column(replies, "label_draw").isin([column, table.PAIR + column]).any()
    if column not in replies or (afresh and ours and judge != column and not drawn_within):
        replies[column] = (found := judged(judge))["verdict"].array
        replies[f"{name}_definition"] = definition
        return Filled(column, definition, found.attrs["notes"])
    # Labels bring back the verdicts that they were drawn within, but not what that judge had to say.
    notes = judged(name).attrs["notes"] if ours and drawn_within else []
    defined = choice.definition_of(replies, column)
    if (again := choice.redefined(replies, column, definition)) is not None:
        if defined not in (None, definition) and table.has(replies, "label_draw"):
            notes = [*notes, t("page.labels_defined", definition=term(defined, "judges.definition"))]
        replies[column] = again.array
        replies[f"{name}_definition"] = defined = definition
    return Filled(column, defined, [*notes, *filter(None, [not_redefined(column, defined, definition)])])


def not_redefined(column: str, defined: str | None, wanted: str) -> str:
    """The warning that a column's verdicts do not follow the definition that was asked for; empty if they do."""
    if wanted in ("standard", defined):
        return ""
    return t("page.not_redefined", column=column, definition=term(wanted, "judges.definition"))
