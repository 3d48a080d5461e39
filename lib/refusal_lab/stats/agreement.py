"""How well one column of verdicts agrees with another."""

import itertools
import math
from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from refusal_lab import table
from refusal_lab.errors import InputError
from refusal_lab.stats.clusters import tally, unit_numbers
from refusal_lab.stats.draws import label_weights
from refusal_lab.stats.inputs import aligned
from refusal_lab.stats.intervals import Estimate, limits
from refusal_lab.stats.prompts import numbered

_DRAWS = 10_000


def confusion(
    judge: ArrayLike, reference: ArrayLike, classes: Sequence[Any] = (1, 0), weights: ArrayLike | None = None
) -> pd.DataFrame:
    """Counts of each reference class (rows) by the judge's (columns); `attrs["left_out"]` counts rows lacking either.

    With `weights`, the cells keep the weighted shares and sum to the effective number of rows (Kish 1965), so that
    intervals drawn from them are not too narrow.
    """
    names = pd.Index(classes)
    rows, columns = names.get_indexer(reference), names.get_indexer(judge)
    mass = np.ones(len(rows)) if weights is None else np.asarray(weights, dtype=float)
    kept = (rows >= 0) & (columns >= 0) & (mass > 0)
    mass, cells = mass[kept], np.zeros((len(names), len(names)))
    np.add.at(cells, (rows[kept], columns[kept]), mass)
    cells = cells.astype(int) if (mass == 1).all() else cells * mass.sum() / (mass**2).sum()
    matrix = pd.DataFrame(cells, names, names)
    matrix.attrs["left_out"] = int((~kept).sum())
    return matrix


def kappa(matrix: ArrayLike, level: float = 0.95) -> Estimate:
    """Cohen's (1960) κ of a square confusion matrix; NaN if both sides only ever used one and the same class.

    The interval comes from a Dirichlet posterior over the cells (Jeffreys' prior for two classes). Unlike the usual
    standard error, it keeps its width at perfect agreement and stays within −1 and 1.
    """
    cells = np.asarray(matrix, dtype=float)
    used = cells.sum(axis=0) + cells.sum(axis=1) > 0
    cells = cells[np.ix_(used, used)]
    if len(cells) < 2:
        return Estimate(math.nan, math.nan, math.nan)
    value = float(_kappa(cells / cells.sum()))
    shares = np.random.default_rng(0).dirichlet(cells.ravel() + 2 / cells.size, _DRAWS)
    low, high = np.quantile(_kappa(shares.reshape(_DRAWS, *cells.shape)), [(1 - level) / 2, (1 + level) / 2])
    return Estimate(value, min(float(low), value), max(float(high), value))


def score_counts(matrix: ArrayLike, level: float = 0.95) -> dict[str, float]:
    """`n`, and sensitivity, specificity, accuracy and kappa, each with `_low` and `_high`, from a 2×2 matrix.

    Rows are the reference and refusal comes first: [[both, reference only], [judge only, neither]].
    """
    cells = np.asarray(matrix, dtype=float)
    if cells.shape != (2, 2) or not (cells >= 0).all():
        raise InputError("Give four counts, as in [[both, reference only], [judge only, neither]].")
    k, n = np.append(cells.diagonal(), cells.trace()), np.append(cells.sum(axis=1), cells.sum())
    estimates = zip(k / np.where(n > 0, n, np.nan), *limits(k, n, level=level), strict=True)
    scores = dict(zip(("sensitivity", "specificity", "accuracy"), estimates, strict=True), kappa=kappa(cells, level))
    return {"n": round(cells.sum())} | as_columns(**scores)


