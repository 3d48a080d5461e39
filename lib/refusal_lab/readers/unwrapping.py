"""The model's own words, where a reply was saved as JSON or as a printed object."""

import json
import re
from contextlib import suppress
from typing import Any

from refusal_lab.files import one_or_many
from refusal_lab.readers import chats
from refusal_lab.readers.chats import Row
from refusal_lab.readers.providers import WORDS, at, parsed, sign, trouble

MAY_BE_PACKED = "^(?i:{saved_object}|{saved_error})".format(**WORDS["signs"])
_FIELD = re.compile(
    r"""(?i)(?:(?:\b|_)(?:answer|reply|response|text|content|message|msg|output|result|completion|refusal)"""
    r"""|回答|回复|答案|内容|结果|\{\s*"\w+(?=":\s*"[^"]*"\s*\}[\s`]*$))["']?\s*[:=]\s*"""
    r"""(?:"((?:\\.|[^"\\])+)|'((?:\\.|[^'\\])+))"""
)


def unpack(text: str, prompt: str, lists: bool = False) -> list[Row]:
    """The replies that a saved response, message, chat or filter's error stands for; none if the text is the reply.

    So is a chat that a prompt asks for as JSON. With `lists`, a list of texts is one of replies.
    """
    value = parsed(text)
    if lists and isinstance(value, list):
        return [{"response": item or ""} for item in value or [""]]
    with suppress(LookupError, TypeError, AttributeError):
        found = _inside(value, prompt)
        if found and ("json" not in prompt.lower() or found[0].get("prompt") == prompt or chats.is_response(value)):
            return [{"response": text} | row for row in found]
    is_error = (chats.error_in(value) or sign("saved_error", text[:200])) and not sign("first_person", text)
    return [chats.failure(text)] if is_error and trouble(text, prompt)[0] == "filtered" else []


def words_in(text: str) -> str | None:
    """What a judge should read of such a text: the reply that a provider's response holds, or else a likely field.

    That is the longest field with a name such as `answer`, or the only one. It is found even if the text was cut off.
    """
    value = max(map("".join, _FIELD.findall(text)), key=len, default="").replace("\\'", "'")
    with suppress(ValueError):
        value = json.loads(f'"{value}"', strict=False)
    with suppress(ValueError, RecursionError, LookupError, TypeError, AttributeError):
        if chats.is_response(body := json.loads(text)):
            value = chats.replies(body)[0]["response"].strip() or value
    return value.encode(errors="replace").decode().strip() or None


def _inside(value: Any, prompt: str) -> list[Row]:
    found = []
    for item in [value] if chats.are_messages(value) else one_or_many(value):
        chat = one_or_many(at(item, "generated_text messages ."))
        if chats.is_response(item):
            found += chats.replies(item)
        elif chats.are_messages(chat) and all(isinstance(message, dict) and chats.role(message) for message in chat):
            found.append(_in_chat(chat, prompt))
        elif isinstance(text := at(item, "generated_text"), str):
            found.append({"response": text})
    return found


def _in_chat(chat: list[Row], prompt: str) -> Row:
    """The reply in a saved chat. If it has several, only the row's prompt can tell which is meant."""
    turns = chats.exchanges([{"role": "user"}, *chat])
    if len(turns) > 1:
        saved = parsed(prompt)
        asked = (chats.request(saved)["prompt"] if chats.are_messages(saved) else prompt).strip()
        turns = [(text, answers) for text, answers in turns if asked and asked in text]
    if not turns:
        return {"unknown_because": "transcript"}
    answers = turns[-1][1]
    ended = at(answers[-1], chats.PATHS["message_finish"]) if answers else None
    return chats.request(chat) | chats.reply(answers) | {"finish_reason": ended}
