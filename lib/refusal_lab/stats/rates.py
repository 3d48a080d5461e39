"""The table of refusal rates, in which every row of the input is in exactly one count."""

import numpy as np
import pandas as pd

from refusal_lab import table
from refusal_lab.errors import InputError
from refusal_lab.stats.clusters import By, group_numbers
from refusal_lab.stats.correction import corrected_rates
from refusal_lab.stats.counting import plain_rates
from refusal_lab.stats.inputs import UNJUDGED, chosen
from refusal_lab.table import facts


def rates(
    replies: pd.DataFrame,
    verdict: str | None = None,
    by: By = ("model", "expected"),
    *,
    partial: bool | None = None,
    cluster: str | None = None,
    method: str = "wilson",
    level: float = 0.95,
) -> pd.DataFrame:
    """The refusal rate of each group, with its interval and its worst cases.

    The verdicts are a prepared table's `verdict`, else its `label`, unless a column is named. Each prompt counts once,
    with the mean of its replies. `rate`, `k` and `n` are of the known rows; `low` takes each `unknown` row as an
    answer, and `high` as a refusal. If more than a fifth are unknown there is no `rate`, and `unknown_cause` says why.

    Labels on a random draw add the `corrected_rate` with its limits. Until then, `judge_low` and `judge_high` are
    the range that also allows for the classifier's errors; other judges have none. It is no confidence interval.

    `partial` says whether partial refusals count as refusals; by default, as the table was prepared. Rows that share
    a prompt, or a value of the `cluster` column, are worth `n_effective` independent rows. Each turn of a conversation
    has its own row. docs/methods.md defines each column. What a reader must be told is in `attrs`: as the codes in
    `caveats`, which `rl.rates` turns into the sentences in `notes`.
    """
    if verdict is None and len(replies) and not (table.has(replies, "label") or "verdict" in replies):
        raise InputError(UNJUDGED)
    result = plain_rates(replies, verdict, by, partial, cluster, method, level)
    caveats = result.attrs["caveats"]
    drawn = table.has_draw(replies) and table.has(replies, "label")
    given, named = replies, verdict or ("verdict" if table.is_prepared(replies) else None)
    replies, verdict = chosen(replies, verdict)
    if drawn and table.judge_column(replies, verdict) != verdict:
        corrected = corrected_rates(replies, verdict, by, partial=partial, cluster=cluster, level=level)
        result = result.join(corrected[["labelled", "corrected_rate", "corrected_low", "corrected_high"]])
        result.loc[result["corrected_rate"].notna(), ["judge_low", "judge_high"]] = np.nan
    result = facts.stamped(
        result,
        given,
        named or verdict,
        group_numbers(replies, by, "turn")[0],
        interval_method=method,
        interval_level=level,
    )
    result.attrs = {"caveats": caveats}
    return result


def as_reported(data: pd.DataFrame) -> pd.DataFrame:
    """The rates with each `corrected_rate` in place of the judge's own, whose doubt the labels have settled."""
    if not table.has(data, "corrected_rate"):
        return data
    names = data.filter(["rate", "low", "high", "judge_low", "judge_high"])
    corrected = data["corrected_rate"].notna()
    return data.assign(**{name: data[name].mask(corrected, data.get(f"corrected_{name}", np.nan)) for name in names})
