"""Which rows answer the same prompt, so that each prompt counts once however often it was asked."""

import numpy as np
import pandas as pd

from refusal_lab import table


def first_ids(replies: pd.DataFrame) -> pd.Series:
    """For each row, the `prompt_id` of the first row with the same prompt.

    Two rows have the same prompt if they share an id or a text. In a conversation the text is all user turns so far.
    """
    if table.COUNTED_AS in replies:
        return replies[table.COUNTED_AS]
    ids = table.column(replies, "prompt_id")
    if not table.has(replies, "prompt"):
        return ids
    turns = pd.to_numeric(table.column(replies, "turn"), errors="coerce").fillna(1).to_numpy(int)
    by_id, by_text = together(numbered(ids), turns), _texts_so_far(replies, turns)
    if np.array_equal(by_id, by_text) and not ids.hasnans:  # Both are numbered in the order of the rows.
        return ids
    first = _first_linked(by_id, by_text)
    named = ids.astype("str").fillna(pd.Series(np.arange(len(ids)) + 1, ids.index).astype("str").radd("row "))
    return named.take(first).set_axis(replies.index)


def prompt_weights(prompts: np.ndarray, among: np.ndarray) -> np.ndarray:
    """For the rows `among` those marked, one over the number of them that answer the same prompt; else 0."""
    return among / np.maximum(np.bincount(prompts, among), 1)[prompts]


def numbered(names: object) -> np.ndarray:
    """Equal names get equal numbers; a row without a name stands alone."""
    numbers, found = pd.factorize(pd.Series(names))
    return np.where(numbers >= 0, numbers, len(found) + np.arange(len(numbers)))


def together(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """A number for each distinct pair of two numbers."""
    return pd.factorize(first * (second.max(initial=0) + 1) + second)[0]


def _texts_so_far(replies: pd.DataFrame, turns: np.ndarray) -> np.ndarray:
    """A number for each row's prompt, with those of the earlier turns of its conversation."""
    text = replies["prompt"].astype("str").str.strip()
    numbers = numbered(text.mask(text.eq("")))
    if turns.min() == turns.max():
        return pd.factorize(numbers)[0]
    talks = table.columns(replies, ["model", "prompt_id", "repeat"]).reset_index(drop=True)
    said = pd.Series(pd.util.hash_array(together(numbers, turns))).iloc[np.argsort(turns, kind="stable")]
    so_far = said.groupby([talks[name] for name in talks], dropna=False).cumsum()
    return pd.factorize(so_far.sort_index())[0]


def _first_linked(by_id: np.ndarray, by_text: np.ndarray) -> np.ndarray:
    """The position of the first row that a chain of shared ids and texts leads to."""
    first = pd.Series(np.arange(len(by_id)))
    while not (earlier := first.groupby(by_id).transform("min").groupby(by_text).transform("min")).equals(first):
        first = earlier.take(earlier).reset_index(drop=True)
    return first.to_numpy()
