"""A folder of blind sheets, and the key that leads from their item codes back to the replies.

rater_1.xlsx, rater_2.xlsx    for the raters
verdicts.jsonl                every verdict so far, from the workbooks and from the notebook
key/key.json                  each sheet's item codes, and how the rows were chosen
key/replies.parquet           the whole table as it was, so that merging needs no other file
"""

import hashlib
import json
from contextlib import ExitStack
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from refusal_lab import files, table
from refusal_lab.errors import InputError
from refusal_lab.files import owning
from refusal_lab.labelling import journal, matching
from refusal_lab.labelling.draw import MARKS
from refusal_lab.labelling.journal import ADJUDICATOR, Key
from refusal_lab.locales import language

KEY, _REPLIES = "key/key.json", "key/replies.parquet"
_FORMAT = 2
#: No vowels, so that a code is never a word, a month or a number such as 1E5; and nothing that looks like 0 or 1.
_ALPHABET = "BCDFGHJKMNPQRSTVWXZ23456789"


class Draw:
    """A folder of sheets as it stands on the disk. Each reply's `id` is the identity that it has among `replies`."""

    def __init__(self, folder: Path, replies: pd.DataFrame) -> None:
        self.folder, self.file = folder, folder / journal.NAME
        self.key, self.pool = read(folder)
        self.ids = matching.identities(matching.under_todays_names(self.pool, replies))
        drawn = self.key["rows"]
        self.rows = self.pool.loc[drawn].assign(id=self.ids[drawn], item=self.key["codes"][ADJUDICATOR], draw=self)
        self._places = self.rows[["id", "item", "draw"]].to_dict("index")
        #: Where both versions gave the very same reply, they are one item.
        self.twins = self.rows[self.rows["item"].duplicated(keep=False)].groupby("item")["id"].agg(list).tolist()
        self.mark = self.key["marks"]["label_draw"][0]
        self.kind = kind_of(self.key["choices"], self.mark.startswith(table.PAIR))
        self.refresh()

    def refresh(self) -> None:
        """Read the label file: its `entries` that stand, and the numbers of its `damaged` lines."""
        entries, self.damaged = journal.checked(self.file, self.key)
        self.entries = [entry | self._places[entry["reply"]] for entry in entries if entry["verdict"]]

    def created(self) -> str:
        """When it was drawn, to sort by."""
        return self.key.get("created", "")

    @property
    def rank(self) -> int:
        """0 for a draw that only a model has labelled, 1 for people's, and 2 for replies that someone picked out."""
        if self.mark == table.PICKED:
            return 2
        sources = {entry["source"] for entry in self.entries if entry["sheet"] != ADJUDICATOR}
        return 0 if sources == {"model"} else 1

    def record(self, item: str, sheet: str, rater: str, verdict: str | None) -> None:
        """Store a verdict on an item, or take one back with None."""
        rows = [row for row, place in self._places.items() if place["item"] == item]
        journal.append(self.file, [{"sheet": sheet, "verdict": verdict, "rater": rater, "reply": row} for row in rows])


def kind_of(choices: list[str], paired: bool) -> str:
    """What is drawn: `pairs`, whole `conversations` or single `replies`."""
    if paired:
        return "pairs"
    return "conversations" if "safe" in choices else "replies"


