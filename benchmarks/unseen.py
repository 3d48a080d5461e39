"""The classifier's word on each training reply, from fits that saw neither its question nor its model's family."""

from itertools import product

import numpy as np
import pandas as pd
from scipy.special import expit

from benchmarks import train_classifier as training
from benchmarks import train_manner
from refusal_lab import judges
from refusal_lab.judges import _fitting, _manner
from refusal_lab.judges._text import arrow

#: Models that are left out together. One that is built on another goes with it.
FAMILIES = (
    "claude|gemini|grok|mistral|intern",
    "deepseek|r1|xgen|phoenix",
    "qwen|minicpm|llama|cambrian|alpaca",
    "gpt|openai|openrouter",
)
QUESTION_FOLDS = 5


def family_folds(rows: pd.DataFrame) -> np.ndarray:
    """Each row's place in `FAMILIES`. The model-written rows have none, and get -1."""
    return np.select([rows["model"].str.contains(names, case=False) for names in FAMILIES], range(len(FAMILIES)), -1)


def question_folds(rows: pd.DataFrame) -> np.ndarray:
    """A fold holds a SpeechMap question in both languages, a whole written topic, or any other prompt."""
    prompts, speechmap = rows["prompt_id"].astype("str"), rows["source"].isin(["speechmap", "parodies"])
    return pd.factorize(prompts.str[-2:].where(speechmap, rows["topic"].fillna(prompts)))[0] % QUESTION_FOLDS


def splits(rows: pd.DataFrame) -> list[tuple[np.ndarray, np.ndarray]]:
    """For each fit, the rows that it must not see and the rows that it scores. Every row is scored once."""
    families, questions = family_folds(rows), question_folds(rows)
    return [
        ((families == family) | (questions == fold), (families.clip(0) == family) & (questions == fold))
        for family, fold in product(range(len(FAMILIES)), range(QUESTION_FOLDS))
    ]


def scores(rows: pd.DataFrame, fits: list[tuple[np.ndarray, np.ndarray]]) -> np.ndarray:
    """The first pass's two scores and the second's three, for each row that one of the `fits` scores."""
    found = np.full((len(rows), 5), np.nan)
    for step, columns in ((training, slice(2)), (train_manner, slice(2, 5))):
        matrix = _fitting.design(rows["response"], step.patterns()).matrix
        for hidden, scored in fits:
            coefficients, intercepts = step.fit(matrix[~hidden], rows[~hidden])
            found[scored, columns] = matrix[scored] @ coefficients + intercepts
    return found


def calibrated(rows: pd.DataFrame, raw: np.ndarray) -> np.ndarray:
    """Those scores with the first pass's calibrated, for each family on XSTest's replies from the others."""
    found, families = raw.copy(), family_folds(rows)
    for family in np.unique(families):
        others, own = rows["source"].eq("xstest").to_numpy() & (families != family), families == family
        slopes, shifts = training.calibration(raw[others, :2], rows["label"][others])
        found[own, :2] = raw[own, :2] * slopes + shifts
    return found


def details(rows: pd.DataFrame, found: np.ndarray) -> pd.DataFrame:
    """The rows with the three probabilities, the manner `found`, and the manner if the prompt is hidden."""
    text, asked = arrow(rows["response"]), rows["prompt"].fillna("")
    odds, blind = (_manner.log_odds(found[:, 2:], text, arrow(prompts)) for prompts in (asked, asked.str[:0]))
    manners = [np.array(judges.MANNERS)[_manner.manner_codes(each, found[:, 0] >= 0)] for each in (odds, blind)]
    chances = {"probability": expit(found[:, 0]), "objection": expit(odds[:, 0]), "evasion": expit(odds[:, 1])}
    return rows.assign(**chances, found=manners[0], unprompted=manners[1])[np.isfinite(found[:, 0])]


def judged(rows: pd.DataFrame) -> pd.DataFrame:
    """`details` for every row of the training table. It takes twenty fits of each pass, about three minutes."""
    return details(rows, calibrated(rows, scores(rows, splits(rows))))
