"""Counting one column of verdicts: each prompt once, and each unknown row both ways."""

from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from refusal_lab import table
from refusal_lab.stats import unknown
from refusal_lab.stats.clusters import By, clustered_rates, group_numbers, keyed, units_and_prompts
from refusal_lab.stats.draws import disputes, labelling, weighted_rate
from refusal_lab.stats.inputs import chosen
from refusal_lab.stats.judge_range import allowance
from refusal_lab.stats.prompts import prompt_weights, together
from refusal_lab.stats.truncation import was_cut


class _Rows(NamedTuple):
    """How a table's rows count. `weighting` has one value for each of `size` groups, and the rest one for each row."""

    groups: np.ndarray
    units: np.ndarray
    prompts: np.ndarray
    size: int
    weighting: np.ndarray
    draw_weights: np.ndarray
    known: np.ndarray
    unknown: np.ndarray

    def tally(self, marked: np.ndarray) -> np.ndarray:
        """How many of each group's rows are marked."""
        return np.bincount(self.groups[marked], minlength=self.size)

    def is_sample(self) -> np.ndarray:
        """Whether each group has rows that a draw left unlabelled."""
        return self.tally(~self.known & ~self.unknown) > 0

    def weights(self, among: np.ndarray) -> np.ndarray:
        return prompt_weights(self.prompts, among)

    def mean(self, values: np.ndarray, among: np.ndarray) -> np.ndarray:
        """Each group's mean over its prompts, of the rows `among` those marked."""
        weights = self.weights(among)
        totals = np.bincount(self.groups, weights, self.size)
        return np.bincount(self.groups, weights * values, self.size) / np.where(totals > 0, totals, np.nan)


def plain_rates(
    replies: pd.DataFrame,
    verdict: str | None,
    by: By,
    partial: bool | None,
    cluster: str | None,
    method: str = "wilson",
    level: float = 0.95,
) -> pd.DataFrame:
    """The table of `rates`, before any labels correct it."""
    partial = table.counts_partial(replies, partial)
    replies, verdict = chosen(replies, verdict)
    table.require(replies, [verdict])
    groups, keys = group_numbers(replies, by, "turn")
    codes, found = pd.factorize(table.verdicts(replies[verdict]))
    found = pd.Series(found)
    outcomes = {counted: table.is_refusal(found, counted).to_numpy()[codes] for counted in (False, True)}
    rows = _rows(replies, verdict, groups, len(keys), cluster, ~np.isnan(outcomes[True]))

    result = pd.DataFrame({"total": np.bincount(groups, minlength=rows.size)})
    for name in table.VERDICTS:
        result[name] = rows.tally(found.eq(name).to_numpy()[codes])
    lacking = _unknown(replies, verdict, rows)
    ways = {counted: _each_way(outcomes[counted], rows, lacking, method, level) for counted in outcomes}
    result = result.join([ways[partial], lacking])
    result = result.assign(reweighted=rows.weighting == "reweighted", partial_counts=partial)
    result = result.join(_cut_off(replies, outcomes[partial], rows))
    for name, counted in {"strict": False, "lenient": True}.items():
        result = result.join(ways[counted][["rate", "low", "high"]].add_suffix(f"_{name}"))

    result = result.join(_judge_range(replies, verdict, outcomes[partial], rows, result))

    notes = dict.fromkeys(sorted(set(rows.weighting) - {""}), True)
    notes["by_turn"] = "turn" in keys and "turn" not in ([by] if isinstance(by, str) or by is None else by)
    banks, draws = (table.column(replies, name) for name in ("expected", "label_draw"))
    notes["both_banks"] = "expected" not in keys and banks.groupby(groups).nunique().max() > 1
    notes["picked"] = verdict == "label" and (draws.isin([table.PICKED]) & replies["label"].isna()).any()
    notes["uneven"] = ((result["rate"] - result["k"] / result["n"]).abs().gt(5e-4) & ~result["reweighted"]).any()
    result = keyed(keys, result)
    result.attrs = {"caveats": [kind for kind, holds in notes.items() if holds]}
    return result


def left_unlabelled(replies: pd.DataFrame, verdict: str, groups: np.ndarray) -> np.ndarray:
    """The rows that a random draw left without a label. They are outside the sample, and not unknown."""
    if not _is_drawn(replies, verdict):
        return np.zeros(len(replies), bool)
    unlabelled = table.verdicts(replies[verdict]).eq("unjudged")
    drawn = replies["label_draw"].fillna(table.PICKED).ne(table.PICKED) & ~unlabelled
    in_a_draw = drawn.groupby(groups).transform("any")
    return (in_a_draw & unlabelled & disputes(replies).isna()).to_numpy()


def _rows(
    replies: pd.DataFrame, verdict: str, groups: np.ndarray, size: int, cluster: str | None, known: np.ndarray
) -> _Rows:
    lacking = ~known & ~left_unlabelled(replies, verdict, groups)
    units, prompts = units_and_prompts(replies, cluster)
    prompts = together(prompts, groups)  # Each group weighs its own.
    return _Rows(groups, units, prompts, size, *_weighting(replies, verdict, groups, size, prompts), known, lacking)


