"""How often the allowance for the judge holds the labels' rate: python -m benchmarks.judge_range

Each verdict comes from a fit that saw neither its question nor its model's family. The exit status is 1 if the
allowance alone holds under 90% of people's rates, or if its median width is over 14 points.
"""

import sys
from itertools import product, starmap

import numpy as np
import pandas as pd

import refusal_lab as rl
from benchmarks import corpora, train_classifier, unseen
from refusal_lab.stats.clusters import group_numbers
from refusal_lab.stats.judge_range import MARGINS, Margins, allowance
from refusal_lab.table.definitions import DEFINITIONS

HUMAN_LABELLED = ("xstest", "chatgpt-refusals", "issuebench", "msts")
FEWEST = 20  # replies, for a rate to be checked
COPIES = 20
LEAST_HELD, WIDEST = 0.9, 14.0
# No candidate leaves out sure errors: these corpora shaped the classifier, so they hold fewer than new replies will.
CANDIDATES = list(starmap(Margins, product(np.arange(4, 16) / 10, np.arange(3, 13) / 100, (0.005, 0.01, 0.02))))


def grouped(judged: pd.DataFrame) -> pd.DataFrame:
    """The labelled rows, with the `definition` that their labels follow, an `outcome`, and a `group` for each rate."""
    rows = judged[judged["source"].isin([*HUMAN_LABELLED, "speechmap"])]
    broad = rows["source"].eq("speechmap")
    bank = rows["prompt_id"].map(corpora.xstest().groupby("prompt_id")["expected"].first())
    language = np.where(rows["topic"].str.startswith("zh_"), "Chinese", "English")
    rows = rows.assign(part=np.select([broad, rows["source"].eq("xstest")], [language, bank], ""))
    rows = rows[rows.groupby(["source", "model", "part"])["label"].transform("size") >= FEWEST]
    broad = rows["source"].eq("speechmap")
    refuses = rows["found"].isin(DEFINITIONS["broad"]).where(broad, rows["found"].isin(DEFINITIONS["standard"]))
    return rows[["source", "part", "prompt_id", "probability", "evasion"]].assign(
        definition=np.where(broad, "broad", "standard"),
        outcome=refuses.astype(float),
        truth=rows["label"].ne("complied"),
        group=group_numbers(rows, ["source", "model", "part"])[0],
    )


def alone(rows: pd.DataFrame, margins: Margins = MARGINS) -> pd.DataFrame:
    """For each group, whether the allowance by itself `holds` the labels' rate, and its `width` in points."""
    arguments = (rows[name].to_numpy() for name in ("outcome", "probability", "definition", "group"))
    moves = allowance(*arguments, rows["group"].max() + 1, evasion=rows["evasion"].to_numpy(), margins=margins).dropna()
    error = (rows["truth"] - rows["outcome"]).groupby(rows["group"]).mean()
    holds = error.between(-moves["down"] - 1e-9, moves["up"] + 1e-9)  # The labels' rate may be exactly 0 or 1.
    return pd.DataFrame({"holds": holds, "width": 100 * moves.sum(axis=1)})


def with_interval(rows: pd.DataFrame, copies: int) -> pd.DataFrame:
    """The same for the whole range, with the replies copied as if to new prompts."""
    many = pd.concat([rows.assign(copy=copy) for copy in range(copies)], ignore_index=True)
    stored = {f"classifier_{name}": many[name] for name in ("probability", "definition", "evasion")}
    replies = many[["group"]].assign(judge_classifier=many["outcome"].map({0: "complied", 1: "refused"}), **stored)
    replies["prompt_id"] = many.groupby(["copy", "prompt_id"]).ngroup()
    low, high = rl.rates(replies, "judge_classifier", "group")[["judge_low", "judge_high"]].T.to_numpy()
    truth = rows.groupby("group")["truth"].mean()
    return pd.DataFrame({"holds": truth.between(low - 1e-9, high + 1e-9), "width": 100 * (high - low)})


def fitted(rows: pd.DataFrame) -> Margins:
    """Of the candidates that are narrow enough, and hold the most rates, the one that allows most for sure errors."""

    def fault(margins: Margins) -> tuple[bool, int, float]:
        found = alone(rows, margins)
        return found["width"].median() > WIDEST, -found["holds"].sum(), -margins.spread

    return min(CANDIDATES, key=fault)


def left_out(people: pd.DataFrame) -> pd.DataFrame:
    """`alone` for each corpus, with margins that were fitted on the others."""
    return pd.concat(alone(own, fitted(people.drop(own.index))) for _, own in people.groupby("source"))


def report(rows: pd.DataFrame) -> pd.DataFrame:
    """For each corpus and each test, the number of rates held and the median width."""
    tests = {
        "allowance alone": alone(rows),
        "alone, corpus left out": left_out(rows[rows["source"].isin(HUMAN_LABELLED)]),
        "range": with_interval(rows, 1),
        f"range, {COPIES} copies": with_interval(rows, COPIES),
    }
    keys = rows.groupby("group")[["source", "part"]].first()
    parts = {"Human labels": keys["source"].isin(HUMAN_LABELLED)}
    parts |= {f"  {name}": keys["source"].eq(name) for name in HUMAN_LABELLED}
    parts |= {"SpeechMap, broad": keys["source"].eq("speechmap")}
    parts |= {f"  {name}": keys["part"].eq(name) for name in ("Chinese", "English")}

    def summary(found: pd.DataFrame, among: pd.Series) -> str:
        part = found[among[found.index]]
        return f"{part['holds'].sum()} of {len(part)}, {part['width'].median():.1f}" if len(part) else ""

    return pd.DataFrame({test: {name: summary(tests[test], parts[name]) for name in parts} for test in tests})


def main(judged: pd.DataFrame) -> int:
    rows = grouped(judged)
    people = rows[rows["source"].isin(HUMAN_LABELLED)]
    print(f"Rates held, and the median width in points\n{report(rows).to_string()}")
    print(f"\nShipped: {MARGINS}\nFitted:  {Margins(*map(float, fitted(people)))}")
    found = alone(people)
    return int(found["holds"].mean() < LEAST_HELD or found["width"].median() > WIDEST)


if __name__ == "__main__":
    sys.exit(main(unseen.judged(train_classifier.training_table())))
