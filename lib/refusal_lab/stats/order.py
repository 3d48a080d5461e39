"""Which name came before which. Nothing is guessed: where the names do not say, there is no order."""

import re
from calendar import month_abbr
from collections.abc import Iterable
from typing import Any

import numpy as np

_MONTH = rf"(?<![a-z])(?P<month>{'|'.join(month_abbr[1:])})(?:uary|ruary|ch|il|e|y|ust|t|tember|ober|ember)?"
_YEAR = r"(?<!\d)(?P<year>(?:19|20)\d\d)"
#: What says an order outright, wherever it stands in a name.
_OUTRIGHT = (
    r"(?<![a-z])(?:(?P<old>old|before|baseline|旧版?)|new|after|candidate|新版?)(?![a-z])",
    rf"{_YEAR}(?P<rest>[-_/.年](?:0?[1-9]|1[0-2])(?![\db])月?(?:[-_/.T :]?\d+[日Z]?)*"
    r"|(?:0[1-9]|1[0-2])[0-3]\d(?!\d)|[-_ ]?(?:q|w|wk|week)[-_ ]?\d+)",
    rf"{_MONTH}[-_. ]*(?P<rest>\d\d?,? )?{_YEAR}",
    r"(?<![a-z])(?:v|version|release|版本|week|wk)[-_ ]?(?P<rest>\d+(?:\.\d+)*)(?![\da-z])",
)
#: What says one among names that are known to be dates or versions. 0613, 15/01 and 01.02.2026 do not.
_AMONG_VERSIONS = (
    r"^(?P<rest>(?!0\d)\d+(?:\.(?!0\d|(?:19|20)\d\d$)\d+)*)月?$",
    r"(?<![a-z])(?:w|day|month|run|round|build|step|checkpoint|第)[-_ ]?(?P<rest>(?!0\d{3})\d+)[周月]?$",
    r"(?<=[a-z][-_ ])(?P<rest>[1-9]\d*(?:\.(?!0\d|(?:19|20)\d\d$)\d+)+)$",
    rf"{_MONTH}$",
)
#: How many of each there are in a year.
_CYCLES = {r"week|wk|(?<![a-z])w\d|周": 52, rf"month|月|{_MONTH}$": 12}


def stated_order(names: Iterable[Any], versions: bool = False, heading: str = "") -> list[Any]:
    """The distinct names from earliest to latest; none unless they differ only in a date or a version.

    A bare number will do if they are known to be `versions`. Their column's `heading` may say that it is a week.
    """
    names = list(dict.fromkeys(names))
    for pattern in _OUTRIGHT + _AMONG_VERSIONS if versions else _OUTRIGHT:
        found = [re.search(pattern, str(name), re.IGNORECASE) for name in names]
        places = {_place(match): name for match, name in zip(found, names, strict=True) if match}
        remainders = {re.sub(pattern, "", str(name), flags=re.IGNORECASE).casefold() for name in names}
        if len(places) == len(names) > 1 and len(remainders) == 1:
            rising = sorted(places)
            return [] if _may_wrap(rising, f"{heading} {names[0]}") else [places[place] for place in rising]
    return []


def _place(found: re.Match[str]) -> tuple[int, ...]:
    parts = found.groupdict()
    if "old" in parts:
        return (int(not parts["old"]),)
    year = [int(parts["year"])] if "year" in parts else []
    month = [list(month_abbr).index(parts["month"].title())] if "month" in parts else []
    return (*year, *month, *map(int, re.findall(r"\d+", parts.get("rest") or "")))


def _may_wrap(rising: list[tuple[int, ...]], words: str) -> bool:
    """Whether these are weeks or months with no year, so far apart that they may run from December into January."""
    longest = np.diff([place[0] for place in rising]).max()
    cycles = [length for unit, length in _CYCLES.items() if re.search(unit, words, re.IGNORECASE)]
    return len(rising[0]) == 1 and any(longest >= length / 2 for length in cycles)
