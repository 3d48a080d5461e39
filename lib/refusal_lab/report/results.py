"""`results.json`: every number of a run, with what produced it. docs/batch.md describes the format."""

import json
from pathlib import Path
from typing import Any

from refusal_lab.errors import InputError
from refusal_lab.files import require_version, write_text

FORMAT = 1


def read(path: str | Path) -> dict[str, Any]:
    """Open a `results.json`, or the one in a report's folder."""
    path = Path(path) / "results.json" if Path(path).is_dir() else Path(path)
    try:
        results = json.loads(path.read_text(encoding="utf-8-sig"))
    except (OSError, ValueError) as error:
        raise InputError(f"{path}: cannot be read as JSON. Give the results.json of an earlier run.") from error
    if not (isinstance(results, dict) and isinstance(results.get("format"), int) and "notebooks" in results):
        raise InputError(f"{path}: refusal-lab did not write this file. Give the results.json of an earlier run.")
    require_version(path, results["format"], FORMAT)
    return results


def write(path: Path, **results: Any) -> None:
    """Write results under the current format's number."""
    write_text(path, json.dumps({"format": FORMAT, **results}, ensure_ascii=False, allow_nan=False, indent=1))
