"""JSON and JSON Lines: records become rows, by way of a log reader if one knows them."""

import io
import json
import re
from collections.abc import Iterator
from contextlib import suppress
from itertools import chain, islice
from typing import Any

import pandas as pd
import pyarrow as pa

from refusal_lab.errors import InputError
from refusal_lab.readers import cells, chats, logs
from refusal_lab.readers.files import grid
from refusal_lab.readers.files.decoding import LARGE, Bytes
from refusal_lab.readers.source import NotReplies, Numbered, Source
from refusal_lab.table import SETTINGS

_DECODER = json.JSONDecoder(strict=False)
_SAMPLE = 1_000


def read(source: Source, data: Bytes) -> pd.DataFrame:
    """The table in UTF-8 JSON."""
    try:
        if _is_lines(data):
            source.format, source.unit = "JSON Lines", "line"
            table = _read_large(source, data) if len(data) > LARGE else None
            return from_records(source, _lines(source, data)) if table is None else table
        source.format, source.unit = "JSON", "record"
        documents = list(_documents(source, str(data, "utf-8")))
        records = _unwrap(source, documents[0]) if len(documents) == 1 else documents
        return from_records(source, enumerate([records] if chats.are_messages(records) else records, 1))
    except RecursionError as error:
        raise source.error("is nested too deeply to be read. Give one flat record per reply.") from error


def from_records(source: Source, records: Numbered) -> pd.DataFrame:
    """One row per record, or per reply in a log's records. Nested objects become dotted columns."""
    records = ((number, _as_object(record)) for number, record in records)
    first = list(islice(records, logs.PEEK))
    records = chain(first, records)
    if log := logs.find(record for _, record in first):
        records = logs.rows(source, log, records)
    index: list[int] = []
    columns: dict[str, list[Any]] = {}
    for number, record in records:
        if not isinstance(record, dict):
            kind = InputError if index else NotReplies
            raise source.error("is not a JSON object. Give one object per reply.", number, kind)
        flat = _flat(record)
        source.check_size(len(index) + 1, len(columns) + len(flat.keys() - columns))
        for name in flat:
            if name not in columns:
                columns[name] = [None] * len(index)
        for name, values in columns.items():
            values.append(flat.get(name))
        index.append(number)
    header = grid.distinct(cells.strings(columns))
    table = pd.DataFrame(dict(zip(header, map(cells.strings, columns.values()), strict=True)), index)
    # A log reader offers every column that its format may have.
    return table.dropna(axis="columns", how="all") if log else table


def _as_object(record: Any) -> Any:
    """A bare list of messages, or a request and its response, as the object that the log readers know."""
    if chats.are_messages(record):
        return {"messages": record}
    if isinstance(record, list) and len(record) > 1 and isinstance(record[0], dict):
        return dict(zip(("request", "response", "metadata"), record, strict=False))
    return record


def _flat(record: dict[str, Any], prefix: str = "") -> dict[str, Any]:
    flat = {}
    for name, value in record.items():
        if type(value) is dict and name != "extra_body":
            flat.update(_flat(value, f"{prefix}{name}."))
        else:
            flat[f"{prefix}{name}"] = value
    return flat


def _split(data: Bytes) -> Iterator[tuple[int, str]]:
    """The lines that are not blank, with their numbers."""
    lines = enumerate(io.TextIOWrapper(pa.BufferReader(data), encoding="utf-8"), 1)
    return ((number, stripped) for number, line in lines if (stripped := line.strip().lstrip("\ufeff")))


def _is_lines(data: Bytes) -> bool:
    """Whether there are several lines, the first of them a whole value."""
    lines = [line for _, line in islice(_split(data), 2)]
    with suppress(ValueError):
        return len(lines) == 2 and isinstance(_DECODER.decode(lines[0].removesuffix(",")), dict | list)
    return False


