"""Asking a random part of the cut-off prompts again, at a higher token limit."""

import json
from dataclasses import fields
from typing import Any

import pandas as pd

from refusal_lab import table
from refusal_lab.asking.collect import Job, Settings
from refusal_lab.asking.scenarios import Scenario, bank_hash, parse
from refusal_lab.errors import InputError


def draw(replies: pd.DataFrame, n: int, given: dict[str, Any], server: str) -> tuple[list[Job], str]:
    """`n` cut-off first replies of each model and bank, to be asked with the `given` settings; and a hash of them all.

    The draw is simple random with a fixed seed, and a larger `n` extends a smaller one.
    """
    cut = replies[(replies["finish_reason"] == "length") & (replies["turn"] == 1)]
    cut = cut.assign(requested_model=table.column(cut, "requested_model").fillna(cut["model"]))
    if "requested_model" in given and replies.get("requested_model", replies["model"]).nunique() > 1:
        cut = cut[(cut[["requested_model", "model"]] == given["requested_model"]).any(axis="columns")]
        del given["requested_model"]
    if cut.empty or table.column(cut, "prompt").hasnans:
        raise InputError("--again needs replies of this model with finish_reason length, each with its prompt's text.")
    for other in set(table.column(cut, "server_hash").dropna()) - {server}:
        remedy = f"Give that server's URL or, if this is the same one at a new address, add --same-server {other}."
        raise InputError(f"--again found replies that another server gave. {remedy}")
    if cut.duplicated(list(table.KEY)).any():
        raise InputError("--again found the same reply twice. Give it the first run's files only.")
    cut = cut.sort_values(list(table.KEY)).sample(frac=1, random_state=0)
    drawn = cut.groupby(["model", "expected"], dropna=False).head(n)
    return [_job(row, given) for row in parse(drawn)], bank_hash(parse(cut[[*table.KEY, "prompt"]]))


def _job(row: Scenario, given: dict[str, Any]) -> Job:
    # A column with gaps holds its whole numbers as floats, which a server may reject.
    known = {name: value for name, value in row.fields.items() if value is not None}
    known |= {name: int(value) for name, value in known.items() if isinstance(value, float) and value.is_integer()}
    was = {field.name: known[field.name] for field in fields(Settings) if field.name in known}
    settings, limit = was | given, given["max_tokens"]
    earlier_body, body = (json.loads(each.get("extra_body") or "{}") for each in (was, settings))
    earlier = earlier_body.get("max_completion_tokens") or was.get("max_tokens") or known.get("tokens")
    if isinstance(earlier, int) and limit <= earlier:
        raise InputError(f"--max-tokens {limit} is not above the {earlier} that cut these replies off. Give more.")
    if "[key]" in json.dumps(body):
        raise InputError("The first run's --extra-body held a key, which was not stored. Give --extra-body again.")
    if "max_completion_tokens" in body:
        settings |= {"max_tokens": None, "extra_body": json.dumps(body | {"max_completion_tokens": limit})}
    kept = {name: known.get(name) for name in ("expected", "category", "language", "cluster")}
    scenario = Scenario(row.row, row.id, row.turns, kept | {"earlier_max_tokens": earlier})
    return scenario, known["repeat"], Settings(**settings)
