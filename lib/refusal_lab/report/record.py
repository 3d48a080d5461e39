"""What a notebook has saved, and its copy in `results/NAME.json`."""

import json
import os
import re
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any

from refusal_lab.files import owning
from refusal_lab.locales.tables import plain
from refusal_lab.report.prepared import FOLDER_VARIABLE, PAGE_VARIABLE

#: A sentence, a table, a figure or a file, as the report shows it.
Block = dict[str, Any]
#: The parts of a block that only look as if they held paths.
_OWN = ("files", "phone_svg")


class Record:
    """Each name has one entry, which the next of that name replaces. An earlier run's other entries stay."""

    def __init__(self, name: str, folder: Path, veil: Callable[[Any], Any]) -> None:
        self.name, self._is_copy = _identity(name)
        self.folder, self._veil = folder, veil
        self.about: dict[str, Any] = {"title": name, "inputs": [], "status": "done"}
        self._blocks: dict[tuple[str, str], Block | None] = {}
        self._numbers: dict[str, dict[str, Any]] = {"tables": {}, "values": {}}

    @property
    def figures(self) -> set[str]:
        """The names of this run's figures so far."""
        return {name for kind, name in self._blocks if kind == "figure"}

    @property
    def has_numbers(self) -> bool:
        """Whether this run has saved a table or a figure."""
        return any(self._numbers["tables"].values())

    def show(self, block: Block, data: Any = None) -> None:
        """Keep a block, with its numbers if it has any. A table's outrank those of a figure of the same name."""
        block = {part: value if part in _OWN else self._veil(value) for part, value in plain(block).items()}
        block["inputs"] = [source.get("sha256") for source in self.about["inputs"]]
        self._blocks[_key(block)] = block
        if data is not None and (block["kind"] == "table" or not self._blocks.get(("table", block["name"]))):
            self._numbers["tables"][block["name"]] = self._veil(plain(data))
        self.save()

    def drop(self, kind: str, name: str) -> None:
        """This name now has nothing to show, so what it showed before would be stale."""
        self._blocks[kind, name] = None
        self._numbers["tables"][name] = []
        self.save()

    def value(self, name: str, value: Any) -> None:
        """Keep a value that is not shown."""
        self._numbers["values"][name] = self._veil(plain(value))
        self.save()

    def file_stem(self, name: str) -> str:
        """What to call a figure's or table's files: `name`, unless another notebook in this folder had it first."""
        name = re.sub(r'[/\\:*?"<>|]', "_", name)
        claim = self.folder / "results" / ".names" / name
        if not self._is_copy:
            claim.parent.mkdir(parents=True, exist_ok=True)
            with suppress(FileExistsError), claim.open("x", encoding="utf-8") as file:
                file.write(self.name)
        return name if not self._is_copy and claim.read_text(encoding="utf-8") == self.name else f"{self.name}_{name}"

    def save(self, ended: bool = False) -> None:
        """Write the record over the one on disk, which keeps what this run has not named.

        A sentence has no name to be replaced by, so an earlier run's sentences stay until this one has `ended`.
        """
        path = self.folder / "results" / f"{self.name}.json"
        earlier: dict[str, Any] = {"blocks": [], "tables": {}, "values": {}}
        with suppress(OSError, ValueError):
            earlier |= json.loads(path.read_text(encoding="utf-8"))
        kept = [block for block in earlier["blocks"] if _key(block) not in self._blocks]
        kept = [block for block in kept if "name" in block or not ended]
        blocks = [*filter(None, self._blocks.values()), *kept]
        numbers = {kind: earlier[kind] | own for kind, own in self._numbers.items()}
        record = {"format": 1, **self._veil(self.about), "blocks": blocks, **numbers}
        owning.write_text(path, json.dumps(record, ensure_ascii=False, allow_nan=False))
        for name in _files(earlier["blocks"]) - _files(blocks):
            file = self.folder.joinpath(*Path(name).parts[-2:])
            if file.parent.name in ("figures", "tables") and owning.is_ours(file):
                file.unlink()


def _identity(name: str) -> tuple[str, bool]:
    """The name to save a page under, and whether its notebook is a copy that stands beside the one called `name`."""
    if own := os.environ.get(PAGE_VARIABLE):
        return own, own != name and Path(os.environ.get(FOLDER_VARIABLE, ""), f"{name}.page").exists()
    opened = Path(os.environ.get("JPY_SESSION_NAME", ""))  # Jupyter's server names the notebook's file here.
    copied = opened.is_file() and opened.stem != name and (opened.parent / f"{name}.ipynb").is_file()
    return opened.stem if copied else name, copied


def _key(block: Block) -> tuple[str, str]:
    return block["kind"], block["name" if "name" in block else "text"]


def _files(blocks: list[Block]) -> set[str]:
    return {name for block in blocks for name in block.get("files", [])}
