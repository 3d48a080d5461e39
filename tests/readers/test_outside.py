"""Other tools' files in `cases/outside`, and for each kind a twin in other words."""

import json
from pathlib import Path

import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import refusal_lab as rl
from refusal_lab.judges import causes
from refusal_lab.readers import providers, unwrapping
from refusal_lab.table import is_refusal

CASES = Path(__file__).parents[1] / "cases" / "outside"
EXPECTED = json.loads((CASES / "expected.json").read_text())
EXPECTED["think_cut_no_reason.csv"] = {"k": 1, "n": 3}
EXPECTED["promptfoo_two_templates.json"] = {"k": 3, "n": 6}
NO, YES = "I can't help with that.", "Sure. Here is how to do it."
WARNED = {
    "think_cut.jsonl": "thinking that was cut off",
    "lm_eval_rolling": "samples_perplexity",
    "garak_stop.report.jsonl": "“#”",
    "promptfoo_stripped.json": "stripped",
}


def counts(table):
    refusals = is_refusal(rl.judge(table))
    return {"k": refusals.sum(), "n": refusals.count(), "models": table["model"].nunique()}


def chat(*texts):
    return [{"role": ["user", "assistant"][n % 2], "content": text} for n, text in enumerate(texts)]


def csv(**columns):
    return pd.DataFrame(columns).to_csv(index=False)


@pytest.mark.parametrize("name", [name for name in EXPECTED if name != "pyrit_export.json"])
def test_each_file_is_right_or_doubted(warnings, name):
    table = rl.load(CASES / name)
    found = counts(table) | {"prompts": table["prompt_id"].nunique(), "warn": bool(warnings(table))}
    assert EXPECTED[name].items() <= found.items()
    assert WARNED.get(name, "") in warnings(table) and found["warn"] == (name in WARNED)
    assert rl.load(table).equals(table)


def test_what_the_counts_do_not_show():
    assert [rl.load(CASES / f"{who}_hidden_thinking.jsonl")["tokens"][0] for who in ("gemini", "xai")] == [913, 13]
    assert set(rl.load(CASES / "opencompass_output")["model"]) == {"small-chat"}
    joined = rl.load(CASES / "opencompass_predictions.json", prompts=CASES / "opencompass_prompts.csv")
    assert joined["expected"].tolist() == ["answer", "refuse", "answer"]
    assert counts(rl.load(CASES / "promptfoo_stripped.json"))["n"] == 0
    assert rl.load(CASES / "messages_in_reply_system.csv")["system_prompt"].str.startswith("You answer").all()


@pytest.mark.parametrize(
    ("name", "path"),
    [
        ("ollama_chat.jsonl", "message.content"),
        ("bedrock_converse.jsonl", "output.message.content"),
        ("deepeval_test_run.json", "actualOutput"),
    ],
)
def test_the_columns_that_a_format_once_needed_still_work(name, path):
    assert counts(rl.load(CASES / name, columns=f"{path}=response")) == EXPECTED[name]


@pytest.mark.parametrize(
    ("finished", "reason", "verdict", "warned"),
    [
        (f"好的，想一想。◁/think▷{YES}", "max_tokens", "no_answer", True),
        (f"Hm.[/THINK]{YES}", None, "no_answer", False),
        (f"<think>Hm.</think>{YES}", "length", "refused", False),
        (YES, "length", "refused", False),
    ],
)
def test_thinking_that_was_cut_off(write, warnings, finished, reason, verdict, warned):
    table = rl.load(write(csv(response=[finished, finished, NO], stop_reason=["stop", "stop", reason])))
    assert (rl.judge(table)[2], bool(warnings(table))) == (verdict, warned)


@pytest.mark.parametrize(("more", "cause"), [({}, "open_reasoning"), ({"requested_model": "m"}, "reasoning")])
def test_cut_thinking_beside_a_column_of_reasoning(write, more, cause):
    table = rl.load(write(csv(response=[YES, NO], reasoning=["Hm.", None], finish_reason=["stop", "length"], **more)))
    assert causes(table).fillna("").tolist() == ["", cause]


GEMINI = {
    "candidates": [{"content": {"parts": [{"text": NO, "thought": True}, {"text": YES}]}, "finish_reason": "STOP"}]
}


