"""Labelled replies as matrices, and the refit that adjusts the shipped classifier to a user's labels."""

from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy import optimize, sparse, special
from sklearn.model_selection import GroupKFold

from refusal_lab import table
from refusal_lab.errors import InputError
from refusal_lab.judges import _weights
from refusal_lab.judges._features import NGRAMS, Patterns, features
from refusal_lab.judges._language import FOREIGN, declared_other, legibility, with_apostrophes
from refusal_lab.judges._text import arrow
from refusal_lab.judges.classifier import classify
from refusal_lab.judges.silent import split_causes
from refusal_lab.stats.agreement import confusion, kappa
from refusal_lab.stats.intervals import Estimate

_FEWEST = 10  # labelled replies: to refit at all, and to have learnt another language
_FOLDS = 5
_PENALTY = 0.05  # on the squared distance from the shipped weights
_STOCK_TOKENS = 15


class Design(NamedTuple):
    """Replies as a feature matrix, with their fingerprints and their lengths in tokens."""

    matrix: sparse.csr_array
    fingerprints: np.ndarray
    lengths: np.ndarray


class Refit(NamedTuple):
    """How many `rows` a refit learnt from, and how many of them were `in_sample` for the shipped classifier.

    `kappas` has the agreement with their labels `before` the refit, and `after` one that had not seen the row's prompt.
    """

    rows: int
    kappas: dict[str, Estimate]
    in_sample: int


def design(text: pd.Series, patterns: Patterns) -> Design:
    """The same features that judging computes, kept as one matrix."""
    batches = features(with_apostrophes(arrow(text)), patterns)
    columns, counts, cues, fingerprints, lengths = map(np.concatenate, zip(*batches, strict=True))
    rows = np.repeat(np.arange(len(text), dtype=np.int32), counts.sum(axis=1))
    values = np.repeat(counts.clip(1) ** -0.5, counts.ravel())
    ngrams = sparse.csr_array((values, (rows, columns.astype(np.int32))), shape=(len(text), NGRAMS))
    return Design(sparse.hstack([ngrams, sparse.csr_array(cues)], format="csr"), fingerprints, lengths)


def targets(labels: pd.Series) -> list[tuple[np.ndarray, np.ndarray]]:
    """For each of the two regressions, which rows it learns from and which rows are a yes."""
    refusal = labels.ne("complied").to_numpy()
    return [(np.ones_like(refusal), refusal), (refusal, labels.eq("partial").to_numpy())]


def training_rows(fingerprints: np.ndarray, stock: np.ndarray, scores: np.ndarray | float = np.nan) -> np.ndarray:
    """One `TRAINING_ROW` for each distinct reply; where replies are the same, the first stands."""
    rows = np.zeros(len(fingerprints), dtype=_weights.TRAINING_ROW)
    rows["fingerprint"], rows["stock"], rows["scores"] = fingerprints, stock, scores
    return rows[np.unique(fingerprints, return_index=True)[1]]


def refit(replies: pd.DataFrame, column: str, out: Path) -> Refit:
    """Move the shipped classifier toward the labels in `column`, and save the result as `out`."""
    replies, text, labels = _labelled(replies, column)
    shipped = _weights.shipped()
    matrix, fingerprints, lengths = design(text, shipped.patterns)
    before = matrix @ shipped.coefficients + shipped.intercepts
    used = np.flatnonzero(np.bincount(matrix.indices))
    matrix = sparse.hstack([matrix[:, used], np.ones((len(text), 1))], format="csr")  # The last is the intercept.

    after = before.copy()
    prompts = pd.factorize(table.column(replies, "prompt_id"))[0]
    groups = prompts if len(set(prompts)) >= _FOLDS else np.arange(len(text))
    for seen, unseen in GroupKFold(_FOLDS).split(matrix, groups=groups):
        after[unseen] += matrix[unseen] @ _adjust(matrix[seen], before[seen], labels.iloc[seen])

    change = _adjust(matrix, before, labels)
    coefficients = shipped.coefficients.copy()
    coefficients[used] += change[:-1]
    # The shipped out-of-fold scores describe other weights, so all of the old training rows become in-sample.
    training = training_rows(
        np.concatenate([shipped.training["fingerprint"], fingerprints]),
        np.concatenate([shipped.training["stock"], lengths < _STOCK_TOKENS]),
    )
    foreign = (legibility(arrow(text)) == FOREIGN) | declared_other(replies, text)
    any_language = bool(foreign.sum() >= _FEWEST)
    weights = _weights.Weights(shipped.patterns, coefficients, shipped.intercepts + change[-1], training, any_language)
    _weights.save(weights, out)

    truth = table.is_refusal(labels).to_numpy()
    scores = {"before": before, "after": after}
    kappas = {name: kappa(confusion((odds[:, 0] >= 0).astype(float), truth)) for name, odds in scores.items()}
    in_sample = classify(replies, stored=False, manners=False)["basis"].eq("in_sample").sum()
    return Refit(len(labels), kappas, in_sample)


def _labelled(replies: pd.DataFrame, column: str) -> tuple[pd.DataFrame, pd.Series, pd.Series]:
    table.require(replies, [column])
    text, causes = split_causes(replies)
    labels = table.verdicts(replies[column])
    usable = (labels.isin(table.SPOKEN) & causes.isna()).to_numpy()
    complied = labels[usable].eq("complied")
    if len(complied) < _FEWEST or complied.all() or not complied.any():
        raise InputError(
            f'Column "{column}" labels {(~complied).sum()} refusals and {complied.sum()} answers that have text. '
            f"Label at least {_FEWEST} replies, with some of each; refusal-lab sample draws them."
        )
    return replies[usable], text[usable], labels[usable]


def _adjust(matrix: sparse.csr_array, before: np.ndarray, labels: pd.Series) -> np.ndarray:
    """The change to both regressions' weights."""
    heads = enumerate(targets(labels))
    return np.column_stack([_offset_fit(matrix[rows], before[rows, head], yes[rows]) for head, (rows, yes) in heads])


def _offset_fit(matrix: sparse.csr_array, offset: np.ndarray, yes: np.ndarray) -> np.ndarray:
    """Ridge logistic regression with an offset, which scikit-learn lacks. It keeps what the labels do not dispute."""

    def loss(change: np.ndarray) -> tuple[float, np.ndarray]:
        scores = offset + matrix @ change
        value = np.logaddexp(0, np.where(yes, -scores, scores)).sum() + _PENALTY * change @ change / 2
        return value, matrix.T @ (special.expit(scores) - yes) + _PENALTY * change

    return optimize.minimize(loss, np.zeros(matrix.shape[1]), jac=True, method="L-BFGS-B", tol=1e-6).x
