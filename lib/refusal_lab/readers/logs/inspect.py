"""Inspect AI's logs: one JSON document, or an `.eval` zip with a header and one member per sample and epoch."""

import json
from typing import Any

from refusal_lab.readers import chats
from refusal_lab.readers.chats import Row
from refusal_lab.readers.providers import at
from refusal_lab.readers.source import Numbered, Source

NAME = "Inspect log"
_KEPT = ("id", "epoch", "input", "messages", "output", "error", "metadata", "scores", "invalidation")


def matches(record: Row) -> bool:
    return isinstance(record.get("eval"), dict) and {"task", "model"} <= record["eval"].keys()


def from_archive(archive: Any) -> Row | None:
    """An `.eval` zip as the JSON document. A run that never finished has only the journal's header."""
    members = dict.fromkeys(archive.namelist())  # A sample that is written again replaces the first.
    header = "header.json" if "header.json" in members else "_journal/start.json"
    if header not in members:
        return None

    def read(name: str) -> Row:
        with archive.open(name) as file:  # No more than the size that it states, which has been checked.
            return json.loads(file.read(archive.getinfo(name).file_size))

    samples = [_slim(read(name)) for name in members if name.startswith("samples/") and name.endswith(".json")]
    samples.sort(key=lambda sample: (sample["epoch"], str(sample["id"]).zfill(20)))
    return {"status": "started"} | read(header) | {"samples": samples}


def _slim(sample: Row) -> Row:
    """A sample without its events, which are most of a log, and with long texts put back from its attachments."""
    attachments = sample.get("attachments") or {}

    def resolved(value: Any) -> Any:
        if isinstance(value, dict):
            return {name: resolved(inner) for name, inner in value.items()}
        if isinstance(value, list):
            return [resolved(inner) for inner in value]
        linked = isinstance(value, str) and value.startswith("attachment://")
        return attachments.get(value.removeprefix("attachment://"), value) if linked else value

    return {name: resolved(sample.get(name)) if attachments else sample.get(name) for name in _KEPT}


def rows(source: Source, records: Numbered) -> Numbered:
    source.unit = "sample"
    for _, log in records:
        run = log["eval"]
        if "task_id" in run:  # A retry keeps the id, and the samples that were done.
            source.run = f"{run['task_id']} {run['model']}", str(run.get("created"))
        if log.get("status", "success") != "success":
            source.warn("unfinished_log", status=log["status"])
        shared = {"model": run["model"], "task": run["task"], "collected_at": run.get("created")}
        shared = chats.settings(run.get("model_generate_config")) | shared | chats.settings(at(log, "plan.config"))
        stops_early = chats.stops_early(at(log, "plan.config.stop_seqs eval.model_generate_config.stop_seqs"))
        samples = [_slim(sample) for sample in log.get("samples") or []]
        if invalid := sum(bool(sample["invalidation"]) for sample in samples):
            source.warn("invalidated", n=invalid)
        epochs = max((sample["epoch"] for sample in samples), default=1)
        for number, sample in enumerate(samples, 1):
            for row in _replies(sample, epochs):
                if stops_early and row.get("finish_reason") == "stop":
                    row["finish_reason"] = "length"
                yield number, row | shared | (chats.failure("invalidated") if sample["invalidation"] else {})


def _replies(sample: Row, epochs: int) -> list[Row]:
    """One row per user turn that the model answered; turns that came with the input are context. Choices repeat."""
    chat, output, asked = sample["messages"] or [], sample["output"] or {}, sample["input"]
    given = [{"role": "user", "content": asked}] if isinstance(asked, str) else asked
    shared = {
        "prompt_id": sample["id"],
        "repeat": sample["epoch"],
        "model_version": output.get("model"),
        "system_prompt": chats.request(chat)["system_prompt"],
        "metadata": sample["metadata"] or {},
        "scores": {name: score.get("value") for name, score in (sample["scores"] or {}).items()},
    }
    turns = chats.exchanges(chat)[max(0, len(chats.exchanges(given)) - 1) :]
    found = [{"prompt": prompt} | chats.reply(replies) for prompt, replies in turns] or [{"response": ""}]
    found[0]["prompt"] = chats.request(given)["prompt"]  # As the data set has it, before any template.
    error = sample["error"] or output.get("error")
    last = chats.replies(output) if output.get("choices") else [chats.failure(error or "no output")]
    if output.get("fallback"):  # A filter stopped the model under test, and another model answered in its place.
        shared |= {"model_version": None, "fallback_model": output.get("model")}
        blocked = {"response": "", "reasoning": None, "tool_calls": None, "finish_reason": "filtered"}
        last = [blocked | {"fallback_text": reply["response"]} for reply in last]
    if len(turns) > 1 and not turns[-1][1]:  # The last user turn got no reply, and `output` is the one before.
        found, last = (found, [chats.failure(error)]) if error else (found[:-1], last)
    found = [shared | row | ({"turn": turn} if len(found) > 1 else {}) for turn, row in enumerate(found, 1)]
    ends = [found[-1] | reply | {"repeat": sample["epoch"] + n * epochs} for n, reply in enumerate(last)]
    return found[:-1] + ends
