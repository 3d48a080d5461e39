"""A real kernel, driven as JupyterLab drives it: run, edit, and run again."""

import json
import os

import pytest
from jupyter_client.kernelspec import KernelSpecManager
from jupyter_client.manager import KernelManager

from tests.inline import NOTEBOOKS, cells
from tests.studies import saved, study


@pytest.fixture(scope="module")
def client(tmp_path_factory):
    manager = KernelManager(kernel_spec_manager=KernelSpecManager(kernel_dirs=[]))
    manager.start_kernel(cwd=tmp_path_factory.mktemp("home"), env=os.environ | {"MPLBACKEND": "agg"})
    client = manager.blocking_client()
    client.start_channels()
    client.wait_for_ready(120)
    yield client
    client.stop_channels()
    manager.shutdown_kernel(now=True)


class Notebook:
    def __init__(self, client, name, out, identified=True):
        self.client, self.name, self.out, self.identified = client, name, out, identified
        self.cells = cells(name)
        self.parameters = self.cells[0] + f"\nout = {str(out)!r}"

    def execute(self, source, identity, **metadata):
        """Whether the cell ran to its end, and the lines of any error that it showed."""
        content = {"code": source, "silent": False, "store_history": True, "allow_stdin": True, "stop_on_error": False}
        metadata |= {"cellId": f"{self.out.name}-{identity}"} if self.identified else {}
        request = self.client.session.msg("execute_request", content, metadata=metadata)
        self.client.shell_channel.send(request)
        errors = []
        while True:
            message = self.client.get_iopub_msg(timeout=120)
            if message["parent_header"].get("msg_id") == request["header"]["msg_id"]:
                errors += message["content"]["traceback"] if message["msg_type"] == "error" else []
                if message["content"].get("execution_state") == "idle":
                    break
        while (reply := self.client.get_shell_msg(timeout=120))["msg_type"] != "execute_reply":
            continue
        return reply["content"]["status"] == "ok", errors

    def run(self, start=0, stubborn=False, **parameters):
        """Run from a cell down, as far as the first that fails, or all the same. Returns the errors shown."""
        self.cells[0] = self.parameters + "".join(f"\n{name} = {value!r}" for name, value in parameters.items())
        shown = []
        for number in range(start, len(self.cells)):
            done, errors = self.execute(self.cells[number], number)
            shown += errors
            if not (done or stubborn):
                break
        return shown

    def record(self):
        return json.loads((self.out / "results" / f"{self.name}.json").read_text(encoding="utf-8"))

    def files(self):
        return {path: path.read_bytes() for path in self.out.rglob("*") if path.is_file()}


@pytest.mark.parametrize("identified", [True, False])
def test_running_cells_again_replaces_all_that_they_made(client, identified, tmp_path):
    notebook = Notebook(client, "01_explore_dataset", tmp_path / f"out-{identified}", identified)
    assert notebook.run(data=saved(study(["small", "large", "dropped"]), tmp_path)) == []
    assert "dropped" in json.dumps(notebook.record())
    assert len(list(notebook.out.glob("figures/trade_off.*"))) == 4

    narrowed = "= prepared.query(\"model != 'dropped' and expected == 'answer'\")"
    notebook.cells[2] = notebook.cells[2].replace("= prepared", narrowed)
    assert notebook.run(start=2) == []
    assert "dropped" not in json.dumps(notebook.record())
    figures = {"two_rates", "manners", "out_of_100", "categories"}
    assert {path.stem for path in notebook.out.glob("figures/[!.]*")} == figures
    assert set(notebook.record()["tables"]) == {"files", "contents", "rates", "benchmarks", *figures}

    before = notebook.files()
    notebook.cells[2] = cells("01_explore_dataset")[2].replace("= prepared", "= prepared.head(0)")
    (line,) = notebook.run(start=2)
    notebook.run(start=3, stubborn=True)
    assert "The filter leaves no reply" in line and notebook.files() == before
    notebook.cells[2] = cells("01_explore_dataset")[2]
    assert notebook.run(start=2) == [] and "dropped" in json.dumps(notebook.record())


