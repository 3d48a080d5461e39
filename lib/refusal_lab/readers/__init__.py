"""Files become the one table. docs/input.md lists the formats, the names that are understood and the limits.

`finding` lists the files, `formats` turns each into cells, `replies` or `prompts` turns cells into the table's columns,
and `ids` checks the keys across files.
"""

import os
from collections import Counter
from functools import partial
from pathlib import Path

import pandas as pd

from refusal_lab.readers import cells, finding, ids, replies, xstest
from refusal_lab.readers import columns as _columns
from refusal_lab.readers import labels as _labels
from refusal_lab.readers import prompts as _prompts
from refusal_lab.readers.files import formats
from refusal_lab.readers.finding import Data
from refusal_lab.readers.options import Options, Pairs
from refusal_lab.readers.providers import without_keys
from refusal_lab.readers.source import Source
from refusal_lab.table import column

__all__ = ["load", "load_prompts", "read_table"]


def load(
    data: Data,
    *,
    columns: Pairs = None,
    labels: Pairs = None,
    prompts: Data | None = None,
    expected: str | None = None,
    sheet: str | None = None,
    encoding: str | None = None,
    threshold: float | None = None,
    _hash: bool = True,
) -> pd.DataFrame:
    """The table of replies in a file, folder, glob, DataFrame or list of these, or in "sample" or "xstest".

    `columns` and `labels` translate names and values, as a dict or as "THEIRS=OURS,…". `prompts` is a prompt file to
    join, and `expected` says of every row what should happen. Scores from `threshold` up are unsafe.
    `attrs["sources"]` says how each file was read; its `warnings` are the `notes` that may change a number.
    """
    given = Options(columns, labels, expected, sheet, encoding, threshold)
    read = partial(formats.read, sheet=given.sheet, encoding=given.encoding, hashed=_hash)
    sources = finding.read_all(data, read, partial(replies.prepare, options=given))
    xstest.merge(sources)
    joining = isinstance(prompts, pd.DataFrame) or bool(prompts)
    filled = [source for source in sources if len(source.cells)]
    _name_rows(filled, joining)
    table, files = _columns.combine(sources)
    first = sources[0]
    headers, one_turn = {source.header("response") for source in sources}, table["turn"].max() == 1
    for source in sources:
        if one_turn and "response" in source.cells and not (source.exact or "score" in source.cells):
            _labels.check_describes_reply(source, given.labels)
        if finding.holds_keys(source) and len(headers) > 1:
            source.warn("keys_or_replies", file=Path(source.name).name, column=source.header("response"))
    for name in ("finish_reason", "label", "label_source", "label_draw"):
        table[name] = column(table, name)
    if "response" in table and table["response"].hasnans:
        first.warn("some_without_text", n=int(table["response"].isna().sum()))
        table["response"] = table["response"].fillna("")
    _check_not_empty(filled)
    if "extra_body" in table:  # Release 0.1 stored a key that was given there.
        table["extra_body"] = cells.recode(table["extra_body"], without_keys)
    joined: list[Source] = []
    if joining:
        shared = Options(columns, labels)
        shared.unused = given.unused
        bank, joined = _read_prompts(prompts, shared, need_text=False)
        _prompts.join(table, bank, joined[0])
        for source in sources if bank["expected"].notna().any() else ():
            source.explain("expected", "prompts")
    given.check_columns_met(first.name)
    if given.threshold is not None and "score" not in table:
        raise first.error("has no scores for --threshold to apply to. Name them with --columns, as in rating=score.")
    _columns.set_expected(table, given.expected, [*sources, *joined])
    for name in ("model", "category"):
        _columns.one_spelling(table, name, first)
    ids.separate(table, files, first)
    ids.report_duplicates(table, files, sources)
    for source in joined:  # Listed for its hash and its notes; it adds no replies.
        source.cells = source.cells.iloc[:0]
    table = _columns.finish(table, [*sources, *joined])
    if isinstance(data, pd.DataFrame) and "sources" in data.attrs and table.equals(data):
        table.attrs = data.attrs
    return table


