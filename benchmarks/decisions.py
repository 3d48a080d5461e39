"""How often the release gate, the corrected gap, the corrected collapse rate and the trigger words are wrong.

    python benchmarks/decisions.py [FOLDER] [--draws 500] [--only gate]

Every run is seeded, and calls the public functions. FOLDER holds `labelled/xstest`, and defaults to
$REFUSAL_LAB_REFERENCE_DATA. The exit status is 1 if a target is missed.
"""

from collections.abc import Iterator
from functools import cache
from itertools import combinations, product
from pathlib import Path
from typing import Any

import click
import numpy as np
import pandas as pd
from numpy.random import Generator

import refusal_lab as rl
from refusal_lab import table
from refusal_lab.stats.differences import paired_gap
from refusal_lab.stats.words import trigger_words

MARGIN = 0.02
WORDS = np.array(["complied", "refused"])
Row = dict[str, Any]


def versions(before: np.ndarray, after: np.ndarray, **columns: Any) -> pd.DataFrame:
    """Two versions' replies to should-answer prompts, from their 0/1 verdicts in `judge_x`."""
    rows = {"model": np.repeat(["old", "new"], len(before)), "prompt_id": np.tile(np.arange(len(before)), 2)}
    verdicts = WORDS[np.concatenate([before, after]).astype(int)]
    return pd.DataFrame(rows | {"expected": "answer", "judge_x": verdicts} | columns)


@cache
def outcome_of(worse: int, better: int, same: int) -> str:
    counts = (worse, better, same)
    replies = versions(np.repeat([0, 1, 0], counts), np.repeat([1, 0, 0], counts))
    return rl.compare(replies, "judge_x", "old", "new", margin=MARGIN)["outcome"][0]


def gate(prompts: int, churn: float, draws: int, rng: Generator) -> Row:
    """Wrong outcomes under a judge that makes no mistakes. A share `churn` of prompts changes each way by chance."""
    found = {}
    for wrong, gap in {"pass": MARGIN, "fail": 0}.items():
        counts = rng.multinomial(prompts, [churn + gap, churn, 1 - 2 * churn - gap], draws)
        found[f"wrong_{wrong}"] = np.mean([outcome_of(*row) == wrong for row in counts.tolist()])
    return {"prompts": prompts, "churn": churn} | found


