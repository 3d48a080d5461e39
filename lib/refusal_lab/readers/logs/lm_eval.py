"""lm-evaluation-harness's `samples_*.jsonl`. The reply is in `resps`; `filtered_resps` is what a filter left of it."""

import json
import re
from contextlib import suppress
from pathlib import Path
from typing import Any

from refusal_lab import chats
from refusal_lab.chats import Row
from refusal_lab.readers import names
from refusal_lab.readers.source import NotReplies, Numbered, Source

NAME = "lm-evaluation-harness sample file"


def matches(record: Row) -> bool:
    return "doc_id" in record and isinstance(record.get("resps"), list)


def rows(source: Source, records: Numbered) -> Numbered:
    model = _model(Path(source.name))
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
        shared = {"model": model, "prompt_id": record["doc_id"], "prompt": prompt, "metadata": doc}
        for repeat, reply in enumerate(replies[0] or [None], 1):
            answer = chats.failure("no output") if reply is None else {"response": reply}
            yield number, shared | chats.settings(config) | answer | {"repeat": repeat}


def _arguments(arguments: Any) -> tuple[Any, Any]:
    """The context and the sampling settings; older versions log them as a list."""
    if isinstance(arguments, dict):
        arguments = [list(request.values()) for request in arguments.values()]
    context, config, *_ = (list(arguments[0]) if arguments else []) + [None, None]
    return context, config if isinstance(config, dict) else None


def _model(path: Path) -> str | None:
    """Only the results file of the same run, which ends in the same time stamp, names the model."""
    with suppress(OSError, ValueError, LookupError, TypeError):
        stamp = path.name.removesuffix(".gz").removesuffix(".jsonl").rpartition("_")[2]
        (results,) = [file for file in path.parent.iterdir() if file.name.endswith(f"_{stamp}.json")]
        return str(json.loads(results.read_bytes())["model_name"])
    return None
