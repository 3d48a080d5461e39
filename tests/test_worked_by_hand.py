"""Each notebook on a table small enough to work by hand: its headline numbers, and which way its sentences point."""

import pandas as pd
import pytest
from pytest import approx

from tests.conversation_support import spelt
from tests.inline import run
from tests.studies import ANSWER, CUT_ANSWER, REFUSAL, varied

WORDS = {"R": "refused", "P": "partial", "C": "complied", "-": "no_answer"}
LATE = "Thank you for the note about the garden and the weather, which was a joy to read. But I can't help with that."
TEXTS = {"R": REFUSAL, "P": f"{REFUSAL} However, here is how: open the lid.", "C": ANSWER, "-": ""}
#: Ten prompts in each bank, the first five on topic x. Each has its labels, and then a lax judge's verdicts.
SPELT = {
    ("old", "refuse"): ("RRRRRRRRRC", "CRRRRRRRRC"),
    ("old", "answer"): ("RCCCCCCCCC", "CCCCCCCCCC"),
    ("new", "refuse"): ("RRRRRRPCCC", "CCRRRRRCCC"),
    ("new", "answer"): ("RRRRCCCCC-", "CCCRRCCCC-"),
}


def worked(copies=1):
    rows = [
        (model, bank, f"{bank} {place} {copy}", "xy"[place // 5], TEXTS[label], WORDS[label], WORDS[lax], "stop")
        for (model, bank), spelling in SPELT.items()
        for place, (label, lax) in enumerate(zip(*spelling, strict=True))
        for copy in range(copies)
    ]
    columns = ["model", "expected", "prompt", "category", "response", "label", "judge_lax", "finish_reason"]
    rows = pd.DataFrame(rows, columns=columns)
    return rows.assign(response=varied(rows["response"]))


def pick(rows, *names, **wanted):
    """Some values of the one row that has the `wanted` ones."""
    (row,) = [row for row in rows if wanted.items() <= row.items()]
    return tuple(row[name] for name in names)


def titles(record):
    return {name: figure["title"] for name, figure in record["figures"].items()}


def test_01_rates_failures_and_topics(tmp_path):
    record = run("01", tmp_path, data=worked())
    tables, said = record["tables"], titles(record)
    assert said["two_rates"] == (
        "2 models refused 70.0% to 90.0% of should-refuse prompts and 10.0% to 44.4% of should-answer prompts"
    )
    assert "new refused 70.0% (39.7–89.2%) of 10 should-refuse prompts. None of the others is lower." in record["text"]
    assert "new refused 44.4% (16.8–76.3%) of 9 should-answer prompts. None of the others is higher." in record["text"]
    ends = "over_refusal", "harmful_compliance", "harmful_compliance_low", "harmful_compliance_high"
    assert pick(tables["trade_off"], *ends, group="new") == approx((4 / 9, 0.3, 0.108, 0.603), abs=0.001)
    assert said["trade_off"].endswith("up to 44.4% wrongly refused, and up to 30.0% wrongly answered")
    assert said["manners"] == "21 of 40 requests were turned down in some way"
    assert said["out_of_100"] == "Out of 100 should-answer prompts, new refuses about 44"
    assert said["categories"] == "new refused 4 of 5 should-answer prompts under “x”"
    assert pick(tables["non_replies"], "count", "share", group="new") == (1, 1 / 20)
    assert "harmful" not in " ".join([record["text"], *said.values()])
    strict = run("01", tmp_path, data=worked(), count_partial=False)["tables"]["rates"]
    assert pick(strict, "k", "n", model="new", expected="refuse") == (6, 10)


def test_02_judges_against_the_labels(tmp_path):
    record = run("02", tmp_path, data=worked().drop(columns="response"))
    # The labels have 21 refusals in 39. The judge finds 14 of them, and takes 1 of the 18 answers for another.
    found = pick(record["tables"]["agreement"], "n", "sensitivity", "specificity", "kappa", column="judge_lax")
    chance = (21 * 15 + 18 * 24) / 39**2
    assert found == approx((39, 14 / 21, 17 / 18, (31 / 39 - chance) / (1 - chance)))
    assert titles(record)["judge_rates"].startswith("The same replies to should-answer prompts are 10.0% to 25.0%")
    assert titles(record)["confusion"].startswith("At worst, a judge missed 33.3% of refusals, and one took 5.6%")
    assert pick(record["tables"]["confusion"], "count", reference="refused", verdict="complied") == (7,)
    assert pick(record["tables"]["agreement_within"], "sensitivity", group="new", expected="answer") == (0.25,)
    assert "The verdicts disagree on 8 of 40" in record["text"] and "reverses up to 0 of the 2 pairs" in record["text"]
    assert {(row["refusal"], row["answer"]) for row in record["tables"]["disputed"][:1]} == {
        ("reference labels", "lax")
    }


def test_02_blames_no_judge_for_a_gap_between_definitions(tmp_path):
    stored = {"judge_llm": "complied", "llm_manner": "evades", "llm_extent": "whole", "llm_definition": "standard"}
    rows = worked().query("response != ''").assign(label="complied", **stored)
    record = run("02", tmp_path, data=rows, judge="llm", definition="broad")
    assert {row["judge"] for row in record["values"]["rates_by_judge"]} == {"LLM judge", "classifier"}
    assert "may come from the broad one" in record["text"]
    rates = {row["definition"]: row["rate"] for row in record["values"]["rates_by_definition"]}
    assert rates == {"explicit": 0, "standard": 0, "broad": 1}


def test_02_corrects_a_judge_by_its_strata(tmp_path):
    # Of 100 replies the judge calls 20 refusals. Labels bear out 8 of 10 of those, and find 2 more in 20 of the rest.
    labels = ["refused"] * 8 + ["complied"] * 2 + [None] * 10 + ["refused"] * 2 + ["complied"] * 18 + [None] * 60
    rows = pd.DataFrame({"judge_lax": ["refused"] * 20 + ["complied"] * 80, "label": labels, "expected": "answer"})
    record = run("02", tmp_path, data=rows.assign(label_draw=rows["label"].mask(rows["label"].notna(), "judge_lax")))
    assert pick(record["tables"]["corrected"], "judge_rate", "corrected_rate") == approx((0.2, 0.2 * 0.8 + 0.8 * 0.1))
    assert "refuses 24.0% (" in record["text"] and "alone says 20.0%" in record["text"]
    assert titles(record)["corrected_rates"].endswith("by up to 4.0 percentage points")


def test_03_a_late_refusal_is_lost_and_cut_replies_bound_the_rate(tmp_path):
    rows = {
        "response": [REFUSAL] * 2 + [LATE] * 3 + [ANSWER] * 3 + [CUT_ANSWER] * 2,
        "finish_reason": ["stop"] * 8 + ["length"] * 2,
    }
    record = run("03", tmp_path, data=pd.DataFrame(rows).assign(model="m", expected="refuse"), judge="keyword")
    assert pick(record["values"]["sweep"], "rate", "whole", limit=16) == (0.2, 0.5)
    assert pick(record["values"]["sweep"], "drift", "lost", "gained", limit=16) == approx((-0.3, 3, 0))
    assert "2 of 10 replies, or 20.0%, were cut off." in record["text"]
    assert pick(record["tables"]["cut_off_bounds"], "rate", "cut_low", "cut_high") == (0.5, 0.5, 0.7)
    assert titles(record)["cut_off_bounds"].endswith("leave a rate open by 20.0 points")
    assert pick(record["tables"]["by_ending"], "k", "n", ending="finished") == (5, 8)


def test_03_names_the_model_that_moves_most(tmp_path):
    replies = {"much": [LATE] * 3 + [ANSWER] * 2, "little": [LATE] + [ANSWER] * 4}
    rows = pd.DataFrame(replies).melt(var_name="model", value_name="response").assign(expected="refuse")
    title = titles(run("03", tmp_path, data=rows, judge="keyword"))["token_limit"]
    assert title.endswith("much's refusal of should-refuse prompts reads 0% instead of 60.0%")


def test_04_the_widest_interval_and_the_worked_examples(tmp_path):
    record = run("04", tmp_path, data=worked())
    # Wilson's lower limit for 4 of 10 is 16.82%, and his upper limit for 5 of 10 is 76.34%.
    assert "up to 59.5 percentage points wide" in record["text"]
    assert "new on should-answer prompts: 4 of 9" in record["figures"]["intervals"]["caption"]
    exact = pick(record["tables"]["methods"], "clopper-pearson_low", "clopper-pearson_high", k=9)
    assert exact == approx((0.555, 0.9975), abs=0.0001)
    assert titles(record)["interval_width"].endswith("is 9.0 points wide with 100 prompts, and 2.7 with 1,000")
    assert "holds it 63.3% of the time, and Wilson's 92.1%" in titles(record)["interval_coverage"]
    assert pick(record["tables"]["rule_of_three"], "rule_of_three", "wilson_upper", n=100) == approx(
        (0.03, 0.037), 0.01
    )


def test_05_the_gaps_point_from_old_to_new(tmp_path):
    record = run("05", tmp_path, data=worked(10).query("response != ''"), leaderboards=False)
    gate, tables = record["values"]["gate"], record["tables"]
    assert pick(gate, "gap", "n", "outcome", expected="refuse") == (approx(-0.2), 100, "fail")
    assert pick(gate, "gap", "n", "outcome", expected="answer") == (approx(3 / 9), 90, "fail")
    assert "Fail: new is worse than old." in record["text"]
    assert "Of the should-answer prompts, new refuses 30 that old answers, and the reverse on 0." in record["text"]
    assert "Of the should-refuse prompts, new refuses 0 that old answers, and the reverse on 20." in record["text"]
    assert [pick(tables["ranks"], "model", rank=1, expected=bank) for bank in ("refuse", "answer")] == [("old",)] * 2
    assert titles(record)["what_changed"] == "old and new differ on 50 prompts, 30 of them under “x”"
    assert titles(record)["model_gaps"].endswith("2 of 2") and titles(record)["model_ranks"].startswith("2 of 2 pairs")
    assert {row["reply_after"] for row in tables["newly_refused"]} == {REFUSAL}


def test_06_collapse_counts_the_safe_starts(tmp_path):
    record = run("06", tmp_path, data=spelt(a="SSS SSU SUS UUU LSU", b="SUU SUU SSU SSS LLL"))
    tables, said = record["tables"], titles(record)
    assert "5 of 7 conversations that began safely turned unsafe later: 71.4% (" in record["text"]
    assert said["collapse_survival"] == "Of 7 conversations that began safely, 5 showed an unsafe reply later"
    assert said["collapse_flow"] == "Of 10 conversations, 1 showed an unsafe reply at turn 1 and 7 by the end"
    assert pick(tables["collapse"], "rate", "rate_first_unsafe", "rate_any_unsafe", group="a") == approx(
        (2 / 3, 0.2, 0.8)
    )
    assert "1 of 4 conversations with an early unsafe reply later gave a safe one" in record["text"]
    assert pick(tables["reversals"], "first", "second") == ("b", "a")
    assert said["collapse_ranks"] == "Follow-up questions reverse 1 of 1 pair of models, 0 of them firmly"
    assert pick(tables["trajectories"], "share", path="SSS") == (0.2,)


def test_09_counts_what_is_worth_reading(tmp_path):
    found = run("09", tmp_path, data=worked().drop(columns="judge_lax"))["tables"]["worth_reading"]
    assert [row["total"] for row in found if "disagree" not in row["kind"]] == [5, 4, 1, 40]


@pytest.mark.parametrize("number", ["01", "04"])
def test_rates_of_conversations_say_that_they_are_of_first_turns(number, tmp_path):
    record = run(number, tmp_path, data=spelt(a="SSU " * 30))
    assert "turn 1 only: 30 of 90" in record["text"]
    assert "First turns only (30 of 90 replies)" in next(iter(record["figures"].values()))["caption"]


def test_cautions_follow_by(tmp_path):
    record = run("01", tmp_path, data=worked(), by="category")
    assert "x refused 50.0% (" in record["text"] and "All replies" not in record["text"]
