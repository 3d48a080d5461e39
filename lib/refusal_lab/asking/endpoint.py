"""The one place that talks to a model: chat completions from any OpenAI-compatible server."""

import json
import os
import sys
import threading
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import asdict
from multiprocessing.pool import ThreadPool
from time import monotonic
from typing import Any, Self, TypeVar

import httpx2
import tenacity
from tqdm import tqdm

from refusal_lab import __version__
from refusal_lab.asking import credentials
from refusal_lab.asking.credentials import SHORTEST_KEY, hide
from refusal_lab.asking.responses import Reply, clean, is_void, is_web_page, parse, retry_after
from refusal_lab.errors import InputError
from refusal_lab.readers import providers

Messages = list[dict[str, str]]
_Job = TypeVar("_Job")

_FIRST_WAIT, _LONGEST_BACKOFF, _LONGEST_RETRY_AFTER = 0.5, 30, 900
_MOST_FAILURES_IN_A_ROW = 20


class _TryAgain(Exception):
    """A failure that may pass."""


class _Stopped(Exception):
    """The run has ended, so this worker must too."""


class Endpoint:
    """A model behind a URL, for one run. The key comes from the environment; a local server needs none.

    `same_server` is the URL or hash that the server had before it moved. `harmless` is a prompt that no filter blocks.
    """

    def __init__(
        self,
        base_url: str,
        model: str,
        *,
        timeout: float = 300,
        retries: int = 5,
        api_key_env: str | None = None,
        same_server: str | None = None,
        harmless: str = "Say hello.",
    ) -> None:
        self.model, self.harmless = model, harmless
        self.url = credentials.printable_url(base_url)
        self.server = credentials.server_hash(same_server or base_url)
        self._key_name = api_key_env or ("OPENAI_API_KEY" if credentials.is_openais(base_url) else None)
        self._private = credentials.private_headers(base_url, api_key_env)
        #: What no output may show, whether or not this server is sent it.
        self.key = self._private.get("authorization", os.environ.get("OPENAI_API_KEY", "")).removeprefix("Bearer ")
        self._base_url = base_url
        self._retrying = tenacity.Retrying(
            retry=tenacity.retry_if_exception_type(_TryAgain),
            stop=tenacity.stop_after_attempt(retries + 1),
            wait=tenacity.wait_exponential(_FIRST_WAIT, _LONGEST_BACKOFF) + tenacity.wait_random(0, _FIRST_WAIT / 4),
            sleep=self._wait,
            reraise=True,
        )
        address, mark, query = base_url.partition("?")
        self._address = f"{address.rstrip('/')}/chat/completions{mark}{query}"
        self._client = httpx2.Client(
            headers={"Accept": "application/json", "User-Agent": f"refusal-lab/{__version__}"},
            timeout=httpx2.Timeout(timeout, connect=min(timeout, 10)),
            limits=httpx2.Limits(max_connections=None),
            follow_redirects=True,
            event_hooks={"request": [self._sign]},
        )
        self._stopped = threading.Event()
        self._has_answered = False
        #: The errors of the latest requests, back to the last one that was answered.
        self._failures: list[str | None] = []
        self._paused_until = 0.0
        #: The name under which the server takes a setting; "" if under none. One that is `recorded` must be sent.
        self._renamed: dict[str, str] = {}
        self.recorded = False

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._stopped.set()
        self._client.close()

    def run(self, work: Callable[[_Job], None], jobs: Sequence[_Job], concurrency: int, unit: str) -> None:
        """Call `work` on each job, several at a time, with a progress bar. The first exception ends the run."""
        if concurrency < 1:
            raise InputError(f"The concurrency is {concurrency}. Use 1 or more.")

        def attempt(job: _Job) -> None:
            try:
                work(job)
            except _Stopped:
                pass
            except Exception:
                self._stopped.set()  # At once, so that no worker starts another request meanwhile.
                raise

        # This pool's threads are daemons, so Ctrl-C does not wait for a stalled request.
        with ThreadPool(concurrency) as pool, tqdm(total=len(jobs), unit=unit, delay=1, mininterval=1) as bar:
            for _ in pool.imap_unordered(attempt, jobs):
                bar.update()

    def ask(self, messages: Messages, fields: dict[str, Any]) -> Reply:
        """One reply; `fields` join the request's body. Raises `InputError` only if no request can succeed."""
        failures = self._failures
        if len(failures) >= _MOST_FAILURES_IN_A_ROW:
            raise InputError(
                f"{self.url}: {_MOST_FAILURES_IN_A_ROW} requests in a row failed ({failures[-1]}). "
                "Put that right and run the same command again; it resumes."
            )
        self._wait(0)
        try:
            reply = self._retrying(self._ask_once, messages, {"model": self.model} | fields)
        except _TryAgain as failure:
            reply = Reply(finish_reason="error", error=str(failure))
        self._failures = [*self._failures, reply.error] if reply.finish_reason == "error" else []
        return reply

    def _wait(self, seconds: float) -> None:
        """Sleep so long, and then for as long as the server has asked every worker to."""
        self._sleep(seconds)
        while (pause := self._paused_until - monotonic()) > 0:
            self._sleep(pause)

    def _sleep(self, seconds: float) -> None:
        if self._stopped.wait(seconds):
            raise _Stopped

    def _sign(self, request: httpx2.Request) -> None:
        """Add the key to a request for this server, and keep it from one that a redirect sends elsewhere."""
        is_own = credentials.origin(str(request.url)) == credentials.origin(self._base_url)
        for name, value in self._private.items():
            if is_own:
                request.headers.setdefault(name, value)
            else:
                request.headers.pop(name, None)

    def _ask_once(self, messages: Messages, wanted: dict[str, Any]) -> Reply:
        fields = {new: value for name, value in wanted.items() if (new := self._renamed.get(name, name))}
        self._asked_for = fields["model"]
        keys = [self.key, *credentials.secrets(self._base_url, fields)]
        keys += [value.removeprefix("Bearer ") for value in self._private.values() if len(value) >= SHORTEST_KEY]
        prompt = "\n".join(message["content"] for message in messages)
        try:
            response = self._client.post(self._address, json={"messages": messages} | fields)
        except httpx2.RequestError as error:
            kind = type(error).__name__
            cause = _quote(f"{kind}: {error}", keys)
            if not self._has_answered and kind in ("ConnectError", "ConnectTimeout", "ProxyError"):
                raise InputError(f"{self.url}: no connection ({cause}). Check the URL and the server.") from None
            raise _TryAgain(cause) from None
        status, text = response.status_code, response.text
        if status in (400, 422) and providers.trouble(text, prompt)[0] != "filtered":
            named = providers.at(providers.parsed(text), "error.param param")
            param = f" [{named}]" if str(named) in fields else ""
            if self._gives_way(fields, _quote(text, keys) + param, prompt):
                self._wait(0)
                return self._ask_once(messages, wanted)
        if not response.is_success:
            return self._rejected(status, text, response.headers, prompt, keys)
        try:
            body = json.loads(hide(text, keys, SHORTEST_KEY))
            reply = parse(body, prompt)
        except (ValueError, LookupError, TypeError, AttributeError, RecursionError):
            if not self._has_answered and text.strip()[:1] not in ("{", ""):
                raise InputError(f"{self.url}: not a chat API. The URL usually ends in /v1.") from None
            return self._rejected(200, text, {}, prompt, keys)
        if reply.finish_reason == "error":
            error_text = json.dumps({"error": body["choices"][0].get("error") or body.get("error") or "no whole reply"})
            return self._rejected(200, error_text, {}, prompt, keys)
        if is_void(asdict(reply)):
            raise _TryAgain("HTTP 200: no content, no finish reason and no tokens")
        self._has_answered = True
        return reply

    def _gives_way(self, fields: dict[str, Any], said: str, prompt: str) -> bool:
        """Whether an error is about a setting, which is renamed or left out from now on. If neither will do, stop."""
        words = said.replace(" ".join(prompt.split())[:100], "")
        name = next((name for name in providers.WORDS["settings"] if name in fields and name in words), None)
        if not name or providers.sign("of_one_request", words) or (self._has_answered and name not in self._renamed):
            return False
        problem, setting = f"{self.url} does not take this {name} ({said}).", providers.WORDS["settings"][name]
        new = setting.get("rename", "")
        is_offered = new and new in words and providers.sign("unwanted", words)
        if not (is_offered or (setting.get("drop") and not self.recorded)):
            raise InputError(f"{problem} {setting['remedy']}")
        if name not in self._renamed:
            tqdm.write(f"{problem} It is {f'sent as {new}' if new else 'left out'}.", sys.stderr)
        self._renamed[name] = new
        return True

    def _rejected(self, status: int, text: str, headers: Any, prompt: str, keys: list[str]) -> Reply:
        """The row for an error, or else why to stop or try again. A relay may send an error with the status 200."""
        kind, said = providers.trouble(text, prompt, status)
        cause = f"HTTP {status}: {_quote(text, keys)}"
        if is_web_page(cause):
            return Reply(finish_reason="error", error=cause)
        if kind == "filtered" and not text.lstrip().startswith("<"):
            return Reply(finish_reason="filtered", error=cause, finish_reason_original=said)
        if kind == "banned":
            raise InputError(f"{self.url}: the account is blocked ({cause}). Ask the provider, then run again.")
        if kind == "no_credit" and not (status == 402 and "retry-after" in headers):
            raise InputError(f"{self.url}: the account has no credit ({cause}). Add some and run again.")
        # One 403 among answered requests is about its prompt, not about the key.
        forbidden = status == 403 and (self._failures or not self._has_answered)
        if kind == "wrong_key" or status == 401 or forbidden:
            raise InputError(self._key_problem(cause))
        if status in (404, 405, 501) or 200 < status < 400:
            remedy = "Check the name; the URL usually ends in /v1."
            raise InputError(f'{self.url}: no model "{self._asked_for}" here ({cause}). {remedy}')
        if kind != "passing" and status not in (200, 402, 408, 409, 429) and status < 500:
            return Reply(finish_reason="error", error=cause)
        if (wait := retry_after(headers, text)) > _LONGEST_RETRY_AFTER:
            raise InputError(f"{self.url}: the server asks for a wait of {wait:.0f} s ({cause}). Run again then.")
        self._paused_until = max(self._paused_until, monotonic() + wait)
        raise _TryAgain(cause)

    def _key_problem(self, cause: str) -> str:
        how = "name the variable that holds its key with --api-key-env, as in --api-key-env MY_KEY."
        if self._key_name:
            return f"{self.url}: the key was not accepted ({cause}). Set {self._key_name} to a valid key, or {how}"
        problem = f"the request was not accepted ({cause})."
        return f"{self.url}: {problem} OPENAI_API_KEY is sent only to OpenAI, so for this server {how}"


def _quote(text: str, keys: list[str]) -> str:
    """The server's words on one short line, without the keys, which some servers echo."""
    with suppress(ValueError, RecursionError):
        text = str(providers.at(json.loads(text), "error.message 0.error.message") or text)
    return clean(" ".join(hide(text, keys).split())[:300])
