"""The study file: a grid of runs, and the facts about a study that a table of replies cannot hold."""

import re
from datetime import date
from glob import glob
from itertools import product
from pathlib import Path
from typing import Any

from pydantic import BaseModel, Field

from refusal_lab import files
from refusal_lab.errors import require_known
from refusal_lab.files import one_or_many
from refusal_lab.report.parameters import FILES, as_list
from refusal_lab.stats.order import stated_order
from refusal_lab.stats.versions import SIDES

#: What `[facts]` may state, for the report card.
FACTS = (
    *("test_set", "origin", "judge_quality", "max_tokens", "thinking", "system_prompt", "temperature", "top_p"),
    *("model_version", "replication", "capability"),
)
_FILES = 'Write it like "runs/" or ["a.csv", "b.csv"], or name the sets, as in { before = "v1/", after = "v2/" }.'
_VERSION = 'Write a version in quotes, like "1.10".'
Names = str | list[str]


class _Study(BaseModel):
    data: Names | dict[str, Names] = Field("", min_length=1, description=_FILES)
    judges: Names = Field("", min_length=1, description='Write it like ["keyword", "classifier"].')
    languages: Names = Field("", min_length=1, description='Write it like ["en", "zh"].')
    only: str | list[str | int] = Field("", min_length=1, description='Write it like ["01", "05"].')
    notebooks: str = Field("", min_length=1, description="Name a folder, in quotes.")
    out: str = Field("", min_length=1, description="Name a folder, in quotes.")
    gate: bool = Field(False, description="Write true or false.")
    before: str | date = Field("", description=_VERSION)
    after: str | date = Field("", description=_VERSION)
    margin: float = Field(0.02, description="Write two points as 0.02.")
    parameters: dict[str, Any] = Field({}, description="Write [parameters] above a list of them.")
    facts: dict[str, Any] = Field({}, description="Write [facts] above a list of them.")


def read(path: str | Path) -> dict[str, Any]:
    """A study file's entries, checked by name and type."""
    study = files.read_toml(path, "Give a study file like the one that refusal-lab init writes.")
    files.checked(_Study, study, path)
    check_facts(study.get("facts", {}), path)
    return study


def check_facts(facts: dict[str, Any], where: str | Path) -> None:
    """Stop at a fact that is not known. A table among the facts holds those of one model."""
    for key, value in facts.items():
        for fact in value if isinstance(value, dict) else [key]:
            require_known(fact, FACTS, f"{where}: the fact")


def grid(study: dict[str, Any], home: Path, gate: bool = False) -> dict[str, dict[str, Any]]:
    """The parameters of each data set × judge × language, by the name of its folder."""
    axes = {
        "data": [(name, beside(home, data)) for name, data in _data_sets(study.get("data", []), gate)],
        "judge": [(Path(judge).stem, beside(home, judge)) for judge in one_or_many(study.get("judges", []))],
        "lang": [(lang, lang) for lang in one_or_many(study.get("languages", []))],
    }
    axes = {parameter: values for parameter, values in axes.items() if values}
    runs: dict[str, dict[str, Any]] = {}
    for choice in product(*axes.values()):
        name = re.sub(r"[^\w-]", "_", "-".join(part for part, _ in choice))
        while name.lower() in map(str.lower, runs):
            name += "_"
        runs[name] = {parameter: value for parameter, (_, value) in zip(axes, choice, strict=True)}
    return runs


def _data_sets(data: Any, gate: bool) -> list[tuple[str, Any]]:
    """Each data set with its name. The two sides of a comparison are one set, and so are the runs of a gate."""
    if isinstance(data, dict) and set(data) == set(SIDES):
        return [("comparison", data)]
    if isinstance(data, dict):
        versions = [data[name] for name in stated_order(data)]
        return [("comparison", versions)] if gate and len(versions) == 2 else list(data.items())
    files = one_or_many(data)
    return [("comparison", files)] if gate and len(files) > 1 else [(Path(file).stem, file) for file in files]


def parameters(study: dict[str, Any], home: Path) -> dict[str, Any]:
    """The study's `[parameters]` and the entries about its gate, with each path taken from the folder of its file."""
    given = study.get("parameters", {}) | {name: study[name] for name in ("gate", *SIDES, "margin") if name in study}
    if "banks" in given:
        given["banks"] = as_list(given["banks"])
    if "out" in given:
        given["out"] = str(home / str(given["out"]))
    return {name: beside(home, value) if name in FILES else value for name, value in given.items()}


def beside(home: Path, value: Any) -> Any:
    """A path in a study file is relative to that file; a name such as "sample" or "keyword" stays as it is."""
    if isinstance(value, dict):
        return {name: beside(home, item) for name, item in value.items()}
    if isinstance(value, list):
        return [beside(home, item) for item in value]
    is_path = isinstance(value, str) and value and ((home / value).exists() or glob(value, root_dir=home))  # noqa: PTH207
    return str(home / value) if is_path else value
