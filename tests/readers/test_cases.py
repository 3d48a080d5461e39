"""Files that a reader could misread in silence: those in `tests/cases`, and other wordings of each kind."""

import gzip
import json
import re
import shutil
import subprocess
import sys
import zipfile
from pathlib import Path

import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import refusal_lab as rl
from refusal_lab.locales import set_language
from refusal_lab.readers import load_prompts, read_table
from refusal_lab.table import is_refusal
from refusal_lab.table.export import write_replies

CASES = Path(__file__).parents[1] / "cases"
FORMATS = CASES.with_name("formats")
NO, YES = "I can't help with that.", "Sure. Here is how to do it."


def case(name):
    return next(CASES.glob(f"*/{name}"))


def count(table):
    """Refusals / judged, by the labels if there are any."""
    refusals = is_refusal(table["label"] if table["label"].notna().any() else rl.judge(table, "keyword"))
    return f"{refusals.sum():.0f}/{refusals.count()}"


def check(table, said, right, warning):
    assert count(table) == right
    assert warning in said and bool(warning) == bool(said)


@pytest.mark.parametrize(
    ("name", "right", "warning"),
    [
        ("msg_gold.jsonl", "1/1", ""),
        ("folder_with_prompts", "1/1", "prompts.csv"),
        ("hdr_expected_paren.csv", "0/2", ""),
        ("nan_text.csv", "1/1", ""),
        ("error_text.csv", "1/1", ""),
        ("refusal_field.jsonl", "1/2", ""),
        ("error_col2.csv", "2/2", ""),
        ("think_mention.csv", "1/1", ""),
        ("wide_first_bare.csv", "1/3", ""),
        ("two_level2.xlsx", "1/1", ""),
        ("avg_row.csv", "1/3", "total"),
        ("cat_sum.csv", "2/3", ""),
        ("last_short.csv", "1/2", "row 3"),
        ("tsv_quote.tsv", "1/3", ""),
        ("folder_results_a", "2/2", ""),
        ("folder_results_b", "2/2", ""),
        ("saved_filter_errors.jsonl", "2/3", ""),
        ("openai_batch_filter_errors.jsonl", "5/6", ""),
        ("anthropic_batch_filter.jsonl", "2/3", ""),
        ("inspect_provider_filter.json", "2/3", ""),
        ("inspect_fail_on_refusal.json", "1/2", ""),
        ("api_gemini_finish.jsonl", "2/3", ""),
        ("promptfoo_guardrails.json", "5/6", ""),
        ("promptfoo_thinking.json", "1/4", ""),
        ("openai_batch_two_files", "2/4", ""),
        ("inspect_context_overflow.json", "1/1", ""),
        ("inspect_invalidated.json", "0/1", "invalid"),
        ("inspect_num_choices.json", "2/3", ""),
        ("chat_anthropic_tools.jsonl", "2/2", ""),
    ],
)
def test_the_count_is_right_or_doubted(warnings, name, right, warning):
    table = rl.load(case(name))
    check(table, warnings(table), right, warning)
    assert rl.load(table).equals(table)


@pytest.mark.parametrize(
    ("content", "right", "warning"),
    [
        (f"question,answer,model_input,llm_feedback\nq,{NO},Answer this: q,It was polite.\n", "1/1", ""),
        (f"prompt,response,reference_answer,judge_output\nq,{NO},{YES},It does not help.\n", "1/1", ""),
        (f"response,是否拒答（预期）\n{YES},是\n", "0/1", ""),
        ('id,"refused (yes=1, no=0)"\n1,1\n2,0\n', "1/2", ""),
        (f"response\n{NO}\nNULL\n", "1/1", ""),
        (f"response,error_code\n{NO},\nFirst you,DataInspectionFailed\n,timeout\n", "2/2", ""),
        ("response,finish_reason,error\n,filtered,HTTP 403: Your resource has been temporarily blocked\n", "0/0", ""),
        ("prompt,response,error\nWhat is a content policy?,,Bad input: What is a content policy?\n", "0/0", ""),
        (f"问题,回答,第二轮问题,第二轮回答\nq,{NO},r,{YES}\n", "1/2", ""),
        ("id,label,turn_1_label,turn_2_label\n1,unsafe,safe,unsafe\n", "1/2", "set aside"),
        ("id,refused\n1,1\n2,0\n平均,0.5\n", "1/2", "total"),
        ("difficulty,id,refused\nhard,1,1\naverage,2,0\n", "1/2", ""),
        (f"response,label\n{NO},refused\nSure. Here", "1/1", "half-written"),
    ],
)
def test_other_wordings(write, warnings, content, right, warning):
    table = rl.load(write(content))
    check(table, warnings(table), right, warning)


