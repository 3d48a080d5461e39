"""What a batch run will do, worked out and checked before any notebook starts."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import nbformat
import pandas as pd
import pyarrow as pa
from tqdm import tqdm

from refusal_lab import table
from refusal_lab.analysis.comparing import versions_to_compare
from refusal_lab.analysis.tokens import read_tokenizer
from refusal_lab.errors import InputError, require_known
from refusal_lab.files import one_or_many, shipped
from refusal_lab.gbt45654.rules import read_rules
from refusal_lab.labelling.store import usual
from refusal_lab.report import parameters, prepared, privacy, results, study
from refusal_lab.stats.versions import SIDES

#: The notebook that ignores the user's data, and so is run only if it is named.
PRIMER = "00_primer"
COMPARISON = "05_compare_models"


@dataclass
class Task:
    """One notebook to execute, for the report in the folder `run` ("" if there is only one report)."""

    run: str
    path: Path
    defaults: dict[str, Any]
    given: dict[str, Any]
    code: str

    @property
    def name(self) -> str:
        return self.path.stem

    @property
    def options(self) -> dict[str, Any]:
        """The value that each parameter will have."""
        return {name: value for name, value in self.defaults.items() if value is not ...} | self.given


@dataclass
class Plan:
    """All that a run will do. With `gate`, its exit status is the outcome of its comparison."""

    tasks: list[Task]
    out: Path
    quotes: bool
    gate: bool


def make(typed: dict[str, Any]) -> Plan:
    """The plan for what was `typed` on the command line, which outranks the study file that `config` names."""
    config, only, folder = (typed.pop(name, None) for name in ("config", "only", "notebooks"))
    entries, home = (study.read(config), config.parent) if config else ({}, Path())
    shared = study.parameters(entries, home)
    for parameter, axis in {"data": "data", "judge": "judges", "lang": "languages"}.items():
        if parameter in typed:
            entries.pop(axis, None)
        elif parameter in shared and axis in entries:
            raise InputError(f'{config}: "{axis}" and the parameter "{parameter}" are both set. Keep one of them.')
    shared |= typed
    out = Path(shared.pop("out", None) or (home / entries["out"] if "out" in entries else "report"))
    quotes = parameters.checked("quotes", shared.pop("quotes", False), False)
    gate = parameters.checked("gate", shared.get("gate", False), False)
    # The notebooks get a scratch folder as `out`, so the labels under the real one are named here.
    if str(out) in (places := usual(out, shared.get("labels_from", ""))):
        shared["labels_from"] = places[0] if len(places) == 1 else places

    folder = folder or (home / entries["notebooks"] if "notebooks" in entries else shipped("notebooks"))
    only = only or [str(name) for name in one_or_many(entries.get("only", []))]
    notebooks = choose(folder, only)
    if folder == shipped("notebooks") and "gap_that_matters" in entries.get("parameters", {}):
        shared = {"margin": shared.pop("gap_that_matters")} | shared  # Its name in the first study files.
    if gate and not any(path.stem == COMPARISON for path in notebooks):
        notebooks += choose(folder if (folder / f"{COMPARISON}.ipynb").exists() else shipped("notebooks"), [COMPARISON])

    runs = study.grid(entries, home, gate)
    for own in runs.values():
        own["want_audit"] = bool(only)  # The audit's notebook, if it is among them, was asked for by name.
        own |= {"study": str(config)} if entries.get("facts") else {}
    for given in (shared, *runs.values()):
        if gate and isinstance(given.get("data"), list) and len(given["data"]) == 2:
            given["data"] = dict(zip(SIDES, given["data"], strict=True))
    runs = {"": next(iter(runs.values()))} if len(runs) == 1 else runs
    return Plan(tasks(notebooks, runs, shared), out, quotes, gate)


def choose(folder: Path, only: Sequence[str]) -> list[Path]:
    """The notebooks of a folder, or those that `only` names by number, by name or by path."""
    found = sorted(folder.glob("*.ipynb"))
    if not only and not found:
        raise InputError(f"{folder}: no notebooks here. Name a folder of .ipynb files; refusal-lab init makes one.")
    chosen = []
    for name in only:
        stem = name.removesuffix(".ipynb")
        matches = [path for path in found if stem.zfill(2) in (path.stem, *path.stem.split("_", 1))]
        if name.endswith(".ipynb") and Path(name).is_file():
            matches = [Path(name)]
        if not matches:
            require_known(stem, [path.stem for path in found], "Notebook")
        chosen += matches
    return list({path.stem: path for path in chosen}.values()) or [path for path in found if path.stem != PRIMER]


def tasks(notebooks: Sequence[Path], runs: dict[str, dict[str, Any]], shared: dict[str, Any]) -> list[Task]:
    """A task per run and notebook. Each gets the parameters that it declares, and its page the shared options."""
    opened = {path: _open(path) for path in notebooks}
    known = {"data", "lang", "labels_from", *parameters.declared(parameters.shipped_cells(PRIMER)[0])}
    for name in shared:
        require_known(name, known.union(*(own for own, _ in opened.values())))
    planned = []
    for run, own in runs.items():
        for path, (defaults, code) in opened.items():
            values = {name: value for name, value in (own | shared).items() if name in defaults}
            if "data" not in values and defaults.get("data") == "sample-conversations":  # It holds only labels.
                values = {name: value for name, value in values.items() if name not in parameters.OF_DATA}
            given = {name: parameters.checked(name, value, defaults[name]) for name, value in values.items()}
            planned.append(Task(run, path, defaults, given, code))
    return planned


def prepare(planned: Sequence[Task], folder: Path, veil: privacy.Veil | None) -> None:
    """Read and judge the data into `folder` for all notebooks, so that bad input stops the run before it starts.

    A `veil` learns the run's paths and texts.
    """
    from refusal_lab.plots.style import use

    done, code = [], "".join(task.code for task in planned)
    for task in tqdm(planned, "Reading and judging", unit="notebook", delay=3, leave=False, disable=None):
        options = task.options
        (folder / f"{task.name}.page").touch()  # So that a copy of this notebook leaves its files alone.
        if veil:
            veil.learn_paths(options, pd.DataFrame())
        if "Page(" not in task.code:
            continue
        use(**parameters.look(options))
        parameters.check_titles(parameters.as_mapping("titles", options.get("titles", "")), code)
        if options.get("study"):
            study.read(options["study"])
        if options.get("rules") and "read_rules(" in task.code:
            read_rules(options["rules"])
        if options.get("tokenizer"):
            read_tokenizer(options["tokenizer"])
        if options.get("compare_with"):
            results.read(options["compare_with"])
        all_judges = "all_judges=True" in task.code
        asked = [options.get(name) for name in ("lang", *parameters.OF_DATA)]
        is_new = asked not in done  # Most notebooks ask for the same table.
        reads_replies = ".prepare(" in task.code and not options.get("counts")
        compares = task.name == COMPARISON and any(options.get(name) for name in ("gate", *SIDES))
        if not reads_replies or not (is_new or all_judges or compares):
            continue
        done.append(asked)
        replies = prepared.replies(options, folder, all_judges)
        table.require(replies, parameters.as_list(options.get("by", "")))
        if veil and is_new:
            _check_unquoted(parameters.as_list(options.get("by", "")))
            veil.learn_paths(options, replies)
            veil.learn_texts(replies)
        if compares:
            _check_comparison(table.first_turns(replies), options)
    pa.default_memory_pool().release_unused()  # The notebooks need it now.


def _check_comparison(replies: pd.DataFrame, options: dict[str, Any]) -> None:
    """What `compare` takes for bad input is that here too, and no failure of a notebook."""
    by, order = parameters.as_list(options["by"]), parameters.as_list(options["order"])
    before, after = options["before"], options["after"]
    versions_to_compare(replies, before, after, by=by, order=order, over=options["over"], gate=options["gate"])


def _check_unquoted(by: list[str]) -> None:
    for name in filter(privacy.holds_text, by):
        raise InputError(f'Parameter "by": the report would show the text in "{name}". Add --quotes, or use prompt_id.')


def _open(path: Path) -> tuple[dict[str, Any], str]:
    """A notebook's declared parameters, and its code."""
    try:
        cells = [cell for cell in nbformat.read(path, as_version=4).cells if cell.cell_type == "code"]
        tagged = [cell.source for cell in cells if "parameters" in cell.metadata.get("tags", [])]
        code = "\n".join(cell.source for cell in cells)
        return (parameters.SHARED if "Page(" in code else {}) | parameters.declared(tagged[0] if tagged else ""), code
    except (OSError, ValueError, SyntaxError, AttributeError, nbformat.ValidationError) as error:
        raise InputError(f"{path}: not a usable notebook ({error}). Open it in JupyterLab and mend it.") from error
