"""A report replaces only what refusal-lab wrote, and does so whole or not at all."""

import json
import os
import subprocess
import sys
from pathlib import Path

import pytest
from click.testing import CliRunner

from refusal_lab import InputError
from refusal_lab.cli import main
from refusal_lab.exchange import results
from refusal_lab.run import publish
from refusal_lab.run.plan import Task


def put(folder, files):
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text)


def report(out, files):
    with publish.staging(out) as folder:
        put(folder, files)
        results.write(folder / "results.json", notebooks={}, files=[*files, "results.json"])


def held(out):
    return {name: (out / name).read_text() for name in publish.files_in(out) if not name.endswith(".json")}


def test_a_users_own_file_is_never_replaced(tmp_path):
    put(tmp_path, {"figures/two_rates.csv": "mine"})
    with pytest.raises(InputError, match="two_rates.csv: the report would overwrite"):
        report(tmp_path, {"index.html": "new", "figures/two_rates.csv": "new"})
    assert held(tmp_path) == {"figures/two_rates.csv": "mine"}


def test_our_own_files_are_replaced_but_not_drafts_or_labels(tmp_path):
    report(tmp_path, {"figures/a.csv": "old", "figures/gone.csv": "old", "labels/me.csv": "mine"})
    drawn = {"blocks": [{"kind": "note"}, {"kind": "figure", "files": ["figures/b.csv", "figures/c.csv"]}]}
    mine = {"draft/figures/a.csv": "mine", "figures/c.csv": "drawn"}
    put(tmp_path, {"results/01.json": json.dumps(drawn), "figures/b.csv": "drawn", **mine})
    new = {"figures/a.csv": "new", "figures/b.csv": "new"}
    report(tmp_path, new)
    assert held(tmp_path) == new | mine | {"labels/me.csv": "mine"}


def test_a_file_that_is_held_open_leaves_the_earlier_report_whole(tmp_path, monkeypatch):
    old = dict.fromkeys(["index.html", "figures/a.csv", "figures/b.csv"], "old")
    report(tmp_path, old)
    replace = Path.replace

    def refuse(path, target):
        if Path(target) == tmp_path / "figures" / "c.csv":
            raise PermissionError(13, "In use", str(target))
        return replace(path, target)

    monkeypatch.setattr(Path, "replace", refuse)
    with pytest.raises(InputError, match="c.csv: cannot be written.*Close it"):
        report(tmp_path, dict.fromkeys([*old, "figures/c.csv"], "new"))
    assert held(tmp_path) == old


def test_a_killed_runs_folder_is_removed_and_a_live_ones_is_not(tmp_path):
    put(tmp_path, {".building-dead/index.html": "half"})
    with publish.staging(tmp_path) as live:
        report(tmp_path, {"index.html": "new"})
        assert {path.stem for path in tmp_path.glob(".building-*")} == {live.name}
    assert not list(tmp_path.glob(".building-*"))


@pytest.mark.parametrize(("name", "path"), [("earlier", "results.json"), ("compare_with", "")])
def test_the_report_that_is_compared_with_is_kept(tmp_path, name, path):
    report(tmp_path, {"index.html": "old"})
    tasks = [Task("", Path("07.ipynb"), {}, {name: str(tmp_path / path)}, True)]
    publish.check_destination(tmp_path / "next", tasks)
    with pytest.raises(InputError, match="results.json: the report would overwrite"):
        publish.check_destination(tmp_path, tasks)


def test_a_full_disk_is_one_line(monkeypatch, tmp_path):
    def full(*_):
        raise OSError(28, "No space left on device")

    monkeypatch.setattr("refusal_lab.commands.init.write_text", full)
    result = CliRunner().invoke(main, ["init", str(tmp_path)])
    assert (result.exit_code, result.stderr.count("\n")) == (2, 1)
    assert "No space left" in result.stderr


def test_redirected_output_is_utf_8_whatever_the_code_page():
    command = [sys.executable, "-m", "refusal_lab", "check", "10/250", "15/250", "--lang", "zh"]
    done = subprocess.run(command, capture_output=True, env=os.environ | {"PYTHONIOENCODING": "cp1252"}, check=True)
    assert "−" in done.stdout.decode()
