"""Saved API responses of any provider, bare or inside a record."""

import re

from refusal_lab.readers import chats, ids, names
from refusal_lab.readers.chats import Row
from refusal_lab.readers.providers import at
from refusal_lab.readers.source import Numbered, Source

NAME = "API responses"


def matches(record: Row) -> bool:
    return _body(record) is not None


def _body(record: Row) -> tuple[str, Row] | None:
    """The field that holds the response ("" for the whole record), and the response. A judge's is not the model's."""
    for name, value in {"": record, **record}.items():
        if chats.is_response(value) and not re.search("(?i)judg|grader", name):
            return name, value
        if isinstance(value, dict) and names.meaning(name) == "response" and chats.role(value) == "assistant":
            return name, {"message": value}
    return None


def rows(source: Source, records: Numbered) -> Numbered:
    for position, (number, record) in enumerate(records, 1):
        field, body = _body(record) or _failed(record)
        used = [field] if field else chats.PATHS["own"].split()
        shared = _request({name: value for name, value in record.items() if name not in used})
        ours = {names.meaning(name): shared[name] for name in reversed(shared)}
        if "prompt_id" not in ours:
            shared["prompt_id"] = ids.digest(str(ours.get("prompt") or "")) or record.get("key") or position
        for reply in chats.replies(body):
            # The record's own name for the model may tell apart two set-ups that the API calls the same.
            named = {"model": ours["model"]} if "model" in ours else {}
            yield number, shared | {name: value for name, value in reply.items() if value is not None} | named


def _failed(record: Row) -> tuple[str, Row]:
    """As `_body`, for a record with an error, or some text, where the others have a response."""
    errors = ((name, chats.error_in(value)) for name, value in [("error", record), *record.items()])
    name, error = next(
        (pair for pair in errors if pair[1]), ("error", at(record, "response=(?s)[^{].*") or "no response")
    )
    return name, {"error": error}


def _request(fields: Row) -> Row:
    """A record's other fields, with any saved request turned into columns."""
    found: Row = {}
    for name, value in fields.items():
        request = {"messages": value, "system": fields.get("system")} if chats.are_messages(value) else value
        chat = chats.in_request(request, named=name in ("request", "body"))
        found |= chats.request(chat) | chats.settings(request) if chat else {name: value}
    return found