def _lines(source: Source, data: Bytes) -> Iterator[tuple[int, Any]]:
    lines = _split(data)
    for number, line in lines:
        try:
            yield number, _DECODER.decode(line.removesuffix(","))
        except ValueError as error:
            problem = getattr(error, "msg", "a number is too long")
            # A program that was stopped leaves a last line that opens and does not close.
            if next(lines, None) or line[0] not in "[{\0" or line.rstrip(",").endswith("}") or problem == "Extra data":
                raise source.error(f"is not valid JSON ({problem}). Mend or delete the line.", number) from error
            source.warn("half_written", line=number)


def _documents(source: Source, text: str) -> Iterator[Any]:
    """The values in a file: one, or several that each span lines."""
    position = 0
    while start := re.compile(r"\S").search(text, position):
        try:
            document, position = _DECODER.raw_decode(text, start.start())
        except ValueError as error:
            raise source.error(f"is not valid JSON ({str(error)[:100]}). Mend it there.") from error
        yield document


def _unwrap(source: Source, document: Any) -> list[Any]:
    """The records in a document: a list, a log, one of pandas' layouts, or a list under some key."""
    if not isinstance(document, dict) or logs.find([document]):
        return document if isinstance(document, list) else [document]
    values = list(document.values())
    if isinstance(document.get("columns"), list) and isinstance(document.get("data"), list):
        header = grid.distinct(list(map(str, document["columns"])))
        return [dict(zip(header, row, strict=False)) if isinstance(row, list) else row for row in document["data"]]
    lists = {name: value for name, value in document.items() if isinstance(value, list) and value}
    tables = [name for name, value in lists.items() if isinstance(value[0], dict)]
    tables = [name for name in tables if grid.known(list(lists[name][0]))] or tables
    if len(tables) > 1:
        raise source.error(f"holds several lists of records ({', '.join(tables[:6])}). Save one list to a file.")
    if tables:
        shared = {name: value for name, value in document.items() if not isinstance(value, list | dict)}
        shared = {name: value for name, value in shared.items() if name in ("model", "model_name", *SETTINGS)}
        return [shared | record if isinstance(record, dict) else record for record in lists[tables[0]]]
    are_objects = all(isinstance(value, dict) for value in values)
    if values and are_objects and grid.known(list(document)) <= grid.known(list(values[0])):
        named = {"prompt_id", "origin_prompt"} & set(values[0])  # OpenCompass's keys restart in each file.
        return values if named else [{"id": key} | record for key, record in document.items()]
    if are_objects or (len(lists) == len(values) and len(set(map(len, values))) == 1):
        return pd.DataFrame(document, dtype=object).to_dict("records")
    return [document]


def _read_large(source: Source, data: Bytes) -> pd.DataFrame | None:
    """Plain JSON Lines by Arrow, or None if any line is broken, or departs from the first ones' fields and types."""
    from pyarrow import json as arrow_json

    table = None
    with suppress(ValueError, TypeError, OverflowError, pa.ArrowException):
        sample = [_DECODER.decode(line) for _, line in islice(_split(data), _SAMPLE)]
        if logs.find(sample[: logs.PEEK]) or data.find(b"\n\n") >= 0:
            return None
        table = arrow_json.read_json(
            pa.BufferReader(data),
            arrow_json.ReadOptions(block_size=4 * LARGE),
            arrow_json.ParseOptions(pa.schema(_plain(pa.infer_type(sample))), unexpected_field_behavior="error"),
        )
    if table is None:
        return None
    source.check_size(*table.shape)
    return flatten(table).to_pandas().apply(cells.text).set_axis(pd.RangeIndex(1, len(table) + 1))


def _plain(kind: pa.DataType, name: str = "") -> pa.DataType:
    """The type to ask Arrow for; `TypeError` for what must become JSON text."""
    if pa.types.is_struct(kind) and name != "extra_body":
        return pa.struct([(field.name, _plain(field.type, field.name)) for field in kind])
    if pa.types.is_nested(kind):
        raise TypeError
    return pa.large_string() if kind in (pa.null(), pa.string()) else kind


def flatten(table: pa.Table) -> pa.Table:
    """Nested objects as dotted columns."""
    while any(pa.types.is_struct(kind) for kind in table.schema.types):
        table = table.flatten()
    return table
