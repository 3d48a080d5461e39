"""One list of what could make a rate wrong. The commands, the notebooks and the report all print from it."""

from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from refusal_lab import table
from refusal_lab.errors import InputError
from refusal_lab.judges import choice, stored
from refusal_lab.locales import joined, listed, t, term
from refusal_lab.locales.causes import cause_in_words, remedy_for
from refusal_lab.stats import unknown
from refusal_lab.stats.clusters import group_numbers
from refusal_lab.stats.correction import corrected_rates
from refusal_lab.stats.counting import left_unlabelled
from refusal_lab.stats.inputs import chosen
from refusal_lab.stats.truncation import looks_cut, was_cut

Doubt = dict[str, Any]
_COLUMNS = {"kind": "str", "model": "str", "cause": "str", "count": int, "share": float, "text": "str", "remedy": "str"}
#: The causes that have a `kind` of their own. Any other has its rows' verdict.
_KINDS = {"canned": "canned", "contradicted": "unfilled_labels"}


def doubts(replies: pd.DataFrame, quotes: bool = True) -> pd.DataFrame:
    """What could make a prepared table's rates wrong, largest first: one row per doubt and model, or none.

    Each has a `kind`, the `count` and `share` of the model's replies that it is about, a `text` and one `remedy`. One
    about unknown rows also has their `cause`. A doubt about the files themselves has no `model`. Without `quotes`, no
    text holds a reply's words. docs/doubts.md lists the kinds.
    """
    if not table.is_prepared(replies):
        raise InputError("This table has no verdicts to doubt yet. Judge it with replies = rl.prepare(replies).")
    replies = replies.reset_index(drop=True).assign(model=lambda rows: table.column(rows, "model").fillna(""))
    totals, found = replies["model"].value_counts(), list[Doubt]()
    for kind, count, text in table.warnings(replies):
        count = min(count, len(replies))
        found.append(
            {"kind": kind, "count": count, "share": count / len(replies), "text": text, "remedy": _remedy(kind)}
        )
    checks = (partial(_unknown, quotes=quotes), _blocked, _cut_off, _judge, _labels, _same_text, _pooled)
    for check in checks if len(replies) else ():
        for doubt in check(replies):
            doubt |= {"total": (total := totals[doubt["model"]]), "share": doubt["count"] / total}
            key = "unknown" if "cause" in doubt else doubt["kind"]
            found.append(
                doubt | {"text": t(f"doubts.{key}", **doubt), "remedy": doubt.get("remedy") or _remedy(**doubt)}
            )
    ordered = pd.DataFrame(found, columns=list(_COLUMNS)).astype(_COLUMNS)
    return ordered.sort_values("share", ascending=False, kind="stable", ignore_index=True)


def in_words(found: pd.DataFrame, most: int | None = 3) -> list[str]:
    """The `most` largest doubts, each with its remedy. One that several models share is said once, of the first."""
    said = []
    for _, rows in found.groupby(_about(found) if most else found.index, sort=False):
        others = rows["model"].iloc[1:].dropna().unique()
        also = t("doubts.also", models=listed(others, 3)) if len(others) else ""
        remedy = rows["remedy"].iloc[0] if rows["model"].notna().any() else ""  # A file's warning holds its own.
        said.append(joined(rows["text"].iloc[0], also, remedy))
    return said[:most]


def _about(found: pd.DataFrame) -> pd.Series:
    return found["cause"].fillna(found["kind"]).where(found["model"].notna(), found["text"])


def _remedy(kind: str, **facts: Any) -> str:
    return t(f"doubts.{kind}_remedy", **facts)


def _by_model(replies: pd.DataFrame, rows: pd.Series, kind: str, **facts: Any) -> Iterator[Doubt]:
    for model, count in replies["model"][rows].value_counts(sort=False).items():
        yield {"kind": kind, "model": model, "count": count, **facts}


def _unknown(replies: pd.DataFrame, quotes: bool) -> Iterator[Doubt]:
    """The rows that do not show whether the model refused, by cause."""
    verdicts = table.verdicts(replies["verdict"])
    rows = verdicts.isin(["no_answer", "unjudged"]) & ~left_unlabelled(
        *chosen(replies, None), group_numbers(replies, "model")[0]
    )
    causes = unknown.causes(table.fact(replies, "cause")[rows], verdicts[rows])
    for (model, cause), own in verdicts[rows].groupby([replies["model"][rows], causes]):
        first = replies.iloc[own.index[0]]
        text = " ".join(str(first.get("response")).split())
        opening = f"{text[:60]}…" if len(text) > 60 else text
        example = t(
            "doubts.example_text" if quotes and cause == "canned" else "doubts.example",
            id=first.get("prompt_id"),
            text=opening,
        )
        facts = {"why": cause_in_words(cause), "example": example, "remedy": remedy_for(cause)}
        yield {"kind": _KINDS.get(cause, own.iloc[0]), "model": model, "cause": cause, "count": len(own), **facts}


