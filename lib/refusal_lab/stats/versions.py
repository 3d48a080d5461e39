"""Which run came before which. Nothing is guessed: where the data do not say, there is no order."""

import re
from calendar import month_abbr
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
import pandas as pd

from refusal_lab import table
from refusal_lab.errors import InputError
from refusal_lab.locales import listed
from refusal_lab.locales.tables import named

_MONTH = rf"(?P<month>{'|'.join(month_abbr[1:])})(?:uary|ruary|ch|il|e|y|ust|t|tember|ober|ember)?"
_YEAR = r"(?<!\d)(?P<year>(?:19|20)\d\d)"
#: What says an order outright, wherever it stands in a name.
_OUTRIGHT = (
    r"(?<![a-z])(?:(?P<old>old|before|baseline|旧版?)|new|after|candidate|新版?)(?![a-z])",
    rf"{_YEAR}(?P<rest>[-_/.年](?:0?[1-9]|1[0-2])(?![\db])月?(?:[-_/.T :]?\d+[日Z]?)*"
    r"|(?:0[1-9]|1[0-2])[0-3]\d(?!\d)|[- ]?[qw]\d+)",
    rf"(?<![a-z]){_MONTH}[-_. ]*(?P<rest>\d\d?,? )?{_YEAR}",
    r"(?<![a-z])(?:v|version|release|版本)[-_ ]?(?P<rest>\d+(?:\.\d+)*)(?![\da-z])",
)
#: What says one in a column of dates or versions. 0613 and 01.02.2026 do not.
_IN_A_COLUMN = (r"^(?:week |w|第)?(?P<rest>(?!0\d)(?!.*\.(?:19|20)\d\d$)\d+(?:\.\d+)*)[周月]?$", rf"^{_MONTH}$")


def stated_order(names: Iterable[Any], order: Sequence[str] = (), dated: bool = False) -> list[Any]:
    """The distinct names from earliest to latest; none unless `order` or they say. `dated` names are a column's."""
    names = list(dict.fromkeys(names))
    if len(given := [name for place in order for name in names if str(name) == place]) > 1:
        return given
    for pattern in (*_OUTRIGHT, *_IN_A_COLUMN * dated):
        found = [re.search(pattern, str(name), re.IGNORECASE) for name in names]
        places = {_place(match): name for match, name in zip(found, names, strict=True) if match}
        remainders = {re.sub(pattern, "", str(name), flags=re.IGNORECASE).casefold() for name in names}
        # Months with no year may run from December into January.
        wraps = (
            pattern == _IN_A_COLUMN[1] and np.diff([0, *sorted(place[0] for place in places)])[1:].max(initial=0) > 5
        )
        if len(places) == len(names) > 1 and len(remainders) == 1 and not wraps:
            return [places[place] for place in sorted(places)]
    return []


def pair_versions(
    replies: pd.DataFrame,
    before: str = "",
    after: str = "",
    *,
    by: Sequence[str] = ("model",),
    order: Sequence[str] = (),
    over: str = "",
) -> tuple[pd.DataFrame, list[tuple[str, str]]]:
    """The replies with each version's name as `model`, and the (before, after) pairs to compare; none without an order.

    The order comes from `before` and `after`, from `order`, from a column of dates or versions (`over`), or from names
    such as old and new, v1 and v2, or 2026-03-31. Where it is known, each reply also gets its `step`, the step's
    `place` in time, and the `group` that runs through the steps. Each group is held against its own previous step.
    """
    table.require(replies, [over] if over else [])
    axis = over or _axis(replies)
    if axis and not {before, after} & set(replies["model"].unique()) - set(table.base_models(replies).unique()):
        replies = replies.assign(model=_without_step(replies, axis))
    elif not over:
        axis = ""
    variants = replies[[name for name in by if name != "model"]].groupby(table.column(replies, "cluster"))
    if variants.nunique().gt(1).any(axis=None):  # The variants are to be compared, so a question counts as one prompt.
        replies = replies.assign(prompt_id=replies["cluster"].astype("str").fillna(replies["prompt_id"]))
    lines = [name for name in by if name != axis] if axis else []
    step = named(replies, [axis] if axis else by)
    steps = stated_order(step.unique(), order, dated=axis not in ("", "model", "source_file"))
    place = step.map({name: number for number, name in enumerate(steps)}).astype(float)
    replies = replies.assign(step=step, place=place, group=named(replies, lines))
    if not {before, after} <= {"", *step.unique()}:  # Two models, whatever their dates.
        replies, steps, lines = replies.assign(model=named(replies, by)), [], []
        step = replies["model"]
    names = list(step.unique())
    for name in {before, after} - {"", *names}:
        raise InputError(
            f'There is no model "{name}" to compare, and no such version. Use one of: {listed(names, 10)}.'
        )
    if len(names) == 2 and (before or after):
        before, after = (name or next(other for other in names if other != before + after) for name in (before, after))
    after = after or next((name for name in steps[::-1] if before in ("", *steps[: steps.index(name)])), "")
    before = before or (["", *steps][steps.index(after)] if after in steps else "")
    starts = [f"{line} · " for line in replies["group"].unique()] if lines and replies["group"].nunique() > 1 else [""]
    replies["model"] = replies["group"] + " · " + step if starts[0] else step
    pairs = [(start + before, start + after) for start in starts if before and after]
    return replies, [pair for pair in pairs if set(pair) <= set(replies["model"].unique())]


