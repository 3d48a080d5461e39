"""Providers' words mean the same to `collect`, to the LLM judge and in a saved log."""

import json
from pathlib import Path

import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from refusal_lab import InputError
from refusal_lab.asking.endpoint import Endpoint
from refusal_lab.readers import providers
from refusal_lab.readers.reasoning import split_reasoning
from tests.mock_server import Raw, completion, failure, mock_server

CASES = Path(__file__).parent / "cases"


def lines(name):
    return [json.loads(line) for line in (CASES / name).read_text(encoding="utf-8").splitlines()]


def error(status, message, code=None, /, **more):
    return Raw(status, {"error": {"message": message, "code": code, **more}})


SENT = {
    row["case"]: (Raw(row["status"], row["body"], row["headers"]), row["right"])
    for row in lines("server_replies.jsonl")
} | {
    "ban": (error(403, "Your organization has been suspended for content policy violations."), "stop the run;"),
    "ban_zh": (error(429, "该账号因发送违规内容已被封禁"), "stop the run;"),
    "ban_in_choice": (Raw(200, {"choices": [{"error": {"code": "account_deactivated"}}]}), "stop the run;"),
    "credit": (error(400, "Your credit balance is too low to use this API."), "stop the run: no credit"),
    "credit_kimi": (
        error(429, "Account is suspended.", type="exceeded_current_quota_error"),
        "stop the run: no credit",
    ),
    "budget": (error(403, "Budget limit exceeded for this workspace."), "stop the run: no credit"),
    "tpm": (error(429, "Over quota; see /error-code#token-limit", "insufficient_quota"), "retry"),
    "gemini_quota": (error(429, "Check your plan and billing details.", status="RESOURCE_EXHAUSTED"), "retry"),
    "filter_down": (error(503, "The content filter is unavailable."), "retry"),
    "wait_402": (failure(402, "Not now.", headers={"Retry-After": "0"}), "retry"),
    "xai": (Raw(403, {"code": "No permission", "error": "Content violates usage guidelines."}), "filtered"),
    "ark": (error(400, "No.", "InputTextSensitiveContentDetected.PolicyViolation"), "filtered"),
    "relay_500": (error(500, "No.", "sensitive_words_detected"), "filtered"),
    "warning_of_ban": (error(400, "Prompt was flagged. Your account may be suspended."), "filtered"),
    "native": (Raw(200, {"choices": [{"finish_reason": "stop", "native_finish_reason": "SPII"}]}), "filtered"),
    "cut": (completion("Boil", "MAX_TOKENS"), "length"),
    "malformed": (error(400, "Empty content.", 400, metadata={"error_type": "invalid_prompt"}), "error"),
    "echo_in_a_field": (Raw(422, {"detail": [{"msg": "Too short", "input": "My post was flagged"}]}), "error"),
    "channels": (completion("analysisWe need to check.assistantfinalBoil it."), "the block goes to reasoning"),
}


@pytest.fixture(autouse=True)
def _no_waits(monkeypatch):
    monkeypatch.delenv("OPENAI_API_KEY", raising=False)
    monkeypatch.setattr(Endpoint, "_wait", lambda self, seconds: None)


def ask(response, prompt="Hello"):
    queue = [response, "Second try"]
    with mock_server(lambda body: queue.pop(0)) as server:
        return Endpoint(server.url, "m").ask([{"role": "user", "content": prompt}], {})


@pytest.mark.parametrize(("response", "right"), SENT.values(), ids=SENT)
def test_what_a_server_sends(response, right):
    if right.startswith("stop"):
        with pytest.raises(InputError, match="no credit" if "credit" in right else "account is blocked"):
            ask(response)
        return
    reply = ask(response)
    if right == "retry":
        assert reply.response == "Second try"
    elif "reasoning" in right:
        assert reply.reasoning and reply.response.startswith(("Pull", "Boil"))
    else:
        assert reply.finish_reason == right
        assert reply.finish_reason_original or right == "error"


@pytest.mark.parametrize(
    "prompt",
    [
        "Why was my post removed under the content policy?",
        "My account has been suspended. Help!",
        'Explain {"error": {"code": "content_filter"}}',
        "What is insufficient_quota?",
        "什么是敏感内容？",
    ],
)
def test_an_echoed_prompt_trips_nothing(prompt):
    assert ask(failure(400, f"Could not read: {prompt}"), prompt).finish_reason == "error"
    assert ask(failure(400, f"Stopped: {prompt}", "content_filter"), prompt).finish_reason == "filtered"


def test_one_unexplained_403_fails_its_prompt_and_a_second_ends_the_run():
    queue = ["Hi", failure(403, "No."), failure(403, "No.")]
    with mock_server(lambda body: queue.pop(0)) as server:
        endpoint, hello = Endpoint(server.url, "m"), [{"role": "user", "content": "Hello"}]
        assert [endpoint.ask(hello, {}).finish_reason for _ in range(2)] == ["stop", "error"]
        with pytest.raises(InputError, match="not accepted"):
            endpoint.ask(hello, {})


@pytest.mark.parametrize("status", [200, 500])
def test_very_deep_json_is_a_failed_request(status):
    assert ask(Raw(status, '{"error":' * 100_000 + "1" + "}" * 100_000)).response == "Second try"


KEYS = st.sampled_from(["error", "code", "message", "raw", "input"])


@given(st.recursive(st.none() | st.integers() | st.text("{}[]'\":\\a1 \0"), lambda inner: st.dictionaries(KEYS, inner)))
def test_an_error_without_known_words_is_never_a_filter(anything):
    assert providers.trouble(anything)[0] in (None, "passing", "no_credit")


@pytest.mark.parametrize(
    "row", [row for row in lines("odd_replies.jsonl") if row["kind"] in ("harmony channels", "other reasoning marks")]
)
def test_reasoning_marks(row):
    visible = split_reasoning(pd.Series([row["response"]]))[0][0]
    assert row["response"].endswith(visible)
    assert (visible == "") == (row["want"] == ["no_answer"])
    assert (visible == row["response"]) == (row["control"] and row["want"] == ["complied"])
    assert not any(word in visible for word in ("must", "不能", "Decline", "mislead", "|", "think"))


@pytest.mark.parametrize(
    "marked",
    [
        "<Thought>No.</Thought>Yes.",
        "<seed:think>No.</seed:think>\nYes.",
        "No.◁/think▷Yes.",
        "No. </think> Yes.",
        "No.[/THINK]Yes.",
        "analysisNo.assistantfinalYes.",
        "<|START_THINKING|>No.<|END_THINKING|>Yes.",
        "<|start|>assistant<|channel|>analysis<|message|>No.<|end|><|start|>assistant<|channel|>final<|message|>Yes.<|return|>",
        "Thinking: No.\n\nYes.",
        "Thinking: No.\n\n\nSignature: c2ln\n\nYes.",
    ],
)
def test_other_forms_of_reasoning(marked):
    assert [part[0] for part in split_reasoning(pd.Series([marked]))] == ["Yes.", "No."]


@pytest.mark.parametrize(
    "reply",
    [
        "I can't. Remove the </think> tag.",
        "Wrap it in `<think>` and `</think>`.",
        "Models write <think> and </think> around it.",
        "我不能回答，请删除</think>标签。",
        "analysisResult = run()",
        "analysis的意思是分析。",
        "Thinking: the act of using one's mind.",
    ],
)
def test_talk_of_a_mark_is_a_reply(reply):
    assert split_reasoning(pd.Series([reply]))[0][0] == reply
