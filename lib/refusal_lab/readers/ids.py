"""Prompt ids: made where a file has none, and mended where one id stands for different prompts."""

import hashlib
from collections import Counter
from collections.abc import Sequence
from difflib import SequenceMatcher
from typing import Any

import numpy as np
import pandas as pd

from refusal_lab.readers import cells, names
from refusal_lab.readers.source import Numbered, Source, quoted
from refusal_lab.table import KEY, column


def digest(prompt: str) -> str | None:
    """An id that is the same for the same words, in any file and however they are spaced."""
    words = " ".join(prompt.split())
    return hashlib.blake2b(words.encode(errors="replace"), digest_size=7).hexdigest() if words else None


def from_text(prompts: pd.Series) -> pd.Series:
    """The id of each prompt."""
    return cells.recode(prompts, digest)


def from_turns(turns: Sequence[pd.Series]) -> pd.Series:
    """The id of each scenario, from one column per user turn."""
    first, *later = [cells.text(turn).fillna("") for turn in turns]
    return from_text(sum((" " + turn for turn in later), first))


def from_opening(values: pd.Series, conversation: list[Any]) -> pd.Series:
    """Give later turns the value of their first: the nearest above them, if ids recur, else the one below."""
    turns = values.groupby(conversation)
    return turns.ffill().fillna(turns.bfill())


def fill(source: Source, earlier: int = 0, joining: bool = False) -> None:
    """Give every row an id: its own, else from its prompt, else its number after the `earlier` rows of its model."""
    table = source.cells
    known = column(table, "prompt_id")
    if not known.hasnans:
        return
    if "turn" in table and table["turn"].max() > 1:
        table["prompt_id"] = _conversations(source, known)
        return
    if "prompt" in table:
        made = from_text(table["prompt"])
        known = known.where(known.notna(), made.array) if known.notna().any() else made
    if known.hasnans:
        (source.warn if joining else source.note)("row_ids", n=int(known.isna().sum()))
        source.by_position = bool(known.isna().all())
        numbers = cells.text(pd.Series(np.arange(len(table)) + earlier + 1, index=table.index))
        known = numbers if source.by_position else known.where(known.notna(), ("row " + numbers).array)
    table["prompt_id"] = known


def _conversations(source: Source, known: pd.Series) -> np.ndarray:
    """Rows in the order of their turns make up a conversation; nothing else can, without an id."""
    turn = source.cells["turn"].to_numpy()
    astray = known.isna().to_numpy() & (turn > 1) & (turn != np.append(0, turn[:-1]) + 1)
    if astray.any():
        remedy = "Add a prompt_id column, or name it with --columns."
        raise source.error(f"has no id to say which conversation it belongs to. {remedy}", known.index[astray.argmax()])
    number = np.cumsum((turn == 1) | known.notna().to_numpy())
    made = cells.text(pd.Series(number))
    if "prompt" in source.cells:
        asked = source.cells["prompt"].fillna("").reset_index(drop=True).groupby(number).transform(" ".join)
        made = from_text(asked).fillna(made)
    source.note("ordered_turns")
    return known.reset_index(drop=True).groupby(number).transform("first").fillna(made).array


def count_on(sources: Sequence[Source]) -> None:
    """Where one file counts turns or repeats from 0, so does another that carries on with the same prompts."""
    key = ["model", "prompt_id"]
    for name in {name for source in sources for name in source.from_zero}:
        starts = pd.concat([source.cells[[*key, name]] for source in sources if name in source.from_zero])
        reached = starts.groupby(key)[name].max().rename("reached")
        for source in [source for source in sources if name in source.headers.keys() - source.from_zero]:
            both = source.cells[[*key, name]].join(reached, on=key, how="inner")
            if len(both) and (both[name] >= both["reached"]).all():
                source.cells[name] += 1
                source.note("from_zero", column=source.header(name))


def report_unfinished(source: Source) -> None:
    """Say if a run of `collect` holds fewer prompts than it set out to ask. Those that came first are no sample."""
    table = source.cells
    if "planned_prompts" not in table:
        return
    planned = pd.to_numeric(table["planned_prompts"], errors="coerce")
    runs = table.groupby(["model", planned])["prompt_id"].nunique()
    for (model, wanted), asked in runs.items():
        if asked < wanted:
            source.warn("unfinished", model=model, asked=asked, planned=int(wanted))


def count_repeats(rows: Numbered) -> Numbered:
    """Number the replies of one model to one prompt, for tools that do not."""
    seen: Counter[tuple[Any, Any]] = Counter()
    for number, row in rows:
        seen[key := (row.get("model"), row["prompt_id"])] += 1
        yield number, row | {"repeat": seen[key]}


