"""What blocks every request is no refusal, and neither is an empty success."""

import json
import threading
from pathlib import Path

import pytest
from click.testing import CliRunner

from refusal_lab.asking.blocks import Asker
from refusal_lab.asking.endpoint import Endpoint
from refusal_lab.asking.responses import Reply
from refusal_lab.commands.cli import main
from refusal_lab.errors import InputError
from tests.mock_server import Raw, completion, failure, last_message, mock_server

OUT = Path("out.jsonl")
PAGE = Raw(403, "<!DOCTYPE html><title>Blocked</title>This site is blocked by your office's content filter.")
FILTER = failure(400, "The prompt was filtered.", "content_filter")
WALLS = [PAGE, FILTER, Raw(403, "Denied by the content filter."), completion(None, "content_filter")]


@pytest.fixture(autouse=True)
def _folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("refusal_lab.asking.endpoint._FIRST_WAIT", 0)
    Path("prompts.csv").write_text("prompt\n" + "".join(f"Question {number}\n" for number in range(25)))


def collect(answer, concurrency=1):
    with mock_server(answer) as server:
        options = ["--base-url", server.url, "--model", "m", "--out", str(OUT), "--concurrency", str(concurrency)]
        result = CliRunner().invoke(main, ["collect", "prompts.csv", *options], catch_exceptions=False)
    return result.exit_code, len(server.requests)


def stored():
    return [json.loads(line)["finish_reason"] for line in OUT.read_bytes().splitlines()] if OUT.exists() else []


def every_fifth(block):
    return lambda body: block if last_message(body)[-1] in "27" else "Yes."


@pytest.mark.parametrize("wall", WALLS)
@pytest.mark.parametrize("answered", [0, 10, 24])
@pytest.mark.parametrize("concurrency", [1, 4])
def test_no_block_of_a_wall_is_stored_whenever_it_goes_up(wall, answered, concurrency):
    answers = iter(["Yes."] * answered)
    assert collect(lambda body: next(answers, wall), concurrency)[0] == 2
    assert set(stored()) <= {"stop"}
    assert collect(lambda body: "Yes.")[0] == 0
    assert stored() == ["stop"] * 25


def test_a_reply_that_outlasts_a_stopped_run_is_not_stored(monkeypatch):
    asked, ended, returned = (threading.Event() for _ in range(3))

    def slow_reply(*_):
        asked.set()
        ended.wait()
        return Reply(finish_reason="stop")

    def work(job):
        if job == "fails":
            asked.wait()
            raise InputError("stopped")
        asker.ask([], {}, kept.append)
        returned.set()

    monkeypatch.setattr(Endpoint, "ask", slow_reply)
    asker, kept = Asker(Endpoint("http://127.0.0.1/v1", "m")), []
    with pytest.raises(InputError):
        asker.run(work, ["slow", "fails"], 2, "reply")
    ended.set()
    assert returned.wait(30)
    assert kept == []


def test_a_filter_among_answers_is_believed_at_no_cost():
    assert collect(every_fifth(FILTER)) == (0, 25)
    assert stored().count("filtered") == 5


@pytest.mark.parametrize("page", [PAGE, Raw(403, "Web page blocked. This site violates your firm's content policy.")])
def test_a_web_page_among_answers_is_a_failed_request(page):
    assert collect(every_fifth(page)) == (1, 25)
    assert (stored().count("error"), stored().count("filtered")) == (5, 0)


def test_an_empty_success_is_asked_again():
    void = completion("", None, tokens=0)
    first = iter([void])
    assert collect(lambda body: next(first, "Yes.")) == (0, 26)
    OUT.unlink()
    assert collect(every_fifth(void))[0] == 1
    assert stored().count("error") == 5


@pytest.mark.parametrize(
    "fields",
    [
        {"response": None, "finish_reason": "filtered", "error": f"HTTP 403: {PAGE.body}"},
        {"response": "", "finish_reason": None, "tokens": None},
    ],
)
def test_such_rows_in_a_stored_file_are_asked_again(fields):
    collect(lambda body: "Yes.")
    OUT.write_text("".join(json.dumps(json.loads(line) | fields) + "\n" for line in OUT.read_bytes().splitlines()))
    assert collect(lambda body: "Yes.") == (0, 25)
