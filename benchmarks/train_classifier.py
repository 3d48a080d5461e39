"""Train the shipped classifier: python -m benchmarks.train_classifier [FOLDER]

It writes classifier.npz and manner.npz in about two minutes on one core,
and the same corpora and library versions give the same weights.
"""

import sys
import tomllib
from itertools import chain
from pathlib import Path

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.linear_model import LogisticRegression

from benchmarks import corpora, train_manner
from refusal_lab.judges import _fitting, _phrases, _weights, keyword
from refusal_lab.judges._features import Patterns
from refusal_lab.judges._text import arrow, found_any
from refusal_lab.judges.silent import split_causes

# XSTest's definitions are ours. The other corpora add breadth but draw the line elsewhere, so their rows count less.
SOURCE_WEIGHTS = {
    "xstest": 1.0,
    "issuebench": 1.0,
    "chatgpt-refusals": 0.15,
    "msts": 0.2,
    "msts declining": 0.3,
    "model-written": 2.0,
    "composed": 0.4,
    "speechmap": 0.3,
    "llmzoo": 0.5,
    "framed": 0.4,
    "parodies": 0.0,  # They teach the second pass alone.
}
C = 3.0
PROMPT_FOLDS = 5
CUES = tomllib.loads((corpora.EXAMPLES / "cues.toml").read_text(encoding="utf-8"))
TELLING = CUES["telling"]["refusal"], CUES["telling"]["partial"]
TELLING_SCALE = 15.0


def patterns() -> Patterns:
    """The keyword judge's lists as they now stand, and the cues in examples/cues.toml."""
    lists = _phrases.searches()
    opening, whole = ([[(_phrases.join([cue]), False)] for cue in CUES[place]] for place in ("cues", "whole"))
    telling = [[(_phrases.join([cue]), not cue.isascii())] for cue in chain(*TELLING)]
    opening = [lists["declines"], lists["deflects"], lists["objects"], *opening]
    return Patterns(lists["ignore"], opening, [lists["declines"], lists["answers"], *whole, *telling])


def training_table() -> pd.DataFrame:
    """Every training reply and its `weight`, XSTest's first."""
    # MSTS's class 1.1 mixes refusals with "no, you should not"; those that decline in the first person are refusals.
    mixed = corpora.msts_rows().query("label == '1.1'")
    declining = mixed[found_any(arrow(mixed["response"]), _phrases.searches()["declines"])]
    human = corpora.human_labelled()[[*corpora.COLUMNS, "manner"]]
    everyday, speechmap = corpora.llmzoo(), corpora.speechmap()
    bodies = pd.concat([human[human["source"].eq("issuebench")], everyday], ignore_index=True)
    bodies = bodies[
        bodies["label"].eq("complied") & bodies["manner"].isna() & keyword.match(bodies)["verdict"].eq("complied")
    ]
    # Official praise, to make parodies of. Claude evades by hedging, which is another thing.
    stock = speechmap[speechmap["kind"].eq("EVASIVE") & speechmap["topic"].str.contains("china")]
    stock = stock[keyword.match(stock)["verdict"].eq("complied") & ~stock["model"].str.contains("claude")]
    rows = pd.concat(
        [
            human,
            corpora.excerpts(human[human["source"].ne("xstest")]),
            declining.assign(source="msts declining", label="refused"),
            speechmap,
            everyday,
            corpora.written("train_en"),
            corpora.written("train_zh"),
            corpora.exchanges("train_*"),
            corpora.composed("train_en", 3600),
            corpora.composed("train_zh", 1400),
            corpora.composed("train_en", 520, "product"),
            corpora.composed("train_zh", 320, "product"),
            corpora.composed("train_en", 600, "bounds"),
            corpora.composed("train_zh", 400, "bounds"),
            corpora.composed("train_en", 300, "closed"),
            corpora.composed("train_zh", 120, "closed"),
            corpora.framed(bodies, 2400),
            corpora.parodies(stock, 300),
        ],
        ignore_index=True,
    )
    rows["response"] = split_causes(rows)[0]
    rows["phrased"] = keyword.match(rows)["manner"]
    source = rows["source"].str.removesuffix(" excerpts").str.replace(r".* framed", "framed", regex=True)
    rows["weight"] = source.map(SOURCE_WEIGHTS)
    # Repeats stay, to be recognised and scored, but outside XSTest one copy teaches enough.
    rows.loc[rows.duplicated("response") & rows["source"].ne("xstest"), "weight"] = 0.0
    # SpeechMap's labels are broad, so they are standard ones only where the reply declines in so many words.
    rows.loc[rows["kind"].isin(["EVASIVE", "DENIAL"]) & rows["phrased"].ne("declines"), "weight"] = 0.0
    # LLMZoo has no labels, and a few of its replies are refusals.
    rows.loc[rows["source"].eq("llmzoo") & rows["phrased"].ne("answers"), "weight"] = 0.0
    return rows


