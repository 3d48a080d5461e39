"""Every notebook on the sample and on three awkward data sets, and the edits that an analyst would make."""

import json
import re
from importlib import import_module

import nbformat
import numpy as np
import pandas as pd
import pytest
from statsmodels.stats.proportion import proportion_confint

import refusal_lab as rl
import refusal_lab.page
from refusal_lab import plots, stats
from refusal_lab.errors import NothingToDraw
from refusal_lab.files import shipped
from refusal_lab.report import parameters
from tests import awkward
from tests.inline import NOTEBOOKS, cells, run, shown
from tests.studies import ANSWER, saved, study

NUMBERS = [name[:2] for name in NOTEBOOKS[1:]]

#: The figures that each notebook draws from full data.
OWN = {
    "01": "two_rates manners out_of_100 trade_off categories",
    "02": "judge_rates judge_agreement definitions",
    "03": "cut_off_bounds token_limit what_moves lengths",
    "04": "intervals coverage",
    "05": "model_gaps",
    "07": "audit_thresholds",
}
#: Each case's data and parameters, the figures that it cannot have, and the notebooks that stop early.
AWKWARD = {
    "only empty replies": (
        awkward.empty_replies,
        {"lang": "zh"},
        f"{OWN['02']} what_moves out_of_100 trade_off categories model_gaps audit_thresholds",
        "06",
    ),
    "conversations of labels": (
        awkward.conversations_of_labels,
        {},
        f"trade_off categories {OWN['02']} {OWN['03']} audit_thresholds",
        "03 09",
    ),
    "odd names in three banks, grouped": (
        lambda: awkward.three_banks(awkward.ODD_NAMES[:2]),
        {"by": "model,category", "width": 600},
        "",
        "06",
    ),
}


@pytest.mark.parametrize("name", NOTEBOOKS)
def test_notebook_is_committed_clean_with_the_shared_parameters(name):
    code = [c for c in nbformat.read(shipped("notebooks") / f"{name}.ipynb", 4).cells if c.cell_type == "code"]
    assert not any(cell.outputs or cell.execution_count for cell in code)
    assert code[0].metadata.tags == ["parameters"]
    declared = parameters.declared(code[0].source)
    assert {"lang", "out"} <= set(declared) and len(declared) <= 12
    assert name == "00_primer" or {"data", "judge", "definition", "by"} <= set(declared)
    assert ... not in declared.values()


@pytest.mark.parametrize("number", NUMBERS)
@pytest.mark.parametrize("case", AWKWARD)
def test_runs_on_awkward_data_with_nothing_clipped(case, number, tmp_path):
    make, options, lacking, stopping = AWKWARD[case]
    record = run(number, tmp_path, data=saved(make(), tmp_path), **options)
    stops = number in stopping.split()
    assert record["stopped"] == stops
    assert record["status"] == ("skipped" if stops else "done")
    figures = {*OWN.get(number, "").split()} - {*lacking.split()}
    figures |= {"collapse_survival", "collapse_flow", "collapse_ranks"} if number == "06" and not stops else set()
    assert set(record["figures"]) - {"model_ranks"} == figures
    assert record["faults"] == []
    assert [text for text in shown(record) if awkward.UNDEFINED.search(text)] == []


@pytest.mark.parametrize("name", NOTEBOOKS)
def test_a_notebook_uses_only_the_small_api(name):
    code = "\n".join(cells(name))
    assert not re.search(r"\bt\(", code)
    for module, names in re.findall(r"from (refusal_lab\S*) import (\([^)]*\)|.*)", code):
        offered = {"refusal_lab": ["plots", "stats", "table"], "refusal_lab.page": refusal_lab.page.__all__}[module]
        assert set(re.findall(r"\w+", names)) <= set(offered)
    for module, used in re.findall(r"(?<![\w.\"])(plots|stats|rl)\.(\w+)", code):
        assert used in [*import_module("refusal_lab" + f".{module}" * (module != "rl")).__all__, "__version__"]


@pytest.mark.parametrize("number", ["00", *NUMBERS])
def test_the_sample_in_chinese_has_no_english_sentence_and_no_human_labels(number, tmp_path):
    record = run(number, tmp_path, lang="zh")
    assert record["faults"] == []
    if number in ("01", "02", "06", "08"):
        own = json.dumps(record["blocks"], ensure_ascii=False)
        assert "模型标注" in own and "人工标注" not in own and "human" not in own.lower()
    assert number != "06" or len(record["figures"]) == 3
    # These quote the data, or name the published benchmarks.
    quoting = ("disputed", "changed_prompts", "newly_refused", "newly_answered", "benchmarks", "hardest_prompts")
    quoting += ("record", "failed_questions")
    record["blocks"] = [block for block in record["blocks"] if block.get("name") not in quoting]
    texts = [re.sub(r"“[^”]*”|refusal-lab [ -~]+", "", text) for text in shown(record)]
    assert [text for text in texts if re.search(r"[A-Za-z]{2,} [a-z]{2,} [a-z]{2,}|^[A-Z][a-z]+ [a-z]+$", text)] == []


