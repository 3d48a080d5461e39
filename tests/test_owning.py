"""We replace only what we wrote, and only if nobody has changed it since."""

from pathlib import Path

import pandas as pd
import pytest
from click.testing import CliRunner

from refusal_lab.commands.cli import main
from refusal_lab.files import owning
from refusal_lab.locales import tables
from refusal_lab.table import export
from tests import inline
from tests.studies import saved, study


@pytest.fixture(autouse=True)
def _folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("replies.csv").write_text("prompt,response\nOne,Here it is.\nTwo,I can't help with that.\n")


def cli(*arguments):
    return CliRunner().invoke(main, arguments, catch_exceptions=False)


def test_judge_leaves_a_file_that_it_did_not_write():
    Path("out.jsonl").write_text("collected")
    assert cli("judge", "replies.csv", "--out", "out.jsonl").exit_code == 2
    assert Path("out.jsonl").read_text() == "collected"


def test_judge_replaces_its_own_output_until_someone_edits_it():
    for name in ("classifier", "keyword"):
        assert cli("judge", "replies.csv", "--judge", name, "--out", "out.csv").exit_code == 0
    assert "judge_keyword" in pd.read_csv("out.csv")
    pd.read_csv("out.csv").assign(label="refused").to_csv("out.csv", index=False)
    assert cli("judge", "replies.csv", "--out", "out.csv").exit_code == 2
    assert pd.read_csv("out.csv")["label"].tolist() == ["refused"] * 2


def test_merge_moves_an_edited_table_aside():
    cli("sample", "replies.csv", "--out", "sheets")
    for _ in range(2):
        cli("merge", "sheets")
    assert not list(Path("sheets").glob("*kept*"))
    Path("sheets/labelled.jsonl").write_text("edited")
    assert "labelled.kept-1.jsonl" in cli("merge", "sheets").stderr
    assert Path("sheets/labelled.kept-1.jsonl").read_text() == "edited"


def test_a_notebook_moves_an_edited_figure_aside(tmp_path):
    data, out = saved(study(), tmp_path), tmp_path / "out"
    inline.run("04", out, data=data)
    (out / "figures/intervals.txt").write_text("my caption")
    inline.run("04", out, data=data)
    assert [path.read_text() for path in out.glob("figures/*.kept-*.txt")] == ["my caption"]


def test_a_damaged_list_disowns_only_its_damaged_line():
    owning.write_text(Path("a.txt"), "a")
    with Path(owning.LIST).open("a") as file:
        file.write('{"format": 1, "fi')
    owning.write_text(Path("b.txt"), "b")
    assert [owning.is_ours(Path(name)) for name in ("a.txt", "b.txt", "replies.csv")] == [True, True, False]


@pytest.mark.parametrize("cell", ["=1+1", " =1+1", "  @SUM(A1)", "\t+1", "-x"])
def test_both_kinds_of_csv_guard_a_formula_alike(cell):
    data = pd.DataFrame({"model": [cell], "gap": [-0.5]})
    export.write_replies(data, "replies_out.csv")
    Path("figure.csv").write_text(tables.csv(data), encoding="utf-8")
    for file in ("replies_out.csv", "figure.csv"):
        assert pd.read_csv(file).loc[0, ["model", "gap"]].tolist() == [f"'{cell}", -0.5]
