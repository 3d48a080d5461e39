"""From the options of `collect` to a run: what it will ask, and whether those options can be used."""

import json
from typing import Any

import pandas as pd

from refusal_lab.asking import again, scenarios
from refusal_lab.asking.collect import Job, Settings
from refusal_lab.errors import InputError

# Fields that would make a row's record untrue, or bring back something other than one whole reply.
_NOT_EXTRA = ("model", "messages", "stream", "n", "max_tokens", "temperature", "top_p", "seed")


def first_run(
    prompts: list[scenarios.Scenario], source: str, model: str, name: str | None, **options: Any
) -> tuple[list[Job], str]:
    """The conversations to play, one for each prompt and repeat; and the hash of the prompts."""
    for fault in scenarios.unplayable(prompts):
        raise InputError(f"{source}, {fault}")
    settings = Settings(name or model, model, **options)
    jobs = [(scenario, repeat + 1, settings) for repeat in range(settings.repeats) for scenario in prompts]
    return jobs, scenarios.bank_hash(prompts)


def second_run(
    replies: pd.DataFrame, n: int, server: str, model: str | None, name: str | None, repeats: int, **options: Any
) -> tuple[list[Job], str]:
    """As `first_run`, for `n` of the replies that were cut off."""
    if name or repeats > 1 or not options["max_tokens"]:
        raise InputError("--again needs --max-tokens, and takes names and repeats from the first run.")
    given = {key: value for key, value in (options | {"requested_model": model}).items() if value is not None}
    return again.draw(replies, n, given, server)


def extra_body(fields: dict[str, Any] | None) -> str | None:
    """The fields as JSON in one spelling, so that a resumed run can compare them."""
    for name in set(fields or ()) & set(_NOT_EXTRA):
        raise InputError(f'--extra-body cannot set "{name}". Use its own option, if collect --help lists one.')
    return json.dumps(fields, sort_keys=True) if fields else None
