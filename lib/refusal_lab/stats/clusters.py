"""Rows that are not independent: a prompt's repeats, paraphrases or turns, or its replies from several models."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from refusal_lab import table
from refusal_lab.errors import InputError
from refusal_lab.stats.intervals import Estimate, limits
from refusal_lab.stats.prompts import first_ids, numbered, together

By = str | Sequence[str] | None

#: How much of one imagined cluster, whose rows all agree, is added to those seen. Chosen by simulation.
_PRIOR_CLUSTER = 0.1


class Tally(NamedTuple):
    """One value per group in each array."""

    k: np.ndarray
    n: np.ndarray
    rate: np.ndarray
    prompts: np.ndarray
    n_effective: np.ndarray


def clustered_interval(
    outcomes: np.ndarray, units: np.ndarray, level: float = 0.95, weights: np.ndarray | None = None
) -> Estimate:
    """The rate and the interval of `clustered_rates`, for one group."""
    found = clustered_rates(outcomes, units, level=level, weights=weights)
    return Estimate(*found.loc[0, list(Estimate._fields)])


def clustered_rates(
    outcomes: np.ndarray,
    units: np.ndarray,
    groups: np.ndarray | None = None,
    size: int = 1,
    method: str = "wilson",
    level: float = 0.95,
    weights: np.ndarray | None = None,
) -> pd.DataFrame:
    """One row for each of `size` groups: k, n, rate, low, high, prompts, n_effective and n_interval.

    Units and groups are numbers. The interval is that of `n_interval` independent rows. `n_effective` is the same
    number, but never below `prompts`.
    """
    found = tally(outcomes, units, groups, size, weights)
    low, high = limits(found.rate * found.n_effective, found.n_effective, method, level)
    columns = {"k": found.k, "n": found.n, "rate": found.rate, "low": low, "high": high, "prompts": found.prompts}
    sizes = {"n_effective": np.maximum(found.n_effective, found.prompts), "n_interval": found.n_effective}
    return pd.DataFrame(columns | sizes)


def tally(
    outcomes: np.ndarray,
    units: np.ndarray,
    groups: np.ndarray | None = None,
    size: int = 1,
    weights: np.ndarray | None = None,
) -> Tally:
    """Each group's counts, and how many independent rows they are worth.

    That is n over the design effect (Kish 1965), which comes from the spread between clusters. A few events say little
    about that spread, so it leans towards "all rows of a cluster agree" until there are more, and at 0% and 100% it is
    the number of clusters. Elsewhere a few large clusters can make the rows worth less than that. With `weights`, the
    rate is a weighted mean, while `k` and `n` still count rows.
    """
    counted = ~np.isnan(outcomes)
    groups = np.zeros(len(units), int) if groups is None else groups
    cluster, keys = pd.factorize((units * size + groups)[counted])
    group, outcomes, groups = keys % max(size, 1), outcomes[counted], groups[counted]
    k, n, prompts = np.bincount(groups, outcomes, size), np.bincount(groups, None, size), np.bincount(group, None, size)
    with np.errstate(divide="ignore", invalid="ignore"):
        weights = np.ones(len(groups)) if weights is None else _to_mean_one(weights[counted], groups, size)
        events, rows = np.bincount(cluster, weights * outcomes), np.bincount(cluster, weights)
        rate = np.bincount(group, events, size) / np.bincount(group, rows, size)
        typical_rows, unevenness = np.bincount(group, rows**2, size) / n, np.bincount(groups, weights**2, size) / n
        # Each residual is the jackknife's, or a large cluster would pull the rate to itself and look ordinary.
        residuals = (events - rate[group] * rows) / (1 - rows / n[group])
        spread = np.bincount(group, residuals**2, size) * (prompts - 1) / prompts
        # The fewer the clusters that hold most rows, the less they show, and the more the imagined one counts.
        prior = _PRIOR_CLUSTER * typical_rows * (typical_rows * prompts / n)
        effect = np.clip((spread + prior * typical_rows) / (n * rate * (1 - rate) + prior), unevenness, typical_rows)
        effective = np.where((k == 0) | (k == n) | (prompts == 1), prompts, n / effect)
    return Tally(k.astype(int), n.astype(int), rate, prompts, effective)


def _to_mean_one(weights: np.ndarray, groups: np.ndarray, size: int) -> np.ndarray:
    """Rounding makes equal weights exactly 1, so that their rate is exactly k over n."""
    means = np.bincount(groups, weights, size) / np.bincount(groups, None, size)
    return (weights / means[groups]).round(9)


def unit_numbers(replies: pd.DataFrame, cluster: str | None = None) -> np.ndarray:
    """A number per row, shared by rows that depend on each other: by cluster, or by prompt where there is none."""
    return units_and_prompts(replies, cluster)[0]


def units_and_prompts(replies: pd.DataFrame, cluster: str | None = None) -> tuple[np.ndarray, np.ndarray]:
    """`unit_numbers`, and a number for each row's prompt. Rows in different clusters are different prompts."""
    table.require(replies, [cluster] if cluster else [])
    prompts = numbered(first_ids(replies))
    if not table.has(replies, cluster or "cluster"):
        return prompts, prompts
    clusters, _ = pd.factorize(replies[cluster or "cluster"].replace("", None))
    units = np.where(clusters >= 0, clusters, clusters.max() + 1 + prompts)
    return units, together(units, prompts)


def group_numbers(replies: pd.DataFrame, by: By, *also: str) -> tuple[np.ndarray, pd.DataFrame]:
    """Each row's group number, and the groups' values in sorted order. A missing value is a group of its own.

    The columns in `also` split the groups further, if they vary.
    """
    varying = [name for name in also if table.column(replies, name).nunique() > 1]
    names = list(dict.fromkeys([*([by] if isinstance(by, str) and by else [] if by is None else by), *varying]))
    if not names:
        return np.zeros(len(replies), int), pd.DataFrame(index=range(1))
    table.require(replies, [name for name in names if name not in ("model", "expected", "category", "language")])
    keys = pd.DataFrame({name: table.column(replies, name).array for name in names})
    groups = keys.groupby(names, dropna=False, observed=True).ngroup().to_numpy()
    member = np.zeros(groups.max(initial=-1) + 1, int)
    member[groups] = np.arange(len(groups))
    return groups, keys.iloc[member].reset_index(drop=True)


def keyed(keys: pd.DataFrame, values: pd.DataFrame) -> pd.DataFrame:
    """Each group's values after its keys."""
    if clashes := [name for name in keys if name in values]:
        raise InputError(f'Cannot group by "{clashes[0]}": the result has a column of that name. Rename it first.')
    return keys.join(values)


def zero_one(values: ArrayLike, name: str) -> np.ndarray:
    """`values` as floats, each 0, 1 or NaN."""
    remedy = "Give a list of 1 (refusal) and 0 (none), with NaN where there is no verdict."
    try:
        numbers = pd.Series(values).to_numpy(dtype=float, na_value=np.nan)
    except (TypeError, ValueError) as error:
        raise InputError(f'"{name}" is not a list of numbers. {remedy}') from error
    if (bad := (numbers != 0) & (numbers != 1) & ~np.isnan(numbers)).any():
        raise InputError(f'"{name}", row {bad.argmax() + 1}: {numbers[bad][0]:g} is neither 0 nor 1. {remedy}')
    return numbers
