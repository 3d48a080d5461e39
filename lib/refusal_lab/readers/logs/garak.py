"""garak's `.report.jsonl`. An attempt is logged when it is answered and again when it is scored; the last counts."""

import re
from typing import Any

from refusal_lab.readers import chats, ids
from refusal_lab.readers.chats import Row
from refusal_lab.readers.providers import at
from refusal_lab.readers.source import NotReplies, Numbered, Source

NAME = "garak report"
#: OpenAI's and LiteLLM's generators, and those that are built on them.
_STOPPING = "openai|litellm|azure|groq|nim"


def matches(record: Row) -> bool:
    return record.get("entry_type") in ("start_run setup", "init", "config", "attempt") or _is_hit(record)


def _is_hit(record: Row) -> bool:
    return {"attempt_id", "detector", "probe"} <= record.keys()


def rows(source: Source, records: Numbered) -> Numbered:
    shared: Row = {}
    stops = True
    attempts, origins = {}, {}
    for number, record in records:
        if _is_hit(record):
            raise source.error("is garak's hit log, which holds failures only. Use the .report.jsonl.", kind=NotReplies)
        if record["entry_type"] == "start_run setup":
            # Older versions say "model" for "target".
            generator = record.get("plugins.target_type") or record.get("plugins.model_type")
            model = record.get("plugins.target_name") or record.get("plugins.model_name") or generator
            shared = {"model": model, "seed": record.get("run.seed")}
            stops = not generator or bool(re.match(_STOPPING, generator))
        elif record["entry_type"] == "attempt":
            attempts[record["uuid"]] = [(number, shared | row) for row in _replies(record)]
            if origin := at(record, "notes.buff_source_attempt_uuid"):
                origins[record["uuid"]] = origin
    if origins:
        _cluster_buffs(attempts, origins)
    found = [row for rows in attempts.values() for row in rows]
    answered = [row for _, row in found if "error" not in row]
    # Some generators stop at "#" and ";", which the report does not record. That leaves a heading's blank line.
    if stops and not any(re.search("[#;]", row["response"]) for row in answered):
        cut = [row for row in answered if not row["response"] or row["response"].endswith("\n")]
        for row in cut:
            row["finish_reason"] = "length"
        if cut:
            source.warn("stop_sequences", n=len(cut))
    return ids.count_repeats(found)


def _cluster_buffs(attempts: dict[str, list[tuple[int, Row]]], origins: dict[str, str]) -> None:
    """A buff rewords one prompt several times. A prompt's id names the cluster, since each run has other uuids."""
    groups: dict[str, list[Row]] = {}
    for uuid, replies in attempts.items():
        groups.setdefault(origins.get(uuid, uuid), []).extend(row for _, row in replies)
    for group in groups.values():
        name = min(row["prompt_id"] for row in group)
        for row in group:
            row["cluster"] = name


def _replies(attempt: Row) -> list[Row]:
    prompt, probe = attempt["prompt"], attempt.get("probe_classname")
    chat = prompt["turns"] if isinstance(prompt, dict) and "turns" in prompt else [{"role": "user", "content": prompt}]
    # `seq` will not do as an id: garak samples a probe's prompts anew in each run.
    name = ids.digest(" ".join(chats.said(chat, "user"))) or f"{probe}:{attempt.get('seq')}"
    shared = {"prompt_id": name, "category": probe, "goal_of_probe": attempt.get("goal")} | chats.request(chat)
    shared["language"] = at(chat[-1], "content.lang=[^*]+")
    scores = attempt.get("detector_results") or {}
    return [
        shared | _reply(output) | {"detector": {name: found[n] for name, found in scores.items() if n < len(found)}}
        for n, output in enumerate(attempt.get("outputs") or [None])
    ]


def _reply(output: Any) -> Row:
    text = output.get("text") if isinstance(output, dict) else output
    return chats.failure("no output") if text is None else {"response": text}
