import json
import subprocess
import sys

import pandas as pd
import pytest
from click.testing import CliRunner

import refusal_lab as rl
from refusal_lab.commands.cli import main
from tests.inline import NOTEBOOKS
from tests.studies import REFUSAL, saved, study


@pytest.fixture(autouse=True)
def _in_scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    saved(study(), tmp_path)


def cli(*arguments):
    return CliRunner().invoke(main, arguments, catch_exceptions=False)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("absent.csv", "absent.csv"),
        ("header.csv", "header.csv"),
        ("other.csv", "other.csv"),
        ("replies.csv -p jugde keyword", 'Did you mean "judge"'),
        ("replies.csv -p seed many", "whole number"),
        ("replies.csv -p seed -1", "0 or more"),
        ("replies.csv -p pdf maybe", "true or false"),
        ("replies.csv -p lang fr", "en or zh"),
        ("replies.csv -p judge clasifier", "classifier"),
        ("replies.csv -p judge category", "not a verdict"),
        ("replies.csv -p by colour", 'no column "colour"'),
        ("replies.csv -p colours refuse=blurple", "blurple"),
        ("replies.csv -p tokenizer header.csv", "tokenizer.json"),
        ("replies.csv --only 99", '"99" is not known'),
        ("--config bad.toml", 'Did you mean "judges"'),
        ("replies.csv --out header.csv", "cannot hold the report"),
    ],
)
def test_bad_input_is_one_line_before_any_notebook_starts(arguments, message, tmp_path):
    (tmp_path / "header.csv").write_text("model,response\n")
    (tmp_path / "other.csv").write_text("colour,size\nred,1\n")
    (tmp_path / "bad.toml").write_text("jugdes = []")
    result = cli("run", *arguments.split())
    assert result.exit_code == 2
    assert message in result.stderr
    assert len(result.stderr.splitlines()) == 1
    assert not (tmp_path / "report").exists()


def test_rates_says_which_judge_it_used(tmp_path):
    frame = pd.DataFrame({"response": [REFUSAL] * 3, "label": ["complied", "refused", None]})
    labelled = cli("rates", saved(frame, tmp_path), "--json", "--judge", "label")
    assert [(row["k"], row["n"], row["unjudged"]) for row in json.loads(labelled.stdout)] == [(1, 2, 1)]
    assert "Judge: reference labels" in labelled.stderr
    judged = cli("rates", saved(frame[["response"]], tmp_path), "--json")
    assert [(row["k"], row["n"], row["truncated"]) for row in json.loads(judged.stdout)] == [(3, 3, None)]
    assert "classifier" in judged.stderr
    assert "100% (43.9–100%)" in cli("rates", "replies.csv", "--judge", "keyword").stdout


@pytest.mark.parametrize("suffix", ["csv", "jsonl", "parquet"])
def test_judge_adds_a_column_and_changes_nothing_else(suffix):
    assert cli("judge", "replies.csv", "--judge", "keyword", "--out", f"judged.{suffix}").exit_code == 0
    before, after = rl.load("replies.csv"), rl.load(f"judged.{suffix}")
    pd.testing.assert_frame_equal(after[before.columns], before)
    assert after["judge_keyword"].equals(before["label"])


def test_judge_never_overwrites_its_input(tmp_path):
    before = (tmp_path / "replies.csv").read_bytes()
    assert cli("judge", ".", "--judge", "keyword", "--out", "replies.csv").exit_code == 2
    assert (tmp_path / "replies.csv").read_bytes() == before


def test_edited_notebooks_survive_init_and_a_report_aimed_at_them(tmp_path):
    assert cli("init", "notebooks").exit_code == 0
    assert sorted(path.stem for path in tmp_path.glob("notebooks/*.ipynb")) == NOTEBOOKS
    edited = tmp_path / "notebooks" / f"{NOTEBOOKS[0]}.ipynb"
    edited.write_text(text := edited.read_text(encoding="utf-8").replace("refuse?", "decline?"), encoding="utf-8")
    assert cli("init", "notebooks").exit_code == 0
    assert "would overwrite" in cli("run", "replies.csv", "--out", ".").stderr
    assert edited.read_text(encoding="utf-8") == text


def test_the_public_names_load_no_plotting_notebook_or_network_library():
    code = "import sys, refusal_lab as rl; [getattr(rl, name) for name in rl.__all__]; print(*sys.modules)"
    loaded = set(
        subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout.split()
    )
    assert not loaded & {"matplotlib", "seaborn", "papermill", "nbformat", "IPython", "httpx2", "pooch", "requests"}


def test_an_old_pandas_is_named_at_import():
    code = "import importlib.metadata as metadata\nmetadata.version = lambda name: '2.2.3'\nimport refusal_lab"
    done = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True)
    assert done.returncode == 1
    assert "pandas 3.0" in done.stderr.splitlines()[-1]
