"""The second step of `prepare`: the table's own labels under the definition, and the stored ones laid over them."""

import os
from collections.abc import Sequence
from pathlib import Path

import pandas as pd

from refusal_lab import judges, table
from refusal_lab.errors import InputError
from refusal_lab.judges import choice
from refusal_lab.labelling import laying, store

Folders = str | os.PathLike[str] | Sequence[str | os.PathLike[str]] | None


def lay_labels(
    replies: pd.DataFrame, judge: judges.Judge, definition: str, labels_from: Folders, label_draw: str
) -> pd.DataFrame:
    """The replies under their labels.

    A reader may have asked whether some column holds the verdicts. That needs no answer once a `judge` is named or
    labels are laid.
    """
    judges.check_definition(definition)
    if table.has(replies, "label_manner"):
        _define_labels(replies, definition)
    if label_draw:
        _declare_draw(replies, label_draw)
    replies = store.overlay(replies, _folders(labels_from), definition)
    for source in replies.attrs["sources"]:
        if "question" in source and judge in choice.AUTO and not table.has(replies, "label_folder"):
            raise InputError(f"{source['file']}: {source['question']}")
    return laying.with_model_labels_as_judge(replies)


def _define_labels(replies: pd.DataFrame, definition: str) -> None:
    """Give each label that has a manner the verdict of that manner under the definition."""
    label, manner = replies["label"], replies["label_manner"]
    manner = manner.where(manner.isin(judges.MANNERS) & label.notna())
    details = pd.DataFrame({"verdict": label, "manner": manner, "extent": label.map({"partial": "part"})})
    replies["label"] = judges.under(details, definition)
    # Other labels keep their verdicts, so they follow a definition only if the class that it moves was named.
    moved = {"explicit": "objects", "broad": "evades"}.get(definition)
    if manner.eq(moved).any() or "label_definition" in replies:
        replies["label_definition"] = definition


def _declare_draw(replies: pd.DataFrame, draw: str) -> None:
    """Mark the labels that record no draw with the one that the user vouches for."""
    known = ["random", *table.prefixed(replies, "judge_")]
    if draw not in known:
        raise InputError(f'label_draw: labels cannot have been drawn by "{draw}". Use one of: {", ".join(known)}.')
    unmarked = table.verdicts(replies["label"]).ne("unjudged") & replies["label_draw"].isna()
    replies["label_draw"] = replies["label_draw"].mask(unmarked, draw)


def _folders(labels_from: Folders) -> list[Path]:
    if not labels_from or labels_from == "none":
        return []
    folders = [Path(labels_from)] if isinstance(labels_from, str | os.PathLike) else list(map(Path, labels_from))
    for folder in folders:
        if not folder.is_dir():
            raise InputError(f"{folder}: no such folder of labels. Give the output folder that they were saved in.")
    return folders
