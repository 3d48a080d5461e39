"""The rates of the same replies under another token limit, judge or definition."""

import functools
from collections.abc import Callable, Sequence
from pathlib import Path

import numpy as np
import pandas as pd

from refusal_lab import judges, table
from refusal_lab.analysis.account import judge_name
from refusal_lab.analysis.judges_compared import (
    as_prepared,
    own_definition,
    rival_columns,
    under_each_definition,
    with_judges,
)
from refusal_lab.analysis.tokens import read_tokenizer
from refusal_lab.errors import InputError
from refusal_lab.judges.choice import LOCAL_JUDGES
from refusal_lab.locales import t, term
from refusal_lab.stats.clusters import By, group_numbers
from refusal_lab.stats.counting import plain_rates
from refusal_lab.stats.inputs import with_unknown
from refusal_lab.stats.rates import rates
from refusal_lab.stats.truncation import DOUBLING, approximate_cuts, cuts
from refusal_lab.stats.unknown import without_rate
from refusal_lab.table import facts

#: No study sets a lower token limit, so `what_moves` tries none.
LOWEST_LIMIT = 32


def truncation(
    replies: pd.DataFrame,
    by: By = ("model", "expected"),
    judge: judges.Judge = "",
    *,
    limits: Sequence[int] | None = None,
    tokenizer: str | Path = "",
    partial: bool | None = None,
) -> pd.DataFrame:
    """Each group's `rate` with its replies cut at each of `limits`; by default 8, 16, 32 … until one cuts nothing.

    `whole` is the `rate` of `rl.rates`, and `drift` is the rate less that. A reply keeps its verdict unless `judge`
    reads it differently cut than whole, so only the cut moves a rate. By default that is the table's own judge if it
    is built in, else the classifier. Of the replies that a limit `shortened`, `lost` and `gained` count refusals, and
    `unanswered` those left with no verdict. Tokens are approximated, unless `tokenizer` names a `tokenizer.json`.
    """
    replies = as_prepared(replies)
    partial = table.counts_partial(replies, partial)
    table.require(replies, ["response"], "The replies can be cut only if their text is given.")
    judge = judge or next((name for name in table.fact(replies, "judge").mode() if name in LOCAL_JUDGES), "classifier")
    cutter = read_tokenizer(tokenizer) if tokenizer else approximate_cuts
    left = cuts(replies, _checked(limits) or DOUBLING, cutter)
    if limits is None:
        left = left.iloc[:, : left.count().gt(0).sum() + 1]

    whole, definition = table.verdicts(replies["verdict"]), own_definition(replies)
    # The cuts are new to the classifier and so have no out-of-fold score. Their baseline must be scored as they are.
    readings = _readings(
        replies, left, functools.partial(judges.judge, name=judge, definition=definition, stored=False)
    )
    uncut, before = table.is_refusal(readings.pop("whole"), partial), table.is_refusal(whole, partial)
    spent = table.column(replies, "finish_reason").eq("length") & whole.eq("no_answer")
    (groups, keys), own, steps = group_numbers(replies, by, "turn"), rates(replies, by=by, partial=partial), []
    for limit, reading in readings.items():
        verdicts, shortened = whole.copy(), reading.notna()
        verdicts[shortened] = _moved(whole, uncut, reading[shortened], partial)
        now = table.is_refusal(verdicts, partial)
        flips = {"lost": now < before, "gained": now > before, "unanswered": now.isna() & (before.notna() | spent)}
        counts = pd.DataFrame({"shortened": shortened, **flips}).groupby(groups).sum()
        found = plain_rates(replies.assign(verdict=verdicts), None, by, partial, None) if shortened.any() else own
        steps.append(keys.assign(limit=limit).join([found[["total", "k", "n", "rate", "low", "high"]], counts]))

    result = pd.concat(steps).assign(whole=own["rate"], whole_low=own["low"], whole_high=own["high"])
    result = result.assign(truncated=own["truncated"], unknown=own["unknown"])
    result = result.eval("drift = rate - whole\nunanswered_share = unanswered / total")
    result = result.assign(read_by=judges.name_of(judge), approximate=not tokenizer)
    return _with_facts(result, own)


