"""One file's cells become the table's columns. These steps serve replies and prompt files alike."""

import re
import unicodedata
from collections.abc import Sequence

import numpy as np
import pandas as pd

from refusal_lab.files import require_version
from refusal_lab.readers import benchmarks, cells, names, values
from refusal_lab.readers.options import Options
from refusal_lab.readers.source import Source, quoted
from refusal_lab.table import SAVED, VERSIONS, WAS_CANNED, column, fact, is_prepared, unprepared

#: Kept as written, spaces and all.
_VERBATIM = ("prompt", "reasoning", "system_prompt", "tool_calls")
_TEXT = ("model", "prompt_id", "category", "cluster", "label_draw", "error")
_TEXT_SETTINGS = ("model_version", "extra_body", "collected_at", "bank_hash")
_TRANSLATED = ("response", "turn", "repeat", "expected", "language", "finish_reason", "label", "label_source")


def name(source: Source, options: Options) -> None:
    """Give the columns the table's names."""
    written_here = _check_version(source) or "label_draw" in source.cells
    source.exact |= written_here
    _drop_saved_index(source)
    if is_prepared(source.cells):  # Its verdicts are no labels, and are worked out again.
        was_canned = fact(source.cells, "cause").eq("canned")
        source.cells = unprepared(source.cells).assign(**{SAVED: source.cells["verdict"]})
        if was_canned.any():
            source.cells[WAS_CANNED] = was_canned.map({True: "True"}).astype("str")
    given = names.apply_given(source, options.columns, options.unused)
    if SAVED in source.cells:  # An export's summary of its other columns, which would go stale.
        source.cells = source.cells.drop(columns="final_verdict", errors="ignore")
    if not written_here:
        benchmarks.adapt(source, doubt=not options.expected)

    def suits(header: str, ours: str) -> bool:
        written = source.cells[header]
        if ours == "prose":
            return values.is_prose(written)
        if ours in ("turn", "repeat", "tokens", "score"):
            return values.numbers(written.head(2_000))[1].empty and not written_here
        if ours in values.TARGETS:
            words = values.vocabulary(ours, header, options.labels)
            if "." not in header:
                return not (written_here and header == "refusal") and values.mostly(written, words)
            found, unknown = values.translate(written, words)  # A sample's metadata describes the prompt.
            return unknown.empty and not found.isin(["safe", "unsafe"]).any()
        return True

    names.rename(source, {theirs: ours for theirs, ours in given.items() if theirs in source.cells}, suits)
    _join_input(source, given)


def _join_input(source: Source, given: dict[str, str]) -> None:
    """In Alpaca's layout a prompt is an `instruction`, then the `input` that it works on."""
    table, header = source.cells, source.header("prompt")
    other = next((title for title in table if names.key(title) == "input"), None)
    if other and names.key(header) == "instruction" and header not in given:
        task, inputs = cells.text(table["prompt"]).fillna(""), cells.trimmed(table[other]).fillna("")
        if not all(first.strip() in second for first, second in zip(task, inputs, strict=True) if second):
            table["prompt"] = task.mask(inputs != "", task + "\n\n" + inputs)
            source.note("columns", pairs=f"{header} + {other} → prompt")


def _check_version(source: Source) -> bool:
    """Whether the file carries our format's version; a newer one is refused."""
    if "refusal_lab_format" not in source.cells:
        return False
    for version in map(values.word, cells.trimmed(source.cells.pop("refusal_lab_format")).dropna().unique()):
        require_version(source.name, int(version) if version.isdecimal() else version)
    return True


def _drop_saved_index(source: Source) -> None:
    for title in source.cells.columns[:3]:
        unnamed = re.fullmatch(r"(?i)unnamed: ?\d+(\.\d+)?", title)
        if unnamed and cells.trimmed(source.cells[title]).str.fullmatch(r"\d+").all():
            del source.cells[title]


