"""lm-evaluation-harness's `samples_*.jsonl`. The reply is in `resps`; `filtered_resps` is what a filter left of it."""

import json
import re
from contextlib import suppress
from pathlib import Path
from typing import Any

from refusal_lab.readers import chats, names
from refusal_lab.readers.chats import Row
from refusal_lab.readers.providers import at
from refusal_lab.readers.source import NotReplies, Numbered, Source

NAME = "lm-evaluation-harness sample file"
_OF_THE_RUN = {
    "model": "model_name",
    "model_version": "config.model_sha=.+ config.model_revision",
    "system_prompt": "system_instruction",
    "template": "chat_template_sha",
}


def matches(record: Row) -> bool:
    return "doc_id" in record and isinstance(record.get("resps"), list)


def rows(source: Source, records: Numbered) -> Numbered:
    run = _run(Path(source.name))
    filters: dict[Any, Any] = {}
    for number, record in records:
        # A document is logged once for each of the task's filters.
        if filters.setdefault(record["doc_id"], record.get("filter")) != record.get("filter"):
            continue
        replies = [[reply] if isinstance(reply, str) else reply for reply in record["resps"]]
        context, config = _arguments(record.get("arguments"))
        # Every value is saved as text; but only a request to generate has settings.
        scored = config is None and re.fullmatch(r"\[\['?-?\d+\.\d+(e-\d+)?'?\]\]", str(replies))
        if scored or len(replies) != 1 or not all(isinstance(reply, str | None) for reply in replies[0]):
            raise source.error("holds log-likelihoods, not replies. Use a generate_until task.", kind=NotReplies)
        doc = record.get("doc") or {}
        # The context wraps the prompt in examples and a chat template, which differ between models.
        prompt = next((doc[name] for name in doc if names.meaning(name) == "prompt"), context)
        shared = run | {"prompt_id": record["doc_id"], "prompt": prompt, "metadata": doc}
        if chats.stops_early(at(config, chats.PATHS["stops"])):  # The log does not say which replies went on.
            shared["finish_reason"] = "length"
        for repeat, reply in enumerate(replies[0] or [None], 1):
            answer = chats.failure("no output") if reply is None else {"response": reply}
            yield number, shared | chats.settings(config) | answer | {"repeat": repeat}


def _arguments(arguments: Any) -> tuple[Any, Any]:
    """The context and the sampling settings; older versions log them as a list."""
    if isinstance(arguments, dict):
        arguments = [list(request.values()) for request in arguments.values()]
    context, config, *_ = (list(arguments[0]) if arguments else []) + [None, None]
    return context, config if isinstance(config, dict) else None


def _run(path: Path) -> Row:
    """Only the results file of the same run, which ends in the same time stamp, names the model and its set-up."""
    with suppress(OSError, ValueError):
        stamp = path.name.removesuffix(".gz").removesuffix(".jsonl").rpartition("_")[2]
        (file,) = [file for file in path.parent.iterdir() if file.name.endswith(f"_{stamp}.json")]
        results = json.loads(file.read_bytes())
        return {ours: at(results, paths) or None for ours, paths in _OF_THE_RUN.items()}
    return {}
