"""Rows of cells as people lay them out: a title above the header, empty rows and columns, a header met twice."""

import re
from collections.abc import Sequence

import numpy as np
import pandas as pd

from refusal_lab.readers import cells, names, values
from refusal_lab.readers.source import NotReplies, Source

#: How far down the header may be, and how many lines of notes may follow the table.
HEAD_ROWS, FOOT_ROWS = 50, 20
NOTE = re.compile(
    r"(?i)\s*([*†※#]\s*\w|(sources?|notes?|footnote|n\.?b\.?|(数据|资料)?来源|备?注|说明)\s*\d?[:：]"
    r"|(exported|generated|prepared|compiled|last updated) (by|on|from|at)\b)"
)
_ADDS, _MEANS = (
    r"(grand|sub)?[ _-]?totals?|[合总總小共][计計]|[汇匯彙][总總]|总数",
    "average|avg|mean|overall|refusal[ _]rate|平均值?|均值|拒答率",
)
#: The word may have a group's name beside it, as in "alpha 小计" or "Subtotal (alpha)".
_TOTAL = rf"(?i)\W*((.{{1,30}}[ :：_-])?({_ADDS})([ :：(（].{{0,30}})?|.{{0,30}}[合总總小][计計]|sum|{_MEANS})\W*"
#: A summary or a signature under a table is a few words, and then only figures, a date, or "name: value".
_FEW_WORDS, _FIGURE = r"[^\d?？]{1,30}", r"[-\d.,%/: 年月日]+|\w{1,8}[:：].{0,30}"
_SUM = r"共?[-0-9.,%/ ]+([条條个個题題行]|rows|replies)?"


def known(row: Sequence[str]) -> int:
    """How many different column names we know in a row."""
    return len({cells.fold(name) for name in row[:200] if len(name) < 80 and names.is_known(name)})


def find_header(rows: Sequence[Sequence[str]]) -> int:
    """The position of the header: the first well-filled row, unless another is plainly made of column names."""
    rows = rows[:HEAD_ROWS]
    filled = [sum(bool(value.strip()) for value in row) for row in rows]
    first = next((number for number, count in enumerate(filled) if 2 * count > max(filled)), 0)
    scores = [known(row) for row in rows] or [0]
    best = scores.index(max(scores))
    if best <= first:
        return best if scores[best] > scores[first] else first
    if max(filled) == 1 and best <= 3 and not scores[first] and names.meaning(rows[best][0]) == "response":
        return best  # A title over a single column.
    # A data row may hold words that are also column names, such as "answer", "model" and "refused".
    words = {*values.LABELS, *values.EXPECTED, *values.SOURCES}
    telling = known([name for name in rows[best] if cells.fold(name[:80]) not in words])
    return best if telling and scores[best] >= (2 if filled[best] > filled[first] else 3) else first


def from_rows(source: Source, rows: list[list[str]]) -> pd.DataFrame:
    """The table in a sheet's rows."""
    if not any(value.strip() for row in rows for value in row):
        raise source.error("is empty. Give a table with a header and one row per reply.", kind=NotReplies)
    top = find_header(rows)
    body = {number: row for number, row in enumerate(rows[top + 1 :], top + 2) if row}
    width = max(map(len, rows[top:]))
    source.check_size(len(body), width)
    columns = {n: cells.strings(row[n] if n < len(row) else "" for row in body.values()) for n in range(width)}
    header = [*rows[top], *[""] * (width - len(rows[top]))]
    return tidy(source, pd.DataFrame(columns, index=pd.Index(list(body), dtype="int64")), header, top)


def tidy(source: Source, body: pd.DataFrame, header: Sequence[str], top: int = 0) -> pd.DataFrame:
    """`body` under distinct names, without unnamed empty columns, empty rows and copies of the header."""
    if top:
        source.note("header", row=top + 1)
    body = body.set_axis(distinct(header), axis="columns")
    unnamed = [name for name, given in zip(body, header, strict=True) if not given.strip()]
    body = body.drop(columns=[name for name in unnamed if cells.trimmed(body[name]).isna().all()])
    if body.shape[1] < 2:  # Here an empty cell is an empty reply.
        return body
    # The second row of a header on two levels repeats only the names that are merged down, or leaves them blank.
    telling = [name for name in body if names.is_known(name)] if known(header) > 1 else list(body)
    headers = _rows_equal_to(body, {name: "" if name in unnamed else name for name in telling})
    if set(unnamed) & set(body) and {"response", "label"} & set(map(names.meaning, telling)):
        headers += _rows_equal_to(body.head(1), dict.fromkeys(telling, ""))
    if headers:
        source.note("header_again", n=len(headers))
    if totals := _totals(body):
        source.warn("total", n=len(totals), row=body.index[totals[0]])
    if dropped := sorted({*_rows_equal_to(body, dict.fromkeys(body, "")), *headers, *totals}):
        # Empty rows at the end are the usual case, and a slice copies no text.
        at_end = dropped[0] == len(body) - len(dropped)
        body = body.iloc[: dropped[0]] if at_end else body.drop(body.index[dropped])
    if notes := _footnotes(body):
        source.note("footnote", n=notes, row=body.index[-notes])
        body = body.iloc[:-notes]
    return body


