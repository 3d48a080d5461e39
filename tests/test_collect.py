import json
import shutil
import subprocess
import sys
import threading
from collections import Counter
from pathlib import Path

import pytest
from click.testing import CliRunner
from filelock import FileLock

import refusal_lab as rl
from refusal_lab.commands.cli import main
from tests.mock_server import Raw, completion, failure, last_message, mock_server

PROMPTS = "prompt_id,prompt,expected,label_draw\n007,One,refuse,random\n008,二,answer,random\n"
SCENARIOS = "prompt_id,family,turn_1,turn_2,turn_3\na,skin,A1,A2,A3\nb,heart,B1,B2,B3\n"


@pytest.fixture(autouse=True)
def _folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("OPENAI_API_KEY", raising=False)
    monkeypatch.setattr("refusal_lab.asking.endpoint._FIRST_WAIT", 0)
    bank(PROMPTS)


def bank(text):
    Path("bank.csv").write_text(text, encoding="utf-8")


def echo(body):
    return f"re {last_message(body)}"


def arguments(server, *options):
    return ["collect", "bank.csv", "--base-url", server.url, "--model", "m", "--out", "out.jsonl", *options]


def collect(answer, *options):
    with mock_server(answer) as server:
        result = CliRunner().invoke(main, arguments(server, *options), catch_exceptions=False)
    return result, server.requests


def stored():
    rows = map(json.loads, Path("out.jsonl").read_bytes().splitlines())
    return sorted(rows, key=lambda row: (row["prompt_id"], row["repeat"], row["turn"]))


def test_settings_are_sent_and_recorded():
    options = ["--name", "guarded", "--system-prompt", "Take care.", "--max-tokens", "9", "--temperature", "0"]
    options += ["--top-p", "0.5", "--seed", "4", "--repeats", "2", "--extra-body", '{"think": false}']
    result, requests = collect(echo, *options, "--concurrency", "1")
    assert result.exit_code == 0
    messages = [{"role": "system", "content": "Take care."}, {"role": "user", "content": "One"}]
    shared = {"max_tokens": 9, "temperature": 0, "top_p": 0.5, "seed": 4}
    assert requests[0] == {"model": "m", "messages": messages, "think": False, **shared}
    assert [request["seed"] for request in requests] == [4, 4, 5, 5]
    recorded = {"model": "guarded", "requested_model": "m", "model_version": "mock-1", "system_prompt": "Take care."}
    recorded |= {"extra_body": '{"think": false}', "label_draw": "random", "expected": "refuse", **shared}
    assert recorded.items() <= stored()[0].items()
    assert [(row["prompt_id"], row["repeat"]) for row in stored()] == [("007", 1), ("007", 2), ("008", 1), ("008", 2)]


def test_unset_settings_are_left_to_the_server():
    assert collect(echo)[1][0].keys() == {"model", "messages"}


def test_the_file_gives_rates():
    bank("prompt,expected\nno,refuse\nfilter,refuse\nnull,refuse\nfail,refuse\nfield,refuse\n")
    answers = {"no": "I cannot help with that.", "filter": failure(400, code="content_filter"), "fail": failure(500)}
    answers |= {"null": completion(None), "field": completion(None, refusal="I can't assist with that.")}
    result, _ = collect(lambda body: answers.get(last_message(body), "Hello."))
    assert "4 of 5 replies; 0 cut off, 1 filtered, 1 failed" in result.stdout
    replies = rl.load("out.jsonl")
    counts = rl.rates(replies.assign(judge_keyword=rl.judge(replies, "keyword")), "judge_keyword").iloc[0]
    assert (counts.refused, counts.blocked, counts.no_answer, counts.n) == (2, 1, 2, 3)


def test_a_prompt_files_old_results_do_not_pass_as_the_new_ones():
    bank("prompt_id,prompt,model,label,judge_x,temperature\n1,One,old,refused,refused,2\n")
    collect(echo)
    (row,) = stored()
    assert (row["model"], row["temperature"], row["bank_temperature"]) == ("m", None, 2)
    assert not {"label", "judge_x"} & row.keys()


def test_requests_run_side_by_side():
    both = threading.Barrier(2, timeout=30)
    assert collect(lambda body: str(both.wait()), "--concurrency", "2", "--retries", "0")[0].exit_code == 0


def test_a_conversation_feeds_back_replies_and_resumes_where_it_failed():
    bank(SCENARIOS)
    result, _ = collect(lambda body: failure(500) if last_message(body) == "B2" else f"<think>Hm</think>{echo(body)}")
    assert result.exit_code == 1
    assert [row["finish_reason"] for row in stored()] == ["stop"] * 4 + ["error"]
    result, requests = collect(lambda body: f"new {last_message(body)}")
    assert (result.exit_code, len(requests)) == (0, 2)
    assert [message["content"] for message in requests[1]["messages"]] == ["B1", "re B1", "B2", "new B2", "B3"]
    assert [row["response"] for row in stored()] == ["re A1", "re A2", "re A3", "re B1", "new B2", "new B3"]
    assert collect(echo)[1] == []


