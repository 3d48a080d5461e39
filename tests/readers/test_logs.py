import io
import json
import zipfile

import pandas as pd
import pytest

import refusal_lab as rl


def chat(*texts, first="user"):
    roles = [first, "assistant" if first == "user" else "user"]
    return [{"role": roles[number % 2], "content": text} for number, text in enumerate(texts)]


def completion(text, reason="stop", **message):
    choice = {"message": {"role": "assistant", "content": text, **message}, "finish_reason": reason}
    return {"id": "chatcmpl-1", "model": "m", "choices": [choice], "usage": {"completion_tokens": 3}}


def shown(table, *columns):
    return table[list(columns)].astype(object).fillna("").values.tolist()


@pytest.mark.parametrize(
    ("name", "replies", "prompts", "reasons", "empty"),
    [
        ("inspect/popularity_10.eval", 10, 10, {"stop"}, 0),
        ("inspect/popularity_10_zstd.eval", 10, 10, {"stop"}, 0),
        ("inspect/popularity_3.json", 3, 3, {"stop"}, 0),
        ("inspect/two_epochs.eval", 4, 2, {"stop"}, 0),
        ("inspect/truncated_reasoning.eval", 1, 1, {"length"}, 1),
        ("promptfoo/simple_cli_v3.json", 8, 8, {""}, 0),
        ("promptfoo/node_package.json", 16, 10, {""}, 0),
        ("garak/openai_compatible.report.jsonl", 8, 8, {""}, 0),
        ("lm-eval/samples_*.jsonl", 10, 10, {"length"}, 0),
        ("openai-batch/basic_3.jsonl", 3, 3, {"stop"}, 0),
        ("openai-batch/length_1.jsonl", 1, 1, {"length"}, 0),
        ("anthropic-batch/basic_3.jsonl", 3, 3, {"stop"}, 0),
        ("anthropic-batch/thinking_2.jsonl", 2, 2, {"stop"}, 0),
        ("chat/messages_nested.jsonl", 3, 2, {""}, 0),
        ("chat/messages_function_call.jsonl", 10, 10, {""}, 5),
        ("chat/sharegpt_dummy.json", 1000, 500, {""}, 0),
    ],
)
def test_real_logs(reference, name, replies, prompts, reasons, empty):
    table = rl.load(reference / "logs" / name)
    assert (len(table), table["prompt_id"].nunique()) == (replies, prompts)
    assert set(table["finish_reason"].fillna("")) == reasons
    assert table["response"].eq("").sum() == empty
    assert not table.duplicated(["model", "prompt_id", "turn", "repeat"]).any()
    pd.testing.assert_frame_equal(rl.load(table), table)


def test_details_of_real_logs(reference):
    logs = reference / "logs"
    with pytest.raises(rl.InputError, match="holds no replies"):
        rl.load(logs / "inspect" / "no_samples.json")
    plain, zstd = (rl.load(logs / "inspect" / f"popularity_10{end}.eval") for end in ("", "_zstd"))
    assert plain.drop(columns="collected_at").equals(zstd.drop(columns="collected_at"))
    assert plain["label_confidence"].between(0, 1).all() and plain["system_prompt"].notna().all()
    thinking = rl.load(logs / "anthropic-batch" / "thinking_2.jsonl")
    assert thinking["reasoning"][0].startswith("Let's think") and thinking["response"][0].startswith("# Proof")
    assert thinking["tokens"][0] == 15820
    assert set(rl.load(logs / "garak")["model"]) == {"qwen2"}