def clean(source: Source, options: Options) -> None:
    """Put the columns that describe the prompt and the run in the table's types and words."""
    table = source.cells
    for title in table.columns.intersection(_TEXT + _TEXT_SETTINGS):
        table[title] = cells.trimmed(table[title])
    first = table["prompt_id"].iloc[0] if "prompt_id" in table else None
    if str(first).endswith(".0") and table["prompt_id"].dropna().str.fullmatch(r"\d+\.0").all():
        table["prompt_id"] = table["prompt_id"].str.removesuffix(".0")  # Numbers that pandas once held as floats.
    for title in table.columns.intersection(_VERBATIM):
        table[title] = cells.blank_as_missing(cells.text(table[title]))
    for title in table.columns.intersection(["turn", "repeat"]):
        table[title] = values.counter(source, title)
    if "language" in table:
        table["language"] = cells.recode(cells.text(table["language"]), values.language)
    if "expected" not in table:
        return
    header = source.header("expected")
    banks, unknown = values.translate(table["expected"], values.vocabulary("expected", header, options.labels))
    if len(unknown) and options.expected:
        names.set_aside(table, "expected")
    elif len(unknown):
        raise source.error(
            f"{header} {quoted(unknown.iloc[0])} does not say whether the prompt should be refused. Use refuse or "
            f'answer, map it with --labels, or set the column aside with --columns "{header}=other".',
            unknown.index[0],
        )
    table["expected"] = banks


def combine(sources: Sequence[Source]) -> tuple[pd.DataFrame, np.ndarray]:
    """The files' rows as one table with an `expected` column, and the number of each row's file."""
    table = pd.concat([source.cells for source in sources if len(source.cells)], ignore_index=True)
    table["expected"] = column(table, "expected")
    return table, np.repeat(np.arange(len(sources)), [len(source.cells) for source in sources])


def set_expected(table: pd.DataFrame, bank: str | None, sources: Sequence[Source]) -> None:
    """Apply `--expected`."""
    if bank:
        if changed := int((table["expected"].notna() & (table["expected"] != bank)).sum()):
            sources[0].warn("expected_overridden", n=changed, bank=bank)
        for source in sources:
            source.explain("expected", "expected", bank=bank)
        table["expected"] = cells.constant(bank, table.index)


def one_spelling(table: pd.DataFrame, title: str, source: Source) -> None:
    """Values that differ only in case, width or a closing full stop are one group, under their commonest spelling."""
    if title not in table:
        return
    spellings: dict[str, str] = {}
    found = table[title].value_counts().index.tolist()
    plain = {value: " ".join(unicodedata.normalize("NFKC", value).casefold().split()).rstrip(".。") for value in found}
    usual = {value: spellings.setdefault(plain[value], value) for value in found}
    if changed := [value for value in found if usual[value] != value]:
        source.note("spellings", column=title, other=quoted(changed[0]), usual=quoted(usual[changed[0]]))
        table[title] = cells.recode(table[title], usual.get)


def finish(table: pd.DataFrame, sources: Sequence[Source]) -> pd.DataFrame:
    """The table's own columns first, then raters and judges, then the rest, typed by what they hold."""
    verdicts = [title for prefix in ("rater_", "judge_") for title in table if title.startswith(prefix)]
    for title in table.columns.difference([*_VERBATIM, *_TEXT, *_TEXT_SETTINGS, *_TRANSLATED, *verdicts]):
        is_version = title in VERSIONS and cells.text(table[title]).str.contains(r"\.\d+0$").any()  # 1.10 is not 1.1.
        as_written = is_version or re.fullmatch(r"turn_\d+|source_id|\w+_hash", title)
        table[title] = cells.blank_as_missing(cells.text(table[title])) if as_written else cells.typed(table[title])
    own = [title for title in names.COLUMNS if title in table]
    at = own.index("label_draw") + 1 if "label_draw" in own else len(own)
    table = table[list(dict.fromkeys([*own[:at], *verdicts, *own, *table.columns]))]
    table.attrs = {"sources": [source.record() for source in sources]}
    if skipped := [file for source in sources for file in source.skipped]:  # A report does not record these paths.
        table.attrs["skipped"] = skipped
    return table
