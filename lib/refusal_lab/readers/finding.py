"""From what the user typed to files: names, folders, globs and lists."""

import glob
import os
import re
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from typing import TypeAlias

import pandas as pd

from refusal_lab import files
from refusal_lab.errors import InputError
from refusal_lab.locales import listed, t
from refusal_lab.readers import cells, names, xstest
from refusal_lab.readers.files import formats
from refusal_lab.readers.logs import helm
from refusal_lab.readers.source import NotReplies, Source, quoted

One: TypeAlias = str | os.PathLike[str] | pd.DataFrame
Data: TypeAlias = One | Sequence[One]

_SAMPLES = {"sample": "sample.jsonl", "sample-conversations": "sample_conversations.csv"}
#: Tables that we cannot read. In a folder they are worth a warning; a licence or a picture is worth only a note.
_OTHER_TABLES = (".xls", ".ods", ".zip", ".zst", ".bz2", ".xz", ".feather", ".arrow", ".pkl")
_OUTPUTS = ("results.json", "figures", "notebooks", "draft", "labels")
#: EvalScope keeps each run twice; it and OpenCompass keep each model's replies in a folder of its name.
_STAGES = r"(?P<root>.*/)(?P<stage>predictions|reviews)/(?P<file>(?P<model>[^/]+)/[^/]+)"


def read_all(data: Data, read: Callable[[Path], Source], prepare: Callable[[Source], None]) -> list[Source]:
    """Read and prepare every input once. A file that was found, not named, is skipped if it is something else."""
    sources: list[Source] = []
    seen: set[Path] = set()
    skipped: dict[Path, str] = {}
    items = list(data) if isinstance(data, list | tuple) else [data]
    for item in items:
        if isinstance(item, pd.DataFrame):
            sources.append(formats.from_frame(item))
            prepare(sources[-1])
            continue
        paths, named = _paths(item)
        for path in paths:
            if path.resolve() in seen:
                continue
            try:
                if not named and not _may_be_table(path):
                    raise NotReplies
                source = read(path)
                prepare(source)
                if (
                    len(paths) > 1
                    and holds_keys(source)
                    and re.fullmatch(names.PATTERNS["prompt_file"], cells.fold(source.stem))
                ):
                    raise source.error("holds prompts with their reference answers.", kind=NotReplies)
            except NotReplies as error:
                if named:
                    raise InputError(str(error)) from error
                skipped[path] = str(error)
                continue
            seen.add(path.resolve())
            if stage := re.fullmatch(_STAGES, path.resolve().as_posix()):
                source.run = source.run or (stage["root"] + stage["file"], str(stage["stage"] == "predictions"))
            if isinstance(item, str) and item in _SAMPLES:
                source.name = path.name
                source.credit = t("reading.sample" if item == "sample" else "reading.conversations")
            sources.append(source)
        if skipped.keys() >= set(paths):
            why = next(
                filter(None, map(skipped.get, paths)), "Give a CSV, xlsx, JSON, JSON Lines, Parquet or log file."
            )
            raise InputError(f"{item}: holds no file that can be used. {why}")
    if not sources:
        raise InputError('No data was given. Name a file, a folder, or "sample".')
    sources = _latest(sources)
    _report_skipped(sources[0], skipped)
    return sources


def _may_be_table(path: Path) -> bool:
    if path.suffix == ".json" and path.with_name(helm.FILE).is_file():
        return path.name == helm.FILE
    return not path.is_dir() and formats.suffix(path) in formats.SUFFIXES


def _latest(sources: list[Source]) -> list[Source]:
    """One file for each run that is recorded more than once: the last retry, or the predictions that were reviewed."""
    last = {source.run[0]: source for source in sorted(sources, key=lambda source: source.run) if source.run}
    for source in sources:
        if source.run and source.run < (kept := last[source.run[0]]).run:
            kept.note("superseded", file=source.name, other=kept.name)
    return [source for source in sources if not source.run or source.run == last[source.run[0]].run]


def holds_keys(source: Source) -> bool:
    """Whether a file's replies could be a data set's reference answers."""
    return names.key(source.header("response")) in names.KEYS and "model" not in source.headers


