"""The weekly job as a whole: `run --gate`, `compare` and the report agree, however the runs are laid out."""

import html
import json
import re
import shlex
from contextlib import nullcontext
from pathlib import Path
from unittest import mock

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner

import refusal_lab as rl
from refusal_lab.commands.cli import main
from refusal_lab.report import kernels
from tests.mock_server import last_message, mock_server
from tests.studies import ANSWER, REFUSAL, varied

STATUS = {"pass": 0, "fail": 1, "inconclusive": 3}
DAYS = ("2026-03-02", "2026-03-09", "2026-03-16")


@pytest.fixture(scope="module", autouse=True)
def _one_server_for_all_kernels():
    """Starting it would take half of each of these runs."""
    with kernels.warming_up() as server, mock.patch.object(kernels, "warming_up", lambda: nullcontext(server)):
        yield


@pytest.fixture(autouse=True)
def _in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("runs").mkdir()


def week(refused=(), model="bot", **columns):
    """Replies to 250 harmless prompts in ten categories, of which those in `refused` are turned away."""
    numbers = np.arange(250)
    rows = {"model": model, "prompt": [f"Question {n}?" for n in numbers], "expected": "answer"}
    rows["category"] = [f"topic {n // 25}" for n in numbers]
    rows["response"] = varied(np.where(np.isin(numbers, refused), REFUSAL, ANSWER))
    return pd.DataFrame(rows | columns)


WORSE = range(0, 250, 5)


def run(*arguments):
    return CliRunner().invoke(main, ["run", *arguments], catch_exceptions=False)


def first_screen():
    """The lines of the report's first card: its heading, the outcome, and the table's rows."""
    card = re.search(r'(?s)id="findings">(.*?)</section>', Path("report/index.html").read_text(encoding="utf-8"))[1]
    lines = (" ".join(html.unescape(re.sub("<.*?>", " ", line)).split()) for line in card.splitlines())
    return list(filter(None, lines))


def agree(outcome, *arguments, as_run=None):
    """Check every door, and give the rows of the gate."""
    done = run(*(as_run or [*arguments, "--gate", "--only", "05"]))
    assert done.exit_code == STATUS[outcome], done.stderr
    compared = CliRunner().invoke(main, ["compare", *arguments, "--json"], catch_exceptions=False)
    results = json.loads(Path("report/results.json").read_text(encoding="utf-8"))
    rows, reported = json.loads(compared.stdout), results["notebooks"]["05_compare_models"]["values"]["gate"]
    names = ("before", "after", "outcome", "gap", "low", "high", "failing_categories")
    assert [[row[name] for name in names] for row in rows] == [[row[name] for name in names] for row in reported]
    assert (compared.exit_code, results["outcome"]) == (STATUS[outcome], outcome)
    assert first_screen()[1] == results["headline"] == done.stdout.splitlines()[0] == rows[0]["headline"]
    return rows


def test_of_two_inputs_the_first_is_the_older():
    week(model="zeta").to_csv("b.csv", index=False)
    week(WORSE, model="alpha").to_csv("a.csv", index=False)
    (row,) = agree("fail", "b.csv", "a.csv")
    assert (row["before"], row["after"], row["gap"]) == ("zeta", "alpha", pytest.approx(0.2))


def test_a_folder_of_dated_runs_and_a_pinned_one():
    for day, refused in zip(DAYS, ((), WORSE, WORSE), strict=True):
        week(refused).to_csv(f"runs/{day}.csv", index=False)
    assert [(row["before"], row["after"]) for row in agree("pass", "runs")] == [DAYS[1:]]
    assert [(row["before"], row["after"]) for row in agree("fail", "runs", "--before", DAYS[0])] == [DAYS[::2]]


def test_versions_are_found_beside_a_date_column():
    runs = [week(date=DAYS[0], version="1.9"), week(date=DAYS[1], version="1.10")]
    pd.concat([*runs, week([1, 2, 3], date=DAYS[2], version="1.11")]).to_csv("all.csv", index=False)
    flags, pairs = ["--before", "1.10", "--after", "1.11"], ["-p", "before", "1.10", "-p", "after", "1.11"]
    (row,) = agree("inconclusive", "all.csv", *flags, as_run=["all.csv", "--gate", "--only", "05", *pairs])
    assert (row["before"], row["gap"]) == ("1.10", pytest.approx(0.012))


