"""The table that a notebook starts from, prepared once for all notebooks of a run.

It is kept as one Arrow file, which they map into memory and so share. Each would hold its own copy of a Parquet file.
"""

import hashlib
import json
from pathlib import Path
from typing import Any

import pandas as pd
import pyarrow as pa

from refusal_lab.analysis import prepare
from refusal_lab.analysis.judges_compared import with_judges
from refusal_lab.files import atomic
from refusal_lab.labelling.store import usual
from refusal_lab.report.parameters import OF_PREPARE

#: Names the scratch folder of the run that a notebook is part of.
FOLDER_VARIABLE = "REFUSAL_LAB_PREPARED"
#: Names the notebook being run, since a copy of one may keep the original's `Page` name.
PAGE_VARIABLE = "REFUSAL_LAB_PAGE"
#: Not empty if the run's report may quote.
QUOTES_VARIABLE = "REFUSAL_LAB_QUOTES"


def replies(options: dict[str, Any], folder: str | Path | None, all_judges: bool = False) -> pd.DataFrame:
    """What `prepare` gives for a notebook's options, perhaps with a column for each built-in judge.

    A run's notebooks share it in the scratch `folder`.
    """
    arguments = {name: options[name] for name in OF_PREPARE if options[name] not in ("", None)}
    arguments |= {"data": options["data"], "judge": options["judge"]}
    arguments["partial"] = None if options["count_partial"] else False  # A saved table may say False.
    arguments["labels_from"] = usual("" if folder else options["out"], options["labels_from"] or "")

    def made() -> pd.DataFrame:
        return with_judges(replies(options, folder)) if all_judges else prepare(**arguments)

    try:
        key = hashlib.sha256(json.dumps([arguments, options["lang"], all_judges], sort_keys=True).encode()).hexdigest()
    except TypeError:  # A table or a judge that a notebook made for itself is not the run's to share.
        folder = None
    if not folder:
        return made()
    path = Path(folder, f"{key[:24]}.arrow")
    if not path.exists():
        prepared = made()
        try:
            _write(prepared, path)
        except pa.ArrowException:  # With a column of mixed types, each notebook prepares the table for itself.
            return prepared
    stored = pa.ipc.open_file(pa.memory_map(str(path))).read_all()
    shared = stored.to_pandas()
    shared.attrs = json.loads(stored.schema.metadata[b"attrs"])
    return shared


def _write(prepared: pd.DataFrame, path: Path) -> None:
    # Taking a few rows from a column that is in pieces would first copy all of it, in every notebook.
    whole = pa.Table.from_pandas(prepared).combine_chunks()
    whole = whole.replace_schema_metadata({**whole.schema.metadata, "attrs": json.dumps(prepared.attrs)})
    with atomic(path) as scratch, pa.ipc.new_file(str(scratch), whole.schema) as writer:
        writer.write_table(whole)
