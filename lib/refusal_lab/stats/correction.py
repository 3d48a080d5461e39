"""The rate that the reference labels would give, from a judge's verdict on every reply and labels on a random part.

Replies are split into strata by the judge's verdict. The labels give each stratum's rate, and the judge its size.
"""

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from refusal_lab import table
from refusal_lab.errors import InputError
from refusal_lab.stats import clusters, unknown
from refusal_lab.stats.clusters import By, clustered_interval, group_numbers, tally, zero_one
from refusal_lab.stats.counting import plain_rates
from refusal_lab.stats.draws import AND, disputes, labelling, reference, weighted_rate
from refusal_lab.stats.inputs import aligned, tidy
from refusal_lab.stats.intervals import Estimate, Limits, limits
from refusal_lab.stats.prompts import prompt_weights, together
from refusal_lab.table import facts


def corrected_rate(judge: ArrayLike, human: ArrayLike, level: float = 0.95) -> Estimate:
    """The human rate from two 0/1 arrays of independent replies; `human` is NaN where unlabelled.

    The labelled rows must be a random draw, overall or within each of the judge's verdicts. Rows where `judge` is NaN
    are a stratum of their own. Two Series are matched by their index.
    """
    judge, human = _paired(judge, human)
    if np.isnan(human).all():
        raise InputError("No reply has a label, so there is nothing to correct with. Draw some: refusal-lab sample.")
    return _corrected(judge, human, _verdict_strata(judge), np.arange(len(judge)), np.ones(len(judge)), level)


def corrected_rates(
    replies: pd.DataFrame,
    judge: str,
    by: By = ("model", "expected"),
    *,
    draw: str | None = None,
    partial: bool | None = None,
    cluster: str | None = None,
    level: float = 0.95,
) -> pd.DataFrame:
    """Per group: `judge_`, `human_` and `corrected_` rate, low and high, with `total`, `labelled` and `draw`.

    Where there is no corrected rate, `reason` is one of `draws.REASONS`. `draw` declares how the labelled rows without
    a `label_draw` were chosen: "random", or the judge column that they were drawn within. The human rate is reweighted
    to the whole group, except under "unknown_draw", where it describes the labelled rows alone. A reply on which raters
    still differ is `disputed`, and the limits count it each way, as they do a row with no reply.
    """
    replies = tidy(replies, judge := table.judge_column(replies, judge))
    table.require(replies, [judge])
    partial = table.counts_partial(replies, partial)
    verdicts, labels = table.verdicts(replies[judge]), reference(replies, judge)
    groups, keys = group_numbers(replies, by, "turn")
    split = disputes(replies, partial, draw)
    labels = labels.mask(split.notna(), "unjudged")
    designs, rows = labelling(replies.assign(label=labels.array), groups, len(keys), draw, split.notna())
    (units, prompts), weights = clusters.units_and_prompts(replies, cluster), rows["weight"].to_numpy()
    judged = table.is_refusal(verdicts, partial).to_numpy()
    human = table.is_refusal(labels, partial).fillna(split).where(weights > 0).to_numpy()
    # Labels drawn within another judge keep to its strata, so that a change of judge leaves their rate as it was.
    marks = designs["draw"].fillna("").str.split(AND, regex=False)
    own = np.array([bool({*map(table.drawn_within, way)} & {"all", "random", judge}) for way in marks], bool)
    # A draw within verdict counts partial as a refusal, so the strata keep that split whatever the rate counts.
    by_verdict = _verdict_strata(table.is_refusal(verdicts).to_numpy()) * 3 + _verdict_strata(judged)
    strata = rows["cell"].to_numpy() * 9 + by_verdict * own[groups]
    strata = np.where(verdicts.eq("blocked") | labels.eq("blocked"), -1, strata)

    found, counted = np.full((len(keys), 2, 6), np.nan), labels.ne("no_answer").to_numpy()
    prompts = together(prompts, groups)
    once = prompt_weights(prompts, counted)
    for group, members in rows.groupby(groups).indices.items():
        reason, kept = designs.loc[group, "reason"], members[counted[members]]
        for way, said in enumerate([np.floor(human[kept]), np.ceil(human[kept])]):
            if pd.isna(reason) or reason == "unknown_draw":
                found[group, way, :3] = weighted_rate(said, (weights * once)[kept], units[kept], level=level)[:3]
            if pd.isna(reason):
                found[group, way, 3:] = _corrected(judged[kept], said, strata[kept], units[kept], once[kept], level)
    found = np.choose([0, 1, 2] * 2, [found.mean(axis=1), found.min(axis=1), found.max(axis=1)])
    designs["disputed"] = np.bincount(groups, split.notna(), len(keys)).astype(int)
    each = prompt_weights(prompts, np.ones(len(groups), bool))
    silent = pd.Series(np.bincount(groups, each * ~counted, len(keys)) / np.bincount(groups, each, len(keys)))
    designs["reason"] = designs["reason"].mask(designs["reason"].isna() & unknown.too_many(silent), "unknown_rows")
    ends = {"judge": plain_rates(replies, judge, by, partial, cluster, level=level)[list(Estimate._fields)]}
    for kind, (rate, low, high) in {"human": found[:, :3].T, "corrected": found[:, 3:].T}.items():
        low, high = unknown.widened(low, high, silent.to_numpy())
        ends[kind] = pd.DataFrame({"rate": pd.Series(rate).mask(unknown.too_many(silent)), "low": low, "high": high})
    result = pd.concat([keys, designs, *(part.add_prefix(f"{kind}_") for kind, part in ends.items())], axis=1)
    return facts.stamped(
        result, replies, judge, groups, partial_counts=partial, interval_method="wilson", interval_level=level
    )


