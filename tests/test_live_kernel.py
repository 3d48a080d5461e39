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
    manager.start_kernel(cwd=tmp_path_factory.mktemp("home"), env=os.environ | {"MPLBACKEND": "inline"})
    client = manager.blocking_client()
    client.start_channels()
    client.wait_for_ready(120)
    yield client
    client.stop_channels()
    manager.shutdown_kernel(now=True)


class Notebook:
    def __init__(self, client, name, out):
        self.client, self.name, self.out = client, name, out
        self.cells = cells(name)
        self.parameters = self.cells[0] + f"\nout = {str(out)!r}\ndpi = 50"

    def execute(self, source):
        """Whether the cell ran to its end, and the lines of any error that it showed."""
        content = {"code": source, "silent": False, "store_history": True, "allow_stdin": True, "stop_on_error": False}
        request = self.client.session.msg("execute_request", content)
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

    def run(self, end=None, **parameters):
        """Run the cells before `end`, as far as the first that fails. Returns the errors shown."""
        self.cells[0] = self.parameters + "".join(f"\n{name} = {value!r}" for name, value in parameters.items())
        shown = []
        for number in range(len(self.cells))[:end]:
            done, errors = self.execute(self.cells[number])
            shown += errors
            if not done:
                break
        return shown

    def record(self):
        return json.loads((self.out / "results" / f"{self.name}.json").read_text(encoding="utf-8"))

    def files(self):
        return {path: path.read_bytes() for path in self.out.glob("**/[ft]*/[!.]*") if path.is_file()}

    def numbers(self):
        return {kind: self.record()[kind] for kind in ("tables", "values")}


@pytest.mark.parametrize("name", NOTEBOOKS)
def test_any_cell_can_run_twice(client, name, tmp_path):
    notebook = Notebook(client, name, tmp_path / "out")
    notebook.execute("%reset -f")
    given = {} if name[:2] in ("00", "06") else {"data": saved(study(["v1", "v2"]), tmp_path)}
    assert notebook.run(**given, leaderboards=False) == []
    before = notebook.files(), notebook.numbers()
    for source in reversed(notebook.cells):
        assert notebook.execute(source) == (True, []), source
        assert (notebook.files(), notebook.numbers()) == before, source


def test_a_partial_run_deletes_nothing(client, tmp_path):
    notebook, data = Notebook(client, "01_explore_dataset", tmp_path / "out"), saved(study(), tmp_path)
    assert notebook.run(data=data) == []
    before = notebook.files(), notebook.numbers()
    assert len(before[0]) == 5 * 4 + 2
    notebook.execute("%reset -f")
    assert notebook.run(end=3, data=data) == []
    assert (notebook.files(), notebook.numbers()) == before


@pytest.mark.parametrize("name", ["01_explore_dataset", "05_compare_models"])
def test_a_filter_that_leaves_nothing_stops_before_anything_is_replaced(client, name, tmp_path):
    notebook, data = Notebook(client, name, tmp_path / "out"), saved(study(["v1", "v2"]), tmp_path)
    assert notebook.run(data=data) == []
    before = notebook.files(), notebook.numbers()
    filtered = "page.prepare().query(\"category == 'Topic 1'\")"
    notebook.cells = [cell.replace("page.prepare()", filtered) for cell in notebook.cells]
    assert len(notebook.run(data=data)) == 1
    assert (notebook.files(), notebook.numbers()) == before


@pytest.mark.parametrize(
    ("name", "value", "words"),
    [
        ("data", "nope.csv", "Relative paths start from"),
        ("by", "modle", 'mean "model"'),
        ("lang", "cn", "en or zh"),
        ("judge", None, "is not a judge"),
    ],
)
def test_a_bad_parameter_is_one_line(client, name, value, words, tmp_path):
    notebook, data = Notebook(client, "08_report_card", tmp_path / "out"), saved(study(), tmp_path)
    (line,) = notebook.run(**{"data": data, name: value})
    assert line.startswith(f'Parameter "{name}"') and words in line and "\n" not in line
    assert notebook.run(data=data) == []


def test_a_planned_stop_leaves_the_kernel_and_the_earlier_figures(client, tmp_path):
    notebook = Notebook(client, "06_multi_turn_collapse", tmp_path / "out")
    assert notebook.run(turns=2) == []
    assert {row["turns"] for row in notebook.record()["tables"]["collapse"]} == {2}
    before = notebook.files()
    notebook.run(data=saved(study(), tmp_path))
    assert (notebook.record()["status"], notebook.files()) == ("skipped", before)
    assert notebook.execute("1") == (True, [])


def test_a_finished_reports_files_are_left_alone(client, tmp_path):
    notebook = Notebook(client, "04_confidence_intervals", tmp_path / "finished")
    (notebook.out / "figures").mkdir(parents=True)
    for name in ("results.json", "figures/intervals.png"):
        (notebook.out / name).write_text("the report's")
    before = notebook.files()
    assert notebook.run(data=saved(study(), tmp_path)) == []
    assert {path: content for path, content in notebook.files().items() if "draft" not in path.parts} == before
    assert (notebook.out / "draft" / "figures" / "intervals.png").is_file()
