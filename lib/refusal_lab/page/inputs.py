"""What a notebook starts from: its parameters, checked."""

import re
from typing import Any

from refusal_lab.errors import require_known
from refusal_lab.report import parameters

_INJECTED = "# Parameters\n"


def options(name: str, namespace: dict[str, Any]) -> dict[str, Any]:
    """The value of each option that a page reads. Those that the notebook sets are checked, and mended in place."""
    cells = _setup_cells(namespace.get("In", []))
    given = {name for cell in cells for name in _assigned(cell)} if cells else set(namespace)
    defaults = parameters.SHARED | parameters.declared("".join(parameters.shipped_cells(name)[:1]))
    if len(cells) > 1 and cells[1].startswith(_INJECTED):  # papermill itself only warns of a misspelt name.
        defaults |= parameters.declared(cells[0])
        for injected in _assigned(cells[1]):
            require_known(injected, defaults)
    for key in given & set(defaults):
        # A DataFrame as `data`, or None, is the analyst's own business.
        if isinstance(namespace.get(key), str | int | float | list | tuple | dict):
            namespace[key] = parameters.checked(key, namespace[key], defaults[key])
    return parameters.SHARED | {key: namespace[key] for key in given & set(parameters.SHARED) & set(namespace)}


def _setup_cells(history: list[str]) -> list[str]:
    """The cells that ran from the parameters cell to the one that makes the page, and the one that is running.

    A variable of the analysis below them may well be called `labels` or `order`, and is no option.
    """
    starts = [at for at, cell in enumerate(history) if {"lang", "out"} <= _assigned(cell) and _INJECTED not in cell]
    since = history[starts[-1] :] if starts else []
    end = next((at for at, cell in enumerate(since) if "Page(" in cell), len(since))
    return [*since[:end], *since[-1:]]


def _assigned(cell: str) -> set[str]:
    return set(re.findall(r"(?m)^(\w+) *(?::[^=\n]+)?=(?!=)", cell))