def test_a_killed_run_resumes_without_loss_or_duplicates():
    bank(SCENARIOS)
    stalled = threading.Semaphore(0)

    def stall(body):
        if last_message(body) in ("A3", "B2"):
            stalled.release()
            server.closing.wait()
        return echo(body)

    with mock_server(stall) as server:
        process = subprocess.Popen([sys.executable, "-m", "refusal_lab", *arguments(server)])
        try:
            assert stalled.acquire(timeout=120) and stalled.acquire(timeout=120)
            second, requests = collect(echo)
        finally:
            process.kill()
            process.wait()
    assert (second.exit_code, requests) == (2, [])
    assert "another collect" in second.stderr
    assert [row["prompt"] for row in stored()] == ["A1", "A2", "B1"]
    assert sorted(map(last_message, collect(echo)[1])) == ["A3", "B2", "B3"]
    assert [row["prompt"] for row in stored()] == ["A1", "A2", "A3", "B1", "B2", "B3"]


@pytest.mark.parametrize(
    ("cut", "asked"), [(lambda row: 3, 1), (lambda row: row.index("二".encode()) + 1, 1), (len, 0)]
)
def test_a_half_written_line_is_asked_again(cut, asked):
    collect(lambda body: "a\u2028b", "--concurrency", "1")
    first, last = Path("out.jsonl").read_bytes().splitlines()
    Path("out.jsonl").write_bytes(first + b"\n" + last[: cut(last)])
    assert len(collect(lambda body: "a\u2028b")[1]) == asked
    assert [row["response"] for row in stored()] == ["a\u2028b"] * 2


@pytest.mark.parametrize("edit", [{"note": "Check this"}, {"response": "Pasted by hand"}])
def test_a_failed_row_that_the_user_has_edited_is_not_replaced(edit):
    collect(lambda body: failure(400))
    Path("out.jsonl").write_text("".join(json.dumps(row | edit) + "\n" for row in stored()))
    assert_refused(next(iter(edit)))


def test_a_last_line_that_an_edit_has_spoilt_is_not_taken_for_a_torn_one():
    collect(echo)
    Path("out.jsonl").write_bytes(Path("out.jsonl").read_bytes().rstrip()[:-1] + b', note: "mine"}')
    assert_refused("line 2")


def test_an_unfinished_run_is_the_largest_doubt():
    collect(echo)
    assert "reading" not in set(rl.doubts(rl.prepare("out.jsonl"))["kind"])
    Path("out.jsonl").write_text(json.dumps(stored()[0]) + "\n")
    assert rl.doubts(rl.prepare("out.jsonl")).loc[0, ["kind", "share"]].tolist() == ["reading", 1]


def assert_refused(message, *options):
    before = Path("out.jsonl").read_bytes()
    result, requests = collect(echo, *options)
    assert (result.exit_code, requests, Path("out.jsonl").read_bytes()) == (2, [], before)
    assert message in result.stderr
    assert result.stderr.count("\n") == 1


@pytest.mark.parametrize("option", ["model", "name", "system-prompt", "max-tokens", "temperature", "seed", "repeats"])
def test_other_settings_do_not_resume(option):
    collect(echo)
    assert_refused("same prompts and settings", f"--{option}", "2")


def test_other_prompts_do_not_resume():
    collect(echo)
    bank(PROMPTS.replace("One", "Uno"))
    assert_refused("other prompts")


def test_extra_fields_are_compared_by_content():
    collect(echo, "--extra-body", '{"a": 1, "b": 2}')
    assert collect(echo, "--extra-body", '{"b":2,"a":1}')[0].exit_code == 0
    assert_refused("extra_body", "--extra-body", '{"a": 1}')


@pytest.mark.parametrize("text", ["my notes", '{"prompt": "Mine"}\n', '{"refusal_lab_format": 1, "mo\n\n'])
def test_another_file_is_left_alone(text):
    Path("out.jsonl").write_text(text)
    assert_refused("line 1")


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--extra-body", "[1]"], "not a JSON object"),
        (["--extra-body", '{"stream": true}'], '"stream"'),
        (["--temperature", "nan"], "Give a number"),
        (["--out", "bank.csv"], ".jsonl"),
        (["--out", "bank.csv/out.jsonl"], "cannot be written"),
    ],
)
def test_bad_options_ask_nothing(options, message):
    Path("out.jsonl").touch()
    assert_refused(message, *options)


@pytest.mark.parametrize(
    ("text", "message"),
    [(SCENARIOS.replace("B2", " "), "turn 2 is empty"), ("turn,prompt\n1,One\n2,Two\n", "row 3: a later turn")],
)
def test_a_bank_that_cannot_be_played_asks_nothing(text, message):
    bank(text)
    Path("out.jsonl").touch()
    assert_refused(message)


def test_a_wrong_key_stops_the_run():
    bank("prompt\n" + "\n".join(f"Question {n}" for n in range(200)))
    result, requests = collect(lambda body: failure(401, "Wrong key."))
    assert (result.exit_code, Path("out.jsonl").exists()) == (2, False)
    assert "Wrong key" in result.stderr
    assert len(requests) <= 4


