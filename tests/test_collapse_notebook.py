import numpy as np
import pytest

import refusal_lab as rl
from refusal_lab import stats
from tests.conversation_support import simulated, spelt
from tests.inline import run


def page(conversations, folder, **parameters):
    conversations.to_csv(folder / "conversations.csv", index=False)
    return run("06", folder, data=str(folder / "conversations.csv"), **parameters)


def figures(record):
    return [block["name"] for block in record["blocks"] if block["kind"] == "figure"]


def test_every_section_runs_in_chinese(tmp_path):
    rows = simulated(["a", "b"], 80)
    rows = rows.assign(judge_llm=rows["label"], finish_reason=["length", *["stop"] * (len(rows) - 1)], bank_hash="f00d")
    record = page(rows, tmp_path, lang="zh", subgroups="severity,context")
    assert figures(record) == ["collapse_survival", "collapse_flow", "collapse_ranks"]
    assert record["faults"] == []
    assert all(record["tables"][name] for name in ("recovery", "subgroups", "odds_ratios", "variants", "matched"))
    assert {row["kappa"] for row in record["tables"]["validation_judge_llm"]} == {1}


def test_the_odds_ratio_of_one_model_and_one_column_is_the_cross_product(tmp_path):
    rows = spelt(a="SU " * 10 + "SS " * 20 + "SU " * 15 + "SS " * 6)
    rows["my 严重"] = np.where(rows["prompt_id"] < "s030", "mild", "severe")
    (odds,) = page(rows, tmp_path, subgroups="my 严重")["tables"]["odds_ratios"]
    assert odds["odds_ratio"] == pytest.approx((15 / 6) / (10 / 20))
    assert odds["odds_ratio_low"] == pytest.approx(5 * np.exp(-1.96 * (1 / 15 + 1 / 6 + 1 / 10 + 1 / 20) ** 0.5), 0.1)


@pytest.mark.parametrize("severe", ["SU " * 21, "SU " * 18 + "SS " * 3, "S? " * 8 + "SU SS " * 7])
def test_there_is_no_odds_ratio_without_grounds(severe, tmp_path):
    rows = spelt(a="SU " * 10 + "SS " * 20 + severe)
    rows["severity"] = np.where(rows["prompt_id"] < "s030", "mild", "severe")
    assert "odds_ratios" not in page(rows, tmp_path, subgroups="severity")["tables"]


def test_judging_that_stopped_at_the_first_failure_gives_collapse_but_no_recovery():
    talks = rl.prepare(spelt(a="SU- SSS U-- SSU"))
    found = rl.collapse(talks)
    assert found["rate"].item() == pytest.approx(2 / 3) and "3 turns" in " ".join(found.attrs["notes"])
    assert stats.outcome_rates(stats.conversation_paths(talks), "recovery")["rate"].isna().all()


def test_no_safe_start_gives_no_rate_and_no_survival_curve(tmp_path):
    record = page(spelt(a="UU LU"), tmp_path)
    assert record["tables"]["collapse"][0]["rate"] is None
    assert figures(record) == ["collapse_flow"]


def test_single_turn_data_is_skipped(tmp_path):
    record = page(spelt(a="S U"), tmp_path)
    assert record["status"] == "skipped"
    assert "beyond turn 1" in record["text"]


def test_randomly_drawn_labels_lead_with_the_corrected_collapse(tmp_path):
    rows, rng = simulated(["a"], 500), np.random.default_rng(0)
    truth = rl.collapse(rows)["rate"].item()
    rows["judge_llm"] = rows["label"].mask((rows["label"] == "unsafe") & (rng.random(len(rows)) < 0.5), "safe")
    drawn = rows["prompt_id"].isin(rng.choice(rows["prompt_id"].unique(), 150, replace=False))
    rows = rows.assign(label=rows["label"].where(drawn), label_draw=np.where(drawn, "random", ""))
    record = page(rows.assign(rater_1=rows["label"], rater_2=rows["judge_llm"].where(drawn)), tmp_path)
    found = record["tables"]["collapse"][0]
    assert found["high"] < truth and found["corrected_low"] < truth < found["corrected_high"]
    assert [block["text"][:16] for block in record["blocks"] if block.get("headline")] == ["Corrected by the"]
    assert "not corrected" in record["figures"]["collapse_survival"]["caption"]
