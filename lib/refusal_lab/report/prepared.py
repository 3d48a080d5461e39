"""The table that a notebook starts from, prepared once for all notebooks of a run and kept as a Parquet file."""

import hashlib
import json
from contextlib import suppress
from pathlib import Path
from typing import Any

import pandas as pd
import pyarrow as pa

from refusal_lab.analysis import prepare
from refusal_lab.files import atomic
from refusal_lab.labelling.store import usual
from refusal_lab.report.parameters import OF_PREPARE

#: Names the scratch folder of the run that a notebook is part of.
FOLDER_VARIABLE = "REFUSAL_LAB_PREPARED"
#: Names the notebook being run, since a copy of one may keep the original's `Page` name.
PAGE_VARIABLE = "REFUSAL_LAB_PAGE"
#: Not empty if the run's report may quote.
QUOTES_VARIABLE = "REFUSAL_LAB_QUOTES"


def replies(options: dict[str, Any], folder: str | Path | None) -> pd.DataFrame:
    """What `prepare` gives for a notebook's options. A run's notebooks share it in the scratch `folder`."""
    arguments = {name: options[name] for name in OF_PREPARE if options[name] not in ("", None)}
    arguments |= {"data": options["data"], "judge": options["judge"]}
    arguments["partial"] = None if options["count_partial"] else False  # A saved table may say False.
    arguments["labels_from"] = usual("" if folder else options["out"], options["labels_from"] or "")
    try:
        key = hashlib.sha256(json.dumps([arguments, options["lang"]], sort_keys=True).encode()).hexdigest()
    except TypeError:  # A table or a judge that a notebook made for itself is not the run's to share.
        folder = None
    if not folder:
        return prepare(**arguments)
    path = Path(folder, f"{key[:24]}.parquet")
    if path.exists():
        return pd.read_parquet(path)
    prepared = prepare(**arguments)
    # With a column of mixed types, each notebook prepares the table for itself.
    with suppress(pa.ArrowException), atomic(path) as scratch:
        prepared.to_parquet(scratch)
    return prepared