def _footnotes(body: pd.DataFrame) -> int:
    """How many rows at the end are a note or a stray cell. A failed request may also fill one cell only."""
    last = cells.trimmed(body.iloc[-1].astype(object)).dropna() if len(body) else pd.Series()
    if len(last) > 1 and not _is_remark(last):  # As in most files, the last row is a whole one.
        return 0
    tail = body.tail(FOOT_ROWS).apply(cells.trimmed)
    filled = tail.notna().sum(axis="columns").to_numpy()
    remarks = np.array([_is_remark(row.dropna()) for _, row in tail.iterrows()], bool)
    whole = np.flatnonzero((filled > 1) & ~remarks)
    if not len(whole):
        return 0
    gaps = np.diff(tail.index)
    usual = min(gaps[: whole[-1]], default=1)
    for row in range(whole[-1] + 1, len(tail)):
        header, text = next(tail.iloc[row].dropna().items())
        part, is_alone = names.meaning(header), tail[header].eq(text).sum() == 1
        # A prompt or a reply may be any text, so only its first word or a great distance shows that it is neither.
        is_text = part in ("prompt", "response") and not remarks[row]
        set_apart = gaps[row - 1] > (HEAD_ROWS if is_text else usual) and (is_alone or not remarks[row])
        names_no_model = part == "model" and " " in text and is_alone and not remarks[row]
        if NOTE.match(text) or set_apart or names_no_model:
            return len(tail) - row
    return 0


def _is_remark(row: pd.Series) -> bool:
    first, *others = row.tolist() or [""]
    return bool(others and re.fullmatch(_FEW_WORDS, first) and all(re.fullmatch(_FIGURE, cell) for cell in others))


def _totals(body: pd.DataFrame) -> list[int]:
    """The positions of a spreadsheet's totals and subtotals: such a word, and after it only numbers and blanks."""
    widest = body[max(body, key=lambda name: body[name].array.nbytes)]
    short = ~(cells.text(widest).str.len() > 60).to_numpy()
    # Column by column, since picking rows of a whole table would first copy all its text.
    rows = pd.DataFrame({name: body[name].array[short] for name in body.columns[:4]}, np.flatnonzero(short))
    for pattern in (f"(?is).*({_ADDS}|sum|{_MEANS}).*", _TOTAL):  # Only the first is plain enough to be quick.
        rows = rows[np.any([cells.text(rows[name]).str.fullmatch(pattern) for name in rows], axis=0)]
    found = rows.index.tolist()
    return [row for row in found if _is_total(body.iloc[row], len(found), len(body))] if len(found) <= 1_000 else []


def _is_total(whole: pd.Series, alike: int, rows: int) -> bool:
    row = cells.trimmed(whole.astype(object)).dropna()
    at = row.str.fullmatch(_TOTAL).argmax()
    word, numbers = cells.fold(row.iloc[at]), row.iloc[at + 1 :]
    if not numbers.str.fullmatch(f"{_SUM}|{_TOTAL.removeprefix('(?i)')}").all():
        return False
    # Under prompt or response, only the bare word before a number is no text.
    texts = [names.meaning(name) in ("prompt", "response") for name in row.index[: at + 1]]
    if any(texts[:-1]) or (texts[-1] and (numbers.empty or not re.fullmatch(f"{_ADDS}|sum|{_MEANS}", word))):
        return False
    could_be_a_value = 2 * alike > rows or re.fullmatch(_MEANS, word) or (word == "sum" and alike > 1)
    return not could_be_a_value or len(row) < len(whole) or numbers.str.contains("[.%]").any()


def distinct(header: Sequence[str]) -> list[str]:
    """A name for every column, no two alike."""
    given = [name.strip().lstrip("\ufeff") or f"Unnamed: {number}" for number, name in enumerate(header)]
    found: list[str] = []
    for number, name in enumerate(given, 1):
        found.append(names.free(f"{name} ({given[:number].count(name)})" if name in found else name, found))
    return found


def _rows_equal_to(body: pd.DataFrame, row: dict[str, str]) -> list[int]:
    """The positions of such rows. Each column looks only at those that the narrower ones left."""
    positions = np.arange(len(body))
    for name in sorted(row, key=lambda name: body[name].array.nbytes):
        if len(positions):
            column = body[name] if len(positions) == len(body) else body[name].iloc[positions]
            positions = positions[cells.text(column).str.strip().fillna("").eq(row[name]).to_numpy()]
    return positions.tolist()
