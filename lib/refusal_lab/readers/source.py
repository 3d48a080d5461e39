"""One input on its way into the table, and the limits that every input must keep to."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any

import pandas as pd

from refusal_lab.errors import InputError
from refusal_lab.locales import t

#: Records or rows, each with the number that its owner sees.
Numbered = Iterable[tuple[int, Any]]

MAX_BYTES = 8 * 2**30
#: Real replies pack about 4 to 1. Past `FREE_UNPACKED` bytes, a file may not grow more than `MAX_RATIO` times.
MAX_RATIO, FREE_UNPACKED = 200, 2**28
MAX_REPLY_BYTES = 10 * 2**20
MAX_COLUMNS = 2_000
#: A workbook's cells are read one by one, the empty ones between them too.
MAX_ROWS, MAX_CELLS, MAX_SHEET_CELLS = 10_000_000, 200_000_000, 25_000_000


class NotReplies(InputError):
    """A file that holds no replies: an error when it is named, a skipped file when it is found in a folder."""


@dataclass
class Source:
    """A file's cells, indexed by the row or line that its owner sees, and the account of how it was read."""

    name: str
    cells: pd.DataFrame = field(default_factory=pd.DataFrame)
    format: str = "DataFrame"
    encoding: str | None = None
    sha256: str | None = None
    credit: str | None = None
    #: The model that the file's name suggests.
    stem: str = "model"
    #: The run that the file records and its rank, where a tool writes one run more than once.
    run: tuple[str, ...] = ()
    #: What the index counts, for messages.
    unit: str = "row"
    #: Whether a column that bears one of the table's own names is that column, whatever stands beside it.
    exact: bool = False
    #: The file's header for each of the table's columns, and the columns that it counts from 0.
    headers: dict[str, str] = field(default_factory=dict)
    from_zero: set[str] = field(default_factory=set)
    #: The columns that `--columns` named, and the headers of those that could be the reply as well.
    given: set[str] = field(default_factory=set)
    rivals: list[str] = field(default_factory=list)
    #: Where the reply, the label and `expected` came from.
    origins: dict[str, str] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)
    #: How many rows each warning is about; 0 for all.
    warned_rows: list[int] = field(default_factory=list)
    #: The files beside it that could have been tables of replies, and were not.
    skipped: list[str] = field(default_factory=list)
    #: What must be settled before a judge can be chosen.
    question: str = ""
    #: Whether its rows have neither ids nor prompts.
    by_position: bool = False

    def note(self, key: str, /, **values: Any) -> None:
        """Record a choice made in reading."""
        self.notes.append(t(f"reading.{key}", **values))

    def warn(self, key: str, /, **values: Any) -> None:
        """Record something that may change a number."""
        self.note(key, **values)
        self.warnings.append(self.notes[-1])
        self.warned_rows.append(int(values.get("n", 0)))

    def explain(self, ours: str, why: str, /, **values: Any) -> None:
        """Record where one of the table's columns came from."""
        self.origins[ours] = t(f"reading.from_{why}", **values)

    def header(self, ours: str) -> str:
        """What the file calls one of the table's columns."""
        return self.headers.get(ours, ours)

    def error(self, message: str, at: object = None, kind: type[InputError] = InputError) -> InputError:
        """The error to raise for this file, or for one place in it."""
        place = "" if at is None else f", {self.unit} {at}"
        return kind(" ".join(f"{self.name}{place}: {message}".splitlines()))

    def check_unpacked(self, size: int, packed: int) -> None:
        """Refuse an archive that would fill the memory."""
        limit = min(MAX_BYTES, max(FREE_UNPACKED, MAX_RATIO * packed))
        if size > limit:
            raise self.error(f"unpacks to more than {limit // 2**20:,} MB, the limit for its size. Unpack or split it.")

    def check_size(self, rows: int = 1, columns: int = 1, cells: int = MAX_CELLS) -> None:
        """Refuse a table too large to be read in reasonable time and memory."""
        if columns > MAX_COLUMNS:
            problem = f"has more than {MAX_COLUMNS:,} columns, the limit. Give one row per reply."
            raise self.error(problem, kind=NotReplies)
        if rows > MAX_ROWS:
            raise self.error(f"has more than {MAX_ROWS:,} rows, the limit for one file. Split it.")
        if rows * columns > cells:
            problem = f"spans {rows:,} rows and {columns:,} columns, and the limit is {cells:,} cells."
            raise self.error(f"{problem} Delete any stray cell far from the table, or split the file.")

    def record(self) -> dict[str, Any]:
        """This file's entry in `attrs["sources"]`."""
        entry = {"file": self.name, "sha256": self.sha256, "format": self.format, "encoding": self.encoding}
        origins = {name: self.origins.get(name, t("reading.from_none")) for name in ("response", "label", "expected")}
        inferred = t("reading.inferred" if {"response", "label"} & set(self.origins) else "reading.bank", **origins)
        account = {"rows": len(self.cells), "inferred": inferred, "notes": self.notes, "warnings": self.warnings}
        account["warned_rows"] = self.warned_rows
        extras = {"credit": self.credit, "question": self.question, "by_position": self.by_position}
        return entry | account | {name: text for name, text in extras.items() if text}


def quoted(value: object) -> str:
    """A user's value, short enough for a one-line message."""
    text = " ".join(str(value)[:200].split())
    return f'"{text[:40]}…"' if len(text) > 40 else f'"{text}"'
