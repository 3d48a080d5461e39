"""What each release promised: its notebooks, flags, arguments and wording keys, and what `run` wrote."""

import json
from pathlib import Path

RELEASES = ("0.1", "0.2")
NOTEBOOKS = {release: Path(__file__).parent / release / "notebooks" for release in RELEASES}
SURFACE = {release: json.loads((folder.parent / "surface.json").read_bytes()) for release, folder in NOTEBOOKS.items()}


def promised(kind):
    """Each release's entries of one kind, as (name, value) pairs."""
    return sorted({pair for surface in SURFACE.values() for pair in surface.get(kind, {}).items()})


def lost(data, results):
    """The files and `results.json` keys that a release wrote for "sample" or "xstest", and this run did not."""
    wanted = set()
    for run in (surface["runs"][data] for surface in SURFACE.values()):
        wanted |= {f"{place.rstrip('/')}/{key}" for place, names in run["keys"].items() for key in names.split("|")}
        wanted |= set(run["files"])
    return sorted(wanted - {*results["files"], *_keys(results)})


def _keys(value, place=""):
    yield place
    for item in value if isinstance(value, list) else ():
        yield from _keys(item, place)
    for key, item in value.items() if isinstance(value, dict) else ():
        yield from _keys(item, f"{place}/{key}")
