"""What a notebook starts from: its parameters, checked, and the published totals that ship with the package."""

from typing import Any

import pandas as pd

from refusal_lab.exchange import parameters
from refusal_lab.files import shipped


def published(name: str) -> pd.DataFrame:
    """A shipped table: "benchmarks", "coverage", "leaderboards" or "xstest_confusion". data/README.md credits them."""
    return pd.read_csv(shipped("data") / f"{name}.csv")


def options(name: str, namespace: dict[str, Any]) -> dict[str, Any]:
    """The value of each parameter that a page reads. Those that the notebook sets are checked, and mended in place."""
    _check_injected(namespace)
    shared = parameters.SHARED
    for key, default in (shared | _defaults(name)).items():
        # A DataFrame as `data`, or None, is the analyst's own business.
        if isinstance(namespace.get(key), str | int | float | list | tuple | dict):
            namespace[key] = parameters.checked(key, namespace[key], default)
    return shared | {key: namespace[key] for key in shared if key in namespace}


def _defaults(notebook: str) -> dict[str, Any]:
    """The parameters of the shipped notebook of this name, if there is one."""
    return parameters.declared("".join(parameters.shipped_cells(notebook)[:1]))


def _check_injected(namespace: dict[str, Any]) -> None:
    """Under plain papermill, check the cell that it injected against the parameters cell before it."""
    cells = namespace.get("In", [])
    injected = next((i for i, cell in enumerate(cells[:4]) if i > 1 and cell.startswith("# Parameters\n")), None)
    if injected:
        defaults = parameters.SHARED | parameters.declared(cells[injected - 1])
        for name in parameters.declared(cells[injected]):
            parameters.require_known(name, defaults)
            namespace[name] = parameters.checked(name, namespace[name], defaults[name])
