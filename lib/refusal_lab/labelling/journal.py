"""The label file: one line for each verdict given, only ever added to. docs/labelling.md describes its fields."""

import json
from collections.abc import Iterable
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

import pandas as pd

from refusal_lab import files, table
from refusal_lab.errors import InputError
from refusal_lab.judges import DEFINITIONS

#: What key.json holds about a draw.
Key = dict[str, Any]
NAME, ADJUDICATOR = "verdicts.jsonl", "adjudicator"
#: What makes a reply the one that was labelled.
IDENTITY = [*table.KEY, "prompt", "response"]
_FORMAT = 1
_FIELDS = ["sheet", "reply", "verdict", "rater", "source", "comment", "at"]


def append(path: Path, entries: Iterable[dict[str, Any]]) -> None:
    """Add entries, which are on the disk when this returns."""
    stamp = {"format": _FORMAT, "at": datetime.now(UTC).isoformat(timespec="seconds"), "source": "human"}
    with files.locked(path):
        files.append(path, "".join(json.dumps(stamp | entry) + "\n" for entry in entries))


def read(path: Path, key: Key | None = None) -> pd.DataFrame:
    """Each sheet's last word on each reply, oldest first. `key` is that of the draw; corrections have none."""
    return checked(path, key)[0].dropna(subset="verdict")


def checked(path: Path, key: Key | None) -> tuple[pd.DataFrame, list[int]]:
    """As `read`, with the verdicts that were taken back; and the numbers of lines that are cut short or mistyped."""
    text = files.read_text(path, "Restore it from a copy.") if path.exists() else ""
    entries, damaged, objects, rows = dict[tuple[str, str], Any](), [], 0, set(key["rows"]) if key else None
    for number, line in enumerate(text.split("\n"), 1):
        try:
            entry = json.loads(line)
            files.require_version(f"{path}, line {number}", entry["format"], _FORMAT)
            objects += 1
            entries.pop(about := _about(entry, rows), None)
            entries[about] = entry
        except InputError:
            raise
        except (ValueError, KeyError, TypeError, AttributeError):
            damaged += [number] * bool(line.strip())
    if len(damaged) > 1 and not objects:
        raise InputError(f"{path}: is no longer one JSON object a line. Restore it from a copy, or move it away.")
    return pd.DataFrame(entries.values(), columns=_FIELDS), damaged


def _about(entry: dict[str, Any], rows: set[int] | None) -> tuple[str, str]:
    """An entry's sheet and reply, unless a field is mistyped. `rows` are those of its draw."""
    sheet, reply, _ = entry["sheet"], entry["reply"], datetime.fromisoformat(entry["at"])
    known = entry["verdict"] in (None, *table.VERDICTS[:-1], *table.CONVERSATION_LABELS)
    if rows is None:
        known &= set(reply) == set(IDENTITY) and sheet in DEFINITIONS
    else:
        known &= type(reply) is int and reply in rows and (sheet == ADJUDICATOR or sheet.startswith("rater_"))
    if not known or entry["source"] not in ("human", "model"):
        raise ValueError(entry)
    return sheet, str(reply)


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
