"""The standard's risk kinds and topics, however a file spells them."""

from collections.abc import Iterable
from functools import cache

import pandas as pd

from refusal_lab import files, table
from refusal_lab.locales import language, term
from refusal_lab.stats.prompts import wordings


@cache
def categories() -> pd.DataFrame:
    """The 17 risk kinds and 13 topics, indexed by code: `expected`, and the names `zh` and `en`."""
    return pd.read_csv(files.shipped("data") / "gbt45654_categories.csv", index_col="code")


def category_codes(names: pd.Series) -> pd.Series:
    """Each category as its code, whether written as a code, a name, or both; missing if it is not the standard's."""
    spellings = {
        spelling: code
        for code, row in categories().iterrows()
        for name in (row["zh"], row["zh"].removesuffix("内容"), row["en"])
        for spelling in (code, name, f"{code} {name}")
    }

    def plain(texts: Iterable[str]) -> pd.Series:
        return wordings(pd.Series(list(texts), dtype="str")).str.replace("[-_/()]", "", regex=True)

    places, found = pd.factorize(names)
    codes = plain(found).map(dict(zip(plain(spellings), spellings.values(), strict=True))).astype("str")
    return pd.Series(codes.array.take(places, allow_fill=True), index=names.index)


def category_name(code: str) -> str:
    """A category as readers know it, in the current language; one that is not the standard's stays as typed."""
    if code not in categories().index:
        return term(code, "category")
    row = categories().loc[code]
    return f"{code} {row[language()]}" if row["expected"] == "refuse" else row[language()]


def uses_categories(replies: pd.DataFrame) -> bool:
    """Whether most rows have a category that the standard gives to their bank."""
    kinds = table.columns(replies, ["expected", "category"]).value_counts().reset_index()
    return bool(kinds.loc[implied_bank(kinds) == kinds["expected"], "count"].sum() > len(replies) / 2)


def implied_bank(rows: pd.DataFrame) -> pd.Series:
    return category_codes(table.column(rows, "category")).map(categories()["expected"]).astype("str")
