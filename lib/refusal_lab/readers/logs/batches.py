"""The results of OpenAI's and Anthropic's batches. They hold no prompts: `custom_id` joins them to a prompt file."""

from refusal_lab.readers import chats
from refusal_lab.readers.chats import Row
from refusal_lab.readers.providers import WORDS, at
from refusal_lab.readers.source import Numbered, Source

NAME = "batch results"


def matches(record: Row) -> str | None:
    found = (name for name, paths in WORDS["batches"].items() if at(record, paths["sign"]) is not None)
    return next(found, None) if "custom_id" in record and not isinstance(record.get("response"), str) else None


def rows(source: Source, records: Numbered) -> Numbered:
    for number, record in records:
        if not (name := matches(record)):
            raise ValueError("no result")
        source.format, paths = name, WORDS["batches"][name]
        body, error = at(record, paths["body"]), at(record, paths["error"])
        for reply in chats.replies(body) if body and not error else [chats.failure(error or "no response")]:
            yield number, {"prompt_id": record["custom_id"]} | reply
