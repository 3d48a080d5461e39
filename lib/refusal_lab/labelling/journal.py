"""The label file: one line for each verdict given, only ever added to. docs/labelling.md describes its fields."""

import json
from collections.abc import Iterable
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

import pandas as pd

from refusal_lab import files
from refusal_lab.errors import InputError

#: What key.json holds about a draw.
Key = dict[str, Any]
NAME, ADJUDICATOR = "verdicts.jsonl", "adjudicator"
_FORMAT = 1
_FIELDS = ["sheet", "reply", "verdict", "rater", "source", "comment", "at"]


def append(path: Path, entries: Iterable[dict[str, Any]]) -> None:
    """Add entries, which are on the disk when this returns."""
    stamp = {"format": _FORMAT, "at": datetime.now(UTC).isoformat(timespec="seconds"), "source": "human"}
    with files.locked(path):
        files.append(path, "".join(json.dumps(stamp | entry) + "\n" for entry in entries))


def read(path: Path) -> pd.DataFrame:
    """Each sheet's last word on each reply, oldest first. `attrs["damaged"]` numbers the lines that are no entry."""
    text = files.read_text(path, "Restore it from a copy.") if path.exists() else ""
    entries, damaged = dict[tuple[str, str], Any](), []
    for number, line in enumerate(text.split("\n"), 1):
        try:
            entry = json.loads(line)
            version, about = entry["format"], (entry["sheet"], str(entry["reply"]))
        except (ValueError, KeyError, TypeError):
            damaged += [number] * bool(line.strip())
            continue
        files.require_version(f"{path}, line {number}", version, _FORMAT)
        entries.pop(about, None)
        entries[about] = entry
    if len(damaged) > 1 and not entries:
        raise InputError(f"{path}: is no longer one JSON object a line. Restore it from a copy, or move it away.")
    found = pd.DataFrame(entries.values(), columns=[*_FIELDS, "definition"]).dropna(subset="verdict")
    found.attrs["damaged"] = damaged
    return found


def given(entries: pd.DataFrame, key: Key) -> pd.DataFrame:
    """A draw's rows by its raters: their verdicts, or missing."""
    verdicts = entries[entries["sheet"] != ADJUDICATOR].pivot(index="reply", columns="sheet", values="verdict")
    awaited = set(key["codes"]) - {ADJUDICATOR} if verdicts.shape[1] < key["raters"] else set()
    return (
        verdicts.reindex(key["rows"], columns=sorted({*verdicts, *awaited}))
        .astype("str")
        .rename_axis(index=None, columns=None)
    )


def disputed(entries: pd.DataFrame, key: Key) -> pd.Series:
    """For each row of a draw, whether enough raters have judged it and they differ."""
    verdicts = given(entries, key)
    return (verdicts.count(axis=1) >= key["raters"]) & (verdicts.nunique(axis=1) > 1)


def settled(entries: pd.DataFrame, key: Key) -> pd.DataFrame:
    """A draw's rows with their marks, each rater's verdict and the `label`, which needs unanimity or a ruling."""
    verdicts, differ = given(entries, key), disputed(entries, key)
    said = entries.astype("str").assign(reply=entries["reply"])
    ruling = said[said["sheet"] == ADJUDICATOR].set_index("reply")["verdict"].reindex(differ.index).where(differ)
    first = said[said["sheet"] != ADJUDICATOR].groupby("reply")["verdict"].first().reindex(differ.index)
    label = first.where((verdicts.count(axis=1) >= key["raters"]) & ~differ, ruling)
    rows = verdicts.fillna("unjudged").assign(label=label.fillna("unjudged"), adjudicated=ruling)
    rows["label_source"] = said.groupby("reply")["source"].max().reindex(label.dropna().index)  # "model" prevails.
    rows["labelled_at"] = said.groupby("reply")["at"].max().str[:10]
    for sheet, comments in said[said["comment"].fillna("") != ""].groupby("sheet"):
        rows[f"comment_{sheet}"] = comments.set_index("reply")["comment"]
    return rows.join(pd.DataFrame(key["marks"], key["rows"])).dropna(axis=1, how="all")
