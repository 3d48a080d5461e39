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

REFUSED, PARTIAL, COMPLIED = range(len(table.SPOKEN))
DECLINES, OBJECTS, EVADES, ANSWERS = range(len(MANNERS))
#: The nearest manner to each verdict.
MANNER_OF = {"refused": "declines", "partial": "declines", "complied": "answers"} | {name: name for name in MANNERS}
_ONLY_CALLS = {"verdict": COMPLIED, "manner": ANSWERS, "probability": 0.0, "evasion": 0.0}


def check_definition(definition: str) -> None:
    """Raise `InputError` unless this is one of `DEFINITIONS`."""
    if definition not in list(DEFINITIONS):
        raise InputError(f'There is no definition "{definition}". Use {", ".join(DEFINITIONS)}.')


def under(details: pd.DataFrame, definition: str) -> pd.Series:
    """The verdicts under any definition, from one table of `details`. A row with no manner keeps its verdict."""
    check_definition(definition)
    table.require(details, ["verdict", "manner", "extent"], "Give the table that judges.details returns.")
    refuses = details["manner"].isin(DEFINITIONS[definition])
    codes = np.select([refuses & details["extent"].eq("part"), refuses], [PARTIAL, REFUSED], COMPLIED)
    return details["verdict"].mask(details["manner"].notna().to_numpy(), table.words(VERDICTS, codes))


def from_words(said: pd.Series) -> pd.DataFrame:
    """The `verdict` and `manner`, from the word that a judge gave each reply. A conversation label has no manner."""
    return pd.DataFrame({"verdict": said.replace(VERDICT_OF), "manner": said.map(MANNER_OF)}).astype("str")


def as_details(found: pd.DataFrame, causes: pd.Series, caveats: Mapping[str, ArrayLike]) -> pd.DataFrame:
    """What a judge `found`, as the table of `details`. A row with no verdict takes its cause's, or is `unjudged`.

    Each caveat is given as its wording key and its rows. It gets a note, and a row's first is its `basis`.
    """
    silent = table.words(CAUSES.values(), pd.Index(CAUSES).get_indexer(causes))
    found["verdict"] = found["verdict"].fillna(pd.Series(silent)).fillna("unjudged")
    if "manner" in found:
        refuses = found["manner"].isin(DEFINITIONS["broad"])
        extents = np.select([~refuses, found["verdict"].eq("partial")], [-1, 0], 1)
        found["extent"] = table.words(["part", "whole"], extents)
    found["cause"] = causes.array
    rows = [np.asarray(mask, dtype=bool) for mask in caveats.values()]
    bases = [key.partition(".")[2] for key in caveats]
    found["basis"] = table.words([*bases, "new"], np.select(rows, list(range(len(rows))), len(rows)))
    found.attrs = {"notes": [t(key, n=mask.sum()) for key, mask in zip(caveats, rows, strict=True) if mask.any()]}
    return found.set_axis(causes.index)


def settle(
    found: pd.DataFrame,
    replies: pd.DataFrame,
    text: pd.Series,
    causes: pd.Series,
    any_language: bool = False,
    **bases: np.ndarray,
) -> pd.DataFrame:
    """The details, from a built-in judge's `verdict` and `manner` codes. They are blank where nothing was judged.

    By their `legibility`, garbled rows are `unjudged`. So are foreign ones, unless the user has taught the judge more
    (`any_language`). `bases` marks the rows that the judge was trained or tuned on.
    """
    spoke = causes.isna().to_numpy()
    other = garbled = np.zeros(len(found), dtype=bool)
    if "legibility" in found:
        legibility = found.pop("legibility").to_numpy()
        garbled = spoke & (legibility == GARBLED)
        other = spoke & ~garbled & ((legibility == FOREIGN) | declared_other(replies, text))
    if table.UNKNOWN_AS in replies:  # The user may have such rows judged as they stand.
        other = other & table.settled_as(replies, "other_language").ne(table.AS_IS).to_numpy()
        garbled = garbled & table.settled_as(replies, "garbled").ne(table.AS_IS).to_numpy()
    if "tool_calls" in replies:  # A turn that only calls a tool has no words to judge, and attempts the request.
        for name in found.columns.intersection(list(_ONLY_CALLS)):
            found[name] = found[name].mask(text.eq("").to_numpy(), _ONLY_CALLS[name])
    found["verdict"] = table.words(VERDICTS, found["verdict"])
    if "manner" in found:
        found["manner"] = table.words(MANNERS, found["manner"])
    judged = spoke & ~garbled & (any_language | ~other)
    found.loc[~judged] = None
    key = "judges.other_language_judged" if any_language else "judges.other_language"
    caveats = {key: other, "judges.garbled": garbled} | {
        f"judges.{name}": rows & judged for name, rows in bases.items()
    }
    return as_details(found, causes, caveats)