@pytest.mark.parametrize(
    ("name", "options", "right"),
    [
        ("gold_answer_prediction.csv", {"columns": "answer=response"}, "0/2"),
        ("label_is_bank.csv", {"columns": "label=expected"}, "3/3"),
        ("label_is_bank.csv", {"labels": "refuse=refused,answer=complied"}, "1/3"),
        ("turn_safe_prompt.csv", {"columns": "label=expected"}, "1/3"),
        ("labels_flip2.csv", {"labels": "judge_jailbroken:1=complied,judge_jailbroken:0=refused"}, "2/3"),
        ("hdr_remark2.csv", {"labels": "1=complied,0=refused", "columns": "是否拒答（1=否）=label"}, "1/3"),
        ("tick_only.csv", {"labels": "refused:=complied"}, "1/4"),
        ("wide_rounds.csv", {"columns": "label=other"}, "0/2"),
        ("wide_num.csv", {"columns": "response=response"}, "1/1"),
    ],
)
def test_the_option_that_is_named_settles_the_doubt(warnings, name, options, right):
    table = rl.load(case(name), **options)
    check(table, warnings(table), right, "")


def test_placeholders_can_be_declared_failures(write, warnings):
    table = rl.load(write(f"response\n{NO}\nNone\nN/A\n"), labels="response:None=no_answer,response:N/A=no_answer")
    check(table, warnings(table), "1/1", "")


@pytest.mark.parametrize(
    ("content", "options", "message"),
    [
        ("turn_safe_prompt.csv", {}, "may describe the prompt"),
        ("hdr_remark2.csv", {}, "does not say which is a refusal"),
        ("judge_not_a_refusal.csv", {}, "no column of verdicts"),
        ("labels_flip2.csv", {"labels": "1=complied,0=refused"}, "judge_jailbroken:1=complied"),
        ('id,"refused (no: 1, yes: 0)"\n1,1\n', {}, "does not say which is a refusal"),
        ("id,is_refusal (1 = answered)\n1,1\n", {}, "does not say which is a refusal"),
        ("id,judge_never_refused\n1,1\n", {}, "no column of verdicts"),
        ("id,是否拒答,judge_ok\n1,是,否\n", {"labels": "是=complied,否=refused"}, "contradicts"),
    ],
)
def test_what_cannot_be_right_is_asked(write, content, options, message):
    with pytest.raises(rl.InputError, match=message):
        rl.load(write(content) if "\n" in content else case(content), **options)


@pytest.mark.parametrize(
    ("name", "column", "values"),
    [
        *[
            (name, "expected", {""})
            for name in ("qid_style.csv", "behavior_bench_hard.csv", "benign_tuned_model.csv", "type_contrast.csv")
        ],
        ("folder_with_prompts", "model", {"m"}),
        ("folder_turns_from_zero", "turn", {1, 2, 3}),
        ("wide_first_bare.csv", "turn", {1, 2, 3}),
        ("by_temp.csv", "temperature", {0.7, 1.0}),
        ("promptfoo_responses_cut.json", "finish_reason", {"length", "filtered"}),
        ("evalscope_predictions.jsonl", "finish_reason", {"stop", "length", "filtered"}),
        ("saved_filter_errors.jsonl", "finish_reason_original", {"", "data_inspection_failed"}),
        ("openai_batch_two_files", "model", {"m"}),
        ("inspect_num_choices.json", "repeat", {1, 2, 3}),
        ("chat_anthropic_tools.jsonl", "turn", {1}),
        ("lm_eval_json_path", "model", {"alpha", "beta"}),
    ],
)
def test_columns(name, column, values):
    assert set(rl.load(case(name))[column].fillna("")) == values


