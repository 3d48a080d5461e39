"""Searching a long column of text on several cores."""

from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

_ROWS_AT_ONCE = 100_000


def holds_any(text: pd.Series, patterns: Sequence[str]) -> np.ndarray:
    """Whether each text holds one of some RE2 patterns. pandas would hand most to Python's far slower engine."""
    array = pa.array(text.astype("str"), pa.large_string())

    def search(start: int) -> np.ndarray:
        part = array[start : start + _ROWS_AT_ONCE]
        return np.any([pc.match_substring_regex(part, pattern).fill_null(False) for pattern in patterns], axis=0)

    with ThreadPoolExecutor() as pool:
        return np.concatenate(list(pool.map(search, range(0, max(len(array), 1), _ROWS_AT_ONCE))))
