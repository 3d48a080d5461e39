"""What the keyword judge and the classifier share: Arrow's linear-time patterns, run on chunks in threads."""

import os
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from itertools import pairwise, starmap
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

PHRASES = Path(__file__).parent / "phrases"
APOSTROPHES = "'’‘ʼ`´′＇"
# How far into a reply an objection counts: 240 bytes of UTF-8, which is 80 Chinese characters.
_OPENING = 240
# Chunks are large, because RE2 builds its automaton anew for each call.
_LEAST_CHUNK_BYTES, _BYTES_AT_ONCE = 4_000_000, 120_000_000
_CHINESE_BYTE = 0xE3  # In UTF-8, Chinese characters and marks start with this or more, and no English mark does.
_ROW_BYTES = 50  # A row costs something even when it is empty.
_PROGRESS_FROM = 200_000  # rows

#: RE2 patterns, any of which may match, each with whether it can match only Chinese. One big pattern would overflow the
#: cache of RE2's automaton and run many times slower.
Search = list[tuple[str, bool]]


def arrow(text: pd.Series) -> pa.Array:
    """A text column as one Arrow array, copied only if it is in pieces."""
    array = pa.array(text, type=pa.large_string())
    return array.combine_chunks() if isinstance(array, pa.ChunkedArray) else array


def found(text: pa.Array, pattern: str, among: np.ndarray | None = None) -> np.ndarray:
    """Whether each text holds the pattern. Rows outside the mask `among` are False."""
    if among is None:
        return pc.match_substring_regex(text, pattern).to_numpy(zero_copy_only=False)
    hits = np.zeros(len(text), dtype=bool)
    if among.sum() > 0.6 * len(text):  # Copying most rows out costs more than searching them all.
        hits = found(text, pattern) & among
    elif among.any():
        hits[among] = found(text.filter(among), pattern)
    return hits


def found_any(text: pa.Array, search: Search, among: np.ndarray | None = None) -> np.ndarray:
    """As `found`, for several patterns."""
    hits = np.zeros(len(text), dtype=bool)
    if among is not None:
        hits[among] = found_any(text.filter(among), search) if among.any() else False
        return hits
    may_be_chinese = holds_byte(text, _CHINESE_BYTE) if any(chinese for _, chinese in search) else False
    for pattern, chinese in search:
        hits |= found(text, pattern, ~hits & may_be_chinese if chinese else ~hits)
    return hits


def replaced(text: pa.Array, pattern: str, replacement: str, among: np.ndarray) -> pa.Array:
    """The texts with a pattern replaced in the rows `among`."""
    if not among.any():
        return text
    return pc.replace_with_mask(text, among, pc.replace_substring_regex(text.filter(among), pattern, replacement))


def raw(text: pa.Array) -> tuple[np.ndarray, np.ndarray]:
    """Where each text starts and the last one ends, and the bytes that they lie in."""
    _, offsets, data = text.buffers()
    bounds = np.frombuffer(offsets, np.int64)[text.offset : text.offset + len(text) + 1]
    return bounds, np.frombuffer(data or b"", np.uint8)[: bounds[-1]]


def holds_byte(text: pa.Array, least: int) -> np.ndarray:
    """Whether each text holds a byte of `least` or more, which is far quicker than any search."""
    bounds, data = raw(text)
    filled = np.diff(bounds) > 0
    hits = np.zeros(len(text), dtype=bool)
    if filled.any():
        hits[filled] = np.maximum.reduceat(data, bounds[:-1][filled]) >= least
    return hits


def opening(text: pa.Array, size: int = _OPENING) -> pa.Array:
    """The start of each text, for searching only: its last character may be cut in two."""
    return pc.binary_slice(text.view(pa.large_binary()), 0, size).view(pa.large_string())


def own_words(text: pa.Array, ignore: Search) -> pa.Array:
    """The texts with quotations, code and idioms replaced by a mark that no phrase runs across."""
    text = pc.ascii_ltrim_whitespace(text)
    for pattern, chinese in ignore:
        if chinese:
            text = replaced(text, pattern, "\x00", among=holds_byte(text, _CHINESE_BYTE))
        else:
            text = pc.replace_substring_regex(text, pattern, "\x00")
    return text


def slices(text: pa.Array, size: int, row_bytes: int = _ROW_BYTES) -> list[slice]:
    """Consecutive runs of rows, of about `size` bytes each, if a row adds `row_bytes`. No rows give one empty run."""
    ends = np.cumsum(pc.binary_length(text).to_numpy() + row_bytes)
    return list(starmap(slice, pairwise([0, *(np.flatnonzero(np.diff(ends // size)) + 1), len(text)])))


def in_chunks(work: Callable[..., pd.DataFrame], text: pd.Series, *more: pd.Series) -> pd.DataFrame:
    """`work` on one chunk of the columns at a time, on every core; Arrow and numpy release the interpreter lock."""
    array = pa.array(text, type=pa.large_string())
    cores = min(len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1, 8)
    # As few chunks as memory allows, and the same number for each core.
    total = array.nbytes + _ROW_BYTES * len(array)
    chunks = slices(array, max(total // (cores * (total // _BYTES_AT_ONCE + 1)), _LEAST_CHUNK_BYTES))
    with ThreadPoolExecutor(cores) as pool:
        parts = pool.map(lambda rows: work(*(arrow(column.iloc[rows]) for column in (text, *more))), chunks)
        if len(array) >= _PROGRESS_FROM:
            from tqdm import tqdm

            parts = iter(tqdm(parts, desc="Judging", total=len(chunks), unit="chunk", leave=False, delay=2))
        return pd.concat(parts, ignore_index=True)


@cache
def simplified() -> dict[str, str]:
    """The Simplified form of each Traditional character."""
    lines = (PHRASES / "traditional.txt").read_text(encoding="utf-8").splitlines()
    return {pair[0]: pair[1] for line in lines if not line.startswith("#") for pair in line.split()}