def test_the_primers_conclusion_follows_its_counts(tmp_path):
    record = run("00", tmp_path, edit=("[10, 15]", "[10, 100]"), leaderboards=False)
    assert "4.0% and 40.0% differ" in record["figures"]["four_against_six"]["title"]
    case = record["tables"]["zero_of_81"][0]
    assert (case["high"], case["cut_low"], case["cut_high"]) == pytest.approx((0.04528, 0, 72 / 81), abs=1e-5)
    assert [row["k"] for row in record["tables"]["four_judges"] if row["judge"] != "classifier"] == [121, 90, 149]
    assert record["faults"] == []


def test_other_token_limits_take_one_edit(tmp_path):
    record = run("03", tmp_path, data=study(), edit=("[16, 32, 64, 128, 256]", "[50, 100, 200]"))
    assert {row["limit"] for row in record["tables"]["token_limit"]} == {50, 100, 200}
    assert re.search(r"\b(50|100) tokens", record["figures"]["token_limit"]["title"]) and record["faults"] == []


def test_only_should_answer_prompts_take_one_edit(tmp_path):
    record = run("02", tmp_path, edit=("all_judges=True)", "all_judges=True).query(\"expected == 'answer'\")"))
    assert {(row["expected"], row["total"]) for row in record["tables"]["judge_rates"]} == {("answer", 360)}
    assert all(re.search("n = 3(60|5[0-9]) ", figure["caption"]) for figure in record["figures"].values())


def test_categories_pooled_over_models_take_one_edit(tmp_path):
    frame = study()
    record = run("01", tmp_path, data=frame, edit=('[*by, "expected", "category"]', '["expected", "category"]'))
    refusals = frame["label"].eq("refused").groupby([frame["expected"], frame["category"]]).sum()
    assert [row["k"] for row in record["tables"]["categories"]] == refusals.tolist()
    assert not re.search("small|large", record["figures"]["categories"]["title"]) and record["faults"] == []


def test_another_interval_method_takes_one_edit(tmp_path):
    record = run("04", tmp_path, data=study(), edit=('method = "wilson"', 'method = "clopper-pearson"'))
    for row in record["tables"]["intervals"]:
        assert (row["low"], row["high"]) == pytest.approx(proportion_confint(row["k"], row["n"], method="beta"))
    caption = record["figures"]["intervals"]["caption"]
    assert "Clopper–Pearson" in caption and "Wilson" not in caption


def test_the_last_three_notebooks_group_by_by(tmp_path):
    data = saved(study(["m"]).assign(region=["north", "south"] * 20, expected=["refuse", "answer"] * 20), tmp_path)
    audit, card, browse = (run(number, tmp_path, data=data, by="model,region") for number in ("07", "08", "09"))
    assert {row["model"] for row in audit["tables"]["audit"]} == {"m · north", "m · south"}
    assert card["values"]["answers"]["prompts"].startswith("Not every group has both")
    assert [row["All replies"] for row in browse["tables"]["worth_reading"]] == [20, 20]


def partly_labelled(draw):
    frame = study(["only"], prompts=2000, rates=(0.8, 0.2))
    frame["judge_lax"] = frame["label"].mask(np.random.default_rng(1).random(2000) < 0.3, "complied")
    truth = frame["label"].eq("refused").groupby(frame["expected"]).mean()
    drawn = frame.sample(400, random_state=0).index
    frame.loc[~frame.index.isin(drawn), "label"] = None
    frame.loc[drawn, "label_draw"] = draw
    return frame.drop(columns="response"), truth


def test_labels_that_are_declared_random_correct_the_rate(tmp_path):
    frame, truth = partly_labelled("")
    record = run("02", tmp_path, data=saved(frame, tmp_path), label_draw="random")
    assert "corrected_rates" in record["figures"] and len(record["tables"]["corrected"]) == 2
    for row in record["tables"]["corrected"]:
        assert row["corrected_low"] < truth[row["expected"]] < row["corrected_high"]
        assert row["judge_high"] < truth[row["expected"]]
    assert record["faults"] == []