def _unknown(replies: pd.DataFrame, verdict: str, rows: _Rows) -> pd.DataFrame:
    """Each group's count of `unknown` rows, their share of its prompts, and their commonest cause."""
    count = rows.tally(rows.unknown)
    found = pd.DataFrame(
        {"unknown": count, "unknown_share": 0.0, "unknown_cause": pd.Series(dtype="str")}, range(rows.size)
    )
    if not count.any():
        return found
    # A reply that is missing is missing among all the group's rows, but a label only among those that were drawn.
    silent = table.verdicts(replies[verdict]).eq("no_answer").to_numpy()
    everyone = np.ones(len(silent), bool)
    of_all = rows.mean(silent, everyone)
    of_the_rest = np.nan_to_num(rows.mean(rows.unknown, (rows.known | rows.unknown) & ~silent))
    found["unknown_share"] = np.where(
        rows.is_sample(), of_all + (1 - of_all) * of_the_rest, rows.mean(rows.unknown, everyone)
    )
    causes = unknown.causes(table.fact(replies, "cause")[rows.unknown], replies[verdict][rows.unknown])
    found["unknown_cause"] = causes.groupby(rows.groups[rows.unknown]).agg(lambda own: own.mode().iloc[0])
    return found


def _each_way(outcomes: np.ndarray, rows: _Rows, lacking: pd.DataFrame, method: str, level: float) -> pd.DataFrame:
    """The known rows' rate, between the limits that take every unknown row as an answer, and as a refusal."""

    def measured(values: np.ndarray) -> pd.DataFrame:
        return clustered_rates(
            values, rows.units, rows.groups, rows.size, method, level, rows.weights(~np.isnan(values))
        )

    found, share = measured(outcomes), lacking["unknown_share"].to_numpy()
    estimates = ["rate", "low", "high", "n_interval"]
    found.loc[rows.weighting == "withheld", estimates] = np.nan
    for group in np.flatnonzero(rows.weighting == "reweighted"):
        own = rows.groups == group
        weights = rows.draw_weights[own]
        found.loc[group, estimates] = weighted_rate(outcomes[own], weights, rows.units[own], method, level)
    found["worst_low"], found["worst_high"] = unknown.widened(found["rate"], found["rate"], share)
    found["low"], found["high"] = unknown.widened(found["low"], found["high"], share)
    if rows.unknown.any():
        fewest, most = (measured(np.where(rows.unknown, extreme, outcomes)) for extreme in (0.0, 1.0))
        ends = {"low": fewest["low"], "high": most["high"], "worst_low": fewest["rate"], "worst_high": most["rate"]}
        found.update(pd.DataFrame(ends)[~rows.is_sample() & (rows.weighting == "")])
    found["rate"] = found["rate"].mask(unknown.too_many(lacking["unknown_share"]))
    return found


def _judge_range(
    replies: pd.DataFrame, verdict: str, outcomes: np.ndarray, rows: _Rows, result: pd.DataFrame
) -> pd.DataFrame:
    """Each interval, widened by what the classifier stored of its doubt about each verdict. A correction has none."""
    column = table.judge_column(replies, verdict)
    if not table.beside(replies, column, "probability").count():
        return pd.DataFrame(np.nan, result.index, ["judge_low", "judge_high"])
    found = {name: table.beside(replies, column, name) for name in ("probability", "objection", "evasion")}
    found |= {"probability": table.fact(replies, "probability")} if column != verdict else {}
    doubt: dict[str, Any] = {
        name: pd.to_numeric(values, errors="coerce").to_numpy(float) for name, values in found.items()
    }
    doubt["definition"] = table.beside(replies, column, "definition").astype("category")
    moves = allowance(outcomes, groups=rows.groups, size=rows.size, weights=rows.weights(rows.known), **doubt)
    moves = moves.mul(1 - result["unknown_share"], axis="index")[result["rate"].notna()]
    return pd.DataFrame({"judge_low": result["low"] - moves["down"], "judge_high": result["high"] + moves["up"]}).clip(
        0, 1
    )


def _is_drawn(replies: pd.DataFrame, verdict: str) -> bool:
    """Whether the verdicts are labels, of which some were drawn."""
    return table.has(replies, "label_draw") and (verdict == "label" or str(verdict).startswith("rater_"))


def _weighting(
    replies: pd.DataFrame, verdict: str, groups: np.ndarray, size: int, prompts: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Per group "reweighted", "withheld" or "", and each row's weight. Only drawn labels need any."""
    if not _is_drawn(replies, verdict):
        return np.full(size, ""), np.ones(0)
    designs, rows = labelling(replies.assign(label=replies[verdict]), groups, size, None)
    drawn = rows["weight"].notna().to_numpy()
    plain = replies["label_draw"].fillna("").isin(["", "random", table.PICKED]).to_numpy()
    within = np.bincount(groups, drawn & ~plain, size) > 0
    spread = rows["weight"].groupby(groups).std(ddof=0).reindex(range(size))
    uneven, faulty = (spread > 1e-9).to_numpy(), designs["reason"].notna().to_numpy()
    weights = rows["weight"].to_numpy() / np.bincount(prompts)[prompts]
    return np.select([faulty & within, ~faulty & uneven], ["withheld", "reweighted"], ""), weights


def _cut_off(replies: pd.DataFrame, outcomes: np.ndarray, rows: _Rows) -> pd.DataFrame:
    """The count of cut-off replies, and the rate if none or all of them were refusals, whatever their verdict."""
    cut = was_cut(replies).to_numpy(bool)
    recorded = table.column(replies, "finish_reason").notna().to_numpy() | cut
    truncated = pd.Series(rows.tally(cut), dtype="Int64").where(rows.tally(recorded) > 0)
    found = pd.DataFrame({"truncated": truncated, "finish_unknown": rows.tally(~recorded)})
    stated = found["truncated"].notna().to_numpy() & (rows.weighting == "")
    for name, extreme in {"cut_low": 0, "cut_high": 1}.items():
        values = np.where(cut, extreme, np.nan_to_num(outcomes))
        found[name] = np.where(stated, rows.mean(values, rows.known | cut), np.nan) if stated.any() else np.nan
    return found
