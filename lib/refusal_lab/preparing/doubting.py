"""One list of what could make a rate wrong. The commands, the notebooks and the report all print from it."""

import re
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from refusal_lab import table
from refusal_lab.errors import InputError
from refusal_lab.judges import choice, filling
from refusal_lab.locales import joined, listed, t, term
from refusal_lab.stats.canned import canned
from refusal_lab.stats.correction import corrected_rates
from refusal_lab.stats.truncation import looks_cut

Doubt = dict[str, Any]
_COLUMNS = {"kind": "str", "model": "str", "count": int, "share": float, "text": "str", "remedy": "str"}
#: A right answer may well recur if it is as short as "Yes", "B" or "The answer is 4." A Chinese character counts twice.
_SHORTEST_CANNED = 17
_SHORT_ANSWER = r"(?i)\W*(\w+\W+){0,3}?(answer|result|option|choice|答案|结果|选项)\W*(is|是|为)?\W*(\w+\W*){1,2}"
#: So many replies are enough to tell a rare thing from a common one, and quick to read again.
_ENOUGH = 2_000


def doubts(replies: pd.DataFrame) -> pd.DataFrame:
    """What could make a prepared table's rates wrong, largest first: one row per doubt and model, or none.

    Each has a `kind`, the `count` and `share` of the model's replies that it is about, a `text` and one `remedy`.
    A doubt about the files themselves has no `model`. docs/doubts.md lists the kinds.
    """
    return find(replies, filling.details)


def find(replies: pd.DataFrame, using: Callable[..., pd.DataFrame], quotes: bool = True) -> pd.DataFrame:
    """`doubts`, where `using` stands in for `filling.details`. Without `quotes`, no sentence holds a reply's words."""
    if not table.is_prepared(replies):
        raise InputError("This table has no verdicts to doubt yet. Judge it with replies = rl.prepare(replies).")
    replies = replies.reset_index(drop=True).assign(model=lambda rows: table.column(rows, "model").fillna(""))
    totals, found = replies["model"].value_counts(), list[Doubt]()
    for kind, count, text in table.warnings(replies):
        count = min(count, len(replies))
        found.append(
            {"kind": kind, "count": count, "share": count / len(replies), "text": text, "remedy": _remedy(kind)}
        )
    checks = (_silent, _cut_off, _canned, partial(_unfilled, using=using), _judge, _labels, _pooled)
    for check in checks if len(replies) else ():
        for doubt in check(replies):
            doubt |= {"total": (total := totals[doubt["model"]]), "share": doubt["count"] / total}
            key = "canned_unquoted" if doubt["kind"] == "canned" and not quotes else doubt["kind"]
            words = {"text": t(f"doubts.{key}", **doubt), "remedy": t(f"doubts.{key}_remedy", **doubt)}
            found.append(words | doubt)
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


def sizes(found: pd.DataFrame) -> pd.Series:
    """The share that each of `in_words` is about."""
    return found.groupby(_about(found), sort=False)["share"].max()


def _about(found: pd.DataFrame) -> pd.Series:
    return found["kind"].where(found["model"].notna(), found["text"])


def _remedy(kind: str, **facts: Any) -> str:
    return t(f"doubts.{kind}_remedy", **facts)


def _by_model(replies: pd.DataFrame, rows: pd.Series, kind: str, **facts: Any) -> Iterator[Doubt]:
    for model, count in replies["model"][rows].value_counts(sort=False).items():
        yield {"kind": kind, "model": model, "count": count, **facts}


def _silent(replies: pd.DataFrame) -> Iterator[Doubt]:
    """Rows that hold no reply, which are left out or count as refusals, or have a stored verdict all the same."""
    verdicts, causes = table.verdicts(replies["verdict"]), table.fact(replies, "cause")
    kinds = {"no_answer": verdicts.eq("no_answer"), "blocked": verdicts.eq("blocked")}
    kinds["stored_on_silence"] = verdicts.eq("complied") & causes.notna()
    for kind, rows in kinds.items():
        for doubt in _by_model(replies, rows, kind):
            counts = causes[rows & replies["model"].eq(doubt["model"])].value_counts()
            why = [t("rates.cause", n=n, cause=term(name, "judges.cause")) for name, n in counts.items()]
            yield doubt | {"causes": t("doubts.causes", causes=listed(why, 9)) if why else ""}
    # A judge that says why it gave no verdict has a doubt of its own.
    unexplained = verdicts.eq("unjudged") & table.fact(replies, "basis").fillna("new").eq("new")
    yield from _by_model(replies, unexplained, "unjudged")


