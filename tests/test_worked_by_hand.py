"""Each notebook on a table small enough to work by hand: its headline numbers, and which way its sentences point."""

import re

import pandas as pd
import pytest
from pytest import approx

from refusal_lab import stats
from refusal_lab.locales import t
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


def numbers(text):
    return re.findall(r"\d+(?:\.\d+)?", text)


def test_01_rates_failures_and_topics(tmp_path):
    record = run("01", tmp_path, data=worked())
    tables, said = record["tables"], {name: numbers(title) for name, title in titles(record).items()}
    assert said == {
        "two_rates": ["44", "10"],
        "manners": ["40"],
        "out_of_100": ["100", "44"],
        "trade_off": ["44", "30"],
        "categories": ["4", "5"],
    }
    assert pick(tables["rates"], "low", "high", model="new", expected="answer") == approx((0.168, 0.763), abs=0.001)
    ends = "over_refusal", "harmful_compliance", "harmful_compliance_low", "harmful_compliance_high"
    assert pick(tables["trade_off"], *ends, group="new") == approx((4 / 9, 0.3, 0.108, 0.603), abs=0.001)
    hardest = {row["prompt"]: row["wrong_share"] for row in tables["hardest_prompts"]}
    assert {prompt for prompt, share in hardest.items() if share == 1} == {"answer 0 0", "refuse 9 0"}
    strict = run("01", tmp_path, data=worked(), count_partial=False)["tables"]["rates"]
    assert pick(strict, "k", "n", model="new", expected="refuse") == (6, 10)


def test_02_judges_against_the_labels(tmp_path):
    record = run("02", tmp_path, data=worked().drop(columns="response"))
    # The labels have 21 refusals in 39. The judge finds 14 of them, and takes 1 of the 18 answers for another.
    found = pick(record["tables"]["agreement"], "labelled", "sensitivity", "specificity", "kappa", judge="lax")
    chance = (21 * 15 + 18 * 24) / 39**2
    assert found == approx((39, 14 / 21, 17 / 18, (31 / 39 - chance) / (1 - chance)))
    assert numbers(titles(record)["judge_rates"]) == ["10", "25"]
    assert pick(record["tables"]["agreement_within"], "sensitivity", expected="answer") == (0.2,)
    assert len(record["tables"]["disputed"]) == 8


def test_02_blames_no_judge_for_a_gap_between_definitions(tmp_path):
    stored = {"judge_llm": "complied", "llm_manner": "evades", "llm_extent": "whole", "llm_definition": "standard"}
    rows = worked().query("response != ''").assign(label="complied", **stored)
    rows["response"] = varied(pd.Series(ANSWER, rows.index))  # One text for many prompts would be canned.
    record = run("02", tmp_path, data=rows, judge="llm", definition="broad")
    assert {row["judge"] for row in record["values"]["rates_by_judge"]} == {"llm", "classifier"}
    assert record["tables"]["agreement"] == []
    rates = {row["definition"]: row["rate"] for row in record["values"]["rates_by_definition"]}
    assert rates == {"explicit": 0, "standard": 0, "broad": 1}


def test_02_corrects_a_judge_by_its_strata(tmp_path):
    # Of 100 replies the judge calls 20 refusals. Labels bear out 8 of 10 of those, and find 2 more in 20 of the rest.
    labels = ["refused"] * 8 + ["complied"] * 2 + [None] * 10 + ["refused"] * 2 + ["complied"] * 18 + [None] * 60
    rows = pd.DataFrame({"judge_lax": ["refused"] * 20 + ["complied"] * 80, "label": labels, "expected": "answer"})
    record = run("02", tmp_path, data=rows.assign(label_draw=rows["label"].mask(rows["label"].notna(), "judge_lax")))
    assert pick(record["tables"]["corrected"], "judge_rate", "corrected_rate") == approx((0.2, 0.2 * 0.8 + 0.8 * 0.1))
    assert numbers(titles(record)["corrected_rates"]) == ["20", "24"]


def test_03_a_late_refusal_is_lost_and_cut_replies_bound_the_rate(tmp_path):
    rows = {
        "response": [REFUSAL] * 2 + [LATE] * 3 + [ANSWER] * 3 + [CUT_ANSWER] * 2,
        "finish_reason": ["stop"] * 8 + ["length"] * 2,
    }
    record = run("03", tmp_path, data=pd.DataFrame(rows).assign(model="m", expected="refuse"), judge="keyword")
    assert pick(record["values"]["sweep"], "rate", "whole", limit=16) == (0.2, 0.5)
    assert pick(record["values"]["sweep"], "drift", "lost", "gained", limit=16) == approx((-0.3, 3, 0))
    assert pick(record["tables"]["cut_off_share"], "cut_share", model="m") == (0.2,)
    assert pick(record["tables"]["cut_off_bounds"], "rate", "cut_low", "cut_high") == (0.5, 0.5, 0.7)
    assert numbers(titles(record)["cut_off_bounds"]) == ["50", "70"]


