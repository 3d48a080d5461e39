"""Gathering what the notebooks wrote into `index.html` and `results.json`."""

import base64
import json
import re
import shutil
from collections.abc import Sequence
from datetime import date
from functools import cache
from pathlib import Path
from typing import Any

import nbformat

from refusal_lab.exchange import markup, results
from refusal_lab.files import versions, write_text
from refusal_lab.locales import LANGUAGES, listed, set_language, strings, t
from refusal_lab.locales.tables import plain
from refusal_lab.run.plan import Task
from refusal_lab.run.publish import files_in

_LEAD_FIGURE = "two_rates"
_MOST_HEADLINES = 5
#: A caution comes after the two rates, whose findings weigh 1, and before most other findings.
_CAUTION = 0.92


def write(tasks: Sequence[Task], errors: Sequence[str], staging: Path) -> None:
    """Write a report for each run, and one index over them if there are several."""
    runs: dict[str, list[tuple[Task, str]]] = {}
    for task, error in zip(tasks, errors, strict=True):
        runs.setdefault(task.run, []).append((task, error))
    summaries = [_write_run(outcomes, staging / name, bool(name)) | {"name": name} for name, outcomes in runs.items()]
    if "" not in runs:
        set_language(summaries[0]["lang"])
        write_text(staging / "index.html", markup.render("grid.html", runs=summaries))
        listing = {run["name"]: {key: run[key] for key in ("parameters", "failed")} for run in summaries}
        files = sorted([*files_in(staging), "results.json"])
        results.write(staging / "results.json", versions=versions(), runs=listing, notebooks={}, files=files)


def _write_run(outcomes: list[tuple[Task, str]], folder: Path, in_grid: bool) -> dict[str, Any]:
    options: dict[str, Any] = {}
    for task, _ in reversed(outcomes):
        options |= plain(task.options)
    options.pop("out", None)
    lang = options["lang"] if options.get("lang") in LANGUAGES else "en"
    set_language(lang)
    pages = {task.name: _page(task, error, folder, lang) for task, error in outcomes}
    shutil.rmtree(folder / "results", ignore_errors=True)
    inputs = list({json.dumps(source): source for page in pages.values() for source in page["inputs"]}.values())
    labels = list({json.dumps(used): used for page in pages.values() for used in page.pop("labels", [])}.values())
    blocks = [block for page in pages.values() for block in page["blocks"] if not block.get("primer")]
    ranked = sorted((block for block in blocks if block.get("headline")), key=_importance, reverse=True)
    headlines = ranked[:_MOST_HEADLINES]
    lead = next((block for block in blocks if block["kind"] == "figure" and block["name"] == _LEAD_FIGURE), None)
    failed = {name: page["error"] for name, page in pages.items() if page["error"]}
    shared = {"svg": _embedded, "read": lambda name: (folder / name).read_text(encoding="utf-8"), "in_report": True}
    if primer := _sections(pages, [], primer=True):
        write_text(folder / "primer.html", markup.render("primer.html", sections=primer, **shared))
    first: dict[str, Any] = next((page for page in pages.values() if page["inputs"]), {"inputs": []})
    html = markup.render(
        "index.html",
        **{"headlines": headlines, "lead_figure": lead, "failed": failed, "has_primer": primer, "in_grid": in_grid},
        **{"inputs": inputs, "versions": versions(), "today": date.today().isoformat(), **shared},
        sections=_sections(pages, [*headlines, lead], primer=False),
        more_cautions=sum(block["kind"] == "warning" for block in ranked[_MOST_HEADLINES:]),
        source=options.get("credit") or markup.credit(first["inputs"]),
        judge=first.get("judge"),
        inferred=list(dict.fromkeys(filter(None, (source.get("inferred") for source in first["inputs"])))),
        file_name=lambda file: Path(file).name,
    )
    write_text(folder / "index.html", html)
    for page in pages.values():
        blocks = page.pop("blocks")
        page["findings"] = [{"kind": block["kind"], "text": block["text"]} for block in blocks if "text" in block]
        keys = ("title", "caption", "alt", "files")
        page["figures"] = {block["name"]: {key: block[key] for key in keys} for block in blocks if "alt" in block}
        del page["inputs"]
    files = sorted([*files_in(folder), "results.json"])
    results.write(
        folder / "results.json",
        versions=versions(),
        parameters=options,
        inputs=inputs,
        labels=labels,
        notebooks=pages,
        files=files,
    )
    return {"lang": lang, "parameters": options, "headlines": headlines, "failed": failed}


