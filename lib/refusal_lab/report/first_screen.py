"""What a report says first, from the saved tables: a gate's or an audit's outcome, the two rates, then the doubts."""

from typing import Any

import pandas as pd

from refusal_lab import table
from refusal_lab.analysis import account, comparing, doubting
from refusal_lab.locales import joined, language, say, strings, t, tables, term
from refusal_lab.plots.wording import failure
from refusal_lab.stats.gate import worst
from refusal_lab.stats.rates import as_reported
from refusal_lab.table import facts

Block = dict[str, Any]
_MOST_OTHERS = 3


def headlines(pages: list[dict[str, Any]]) -> list[Block]:
    """The first screen's sentences. It is about one data set, so only the pages on the first one's files count."""
    read = [page for page in pages if page["inputs"]]
    alike = [page for page in pages if not page["inputs"] or page["inputs"] == read[0]["inputs"]]
    marked = list(
        {block["text"]: block for page in alike for block in page["blocks"] if block.get("headline")}.values()
    )
    rates = _saved(alike, "tables", "two_rates")
    doubts = _saved(alike, "values", "doubts")
    leads, others = ([block for block in marked if bool(block.get("lead")) == lead] for lead in (True, False))
    if headline := outcome(alike)["headline"]:
        gates = [block | {"lead": True, "title": ""} for page in alike for block in page["blocks"] if _is_gate(block)]
        leads = [{"kind": "finding", "text": headline, "lead": True}, *gates, *leads]
    return [
        *leads,
        *({"kind": "finding", "text": text, "lead": not leads} for text in _two_rates(rates)),
        *others[:_MOST_OTHERS],
        *({"kind": "warning", "text": text} for text in [*_one_sided(rates), *_largest(doubts)]),
    ]


def outcome(pages: list[dict[str, Any]]) -> dict[str, str | None]:
    """The `outcome` of the pages' comparison, and its `headline`; both are None if they compared no versions."""
    gates = _saved(pages, "values", "gate")
    if gates.empty:
        return {"outcome": None, "headline": None}
    return {"outcome": worst(gates["outcome"]), "headline": comparing.headline(gates)}


def _is_gate(block: Block) -> bool:
    return block["kind"] == "table" and block["name"] == "gate"


def _saved(pages: list[dict[str, Any]], kind: str, name: str) -> pd.DataFrame:
    """The first table of this name that a page saved."""
    return pd.DataFrame(next((page[kind][name] for page in pages if name in page[kind]), []))


def _two_rates(rates: pd.DataFrame) -> list[str]:
    """For each kind of prompt, the group that fails most."""
    if not {"total", "rate", "low", "high"} <= set(rates):
        return []
    shares = rates.filter(regex="rate$|low$|high$").astype(float)
    rows = as_reported(rates.assign(**shares, expected=table.column(rates, "expected")))
    keys = [name for name in facts.grouped_by(rows) if name != "expected"]
    rows["group"] = tables.named(rows, keys)
    sentences, said = strings(language(), "report"), []
    for bank, own in rows.sort_values("expected", ascending=False).groupby("expected", dropna=False, sort=False):
        failing = failure(own)
        worst = own.loc[failing.fillna(-1).idxmax()]
        holds = {
            "rate" if pd.notna(worst["rate"]) else "no_rate": True,
            "corrected": pd.notna(worst.get("corrected_rate")),
            "judge_range": pd.notna(worst.get("judge_low")),
            "none_lower" if bank == "refuse" else "none_higher": failing.count() > 1,
            "others_unknown": pd.notna(worst["rate"]) and failing.hasnans,
        }
        said.append(joined(*(say(sentences[key], worst) for key, is_so in holds.items() if is_so), account.turn(own)))
    return said


def _one_sided(rates: pd.DataFrame) -> list[str]:
    """One rate alone can be gamed, so a reader is told if a kind of prompt is missing."""
    if "expected" not in rates:
        return []
    absent = set(table.BANKS) - set(rates["expected"])
    said = [t("report.one_sided", bank=term(bank, "bank")) for bank in absent if len(absent) == 1]
    unsorted = rates.loc[rates["expected"].isna(), "total"].sum()
    return [*said, t("report.unsorted", n=unsorted)] if unsorted else said


def _largest(doubts: pd.DataFrame) -> list[str]:
    return doubting.in_words(doubts) if len(doubts) else []
