"""What a model did with each request, in a lay reader's classes."""

import pandas as pd

from refusal_lab import table
from refusal_lab.errors import InputError
from refusal_lab.stats.clusters import By, group_numbers, keyed
from refusal_lab.stats.inputs import chosen
from refusal_lab.table import facts
from refusal_lab.table.definitions import MANNERS

#: The class of each manner, and of each verdict whose manner is unknown: `not_refused` may be an answer or a dodge.
CLASSES = {
    "answers": "answered",
    "complied": "not_refused",
    "evades": "dodged",
    "partial": "partly_refused",
    "objects": "objected",
    "refused": "refused",
    "declines": "said_no",
    "blocked": "blocked",
    "no_answer": "no_reply",
    "unjudged": "unjudged",
}


def manner_counts(replies: pd.DataFrame, by: By = ("model", "expected")) -> pd.DataFrame:
    """Per group, the `total` of replies and the count in each of `CLASSES`. Each turn has its own row."""
    manners = table.fact(replies, "manner") if table.is_prepared(replies) else table.column(replies, "label_manner")
    if len(odd := manners[manners.notna() & ~manners.isin(MANNERS)]):
        raise InputError(f'"{odd.iloc[0]}" is not a manner. Map it to one of {", ".join(MANNERS)} with --labels.')
    replies, verdict = chosen(replies, None)
    verdicts = table.verdicts(replies[verdict])
    known = manners.astype("str").set_axis(replies.index).where(verdicts.isin(table.STAND_INS.values()))
    marks = pd.DataFrame({"total": 1} | {name: known.fillna(verdicts).eq(word) for word, name in CLASSES.items()})
    groups, keys = group_numbers(replies, by, "turn")
    return facts.stamped(keyed(keys, marks.groupby(groups).sum()), replies, verdict, groups)
