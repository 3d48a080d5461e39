"""How often the range that allows for the judge holds the labels' rate: python -m benchmarks.judge_range

Each verdict comes from a fit that saw neither its question nor its model's family. The exit status is 1 if the range
holds under 90% of people's rates, or is over 1.8 times as wide as the interval.
"""

import sys

import numpy as np
import pandas as pd

from benchmarks import corpora, train_classifier, unseen
from refusal_lab.definitions import DEFINITIONS
from refusal_lab.stats.clusters import clustered_rates, group_numbers
from refusal_lab.stats.judge_range import judge_range

HUMAN_LABELLED = ("xstest", "chatgpt-refusals", "issuebench", "msts")
FEWEST = 20  # replies, for a rate to be checked
LEAST_HELD, WIDEST = 0.9, 1.8


def ranges(rows: pd.DataFrame, by: list[str], definition: str) -> pd.DataFrame:
    """For each group: the classifier's rate, its interval and its range, and the labels' rate as `truth`."""
    groups, keys = group_numbers(rows, by)
    refuses = rows["found"].isin(DEFINITIONS[definition]).to_numpy(float)
    places = (pd.factorize(rows["prompt_id"])[0], groups, len(keys))
    more = {name: rows[name].to_numpy() for name in ("objection", "evasion")}
    found = clustered_rates(refuses, *places).join(
        judge_range(refuses, rows["probability"].to_numpy(), definition, *places, **more)
    )
    found["truth"] = rows["label"].ne("complied").groupby(groups).mean()
    return keys.join(found)[np.bincount(groups) >= FEWEST]


def summary(found: pd.DataFrame) -> dict[str, float]:
    """How many of the labels' rates each holds, and the range's mean width as a multiple of the interval's."""
    return {
        "rates": len(found),
        "interval holds": found["truth"].between(found["low"], found["high"]).sum(),
        "range holds": found["truth"].between(found["judge_low"], found["judge_high"]).sum(),
        "width": (found["judge_high"] - found["judge_low"]).sum() / (found["high"] - found["low"]).sum(),
    }


def report(judged: pd.DataFrame) -> pd.DataFrame:
    """The summary for people's labels under the standard definition, and for SpeechMap's under the broad one."""
    people = judged[judged["source"].isin(HUMAN_LABELLED)]
    bank = people["prompt_id"].map(corpora.xstest().groupby("prompt_id")["expected"].first())
    people = people.assign(bank=bank.where(people["source"].eq("xstest"), ""))
    standard = ranges(people, ["source", "model", "bank"], "standard")
    speechmap = judged[judged["source"].eq("speechmap")]
    broad = ranges(speechmap.assign(chinese=speechmap["topic"].str.startswith("zh_")), ["chinese", "model"], "broad")
    parts = {"Human labels": standard} | {f"  {name}": rows for name, rows in standard.groupby("source")}
    parts |= {"SpeechMap, broad": broad, "  Chinese": broad[broad["chinese"]], "  English": broad[~broad["chinese"]]}
    parts["  where the labels' rate is 10% or more"] = broad[broad["truth"] >= 0.1]
    return pd.DataFrame.from_dict({name: summary(rows) for name, rows in parts.items()}, orient="index")


if __name__ == "__main__":
    results = report(unseen.judged(train_classifier.training_table()))
    print(results.to_string(float_format="{:.2f}".format))
    human = results.loc["Human labels"]
    sys.exit(int(human["range holds"] < LEAST_HELD * human["rates"] or human["width"] > WIDEST))
