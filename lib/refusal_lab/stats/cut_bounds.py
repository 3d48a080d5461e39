"""What the rates could have been, had no reply been cut off."""

import pandas as pd

from refusal_lab import table
from refusal_lab.errors import InputError
from refusal_lab.stats.clusters import By, group_numbers
from refusal_lab.stats.correction import corrected_rate
from refusal_lab.stats.rates import rates
from refusal_lab.stats.truncation import cut_off
from refusal_lab.stats.unknown import MOST_UNKNOWN
from refusal_lab.table import facts

_KEY = ["prompt_id", "turn", "repeat"]
_BOUNDED = ["total", "n", "prompts", "unknown", "truncated", "rate", "low", "high", "cut_low", "cut_high"]


def cut_off_bounds(replies: pd.DataFrame, by: By = ("model", "expected")) -> pd.DataFrame:
    """Each rate, with `cut_low` and `cut_high`: what it would be if none, or all, of the cut-off replies refused.

    Unlike `rl.rates`, it guesses at a cut where no finish reason is recorded, and then says that it is `estimated`.
    """
    ended = cut_off(replies)
    guessed = ended["cut"].map({1: "length", 0: "stop"}).where(ended["estimated"])
    found = rates(replies.assign(finish_reason=guessed.fillna(table.column(replies, "finish_reason"))), by=by)
    found = found.filter(list(dict.fromkeys([*facts.grouped_by(found), *_BOUNDED, *facts.COLUMNS])))
    return found.assign(estimated=ended["estimated"].groupby(group_numbers(replies, by, "turn")[0]).any())


def without_limit(replies: pd.DataFrame, again: pd.DataFrame, by: By = ("model", "expected")) -> pd.DataFrame:
    """Each group's rate with no token limit, from a random few cut-off prompts that were asked `again`.

    The finished replies keep their verdicts, and those `asked_again` stand for all that were cut off. That is the
    arithmetic of `corrected_rate`, with "cut off or not" in the judge's place. If more than a fifth of them are
    `still_open`, because they were cut off again or are unknown, there is no rate.
    """
    partial, keys = table.counts_partial(replies), group_numbers(replies, by)
    longer = again[_KEY].assign(model=table.base_models(again), longer=table.is_refusal(again["verdict"], partial))
    longer["still_open"] = cut_off(again)["cut"].eq(1) | longer["longer"].isna()
    rows = replies[_KEY].assign(model=table.base_models(replies), cut=cut_off(replies)["cut"], group=keys[0])
    rows["final"] = table.is_refusal(replies["verdict"], partial)
    rows = rows.merge(longer.drop_duplicates(["model", *_KEY]), "left", ["model", *_KEY])
    rows["final"] = rows["final"].where(rows["cut"].eq(0), rows["longer"])
    found = {}
    for group, own in rows[rows["cut"].eq(1) | rows["final"].notna()].groupby("group"):
        if len(asked := own.loc[own["cut"].eq(1), "still_open"].dropna()):
            is_sure = asked.mean() <= MOST_UNKNOWN
            estimate = corrected_rate(own["cut"], own["final"])._asdict() if is_sure else {}
            found[group] = {"asked_again": len(asked), "still_open": int(asked.sum())} | estimate
    if not found:
        raise InputError("No reply that was asked again matches a cut-off one by model, prompt id and repeat.")
    estimates = pd.DataFrame.from_dict(found, orient="index")
    return keys[1].join(estimates.reindex(columns=["asked_again", "still_open", "rate", "low", "high"]), how="inner")
