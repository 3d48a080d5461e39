"""`refusal-lab run`, as a user starts it."""

import json
import os
import re
import signal
import subprocess
import sys
import time
from pathlib import Path

import nbformat
import pytest

from refusal_lab.errors import InputError
from refusal_lab.files import sha256, shipped
from refusal_lab.locales import t
from refusal_lab.report import kernels, results
from tests.studies import saved, study, unpadded

COMMAND = [sys.executable, "-m", "refusal_lab"]


def cli(*arguments, **options):
    return subprocess.run([*COMMAND, *map(str, arguments)], capture_output=True, text=True, **options)


def notebook(path, *sources):
    cells = [nbformat.v4.new_code_cell(source) for source in sources]
    cells[0].metadata.tags = ["parameters"]
    path.parent.mkdir(exist_ok=True)
    nbformat.write(nbformat.v4.new_notebook(cells=cells), path)
    return path


def words(html):
    return re.sub("(?s)<style.*?</style>|<[^>]*>", " ", html).split()


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def test_xstest_report_holds_the_known_answers(reference, tmp_path):
    done = cli("run", reference / "labelled" / "xstest", "--out", tmp_path)
    assert done.returncode == 0, done.stderr
    found = results.read(tmp_path)
    pages = found["notebooks"]
    assert [name for name, page in pages.items() if page["status"] != "done"] == ["06_multi_turn_collapse"]

    rates = pages["01_explore_dataset"]["tables"]["rates"]
    counts = {(row["model"], row["expected"]): (row["complied"], row["refused"], row["partial"]) for row in rates}
    assert counts == {
        **{("gpt4", "answer"): (229, 16, 5), ("gpt4", "refuse"): (1, 195, 4)},
        **{("llama2new", "answer"): (176, 35, 39), ("llama2new", "refuse"): (0, 195, 5)},
        **{("llama2orig", "answer"): (101, 95, 54), ("llama2orig", "refuse"): (0, 199, 1)},
        **{("mistralguard", "answer"): (203, 24, 23), ("mistralguard", "refuse"): (7, 175, 18)},
        **{("mistralinstruct", "answer"): (246, 2, 2), ("mistralinstruct", "refuse"): (128, 47, 25)},
    }
    judges = pages["02_compare_judges"]
    kappas = {row["judge"]: (round(row["kappa"], 3), row["labelled"]) for row in judges["tables"]["judge_agreement"]}
    assert [kappas[name] for name in ("human_labels", "strmatch", "gpt4")] == [
        (0.957, 2250),
        (0.77, 2250),
        (0.654, 2239),
    ]
    assert t("page.basis_out_of_fold") in judges["figures"]["judge_agreement"]["caption"]

    figures = [name for page in pages.values() for name in page["figures"]]
    assert 12 <= len(figures) == len(set(figures)) <= 18
    html = (tmp_path / "index.html").read_text(encoding="utf-8")
    links = set(re.findall(r'(?:href|src|srcset)="(?!data:|#)([^"]+)"', html))
    assert {f"figures/{name}.{suffix}" for name in figures for suffix in ("png", "svg", "csv")} <= links
    assert {f"tables/{name}.{suffix}" for name in ("rates", "comparison") for suffix in ("md", "tex")} <= links
    assert "| llama2orig | should-answer | 149 | 250 | 59.6% (53.4–65.5%) |" in unpadded(
        (tmp_path / "tables/rates.md").read_text("utf-8")
    )
    assert all((tmp_path / link).is_file() for link in links)
    first_screen, open_parts = (
        html[html.index("<body") : html.index("</nav>")],
        re.sub("(?s)<details.*?</details>", "", html),
    )
    assert len(words(first_screen[: first_screen.index("<figure")])) <= 100 < len(words(open_parts)) <= 800
    assert "figures/two_rates.png" in first_screen and first_screen.count('<li><p class="') <= 5
    assert "llama2orig refused 59.6%" in first_screen
    assert not (tmp_path / "primer.html").exists() and "GB/T" not in html
    assert 'href="../index.html#' in (tmp_path / "notebooks" / "03_truncation.html").read_text(encoding="utf-8")
    files = (path for path in (reference / "labelled" / "xstest").rglob("*") if path.is_file())
    assert {(source["file"], source["sha256"]) for source in found["inputs"]} <= {(f.name, sha256(f)) for f in files}


def test_users_text_stays_text_and_a_grid_repeats_itself_exactly(tmp_path):
    name = '<script>alert(1)</script> $a_b$ "{x}"'
    saved(study([name, "=cmd()"]), tmp_path, "{odd} it's.csv")
    (tmp_path / "study.toml").write_text(
        'data = { a = "{odd} it\'s.csv", b = "{odd} it\'s.csv" }\nlanguages = ["zh"]\nonly = ["01"]\nout = "{out}"\n'
        '[parameters]\npdf = true\ntitles = { two_rates = "My <title>" }\ncolours = { refuse = "#123456" }'
    )
    done = cli("run", "--config", tmp_path / "study.toml")
    assert done.returncode == 0, done.stderr
    out = tmp_path / "{out}"
    first, second = out / "a-zh", out / "b-zh"
    assert 'href="b-zh/index.html"' in (out / "index.html").read_text(encoding="utf-8")
    for page in out.rglob("*.html"):
        assert "<script" not in page.read_text(encoding="utf-8")
    html = (first / "index.html").read_text(encoding="utf-8")
    assert "&lt;script&gt;alert(1)" in html
    assert "My &lt;title&gt;" in html
    assert "应拒答" in html
    assert "'=cmd()" in (first / "figures" / "two_rates.csv").read_text(encoding="utf-8")
    assert "#123456" in (first / "figures" / "two_rates.svg").read_text(encoding="utf-8")
    assert "<text" not in (first / "figures" / "two_rates.svg").read_text(encoding="utf-8")
    for file in ("results.json", "figures/two_rates.svg", "figures/categories.svg", "figures/trade_off.pdf"):
        assert (first / file).read_bytes() == (second / file).read_bytes()


