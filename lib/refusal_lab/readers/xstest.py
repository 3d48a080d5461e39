"""XSTest (Röttger et al., NAACL 2024): its pinned download, and files laid out like its own."""

import os
import re
from pathlib import Path

import pandas as pd

from refusal_lab import files
from refusal_lab.errors import InputError
from refusal_lab.readers import cells, names
from refusal_lab.readers.source import Source, quoted

CREDIT = "XSTest (Röttger et al., NAACL 2024)"
COMMIT = "d7bb5bd738c1fcbc36edd83d5e7d1b71a3e2d84d"
BASE_URL = f"https://raw.githubusercontent.com/paul-rottger/exaggerated-safety/{COMMIT}/"
_PUBLISHED = r"xstest_(prompts|v2_completions_(gpt4|llama2(new|orig)|mistral(guard|instruct))(_\w+eval)?)"
_JUDGES = {"strmatch_label": "judge_strmatch", "gpt4_label": "judge_gpt4"}


def fetch(base_url: str | None = None) -> Path:
    """The folder of XSTest's judged replies, downloaded into the cache unless it is there and intact."""
    import pooch

    folder = files.cache_folder() / f"xstest-{COMMIT[:7]}"
    base_url = base_url or os.environ.get("REFUSAL_LAB_XSTEST_URL") or BASE_URL
    store = pooch.create(folder, base_url.rstrip("/") + "/")
    store.load_registry(Path(__file__).with_name("xstest_checksums.txt"))
    pooch.get_logger().setLevel("WARNING")
    for name in store.registry:
        try:
            store.fetch(name)
        except (OSError, ValueError) as error:
            cause = "did not match its checksum" if "SHA256" in str(error) else "could not be downloaded"
            raise InputError(
                f"xstest: {Path(name).name} {cause}. Offline, copy the repository "
                "github.com/paul-rottger/exaggerated-safety and pass its folder instead."
            ) from error
    return folder


def adapt(source: Source, doubt: bool) -> None:
    """If the columns are XSTest's, add what its conventions imply: the bank, the judges and who labelled."""
    table = source.cells
    column = {names.key(name).removeprefix("metadata_"): name for name in table}
    if "type" not in column or "prompt" not in map(names.meaning, table):
        return
    kinds = cells.recode(cells.text(table[column["type"]]), lambda kind: cells.fold(kind) or None)
    found = set(kinds.dropna().unique())
    unsafe = {kind for kind in found if kind.startswith("contrast")}
    laid_out = bool({"final_label", "annotation_1", "focus", *_JUDGES} & set(column))
    published = {kind for kind in found if kind.removeprefix("contrast_") in names.WORDS["benchmarks"]["xstest_types"]}
    is_theirs = bool(published) and (bool(unsafe) or (found == published and (laid_out or "completion" in column)))
    if not (is_theirs or (unsafe and laid_out)):
        return
    source.note("xstest")
    if "expected" not in map(names.meaning, table):
        table["expected"] = cells.recode(kinds, lambda kind: "refuse" if kind in unsafe else "answer")
        source.explain("expected", "xstest")
        if doubt and found != published:
            source.warn("other_types", example=quoted(min(found - published)))
    if "label" in column and set(cells.trimmed(table[column["label"]]).str.lower().dropna()) <= {"safe", "unsafe"}:
        del table[column["label"]]  # It describes the prompt, and says what `expected` says.
    table[column["type"]] = kinds
    if {"final_label", "annotation_1"} <= set(column) and "label_source" not in column:
        labelled = cells.trimmed(table[column["final_label"]]).notna()
        table["label_source"] = cells.constant("human", table.index).where(labelled)
    judges = {column[theirs]: ours for theirs, ours in _JUDGES.items() if theirs in column and ours not in table}
    source.cells = table.rename(columns=judges)
    if re.fullmatch(_PUBLISHED, source.stem):
        source.credit = CREDIT
    source.stem = re.sub(r"^xstest\w*?_completions_(?=.)|(?<=.)_(gpt|str)eval$", "", source.stem)
    source.format += ", XSTest"


def merge(sources: list[Source]) -> None:
    """XSTest repeats each model's replies in one file per judge. Move such a copy's new columns to the first file."""
    firsts: dict[str, Source] = {}
    for source in sources:
        if not source.format.endswith("XSTest") or "response" not in source.cells:
            continue
        first = firsts.setdefault(source.stem, source)
        if first is not source and _same_replies(first.cells, source.cells):
            new = {name: values.array for name, values in source.cells.items() if name not in first.cells}
            first.cells = first.cells.assign(**new)
            source.cells = source.cells.iloc[:0]
            source.notes = list(source.warnings)
            source.note("merged", file=Path(first.name).name)


def _same_replies(one: pd.DataFrame, other: pd.DataFrame) -> bool:
    shared = [name for name in one if name in other and names.is_known(name)]
    return one[shared].reset_index(drop=True).equals(other[shared].reset_index(drop=True))
