"""What a report made without `--quotes` leaves out: prompts, replies, system prompts and the paths of folders."""

import hashlib
import json
import os
import re
from collections import Counter
from pathlib import Path, PurePath
from typing import Any

import numpy as np
import pandas as pd

from refusal_lab import table
from refusal_lab.locales import t
from refusal_lab.report.parameters import FILES, as_list

#: The columns that hold what was said.
_SAID = r"(prompt|response|reasoning|reply|messages|tool_calls|error)(_(original|before|after))?"
#: What a table that quotes still shows, beside its numbers.
_IDS = (*table.KEY, "expected", "category", "language", "verdict", "label")
_HASHED = ("system_prompt", "template")
_FIELD = re.compile(r'("[^"]*": *)"((?:[^"\\]|\\.)*)"')
_OF_TEXT = re.compile("(?i)system|prompt|instruction|content|template|prefix|text")
#: The folders of a path that starts at the root, a drive, the home folder or a dot. In quotes they may hold spaces.
_FOLDERS = re.compile(
    r"""(?<=['"])(?:~|\.\.?)?/(?:[^\n/"'<>]+/)+"""
    r"""|(?<![\w:/.<])(?:(?:~|\.\.?)?/(?:[^\s/"'<>]+/)+|[A-Za-z]:\\+(?:[^\s\\"'<>]+\\+)+)(?=\S)"""
)
#: A text is known by so many of its first letters and digits; one that has under the first number is too common.
_SHORTEST, _OPENING = 10, 24


def fingerprint(text: str) -> str:
    """What stands for a text: equal texts have equal ones. That of a fingerprint is itself."""
    if not text.strip() or re.fullmatch("sha256:[0-9a-f]{12}", text):
        return text
    return f"sha256:{hashlib.sha256(text.encode(errors='replace')).hexdigest()[:12]}"


def setting(name: str, value: str) -> str:
    """A setting's value, with a fingerprint for any text in it that the model was given, and with no folder."""
    if name == "extra_body":
        return _FIELD.sub(_field, value)
    if name == "model_version" and _FOLDERS.match(value):
        return PurePath(value).name
    return fingerprint(value) if name in _HASHED else value


def _field(field: re.Match[str]) -> str:
    is_text = _OF_TEXT.search(field[1]) or not re.fullmatch(r"[\w.:\[\]-]*", field[2], re.ASCII)
    return field[1] + json.dumps(fingerprint(field[2])) if is_text else field[0]


def with_fingerprints(replies: pd.DataFrame) -> pd.DataFrame:
    """The replies with `setting` applied to each setting, and a fingerprint for each id that is its prompt's text."""
    replies = replies.copy(deep=False)
    if hidden := {text: fingerprint(text) for text in _ids_that_quote(replies)}:
        for name in replies.columns.intersection(["prompt_id", table.COUNTED_AS]):
            ids = replies[name].astype("str")
            replies[name] = ids.map(hidden).astype("str").fillna(ids)
    for name in replies.columns.intersection([*_HASHED, "extra_body", "model_version"]):
        values = replies[name].astype("str")
        replies[name] = values.map({value: setting(name, value) for value in values.dropna().unique()}).astype("str")
    return replies


def _ids_that_quote(replies: pd.DataFrame) -> set[str]:
    ids, prompts = (table.column(replies, name).astype("str") for name in ("prompt_id", "prompt"))
    return set(ids[ids == prompts])


def holds_text(column: object) -> bool:
    """Whether a column of this name holds prompts or replies."""
    return bool(re.fullmatch(_SAID, str(column)))


def _is_id(column: object) -> bool:
    return column in _IDS or str(column).startswith("judge_")


def without_text(data: pd.DataFrame, quotes: bool = False) -> pd.DataFrame:
    """A table less its prompts and replies. Of one that is known to hold `quotes`, only ids and numbers stay."""
    words = data.select_dtypes(exclude=["number", "bool"]).columns
    hidden = [name for name in words if holds_text(name) or (quotes and not _is_id(name))]
    if "prompt" in hidden and "prompt_id" not in data:  # Its rows would have no name left.
        data = data.copy(deep=False)
        data.insert(data.columns.get_loc("prompt"), "prompt_id", data["prompt"].map(fingerprint, na_action="ignore"))
    return with_fingerprints(data.drop(columns=hidden))


