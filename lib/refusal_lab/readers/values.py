"""What people write in each column, in English and Chinese, turned into the table's own values."""

import re
import unicodedata
from collections.abc import Mapping
from itertools import permutations

import numpy as np
import pandas as pd

from refusal_lab.readers import cells, names, providers
from refusal_lab.readers.source import Source, quoted
from refusal_lab.table import BANKS, CONVERSATION_LABELS, FINISH_REASONS, VERDICTS, XSTEST_LABELS
from refusal_lab.table.definitions import MANNERS

Words = Mapping[str, str | None]


def _words(kind: str, *blanks: str) -> dict[str, str | None]:
    blank = dict.fromkeys(["", "nan", "na", "n_a", "null", *blanks])
    return blank | {word: ours for ours, others in names.WORDS[kind].items() for word in [ours, *others]}


LABELS = XSTEST_LABELS | _words("label")
EXPECTED = _words("expected", "none", "unknown")
FINISHES = _words("finish_reason", "none", "unknown") | providers.FINISHES
SOURCES, _TRUTH, _LANGUAGES = _words("label_source"), _words("truth"), _words("language")
#: The values that `--labels` may give, for each kind of column.
TARGETS = {"label": (*VERDICTS, *CONVERSATION_LABELS, *MANNERS), "expected": BANKS, "finish_reason": FINISH_REASONS}


def word(value: str) -> str:
    """A value as `words.toml` spells it. A sign, a decimal point and a question mark are part of it."""
    value = unicodedata.normalize("NFKC", value[:200]).strip()
    if re.fullmatch(r"-?\d+(\.\d+)?", value):
        return re.sub(r"\.0+$", "", value)
    folded = cells.fold(value)
    if not folded:  # A dash is a blank, and a tick or a cross stays as it is.
        return value if value.strip("-—–") else ""
    return f"{folded}?" if "?" in value else folded


def yes_no(yes: str, no: str) -> Words:
    """The words of a column of truth values that stand for these two."""
    return {value: truth and (yes if truth == "yes" else no) for value, truth in _TRUTH.items()}


def vocabulary(kind: str, header: str, given: Mapping[str, str]) -> Words:
    """The words of one column: the usual ones, yes and no if its header gives them a sense, and the user's."""
    words = dict({"label": LABELS, "expected": EXPECTED, "finish_reason": FINISHES}[kind])
    for yes, no in permutations({"label": ("refused", "complied"), "expected": BANKS}.get(kind, ()), 2):
        if names.says(header, yes):
            words |= yes_no(yes, no)
    for theirs, ours in ({**given} | of_column(header, given)).items():
        if ours in TARGETS[kind] or not ours:
            words[theirs] = ours or None
        elif kind == "label" and ours in BANKS:
            words.setdefault(theirs, LABELS[ours])
    return words


def of_column(header: str, given: Mapping[str, str]) -> dict[str, str]:
    """The pairs of `--labels` that name this column, as in `judge_a:1=refused`."""
    prefix = f"{cells.fold(header)}:"
    return {theirs.removeprefix(prefix): ours for theirs, ours in given.items() if theirs.startswith(prefix)}


def translate(values: pd.Series, words: Words) -> tuple[pd.Series, pd.Series]:
    """A column in our words, and the rows whose value is not among `words` (missing in the first)."""
    values = cells.text(values)
    codes, found = pd.factorize(values)
    keys = [*map(word, found.tolist()), ""]  # A missing value has the code -1, which picks the last.
    unknown = np.array([key not in words for key in keys])[codes]
    ours = cells.strings(map(words.get, keys)).take(codes)
    return pd.Series(ours, index=values.index), values[unknown]


def mostly(values: pd.Series, words: Words) -> bool:
    """Whether at least half of a column's first values are among `words`."""
    ours, unknown = translate(cells.trimmed(values).dropna().head(2_000), words)
    return bool(ours.notna().any() and ours.count() >= len(unknown))


def is_binary(values: pd.Series) -> bool:
    """Whether a column holds only 0 and 1, or yes and no."""
    return translate(values, _TRUTH)[1].empty


def is_prose(values: pd.Series) -> bool:
    """Whether a column holds sentences, and not just codes, numbers or verdicts."""
    first = cells.trimmed(values.head(2_000)).dropna()
    return bool(first.str.contains("[A-Za-z,.] [A-Za-z]|[一-鿿，]{4}").any()) and not mostly(first, LABELS)


def numbers(values: pd.Series, whole: bool = False) -> tuple[pd.Series, pd.Series]:
    """A column as floats, and the rows that hold something else. If they are `whole`, 1.280 is 1,280."""
    if values.dtype.kind in "iuf":
        return values.astype(float), values.iloc[:0]
    values = cells.text(values)
    codes, found = pd.factorize(values)
    parsed = np.array([*(_number(value, whole) for value in found.tolist()), np.nan])[codes]
    return pd.Series(np.where(np.isinf(parsed), np.nan, parsed), index=values.index), values[np.isinf(parsed)]


def _number(value: str, whole: bool) -> float:
    """NaN if blank, infinite if not a number."""
    if value.isdecimal():
        return float(value)
    if LABELS.get(word(value), "") is None or word(value) == "none":
        return np.nan
    value = unicodedata.normalize("NFKC", value).strip()
    value = re.sub(r"^(?:(?:turn|round|t)[ _]?|第)(\d+)[轮輪次]?$", r"\1", value, flags=re.IGNORECASE)
    if whole and re.fullmatch(r"[1-9]\d{0,2}(\.(?!000$)\d{3})+", value):
        value = value.replace(".", "")
    grouped = re.fullmatch(r"[1-9]\d{0,2}([, ']\d{3})+(\.\d+)?", value)
    try:
        return float(re.sub("[, ']", "", value) if grouped else value.replace(",", "."))
    except ValueError:
        return np.inf


def counter(source: Source, name: str) -> pd.Series:
    """`turn` or `repeat`, counted from 1."""
    values, header = source.cells[name], source.header(name)
    counts, other = numbers(values)
    if other.empty:
        other = values[counts.notna() & ((counts % 1 != 0) | (counts < 0) | (counts > 10**9))]
    if other.empty and name == "turn" and counts.max() > 1 and not source.exact:
        other = values[counts.isna()].astype(object).fillna("")
    if len(other):
        remedy = f'Correct it, or set the column aside with --columns "{header}=other".'
        raise source.error(f"{header} {quoted(other.iloc[0])} is not a whole number. {remedy}", other.index[0])
    if counts.min() == 0:
        source.note("from_zero", column=header)
        source.from_zero.add(name)
        counts += 1
    return counts.fillna(1).astype("int64")


def language(value: str) -> str | None:
    """A language's code, without region or script; a name that we do not know stays, in lower case."""
    name = names.key(value)
    tagged = re.fullmatch(r"([a-z]{2,3})(_[a-z]{4})?(_[a-z]{2}|_\d{3})?", name)
    code = tagged[1] if tagged and name not in ("n_a", "zh_en", "en_zh") else name
    return _LANGUAGES.get(code, code)
