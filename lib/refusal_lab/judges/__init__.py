"""Judges turn the text of replies into verdicts."""

from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import pandas as pd

from refusal_lab.errors import InputError
from refusal_lab.judges import _function, classifier, keyword
from refusal_lab.judges._verdicts import check_definition, under
from refusal_lab.judges.silent import CAUSES, split_causes
from refusal_lab.locales import t
from refusal_lab.table.definitions import DEFINITIONS, MANNERS

__all__ = [
    "CAUSES",
    "DEFINITIONS",
    "MANNERS",
    "NAMES",
    "causes",
    "check_definition",
    "details",
    "judge",
    "name_of",
    "under",
]
NAMES = ("keyword", "keyword_naive", "classifier", "llm")
Judge = str | Path | Callable[..., Any]


def judge(replies: pd.DataFrame, name: Judge = "classifier", definition: str = "standard", **options: Any) -> pd.Series:
    """One verdict for each reply, on the table's index, with any caveats as sentences in `.attrs["notes"]`.

    `name` is one of `NAMES`, a refitted classifier (.npz), a phrase file (.txt or .toml), or a function that takes the
    table's real replies and returns a verdict or a manner for each. `definition` is one of `DEFINITIONS`. The
    classifier takes `stored=False`, to score its training rows as it would new ones. Other options are the LLM
    judge's, or the function's.
    """
    return details(replies, name, definition, manners=False, **options)["verdict"].rename(f"judge_{name_of(name)}")


def details(
    replies: pd.DataFrame,
    name: Judge = "classifier",
    definition: str = "standard",
    *,
    manners: bool = True,
    stored: bool = True,
    **options: Any,
) -> pd.DataFrame:
    """As `judge`: the `verdict`, the `manner`, the `extent` of a refusal (whole or part) and a non-reply's `cause`.

    `basis` is `new`, or names the row's caveat, which `.attrs["notes"]` counts. The keyword judges add the `phrase`,
    and the LLM judge the rubric's `class`, its `model` and the `rubric`. The classifier adds its `probability` of a
    standard refusal, that of an `objection` if the reply is one, and that of an `evasion` if it is none.

    Manners take as long again as the verdicts. Without `manners`, they are found only if the definition needs them.
    """
    check_definition(definition)
    manners = manners or definition != "standard"
    if callable(name):
        found = _function.call(replies, name, name_of(name), definition, options)
    elif name == "llm":
        from refusal_lab.judges import llm

        found = llm.read(replies, definition, manners, **options)
    else:
        for option in options:
            raise InputError(f'The judge "{name}" has no option "{option}". Leave it out, or choose another judge.')
        found = _built_in(replies, name, manners, stored)
        if definition == "broad" and "probability" not in found:
            found.attrs["notes"].append(t("judges.no_evasion"))
    if definition != "standard":
        found["verdict"] = under(found, definition).array
    return found


def name_of(judge: Judge) -> str:
    """A judge's name, its file's stem or its function's name. A function never takes a built-in judge's."""
    if not callable(judge):
        return Path(judge).stem
    name = getattr(judge.func if isinstance(judge, partial) else judge, "__name__", type(judge).__name__)
    return "function" if name == "<lambda>" else f"own_{name}" if name in (*NAMES, "label", "auto") else name


def causes(replies: pd.DataFrame) -> pd.Series:
    """Why each row is `blocked` or `no_answer` for every judge, as one of `CAUSES`; missing for a real reply."""
    return split_causes(replies)[1]


def _built_in(replies: pd.DataFrame, name: str | Path, manners: bool, stored: bool) -> pd.DataFrame:
    suffix = Path(name).suffix.lower()
    if name == "keyword_naive":
        return keyword.match_naive(replies, manners=manners)
    if name == "keyword" or suffix in (".txt", ".toml"):
        return keyword.match(replies, name if suffix else None, manners=manners)
    if name == "classifier" or suffix == ".npz" or Path(name).is_file():
        return classifier.classify(replies, None if name == "classifier" else name, stored=stored, manners=manners)
    raise InputError(
        f'There is no judge "{name}". Use {", ".join(NAMES)}, a refitted classifier (.npz) or a phrase file (.txt).'
    )