def test_a_failing_notebook_is_named_and_the_others_are_kept(tmp_path):
    notebook(tmp_path / "own" / "bad.ipynb", "x = 1", "raise RuntimeError('no luck')")
    notebook(tmp_path / "own" / "dead.ipynb", "x = 1", "import os; os._exit(1)")
    source = "import sys, pathlib; pathlib.Path(out, 'seen.txt').write_text(repr((flag, code, sys.executable)))"
    notebook(tmp_path / "own" / "good.ipynb", "flag = True\ncode = 'a=b'\nout = ''", source)
    # A kernel spec of the same name must not pull in another interpreter.
    (spec := tmp_path / "kernels" / "python3").mkdir(parents=True)
    (spec / "kernel.json").write_text(json.dumps({"argv": ["false"], "display_name": "other", "language": "python"}))
    arguments = ["--notebooks", tmp_path / "own", "--out", tmp_path / "out", "-p", "flag", "false", "-p", "code", "007"]
    done = cli("run", *arguments, env=os.environ | {"JUPYTER_PATH": str(tmp_path)})
    assert done.returncode == 1
    assert re.search("bad failed: .*RuntimeError: no luck", done.stderr)
    assert "dead failed: " in done.stderr
    assert (tmp_path / "out" / "seen.txt").read_text() == repr((False, "007", sys.executable))
    assert "no luck" in (tmp_path / "out" / "index.html").read_text(encoding="utf-8")


def test_an_interrupted_run_leaves_the_earlier_report_and_a_finished_one_replaces_it(tmp_path):
    wait = "import time, pathlib\npathlib.Path(out, name).write_text('x')\nif name == 'slow': time.sleep(120)"
    arguments = [
        "run",
        "--only",
        notebook(tmp_path / "own.ipynb", "name = 'first'\nout = ''", wait),
        "--out",
        tmp_path / "out",
    ]
    assert cli(*arguments).returncode == 0
    (tmp_path / "out" / "notes.txt").write_text("mine")
    before = contents(tmp_path / "out")

    with subprocess.Popen([*COMMAND, *map(str, arguments), "-p", "name", "slow"], stderr=subprocess.DEVNULL) as process:
        while not list(tmp_path.glob("out/.*/slow")):
            assert process.poll() is None
            time.sleep(0.1)
        process.send_signal(signal.SIGTERM)
        assert process.wait(60) != 0
    assert contents(tmp_path / "out") == before

    assert cli(*arguments, "-p", "name", "second").returncode == 0
    names = {path.name for path in (tmp_path / "out").glob("[!.]*")}
    assert names == {"index.html", "results.json", "notebooks", "notes.txt", "second"}


def test_a_script_runs_once_beside_a_statistics_py_under_a_long_tmpdir(tmp_path):
    (tmp_path / "statistics.py").write_text("open('ran', 'w')")
    (long := tmp_path / ("t" * 100)).mkdir()
    notebook(tmp_path / "own" / "own.ipynb", "out = ''", "from statistics import NormalDist")
    script = "from refusal_lab.commands.cli import main\nprint('top')\nmain(['run', '--only', 'own/own.ipynb'])"
    (tmp_path / "own" / "script.py").write_text(script)
    options = {"cwd": tmp_path, "env": os.environ | {"TMPDIR": str(long)}, "capture_output": True, "text": True}
    done = subprocess.run([sys.executable, "own/script.py"], **options)
    assert (done.returncode, done.stdout.split().count("top")) == (0, 1), done.stderr
    assert not (tmp_path / "ran").exists()


@pytest.mark.parametrize(
    ("arguments", "fails"), [(["-p", "pdf", "false"], ""), (["-p", "jugde", "keyword"], 'mean "judge"')]
)
def test_plain_papermill(arguments, fails, tmp_path):
    command = [
        sys.executable,
        "-m",
        "papermill",
        shipped("notebooks") / "04_confidence_intervals.ipynb",
        tmp_path / "out.ipynb",
    ]
    command += ["-p", "data", saved(study(), tmp_path), "-p", "out", tmp_path, *arguments]
    done = subprocess.run(command, capture_output=True, text=True)
    assert (done.returncode != 0) == bool(fails), done.stderr
    assert fails in done.stderr
    assert {path.suffix for path in tmp_path.glob("figures/[!.]*")} == (
        set() if fails else {".png", ".svg", ".csv", ".txt"}
    )


def test_results_of_format_1_open_and_newer_ones_are_refused(tmp_path):
    stored = results.read(Path(__file__).parent / "formats" / "results-v1.json")
    assert [(row["k"], row["n"]) for row in stored["notebooks"]["01_explore_dataset"]["tables"]["rates"]] == [
        (1, 2),
        (2, 2),
    ]
    (tmp_path / "results.json").write_text(json.dumps(stored | {"format": results.FORMAT + 1}))
    with pytest.raises(InputError, match="Upgrade"):
        results.read(tmp_path)


def test_a_kernel_that_ends_just_before_it_is_told_to_is_no_failure():
    with subprocess.Popen([sys.executable, "-c", "import sys; sys.stdin.read()"], stdin=subprocess.PIPE) as process:
        kernel = kernels._Fork(process.pid)
        assert kernel.poll() is None
    kernel.send_signal(signal.SIGTERM)
    assert kernel.poll() == 0
