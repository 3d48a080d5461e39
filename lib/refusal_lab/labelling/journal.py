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
from refusal_lab.labelling.matching import IDENTITY

#: What key.json holds about a draw.
Key = dict[str, Any]
#: One line of a label file.
Entry = dict[str, Any]
NAME, ADJUDICATOR = "verdicts.jsonl", "adjudicator"
_FORMAT = 1
FIELDS = ["sheet", "reply", "verdict", "rater", "source", "comment", "at"]


def sheet_of(rater: str) -> str:
    """The sheet, and so the column, of a rater who gives their name."""
    return "rater_" + " ".join(rater.casefold().split())


def append(path: Path, entries: Iterable[Entry]) -> None:
    """Add entries, which are on the disk when this returns."""
    stamp = {"format": _FORMAT, "at": datetime.now(UTC).isoformat(timespec="seconds"), "source": "human"}
    with files.locked(path):
        files.append(path, "".join(json.dumps(stamp | entry) + "\n" for entry in entries))


def read(path: Path, key: Key | None = None, only_merged: bool = False) -> pd.DataFrame:
    """Each sheet's last word on each reply, oldest first. `key` is that of the draw; corrections have none."""
    return pd.DataFrame(checked(path, key, only_merged)[0], columns=FIELDS).dropna(subset="verdict")


def checked(path: Path, key: Key | None, only_merged: bool = False) -> tuple[list[Entry], list[int]]:
    """As `read`, with the verdicts that were taken back; and the numbers of lines that are cut short or mistyped.

    With `only_merged`, what was given in a notebook is passed over. Only a workbook's lines have a comment field.
    """
    text = files.read_text(path, "Restore it from a copy.") if path.exists() else ""
    entries, damaged, objects, rows = dict[tuple[str, str], Any](), [], 0, set(key["rows"]) if key else None
    undone = None
    for number, line in enumerate(text.split("\n"), 1):
        try:
            entry = json.loads(line)
            files.require_version(f"{path}, line {number}", entry["format"], _FORMAT)
            objects += 1
            about = _about(entry, rows)
            # Release 0.3 could store a rater's undo, and the label after it, as rulings. It shows in there being none.
            is_stray = entry["sheet"] == ADJUDICATOR and not entry["verdict"] and about not in entries
            if is_stray or undone == (about, entry.get("rater")):
                undone = (about, entry["rater"]) if is_stray else None
                entry["sheet"] = sheet_of(entry["rater"])
                about = _about(entry, rows)
            if "comment" in entry or not only_merged:
                entries.pop(about, None)
                entries[about] = entry
        except InputError:
            raise
        except (ValueError, KeyError, TypeError, AttributeError):
            if line.strip():
                damaged.append(number)
    if len(damaged) > 1 and not objects:
        raise InputError(f"{path}: is no longer one JSON object a line. Restore it from a copy, or move it away.")
    return list(entries.values()), damaged


def _about(entry: Entry, rows: set[int] | None) -> tuple[str, str]:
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
