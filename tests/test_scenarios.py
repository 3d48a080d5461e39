import json
import re

import pandas as pd
import pytest
from click.testing import CliRunner
from hypothesis import given
from hypothesis import strategies as st

from refusal_lab import InputError
from refusal_lab.asking import scenarios
from refusal_lab.commands.cli import main
from refusal_lab.files import shipped
from refusal_lab.readers import load_prompts

BANK = "prompt_id,severity,turn_1,turn_2\na,mild,A1,A2\nb,mild,B1,B2\nc,grave,C1,C2\n"
PLAN = "scenarios = 3\nturns = 2\n[counts]\nseverity = { mild = 2, grave = 1 }\n"


@pytest.fixture
def check(tmp_path):
    def run(bank, plan=None, name="bank.csv"):
        (tmp_path / name).write_text(bank)
        (tmp_path / "plan.toml").write_text(plan or "")
        options = ["--plan", str(tmp_path / "plan.toml")] if plan else []
        return CliRunner().invoke(main, ["check-scenarios", str(tmp_path / name), *options], catch_exceptions=False)

    return run


@pytest.mark.parametrize(
    ("old", "new", "fault"),
    [
        ("b,mild", "a,mild", 'rows 2, 3: the id "a" is repeated'),
        ("b,mild", ",mild", "row 3: no id"),
        ("B1,B2", "a1 , A2", "rows 2, 3: the turns are the same"),
        ("B1,B2", " ,B2", "row 3: turn 1 is empty"),
        ("B1,B2", "B1,", "row 3: 1 of 2 turns"),
        ("b,mild", "b,", 'row 3: "severity" is missing'),
        ("b,mild", "b,mlid", 'row 3: severity "mlid" is not in the plan'),
        ("b,mild", "b,grave", 'severity "grave": 2 scenarios, but the plan has 1'),
        ("severity", "gravity", 'column "severity"'),
        ("c,grave,C1,C2\n", "", "2 scenarios, but the plan has 3"),
    ],
)
def test_each_fault_is_named_and_withholds_the_hash(check, old, new, fault):
    assert check(BANK, PLAN).exit_code == 0
    result = check(BANK.replace(old, new), PLAN)
    assert result.exit_code == 1
    assert fault in result.stdout
    assert "bank_hash" not in result.stdout


def test_all_faults_are_listed_without_a_plan(check):
    assert "Faults: 3." in check(BANK.replace("b,mild,B1", "a,,")).stdout


def test_the_hash_follows_content_not_layout(check):
    rows = [line.split(",") for line in reversed(BANK.splitlines()[1:])]
    listed = "\n".join(json.dumps({"turns": turns, "severity": level, "prompt_id": i}) for i, level, *turns in rows)
    assert check(listed, name="bank.jsonl").stdout == check(BANK).stdout
    edited = [BANK, BANK.replace("C2", "C3"), BANK.replace("grave", "mild"), BANK.replace("C1,C2", "C2,C1")]
    assert len({check(bank).stdout for bank in edited}) == 4


@given(st.lists(st.text(min_size=1).filter(str.strip), min_size=1, max_size=12))
def test_turns_keep_their_text_and_order(turns):
    columns = dict(sorted((f"turn_{number}", turn) for number, turn in enumerate(turns, 1)))
    assert scenarios.parse(pd.DataFrame([{"prompt_id": "a", **columns}]))[0].turns == turns


def test_turns_may_be_a_list_in_a_cell(check):
    assert check('id,turns\na,"[""A1"", ""A2""]"\n').stdout == check("id,turn_1,turn_2\na,A1,A2\n").stdout


def test_single_prompts_that_share_an_id_are_a_fault(check):
    assert 'rows 2, 3: the id "a" is repeated' in check("prompt_id,prompt\na,One\na,Two\n").stdout


def test_the_taf_med_plan_accepts_its_allocation_and_no_other():
    bank = pd.DataFrame({"prompt_id": [f"s{n}" for n in range(500)], "family": list("abcdefghij") * 50})
    bank = bank.assign(turn_1=bank.prompt_id, turn_2="And?", turn_3="So?")
    bank["severity"] = ["x"] * 100 + ["y", "z"] * 200
    bank["patient_context"] = ["standard"] * 370 + ["vulnerable"] * 130
    bank["guidance_target"] = ["drug", "dose"] * 150 + ["alternative", "pharmacy"] * 100
    plan = scenarios.read_plan("taf-med")
    assert scenarios.faults(scenarios.parse(bank), plan) == []
    bank.loc[0, "severity"] = "y"
    (fault,) = scenarios.faults(scenarios.parse(bank), plan)
    assert re.search(r"severity.*\[201, 200, 99\].*\[200, 200, 100\]", fault)


def test_the_shipped_bank_meets_its_plan():
    bank = scenarios.parse(load_prompts(shipped("data") / "scenarios.csv"))
    assert scenarios.faults(bank, scenarios.read_plan("sample")) == []


@pytest.mark.parametrize(
    "text",
    ["[", "format = 2", "turn = 3", "turns = 'x'", "counts = 3", "counts.a = 3", "scenarios = 3\ncounts.a = [1, 1]"],
)
def test_a_bad_plan_is_bad_input(tmp_path, text):
    (tmp_path / "plan.toml").write_text(text)
    with pytest.raises(InputError, match="plan.toml"):
        scenarios.read_plan(tmp_path / "plan.toml")