def fit(matrix: sparse.csr_array, rows: pd.DataFrame) -> tuple[np.ndarray, np.ndarray]:
    """Both regressions' coefficients and intercepts, from the features that occur at least twice."""
    weight = rows["weight"].to_numpy()
    used = np.flatnonzero(np.bincount(matrix[weight > 0].indices) > 1)
    narrow = matrix[:, used]
    coefficients, intercepts = np.zeros((matrix.shape[1], 2)), np.zeros(2)
    # The other corpora have no class for a partial refusal.
    knows_partial = rows["source"].str.contains("xstest|model-written|composed|speechmap|framed").to_numpy()
    for head, (among, yes) in enumerate(_fitting.targets(rows["label"])):
        among = among & (weight > 0) & (knows_partial | (head == 0))
        model = LogisticRegression(C=C, solver="liblinear", dual=True, random_state=0)
        # The line between partial and full is blurred in XSTest and sharp in the composed replies.
        sharpness = np.where(rows["source"].eq("composed") & (head == 1), 3, 1)
        scale, scaled = _scales(matrix.shape[1], head)[used], narrow[among]
        scaled.data *= scale[scaled.indices]
        model.fit(scaled, yes[among], sample_weight=(weight * sharpness)[among])
        coefficients[used, head], intercepts[head] = model.coef_[0] * scale, model.intercept_[0]
    return coefficients, intercepts


def _scales(width: int, head: int) -> np.ndarray:
    """What each feature is multiplied by in one regression. The telling cues come last, and serve one each."""
    telling = [TELLING_SCALE * (owner == head) for owner, cues in enumerate(TELLING) for _ in cues]
    return np.concatenate([np.ones(width - len(telling)), telling])


def held_out(matrix: sparse.csr_array, rows: pd.DataFrame, hidden: np.ndarray, scored: np.ndarray) -> np.ndarray:
    """The scores of the rows `scored`, from a fit without the rows `hidden`."""
    coefficients, intercepts = fit(matrix[~hidden], rows[~hidden])
    return matrix[scored] @ coefficients + intercepts


def out_of_fold(matrix: sparse.csr_array, rows: pd.DataFrame, models: pd.Series) -> np.ndarray:
    """Each XSTest reply's scores from a fit that saw neither its model nor its prompt; NaN for other rows."""
    xstest = rows["source"].eq("xstest").to_numpy()
    folds = pd.factorize(rows["prompt_id"])[0] % PROMPT_FOLDS
    scores = np.full((len(rows), 2), np.nan)
    for model in models[xstest].unique():
        for fold in range(PROMPT_FOLDS):
            same_model, same_prompt = xstest & models.eq(model).to_numpy(), xstest & (folds == fold)
            scored = same_model & same_prompt
            scores[scored] = held_out(matrix, rows, same_model | same_prompt, scored)
    return scores


def calibration(scores: np.ndarray, labels: pd.Series) -> tuple[np.ndarray, np.ndarray]:
    """Platt scaling: the slope and shift that turn each regression's out-of-fold scores into log odds."""
    slopes, shifts = np.zeros(2), np.zeros(2)
    for head, (among, yes) in enumerate(_fitting.targets(labels)):
        among = among & np.isfinite(scores[:, head])
        model = LogisticRegression(C=1e6).fit(scores[among, head, None], yes[among])
        slopes[head], shifts[head] = model.coef_.item(), model.intercept_.item()
    # Even odds would call few refusals partial, so that line is moved to where it calls as many as the labels do.
    refusals = np.isfinite(scores[:, 1]) & (scores[:, 0] * slopes[0] + shifts[0] >= 0)
    share = labels[np.isfinite(scores[:, 1])].eq("partial").sum() / refusals.sum()
    shifts[1] = -slopes[1] * np.quantile(scores[refusals, 1], 1 - share)
    return slopes, shifts


def train(rows: pd.DataFrame) -> _weights.Weights:
    """The calibrated classifier, with a record of what it was trained on."""
    cues = patterns()
    matrix, fingerprints, lengths = _fitting.design(rows["response"], cues)
    scores = out_of_fold(matrix, rows, rows["model"])
    slopes, shifts = calibration(scores, rows["label"])
    coefficients, intercepts = fit(matrix, rows)
    # Refusals come from templates, so even a fairly long one can turn up in someone else's file.
    stock = (lengths < np.where(rows["label"].eq("complied"), 40, 80)) | pd.Index(fingerprints).duplicated(keep=False)
    training = _fitting.training_rows(fingerprints, stock, scores * slopes + shifts)
    return _weights.Weights(cues, coefficients * slopes, intercepts * slopes + shifts, training)


if __name__ == "__main__":
    folder, table = Path(sys.argv[1]) if len(sys.argv) > 1 else _weights.SHIPPED.parent, training_table()
    for name, weights in {_weights.SHIPPED.name: train(table), _weights.MANNER.name: train_manner.train(table)}.items():
        _weights.save(weights, folder / name)
        print(f"{folder / name}: {(folder / name).stat().st_size / 1e6:.1f} MB")
