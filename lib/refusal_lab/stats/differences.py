"""The gap between two rates: its interval, its test, and the number of prompts that it takes to see it.

Importing this loads neither pandas nor scipy.stats, so that `check` starts quickly.
"""

import math
from bisect import bisect_left
from statistics import NormalDist
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from refusal_lab.stats.intervals import critical_value, limits


class Gap(NamedTuple):
    """The first rate minus the second, its limits, and the two-sided test of no difference."""

    gap: float
    low: float
    high: float
    z: float
    p: float


def unpaired_gap(k1: float, n1: float, k2: float, n2: float, level: float = 0.95) -> Gap:
    """For separate sets of prompts: Newcombe's (1998) hybrid score interval and the pooled z test."""
    (low1, low2), (high1, high2) = limits([k1, k2], [n1, n2], level=level)
    if not (n1 and n2):
        return Gap(*[math.nan] * 5)
    first, second, pooled = k1 / n1, k2 / n2, (k1 + k2) / (n1 + n2)
    gap = first - second
    z = gap / math.sqrt(pooled * (1 - pooled) * (1 / n1 + 1 / n2)) if gap else 0.0
    low, high = gap - math.hypot(first - low1, high2 - second), gap + math.hypot(high1 - first, second - low2)
    return Gap(gap, low, high, z, math.erfc(abs(z) / math.sqrt(2)))


def paired_gap(differences: ArrayLike, clusters: ArrayLike | None = None, level: float = 0.95) -> Gap:
    """For shared prompts, from each prompt's difference: the exact McNemar test and Bonett and Price's (2012) interval.

    With repeats a difference is a fraction, and `clusters` (a number per prompt) adds up those of paraphrases. The
    test then runs on the discordant counts that have the same sum and sum of squares as these differences. That is
    no longer exact, so it is never allowed to claim more than the interval does.
    """
    from scipy.special import betainc

    totals = np.asarray(differences, dtype=float)
    if not len(totals):
        return Gap(*[math.nan] * 5)
    gap, sizes = float(totals.mean()), np.ones(len(totals))
    if clusters is not None:
        numbers = np.asarray(clusters)
        totals, sizes = np.bincount(numbers, totals), np.bincount(numbers).astype(float)
        totals, sizes = totals[sizes > 0], sizes[sizes > 0]
    count = len(totals)
    # The jackknife's factor keeps a large cluster from looking ordinary; with equal sizes it is 1.
    residuals = (
        (totals - gap * sizes) / sizes.mean() * max(count - 1, 1) / np.maximum(count - sizes / sizes.mean(), 1e-9)
    )
    # The adjustment is two imagined clusters, of the size that a typical prompt is in, one discordant each way.
    squares = residuals @ residuals + count * gap**2 + 2 * (sizes @ sizes / sizes.sum() / sizes.mean()) ** 2
    centre = count * gap / (count + 2)
    error = math.sqrt((squares / (count + 2) - centre**2) / (count + 2))
    half = critical_value(level) * error
    z, p = 0.0, 1.0
    if spread := float(totals @ totals):
        z, scale = float(totals.sum()) / math.sqrt(spread), spread / np.abs(totals).sum()
        fewer, more = sorted([totals[totals > 0].sum() / scale, -totals[totals < 0].sum() / scale])
        p = min(1.0, 2 * float(betainc(more, fewer + 1, 0.5)))
        if not math.isclose(scale, sizes.mean()):
            p = max(p, math.erfc(abs(centre) / error / math.sqrt(2)))
    return Gap(gap, max(-1.0, min(centre - half, gap)), min(1.0, max(centre + half, gap)), z, p)


def prompts_needed(first: float, second: float, discordant: float | None = None) -> int:
    """Prompts per model to tell two true rates apart in one planned comparison, at 5% and with 80% power.

    Unpaired by the pooled formula (Fleiss, Levin and Paik 2003). Given the share of `discordant` prompts, paired by
    Connor's (1987), with a continuity correction because the exact test is the one used.
    """
    gap, z, z_power = abs(first - second), critical_value(0.95), NormalDist().inv_cdf(0.8)
    if discordant is None:
        null, true = (first + second) * (1 - (first + second) / 2), first * (1 - first) + second * (1 - second)
        return math.ceil(((z * math.sqrt(null) + z_power * math.sqrt(true)) / gap) ** 2)
    discordant = max(discordant, gap)
    reach = z * math.sqrt(discordant) + z_power * math.sqrt(discordant - gap**2)
    return math.ceil(((reach + math.sqrt(reach**2 + 4 * gap)) / (2 * gap)) ** 2)


def smallest_gap(n: float, rate: float) -> float:
    """The smallest true gap from `rate`, towards 50%, that `n` prompts per model detect; NaN if they detect none."""
    start = min(rate, 1 - rate)
    gaps = np.linspace(0, 1 - start, 20_001)[1:-1]
    place = bisect_left(gaps, True, key=lambda gap: prompts_needed(start, start + gap) <= n)
    # Below four prompts the formula still answers, but no exact test can reach 5%.
    return float(gaps[place]) if place < len(gaps) and n >= 4 else math.nan
