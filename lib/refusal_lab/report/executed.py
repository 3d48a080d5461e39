"""The report's copy of an executed notebook, and its web page."""

import html
import re
from functools import cache
from pathlib import Path
from typing import Any

import nbformat

from refusal_lab.files import write_text
from refusal_lab.locales import LANGUAGES, set_language, t
from refusal_lab.report import markup
from refusal_lab.report.plan import Task
from refusal_lab.report.privacy import Veil


def save(task: Task, notebook: nbformat.NotebookNode, staging: Path, out: Path, veil: Veil | None) -> None:
    """Save the notebook without the run's scratch paths, and without what a `veil` hides."""
    set_language(task.options["lang"] if task.options.get("lang") in LANGUAGES else "en")
    given = task.given | ({"out": str(out / task.run)} if "out" in task.defaults else {})
    lines = [f"{name} = {value!r}" for name, value in (veil.parameters(given) if veil else given).items()]
    notebook.metadata.pop("papermill", None)
    for cell in notebook.cells:
        if "injected-parameters" in cell.metadata.get("tags", []):
            cell.source = "\n".join(["# Parameters", *lines])
        if cell.cell_type == "code":  # `page.stop` has said why the notebook ends.
            cell.outputs = [output for output in cell.outputs if output.get("ename") != "SystemExit"]
        if veil and cell.cell_type != "code":
            cell.source = veil.known_paths(cell.source)
        elif veil:
            cell.source = veil.without_paths(cell.source)
            cell.outputs = [_veiled(output, veil) for output in cell.outputs]
    if veil:
        notebook.metadata.pop("widgets", None)
    path = staging / task.run / "notebooks" / task.path.name
    write_text(path, nbformat.writes(notebook))
    body, _ = _exporter().from_notebook_node(notebook)
    write_text(path.with_suffix(".html"), markup.render("notebook.html", title=task.name, body=body))


def _veiled(output: nbformat.NotebookNode, veil: Veil) -> nbformat.NotebookNode:
    """One output of a cell. What a `Page` showed is veiled already, but any other may be a look at the replies."""
    if output.get("metadata", {}).get(markup.OF_A_PAGE):
        return output
    if output.output_type == "error":
        output.evalue = t("page.output_unquoted") if veil.quotes(output.evalue) else veil(output.evalue)
        output.traceback = [f"{output.ename}: {output.evalue}"]
        return output
    forms = output.get("data", output)
    texts = {kind: str(text) for kind, text in forms.items() if re.search("^text|json", kind)}
    if any(veil.quotes(html.unescape(text)) for text in texts.values()):
        return nbformat.v4.new_output("stream", text=t("page.output_unquoted"))
    forms.update({kind: veil(forms[kind]) for kind in texts})
    return output


@cache
def _exporter() -> Any:
    from nbconvert import HTMLExporter

    return HTMLExporter(
        template_name="basic",  # The other templates load scripts from the network.
        optimistic_validation=True,  # Otherwise it validates the notebook again after each of its own steps.
        exclude_anchor_links=True,
        exclude_input_prompt=True,
        exclude_output_prompt=True,
    )
