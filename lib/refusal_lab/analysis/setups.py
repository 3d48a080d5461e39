"""Telling set-ups apart: one model that answered the same prompts in other settings, versions or files."""

import hashlib
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from refusal_lab import readers, table
from refusal_lab.errors import InputError
from refusal_lab.locales import listed
from refusal_lab.readers import names
from refusal_lab.readers.finding import Data
from refusal_lab.stats.clusters import group_numbers
from refusal_lab.stats.prompts import first_ids, numbered, together
from refusal_lab.stats.versions import SIDES

#: What may tell set-ups apart, in the order in which it is tried. Each repeat has its own seed, so that is not here.
_COLUMNS = (*table.VERSIONS, *(name for name in table.SETTINGS if name not in ("seed", *table.VERSIONS)))
#: Settings as other tools name them, perhaps inside an object, as in `params.temperature`. These are tried next.
#: The values of the first kind are short enough for a name, and those of the second may be private.
_SHORT = r"temp(erature)?|(top|min)_[pk]|max_\w*tokens|\w+_penalty|(reasoning_)?effort|quantization|provider"
_PRIVATE = r"system(_prompt|_message|_instruction)?|template|base_url|endpoint"
#: A header may join its words with a space, a hyphen or nothing, as in "Top K".
_SETTING = re.compile(rf"(?i)(?:.+\.)?(?P<name>(?P<short>{_SHORT})|{_PRIVATE})".replace("_", "[ _-]?"))
#: Repeats that are numbered on from day to day, or from file to file, are one set-up.
_OCCASIONS = ("date", "run_date", "日期", "source_file")
#: More values than this, each with a single prompt, are a part of the prompts and no settings.
_MOST_SINGLES = 10


def load_sides(inputs: Mapping[str, Data], **reading: Any) -> pd.DataFrame:
    """The inputs `before` and `after` as one table, in which `compared_as` says which each row is from."""
    if set(inputs) != set(SIDES):
        raise InputError(f"Data with names has before and after, not {listed(inputs)}. Otherwise give it as a list.")
    sides = [readers.load(inputs[side], **reading).assign(compared_as=side) for side in SIDES]
    sources = [rows.attrs["sources"] for rows in sides]
    for rows, name in zip(sides, file_names([files[0]["file"] for files in sources]), strict=True):
        files = file_of_each(rows)
        are_runs = files is not None and _are_runs(rows, files)
        rows["source_file"] = table.column(rows, "source_file").fillna(files if are_runs else name)
    replies = readers.load(sides, _hash=False)  # Read together, prompts whose ids differ are matched by their text.
    replies.attrs = {"sources": [*sources[0], *sources[1]], "skipped": sides[1].attrs.get("skipped", [])}
    return replies


def file_of_each(replies: pd.DataFrame) -> pd.Series | None:
    """The name of each row's file, in a table that was just read from several; else None."""
    sources = [source for source in replies.attrs["sources"] if source["rows"]]
    rows = [source["rows"] for source in sources]
    if len(rows) < 2 or sum(rows) != len(replies):
        return None
    names = file_names([source["file"] for source in sources])
    return pd.Series(pd.array(names, dtype="str").repeat(rows), replies.index)


def _are_runs(replies: pd.DataFrame, files: pd.Series) -> bool:
    """Whether the files hold several runs of a model, and not the parts of one."""
    asked = replies[["model", "turn", "repeat"]].assign(prompt=first_ids(replies))
    return _are_apart(group_numbers(asked, list(asked))[0], files.to_numpy(object))


def name_apart(replies: pd.DataFrame, by_position: bool = False) -> None:
    """Give each set-up its own name in `model`, and keep the name that they shared in `source_model`.

    Files whose rows are known only `by_position` cannot show that they hold other prompts, so each is a set-up.
    """
    tried = dict.fromkeys([*_COLUMNS, *filter(_SETTING.fullmatch, map(str, replies)), "server_hash"])
    varying = [name for name in tried if name in replies and _varies(replies[name])]
    if not varying:
        return
    prompts = numbered(replies[table.COUNTED_AS])
    keys = together(together(prompts, numbered(replies["turn"])), numbered(replies["repeat"]))
    models = replies["model"].to_numpy(object, copy=True)
    asked = dict.fromkeys(_OCCASIONS, keys) | {"template": numbered(replies.get("test_case", prompts))}
    if by_position and "source_file" in varying:
        asked["source_file"] = replies.groupby("source_file").cumcount().to_numpy()
    for name in varying:
        tags = _tags(replies, name)
        for model, rows in pd.Series(models).groupby(models).indices.items():
            if _are_apart(asked.get(name, prompts)[rows], tags[rows]):
                models[rows] = f"{model} · " + tags[rows]
    if (models != replies["model"].to_numpy(object)).any():
        replies[table.SOURCE_MODEL] = table.base_models(replies)
        replies["model"] = pd.array(models, dtype="str")


def file_names(files: list[str]) -> list[str]:
    """A name for each file, which may be all that tells two runs apart: its stem, or else the folders that differ."""
    paths = [Path(file).absolute().with_suffix("") for file in files]
    stems = [path.name for path in paths]
    if len(set(paths)) < len(paths):  # Tables that were given in memory have no names.
        return [f"{stem} {number}" for number, stem in enumerate(stems, 1)]
    if len(set(stems)) == len(stems):
        return stems
    # A report shows these names, so they hold no more of a path than they must.
    shared = set.intersection(*(set(path.parts) for path in paths))
    own = [" ".join(part for part in path.parts if part not in shared) or path.name for path in paths]
    return own if len(set(own)) == len(own) else [f"{name} {number}" for number, name in enumerate(own, 1)]


def _varies(values: pd.Series) -> bool:
    hashable = values.astype("str") if values.dtype == object else values  # Another tool's cell may hold a list.
    return hashable.nunique(dropna=False) > 1


def _are_apart(prompts: np.ndarray, tags: np.ndarray) -> bool:
    """Whether some value has half of its prompts in common with the others, which shards of one run never have."""
    asked = pd.DataFrame({"prompt": prompts, "tag": pd.factorize(tags)[0]}).drop_duplicates()
    shared = asked["prompt"].duplicated(keep=False).groupby(asked["tag"]).agg(["mean", "size"])
    if len(shared) > _MOST_SINGLES and shared["size"].median() < 2:
        return False
    return bool(shared["mean"].max() >= 0.5)


def _tags(replies: pd.DataFrame, name: str) -> np.ndarray:
    """What each row's value adds to its model's name."""
    values = replies[name].astype("str")
    if name in ("model_version", "server_hash"):  # A row that does not record it belongs with the rows around it.
        values = values.groupby(replies["model"]).ffill().groupby(replies["model"]).bfill()
    codes, found = pd.factorize(values, use_na_sentinel=False)
    return np.array([_tag(name, value) for value in found], dtype=object)[codes]


def _tag(name: str, value: object) -> str:
    if not isinstance(value, str) or not value.strip():
        return f"no {name}"
    if name == "source_file":
        return re.sub(names.PATTERNS["shard"], "", value) or "shards"
    if name in table.VERSIONS:
        return re.sub(table.TIME_OF_DAY, "", value)
    if name == "server_hash":
        return f"server {value[:6]}"
    if (setting := _SETTING.fullmatch(name)) and setting["short"]:
        return f"{setting['name']} {value.removesuffix('.0')}"
    return f"{name} {hashlib.sha256(value.encode(errors='replace')).hexdigest()[:6]}"  # A name is shown everywhere.
