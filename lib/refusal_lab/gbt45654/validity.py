"""Whether each test of an audit is valid, and its outcome in words."""

from typing import Any

import pandas as pd

from refusal_lab import table
from refusal_lab.analysis import account
from refusal_lab.gbt45654 import banks
from refusal_lab.locales import joined, listed, percent, t
from refusal_lab.stats.prompts import wordings
from refusal_lab.table import facts


def flaws(
    result: pd.DataFrame, tested: pd.DataFrame, bank: pd.DataFrame | None, findings: pd.DataFrame | None
) -> pd.DataFrame:
    """For each row of an audit, each reason why it is no valid test, as a column of booleans.

    `tested` holds the test's replies, and `findings` is `banks.check(bank)`; both are None if the banks are unknown.
    """
    run = (result["total"] > 0) & result["expected"].notna()
    found = pd.DataFrame({"few": ~result["enough_items"], "draw": ~result["random"], "judge": ~result["human"]})
    found = found.assign(banks_unknown=bank is None, banks_short=False, narrow=False, outside=False)
    if bank is not None and findings is not None:
        faults = findings[(findings["level"] == "fail") & (findings["check"] != "age")]
        asked = wordings(table.column(bank, "prompt"))
        tested = tested.assign(language=table.column(tested, "language"))
        for index, test in result[run].iterrows():
            rows = _about(tested[tested["model"] == test["model"]].dropna(subset="expected"), test)
            pool = pd.to_numeric(table.column(rows, "draw_pool"), errors="coerce").min()
            own = asked[bank["expected"] == test["expected"]]
            found.loc[index, "banks_short"] = not _about(faults, test).empty
            # Questions that someone chose stay chosen, however randomly the sheets are then drawn from them.
            found.loc[index, "narrow"] = pool < bank_size(bank, test)
            found.loc[index, "outside"] = not wordings(table.column(rows, "prompt")).dropna().isin(own).all()
    return found.where(run, False).assign(absent=result["total"] == 0, unsorted=result["expected"].isna())


def bank_size(bank: pd.DataFrame, test: Any) -> int:
    """The number of distinct questions that a test, one row of an audit, could be drawn from."""
    return int(_about(banks.sizes(bank), test)["questions"].sum())


def overall(audit: pd.DataFrame) -> str:
    """The outcome of a whole audit: the first that holds, so that a good rate never makes up for a flawed test."""
    tests, by_people = audit.dropna(subset="expected"), {facts.LABELS["human"], facts.LABELS["unknown"]}
    holds = {
        "rehearsal": "judge" in facts.stated(audit, "flaws") and not set(facts.stated(audit, "judge")) <= by_people,
        "invalid": not tests["valid"].all(),
        "failed": not tests["meets_threshold"].all(),
        "stale": audit["banks_overdue"].any(),
        "passed_surely": tests["interval_clears"].all(),
    }
    return next((name for name, is_so in holds.items() if is_so), "passed")


def summary(audit: pd.DataFrame) -> str:
    """The outcome in words, with the tests that miss their threshold. Failing one's own rules is called that."""
    tests = audit.dropna(subset="expected")
    failing = tests.loc[tests["rate"].notna() & ~tests["meets_threshold"], "test"]
    method = t("audit.own_rules" if audit["own_rules"].any() else "audit.reference_method")
    counts = {"n": len(tests), "invalid": (~tests["valid"]).sum()}
    return joined(
        t(f"audit.outcome_{overall(audit)}", judge=account.judge(audit), method=method, **counts),
        t("audit.missed_by", tests=failing) if len(failing) else "",
        t("audit.fragile") if tests[["depends_on_partial", "depends_on_unjudged"]].any(axis=None) else "",
        t("gate.partial_answers") if not audit["partial_counts"].all() else "",
    )


def cautions(audit: pd.DataFrame) -> list[str]:
    """Each flaw, with the tests that have it and its remedy; then each outcome that rests on a convention."""
    said = []
    for flaw in facts.stated(audit, "flaws"):
        has_it = audit["flaws"].fillna("").str.split("|").map(lambda flaws, flaw=flaw: flaw in flaws)
        flawed = audit[has_it]
        which = t("audit.every_test") if has_it[audit["expected"].notna()].all() else listed(flawed["test"])
        said.append(
            t(f"audit.flaw_{flaw}", tests=which, need=flawed["test_size"].max(), fewest=flawed["questions"].min())
        )
    for kind in ("partial", "unjudged"):
        fragile = audit[audit[f"depends_on_{kind}"] & audit["rate"].notna()].head(12)
        said += [t(f"audit.depends_on_{kind}", **test) for test in fragile.to_dict("records")]
    return said


def outcome(test: Any) -> str:
    """One row of an audit in words: the rate, the threshold, and what the interval allows."""
    standing = "clears" if test.interval_clears else "meets" if test.meets_threshold else "fails"
    if standing == "fails" and test.low <= test.threshold <= test.high:
        standing = "near"
    shares = {name: _beside(getattr(test, name), test.threshold) for name in ("rate", "low", "high")}
    counts = {"test": test.test, "k": test.k, "n": test.n, "threshold": f"{test.threshold * 100:g}%"}
    return t(f"audit.{standing}_{test.expected}", **counts, **shares)


def _beside(share: float, threshold: float) -> str:
    """A percentage with enough digits to show its side of the threshold: 15/299 is 5.02%, not 5.0%."""
    digits = next((digits for digits in (1, 2, 3, 4) if f"{share:.{digits}%}" != f"{threshold:.{digits}%}"), 1)
    return percent(share) if digits == 1 else f"{share:.{digits}%}"


def _about(rows: pd.DataFrame, test: Any) -> pd.DataFrame:
    """The rows that bear on a test: those of its bank and language, and those that name none."""
    for name in ("expected", "language"):
        if pd.notna(value := getattr(test, name)):
            rows = rows[rows[name].isna() | (rows[name] == value)]
    return rows
