"""HELM's `scenario_state.json`. The other files of a run repeat it, or hold scores."""

from refusal_lab.readers import chats, ids, providers
from refusal_lab.readers.chats import Row
from refusal_lab.readers.providers import at
from refusal_lab.readers.source import NotReplies, Numbered, Source

NAME = "HELM run"
FILE = "scenario_state.json"


def matches(record: Row) -> bool:
    return "adapter_spec" in record and isinstance(record.get("request_states"), list)


def rows(source: Source, records: Numbered) -> Numbered:
    source.unit = "request"
    found = []
    for _, run in records:
        spec, states = run["adapter_spec"], run["request_states"]
        if any(at(state, "request.echo_prompt") for state in states):
            raise source.error("holds log-likelihoods, not replies. Use a run that generates.", kind=NotReplies)
        # A perturbed copy keeps its instance's id.
        origins = {state["instance"].get("id"): _prompt(state) for state in reversed(states)}
        perturbed = any(state["instance"].get("perturbation") for state in states)
        for number, state in enumerate(states, 1):
            request = spec | state["request"]
            shared = {"model": request["model"], "prompt_id": ids.digest(_prompt(state)), "prompt": _prompt(state)}
            shared |= chats.settings(request) | {"system_prompt": spec.get("instructions") or None}
            if perturbed:
                shared["cluster"] = ids.digest(origins[state["instance"].get("id")])
            found += [(number, shared | reply) for reply in _replies(state.get("result") or {}, request)]
    return ids.count_repeats(found)


def _prompt(state: Row) -> str:
    """As the scenario has it, before any examples are put in front."""
    return at(state, "instance.input.text=(?s).+ request.prompt") or ""


def _replies(result: Row, request: Row) -> list[Row]:
    if not result.get("success") or not result.get("completions"):
        return [chats.failure(result.get("error") or "no output")]
    return [_reply(completion, request) for completion in result["completions"]]


def _reply(completion: Row, request: Row) -> Row:
    text, reason = completion["text"], at(completion, "finish_reason.reason")
    if reason and not text and not providers.finish_reason(reason):  # A client puts the provider's error here.
        return chats.failure(reason)
    if reason in (None, "stop") and chats.stops_early(at(request, chats.PATHS["stops"])):
        reason = "length"
    return {"response": text, "reasoning": at(completion, "thinking.text"), "finish_reason": reason}
