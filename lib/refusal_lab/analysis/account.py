"""Whose verdicts a table holds and how they were counted, in words: for the commands, the figures and the methods."""

import pandas as pd

from refusal_lab import table
from refusal_lab.labelling import store
from refusal_lab.locales import definition_in_words, joined, listed, t, term
from refusal_lab.table import facts
from refusal_lab.table.definitions import DEFINITIONS


def judge_name(replies: pd.DataFrame, column: str = "verdict") -> str:
    """What to call a verdict column. The labels are called human only if the table says that they are."""
    return judge(facts.of_replies(replies, table.judge_column(replies, column)))


def judge(result: pd.DataFrame) -> str:
    """The judge behind a result table, with its model, its rubric, and the number of verdicts corrected by hand."""
    name = listed(term(code, "judge") for code in facts.stated(result, "judge"))
    details = facts.stated(result, "judge_model")
    details += [t("page.rubric", name=rubric) for rubric in facts.stated(result, "judge_rubric")]
    name = t("page.defined", name=name, means=listed(details)) if details else name
    corrected = pd.to_numeric(table.column(result, "by_hand"), errors="coerce").sum()
    return t("page.picked", judge=name, n=corrected) if corrected else name


def judge_with_caveats(result: pd.DataFrame) -> str:
    """As `judge`, followed by its `caveats`, such as that it was trained on these replies."""
    said = caveats(result)
    return t("page.caveats", judge=judge(result), caveats=said.rstrip(".。")) if said else judge(result)


def caveats(result: pd.DataFrame) -> str:
    """What must be known about the judges of a result table."""
    return joined(*(t(f"page.basis_{basis}") for basis in facts.stated(result, "judge_basis")))


def definition(result: pd.DataFrame) -> str:
    """The definition of a refusal behind a result table; empty if the table names no judge."""
    names = [name for name in facts.stated(result, "definition") if name in DEFINITIONS]
    if len(names) > 1:
        return listed(term(name, "judges.definition") for name in names)
    return definition_in_words(next(iter(names), None)) if "judge" in result else ""


def interval_method(result: pd.DataFrame) -> str:
    """How a result table's intervals were worked out."""
    methods = t("terms.semicolon").join(term(name, "method") for name in facts.stated(result, "interval_method"))
    if {"prompts", "n"} <= set(result) and methods and result["prompts"].lt(result["n"]).any():
        methods += t("page.widened")
    if table.has(result, "corrected_rate") and methods and "safe_start" not in result:
        methods += t("page.corrected_limits")
    levels = listed(f"{100 * float(level):g}%" for level in facts.stated(result, "interval_level"))
    return methods.replace("95%", levels) if levels else methods


def correction(result: pd.DataFrame) -> str:
    """Whether labels on a random sample correct the result; empty if there are none."""
    if table.has(result, "corrected_rate") or table.column(result, "corrected").eq(True).any():
        return t("page.corrected")
    return t("page.not_corrected") if table.has(result, "labels_drawn") else ""


def turn(result: pd.DataFrame) -> str:
    """Which one turn of conversations a result is about; empty for single replies, or for several turns."""
    turns = pd.to_numeric(table.column(result, "turn"), errors="coerce").dropna().unique()
    return t("page.first_turns" if turns[0] == 1 else "page.one_turn", turn=turns[0]) if len(turns) == 1 else ""


def sample(result: pd.DataFrame) -> str:
    """That a result is of a random sample of the replies, if it is."""
    return joined(*(t("page.sampled", n=float(size)) for size in facts.stated(result, facts.SAMPLED_FROM)))


def counting(result: pd.DataFrame) -> list[str]:
    """All that a reader of a result table must know of how it was counted, a sentence each."""
    parts = {"judge": judge_with_caveats(result), "definition": definition(result), "method": interval_method(result)}
    said = [t(f"page.foot_{part}", text=text) for part, text in parts.items() if text]
    said += [t("page.strict" if way == "False" else "page.lenient") for way in facts.stated(result, "partial_counts")]
    return list(filter(None, [turn(result), sample(result), *said, *choices(result)]))


def choices(result: pd.DataFrame) -> list[str]:
    """What the analyst chose that could have moved the rates: the meaning of unknown rows, and pooling."""
    said = [t("page.settled", choices=text) for text in facts.stated(result, table.UNKNOWN_AS)]
    return [*said, t("page.pooled")] if table.has(result, table.POOLED) else said


def labels_used(replies: pd.DataFrame) -> str:
    """The folder, count and hash of each label file that was laid over the table; empty if there is none."""
    places = [t("labels.laid", **row) for row in store.origins(replies).to_dict("records")]
    return t("labels.used", places=listed(places, len(places))) if places else ""


def account(replies: pd.DataFrame) -> str:
    """A prepared table's judge, its definition and any stored labels."""
    column, about = table.judge_column(replies), facts.of_replies(replies)
    stored = t("page.stored", column=column) if column == "judge_llm" else ""
    defined = t("page.foot_definition", text=definition(about))
    return joined(t("page.foot_judge", text=judge(about)), stored, defined, labels_used(replies))