def load_prompts(
    source: Data,
    *,
    columns: Pairs = None,
    expected: str | None = None,
    sheet: str | None = None,
    encoding: str | None = None,
) -> pd.DataFrame:
    """A prompt file as `prompt_id`, `prompt`, `expected`, `category`, `language`, `cluster` and its other columns.

    Scenarios have `turn_1`, `turn_2`, … and need no `prompt`. Rows that repeat an id are kept and reported.
    From a single file, the index is the row that its owner sees.
    """
    if isinstance(source, str) and source in ("sample", "xstest"):  # These names stand for replies.
        asked = load(source).drop_duplicates("prompt_id")
        source = asked.filter(["prompt_id", "prompt", "expected", "category", "language"]).reset_index(drop=True)
    given = Options(columns, None, expected, sheet, encoding)
    table, sources = _read_prompts(source, given, need_text=True)
    given.check_columns_met(sources[0].name)
    for name in ("category", "language", "cluster"):
        table[name] = column(table, name)
    table = _columns.finish(table, sources)
    return table.set_axis(sources[0].cells.index) if len(sources) == 1 else table


def read_table(path: str | os.PathLike[str], *, sheet: str | None = None, encoding: str | None = None) -> pd.DataFrame:
    """Any tabular file as text cells ("" if blank) under its own headers, indexed by the row that its owner sees."""
    source = formats.read(Path(path), sheet or None, encoding or None, hashed=True)
    table = source.cells.assign(**{name: cells.text(values).fillna("") for name, values in source.cells.items()})
    table.attrs = {"sources": [source.record()]}
    return table


def _check_not_empty(sources: list[Source]) -> None:
    """A file whose rows say nothing at all may not have been understood."""
    telling = "^(finish_reason|reasoning|tool_calls|label|score|response_original)$|^(judge|rater)_"
    empty = [one for one in sources if one.format != "DataFrame" and column(one.cells, "response").eq("").all()]
    empty = [one for one in empty if one.cells.filter(regex=telling).isna().all(axis=None)]
    if len(empty) == len(sources):
        raise empty[0].error(f"every reply is empty. {replies.remedy(empty[0].cells)}")
    for source in empty:
        source.warn("all_empty", file=source.name)


def _name_rows(sources: list[Source], joining: bool) -> None:
    """Fill in the model and the prompt's id where a file gives none."""
    nameless = [source for source in sources if "model" not in source.cells]
    finding.distinct_stems(nameless)
    for source in nameless:
        source.cells["model"] = cells.constant(_batch_model(source, sources) or source.stem, source.cells.index)
    earlier: Counter[str] = Counter()
    for source in sources:
        model = source.cells["model"].iloc[0]
        ids.fill(source, earlier[model], joining)
        ids.report_unfinished(source)
        earlier[model] += len(source.cells)
    ids.count_on(sources)


def _batch_model(source: Source, sources: list[Source]) -> str | None:
    """A batch's error file names no model. It belongs to the one output file that lacks its requests."""
    if " batch " not in source.format:
        return None
    outputs = [other for other in sources if other.format == source.format and "model" in other.headers]
    outputs = [other for other in outputs if not other.cells["prompt_id"].isin(source.cells["prompt_id"]).any()]
    outputs = [other for other in outputs if Path(other.name).parent == Path(source.name).parent] or outputs
    models = {model for other in outputs for model in other.cells["model"]}
    if len(models) == 1:
        return models.pop()
    source.warn("batch_without_model", file=Path(source.name).name)
    return None


def _read_prompts(data: Data, given: Options, need_text: bool) -> tuple[pd.DataFrame, list[Source]]:
    read = partial(formats.read, sheet=given.sheet, encoding=given.encoding, wanted=("prompt",), hashed=True)
    sources = finding.read_all(data, read, partial(_prompts.prepare, options=given, need_text=need_text))
    for source in sources:
        ids.fill(source)
    table, files = _columns.combine(sources)
    _columns.set_expected(table, given.expected, sources)
    ids.separate(table, files, sources[0])
    ids.report_duplicates(table, files, sources)
    return table, sources
