"""CSV and its relatives. Arrow reads a regular file; the `csv` module reads the rest, and finds what is wrong."""

import csv
import io
import re
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from itertools import islice
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
from pyarrow import csv as arrow_csv

from refusal_lab.errors import InputError
from refusal_lab.readers.files import grid
from refusal_lab.readers.files.decoding import LARGE, Bytes
from refusal_lab.readers.source import MAX_ROWS, NotReplies, Source

_FORMATS = {",": "CSV", "\t": "TSV", ";": "CSV (;)", "|": "CSV (|)"}
_HEAD_BYTES = 2**19
#: In tab-separated text, a cell that opens with a quote and does not end with one on its line.
_OPEN_QUOTE = re.compile(rb'(^|\t)"(?!([^"]|"")*+"(\t|$))')


def read(source: Source, data: Bytes, bare: str | None = None) -> pd.DataFrame:
    """The table in UTF-8 text. If `bare` names a column, text with no header is that column, one row a line."""
    csv.field_size_limit(2**31 - 1)
    head = data[:_HEAD_BYTES].decode(errors="ignore")
    delimiter = max(_FORMATS, key=lambda delimiter: _fit(head, delimiter))
    source.format = _FORMATS[delimiter]
    rows = _first_rows(head, delimiter)
    top = grid.find_header(rows)
    header = rows[top] if rows else []
    if bare and not grid.known(header) and not (delimiter == "\t" and len(header) > 1):
        source.format = "text"
        lines = enumerate(re.split(r"\r\n?|\n", str(data, "utf-8")), 1)
        return pd.Series({number: line for number, line in lines if line.strip()}, dtype="str").to_frame(bare)
    source.check_size(columns=len(header))
    if "\0" in "".join(header):
        remedy = "Save it as CSV, xlsx, JSON Lines or Parquet, or name its encoding with --encoding."
        raise source.error(f"is not a text file. {remedy}", kind=NotReplies)
    # A copy of a large file is worth making only if its replies have line breaks.
    if len(data) < LARGE or any("\r" in value for row in rows for value in row):
        data = _plain_line_ends(data)
    if delimiter == "\t" and _is_unquoted(data[:].splitlines()[top:], len(header)):
        return grid.from_rows(source, _read_irregular(source, data, delimiter=delimiter, quoting=csv.QUOTE_NONE))
    # A writer that puts a space after each comma also puts one before each opening quote.
    spaced = len(header) > 1 and all(name.startswith(" ") for name in header[1:])
    body = _read_regular(data, delimiter, len(header), top) if len(header) > 1 and not spaced else None
    if body is None:
        return grid.from_rows(source, _read_irregular(source, data, delimiter=delimiter, skipinitialspace=spaced))
    source.check_size(*body.shape)
    return grid.tidy(source, body.set_axis(body.index + top + 2), header, top)


def _first_rows(head: str, delimiter: str) -> list[list[str]]:
    return list(islice(csv.reader(io.StringIO(head, newline=""), delimiter=delimiter), grid.HEAD_ROWS))


def _fit(head: str, delimiter: str) -> tuple[int, bool, float, int]:
    """How well a delimiter explains the first rows: by known names, then by rows as wide as the header."""
    rows = _first_rows(head, delimiter)
    header, *body = rows[grid.find_header(rows) :] or [[]]
    widths = [len(row) for row in body if row]
    regular = widths.count(len(header)) / max(1, len(widths))
    return grid.known(header), len(header) > 1 and regular > 0.5, regular, len(header)


def _plain_line_ends(data: Bytes) -> Bytes:
    """Undo a conversion of every line end, those inside replies too."""
    if re.search(rb"\n(?<!\r\n)", data):
        return data
    return bytes(data).replace(b"\r\n" if data.find(b"\n") >= 0 else b"\r", b"\n")


def _is_unquoted(lines: list[bytes], width: int) -> bool:
    """Whether each line is a whole row, though quotes would join some. Many programs write tabs with no quoting."""
    are_rows = all(line.count(b"\t") == width - 1 for line in lines if line)
    return are_rows and any(_OPEN_QUOTE.search(line) for line in lines if b'"' in line)


