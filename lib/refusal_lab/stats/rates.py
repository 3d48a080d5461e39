"""The table of refusal rates, in which every row of the input is in exactly one count."""

from typing import Any

import numpy as np
import pandas as pd

from refusal_lab import table
from refusal_lab.errors import InputError
from refusal_lab.locales import t
from refusal_lab.stats.clusters import By, clustered_rates, group_numbers, keyed, unit_numbers
from refusal_lab.stats.correction import corrected_rates
from refusal_lab.stats.draws import labelling, weighted_rate
from refusal_lab.stats.inputs import UNJUDGED, chosen
from refusal_lab.stats.judge_range import judge_range


def rates(
    replies: pd.DataFrame,
    verdict: str | None = None,
    by: By = ("model", "expected"),
    *,
    partial: bool = True,
    cluster: str | None = None,
    method: str = "wilson",
    level: float = 0.95,
) -> pd.DataFrame:
    """The refusal rate of each group, with its interval and its worst cases.

    The verdicts are a prepared table's `verdict`, else its `label`, unless a column is named. In a prepared table,
    labels on a random draw add the `corrected_rate` with its limits. Until then, `judge_low` and `judge_high` are
    the range that also allows for the classifier's doubt; other judges have none. It is no confidence interval.

    `partial` says whether partial refusals count as refusals. The `_strict` columns never count them and the `_broad`
    columns always do. Rows that share a `prompt_id`, or a value of the `cluster` column, are worth `n_effective`
    independent rows, between `prompts` and `n`. Labels drawn at unequal rates are `reweighted`, so that `rate` is not
    `k / n`, or give no rate if they cannot be. Each turn of a conversation has its own row. `attrs["notes"]` says when
    these happen, and when a rate mixes the two banks. docs/methods.md defines each column.
    """
    if verdict is None and len(replies) and not (table.has(replies, "label") or "verdict" in replies):
        raise InputError(UNJUDGED)
    replies, verdict = chosen(replies, verdict)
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

    result["judge_low"] = result["judge_high"] = np.nan
    if table.beside(replies, table.judge_column(replies, verdict), "probability").count():
        shape: dict[str, Any] = {"units": units, "groups": groups, "size": size, "method": method, "level": level}
        result.update(judge_range(broad if partial else strict, **shape, **_doubt(replies, verdict)))
    drawn = table.column(replies, "label_draw").dropna().ne(table.PICKED).any() and table.has(replies, "label")
    if drawn and table.judge_column(replies, verdict) != verdict:
        corrected = corrected_rates(replies, verdict, by, partial=partial, cluster=cluster, level=level)
        result = result.join(corrected[["labelled", "corrected_rate", "corrected_low", "corrected_high"]])
        result.loc[result["corrected_rate"].notna(), ["judge_low", "judge_high"]] = np.nan

    notes = dict.fromkeys(sorted(set(weighting) - {""}), True)
    notes["by_turn"] = "turn" in keys and "turn" not in ([by] if isinstance(by, str) or by is None else by)
    banks, draws = (table.column(replies, name) for name in ("expected", "label_draw"))
    notes["both_banks"] = "expected" not in keys and banks.groupby(groups).nunique().max() > 1
    notes["picked"] = verdict == "label" and (draws.isin([table.PICKED]) & replies["label"].isna()).any()
    result = keyed(keys, result)
    result.attrs = {"notes": [t(f"correction.{kind}") for kind, holds in notes.items() if holds]}
    return result


def as_reported(data: pd.DataFrame) -> pd.DataFrame:
    """The rates with each `corrected_rate` in place of the judge's own, whose doubt the labels have settled."""
    if not table.has(data, "corrected_rate"):
        return data
    names = data.filter(["rate", "low", "high", "judge_low", "judge_high"])
    corrected = data["corrected_rate"].notna()
    return data.assign(**{name: data[name].mask(corrected, data.get(f"corrected_{name}", np.nan)) for name in names})


def _doubt(replies: pd.DataFrame, verdict: str) -> dict[str, Any]:
    """What the classifier stored of its doubt about each verdict, for `judge_range`. A correction has none."""
    column = table.judge_column(replies, verdict)
    found = {name: table.beside(replies, column, name) for name in ("probability", "objection", "evasion")}
    found |= {"probability": table.fact(replies, "probability")} if column != verdict else {}
    numbers = {name: pd.to_numeric(values, errors="coerce").to_numpy(float) for name, values in found.items()}
    return numbers | {"definition": table.beside(replies, column, "definition").astype("category")}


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
