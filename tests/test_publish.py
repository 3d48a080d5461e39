"""A report replaces only what refusal-lab wrote, and does so whole or not at all."""

import json
import os
import subprocess
import sys
from pathlib import Path

import nbformat
import pytest
from click.testing import CliRunner

from refusal_lab import InputError
from refusal_lab.commands.cli import main
from refusal_lab.files import owning
from refusal_lab.report import publish, results
from refusal_lab.report.plan import Task


def put(folder, files):
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text)


def report(out, files):
    with publish.staging(out) as folder:
        put(folder, files)
        results.write(folder / "results.json", notebooks={}, files=[*files, "results.json"])


def held(out):
    return {name: (out / name).read_text() for name in publish.files_in(out) if not name.endswith((".json", ".moving"))}


def test_a_users_own_file_is_never_replaced(tmp_path):
    put(tmp_path, {"figures/two_rates.csv": "mine"})
    with pytest.raises(InputError, match="two_rates.csv: the report would overwrite"):
        report(tmp_path, {"index.html": "new", "figures/two_rates.csv": "new"})
    assert held(tmp_path) == {"figures/two_rates.csv": "mine"}


def test_our_own_files_are_replaced_but_not_drafts_or_labels(tmp_path):
    tmp_path /= "report"
    report(tmp_path, {"figures/a.csv": "old", "figures/gone.csv": "old", "labels/me.csv": "mine"})
    drawn = {"blocks": [{"kind": "note"}, {"kind": "figure", "files": ["figures/b.csv", "figures/c.csv"]}]}
    mine = {"draft/figures/a.csv": "mine", "figures/c.csv": "drawn"}
    put(tmp_path, {"results/01.json": json.dumps(drawn), **mine})
    owning.write_text(tmp_path / "figures/b.csv", "drawn")
    new = {"figures/a.csv": "new", "figures/b.csv": "new"}
    report(tmp_path, new)
    assert held(tmp_path) == new | mine | {"labels/me.csv": "mine"}
    assert publish.others_in(tmp_path) == ["labels", "draft", "figures/c.csv", "results"]


def test_an_edited_file_is_kept_beside_the_report_whether_or_not_it_is_replaced(tmp_path, capsys):
    out = tmp_path / "report"
    report(out, dict.fromkeys(["index.html", "notebooks/06.ipynb", "notebooks/08.ipynb"], "old"))
    edits = {"notebooks/06.ipynb": "edited", "notebooks/08.ipynb": "edited too"}
    put(out, edits)
    report(out, new := dict.fromkeys(["index.html", "notebooks/06.ipynb"], "new"))
    assert (held(out), held(tmp_path / "report.kept-1")) == (new, edits)
    assert "notebooks/08.ipynb" in capsys.readouterr().err
    report(out, new)
    assert not (tmp_path / "report.kept-2").exists()


def test_a_report_with_no_record_of_its_files_is_kept_whole(tmp_path):
    out = tmp_path / "report"
    report(out, {"index.html": "old"})
    (out / owning.LIST).unlink()
    report(out, {"index.html": "new"})
    assert publish.files_in(tmp_path / "report.kept-1") == ["index.html", "results.json"]


class Killed(BaseException):
    pass


@pytest.mark.parametrize("moves", range(1, 12))
def test_a_kill_in_the_final_move_leaves_no_front_page_and_the_next_run_mends_it(moves, tmp_path, monkeypatch):
    def move_some(pairs):
        move_all(pairs[:moves])
        raise Killed

    out, move_all = tmp_path / "report", publish._move_all
    names = ["index.html", "a.csv", "figures/b.csv", "tables/c.csv"]
    report(out, dict.fromkeys([*names, "only_old.csv"], "old"))
    with monkeypatch.context() as patched, pytest.raises(Killed):
        patched.setattr(publish, "_move_all", move_some)
        report(out, dict.fromkeys([*names, "only_new.csv"], "new"))
    assert not (out / "index.html").exists()
    report(out, last := dict.fromkeys(names, "last"))
    assert held(out) == last
    assert not (tmp_path / "report.kept-1").exists()


@pytest.mark.parametrize("source", ["raise OSError(28, os.strerror(28))", "page.download('t', page.prepare(), 'T')"])
def test_a_disk_that_fills_during_a_run_is_said_and_the_earlier_report_stays(source, tmp_path):
    full = "import os\nfrom refusal_lab.page import Page\npage = Page('own', globals())\n"
    full += "def fail(*_): raise OSError(28, os.strerror(28))\nos.fsync = fail"
    cells = [nbformat.v4.new_code_cell(text) for text in ("out = ''", full, source)]
    cells[0].metadata.tags = ["parameters"]
    nbformat.write(nbformat.v4.new_notebook(cells=cells), tmp_path / "own.ipynb")
    report(out := tmp_path / "report", {"index.html": "old"})
    command = [sys.executable, "-m", "refusal_lab", "run", "--only", tmp_path / "own.ipynb", "--out", out]
    done = subprocess.run(command, capture_output=True, text=True)
    assert (done.returncode, held(out)) == (2, {"index.html": "old"})
    assert "no space" in done.stderr and "Traceback" not in done.stderr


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
