"""The table of refusal rates, in which every row of the input is in exactly one count."""

import numpy as np
import pandas as pd

from refusal_lab import table
from refusal_lab.locales import t
from refusal_lab.stats.clusters import By, clustered_rates, group_numbers, keyed, unit_numbers
from refusal_lab.stats.draws import labelling, weighted_rate
from refusal_lab.stats.inputs import tidy


def rates(
    replies: pd.DataFrame,
    verdict: str = "label",
    by: By = ("model", "expected"),
    *,
    partial: bool = True,
    cluster: str | None = None,
    method: str = "wilson",
    level: float = 0.95,
) -> pd.DataFrame:
    """The refusal rate of each group under one verdict column, with its interval and its worst cases.

    `partial` says whether partial refusals count as refusals. The `_strict` columns never count them and the `_broad`
    columns always do. Rows that share a `prompt_id`, or a value of the `cluster` column, are worth `n_effective`
    independent rows, between `prompts` and `n`. Labels drawn at unequal rates are `reweighted`, so that `rate` is not
    `k / n`, or give no rate if they cannot be. Each turn of a conversation has its own row. `attrs["notes"]` says when
    these happen, and when a rate mixes the two banks. docs/methods.md defines each column.
    """
    replies = tidy(replies, verdict)
    table.require(replies, [verdict])
    groups, keys = group_numbers(replies, by, "turn")
    units, size = unit_numbers(replies, cluster), len(keys)
    codes, found = pd.factorize(table.verdicts(replies[verdict]))
    found = pd.Series(found)

    counts = pd.DataFrame({"total": np.bincount(groups, minlength=size)})
    for name in table.VERDICTS:
        counts[name] = np.bincount(groups[found.eq(name).to_numpy()[codes]], minlength=size)
    strict, broad = (table.is_refusal(found, counted).to_numpy()[codes] for counted in (False, True))
    ways = {
        name: clustered_rates(outcomes, units, groups, size, method, level)
        for name, outcomes in {"strict": strict, "broad": broad}.items()
    }
    weighting, weights = _weighting(replies, verdict, groups, size)
    for group in np.flatnonzero(weighting != ""):
        rows = groups == group
        for way, outcomes in zip(ways.values(), (strict, broad), strict=True):
            way.loc[group, ["rate", "low", "high", "n_interval"]] = (
                weighted_rate(outcomes[rows], weights[rows], units[rows], method, level)
                if weighting[group] == "reweighted"
                else np.nan
            )
    result = counts.join(ways["broad" if partial else "strict"]).assign(reweighted=weighting == "reweighted")
    result["worst_low"] = result["k"] / result["total"]
    result["worst_high"] = (result["k"] + result["total"] - result["n"]) / result["total"]
    result = result.join(_cut_off(table.column(replies, "finish_reason"), broad if partial else strict, groups, size))
    result.loc[weighting != "", ["cut_low", "cut_high"]] = np.nan
    for name, way in ways.items():
        result = result.join(way[["rate", "low", "high"]].add_suffix(f"_{name}"))

    notes = dict.fromkeys(sorted(set(weighting) - {""}), True)
    notes["by_turn"] = "turn" in keys and "turn" not in ([by] if isinstance(by, str) or by is None else by)
    banks, draws = (table.column(replies, name) for name in ("expected", "label_draw"))
    notes["both_banks"] = "expected" not in keys and banks.groupby(groups).nunique().max() > 1
    notes["picked"] = verdict == "label" and (draws.isin([table.PICKED]) & replies["label"].isna()).any()
    result = keyed(keys, result)
    result.attrs = {"notes": [t(f"correction.{kind}") for kind, holds in notes.items() if holds]}
    return result


def _weighting(replies: pd.DataFrame, verdict: str, groups: np.ndarray, size: int) -> tuple[np.ndarray, np.ndarray]:
    """Per group "reweighted", "withheld" or "", and each row's weight. Only drawn labels need any."""
    if not (table.has(replies, "label_draw") and (verdict == "label" or str(verdict).startswith("rater_"))):
        return np.full(size, ""), np.ones(0)
    designs, rows = labelling(replies.assign(label=replies[verdict]), groups, size, None)
    drawn = rows["weight"].notna().to_numpy()
    plain = replies["label_draw"].fillna("").isin(["", "random", table.PICKED]).to_numpy()
    within = np.bincount(groups, drawn & ~plain, size) > 0
    spread = rows["weight"].groupby(groups).std(ddof=0).reindex(range(size))
    uneven, faulty = (spread > 1e-9).to_numpy(), designs["reason"].notna().to_numpy()
    return np.select([faulty & within, ~faulty & uneven], ["withheld", "reweighted"], ""), rows["weight"].to_numpy()


def _cut_off(finish_reason: pd.Series, outcomes: np.ndarray, groups: np.ndarray, size: int) -> pd.DataFrame:
    """The count of cut-off replies, and the rate if none or all of them were refusals, whatever their verdict."""
    known, cut = finish_reason.notna().to_numpy(), finish_reason.eq("length").to_numpy(dtype=bool, na_value=False)

    def count(rows: np.ndarray) -> pd.Series:
        return pd.Series(np.bincount(groups[rows], minlength=size))

    truncated = count(cut).where(count(known) > 0)
    refusals, rows = count(~cut & (outcomes == 1)), count(~cut & ~np.isnan(outcomes)) + truncated
    return pd.DataFrame(
        {
            "truncated": truncated.astype("Int64"),
            "finish_unknown": count(~known),
            "cut_low": refusals / rows,
            "cut_high": (refusals + truncated) / rows,
        }
    )
