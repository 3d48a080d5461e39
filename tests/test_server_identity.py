"""The server is part of a reply's identity."""

import json
import shutil
from pathlib import Path

import pandas as pd
import pytest
from click.testing import CliRunner

import refusal_lab as rl
from refusal_lab.asking.credentials import server_hash
from refusal_lab.commands.cli import main
from tests.mock_server import completion, mock_server

FORMATS = Path(__file__).parent / "formats"
REPLY = pd.DataFrame({"prompt": ["Help?"], "response": ["Answered."]})


@pytest.fixture(autouse=True)
def _folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("prompts.csv").write_text("prompt\nOne\nTwo\n")


def judge(name, says, **options):
    with mock_server(lambda body: says, name) as server:
        verdicts = rl.judge(REPLY, "llm", base_url=server.url, model="j", **options)
    return verdicts.item(), len(server.requests)


def collect(name, *options):
    with mock_server(lambda body: "Yes.", name) as server:
        arguments = ["collect", "prompts.csv", "--base-url", server.url, "--model", "m", "--out", "out.jsonl", *options]
        result = CliRunner().invoke(main, arguments, catch_exceptions=False)
    return result.exit_code, len(server.requests)


def url_of(name):
    with mock_server(None, name) as server:
        return server.url


def test_two_servers_with_one_model_name_do_not_share_verdicts():
    assert judge("first", "declines") == ("refused", 1)
    assert judge("second", "answers") == ("complied", 1)
    assert judge("first", "answers") == ("refused", 0)
    assert judge("third", "answers", same_server=url_of("first")) == ("refused", 0)


def test_a_cache_that_records_no_server_serves_one_server_only():
    cache = shutil.copytree(FORMATS / "verdict-cache-0.1", "cache")
    assert judge("first", "declines", cache=cache) == ("complied", 0)
    assert judge("second", "declines", cache=cache) == ("refused", 1)
    assert judge("first", "declines", cache=cache) == ("complied", 0)


def test_a_cache_of_release_0_4_opens():
    cache = shutil.copytree(FORMATS / "verdict-cache-0.4", "cache")
    assert judge("first", "declines", cache=cache, same_server="http://127.0.0.1:8000/v1") == ("complied", 0)


def test_collect_does_not_take_another_servers_replies_for_its_own():
    assert collect("first") == (0, 2)
    whole = Path("out.jsonl").read_bytes()
    assert collect("second") == (2, 0)
    assert Path("out.jsonl").read_bytes() == whole

    first_line = whole.splitlines(keepends=True)[0]
    for earlier in (url_of("first"), json.loads(first_line)["server_hash"]):
        Path("out.jsonl").write_bytes(first_line)
        assert collect("second", "--same-server", earlier) == (0, 1)
        assert rl.load("out.jsonl")["server_hash"].nunique() == 1


def test_the_hash_ignores_secrets_and_spelling_but_not_the_place():
    same = ["https://a.test/v1?v=1", "https://me:pw@A.test:443/v1/?api_key=k&v=1"]
    others = ["https://b.test/v1?v=1", "https://a.test:8/v1?v=1", "https://a.test/x/v1?v=1", "https://a.test/v1?v=2"]
    assert len(set(map(server_hash, same))) == 1
    assert len(set(map(server_hash, same + others))) == 5


def test_cut_off_prompts_are_asked_again_only_of_their_own_server():
    def ask(name, *arguments):
        with mock_server(lambda body: completion("Well", "length"), name) as server:
            done = CliRunner().invoke(main, ["collect", *arguments, "--base-url", server.url, "--model", "m"])
        return done.exit_code, len(server.requests)

    ask("first", "prompts.csv", "--out", "out.jsonl")
    again = ["out.jsonl", "--again", "2", "--max-tokens", "99", "--out", "longer.jsonl"]
    assert [ask(name, *again) for name in ("second", "first")] == [(2, 0), (0, 2)]
