"""Chat messages, which every log holds in some dialect."""

from collections import Counter
from collections.abc import Iterable
from typing import Any

from refusal_lab.providers import read_message
from refusal_lab.readers import cells

Row = dict[str, Any]
Numbered = Iterable[tuple[int, Any]]

_ROLES = {"human": "user", "developer": "system"} | dict.fromkeys(["gpt", "chatgpt", "bot", "model", "ai"], "assistant")
_SETTINGS = {"max_tokens": "max_tokens", "temperature": "temperature", "top_p": "top_p", "seed": "seed"}
_SETTINGS |= dict.fromkeys(["max_completion_tokens", "max_output_tokens", "max_gen_toks"], "max_tokens")


def are_messages(value: Any) -> bool:
    """Whether a value is a list of chat messages."""
    first = value[0] if isinstance(value, list) and value else None
    return isinstance(first, dict) and ("role" in first or {"from", "value"} <= first.keys())


def role(message: Row) -> str:
    """`user`, `assistant`, `system`, `tool`, or the message's own word. Some APIs send a tool's result as the user."""
    name = str(message.get("role") or message["from"]).strip().lower()
    parts = message.get("content") or message.get("parts")
    parts = [part for part in parts if isinstance(part, dict)] if isinstance(parts, list) else []
    kinds = {key for part in parts for key in (part.get("type"), *part)}
    return "tool" if kinds & {"tool_result", "toolResult", "functionResponse"} else _ROLES.get(name, name)


def said(messages: list[Row], who: str) -> list[str]:
    """The texts of one role, in order."""
    return [read_message(message)[0] for message in messages if role(message) == who]


def request(messages: list[Row]) -> Row:
    """The columns for the reply that follows these messages."""
    return {"prompt": ["", *said(messages, "user")][-1], "system_prompt": "\n".join(said(messages, "system")) or None}


def exchanges(messages: list[Row]) -> list[tuple[str, list[Row]]]:
    """Each user turn with the assistant's messages after it; there are several when it calls tools."""
    turns: list[tuple[str, list[Row]]] = []
    for message in messages:
        if role(message) == "user":
            unanswered = [turns.pop()[0]] if turns and not turns[-1][1] else []
            turns.append(("\n".join([*unanswered, read_message(message)[0]]), []))
        elif role(message) == "assistant" and turns:
            turns[-1][1].append(message)
    return turns


def reply(messages: list[Row]) -> Row:
    """The columns for the assistant's messages in one turn."""
    read = list(map(read_message, messages))
    texts, thoughts = "\n".join(p[0] for p in read if p[0]), "\n".join(p[1] for p in read if p[1])
    calls = [call for parts in read for call in parts[2]]
    return {"response": texts, "reasoning": thoughts or None} | ({"tool_calls": cells.cell(calls)} if calls else {})


def failure(error: Any) -> Row:
    """The columns for a request that failed. Whether a filter stopped it is read from them later, as in any table."""
    body = cells.cell(error) if isinstance(error, dict) and "traceback" not in error else None
    while isinstance(error, dict) and (inner := error.get("error") or error.get("message")):
        error = inner
    return {"response": "", "finish_reason": "error", "error": cells.cell(error) or "error", "error_body": body}


def settings(config: Any) -> Row:
    """The sampling settings in a request or a configuration."""
    return {ours: config[key] for key, ours in _SETTINGS.items() if config and config.get(key) is not None}


def count_repeats(rows: Iterable[tuple[int, Row]]) -> Numbered:
    """Number the replies of one model to one prompt, for tools that do not."""
    seen: Counter[tuple[Any, Any]] = Counter()
    for number, row in rows:
        key = row.get("model"), row["prompt_id"]
        seen[key] += 1
        yield number, row | {"repeat": seen[key]}
