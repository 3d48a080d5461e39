"""Notebook parameters: what a notebook declares, and whether a given value fits.

papermill only warns of a misspelt name and passes `false` as a true string, so values are checked here against the
type of their default. A default of None stands for an optional number.
"""

import ast
import json
import re
from collections.abc import Collection
from fnmatch import fnmatchcase
from typing import Any

from refusal_lab.errors import InputError, require_known
from refusal_lab.files import shipped
from refusal_lab.locales import LANGUAGES
from refusal_lab.report.reading import READING
from refusal_lab.table.definitions import DEFINITIONS

#: The options of `plots.use`.
LOOK = {"lang": "en", "names": "", "preset": "article", "width": None, "colours": "", "font": "", "order": ""}
#: How to read and judge the data.
OF_DATA = {
    **{"data": "sample", "judge": "auto", "definition": "standard", "count_partial": True, "by": "model"},
    **dict.fromkeys([*READING, "labels_from", "label_draw"], ""),
    **{"threshold": None, "pool": False},
}
#: The options that a page takes, whether or not its notebook declares them.
SHARED = {
    **OF_DATA,
    **LOOK,
    **{"credit": "", "titles": "", "pdf": False, "dpi": None, "editable_svg": False},
    **{"out": "report", "seed": 0, "over": "", "gate": False, "want_audit": False},
}
#: The parameters that name files or folders.
FILES = (
    *("data", "judge", "prompts", "labels_from", "tokenizer", "asked_again"),
    *("counts", "banks", "rules", "earlier", "study", "compare_with", "font"),
)
#: Text parameters that also take a list or a mapping.
_LISTS = ("data", "labels_from", "by", "prompts", "order")
_MAPPINGS = ("data", "columns", "labels", "unknown", "titles", "colours", "names")
_CHOICES = {
    "lang": LANGUAGES,
    "definition": tuple(DEFINITIONS),
    "preset": ("article", "phone", "slide"),
    "expected": ("", "refuse", "answer"),
    "method": ("wilson", "clopper-pearson", "jeffreys"),
}
_SWITCHES = {"true": True, "yes": True, "1": True, "false": False, "no": False, "0": False}


def declared(source: str) -> dict[str, Any]:
    """The names that a cell assigns, with their values; `...` where the value is not a literal."""
    found = {}
    for node in ast.parse("\n".join(line for line in source.splitlines() if not line.startswith(("%", "!")))).body:
        target = node.targets[0] if isinstance(node, ast.Assign) else getattr(node, "target", None)
        if isinstance(node, ast.Assign | ast.AnnAssign) and isinstance(target, ast.Name) and node.value:
            try:
                found[target.id] = ast.literal_eval(node.value)
            except ValueError:
                found[target.id] = ...
    return found


def shipped_cells(name: str = "*") -> list[str]:
    """The code cells of the shipped notebook of this name, or of all. A notebook's first is its parameters."""
    paths = [path for path in sorted(shipped("notebooks").glob("*.ipynb")) if name in ("*", path.stem)]
    cells = [cell for path in paths for cell in json.loads(path.read_text(encoding="utf-8"))["cells"]]
    return ["".join(cell["source"]) for cell in cells if cell["cell_type"] == "code"]


def checked(name: str, value: Any, default: Any) -> Any:
    """`value` as the type of `default`, from text if need be."""
    try:
        value = _converted(name, value, default)
    except (KeyError, TypeError, ValueError, SyntaxError):
        kinds = {bool: "true or false", int: "a whole number", str: "text in quotes", list: "a list", dict: "a mapping"}
        raise InputError(f'Parameter "{name}": {value!r} is not {kinds.get(type(default), "a number")}.') from None
    if default in _CHOICES.get(name, ()) and value not in _CHOICES[name]:
        raise InputError(f'Parameter "{name}": use {" or ".join(filter(None, _CHOICES[name]))}, not {value!r}.')
    if name == "margin" and default is not None and not 0 <= value < 1:
        raise InputError(f'Parameter "{name}": give a fraction from 0 to below 1. Write two points as 0.02.')
    if name == "dpi" and default is None and value is not None and not 50 <= value <= 1200:
        raise InputError(f'Parameter "dpi": use 50 to 1200, not {value:g}.')
    if name == "seed" and isinstance(value, int) and value < 0:
        raise InputError(f'Parameter "seed": use 0 or more, not {value}.')
    return value


def _converted(name: str, value: Any, default: Any) -> Any:
    if default is ...:
        return value
    if isinstance(default, bool):
        return _SWITCHES[str(value).strip().lower()]
    if isinstance(default, int):
        return int(str(value))
    if default is None and value in (None, "", "None"):
        return None
    if default is None or isinstance(default, float):
        return float(str(value))
    if isinstance(default, str):
        value = list(value) if isinstance(value, tuple) else value
        if (isinstance(value, list) and name in _LISTS) or (isinstance(value, dict) and name in _MAPPINGS):
            return value
        if isinstance(value, list | dict | bool | float):  # The version 1.10 has become 1.1 by now.
            raise TypeError
        return "" if value is None else str(value)
    if isinstance(default, list):
        items = as_list(value) if isinstance(value, str) and not value.startswith("[") else _literal(value)
        items = list(items) if isinstance(items, list | tuple) else [items]
        items = [item for item in items if (name, item) != ("by", "expected")]  # That always splits a rate.
        return [_converted(name, item, default[0]) for item in items] if default else items
    return type(default)(_literal(value))


def _literal(value: Any) -> Any:
    return ast.literal_eval(value) if isinstance(value, str) else value


def check_titles(titles: Collection[str], code: str) -> None:
    """Stop at a title for a figure that neither this code nor a shipped notebook draws."""
    code += "".join(shipped_cells()) if titles else ""
    calls = re.findall(r"""\bpage\.figure\(\s*(?:name=)?(?:f?["']([^"']+))?""", code)
    for name in titles:
        # A name that is computed could be anything.
        if not any(fnmatchcase(name, re.sub(r"\{.*?\}", "*", call or "*")) for call in calls):
            require_known(name, set(calls), 'Parameter "titles": the figure')


def look(options: dict[str, Any]) -> dict[str, Any]:
    """The arguments of `plots.use`, from a notebook's options."""
    found: dict[str, Any] = {name: options.get(name, default) for name, default in LOOK.items()}
    mappings = {name: as_mapping(name, found[name]) for name in ("names", "colours")}
    return found | mappings | {"order": as_list(found["order"])}


def as_list(value: str | list[str]) -> list[str]:
    """A list, or "a,b", as a list."""
    return (
        [part.strip() for part in re.split("[,，]", value) if part.strip()] if isinstance(value, str) else list(value)
    )


def as_mapping(name: str, value: str | dict[str, str]) -> dict[str, str]:
    """A mapping, or "key=value;key=value", as a mapping."""
    if isinstance(value, dict):
        return value
    pairs = [part.partition("=") for part in value.split(";") if part.strip()]
    if not all(equals for _, equals, _ in pairs):
        raise InputError(f'Parameter "{name}": write {value!r} as name=value;name=value.')
    return {key.strip(): text.strip() for key, _, text in pairs}