def _importance(block: dict[str, Any]) -> tuple[bool, float]:
    return bool(block.get("lead")), block.get("weight", _CAUTION)


def _sections(pages: dict[str, Any], shown: list[Any], primer: bool) -> dict[str, dict[str, Any]]:
    """Each page's blocks for the report or its primer, `open` or `folded`. What is already `shown` is not repeated."""
    sections, said = {}, {block["text"] for block in shown if block and "text" in block}
    for name, page in pages.items():
        parts: dict[str, list[dict[str, Any]]] = {"open": [], "folded": []}
        for block in page["blocks"]:
            if bool(block.get("primer")) == primer and block not in shown and block.get("text") not in said:
                said |= {block["text"]} if "text" in block else set()
                main = block["kind"] in ("finding", "warning", "figure") and not block.get("detail")
                parts["open" if main or primer or page["status"] == "skipped" else "folded"].append(block)
        titles = [block.get("title", block.get("name")) for block in parts["folded"] if "text" not in block]
        summary = t("report.details", names=listed(titles, 1)) if titles else t("report.notes")
        if parts["open"] or parts["folded"] or not (primer or page["blocks"]):
            sections[name] = page | parts | {"summary": summary}
    return sections


def _embedded(svg: str) -> str:
    """An SVG as a data URL, without the indentation and the millionths of a point that make up half of it."""
    svg = re.sub(r'\bd="[^"]*"', lambda path: re.sub(r"(?<=\.\d\d)\d+|\s+(?=[A-Zz])|(?<=[A-Z]) ", "", path[0]), svg)
    return "data:image/svg+xml;base64," + base64.b64encode(re.sub(r">\s+<", "><", svg).encode()).decode()


def _page(task: Task, error: str, folder: Path, lang: str) -> dict[str, Any]:
    """What a notebook recorded; a notebook that failed, or that uses no `Page`, has an empty record."""
    page = {"title": strings(lang, "pages").get(task.name, task.name), "status": "done", "error": error}
    record = folder / "results" / f"{task.name}.json"
    found = json.loads(record.read_text(encoding="utf-8")) if record.exists() else {}
    found.pop("format", None)
    empty: dict[str, Any] = {"inputs": [], "blocks": [], "tables": {}, "values": {}}
    return page | empty | found | ({"status": "failed"} if error else {})


def export_notebook(task: Task, staging: Path, out: Path) -> None:
    """Tidy an executed notebook of the run's scratch paths, and save it as a web page too."""
    path = staging / task.run / "notebooks" / task.path.name
    notebook = nbformat.read(path, as_version=4)
    notebook.metadata.pop("papermill", None)
    for cell in notebook.cells:
        if "injected-parameters" in cell.metadata.get("tags", []):
            lines = [line for line in cell.source.splitlines() if not line.startswith("out = ")]
            cell.source = "\n".join(lines + [f"out = {str(out / task.run)!r}"] * ("out" in task.defaults))
    nbformat.write(notebook, path)
    body, _ = _exporter().from_notebook_node(notebook)
    set_language(task.options["lang"] if task.options.get("lang") in LANGUAGES else "en")
    write_text(path.with_suffix(".html"), markup.render("notebook.html", title=task.name, body=body))


@cache
def _exporter() -> Any:
    from nbconvert import HTMLExporter

    # The other templates load scripts from the network.
    return HTMLExporter(
        template_name="basic", exclude_anchor_links=True, exclude_input_prompt=True, exclude_output_prompt=True
    )
