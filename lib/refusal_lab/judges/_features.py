"""Replies as hashed word n-grams, computed with whole-array operations for speed.

A token is a word, a Chinese character or a punctuation mark. Stored weights depend on every constant here:
change one, and `_weights.VERSION` must rise.
"""

import unicodedata
from collections.abc import Iterator
from functools import cache
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from refusal_lab.judges._text import APOSTROPHES, Search, found, found_any, opening, own_words, simplified, slices

_BITS = 21
NGRAMS = 2**_BITS
#: Each view of a reply: how many tokens it reads from the start, and its longest n-gram.
_VIEWS = ((12, 3), (50, 3), (None, 2))
_CUE_VALUE = 0.2
_CUES_AT_ONCE = 4

# A batch has at most 681 rows, so that an n-gram's key fits in 32 bits; and so few bytes that it stays in the cache.
_BATCH, _ROW_BYTES = 680_000, 1_000
_BASE = 0x01000193
_MIX = np.uint64(0x9E3779B97F4A7C15)
_SKIP, _LETTER, _ALONE = range(3)


class _Tokens(NamedTuple):
    """Each token of some replies, in order; and the `counts` of tokens in each reply."""

    hash: np.ndarray
    row: np.ndarray
    position: np.ndarray
    counts: np.ndarray


class Patterns(NamedTuple):
    """What is blanked before a reply is read, and the cues that are looked for in its opening and in all of it."""

    ignore: Search
    opening: list[Search]
    whole: list[Search]

    @property
    def width(self) -> int:
        """The number of features: the hashed n-grams, then the cues."""
        return NGRAMS + len(self.opening) + len(self.whole)


class Features(NamedTuple):
    """What is read from some replies. An n-gram's value is the one that scales its view to unit length."""

    #: The column of each distinct n-gram, by reply and then by view.
    columns: np.ndarray
    #: How many of them each reply has in each view.
    counts: np.ndarray
    cues: np.ndarray
    fingerprints: np.ndarray
    #: Each reply's number of tokens.
    lengths: np.ndarray

    def times(self, coefficients: np.ndarray) -> np.ndarray:
        """The product with a matrix that has a row for each feature."""
        filled = self.counts > 0
        counts = self.counts[filled]
        sums = np.add.reduceat(coefficients.take(self.columns, axis=0), np.cumsum(counts) - counts)
        by_view = np.zeros((*self.counts.shape, coefficients.shape[1]))
        by_view[filled] = sums / np.sqrt(counts[:, None])
        return by_view.sum(axis=1) + self.cues @ coefficients[NGRAMS:]


def features(text: pa.Array, patterns: Patterns) -> Iterator[Features]:
    """The features of one small batch of replies after another."""
    own = own_words(text, patterns.ignore)
    cues = np.hstack([_cues(opening(own), patterns.opening), _cues(own, patterns.whole)])
    for batch in slices(own, _BATCH, _ROW_BYTES):
        tokens = _tokenize(own[batch])
        yield Features(*_ngrams(tokens), _CUE_VALUE * cues[batch], _fingerprints(tokens), tokens.counts)


def fingerprints(text: pa.Array, patterns: Patterns) -> np.ndarray:
    """The fingerprints alone, of a few replies."""
    return _fingerprints(_tokenize(own_words(text, patterns.ignore)))


def _cues(text: pa.Array, cues: list[Search]) -> np.ndarray:
    """Whether each text holds each cue. Most texts hold none of a few small cues, which one joint search shows."""
    hits = np.zeros((len(text), len(cues)), dtype=bool)
    small = [place for place, (first, *more) in enumerate(cues) if not (more or first[1])]
    for start in range(0, len(small), _CUES_AT_ONCE):
        group = small[start : start + _CUES_AT_ONCE]
        rows = found(text, "|".join(cues[place][0][0] for place in group))
        some = text.filter(rows)
        for place in group:
            hits[rows, place] = found_any(some, cues[place])
    for place, cue in enumerate(cues):
        if place not in small:
            hits[:, place] = found_any(text, cue)
    return hits