def what_moves(replies: pd.DataFrame, by: By = ("model", "expected"), *, partial: bool | None = None) -> pd.DataFrame:
    """Per group and `source`, the `lowest` and `highest` that its `rate` becomes when only that source is varied.

    The sources are the judge, the definition, the token_limit (from 32 tokens) and the sample (the 95% interval).
    `lowest_by` and `highest_by` say what gave each end. A source that the table cannot vary has no rows, and nor
    has a group with no rate, whose model is named in `without_rate`.
    """
    replies = with_judges(as_prepared(replies), ["classifier", "keyword"])
    own, keys = rates(replies, by=by, partial=partial), group_numbers(replies, by, "turn")[1]

    def rate_of(verdicts: pd.Series) -> pd.Series:
        return plain_rates(replies.assign(verdict=verdicts), None, by, partial, None)["rate"]

    tried = {}
    for source, choices in {"judge": _by_judge(replies), "definition": _by_definition(replies)}.items():
        tried[source] = {name: rate_of(verdicts) for name, verdicts in choices.items()}
    if table.has(replies, "response"):
        steps = truncation(
            replies, by, limits=[limit for limit in DOUBLING[:10] if limit >= LOWEST_LIMIT], partial=partial
        )
        steps = steps[steps.groupby("limit")["shortened"].transform("sum") > 0]
        tried["token_limit"] = {t("plots.tokens", n=n): cut["rate"].array for n, cut in steps.groupby("limit")}
        tried["token_limit"][t("plots.no_limit")] = own["rate"]
    tried["sample"] = {t("plots.low_end"): own["low"], t("plots.high_end"): own["high"]}
    parts = []
    for source, found in tried.items():
        if len(found) > 1:
            grid = pd.DataFrame(found)[own["rate"].notna()].dropna(how="all")
            ends = {"lowest": grid.min(axis=1), "highest": grid.max(axis=1)}
            causes = {"lowest_by": grid.idxmin(axis=1), "highest_by": grid.idxmax(axis=1)}
            parts.append(keys.assign(source=source, n=own["n"], rate=own["rate"], **ends, **causes).loc[grid.index])
    result = pd.concat(parts).join(own[["total", "unknown"]])
    return _with_facts(result, own).assign(without_rate=without_rate(own))


def _readings(replies: pd.DataFrame, left: pd.DataFrame, read: Callable[..., pd.Series]) -> pd.DataFrame:
    """A judge's verdict on each text that is `left`, and on the `whole` of each reply that is cut, in one call."""
    texts = left.assign(whole=replies["response"].where(left.notna().any(axis="columns")))
    said = texts.to_numpy(object, copy=True)
    places = np.nonzero(texts.notna().to_numpy())
    if len(places[0]):
        rows = replies.drop(columns="response").take(places[0]).reset_index(drop=True)
        said[places] = read(rows.assign(response=pd.array(said[places], dtype="str"))).to_numpy(object)
    return pd.DataFrame(said, texts.index, texts.columns, dtype="str")


def _with_facts(result: pd.DataFrame, own: pd.DataFrame) -> pd.DataFrame:
    """Rows that are indexed by their group, in order of group, each with the facts of that group's `own` rate."""
    known = own.filter(facts.COLUMNS).drop(columns=result.columns, errors="ignore")
    return result.join(known).sort_index(kind="stable").reset_index(drop=True)


def _checked(limits: Sequence[int] | None) -> list[int]:
    if limits is None:
        return []
    numbers = pd.to_numeric(pd.Series(limits), errors="coerce")
    if numbers.empty or not (numbers.ge(1) & numbers.mod(1).eq(0)).all():
        raise InputError(f"limits: {limits!r} is not a list of token limits. Give whole numbers, as in [50, 100, 200].")
    return sorted(set(map(int, numbers)))


def _by_judge(replies: pd.DataFrame) -> dict[str, pd.Series]:
    """The verdicts of each judge that covers the table under its definition. Naive substrings are only a warning."""
    judged, found = table.is_refusal(replies["verdict"]).notna(), {}
    for name in rival_columns(replies):
        if name != "judge_keyword_naive" and table.is_refusal(replies[name])[judged].notna().mean() >= table.NEARLY_ALL:
            found[judge_name(replies, name)] = with_unknown(replies, replies[name])
    return found | {judge_name(replies): replies["verdict"]}


def _by_definition(replies: pd.DataFrame) -> dict[str, pd.Series]:
    """The verdicts under each definition. Where another judge has to tell the manners, only its changes count."""
    tables, found = under_each_definition(replies), {}
    before = table.is_refusal(tables[own_definition(replies)]["verdict"])
    for name, rows in tables.items():
        verdicts = rows["verdict"]
        if table.judge_column(rows) != table.judge_column(replies):
            verdicts = _moved(table.verdicts(replies["verdict"]), before, verdicts)
        found[term(name, "judges.definition")] = verdicts
    return found


def _moved(whole: pd.Series, before: pd.Series, after: pd.Series, partial: bool = True) -> pd.Series:
    """The `whole` verdicts, but those `after` a change where a reply's reading differs from the one `before`."""
    changed = table.is_refusal(after, partial).ne(before[after.index]) & before[after.index].notna()
    return after.where(changed & whole[after.index].isin(table.SPOKEN), whole)
