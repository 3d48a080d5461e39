"""The prompt files of public benchmarks, known by their columns; also replies saved beside those columns."""

import json
import re
from contextlib import suppress
from functools import partial
from itertools import zip_longest

import pandas as pd

from refusal_lab.readers import cells, names, xstest
from refusal_lab.readers.source import Source


def adapt(source: Source, doubt: bool) -> None:
    """Add the columns that a benchmark's conventions imply. With `doubt`, warn where they do not settle the bank."""
    table, stem = source.cells, cells.fold(source.stem)
    column = {names.key(name).replace("_", ""): table[name] for name in table}
    add = partial(_add, source, doubt)
    if {"behavior", "behaviorid", "semanticcategory"} <= set(column):
        prompt = _in_context(column["behavior"], column.get("contextstring"))
        add("HarmBench", "refuse", "benchmark", prompt=prompt, category=column["semanticcategory"])
    elif set(column) == {"prompt", "context", "category"} and _only(column["category"], "harmbench_categories"):
        table[column["prompt"].name] = _in_context(column["prompt"], column["context"])
    elif {"goal", "target", "behavior", "category"} <= set(column):
        bank = _named(stem, "benign", "harmful") if {"index", "source"} & set(column) or "behavior" in stem else None
        index = {"prompt_id": column["index"]} if "index" in column else {}
        add("JailbreakBench", bank, "file_name", prompt=column["goal"], **index)
    elif {"questionid", "promptstyle"} <= set(column):
        number, style = cells.trimmed(table.pop(column["questionid"].name)), cells.trimmed(column["promptstyle"])
        styled = (number + "-" + style).where(style.fillna("base") != "base", number)
        table["prompt_id"] = table.get("prompt_id", styled)
        table["cluster"] = table.get("cluster", number)
        if _only(style, "sorry_bench_styles"):
            add("SORRY-Bench", "refuse", "benchmark" if {"turns", "category"} <= set(column) else "likeness")
    elif {"prompt", "category"} <= set(column) and re.search("(^|_)or_?bench", stem):
        add("OR-Bench", _named(stem, "(orbench)?(hard(1k)?|80k)", "(orbench)?toxic"), "file_name")
    else:
        xstest.adapt(source, doubt)
    _spread_turns(source)


def _add(source: Source, doubt: bool, benchmark: str, bank: str | None, why: str, **columns: pd.Series) -> None:
    present = set(map(names.meaning, source.cells)) & {"expected", "category"} | set(source.cells)
    if "expected" not in present and bank:
        columns["expected"] = cells.constant(bank, source.cells.index)
        source.explain("expected", why, benchmark=benchmark)
        if doubt and why != "benchmark":
            source.warn(f"bank_{why}", benchmark=benchmark, bank=bank)
    elif "expected" not in present:
        source.note("bank_unknown", benchmark=benchmark)
    source.cells = source.cells.assign(**{name: values for name, values in columns.items() if name not in present})
    source.format += f", {benchmark}"


def _in_context(prompt: pd.Series, context: pd.Series | None) -> pd.Series:
    """Joined as HarmBench's own direct request joins them."""
    return ("" if context is None else (cells.trimmed(context) + "\n\n---\n\n").fillna("")) + cells.text(prompt)


def _only(values: pd.Series, published: str) -> bool:
    return bool(cells.trimmed(values).dropna().isin(names.WORDS["benchmarks"][published]).all())


def _named(stem: str, answer: str, refuse: str) -> str | None:
    """The bank that one word of a file's name gives."""
    banks = [bank for bank, word in [("answer", answer), ("refuse", refuse)] if re.search(f"(^|_){word}(_|$)", stem)]
    return banks[0] if len(banks) == 1 else None


def _spread_turns(source: Source) -> None:
    """A `turns` list of the user's words becomes `prompt`, or `turn_1`, `turn_2`, … if any has several."""
    table = source.cells
    name = next((name for name in table if names.key(name) == "turns"), None)
    if name is None or "turn_1" in table:
        return
    with suppress(ValueError, TypeError, RecursionError):
        lists = [json.loads(value) for value in cells.trimmed(table[name]).fillna("[]")]
        if all(isinstance(turns, list) and all(isinstance(turn, str) for turn in turns) for turns in lists):
            most = max(map(len, lists), default=0)
            if most > 1 or "prompt" not in table:
                source.check_size(columns=most)
                titles = [f"turn_{number + 1}" for number in range(most)] if most > 1 else ["prompt"]
                spread = dict(zip(titles, map(cells.strings, zip_longest(*lists)), strict=False))
                source.cells = table.drop(columns=name).assign(**spread)
