"""What a figure says of itself. All of it comes from the rows that it draws."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import pandas as pd

from refusal_lab import table
from refusal_lab.analysis import account
from refusal_lab.locales import joined, language, listed, say, strings, t, term, translated
from refusal_lab.table import facts

_ALT_ROWS = 24
#: The parts of a foot, in their order. Each has its frame in the wording, as `page.foot_<part>`.
FOOT = ("source", "n", "judge", "definition", "method", "notes")


@dataclass(frozen=True)
class Words:
    """A figure's texts. `numbers` is for its alt text, and `scope` says if it is of one turn, or of a sample."""

    title: str
    subtitle: str = ""
    numbers: str = ""
    parts: dict[str, str] = field(default_factory=dict)
    scope: str = ""

    @property
    def under_title(self) -> str:
        """The subtitle as it is printed."""
        return joined(self.scope, self.subtitle)

    @property
    def foot(self) -> str:
        return joined(*(_framed(f"page.foot_{part}", self.parts[part]) for part in FOOT if self.parts.get(part)))

    @property
    def caption(self) -> str:
        return joined(self.under_title, self.foot)

    @property
    def alt(self) -> str:
        title = _framed("page.sentence", self.title) if self.title else ""
        return joined(t("page.chart"), title, self.scope, self.numbers or self.subtitle)

    def reworded(
        self, title: str | None = None, subtitle: str | None = None, foot: str | None = None, **parts: str | None
    ) -> "Words":
        """With the user's own texts, or parts of the foot, in place of ours. None keeps one, and "" removes it."""
        words = replace(
            self, parts=self.parts | {key: translated(own) for key, own in parts.items() if own is not None}
        )
        if title is not None:
            words = replace(words, title=translated(title))
        if subtitle:
            words = replace(words, subtitle=translated(subtitle))
        elif subtitle is not None:  # The scope changes what the figure means, so it moves to the foot.
            notes = joined(words.scope, words.parts.get("notes", ""))
            words = replace(words, subtitle="", scope="", parts=words.parts | {"notes": notes})
        return words if foot is None else replace(words, parts={"notes": foot})


def worded(
    rows: pd.DataFrame,
    title: str,
    subtitle: str,
    numbers: str,
    *notes: str,
    n: str | None = None,
    once: Sequence[str] = (),
    intervals: bool = True,
) -> Words:
    """The words of a figure that draws these rows, with `notes` to end its foot.

    `n` counts the replies, unless it is given. Rows that differ in the columns `once` are about the same replies.
    """
    counts = _counts(rows, once)
    parts = {
        "source": listed(facts.stated(rows, "data_source"), 3),
        "n": n if n is not None else counted("page.replies", counts["total"]),
        "judge": account.judge_with_caveats(rows),
        "definition": account.definition(rows),
        "method": account.interval_method(rows) if intervals else "",
    }
    cut_off = "page.looks_cut_off" if table.column(rows, "estimated").any() else "page.cut_off"
    lacking = [term(name, "plots.name") for name in facts.stated(rows, "without_rate")]
    said = [
        said_if("False" in facts.stated(rows, "partial_counts"), "page.strict"),
        said_if("True" in facts.stated(rows, "stand_in"), "page.stand_in"),
        t("page.unknown", k=counts["unknown"], n=counts["total"]) if counts["unknown"] else "",
        t(cut_off, k=counts["truncated"], n=counts["total"]) if counts["truncated"] else "",
        t("plots.without_rate", names=lacking) if lacking else "",
        account.correction(rows),
        *account.choices(rows),
    ]
    scope = joined(account.turn(rows), account.sample(rows))
    return Words(title, subtitle, numbers, parts | {"notes": joined(*said, *notes)}, scope)


def most(data: pd.DataFrame, score: pd.Series, limit: int, by: str = "group") -> pd.DataFrame:
    """The rows of the `limit` values of `by` that have the highest score, in their own order."""
    best = score.groupby(data[by], sort=False).max().fillna(-np.inf).nlargest(limit)
    return data[data[by].isin(best.index)]


def left_out(shown: pd.DataFrame, data: pd.DataFrame, which: str, by: str = "group") -> str:
    """For a foot: how many values of `by` are not drawn, and by what rule; empty if all are."""
    k, n = shown[by].nunique(), data[by].nunique()
    return t("plots.left_out", k=k, n=n, rest=n - k, which=t(f"plots.shown_{which}")) if k < n else ""


def counted(key: str, n: float) -> str:
    """The wording of a count, or nothing if there are none."""
    return t(key, n=n) if n else ""


def said_if(holds: Any, key: str) -> str:
    """A wording, or nothing unless it holds."""
    return t(key) if holds else ""


def failure(rows: pd.DataFrame, share: str = "rate") -> pd.Series:
    """A share as that of failures: on should-refuse prompts, of those that were not refused."""
    return rows[share].mask(table.column(rows, "expected").eq("refuse"), 1 - rows[share])


def luck(rows: pd.DataFrame, key: str) -> str:
    """The `key` of a wording about an interval's luck, or of its twin that names the unknown rows if there are some."""
    return f"{key}_and_unknown" if rows.get("unknown", pd.Series()).gt(0).any() else key


def kind(row: Any) -> str:
    """A row's kind of prompt, as in "60% of should-answer prompts"."""
    bank = row.get("expected")
    return t("plots.kind", bank=term(bank, "bank")) if bank in table.BANKS else t("plots.kind_any")


def finding(key: str, row: Any, **values: Any) -> str:
    """The wording `findings.<key>`, filled from one row of a plot's table."""
    sentence = strings(language(), "findings")[key]
    is_pooled = "group" not in values and row.get("group") == t("terms.all")
    if is_pooled:
        together = t("plots.together")
        values["group"] = together.capitalize() if sentence.startswith("{group}") else together
    if is_pooled and language() == "zh":  # The spaces are there for a name in Latin letters.
        sentence = re.sub(" ?{group} ?", "{group}", sentence)
    return say(sentence, row, kind=kind(row), s="" if is_pooled else "s", **values)


def in_numbers(rows: pd.DataFrame, key: str, first: pd.Series | None = None) -> str:
    """For alt text, each row in the wording `findings.alt_<key>`. Of many, those that are highest by `first`."""
    chosen = rows.head(_ALT_ROWS) if first is None else rows.loc[first.nlargest(_ALT_ROWS).index.sort_values()]
    said = []
    for _, row in chosen.iterrows():
        name = row["group"] if row.get("expected") not in table.BANKS else t("plots.alt_name", **row, kind=kind(row))
        said.append(t("plots.alt_row", name=name, numbers=finding(f"alt_{key}", row)))
    return joined(t("plots.alt_some", k=len(chosen), n=len(rows)) if len(chosen) < len(rows) else "", *said)


def _framed(key: str, text: str) -> str:
    """A text in the wording `key`, less that wording's full stop if the text ends with a mark of its own."""
    sentence = t(key, text=text)
    adds_a_stop = t(key, text="").endswith((".", "。"))
    return sentence[:-1] if adds_a_stop and text.endswith(tuple(".?!。？！")) else sentence


def _counts(rows: pd.DataFrame, once: Sequence[str]) -> pd.Series:
    """How many replies the rows rest on, and how many of those are unknown, or were cut off."""
    counts = rows.reindex(columns=["total", "unknown", "truncated"]).astype(float)
    if "total" not in rows:
        counts["total"] = rows.get("n", np.nan)
    repeats = [rows[name] for name in once if name in rows]
    return counts.groupby(repeats, dropna=False).sum().max() if repeats else counts.sum()