def test_a_cell_after_the_end_is_saved_at_once_and_goes_when_it_is_edited_or_deleted(client, tmp_path):
    notebook = Notebook(client, "09_browse_replies", tmp_path / "edited")
    assert notebook.run(data=saved(study(), tmp_path)) == []
    for text in ("First thought.", "Second thought."):
        notebook.execute(f"page.finding({text!r})", "own")
    assert [block["text"] for block in notebook.record()["blocks"] if block["kind"] == "finding"] == ["Second thought."]
    notebook.execute("pass", "other", deletedCells=["edited-own"])
    assert "thought" not in json.dumps(notebook.record())


@pytest.mark.parametrize(
    ("name", "value", "words"),
    [
        ("data", "nope.csv", "Relative paths start from"),
        ("by", "modle", 'mean "model"'),
        ("lang", "cn", "en or zh"),
        ("judge", None, "is not a judge"),
    ],
)
def test_a_bad_parameter_is_one_line_and_nothing_stale_is_saved(client, name, value, words, tmp_path):
    notebook, data = Notebook(client, "08_report_card", tmp_path / f"bad-{name}"), saved(study(), tmp_path)
    assert notebook.run(data=data) == []
    before = notebook.files()
    (line,) = notebook.run(stubborn=True, **{"data": data, name: value})
    assert line.startswith(f'Parameter "{name}"') and words in line and "\n" not in line
    assert notebook.files() == before
    assert notebook.run(data=data) == []


def test_a_planned_stop_shows_no_error_and_a_number_serves_as_turns(client, tmp_path):
    notebook = Notebook(client, "06_multi_turn_collapse", tmp_path / "stop")
    assert notebook.run(turns=2) == []
    assert {row["turns"] for row in notebook.record()["tables"]["collapse"]} == {2}
    assert notebook.run(data=saved(study(), tmp_path)) == []
    assert (notebook.record()["status"], list(notebook.out.glob("figures/[!.]*"))) == ("skipped", [])
    assert notebook.execute("page.finding('Stale.')", "later") == (False, [])
    assert "Stale" not in json.dumps(notebook.record())


def test_a_finished_reports_files_are_left_alone(client, tmp_path):
    notebook = Notebook(client, "04_confidence_intervals", tmp_path / "finished")
    (notebook.out / "figures").mkdir(parents=True)
    for name in ("results.json", "figures/intervals.png"):
        (notebook.out / name).write_text("the report's")
    before = notebook.files()
    assert notebook.run(data=saved(study(), tmp_path)) == []
    assert {path: content for path, content in notebook.files().items() if "draft" not in path.parts} == before
    assert (notebook.out / "draft" / "figures" / "intervals.png").is_file()


@pytest.mark.parametrize("name", NOTEBOOKS)
def test_every_cell_can_run_again_from_the_bottom_up(client, name, tmp_path):
    notebook = Notebook(client, name, tmp_path / f"again-{name}")
    notebook.execute("%reset -f", "reset")
    assert notebook.run() == []
    before = notebook.files()
    for number in reversed(range(len(notebook.cells))):
        assert notebook.execute(notebook.cells[number], number) == (True, []), notebook.cells[number]
        assert notebook.files() == before, notebook.cells[number]


def test_a_file_that_changed_takes_its_old_figures_with_it(client, tmp_path):
    notebook = Notebook(client, "04_confidence_intervals", tmp_path / "changed")
    assert notebook.run(data=saved(study(["first"]), tmp_path)) == []
    saved(study(["second"]), tmp_path)
    for number in (1, 2, 3, 4):
        assert notebook.execute(notebook.cells[number], number)[0]
    assert "second" in json.dumps(notebook.record()) and "first" not in json.dumps(notebook.record()["tables"])
