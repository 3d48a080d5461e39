"""The replies and verdicts that a notebook starts from, read and judged once for all notebooks of a run.

A batch run names a scratch folder in `REFUSAL_LAB_PREPARED`; tables left there are mapped into memory, not read again.
"""

import hashlib
import json
from collections.abc import Callable
from pathlib import Path
from typing import Any

import pandas as pd
import pyarrow as pa

import refusal_lab as rl
from refusal_lab.errors import InputError
from refusal_lab.files import atomic
from refusal_lab.judges.choice import judged
from refusal_lab.labelling.store import draws, overlay
from refusal_lab.reading import READING
from refusal_lab.table import first_turns

FOLDER_VARIABLE = "REFUSAL_LAB_PREPARED"
#: Names the notebook being run, since a copy of one may keep the original's `Page` name.
PAGE_VARIABLE = "REFUSAL_LAB_PAGE"


def once(folder: str | Path | None, key: Any, make: Callable[[], pd.DataFrame]) -> pd.DataFrame:
    """The table that `make` gives, shared under `key` if there is a folder to share it in."""
    if not folder:
        return make()
    path = Path(folder) / f"{hashlib.sha256(json.dumps(key, sort_keys=True).encode()).hexdigest()[:24]}.arrow"
    if not path.exists():
        frame = make()
        try:
            # Taking a few rows from a column that is in pieces would first copy all of it, in every notebook.
            arrow = pa.Table.from_pandas(frame).combine_chunks()
        except pa.ArrowException:  # A column of mixed types: each notebook makes the table for itself.
            return frame
        arrow = arrow.replace_schema_metadata({**arrow.schema.metadata, "attrs": json.dumps(frame.attrs, default=str)})
        with atomic(path) as scratch, pa.ipc.new_file(str(scratch), arrow.schema) as writer:
            writer.write_table(arrow)
    arrow = pa.ipc.open_file(pa.memory_map(str(path))).read_all()
    frame = arrow.to_pandas()
    frame.attrs = json.loads(arrow.schema.metadata[b"attrs"])
    return frame


class Source:
    """The data that a notebook's parameters name."""

    def __init__(self, options: dict[str, Any], folder: str | Path | None, all_turns: bool = False) -> None:
        data = options["data"]
        data = data[0] if isinstance(data, list) and len(data) == 1 else data
        reading = {name: options[name] for name in READING if options.get(name) not in ("", None)}
        self.definition = options.get("definition", "standard")
        # A run gives its notebooks a scratch folder as `out`, and names the real one here.
        stored = options.get("labels_from") or ("" if folder else labels_under(options.get("out", "")))
        if stored and not Path(stored).is_dir():
            raise InputError(f"{stored}: no such folder of labels. Give the output folder that they were saved in.")
        key = [data, reading, options.get("lang"), self.definition, stored]
        whole = once(folder, key, lambda: overlay(_with_files(rl.load(data, **reading)), stored, self.definition))
        self.turns = int(whole["turn"].nunique())
        self.replies = whole if all_turns else first_turns(whole)
        self._folder, self._key = folder, [*key, len(self.replies)]

    def verdicts(self, judge: str) -> pd.DataFrame:
        """What `judged` gives for these replies."""
        return once(self._folder, [*self._key, judge], lambda: judged(self.replies, judge, self.definition))


def labels_under(out: str | Path) -> str:
    """An output folder if labels are stored in it, and otherwise "", which stands for the usual places."""
    return str(out) if out and ((Path(out) / "labels").is_dir() or draws(Path(out))) else ""


def _with_files(replies: pd.DataFrame) -> pd.DataFrame:
    """Several files' replies with the name of their `source_file`, which may be all that tells two runs apart."""
    files = pd.DataFrame(replies.attrs["sources"]).query("rows > 0")
    if len(files) < 2 or files["rows"].sum() != len(replies) or "source_file" in replies:
        return replies
    return replies.assign(source_file=files["file"].map(lambda file: Path(file).stem).repeat(files["rows"]).array)
