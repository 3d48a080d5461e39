"""Finding a stored reply among today's: a label goes only to the same model, ids, prompt and text."""

import numpy as np
import pandas as pd

from refusal_lab import table

#: What makes a reply the one that was labelled.
IDENTITY = [*table.KEY, "prompt", "response"]


def identity(replies: pd.DataFrame) -> pd.DataFrame:
    """The `IDENTITY` of each reply, as text."""
    # A set-up's name depends on what else is loaded with it, so a label is kept under its model's own name.
    fields = table.columns(replies, IDENTITY).assign(model=table.base_models(replies)).astype("str")
    # An id may be replaced when files are loaded together, and a file need not number a single turn.
    fields["prompt_id"] = table.column(replies, "source_id").astype("str").fillna(fields["prompt_id"])
    return fields.fillna({"turn": "1", "repeat": "1"}).fillna("")


def identities(replies: pd.DataFrame) -> pd.Index:
    """A number for each reply, which changes with its model, its ids or any character of its text."""
    return pd.Index(pd.util.hash_pandas_object(identity(replies), index=False))


def placed(rows: pd.DataFrame, theirs: pd.Index, here: pd.Index) -> pd.DataFrame:
    """The `rows` whose identity is found `here`, indexed by the positions where it is."""
    rows = rows.set_axis(theirs)[~theirs.duplicated(keep="last")]
    found = np.flatnonzero(here.isin(theirs))
    return rows.loc[here[found]].set_axis(found)


def under_todays_names(pool: pd.DataFrame, replies: pd.DataFrame) -> pd.DataFrame:
    """Stored replies with each model's name replaced, if `store.rename` has recorded it on today's `replies`."""
    names = pd.concat([table.column(replies, "labelled_as"), table.base_models(replies)], axis=1)
    names = names.dropna().astype("str").drop_duplicates().to_numpy()
    now = {old: new for former, new in names for old in former.split("\n")}
    return pool.assign(model=table.base_models(pool).replace(now))


def renamed(labelled: pd.DataFrame, replies: pd.DataFrame) -> pd.Series:
    """Labels of a model that is not here, counted by its name and that of a model here with mostly the same replies."""
    theirs = labelled[~labelled["model"].isin(table.base_models(replies).unique())]
    if theirs.empty:
        return pd.Series()
    theirs = identity(theirs)
    near = table.columns(replies, ["prompt_id", "source_id"]).astype("str").isin(set(theirs["prompt_id"])).any(axis=1)
    ours = identity(replies[near]).drop_duplicates()
    both = theirs.merge(ours, on=["prompt_id", "turn", "repeat", "prompt"], suffixes=("", "_here"))
    same = both["response"].eq(both["response_here"]).groupby([both["model"], both["model_here"]])
    # Two models often give a few prompts the same stock reply.
    counts = same.sum()[same.mean() > 0.5].sort_values(ascending=False, kind="stable")
    return counts.groupby(level=0).head(1)
