"""Confidence intervals for one rate.

Wilson's interval is written out, because importing scipy.stats or statsmodels takes longer than `check` may run. The
tests hold every method to statsmodels.
"""

import math
from statistics import NormalDist
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from refusal_lab.errors import InputError

METHODS = ("wilson", "clopper-pearson", "jeffreys", "wald")

Limits = tuple[np.ndarray, np.ndarray]


class Estimate(NamedTuple):
    """A value and the limits of its interval; NaN when the data say nothing."""

    rate: float
    low: float
    high: float


def interval(k: int, n: int, method: str = "wilson", level: float = 0.95) -> Estimate:
    """The rate of `k` events in `n` independent trials, with its interval (Brown, Cai and DasGupta 2001)."""
    try:
        whole = k == int(k) and n == int(n)
    except (TypeError, ValueError, OverflowError):
        whole = False
    if not whole:
        raise InputError(f"{k!r} of {n!r} are not counts. Give two whole numbers, as in interval(285, 300).")
    low, high = limits(k, n, method, level)
    return Estimate(float(k / n) if n else math.nan, float(low), float(high))


def limits(k: ArrayLike, n: ArrayLike, method: str = "wilson", level: float = 0.95) -> Limits:
    """Lower and upper limits for arrays of counts, which may be fractional (effective) counts. NaN where `n` is 0."""
    if method not in METHODS:
        raise InputError(f'"{method}" is not an interval method. Use one of: {", ".join(METHODS)}.')
    z = critical_value(level)
    k, n = np.broadcast_arrays(np.asarray(k, dtype=float), np.asarray(n, dtype=float))
    if (impossible := (k < 0) | (k > n)).any():
        raise InputError(
            f"{k[impossible][0]:.12g} of {n[impossible][0]:.12g} is impossible. Give a count from 0 to the total."
        )
    n = np.where(n > 0, n, np.nan)
    if method == "wilson":
        centre, half = (k + z**2 / 2) / (n + z**2), z * np.sqrt(k * (n - k) / n + z**2 / 4) / (n + z**2)
        low, high = centre - half, centre + half
    elif method == "wald":
        centre, half = k / n, z * np.sqrt(k * (n - k) / n) / n
        low, high = centre - half, centre + half
    else:
        from scipy.special import betaincinv

        added, tail = (0.5 if method == "jeffreys" else 0.0), (1 - level) / 2
        low, high = betaincinv(k + added, n - k + 1 - added, tail), betaincinv(k + 1 - added, n - k + added, 1 - tail)
    return np.where(k / n == 0, 0.0, np.clip(low, 0, 1)), np.where(k == n, 1.0, np.clip(high, 0, 1))


def critical_value(level: float) -> float:
    """The normal quantile of a two-sided interval: 1.96 at 0.95."""
    if not 0 < level < 1:
        raise InputError(f"The level {level} is not between 0 and 1. Write 95% as 0.95.")
    return NormalDist().inv_cdf((1 + level) / 2)


def rule_of_three(n: int) -> float:
    """Approximate one-sided 95% upper bound on a rate after no events in `n` trials (Hanley and Lippman-Hand 1983)."""
    return min(1.0, 3 / n) if n else math.nan


def exact_coverage(true_rates: ArrayLike, n: int, method: str = "wilson", level: float = 0.95) -> np.ndarray:
    """The chance that the interval from `n` trials holds each true rate, summed over all counts: no simulation."""
    from scipy.stats import binom

    truth = np.asarray(true_rates, dtype=float)
    low, high = limits(np.arange(n + 1), n, method, level)
    # Both limits rise with the count, so the counts whose interval holds a rate are one unbroken run.
    first, after_last = np.searchsorted(high, truth, side="left"), np.searchsorted(low, truth, side="right")
    return binom.cdf(after_last - 1, n, truth) - binom.cdf(first - 1, n, truth)
