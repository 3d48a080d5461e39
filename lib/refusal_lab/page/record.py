"""What a notebook has made, cell by cell, and its copy in `results/NAME.json`."""

import json
from collections.abc import Callable, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

from refusal_lab import owning
from refusal_lab.errors import InputError
from refusal_lab.locales.tables import plain

#: A block of the report, with its table's `rows`; or a `value`.
Entry = dict[str, Any]
#: Stands for the filter's cell, whose place is unknown where an edited cell looks like a new one.
_FILTER = "\0filter"
#: The parts of an entry that only look as if they held paths.
_OWN = ("files", "phone_svg")


class Record:
    """Entries are kept under the cell that made them, so that running a cell again replaces all of them."""

    def __init__(self, name: str, folder: Path, copied: bool = False) -> None:
        self.name, self.folder, self._copied = name, folder, copied
        self.when_halted: Callable[[str], Any] = str
        #: What all that is kept goes through, to leave out what a report may not show.
        self.veil: Callable[[Any], Any] = lambda value: value
        self.about: dict[str, Any] = {"title": name, "inputs": []}
        self.changed = self.saved = False
        self._cells: dict[str, dict[tuple[str, str], Entry]] = {"": {}}
        self._cell, self._identified = "", True
        #: The cell that the notebook cannot get past, and why.
        self._halt: tuple[str | None, str] | None = None

    def enter(self, identity: str | None, source: str, deleted: Sequence[str] = ()) -> None:
        """Start a cell. JupyterLab gives its identity; other clients' cells are known by their source."""
        self._cell, self._identified = identity or source, bool(identity)
        self._cells.setdefault(self._cell, {})
        order = list(self._cells)
        if self._halt and self._halt[0] in order[order.index(self._cell) :]:
            self._halt = None
        if not self._halt:
            self._clear([self._cell, *deleted])

    def carry_on(self, earlier: "Record") -> None:
        """Take over what the cells made under an earlier record with the same parameters."""
        self._cells, self.about = dict(earlier._cells), dict(earlier.about)

    def rest_on(self, **sources: Any) -> None:
        """Record the files that were read. If they have changed, what other cells made of them is stale."""
        if self.about["inputs"] and self.about | sources != self.about:
            self._clear([cell for cell in self._cells if cell != self._cell])
        self.about |= sources

    def halt(self, why: str, for_good: bool = False) -> None:
        """Take nothing more until this cell, or one above it, runs again."""
        self._halt, self.changed = (None if for_good else self._cell, why), False

    def hold(self, why: str) -> None:
        """Take nothing while the filter leaves no rows; an empty `why` says that it has some again."""
        if why:
            self._halt, self.changed = (_FILTER, why), False
        elif self._halt and self._halt[0] == _FILTER:
            self._halt = None

    def check(self) -> None:
        """Raise if what is being made would rest on the variables of an earlier run."""
        if self._halt:
            self.when_halted(self._halt[1])
            raise InputError(self._halt[1])

    def end_here(self) -> None:
        """Forget what the cells below made on an earlier run."""
        order = list(self._cells)
        self._clear(order[order.index(self._cell) + 1 :])
        self._cells[self._cell]["stop", ""] = {"kind": "stop"}

    def add(self, entry: Entry) -> None:
        """Keep an entry. A name belongs to the cell that used it last."""
        self.check()
        key = (entry["kind"], entry["name" if "name" in entry else "text"])
        for cell, entries in self._cells.items():
            if "name" in entry and cell != self._cell and key in entries:
                del entries[key]
                if not self._identified:  # Then this is how an edited cell is recognised.
                    entries.clear()
        entry = plain(entry)
        shown = {part: self.veil(value) for part, value in entry.items() if part not in _OWN}
        self._cells[self._cell][key] = entry | shown
        self.changed = True

    def file_stem(self, name: str) -> str:
        """What to call a figure's or table's files: `name`, unless another notebook in this folder had it first."""
        claim = self.folder / "results" / ".names" / name
        if not self._copied:
            claim.parent.mkdir(parents=True, exist_ok=True)
            with suppress(FileExistsError), claim.open("x", encoding="utf-8") as file:
                file.write(self.name)
        return name if not self._copied and claim.read_text(encoding="utf-8") == self.name else f"{self.name}_{name}"

    def names(self, kind: str) -> set[str]:
        """The names of the figures, tables or values so far."""
        return {name for entries in self._cells.values() for found, name in entries if found == kind}

    def save(self) -> None:
        """Write the record, and remove the files that the one before it listed and it does not."""
        self.check()
        entries = list({key: entry for cell in self._cells.values() for key, entry in cell.items()}.values())
        kinds = {kind: [entry for entry in entries if entry["kind"] == kind] for kind in ("figure", "table", "value")}
        # A table's numbers outrank those of a figure of the same name.
        tables = {entry["name"]: entry["data"] for entry in kinds["figure"] + kinds["table"]}
        shown = [entry for entry in entries if entry["kind"] not in ("value", "stop") and not entry.get("hidden")]
        record = {
            "format": 1,
            **self.veil(self.about),
            "status": "skipped" if {"kind": "stop"} in entries and not tables else "done",
            "blocks": [{key: value for key, value in entry.items() if key != "data"} for entry in shown],
            "tables": tables,
            "values": {entry["name"]: entry["data"] for entry in kinds["value"]},
        }
        path, stale = self.folder / "results" / f"{self.name}.json", set()
        with suppress(OSError, ValueError, LookupError):
            stale = _files(json.loads(path.read_text(encoding="utf-8"))) - _files(record)
        owning.write_text(path, json.dumps(record, ensure_ascii=False, allow_nan=False))
        for name in stale:
            file = self.folder.joinpath(*Path(name).parts[-2:])
            if file.parent.name in ("figures", "tables") and owning.is_ours(file):
                file.unlink()
        self.changed, self.saved = False, True

    def _clear(self, cells: Sequence[str]) -> None:
        for cell in filter(self._cells.get, cells):
            self._cells[cell], self.changed = {}, True


def _files(record: dict[str, Any]) -> set[str]:
    return {name for block in record["blocks"] for name in block.get("files", [])}
