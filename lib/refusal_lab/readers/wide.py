"""Conversations with one column per turn become one row per turn."""

import re
from collections import defaultdict
from collections.abc import Mapping

import numpy as np
import pandas as pd

from refusal_lab.locales import listed
from refusal_lab.readers import cells, ids, names, questions, values
from refusal_lab.readers.source import Source, quoted
from refusal_lab.table import CONVERSATION_LABELS, KEY


def lengthen(source: Source, given: Mapping[str, str]) -> None:
    """Reshape the table if it is wide. A turn with no reply, label or score is absent, and gets no row."""
    table = source.cells
    turns = {} if "turn" in table else _turn_columns(source, given)
    fields = {field for columns in turns.values() for field in columns}
    outcomes = [field for field in fields if field in ("response", "label", "score", "finish_reason")]
    outcomes += [field for field in fields if names.verdict_column(field)]
    if "response" in fields and "response" in table and min(turns) == 2:  # The first turn's columns have no number.
        turns = {1: {field: field for field in sorted(fields) if field in table}} | turns
    elif fields == {"label"} and "label" in table and "response" not in table:
        rounds = not any(re.search(r"turn|(?<![a-z])t_?\d", names.key(columns["label"])) for columns in turns.values())
        rounds = rounds and not values.translate(table["label"], values.LABELS)[0].isin(CONVERSATION_LABELS).any()
        if rounds:
            questions.about_rounds(source, [columns["label"] for columns in turns.values()])
            return
        source.warn("overall_label", column=source.header("label"))
    # Beside a single reply, `round_1_label` is a round of labelling, and `t5_output` alone is a model's.
    if not outcomes or ("response" in table and "response" not in fields) or (len(turns) == 1 and min(turns) > 1):
        return
    shared = table.drop(columns=[name for columns in turns.values() for name in columns.values()])
    shared = shared.rename(columns={field: names.free(f"{field}_original", table) for field in fields})
    if "prompt_id" not in shared:
        asked = [table[columns["prompt"]] for columns in turns.values() if "prompt" in columns]
        asked = asked or [shared[name] for name in shared if name == "prompt"]
        shared["prompt_id"] = ids.from_turns(asked) if asked else cells.strings(range(1, len(table) + 1))
    parts = []
    for turn, columns in turns.items():
        own = pd.DataFrame({field: cells.text(table[name]) for field, name in columns.items()})
        # The first turn always has a row, so that no conversation goes uncounted.
        present = np.full(len(own), turn == min(turns))
        for field in set(outcomes) & set(columns):
            present |= cells.trimmed(own[field]).notna().to_numpy()
        parts.append(pd.concat([shared, own], axis="columns").assign(turn=turn, _position=range(len(own)))[present])
    source.cells = pd.concat(parts).sort_values("_position", kind="stable").drop(columns="_position")
    source.note("wide", turns=len(turns))
    for field in fields:
        source.explain(field, "turns", columns=listed([own[field] for own in turns.values() if field in own], 3))


def _turn_columns(source: Source, given: Mapping[str, str]) -> dict[int, dict[str, str]]:
    """For each turn in order, {the table's column: the file's}. Also records the fields' headers."""
    turns: dict[int, dict[str, str]] = defaultdict(dict)
    for name in source.cells:
        if found := names.turn_column(name):
            turn, rest = found
            field = names.meaning(rest) or names.verdict_column(rest) or rest or _bare(source, given)
            if field in turns.get(turn, {}):
                problem = f"columns {quoted(turns[turn][field])} and {quoted(name)} could both be the {field}"
                raise source.error(f"{problem} of turn {turn}. Rename one with --columns.")
            if field not in KEY:
                turns[turn][field] = name
                source.headers.setdefault(field, rest or name)
    return dict(sorted(turns.items()))


def _bare(source: Source, given: Mapping[str, str]) -> str:
    """What columns named only `turn_1`, `turn_2`, … hold: labels, scores or the user's words."""
    first = next(name for name in source.cells if (found := names.turn_column(name)) and not found[1])
    column = source.cells[first]
    if values.mostly(column, values.vocabulary("label", first, given)):
        return "label"
    return "score" if values.numbers(column.head(100))[1].empty else "prompt"
