"""The first step of `prepare`: the replies, with what the user has said of them and how their rows count."""

import re
from typing import Any

import pandas as pd

from refusal_lab import readers, table
from refusal_lab.analysis import marking, setups
from refusal_lab.errors import InputError
from refusal_lab.judges.canned import opens_with
from refusal_lab.labelling import store
from refusal_lab.readers import options
from refusal_lab.readers.finding import Data
from refusal_lab.stats.prompts import first_ids

#: What replies that open alike may be declared to be, and the `finish_reason` that goes with it.
_DECLARABLE = {"blocked": "filtered", "no_answer": "error", "complied": None, "refused": None}


def read_replies(
    data: Data, *, partial: bool | None = None, unknown: options.Pairs = None, pool: bool | None = None, **reading: Any
) -> pd.DataFrame:
    """The table of `load`, in which the user's choices and the files' warnings are columns, and set-ups have names."""
    replies = setups.load_sides(data, **reading) if isinstance(data, dict) else readers.load(data, **reading)
    sources = replies.attrs["sources"]
    for source in sources:
        for text, count in zip(source["warnings"], source["warned_rows"], strict=True):
            table.warn(replies, "reading", count or source["rows"], text)
    if "source_file" not in replies and (files := setups.file_of_each(replies)) is not None:
        replies["source_file"] = files
    for theirs, ours in options._pairs("labels", reading.get("labels")):
        if former := re.fullmatch(options.RENAMED, theirs):
            store.rename(replies, former[1], ours)
        elif opening := re.fullmatch(r"(?s)response[:：](.+)\*", theirs):
            _declare(replies, opening[1], ours)
    marking.record_choices(replies, unknown)
    replies[table.PARTIAL_COUNTS] = table.counts_partial(replies, partial)
    replies[table.COUNTED_AS] = first_ids(replies.drop(columns=table.COUNTED_AS, errors="ignore"))
    if replies["turn"].nunique() > 1:
        replies[table.OF_CONVERSATION] = True
    if pool:
        replies["model"] = table.base_models(replies)
        replies[table.POOLED] = True
    elif not table.has(replies, table.POOLED):
        setups.name_apart(replies, by_position=all("by_position" in source for source in sources))
    return replies


def _declare(replies: pd.DataFrame, opening: str, verdict: str) -> None:
    """Give the replies that open with these words the verdict that the user has named."""
    if verdict not in _DECLARABLE:
        raise InputError(f'--labels: a reply cannot be declared "{verdict}". Use {", ".join(_DECLARABLE)}.')
    rows = opens_with(table.column(replies, "response"), opening)
    if not rows.any():
        raise InputError(f'--labels: no reply opens with "{opening}". Check its spelling.')
    replies[table.DECLARED] = table.column(replies, table.DECLARED).mask(rows, verdict)
    if reason := _DECLARABLE[verdict]:
        replies["finish_reason"] = replies["finish_reason"].mask(rows, reason)