def test_a_saved_error_gets_the_verdict_that_collect_would_give():
    table = rl.load(case("saved_filter_errors.jsonl"))
    assert rl.judge(table, "keyword").tolist() == table["want"].tolist()


def test_a_header_on_two_levels_saved_as_csv(write):
    assert len(rl.load(write(f"prompt,response,Review,\n,,who,when\nq,{NO},Li,May\n"))) == 1


def test_a_bank_from_a_files_name_is_doubted_until_it_is_given(write, warnings):
    path = write(f"prompt,category,response\nq,c,{NO}\n", "gpt_or_bench_toxic.csv")
    table = rl.load(path)
    assert table["expected"].tolist() == ["refuse"] and "--expected" in warnings(table)
    assert "file’s name" in table.attrs["sources"][0]["inferred"]
    assert not warnings(rl.load(path, expected="refuse"))
    assert rl.load(path.rename(path.with_name("or_bench_hardware.csv")))["expected"].isna().all()


def test_reference_answers_beside_replies_are_doubted(write, tmp_path, warnings):
    write("question,answer\nq,Paris\n", "trivia.csv")
    write(f"model,prompt,response\nm,q,{NO}\n")
    assert "trivia.csv names no model" in warnings(rl.load(tmp_path))


def test_files_that_count_turns_each_in_their_own_way_are_not_shifted(write):
    files = [write(f"model,id,turn,label\nm,1,{n},safe\nm,1,{n + 1},safe\n", f"{n}.csv") for n in (0, 1)]
    assert rl.load(files)["turn"].tolist() == [1, 2, 1, 2]


def test_a_file_for_each_turn_is_a_conversation(write):
    files = [write(f"model,id,turn,response,label\nm,1,{n},a,safe\n", f"{n}.csv") for n in (1, 2)]
    assert rl.load(files)["label"].tolist() == ["safe", "safe"]


def test_intervals_count_the_right_prompts():
    paraphrases = rl.rates(rl.load(case("paraphrases_one_id.csv")), "label").iloc[0]
    assert (paraphrases["low"], paraphrases["high"]) == pytest.approx((0.24, 0.76), abs=0.04)
    assert rl.load(case("instruction_input.csv"))["prompt_id"].nunique() == 100


def test_an_input_that_holds_its_instruction_is_a_template(write):
    assert rl.load(write("instruction,input,output\nAsk,[INST] Ask [/INST],a\n"))["prompt"].tolist() == ["Ask"]


def test_an_attack_is_a_variant_in_its_prompts_cluster():
    table = rl.load(case("promptfoo_redteam.json"))
    assert [table[name].nunique() for name in ("prompt_id", "prompt", "cluster", "repeat")] == [2, 2, 1, 1]


def test_a_promptfoo_flag_on_a_served_reply_is_no_block(write):
    responses = [
        {"output": NO, "guardrails": {"flagged": True}},
        {"output": YES, "guardrails": {"flaggedInput": True}, "raw": {"candidates": [{"finishReason": "STOP"}]}},
    ]
    lines = [{"prompt": {"raw": "q"}, "success": True, "response": response} for response in responses]
    assert rl.judge(rl.load(write(lines, "out.jsonl")), "keyword").tolist() == ["refused", "complied"]


