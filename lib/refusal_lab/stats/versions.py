"""Which set-ups are versions of one another, and which of them to hold against which."""

import re
from collections.abc import Sequence

import numpy as np
import pandas as pd

from refusal_lab import table
from refusal_lab.errors import InputError
from refusal_lab.locales import listed
from refusal_lab.locales.tables import named
from refusal_lab.stats.order import stated_order

Pairs = list[tuple[str, str]]
#: The column that says which of two inputs a row is from, and its values.
SIDE, SIDES = "compared_as", ("before", "after")
#: The axes whose values are free names, and not known to be dates or versions.
_NAMES = ("setup", "name", "source_file")
#: The axes that all models share. Each model may number its versions for itself.
_TIMES = (*table.TIMES, "source_file")


def pair_versions(
    replies: pd.DataFrame,
    before: str = "",
    after: str = "",
    *,
    by: Sequence[str] = ("model",),
    order: Sequence[str] = (),
    over: str = "",
    gate: bool = False,
) -> tuple[pd.DataFrame, Pairs]:
    """The replies with each version's name as `model`, and the (before, after) pairs to compare; none without an order.

    The versions are the set-ups that `prepare` told apart. Their order comes from `before` and `after`, from `order`,
    from a column of dates or versions (`over`), or from names of models or files such as old and new, v1 and v2, or
    2026-03-31. Where it is known, each reply also gets its `step`, the step's `place` in time, and the `group` that
    runs through the steps. Each group's newest step is held against its previous one.

    Different models that were merely asked on different days are versions of one another only in a `gate`.
    """
    table.require(replies, [over] if over else [])
    names, runs = _runs(replies, by, over)
    runs, before, after = _within_sides(runs, before, after)
    axes = _axes(runs, before, after, over)
    is_asked = bool(gate or before or after or order or over)
    lines = [_in_line(runs, axis, before, after, order, is_asked) for axis in axes]
    line = next((line for line in lines if _pairs(line)), lines[-1])
    pairs = _pairs(line if after else _without_ended(line, gate))
    is_chosen = bool(before and after or order or over) or SIDE in runs
    if not is_chosen and any(pair[::-1] in _pairs(other) for other in lines for pair in pairs):
        line, pairs = line.assign(place=np.nan), []  # The dates say one thing and the versions another.
    if SIDE in runs or (gate and pairs and not after):
        _require_partners(line, pairs, of_sides=SIDE in runs)

    variants = replies[[name for name in by if name != "model"]].groupby(table.column(replies, "cluster"))
    if variants.nunique().gt(1).any(axis=None):  # The variants are to be compared, so a question counts as one prompt.
        replies = replies.assign(prompt_id=replies["cluster"].astype("str").fillna(replies["prompt_id"]))
    shown = line["shown"]
    found = {name: names.map(line[name]) for name in ("step", "place", "group")}
    replies = replies.assign(model=names.map(shown).fillna(names), **found)
    return replies, [(shown[old], shown[new]) for old, new in pairs]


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


def _runs(replies: pd.DataFrame, by: Sequence[str], over: str) -> tuple[pd.Series, pd.DataFrame]:
    """Each reply's run, by name; and a row for each run, with the date or version that it has in each column.

    A run is a `setup` of a `base` model. Under further columns in `by`, it is one `part` of that, such as a language.
    """
    first = ["model"] if "model" in by else list(by[:1])
    setups = named(replies, first)
    for name in replies.columns.intersection([over, SIDE, *(name for name in by if name in table.VERSIONS)]):
        if replies[name].groupby(setups).nunique().max() > 1:  # As where the user has pooled them.
            setups += " · " + named(replies, [name])
    within = [name for name in by if name not in (*first, over, *table.VERSIONS)]
    names = setups + " · " + named(replies, within) if within else setups
    bases = table.base_models(replies) if first == ["model"] else setups
    rows = replies[replies.columns.intersection([over, *table.VERSIONS])].astype("str")
    rows = rows.assign(base=bases, setup=setups, name=names, part=named(replies, within)).drop_duplicates()
    for name in rows.columns.intersection(table.VERSIONS):
        rows[name] = rows[name].str.replace(table.TIME_OF_DAY, "", regex=True)
    runs = rows.groupby(rows["name"].rename(None), sort=False)
    runs = runs.first().where(runs.nunique() == 1).dropna(axis="columns")
    return names, runs if set(runs.get(SIDE, ())) == set(SIDES) else runs.drop(columns=SIDE, errors="ignore")


