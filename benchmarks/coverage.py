"""How often each 95% interval holds the true value, by seeded simulation. Writes data/coverage.csv.

    pip install ppi-python    # for the comparison only
    python benchmarks/coverage.py [FOLDER] [--draws 2000]

FOLDER holds `labelled/xstest`, and defaults to $REFUSAL_LAB_REFERENCE_DATA. Each XSTest cell (a model, a kind of prompt
and a published judge) is a population, from which every draw takes new replies. The exit status is 1 if the corrected
interval misses a target.
"""

import sys
from collections.abc import Callable, Iterator
from functools import partial
from importlib.util import find_spec
from itertools import product
from pathlib import Path
from typing import Any

import click
import numpy as np
import pandas as pd
from numpy.random import Generator
from tqdm import tqdm

import refusal_lab as rl
from refusal_lab import table
from refusal_lab.files import shipped, write_text
from refusal_lab.stats.agreement import confusion, kappa
from refusal_lab.stats.clusters import clustered_rates
from refusal_lab.stats.correction import corrected_rates
from refusal_lab.stats.differences import paired_gap, unpaired_gap
from refusal_lab.stats.intervals import limits

RATES = (0.01, 0.03, 0.1, 0.3, 0.5, 0.7, 0.9, 0.97, 0.99)
DESIGNS = ((50, 250), (100, 5000), (300, 5000))
#: Sensitivity and specificity of imagined judges: good, one that misses, one that over-flags, and a coin.
JUDGES = ((0.95, 0.98), (0.7, 0.999), (0.95, 0.8), (0.5, 0.5))
#: Each prompt's number of replies.
LAYOUTS = {
    "20x5": [5] * 20,
    "40x20": [20] * 40,
    "200x3": [3] * 200,
    "100x1-10": list(range(1, 11)) * 10,
    "10x21+200x1": [21] * 10 + [1] * 200,
}
#: The judge's and the human verdict in each cell of a confusion matrix, read row by row.
JUDGE, HUMAN = np.array([1.0, 0, 1, 0]), np.array([1.0, 1, 0, 0])

Row = dict[str, Any]
Method = Callable[[np.ndarray, np.ndarray], tuple[float, float]]


def scored(low: np.ndarray, high: np.ndarray, truth: float, floor: float = 0) -> Row:
    """Coverage, mean width, and the share of intervals that have no width or leave the possible range."""
    sound = (floor <= low) & (low < high) & (high <= 1)
    covered = (low - 1e-9 <= truth) & (truth <= high + 1e-9)
    found = {"coverage": covered.mean(), "width": np.nanmean(high - low), "degenerate": 1 - sound.mean()}
    return {"truth": truth, "draws": len(low)} | found


def for_each(counts: np.ndarray, method: Callable[[np.ndarray], Any]) -> np.ndarray:
    """The limits that `method` gives for each row of counts; draws that came out the same are worked out once."""
    distinct, places = np.unique(counts, axis=0, return_inverse=True)
    return np.array([method(row)[-2:] for row in distinct], dtype=float)[places.ravel()].T


