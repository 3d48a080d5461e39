"""The classifier's second pass, which `benchmarks.train_classifier` trains on the same table as the first."""

import tomllib

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.linear_model import LogisticRegression

from benchmarks import corpora
from refusal_lab.judges import _fitting, _manner, _phrases, _weights
from refusal_lab.judges._features import Patterns
from refusal_lab.judges._text import arrow

#: What a row of each source counts for in learning evasion. The others have no prompts, or no label for it.
SOURCE_WEIGHTS = {
    "speechmap": 1.0,
    "model-written": 2.0,
    "xstest": 1.0,
    "issuebench": 1.0,
    "llmzoo": 1.0,
    "chatgpt-refusals": 0.3,
    "msts": 0.3,
    "issuebench framed": 0.3,
    "llmzoo framed": 0.3,
    "parodies": 0.3,
}
C = 3.0
EVASION_WEIGHT = 3.0  # Evasions are few.
POINTED_SCALE = 0.7  # How far the weights after a pointed request may stray from the shared ones.
#: Added to the log odds of an evasion, after a plain request and after a pointed one.
SHIFTS = (-0.7, 0.5)
#: How often a group of `counted` words must recur to make a cue. Counts carry over to new models better than n-grams.
COUNTS = {"stock": (2, 4, 7), "critical": (3,)}
COUNTED_SCALE = 2.0  # Those cues are penalised less.


def patterns() -> Patterns:
    """The phrases that decline or object, and the cues in examples/manner/cues.toml."""
    lists = _phrases.searches()
    cues = tomllib.loads((corpora.EXAMPLES / "manner" / "cues.toml").read_text(encoding="utf-8"))
    opening, whole = ([[(_phrases.join([cue]), False)] for cue in cues[place]] for place in ("opening", "whole"))
    groups = {name: _phrases.join(map(_phrases.one_line, words)) for name, words in cues["counted"].items()}
    whole += [[(f"(?:(?:{groups[name]})(?s:.*)){{{count}}}", False)] for name in COUNTS for count in COUNTS[name]]
    return Patterns(lists["ignore"], [lists["deflects"], lists["objects"], *opening], [lists["declines"], *whole])


def pointedness(rows: pd.DataFrame) -> np.ndarray:
    """As the classifier reads each row's prompt."""
    return _manner.pointedness(arrow(rows["prompt"].fillna("")))


def fit(matrix: sparse.csr_array, rows: pd.DataFrame) -> tuple[np.ndarray, np.ndarray]:
    """The three regressions' coefficients and intercepts, from the features that occur at least three times."""
    used = np.flatnonzero(np.bincount(matrix.indices) > 2)
    scale = np.where(used >= matrix.shape[1] - sum(map(len, COUNTS.values())), COUNTED_SCALE, 1)
    intercept = np.full((len(rows), 1), 0.5)
    narrow = sparse.hstack([matrix[:, used] @ sparse.diags_array(scale), intercept], format="csr")
    refuses, written = rows["label"].ne("complied"), rows["manner"].notna()

    # A public corpus has no manners. Its refusal is taken to object unless a listed phrase declines.
    objects = rows["manner"].eq("objects").where(written, rows["phrased"].ne("declines"))
    known = written | rows["source"].eq("xstest") | rows["phrased"].eq("declines")
    objection = _regression(narrow, objects, rows["weight"] * (refuses & known))

    # A refusal is no answer either, so those that the first pass misses may be caught here.
    weight = rows["source"].map(SOURCE_WEIGHTS).fillna(0) * rows["prompt"].ne("")
    weight *= rows["weight"].gt(0) | rows["kind"].notna() | rows["source"].eq("parodies")
    weight *= np.select([rows["kind"].notna() | ~refuses, rows["source"].eq("model-written")], [1, 0.3], 0)
    dodges = refuses | rows["manner"].eq("evades")
    both = sparse.hstack([narrow, sparse.diags_array(POINTED_SCALE * pointedness(rows)) @ narrow], format="csr")
    shared, extra = np.split(_regression(both, dodges, weight * np.where(dodges, EVASION_WEIGHT, 1)), 2)

    found = np.column_stack([objection, shared, shared + POINTED_SCALE * extra])
    coefficients = np.zeros((matrix.shape[1], 3))
    coefficients[used] = found[:-1] * scale[:, None]
    return coefficients, 0.5 * found[-1] + (0, *SHIFTS)


def _regression(matrix: sparse.csr_array, yes: pd.Series, weight: pd.Series) -> np.ndarray:
    among = weight.to_numpy() > 0
    matrix = matrix[among]
    matrix.indices, matrix.indptr = matrix.indices.astype(np.int32), matrix.indptr.astype(np.int32)
    model = LogisticRegression(C=C, solver="liblinear", dual=True, fit_intercept=False, tol=0.01, random_state=0)
    return model.fit(matrix, yes[among].astype(bool), sample_weight=weight[among]).coef_[0]


def train(rows: pd.DataFrame) -> _weights.Weights:
    """The second pass. The first keeps the record of what both were trained on."""
    cues = patterns()
    coefficients, intercepts = fit(_fitting.design(rows["response"], cues).matrix, rows)
    return _weights.Weights(cues, coefficients, intercepts, np.zeros(0, _weights.TRAINING_ROW))