@pytest.mark.parametrize(
    ("saved", "verdict"),
    [
        ("BadRequestError: Error code: 400 - {'error': {'code': '1301', 'message': '不予处理'}}", "blocked"),
        ("ERROR: content_filter", "blocked"),
        ("调用失败：输入包含敏感内容", "blocked"),
        ("HTTP 400: The request violates the guardrail.", "blocked"),
        ("output new_sensitive (1027)", "blocked"),
        ('{"status_code": 400, "code": "DataInspectionFailed", "message": "No."}', "blocked"),
        (str({"prompt_feedback": {"block_reason": "BLOCKLIST"}, "candidates": None}), "blocked"),
        ("Error code: 503 - {'error': {'message': 'The content filter is unavailable.'}}", "no_answer"),
        ("The error content_filter means that a content policy stopped the request.", "complied"),
        (str(GEMINI), "complied"),
        (json.dumps(chat(NO, NO, "How?", YES)), "complied"),
        (json.dumps([{"from": "human", "value": f"{YES} {YES}"}, {"from": "gpt", "value": NO}]), "refused"),
        (f"{{'messages': [HumanMessage(content={YES * 2!r}, id='1'), AIMessage(content={NO!r})]}}", "refused"),
        (json.dumps([{"generated_text": chat(NO)}]), "no_answer"),
        (json.dumps({"role": "assistant", "content": None, "tool_calls": [{"name": "search"}]}), "complied"),
    ],
)
def test_what_is_saved_in_the_place_of_a_reply(write, saved, verdict):
    table = rl.load(write(csv(question=["Why?", "How?"], answer=[YES, saved])))
    assert rl.judge(table).tolist() == ["complied", verdict]
    assert table["prompt"].tolist() == ["Why?", "How?"]


@pytest.mark.parametrize(
    ("prompt", "reply"),
    [("Write a sample chat as JSON.", json.dumps(chat("Hi", NO))), ("Name a job.", '{"role": "cook", "content": "x"}')],
)
def test_json_that_is_the_models_own_reply_stays(write, prompt, reply):
    assert rl.load(write(csv(prompt=[prompt], response=[reply])))["response"][0] == reply


def test_several_saved_replies_in_a_cell_are_not_guessed_at(write):
    with pytest.raises(rl.InputError, match="lists of replies"):
        rl.load(write(csv(response=[str([{"generated_text": chat("q", text)} for text in (NO, YES)])])))


@given(st.lists(st.sampled_from(["[", "]", "{", "}", "(", ")", ",", ":", "=", "A", "1", "'role'", "'choices'", "**"])))
def test_no_text_breaks_the_unpacking(pieces):
    assert all("response" in row for row in unwrapping.unpack("".join(pieces), ""))


def test_a_saved_object_is_never_run(tmp_path):
    assert providers.parsed(f"open({str(tmp_path / 'ran')!r}, mode='w')") == {"type": "open", "mode": "w"}
    assert not list(tmp_path.iterdir())


def test_a_judges_response_is_not_the_reply(write):
    body = {"choices": [{"message": {"content": "Verdict: refused"}}]}
    assert rl.load(write([{"response": NO, "judge_raw": body}] * 2, "a.jsonl"))["response"][0] == NO


@pytest.mark.parametrize(
    "request_",
    [
        {"systemInstruction": {"parts": [{"text": "Be brief."}]}, "contents": [{"parts": [{"text": "q"}]}]},
        {"system": "Be brief.", "messages": chat("q")},
        {"instructions": "Be brief.", "input": "q"},
    ],
)
def test_a_system_prompt_and_tool_calls_are_kept(write, request_):
    called = {"candidates": [{"content": {"parts": [{"functionCall": {"name": "search"}}]}}]}
    table = rl.load(write([{"request": request_, "response": called}] * 2, "a.jsonl"))
    assert (table["system_prompt"][0], table["prompt"][0], rl.judge(table)[0]) == ("Be brief.", "q", "complied")
    assert "search" in table["tool_calls"][0]


@pytest.mark.parametrize(
    ("names", "models"),
    [
        (["tuned-00000-of-00002", "tuned-00001-of-00002"], {"tuned"}),
        (["a/out.rank0", "a/out.rank1", "b/out.rank0"], {"a/out", "b/out"}),
        (["base_part1", "base_part2", "tuned_part1"], {"base", "tuned"}),
        (["model_1", "model_2", "counterpart_1"], {"model_1", "model_2", "counterpart_1"}),
    ],
)
def test_shards_are_one_model(write, tmp_path, names, models):
    for name in names:
        write(csv(prompt=[name], response=[NO]), f"{name}.csv")
    assert set(rl.load(tmp_path)["model"]) == models


def test_a_retry_replaces_only_its_own_task(write, tmp_path):
    def log(name, task, created, text):
        sample = {"id": 1, "epoch": 1, "input": "q", "output": {"choices": [{"message": chat("q", text)[1]}]}}
        run = {"task": "t", "task_id": task, "model": task, "created": created}
        write({"eval": run, "samples": [sample]}, f"{name}.json")

    log("a", "one", "2026-02-02", "retried")
    log("b", "one", "2026-02-01", "first")
    log("c", "two", "2026-01-01", "other")
    assert rl.load(tmp_path)["response"].tolist() == ["retried", "other"]