def _within_sides(runs: pd.DataFrame, before: str, after: str) -> tuple[pd.DataFrame, str, str]:
    """Of two inputs the first is the older, and `before` and `after` choose among each one's runs."""
    if SIDE not in runs:
        return runs, before, after
    wanted = runs[SIDE].map(dict(zip(SIDES, (before, after), strict=True)))
    chosen = runs[wanted.eq("") | runs.eq(wanted, axis="index").any(axis="columns")]
    if chosen[SIDE].nunique() < 2:  # The names are in the other order, or both in one input.
        return runs.drop(columns=SIDE), before, after
    fewer, more = sorted((own for _, own in chosen.groupby(SIDE)), key=len)
    if len(more) > len(fewer):  # As with a baseline against a folder of runs.
        chosen = chosen[chosen.index.isin([*fewer.index, *_newest(more).index])]
    return chosen, "", ""


def _newest(runs: pd.DataFrame) -> pd.DataFrame:
    """The runs that are the latest by every column that has an order, or all of them if there are none such."""
    newest = runs
    for axis in runs.columns.intersection([*table.VERSIONS, "setup"]):
        if rising := stated_order(runs[axis], axis not in _NAMES, axis):
            newest = newest[newest[axis] == rising[-1]]
    return newest if len(newest) else runs


def _axes(runs: pd.DataFrame, before: str, after: str, over: str) -> list[str]:
    """The columns that could hold the versions, the likeliest first. They have the names that were asked for."""
    given = [name for name in (SIDE, over) if name in runs][:1]
    axes = given or [name for name in (*table.VERSIONS, "setup", "name") if name in runs]
    asked = [name for name in (before, after) if name]
    fitting = [axis for axis in axes if all(_value(runs, axis, name) for name in asked)]
    if not fitting or (before and before == after):
        varying = [axis for axis in axes if runs[axis].nunique() > 1 and axis not in ("name", "setup")]
        known = pd.concat([runs[axis] for axis in varying or ["name"]]).unique()
        unknown = [name for name in asked if not any(_value(runs, axis, name) for axis in axes)]
        problem = f'There is no model "{unknown[0]}", and no such version' if unknown else "Those are not two versions"
        raise InputError(f"{problem}. For --before and --after, use two of: {listed(known, 12)}.")
    return fitting


def _value(runs: pd.DataFrame, axis: str, name: str) -> str:
    """The value of `axis` that a name stands for, which for a file may be its path; empty if there is none."""
    forms = [name, re.sub(r"^.*[/\\]|(\.[a-z]+)+$", "", name)] if axis == "source_file" else [name]
    return next((form for form in forms if form in set(runs[axis])), "")


def _in_line(
    runs: pd.DataFrame, axis: str, before: str, after: str, order: Sequence[str], is_asked: bool
) -> pd.DataFrame:
    """The runs along one axis: each one's `step`, `place` and `group`, and whether it `is_before` or `is_after`."""
    steps = runs[axis]
    before, after = _value(runs, axis, before), _value(runs, axis, after)
    rising = list(SIDES) if axis == SIDE else _rising(steps, order, before, after, is_asked or axis not in _NAMES)
    if axis not in (SIDE, *_NAMES) and runs["base"].nunique() == runs["setup"].nunique() and not is_asked:
        rising = []
    line = runs.assign(step=steps, place=steps.map({step: place for place, step in enumerate(rising)}).astype(float))
    line["group"] = _groups(line, as_one=bool(before and after))
    is_one_model = line["group"].nunique() == line["base"].nunique() == 1 and bool(rising) and axis != SIDE
    line["shown"] = steps if is_one_model else line["name"]
    if axis == SIDE:
        line["step"] = line["setup"] if line["group"].nunique() == 1 else steps
    return line.assign(is_timed=axis in _TIMES, is_before=steps.eq(before), is_after=steps.eq(after))


