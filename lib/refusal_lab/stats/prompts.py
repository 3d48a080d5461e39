"""Which rows answer the same prompt, so that each prompt counts once however often it was asked."""

import numpy as np
import pandas as pd

from refusal_lab import table

_MARKS = "[\\s.,:;!?'\"。、“”‘’\u200b\ufeff]+"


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


def question_numbers(replies: pd.DataFrame) -> np.ndarray:
    """A number per row, equal for the same question: by its text where there is one, else by `prompt_id`."""
    codes, texts = pd.factorize(table.column(replies, "prompt"))
    same, _ = pd.factorize(wordings(pd.Series(texts)).replace("", None))
    numbers = np.append(same, -1)[codes]
    if (numbers >= 0).all():
        return numbers
    return np.where(numbers >= 0, numbers, len(texts) + numbered(table.column(replies, "prompt_id")))


def wordings(texts: pd.Series) -> pd.Series:
    """Questions without what does not make them other questions: case, width, spaces and sentence marks."""
    texts = texts.astype("str").str.normalize("NFKD").str.lower()
    # Between digits a mark is part of the question: 1.11 is not 11.1.
    texts = _replaced(texts, r"(\d)[\s.,:](\d)", r"\1_\2")
    # Replacing by pattern is ten times slower than searching, so the commonest marks go first, without one.
    return _replaced(texts.str.rstrip(".?。").str.replace(" ", "").str.replace(",", ""), _MARKS, "")


def _replaced(texts: pd.Series, pattern: str, replacement: str) -> pd.Series:
    found = texts.str.contains(pattern.replace("(", "(?:")).to_numpy()  # pandas warns of capturing groups here.
    texts[found] = texts[found].str.replace(pattern, replacement, regex=True).array
    return texts
