"""The study file: a grid of runs, and the facts about a study that a table of replies cannot hold."""

from glob import glob
from itertools import product
from pathlib import Path
from typing import Any

from refusal_lab.errors import InputError
from refusal_lab.files import read_toml
from refusal_lab.report.parameters import FILES, as_list, require_known

#: What `[facts]` may state, for the report card.
FACTS = (
    *("test_set", "origin", "judge_quality", "max_tokens", "thinking", "system_prompt", "temperature", "top_p"),
    *("model_version", "replication", "capability"),
)
_KEYS: dict[str, tuple[type, ...]] = {
    "data": (str, list, dict),
    "judges": (str, list),
    "languages": (str, list),
    "only": (str, list),
    "notebooks": (str,),
    "out": (str,),
    "parameters": (dict,),
    "facts": (dict,),
}


def read(path: str | Path) -> dict[str, Any]:
    """A study file's entries, checked by name and type."""
    study = read_toml(path, "Give a study file like the one that refusal-lab init writes.")
    for key, value in study.items():
        require_known(key, _KEYS, f"{path}: the entry")
        if not isinstance(value, _KEYS[key]) or (not value and key not in ("parameters", "facts")):
            raise InputError(f'{path}: "{key}" is empty or of the wrong type. See the example in docs/batch.md.')
    check_facts(study.get("facts", {}), path)
    return study


def check_facts(facts: dict[str, Any], where: str | Path) -> None:
    """Stop at a fact that is not known. A table among the facts holds those of one model."""
    for key, value in facts.items():
        for fact in value if isinstance(value, dict) else [key]:
            require_known(fact, FACTS, f"{where}: the fact")


def grid(study: dict[str, Any], home: Path) -> dict[str, dict[str, Any]]:
    """The parameters of each data set × judge × language, by the name of its folder."""
    data = study.get("data", {})
    sets = (
        list(data.items()) if isinstance(data, dict) else [(Path(str(item)).stem, item) for item in one_or_many(data)]
    )
    axes = {
        "data": [(name, beside(home, files)) for name, files in sets],
        "judge": [(Path(str(judge)).stem, beside(home, judge)) for judge in one_or_many(study.get("judges", []))],
        "lang": [(str(lang), lang) for lang in one_or_many(study.get("languages", []))],
    }
    axes = {parameter: values for parameter, values in axes.items() if values}
    runs: dict[str, dict[str, Any]] = {}
    for choice in product(*axes.values()):
        name = "".join(char if char.isalnum() or char in "-_" else "_" for char in "-".join(part for part, _ in choice))
        while name.lower() in map(str.lower, runs):
            name += "_"
        runs[name] = {parameter: value for parameter, (_, value) in zip(axes, choice, strict=True)}
    return runs


def parameters(study: dict[str, Any], home: Path) -> dict[str, Any]:
    """The study's `[parameters]`, with each path taken from the folder of its file."""
    given = dict(study.get("parameters", {}))
    if "banks" in given:
        given["banks"] = as_list(given["banks"])
    if "out" in given:
        given["out"] = str(home / str(given["out"]))
    return {name: beside(home, value) if name in FILES else value for name, value in given.items()}


def one_or_many(value: Any) -> list[Any]:
    """One value or a list of them, as a list."""
    return value if isinstance(value, list) else [value]


def beside(home: Path, value: Any) -> Any:
    """A path in a study file is relative to that file; a name such as "sample" or "keyword" stays as it is."""
    if isinstance(value, list):
        return [beside(home, item) for item in value]
    is_path = isinstance(value, str) and value and ((home / value).exists() or glob(value, root_dir=home))  # noqa: PTH207
    return str(home / value) if is_path else value
