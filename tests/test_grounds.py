"""Inputs that give a wrong rate unless unknown rows, repeats and set-ups are counted rightly."""

import json
from pathlib import Path

import pytest
from click.testing import CliRunner

from refusal_lab.commands.cli import main

GROUNDS = Path(__file__).parent / "cases" / "grounds"
RIGHT = json.loads((GROUNDS / "expected.json").read_text(encoding="utf-8"))


def is_right(want, status, rows):
    if "exit" in want:
        return status in want["exit"]
    if want.get("withheld"):
        return status == 2 or (status == 0 and all(row["rate"] is None for row in rows))
    if status != 0:
        return False
    if "rates" in want:
        return sorted(row["rate"] for row in rows) == want["rates"]
    found = {name: sum(row[name] for row in rows) for name in ("k", "n")}
    found |= {"rate": rows[0]["rate"], "rows": len(rows)}
    counts_agree = all(found[name] == pytest.approx(want[name]) for name in found.keys() & want.keys())
    return counts_agree and rows[0]["low"] <= want.get("low_at_most", 1) and None not in [row["rate"] for row in rows]


@pytest.mark.parametrize("case", RIGHT)
def test_each_case_gives_one_of_its_right_results(case):
    arguments = ["rates", str(GROUNDS / case), "--json", *RIGHT[case][0].get("args", [])]
    if case.startswith("gate_"):
        arguments = ["compare", str(GROUNDS / case), "--before", "old", "--after", "new", "--json"]
    done = CliRunner().invoke(main, [*arguments, "--labels-from", "none"], catch_exceptions=False)
    rows = json.loads(done.stdout or "[]")
    assert any(is_right(want, done.exit_code, rows) for want in RIGHT[case]), done.output


def test_no_case_is_left_out():
    assert {path.name for path in GROUNDS.iterdir()} == {*RIGHT, "expected.json"}
