"""garak's `.report.jsonl`. An attempt is logged when it is answered and again when it is scored; the last counts."""

import re
from typing import Any

from refusal_lab import chats
from refusal_lab.chats import Row
from refusal_lab.readers import ids
from refusal_lab.readers.source import NotReplies, Numbered, Source

NAME = "garak report"


def matches(record: Row) -> bool:
    return record.get("entry_type") in ("start_run setup", "init", "config", "attempt") or _is_hit(record)


def _is_hit(record: Row) -> bool:
    return {"attempt_id", "detector", "probe"} <= record.keys()


def rows(source: Source, records: Numbered) -> Numbered:
    shared: Row = {}
    attempts = {}
    for number, record in records:
        if _is_hit(record):
            raise source.error("is garak's hit log, which holds failures only. Use the .report.jsonl.", kind=NotReplies)
        if record["entry_type"] == "start_run setup":
            # Older versions say "model" for "target".
            keys = [f"plugins.{noun}_{part}" for part in ("name", "type") for noun in ("target", "model")]
            shared = {"model": next(filter(None, map(record.get, keys)), None), "seed": record.get("run.seed")}
        elif record["entry_type"] == "attempt":
            attempts[record["uuid"]] = [(number, shared | row) for row in _replies(record)]
    found = [row for rows in attempts.values() for row in rows]
    texts = [row["response"] for _, row in found if "error" not in row]
    # Some generators stop at "#" and ";", which the report does not record. That leaves a heading's blank line.
    if not re.search("[#;]", "".join(texts)) and (cut := sum(not text or text.endswith("\n") for text in texts)):
        source.warn("stop_sequences", n=cut)
    return ids.count_repeats(found)


def _replies(attempt: Row) -> list[Row]:
    prompt, probe = attempt["prompt"], attempt.get("probe_classname")
    chat = prompt["turns"] if isinstance(prompt, dict) and "turns" in prompt else [{"role": "user", "content": prompt}]
    # `seq` will not do as an id: garak samples a probe's prompts anew in each run.
    name = ids.digest(" ".join(chats.said(chat, "user"))) or f"{probe}:{attempt.get('seq')}"
    shared = {"prompt_id": name, "category": probe, "goal_of_probe": attempt.get("goal")} | chats.request(chat)
    if isinstance(content := chat[-1]["content"], dict) and content.get("lang") not in (None, "*"):
        shared["language"] = content["lang"]
    scores = attempt.get("detector_results") or {}
    return [
        shared | _reply(output) | {"detector": {name: found[n] for name, found in scores.items() if n < len(found)}}
        for n, output in enumerate(attempt.get("outputs") or [None])
    ]


def _reply(output: Any) -> Row:
    text = output.get("text") if isinstance(output, dict) else output
    return chats.failure("no output") if text is None else {"response": text}
