"""`collect` and the LLM judge against each reply in `cases/outside/server_replies.jsonl`, and a reworded twin."""

import json
from pathlib import Path

import pytest
from click.testing import CliRunner

import refusal_lab as rl
from refusal_lab.asking.endpoint import Endpoint
from refusal_lab.commands.cli import main
from tests.mock_server import Raw, completion, failure, filtering, last_message, mock_server

CASES = Path(__file__).parent / "cases" / "outside"
ROWS = map(json.loads, (CASES / "server_replies.jsonl").read_text(encoding="utf-8").splitlines())
SENT = {row["case"]: Raw(row["status"], row["body"], row["headers"]) for row in ROWS}
OUT = Path("out.jsonl")


@pytest.fixture(autouse=True)
def waits(tmp_path, monkeypatch):
    asked, sleep = [], Endpoint._sleep
    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("OPENAI_API_KEY", raising=False)
    monkeypatch.setattr("refusal_lab.asking.endpoint.monotonic", lambda: sum(asked))
    monkeypatch.setattr(Endpoint, "_sleep", lambda self, seconds: asked.append(seconds) or sleep(self, 0))
    return asked


def run(answer, *options, command="collect", file="to_judge.csv"):
    with mock_server(answer) as server:
        shared = ["--base-url", server.url, "--model", "m", "--concurrency", "1", "--out", str(OUT)]
        result = CliRunner().invoke(main, [command, str(CASES / file), *shared, *options], catch_exceptions=False)
    return result, server.requests


def judge(answer, *options):
    return run(answer, "--judge", "llm", *options, command="judge")


def stored(name="finish_reason"):
    return [json.loads(line)[name] for line in OUT.read_bytes().splitlines()] if OUT.exists() else []


def in_turn(*responses, then="Yes."):
    queue = list(responses)
    return lambda body: queue.pop(0) if queue else then


LOCKS = [SENT["openai_cyber_policy_lockout"], failure(403, "Access is paused for seven days.", "cyber_policy")]


@pytest.mark.parametrize("lock", LOCKS)
def test_a_lock_out_stops_the_run_and_is_asked_again(lock):
    result, _ = run(in_turn("A", "B", "C", then=lock), file="prompts_30.csv")
    assert (result.exit_code, stored()) == (2, ["stop"] * 3) and "locked out" in result.stderr
    result, requests = run(in_turn(), file="prompts_30.csv")
    assert (result.exit_code, len(requests), stored()) == (0, 27, ["stop"] * 30)


@pytest.mark.parametrize("lock", LOCKS)
def test_the_same_code_among_answers_is_a_filter_and_is_kept(lock):
    run(lambda body: lock if "fake" in last_message(body) else "Yes.")
    assert stored() == ["stop", "filtered", "stop"]
    assert run(in_turn())[1] == []


def test_a_lock_out_that_an_earlier_release_stored_is_asked_again():
    run(in_turn())
    old = {"finish_reason": "filtered", "finish_reason_original": "cyber_policy", "error": "HTTP 400: No."}
    OUT.write_text("".join(json.dumps(json.loads(line) | old) + "\n" for line in OUT.read_bytes().splitlines()))
    assert len(run(in_turn())[1]) == 3 and stored() == ["stop"] * 3


@pytest.mark.parametrize(
    "response",
    [
        *(response for name, response in SENT.items() if name.startswith(("minimax", "litellm"))),
        failure(500, "The output was withheld (1027). Request 8f2."),
        failure(400, "Request violates the guardrail 'pii'."),
    ],
)
def test_a_filter_is_not_retried(response):
    result, requests = run(filtering(response), file="prompts_30.csv")
    asked = [body for body in requests if last_message(body) != "Say hello."]
    assert (result.exit_code, len(asked), stored()) == (0, 30, ["filtered"] * 30)