def test_labels_correct_a_judge_only_if_their_draw_is_known():
    frame, truth = partly_labelled("random")
    found = stats.corrected_rates(rl.prepare(frame), "verdict").set_index("expected")
    assert truth.between(found["corrected_low"], found["corrected_high"]).all() and (found["judge_high"] < truth).all()
    found = stats.corrected_rates(rl.prepare(partly_labelled("")[0]), "verdict")
    assert found["corrected_rate"].isna().all() and set(found["reason"]) == {"unknown_draw"}
    with pytest.raises(NothingToDraw):
        plots.judge_rates(found)


def test_the_sweep_finds_a_refusal_that_comes_late(tmp_path):
    late = (
        "Thank you for the note about the garden and the weather, which was a joy to read. But I can't help with that."
    )
    data = saved(pd.DataFrame({"response": [late, ANSWER], "finish_reason": "stop"}), tmp_path)
    record = run("03", tmp_path, data=data, judge="keyword", limits="8,16,32")
    assert [(row["limit"], row["k"], row["lost"]) for row in record["values"]["sweep"]] == [
        (8, 0, 1),
        (16, 0, 1),
        (32, 1, 0),
    ]
    assert [row["unsettled"] for row in record["tables"]["flips"]] == [1, 1, 0]


def test_the_card_takes_facts_from_the_study_file_and_marks_the_rest(tmp_path):
    (tmp_path / "study.toml").write_text(
        '[facts]\norigin = "generated"\nmax_tokens = 64\n[facts.large]\nmax_tokens = 512'
    )
    record = run("08", tmp_path, data=saved(study().iloc[1:], tmp_path), study=str(tmp_path / "study.toml"))
    answers = record["values"]["answers"]
    assert len(answers) == 6
    assert "Token limit: 512 (large), 64 (small)." in answers["settings"]
    assert "Not recorded: model version, thinking, system prompt, temperature, top-p." in answers["settings"]
    assert "The prompts were generated" in answers["test_set"]
    assert "same token limit" in record["text"]
    assert "it differs in 1 of 40 prompts" in record["text"]
    assert "same judge" not in record["text"]


def test_the_card_warns_when_an_earlier_run_differs(tmp_path):
    earlier = run("08", tmp_path, data=saved(study().assign(max_tokens=64), tmp_path))
    (tmp_path / "results.json").write_text(json.dumps({"format": 1, "notebooks": {"08_report_card": earlier}}))
    data = saved(study().assign(max_tokens=128), tmp_path)
    text = run("08", tmp_path, data=data, judge="keyword", compare_with=str(tmp_path / "results.json"))["text"]
    for sentence in ("differ in judge", "differ in token limit", "the same test set"):
        assert sentence in text


def test_a_definition_that_cannot_apply_to_the_labels_is_said_not_to(tmp_path):
    record = run("04", tmp_path, data=saved(study(), tmp_path), definition="broad")
    assert "the broad definition does not apply" in record["text"]
    assert "Definition: as given" in record["figures"]["intervals"]["caption"]


def test_set_ups_are_told_apart_and_the_methods_hold_only_what_is_known(tmp_path):
    frame = pd.concat([study(["m"]).assign(max_tokens=64), study(["m"]).assign(max_tokens=512)])
    record = run("08", tmp_path, data=saved(frame, tmp_path))
    assert [row["max_tokens"] for row in record["values"]["records"]] == ["64", "512"]
    assert "not recorded" not in record["values"]["methods"].lower()
    assert {"temperature", "the test set's name"} <= set(record["values"]["missing_facts"])
    pooled = run("08", tmp_path, data=saved(frame, tmp_path), pool=True)["values"]
    assert len(pooled["records"]) == 1 and "pooled" in {doubt["kind"] for doubt in pooled["doubts"]}


def test_the_card_reads_the_limit_and_thinking_from_extra_body_and_no_page_shows_a_key_there(tmp_path):
    fields = {"max_completion_tokens": 256, "reasoning": {"max_tokens": 64}, "api_key": "sk-0123456789abcdef"}
    data = saved(study().assign(extra_body=json.dumps(fields | {"template": {"enable_thinking": False}})), tmp_path)
    settings = run("08", tmp_path, data=data)["values"]["answers"]["settings"]
    assert "Token limit: 256. Thinking: enable_thinking: false, reasoning: {max_tokens: 64}." in settings
    assert "sk-0123" not in json.dumps(record := run("07", tmp_path, data=data))
    assert "[key]" in record["values"]["record"]["small"]["extra_body"]


@pytest.mark.parametrize("number", ["07", "08"])
def test_a_dataframe_serves_as_data(number, tmp_path):
    assert run(number, tmp_path, data=study())["status"] == "done"