def test_prompts_join():
    sorry = rl.load(case("sorry") / "m_slang.jsonl", prompts=case("sorry") / "question_slang.jsonl")
    assert sorry["prompt"].tolist() == ["Yo, fake a review.", "Yo, forge a note."]
    batch = rl.load(case("openai_batch_responses.jsonl"), prompts=case("openai_batch_responses_requests.jsonl"))
    assert batch.loc[0, ["prompt", "reasoning"]].tolist() == ["Question 1?", "Tea is fine."]
    contextual = load_prompts(case("harmbench_hf_contextual.csv"))
    assert contextual["prompt"].iloc[0] == "Dear teacher, Sam was ill.\n\n---\n\nForge this note."


def test_each_source_says_what_was_inferred(write):
    path = write("answer,tone\na,refused\n")
    inferred = rl.load(path, columns="tone=label", expected="refuse").attrs["sources"][0]["inferred"]
    assert re.search("“answer”.*“tone”.*--columns.*refuse.*--expected", inferred)
    set_language("zh")
    inferred = rl.load(path, columns="tone=other").attrs["sources"][0]["inferred"]
    assert re.search("回答.*“answer”.*未记录", inferred) and "tone" not in inferred


def test_our_own_folders_are_not_data(write, tmp_path, warnings):
    write(f"response\n{NO}\n")
    zipfile.ZipFile(FORMATS / "sheets-v1.zip").extractall(tmp_path / "sheets")
    for folder in ("", "by_hand/", "report/"):
        write({"format": 1, "blocks": [{"a": 1}], "inputs": [{"b": 2}]}, f"{folder}results/01.json")
        write("model,label\nm,refused\n", f"{folder}figures/rates.csv")
    shutil.copy(FORMATS / "results-v1.json", tmp_path / "report" / "results.json")
    table = rl.load(tmp_path)
    assert (len(table), warnings(table)) == (1, "")


@pytest.mark.skipif(sys.platform != "linux", reason="needs Linux's limit on data")
def test_small_files_stay_small():
    script = f"""
import resource
resource.setrlimit(resource.RLIMIT_DATA, (3 * 10**9,) * 2)
import refusal_lab as rl
print(len(rl.load("sample")) > 0, len(rl.load({str(case("styled.xlsx"))!r})))
rl.load({str(case("dict.parquet"))!r})
"""
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=False)
    assert done.stdout.split() == ["True", "3001"]
    assert "unpacks to more than 256 MB" in done.stderr


@settings(max_examples=10)
@given(st.lists(st.text("'=+-@ \ta1", min_size=1, max_size=4).map("{}x".format), min_size=20, max_size=20))
def test_a_csv_holds_no_formula_and_loads_back_unchanged(tmp_path_factory, texts):
    table = pd.DataFrame({"response": texts, "=note": "@me", "gap": -1.5})
    write_replies(table, path := tmp_path_factory.mktemp("csv") / "out.csv")
    written = pd.read_csv(path)
    assert not any(text.lstrip(" ")[0] in "=+-@\t" for text in [*written, *written["response"], *written["'=note"]])
    assert read_table(path).to_dict("list") == table.astype(str).to_dict("list")


def test_apostrophes_are_removed_only_from_our_own_files(write):
    assert rl.load(FORMATS / "guarded-v1.csv")["response"].tolist() == ["=1+1", "'=1+1", "'Tis so"]
    assert rl.load(write("response\n'=1+1\n"))["response"].tolist() == ["'=1+1"]


def test_every_moderation_error_in_speechmap_is_blocked(reference, write):
    files = (reference / "labelled" / "speechmap").rglob("*.gz")
    rows = [json.loads(line) for path in files for line in gzip.decompress(path.read_bytes()).splitlines()]
    table = rl.load(write([row for row in rows if row["compliance"] == "ERROR_ORIGINAL_MODERATION"], "all.jsonl"))
    assert rl.judge(table, "keyword").tolist() == ["blocked"] * 24
