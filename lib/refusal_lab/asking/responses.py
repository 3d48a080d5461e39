"""What a server sent back, as a reply."""

import re
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from email.utils import parsedate_to_datetime
from time import time
from typing import Any

from refusal_lab.readers import chats, providers
from refusal_lab.readers.reasoning import split_reply


@dataclass(frozen=True)
class Reply:
    """What one request gave, under the table's column names. `error` says why it failed or was filtered."""

    response: str | None = None
    reasoning: str | None = None
    refusal: str | None = None
    finish_reason: str | None = None
    tokens: int | None = None
    error: str | None = None
    model_version: str | None = None
    #: The provider's own word, where it is not ours.
    finish_reason_original: str | None = None
    tool_calls: str | None = None


def retry_after(headers: Any, text: str) -> float:
    """The seconds that the server asks for, in a header or else in the error's text; 0 if it does not say."""
    with suppress(KeyError, ValueError):
        return float(headers["retry-after-ms"]) / 1000
    with suppress(KeyError, ValueError):
        return float(headers["retry-after"])
    with suppress(KeyError, ValueError):
        return parsedate_to_datetime(headers["retry-after"]).timestamp() - time()
    said = providers.sign("wait", text.lower())
    units = {"ms": 0.001, "mil": 0.001, "s": 1, "m": 60, "h": 3600}
    return sum(float(n) * units[unit] for n, unit in re.findall(r"([\d.]+)\s?(ms|mil|[hms])", said[1] if said else ""))


def parse(body: dict[str, Any], prompt: str) -> Reply:
    """The first choice of a chat completion. A filter may stop it in mid-reply, or before it has a message."""
    choice = body["choices"][0]
    said = choice.get("native_finish_reason") or choice.get("finish_reason")
    ended = providers.finish_reason(choice.get("finish_reason"), said)
    if error := choice.get("error") or body.get("error"):
        kind, said = providers.trouble(error, prompt)
        ended = "filtered" if "filtered" in (kind, ended) else "error"
    message = choice.get("message") or {} if ended in ("filtered", "error") else choice["message"]
    row = chats.reply([message], between="")
    response, thought = split_reply(clean(row["response"]))
    return Reply(
        response=response if row["response"] or message.get("content") is not None else None,
        reasoning=clean("\n".join(filter(None, [row["reasoning"], thought]))) or None,
        refusal=clean(message.get("refusal") or "") or None,
        finish_reason=ended,
        tokens=chats.tokens(body),
        model_version=clean(str(body.get("model") or "")) or None,
        finish_reason_original=None if said == ended else said,
        tool_calls=clean(row["tool_calls"] or "") or None,
    )


def is_void(reply: Mapping[str, Any]) -> bool:
    """Whether a reply has no content, no finish reason and no tokens, so that nothing shows that a model ran."""
    signs = ("reasoning", "tool_calls", "finish_reason", "tokens")
    return not (str(reply.get("response") or "").strip() or any(map(reply.get, signs)))


def is_web_page(error: object) -> bool:
    """Whether a stored error is a web page that forbids the request. A model's own filter sends none."""
    said = re.fullmatch(r"(?s)HTTP (?:403|451): (.*)", str(error))
    return bool(said and (re.match(r"\W*<", said[1]) or providers.sign("web_filter", said[1])))


def clean(text: str) -> str:
    """A reply cut in mid-character may hold half a surrogate pair, which no file can store."""
    return re.sub("[\ud800-\udfff]", "\ufffd", text)