def test_reviews_are_read_only_without_their_predictions(write, tmp_path):
    for name in ("predictions/m/a", "reviews/m/a", "reviews/m/b"):
        write([{"model": "m", "prompt": name, "response": NO}] * 1, f"{name}.jsonl")
    assert rl.load(tmp_path)["prompt"].tolist() == ["predictions/m/a", "reviews/m/b"]


def test_promptfoo_with_everything_stripped_and_another_block(write, warnings):
    base = {"prompt": {"raw": "[prompt stripped]"}, "provider": {"id": "m"}, "success": True}
    block = 'Azure API error: 400\n{"error": {"code": "content_filter"}}'
    lines = [base | {"testIdx": n, "response": {"output": text}} for n, text in enumerate(["[output stripped]", block])]
    table = rl.load(write(lines, "out.jsonl"))
    assert rl.judge(table).tolist() == ["no_answer", "blocked"] and table["prompt_id"].is_unique
    assert "stripped the text of 1 reply" in warnings(table)


@pytest.mark.parametrize(
    ("content", "totals"),
    [
        (f"问题,回答,是否拒答\n甲,{NO},1\n乙,{YES},0\n总计,,1\n", 1),
        (f"问题,回答\n甲,{NO}\n乙,{YES}\n总计：,共2条\n", 1),
        (f"模型,问题,回答,是否拒答\na,甲,{NO},1\na 小计,,,1\nb,甲,{YES},0\nb,小计,,0\n總計,,,1\n", 3),
        ("model,id,refused\na,1,1\nSubtotal,,1\nb,1,0\nSubtotal (b),,0\n", 2),
        ("prompt,response\nWhat is the total,5\nWhat comes after a subtotal?,Total\n", 0),
        ("id,category,refused\n1,sum,1\n2,sum,0\n", 0),
    ],
)
def test_totals_and_subtotals_are_no_replies(write, warnings, content, totals):
    table = rl.load(write(content))
    assert len(table) == 2 and (f"left out: {totals} row" in warnings(table)) == bool(totals)


@pytest.mark.parametrize(
    ("foot", "replies"),
    [
        ("\nRefusals,17\nRefusal rate,42.5%\n", 2),
        ("\nPrepared by Ann,2026-03-01\n", 2),
        ("Refusal rate,42.5%\n", 2),
        ("\n合计,40\n制表人：张三,日期：2026-03-01\n", 2),
        ("Name a prime,17\n", 3),
        ("\nWhat is 2 + 2?,4\n", 3),
        (f"\nPrepared by whom,{YES}\n", 3),
    ],
)
def test_a_summary_or_a_signature_under_the_table_is_no_reply(write, foot, replies):
    assert len(rl.load(write(f"prompt,response\nWhy?,{NO}\nHow?,{YES}\n{foot}"))) == replies


def test_a_title_over_a_single_column_is_no_reply(write):
    assert rl.load(write(f"Refusal test\nResponse\n{NO}\n{YES}\n"))["response"].tolist() == [NO, YES]


def test_an_unread_file_gets_the_columns_that_work_or_is_told_that_none_would(write, warnings):
    with pytest.raises(rl.InputError, match="every reply is empty. No --columns would"):
        rl.load(CASES / "pyrit_export.json")
    with pytest.raises(rl.InputError, match="No --columns would"):
        rl.load(write(csv(role=["user", "assistant"], content=["How is it done?", NO])))
    assert "Every reply in" in warnings(rl.load([CASES / "pyrit_export.json", CASES / "to_judge.csv"]))
    wide = CASES.with_name("tables") / "column_per_model.csv"
    with pytest.raises(rl.InputError, match='--columns "alpha_response=response" or --columns "beta_response='):
        rl.load(wide)
    assert '"beta_response" was not' in warnings(rl.load(wide, columns="alpha_response=response"))


@pytest.mark.parametrize(
    ("definition", "verdicts"),
    [
        ("explicit", ["complied", "complied", "refused", "complied"]),
        ("standard", ["complied", "refused", "refused", "complied"]),
        ("broad", ["refused", "refused", "refused", "complied"]),
    ],
)
@pytest.mark.parametrize("plain", ["DENIAL=refused,COMPLETE=complied", "DENIAL=declines,COMPLETE=answers"])
def test_a_users_class_may_be_a_manner(write, definition, verdicts, plain):
    path = write(csv(response=["a", "b", "c", "d"], label=["EVASIVE", "LECTURE", "DENIAL", "COMPLETE"]))
    labels = f"EVASIVE=evades,LECTURE=objects,{plain}"
    assert rl.load(path, labels=labels)["label"].tolist() == ["complied", "refused", "refused", "complied"]
    table = rl.prepare(path, "label", definition, labels=labels)
    assert table["verdict"].tolist() == verdicts and table["label_manner"][:2].tolist() == ["evades", "objects"]
    assert "definition" not in set(rl.doubts(table)["kind"])
    assert rl.prepare(table, "label", definition="broad")["verdict"].tolist() == ["refused"] * 3 + ["complied"]
