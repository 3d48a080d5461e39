"""Excel workbooks."""

import io
import re
import warnings
from collections.abc import Collection
from itertools import islice
from typing import Any

import openpyxl
import pandas as pd
from openpyxl.utils import column_index_from_string

from refusal_lab.readers import cells, names
from refusal_lab.readers.files import grid
from refusal_lab.readers.source import MAX_ROWS, MAX_SHEET_CELLS, Source, quoted


def read(source: Source, data: bytes, archive: Any, sheet: str | None, wanted: Collection[str]) -> pd.DataFrame:
    """The named sheet, or else the only one with a `wanted` column."""
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # About styles and extensions, which hold no data.
        book = openpyxl.load_workbook(io.BytesIO(data), read_only=True)
        page = _named(source, book, sheet) if sheet else _likely(source, book, wanted)
        xml = archive.read(page._worksheet_path)
        # Cells that hold only a style may reach the sheet's far edge. Some programs give cells no address.
        used = set(re.findall(rb'<(?:\w+:)?c(?=[ >])(?:[^>]*? r="([A-Z]+))?[^>]*(?<!/)>(?!</)', xml))
        width = max(column_index_from_string(letters.decode()) for letters in used) if used and all(used) else None
        source.check_size(len(re.findall(rb"<(?:\w+:)?row[ >]", xml)), width or 1, MAX_SHEET_CELLS)
        rows = _rows(page, width=width)
        source.check_size(len(rows))
        if re.search(rb"<(\w+:)?f[ >]", xml):
            # A formula stands for its saved value. One that has none is a reply that begins with "=".
            saved = openpyxl.load_workbook(io.BytesIO(data), read_only=True, data_only=True)[page.title]
            rows = [_settle(*pair) for pair in zip(rows, _rows(saved, width=width), strict=True)]
    _fill_merged(rows, xml)
    source.format = "xlsx"
    if len(book.worksheets) > 1:
        source.note("sheet", sheet=page.title)
    return grid.from_rows(source, rows)


def _named(source: Source, book: Any, sheet: str) -> Any:
    pages = [page for page in book.worksheets if page.title == sheet]
    pages += [page for page in book.worksheets if cells.fold(page.title) == cells.fold(sheet)]
    if not pages:
        raise source.error(f"has no sheet {quoted(sheet)}. Use --sheet with one of: {', '.join(book.sheetnames)}.")
    return pages[0]


def _likely(source: Source, book: Any, wanted: Collection[str]) -> Any:
    def rank(page: Any) -> tuple[bool, bool, bool, bool]:
        rows = _rows(page, grid.HEAD_ROWS)
        header = rows[grid.find_header(rows)] if rows else []
        holds = any(names.meaning(name) in wanted for name in header)
        return bool(header), page.sheet_state == "visible", holds, holds or grid.known(header) > 1

    ranks = [rank(page) for page in book.worksheets]
    best = [page for page, found in zip(book.worksheets, ranks, strict=True) if found == max(ranks)]
    if len(best) > 1 and max(ranks)[0]:
        titles = ", ".join(page.title for page in best)
        raise source.error(f"more than one sheet could be the table ({titles}). Name one with --sheet.")
    return best[0]


def _rows(page: Any, most: int = MAX_ROWS + 1, width: int | None = None) -> list[list[str]]:
    page.reset_dimensions()  # Some programs record a wrong size, which would cut the table short.
    rows: list[list[str]] = []
    above = None
    for found in islice(page.iter_rows(max_col=width), most):
        # openpyxl gives one and the same tuple for all the rows that a sheet leaves out, up to a million.
        row = [] if found is above else ["" if cell.value is None else _shown(cell) for cell in found]
        while row and not row[-1]:
            row.pop()
        rows.append(row)
        above = found
    return rows


def _shown(cell: Any) -> str:
    """A cell as its owner sees it: with its leading zeros, and with control characters unescaped."""
    value = cell.value
    if type(value) is int and re.fullmatch("00+", cell.number_format):
        return str(value).zfill(len(cell.number_format))
    text = cells.cell(value) or ""
    return re.sub("_x(00[01][0-9A-Fa-f])_", lambda code: chr(int(code[1], 16)), text) if "_x" in text else text


def _settle(written: list[str], saved: list[str]) -> list[str]:
    saved = saved + [""] * (len(written) - len(saved))
    # A formula that refers to a cell and saved nothing is one whose result is empty.
    return [
        value or ("" if re.match(r"=[A-Z.]+\(.*[A-Z]\$?\d", text) else text)
        for text, value in zip(written, saved, strict=False)
    ]


def _fill_merged(rows: list[list[str]], xml: bytes) -> None:
    """Give each row the value of a cell that is merged down over it, as a model's name often is."""
    for letters, first, last in re.findall(rb'mergeCell ref="([A-Z]+)(\d+):\1(\d+)"', xml):
        column = column_index_from_string(letters.decode()) - 1
        top, *below = rows[int(first) - 1 : int(last)] or [[]]
        for row in below:
            if row and column < len(top):
                row.extend([""] * (column + 1 - len(row)))
                row[column] = top[column]
