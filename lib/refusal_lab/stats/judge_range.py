"""How far a rate could move if the classifier were wrong where it is unsure. This is no confidence interval."""

import numpy as np
import pandas as pd

from refusal_lab.stats.clusters import clustered_rates

# Chosen with benchmarks/judge_range.py. A verdict is safe below the first chance of being wrong, and open at even odds.
_SAFE = 0.1
#: How many replies an open verdict stands for. Unfamiliar refusals are missed more often than answers are mistaken.
_FALSE_ALARMS, _MISSES = 0.75, 1.15
#: The same, each way, for a verdict that its probability does not explain: a partial refusal, if those count as none.
_UNEXPLAINED = 0.6


def judge_range(
    outcomes: np.ndarray,
    probability: np.ndarray,
    definition: str | np.ndarray,
    units: np.ndarray,
    groups: np.ndarray,
    size: int,
    method: str = "wilson",
    level: float = 0.95,
    *,
    objection: np.ndarray | float = np.nan,
    evasion: np.ndarray | float = np.nan,
) -> pd.DataFrame:
    """`judge_low` and `judge_high` for each group: the interval of `clustered_rates`, widened by the doubtful verdicts.

    `probability`, `objection` and `evasion` are the classifier's details; without the last two, the explicit and broad
    ranges are cruder. `definition` is one name, or one for each row. A row with no probability, such as a blocked one,
    is taken as certain, and a group with none has no range.
    """
    chance = np.select(
        [np.asarray(definition) == "explicit", np.asarray(definition) == "broad"],
        [np.fmin(probability, 1 - objection), np.fmax(probability, evasion)],
        probability,
    )
    scored = ~np.isnan(probability) & ~np.isnan(outcomes)
    wrong = np.where(scored, np.abs(outcomes - chance), 0)
    doubt, unexplained = (wrong <= 0.5) * (wrong - _SAFE).clip(0) / (0.5 - _SAFE), _UNEXPLAINED * (wrong > 0.5)
    down = np.bincount(groups, _FALSE_ALARMS * doubt * (outcomes == 1) + unexplained, size)
    up = np.bincount(groups, _MISSES * doubt * (outcomes == 0) + unexplained, size)
    plain = clustered_rates(outcomes, units, groups, size, method, level)
    rows = plain["n"].where(np.bincount(groups, scored, size) > 0)
    return pd.DataFrame({"judge_low": plain["low"] - down / rows, "judge_high": plain["high"] + up / rows}).clip(0, 1)
