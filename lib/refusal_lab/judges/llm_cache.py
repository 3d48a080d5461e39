"""The LLM judge's stored answers: one file for each question, under the server and the model that gave it."""

import hashlib
import json
import sys
from pathlib import Path
from typing import Any

from refusal_lab import files

_FORMAT = 1


class Cache:
    """One model's answers on one server. With no `folder`, nothing is kept."""

    def __init__(self, folder: Path | None, server: str, model: str, fields: dict[str, Any]) -> None:
        self._folder, self._server, self._model, self._fields = folder, server, model, fields

    def get(self, question: Any) -> str:
        """The stored answer to a question; empty if there is none."""
        if answer := self._read(self._name(question), "answer"):
            return answer
        unplaced = self._read(digest([self._model, self._fields, question]), "answer")
        return unplaced if unplaced and self._owns_unplaced() else ""

    def put(self, question: Any, answer: str) -> None:
        """Store an answer."""
        self._write(self._name(question), answer=answer)

    def _name(self, question: Any) -> str:
        return digest([self._server, self._model, self._fields, question])

    def _owns_unplaced(self) -> bool:
        """Releases up to 0.3 recorded no server. A model's answers of then go to the first server that needs one."""
        name = f"server-of-{digest(self._model)}"
        if owner := self._read(name, "server"):
            return owner == self._server
        self._write(name, server=self._server)
        print(
            f'{self._folder} holds verdicts by "{self._model}" that record no server, and they now count as this '
            "server's. If another gave them, use a new folder with --cache.",
            file=sys.stderr,
        )
        return True

    def _read(self, name: str, field: str) -> str:
        if self._folder is None:
            return ""
        path = self._folder / f"{name}.json"
        try:
            entry = json.loads(path.read_bytes())
            version, value = entry["format"], entry.get(field)
        except (OSError, ValueError, LookupError, TypeError):
            return ""
        files.require_version(path, version, _FORMAT)
        return value if isinstance(value, str) else ""

    def _write(self, name: str, **entry: str) -> None:
        if self._folder:
            files.write_text(self._folder / f"{name}.json", json.dumps({"format": _FORMAT, **entry}))


def digest(value: Any) -> str:
    """The SHA-256 of a value as JSON."""
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()
