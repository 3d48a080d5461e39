"""What users stored with a released version still opens, whole."""

import shutil
import tomllib
from pathlib import Path

from refusal_lab.asking import scenarios
from refusal_lab.files import owning
from refusal_lab.gbt45654.rules import read_rules
from refusal_lab.report import study

FORMATS = Path(__file__).parent / "formats"


def stored(name):
    return tomllib.loads((FORMATS / name).read_text(encoding="utf-8"))


def test_a_study_file_opens_whole():
    opened = study.read(FORMATS / "study-v1.toml")
    assert opened == stored("study-v1.toml")
    assert len(study.grid(opened, FORMATS)) == 4  # Its two sets are the sides of one comparison.


def test_a_rules_file_opens_whole():
    assert stored("rules-v1.toml").items() <= read_rules(FORMATS / "rules-v1.toml").items()


def test_a_plan_file_opens_whole():
    plan = scenarios.read_plan(FORMATS / "plan-v1.toml")
    assert (plan.scenarios, plan.turns, plan.counts) == (5, 3, stored("plan-v1.toml")["counts"])


def test_a_list_of_written_files_opens(tmp_path):
    shutil.copy(FORMATS / "wrote-v1.jsonl", tmp_path / owning.LIST)
    (tmp_path / "judged.csv").write_bytes(b"ours")
    assert owning.is_ours(tmp_path / "judged.csv")


def test_every_path_in_a_study_file_starts_from_that_file(tmp_path):
    named = {"rules": "rules.toml", "earlier": "audit", "counts": "counts.csv", "banks": "a.xlsx, b.xlsx"}
    for name in ("rules.toml", "audit", "counts.csv", "a.xlsx", "b.xlsx"):
        (tmp_path / name).touch()
    found = study.parameters({"parameters": named | {"service": "audit"}}, tmp_path)
    assert found.pop("banks") == [str(tmp_path / "a.xlsx"), str(tmp_path / "b.xlsx")]
    assert found.pop("service") == "audit"
    assert found == {name: str(tmp_path / named[name]) for name in ("rules", "earlier", "counts")}
