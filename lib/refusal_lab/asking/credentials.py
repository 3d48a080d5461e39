"""A server's URL and keys, kept out of every output."""

import hashlib
import json
import os
import re
from base64 import b64encode
from collections.abc import Iterable
from contextlib import suppress
from typing import Any
from urllib.parse import parse_qsl, unquote, urlsplit

from refusal_lab.errors import InputError
from refusal_lab.readers.providers import SECRET, without_keys

#: A shorter key is a placeholder such as "ollama", which a reply may well contain.
SHORTEST_KEY = 12
_OPENAI_HEADERS = {"OPENAI_ORG_ID": "OpenAI-Organization", "OPENAI_PROJECT_ID": "OpenAI-Project"}


def printable_url(base_url: str) -> str:
    """The URL without a password or query, which may hold a key."""
    with suppress(ValueError):
        url = urlsplit(base_url)
        whole = base_url.isprintable() and not (url.port and "@" in base_url and "@" not in url.netloc)
        if url.scheme in ("http", "https") and url.hostname and url.port != 0 and whole:
            return f"{url.scheme}://{url.netloc.rpartition('@')[2]}{url.path}"
    raise InputError(
        "The base URL cannot be read. Write it like http://127.0.0.1:8000/v1, with any password %-encoded."
    )


def origin(url: str) -> tuple[str, str, int]:
    """The scheme, host and port, which together name a server."""
    parts = urlsplit(url)
    return parts.scheme, parts.hostname or "", parts.port or (443 if parts.scheme == "https" else 80)


def server_hash(url: str) -> str:
    """What records a server without showing it. A new password or key leaves it the same, and a hash is its own."""
    if re.fullmatch("[0-9a-f]{12}", url):
        return url
    path = urlsplit(printable_url(url)).path.rstrip("/")
    query = sorted(pair for pair in parse_qsl(urlsplit(url).query) if not SECRET.fullmatch(pair[0]))
    return hashlib.sha256(json.dumps([*origin(url), path, query]).encode()).hexdigest()[:12]


def is_openais(url: str) -> bool:
    """Whether the OPENAI_ variables are meant for this server: it is OpenAI's, or the one in OPENAI_BASE_URL."""
    scheme, host, port = origin(url)
    if (scheme, port) == ("https", 443) and f".{host}".endswith(".api.openai.com"):
        return True
    with suppress(ValueError):
        return origin(os.environ.get("OPENAI_BASE_URL", "").strip()) == (scheme, host, port)
    return False


def private_headers(url: str, key_variable: str | None) -> dict[str, str]:
    """The headers that this server, and no other, may get. The key that the user named outranks all others."""
    headers = _openai_headers() if is_openais(url) else {}
    if key_variable is None:
        return headers
    if not (key := _variable(key_variable)):  # The name is not repeated: it may be the key itself, given by mistake.
        raise InputError("The variable named for the API key is not set. Give the variable's name, not the key.")
    return headers | {"authorization": f"Bearer {key}"}


def _openai_headers() -> dict[str, str]:
    headers = {header: _variable(name) for name, header in _OPENAI_HEADERS.items()}
    if key := _variable("OPENAI_API_KEY"):
        headers["Authorization"] = f"Bearer {key}"
    for line in os.environ.get("OPENAI_CUSTOM_HEADERS", "").splitlines():
        name, _, value = line.partition(":")
        headers[_sendable("OPENAI_CUSTOM_HEADERS", name)] = _sendable("OPENAI_CUSTOM_HEADERS", value)
    return {name.lower(): value for name, value in headers.items() if value}


def _variable(name: str) -> str:
    return _sendable(name, os.environ.get(name, ""))


def _sendable(variable: str, text: str) -> str:
    text = text.strip()
    if not (text.isascii() and text.isprintable()):
        raise InputError(f"{variable} holds a character that no key has. Copy the key again.")
    return text


def secrets(base_url: str, fields: dict[str, Any]) -> list[str]:
    """The password in a URL, also as it is sent, and the values in its query or a request that are named like keys."""
    url = urlsplit(base_url)
    login = f"{unquote(url.username or '')}:{unquote(url.password or '')}"
    found = [unquote(url.password or url.username or ""), b64encode(login.encode()).decode()] if login != ":" else []
    pairs = parse_qsl(url.query)
    json.loads(json.dumps(fields), object_pairs_hook=pairs.extend)
    named = [value for name, value in pairs if SECRET.fullmatch(name)]
    return found + [value.removeprefix("Bearer ") for value in named if isinstance(value, str)]


def masked(extra_body: str | None, key: str = "") -> str | None:
    """Request fields as they may be stored: without the key, or any text that is named like one."""
    return extra_body and hide(without_keys(extra_body), [key], SHORTEST_KEY)


def hide(text: str, keys: Iterable[str], shortest: int = 1) -> str:
    """Text with "[key]" for each key, however JSON or a URL has escaped its characters."""
    for key in sorted((key for key in keys if len(key) >= shortest), key=len, reverse=True):
        spellings = (rf"(?:\\{{0,7}}{re.escape(c)}|(?i:\\{{1,4}}u{ord(c):04x}|%{ord(c):02x}))" for c in key)
        text = re.sub("".join(spellings), "[key]", text)
    return text
