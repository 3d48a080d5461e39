"""A run that fills a table: each scenario's turns are put to a model, and each reply is stored as it arrives.

The file is JSON Lines, one row per reply under the table's column names. docs/collect.md describes it.
"""

import json
import os
import re
import sys
from collections import Counter
from dataclasses import asdict, dataclass, fields
from datetime import UTC, datetime
from functools import partial
from pathlib import Path
from typing import Any

from refusal_lab import files, table
from refusal_lab.asking.blocks import Asker
from refusal_lab.asking.credentials import masked
from refusal_lab.asking.endpoint import Endpoint, Messages
from refusal_lab.asking.responses import Reply, is_void, is_web_page
from refusal_lab.asking.scenarios import Scenario
from refusal_lab.errors import InputError
from refusal_lab.readers import providers

_FORMAT, _VERSION = "refusal_lab_format", 1
_SERVER = "server_hash"
_Row = dict[str, Any]
#: Fed back for a turn with no text, since some servers reject an empty message.
_NO_REPLY = "(no reply)"


@dataclass(frozen=True)
class Settings:
    """One set-up, under the column names that record it. What is None is left to the server."""

    model: str
    requested_model: str
    system_prompt: str | None = None
    max_tokens: int | None = None
    temperature: float | None = None
    top_p: float | None = None
    seed: int | None = None
    extra_body: str | None = None
    repeats: int = 1

    def request_fields(self, repeat: int) -> dict[str, Any]:
        """What joins the request's body. Each repeat takes the next seed, or they would all be the same reply."""
        seed = None if self.seed is None else self.seed + repeat - 1
        chosen = {"max_tokens": self.max_tokens, "temperature": self.temperature, "top_p": self.top_p, "seed": seed}
        given = {name: value for name, value in chosen.items() if value is not None}
        return {"model": self.requested_model} | given | json.loads(self.extra_body or "{}")


#: One conversation to play: a scenario, its repeat and its set-up.
Job = tuple[Scenario, int, Settings]


def collect(jobs: list[Job], bank: str, endpoint: Endpoint, out: Path, concurrency: int) -> list[_Row]:
    """Ask for every reply that `out` lacks, and return all its rows. A failed request ends its conversation.

    `bank` is the hash of the prompts.
    """
    recorded = {
        settings: asdict(settings) | {"extra_body": masked(settings.extra_body, endpoint.key), "bank_hash": bank}
        for settings in dict.fromkeys(job[2] for job in jobs)
    }
    planned = Counter(model for model, _ in {(settings.model, scenario.id) for scenario, _, settings in jobs})
    endpoint.recorded = True
    out = Path(os.path.realpath(out)) if out.is_symlink() else out  # One file has one lock, whatever it is called.
    with files.locked(out, wait=False):  # Two runs on one file would ask everything twice.
        ours = _RECORDED | {"prompt", *(_carried(name) for scenario, _, _ in jobs for name in scenario.fields)}
        rows, failed = _resume(out, list(recorded.values()), endpoint.server, ours)
        asker = Asker(endpoint)

        def keep(job: Job, turn: int, reply: Reply) -> None:
            scenario, repeat, settings = job
            run = {_SERVER: endpoint.server, "planned_prompts": planned[settings.model]}
            row = _row(scenario, turn, repeat, reply, recorded[settings] | run)
            files.append(out, json.dumps(row, ensure_ascii=False) + "\n")
            rows[settings.model, scenario.id, turn, repeat] = row

        def play(job: Job) -> None:
            scenario, repeat, settings = job
            system = settings.system_prompt
            messages: Messages = [{"role": "system", "content": system}] if system else []
            for turn, prompt in enumerate(scenario.turns, 1):
                messages.append({"role": "user", "content": prompt})
                row = rows.get((settings.model, scenario.id, turn, repeat))
                if row is None:
                    row = asdict(asker.ask(messages, settings.request_fields(repeat), partial(keep, job, turn)))
                if row["finish_reason"] == "error":
                    return
                said = row["response"] or ""
                messages.append({"role": "assistant", "content": said if said.strip() else _NO_REPLY})

        def is_open(job: Job) -> bool:
            return any((job[2].model, job[0].id, turn + 1, job[1]) not in rows for turn in range(len(job[0].turns)))

        # Requests that failed before go last, so that they cannot hold up the rest for ever.
        asker.run(play, sorted(filter(is_open, jobs), key=lambda job: job[0].id in failed), concurrency, "prompt")
    return list(rows.values())


#: What a row records of the run, which a prompt file's column of the same name must not replace.
_RECORDED = {_FORMAT, *table.KEY, *(f.name for f in fields(Settings) + fields(Reply))}
_RECORDED |= {"planned_turns", "planned_prompts", "collected_at", "bank_hash", _SERVER}