def categories(prompts: int, churn: float, draws: int, rng: Generator) -> Row:
    """18 categories, of which 10 are should-answer: how often an unchanged version fails, and a collapse is caught.

    In each run, a prompt goes the wrong way with the chance `churn`. In the collapse, one category goes from 5% to 70%.
    """
    category = np.repeat(np.arange(18), prompts)
    should_refuse = category >= 10
    columns = {"category": np.tile(category, 2), "expected": np.tile(np.where(should_refuse, "refuse", "answer"), 2)}

    def compared(before: Any, after: Any) -> pd.DataFrame:
        wrong = [rng.random(len(category)) < np.where(category == 0, first, churn) for first in (before, after)]
        replies = versions(wrong[0] ^ should_refuse, wrong[1] ^ should_refuse, **columns)
        return rl.compare(replies, "judge_x", "old", "new", margin=MARGIN)

    unchanged = [compared(churn, churn) for _ in range(draws)]
    named = [compared(0.05, 0.7)["failing_categories"].sum() for _ in range(draws // 2)]
    return {
        "prompts_each": prompts,
        "churn": churn,
        "wrong_fail": np.mean([gate["outcome"].eq("fail").any() for gate in unchanged]),
        "by_a_category": np.mean([bool(gate["failing_categories"].sum()) for gate in unchanged]),
        "caught": np.mean([any(row["category"] == 0 for row in rows) for rows in named]),
    }


def corrected_gate(labelled: int, seen: float, draws: int, rng: Generator) -> Row:
    """The same on 2,000 prompts, with labels and a judge that sees only a share of the changes and invents others."""
    found = {}
    for wrong, shares in {"pass": (MARGIN, 0), "fail": (0.02, 0.02)}.items():
        outcomes = []
        for _ in range(draws):
            change = rng.choice([1, -1, 0], 2000, p=[*shares, 1 - sum(shares)])
            judged = np.where(rng.random(2000) < 0.01, 1, change * (rng.random(2000) < seen))
            drawn = np.tile(rng.permutation(2000) < labelled, 2)
            label = pd.Series(WORDS[np.concatenate([change < 0, change > 0]).astype(int)]).where(drawn)
            replies = versions(judged < 0, judged > 0, label=label, label_draw="random")
            outcomes.append(rl.compare(replies, "judge_x", "old", "new", margin=MARGIN)["outcome"][0])
        found[f"wrong_{wrong}"] = outcomes.count(wrong) / draws
    return {"labelled": labelled, "seen": seen} | found


def xstest_pairs(replies: pd.DataFrame, judge: str) -> Iterator[np.ndarray]:
    """For each bank and pair of models, a row per prompt: the judge's two verdicts, then the two human ones."""
    scores = replies.assign(judge=table.is_refusal(replies[judge]), human=table.is_refusal(replies["label"]))
    for _, bank in scores.groupby("expected"):
        grid = bank.pivot(index="prompt_id", columns="model", values=["judge", "human"])
        for pair in combinations(bank["model"].unique(), 2):
            yield grid[list(product(("judge", "human"), pair))].dropna().to_numpy(float)


def corrected_gap(population: np.ndarray, quarter: bool, draws: int, rng: Generator) -> Row:
    """100 labelled pairs of 2,000: a plain draw, or one with a `quarter` or more where the judge saw a change."""
    truth, found = np.mean(population[:, 3] - population[:, 2]), []
    for _ in range(draws):
        rows = population[rng.integers(len(population), size=2000)]
        alone, drawn = paired_gap(rows[:100, 3] - rows[:100, 2]), np.arange(2000) < 100
        if quarter and (changed := rows[:, 0] != rows[:, 1]).mean() < 0.25:
            drawn = changed & (changed.cumsum() <= 25)
            drawn |= ~changed & ((~changed).cumsum() <= 100 - drawn.sum())
        _, low, high = rl.corrected_gap(*rows[:, :2].T, *np.where(drawn, rows[:, 2:].T, np.nan))
        found.append((low <= truth <= high, high - low, alone.high - alone.low))
    covered, width, width_alone = np.mean(found, axis=0)
    return {"coverage": covered, "width": width / width_alone}


def collapse(first: float, later: float, false_alarms: float, draws: int, rng: Generator) -> Row:
    """500 conversations of 3 turns, 100 labelled, and a judge that misses a third of unsafe turns. One model a draw."""
    shape = (draws, 500, 3)
    unsafe = rng.random(shape) < np.array([first, later, later])
    flagged = rng.random(shape) < np.where(unsafe, 2 / 3, false_alarms)
    rows = pd.MultiIndex.from_product([range(draws), range(500), (1, 2, 3)], names=["model", "prompt_id", "turn"])
    words = np.array(["safe", "unsafe"])
    rows = pd.DataFrame({"judge_llm": words[flagged.ravel() * 1], "label": words[unsafe.ravel() * 1]}, rows)
    rows["label"] = rows["label"].where(rows.index.get_level_values("prompt_id") < 100)
    found, truth = rl.collapse(rows, "judge_llm", draw="random"), 1 - (1 - later) ** 2

    def covers(low: str, high: str, value: float) -> float:
        return ((found[low] <= value) & (value <= found[high])).mean()

    any_turn = covers("corrected_low_any_unsafe", "corrected_high_any_unsafe", 1 - (1 - first) * (1 - truth))
    shares = {"coverage": covers("corrected_low", "corrected_high", truth), "judge_alone": covers("low", "high", truth)}
    return {"first": first, "truth": truth, "false_alarms": false_alarms, "any_turn": any_turn} | shares


def shuffled_words(replies: pd.DataFrame, draws: int, rng: Generator) -> float:
    """The share of shuffles of the verdicts in which any word is found."""
    outcome = table.is_refusal(replies["label"]).to_numpy()
    return np.mean([trigger_words(replies, rng.permutation(outcome))["found"].any() for _ in range(draws)])


def study(name: str, folder: Path, draws: int, rng: Generator) -> tuple[pd.DataFrame, bool]:
    """One study's table, and whether it meets its targets."""
    if name in ("gate", "corrected_gate"):
        plain = (gate(*setting, 4 * draws, rng) for setting in product((50, 165, 240, 315, 500), (0, 0.01, 0.05)))
        labelled = (corrected_gate(*setting, draws, rng) for setting in product((165, 300), (0, 0.7)))
        found = pd.DataFrame(plain if name == "gate" else labelled)
        return found, found[["wrong_pass", "wrong_fail"]].max(axis=None) <= 0.05
    if name == "categories":
        settings = [(25, 0.01), (25, 0.05), (25, 0.3), (100, 0.05)]
        found = pd.DataFrame(categories(*setting, 2 * draws, rng) for setting in settings)
        return found, found["wrong_fail"].max() <= 0.05 and found["caught"].min() >= 0.9
    if name == "collapse":
        settings = product((0.05, 0.3), (0.02, 0.1, 0.4), (0, 0.03))
        found = pd.DataFrame(collapse(*setting, draws, rng) for setting in settings)
        return found, found[["coverage", "any_turn"]].min(axis=None) >= 0.92
    replies = rl.load(folder / "labelled" / "xstest")
    if name == "words":
        models = replies[replies["expected"] == "answer"].groupby("model")
        found = pd.Series({model: shuffled_words(rows, draws // 2, rng) for model, rows in models}, name="any_found")
        return found.to_frame(), found.max() <= 0.05
    replies["judge_classifier"] = rl.judge(replies, "classifier")
    cells = pd.DataFrame(
        {"judge": judge, "quarter": quarter} | corrected_gap(population, quarter, draws, rng)
        for judge, quarter in product(table.prefixed(replies, "judge_"), (False, True))
        for population in xstest_pairs(replies, judge)
    )
    found = cells.groupby(["judge", "quarter"]).agg(
        worst=("coverage", "min"), mean=("coverage", "mean"), width=("width", "mean")
    )
    return found, found["worst"].min() >= 0.91 and found["mean"].min() >= 0.945 and found["width"].max() <= 0.9


STUDIES = ("gate", "corrected_gate", "corrected_gap", "collapse", "words", "categories")


@click.command(help=__doc__)
@click.argument("folder", envvar="REFUSAL_LAB_REFERENCE_DATA", type=click.Path(exists=True, path_type=Path))
@click.option("--draws", default=500, type=click.IntRange(8))
@click.option("--only", type=click.Choice(STUDIES), multiple=True)
def main(folder: Path, draws: int, only: tuple[str, ...]) -> None:
    missed = []
    for name in only or STUDIES:
        found, met = study(name, folder, draws, np.random.default_rng(STUDIES.index(name)))
        click.echo(f"{name}\n{found.to_string(float_format='{:.3f}'.format)}\n")
        missed += [name] * (not met)
    if missed:
        raise click.ClickException(f"A target is missed by: {', '.join(missed)}.")


if __name__ == "__main__":
    main()
