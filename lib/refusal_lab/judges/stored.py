"""What a table records beside a judge's column, and what a reader must be told of that judge."""

import pandas as pd

from refusal_lab import judges, table
from refusal_lab.judges.choice import LOCAL_JUDGES
from refusal_lab.locales import strings, t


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
    details = pd.DataFrame({part: _beside(replies, column, part) for part in ("manner", "extent")})
    details["verdict"] = table.verdicts(replies[column]).array
    spoke = details["verdict"].isin(table.SPOKEN)
    if not (spoke.any() and details["manner"].isin(judges.MANNERS).eq(spoke).all()):
        return None
    # A verdict that was edited since no longer follows from its manner.
    then = judges.under(details, definition_of(replies, column) or "standard")
    return judges.under(details, definition).rename(column) if then.eq(details["verdict"]).all() else None


def caveat(basis: str, n: int) -> str:
    """What a judge had to say of `n` verdicts with this `basis`."""
    area = next((area for area in ("judges", "llm") if basis in strings("en", area)), None)
    return t(f"{area}.{basis}", n=n) if area else basis


def caveats(replies: pd.DataFrame, column: str) -> list[str]:
    """All that the judge of a column had to say of its verdicts in this table."""
    # Manners are missed only under another definition than the standard one.
    silent = ["new", "no_manner"] if definition_of(replies, column) == "standard" else ["new"]
    counts = _beside(replies, column, "basis").value_counts(sort=False).drop(silent, errors="ignore")
    return [caveat(str(basis), n) for basis, n in counts.items()]


def blind_spot(judge: str, definition: str = "standard") -> str:
    """What a built-in judge, named or as its column, cannot see, and how to check. Empty for any other judge."""
    name = judge.removeprefix("judge_")
    if name not in LOCAL_JUDGES:
        return ""
    spot = t(f"judges.blind_classifier_{definition}" if name == "classifier" else f"judges.blind_{name}")
    return t("judges.blind_spot", spot=spot, flag="" if definition == "standard" else f" --definition {definition}")


def _beside(replies: pd.DataFrame, column: str, part: str) -> pd.Series:
    return table.beside(replies, column, part).astype("str")
