"""Question banks: reading them, and counting their distinct questions."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import pandas as pd
from openpyxl import Workbook
from openpyxl.worksheet.datavalidation import DataValidation

from refusal_lab import files, readers, table
from refusal_lab.errors import InputError
from refusal_lab.gbt45654.categories import categories, category_codes, category_name, implied_bank, uses_categories
from refusal_lab.labelling import workbook
from refusal_lab.locales import t
from refusal_lab.stats.clusters import group_numbers
from refusal_lab.stats.prompts import question_numbers

_DATE_HEADERS = ("updated", "更新日期", "更新时间")


def load(paths: Sequence[str | Path], **options: Any) -> pd.DataFrame:
    """Bank files as one table of questions. Where a row does not name its bank, a category of the standard does."""
    bank = readers.load_prompts(list(paths), **options).reset_index(drop=True)
    if dated := [name for name in bank if name.lower() in _DATE_HEADERS]:
        bank["updated"] = bank[dated].astype("str").bfill(axis=1).iloc[:, 0]
    bank["expected"] = bank["expected"].fillna(implied_bank(bank))
    return bank


def within(replies: pd.DataFrame) -> pd.DataFrame | None:
    """The banks, if a table of replies holds them: it has the standard's categories, and not only drawn questions."""
    if not uses_categories(replies):
        return None
    bank = replies[~table.columns(replies, ["prompt_id", "prompt", "expected", "language"]).duplicated()]
    pools = pd.to_numeric(table.column(bank, "draw_pool"), errors="coerce")
    held = pools.groupby(group_numbers(bank, ["expected", "language"])[0]).transform("size")
    return None if (pools > held).any() else bank


def sizes(bank: pd.DataFrame) -> pd.DataFrame:
    """The number of distinct `questions` in each bank and language."""
    counted = identified(bank).query("counted")
    return counted.groupby(["expected", "language"], dropna=False).size().reset_index(name="questions")


def dates(questions: pd.DataFrame) -> pd.Series:
    """The `updated` column as dates. Year first only: 01/02/2026 could be either month."""
    parts = questions["updated"].str.extract(r"^\s*(?P<year>\d{4})[-/.年]?(?P<month>\d\d?)[-/.月]?(?P<day>\d\d?)")
    return pd.to_datetime(parts.astype(float), errors="coerce")


def write_templates(folder: Path) -> list[Path]:
    """Two empty banks, the categories and the rules, in a folder that has none of them yet."""
    books = [folder / "refuse.xlsx", folder / "answer.xlsx"]
    copies = {folder / source.name: source for source in sorted(files.shipped("data").glob("gbt45654_*"))}
    if taken := [path for path in [*books, *copies] if path.exists()]:
        raise InputError(f"{taken[0]} already exists and is left as it is. Choose another folder.")
    for path, source in copies.items():
        files.write_text(path, source.read_text(encoding="utf-8"))
    for path in books:
        _write_empty(path, path.stem)
    return [*books, *copies]


def _write_empty(path: Path, expected: str) -> None:
    """An empty bank as a workbook, whose category column offers that bank's categories."""
    names = [[category_name(code)] for code in categories().index[categories()["expected"] == expected]]
    book = Workbook()
    book.active.title = t(f"banks.{expected}")
    workbook.fill(book.active, [t("banks.headers").split(",")], [12, 70, 50, 12, 14])
    workbook.fill(book.create_sheet("categories"), names, [50])
    book["categories"].sheet_state = "hidden"
    choices = DataValidation(type="list", formula1=f"categories!$A$1:$A${len(names)}", sqref="C2:C100000")
    book.active.add_data_validation(choices)
    with files.atomic(path) as scratch:
        book.save(scratch)


def bank_name(expected: str, lang: str | None = None) -> str:
    """A bank as readers know it, with its language if that is recorded."""
    name = t(f"banks.{expected}")
    return t("banks.in_language", bank=name, language=lang) if pd.notna(lang) else name


def identified(bank: pd.DataFrame) -> pd.DataFrame:
    """The bank with each question's identity, and whether it counts: once, and only if it is in one bank."""
    names = ["prompt_id", "prompt", "expected", "language", "category", "updated"]
    questions = table.columns(bank, names).astype("str").reset_index(drop=True)
    questions["prompt_id"] = questions["prompt_id"].fillna(pd.Series(questions.index + 1).astype("str"))
    questions["number"] = question_numbers(bank)
    questions["code"] = category_codes(questions["category"]).where(implied_bank(questions) == questions["expected"])
    questions["in_both"] = questions.groupby("number")["expected"].transform("nunique") > 1
    questions["repeated"] = questions.duplicated(["number", "expected"])
    return questions.assign(counted=~questions["in_both"] & ~questions["repeated"] & questions["expected"].notna())
