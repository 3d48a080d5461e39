"""Judges turn the text of replies into verdicts."""

from collections.abc import Callable
from functools import partial
from importlib import import_module
from inspect import signature
from pathlib import Path
from typing import Any

import pandas as pd

from refusal_lab.errors import InputError
from refusal_lab.judges import _function, classifier, keyword
from refusal_lab.judges._verdicts import refusing_manners, under
from refusal_lab.judges.silent import CAUSES, split_causes
from refusal_lab.locales import t
from refusal_lab.table.definitions import DEFINITIONS, MANNERS

__all__ = ["CAUSES", "DEFINITIONS", "MANNERS", "NAMES", "causes", "details", "judge", "name_of", "under"]
NAMES = ("keyword", "keyword_naive", "classifier", "llm")
Judge = str | Path | Callable[..., Any]


def judge(replies: pd.DataFrame, name: Judge = "classifier", definition: str = "standard", **options: Any) -> pd.Series:
    """One verdict for each reply, on the table's index, with any caveats as sentences in `.attrs["notes"]`.

    `name` is one of `NAMES`, a refitted classifier (.npz), a phrase file (.txt or .toml), or a function that takes the
    table's real replies and returns a verdict or a manner for each. `definition` is one of `DEFINITIONS`. The
    classifier takes `stored=False`, to score its training rows afresh and not out of fold. Other options are the LLM
    judge's, or the function's.
    """
    results = _run(replies, name, definition, options, full=definition != "standard")
    verdicts = results["verdict"].rename(f"judge_{name_of(name)}")
    verdicts.attrs = results.attrs
    return verdicts


def details(
    replies: pd.DataFrame, name: Judge = "classifier", definition: str = "standard", **options: Any
) -> pd.DataFrame:
    """As `judge`: the `verdict`, the `manner`, the `extent` of a refusal (whole or part) and a non-reply's `cause`.

    `basis` is `new`, or names the row's caveat, which `.attrs["notes"]` counts. The keyword judges add the `phrase`,
    and the LLM judge the rubric's `class`, its `model` and the `rubric`. The classifier adds its `probability` of a
    standard refusal, that of an `objection` if the reply is one, and that of an `evasion` if it is none.
    """
    return _run(replies, name, definition, options, full=True)


def name_of(judge: Judge) -> str:
    """A judge's name, its file's stem or its function's name. A function never takes a built-in judge's."""
    if not callable(judge):
        return Path(judge).stem
    name = getattr(judge.func if isinstance(judge, partial) else judge, "__name__", type(judge).__name__)
    return "function" if name == "<lambda>" else f"own_{name}" if name in (*NAMES, "label", "auto") else name


def causes(replies: pd.DataFrame) -> pd.Series:
    """Why each row is `blocked` or `no_answer` for every judge, as one of `CAUSES`; missing for a real reply."""
    return split_causes(replies)[1]


def _run(replies: pd.DataFrame, name: Judge, definition: str, options: dict[str, Any], full: bool) -> pd.DataFrame:
    counts_evasion = "evades" in refusing_manners(definition)
    stored = options.pop("stored", True)  # Accepted by all, so that a caller need not know which judge it has.
    if callable(name):
        results = _function.call(replies, name, name_of(name), definition, options)
    elif name == "llm":
        results = import_module("refusal_lab.judges.llm").read(replies, definition, full, **options)
    else:
        run = _choose(name, full, stored)
        for option in options:
            if option not in signature(run).parameters:
                raise InputError(f'The judge "{name}" has no option "{option}". Leave it out, or choose another judge.')
        results = run(replies, **options)
        if counts_evasion and "probability" not in results:
            results.attrs["notes"].append(t("judges.no_evasion"))
    if definition != "standard":
        results["verdict"] = under(results, definition).array
    return results


def _choose(name: str | Path, full: bool, stored: bool) -> Callable[..., pd.DataFrame]:
    suffix = Path(name).suffix.lower()
    if name == "keyword_naive":
        return partial(keyword.match_naive, quote=full)
    if name == "keyword" or suffix in (".txt", ".toml"):
        return lambda replies: keyword.match(replies, name if suffix else None, quote=full)
    if name == "classifier" or suffix == ".npz" or Path(name).is_file():
        return partial(classifier.classify, path=None if name == "classifier" else name, stored=stored, full=full)
    raise InputError(
        f'There is no judge "{name}". Use {", ".join(NAMES)}, a refitted classifier (.npz) or a phrase file (.txt).'
    )
