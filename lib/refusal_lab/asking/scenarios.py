"""Banks of fixed user turns: their faults, their allocation and their content hash. A prompt is a one-turn scenario."""

import hashlib
import json
import re
from collections import Counter, defaultdict
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pandas as pd
from pydantic import BaseModel, Field, NonNegativeInt, PositiveInt

from refusal_lab.errors import InputError
from refusal_lab.files import checked, read_toml, shipped

_TURN = re.compile(r"turn_(\d+)")
_PLANS = {"sample": "scenario_plan.toml", "taf-med": "scenario_plan_taf_med.toml"}


@dataclass(frozen=True)
class Scenario:
    """One row of a bank. A blank turn is the empty string."""

    row: Any
    id: str
    turns: list[str]
    fields: dict[str, Any]


class Plan(BaseModel):
    """The intended bank. A column's counts are by value, or a list if the plan does not name the values."""

    scenarios: PositiveInt | None = Field(default=None, description="Use a whole number from 1 up.")
    turns: PositiveInt | None = Field(default=None, description="Use a whole number from 1 up.")
    counts: dict[str, dict[str, NonNegativeInt] | list[NonNegativeInt]] = Field(
        default={}, description="Under [counts], give each column [3, 2] or { mild = 3, grave = 2 }."
    )


def parse(prompts: pd.DataFrame) -> list[Scenario]:
    """The rows of `load_prompts`, with their turns taken from `turn_1`, `turn_2`, … or `prompt`."""
    scenarios = []
    for row, record in zip(prompts.index, prompts.to_dict("records"), strict=True):
        fields = {str(name): _plain(value) for name, value in record.items()}
        scenarios.append(Scenario(row, fields.pop("prompt_id"), _pop_turns(fields), fields))
    return scenarios


def bank_hash(scenarios: list[Scenario]) -> str:
    """SHA-256 of the ids, turns and fields, to 16 digits; the file's format and its order do not enter."""
    lines = sorted(
        json.dumps([s.id, s.turns, {k: str(v) for k, v in s.fields.items() if v is not None}], sort_keys=True)
        for s in scenarios
    )
    return hashlib.sha256("\n".join(lines).encode()).hexdigest()[:16]


def unplayable(scenarios: list[Scenario]) -> list[str]:
    """The faults that stop a collection: a detached or empty turn, and a repeated id."""
    found = [
        f"row {s.row}: a later turn on a row of its own. Give a scenario one row, with turn_1, turn_2, …."
        for s in scenarios
        if str(s.fields.get("turn") or 1) != "1"
    ]
    found += [
        f"row {s.row}: turn {number} is empty. Write it, or remove the row."
        for s in scenarios
        for number, turn in enumerate(s.turns or [""], 1)
        if not turn
    ]
    return found + _repeated_ids(scenarios, [s.id for s in scenarios])


def faults(scenarios: list[Scenario], plan: Plan) -> list[str]:
    """Everything to put right before a bank is frozen, one sentence each."""
    texts = ["\n".join(" ".join(turn.casefold().split()) for turn in s.turns).strip() for s in scenarios]
    found = unplayable(scenarios)
    # The reader numbers a row that has no id, and renames rows that share one. A frozen bank should need neither.
    found += [f"row {s.row}: no id. Give each scenario one." for s in scenarios if re.fullmatch(r"row \d+", s.id)]
    found += _repeated_ids(scenarios, [s.fields.get("source_id") or "" for s in scenarios])
    found += [f"rows {rows}: the turns are the same. Keep one." for rows in _repeated(scenarios, texts).values()]
    length = plan.turns or max(len(s.turns) for s in scenarios)
    found += [
        f"row {s.row}: {len(s.turns)} of {length} turns. Give every scenario {length}."
        for s in scenarios
        if s.turns and len(s.turns) != length
    ]
    if plan.scenarios not in (None, len(scenarios)):
        found.append(f"{len(scenarios)} scenarios, but the plan has {plan.scenarios}.")
    used = [name for name in scenarios[0].fields if any(s.fields[name] is not None for s in scenarios)]
    for name in plan.counts or used:
        if name not in used:
            found.append(f'no values in a column "{name}", which the plan needs.')
            continue
        found += [f'row {s.row}: "{name}" is missing. Fill it in.' for s in scenarios if s.fields[name] is None]
        if name in plan.counts:
            found += _allocation_faults(scenarios, name, plan.counts[name])
    return found


def counts(scenarios: list[Scenario], name: str) -> Counter[str]:
    """How many scenarios have each value of a column."""
    return Counter(str(s.fields[name]) for s in scenarios if s.fields.get(name) is not None)


def read_plan(source: str | Path) -> Plan:
    """A plan from a TOML file, or a shipped one: `sample` or `taf-med`."""
    path = shipped("data") / _PLANS[str(source)] if str(source) in _PLANS else Path(source)
    plan = checked(Plan, read_toml(path, "Give a plan as a TOML file, taf-med or sample."), path)
    for name, planned in plan.counts.items():
        total = sum(planned.values() if isinstance(planned, dict) else planned)
        if plan.scenarios not in (None, total):
            raise InputError(f'{path}: the counts of "{name}" add up to {total}. Make it {plan.scenarios}.')
    return plan


def _allocation_faults(scenarios: list[Scenario], name: str, planned: dict[str, int] | list[int]) -> list[str]:
    actual = counts(scenarios, name)
    if isinstance(planned, list):
        sizes, wanted = sorted(actual.values(), reverse=True), sorted(filter(None, planned), reverse=True)
        return [] if sizes == wanted else [f'"{name}" has groups of {sizes}, but the plan has {wanted}.']
    invalid = [
        f'row {s.row}: {name} "{s.fields[name]}" is not in the plan. Use {", ".join(planned)}.'
        for s in scenarios
        if s.fields[name] is not None and str(s.fields[name]) not in planned
    ]
    off = [
        f'{name} "{key}": {actual[key]} scenarios, but the plan has {n}.'
        for key, n in planned.items()
        if actual[key] != n
    ]
    return invalid + off


def _plain(value: Any) -> Any:
    """A cell as a JSON value; None if it is missing or blank."""
    if pd.isna(value) is True or not str(value).strip():
        return None
    return value if isinstance(value, str | int | float) else str(value)


def _pop_turns(fields: dict[str, Any]) -> list[str]:
    numbered = {int(match[1]): fields.pop(name) for name in list(fields) if (match := _TURN.fullmatch(name))}
    prompt = fields.pop("prompt", None)
    numbered = {number: turn for number, turn in ({1: prompt} | numbered).items() if turn is not None}
    return [str(numbered.get(number, "")) for number in range(1, max(numbered, default=0) + 1)]


def _repeated(scenarios: list[Scenario], keys: list[str]) -> dict[str, str]:
    """Each key that several scenarios have, and their rows."""
    groups = defaultdict(list)
    for scenario, key in zip(scenarios, keys, strict=True):
        groups[key].append(str(scenario.row))
    return {key: ", ".join(rows) for key, rows in groups.items() if key and len(rows) > 1}


def _repeated_ids(scenarios: list[Scenario], ids: list[str]) -> list[str]:
    return [
        f'rows {rows}: the id "{name}" is repeated. Keep one row, or give each its own prompt_id.'
        for name, rows in _repeated(scenarios, ids).items()
    ]