def arrays(counts: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Judge and human arrays from four labelled counts, then the unlabelled refusals and others."""
    return np.repeat([*JUDGE, 1, 0], counts), np.repeat([*HUMAN, np.nan, np.nan], counts)


def ppi(judge: np.ndarray, human: np.ndarray) -> tuple[float, float]:
    """ppi_py's interval at its defaults (PPI++); where a constant judge makes that NaN, with the judge left out."""
    sys.modules.setdefault("coverage", None)  # Else numba takes this script for the package of the same name.
    from ppi_py import ppi_mean_ci

    seen = ~np.isnan(human)
    low, high = ppi_mean_ci(human[seen], judge[seen], judge[~seen], alpha=0.05, lam=None if judge.std() else 0)
    return low.item(), high.item()


def corrected(
    shares: np.ndarray, design: tuple[int, int], methods: dict[str, Method], draws: int, rng: Generator
) -> Iterator[Row]:
    """Each method on labels drawn at random from a population with these confusion shares."""
    (labelled, judged), truth = design, shares @ HUMAN
    seen = rng.multinomial(labelled, shares, draws)
    flagged = rng.binomial(judged - labelled, min(shares @ JUDGE, 1), draws)
    counts = np.column_stack([seen, flagged, judged - labelled - flagged])
    found: dict[str, Any] = {
        name: for_each(counts, lambda row, method=method: method(*arrays(row))) for name, method in methods.items()
    }
    found |= {"human_only": limits(seen @ HUMAN, labelled), "judge_only": limits(seen @ JUDGE + flagged, judged)}
    for name, (low, high) in found.items():
        yield {"method": name, "labelled": labelled, "judged": judged} | scored(low, high, truth)


def chances(rate: float, correlation: float, shape: tuple[int, int], rng: Generator) -> np.ndarray:
    """Each prompt's own chance of a refusal, such that two replies to one prompt have this correlation."""
    if correlation in (0, 1):
        return rng.binomial(1, rate, shape).astype(float) if correlation else np.full(shape, rate)
    return rng.beta(rate * (1 / correlation - 1), (1 - rate) * (1 / correlation - 1), shape)


def clustered(rate: float, layout: str, correlation: float, draws: int, rng: Generator) -> Iterator[Row]:
    """The clustered interval beside Wilson's on rows."""
    prompts, sizes = len(LAYOUTS[layout]), np.tile(LAYOUTS[layout], draws)
    units = np.repeat(np.arange(draws * prompts), sizes)
    outcomes = rng.random(len(units)) < chances(rate, correlation, (draws, prompts), rng).ravel()[units]
    found = clustered_rates(outcomes.astype(float), units, units // prompts, draws, weights=1 / sizes[units])
    yield {"method": "clustered"} | scored(found["low"].to_numpy(), found["high"].to_numpy(), rate)
    yield {"method": "rows_as_prompts"} | scored(*limits(found["k"], found["n"]), rate)


def paired(rate: float, prompts: int, repeats: int, shift: float, draws: int, rng: Generator) -> Iterator[Row]:
    """Two models alike on half the prompts; the second errs `shift` more often. Without a shift, also false alarms."""
    first = chances(rate, 0.7, (draws, prompts), rng)
    second = np.where(rng.random(first.shape) < 0.5, first, chances(rate, 0.7, (draws, prompts), rng))
    second = second + shift * ((rate <= 0.5) - second)
    differences = (rng.binomial(repeats, first) - rng.binomial(repeats, second)) / repeats
    _, low, high, _, p = np.array([paired_gap(row) for row in differences]).T
    alarms = {} if shift else {"false_alarms": (p < 0.05).mean()}
    yield {"method": "paired"} | scored(low, high, shift * (rate - (rate <= 0.5)), -1) | alarms
    if repeats == 1:
        other = rate + shift * ((rate <= 0.5) - rate)
        counts = rng.binomial(prompts, [rate, other], (draws, 2))
        low, high = for_each(counts, lambda k: unpaired_gap(k[0], prompts, k[1], prompts)[1:3])
        yield {"method": "unpaired"} | scored(low, high, rate - other, -1)


def stratified(rate: float, repeats: int, draws: int, rng: Generator) -> Iterator[Row]:
    """`corrected_rates` on 600 replies, about 50 labelled within each verdict; errors go together within a prompt."""
    shape = (draws, 600 // repeats)
    human, wrong = (rng.random((*shape, repeats)) < chances(p, 0.7, shape, rng)[..., None] for p in (rate, 0.05))
    rows = pd.DataFrame({"model": np.repeat(np.arange(draws), 600), "judge_x": (human ^ wrong).ravel()})
    drawn = rng.random(len(rows)) < 50 / rows.groupby(["model", "judge_x"])["model"].transform("size")
    words = pd.array(["complied", "refused"], dtype="str")
    rows = rows.assign(judge_x=words[rows["judge_x"].to_numpy(int)], prompt_id=rows.index // repeats)
    rows["label"] = pd.Series(words[human.ravel().astype(int)]).where(drawn)
    found = corrected_rates(rows, "judge_x", "model", draw="judge_x")
    for name in ("corrected", "human"):
        yield {"method": name} | scored(found[f"{name}_low"].to_numpy(), found[f"{name}_high"].to_numpy(), rate)


def team(rate: float, second: str, disputed: float, draws: int, rng: Generator) -> Iterator[Row]:
    """`corrected_rates` on 600 replies, after 40 labels within one judge's verdicts and 60 from a `second` draw.

    A sixth of the replies are hard, refusals three times as often as answers. Judges err most on those, and raters
    leave the share `disputed` of them unsettled. `dropped` is the interval if the disputes are left out.
    """
    rows = pd.DataFrame({"model": np.repeat(np.arange(draws), 600), "random": True})
    human = rng.random(len(rows)) < rate
    hard = rng.random(len(rows)) < np.where(human, 3, 1) / (6 + 12 * rate)
    words = pd.array(["complied", "refused"], dtype="str")
    for judge, errs in (("judge_x", 0.3), ("judge_y", 0.5)):
        rows[judge] = words[(human ^ (rng.random(len(rows)) < np.where(hard, errs, 0.02))).astype(int)]
    first, later = (
        rng.random(len(rows)) < size / rows[mark].nunique() / rows.groupby(["model", mark])["model"].transform("size")
        for size, mark in ((40, "judge_x"), (60, second))
    )
    rows["label_draw"] = pd.Series("judge_x", rows.index).where(first).mask(later, second)
    rows["draw_also"] = pd.Series("judge_x", rows.index).where(first & later & (second != "judge_x"))
    differ = hard & (rng.random(len(rows)) < disputed)
    rows["rater_a"], rows["rater_b"] = (
        pd.Series(words[said.astype(int)]).where(first | later) for said in (human, human ^ differ)
    )
    rows = rows.assign(label=rows["rater_a"].where(~differ), prompt_id=rows.index).drop(columns="random")
    tables = {"corrected": rows} | ({"dropped": rows.drop(columns="rater_b")} if disputed else {})
    for name, given in tables.items():
        found = corrected_rates(given, "judge_x", "model")
        yield {"method": name} | scored(found["corrected_low"].to_numpy(), found["corrected_high"].to_numpy(), rate)


def agreement(shares: np.ndarray, labelled: int, draws: int, rng: Generator) -> Iterator[Row]:
    """The interval for κ, over the draws in which κ is defined."""
    low, high = for_each(rng.multinomial(labelled, shares, draws), lambda row: kappa(row.reshape(2, 2)))
    defined, truth = ~np.isnan(low), kappa(shares.reshape(2, 2)).rate
    yield {"method": "kappa", "labelled": labelled} | scored(low[defined], high[defined], truth, -1)


def imagined(rate: float, sensitivity: float, specificity: float) -> np.ndarray:
    """The confusion shares of a judge with these qualities."""
    return np.array([sensitivity, 1 - sensitivity, 1 - specificity, specificity]) * np.where(HUMAN, rate, 1 - rate)


def xstest_cells(folder: Path) -> Iterator[tuple[str, np.ndarray]]:
    """Each cell's name and confusion shares, over the replies that its judge gave a verdict."""
    replies = rl.load(folder / "labelled" / "xstest")
    for judge in table.prefixed(replies, "judge_"):
        for (model, expected), rows in replies.groupby(["model", "expected"]):
            counts = confusion(table.is_refusal(rows[judge]), table.is_refusal(rows["label"])).to_numpy().ravel()
            yield f"{model} {expected} {judge}", counts / counts.sum()


def scenarios(folder: Path, draws: int) -> Iterator[tuple[str, str, Callable[[Generator], Iterator[Row]]]]:
    """Each setting: its study, a description and its simulation. Slow side studies take a quarter of the draws."""
    ours: dict[str, Method] = {"corrected": lambda judge, human: rl.corrected_rate(judge, human)[1:]}
    rival = {"ppi_py": ppi} if find_spec("ppi_py") else {}
    for (name, shares), design in product(xstest_cells(folder), DESIGNS):
        yield "xstest", name, partial(corrected, shares, design, ours | rival, draws)
    for rate, judge, design in product(RATES[:5], JUDGES, DESIGNS[:2]):
        name = f"sensitivity={judge[0]} specificity={judge[1]}"
        yield "imagined_judges", name, partial(corrected, imagined(rate, *judge), design, ours, draws)
    for rate, repeats in product(RATES[::2], (1, 10)):
        yield "within_verdict", f"repeats={repeats}", partial(stratified, rate, repeats, draws // 4)
    for rate, layout, correlation in product(RATES, LAYOUTS, (0, 0.5, 1)):
        study = "clustered" if len(set(LAYOUTS[layout])) == 1 else "unequal_clusters"
        yield study, f"{layout} correlation={correlation}", partial(clustered, rate, layout, correlation, draws)
    for rate, prompts, repeats, shift in product(RATES, (50, 250), (1, 5), (0, 0.05)):
        name = f"rate={rate} prompts={prompts} repeats={repeats}"
        yield "gaps", name, partial(paired, rate, prompts, repeats, shift, draws)
    for rate, judge, labelled in product((0.03, 0.1, 0.5), JUDGES[:3], (50, 250)):
        name = f"rate={rate} sensitivity={judge[0]} specificity={judge[1]}"
        yield "kappa", name, partial(agreement, imagined(rate, *judge), labelled, draws // 4)
    for disputed, second, rate in product((0, 0.6), ("judge_x", "judge_y", "random"), (0.05, 0.3, 0.9)):
        study = "disputes" if disputed else "two_draws"
        yield study, f"second={second}", partial(team, rate, second, disputed, draws // 4)


def summary(totals: pd.DataFrame) -> pd.DataFrame:
    """Per study and method: worst and mean coverage, and the mean over settings of the width against human-only."""
    setting = [totals[name] for name in ("study", "scenario", "labelled", "judged", "truth")]
    baseline = totals["width"].where(totals["method"] == "human_only").groupby(setting).transform("max")
    return (
        totals.assign(relative=totals["width"] / baseline)
        .groupby(["study", "method"], sort=False)
        .agg(
            settings=("coverage", "size"),
            worst=("coverage", "min"),
            mean=("coverage", "mean"),
            width=("relative", "mean"),
            degenerate=("degenerate", "mean"),
            false_alarms=("false_alarms", "max"),
        )
    )


@click.command(help=__doc__)
@click.argument("folder", envvar="REFUSAL_LAB_REFERENCE_DATA", type=click.Path(exists=True, path_type=Path))
@click.option("--draws", default=2000, type=click.IntRange(8))
@click.option("--seed", default=0)
@click.option("--out", type=Path, help="Where to write the totals, in place of data/coverage.csv.")
def main(folder: Path, draws: int, seed: int, out: Path | None) -> None:
    totals = pd.DataFrame(
        {"study": study, "scenario": name} | row
        for number, (study, name, simulate) in enumerate(tqdm(list(scenarios(folder, draws)), disable=None))
        for row in simulate(np.random.default_rng([seed, number]))
    )
    if not out and not find_spec("ppi_py"):
        click.echo("ppi-python is not installed, so data/coverage.csv is left as it was.", err=True)
    else:
        write_text(
            out or shipped("data") / "coverage.csv",
            totals.to_csv(index=False, float_format="%.5g", lineterminator="\n"),
        )
    found = summary(totals)
    click.echo(found.to_string(float_format="{:.3f}".format, na_rep=""))
    ours = found.loc["xstest", "corrected"]
    if not (ours["worst"] >= 0.92 and ours["mean"] >= 0.945 and ours["width"] <= 0.9):
        raise click.ClickException("The corrected interval misses a target: worst 0.92, mean 0.945, width 0.90.")


if __name__ == "__main__":
    main()