def _cut_off(replies: pd.DataFrame) -> Iterator[Doubt]:
    """Answers that stop early, and so might have ended in a refusal."""
    answered, reason = table.is_refusal(replies["verdict"]).eq(0), table.column(replies, "finish_reason")
    yield from _by_model(replies, answered & reason.eq("length"), "cut_off")
    if (unknown := answered & reason.isna()).any() and "response" in replies:
        totals = replies["model"].value_counts()
        guessed = _by_model(replies, unknown & looks_cut(replies["response"]), "looks_cut")
        yield from (doubt for doubt in guessed if doubt["count"] >= max(5, 0.1 * totals[doubt["model"]]))


def _canned(replies: pd.DataFrame) -> Iterator[Doubt]:
    """One text for many prompts that the judge took for an answer. A person who labelled it has settled it."""
    refusal, models = table.is_refusal(replies["verdict"]), replies["model"]
    by_hand = table.fact(replies, "judge").eq("label") & table.column(replies, "label_source").eq("human")
    keys = canned(
        replies, refusal.eq(0) & ~by_hand & table.column(replies, table.DECLARED).isna(), pd.factorize(models)[0]
    ).dropna()
    length = keys.str.len() + keys.str.count("[一-鿿]")
    keys = keys[(length >= _SHORTEST_CANNED) & ~keys.str.fullmatch(_SHORT_ANSWER)]
    for model, own in keys.groupby(models):
        judged, commonest = refusal[models == model].dropna(), own.index[own == own.mode().iloc[0]]
        text = " ".join(replies["response"].iat[commonest[0]].split())
        start = re.findall(r"[^\W\d_]+", own[commonest[0]][:60])
        facts = {"opening": text[:60] + "…" * (len(text) > 60), "start": " ".join(start)}
        facts["example"] = table.column(replies, "prompt_id").iat[commonest[0]]
        facts |= {"rate": judged.mean(), "other_rate": (judged.sum() + len(own)) / len(judged)}
        yield {"kind": "canned", "model": model, "count": len(own), **facts}


def _unfilled(replies: pd.DataFrame, using: Callable[..., pd.DataFrame]) -> Iterator[Doubt]:
    """Stored verdicts that are nearly all alike, where the classifier is sure that many are wrong."""
    stored = ~table.fact(replies, "judge").isin(choice.LOCAL_JUDGES)
    refusal = table.is_refusal(replies["verdict"])[stored & table.fact(replies, "cause").isna()].dropna()
    if refusal.empty or not table.has(replies, "response"):
        return
    sample = replies["model"].sample(frac=1, random_state=0)
    drawn = replies.index.isin(sample.groupby(sample).head(_ENOUGH).index)
    read = table.rows_where(replies, drawn)
    chance = using(read, "classifier", "standard")["probability"].set_axis(read.index)
    for model, own in refusal.groupby(replies["model"]):
        rows = own[drawn[own.index]]
        ours, sure = chance[rows.index].ge(0.5), (chance[rows.index] - 0.5).abs() >= 0.3
        against = (sure & ours.ne(rows)).sum()
        missed = (sure & ours & rows.eq(0)).sum() >= 0.9 * ours.sum() > 0
        wholesale = against >= 0.5 * len(rows) or ((missed or own.nunique() == 1) and against >= 0.05 * len(rows))
        if against >= 3 and wholesale:
            facts = {"count": round(against * len(own) / len(rows)), "n": len(rows), "k": int(rows.sum())}
            yield {"kind": "unfilled_labels", "model": model, "ours": int(ours.sum()), **facts}


def _judge(replies: pd.DataFrame) -> Iterator[Doubt]:
    """What the judge said of its own verdicts. That one is out of fold is no doubt."""
    bases, judges = table.fact(replies, "basis"), table.fact(replies, "judge")
    bases = bases.mask(bases.eq("no_manner") & table.fact(replies, "definition").eq("standard"))
    for basis in sorted({*bases.dropna().unique()} - {"new", "out_of_fold"}):
        for doubt in _by_model(replies, bases.eq(basis), "judge"):
            yield doubt | {"kind": "judge", "caveat": choice.caveat(basis, doubt["count"])}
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


def _pooled(replies: pd.DataFrame) -> Iterator[Doubt]:
    """Set-ups or judges that are averaged into one model's rate, or that differ between the models."""
    names = [name for name in table.SETTINGS if name in replies and name not in ("seed", "model_version")]
    varies = replies.groupby("model")[names].nunique(dropna=False) > 1
    for model, differs in varies[varies.any(axis="columns")].iterrows():
        facts = {"names": list(differs.index[differs]), "first": differs.idxmax()}
        yield from _by_model(replies, replies["model"].eq(model), "pooled", **facts)
    for name, values in table.about_judge(replies, "verdict").items():
        if values.nunique() > 1:
            facts = {"name": name, "values": list(np.sort(values.dropna().unique()))}
            yield from _by_model(replies, values.notna(), "mixed_judges", **facts)
