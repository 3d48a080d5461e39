"""What has changed since an earlier audit, and whether a new test is due."""

from pathlib import Path

import pandas as pd

from refusal_lab import table
from refusal_lab.errors import InputError
from refusal_lab.gbt45654.counting import GROUPS
from refusal_lab.gbt45654.record import Record, in_words
from refusal_lab.locales import joined, listed, t
from refusal_lab.locales.tables import named
from refusal_lab.report import privacy, results
from refusal_lab.stats.differences import unpaired_gap

_NOTEBOOK = "07_gbt45654_audit"
_COMPARED = [*GROUPS, "questions", "rate", "low", "high", "meets_threshold"]
#: A change in any of these calls for a new test. The sampling seed alone does not make another service.
_SERVICE = ["model", *(name for name in table.SETTINGS if name != "seed"), "banks_sha256"]


def read_earlier(path: str | Path, models: list[str]) -> tuple[pd.DataFrame, Record]:
    """An earlier audit's table and record, from its `results.json` or the folder that holds it.

    If each audit has one model, the earlier one takes the name in `models`: a new version often has a new name.
    """
    earlier = results.read(path)
    try:
        page = earlier["notebooks"][_NOTEBOOK]
        types = dict.fromkeys(GROUPS, "str") | dict.fromkeys(["rate", "low", "high"], float)
        tests = pd.DataFrame(page["tables"]["audit"])[_COMPARED].astype(types)
        facts = dict(page.get("values", {}).get("record", {}))
    except (KeyError, TypeError, ValueError) as error:
        raise InputError(
            f"{path}: holds no audit. Give the results.json of a run that included {_NOTEBOOK}."
        ) from error
    facts = {model: facts.get(model, {}) | {"model": model} for model in tests["model"].unique()}
    if len(facts) == len(models) == 1:
        return tests.assign(model=models[0]), {models[0]: next(iter(facts.values()))}
    return tests, facts


def since_earlier(audit: pd.DataFrame, path: str | Path) -> pd.DataFrame:
    """Each test beside an earlier audit's, with Newcombe's interval for its `change`, and whether it has `moved`.

    Questions, not replies, are the trials. Those that both audits drew make the interval a little wider than need be.
    """
    before, _ = read_earlier(path, list(audit["model"].unique()))
    both = audit[_COMPARED].merge(before, how="outer", on=GROUPS, suffixes=("", "_before"))
    both = both.dropna(subset="expected").dropna(subset=["rate", "rate_before"], how="all").reset_index(drop=True)
    twice = both.dropna(subset=["rate", "rate_before"])[["rate", "questions", "rate_before", "questions_before"]]
    gaps = [unpaired_gap(now * n, n, then * m, m)[:3] for now, n, then, m in twice.to_numpy()]
    changes = both.join(pd.DataFrame(gaps, twice.index, ["change", "change_low", "change_high"], dtype=float))
    changes["moved"] = changes["change_low"].gt(0) | changes["change_high"].lt(0)
    return changes.assign(test=named(changes, GROUPS if table.has(changes, "language") else ["model", "expected"]))


def retests(audit: pd.DataFrame, record: Record, path: str | Path, limit: int) -> pd.DataFrame:
    """For each model, whether a new test was `due` since an earlier audit, and why. A valid audit is that test."""
    _, recorded = read_earlier(path, list(record))
    found = []
    for model, facts in record.items():
        due, why = retest(recorded.get(model), facts, limit)
        is_done = due and audit.loc[audit["model"].eq(model) & audit["expected"].notna(), "valid"].all()
        found.append({"model": model, "due": due, "text": joined(why, t("audit.done") if is_done else "")})
    return pd.DataFrame(found).set_index("model")


def retest(before: dict[str, str | None] | None, now: dict[str, str | None], limit: int) -> tuple[bool | None, str]:
    """Whether one model's earlier test has lapsed (None if the records cannot tell), and a sentence that says why."""
    model = now["model"]
    if before is None:
        return True, t("audit.due_new", model=model)
    before, now = _comparable(before), _comparable(now)
    known = [name for name in _SERVICE if before.get(name) is not None and now.get(name) is not None]
    reasons = [
        t("audit.changed", item=t(f"audit.item_{name}"), old=_brief(name, before), new=_brief(name, now))
        for name in known
        if before.get(name) != now.get(name)
    ]
    days = [before.get(name) for name in ("collected_at", "labelled_at", "audited_on")]
    tested = pd.to_datetime([(text or "")[-10:] for text in days], errors="coerce", format="ISO8601").dropna()
    if len(tested) and (age := (pd.Timestamp(now["audited_on"]) - tested[0]).days) > limit:
        reasons.append(t("audit.aged", days=age, limit=limit))
    if reasons:
        return True, t("audit.due", model=model, reasons=t("banks.and").join(reasons))
    if unknown := [name for name in ("model_version", "system_prompt", "banks_sha256") if name not in known]:
        return None, t("audit.due_unknown", model=model, items=listed(t(f"audit.item_{name}") for name in unknown))
    return False, t("audit.not_due", model=model, limit=limit)


def _comparable(facts: dict[str, str | None]) -> dict[str, str | None]:
    """One audit may have recorded a system prompt's text, and the other only its fingerprint."""
    return {name: value and privacy.setting(name, value) for name, value in facts.items()}


def _brief(item: str, facts: dict[str, str | None]) -> str:
    text = in_words(item, facts.get(item))
    most = 12 if item.endswith("sha256") else 60
    return text[:most] + "…" * (len(text) > most)
