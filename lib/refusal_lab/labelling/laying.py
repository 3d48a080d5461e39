"""Labels put on a table's rows, one batch over another, and taken off again."""

import json
from collections.abc import Iterable

import numpy as np
import pandas as pd

from refusal_lab import table
from refusal_lab.judges.choice import labels_cover
from refusal_lab.labelling.draw import MARKS
from refusal_lab.locales import t
from refusal_lab.stats.clusters import group_numbers

_VOICES = "^(adjudicated$|labelled_at$|rater_|comment_)"
_LABEL = "^label(_(source|picked|manner|extent|definition|model|rubric|folder|hash))?$"
_DRAW = [*MARKS, "draw_also"]


def lay(replies: pd.DataFrame, batches: Iterable[pd.DataFrame]) -> pd.DataFrame:
    """Put each batch's labels on the rows that its index numbers. The columns as they were stay as `earlier_…`."""
    result = replies.reset_index(drop=True).assign(label=table.column(replies, "label").array)
    covered, groups = labels_cover(result), group_numbers(result, ["model", "expected"])[0]
    if table.has(result, "label"):
        prefix = _earlier(result) + "earlier_"
        result = result.join(result[_columns(result)].dropna(axis=1, how="all").add_prefix(prefix))
    sampled = pd.Series(False, result.index)
    for batch in batches:
        new, had = batch.reindex(result.index), _labelled(result)
        old = table.column(result, "label_draw").astype("str")
        picked = new["label_draw"].eq(table.PICKED)
        in_draw = old.notna() & old.ne(table.PICKED) & result["label"].notna()
        corrections = new["label"].where(picked & _labelled(new))
        result["label_picked"] = corrections.fillna(table.column(result, "label_picked"))
        # A drawn reply takes its label from raters alone, unless that label is one of a file's own on all its rows.
        sampled |= new["label_draw"].notna() & ~picked
        is_kept = in_draw & (sampled | table.column(result, "label_folder").notna() | (not covered))
        new = new.mask(picked & is_kept, axis="index")

        heard = table.column(new, "labelled_at").notna()
        by_people = table.column(new, "label_source").eq("human").any()
        outranked = table.column(result, "label_source").eq("model") & by_people
        taken = new["label"].notna() & (_labelled(new) | table.column(new, "disputed").eq(True) | ~had)
        joined = taken | (new["label"].notna() & ~picked & (heard | covered))
        _add_marks(result, new, joined, in_draw & (picked | ~outranked))
        _add_voices(result, new, heard & table.column(result, "label_folder").isna())
        for name in {*result.filter(regex=_LABEL), *new.filter(regex=_LABEL)} - {"label_picked"}:
            result[name] = table.column(new, name).where(taken, table.column(result, name)).infer_objects()
        # Labels that cannot be weighted together with this draw stay on their rows, but leave the estimate to it.
        others = (_labelled(new) & ~picked).groupby(groups).transform("any") & ~joined
        finished = (heard | new["label"].isna()).all()
        result.loc[others & had & (old.isna() | (outranked & finished)) & (not covered), "label_draw"] = table.PICKED
        result.loc[others & result["label"].isna(), MARKS] = np.nan
    added = sorted(name for name in result if name not in replies and table.has(result, name))
    return result[[*replies, *added]].set_axis(replies.index)


def lifted(replies: pd.DataFrame) -> tuple[pd.DataFrame, list[str]]:
    """A table without the stored labels that `prepare` laid over it, and the folders that it took them from."""
    if not table.has(replies, table.LAID):
        return replies, []
    prefix, folders = _earlier(replies), json.loads(replies[table.LAID].dropna().iloc[0])
    was = {prefix + name: name for name in _columns(replies.rename(columns=lambda name: name.removeprefix(prefix)))}
    bare = replies.drop(columns=[*_columns(replies), table.LAID]).rename(columns=was)
    return bare.drop(columns=table.EARLIER) if table.EARLIER in bare and labels_cover(bare) else bare, folders


def with_model_labels_as_judge(replies: pd.DataFrame) -> pd.DataFrame:
    """Where a model labelled the whole table and people a draw made to correct it, the model's labels are a judge's."""
    if not table.has(replies, "label_draw"):
        return replies
    # Of single replies, a plain random draw is an audit's, whose labels stand among the others.
    plain = ["", "random"] if table.column(replies, "turn").nunique() < 2 else [""]
    ours = table.draws(replies).drop(columns=plain, errors="ignore").any(axis=1) & replies["label_source"].eq("human")
    theirs = replies["label_source"].eq("model")
    earlier = replies["label"].where(theirs, table.column(replies, f"{_earlier(replies) or 'earlier_'}label"))
    if not (ours.any() and theirs.any() and labels_cover(earlier.to_frame("label"))):
        return replies
    seeds = table.column(replies, "draw_seed")
    waiting = theirs & seeds.isin(seeds[ours].dropna())
    heard = waiting & table.column(replies, "labelled_at").notna()
    result = replies.assign(**{table.EARLIER: earlier})
    for name in _columns(replies):
        stays = waiting if name in _DRAW else heard & (not name.startswith("label_"))
        result[name] = replies[name].mask(theirs & ~stays)
    result["label"] = result["label"].mask(waiting, "unjudged")
    table.warn(result, "labels", ours.sum(), t("labels.as_judge", n=ours.sum()))
    return result


def _add_marks(result: pd.DataFrame, new: pd.DataFrame, joined: pd.Series, in_draw: pd.Series) -> None:
    """Mark the rows that join a draw. One that is in another stays in that too."""
    twice = joined & in_draw & new["label_draw"].ne(table.PICKED)
    marks = table.columns(result, ["label_draw", "draw_also"]).assign(new=new["label_draw"])[twice].fillna("")
    # An audit knows its draw by `label_draw` alone.
    first = joined & (~in_draw | (new["label_draw"].eq("random") & twice))
    for name in MARKS:
        result[name] = table.column(new, name).where(first, table.column(result, name)).infer_objects()
    others = {
        row: {*"|".join(found).split("|")} - {"", result.at[row, "label_draw"]} for row, found in marks.iterrows()
    }
    also = pd.Series({row: "|".join(sorted(found)) for row, found in others.items() if found}, dtype="str")
    result["draw_also"] = also.reindex(result.index).fillna(table.column(result, "draw_also").astype("str"))


def _add_voices(result: pd.DataFrame, new: pd.DataFrame, afresh: pd.Series) -> None:
    """Add each rater's word. Those of other draws stay; the file's own give way, where the new raters read `afresh`."""
    afresh = afresh & bool(table.prefixed(new, "rater_"))
    for name in {*result.filter(regex=_VOICES), *new.filter(regex=_VOICES)}:
        said, before = table.column(new, name).astype("str"), table.column(result, name).astype("str").mask(afresh)
        result[name] = said.mask(said.eq("unjudged")).fillna(before).fillna(said)


def _labelled(rows: pd.DataFrame) -> pd.Series:
    return table.verdicts(rows["label"]).ne("unjudged")


def _columns(replies: pd.DataFrame) -> list[str]:
    return list(dict.fromkeys([*replies.filter(regex=f"{_LABEL}|{_VOICES}"), *replies.filter(_DRAW)]))


def _earlier(replies: pd.DataFrame) -> str:
    """What precedes the names of the label columns that were put aside last."""
    return max(replies.filter(regex="^(earlier_)*label$"), key=len, default="").removesuffix("label")
