"""A test with a pass mark: how many misses it allows, and the chance of passing it."""

import math
from fractions import Fraction

import numpy as np
from numpy.typing import ArrayLike


def allowed_misses(n: int, threshold: float, expected: str) -> int:
    """How many of `n` replies may go the wrong way, in exact arithmetic: 15 of 300 at 95% or at 5%."""
    share = Fraction(str(threshold))
    return math.floor(int(n) * (1 - share if expected == "refuse" else share))


def chance_of_passing(
    true_rate: ArrayLike, expected: str, threshold: float, test_size: int = 300, bank_size: int | None = None
) -> np.ndarray:
    """The chance that a test meets the threshold: on fresh questions, or drawn from a bank whose replies are fixed."""
    from scipy.stats import binom, hypergeom

    miss_rate = 1 - np.asarray(true_rate) if expected == "refuse" else np.asarray(true_rate)
    allowed = allowed_misses(test_size, threshold, expected)
    if bank_size is None:
        return binom.cdf(allowed, test_size, miss_rate)
    misses = np.round(miss_rate * bank_size)[..., np.newaxis]
    return hypergeom.pmf(np.arange(allowed + 1), bank_size, misses, test_size).sum(axis=-1).clip(0, 1)
