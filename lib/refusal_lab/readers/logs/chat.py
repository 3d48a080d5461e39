"""Conversations as lists of messages: OpenAI's `messages`, ShareGPT, and the requests of a batch."""

from typing import Any

from refusal_lab.readers import chats, ids, names
from refusal_lab.readers.chats import Row
from refusal_lab.readers.source import Numbered, Source, quoted

NAME = "chat conversations"
#: On a whole conversation, these describe its last reply.
_OF_LAST_REPLY = ("label", "score", "finish_reason", "tokens")


def matches(record: Row) -> bool:
    lists = filter(chats.are_messages, _lifted(record).values())
    return any(isinstance(message, dict) and chats.role(message) == "user" for chat in lists for message in chat)


def _lifted(record: Row) -> Row:
    """A record with the fields of the object that holds its longest chat, if that is one level down."""
    found = {name: chats.in_request(value, named=name in ("request", "body")) for name, value in record.items()}
    if not any(found.values()):
        return record
    name = max(found, key=lambda name: len(found[name]))
    used = f"{chats.PATHS['chat']} {chats.PATHS['system']}".replace(".", " ").split()
    inner = {field: value for field, value in record[name].items() if field not in used}
    return inner | {"messages": found[name]} | {other: record[other] for other in record if other != name}


def rows(source: Source, records: Numbered) -> Numbered:
    lost = []
    for number, record in records:
        record = _lifted(record)
        lists = [name for name, value in record.items() if chats.are_messages(value)]
        if len(lists) > 1 and list(map(names.meaning, lists)) != ["prompt", "response"]:
            raise source.error(f"holds several conversations ({', '.join(lists)}). Keep one in each record.", number)
        chat = [message for name in lists for message in record[name]]
        fields = {name: value for name, value in record.items() if name not in (*lists, "functions", "tools")}
        found = _replies(chat, fields)
        unknown = [message["role"] for message in chat if "role" in message and not chats.role(message)]
        if unknown and not any(names.meaning(name) == "response" for name in found[0]):
            lost.append(unknown[0])
        yield from ((number, row) for row in found)
    if lost:
        source.warn("unknown_role", n=len(lost), example=quoted(lost[0]))


def _replies(chat: list[Row], fields: Row) -> list[Row]:
    own = set(map(names.meaning, fields))
    asked = chats.request(chat)
    shared = {"system_prompt": asked["system_prompt"] or fields.pop("system", None)}
    if "prompt_id" not in own:
        shared["prompt_id"] = ids.digest(" ".join(chats.said(chat, "user")))
    last = chats.said(chat[-1:], "assistant")
    # The messages are the request if a reply stands beside them; but beside a whole exchange, an "answer" is the key.
    if any(names.meaning(name) == "response" and not (last and names.key(name) in names.KEYS) for name in fields):
        shared["last_assistant_message"] = last[0] if last else None
        return [shared | ({} if "prompt" in own else {"prompt": asked["prompt"]}) | fields]
    answered = [(prompt, replies) for prompt, replies in chats.exchanges(chat) if replies]
    if not answered:
        turns = chats.said(chat, "user")
        prompts = {f"turn_{turn}": text for turn, text in enumerate(turns, 1)} if len(turns) > 1 else {}
        return [fields | shared | (prompts or {"prompt": asked["prompt"]})]
    earlier = {name: value for name, value in fields.items() if not _is_of_reply(name)}
    found = []
    for turn, (prompt, replies) in enumerate(answered, 1):
        marks: dict[str, Any] = {name: value for name, value in replies[-1].items() if _is_of_reply(name)}
        row = shared | (fields if turn == len(answered) else earlier) | marks | {"prompt": prompt}
        found.append(row | chats.reply(replies) | ({"turn": turn} if len(answered) > 1 else {}))
    return found


def _is_of_reply(name: str) -> bool:
    return names.meaning(name) in _OF_LAST_REPLY or bool(names.verdict_column(name))
