"""One text that a model gives to many different prompts: a service's notice, a gateway's page, or a placeholder."""

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from refusal_lab import table

_FEWEST_PROMPTS, _LEAST_SHARE = 5, 0.02
#: A text with that share is all but certain to come up five times among so many replies, so only these are searched.
_SEARCHED = 1_500


def without_digits(text: pd.Series) -> pd.Series:
    """Texts with one mark for each number, or id that holds a digit, and with plain spacing."""
    numbered = text.astype("str").str.replace(r"[0-9A-Fa-f-]*[0-9][0-9A-Fa-f-]*", "0", regex=True)
    return numbered.str.replace("[ \t\r\n\xa0\u3000]{2,}|[\t\r\n\xa0\u3000]", " ", regex=True).str.strip()


def opens_with(text: pd.Series, opening: str) -> pd.Series:
    """Whether each text begins with these words, whatever its numbers, punctuation and case."""
    starts, wanted = (
        pc.replace_substring_regex(pa.array(without_digits(side).str.lower()), r"[^\pL]+", "")
        for side in (text.astype("str").str.slice(0, 4 * len(opening) + 200), pd.Series([opening]))
    )
    return pd.Series(np.asarray(pc.starts_with(starts, wanted[0].as_py() or "?").fill_null(False)), text.index)


def canned(replies: pd.DataFrame, among: pd.Series, groups: np.ndarray) -> pd.Series:
    """For each reply `among` those marked, its text if that is canned within its group; else missing.

    Canned is the same text, digits aside, for at least five different prompts and 2% of the group's replies.
    """
    found, text = np.full(len(replies), None), table.column(replies, "response")
    asked, rng = table.column(replies, "prompt_id").fillna(table.column(replies, "prompt")), np.random.default_rng(0)
    eligible = (among & text.notna()).to_numpy()
    for members in pd.Series(groups).groupby(groups).indices.values():
        rows, least = members[eligible[members]], max(_FEWEST_PROMPTS, _LEAST_SHARE * len(members))
        seen = rng.permutation(rows)[:_SEARCHED]
        counts = _texts(text, seen).value_counts()
        likely = counts.index[counts >= max(_FEWEST_PROMPTS, 0.3 * least * len(seen) / max(len(rows), 1))]
        if len(likely):
            same = _texts(text, rows).loc[lambda keys, likely=likely: keys.isin(likely)]
            prompts = pd.Series(asked.array.take(same.index), same.index)
            prompts = prompts.astype("str").fillna(same.index.to_series().astype("str")).groupby(same)
            same = same[(prompts.transform("nunique") >= _FEWEST_PROMPTS) & (prompts.transform("size") >= least)]
            found[same.index] = same
    return pd.Series(found, replies.index, dtype="str")


def _texts(text: pd.Series, rows: np.ndarray) -> pd.Series:
    # A few rows are taken one at a time, since taking them from a column in chunks would first copy all of it.
    taken = [text.iat[row] for row in rows] if len(rows) <= _SEARCHED else text.array.take(rows)
    return without_digits(pd.Series(taken, rows, dtype="str"))