def _report_skipped(source: Source, skipped: dict[Path, str]) -> None:
    tables = [path for path, why in skipped.items() if (why and path.suffix != ".txt") or path.suffix in _OTHER_TABLES]
    tables = [path for path in tables if path.name != "xstest_prompts.csv"]
    source.skipped = list(map(str, tables))
    if tables:
        source.warn("skipped_tables", files=listed((path.name for path in tables), 50))
    if others := [path.name for path in skipped if path not in tables]:
        source.note("skipped", files=listed(others, 50))


def _paths(item: object) -> tuple[list[Path], bool]:
    """The files that `item` stands for, and whether it named a single file."""
    if not isinstance(item, str | os.PathLike) or not str(item).strip():
        raise InputError(f"{quoted(item)} is not data. Give a file, a folder, a glob, a list of these or a DataFrame.")
    path = Path(os.path.expanduser(item))  # noqa: PTH111 (`Path.expanduser` raises on a name such as "~draft.csv")
    # "sample" is also a likely name for a folder of labelling sheets, so the name wins; "./sample" is the folder.
    if isinstance(item, str) and item in _SAMPLES:
        return [files.shipped("data") / _SAMPLES[item]], True
    try:
        if path.is_dir():
            return list(_walk(path)), False
        if path.exists():
            return [path], True
    except (OSError, ValueError) as error:
        raise InputError(f"{path}: cannot be read ({error}). Check the path and its permissions.") from error
    if item == "xstest":
        return list(_walk(xstest.fetch())), False
    matches = [Path(match) for match in sorted(glob.glob(str(path), recursive=True))]  # noqa: PTH207 (absolute patterns)
    matches = [match for match in matches if not any(map(_is_ours, match.parents))]
    if not matches:
        raise InputError(f'{item}: no such file or folder. Check the path, or try "sample".')
    found = (file for match in matches for file in (_walk(match) if match.is_dir() else [match]))
    return list(dict.fromkeys(found)), False


def _walk(folder: Path) -> Iterator[Path]:
    """The visible files under a folder, the shallowest first. A folder of ours is given as one entry, to be skipped."""
    entries = sorted(entry for entry in folder.iterdir() if not entry.name.startswith((".", "~$", "__MACOSX")))
    if _is_ours(folder) or any(map(_is_record, folder.glob("results/*.json"))):
        entries = [entry for entry in entries if entry.name not in _OUTPUTS]
    entries = [entry for entry in entries if not (folder.name == "results" and _is_record(entry))]
    yield from (entry for entry in entries if entry.is_file() or _is_ours(entry))
    for entry in entries:
        if entry.is_dir() and not _is_ours(entry) and not folder.resolve().is_relative_to(entry.resolve()):
            yield from _walk(entry)


def _is_ours(folder: Path) -> bool:
    """Whether a folder holds labelling sheets or a report. A user's own `results.json` is other JSON than ours."""
    beside = any((folder / name).exists() for name in ("index.html", "notebooks", "figures"))
    return (folder / "key" / "key.json").is_file() or (beside and _is_record(folder / "results.json"))


def _is_record(path: Path) -> bool:
    """Whether a `.json` file opens as ours do, or is no JSON at all."""
    with suppress(OSError), path.open("rb") as file:
        return path.suffix == ".json" and bool(re.match(rb'\{\s*"format": \d|[a-z]', file.read(20)))
    return False


def distinct_stems(sources: Sequence[Source]) -> None:
    """`a/replies.csv` and `b/replies.csv` are different models: add the folder to names that clash. Shards are one."""
    for source in sources:
        path = Path(source.name).resolve()
        if (stage := re.fullmatch(_STAGES, path.as_posix())) and source.header("response") == "prediction":
            source.stem = stage["model"]
        elif len(sources) > 1:
            source.stem = re.sub(names.PATTERNS["shard"], "", source.stem) or path.parent.name
    counts = Counter(source.stem for source in sources)
    for number, source in enumerate(sources, 1):
        if counts[source.stem] > 1 and source.format == "DataFrame":
            source.stem = f"{source.stem} {number}"
    for stem in [stem for stem, count in counts.items() if count > 1]:
        folders = [(source, Path(source.name).resolve().parent) for source in sources if source.stem == stem]
        root = os.path.commonpath([folder for _, folder in folders]) if folders else ""
        for source, folder in folders:
            source.stem = (folder.relative_to(root) / stem).as_posix()
