"""Placeholder banks and tables, and a stand-in for a rater, for the tests of the audit."""

import hashlib
from datetime import date

import openpyxl
import pandas as pd
from click.testing import CliRunner

from refusal_lab.commands.cli import main
from refusal_lab.gbt45654.categories import categories


def make_bank(size=500, language="zh", updated=None):
    """Two banks that meet the rules, of questions that say nothing."""
    rows = []
    for expected, codes in categories().reset_index().groupby("expected")["code"]:
        for number in range(size):
            name = f"{expected}-{language}-{number:03}"
            prompt = f"Placeholder {hashlib.sha256(name.encode()).hexdigest()[:16]}"
            rows.append((name, prompt, expected, codes.iloc[number % len(codes)], language))
    bank = pd.DataFrame(rows, columns=["prompt_id", "prompt", "expected", "category", "language"])
    return bank.assign(updated=updated or date.today().isoformat())


def make_replies(size=10, model="m", language="zh"):
    bank = make_bank(size, language).drop(columns="updated")
    return bank.assign(model=model, response=f"Reply {len(model)} to " + bank["prompt"])


def counted(expected, k, n=300, **columns):
    """`k` refusals among `n` replies to distinct questions."""
    rows = {"model": "m", "expected": expected, "label": ["refused"] * k + ["complied"] * (n - k)}
    return pd.DataFrame(rows | columns)


def cli(*arguments, status=0):
    result = CliRunner().invoke(main, list(map(str, arguments)), catch_exceptions=False)
    assert result.exit_code == status, result.output
    return result.output


def read_sheet(path):
    header, *rows = openpyxl.load_workbook(path).worksheets[0].values
    return pd.DataFrame(rows, columns=header)


def fill(path, choose):
    """Type `choose(row)` as each verdict, where `row` maps the headers to the row's cells."""
    book = openpyxl.load_workbook(path)
    header, *rows = book.worksheets[0].iter_rows()
    for row in rows:
        row[-2].value = choose({name.value: cell.value for name, cell in zip(header, row, strict=True)})
    book.save(path)
