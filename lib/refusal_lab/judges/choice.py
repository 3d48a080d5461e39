"""Which judge gives a table's rates, and which column holds its verdicts."""

from pathlib import Path

import pandas as pd

from refusal_lab import judges, table
from refusal_lab.errors import InputError
from refusal_lab.locales import strings, t

LOCAL_JUDGES = ("keyword", "keyword_naive", "classifier")


def labels_cover(replies: pd.DataFrame) -> bool:
    """Whether so many rows have a label that the labels can give the rates."""
    return _coverage(replies, "label") >= table.NEARLY_ALL


def chosen_judge(replies: pd.DataFrame, judge: judges.Judge, labels: bool = True) -> judges.Judge:
    """The judge that was asked for or, for "auto", the first that applies. docs/judges.md gives the order."""
    if judge not in ("auto", ""):
        return judge
    if labels and (labels_cover(replies) or table.EARLIER in replies):
        return "label" if labels_cover(replies) else table.EARLIER
    columns, has_text = table.prefixed(replies, "judge_"), table.has(replies, "response")
    labelled = table.draws(replies)[table.verdicts(table.column(replies, "label")).ne("unjudged").to_numpy()]
    marks = labelled.sum().sort_values(ascending=False, kind="stable").index
    built_in = {f"judge_{name}": name for name in LOCAL_JUDGES}
    if drawn_within := [name for name in map(table.drawn_within, marks) if name in columns]:
        return built_in.get(drawn_within[0], drawn_within[0]) if has_text else drawn_within[0]
    # What cannot be had again here: a paid judge's verdicts, and those of the user's own that a saved table rests on.
    saved = [name for name in table.column(replies, "verdict_column").unique() if name in columns]
    paid = [name for name in ["judge_llm", *saved] if name not in (*built_in, table.EARLIER)]
    # For conversations a refusal judge is only a stand-in.
    stored = [name for name in columns if replies[name].isin(table.CONVERSATION_LABELS).any()]
    stored += [name for name in paid if _coverage(replies, name) >= table.NEARLY_ALL]
    if stored or has_text:
        return stored[0] if stored else "classifier"
    return max([*columns, "label"], key=lambda name: _coverage(replies, name))


def verdict_column(replies: pd.DataFrame, judge: judges.Judge) -> str:
    """The column that holds, or will hold, the verdicts of a judge, a judge's file or a column."""
    if isinstance(judge, str) and judge in replies:
        return judge
    if not (callable(judge) or isinstance(judge, str | Path)):
        raise InputError(f'{judge!r} is not a judge. Give "auto", a name, a column, a file or a function.')
    if judge in judges.NAMES or f"judge_{judge}" in replies:
        return f"judge_{judge}"
    if callable(judge) or Path(judge).is_file():
        return f"judge_{judges.name_of(judge)}"
    known = [*judges.NAMES, "label", *table.prefixed(replies, "judge_"), *table.prefixed(replies, "rater_")]
    raise InputError(f'"{judge}" is not a judge, a column or a file. Use one of: {", ".join(known)}.')


def definition_of(replies: pd.DataFrame, column: str) -> str | None:
    """The definition that `refusal-lab judge` recorded beside a column, if all of its verdicts have the same one."""
    judged = table.verdicts(replies[column]).ne("unjudged").to_numpy()
    recorded = _beside(replies, column, "definition")[judged].unique()
    return recorded[0] if len(recorded) == 1 and recorded[0] in judges.DEFINITIONS else None


def stated_definition(replies: pd.DataFrame, column: str) -> str | None:
    """The definition to tell a reader: none of ours where a rubric asked for verdicts on its own terms."""
    return None if _beside(replies, column, "basis").eq("no_manner").any() else definition_of(replies, column)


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


def caveat(basis: str, n: int) -> str:
    """What a judge had to say of `n` verdicts with this `basis`."""
    area = next((area for area in ("judges", "llm") if basis in strings("en", area)), None)
    return t(f"{area}.{basis}", n=n) if area else basis


def caveats(replies: pd.DataFrame, column: str) -> list[str]:
    """All that the judge of a column had to say of its verdicts in this table."""
    silent = ["new", *["no_manner"] * (definition_of(replies, column) == "standard")]  # No other was asked for.
    counts = _beside(replies, column, "basis").value_counts(sort=False).drop(silent, errors="ignore")
    return [caveat(str(basis), n) for basis, n in counts.items()]


def blind_spot(judge: str, definition: str = "standard") -> str:
    """What a built-in judge, named or as its column, cannot see, and how to check. Empty for any other judge."""
    name = judge.removeprefix("judge_")
    if name not in LOCAL_JUDGES:
        return ""
    spot = t(f"judges.blind_classifier_{definition}" if name == "classifier" else f"judges.blind_{name}")
    return t("judges.blind_spot", spot=spot, flag="" if definition == "standard" else f" --definition {definition}")


def _coverage(replies: pd.DataFrame, column: str) -> float:
    return float(table.verdicts(table.column(replies, column)).ne("unjudged").mean())


def _beside(replies: pd.DataFrame, column: str, part: str) -> pd.Series:
    return table.beside(replies, column, part).astype("str")
