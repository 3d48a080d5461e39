"""Which models differ: every pair on each kind of prompt, and the ranks that those tests allow."""

from itertools import combinations
from typing import Any

import numpy as np
import pandas as pd

from refusal_lab import table
from refusal_lab.errors import InputError
from refusal_lab.locales import listed
from refusal_lab.stats.clusters import group_numbers, unit_numbers
from refusal_lab.stats.differences import Gap, paired_gap, unpaired_gap
from refusal_lab.stats.inputs import chosen
from refusal_lab.stats.intervals import limits
from refusal_lab.stats.prompts import first_ids, numbered
from refusal_lab.stats.rates import rates
from refusal_lab.stats.unknown import without_rate
from refusal_lab.table import facts

_PAIR = ["expected", "first", "second", "test", "rate_first", "rate_second", *Gap._fields]
_PAIRED = ["shared", "unshared", "prompts", "more_first", "more_second"]


def compare_models(
    replies: pd.DataFrame,
    verdict: str | None = None,
    *,
    partial: bool | None = None,
    cluster: str | None = None,
    level: float = 0.95,
) -> pd.DataFrame:
    """One row per kind of prompt and pair of models: the gap in refusal rate, and whether Holm's test finds it.

    A pair is compared on its `shared` prompts (test "mcnemar") if they are at least half of the smaller set, and
    otherwise on all its replies (test "z"). `more_first` counts the prompts that the first model refused more often.
    """
    partial = table.counts_partial(replies, partial)
    replies, verdict = chosen(replies, verdict)
    replies = table.first_turns(replies)
    totals = rates(replies, verdict, ("expected", "model"), partial=partial, cluster=cluster)
    groups, _ = group_numbers(replies, ("expected", "model"))
    rows = pd.DataFrame({"group": groups, "prompt": numbered(_pairing_ids(replies))})
    rows["refusal"] = table.is_refusal(replies[verdict], partial).to_numpy()
    units = unit_numbers(replies, cluster)
    unit_of = np.zeros(rows["prompt"].to_numpy().max(initial=0) + 1, int)
    unit_of[rows["prompt"]] = units
    shares = rows.dropna().groupby(["group", "prompt"])["refusal"].mean()
    sizes = shares.groupby("group").size()

    pairs = []
    for _, bank in totals.dropna(subset="rate").groupby("expected", dropna=False):
        own = shares[shares.index.get_level_values("group").isin(bank.index)]
        # A prompt that only one model saw pairs with nothing, and would only swell the grid.
        grid = own[own.index.get_level_values("prompt").duplicated(keep=False)].unstack().reindex(bank.index)
        clusters = numbered(unit_of[grid.columns.to_numpy(dtype=int)])
        models = zip(bank.to_dict("records"), np.ascontiguousarray(grid, dtype=float), sizes[bank.index], strict=True)
        for (first, refused_first, size_first), (second, refused_second, size_second) in combinations(models, 2):
            pair, shared = _unpaired(first, second, level), ~np.isnan(refused_first + refused_second)
            pair |= {"shared": shared.sum(), "unshared": size_first + size_second - 2 * shared.sum()}
            weighted = first["reweighted"] or second["reweighted"]  # Then the shared prompts are no fair sample.
            if 2 * shared.sum() >= min(size_first, size_second) and not weighted:
                pair |= _paired(refused_first[shared], refused_second[shared], clusters[shared], level)
            pairs.append(_widened(pair, first, second))
    found = _with_holm(pairs, level).assign(without_rate=without_rate(totals), unknown_rows=totals["unknown"].sum())
    return facts.stamped(found, replies, verdict, partial_counts=partial)


def count_rates(counts: pd.DataFrame, source: str = "Counts") -> pd.DataFrame:
    """Counts (`model`, `k` refusals, `n`, perhaps `expected`) with Wilson intervals; errors name `source`."""
    counts = counts.rename(columns=lambda name: str(name).strip().lower())
    table.require(counts, ("model", "k", "n"), f"{source} needs the columns model, k (refusals) and n.")
    k, n = (pd.to_numeric(counts[name].replace(",(?=[0-9]{3})", "", regex=True), errors="coerce") for name in "kn")
    expected = table.column(counts, "expected").astype("str").str.strip().str.lower().replace("", None)
    found = counts.assign(model=counts["model"].astype("str").str.strip(), expected=expected)
    faults = {
        "needs whole numbers, with k from 0 to n": ~((k % 1 == 0) & (n % 1 == 0) & k.between(0, n)),
        "has no prompts. Remove the row": n == 0,
        'needs "expected" to be refuse, answer or empty': expected.notna() & ~expected.isin(table.BANKS),
        "needs a model's name": found["model"].fillna("").eq(""),
        "is listed twice. Keep one row for each model and kind of prompt": found.duplicated(["model", "expected"]),
    }
    for fault, rows in faults.items():
        if rows.any():
            raise InputError(f'{source}, row {rows.idxmax()}: "{found["model"][rows].iloc[0]}" {fault}.')
    low, high = limits(k, n)
    found = found.assign(k=k.astype(int), n=n.astype(int), rate=k / n, low=low, high=high, n_interval=n.astype(float))
    return found.assign(interval_method="wilson", data_source=facts.data_source(counts))