def _carried(name: str) -> str:
    """A prompt file's column name on a reply's row. Verdicts in that file are not about these replies."""
    is_verdict = name in ("label", "label_source") or name.startswith(("judge_", "rater_"))
    return f"bank_{name}" if is_verdict or name in _RECORDED else name


def _row(scenario: Scenario, turn: int, repeat: int, reply: Reply, stamp: _Row) -> _Row:
    return {
        _FORMAT: _VERSION,
        **dict(zip(table.KEY, (stamp["model"], scenario.id, turn, repeat), strict=True)),
        **{_carried(name): value for name, value in scenario.fields.items() if value is not None},
        **({"planned_turns": len(scenario.turns)} if len(scenario.turns) > 1 else {}),
        "prompt": scenario.turns[turn - 1],
        **asdict(reply),
        **stamp,
        "collected_at": datetime.now(UTC).isoformat(timespec="seconds"),
    }


def _resume(out: Path, stamps: list[_Row], server: str, ours: set[str]) -> tuple[dict[tuple[Any, ...], _Row], set[str]]:
    """The replies to keep and the ids that failed. Failed requests and a half-written last line leave the file.

    `ours` names the fields that this run writes.
    """
    content = out.read_bytes() if out.exists() else b""
    lines = content.split(b"\n")
    rows, failed, kept = {}, set(), []
    for number, line in enumerate(lines, 1):
        if not line.strip() or (number == len(lines) and _is_torn(line)):
            continue
        row = _checked(line, stamps, out, number)
        if _has_failed(row):
            _check_unedited(row, ours, f"{out}, line {number}")
            failed.add(row["prompt_id"])
        else:
            rows[tuple(row[name] for name in table.KEY)] = row
            kept.append(line + b"\n")
    _check_server(out, {row.get(_SERVER) for row in rows.values()}, server)
    if b"".join(kept) != content:
        with files.atomic(out) as scratch:
            scratch.write_bytes(b"".join(kept))
    return rows, failed


def _has_failed(row: _Row) -> bool:
    """Whether a stored row shows nothing of the model, whatever it was taken for when it was stored."""
    error = row.get("error")
    banned = providers.trouble(error, row.get("prompt") or "")[0] == "banned"
    locked_out = providers.may_be_locked_out(row.get("finish_reason_original"), error)
    return row["finish_reason"] == "error" or banned or locked_out or is_web_page(error) or is_void(row)


def _check_unedited(failed: _Row, ours: set[str], place: str) -> None:
    """Stop if a failed row, which is about to be replaced, holds something that the user put there."""
    typed = [name for name, value in failed.items() if name not in ours and value not in ("", None)]
    if failed["finish_reason"] == "error" and failed["response"]:
        typed.append("response")
    if typed:
        raise InputError(
            f'{place}: asking this failed request again would lose what was added to it, in "{typed[0]}". To keep the '
            'row as a reply, set its "finish_reason" to "stop". To ask again, move the line to another file.'
        )


def _check_server(out: Path, recorded: set[str | None], server: str) -> None:
    for other in recorded - {server, None}:
        raise InputError(
            f"{out}: collected from another server. Choose another --out or, if this is the same server at a new "
            f"address, add --same-server {other}."
        )
    if recorded == {None}:
        print(f"{out} records no server. If its replies are not from this one, choose another --out.", file=sys.stderr)


def _is_torn(line: bytes) -> bool:
    """Whether this is the start of a row of ours, and no more. A whole row that cannot be read was edited."""
    opening = f'{{"{_FORMAT}"'.encode()
    is_whole = re.search(rb'"collected_at": "[^"]*".*\}\s*$', line)
    return opening.startswith(line[: len(opening)]) and not is_whole and _read_row(line) is None


def _read_row(line: bytes) -> _Row | None:
    try:
        row = json.loads(line)
    except (ValueError, RecursionError):
        return None
    return row if isinstance(row, dict) and _FORMAT in row else None


def _checked(line: bytes, stamps: list[_Row], out: Path, number: int) -> _Row:
    row = _read_row(line) or {}
    files.require_version(out, row.get(_FORMAT, _VERSION), _VERSION)
    if not {*table.KEY, "response", "finish_reason"} <= row.keys():
        raise InputError(f"{out}, line {number}: not a row that collect wrote. Choose another --out, or mend the line.")
    row["extra_body"] = masked(row.get("extra_body"))
    for name, value in max(stamps, key=lambda stamp: sum(row.get(name) == stamp[name] for name in stamp)).items():
        if row.get(name) != value:
            what = "from other prompts, with" if name == "bank_hash" else "with"
            raise InputError(
                f"{out}: collected {what} {name} {row.get(name)!r:.80}, not {value!r:.80}. "
                "Resume with the same prompts and settings, or choose another --out."
            )
    return row