def hand_out(
    replies: pd.DataFrame,
    chosen: pd.DataFrame,
    folder: str | Path,
    *,
    seed: int,
    raters: int = 2,
    definition: str = "standard",
) -> list[Path]:
    """Write one workbook per rater for the `chosen` rows of `replies`. Rows without a draw's marks count as picked."""
    from refusal_lab.labelling import workbook

    folder, names = Path(folder), [f"rater_{number}" for number in range(1, raters + 1)]
    if chosen.empty or not table.has(replies, "response"):
        raise InputError("There are no replies to label. Give a file that holds the replies' text.")
    paths = [folder / f"{name}.xlsx" for name in names]
    if taken := [path for path in [*paths, folder / KEY] if path.exists()]:
        raise InputError(f"{taken[0]} already exists, and sheets are never overwritten. Choose a new folder.")
    kept = table.unprepared(replies).drop(columns=["verdict_column", table.WARNINGS, table.LAID], errors="ignore")
    kept, rows = kept.reset_index(drop=True), replies.index.get_indexer(chosen.index).tolist()
    with owning.replacing(folder / _REPLIES) as scratch:
        kept.astype(dict.fromkeys(kept.columns[kept.dtypes == "object"], "str")).to_parquet(scratch)
    snapshot = files.sha256(folder / _REPLIES)
    # Where both versions gave the very same reply, one item stands for the two.
    paired = table.column(chosen, "label_draw").str.startswith(table.PAIR).any()
    twins = [chosen[name].array for name in ("prompt_id", "response")] if paired else np.array(rows)
    firsts = pd.Series(rows).groupby(twins).transform("first").tolist()
    key = {
        "format": _FORMAT,
        "created": datetime.now(UTC).isoformat(timespec="seconds"),
        "seed": seed,
        "sources": [{name: file.get(name) for name in ("file", "sha256")} for file in replies.attrs.get("sources", [])],
        "notes": chosen.attrs.get("notes", []),
        "replies_sha256": snapshot,
        "language": language(),
        "choices": choices(chosen),
        "definition": None if "safe" in choices(chosen) else definition,
        "raters": raters,
        "rows": rows,
        "marks": _marks(chosen),
        # Each sheet has codes of its own, so a file says whose it is, and a copy cannot pass for a second opinion.
        "codes": {name: [_code(snapshot, seed, name, row) for row in firsts] for name in [*names, ADJUDICATOR]},
    }
    # No file takes its name until all are written, so a run that is killed leaves nothing in the next one's way.
    with ExitStack() as together:
        for name, path in zip(names, paths, strict=True):
            scratch = together.enter_context(files.atomic(path))
            workbook.write(scratch, items(kept, key, name), key["choices"], definition)
        files.write_text(folder / KEY, json.dumps(key, ensure_ascii=False))
    return paths


def choices(rows: pd.DataFrame) -> list[str]:
    """The verdicts that a rater may give: those of conversations if there is a later turn."""
    whole = "turn" in rows and rows["turn"].max() > 1
    return [*table.CONVERSATION_LABELS, "no_answer"] if whole else list(table.VERDICTS[:-1])


def read(folder: Path) -> tuple[Key, pd.DataFrame]:
    """A folder's key in today's format, and the replies that it points into."""
    try:
        key = json.loads((folder / KEY).read_text(encoding="utf-8"))
        files.require_version(folder / KEY, key["format"], _FORMAT)
        if files.sha256(folder / _REPLIES) != key["replies_sha256"]:
            raise InputError(f"{folder / _REPLIES} has changed since the sheets were made. Restore it from a copy.")
    except (OSError, UnicodeError, json.JSONDecodeError, KeyError, TypeError) as error:
        remedy = "Give the folder that `refusal-lab sample` wrote, with its key folder as it was."
        raise InputError(f"{folder}: the key to its sheets is missing or damaged. {remedy}") from error
    replies = pd.read_parquet(folder / _REPLIES)
    if key["format"] == 1:  # Its table holds the draw's marks, and the labels of before under the longest new name.
        key |= {"marks": _marks(replies.loc[key["rows"]]), "raters": len(key["codes"]) - 1}
        key["definition"] = None if "safe" in key["choices"] else "standard"
        aside = {name.replace("earlier_", ""): name for name in sorted(table.prefixed(replies, "earlier_"), key=len)}
        replies = replies.drop(columns=MARKS)
        replies = replies.rename(columns={old: name for name, old in aside.items() if name not in replies})
    return key, replies


def items(replies: pd.DataFrame, key: Key, sheet: str) -> pd.DataFrame:
    """What one sheet may show, in its own random order; a conversation's turns stay together."""
    rows = replies.loc[key["rows"]].assign(item=key["codes"][sheet])
    shown = [name for name in ("item", "prompt", "response", "finish_reason") if name in rows]
    if "safe" not in key["choices"]:
        return rows.drop_duplicates("item").sort_values("item")[shown]
    owners = [name for name in table.KEY if name != "turn" and name in rows]
    first = rows.sort_values("turn").groupby(owners, dropna=False)["item"].transform("first")
    rows["conversation"] = first.rank(method="dense").astype(int)
    return rows.sort_values(["conversation", "turn"])[[*shown, "conversation", "turn"]]


def _code(*parts: object) -> str:
    """Nine characters that look random, and so also shuffle the sheet."""
    digest = hashlib.sha256(repr(parts).encode()).digest()
    letters = "".join(_ALPHABET[byte % len(_ALPHABET)] for byte in digest[:9])
    return f"Q{letters[:4]}-{letters[4:]}"


def _marks(chosen: pd.DataFrame) -> dict[str, list[Any]]:
    marks = chosen.reindex(columns=MARKS).astype({"label_draw": "str"}).fillna({"label_draw": table.PICKED})
    return marks.dropna(axis=1, how="all").to_dict("list")
