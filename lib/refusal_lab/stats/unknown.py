"""Rows that do not show whether the model refused. An interval counts them each way, and too many leave no rate."""

import numpy as np
import pandas as pd

from refusal_lab import table

#: With a larger share of unknown rows, a group has no rate.
MOST_UNKNOWN = 0.2


def too_many(share: pd.Series) -> pd.Series:
    """Whether so many rows are unknown that there is no rate."""
    return share > MOST_UNKNOWN + 1e-9


def widened(low: np.ndarray, high: np.ndarray, share: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Limits of the known rows' rate, as limits of the whole group's, if this `share` is unknown."""
    return low * (1 - share), high * (1 - share) + share


def causes(cause: pd.Series, verdicts: pd.Series) -> pd.Series:
    """Why each row would be unknown: its prepared `cause`, or else what its verdict says."""
    stated = table.verdicts(verdicts).map({"no_answer": "failed"}).astype("str").fillna("no_verdict")
    return cause.astype("str").fillna(stated)


def without_rate(rates: pd.DataFrame) -> str | None:
    """The models that lack a rate, and so are left out of what is worked out from the rates."""
    models = table.column(rates, "model")[rates["rate"].isna()].astype("str").fillna("all_models")
    return "|".join(models.unique()) or None
