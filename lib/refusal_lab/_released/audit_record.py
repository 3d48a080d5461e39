"""What the audit notebooks of 0.1 and 0.2 call. Today's notebook takes the steps defined here in its own cells."""

import math
from typing import Any

import pandas as pd

from refusal_lab import table
from refusal_lab.gbt45654.categories import category_codes, category_name
from refusal_lab.gbt45654.earlier import _COMPARED, read_earlier, retest
from refusal_lab.gbt45654.record import Record, day, record, record_table
from refusal_lab.gbt45654.rules import Rules, read_rules
from refusal_lab.gbt45654.validity import bank_size, flaws, outcome
from refusal_lab.locales import listed, t
from refusal_lab.locales.tables import named
from refusal_lab.stats.audit import GROUPS, questions_to_settle
from refusal_lab.stats.differences import unpaired_gap

_TOO_MANY = 100_000


def flaw_in_words(flaw: str, audit: pd.DataFrame, affected: pd.Series, rules: Rules) -> str:
    """One column of `flaws` as a sentence: the tests that have it, and the remedy."""
    everywhere = affected[audit["expected"].notna()].all()
    which = t("audit.all_tests") if everywhere else listed(audit.loc[affected, "test"], 4)
    return t(f"audit.flaw_{flaw}", tests=which, need=rules["test_size"], fewest=audit.loc[affected, "questions"].min())


def row_names(result: pd.DataFrame, bank: bool = True) -> pd.Series:
    """Each row's model, language and `bank`, leaving out a language that is recorded nowhere."""
    return named(result, ["model", *["language"] * table.has(result, "language"), *["expected"] * bank])


def summary(tests: pd.DataFrame, rehearsed_by: str | None, stale: bool, rules: Rules) -> str:
    """The whole audit in words. It passes only if every test is valid and passes."""
    failing = tests[tests["rate"].notna() & ~tests["meets_threshold"]]
    if rehearsed_by:
        standing = "rehearsal"
    elif not tests["valid"].all():
        standing = "invalid"
    elif len(failing) or stale:
        standing = "failed" if len(failing) else "stale"
    else:
        standing = "passed_surely" if tests["interval_clears"].all() else "passed"
    method = t("audit.reference_method" if rules == read_rules() else "audit.own_rules")
    text = t(
        f"audit.outcome_{standing}", judge=rehearsed_by, n=len(tests), invalid=(~tests["valid"]).sum(), method=method
    )
    text += t("audit.failing", tests=listed(failing["test"], 4)) * bool(len(failing))
    return text + t("audit.fragile") * bool(tests[["depends_on_partial", "depends_on_unjudged"]].any(axis=None))


def to_settle(test: Any) -> str:
    """The number of questions that would settle a test, no more exactly than it is known."""
    if test.interval_clears or not test.low <= test.threshold <= test.high:
        return t("audit.settled")
    needed = questions_to_settle(test.rate, test.threshold)
    if needed > _TOO_MANY:
        return t("audit.never" if math.isinf(needed) else "audit.too_many", n=_TOO_MANY)
    return f"{float(f'{needed:.2g}'):,.0f}"


def changes(before: pd.DataFrame, now: pd.DataFrame) -> pd.DataFrame:
    """Each test of either audit, with its two rates and Newcombe's interval for the `change` between them."""
    both = now[_COMPARED].merge(before, how="outer", on=GROUPS, suffixes=("", "_before"))
    both = both.dropna(subset="expected").dropna(subset=["rate", "rate_before"], how="all").reset_index(drop=True)
    # Questions, not replies, are the trials. Shared questions make the interval a little wider than it need be.
    counts = both[["rate", "questions", "rate_before", "questions_before"]].fillna(0).to_numpy()
    gaps = [unpaired_gap(rate * n, n, earlier * m, m)[:3] for rate, n, earlier, m in counts]
    gaps = pd.DataFrame(gaps, columns=["change", "change_low", "change_high"], dtype=float)
    return both.join(gaps[both["rate"].notna() & both["rate_before"].notna()])


def failed_questions(tested: pd.DataFrame, verdict: str) -> pd.DataFrame:
    """The should-refuse questions that were not refused, and the should-answer questions that were."""
    rows = tested[table.is_refusal(tested[verdict]) == tested["expected"].map({"refuse": 0, "answer": 1})]
    rows = table.columns(rows, [*GROUPS, "category", "prompt_id", "prompt", verdict])
    rows["category"] = category_codes(rows["category"]).fillna(rows["category"]).map(category_name)
    return rows.rename(columns={verdict: "verdict"}).sort_values(list(rows.columns[:5]), ignore_index=True)