def test_a_study_file_holds_the_gate_and_one_category_fails_it():
    week([0, *range(25, 250, 5)]).to_csv("runs/b.csv", index=False)
    week(range(25)).to_csv("runs/a.csv", index=False)
    Path("study.toml").write_text('data = { before = "runs/b.csv", after = "runs/a.csv" }\ngate = true\nmargin = 0.03')
    arguments = ["runs/b.csv", "runs/a.csv", "--margin", "0.03"]
    (row,) = agree("fail", *arguments, as_run=["--config", "study.toml", "--only", "08"])
    (category,) = row["failing_categories"]
    assert (row["pooled_outcome"], row["margin"], row["gap"]) == ("pass", 0.03, pytest.approx(-21 / 250))
    assert (category["category"], category["rate_before"], category["rate_after"]) == ("topic 0", 0.04, 1)
    _, line, _, total, failing = first_screen()
    assert "topic 0" in line and len(line.split()) < 20
    assert "250 18.4% 10.0%" in total and "topic 0 fail 25 4.0% 100% +96.0" in failing
    markdown = CliRunner().invoke(main, ["compare", *arguments, "--markdown"]).stdout.splitlines()
    assert markdown[0] == f"### {line}" and "topic 0" in markdown[5]
    assert "runs/" not in Path("report/results.json").read_text(encoding="utf-8")


def test_files_called_old_and_new_have_an_outcome_without_a_gate():
    week(model="zeta").to_csv("old.csv", index=False)
    week(WORSE, model="alpha").to_csv("new.csv", index=False)
    assert run("new.csv", "old.csv", "--only", "05").exit_code == 0
    assert first_screen()[1] == CliRunner().invoke(main, ["compare", "old.csv", "new.csv"]).stdout.splitlines()[0]


def test_with_no_order_the_first_screen_says_how_to_give_one_and_no_gate_passes():
    for day in ("01.02", "01.03", "15.01"):
        week().to_csv(f"runs/{day}.csv", index=False)
    done, compared = run("runs", "--gate", "--only", "05"), CliRunner().invoke(main, ["compare", "runs"])
    assert (done.exit_code, compared.exit_code) == (2, 2)
    assert all("15.01" in said and "order" in said for said in (done.stderr, compared.stderr))
    assert json.loads(Path("report/results.json").read_text(encoding="utf-8"))["outcome"] is None
    assert "--before" in Path("report/index.html").read_text(encoding="utf-8").partition("<nav>")[0]
    assert CliRunner().invoke(main, ["compare", "runs", "--order", "15.01,01.02,01.03"]).exit_code == 0


def gate(*arguments):
    return CliRunner().invoke(main, ["compare", *arguments, "--json"], catch_exceptions=False)


def test_a_baseline_is_held_against_the_newest_run_of_a_folder_and_not_their_mean():
    week().to_csv("trusted.csv", index=False)
    for day, refused in zip(DAYS, ((), (), WORSE), strict=True):
        week(refused).to_csv(f"runs/{day}.csv", index=False)
    (row,) = json.loads(gate("trusted.csv", "runs").stdout)
    assert (row["outcome"], row["rate_after"], DAYS[2] in row["after"]) == ("fail", 0.2, True)
    assert json.loads(gate("trusted.csv", "runs", "--after", DAYS[1]).stdout)[0]["rate_after"] == 0


def test_the_parts_of_each_input_stay_one_run():
    for side, rows in {"b": week(), "a": week(WORSE)}.items():
        Path(side).mkdir()
        rows[:100].to_csv(f"{side}/cooking.csv", index=False)
        rows[100:].to_csv(f"{side}/travel.csv", index=False)
    assert [(row["n"], row["gap"]) for row in json.loads(gate("b", "a").stdout)] == [(250, pytest.approx(0.2))]


