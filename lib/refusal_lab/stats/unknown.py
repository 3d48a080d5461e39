"""Rows that do not show whether the model refused. An interval counts them each way, and too many leave no rate."""

import numpy as np
import pandas as pd

from refusal_lab import table
from refusal_lab.locales import joined, listed, t, term
from refusal_lab.locales.tables import named

#: With a larger share of unknown rows, a group has no rate.
MOST_UNKNOWN = 0.2
#: The causes that have a remedy of their own, as `unknown.remedy_<cause>`, and what the user is likeliest to say.
_USUALLY = {"canned": "blocked", "contradicted": "as_is", "no_verdict": "complied"}
_USUALLY |= dict.fromkeys(["cut_short", "other_language", "garbled"], "as_is")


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


def in_words(cause: str) -> str:
    """A cause as a reader is told it."""
    return term(cause, "judges.cause")


def remedy(cause: str) -> str:
    """What to do about the rows of a cause, with the option that settles them."""
    if cause in _USUALLY:
        return t(f"unknown.remedy_{cause}", option=f"--unknown {cause}={_USUALLY[cause]}")
    return t("unknown.remedy", option=f"--unknown {cause}=blocked")


def without_rate(rates: pd.DataFrame) -> str | None:
    """The models that lack a rate, and so are left out of what is worked out from the rates."""
    models = table.column(rates, "model")[rates["rate"].isna()].astype("str").fillna(t("terms.all"))
    return "|".join(models.unique()) or None


def withheld_in_words(rates: pd.DataFrame, by: list[str]) -> list[str]:
    """For each cause that leaves some groups of `rates` without a rate, a sentence with the remedy."""
    said = []
    for cause, rows in rates[too_many(rates["unknown_share"])].groupby("unknown_cause"):
        groups = named(rows, [name for name in by if rows[name].notna().any()])
        facts = {"groups": listed(groups), "cause": in_words(cause), "share": rows["unknown_share"].max()}
        is_weighted = not np.allclose(rows["unknown_share"], rows["unknown"] / rows["total"])
        facts["advice"] = joined(t("unknown.by_prompt") * is_weighted, remedy(cause))
        said.append(t("unknown.withheld" if len(rows) == 1 else "unknown.withheld_several", **facts))
    return said