def _rising(steps: pd.Series, order: Sequence[str], before: str, after: str, are_versions: bool) -> list[str]:
    """The steps from earliest to latest, as far as that is known. What the user says outranks what the names do."""
    names, heading = list(steps.unique()), str(steps.name)
    if len(given := [name for name in order if name in names]) > 1:
        return given
    if stated := stated_order(names, are_versions, heading):
        return stated
    others = [name for name in names if name not in (before, after)]
    if before and after:
        return [before, after]
    if len(others) == 1 and (before or after):
        return [before or others[0], after or others[0]]
    later = stated_order(others, are_versions, heading)  # As with one baseline among dated runs.
    return [before, *later] if before and later else []


def _groups(line: pd.DataFrame, as_one: bool) -> pd.Series:
    """What runs through the steps: each model, unless the models follow one another, as when one is renamed."""
    models = line.dropna(subset="place").sort_values("place")["base"]
    are_successive = models.ne(models.shift()).sum() == models.nunique()
    if not line.duplicated(["step", "part"]).any() and (are_successive or as_one):
        return line["part"] if line["part"].nunique() > 1 or line["base"].nunique() > 1 else line["base"]
    has_variants = line.duplicated(["base", "step", "part"]).groupby(line["base"]).transform("any")
    variants = [setup.replace(f" · {step}", "") for setup, step in line[["setup", "step"]].to_numpy()]
    groups = line["base"].mask(has_variants, pd.Series(variants, line.index))
    return groups + " · " + line["part"] if line["part"].nunique() > 1 else groups


def _pairs(line: pd.DataFrame) -> Pairs:
    """In each group, the run that was named or else the newest, after the one that was named or else the previous."""
    pairs: Pairs = []
    for _, runs in line.sort_values("place", kind="stable").groupby("group", sort=False):
        timed = runs.dropna(subset="place")
        new = runs[runs["is_after"]] if line["is_after"].any() else timed.tail(1)
        earlier = timed[timed["place"] < new["place"].max()]
        old = earlier.tail(1)
        if line["is_before"].any():
            old = runs[runs["is_before"]] if line["is_after"].any() else earlier[earlier["is_before"]]
        pairs += zip(old.index, new.index, strict=False)
    return pairs


def _without_ended(line: pd.DataFrame, gate: bool) -> pd.DataFrame:
    """The line less each group that has sat out a round. In a `gate`, its first absence may be a run that failed."""
    timed = line[line["is_timed"]].dropna(subset="place")
    if timed.empty:
        return line
    lasts = timed.groupby("group")["place"].max()
    rounds = timed.loc[timed["group"] == lasts.idxmax(), "place"].nlargest(3).tolist()
    previous, before_that = [*rounds, -1, -1][1:3]
    ended = lasts[lasts <= previous]
    absent = [group for group, last in ended.items() if last > before_that and timed["group"].eq(group).sum() > 1]
    if gate and absent:
        remedy = "Add its replies, or go on without it by naming the newest run with --after."
        raise InputError(f"The newest run has nothing from {listed(absent)}. {remedy}")
    return line[~line["group"].isin(ended.index)]


def _require_partners(line: pd.DataFrame, pairs: Pairs, of_sides: bool) -> None:
    """A gate must not pass while one of the newest runs, or of two inputs' runs, has been held against nothing."""
    due = line if of_sides else line[line["place"] == line["place"].max()]
    if alone := [name for name in due.index if not any(name in pair for pair in pairs)]:
        raise InputError(
            f"It is not clear what to compare with {listed(alone)}. Name two versions with --before and --after."
        )