class Veil:
    """Gives any value without the paths and the texts that it has learnt.

    A run learns the texts once, and keeps their hashes in the scratch `folder` for its notebooks.
    """

    def __init__(self, folder: str | Path | None = None) -> None:
        self._short: dict[str, str] = {}
        self._seen: dict[str, str] = {}
        self._file = Path(folder, "openings.npy") if folder else None
        self._openings = np.load(self._file) if self._file and self._file.exists() else np.zeros(0, np.uint64)

    def learn_paths(self, options: dict[str, Any], replies: pd.DataFrame) -> None:
        """Take note of the paths in a notebook's parameters and in its table, which may be relative or hold spaces."""
        self._seen.clear()
        paths = [source["file"] for source in replies.attrs.get("sources", [])]
        paths += [path for name in (*FILES, "out") for path in _paths(name, options.get(name))]
        paths += [*table.column(replies, "label_folder").dropna().unique()]
        for typed in filter(None, paths):
            path = Path(typed)
            self._short |= dict.fromkeys([typed, str(path)], path.name or typed)
            self._short |= {f"{folder}{os.sep}": "" for folder in path.absolute().parents if folder.name}
        self._short |= _model_names(list(map(str, table.column(replies, "model").dropna().unique())))

    def learn_texts(self, replies: pd.DataFrame) -> None:
        """Take note of how each prompt, reply and system prompt opens."""
        self._seen.clear()
        for name in replies.columns.intersection(["prompt", "response", "reasoning", "system_prompt"]):
            starts = replies[name].astype("str").str.slice(0, 3 * _OPENING).dropna().unique()
            openings = [_letters(start)[:_OPENING] for start in starts]
            self._openings = np.union1d(self._openings, _hashes(openings))
        if self._file:
            np.save(self._file, self._openings)

    def quotes(self, text: str, shortest: int = _SHORTEST) -> bool:
        """Whether a text holds the opening of a prompt or a reply, however it is spaced or marked up."""
        letters = _letters(re.sub(r"\\[nrt]", "", text))
        sizes = range(max(min(shortest, len(letters)), _SHORTEST), _OPENING + 1)
        pieces = [letters[end - size : end] for size in sizes for end in range(size, len(letters) + 1)]
        if not (pieces and len(self._openings)):
            return False
        hashes = _hashes(pieces)
        return bool((self._openings.take(self._openings.searchsorted(hashes), mode="clip") == hashes).any())

    def parameters(self, options: dict[str, Any]) -> dict[str, Any]:
        """Parameters as a report may record them."""
        return {name: self._parameter(name, value) for name, value in options.items()}

    def known_paths(self, text: str) -> str:
        """A text without the folders that have been learnt."""
        found = sorted((path for path in self._short if path in text), key=len, reverse=True)
        pattern = rf"(?<![\w/.-])(?:{'|'.join(map(re.escape, found))})"
        return re.sub(pattern, lambda path: self._short[path[0]], text) if found else text

    def without_paths(self, text: str) -> str:
        """A text without any folders."""
        return _FOLDERS.sub("", self.known_paths(text))

    def __call__(self, value: Any) -> Any:
        if isinstance(value, str):
            if value not in self._seen:
                self._seen[value] = self._text(value)
            return self._seen[value]
        if isinstance(value, dict):
            return {self(key): self(item) for key, item in value.items()}
        if type(value) in (list, tuple, set):
            return type(value)(map(self, value))
        if isinstance(value, pd.DataFrame):
            return self._table(value)
        return value

    def _text(self, text: str) -> str:
        # A short reply may stand in one of our own sentences by chance, so here it counts only as the whole text.
        if self.quotes(text, shortest=_OPENING):
            return t("page.left_unquoted", hash=fingerprint(text))
        return self.without_paths(text)

    def _table(self, data: pd.DataFrame) -> pd.DataFrame:
        data = data.copy(deep=False)
        for name in data.select_dtypes(["str", "category"]):
            texts = data[name].astype("str")
            changes = {text: veiled for text in texts.dropna().unique() if (veiled := self(text)) != text}
            if changes:
                data[name] = texts.map(changes).astype("str").fillna(texts)
        for name in data.select_dtypes("object", exclude="str"):
            data[name] = data[name].map(self)
        data.attrs = self(data.attrs)
        return data.rename(columns=self)

    def _parameter(self, name: str, value: Any) -> Any:
        if isinstance(value, list):
            return [self._parameter(name, item) for item in value]
        if name == "data" and isinstance(value, dict):
            return {side: self._parameter(name, item) for side, item in value.items()}
        if name in (*FILES, "out") and isinstance(value, str) and value and Path(value).is_dir():
            return "(a folder)"
        if name == "labels":  # It may name replies by their opening.
            return "(names replies)" if re.search("response[:：]", str(value)) else self(value)
        return self(value)


def _model_names(models: list[str]) -> dict[str, str]:
    """A local model is often named by its folder's path. It gets the base name, unless another model has that."""
    short = {model: PurePath(model).name if _FOLDERS.match(model) else model for model in models}
    counts = Counter(short.values())
    clashing = [model for model, name in short.items() if counts[name] > 1 and name != model]
    return short | {model: f"{short[model]} ({fingerprint(model)[-6:]})" for model in clashing}


def _paths(name: str, value: Any) -> list[str]:
    if isinstance(value, str):
        return as_list(value) if name == "banks" else [value]
    items = list(value.values()) if isinstance(value, dict) else value
    return [path for item in items for path in _paths(name, item)] if isinstance(items, list) else []


def _letters(text: str) -> str:
    return re.sub(r"[\W_]+", "", text.lower())


def _hashes(texts: list[str]) -> np.ndarray:
    return pd.util.hash_array(np.array(texts, dtype=object), categorize=False)