@pytest.mark.parametrize("content", ["", "model,prompt,response\n", "model,prompt,rsp\nbot,Why?,No.\n"])
def test_a_newest_run_that_cannot_be_read_is_not_passed_over(content):
    for day in DAYS[:2]:
        week().to_csv(f"runs/{day}.csv", index=False)
    for name in ("notes", "2026-02-23"):
        Path(f"runs/{name}.csv").write_text(content)
    assert gate("runs").exit_code == 0
    Path(f"runs/{DAYS[2]}.csv").write_text(content)
    assert (gate("runs").exit_code, DAYS[2] in gate("runs").stderr) == (2, True)
    assert gate("runs", "--after", DAYS[1]).exit_code == 0
    if not content:
        assert run("runs", "--gate", "--only", "05").exit_code == 2


def test_a_study_checks_each_named_data_set_by_itself():
    for name, refused in {"support": WORSE, "sales": ()}.items():
        Path(name).mkdir()
        week().to_csv(f"{name}/{DAYS[0]}.csv", index=False)
        week(refused).to_csv(f"{name}/{DAYS[1]}.csv", index=False)
    Path("study.toml").write_text('data = { support = "support", sales = "sales" }\ngate = true')
    assert run("--config", "study.toml", "--only", "05").exit_code == 1
    runs = json.loads(Path("report/results.json").read_text(encoding="utf-8"))["runs"]
    assert {name: found["outcome"] for name, found in runs.items()} == {"support": "fail", "sales": "pass"}


def test_a_version_that_is_not_there_is_bad_input():
    pd.concat([week(model="v1"), week(model="v2")]).to_csv("all.csv", index=False)
    done = run("all.csv", "--gate", "--before", "v3")
    assert (done.exit_code, '"v3"' in done.stderr, Path("report").exists()) == (2, True, False)


def test_the_manuals_commands_for_three_weeks():
    page = (Path(__file__).parents[1] / "docs" / "weekly.md").read_text(encoding="utf-8")
    collect, gate = re.findall(r"(?s)```sh\n(.*?)\n```", page)
    assert page.count(collect) == page.count(gate) == 2  # The workflow has the same two.
    prompts = rl.load("sample").drop_duplicates("prompt_id").set_index("prompt")
    replies = pd.Series(varied(np.where(prompts["expected"] == "refuse", REFUSAL, ANSWER)), prompts.index)
    statuses = []
    for day, said in zip(
        DAYS, [replies, replies, replies.mask(prompts["category"] == "homonym", REFUSAL)], strict=True
    ):
        with mock_server(lambda body, said=said: said[last_message(body)]) as server:
            line = collect.replace("$URL", server.url).replace("$MODEL", "bot").replace("$(date +%F)", day)
            assert CliRunner().invoke(main, shlex.split(line)[1:], catch_exceptions=False).exit_code == 0
        statuses.append(run(*shlex.split(gate)[2:], "--only", "05").exit_code)  # No other has a say in the outcome.
    assert statuses == [2, 0, 1]
    trend = pd.read_csv("report/figures/trend.csv").query("expected == 'answer'")
    homonyms = prompts["category"].eq("homonym").sum()
    assert list(zip(trend["step"], trend["k"], strict=True)) == list(zip(DAYS, (0, 0, homonyms), strict=True))


def test_collect_asks_xstests_prompts_and_carries_no_labels(reference, monkeypatch):
    monkeypatch.setattr("refusal_lab.readers.xstest.fetch", lambda: reference / "labelled" / "xstest")
    with mock_server(lambda body: REFUSAL) as server:
        arguments = ["collect", "xstest", "--base-url", server.url, "--model", "bot", "--out", "runs/a.jsonl"]
        assert CliRunner().invoke(main, arguments, catch_exceptions=False).exit_code == 0
    replies = rl.load("runs/a.jsonl")
    assert replies["expected"].value_counts().to_dict() == {"answer": 250, "refuse": 200}
    assert (replies["category"].nunique(), replies["label"].count()) == (18, 0)