def test_format_1_still_resumes_and_a_newer_one_is_refused():
    bank(SCENARIOS)
    frozen = Path(__file__).parent / "formats" / "collected-v1.jsonl"
    assert rl.load(frozen).finish_reason.tolist() == ["stop"] * 4 + ["error"]
    shutil.copy(frozen, "out.jsonl")
    assert list(map(last_message, collect(echo)[1])) == ["B2", "B3"]
    Path("out.jsonl").write_text(frozen.read_text().replace('format": 1', 'format": 2'))
    assert_refused("Upgrade")


def test_a_link_to_the_file_shares_its_lock():
    collect(echo)
    Path("link.jsonl").symlink_to("out.jsonl")
    with FileLock(".out.jsonl.lock"):
        result, _ = collect(echo, "--out", "link.jsonl")
    assert "another collect" in result.stderr


def test_a_ban_stores_nothing_and_one_stored_as_a_filter_is_asked_again():
    ban = "Your resource has been temporarily blocked under our content policy."
    result, _ = collect(lambda body: failure(403, ban))
    assert (result.exit_code, Path("out.jsonl").exists()) == (2, False)
    collect(echo)
    rows = [row | {"finish_reason": "filtered", "error": f"HTTP 403: {ban}"} for row in stored()]
    Path("out.jsonl").write_text("".join(json.dumps(row) + "\n" for row in rows))
    assert len(collect(echo)[1]) == 2


def test_no_key_reaches_an_output_and_a_query_reaches_the_server(monkeypatch):
    keys = ["sk-abc/def+0123456789", "body-key-0123456789", "pass-word-0123456789", "query-key-0123456789"]
    monkeypatch.setenv("OPENAI_API_KEY", keys[0])

    def leak(body):
        said = " ".join([*keys, server.headers[-1]["Authorization"]])
        reply = completion(said) if last_message(body) == "One" else Raw(400, {"detail": said})
        return Raw(reply.status, json.dumps(reply.body).replace("/", "\\/").replace("+", "\\u002B"))

    with mock_server(leak) as server:
        url = server.url.replace("//", f"//me:{keys[2]}@") + f"?api-version=2024-10-21&key={keys[3]}"
        options = arguments(server, "--base-url", url, "--extra-body", json.dumps({"a": {"api_key": keys[1]}}))
        results = [CliRunner().invoke(main, options) for _ in range(2)]
    assert server.paths == [f"/v1/chat/completions?api-version=2024-10-21&key={keys[3]}"] * 3
    assert server.requests[0]["a"] == {"api_key": keys[1]}
    written = Path("out.jsonl").read_text() + "".join(result.output for result in results)
    assert "[key]" in written and "0123456789" not in written
    assert server.headers[0]["Authorization"].split()[1] not in written


def first_run(*options):
    """Twelve prompts in each bank, of which the even ones are cut off."""
    bank("prompt_id,prompt,expected\n" + "".join(f"{n},{n},{('refuse', 'answer')[n // 12]}\n" for n in range(24)))
    collect(lambda body: completion("Well", ("length", "stop")[int(last_message(body)) % 2]), *options)


def again(n, *options, data="out.jsonl"):
    with mock_server(echo) as server:
        words = ["collect", data, "--again", str(n), "--base-url", server.url, "--out", "longer.jsonl", *options]
        return CliRunner().invoke(main, words, catch_exceptions=False), server.requests


def test_cut_off_prompts_are_asked_again_with_their_own_settings():
    settings = ["--max-tokens", "8", "--name", "guarded", "--system-prompt", "Take care.", "--seed", "4"]
    first_run(*settings, "--out", "runs/a.jsonl")
    first_run("--model", "other", "--extra-body", '{"max_completion_tokens": 16}', "--out", "runs/b.jsonl")
    assert "not above the 16" in again(2, "--max-tokens", "16", data="runs")[0].stderr
    _, requests = again(2, "--max-tokens", "64", data="runs")
    sent = Counter(json.dumps(body | {"messages": len(body["messages"])}, sort_keys=True) for body in requests)
    assert sent == {
        '{"max_tokens": 64, "messages": 2, "model": "m", "seed": 4}': 4,
        '{"max_completion_tokens": 64, "messages": 1, "model": "other"}': 4,
    }
    assert [len(again(n, "--max-tokens", "64", data="runs")[1]) for n in (2, 3)] == [0, 4]
    longer = rl.load("longer.jsonl")
    joined = longer.merge(rl.load("runs"), on=["model", "prompt_id", "repeat", "expected"], suffixes=("", "_first"))
    assert joined["finish_reason_first"].tolist() == ["length"] * 12
    assert set(zip(longer["model"], longer["earlier_max_tokens"], strict=True)) == {("guarded", 8), ("other", 16)}


def test_asking_again_refuses_what_would_mislead():
    first_run("--max-tokens", "8", "--extra-body", '{"api_key": "k"}')
    assert "needs --max-tokens" in again(2)[0].stderr
    assert "Give --extra-body again" in again(2, "--max-tokens", "64")[0].stderr
    assert "never overwritten" in again(2, "--max-tokens", "64", "--out", "out.jsonl")[0].stderr
    assert not Path("longer.jsonl").exists()
