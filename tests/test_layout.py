"""Imports run one way: a part of the library uses only the parts below it."""

import ast
import re
from importlib import import_module
from pathlib import Path

import pytest

import refusal_lab

LIB = Path(refusal_lab.__file__).parent
#: From the bottom up. Parts on one line do not import one another.
LAYERS = [
    ["errors"],
    ["files"],
    ["table"],
    ["locales"],
    ["readers", "stats"],
    ["asking"],
    ["judges"],
    ["labelling"],
    ["analysis"],
    ["gbt45654", "plots"],
    ["report", "widgets"],
    ["page", "commands"],
]
HEIGHT = {part: height for height, parts in enumerate(LAYERS) for part in parts}


def parts_imported(source):
    names = []
    for node in ast.walk(ast.parse(source)):
        if isinstance(node, ast.ImportFrom):
            names += [f"{node.module}.{alias.name}" for alias in node.names]
        elif isinstance(node, ast.Import):
            names += [alias.name for alias in node.names]
    # A public name, or the package itself, could stand for any part, and so only the top row may use one.
    seconds = [f"{name}.".split(".")[1] for name in names if name.split(".")[0] == "refusal_lab"]
    return {name if name in HEIGHT else "public" for name in seconds if name != "__version__"}


def test_every_folder_has_a_place():
    assert {path.parent.relative_to(LIB).parts[0] for path in LIB.glob("*/**/*.py")} == set(HEIGHT) - {"errors"}
    assert {path.stem for path in LIB.glob("*.py")} == {"__init__", "__main__", "errors"}


@pytest.mark.parametrize("part", HEIGHT)
def test_a_part_imports_only_from_below(part):
    files = [*LIB.glob(f"{part}.py"), *LIB.glob(f"{part}/**/*.py")]
    allowed = {part} | {other for other in HEIGHT if HEIGHT[other] < HEIGHT[part]}
    allowed |= {"public"} if part in LAYERS[-1] else set()
    for file in files:
        assert parts_imported(file.read_text(encoding="utf-8")) <= allowed, file


def test_the_check_sees_each_way_to_import():
    source = "import refusal_lab.report\nfrom refusal_lab import table\ndef f():\n  from refusal_lab.page import a"
    assert parts_imported(source) == {"report", "table", "page"}
    assert parts_imported("import refusal_lab as rl") == parts_imported("from refusal_lab import rates") == {"public"}


def test_no_root_module_hides_a_public_function():
    assert not {path.stem for path in LIB.iterdir()} & set(refusal_lab.__all__)


@pytest.mark.parametrize("module", ["", ".table", ".stats", ".plots", ".page"])
def test_every_name_that_a_notebook_may_import_exists_and_is_in_the_reference(module):
    reference = (Path(__file__).parents[1] / "docs" / "reference.md").read_text(encoding="utf-8")
    section = reference.split(f"## `refusal_lab{module}`")[1].split("\n## ")[0]
    offered = import_module(f"refusal_lab{module}")
    assert [name for name in offered.__all__ if not re.search(rf"`{name}\b", section)] == []
    for name in offered.__all__:
        exec(f"from refusal_lab{module} import {name}")