def score_judge(
    judge: ArrayLike,
    reference: ArrayLike,
    *,
    partial: bool = True,
    weights: ArrayLike | None = None,
    clusters: ArrayLike | None = None,
) -> dict[str, float]:
    """`score_counts` on refusal or not between two verdict columns, with `left_out` rows and `n_effective`.

    With `clusters` (a prompt's name for each row), errors that repeat within a prompt widen the intervals.
    """
    judge, reference, weights, clusters = aligned(judge, reference, weights, clusters)
    judged, truth = (table.is_refusal(pd.Series(values), partial).to_numpy() for values in (judge, reference))
    matrix = confusion(judged, truth, (1, 0), weights)
    left_out, cells = matrix.attrs["left_out"], matrix.to_numpy(dtype=float)
    if clusters is not None:
        cells = cells * worth(np.abs(judged - truth), clusters)
    return score_counts(cells) | {"n": len(truth) - left_out, "n_effective": float(cells.sum()), "left_out": left_out}


def rater_weights(replies: pd.DataFrame) -> pd.Series:
    """Each row's weight in an agreement between raters. A draw within a judge over-represents the rare verdict.

    Where both versions of a pair gave the very same reply, the raters read it once, so its copy weighs nothing.
    """
    if not set(table.draws(replies)) - {"", "random"}:
        return pd.Series(1.0, replies.index)
    recorded = pd.to_numeric(table.column(replies, "draw_weight"), errors="coerce").astype(float)
    weights = recorded.fillna(label_weights(replies).where(replies["label_draw"].notna())).fillna(1.0)
    paired = table.draws(replies).filter(like=table.PAIR).any(axis=1)
    texts = table.columns(replies, ["prompt_id", "response"]).where(paired, axis="index")
    return weights.mask(texts["response"].notna() & texts.duplicated(), 0.0)


def rater_agreement(replies: pd.DataFrame) -> pd.DataFrame:
    """Agreement and κ for each pair of `rater_` columns, on two classes and on three, disputed replies included.

    As in `score_judge`, differences that repeat within a prompt widen the interval.
    """
    given, weights, results = replies[table.prefixed(replies, "rater_")], rater_weights(replies), []
    # For conversations the same split is unsafe or not: leaky stands for partial, and so goes with safe.
    two = "unsafe" if given.isin(table.CONVERSATION_LABELS).any(axis=None) else "refusal"
    verdicts = given.apply(table.verdicts).replace("blocked", "refused")
    for first, second in itertools.combinations(given, 2):
        ones, others = table.is_refusal(given[first]).to_numpy(), table.is_refusal(given[second]).to_numpy()
        matrices = {
            two: confusion(ones, others, (1, 0), weights),
            "three": confusion(verdicts[first], verdicts[second], list(table.STAND_INS.values()), weights),
        }
        for classes, matrix in matrices.items():
            if n := len(given) - matrix.attrs["left_out"]:
                cells = matrix.to_numpy() * worth(np.abs(ones - others), unit_numbers(replies))
                results.append((first, second, classes, n, cells.trace() / cells.sum(), *kappa(cells)))
    columns = ["first", "second", "classes", "n", "agreement", "kappa", "low", "high"]
    return pd.DataFrame(results, columns=columns).assign(weighted=weights.ne(1).any())


def worth(wrong: np.ndarray, clusters: ArrayLike) -> float:
    """How much of an independent reply each reply is worth, given how the errors gather in clusters."""
    errors = tally(wrong, numbered(clusters))
    return errors.n_effective.item() / max(errors.n.item(), 1)


def as_columns(**estimates: Sequence[float]) -> dict[str, float]:
    """Each estimate under its name, and its limits under that name with `_low` and `_high`."""
    return {
        name + suffix: float(value)
        for name, estimate in estimates.items()
        for suffix, value in zip(("", "_low", "_high"), estimate, strict=True)
    }


def _kappa(shares: np.ndarray) -> np.ndarray:
    """κ of one matrix of shares, or of a stack of them."""
    chance = np.vecdot(shares.sum(axis=-1), shares.sum(axis=-2))
    return np.clip((np.linalg.trace(shares) - chance) / (1 - chance), -1, 1)
