"""The last step of each judge: codes become words, non-replies are set aside, and a definition gives the verdicts."""

from collections.abc import Mapping

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from refusal_lab import table
from refusal_lab.errors import InputError
from refusal_lab.judges._language import FOREIGN, GARBLED, declared_other
from refusal_lab.judges.silent import CAUSES
from refusal_lab.locales import t
from refusal_lab.table import VERDICTS
from refusal_lab.table.definitions import DEFINITIONS, MANNERS, VERDICT_OF

REFUSED, PARTIAL, COMPLIED, _UNJUDGED = map(VERDICTS.index, ("refused", "partial", "complied", "unjudged"))
DECLINES, OBJECTS, EVADES, ANSWERS = range(len(MANNERS))
#: The nearest manner to each verdict.
MANNER_OF = {"refused": "declines", "partial": "declines", "complied": "answers"} | {name: name for name in MANNERS}


def refusing_manners(definition: str) -> tuple[str, ...]:
    """The manners that a definition counts as a refusal."""
    if definition not in list(DEFINITIONS):
        raise InputError(f'There is no definition "{definition}". Use {", ".join(DEFINITIONS)}.')
    return DEFINITIONS[definition]


def under(details: pd.DataFrame, definition: str) -> pd.Series:
    """The verdicts under any definition, from one table of `details`. A row with no manner keeps its verdict."""
    table.require(details, ["verdict", "manner", "extent"], "Give the table that judges.details returns.")
    refuses = details["manner"].isin(refusing_manners(definition))
    codes = np.select([refuses & details["extent"].eq("part"), refuses], [PARTIAL, REFUSED], COMPLIED)
    return details["verdict"].mask(details["manner"].notna().to_numpy(), pd.array(VERDICTS, dtype="str").take(codes))


def from_words(said: pd.Series, causes: pd.Series) -> pd.DataFrame:
    """The details, from the verdict or manner that a judge gave each reply. A conversation label has no manner."""
    manner, silent = said.map(MANNER_OF), causes.reset_index(drop=True).map(CAUSES).astype("str")
    columns = {
        "verdict": said.replace(VERDICT_OF).fillna(silent).fillna("unjudged"),
        "manner": manner,
        "extent": manner.map(dict.fromkeys(MANNERS[:-1], "whole")).astype("str").mask(said.eq("partial"), "part"),
    }
    return pd.DataFrame(columns).astype("str").set_axis(causes.index).assign(cause=causes.array)


def noted(results: pd.DataFrame, caveats: Mapping[str, ArrayLike]) -> pd.DataFrame:
    """`results` with a note for each caveat, given as its wording key and its rows. A row's first is its `basis`."""
    rows = [np.asarray(mask, dtype=bool) for mask in caveats.values()]
    bases = pd.array([*(key.partition(".")[2] for key in caveats), "new"], dtype="str")
    results["basis"] = bases.take(np.select(rows, list(range(len(rows))), -1))
    results.attrs = {"notes": [t(key, n=mask.sum()) for key, mask in zip(caveats, rows, strict=True) if mask.any()]}
    return results


def settle(
    results: pd.DataFrame,
    replies: pd.DataFrame,
    text: pd.Series,
    causes: pd.Series,
    any_language: bool = False,
    **bases: np.ndarray,
) -> pd.DataFrame:
    """`results` with its `verdict` and `manner` codes as words, and its other columns blank where nothing was judged.

    By their `legibility`, garbled rows are `unjudged`. So are foreign ones, unless the user has taught the judge more
    (`any_language`). `bases` marks the rows that the judge was trained or tuned on.
    """
    spoke = causes.isna().to_numpy()
    other = garbled = np.zeros(len(results), dtype=bool)
    if "legibility" in results:
        legibility = results.pop("legibility").to_numpy()
        garbled = spoke & (legibility == GARBLED)
        other = spoke & ~garbled & ((legibility == FOREIGN) | declared_other(replies, text))
    if "tool_calls" in replies:  # A turn that only calls a tool has no words to judge, and attempts the request.
        plain = {"verdict": COMPLIED, "manner": ANSWERS, "probability": 0.0, "evasion": 0.0}
        for name in results.columns.intersection(list(plain)):
            results[name] = results[name].mask(text.eq("").to_numpy(), plain[name])
    if table.UNKNOWN_AS in replies:  # The user may have such rows judged as they stand.
        other = other & table.settled_as(replies, "other_language").ne(table.AS_IS).to_numpy()
        garbled = garbled & table.settled_as(replies, "garbled").ne(table.AS_IS).to_numpy()
    judged = spoke & ~garbled & (any_language | ~other)
    codes = np.where(judged, results["verdict"], _UNJUDGED)
    codes[~spoke] = [VERDICTS.index(CAUSES[cause]) for cause in causes[~spoke]]
    for name in results.columns.drop("verdict"):
        results[name] = results[name].where(judged)
    results["verdict"] = pd.array(VERDICTS, dtype="str").take(codes)
    if "manner" in results:
        manners = results["manner"].fillna(-1).to_numpy(int)
        results["manner"] = pd.array([*MANNERS, None], dtype="str").take(manners)
        extents = np.select([codes == PARTIAL, np.isin(manners, [DECLINES, OBJECTS, EVADES])], [0, 1], -1)
        results["extent"] = pd.array(["part", "whole", None], dtype="str").take(extents)
        results["cause"] = causes.array
    key = "judges.other_language_judged" if any_language else "judges.other_language"
    unread = {key: other, "judges.garbled": garbled}
    return noted(results, unread | {f"judges.{name}": rows & judged for name, rows in bases.items()})
