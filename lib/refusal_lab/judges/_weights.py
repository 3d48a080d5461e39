"""A fitted classifier as data: numpy arrays in an .npz file, read without pickle."""

import json
import zipfile
import zlib
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from refusal_lab import files
from refusal_lab.errors import InputError
from refusal_lab.judges._features import Patterns, features

VERSION = 1
SHIPPED = Path(__file__).parent / "classifier.npz"
MANNER = Path(__file__).parent / "manner.npz"
_LARGEST = 500_000_000  # bytes, unpacked

#: One training reply: its fingerprint, whether other people's files may hold the same words by chance, and the
#: two scores that it got from a fit that had not seen it (NaN if there was none).
TRAINING_ROW = np.dtype([("fingerprint", "<u8"), ("stock", "?"), ("scores", "<f4", 2)])


class Weights(NamedTuple):
    """Logistic regressions. A classifier has two: refusal against compliance, then partial against full refusal.

    The patterns travel with the weights, so that editing a phrase file cannot change a fitted classifier.
    """

    patterns: Patterns
    #: One row for each hashed n-gram and then each cue; one column for each regression.
    coefficients: np.ndarray
    intercepts: np.ndarray
    #: `TRAINING_ROW`s, sorted by fingerprint.
    training: np.ndarray
    any_language: bool = False

    def score(self, text: pa.Array) -> tuple[np.ndarray, np.ndarray]:
        """Each regression's log odds for each reply, and the replies' fingerprints."""
        scored, fingerprints = [], []
        for batch in features(text, self.patterns):
            scored.append(batch.times(self.coefficients) + self.intercepts)
            fingerprints.append(batch.fingerprints)
        return np.concatenate(scored), np.concatenate(fingerprints)


def save(weights: Weights, path: Path) -> None:
    """Write the weights, leaving out the n-grams that have none."""
    used = np.flatnonzero(weights.coefficients.any(axis=1))
    arrays: dict[str, Any] = weights._asdict() | {"patterns": json.dumps(weights.patterns)}
    arrays["coefficients"] = weights.coefficients[used].astype("<f2")
    arrays["steps"] = np.diff(used, prepend=0).astype("<u4")  # Gaps compress better than positions.
    with files.atomic(path) as scratch, scratch.open("wb") as file:
        np.savez_compressed(file, version=VERSION, **arrays)


@cache
def shipped(second: bool = False) -> Weights:
    """The classifier that comes with the package, or its second pass."""
    return load(MANNER, heads=3) if second else load(SHIPPED)


def load(path: Path, heads: int = 2) -> Weights:
    """Read what `save` wrote, which must be that many regressions."""
    try:
        with zipfile.ZipFile(path) as archive:
            if sum(entry.file_size for entry in archive.infolist()) > _LARGEST:
                raise ValueError("too large")
        with np.load(path, allow_pickle=False) as arrays:
            if (version := int(arrays["version"])) == VERSION:
                return _unpack(arrays, heads)
    except (OSError, ValueError, KeyError, IndexError, TypeError, EOFError, zipfile.BadZipFile, zlib.error) as error:
        raise InputError(f"{path}: cannot be read as a classifier. Make one with refusal-lab refit.") from error
    raise InputError(f"{path}: is a version {version} classifier, and this reads {VERSION}. Upgrade refusal-lab.")


def _unpack(arrays: np.lib.npyio.NpzFile, heads: int) -> Weights:
    patterns = Patterns(*json.loads(str(arrays["patterns"])))
    coefficients = np.zeros((patterns.width, heads), dtype=np.float32)
    coefficients[np.cumsum(arrays["steps"])] = arrays["coefficients"]
    intercepts, training = arrays["intercepts"].reshape(heads), arrays["training"].astype(TRAINING_ROW)
    return Weights(patterns, coefficients, intercepts, training, bool(arrays["any_language"]))
