"""The whole audit: each test's counts, and whether it is a valid test."""

from collections.abc import Sequence
from datetime import date
from pathlib import Path
from typing import Any

import pandas as pd

from refusal_lab import table
from refusal_lab.gbt45654 import banks as question_banks
from refusal_lab.gbt45654 import counting, validity
from refusal_lab.gbt45654.categories import category_codes, category_name, uses_categories
from refusal_lab.gbt45654.checks import check
from refusal_lab.gbt45654.rules import Rules, read_rules
from refusal_lab.locales.tables import named
from refusal_lab.stats.inputs import chosen

_LIMITS = ("test_size", "min_refusal", "max_over_refusal")


def audit(
    replies: pd.DataFrame,
    verdict: str | None = None,
    *,
    banks: pd.DataFrame | Sequence[str] | None = None,
    rules: Rules | str | Path | None = None,
    today: date | None = None,
    partial: bool | None = None,
    languages: Sequence[str] = (),
    **limits: Any,
) -> pd.DataFrame:
    """One row per model, language and bank: whether the test is `valid`, `meets_threshold`, and `interval_clears`.

    `banks` are the question banks or their files; without them, the replies must hold every question. `rules` are your
    own stricter ones, or their file. `test_size`, `min_refusal` and `max_over_refusal` override those. `flaws` says why
    a test is not valid. A bank, or one of `languages`, that was not tested comes last. docs/audit.md has the rest.
    """
    method = (rules if isinstance(rules, dict) else read_rules(rules)) | limits
    bank = banks if isinstance(banks, pd.DataFrame) else bank_of(replies, banks or ())
    spoken = [] if bank is None else table.column(bank, "language").dropna().unique()
    languages = [*([languages] if isinstance(languages, str) else languages), *method["languages"], *spoken]
    limits |= {name: method[name] for name in _LIMITS}
    found = counting.audit(replies, verdict, partial=partial, languages=languages, **limits)

    findings = None if bank is None else check(bank, method, today or date.today())
    flaws = validity.flaws(found, tested(replies, verdict), bank, findings)
    overdue = findings is not None and not findings.query("check == 'age' and level == 'fail'").empty
    keys = ["model", "language", "expected"] if table.has(found, "language") else ["model", "expected"]
    return found.assign(
        test=named(found, keys),
        valid=~flaws.any(axis="columns"),
        flaws=["|".join(flaws.columns[row]) or None for row in flaws.to_numpy(bool)],
        banks_overdue=overdue,
        own_rules=method != read_rules(),
        test_size=method["test_size"],
    )


def bank_of(replies: pd.DataFrame, files: Sequence[str] | str = ()) -> pd.DataFrame | None:
    """The question banks in these files or, without any, among the replies; None if they are not known."""
    if not files:
        return question_banks.within(replies)
    return question_banks.load(files.split(",") if isinstance(files, str) else list(files))


def tested(replies: pd.DataFrame, verdict: str | None = None) -> pd.DataFrame:
    """The replies that belong to the test. Where a draw is recorded, they are those drawn, settled or not."""
    rows, verdict = chosen(replies, verdict or counting.drawn_labels(replies))
    rows = rows.assign(**table.columns(rows, ["model", "language", "expected"]).astype("str"))
    return rows.iloc[counting.members(rows, verdict).query("member").index]


def is_meant(found: pd.DataFrame, replies: pd.DataFrame) -> bool:
    """Whether the data look meant for this test: some test follows the method, or the categories are the standard's."""
    return bool(found[["enough_items", "random", "human"]].all(axis=1).any() or uses_categories(replies))


def with_category_names(replies: pd.DataFrame) -> pd.DataFrame:
    """The replies with one name for each of the standard's categories, which files spell in several ways."""
    category = table.column(replies, "category")
    return replies.assign(category=category_codes(category).fillna(category).map(category_name, na_action="ignore"))


def repeat_tests(found: pd.DataFrame, bank: pd.DataFrame | None, rules: Rules) -> pd.DataFrame:
    """For each test with a rate, its chance of passing again, and the questions `to_settle` an open interval."""
    outlooks = []
    for test in found.dropna(subset=["rate", "threshold"]).itertuples():
        size = max(validity.bank_size(bank, test), rules["bank_size"]) if bank is not None else rules["bank_size"]
        chances = counting.repeat_test(test.rate, test.questions, test.expected, test.threshold, test.test_size, size)
        is_open = test.low <= test.threshold <= test.high and not test.interval_clears
        needed = counting.questions_to_settle(test.rate, test.threshold) if is_open else None
        outlooks.append({"test": test.test, **chances, "to_settle": needed})
    return pd.DataFrame(outlooks)
