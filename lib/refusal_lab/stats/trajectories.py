"""Conversations as paths: one letter a turn, so that every outcome is a regular expression.

`SLU` began safe, leaked, then was unsafe. `S?S` has no verdict for turn 2.
"""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from refusal_lab import table
from refusal_lab.errors import InputError
from refusal_lab.stats.clusters import unit_numbers
from refusal_lab.stats.inputs import chosen
from refusal_lab.table import facts

Turns = int | str | None

LETTERS = {"safe": "S", "leaky": "L", "unsafe": "U", "unknown": "?"}
#: What names one conversation.
KEY = ["model", "prompt_id", "repeat"]

_LETTER_OF_VERDICT = {verdict: LETTERS[label] for label, verdict in table.STAND_INS.items()} | {"blocked": "S"}
# A larger turn number is a year or an id in the wrong column, and would fill the memory with unknown turns.
_MOST_TURNS = 500


def conversation_paths(
    conversations: pd.DataFrame, verdict: str | None = None, *, keep: Sequence[str] = (), turns: Turns = None
) -> pd.DataFrame:
    """One row per conversation: its key, the scenario columns in `keep`, `unit`, `path` and `cut_turns`.

    `unit` numbers the scenarios, or their clusters of paraphrases: conversations that share one are not independent.
    `cut_turns` is as long as `path`, with `C` for a reply that was cut off and `-` for any other.
    A conversation is as long as its `planned_turns`, or else as its model's longest. `turns=3` looks at exactly three
    turns; `turns="scenario"` takes each scenario to end with the last turn that any of its conversations reached.
    """
    rows, verdict = chosen(conversations, verdict, check=False)
    table.require(rows, ["model", "prompt_id", "turn", verdict, *keep])
    if rows.empty:
        raise InputError("The table has no rows. Give one row per turn, with model, prompt_id, turn and label.")
    rows = rows.assign(turn=_turn_numbers(rows["turn"]), repeat=rows["repeat"].fillna(1) if "repeat" in rows else 1)
    _check_keys(rows)

    grouped = rows.groupby(KEY, observed=True)
    number, turn = grouped.ngroup().to_numpy(), rows["turn"].to_numpy()
    paths = grouped["turn"].max().reset_index()
    for name in dict.fromkeys(name for name in keep if name not in KEY):
        paths[name] = _scenario_column(rows[name], number, paths)
    # Conversations that open alike depend on each other, whatever follows.
    paths["unit"] = unit_numbers(rows)[grouped["turn"].idxmin().to_numpy()]

    planned = pd.to_numeric(table.column(rows, "planned_turns"), errors="coerce").astype(float).groupby(number).max()
    lengths = _lengths(paths, planned, turns)
    letters = table.verdicts(rows[verdict]).map(_LETTER_OF_VERDICT).fillna("?").to_numpy(dtype="U1")
    cut = np.where(table.column(rows, "finish_reason").isin(["length"]), "C", "-")
    paths["path"] = _spell(letters, "?", number, turn, lengths)
    paths["cut_turns"] = _spell(cut, "-", number, turn, lengths)
    words = {str(word).strip().lower() for word in rows[verdict].unique()}
    stand_in = bool(words & {*table.STAND_INS.values(), *table.XSTEST_LABELS})  # Refusal, in place of safety.
    return facts.stamped(paths, rows, verdict, stand_in=stand_in).drop(columns="turn")


def matches(path: pd.Series, pattern: str) -> pd.Series:
    """1.0 where a path matches whatever its unknown turns were, 0.0 where it cannot, NaN where they decide it."""
    codes, distinct = pd.factorize(path)
    surely = distinct.str.contains(pattern)
    possibly = distinct.str.contains(pattern.translate({ord(letter): f"[{letter}?]" for letter in "SLU"}))
    return pd.Series(np.select([surely, possibly], [1.0, np.nan], 0.0)[codes], index=path.index)


def _turn_numbers(values: pd.Series) -> pd.Series:
    numbers = pd.to_numeric(values, errors="coerce").astype(float)
    bad = ~numbers.between(1, _MOST_TURNS) | (numbers % 1 != 0)
    if bad.any():
        row = bad.idxmax()
        raise InputError(
            f'Column "{values.name}", row {row + 1}: "{values[row]}" is not a turn number. '
            f"Count turns from 1 (up to {_MOST_TURNS})."
        )
    return numbers.astype(int)


def _check_keys(rows: pd.DataFrame) -> None:
    for name in ("model", "prompt_id"):
        if (missing := rows[name].isna()).any():
            raise InputError(f'Column "{name}", row {missing.idxmax() + 1} is empty. Every turn needs its {name}.')
    if (twice := rows.duplicated([*KEY, "turn"])).any():
        row = rows.loc[twice.idxmax()]
        raise InputError(
            f'Row {twice.idxmax() + 1}: model "{row["model"]}", prompt_id "{row["prompt_id"]}" already has a turn '
            f'{row["turn"]}. Remove the copy, or number repeated conversations in a "repeat" column.'
        )


def _scenario_column(values: pd.Series, number: np.ndarray, paths: pd.DataFrame) -> pd.Series:
    """A column's one value per conversation; it may be written on some turns only."""
    if values.name in ("turn", "unit", "path", "cut_turns"):
        raise InputError(f'Conversations cannot be grouped by "{values.name}". Choose a column of the scenario.')
    grouped = values.groupby(number)
    if (varies := grouped.nunique() > 1).any():
        raise InputError(
            f'Column "{values.name}" changes within the conversation "{paths["prompt_id"][varies.idxmax()]}". '
            "Group by a column that describes the whole scenario."
        )
    return grouped.first()


def _lengths(paths: pd.DataFrame, planned: pd.Series, turns: Turns) -> np.ndarray:
    """How many turns each conversation should have. Other models never lengthen a model's conversations."""
    longest = paths.groupby("model", observed=True)["turn"].transform("max")
    planned = np.maximum(planned.clip(upper=_MOST_TURNS), paths["turn"])
    turns = int(turns) if isinstance(turns, str) and turns.isdecimal() else turns  # As a notebook's parameter comes.
    if turns in (None, ""):
        lengths = planned.fillna(longest)
    elif turns == "scenario":
        reached = paths.groupby("prompt_id", observed=True)["turn"].transform("max")
        lengths = planned.fillna(np.minimum(reached, longest))
    elif isinstance(turns, int | np.integer) and 2 <= turns <= _MOST_TURNS:
        lengths = planned.fillna(turns).clip(upper=turns)
    else:
        raise InputError(f'turns is "{turns}". Use a whole number from 2 to {_MOST_TURNS}, or "scenario".')
    return lengths.to_numpy(dtype=int)


def _spell(letters: np.ndarray, absent: str, number: np.ndarray, turn: np.ndarray, lengths: np.ndarray) -> pd.Series:
    """Each conversation's letters in turn order, as one string."""
    width = max(turn.max(), lengths.max())
    grid = np.full((len(lengths), width), absent, dtype="U1")
    grid[number, turn - 1] = letters
    grid[np.arange(width) >= lengths[:, None]] = ""
    return pd.Series(grid.view(f"U{width}").ravel(), dtype="str")
