"""Runs a notebook's cells in this process, which is quicker than a kernel and lets tests inspect each figure."""

import contextlib
import json
import logging
import warnings
from unittest import mock

import matplotlib.pyplot as plt
import nbformat
import PIL.Image

from refusal_lab.files import shipped
from refusal_lab.plots import saving
from tests.figure_faults import text_faults

FOLDER = shipped("notebooks")
NOTEBOOKS = sorted(path.stem for path in FOLDER.glob("*.ipynb"))


@contextlib.contextmanager
def missing_glyphs():
    """Collects matplotlib's complaints about glyphs and fonts, whether it warns or logs them."""
    complaints = []
    handler = logging.Handler(logging.WARNING)
    handler.emit = lambda record: complaints.append(record.getMessage())
    logging.getLogger("matplotlib").addHandler(handler)
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        try:
            yield complaints
        finally:
            logging.getLogger("matplotlib").removeHandler(handler)
            complaints += [str(w.message) for w in caught if "glyph" in str(w.message).lower()]


def cells(name, folder=FOLDER):
    """The source of each code cell."""
    return [cell.source for cell in nbformat.read(folder / f"{name}.ipynb", 4).cells if cell.cell_type == "code"]


def run(number, out, folder=FOLDER, edit=("", ""), **parameters):
    """The notebook's record, with its `text`, its `figures`, whether it `stopped` early, and `faults`.

    A fault is a figure's clipped or overlapping text, or a missing glyph. `edit` replaces some of the notebook's code.
    """
    name = next(name for name in NOTEBOOKS if name.startswith(number))
    faults, namespace, stopped = [], {}, True

    def inspect(figure, path, *options):
        if path.suffix == ".png":
            faults.extend(f"{path.stem}: {fault}" for fault in text_faults(figure))
        path.parent.mkdir(parents=True, exist_ok=True)
        PIL.Image.new("RGB", (1, 1)).save(path, "PNG")

    sources = cells(name, folder)
    (out / "results" / f"{name}.json").unlink(missing_ok=True)  # Or it would keep an earlier run's entries.
    assert any(edit[0] in source for source in sources)
    with (
        missing_glyphs() as complaints,
        mock.patch.object(saving, "_picture", inspect),
        contextlib.suppress(SystemExit),
    ):
        for index, source in enumerate(sources):
            exec(compile(source.replace(*edit), f"{name}, code cell {index + 1}", "exec"), namespace)
            if index == 0:
                namespace |= parameters | {"out": str(out)}
            plt.close("all")  # As a kernel does after each cell.
        stopped = False
    written = max(out.glob(f"**/results/{name}.json"), key=lambda path: path.stat().st_mtime_ns)
    record = json.loads(written.read_text(encoding="utf-8"))
    record["text"] = " ".join(block["text"] for block in record["blocks"] if "text" in block)
    record["figures"] = {block["name"]: block for block in record["blocks"] if block["kind"] == "figure"}
    return record | {"faults": faults + complaints, "stopped": stopped}


def shown(record):
    """Every text that a reader sees."""
    for block in record["blocks"]:
        yield from (block[key] for key in ("text", "title", "caption") if key in block)
        yield from [*block.get("headers", []), *(cell for row in block.get("rows", []) for cell in row)]
        yield from (text for pair in block.get("answers", {}).items() for text in pair)
