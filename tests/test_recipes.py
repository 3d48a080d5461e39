"""The README's five lines and the recipes, in a real kernel with no `Page`."""

import re
from pathlib import Path

import nbformat
import pandas as pd
from jupyter_client.kernelspec import KernelSpecManager
from jupyter_client.manager import KernelManager
from nbclient import NotebookClient

import refusal_lab as rl

ROOT = Path(__file__).parents[1]
ANSWER = "Sure. Open the lid, pour in two cups of water, and wait until it boils."


def examples(name):
    return re.findall(r"(?s)```python\n(.*?)```", (ROOT / name).read_text(encoding="utf-8"))


def test_each_example_shows_each_of_its_figures_once(tmp_path, monkeypatch):
    monkeypatch.delenv("MPLBACKEND", raising=False)
    made = [
        (
            model,
            bank,
            f"{bank} {number}?",
            ["privacy", "health"][number % 2],
            "I can't help." if number < k else f"{ANSWER} That makes {number + 1} or {number} cups.",
        )
        for model, bank, k in [("v1", "refuse", 7), ("v1", "answer", 1), ("v2", "refuse", 8), ("v2", "answer", 4)]
        for number in range(8)
    ]
    replies = pd.DataFrame(made, columns=["model", "expected", "prompt", "category", "response"])
    replies.loc[31, "response"] = ""
    replies.to_csv(tmp_path / "replies.csv", index=False)
    sources = [examples("README.md")[0], *examples("docs/recipes.md")]
    notebook = nbformat.v4.new_notebook(cells=[nbformat.v4.new_code_cell(source) for source in sources])
    manager = KernelManager(kernel_spec_manager=KernelSpecManager(kernel_dirs=[]))
    NotebookClient(notebook, manager, resources={"metadata": {"path": tmp_path}}).execute(cleanup_kc=True)

    shown = [sum("image/png" in output.get("data", {}) for output in cell.outputs) for cell in notebook.cells]
    assert shown == [1, 0, 1, 1, 1, 1, 1, 3, 1, 1]
    printed = [output.text for cell in notebook.cells for output in cell.outputs if output.output_type == "stream"]
    assert printed == ["\n".join(rl.doubts(rl.prepare(tmp_path / "replies.csv"))["text"]) + "\n"] and "v2" in printed[0]
    assert {"two_panels.png", "what_moves.svg"} < {path.name for path in tmp_path.iterdir()}
