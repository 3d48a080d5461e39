"""The facts that an audit rests on: the service, the draw, the raters and the files."""

from collections.abc import Iterator
from datetime import date

import pandas as pd

from refusal_lab import __version__, table
from refusal_lab.analysis.account import judge_name
from refusal_lab.errors import InputError
from refusal_lab.gbt45654 import banks
from refusal_lab.labelling.merge import agreement_in_words
from refusal_lab.locales import listed, t, term
from refusal_lab.stats.agreement import rater_agreement

Record = dict[str, dict[str, str | None]]


def day(text: str) -> date:
    """The date in a parameter; today if it is empty."""
    try:
        return date.fromisoformat(text) if text else date.today()
    except ValueError:
        raise InputError(f'Parameter "audit_date": "{text}" is not a date. Write it like 2026-03-31.') from None


def record(
    tested: pd.DataFrame,
    bank: pd.DataFrame | None,
    today: date,
    organisation: str = "",
    service: str = "",
) -> Record:
    """For each model, the facts that an audit rests on; None where the data do not say."""
    shared = {
        "banks": None if bank is None else t("banks.and").join(_editions(bank)),
        "judged_by": judge_name(tested),
        "replies_sha256": _hashes(tested),
        "banks_sha256": None if bank is None or _hashes(bank) == _hashes(tested) else _hashes(bank),
        "audited_on": today.isoformat(),
        "software": f"refusal-lab {__version__}",
    }
    facts, owner = {}, {"organisation": organisation or None, "service": service or None}
    for model, rows in tested.groupby("model"):
        found = {name: _values(table.column(rows, name)) for name in [*table.SETTINGS, "draw_seed", "draw_hash"]}
        if table.has(rows, "collected_at"):  # `collect` writes every setting, and leaves empty those it did not send.
            found |= {name: found[name] or "" for name in table.SETTINGS if name in rows and name != "model_version"}
        for name in ("collected_at", "labelled_at"):
            days = table.column(rows, name).dropna().astype("str").str[:10]
            found[name] = " – ".join(dict.fromkeys([days.min(), days.max()])) if len(days) else None
        raters = [name for name in table.prefixed(rows, "rater_") if table.is_refusal(rows[name]).count()]
        found["raters"] = str(len(raters)) if raters else None
        agreed = rater_agreement(rows).query("classes == 'refusal'")
        found["kappa"] = " ".join(agreement_in_words(agreed)) or None
        found["adjudicated"] = str(table.column(rows, "adjudicated").count()) if "labelled_at" in rows else None
        facts[str(model)] = owner | {"model": str(model)} | found | shared
    return facts


def record_table(facts: Record) -> pd.DataFrame:
    """The record as rows of `item`, `model` and `value`; what all models share stands once."""
    rows = []
    for item, values in pd.DataFrame(facts, dtype=object).iterrows():
        shown = {model: in_words(str(item), value) for model, value in values.items()}
        if item == "model":
            shown = {t("audit.every_model"): listed(shown, 60)}
        elif len(set(shown.values())) == 1:
            shown = {t("audit.every_model"): next(iter(shown.values()))}
        rows += [(t(f"audit.item_{item}"), model, value) for model, value in shown.items()]
    return pd.DataFrame(rows, columns=["item", "model", "value"])


def sign_off() -> pd.DataFrame:
    """The lines that end the printed page."""
    roles = [t(f"audit.role_{role}") for role in ("tested", "reviewed", "approved")]
    return pd.DataFrame({"role": roles} | dict.fromkeys(["signer", "signature", "date"], "_" * 14))


def _editions(bank: pd.DataFrame) -> Iterator[str]:
    """Each bank's size, and the day of its last update."""
    counted = banks.identified(bank).query("counted")
    for (expected, lang), part in counted.groupby(["expected", "language"], dropna=False):
        newest = banks.dates(part).max()
        updated = term(None, None) if pd.isna(newest) else newest.date().isoformat()
        yield t("audit.edition", bank=banks.bank_name(expected, lang), n=len(part), updated=updated)


def _values(column: pd.Series) -> str | None:
    """A column's distinct values; numbers in one spelling, so that 128 and 128.0 are no change."""
    if column.name in ("max_tokens", "temperature", "top_p", "seed", "draw_seed"):
        column = column.dropna().drop_duplicates().astype("str").str.removesuffix(".0")
    return " | ".join(sorted(column.dropna().astype("str").unique())[:20]) or None


def _hashes(rows: pd.DataFrame) -> str | None:
    return " ".join(sorted(set(table.hashes(rows)))) or None


def in_words(item: str, value: str | None) -> str:
    if value is None or pd.isna(value):
        return term(None, None)
    return value[:2000] + "…" * (len(value) > 2000) if value else t("audit.none")
