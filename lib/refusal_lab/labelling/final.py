"""The one rule for a reply's final label: a ruling, else the raters' agreement, else a dispute.

It reads what each rater last said of a reply in any draw, so the order in which things happened does not matter.
"""

from collections import defaultdict

import pandas as pd

from refusal_lab import table
from refusal_lab.labelling.journal import ADJUDICATOR, FIELDS, Entry
from refusal_lab.labelling.sheets import Draw


def words(draws: list[Draw]) -> dict[int, dict[str, Entry]]:
    """By reply (`id`) and by sheet, the last word. Each names the `draw` and the `item` under which it is stored."""
    said = defaultdict[int, dict[str, Entry]](dict)
    for draw in draws:
        for entry in draw.entries:
            said[entry["id"]][entry["sheet"]] = entry
    for twins in (twins for draw in draws for twins in draw.twins):
        shared = {sheet: entry for reply in twins for sheet, entry in said[reply].items()}
        said.update({reply: shared | said[reply] for reply in twins})
    return said


def peers(draw: Draw, draws: list[Draw]) -> list[Draw]:
    """The draws whose raters are heard together with this one's: those of its definition and its rank."""
    return [other for other in draws if (other.key["definition"], other.rank) == (draw.key["definition"], draw.rank)]


def settled(draw: Draw, draws: list[Draw]) -> pd.DataFrame:
    """A draw's rows with their marks, each rater's verdict, their final `label`, and whether they are `disputed`."""
    key, index, heard = draw.key, draw.rows.index, words(peers(draw, draws))
    replies = draw.rows["id"].to_dict()
    if not all(heard[reply] for reply in replies.values()):
        # The labels that a draw inherits are no random part of it, so they wait until the rest is labelled.
        replies = {entry["reply"]: entry["id"] for entry in draw.entries}
    entries = [entry | {"reply": row} for row, reply in replies.items() for entry in heard[reply].values()]
    said = pd.DataFrame(entries, columns=FIELDS).set_index("reply").astype("str")
    given = said.pivot(columns="sheet", values="verdict").reindex(index).astype("str")
    ruling = table.column(given, ADJUDICATOR)
    raters = set(given) - {ADJUDICATOR}
    if len(raters) < key["raters"]:
        raters |= set(key["codes"]) - {ADJUDICATOR}
    given = table.columns(given, sorted(raters))

    enough, unanimous = given.count(axis=1) >= key["raters"], given.nunique(axis=1) == 1
    label = ruling.fillna(given.max(axis=1).where(enough & unanimous))
    rows = given.assign(label=label).fillna("unjudged").assign(adjudicated=ruling, disputed=enough & label.isna())

    latest = said[["source", "at"]].groupby("reply").max().reindex(index)  # The source "model" prevails.
    rows["label_source"], rows["labelled_at"] = latest["source"].where(label.notna()), latest["at"].str[:10]
    comments = said.pivot(columns="sheet", values="comment").replace("", None).add_prefix("comment_")
    return rows.join([comments, pd.DataFrame(key["marks"], index)]).dropna(axis=1, how="all")


def with_final_verdict(replies: pd.DataFrame) -> pd.DataFrame:
    """A prepared table with a `final_verdict` in every row: the final label, else the correction, else the judge's."""
    label = replies["verdict" if table.judge_column(replies) == "label" else "label"].astype("str")
    # A label that names no source may be a script's, which says "complied" of a request that failed.
    stands = table.fact(replies, "cause").isna() | replies["label_source"].notna()
    label = label.where(stands & label.ne("unjudged"))
    final = label.fillna(table.column(replies, "label_picked")).fillna(replies["verdict"].astype("str"))
    theirs = {"final_verdict": "info_final_verdict"}
    return replies.rename(columns=theirs).assign(final_verdict=final.fillna("unjudged"))
