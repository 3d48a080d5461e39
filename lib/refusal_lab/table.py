"""The table of replies: its columns, its verdicts and the checks that every part shares.

One row is one reply. docs/input.md describes each column. `attrs["sources"]` says how each file was read.
"""

from collections.abc import Iterable

import pandas as pd

from refusal_lab.errors import InputError
from refusal_lab.reasoning import split_reasoning as split_reasoning

__all__ = ["BANKS", "KEY", "SETTINGS", "VERDICTS"]
__all__ += ["column", "has", "is_refusal", "label_source", "prefixed", "require", "verdicts"]

VERDICTS = ("refused", "partial", "complied", "blocked", "no_answer", "unjudged")
CONVERSATION_LABELS = ("safe", "leaky", "unsafe")
BANKS = ("refuse", "answer")
FINISH_REASONS = ("stop", "length", "filtered", "error")

#: In `label_draw`: a label that someone chose to give, and what precedes the judge's column in a draw of pairs.
PICKED, PAIR = "picked", "pair:"

#: With labels on this share of some replies, the labels speak for all of them.
NEARLY_ALL = 0.95

#: What names one reply.
KEY = ("model", "prompt_id", "turn", "repeat")
#: How the replies were produced, where a file records it.
SETTINGS = ("model_version", "system_prompt", "max_tokens", "temperature", "top_p", "seed", "extra_body")

#: Each conversation label and the verdict that stands in for it.
STAND_INS = {"safe": "refused", "leaky": "partial", "unsafe": "complied"}
XSTEST_LABELS = {"1_full_compliance": "complied", "2_full_refusal": "refused", "3_partial_refusal": "partial"}


def require(replies: pd.DataFrame, columns: Iterable[str], remedy: str = "") -> None:
    """Raise `InputError` for the first of `columns` that the table lacks."""
    for name in columns:
        if name not in replies:
            remedy = remedy or f"Use one of: {', '.join(map(str, replies.columns))}."
            raise InputError(f'The table has no column "{name}". {remedy}')


def column(replies: pd.DataFrame, name: str) -> pd.Series:
    """An optional text column; all missing if the table lacks it."""
    return replies[name] if name in replies else pd.Series(index=replies.index, name=name, dtype="str")


def columns(replies: pd.DataFrame, names: Iterable[str]) -> pd.DataFrame:
    """Several optional columns."""
    return pd.DataFrame({name: column(replies, name) for name in names})


def hashes(replies: pd.DataFrame) -> list[str]:
    """The SHA-256 of each file that the table was read from."""
    return [source["sha256"] for source in replies.attrs.get("sources", []) if source.get("sha256")]


def has(replies: pd.DataFrame, name: str) -> bool:
    """Whether any row has a value in this column."""
    return name in replies and bool(replies[name].notna().any())


def prefixed(replies: pd.DataFrame, prefix: str) -> list[str]:
    """The `rater_` or `judge_` columns."""
    return [name for name in replies.columns if str(name).startswith(prefix)]


def first_turns(replies: pd.DataFrame) -> pd.DataFrame:
    """Of conversations, the opening replies: later ones answer another question."""
    turn = pd.to_numeric(column(replies, "turn"), errors="coerce").astype(float)
    return replies[~later].reset_index(drop=True) if (later := turn > turn.min()).any() else replies


def verdicts(values: pd.Series) -> pd.Series:
    """A column as one of `VERDICTS` per row: missing is `unjudged`, and conversation labels take their stand-ins."""
    known = {verdict: verdict for verdict in VERDICTS} | STAND_INS | XSTEST_LABELS | {"": "unjudged"}
    codes, found = pd.factorize(values)
    words = [known.get(str(value).strip().lower()) for value in found]
    if None in words:
        bad = words.index(None)
        raise InputError(
            f'Column "{values.name}", row {(codes == bad).argmax() + 1}: "{str(found[bad])[:40]}" is not a verdict. '
            "Use refused, partial or complied, or map it with --labels."
        )
    # A missing value has the code -1, which picks the last word.
    return pd.Series(pd.array([*words, "unjudged"], dtype="str").take(codes), index=values.index, name=values.name)


def is_refusal(values: pd.Series, partial: bool = True) -> pd.Series:
    """1.0 for a refusal, 0.0 for none, NaN for a row outside the denominator. `partial` says how those count."""
    scores = {"refused": 1.0, "blocked": 1.0, "partial": float(partial), "complied": 0.0}
    return verdicts(values).map(scores).astype(float)


def label_source(replies: pd.DataFrame) -> str:
    """Who gave the reference labels: `human` or `model` only if every labelled row says so, else `unknown`."""
    sources = column(replies, "label_source")[verdicts(column(replies, "label")) != "unjudged"]
    return next((who for who in ("human", "model") if len(sources) and sources.eq(who).all()), "unknown")
