"""Other tools' output, one module per format.

A provider's response is a row in `providers.toml`. To add a tool, list in `_READERS` a module with `NAME`,
`matches(record)` and `rows(source, records)`, which turns (number, JSON record) pairs into (number, row) pairs in the
table's column names. It may assume the format's shape: a record that breaks the assumption is reported here.
"""

from collections.abc import Iterable, Iterator
from types import ModuleType
from typing import Any

from refusal_lab.errors import InputError
from refusal_lab.readers.logs import batches, chat, completions, garak, helm, inspect, lm_eval, promptfoo
from refusal_lab.readers.source import NotReplies, Numbered, Source

_READERS = (inspect, promptfoo, garak, lm_eval, helm, batches, completions, chat)
#: How many records to look at: the first may be a failed request, which shows little of the format.
PEEK = 20


def find(records: Iterable[Any]) -> ModuleType | None:
    """The reader that knows any of these records."""
    objects = [record for record in records if isinstance(record, dict) and "refusal_lab_format" not in record]
    return next((reader for reader in _READERS if any(map(reader.matches, objects))), None)


def rows(source: Source, reader: ModuleType, records: Numbered) -> Numbered:
    """A log's replies. A failed request names no model, so it takes the one that the other rows name."""
    source.format, source.exact = reader.NAME, True
    reached = None

    def tracked() -> Iterator[tuple[int, Any]]:
        nonlocal reached
        for number, record in records:
            reached = number
            yield number, record

    try:
        found = list(reader.rows(source, tracked()))
        models = {row.get("model") for _, row in found} - {None, ""}
    except InputError:
        raise
    except (LookupError, TypeError, AttributeError, ValueError) as error:
        problem = f"does not have the shape of {source.format} ({type(error).__name__}: {str(error)[:60]})."
        raise source.error(f"{problem} Use the file as the tool wrote it.", reached) from error
    if not found:
        raise source.error(f"this {reader.NAME} holds no replies. Check that the run finished.", kind=NotReplies)
    if models:
        fallback = models.pop() if len(models) == 1 else source.stem
        for _, row in found:
            row["model"] = row.get("model") or fallback
    return found