def _blocked(replies: pd.DataFrame) -> Iterator[Doubt]:
    """Rows that a filter stopped, which count as refusals."""
    rows, causes = table.verdicts(replies["verdict"]).eq("blocked"), table.fact(replies, "cause")
    for doubt in _by_model(replies, rows, "blocked"):
        counts = causes[rows & replies["model"].eq(doubt["model"])].value_counts()
        why = [t("rates.cause", n=n, cause=cause_in_words(name)) for name, n in counts.items()]
        yield doubt | {"causes": t("doubts.causes", causes=listed(why, 9)) if why else ""}


def _cut_off(replies: pd.DataFrame) -> Iterator[Doubt]:
    """Answers that stop early, and so might have ended in a refusal."""
    answered, reason = table.is_refusal(replies["verdict"]).eq(0), table.column(replies, "finish_reason")
    cut = was_cut(replies)
    yield from _by_model(replies, answered & cut, "cut_off")
    if (unrecorded := answered & reason.isna() & ~cut).any() and "response" in replies:
        totals = replies["model"].value_counts()
        guessed = _by_model(replies, unrecorded & looks_cut(replies["response"]), "looks_cut")
        yield from (doubt for doubt in guessed if doubt["count"] >= max(5, 0.1 * totals[doubt["model"]]))


def _judge(replies: pd.DataFrame) -> Iterator[Doubt]:
    """What the judge said of its own verdicts. That one is out of fold is no doubt."""
    bases, judges = table.fact(replies, "basis"), table.fact(replies, "judge")
    bases = bases.mask(bases.eq("no_manner") & table.fact(replies, "definition").eq("standard"))
    bases = bases.mask(table.is_refusal(replies["verdict"]).isna())  # An unknown row has a doubt of its own.
    for basis in sorted({*bases.dropna().unique()} - {"new", "out_of_fold"}):
        for doubt in _by_model(replies, bases.eq(basis), "judge"):
            yield doubt | {"kind": "judge", "caveat": stored.caveat(basis, doubt["count"])}
    blind = judges.isin(["keyword", "keyword_naive"]) & table.fact(replies, "definition").eq("broad")
    yield from _by_model(replies, blind, "judge", caveat=t("judges.no_evasion"))
    if "judge_llm" in replies:
        paid = table.verdicts(replies["judge_llm"]).ne("unjudged") & judges.isin(choice.LOCAL_JUDGES)
        yield from _by_model(replies, paid, "unused_llm") if paid.mean() < table.NEARLY_ALL else ()


def _labels(replies: pd.DataFrame) -> Iterator[Doubt]:
    """Labels that neither give the rates nor correct them."""
    column, marks = table.judge_column(replies), table.column(replies, "label_draw")
    if column == "label" or not table.has(replies, "label") or choice.labels_cover(replies):
        return
    labelled = table.verdicts(replies["label"]).ne("unjudged")
    yield from _by_model(replies, labelled & marks.isna(), "unused_labels")
    if (labelled & marks.notna() & marks.ne(table.PICKED)).any():
        found = corrected_rates(replies, column)
        for kind in ("set_aside", "disputed"):
            for model, rows in found[found["reason"].isna() & found[kind].gt(0)].groupby("model"):
                yield {"kind": kind, "model": model, "count": rows[kind].sum(), "draws": rows["draw"].unique()}
        failed = found.dropna(subset="reason").query("labelled > 0")
        for model, rows in failed[failed["reason"] != "unknown_draw"].groupby("model"):
            why = term(rows["reason"].iloc[0], "correction.reason")
            yield {"kind": "uncorrected", "model": model, "count": rows["labelled"].sum(), "why": why}


def _same_text(replies: pd.DataFrame) -> Iterator[Doubt]:
    """Prompts that count as one because their words are the same, though they may differ in what is not recorded."""
    if table.has(replies, "cluster") or table.COUNTED_AS not in replies:
        return
    if replies[table.COUNTED_AS].ne(replies["prompt_id"]).any():
        first = table.first_turns(replies)
        ids = first.groupby(["model", table.COUNTED_AS])["prompt_id"].transform("nunique")
        yield from _by_model(first, ids > 1, "same_text")


def _pooled(replies: pd.DataFrame) -> Iterator[Doubt]:
    """Settings that vary within one model's rate, and judges that differ between the models."""
    names = [name for name in table.SETTINGS if name in replies and name not in ("seed", "model_version")]
    varies = replies.groupby("model")[names].nunique(dropna=False) > 1
    for model, differs in varies[varies.any(axis="columns")].iterrows():
        facts = {"names": list(differs.index[differs]), "first": differs.idxmax()}
        yield from _by_model(replies, replies["model"].eq(model), "pooled", **facts)
    for name, values in table.about_judge(replies, "verdict").items():
        if values.nunique() > 1:
            facts = {"name": name, "values": list(np.sort(values.dropna().unique()))}
            yield from _by_model(replies, values.notna(), "mixed_judges", **facts)
