"""Whose verdicts a prepared table holds, in words: the same account for the commands, the figures and the methods."""

import pandas as pd

from refusal_lab import table
from refusal_lab.judges import choice
from refusal_lab.labelling import store
from refusal_lab.locales import definition_in_words, joined, listed, t, term


def judge_name(replies: pd.DataFrame, column: str = "verdict") -> str:
    """What to call a verdict column. The labels are called human only if the table says that they are."""
    if (column := table.judge_column(replies, column)) == "label":
        return term(table.label_source(replies), "judge")
    name = column.removeprefix("judge_")
    name = column if name in ("human", "model", "unknown") else term(name, "judge")
    known = table.about_judge(replies, column).filter(regex="model|rubric").items()
    facts = [
        t("page.rubric" if "rubric" in title else "page.judge_model", name=listed(sorted(values.dropna().unique())))
        for title, values in known
        if values.notna().any()
    ]
    return t("page.defined", name=name, means=listed(facts)) if facts else name


def judge_and_corrections(replies: pd.DataFrame, column: str, final: pd.Series) -> str:
    """A judge's name, with the number of its verdicts that were corrected by hand to give the `final` ones."""
    name, picked = judge_name(replies, column), table.verdicts(store.with_picks(replies, column))
    changed = (picked.ne(table.verdicts(replies[column])) & picked.eq(table.verdicts(final))).sum()
    return t("page.picked", judge=name, n=changed) if changed else name


def labels_used(replies: pd.DataFrame) -> str:
    """The folder, count and hash of each label file that was laid over the table; empty if there is none."""
    places = [t("labels.laid", **row) for row in store.origins(replies).to_dict("records")]
    return t("labels.used", places=listed(places, len(places))) if places else ""


def account(replies: pd.DataFrame) -> str:
    """The judge, its definition and any stored labels."""
    column = table.judge_column(replies)
    judge = judge_and_corrections(replies, column, replies["verdict"])
    stored = t("page.stored", column=column) if column == "judge_llm" else ""
    defined = t("page.foot_definition", text=definition_in_words(choice.stated_definition(replies, column)))
    return joined(t("page.foot_judge", text=judge), stored, defined, labels_used(replies))