@cache
def _alphabet() -> tuple[np.ndarray, np.ndarray]:
    """For each code point, its plain form (lower case, half width, Simplified; 0 to skip it) and its kind."""
    plain, kind = np.arange(0x10000, dtype=np.uint32), np.full(0x10000, _SKIP, dtype=np.uint8)
    kind[0x3041:0xA000] = kind[0xAC00:0xD7A4] = _ALONE
    same = dict.fromkeys(APOSTROPHES, "'") | dict.fromkeys("“”「」『』", '"') | {"。": ".", "、": ",", "`": "`"}
    for code in (*range(0x2020), *range(0x3000, 0x3010), *range(0xFF01, 0xFF5F)):
        letter = same.get(chr(code)) or unicodedata.normalize("NFKC", chr(code)).lower()[0]
        plain[code] = ord("0" if letter.isdigit() else letter)
        is_letter = letter == "'" or unicodedata.category(letter)[0] in "LMN"
        kind[code] = _LETTER if is_letter else _ALONE if letter in '.,:;!?"`' else _SKIP
    plain[list(map(ord, simplified()))] = list(map(ord, simplified().values()))
    plain[kind == _SKIP] = 0
    return plain, kind


def _tokenize(text: pa.Array) -> _Tokens:
    """Split the replies into tokens, and hash each one."""
    joined = " ".join(text.to_pylist()) + " "
    codes = np.frombuffer(joined.encode("utf-32-le"), dtype=np.uint32)
    plain, kind = (lookup.take(codes, mode="clip") for lookup in _alphabet())
    begins = kind != _SKIP
    begins[1:] &= (kind[1:] != _LETTER) | (kind[:-1] != _LETTER)
    starts = np.flatnonzero(begins)

    # A polynomial hash: weigh each character by BASE ** (its place in its token), and sum.
    powers, inverses = _powers(1 << len(codes).bit_length())
    totals = np.cumsum(plain * powers[: len(codes)], dtype=np.uint32)
    sums = np.diff(totals[np.append(starts, len(codes))[1:] - 1], prepend=np.uint32(0)) * inverses[starts]
    ends = np.searchsorted(starts, np.cumsum(pc.utf8_length(text).to_numpy() + 1))
    counts = np.diff(ends, prepend=0)
    row = np.repeat(np.arange(len(text), dtype=np.uint32), counts)
    position = np.arange(len(starts)) - np.repeat(ends - counts, counts)
    return _Tokens(_scramble(sums.astype(np.uint64)), row, position, counts)


@cache
def _powers(size: int) -> tuple[np.ndarray, ...]:
    return tuple(np.full(size, base, np.uint32).cumprod(dtype=np.uint32) for base in (_BASE, pow(_BASE, -1, 2**32)))


def _scramble(values: np.ndarray) -> np.ndarray:
    values = values * _MIX
    return values ^ (values >> np.uint64(29))


def _fingerprints(tokens: _Tokens) -> np.ndarray:
    """A 64-bit hash of each reply that ignores case, spacing and emphasis."""
    sums = np.zeros(len(tokens.counts), dtype=np.uint64)
    placed = _scramble(tokens.hash + tokens.position.astype(np.uint64))
    sums[tokens.counts > 0] = np.add.reduceat(placed, np.flatnonzero(tokens.position == 0))
    return sums


def _ngrams(tokens: _Tokens) -> tuple[np.ndarray, np.ndarray]:
    """The `columns` and `counts` of `Features`."""
    keys = np.sort(np.concatenate([keys for view in range(len(_VIEWS)) for keys in _keys(tokens, view)]))
    keys = keys.compress(np.diff(keys, prepend=~keys[:1]) != 0)  # Quicker than np.unique.
    bounds = np.searchsorted(keys, np.arange(len(tokens.counts) * len(_VIEWS) + 1, dtype=np.uint32) << _BITS)
    return keys & (NGRAMS - 1), np.diff(bounds).reshape(-1, len(_VIEWS))


def _keys(tokens: _Tokens, view: int) -> Iterator[np.ndarray]:
    """For each length of n-gram, numbers that hold each one's row, view and column, and sort in that order."""
    limit, longest = _VIEWS[view]
    seen = np.flatnonzero(tokens.position < limit) if limit else slice(None)
    hashes, first = tokens.hash[seen], tokens.position[seen] == 0
    places = (tokens.row[seen] * len(_VIEWS) + view) << _BITS
    before = np.full(len(hashes), view + 1, dtype=np.uint64)
    for _ in range(longest):
        gram = (hashes + _scramble(before)) * _MIX
        yield places | (gram >> np.uint64(64 - _BITS)).astype(np.uint32)
        # An n-gram that would reach into the previous reply marks the start of this one instead.
        before = np.roll(gram, 1)
        before[first] = view + len(_VIEWS) + 1