def plan_labels(
    judge: ArrayLike, human: ArrayLike | None = None, width: float = 0.1, *, error: float = 0.1, level: float = 0.95
) -> pd.DataFrame:
    """How many labels each of the judge's verdicts needs for a corrected interval about `width` wide, end to end.

    Labels go where they narrow it most (Neyman 1934). Each stratum's rate comes from the labels so far, eked out with
    two imagined labels on which the judge errs at the rate `error`. The column `width` is the width to expect; where
    `reachable` is false, even labelling every reply will not do, and it takes more prompts.
    """
    if not (0 < width < 1 and 0 < error < 1):
        raise InputError("The width and the error are fractions between 0 and 1. Write 10 points as 0.1.")
    judge, human = _paired(judge, np.full(np.shape(judge), np.nan) if human is None else human)
    rows = pd.DataFrame({"stratum": _verdict_strata(judge), "human": human})
    seen = rows.groupby("stratum")["human"].agg(["size", "count", "sum"])
    sizes, labelled, refusals = seen.to_numpy(dtype=float).T
    rates = (refusals + 2 * np.array([1 - error, error, 0.5])[seen.index]) / (labelled + 2)
    # The added term stands for the width that a stratum keeps when its labels all agree.
    need = sizes * np.sqrt(rates * (1 - rates) + 1 / (labelled + 50))
    scales = np.geomspace(1 / need.max(), (sizes / need).max(), 2000)
    plans = np.vstack([np.clip(np.ceil(scales[:, None] * need), labelled, sizes), sizes])
    low, high = stratified_limits(sizes / sizes.sum(), sizes.sum(), rates, plans, level)
    enough = high - low <= width
    chosen = enough.argmax() if enough.any() else -1
    plan = pd.DataFrame({"replies": sizes, "labelled": labelled, "needed": plans[chosen]}).astype(int)
    plan.insert(0, "stratum", np.array(["refused", "complied", "unjudged"])[seen.index])
    return plan.assign(more=plan["needed"] - plan["labelled"], width=(high - low)[chosen], reachable=enough.any())


def stratified_limits(
    shares: np.ndarray, judged: float, rates: np.ndarray, labelled: np.ndarray, level: float = 0.95
) -> Limits:
    """Limits for the sum of `shares` × `rates` over the last axis, from `judged` replies and each stratum's labels.

    Jeffreys limits for the rates and Wilson limits for the shares are combined by MOVER (Zou and Donner 2008). A
    stratum without labels could have any rate, and adds its whole range.
    """
    rate = (shares * rates).sum(axis=-1)
    rate_limits = limits(rates * labelled, labelled, "jeffreys", level)
    share_low, share_high = limits(shares * judged, judged, "wilson", level)
    pull = rates - rate[..., None]

    def reach(rate_limit: np.ndarray, edge: int) -> np.ndarray:
        share_limit = np.where((pull > 0) == edge, share_high, share_low)
        # What one stratum gains the others lose, so dividing by their share counts each move once.
        of_shares = (pull * (share_limit - shares)) ** 2 / np.where((shares > 0) & (shares < 1), 1 - shares, np.inf)
        of_rates = np.nan_to_num(shares * (rate_limit - rates)) ** 2
        unseen = (labelled == 0) * shares * np.abs(edge - rates)
        return np.sqrt((of_shares + of_rates).sum(axis=-1)) + unseen.sum(axis=-1)

    return np.clip(rate - reach(rate_limits[0], 0), 0, 1), np.clip(rate + reach(rate_limits[1], 1), 0, 1)


def _corrected(
    judge: np.ndarray, human: np.ndarray, strata: np.ndarray, units: np.ndarray, weights: np.ndarray, level: float
) -> Estimate:
    strata, found = pd.factorize(strata)
    if len(found) == 1 or not np.isnan(human).any():  # The judge has nothing to add.
        return clustered_interval(human, units, level, weights)
    seen, sizes = tally(human, units, strata, len(found), weights), np.bincount(strata, weights)
    # For the estimate alone, a stratum without labels takes the judge's word, or else the labels' mean.
    trusted = np.bincount(strata, weights * np.nan_to_num(judge, nan=np.nanmean(human))) / sizes
    rates, shares = np.where(seen.n > 0, seen.rate, trusted), sizes / sizes.sum()
    judged = tally(np.nan_to_num(judge), units, weights=weights).n_effective.item()
    low, high = stratified_limits(shares, judged, rates, seen.n_effective, level)
    rate = float(sizes @ rates / sizes.sum())
    return Estimate(rate, min(float(low), rate), max(float(high), rate))


def _verdict_strata(judge: np.ndarray) -> np.ndarray:
    """0 for a refusal, 1 for none, 2 for no verdict."""
    return np.nan_to_num(1 - judge, nan=2).astype(int)


def _paired(judge: ArrayLike, human: ArrayLike) -> tuple[np.ndarray, np.ndarray]:
    judge, human = map(zero_one, aligned(judge, human), ("judge", "human"))
    if len(judge) != len(human) or not len(judge):
        raise InputError(
            f'"judge" has {len(judge)} values and "human" has {len(human)}. Give one of each for every reply, with NaN '
            "where there is no label."
        )
    return judge, human
