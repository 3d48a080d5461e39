"""Gathering what the notebooks wrote into `index.html` and `results.json`."""

import base64
import json
import re
import shutil
from collections.abc import Sequence
from datetime import date
from pathlib import Path
from typing import Any

from refusal_lab.files import versions, write_text
from refusal_lab.locales import LANGUAGES, language, listed, set_language, strings, t
from refusal_lab.locales.names import use_names
from refusal_lab.locales.tables import plain
from refusal_lab.report import first_screen, markup, parameters, results
from refusal_lab.report.plan import PRIMER, Task
from refusal_lab.report.privacy import Veil
from refusal_lab.report.publish import files_in
from refusal_lab.table.facts import credits

_LEAD_FIGURE, _AUDIT = "two_rates", "07_gbt45654_audit"


def write(tasks: Sequence[Task], errors: Sequence[str], staging: Path, veil: Veil | None) -> None:
    """Write a report for each run, and one index over them if there are several."""
    runs: dict[str, list[tuple[Task, str]]] = {}
    for task, error in zip(tasks, errors, strict=True):
        runs.setdefault(task.run, []).append((task, error))
    summaries = [_write_run(done, staging / name, bool(name), veil) | {"name": name} for name, done in runs.items()]
    if "" not in runs:
        set_language(summaries[0]["lang"])
        write_text(staging / "index.html", markup.render("grid.html", runs=summaries))
        listing = {run["name"]: {key: run[key] for key in ("outcome", "parameters", "failed")} for run in summaries}
        files = sorted([*files_in(staging), "results.json"])
        # A report that compared nothing leaves the study with no outcome, unless another one fails.
        least = min(summaries, key=lambda run: ("fail", None, "inconclusive", "pass").index(run["outcome"]))
        outcome = {key: least[key] for key in ("outcome", "headline")}
        results.write(staging / "results.json", **outcome, versions=versions(), runs=listing, notebooks={}, files=files)


def _write_run(outcomes: list[tuple[Task, str]], folder: Path, in_grid: bool, veil: Veil | None) -> dict[str, Any]:
    options: dict[str, Any] = {}
    for task, _ in reversed(outcomes):
        options |= plain(task.options)
    options.pop("out", None)
    options = (veil.parameters(options) if veil else options) | {"quotes": veil is None}
    lang = options["lang"] if options.get("lang") in LANGUAGES else "en"
    set_language(lang)
    use_names(parameters.look(options)["names"], [], lang)
    pages = {task.name: _page(task, error, folder, lang) for task, error in outcomes}
    shutil.rmtree(folder / "results", ignore_errors=True)
    inputs = list({json.dumps(source): source for page in pages.values() for source in page["inputs"]}.values())
    labels = list({json.dumps(used): used for page in pages.values() for used in page.pop("labels", [])}.values())
    failed = {name: page["error"] for name, page in pages.items() if page["error"]}
    headlines = _write_pages(pages, folder, options, failed=failed, inputs=inputs, in_grid=in_grid)
    for page in pages.values():
        blocks = page.pop("blocks")
        page["findings"] = [{"kind": block["kind"], "text": block["text"]} for block in blocks if "text" in block]
        keys = ("title", "caption", "alt", "files")
        page["figures"] = {block["name"]: {key: block[key] for key in keys} for block in blocks if "alt" in block}
        del page["inputs"]
    files = sorted([*files_in(folder), "results.json"])
    outcome = first_screen.outcome(list(pages.values()))
    results.write(
        folder / "results.json",
        **outcome,
        versions=versions(),
        parameters=options,
        inputs=inputs,
        labels=labels,
        notebooks=pages,
        files=files,
    )
    return {"lang": lang, "parameters": options, "headlines": headlines, "failed": failed} | outcome


def _write_pages(pages: dict[str, Any], folder: Path, options: dict[str, Any], **facts: Any) -> list[dict[str, Any]]:
    """Write `index.html` and any `primer.html`, and give the first screen's sentences."""
    facts |= {"svg": _embedded, "read": lambda name: (folder / name).read_text(encoding="utf-8"), "in_report": True}
    if primer := pages.get(PRIMER, {}).get("blocks"):
        prose = strings(language(), "primer")
        write_text(folder / "primer.html", markup.render("primer.html", blocks=primer, prose=prose, **facts))
    # Data that were never meant for the audit get its answers in results.json alone.
    own = {
        name: page
        for name, page in pages.items()
        if page["error"] or (name != PRIMER and page["values"].get("is_audit", True))
    }
    headlines = first_screen.headlines(list(own.values()))
    figures = [block for page in own.values() for block in page["blocks"] if block["kind"] == "figure"]
    lead = next((block for block in figures if block["name"] == _LEAD_FIGURE), None)
    first: dict[str, Any] = next((page for page in pages.values() if page["inputs"]), {"inputs": []})
    html = markup.render(
        "index.html",
        **{"headlines": headlines, "lead_figure": lead, "has_primer": primer, "pages": pages, **facts},
        **{"versions": versions(), "today": date.today().isoformat(), "judge": first.get("judge")},
        sections=_sections(own, [*headlines, lead]),
        source=options.get("credit") or listed(credits(first["inputs"]), 3),
        would_add=[text for name, text in strings(language(), "wanting").items() if _wants(pages, name)],
        file_name=lambda file: Path(file).name,
    )
    write_text(folder / "index.html", html)
    return headlines


def _wants(pages: dict[str, Any], part: str) -> bool:
    """Whether a notebook ran and could not make a table or figure, named as "notebook/name"."""
    page, name = pages.get(part.split("/")[0]), part.split("/")[1]
    return page is not None and not page["error"] and not page["tables"].get(name)


def _sections(pages: dict[str, Any], shown: list[Any]) -> dict[str, dict[str, Any]]:
    """The blocks of each page that has something to say, `open` or `folded`. What is `shown` is not repeated."""
    first: list[Any] = next((page["inputs"] for page in pages.values() if page["inputs"]), [])
    sections, said = {}, {block["text"] for block in shown if block and "text" in block}
    for name, page in pages.items():
        parts: dict[str, list[dict[str, Any]]] = {"open": [], "folded": []}
        for block in page["blocks"]:
            if block not in shown and block.get("text") not in said:
                said |= {block["text"]} if "text" in block else set()
                main = block["kind"] in ("finding", "warning", "figure") and not block.get("detail")
                parts["open" if main else "folded"].append(block)
        titles = [block.get("title", block.get("name")) for block in parts["folded"] if "text" not in block]
        if parts["open"] or titles or page["error"] or not page["blocks"]:
            summary = t("report.details", names=listed(titles, 1)) if titles else t("report.notes")
            other = listed(credits(page["inputs"]), 3) if page["inputs"] != first else ""
            sections[name] = page | parts | {"summary": summary, "printed": name == _AUDIT, "other_data": other}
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