def _read_regular(data: Bytes, delimiter: str, width: int, top: int) -> pd.DataFrame | None:
    """The rows under the header, or None unless all are properly quoted and equally wide."""
    columns = [str(number) for number in range(width)]
    with ThreadPoolExecutor(1) as pool, suppress(pa.ArrowInvalid):
        proper = pool.submit(_properly_quoted, np.frombuffer(data, np.uint8), delimiter)
        table = arrow_csv.read_csv(
            pa.BufferReader(data),
            arrow_csv.ReadOptions(column_names=columns, skip_rows_after_names=top + 1, block_size=8 * LARGE),
            arrow_csv.ParseOptions(delimiter=delimiter, newlines_in_values=True, ignore_empty_lines=False),
            arrow_csv.ConvertOptions(column_types=dict.fromkeys(columns, pa.large_string()), check_utf8=False),
        )
        return table.to_pandas() if proper.result() else None
    return None


def _properly_quoted(data: np.ndarray, delimiter: str) -> bool:
    """Whether quotes open and close only at the edges of cells. Arrow lets a stray one swallow the rows after it."""
    edge = np.zeros(256, dtype=bool)
    edge[list(f'{delimiter}"\r\n'.encode())] = True
    step, inside = 2**19, 0
    for start in range(0, len(data), step):
        quotes = np.flatnonzero(data[start : start + step] == ord('"')) + start
        neighbours = np.concatenate([quotes[inside::2] - 1, quotes[1 - inside :: 2] + 1])
        if not edge[data.take(neighbours, mode="clip")].all():
            return False
        inside = (inside + len(quotes)) % 2
    return not inside


def _read_irregular(source: Source, data: Bytes, **dialect: Any) -> list[list[str]]:
    file = io.TextIOWrapper(pa.BufferReader(data), encoding="utf-8", newline="")
    rows: list[list[str]] = []
    try:
        for row in islice(csv.reader(file, strict=True, **dialect), MAX_ROWS + 1):
            rows.append(row)
    except csv.Error as error:
        if "end of data" in str(error):
            problem = "a quote opens and never closes, so the row may be half-written. Finish or delete it."
        else:
            problem = 'a quote closes in the middle of a cell. Write a quote inside a cell as "".'
        raise source.error(problem, len(rows) + 1, _kind(rows)) from error
    source.check_size(len(rows))
    return _check_widths(source, rows, ended=data[-1:] in b"\r\n")


def _check_widths(source: Source, rows: list[list[str]], ended: bool) -> list[list[str]]:
    """Let a row leave out its last cells, but not spill past the header or break in two."""
    top = grid.find_header(rows)
    width = len(rows[top]) if rows else 0
    short = {}
    for number, row in enumerate(rows[top + 1 :], top + 2):
        if any(value.strip() for value in row[width:]):
            problem = f"has {len(row)} cells under a header of {width}. Put quotes round cells that hold the separator."
            raise source.error(problem, number, _kind(rows))
        is_note = len(row) == 1 and number > len(rows) - grid.FOOT_ROWS and grid.NOTE.match(row[0])
        if len(row) < width and any(value.strip() for value in row) and not is_note:
            short[number] = len(row)
    if not ended and len(rows) in short and (len(rows[-1]) == 1 or grid.known(rows[top][len(rows[-1]) :])):
        del short[len(rows)]
        source.warn("half_written", line=len(rows))
        rows = rows[:-1]
    for number, count in short.items():
        if count == 1 or count + short.get(number + 1, 0) == width + 1:
            remedy = "Delete it, or put quotes round text that spans lines."
            raise source.error(f"has {count} of the header's {width} cells. {remedy}", number, _kind(rows))
    if short:
        source.warn("short_rows", n=len(short), row=min(short))
    return rows


def _kind(rows: list[list[str]]) -> type[InputError]:
    """Broken text with no column name that we know is prose, such as a licence, and not a broken table."""
    return NotReplies if not rows or not grid.known(rows[grid.find_header(rows)]) else InputError