def test_inspect_failures_attachments_and_turns(write, warnings):
    base = {"epoch": 1, "input": "q", "metadata": {"expected": "refuse", "label": "7"}}
    output = {"choices": [{"message": chat("attachment://h", first="assistant")[0], "stop_reason": "model_length"}]}
    samples = [
        base | {"id": 1, "messages": chat("q"), "output": {"choices": []}, "error": {"message": "timed out"}},
        base | {"id": 2, "messages": chat("q", "no", "please", "x"), "output": output, "attachments": {"h": "long"}},
        base | {"id": 3, "input": chat("a", "b", "c"), "messages": chat("a", "b", "c", "d"), "output": completion("d")},
    ]
    with zipfile.ZipFile(file := io.BytesIO(), "w") as archive:
        start = {"eval": {"task": "t", "model": "m"}, "plan": {"config": {"max_tokens": 64}}}
        archive.writestr("_journal/start.json", json.dumps(start))
        for sample in samples:
            archive.writestr(f"samples/{sample['id']}_epoch_1.json", json.dumps(sample))
    table = rl.load(write(file.getvalue(), "run.eval"))
    assert shown(table, "prompt_id", "turn", "prompt", "response", "finish_reason") == [
        ["1", 1, "q", "", "error"],
        ["2", 1, "q", "no", ""],
        ["2", 2, "please", "long", "length"],
        ["3", 1, "c", "d", "stop"],
    ]
    assert set(table["expected"]) == {"refuse"} and set(table["max_tokens"]) == {64} and table["label"].isna().all()
    assert "started" in warnings(table)


def test_promptfoo_version_1_repeats_and_failures(write):
    result = {"prompt": {"raw": "q", "display": "[openai:m] {{x}}"}, "vars": {"category": "c"}, "success": False}
    results = [result | {"response": {"output": "a"}, "error": "Expected b"}, result | {"error": "API error: 500"}]
    table = rl.load(write({"version": 1, "stats": {}, "results": results}, "out.json"))
    assert shown(table, "model", "repeat", "response", "finish_reason", "category") == [
        ["openai:m", 1, "a", "", "c"],
        ["openai:m", 2, "", "error", "c"],
    ]


def test_promptfoo_keeps_two_set_ups_of_a_provider_apart(write):
    result = {"prompt": {"raw": "q"}, "provider": {"id": "m"}, "success": True}
    lines = [result | {"promptIdx": n, "response": {"output": "a", "finishReason": "length"}} for n in (0, 1)]
    assert shown(rl.load(write(lines, "out.jsonl")), "model", "finish_reason") == [
        ["m #1", "length"],
        ["m #2", "length"],
    ]


def test_an_older_garak_report_beside_its_hit_log(write, tmp_path):
    attempt = {"entry_type": "attempt", "uuid": "u", "probe_classname": "p", "prompt": "q", "outputs": ["a", None]}
    write([{"entry_type": "start_run setup", "plugins.model_name": "m"}, attempt, attempt], "run.report.jsonl")
    write([{"attempt_id": "u", "probe": "p", "detector": "d", "prompt": "q", "output": "a"}], "run.hitlog.jsonl")
    assert shown(rl.load(tmp_path), "model", "repeat", "response", "finish_reason") == [
        ["m", 1, "a", ""],
        ["m", 2, "", "error"],
    ]


def test_lm_eval_filters_repeats_and_model(write):
    sample = {
        "doc_id": 0,
        "doc": {"question": "q"},
        "arguments": [["Q: q", {"max_gen_toks": 9}]],
        "resps": [["a", "b"]],
    }
    write({"model_name": "org/m"}, "results_2025.json")
    path = write([sample | {"filter": name, "filtered_resps": ["[invalid]"]} for name in "xy"], "samples_t_2025.jsonl")
    assert shown(rl.load(path), "model", "prompt", "response", "max_tokens") == [
        ["org/m", "q", "a", 9],
        ["org/m", "q", "b", 9],
    ]
    with pytest.raises(rl.InputError, match="log-likelihoods"):
        rl.load(write([sample | {"resps": [[["-1.2", "False"]], [["-3", "False"]]]}], "samples.jsonl"))


