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

from refusal_lab import analysis
from refusal_lab.files import atomic
from refusal_lab.judges import Judge
from refusal_lab.labelling.store import usual
from refusal_lab.report.reading import READING
from refusal_lab.report.study import one_or_many

FOLDER_VARIABLE = "REFUSAL_LAB_PREPARED"
#: Names the notebook being run, since a copy of one may keep the original's `Page` name.
PAGE_VARIABLE = "REFUSAL_LAB_PAGE"
#: Not empty if the run's report may quote.
QUOTES_VARIABLE = "REFUSAL_LAB_QUOTES"


def once(folder: Any, key: Any, make: Callable[[], pd.DataFrame]) -> pd.DataFrame:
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
    """The data that a notebook's parameters name: the two halves of `prepare`, each shared with the run's others."""

    def __init__(self, options: dict[str, Any], folder: str | Path | None) -> None:
        data = options["data"]
        data = data[0] if isinstance(data, list) and len(data) == 1 else data
        reading = {name: options[name] for name in [*READING, "label_draw"] if options.get(name) not in ("", None)}
        reading["partial"] = None if options.get("count_partial", True) else False  # A saved table may say False.
        reading["judge"] = "auto" if options.get("judge", "auto") in ("auto", "") else "named"
        self.definition = options.get("definition", "standard")
        stored = usual("" if folder else options.get("out", ""), options.get("labels_from") or "")
        self._key = [data, reading, options.get("lang"), self.definition, stored]
        # A table that a notebook made for itself is not the run's to share.
        parts = data.values() if isinstance(data, dict) else [data]
        self._folder = folder if all(isinstance(item, str) for part in parts for item in one_or_many(part)) else None
        self.whole = once(self._folder, self._key, lambda: analysis.read(data, self.definition, stored, **reading))

    def prepared(self, judge: Judge) -> pd.DataFrame:
        """What `prepare` gives for every turn."""
        texts = self.whole.filter(["prompt", "response", "reasoning"])  # These are shared already.

        def decided() -> pd.DataFrame:
            found = analysis.decide(self.whole, judge, self.definition)
            return found.assign(**dict.fromkeys(texts, False))

        return once(not callable(judge) and self._folder, [*self._key, judge], decided).assign(**texts)
