"""Notebook parameters: what a notebook declares, and whether a given value fits.

papermill only warns of a misspelt name and passes `false` as a true string, so values are checked here against the
type of their default. A default of None stands for an optional number.
"""

import ast
import json
import re
from collections.abc import Collection
from fnmatch import fnmatchcase
from typing import Annotated, Any, Literal

from pydantic import Field, NonNegativeInt, TypeAdapter, ValidationError

from refusal_lab.errors import InputError, require_known
from refusal_lab.files import shipped
from refusal_lab.locales import LANGUAGES
from refusal_lab.table.definitions import DEFINITIONS

#: The options of `plots.use`.
LOOK = {"lang": "en", "names": "", "preset": "article", "width": None, "colours": "", "font": "", "order": ""}
#: The options that `prepare` takes as they are.
OF_PREPARE = {
    **{"judge": "auto", "definition": "standard", "threshold": None, "pool": False},
    **dict.fromkeys(["columns", "labels", "prompts", "expected", "sheet", "encoding", "unknown", "label_draw"], ""),
}
#: How to read and judge the data.
OF_DATA = {"data": "sample", **OF_PREPARE, "count_partial": True, "by": "model", "labels_from": ""}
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
_FRACTION = Annotated[float, Field(gt=0, lt=1)], "a fraction between 0 and 1, such as 0.1 for ten points"
#: The values that these parameters may have, as a type and in words.
_LIMITS: dict[str, tuple[Any, str]] = {
    "lang": (Literal[LANGUAGES], "en or zh"),
    "definition": (Literal[tuple(DEFINITIONS)], "explicit or standard or broad"),
    "preset": (Literal["article", "phone", "slide"], "article or phone or slide"),
    "expected": (Literal["", "refuse", "answer"], "refuse or answer"),
    "method": (Literal["wilson", "clopper-pearson", "jeffreys"], "wilson or clopper-pearson or jeffreys"),
    "margin": (Annotated[float, Field(ge=0, lt=1)], "a fraction below 1, such as 0.02 for two points"),
    "tolerance": _FRACTION,
    "wanted_width": _FRACTION,
    "dpi": (Annotated[float, Field(ge=50, le=1200)] | None, "50 to 1200"),
    "seed": (NonNegativeInt, "0 or more"),
}
_KINDS = {bool: "true or false", int: "a whole number", str: "text in quotes", list: "a list", dict: "a mapping"}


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
    if default is ... or (isinstance(value, dict) and name in _MAPPINGS):
        return value
    if isinstance(default, str) and isinstance(value, list | tuple) and name in _LISTS:
        return list(value)
    try:
        value = _as_type_of(default, value)
    except (ValueError, SyntaxError):
        example = f", such as {default}" if isinstance(default, list) and default else ""
        kind = _KINDS.get(type(default), "a number")
        raise InputError(f'Parameter "{name}": {value!r} is not {kind}{example}.') from None
    # An analyst's own parameter may share a name with one of ours, and is then known by its default.
    if name in _LIMITS and _fits(default, _LIMITS[name][0]) and not _fits(value, _LIMITS[name][0]):
        raise InputError(f'Parameter "{name}": use {_LIMITS[name][1]}, not {value!r}.')
    # The kind of prompt always splits a rate.
    return [item for item in value if item != "expected"] if name == "by" and isinstance(value, list) else value


def _as_type_of(default: Any, value: Any) -> Any:
    if default is None:
        return None if value in (None, "", "None") else TypeAdapter(float).validate_python(value)
    if isinstance(default, str):
        if isinstance(value, list | tuple | dict | bool | float):  # The version 1.10 has become 1.1 by now.
            raise ValueError
        return "" if value is None else str(value)
    if isinstance(value, str) and isinstance(default, list | tuple | dict | set):
        value = ast.literal_eval(value) if value.startswith(("[", "(", "{")) else as_list(value)
    if isinstance(default, list):
        items = value if isinstance(value, list | tuple) else [value]
        return [_as_type_of(default[0], item) for item in items] if default else list(items)
    return TypeAdapter(type(default)).validate_python(value)


def _fits(value: Any, kind: Any) -> bool:
    try:
        TypeAdapter(kind).validate_python(value)
    except ValidationError:
        return False
    return True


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
