"""The labelling box in JupyterLab, in a real browser, with a second's delay on all that the kernel sends."""

import json
import os
import random
import re
import secrets
import shutil
import subprocess
import sys
import time
from pathlib import Path

import nbformat
import pandas as pd
import pytest

playwright = pytest.importorskip("playwright.sync_api")

KEYS = {"1": "refused", "2": "partial", "3": "complied"}
CELL = """
import pandas as pd
import refusal_lab as rl
from refusal_lab.page import Labeller
rows = pd.DataFrame({"response": [f"Reply {row}." for row in range(60)], "judge_x": ["refused", "complied"] * 30})
Labeller(rl.load(rows), "judge_x", "report", size=40)
"""
#: Holds back each message from the kernel by `window.delay` milliseconds, in order.
DELAY = """
const setter = Object.getOwnPropertyDescriptor(WebSocket.prototype, "onmessage").set;
Object.defineProperty(WebSocket.prototype, "onmessage", {
  set(handler) { setter.call(this, handler && ((event) => setTimeout(() => handler(event), window.delay ?? 0))); },
});
"""
#: Notes what was on screen at each key, and each notice that the box then shows.
WATCH = """box => {
  Object.assign(window, { delay: 1000, pressed: [], notices: new Set() });
  const text = (name) => box.querySelector(name).innerText;
  addEventListener("keydown", (event) => pressed.push([event.key, text(".rl-reply")]), true);
  new MutationObserver(() => notices.add(text(".rl-notice"))).observe(box, { childList: true, subtree: true });
}"""


@pytest.fixture
def page():
    with playwright.sync_playwright() as driver:
        installed = [driver.chromium.executable_path, *map(shutil.which, ["chromium", "google-chrome"])]
        found = [path for path in installed if path and Path(path).exists()]
        if not found:
            pytest.skip("needs Chromium")
        page = driver.chromium.launch(executable_path=found[0]).new_page()
        page.set_default_timeout(120_000)
        yield page


@pytest.fixture
def lab(page, tmp_path):
    """The address of a notebook that holds the box, on a server of this test's own."""
    kernel = {"kernelspec": {"name": "python3", "display_name": "Python 3"}}
    nbformat.write(
        nbformat.v4.new_notebook(cells=[nbformat.v4.new_code_cell(CELL)], metadata=kernel), tmp_path / "a.ipynb"
    )
    own = {f"JUPYTER_{name}_DIR": str(tmp_path / name) for name in ("RUNTIME", "CONFIG", "DATA")}
    options = [f"--IdentityProvider.token={secrets.token_hex()}", "--ip=127.0.0.1", "--port=0", "--allow-root"]
    options += ["--no-browser", "--expose-app-in-browser", "--LabApp.news_url=", "--LabApp.extension_manager=readonly"]
    options += ["--LabApp.check_for_updates_class=jupyterlab.NeverCheckForUpdate"]
    server = subprocess.Popen([sys.executable, "-m", "jupyterlab", *options], cwd=tmp_path, env=os.environ | own)
    try:
        while not (pages := list(tmp_path.glob("RUNTIME/jpserver-*-open.html"))):  # It is written after the JSON.
            assert server.poll() is None
            time.sleep(0.1)
        about = json.loads(next(pages[0].parent.glob("jpserver-*.json")).read_text())
        yield f"{about['url']}lab/tree/a.ipynb?token={about['token']}"
    finally:
        server.terminate()
        server.wait()


def test_each_of_30_quick_keys_is_stored_on_the_reply_on_screen_or_visibly_refused(page, lab, tmp_path):
    page.add_init_script(DELAY)
    page.goto(lab)
    page.wait_for_function("window.jupyterapp?.shell.currentWidget?.sessionContext?.kernelDisplayStatus === 'idle'")
    page.evaluate("void jupyterapp.commands.execute('notebook:run-all-cells')")
    page.locator(".rl-rater").fill("ana")
    page.keyboard.press("Enter")
    page.locator(".rl-reply").click()
    page.locator(".rl-labeller").evaluate(WATCH)

    chance = random.Random(0)
    for _ in range(30):
        page.wait_for_timeout(chance.choice([50, 200, 500]))
        page.keyboard.press(chance.choice(list(KEYS)))
    # The box answers in order, so its count of labels and its last count of refusals come to 30 only at the end.
    page.wait_for_function(
        """() => {
        const counts = [document.querySelector('.rl-status').innerText, [...notices].filter(Boolean).at(-1) ?? '0 0'];
        return Number(counts[0].match(/\\d+/)[0]) + Number(counts[1].match(/\\d+/g)[1]) === 30;
        }"""
    )

    pressed = [(int(re.search(r"\d+", reply)[0]), KEYS[key]) for key, reply in page.evaluate("pressed")]
    refusals = [text for text in page.evaluate("[...notices]") if text]
    stored = pd.read_json(tmp_path / "report" / "labels" / "draw_01" / "verdicts.jsonl", lines=True)
    print(len(stored), "stored,", len(refusals), "refused")
    assert len(pressed) == 30 == len(stored) + len(refusals)
    assert set(zip(stored["reply"], stored["verdict"], strict=True)) <= set(pressed)
    assert stored["reply"].is_unique and len(stored) and len(refusals) >= 15
    assert page.locator(".jp-CodeCell").count() == 1  # No key reached JupyterLab, where it would make a heading.
