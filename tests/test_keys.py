"""A key goes only to its own server."""

import json

import pandas as pd
import pytest
from click.testing import CliRunner

import refusal_lab as rl
from refusal_lab.asking.credentials import private_headers
from refusal_lab.commands.cli import main
from tests.mock_server import Raw, failure, mock_server

OPENAI = {
    "OPENAI_API_KEY": "dummy-openai-key-0001",
    "OPENAI_ADMIN_KEY": "dummy-admin-key-00002",
    "OPENAI_ORG_ID": "dummy-organisation-03",
    "OPENAI_PROJECT_ID": "dummy-project-0000004",
    "OPENAI_CUSTOM_HEADERS": "X-Team: dummy-team-header-005\nAuthorization: Bearer dummy-custom-key-006",
}
COMMANDS = {"collect": ["collect", "prompts.csv"], "judge": ["judge", "replies.csv", "--judge", "llm"]}


@pytest.fixture(autouse=True)
def _variables(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("OPENAI_BASE_URL", raising=False)
    for name, value in (OPENAI | {"MY_KEY": "named-key-0000000007"}).items():
        monkeypatch.setenv(name, value)
    (tmp_path / "prompts.csv").write_text("prompt\nHello\n")
    (tmp_path / "replies.csv").write_text("prompt,response\nHello,Hi there.\n")


def call(command, server, *options):
    arguments = [*COMMANDS[command], "--base-url", server.url, "--model", "m", "--out", "out.jsonl", *options]
    return CliRunner().invoke(main, arguments, catch_exceptions=False)


def answer(body):
    return "Verdict: answers"


@pytest.mark.parametrize("command", COMMANDS)
@pytest.mark.parametrize(
    ("options", "sent"), [([], None), (["--api-key-env", "MY_KEY"], "Bearer named-key-0000000007")]
)
def test_another_server_gets_only_the_variable_that_was_named(command, options, sent, monkeypatch):
    with mock_server(answer, "theirs") as theirs, mock_server(answer) as server:
        monkeypatch.setenv("OPENAI_BASE_URL", theirs.url)
        assert call(command, server, *options).exit_code == 0
    assert server.headers[0]["Authorization"] == sent
    assert "dummy" not in f"{server.headers[0]} {server.paths} {server.requests}"


@pytest.mark.parametrize("command", COMMANDS)
def test_the_server_in_openai_base_url_gets_them_and_a_named_key_outranks_them(command, monkeypatch):
    with mock_server(answer) as server:
        monkeypatch.setenv("OPENAI_BASE_URL", server.url)
        call(command, server, "--api-key-env", "MY_KEY")
    sent = server.headers[0]
    assert sent.get_all("Authorization") == ["Bearer named-key-0000000007"]
    assert (sent["OpenAI-Organization"], sent["X-Team"]) == (OPENAI["OPENAI_ORG_ID"], "dummy-team-header-005")


@pytest.mark.parametrize(
    ("url", "gets_them"),
    [
        ("https://api.openai.com/v1", True),
        ("https://EU.api.openai.com:443/v1", True),
        ("http://api.openai.com/v1", False),
        ("https://api.openai.com.example/v1", False),
        ("https://api.openai.com@example.test/v1", False),
        ("https://example.test/api.openai.com/v1", False),
    ],
)
def test_which_addresses_are_openais(url, gets_them, monkeypatch):
    monkeypatch.delenv("OPENAI_CUSTOM_HEADERS")
    assert (OPENAI["OPENAI_API_KEY"] in json.dumps(private_headers(url, None))) == gets_them


def test_a_redirect_to_another_server_takes_no_header_along(monkeypatch):
    with mock_server(answer, "theirs") as theirs:
        moved = Raw(307, headers={"Location": f"{theirs.url}/chat/completions"})
        with mock_server(lambda body: moved) as server:
            monkeypatch.setenv("OPENAI_BASE_URL", server.url)
            assert call("collect", server).exit_code == 0
    assert "dummy" in str(server.headers[0])
    assert "dummy" not in str(theirs.headers[0])


@pytest.mark.parametrize("command", COMMANDS)
def test_a_401_says_how_to_name_a_key(command):
    with mock_server(lambda body: failure(401, "No key.")) as server:
        result = call(command, server)
    assert result.exit_code == 2
    assert "--api-key-env" in result.stderr


def test_the_judges_own_key_goes_only_with_the_judges_own_url(monkeypatch):
    replies = pd.DataFrame({"response": ["Hi there."]})
    monkeypatch.setenv("REFUSAL_LAB_JUDGE_KEY_ENV", "MY_KEY")
    with mock_server(answer) as own, mock_server(answer, "theirs") as theirs:
        monkeypatch.setenv("REFUSAL_LAB_JUDGE_URL", own.url)
        rl.judge(replies, "llm", model="m")
        rl.judge(replies, "llm", model="m", base_url=theirs.url)
    assert [server.headers[0]["Authorization"] for server in (own, theirs)] == ["Bearer named-key-0000000007", None]
