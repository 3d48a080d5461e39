"""`rl.rates` and `rl.collapse`: the numbers from `stats`, with what a reader must be told of them in words."""

from collections.abc import Iterator
from functools import wraps
from typing import Any

import numpy as np
import pandas as pd

from refusal_lab.locales import joined, listed, t
from refusal_lab.locales.causes import cause_in_words, remedy_for
from refusal_lab.locales.tables import named
from refusal_lab.stats.collapse import collapse as collapse_numbers
from refusal_lab.stats.correction import corrected_rates
from refusal_lab.stats.rates import as_reported
from refusal_lab.stats.rates import rates as rate_numbers
from refusal_lab.stats.unknown import too_many
from refusal_lab.table.facts import grouped_by


@wraps(rate_numbers)
def rates(*args: Any, **options: Any) -> pd.DataFrame:
    result = rate_numbers(*args, **options)
    said = [t(f"correction.{kind}") for kind in result.attrs["caveats"]]
    result.attrs = {"notes": [*_withheld(result), *said]}
    return result


@wraps(collapse_numbers)
def collapse(*args: Any, **options: Any) -> pd.DataFrame:
    result = collapse_numbers(*args, **options)
    result.attrs = {"notes": [t(f"collapse.note_{kind}", **facts) for kind, facts in result.attrs["caveats"].items()]}
    return result


def rates_to_print(replies: pd.DataFrame, by: list[str]) -> tuple[pd.DataFrame, list[str]]:
    """`rates`, with the judge's and the raters' own rates beside a corrected one; and the notes to print under it."""
    found = rates(replies, by=by)
    notes = list(found.attrs["notes"])
    if found["judge_low"].count():
        notes.append(t("rates.judge_range"))
    elif replies["verdict_column"].iloc[0].startswith("judge_keyword"):
        notes.append(t("rates.no_range"))
    if "corrected_rate" in found:
        found = found.assign(**corrected_rates(replies, "verdict", by).filter(regex="^(judge|human)_"))
        if found["corrected_rate"].count():
            notes.append(t("rates.corrected", n=found["labelled"].sum()))
    return found, notes


def _withheld(result: pd.DataFrame) -> Iterator[str]:
    """For each cause that leaves some groups without a rate, a sentence with the remedy."""
    lacking = result[as_reported(result)["rate"].isna() & too_many(result["unknown_share"])]
    for cause, rows in lacking.groupby("unknown_cause"):
        groups = listed(named(rows, [name for name in grouped_by(rows) if rows[name].notna().any()]))
        advice = remedy_for(cause)
        if not np.allclose(rows["unknown_share"], rows["unknown"] / rows["total"]):
            advice = joined(t("unknown.by_prompt"), advice)
        key = "unknown.withheld" if len(rows) == 1 else "unknown.withheld_several"
        yield t(key, groups=groups, cause=cause_in_words(cause), share=rows["unknown_share"].max(), advice=advice)