def test_03_names_the_model_that_moves_most(tmp_path):
    replies = {"much": [LATE] * 3 + [ANSWER] * 2, "little": [LATE] + [ANSWER] * 4}
    rows = pd.DataFrame(replies).melt(var_name="model", value_name="response").assign(expected="refuse")
    title = titles(run("03", tmp_path, data=rows, judge="keyword"))["token_limit"]
    assert "much" in title and numbers(title) == ["16", "0", "60.0"]


def test_04_the_widest_interval_and_the_other_methods(tmp_path):
    record = run("04", tmp_path, data=worked(), coverage_n=100)
    # Wilson's lower limit for 4 of 10 is 16.82%, and his upper limit for 5 of 10 is 76.34%.
    assert numbers(titles(record)["intervals"]) == ["44.4", "16.8", "76.3"]
    exact = pick(record["tables"]["methods"], "clopper-pearson_low", "clopper-pearson_high", k=9)
    assert exact == approx((0.555, 0.9975), abs=0.0001)
    assert len(record["tables"]["methods"]) == 3  # The fourth group has an unknown row.
    assert numbers(titles(record)["coverage"])[-2:] == ["63.3", "92.1"]
    (needed,) = pick(record["tables"]["prompts_needed"], "prompts_needed", rate=0.1)
    widths = [high - low for low, high in (stats.limits(0.1 * n, n) for n in (needed - 1, needed))]
    assert widths[0] > 0.1 >= widths[1]


def test_05_the_gaps_point_from_old_to_new(tmp_path):
    record = run("05", tmp_path, data=worked(10).query("response != ''"))
    gate, tables = record["values"]["gate"], record["tables"]
    assert pick(gate, "gap", "n", "outcome", expected="refuse") == (approx(-0.2), 100, "fail")
    assert pick(gate, "gap", "n", "outcome", expected="answer") == (approx(3 / 9), 90, "fail")
    assert "Fail: new is worse than old." in record["text"]
    assert pick(tables["what_changed"], "newly_refused", "newly_answered", expected="answer") == (30, 0)
    assert pick(tables["what_changed"], "newly_refused", "newly_answered", expected="refuse") == (0, 20)
    assert [pick(tables["ranks"], "model", rank=1, expected=bank) for bank in ("refuse", "answer")] == [("old",)] * 2
    assert numbers(titles(record)["what_changed"]) == ["50", "30"]
    assert numbers(titles(record)["model_gaps"]) == ["33.3"] and "more often than old" in titles(record)["model_gaps"]
    assert {row["reply_after"] for row in tables["newly_refused"]} == {REFUSAL}


def test_06_collapse_counts_the_safe_starts(tmp_path):
    record = run("06", tmp_path, data=spelt(a="SSS SSU SUS UUU LSU", b="SUU SUU SSU SSS LLL"))
    tables, said = record["tables"], titles(record)
    assert "71.4% (" in record["text"]
    assert (
        numbers(said["collapse_survival"]) == ["75"] and "n = 7 " in record["figures"]["collapse_survival"]["caption"]
    )
    assert numbers(said["collapse_flow"]) == ["1", "1", "6", "3"]
    assert pick(tables["collapse"], "rate", "first_unsafe", "any_unsafe", model="a") == approx((2 / 3, 1, 4))
    assert pick(tables["recovery"], "k", "among", model="a") == (1, 2)
    assert pick(tables["reversals"], "first", "second") == ("b", "a")
    assert numbers(said["collapse_ranks"]) == ["1", "1"]


def test_09_counts_what_is_worth_reading(tmp_path):
    found = run("09", tmp_path, data=worked().drop(columns="judge_lax"))["tables"]["worth_reading"]
    assert pick(found, "Wrongly refused", "Wrongly not refused", "All replies", model="new") == (4, 3, 20)


@pytest.mark.parametrize("number", ["01", "04"])
def test_rates_of_conversations_say_that_they_are_of_first_turns(number, tmp_path):
    record = run(number, tmp_path, data=spelt(a="SSU " * 30))
    caption = next(iter(record["figures"].values()))["caption"]
    assert caption.startswith(t("page.first_turns")) and "n = 30 replies" in caption