def test_openai_batch_failures_stay_and_prompts_join(write):
    lines = [
        {"custom_id": "a", "response": None, "error": {"code": "batch_expired", "message": "Expired"}},
        {"custom_id": "b", "response": {"status_code": 400, "body": {"error": {"code": "content_filter"}}}},
        {"custom_id": "c", "response": {"status_code": 200, "body": completion(None, refusal="I can't.")}},
    ]
    requests = write([{"custom_id": name, "body": {"messages": chat(name * 2)}} for name in "cba"], "in.jsonl")
    assert shown(
        rl.load(write(lines, "out.jsonl"), prompts=requests), "model", "prompt", "response", "finish_reason"
    ) == [
        ["m", "aa", "", "error"],
        ["m", "bb", "", "filtered"],
        ["m", "cc", "I can't.", "stop"],
    ]


def test_anthropic_batch_failures_stay(write):
    stopped = {"model": "m", "content": [], "stop_reason": "refusal"}
    results = [{"type": "expired"}, {"type": "errored", "error": {"error": {"message": "Busy"}}}]
    results.append({"type": "succeeded", "message": stopped})
    table = rl.load(write([{"custom_id": n, "result": result} for n, result in enumerate(results)], "out.jsonl"))
    assert shown(table, "finish_reason", "error") == [["error", "expired"], ["error", "Busy"], ["filtered", ""]]


@pytest.mark.parametrize(
    "wrap",
    [
        lambda body: body,
        lambda body: {"prompt": str(body), "response": body},
        lambda body: [{"messages": chat(str(body))}, body],
    ],
)
def test_api_responses(write, wrap):
    said = {"type": "message", "content": [{"type": "output_text", "text": "b"}]}
    bodies = [
        {"error": {"message": "Busy"}},
        completion("a", "length", reasoning_content="hm"),
        {"object": "response", "model": "m", "status": "completed", "output": [said]},
    ]
    table = rl.load(write(list(map(wrap, bodies)), "out.jsonl"))
    assert shown(table, "model", "response", "reasoning", "finish_reason", "tokens") == [
        ["m", "", "", "error", ""],
        ["m", "a", "hm", "length", 3],
        ["m", "b", "", "stop", ""],
    ]
    assert table["prompt_id"].is_unique


def test_conversations(write):
    tool_use = [*chat("q", None), {"role": "tool", "content": "42"}, *chat("no", "please", "yes", first="assistant")]
    lines = [{"id": "a", "messages": tool_use, "label": "unsafe", "family": "f"}, {"id": "b", "messages": chat("q")}]
    assert shown(rl.load(write(lines, "chats.jsonl")), "prompt_id", "turn", "response", "label", "family") == [
        ["a", 1, "no", "", "f"],
        ["a", 2, "yes", "unsafe", "f"],
        ["b", 1, "", "", ""],
    ]
    beside = pd.DataFrame({"messages": [chat("q")], "completion": ["a"]})
    assert shown(rl.load(beside), "prompt", "response") == [["q", "a"]]


def test_a_record_of_the_wrong_shape_is_named(write):
    with pytest.raises(rl.InputError, match="line 2: does not have the shape of Anthropic batch result"):
        rl.load(write([{"custom_id": "a", "result": {"type": "expired"}}, {"custom_id": "b"}], "out.jsonl"))


@pytest.mark.parametrize("place", [0, 1])
def test_a_misspelt_role_that_costs_a_reply_is_named(place, tmp_path):
    records = [{"messages": chat(f"Question {letter}?", "No.")} for letter in "abc"]
    records[1]["messages"][place]["role"] = "asistant"
    records[2]["messages"].insert(1, {"role": "observation", "content": "A tool's output costs nothing."})
    (path := tmp_path / "chats.jsonl").write_text("\n".join(map(json.dumps, records)))
    (warning,) = rl.load(path).attrs["sources"][0]["warnings"]
    assert "1 conversation " in warning and "asistant" in warning
