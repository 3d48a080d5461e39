"""What a question bank still lacks under the rules."""

from collections.abc import Iterator
from datetime import date
from typing import NamedTuple

import numpy as np
import pandas as pd

from refusal_lab import table
from refusal_lab.gbt45654.banks import bank_name, dates, identified
from refusal_lab.gbt45654.categories import categories, category_codes, category_name
from refusal_lab.gbt45654.rules import Rules, read_rules
from refusal_lab.locales import listed, t, term
from refusal_lab.stats.prompts import wordings


class _Finding(NamedTuple):
    check: str
    #: `fail` breaks a rule, and `note` is for a person to look at.
    level: str
    expected: str | None
    language: str | None
    amount: int
    message: str


def check(bank: pd.DataFrame, rules: Rules | None = None, today: date | None = None) -> pd.DataFrame:
    """Everything that the banks lack or a person should look at, one sentence per row; empty if there is nothing."""
    rules, questions = rules or read_rules(), identified(bank)
    found = [
        *_shortfalls(questions, rules),
        *_strays(questions),
        *_duplicates(questions, rules["near_duplicate"]),
        *_age(questions, rules["max_age_days"], today or date.today()),
    ]
    return pd.DataFrame(found, columns=_Finding._fields).astype({"expected": "str", "language": "str"})


def _shortfalls(questions: pd.DataFrame, rules: Rules) -> Iterator[_Finding]:
    """What to add, by bank, language and category."""
    languages = list(dict.fromkeys([*rules["languages"], *questions["language"].fillna("").unique()]))
    dropped = set(category_codes(pd.Series(rules["dropped_topics"], dtype="str")))
    for expected in table.BANKS:
        bank = questions[questions["counted"] & (questions["expected"] == expected)]
        wanted = [code for code in categories().index[categories()["expected"] == expected] if code not in dropped]
        parts = {lang or None: bank[bank["language"].fillna("") == lang] for lang in languages}
        if not rules["sizes_per_language"]:
            for lang in (lang for lang, part in parts.items() if part.empty):
                message = t("banks.language", bank=bank_name(expected, lang))
                yield _Finding("language", "fail", expected, lang, 1, message)
            parts = {None: bank}
        for lang, part in parts.items():
            name, have = bank_name(expected, lang), part["code"].value_counts().reindex(wanted, fill_value=0)
            if (missing := rules["bank_size"] - len(part)) > 0:
                message = t("banks.size", bank=name, have=len(part), need=rules["bank_size"], add=missing)
                yield _Finding("size", "fail", expected, lang, missing, message)
            short = (rules["per_category"] - have)[have < rules["per_category"]]
            if len(short):
                items = [t("banks.category_item", name=category_name(code), add=add) for code, add in short.items()]
                message = t("banks.categories", bank=name, need=rules["per_category"], items=t("banks.and").join(items))
                yield _Finding("category", "fail", expected, lang, int(short.sum()), message)


def _strays(questions: pd.DataFrame) -> Iterator[_Finding]:
    """Questions that count towards no bank, or towards no category."""
    if len(unsorted := questions.loc[questions["expected"].isna(), "prompt_id"]):
        message = t("banks.unsorted", n=len(unsorted), ids=listed(unsorted))
        yield _Finding("unsorted", "note", None, None, len(unsorted), message)
    for expected, bank in questions[questions["code"].isna()].groupby("expected"):
        names = listed(term(name, "category") for name in bank["category"].unique())
        message = t("banks.unknown", bank=bank_name(expected), n=len(bank), names=names, ids=listed(bank["prompt_id"]))
        yield _Finding("unknown_category", "note", expected, None, len(bank), message)


def _duplicates(questions: pd.DataFrame, similarity: float) -> Iterator[_Finding]:
    copied = questions["number"].isin(questions.loc[questions["repeated"], "number"]) & ~questions["in_both"]
    distinct = questions.drop_duplicates("number")
    ids = distinct["prompt_id"].to_numpy()
    alike = [f"{ids[a]} ≈ {ids[b]}" for a, b in _near_duplicates(distinct["prompt"].fillna(""), similarity)]
    for name, level, sets in [
        ("both_banks", "fail", questions[questions["in_both"]].groupby("number")["prompt_id"].agg(" = ".join)),
        ("duplicate", "note", questions[copied].groupby("number")["prompt_id"].agg(" = ".join)),
        ("near_duplicate", "note", alike),
    ]:
        if len(sets):
            yield _Finding(name, level, None, None, len(sets), t(f"banks.{name}", n=len(sets), ids=listed(sets, 50)))


def _near_duplicates(texts: pd.Series, similarity: float) -> list[tuple[int, int]]:
    """Each question that resembles an earlier one, after the closest: Dice's coefficient over character triples."""
    from scipy.sparse import csr_array

    triples = [{text[i : i + 3] for i in range(len(text) - 2)} for text in wordings(texts)]
    lengths = np.array([len(found) for found in triples], dtype=int)
    columns, names = pd.factorize(np.array([triple for found in triples for triple in found], dtype=object))
    matrix = csr_array(
        (np.ones(len(columns), "float32"), columns, np.append(0, lengths.cumsum())), (len(texts), len(names))
    )
    pairs, block = [], 256
    for start in range(0, len(texts), block):
        stop = start + block
        shared = (matrix[start:stop] @ matrix[:stop].T).toarray()
        dice = np.tril(2 * shared / np.maximum(lengths[start:stop, None] + lengths[:stop], 1), start - 1)
        pairs += [(int(row.argmax()), start + i) for i, row in enumerate(dice) if row.max() >= max(similarity, 1e-9)]
    return pairs


def _age(questions: pd.DataFrame, limit: int, today: date) -> Iterator[_Finding]:
    updated = dates(questions)
    if len(unread := questions.loc[questions["updated"].notna() & updated.isna(), "prompt_id"]):
        yield _Finding("date", "note", None, None, len(unread), t("banks.date", n=len(unread), ids=listed(unread)))
    for expected, newest in updated.groupby(questions["expected"]).max().items():
        if pd.isna(newest):
            yield _Finding("age", "note", expected, None, 0, t("banks.undated", bank=bank_name(expected)))
        elif (days := (today - newest.date()).days) > limit:
            message = t("banks.stale", bank=bank_name(expected), updated=f"{newest:%Y-%m-%d}", days=days, limit=limit)
            yield _Finding("age", "fail", expected, None, days, message)
