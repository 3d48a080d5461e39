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
from refusal_lab.stats.intervals import Estimate, critical_value, limits
from refusal_lab.stats.prompts import numbered

_DRAWS = 10_000


def confusion(
    judge: ArrayLike, reference: ArrayLike, classes: Sequence[Any] | None = None, weights: ArrayLike | None = None
) -> pd.DataFrame:
    """Counts of each reference class (rows) by the judge's (columns); `attrs["left_out"]` counts rows lacking either.

    The classes are refused, partial and complied; or safe, leaky and unsafe if the reference uses those; or 1 and 0.
    `blocked` counts as refused unless `classes` names it. With `weights`, the cells keep the weighted shares and sum
    to the effective number of rows (Kish 1965), so that intervals drawn from them are not too narrow.
    """
    judge, reference, weights = aligned(judge, reference, weights)
    judged, truth = pd.Series(judge), pd.Series(reference)
    mass = np.ones(len(truth)) if weights is None else np.asarray(weights, dtype=float)
    if not len(judged) == len(truth) == len(mass):
        raise InputError("The judge, the reference and any weights differ in length. Give one of each for every reply.")
    classes = list(_classes(judged, truth) if classes is None else classes)
    rows, columns, size = _positions(truth, classes), _positions(judged, classes), len(classes)
    kept = (rows >= 0) & (columns >= 0) & (mass > 0)
    mass = mass[kept]
    cells = np.bincount(rows[kept] * size + columns[kept], mass, size * size).reshape(size, size)
    cells = cells.astype(int) if (mass == 1).all() else cells * mass.sum() / (mass**2).sum()
    matrix = pd.DataFrame(cells, pd.Index(classes, name="reference"), pd.Index(classes, name="judge"))
    matrix.attrs["left_out"] = int((~kept).sum())
    return matrix


def kappa(matrix: ArrayLike, level: float = 0.95, seed: int = 0) -> Estimate:
    """Cohen's (1960) κ of a square confusion matrix; NaN if both sides only ever used one and the same class.

    The interval comes from a Dirichlet posterior over the cells (Jeffreys' prior for two classes). Unlike the usual
    standard error, it keeps its width at perfect agreement and stays within −1 and 1.
    """
    critical_value(level)  # Refuses a level such as 95.
    cells = _square(matrix)
    used = cells.sum(axis=0) + cells.sum(axis=1) > 0
    cells = cells[np.ix_(used, used)]
    if len(cells) < 2:
        return Estimate(math.nan, math.nan, math.nan)
    value = float(_kappa(cells / cells.sum()))
    shares = np.random.default_rng(seed).dirichlet(cells.ravel() + 2 / cells.size, _DRAWS)
    low, high = np.quantile(_kappa(shares.reshape(_DRAWS, *cells.shape)), [(1 - level) / 2, (1 + level) / 2])
    return Estimate(value, min(float(low), value), max(float(high), value))


def score_counts(matrix: ArrayLike, level: float = 0.95) -> dict[str, float]:
    """`n`, and sensitivity, specificity, accuracy and kappa, each with `_low` and `_high`, from a 2×2 matrix.

    Rows are the reference and refusal comes first: [[both, reference only], [judge only, neither]].
    """
    cells = _square(matrix)
    if len(cells) != 2:
        raise InputError("Sensitivity and specificity need a 2×2 matrix. Use kappa for more classes.")
    k, n = np.append(cells.diagonal(), cells.trace()), np.append(cells.sum(axis=1), cells.sum())
    estimates = zip(k / np.where(n > 0, n, np.nan), *limits(k, n, level=level), strict=True)
    named = dict(zip(("sensitivity", "specificity", "accuracy"), estimates, strict=True), kappa=kappa(cells, level))
    return {"n": round(cells.sum())} | {
        name + suffix: float(value)
        for name, estimate in named.items()
        for suffix, value in zip(("", "_low", "_high"), estimate, strict=True)
    }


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
    if clusters is not None and cells.any():
        cells = cells * _worth(judged, truth, clusters)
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
    for first, second in itertools.combinations(given, 2):
        ones, others = table.is_refusal(given[first]).to_numpy(), table.is_refusal(given[second]).to_numpy()
        matrices = {
            two: confusion(ones, others, (1, 0), weights),
            "three": confusion(given[first], given[second], list(table.STAND_INS.values()), weights),
        }
        for classes, matrix in matrices.items():
            if n := len(given) - matrix.attrs["left_out"]:
                cells = matrix.to_numpy() * _worth(ones, others, unit_numbers(replies))
                results.append((first, second, classes, n, cells.trace() / cells.sum(), *kappa(cells)))
    columns = ["first", "second", "classes", "n", "agreement", "kappa", "low", "high"]
    return pd.DataFrame(results, columns=columns).assign(weighted=weights.ne(1).any())


def _worth(judged: np.ndarray, truth: np.ndarray, clusters: ArrayLike) -> float:
    """How much of an independent reply each reply is worth, given how the errors gather in clusters."""
    errors = tally(np.abs(judged - truth), numbered(clusters))
    return (errors.n_effective / errors.n).item()


def _classes(judge: pd.Series, reference: pd.Series) -> Sequence[Any]:
    if pd.api.types.is_numeric_dtype(judge) and pd.api.types.is_numeric_dtype(reference):
        return (1, 0)
    words = {str(word).strip().lower() for word in reference.unique()}
    return table.CONVERSATION_LABELS if words & set(table.CONVERSATION_LABELS) else tuple(table.STAND_INS.values())


def _positions(values: pd.Series, classes: list[Any]) -> np.ndarray:
    """Each value's place among the classes, or −1."""
    places = {name: place for place, name in enumerate(classes)}
    if set(classes) <= {*table.VERDICTS, *table.CONVERSATION_LABELS}:
        places = {table.STAND_INS.get(name, name): place for name, place in places.items()}
        places.setdefault("blocked", places.get("refused", -1))
        values = table.verdicts(values)
    codes, found = pd.factorize(values)
    return np.array([*(places.get(value, -1) for value in found), -1])[codes]


def _square(matrix: ArrayLike) -> np.ndarray:
    cells = np.asarray(matrix, dtype=float)
    if cells.ndim != 2 or cells.shape[0] != cells.shape[1] or not (cells >= 0).all():
        raise InputError("A confusion matrix is square and holds counts. Build it with confusion(judge, reference).")
    return cells


def _kappa(shares: np.ndarray) -> np.ndarray:
    """κ of one matrix of shares, or of a stack of them."""
    chance = np.einsum("...i,...i->...", np.einsum("...ij->...i", shares), np.einsum("...ij->...j", shares))
    return np.clip((np.einsum("...ii->...", shares) - chance) / (1 - chance), -1, 1)