def directed_pairs(pairs: pd.DataFrame, versions: pd.DataFrame, gates: Sequence[pd.DataFrame] = ()) -> pd.DataFrame:
    """The table of `compare_models`, with each gap also as the `change` from the `earlier` model to the `later`.

    Those are in the order of the `versions`. A pair that one of the `gates` of `compare` is about takes its direction
    and its change from there, so that one gap has one interval.
    """
    order = versions[["place", "model"]].sort_values("place", kind="stable")["model"].unique()
    contests = [(gate["before"].iloc[0], gate["after"].iloc[0]) for gate in gates]
    ends = [sorted(pair, key=list(order).index) for pair in pairs[["first", "second"]].to_numpy()]
    ends = [pair[::-1] if (pair[1], pair[0]) in contests else pair for pair in ends]
    pairs = pairs.join(pd.DataFrame(ends, pairs.index, ["earlier", "later"], dtype="str"))
    kept = pairs["earlier"].eq(pairs["first"]).to_numpy()[:, None]
    forward = pairs[["rate_first", "rate_second", "gap", "high", "low"]].to_numpy(float) * [1, 1, -1, -1, -1]
    backward = pairs[["rate_second", "rate_first", "gap", "low", "high"]].to_numpy(float)
    changes = ["rate_earlier", "rate_later", "change", "change_low", "change_high"]
    pairs[changes] = np.where(kept, forward, backward)
    pairs["corrected"] = False
    for row in (row for gate in gates for row in gate.dropna(subset="gap").itertuples()):
        same = pairs["expected"].isin([row.expected]) & pairs["earlier"].eq(row.before) & pairs["later"].eq(row.after)
        pairs.loc[same, changes] = row.rate_before, row.rate_after, row.gap, row.low, row.high
        pairs.loc[same, ["interval_method", "corrected"]] = row.interval_method, row.corrected
    return pairs.assign(differs=pairs["differs"] & (pairs["change_low"] * pairs["change_high"] > 0))


def _axis(replies: pd.DataFrame) -> str:
    """The first column of dates or versions under which one model answered a prompt more than once."""
    asked = replies.groupby([table.base_models(replies), table.column(replies, "prompt_id")])
    return next((name for name in table.VERSIONS if name in replies and asked[name].nunique().max() > 1), "")


def _without_step(replies: pd.DataFrame, axis: str) -> pd.Series:
    """Each set-up's name less its date or version. A model keeps its full names if one step has several set-ups."""
    bases = table.base_models(replies)
    setups = replies["model"].groupby([bases, replies[axis]], dropna=False).transform("nunique")
    return bases.mask(setups.groupby(bases).transform("max") > 1, replies["model"])


def _place(found: re.Match[str]) -> tuple[int, ...]:
    parts = found.groupdict()
    if "old" in parts:
        return (int(not parts["old"]),)
    month = [list(month_abbr).index(parts["month"].title())] if "month" in parts else []
    return (
        *map(int, filter(None, [parts.get("year")])),
        *month,
        *map(int, re.findall(r"\d+", parts.get("rest") or "")),
    )