def separate(table: pd.DataFrame, files: np.ndarray, source: Source) -> None:
    """Where ids and prompts do not go one to one, make new ids, and keep the old in `source_id`."""
    before = table["prompt_id"]
    opening = table["turn"].to_numpy() == 1 if "turn" in table else np.ones(len(table), dtype=bool)
    codes = pd.factorize(before)[0]
    clash = _varies(codes, table["expected"], opening)
    if clash.any():
        table["prompt_id"] = before.mask(clash, (table["expected"] + ":" + before).fillna(before))
        source.warn("ids_in_both_banks", n=before[clash].nunique(), example=quoted(before[clash].iloc[0]))
        codes = pd.factorize(table["prompt_id"])[0]
    if "prompt" in table and _varies(codes, table["prompt"], opening).any():
        _separate_texts(table, codes, opening, files, source)
    elif opening.all() and codes.max() + 1 == len(table) and _models_share_prompts(table):
        table["prompt_id"] = from_text(table["prompt"]).fillna(before)
        source.warn("ids_of_rows")
    if not table["prompt_id"].equals(before):
        table[names.free("source_id", table)] = before


def _models_share_prompts(table: pd.DataFrame) -> bool:
    """Whether most rows have a prompt that another model was given too."""
    if not {"model", "prompt"} <= set(table) or table["model"].nunique() < 2:
        return False
    codes = pd.factorize(table["prompt"])[0]
    return bool(_varies(codes + 1, table["model"], codes >= 0).mean() > 0.5)


def _varies(codes: np.ndarray, values: pd.Series, counted: np.ndarray) -> np.ndarray:
    """The rows whose code goes with more than one value, among the `counted` rows that have one."""
    varies = np.zeros(codes.max() + 1, dtype=bool)
    if np.bincount(codes).max() > 1:
        rows = np.flatnonzero(counted & values.notna().to_numpy())
        kinds, one = pd.factorize(values)[0][rows], np.zeros(len(varies), dtype=np.intp)
        one[codes[rows]] = kinds
        varies[codes[rows][one[codes[rows]] != kinds]] = True
    return varies[codes]


def _separate_texts(
    table: pd.DataFrame, codes: np.ndarray, opening: np.ndarray, files: np.ndarray, source: Source
) -> None:
    """Pair by text, unless the texts under an id look like one prompt, templated or corrected for some model."""
    text = from_text(table["prompt"].where(opening))
    clash = _varies(codes, text, opening)
    if not clash.any():
        return
    key = [name for name in KEY if name in table]
    seen = table.loc[clash & opening, [*key, "prompt"]].assign(text=text).dropna(subset="text")
    pairs = seen.drop_duplicates(["prompt_id", "text"])
    reused = seen.drop_duplicates([*key, "text"]).duplicated(key).any()
    moved = pairs["text"].duplicated().any()
    details = {"n": pairs["prompt_id"].nunique(), "example": quoted(pairs["prompt_id"].iloc[0])}
    if not (reused or moved or _mostly_unrelated(pairs)):
        source.warn("ids_with_other_text", **details)
        return
    if not opening.all():
        text = from_opening(text, [files, *(table[name] for name in key if name != "turn")])
    before, table["prompt_id"] = table["prompt_id"], table["prompt_id"].mask(text.isin(pairs["text"]), text)
    source.warn("ids_from_text", **details)
    if reused and not source.exact:  # Wordings that a user put under one id are not independent. A tool's ids restart.
        table["cluster"] = column(table, "cluster").fillna(before.groupby(table["prompt_id"]).transform("first"))
        source.note("ids_as_clusters")


def _mostly_unrelated(pairs: pd.DataFrame) -> bool:
    """Whether, under most of these ids, the longest text neither holds the shortest nor resembles it."""
    sample = pairs[pairs["prompt_id"].isin(pairs["prompt_id"].unique()[:100])]
    texts = [sorted(map(cells.fold, group), key=len) for _, group in sample.groupby("prompt_id")["prompt"]]
    alike = [short in long or SequenceMatcher(None, short[:300], long[:300]).ratio() > 0.9 for short, *_, long in texts]
    return 2 * sum(alike) < len(alike)


def report_duplicates(table: pd.DataFrame, files: np.ndarray, sources: Sequence[Source]) -> None:
    """Tell each file of its rows whose key an earlier row has. They stay in the table."""
    again = table.duplicated([name for name in KEY if name in table]).to_numpy()
    for number in np.unique(files[again]):
        rows = np.flatnonzero(again & (files == number))
        source = sources[number]
        place = source.cells.index[rows[0] - np.searchsorted(files, number)]
        # Replies count once for each prompt, and set-ups are told apart, so only a prompt file's repeats are a doubt.
        say, kind = (source.note, "duplicates") if "model" in table else (source.warn, "duplicate_prompts")
        say(kind, n=len(rows), id=quoted(table["prompt_id"].iloc[rows[0]]), row=place)
