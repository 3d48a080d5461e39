"""From a path or a DataFrame to cells. The content decides the format, since file names are often wrong."""

import hashlib
import io
import re
import sys
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from pathlib import Path

import pandas as pd
import pyarrow as pa

from refusal_lab.errors import InputError
from refusal_lab.readers import cells, logs
from refusal_lab.readers.files import decoding, delimited, grid, records
from refusal_lab.readers.source import NotReplies, Source
from refusal_lab.table import export

# Inspect packs its logs with Zstandard.
if sys.version_info >= (3, 14):
    from zipfile import ZipFile
else:
    from backports.zstd.zipfile import ZipFile

SUFFIXES = (".csv", ".tsv", ".tab", ".txt", ".xlsx", ".xlsm", ".json", ".jsonl", ".ndjson", ".parquet", ".eval")


def suffix(path: Path) -> str:
    """The ending that names a file's format, under any `.gz`."""
    return Path(path.name.lower().removesuffix(".gz")).suffix


def read(
    path: Path,
    sheet: str | None = None,
    encoding: str | None = None,
    wanted: Collection[str] = ("response", "label"),
    hashed: bool = False,
) -> Source:
    """A file's cells. In a workbook, the `wanted` columns tell the table's sheet from the others."""
    stem = re.sub(r"(?i)\.gz$", "", path.name)
    source = Source(str(path), stem=Path(stem).stem if suffix(path) in SUFFIXES else stem)
    data = decoding.read_bytes(source, path)
    source.sha256 = hashlib.sha256(data).hexdigest() if hashed else None
    packed = data[:2] == b"\x1f\x8b"
    if packed:
        data = decoding.gunzip(source, data)
    if data[:4] == b"PK\x03\x04":
        with _damage(source, "workbook or log"):
            source.cells = _read_zip(source, bytes(data), sheet, wanted)
    elif data[:4] == b"PAR1":
        with _damage(source, "Parquet file"):
            source.cells = _read_parquet(source, data)
    elif data[:4] == b"\xd0\xcf\x11\xe0":
        raise source.error("is an old or password-protected Excel file. Save it as a plain .xlsx or as CSV.")
    else:
        data = decoding.to_utf8(source, data, encoding)
        opening = rb"(.*\n){0,5}?\s*[\[{]" if "json" in suffix(path) else rb'[\s\[]*\{\s*"'
        if re.match(opening, data[:4096]):
            source.cells = records.read(source, data)
        else:
            bare = "prompt" if "prompt" in wanted and suffix(path) == ".txt" else None
            source.cells = export.unguarded(delimited.read(source, data, bare))
    if packed:
        source.format += ", gzip"
    return source


def from_frame(frame: pd.DataFrame) -> Source:
    """A DataFrame's cells; the frame itself is left as it is."""
    source = Source("DataFrame")
    source.cells = _tidy_frame(source, frame)
    return source


def _tidy_frame(source: Source, frame: pd.DataFrame) -> pd.DataFrame:
    levels = [name for name in frame.index.names if name is not None and name not in frame]
    frame = frame.reset_index(levels) if levels else frame
    frame = frame.set_axis(pd.RangeIndex(1, len(frame) + 1))
    frame.attrs = {}
    source.check_size(columns=frame.shape[1])
    if len(frame) and (first := frame.head(1).to_numpy(object)[0].tolist()):
        first = dict(zip(map(str, frame.columns), first, strict=True))
        if any(type(value) is dict and name != "extra_body" for name, value in first.items()) or logs.find([first]):
            return records.from_records(source, enumerate(frame.rename(columns=str).to_dict("records"), 1))
    return grid.tidy(source, frame, [cells.cell(name) or "" for name in frame.columns])


@contextmanager
def _damage(source: Source, kind: str) -> Iterator[None]:
    """Libraries for binary formats raise errors of every class on a damaged file."""
    try:
        yield
    except InputError:
        raise
    except Exception as error:
        raise source.error(f"is a damaged or incomplete {kind} ({str(error)[:80]}). Save or copy it again.") from error


def _read_zip(source: Source, data: bytes, sheet: str | None, wanted: Collection[str]) -> pd.DataFrame:
    archive = ZipFile(io.BytesIO(data))
    source.check_unpacked(sum(member.file_size for member in archive.infolist()), len(data))
    if "[Content_Types].xml" in archive.namelist():
        from refusal_lab.readers.files import workbook

        return workbook.read(source, data, archive, sheet, wanted)
    if log := logs.inspect.from_archive(archive):
        return records.from_records(source, [(1, log)])
    raise source.error("is a zip file, but not an xlsx workbook or an Inspect log. Unpack it.", kind=NotReplies)


def _read_parquet(source: Source, data: decoding.Bytes) -> pd.DataFrame:
    from pyarrow import parquet

    file = parquet.ParquetFile(pa.BufferReader(data))
    source.format = "Parquet"
    source.check_size(file.metadata.num_rows, file.metadata.num_columns)
    stored = sum(file.metadata.row_group(n).total_byte_size for n in range(file.num_row_groups))
    source.check_unpacked(max(stored, file.metadata.num_rows * 8), len(data))
    # A text that recurs is stored once, so the true size shows only while reading.
    batches, size = [], 0
    for batch in file.iter_batches(max(64, len(data) // 2**10)):
        source.check_unpacked(size := size + batch.nbytes, len(data))
        batches.append(batch)
    table = pa.Table.from_batches(batches, file.schema_arrow)
    table.validate(full=True)
    if logs.find(table.slice(0, logs.PEEK).to_pylist()):
        return records.from_records(source, enumerate(table.to_pylist(), 1))
    flat = records.flatten(table)
    return _tidy_frame(source, flat.to_pandas(ignore_metadata=flat is not table))
