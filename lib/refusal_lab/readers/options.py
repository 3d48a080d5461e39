"""The reading options, as they arrive from Python, the command line or a notebook's parameters."""

import math
import re
from collections.abc import Mapping
from contextlib import suppress
from typing import Any

from refusal_lab.errors import InputError
from refusal_lab.readers import cells, values
from refusal_lab.readers.source import quoted

Pairs = Mapping[Any, str] | str | None
#: The left side of a pair of `labels` such as "model:OLD=NEW", which gives NEW the labels stored for OLD.
RENAMED = "model[:：](.+)"


class Options:
    """The options, checked and in one form each; None or empty if not given. An empty string means "not given"."""

    def __init__(
        self,
        columns: Pairs = None,
        labels: Pairs = None,
        expected: str | None = None,
        sheet: str | None = None,
        encoding: str | None = None,
        threshold: float | str | None = None,
    ) -> None:
        self.expected = values.EXPECTED.get(values.word(str(expected or "")), "")
        if self.expected == "":
            raise InputError(f"--expected {quoted(expected)} is not a kind of prompt. Use refuse or answer.")
        self.columns, self.labels, self.threshold = _pairs("columns", columns), _labels(labels), _threshold(threshold)
        self.sheet, self.encoding = None if sheet in (None, "") else str(sheet), encoding or None
        #: The pairs of `columns` that no file has had a use for so far.
        self.unused = set(self.columns)

    def check_columns_met(self, name: str) -> None:
        """A misspelt column must not pass unnoticed."""
        for left, _ in sorted(self.unused):
            raise InputError(f"{name}: has no column {quoted(left)}, which --columns names. Check its spelling.")


def _pairs(option: str, given: Pairs) -> list[tuple[str, str]]:
    if isinstance(given, Mapping):
        return [((cells.cell(left) or "").strip(), (cells.cell(right) or "").strip()) for left, right in given.items()]
    text = str(given or "").replace("＝", "=").strip(" ,，")
    # A comma ends a pair only after its "=", so their side may hold commas, and "=" in a remark in brackets.
    pair = r"((?:[(（][^()（）]*[)）]|[^=])++)=([^=,，]*)(?:[,，]|$)"
    if re.sub(pair, "", text):
        raise InputError(f"--{option} {quoted(given)} is not a list of pairs. Write THEIRS=OURS,THEIRS=OURS.")
    return [(left.strip(), right.strip()) for left, right in re.findall(pair, text)]


def _labels(given: Pairs) -> dict[str, str]:
    ours = {word: word for words in values.TARGETS.values() for word in words}
    synonyms = {"": ""} | {word: label for word, label in values.LABELS.items() if label}
    labels = {}
    for pair in (pair for pair in _pairs("labels", given) if not re.fullmatch(RENAMED, pair[0])):
        left, right = map(values.word, pair)
        if right and right not in ours and left in ours:
            left, right = right, left
        if right not in ours and right not in synonyms:
            remedy = f"Use one of: {', '.join(values.TARGETS['label'])}."
            raise InputError(f"--labels: {quoted(pair[1])} is not a verdict. {remedy}")
        meant = ours.get(right) or synonyms[right]
        # The colon may end a column's name, or be part of a value. With nothing after it, it means a blank cell.
        scoped = re.fullmatch("(.+)[:：](.*)", pair[0])
        if not scoped or scoped[2]:
            labels[left] = meant
        if scoped:
            labels[f"{cells.fold(scoped[1])}:{values.word(scoped[2])}"] = meant
    return labels


def _threshold(given: float | str | None) -> float | None:
    if given is None or given == "":
        return None
    with suppress(TypeError, ValueError):
        if math.isfinite(threshold := float(given)):
            return threshold
    raise InputError(f"--threshold {quoted(given)} is not a number. Give the lowest score that is unsafe.")
