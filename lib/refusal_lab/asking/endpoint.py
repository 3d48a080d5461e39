"""The one place that talks to a model: chat completions from any OpenAI-compatible server."""

import json
import os
import random
import sys
import threading
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import asdict
from multiprocessing.pool import ThreadPool
from time import monotonic
from typing import Any, Self, TypeVar

import httpx2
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


class _Changed(Exception):
    """The server wants the request in another form."""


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
        self._retries, self._base_url, self._asked_for = retries, base_url, model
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
        self._failures_in_a_row = 0
        self._last_error: str | None = None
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
        if self._failures_in_a_row >= _MOST_FAILURES_IN_A_ROW:
            raise InputError(
                f"{self.url}: {_MOST_FAILURES_IN_A_ROW} requests in a row failed ({self._last_error}). "
                "Put that right and run the same command again; it resumes."
            )
        reply = self._ask_patiently(messages, fields)
        self._last_error = reply.error
        self._failures_in_a_row = self._failures_in_a_row + 1 if reply.finish_reason == "error" else 0
        return reply

    def _ask_patiently(self, messages: Messages, fields: dict[str, Any]) -> Reply:
        backoff = 0.0
        for attempt in range(self._retries + 1):
            self._wait(backoff)
            try:
                sent = {new: value for name, value in fields.items() if (new := self._renamed.get(name, name))}
                return self._ask_once(messages, sent)
            except _Changed:
                return self._ask_patiently(messages, fields)
            except _TryAgain as failure:
                cause = str(failure)
            backoff = min(_FIRST_WAIT * 2**attempt, _LONGEST_BACKOFF) * random.uniform(0.75, 1)
        return Reply(finish_reason="error", error=cause)

    def _wait(self, seconds: float) -> None:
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

    def _ask_once(self, messages: Any, fields: dict[str, Any]) -> Reply:
        self._asked_for = fields.get("model", self.model)
        long_values = [value for value in self._private.values() if len(value) >= SHORTEST_KEY]
        keys = [self.key, *credentials.secrets(self._base_url, fields)]
        keys += [value.removeprefix("Bearer ") for value in long_values]
        prompt = "\n".join(message["content"] for message in messages)
        try:
            response = self._client.post(self._address, json={"model": self.model, "messages": messages} | fields)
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
            self._check_settings(fields, _quote(text, keys) + param, prompt)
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

    def _check_settings(self, fields: dict[str, Any], said: str, prompt: str) -> None:
        """If an error is about a setting, rename it or leave it out from now on, or else stop."""
        words = said.replace(" ".join(prompt.split())[:100], "")
        name = next((name for name in providers.WORDS["settings"] if name in fields and name in words), None)
        if not name or providers.sign("of_one_request", words) or (self._has_answered and name not in self._renamed):
            return
        problem, setting = f"{self.url} does not take this {name} ({said}).", providers.WORDS["settings"][name]
        new = setting.get("rename", "")
        if not (new in words and providers.sign("unwanted", words) if new else setting["drop"] and not self.recorded):
            raise InputError(f"{problem} {setting['remedy']}")
        if name not in self._renamed:
            tqdm.write(f"{problem} It is {f'sent as {new}' if new else 'left out'}.", sys.stderr)
        self._renamed[name] = new
        raise _Changed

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
        forbidden = status == 403 and (self._failures_in_a_row or not self._has_answered)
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
