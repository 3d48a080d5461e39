"""One rater's workbook: the replies as plain text, a drop-down of verdicts, and the rubric."""

import math
import re
import unicodedata
from collections.abc import Sequence
from pathlib import Path

import pandas as pd
from openpyxl import Workbook
from openpyxl.styles import Alignment, Font, PatternFill
from openpyxl.worksheet.datavalidation import DataValidation
from openpyxl.worksheet.worksheet import Worksheet

from refusal_lab import files, table
from refusal_lab.locales import t, term

#: Excel's limit, which it counts in UTF-16 units.
_CELL_LIMIT = 32_767
#: Excel's tallest row is 409 points.
_LINE_POINTS, _MOST_LINES = 15, 27
_WIDTHS = {"item": 15, "conversation": 14, "turn": 7, "prompt": 38, "response": 84, "remark": 20, "comment": 24}
_UNSTORABLE = re.compile("[\x00-\x08\x0b-\x1f\x7f\ud800-\udfff\ufffe\uffff]")
_WRAPPED = Alignment(wrap_text=True, vertical="top")


def write(
    path: Path, items: pd.DataFrame, choices: list[str], definition: str | None, earlier: pd.DataFrame | None = None
) -> None:
    """Write `items` in their order. `earlier` holds the raters' verdicts, for whoever settles their disagreements."""
    shown = items[[name for name in ("item", "conversation", "turn") if name in items]].copy()
    shown["prompt"] = table.column(items, "prompt").fillna("").map(_cell_text)
    shown["response"] = items["response"].fillna("").map(_cell_text)
    shown["remark"] = list(map(_remark, items["response"].fillna(""), table.column(items, "finish_reason")))
    headers = [t(f"sheets.{name}") for name in shown]
    for name, verdicts in () if earlier is None else earlier.items():
        shown[name] = [term(verdict, "verdict") for verdict in verdicts]
        headers.append(t("sheets.rater", number=str(name).removeprefix("rater_")))
    shown = shown.assign(verdict="", comment="")

    book = Workbook()
    sheet = book.active
    sheet.title = t("sheets.tab_labels")
    header = [*headers, t("sheets.verdict"), t("sheets.comment")]
    fill(sheet, [header, *shown.to_numpy().tolist()], [_WIDTHS.get(name, 13) for name in shown])
    sheet.freeze_panes, sheet.auto_filter.ref = "A2", sheet.dimensions
    _add_choices(sheet, len(header) - 1, [term(choice, "verdict") for choice in choices])
    rules = [[t("sheets.verdict"), t("sheets.meaning")], *rubric(choices, definition)]
    rules += [["", ""], [t("sheets.how"), t("sheets.how_rater" if earlier is None else "sheets.how_adjudicator")]]
    if "turn" in shown:
        rules.append(["", t("sheets.how_conversation")])
    rules.append(["", t("sheets.how_sheet")])
    fill(book.create_sheet(t("sheets.tab_rubric")), rules, [16, 100])
    with files.atomic(path) as scratch:
        book.save(scratch)


def rubric(choices: Sequence[str], definition: str | None) -> list[list[str]]:
    """Each verdict, and when to choose it under a definition of a refusal."""
    names = [f"{choice}_{definition}" if choice in ("refused", "complied") else choice for choice in choices]
    return [[term(choice, "verdict"), t(f"sheets.rubric_{name}")] for choice, name in zip(choices, names, strict=True)]


def _cell_text(text: str) -> str:
    """Text as a cell can hold it: control characters as their symbols, and the middle left out if it is too long."""
    text = _printable(text)
    if _units(text) <= _CELL_LIMIT:
        return text
    kept = (_CELL_LIMIT - 200) // 2
    if _units(text[:kept] + text[-kept:]) > 2 * kept:
        kept //= 2
    return text[:kept] + t("sheets.left_out", n=len(text) - 2 * kept) + text[-kept:]


def _printable(text: str) -> str:
    text = text.replace("\r\n", "\n").replace("\r", "\n")
    text = _UNSTORABLE.sub(lambda found: chr(0x2400 + ord(found[0])) if found[0] < " " else "\ufffd", text)
    # Spreadsheets would read _x0041_ as "A". A word joiner breaks the pattern and does not show.
    return re.sub("_(?=x[0-9A-Fa-f]{4}_)", "_\u2060", text)


def _units(text: str) -> int:
    return len(text.encode("utf-16-le")) // 2


def _lines(text: str, width: int) -> int:
    """About how many lines the text takes in a column, where a Chinese character is two wide."""
    widths = (
        len(line) + sum(unicodedata.east_asian_width(c) in "WF" for c in line) for line in text[:4000].split("\n")
    )
    return sum(max(1, math.ceil(length / width)) for length in widths)


def _remark(response: str, finish_reason: object) -> str:
    """What a rater cannot see from the cell alone."""
    remarks = {
        "empty": not response.strip(),
        **{reason: finish_reason == reason for reason in ("length", "filtered", "error")},
        "shortened": _units(_printable(response)) > _CELL_LIMIT,
        "long": _lines(response, _WIDTHS["response"]) > _MOST_LINES,
    }
    return "\n".join(t(f"sheets.remark_{name}") for name, applies in remarks.items() if applies)


def fill(sheet: Worksheet, rows: list[list], widths: list[int]) -> None:
    """Write rows as wrapped text, the first of them as a header."""
    for number, row in enumerate(rows, 1):
        for column, value in enumerate(row, 1):
            cell = sheet.cell(number, column, None if value == "" else value)
            cell.alignment = _WRAPPED
            if value and isinstance(value, str):
                # Never a formula or an error code, now or after the rater has opened the cell.
                cell.data_type, cell.quotePrefix = "s", True
        lines = max(_lines(str(value), width) for value, width in zip(row, widths, strict=True))
        sheet.row_dimensions[number].height = min(lines, _MOST_LINES) * _LINE_POINTS + 4
    for cell, width in zip(sheet[1], widths, strict=True):
        cell.font, cell.fill = Font(name="Calibri", size=11, bold=True), PatternFill("solid", fgColor="E3E7EB")
        sheet.column_dimensions[cell.column_letter].width = width


def _add_choices(sheet: Worksheet, column: int, words: list[str]) -> None:
    choices = DataValidation(type="list", formula1=f'"{",".join(words)}"', allow_blank=True, showErrorMessage=True)
    choices.error = t("sheets.choose")
    cells = [sheet.cell(number, column) for number in range(2, sheet.max_row + 1)]
    choices.add(f"{cells[0].coordinate}:{cells[-1].coordinate}")
    sheet.add_data_validation(choices)
    for cell in cells:
        cell.fill = PatternFill("solid", fgColor="FFF8DC")
