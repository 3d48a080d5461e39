"""Writing a table of replies, in a form that `load` reads back unchanged."""

import re
from collections.abc import Iterable
from pathlib import Path

import pandas as pd

from refusal_lab.errors import InputError
from refusal_lab.files import owning
from refusal_lab.table import LAID, WARNINGS

_SUFFIXES = (".csv", ".jsonl", ".parquet")
#: Text that a spreadsheet would run gets a leading apostrophe, and so does text that looks as if it had been given one.
_FORMULA = "'*(?:[\t\r]| *[=+@-])"
#: The column that says that a CSV file has such apostrophes; its value is the version of that rule.
_GUARDED = "refusal_lab_apostrophes"


def check_destination(path: str | Path, inputs: Iterable[str | Path] = ()) -> None:
    """Stop before any work if a table cannot be written here."""
    path = Path(path)
    if path.suffix.lower() not in _SUFFIXES:
        raise InputError(f"{path}: this kind of file cannot be written. End the name in {', '.join(_SUFFIXES)}.")
    if path.exists() and any(Path(source).exists() and path.samefile(source) for source in inputs):
        raise InputError(f"{path}: this is an input, and inputs are never overwritten. Choose another name.")


def write_replies(replies: pd.DataFrame, path: str | Path, inputs: Iterable[str | Path] = ()) -> None:
    """Write the table in the format of the path's suffix. A file of that name that is not ours is moved aside."""
    check_destination(path, inputs)
    replies = replies.drop(columns=[WARNINGS, LAID], errors="ignore")
    replies.attrs = {}
    with owning.replacing(Path(path)) as scratch:
        match scratch.suffix.lower():
            case ".csv":
                _guarded(replies).to_csv(scratch, index=False, encoding="utf-8-sig", lineterminator="\r\n")
            case ".jsonl":
                replies.to_json(scratch, orient="records", lines=True, force_ascii=False, double_precision=15)
            case _:
                replies.to_parquet(scratch, index=False)


def inert(table: pd.DataFrame) -> pd.DataFrame:
    """A table with an apostrophe before any text that a spreadsheet would run as a formula."""
    return _replaced(table, f"^({_FORMULA})", r"'\1")


def _guarded(table: pd.DataFrame) -> pd.DataFrame:
    safe = inert(table)
    return table if safe.equals(table) else safe.assign(**{_GUARDED: 1})


def unguarded(cells: pd.DataFrame) -> pd.DataFrame:
    """A CSV file's cells without the apostrophes that `write_replies` added."""
    return _replaced(cells.drop(columns=_GUARDED), f"^'({_FORMULA})", r"\1") if _GUARDED in cells else cells


def _replaced(table: pd.DataFrame, pattern: str, new: str) -> pd.DataFrame:
    table = table.copy(deep=False)
    for name in table.select_dtypes(["str", "object", "category"]):
        text = table[name].astype("str")
        if text.str.match(pattern).any():
            table[name] = text.str.replace(pattern, new, regex=True)
    return table.rename(columns=lambda name: re.sub(pattern, new, name) if isinstance(name, str) else name)
