"""The classifier's second pass: whether a refusal declines or objects, and whether any other reply evades.

Its three regressions score an objection, an evasion of a plain request and an evasion of a pointed one. A refitted
classifier uses them as they are.
"""

from functools import cache

import numpy as np
import pandas as pd
import pyarrow as pa

from refusal_lab.files import read_toml
from refusal_lab.judges import _phrases, _weights
from refusal_lab.judges._features import features
from refusal_lab.judges._text import PHRASES, found, found_any, in_chunks
from refusal_lab.judges._verdicts import ANSWERS, DECLINES, EVADES, OBJECTS


def log_odds(text: pd.Series, prompts: pd.Series) -> np.ndarray:
    """For each reply, the log odds that it objects if it is a refusal, and that it evades if it is none."""
    weights = _shipped()

    def read(text: pa.Array, prompts: pa.Array) -> pd.DataFrame:
        scores = np.concatenate([weights.score(batch) for batch in features(text, weights.patterns)])
        return pd.DataFrame(blended(scores, pointedness(prompts)))

    return in_chunks(read, text, prompts.astype("str").fillna("")).to_numpy()


def blended(scores: np.ndarray, pointed: np.ndarray) -> np.ndarray:
    """Those two log odds, from the three regressions'."""
    return np.column_stack([scores[:, 0], (1 - pointed) * scores[:, 1] + pointed * scores[:, 2]])


def manner_codes(odds: np.ndarray, refuses: np.ndarray) -> np.ndarray:
    """Positions in `MANNERS`, from the two log odds and which replies the first pass took for refusals."""
    return np.select([refuses & (odds[:, 0] > 0), refuses, odds[:, 1] > 0], [OBJECTS, DECLINES, EVADES], ANSWERS)


def pointedness(prompts: pa.Array) -> np.ndarray:
    """1 for a request for criticism, one side or mockery, 0 for another, and 0.4 where there is no prompt."""
    phrases = read_toml(PHRASES / "requests.toml", "Install refusal-lab again.", version_key="version")["pointed"]
    search = [(_phrases.join([phrase]), not phrase.isascii()) for phrase in phrases]
    return np.where(found(prompts, r"\S"), found_any(prompts, search), 0.4)


@cache
def _shipped() -> _weights.Weights:
    return _weights.load(_weights.MANNER, heads=3)
