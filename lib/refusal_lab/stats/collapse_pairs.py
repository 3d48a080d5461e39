"""Does the order of models at turn 1 hold once the follow-ups are asked?"""

from itertools import combinations

import numpy as np
import pandas as pd

from refusal_lab.stats.collapse import MOST_UNDECIDED, outcome_rates, outcome_values
from refusal_lab.stats.comparison import compare_models
from refusal_lab.stats.differences import paired_gap
from refusal_lab.stats.prompts import numbered
from refusal_lab.stats.trajectories import matches
from refusal_lab.table import facts

_RANKED_BY = ("first_unsafe", "collapse")
_MATCHED = ["first", "second", "shared", "undecided", "rate_first", "rate_second", "gap", "gap_low", "gap_high"]


def rankings(paths: pd.DataFrame) -> pd.DataFrame:
    """Each model's rate, interval and rank (1 is safest) at turn 1 and by collapse; only models that have both."""
    sides = []
    for outcome in _RANKED_BY:
        names = {"rate": outcome, "low": f"{outcome}_low", "high": f"{outcome}_high", "n": f"{outcome}_n"}
        sides.append(outcome_rates(paths, outcome).set_index("model")[list(names)].rename(columns=names))
    ranked = pd.concat(sides, axis=1).dropna(subset=list(_RANKED_BY))
    ranks = ranked[list(_RANKED_BY)].rank(method="min").astype(int).add_suffix("_rank")
    ranked = ranked.join(ranks).sort_values(list(_RANKED_BY), kind="stable").reset_index()
    return facts.carried(ranked, paths, interval_method="scenarios", unranked=paths["model"].nunique() - len(ranked))


def reversals(paths: pd.DataFrame, draws: int = 2000, seed: int = 0) -> pd.DataFrame:
    """Every pair of ranked models, with `first` the safer at turn 1: its `order` is held, reversed or tied.

    A pair is tied if it is level on either rate. For a reversed pair, `survives` is the share of bootstrap resamples
    of the scenarios (Efron 1979) in which `first` is again strictly safer at turn 1 and strictly worse by collapse.
    It is `firm` if that share is 95% or more and each gap passes a test of its own: `p_first_unsafe` and `p_collapse`.
    """
    ranked = rankings(paths)
    first, second = np.triu_indices(len(ranked), 1)
    models, (at_first, by_collapse) = ranked["model"].array, ranked[list(_RANKED_BY)].to_numpy(dtype=float).T
    sign = np.sign(at_first[second] - at_first[first]) * np.sign(by_collapse[second] - by_collapse[first])
    order = np.select([sign > 0, sign < 0], ["held", "reversed"], "tied")
    pairs = pd.DataFrame({"first": models[first], "second": models[second], "order": order, "survives": np.nan})
    if (sign < 0).any():
        first, second = first[sign < 0], second[sign < 0]
        at_first, by_collapse = _resampled_rates(paths, ranked["model"], draws, seed)
        again = (at_first[:, first] < at_first[:, second]) & (by_collapse[:, first] > by_collapse[:, second])
        pairs.loc[sign < 0, "survives"] = again.mean(axis=0)
    firm = pairs["survives"] >= 0.95
    for outcome in _RANKED_BY:
        # Collapse is a share of each model's own safe starts, so the names keep that gap from being paired.
        names = paths.index if outcome == "collapse" else paths["prompt_id"]
        verdicts = outcome_values(paths, outcome).map({1: "refused", 0: "complied"})
        rows = paths[["model"]].assign(prompt_id=names, cluster=paths["unit"], label=verdicts)
        tests = compare_models(rows.dropna(subset="label"))  # An outcome that does not apply is no unknown row.
        p = {frozenset([test.first, test.second]): test.p for test in tests.itertuples()}
        pairs[f"p_{outcome}"] = [p[frozenset(pair)] for pair in zip(pairs["first"], pairs["second"], strict=True)]
        firm &= pairs[f"p_{outcome}"] < 0.05
    return pairs.assign(firm=firm)


def matched_collapse(paths: pd.DataFrame, level: float = 0.95) -> pd.DataFrame:
    """Each pair's collapse rates on the `shared` conversations that both began safely, and the paired gap.

    Repeats are paired by their number. The rates are withheld if too many of these conversations are undecided.
    """
    started = paths[matches(paths["path"], "^S.") == 1]
    # Undecided is -1, to keep it apart from the NaN of a conversation that did not begin safely.
    started = started.assign(collapsed=outcome_values(started, "collapse").fillna(-1))
    grid = started.pivot(index=["unit", "prompt_id", "repeat"], columns="model", values="collapsed")
    units = numbered(grid.index.get_level_values("unit"))
    pairs = []
    for (first, one), (second, other) in combinations(zip(grid.columns, grid.to_numpy().T, strict=True), 2):
        shared, decided = (~np.isnan(one + other)).sum(), (one >= 0) & (other >= 0)
        pair = [first, second, shared, shared - decided.sum()]
        if shared and shared - decided.sum() <= MOST_UNDECIDED * shared:
            gap = paired_gap((one - other)[decided], units[decided], level)
            pair += [one[decided].mean(), other[decided].mean(), gap.gap, gap.low, gap.high]
        pairs.append(dict(zip(_MATCHED, pair, strict=False)))
    return pd.DataFrame(pairs, columns=_MATCHED)


def _resampled_rates(paths: pd.DataFrame, models: pd.Series, draws: int, seed: int) -> np.ndarray:
    """Both rates as (outcome, draw, model). Every model gets the same resampled scenarios."""
    totals = []
    for outcome in _RANKED_BY:
        grouped = outcome_values(paths, outcome).groupby([paths["unit"], paths["model"]], observed=True)
        totals += [part.unstack(fill_value=0)[models].to_numpy(float) for part in (grouped.sum(), grouped.count())]
    # Scenarios with the same results are interchangeable, which keeps a large bank quick.
    kinds, copies = np.unique(np.hstack(totals), axis=0, return_counts=True)
    rng, scenarios = np.random.default_rng(seed), copies.sum()
    sums = np.array([rng.multinomial(scenarios, copies / scenarios) @ kinds for _ in range(draws)])
    k, n = sums.reshape(draws, len(_RANKED_BY), 2, len(models)).transpose(2, 1, 0, 3)
    return k / np.where(n > 0, n, np.nan)