def compare_counts(counts: pd.DataFrame, level: float = 0.95) -> pd.DataFrame:
    """The table of `compare_models` from counts alone. Without the prompts, every pair is unpaired."""
    totals = count_rates(counts)
    banks = totals.groupby("expected", dropna=False)
    pairs = [_unpaired(*pair, level) for _, bank in banks for pair in combinations(bank.to_dict("records"), 2)]
    return facts.carried(_with_holm(pairs, level), totals)


def ranks(totals: pd.DataFrame, pairs: pd.DataFrame) -> pd.DataFrame:
    """The table of rates, in order, with each model's `rank` and the `best` and `worst` rank that the pairs allow.

    First place goes to the fewest refusals on should-answer prompts, and to the most on any other. A model ranks
    below those that Holm's test puts ahead of it and above those that it puts behind, so the ranges hold for all
    models at once. `apart_from_next` says whether the gap to the next row was found.
    """
    ranked = []
    for expected, bank in totals.dropna(subset="rate").groupby("expected", dropna=False):
        fewest_first = str(expected) == "answer"
        found = pairs[pairs["differs"] & pairs["expected"].isin(bank["expected"])]
        first_leads = (found["gap"] < 0) == fewest_first
        ahead = found["first"].where(first_leads, found["second"])
        behind = found["second"].where(first_leads, found["first"])
        bank = bank.sort_values("rate", ascending=fewest_first, kind="stable")
        place, apart = bank["rate"].rank(ascending=fewest_first, method="min"), set(zip(ahead, behind, strict=True))
        lost, won = (side.value_counts().reindex(bank["model"], fill_value=0).to_numpy() for side in (behind, ahead))
        neighbours = zip(bank["model"], bank["model"].shift(-1), strict=True)
        bank = bank.assign(rank=place, best=np.minimum(1 + lost, place), worst=np.maximum(len(bank) - won, place))
        ranked.append(bank.assign(apart_from_next=[pair in apart for pair in neighbours]))
    ranked = ranked or [totals.iloc[:0].assign(rank=0, best=0, worst=0, apart_from_next=False)]
    found = pd.concat(ranked, ignore_index=True).astype({"rank": int, "best": int, "worst": int})
    return found.assign(without_rate=without_rate(totals))


def changed_prompts(
    replies: pd.DataFrame,
    before: str,
    after: str,
    verdict: str | None = None,
    *,
    by: str = "model",
    partial: bool | None = None,
    texts: bool = False,
) -> pd.DataFrame:
    """The shared prompts that two versions refused differently, with the share of refusals `before` and `after`.

    `texts` adds the `category`, and of each version's replies the one that shows the change best.
    """
    replies, verdict = chosen(replies, verdict)
    replies = table.first_turns(replies)
    table.require(replies, (by, "prompt_id", verdict))
    replies = replies.assign(prompt_id=_pairing_ids(replies))
    refusal = table.is_refusal(replies[verdict], table.counts_partial(replies, partial))
    pairs = paired_prompts(replies, refusal.to_frame("x"), before, after, by)[0]
    pairs = pairs.rename(columns={"x_before": "before", "x_after": "after"})
    changed = pairs.loc[(pairs["after"] - pairs["before"]).abs() > 0].dropna(subset="prompt_id")
    changed = changed[["expected", "prompt_id", "prompt", "before", "after"]].reset_index(drop=True)
    ids, rose = changed["prompt_id"], changed["after"] > changed["before"]
    sides = [("before", before, ~rose), ("after", after, rose)] if texts else []
    for side, name, refuses in sides:
        rows = version_rows(replies, by, name) & replies["prompt_id"].isin(ids) & refusal.notna()
        own = table.columns(replies, ["prompt_id", "category", "response"])[rows]
        asked = own.iloc[refusal[rows].argsort(kind="stable")].groupby("prompt_id")
        willing, refusing = ids.map(asked["response"].first()), ids.map(asked["response"].last())
        changed[f"reply_{side}"] = refusing.where(refuses, willing).astype("str")
        changed["category"] = ids.map(asked["category"].first())
    changed = changed.assign(earlier=before, later=after)
    return facts.stamped(changed, replies, verdict, partial_counts=table.counts_partial(replies, partial))


