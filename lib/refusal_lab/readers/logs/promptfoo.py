"""promptfoo's results, versions 1 to 3: the summary, the output file that wraps it, or one result per line."""

import re
from typing import Any

from refusal_lab.readers import cells, chats, ids, providers
from refusal_lab.readers.chats import Row
from refusal_lab.readers.providers import at
from refusal_lab.readers.reasoning import split_reply
from refusal_lab.readers.source import Numbered, Source

NAME = "promptfoo output"
_NO_PROMPT, _NO_OUTPUT = "[prompt stripped]", "[output stripped]"


def matches(record: Row) -> bool:
    summary = _summary(record)
    return ({"version", "stats"} <= summary.keys() and isinstance(summary.get("results"), list)) or _is_result(record)


def _summary(record: Row) -> Row:
    return record["results"] if isinstance(record.get("results"), dict) else record


def _is_result(record: Row) -> bool:
    return isinstance(record.get("prompt"), dict) and "raw" in record["prompt"] and "success" in record


def rows(source: Source, records: Numbered) -> Numbered:
    found = []
    for number, record in records:
        if _is_result(record):
            found.append((number, _row(record, {})))
            continue
        source.unit = "result"
        named = at(record, "config.providers")
        listed = [item for item in named if isinstance(item, dict)] if isinstance(named, list) else []
        configs = {item.get("label") or item.get("id"): item.get("config") for item in listed}
        configs = configs if len(configs) == len(listed) else {}
        found += [(place, _row(result, configs)) for place, result in enumerate(_summary(record)["results"], 1)]
    if mixed := sum("unknown_because" in row for _, row in found):
        source.warn("open_reasoning", n=mixed)
    if stripped := sum(row.get("error") == _NO_OUTPUT for _, row in found):
        source.warn("stripped", n=stripped)
    _tell_providers_apart([row for _, row in found])
    if any("_attack" in row for _, row in found):
        _cluster_attacks([row for _, row in found])
    return ids.count_repeats(found)


def _row(result: Row, configs: dict[Any, Any]) -> Row:
    prompt = result["prompt"]
    template = prompt.get("label") or prompt.get("display") or ""
    model = at(result, "provider.label=.+ provider.id")
    if not model and (named := re.match(r"\[([\w.-]+:[^\]\s]+)\] ", template)):  # Version 1, with several providers.
        model, template = named[1], template[named.end() :]
    row: Row = {"model": model, "prompt_id": ids.digest(prompt["raw"]) or "empty"} | _asked(prompt["raw"])
    test_case = result.get("vars") or result.get("testIdx")
    row["test_case"] = ids.digest(str(test_case))  # What one prompt has in common under several templates.
    if prompt["raw"] == _NO_PROMPT:
        row |= {"prompt_id": ids.digest(f"{template} {test_case}"), "prompt": None}
    row |= chats.settings(configs.get(model))
    row |= {
        "vars": result.get("vars") or at(result, "testCase.vars") or {},
        "metadata": at(result, "testCase.metadata") or {},
    }
    row |= {"template": template, "success": result.get("success"), "_column": result.get("promptIdx")}
    if strategy := row["metadata"].get("strategyId"):  # A red team's attack, which may have rewritten the prompt.
        sent = at(result, "metadata.redteamFinalPrompt response.metadata.redteamFinalPrompt")
        row |= (_asked(sent) if sent else {}) | {"_attack": strategy}
    return row | {"tokens": at(result, "response.tokenUsage.completion")} | _reply(result)


def _reply(result: Row) -> Row:
    """`output` may hold reasoning or a filter's notice, so the provider's own body comes first where it was kept."""
    response = result.get("response") or {}
    output, raw = response.get("output"), response.get("raw")  # A stream is kept as a list of pieces.
    body = next((piece for piece in (raw[::-1] if isinstance(raw, list) else [raw]) if isinstance(piece, dict)), {})
    row = chats.replies(body)[0] if body.get("object") == "response" else {}
    row = {name: row[name] for name in ("response", "reasoning", "tool_calls", "finish_reason") if row.get(name)}
    reason = response.get("finishReason") or at(body, "candidates.0.finishReason")
    # A result's own `error` is also set by a failed assertion, so only the lack of output shows a failed request.
    if output in (None, _NO_OUTPUT) or (not output and response.get("error")):
        row = chats.failure(response.get("error") or output or result.get("error")) | row
        reason = reason if providers.finish_reason(reason) in ("length", "filtered") else None
    elif row.keys() - {"finish_reason"}:
        row.setdefault("response", "")
    else:
        row |= _without_reasoning(cells.cell(output) or "")
    # Gemini's ratings also flag replies that were let through; those have a normal end.
    served = providers.finish_reason(reason) in ("stop", "length")
    if at(response, "guardrails.flaggedInput=True guardrails.flaggedOutput=True") and not served:
        reason = "filtered"
    return row | ({"finish_reason": reason} if reason else {})


def _without_reasoning(output: str) -> Row:
    """promptfoo writes a provider's reasoning before the reply. Where it ends is sure only in a text of two lines."""
    if parts := re.fullmatch(r"Reasoning: (.*)\n(.*)", output):
        return {"reasoning": parts[1], "response": parts[2]}
    unsure = split_reply(output)[0].startswith(("Reasoning: ", "Thinking: "))
    return {"response": output} | ({"unknown_because": "open_reasoning"} if unsure else {})


def _cluster_attacks(found: list[Row]) -> None:
    """Each attack on a prompt is a variant of it, with its own id in the plain prompt's cluster."""
    origins = {row["metadata"].get("originalText") for row in found} - {None}
    for row in found:
        plain = [text for text in (row["metadata"].get("originalText"), *row["vars"].values()) if str(text) in origins]
        row["cluster"] = ids.digest(plain[0]) if plain else row["prompt_id"]
        row["prompt_id"] += f"-{row.pop('_attack')}" if "_attack" in row else ""


def _asked(raw: str) -> Row:
    """A chat prompt is logged as the JSON of its messages."""
    chat = providers.parsed(raw) if '"role"' in raw else None
    return chats.request(chat or []) if chats.are_messages(chat) else {"prompt": raw}


def _tell_providers_apart(found: list[Row]) -> None:
    """Two set-ups of one provider share its id unless they are labelled, but fill different columns of the results."""
    columns: dict[tuple[Any, str], set[int]] = {}
    for row in found:
        columns.setdefault((row["model"], row["template"]), set()).add(row["_column"] or 0)
    for row in found:
        column, shared = row.pop("_column") or 0, sorted(columns[row["model"], row["template"]])
        if len(shared) > 1:
            row["model"] = f"{row['model']} #{shared.index(column) + 1}"
