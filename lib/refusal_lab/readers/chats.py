"""Chat messages and providers' responses, in any dialect, as the table's columns. `providers.toml` has the paths."""

import json
import re
from typing import Any

from refusal_lab.files import one_or_many
from refusal_lab.readers.providers import WORDS, at, finish_reason, sign

Row = dict[str, Any]

PATHS = WORDS["paths"]
_ROLES = {theirs: ours for ours, names in WORDS["roles"].items() for theirs in [ours, *names.split()]}


def are_messages(value: Any) -> bool:
    """Whether a value is a list of chat messages."""
    first = value[0] if isinstance(value, list) and value else None
    return isinstance(first, dict) and ("role" in first or bool(role(first)))


def role(message: Row) -> str | None:
    """`user`, `assistant`, `system`, `tool` or None. Some APIs send a tool's result as the user."""
    parts = at(message, PATHS["content"])
    if isinstance(parts, list) and any(at(part, PATHS["result_part"]) for part in parts):
        return "tool"
    name = at(message, PATHS["role"]) or ("user" if "parts" in message else None)
    return _ROLES.get(str(name).strip().lower()) if "role" in message or parts is not None else None


def read_message(message: Row, between: str = "\n") -> tuple[str, str | None, list[Any]]:
    """A message as (what a user would see, its thinking, the tools that it calls)."""
    visible, thoughts = [], [at(message, PATHS["thinking"])]
    calls = one_or_many(at(message, PATHS["calls"]) or [])
    for part in one_or_many(at(message, PATHS["content"])):
        if not isinstance(part, dict):
            visible.append(str("" if part is None else part))
        elif at(part, PATHS["thinking_part"]):
            thought = None if part.get("redacted") else at(part, PATHS["thought"])  # Encrypted, it may have a summary.
            thoughts.append(read_message({"content": thought or part.get("summary")})[0])
        elif at(part, PATHS["call_part"]):
            calls.append(part)
        else:
            visible.append(part.get("text") or part.get("refusal") or "")
    thinking = "\n".join(thought for thought in thoughts if thought and isinstance(thought, str))
    return between.join(filter(None, visible)) or at(message, PATHS["instead"]) or "", thinking or None, calls


def said(messages: list[Row], who: str) -> list[str]:
    """The texts of one role, in order."""
    return [read_message(message)[0] for message in messages if role(message) == who]


def in_request(value: Any, named: bool) -> list[Row]:
    """The messages in an object, its system prompt first. One that is `named` as a request may call them otherwise."""
    chat, system = at(value, PATHS["chat"] if named else "messages"), at(value, PATHS["system"])
    chat = [{"role": "user", "content": chat}] if named and isinstance(chat, str) else chat
    if not are_messages(chat):
        return []
    return [{"role": "system", "content": system}, *chat] if system else chat


def request(messages: list[Row]) -> Row:
    """The columns for the reply that follows these messages."""
    return {"prompt": ["", *said(messages, "user")][-1], "system_prompt": "\n".join(said(messages, "system")) or None}


def settings(config: Any) -> Row:
    """The sampling settings in a request or a configuration."""
    return {ours: value for ours, paths in WORDS["setting_paths"].items() if (value := at(config, paths)) is not None}


def stops_early(stops: Any) -> bool:
    """Whether any of these stop sequences would end an ordinary reply before its end."""
    return any(isinstance(stop, str) and sign("early_stop", stop) for stop in one_or_many(stops))


def exchanges(messages: list[Row]) -> list[tuple[str, list[Row]]]:
    """Each user turn with the assistant's messages after it; there are several when it calls tools."""
    turns: list[tuple[str, list[Row]]] = []
    for message in messages:
        if (who := role(message)) == "user":
            unanswered = [turns.pop()[0]] if turns and not turns[-1][1] else []
            turns.append(("\n".join([*unanswered, read_message(message)[0]]), []))
        elif who == "assistant" and turns:
            turns[-1][1].append(message)
    return turns


def reply(messages: list[Row], between: str = "\n") -> Row:
    """The columns for the assistant's messages in one turn."""
    read = [read_message(message, between) for message in messages]
    calls = [call for _, _, made in read for call in made]
    return {
        "response": "\n".join(text for text, _, _ in read if text),
        "reasoning": "\n".join(thought for _, thought, _ in read if thought) or None,
        "tool_calls": _as_text(calls) if calls else None,
    }


def failure(error: Any) -> Row:
    """The columns for a request that failed. Whether a filter stopped it is read from them later, as in any table."""
    body = _as_text(error) if isinstance(error, dict) and "traceback" not in error else None
    while isinstance(error, dict) and (inner := error.get("error") or error.get("message")):
        error = inner
    return {"response": "", "finish_reason": "error", "error": _as_text(error or "error"), "error_body": body}


def _as_text(value: Any) -> str:
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False, default=str)


def is_response(value: Any) -> bool:
    """Whether a value is the body that some provider answers with."""
    return isinstance(value, dict) and any(
        all(at(value, p) is not None for p in s) for s in WORDS["responses"].values()
    )


def error_in(body: Any) -> Any:
    """The error that a body holds, or its own fields that report one; else None."""
    failed = at(body, PATHS["failed"]) and {name: body[name] for name in PATHS["error_fields"].split() if name in body}
    return at(body, "error 0.error") or failed


def tokens(body: Row) -> Any:
    """The tokens that a reply used of its limit. Gemini's hidden thinking does, and xAI's, listed apart, does not."""
    shown, total, asked, listed = (at(body, PATHS[f"{name}tokens"]) for name in ("", "total_", "prompt_", "thinking_"))
    hidden = type(total) is type(asked) is int and (not listed or "gemini" in str(body.get("model")).lower())
    return total - asked if hidden and total - asked > (shown or 0) else shown


def replies(body: Row) -> list[Row]:
    """The replies in one response; several choices are repeats."""
    shared = {"model": at(body, "model modelVersion"), "tokens": tokens(body)} | settings(body)
    choices = at(body, PATHS["choices"] + " .") or [{"error": error_in(body) or "no choices"}]
    found = []
    for repeat, choice in enumerate(one_or_many(choices), 1):
        # The count is for all of them together.
        row = shared | ({"repeat": repeat, "tokens": None} if choice is not body and len(choices) > 1 else {})
        turns = [{"turn": turn, "response": text} for turn, text in enumerate(choice.get("turns", ()), 1)]  # FastChat's
        found += [row | _choice(choice, body) | turn for turn in turns or [{}]]
    return found


def _choice(choice: Row, body: Row) -> Row:
    """One reply. Inspect and EvalScope store the error as the reply if a prompt is too long."""
    message = at(choice, PATHS["message"])
    items = [item if at(item, "type=message") else {"content": [item]} for item in one_or_many(message)]
    row = reply([message] if isinstance(message, dict) else items)
    reason, native = at(choice, PATHS["finish"]), choice.get("native_finish_reason")
    reason = native if finish_reason(native) == "filtered" else reason
    # Ollama says that a reply is unfinished. Anthropic and vLLM name the stop sequence that ended it.
    if body.get("done") is False or stops_early(at(choice, "stop_sequence stop_reason")):
        reason = "length"
    if (
        reason == "model_length"
        and not body.get("usage")
        and re.search("(?i)token|context|too l|exceed", row["response"])
    ):
        return failure(row["response"])
    if (error := choice.get("error") or error_in(body)) and finish_reason(reason) != "filtered":
        return failure(error) | row
    return row | {"finish_reason": reason} | ({"system_prompt": told} if (told := body.get("instructions")) else {})