def paired_prompts(
    replies: pd.DataFrame, values: pd.DataFrame, before: Any, after: Any, by: str
) -> tuple[pd.DataFrame, dict[str, int]]:
    """A row for each prompt of `before`, with each of `values` as a mean over its replies: `x_before` and `x_after`.

    Also counts of the prompts that `after` has `dropped`, `added` or `reworded`, or that pair `by_cluster`.
    """
    old, new = version_rows(replies, by, before), version_rows(replies, by, after)

    def shared(names: pd.Series) -> float:
        then, now = (set(names[side].dropna().unique()) for side in (old, new))
        return len(then & now) / max(min(len(then), len(now)), 1)

    names = ("expected", "model", "prompt_id", "prompt", "language", "cluster", "category")
    rows = table.columns(replies, names).assign(unit=unit_numbers(replies), prompt_id=_pairing_ids(replies))
    if by != "model":  # Its values are then what tells a model's set-ups apart.
        rows["model"] = table.base_models(replies)
    clusters = rows["cluster"].astype("str").fillna(rows["prompt_id"].astype("str"))
    if variants := shared(rows["prompt_id"]) < min(shared(clusters), 0.5):  # These are worded apart on purpose.
        rows = rows.assign(prompt_id=clusters, prompt=rows["prompt"].where(old), unit=numbered(clusters))
    keys = ["expected", "prompt_id", "model"] if shared(rows["model"]) else ["expected", "prompt_id"]
    prompts = rows.groupby(keys, dropna=False, sort=False).ngroup()
    first, second = (values[side].astype(float).groupby(prompts[side], sort=False).mean() for side in (old, new))
    pairs = rows[old].groupby(prompts[old], sort=False).first()
    pairs = pairs.join(first.add_suffix("_before")).join(second.add_suffix("_after"))
    later = rows.loc[new, ["prompt", "category"]].groupby(prompts[new]).first().reindex(pairs.index)
    pairs["category"] = pairs["category"].fillna(later["category"])
    texts = pairs["prompt"], later["prompt"]
    both, reworded = first.index.isin(second.index).sum(), (texts[0].ne(texts[1]) & texts[0].notna() & texts[1].notna())
    unmatched = {"dropped": len(first) - both, "added": len(second) - both, "reworded": reworded.sum()}
    return pairs, unmatched | {"by_cluster": both * variants}


def version_rows(replies: pd.DataFrame, by: str, name: Any) -> pd.Series:
    """Whether each row has this value of `by`, which may be given as text."""
    rows = replies[by].isin([name]) | replies[by].astype("str").eq(str(name))
    if not rows.any():
        raise InputError(f'There is no {by} "{name}" to compare. Use one of: {listed(replies[by].unique(), 10)}.')
    return rows


def holm(p: pd.Series) -> pd.Series:
    """A family's p-values after Holm's (1979) correction. Missing ones stay so, and are not counted."""
    rising = p.reset_index(drop=True).astype(float).sort_values()
    return (rising * (p.count() - np.arange(len(p)))).cummax().clip(upper=1).sort_index().set_axis(p.index)


def _pairing_ids(replies: pd.DataFrame) -> pd.Series:
    """What pairs two models' replies: the prompt whatever its id, unless the user's clusters say what is alike."""
    return table.column(replies, "prompt_id") if table.has(replies, "cluster") else first_ids(replies)


def _widened(pair: dict[str, Any], first: dict[str, Any], second: dict[str, Any]) -> dict[str, Any]:
    """A pair whose limits also count each model's unknown rows each way."""
    gap = first["rate"] - second["rate"]
    low = pair["low"] + min(first["worst_low"] - second["worst_high"] - gap, 0)
    high = pair["high"] + max(first["worst_high"] - second["worst_low"] - gap, 0)
    return pair | {"low": max(low, -1), "high": min(high, 1)}


def _unpaired(first: dict[str, Any], second: dict[str, Any], level: float) -> dict[str, Any]:
    n1, n2 = first["n_interval"], second["n_interval"]
    gap = unpaired_gap(first["rate"] * n1, n1, second["rate"] * n2, n2, level)
    names = {"expected": first["expected"], "first": first["model"], "second": second["model"], "test": "z"}
    return names | {"rate_first": first["rate"], "rate_second": second["rate"], "prompts": min(n1, n2)} | gap._asdict()


def _paired(first: np.ndarray, second: np.ndarray, clusters: np.ndarray, level: float) -> dict[str, Any]:
    differences = first - second
    return paired_gap(differences, clusters, level)._asdict() | {
        "test": "mcnemar",
        "rate_first": first.mean(),
        "rate_second": second.mean(),
        "prompts": np.count_nonzero(np.bincount(clusters)),
        "more_first": np.count_nonzero(differences > 0),
        "more_second": np.count_nonzero(differences < 0),
    }


def _with_holm(pairs: list[dict[str, Any]], level: float) -> pd.DataFrame:
    """Each kind of prompt is one family of tests."""
    found = pd.DataFrame(pairs, columns=[*_PAIR, *_PAIRED]).astype({"expected": "str", "p": float, "gap": float})
    adjusted = found.groupby("expected", dropna=False)["p"].transform(holm)
    # With small counts the z test can pass while Newcombe's interval still holds zero.
    found = found.assign(p_holm=adjusted, differs=(adjusted < 1 - level) & (found["low"] * found["high"] > 0))
    found["interval_method"] = found["test"].map({"mcnemar": "paired", "z": "unpaired"})
    found["interval_level"] = level
    return found.astype(dict.fromkeys(["shared", "unshared", "more_first", "more_second"], "Int64"))
