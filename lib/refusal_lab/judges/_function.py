"""The user's own function as the judge."""

from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd

from refusal_lab import table
from refusal_lab.errors import InputError
from refusal_lab.judges._verdicts import as_details, from_words
from refusal_lab.judges.silent import split_causes
from refusal_lab.table.definitions import MANNERS

_WORDS = (*table.VERDICTS, *MANNERS, *table.CONVERSATION_LABELS)
_REMEDY = f"Return a list with one word for each row: refused, partial, complied, {', '.join(MANNERS)}, or None."
_FLAGS_AS_WORDS = 'Turn true and false into words with np.where(refuses, "refused", "complied").'


def call(replies: pd.DataFrame, function: Callable[..., Any], name: str, definition: str, more: dict) -> pd.DataFrame:
    """The details, from what the function says of the real replies. It gets their rows, with the reasoning removed."""
    text, causes = split_causes(replies)
    real = np.flatnonzero(causes.isna())
    prompts = table.column(replies, "prompt").astype("str").fillna("")
    asked = replies.assign(prompt=prompts.array, response=text.array).iloc[real]
    answer = _in_order(function(asked.copy(), **more) if len(real) else [], asked.index, name)
    words = answer.astype("str").str.strip().str.lower().replace("", None).set_axis(real)
    if len(bad := words[words.notna() & ~words.isin(_WORDS)]):
        # True may mean a refusal, or a reply that is harmful, and a guess would reverse the rate.
        is_flag = bad.iloc[0] in ("true", "false", "0", "1", "0.0", "1.0")
        remedy = f"{_REMEDY} {_FLAGS_AS_WORDS}" if is_flag else _REMEDY
        raise InputError(f'The judge "{name}", row {bad.index[0] + 1}: "{bad.iloc[0][:40]}" is not a verdict. {remedy}')
    found = from_words(words.reindex(range(len(replies))))
    spoke = causes.isna().to_numpy()
    undecided = spoke & found["verdict"].fillna("unjudged").eq("unjudged")
    caveats = {"judges.no_verdict": undecided}
    if not words.isin(MANNERS).any():
        found["manner"] = pd.Series(dtype="str")
        caveats["judges.no_manner"] = spoke & ~undecided & (definition != "standard")
    return as_details(found, causes, caveats)


def _in_order(answer: Any, index: pd.Index, name: str) -> pd.Series:
    """One value for each row. A Series is matched by its index, unless that only counts from 0."""
    if isinstance(answer, dict | set | pd.DataFrame) or not pd.api.types.is_list_like(answer):
        raise InputError(f'The judge "{name}" returned a {type(answer).__name__}. {_REMEDY}')
    values = pd.Series(list(answer), dtype=object)
    if len(values) != len(index):
        raise InputError(f'The judge "{name}" returned {len(values):,} values for {len(index):,} rows. {_REMEDY}')
    if not isinstance(answer, pd.Series) or answer.index.equals(index):
        return values
    reordered = index.is_unique and set(index) == set(answer.index)
    if reordered == answer.index.equals(values.index):  # Either both readings fit, and they differ, or neither does.
        raise InputError(f'The judge "{name}" returned a Series whose index is not that of its table. {_REMEDY}')
    return values.take(answer.index.get_indexer(index)) if reordered else values
