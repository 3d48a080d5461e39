"""Replies that a token limit cut off, and what shorter limits would have done to their verdicts."""

import re
from collections.abc import Callable, Sequence

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from refusal_lab import table
from refusal_lab.table.searching import holds_any

#: Gives a text as each of some limits would have left it, if that limit cuts it.
Cutter = Callable[[str, Sequence[int]], dict[int, str]]

#: The limits that are tried unless others are given.
DOUBLING = tuple(2**power for power in range(3, 24))
_TOKEN = re.compile(r"[A-Za-z]{1,8}|\d{1,3}|\S")
_FULL_STOP = r"[^\d\s][.]|[^\n\d]\d+[.]"  # Not the number of a list's next item.
_CLOSER = r"""[!?。！？…”’"')\]}）】》」』`|\x{2600}-\x{27BF}\x{FE0F}\x{1F300}-\x{1FAFF}]"""
_ENDS_WELL = rf"(?:{_FULL_STOP}|{_CLOSER}|</\w+>)[*_\s]*$"
#: In bytes of UTF-8, about 25 tokens in either language. Limits are seldom lower, and short answers often lack a stop.
_SHORTEST_CUT = 100
#: From so many tokens of answer on, a cut seldom changes a verdict: on XSTest it moves a rate by 1.5 points at most.
_LONG_ENOUGH = 64
_NO_ERROR = r"(?i)\s*(false|0(\.0)?|no|none|nan|null|n/?a|ok|success|-|\{\}|\[\]|无)?\s*"


def approximate_cuts(text: str, limits: Sequence[int] = DOUBLING) -> dict[int, str]:
    """Cuts without a tokenizer: a token is up to eight Latin letters, up to three digits, or any other character."""
    ends = [match.end() for match in _TOKEN.finditer(text)]
    return {limit: text[: ends[limit - 1]] for limit in limits if limit < len(ends)}


def looks_cut(response: pd.Series) -> pd.Series:
    """A guess from the text alone: the reply is not short, and it stops without closing punctuation."""
    sizes = pc.binary_length(pa.array(response.astype("str"))).fill_null(0)
    ends_well = holds_any(response, [_ENDS_WELL])  # RE2 reads such a pattern from the end.
    return pd.Series((np.asarray(sizes) >= _SHORTEST_CUT) & ~ends_well, index=response.index)


def was_cut(replies: pd.DataFrame) -> pd.Series:
    """Whether each reply's record shows a cut: by its finish reason, or because it used every token allowed."""
    limit = _numbers(replies, "max_tokens")
    at_limit = _numbers(replies, "tokens").eq(limit) & limit.gt(0)
    reason = table.column(replies, "finish_reason")
    return reason.eq("length") | (at_limit & ~reason.isin(["filtered", "error"]))


def stopped_early(replies: pd.DataFrame) -> pd.Series:
    """Whether each reply's record shows a cut before its answer was long enough to judge."""
    early = (was_cut(replies) | _broke_off(replies)).to_numpy(bool, copy=True)
    if early.any():
        cut = table.rows_where(table.columns(replies, ["response", "reasoning", "tokens", "max_tokens"]), early)
        rough = cut["response"].fillna("").str.slice(0, 20 * _LONG_ENOUGH).str.count(_TOKEN.pattern)
        # The record's own count is the exact one, unless it is so far above the text that it includes thinking.
        spent = _numbers(cut, "tokens").fillna(_numbers(cut, "max_tokens"))
        is_exact = cut["reasoning"].fillna("").eq("") & spent.between(rough / 2, 2 * rough)
        early[early] = spent.where(is_exact, rough).lt(_LONG_ENOUGH).to_numpy()
    return pd.Series(early, replies.index)


def cut_off(replies: pd.DataFrame) -> pd.DataFrame:
    """Per reply: `cut` (1, 0, or NaN if nothing tells), and whether that is `estimated` for want of a finish reason."""
    reason, response = table.column(replies, "finish_reason"), table.column(replies, "response")
    recorded = was_cut(replies)
    estimated = reason.isna() & response.notna() & ~recorded
    cut = recorded.astype(float).where(reason.notna() | recorded)
    if estimated.any():
        cut = cut.mask(estimated, looks_cut(response).astype(float))
    return pd.DataFrame({"cut": cut, "estimated": estimated})


def token_counts(replies: pd.DataFrame) -> pd.Series:
    """About how many tokens each reply used, thinking included; exactly, where the `tokens` column says."""
    return _numbers(replies, "tokens").fillna(_rough_counts(replies))


def cuts(replies: pd.DataFrame, limits: Sequence[int], cutter: Cutter = approximate_cuts) -> pd.DataFrame:
    """What each limit would have left of each reply: a column per limit, missing where it cuts nothing.

    Thinking comes first and counts against the limit, so a cut that falls inside it leaves no answer.
    """
    # A reply fits the tokens that it was billed for, whatever a rough count says, unless that bill cannot be right.
    billed, rough = _numbers(replies, "tokens"), _rough_counts(replies)
    fits, thoughts = billed.where(billed > rough / 2, np.inf), _thinking(replies, billed, rough)
    left = [
        {limit: text[len(thinking) :] for limit, text in cutter(thinking + reply, limits).items() if limit < most}
        for thinking, reply, most in zip(thoughts, replies["response"].fillna(""), fits, strict=True)
    ]
    return pd.DataFrame(left, replies.index, list(limits)).astype("str")


def _broke_off(replies: pd.DataFrame) -> pd.Series:
    """Whether an error stands beside a reply's text, as when a stream times out, and nothing says that it ended."""
    errors = replies.filter(regex=table.ERROR_COLUMNS).astype("str").fillna("")
    failed = ~errors.apply(lambda error: error.str.fullmatch(_NO_ERROR)).all(axis="columns")
    return failed & table.column(replies, "finish_reason").isna()


def _numbers(replies: pd.DataFrame, name: str) -> pd.Series:
    if not table.has(replies, name):  # Parsing a million missing values takes long.
        return pd.Series(np.nan, replies.index)
    return pd.to_numeric(replies[name], errors="coerce").astype(float)


def _rough_counts(replies: pd.DataFrame) -> pd.Series:
    return sum(table.column(replies, name).fillna("").str.count(_TOKEN.pattern) for name in ("reasoning", "response"))


def _thinking(replies: pd.DataFrame, billed: pd.Series, rough: pd.Series) -> list[str]:
    """The text that came before each reply. Thinking that a provider billed and withheld is stood in for by filler."""
    shown = table.column(replies, "reasoning").fillna("").astype("str")
    # The count is rough, so only a bill far above it shows hidden thinking.
    hidden = (billed - rough).where(lambda extra: extra > rough + 32, 0).clip(upper=2**17)
    shown = shown.mask(shown.ne(""), shown + "\n")
    return [text + "x " * int(count) for text, count in zip(shown, hidden, strict=True)]