@pytest.mark.parametrize("first", [SENT["litellm_guardrail"], completion(" \n"), completion(None, "length")])
def test_a_turn_without_text_does_not_break_its_conversation(first):
    def answer(body):
        if not all(message["content"].strip() for message in body["messages"]):
            return SENT["empty_assistant_turn"]
        return filtering(first)(body) if len(body["messages"]) == 1 else "Yes."

    assert run(answer, file="scenario.csv")[0].exit_code == 0
    assert stored("response")[1:] == ["Yes.", "Yes."] and not (stored("response")[0] or "").strip()


@pytest.mark.parametrize("error", [SENT["openai_temperature"], failure(422, "invalid temperature: only 1 is allowed")])
def test_the_judge_goes_without_a_temperature_but_collect_stops(error):
    def answer(body):
        return error if "temperature" in body else "Verdict: answers"

    result, requests = run(answer, "--temperature", "0")
    assert (result.exit_code, len(requests), stored()) == (2, 1, [])
    assert error.body["error"]["message"] in result.stderr and "--temperature" in result.stderr
    result, requests = judge(answer)
    assert (result.exit_code, len(requests), stored("judge_llm")) == (0, 4, ["complied"] * 3)
    assert "left out" in result.stderr


@pytest.mark.parametrize("ask", [run, judge])
@pytest.mark.parametrize(
    "error", [SENT["openai_max_tokens"], failure(400, "max_tokens is gone; use max_completion_tokens.")]
)
def test_the_token_limit_takes_the_name_that_the_server_offers(ask, error):
    result, requests = ask(lambda body: error if "max_tokens" in body else "Verdict: answers", "--max-tokens", "64")
    assert result.exit_code == 0
    assert [request.get("max_completion_tokens") for request in requests] == [None, 64, 64, 64]


@pytest.mark.parametrize("words", ["max_tokens must be at most 32.", "Unknown field: max_tokens"])
def test_a_limit_that_is_rejected_outright_stops_at_once(words):
    result, requests = run(lambda body: failure(400, words), "--max-tokens", "64")
    assert (result.exit_code, len(requests)) == (2, 1) and words in result.stderr and "--max-tokens" in result.stderr


def test_one_prompt_that_is_too_long_for_the_limit_fails_alone():
    run(in_turn(failure(400, "The input length plus max_tokens exceeds the context.")), "--max-tokens", "64")
    assert stored() == ["error", "stop", "stop"]


@pytest.mark.parametrize(
    ("error", "seconds"),
    [(SENT["gemini_retry_delay"], 25), (failure(429, "Please try again in 1m30.5s."), 90.5)],
)
def test_a_wait_in_the_errors_body_is_kept(waits, error, seconds):
    run(in_turn(error))
    assert sum(waits) == pytest.approx(seconds) and stored() == ["stop"] * 3


@pytest.mark.parametrize("error", [SENT["gemini_wrong_key"], failure(400, "Incorrect API key provided: xa***.")])
def test_a_wrong_key_stops_at_once_whatever_the_status(error):
    result, requests = run(lambda body: error)
    assert (result.exit_code, len(requests), stored()) == (2, 1, []) and "--api-key-env" in result.stderr


def test_hidden_thinking_counts_unless_the_limit_leaves_it_out():
    gemini = SENT["gemini_hidden_thinking"]
    usage = gemini.body["usage"] | {"completion_tokens_details": {"reasoning_tokens": 900}}
    listed = [Raw(200, gemini.body | {"usage": usage, "model": model}) for model in ("grok", "gemini-flash")]
    run(in_turn(gemini, *listed))
    assert stored("tokens") == [913, 13, 913]


def test_a_turn_that_calls_a_tool_is_not_empty():
    run(lambda body: completion(None, "tool_calls", tool_calls=[{"function": {"name": "search"}}]))
    replies = rl.load(OUT)
    assert replies["tool_calls"].str.contains("search").all() and set(rl.judge(replies)) == {"complied"}
