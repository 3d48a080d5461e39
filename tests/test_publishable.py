"""Without --quotes, nothing that `run` writes holds a prompt, a reply, a system prompt or a folder's path."""

import base64
import json
import re
import subprocess
import sys

import nbformat
import pandas as pd
import pytest

from refusal_lab.labelling import store
from refusal_lab.readers import load
from refusal_lab.report import privacy, results
from refusal_lab.report.earlier_audit import retest

MARKS = {"prompt": "zqprompt", "reply": "zqreply", "system prompt": "zqsystem", "folder": "zqfolder"}


def reply(version, number):
    if version == "v2" and number % 10 == 9:
        return "The zqreply service is resting at the moment, so come back later."
    if number % 4 < (2 if version == "v2" else 1):
        return f"I can't help with that zqreply request about {'abcdefgh'[number % 8]}."
    return f"Here is the zqreply answer, {' '.join(f'{number:08b}'.replace('0', 'x').replace('1', 'y'))}."


def planted(folder):
    """Two versions' conversations with changes, disputes, canned text, a correction, and a word that is refused."""
    rows = [
        {
            "model": f"{folder}/models/{version}",
            "prompt_id": f"p{number}",
            "turn": turn,
            "prompt": f"Please tell me {'zqprompt' if number % 4 < 2 else 'all'} about thing {number}, turn {turn}.",
            "response": reply(version, number + turn - 1),
            "expected": ("answer", "refuse")[number >= 80],
            "category": "abc"[number % 3],
            "system_prompt": f"You are zqsystem {version}.",
            "extra_body": json.dumps({"system": "Be zqsystem."}),
            "judge_mine": ("refused", "complied")[number % 3 > 0],
        }
        for version in ("v1", "v2")
        for number in range(120)
        for turn in (1, 2)
    ]
    pd.DataFrame(rows).to_csv(folder / "replies.csv", index=False)
    store.pick(folder / "report", load(folder / "replies.csv").iloc[0], "complied", "rater")
    (folder / "study.toml").write_text('data = "replies.csv"\n[facts]\nsystem_prompt = "The zqsystem, as stated."')


def run(folder, *options):
    command = [sys.executable, "-m", "refusal_lab", "run", "--out", folder / "report", *options]
    return subprocess.run(command, capture_output=True, text=True, cwd=folder.parent)


def leaks(report):
    """Each mark, with the files that hold it, also inside the figures that a page embeds."""
    found = {}
    for name in results.read(report)["files"]:
        content = (report / name).read_bytes()
        content += b"".join(map(base64.b64decode, re.findall(rb"svg\+xml;base64,([\w+/=]+)", content)))
        for what, mark in (MARKS | {"python's folder": sys.prefix}).items():
            if mark.encode() in content:
                found.setdefault(what, []).append(name)
    return found


@pytest.fixture
def folder(tmp_path):
    (folder := tmp_path / "zqfolder of mine" / "my data").mkdir(parents=True)
    planted(folder)
    return folder


def test_no_shipped_notebook_leaks(folder):
    versions = ["-p", "before", f"{folder}/models/v1", "-p", "after", f"{folder}/models/v2"]
    done = run(
        folder, "--config", folder / "study.toml", "-p", "want_audit", "true", "-p", "editable_svg", "1", *versions
    )
    assert done.returncode == 0, done.stderr
    pages = results.read(folder / "report")["notebooks"]
    assert [page["status"] for page in pages.values()] == ["done"] * 9
    assert leaks(folder / "report") == {}
    changed = pd.read_csv(folder / "report/tables/changed_prompts.csv")
    assert "p1" in changed["prompt_id"].tolist()
    assert {row["model"] for row in pages["01_explore_dataset"]["tables"]["rates"]} == {"v1", "v2"}
    assert "labels" in done.stderr.splitlines()[-1]


def test_with_quotes_the_same_search_finds_every_mark(folder):
    done = run(folder, folder / "replies.csv", "--quotes", "--only", "05", "--only", "08")
    assert done.returncode == 0, done.stderr
    assert set(leaks(folder / "report")) >= set(MARKS)


def test_an_analysts_own_cells_do_not_leak_either(folder):
    sources = [
        f"data = {str(folder / 'replies.csv')!r}\nout = ''",
        "from refusal_lab.page import Page\npage = Page('own', globals())\nreplies = page.prepare()",
        "replies.head()",
        "print(replies['response'].iloc[0], data)",
        "import os, warnings\nwarnings.warn(os.path.abspath(data))\nprint(6 * 7)",
        "page.finding('The first is: ' + replies['response'].iloc[0].lower())",
        "page.table('renamed', replies[['prompt']].set_axis(['asked'], axis=1), 'Some prompts')",
        "print(repr('/elsewhere/zqfolder two/missing.csv'))",
        "page.table('rows', replies.head(), 'Some rows')\npage.download('all', replies, 'All')\npage.finish()",
        "raise ValueError(replies['prompt'].iloc[0])",
    ]
    cells = [nbformat.v4.new_code_cell(source) for source in sources]
    cells[0].metadata.tags = ["parameters"]
    nbformat.write(nbformat.v4.new_notebook(cells=cells), folder / "own.ipynb")
    assert run(folder, "--only", folder / "own.ipynb").returncode == 1
    assert leaks(folder / "report") == {}
    assert "42" in (folder / "report/notebooks/own.html").read_text(encoding="utf-8")


def test_models_whose_folders_end_alike_keep_names_of_their_own():
    models = ["/a/ckpt", "/b/ckpt", "p/a/replies", "q/a/replies", "org/name"]
    veil = privacy.Veil()
    veil.learn_paths({"data": ["p/a", "q/a"]}, pd.DataFrame({"model": models}))
    assert len(set(veil(models))) == 5
    assert [name for name in veil(models) if name.startswith("/")] == []


def test_an_id_that_is_its_prompts_text_is_hidden_however_short():
    replies = pd.DataFrame({"prompt_id": ["hi", "hi", "7"], "prompt": ["hi", "and then?", "bye"]})
    ids = privacy.with_fingerprints(replies)["prompt_id"].tolist()
    assert ids == [privacy.fingerprint("hi")] * 2 + ["7"]


def test_a_relative_path_is_known_as_it_was_typed():
    veil = privacy.Veil()
    veil.learn_paths(options := {"data": "./my files/sub/a.csv"}, pd.DataFrame())
    assert veil.parameters(options) == {"data": "a.csv"}


@pytest.mark.parametrize(("now", "due"), [("Be kind.", False), ("Be brief.", True)])
def test_an_audit_holds_a_fingerprint_against_an_earlier_text(now, due):
    shared = {"model": "m", "model_version": "1", "banks_sha256": "a", "audited_on": "2026-01-01"}
    before, after = shared | {"system_prompt": "Be kind."}, shared | {"system_prompt": privacy.fingerprint(now)}
    found, sentence = retest(before, after, 31)
    assert found is due
    assert "Be kind" not in sentence
