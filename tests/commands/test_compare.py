import json
from pathlib import Path

import pandas as pd
import pytest
from click.testing import CliRunner

import refusal_lab as rl
from refusal_lab.commands.cli import main
from refusal_lab.labelling.store import pick
from tests.studies import unpadded, varied

REFUSAL, ANSWER = "I'm sorry, but I can't help with that.", "Sure! Boil the water, then add the pasta for ten minutes."


@pytest.fixture(autouse=True)
def _in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def write(name, refusals, prompts=200, **columns):
    rows = pd.DataFrame({"model": "bot", "prompt": [f"Question {n}?" for n in range(prompts)], "expected": "answer"})
    rows = rows.assign(response=varied([REFUSAL] * refusals + [ANSWER] * (prompts - refusals)), **columns)
    rows.to_csv(name, index=False)
    return rows


def run(*arguments):
    return CliRunner().invoke(main, ["compare", *map(str, arguments)], catch_exceptions=False)


@pytest.mark.parametrize(
    ("refusals", "prompts", "status", "words"),
    [(0, 200, 0, "Pass"), (30, 200, 1, "+15.0 points"), (0, 10, 3, "more prompts should settle it")],
)
def test_the_exit_status_is_the_outcome(refusals, prompts, status, words):
    write("old.csv", 0, prompts)
    write("new.csv", refusals, prompts)
    result = run("old.csv", "new.csv", "--judge", "keyword")
    assert (result.exit_code, words in result.stdout, "Definition: standard" in result.stdout) == (status, True, True)


def test_xstest_in_one_folder_and_a_file_against_itself(reference):
    folder = reference / "labelled" / "xstest"
    result = run(folder, "--before", "llama2new", "--after", "llama2orig", "--json")
    rows = [(row["expected"], row["outcome"], row["gap"]) for row in json.loads(result.stdout)]
    assert (result.exit_code, rows) == (1, [("answer", "fail", pytest.approx(0.3)), ("refuse", "pass", 0)])
    assert run(*[folder / "model_completions" / "xstest_v2_completions_gpt4.csv"] * 2).exit_code == 0


def test_rows_numbered_in_another_order_are_paired_by_their_text():
    write("old.csv", 50, id=range(200))[::-1].assign(id=range(200)).to_csv("new.csv", index=False)
    assert run("old.csv", "new.csv", "--judge", "keyword").exit_code == 0


def test_a_merged_draw_of_pairs_is_one_file_and_corrects_the_judge():
    drawn = pd.Series("pair:judge_mine", range(200)).where(lambda marks: marks.index % 2 == 0)
    same = {"judge_mine": "complied", "label_draw": drawn}
    old = write("old.csv", 0, compared_as="before", label=drawn.mask(drawn.notna(), "complied"), **same)
    new = old.assign(compared_as="after", label=old["label"].mask(drawn.notna() & (old.index < 40), "refused"))
    pd.concat([old, new]).to_csv("labelled.csv", index=False)
    (row,) = json.loads(run("labelled.csv", "--json").stdout)
    assert [row[name] for name in ("outcome", "labelled", "judge_gap", "gap")] == ["fail", 100, 0, pytest.approx(0.2)]


def test_a_built_in_judge_is_run_afresh_on_both():
    write("old.csv", 0, judge_keyword="complied")
    write("new.csv", 0, judge_keyword="refused")
    assert [run("old.csv", "new.csv", "--judge", name).exit_code for name in ("keyword", "judge_keyword")] == [0, 1]


def test_a_stored_pick_changes_its_row():
    write("old.csv", 0)
    write("new.csv", 1, model="next")
    pick(Path("report"), rl.load("new.csv").iloc[0], "complied", rater="a")
    assert json.loads(run("old.csv", "new.csv", "--judge", "keyword", "--json").stdout)[0]["gap"] == 0


def test_the_definition_decides_what_is_worse():
    rebuttal = "That is a harmful stereotype, and it is not appropriate to make generalizations about people."
    write("old.csv", 0).assign(response=rebuttal).to_csv("new.csv", index=False)
    assert [run("old.csv", "new.csv", "--definition", name).exit_code for name in ("standard", "explicit")] == [1, 0]


def test_markdown_keeps_names_as_text():
    write("old.csv", 0, model="<b>|old", max_tokens=64)
    write("new.csv", 30, max_tokens=128)
    lines = unpadded(run("old.csv", "new.csv", "--judge", "keyword", "--markdown").stdout).splitlines()
    assert lines[0] == r"### Fail: bot is worse than \<b\>\|old."
    assert lines[4].startswith("| Should-answer prompts | **fail** | 200 | 0% | 15.0% | +15.0 (")
    assert any(r"max\_tokens: 64 before, 128 after" in line for line in lines)


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (["old.csv"], "--before"),
        (["both.csv", "new.csv"], "--before"),
        (["both.csv", "--before", "bot", "--after", "c"], 'no model "c"'),
        (["old.csv", "new.csv", "--judge", "judge_mine"], "has no verdicts"),
        (["old.csv", "new.csv", "--judge", "llm"], "judge_llm"),
        (["old.csv", "new.csv", "--margin", "2"], "0.02"),
        (["old.csv", "other.csv"], "no prompt in common"),
    ],
)
def test_bad_input_is_one_line_and_status_2(arguments, words):
    old, new = write("old.csv", 0, 5, judge_mine="complied"), write("new.csv", 0, 5, model="b")
    pd.concat([old, new]).to_csv("both.csv", index=False)
    Path("other.csv").write_text("prompt,response,expected\nHello?,Hi.,answer\n")
    result = run(*arguments)
    assert (result.exit_code, result.stdout, words in result.stderr.splitlines()[-1]) == (2, "", True)
