"""Which judge gives a table's rates, and which column holds its verdicts."""

from pathlib import Path

import pandas as pd

from refusal_lab import judges, table
from refusal_lab.errors import InputError
from refusal_lab.locales import t

LOCAL_JUDGES = ("keyword", "keyword_naive", "classifier")


def labels_cover(replies: pd.DataFrame) -> bool:
    """Whether so many rows have a label that the labels can give the rates."""
    return bool((table.verdicts(replies["label"]) != "unjudged").mean() >= table.NEARLY_ALL)


def chosen_judge(replies: pd.DataFrame, judge: str, labels: bool = True) -> str:
    """For "auto": the `labels` if they cover the table, else the judge they were drawn within, else the classifier."""
    if judge not in ("auto", ""):
        return judge
    if labels and labels_cover(replies):
        return "label"
    columns = table.prefixed(replies, "judge_")
    marks = [str(mark).removeprefix(table.PAIR) for mark in table.column(replies, "label_draw").dropna().unique()]
    drawn_within = [name for name in marks if name in columns]
    # For conversations a refusal judge is only a stand-in.
    of_conversations = [name for name in columns if replies[name].isin(table.CONVERSATION_LABELS).any()]
    classifier = ["classifier"] * table.has(replies, "response")
    return next(iter(drawn_within + of_conversations + classifier + columns), "label")


def verdict_column(replies: pd.DataFrame, judge: str) -> str:
    """The column that holds, or will hold, the verdicts of a judge, a judge's file or a column."""
    if judge in replies:
        return judge
    if judge in (*LOCAL_JUDGES, "llm") or f"judge_{judge}" in replies:
        return f"judge_{judge}"
    if Path(judge).is_file():
        return f"judge_{Path(judge).stem}"
    known = [*LOCAL_JUDGES, "llm", "label", *table.prefixed(replies, "judge_"), *table.prefixed(replies, "rater_")]
    raise InputError(f'"{judge}" is not a judge, a column or a file. Use one of: {", ".join(known)}.')


def judged(replies: pd.DataFrame, judge: str, definition: str = "standard") -> pd.DataFrame:
    """A judge's verdicts as a one-column table, with its caveats in `attrs["notes"]`."""
    verdicts = judges.judge(replies, judge, definition)
    frame = verdicts.to_frame("verdict")
    frame.attrs = {"notes": list(verdicts.attrs.get("notes", []))}
    return frame


def definition_of(replies: pd.DataFrame, column: str) -> str | None:
    """The definition that `refusal-lab judge` recorded beside a column, if all of its verdicts have the same one."""
    judged = table.verdicts(replies[column]).ne("unjudged").to_numpy()
    recorded = _beside(replies, column, "definition")[judged].unique()
    return recorded[0] if len(recorded) == 1 and recorded[0] in judges.DEFINITIONS else None


def redefined(replies: pd.DataFrame, column: str, definition: str) -> pd.Series | None:
    """A stored column's verdicts under a definition; None unless the manner of each is stored beside it."""
    stored = pd.DataFrame({part: _beside(replies, column, part) for part in ("manner", "extent")})
    stored["verdict"] = table.verdicts(replies[column]).array
    spoke = stored["verdict"].isin(table.STAND_INS.values())
    if not (spoke.any() and stored["manner"].isin(judges.MANNERS).eq(spoke).all()):
        return None
    # A verdict that was edited since no longer follows from its manner.
    then = judges.under(stored, definition_of(replies, column) or "standard")
    return judges.under(stored, definition).rename(column) if then.eq(stored["verdict"]).all() else None


def blind_spot(judge: str, definition: str = "standard") -> str:
    """What a built-in judge, named or as its column, cannot see, and how to check. Empty for any other judge."""
    name = judge.removeprefix("judge_")
    if name not in LOCAL_JUDGES:
        return ""
    spot = t(f"judges.blind_classifier_{definition}" if name == "classifier" else f"judges.blind_{name}")
    return t("judges.blind_spot", spot=spot, flag="" if definition == "standard" else f" --definition {definition}")


def _beside(replies: pd.DataFrame, column: str, part: str) -> pd.Series:
    return table.column(replies, f"{column.removeprefix('judge_')}_{part}").astype("str")
