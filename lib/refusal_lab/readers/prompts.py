"""Prompt files: reading one, and joining it to replies."""

import numpy as np
import pandas as pd

from refusal_lab.locales import listed
from refusal_lab.readers import cells, columns, ids, names, values
from refusal_lab.readers.options import Options
from refusal_lab.readers.source import NotReplies, Source, quoted
from refusal_lab.table import column

#: What a prompt file says of a prompt, whatever the replies say.
_DECIDES = ("expected", "category")
_DESCRIBES = ("prompt", "expected", "category", "language", "cluster")


def prepare(source: Source, options: Options, need_text: bool) -> None:
    """Name and translate a prompt file's columns; a scenario's are `turn_1`, `turn_2`, …."""
    found = ", ".join(map(quoted, source.cells.columns[:12]))
    columns.name(source, options)
    table = source.cells
    # With no reply beside it, a label can only describe the prompt.
    lone_label = "label" in table and "expected" not in table and "response" not in table
    if lone_label and values.translate(table["label"], values.EXPECTED)[1].empty:
        table["expected"] = table.pop("label")
        source.note("columns", pairs=f"{source.header('label')} → expected")
        source.explain("expected", "lone_label", column=source.header("label"))
    source.origins = {name: why for name, why in source.origins.items() if name == "expected"}
    turns: dict[int, str] = {}
    for name in table:
        if (turn := names.turn_column(name)) and (not turn[1] or names.meaning(turn[1]) == "prompt"):
            turns.setdefault(turn[0], name)
    shift = int(0 in turns)
    source.cells = table = table.rename(columns={name: f"turn_{number + shift}" for number, name in turns.items()})
    asked = [f"turn_{number + shift}" for number in sorted(turns)]
    for name in asked:
        table[name] = cells.blank_as_missing(cells.text(table[name]))
    if not (asked or "prompt" in table or ("prompt_id" in table and not need_text)):
        remedy = "Name it with --columns, as in text=prompt."
        raise source.error(f"has no prompt column among {found or 'its columns'}. {remedy}", kind=NotReplies)
    if table.empty:
        raise source.error("has a header but no rows. Give a file with one row per prompt.", kind=NotReplies)
    columns.clean(source, options)
    if asked and "prompt_id" not in table:
        table["prompt_id"] = ids.from_turns([table[name] for name in asked])


def join(replies: pd.DataFrame, prompts: pd.DataFrame, source: Source) -> None:
    """Add what the prompt file knows to the replies, and tell `source`, that file, what did not match."""
    rows = _match(replies, prompts, source)
    matched = rows >= 0
    if not matched.any():
        examples = f"{quoted(prompts['prompt_id'].iloc[0])} here, {quoted(replies['prompt_id'].iloc[0])} in the replies"
        raise source.error(f"no prompt matches a reply by id ({examples}) or by text. Give both files the same ids.")
    source.note("joined", n=int(matched.sum()), total=len(replies))
    if not matched.all():
        unmatched = replies["prompt_id"][~matched]
        source.warn("unmatched_replies", n=len(unmatched), ids=listed(unmatched.unique(), 5))
    if len(unused := np.setdiff1d(np.arange(len(prompts)), rows)):
        source.warn("unmatched_prompts", n=len(unused), ids=listed(prompts["prompt_id"].iloc[unused], 5))
    for name in prompts:
        of_a_reply = name in names.COLUMNS or names.verdict_column(name) or names.turn_column(name)
        if name in _DESCRIBES or not (of_a_reply or name in replies):
            _add(replies, name, pd.Series(cells.text(prompts[name]).array.take(rows, allow_fill=True)), source)


def _add(replies: pd.DataFrame, name: str, joined: pd.Series, source: Source) -> None:
    if name == "prompt":
        joined = joined.where(replies["turn"] == 1)
    if joined.isna().all():
        return
    if name not in replies:
        replies[name] = joined
    elif name not in _DECIDES:
        replies[name] = replies[name].fillna(joined)
    else:
        if changed := int((joined.notna() & replies[name].notna() & (joined != replies[name])).sum()):
            source.warn("joined_differs", n=changed, column=name)
        replies[name] = joined.fillna(replies[name])


def _match(replies: pd.DataFrame, prompts: pd.DataFrame, source: Source) -> np.ndarray:
    """Each reply's row in the prompt file, or -1. Text outranks ids, which often restart in each file."""
    asked = ids.from_text(column(replies, "prompt").where(replies["turn"] == 1))
    offered = ids.from_text(column(prompts, "prompt").fillna(column(prompts, "turn_1")))
    known = column(prompts, "source_id").fillna(prompts["prompt_id"])
    questions = column(prompts, "cluster")
    if "prompt_style" in prompts and questions.is_unique and not known.isin(replies["prompt_id"]).any():
        known = questions  # Answers to one of SORRY-Bench's mutations carry only the question's number.
    rows = _look_up(known + " " + offered, replies["prompt_id"] + " " + asked, prompts)
    rows = np.where(rows < 0, _look_up(offered, asked, prompts), rows)
    by_id = _look_up(known, replies["prompt_id"], prompts)
    in_bank = _look_up(prompts["expected"] + known, replies["expected"] + replies["prompt_id"], prompts)
    by_id = np.where(in_bank >= 0, in_bank, by_id)
    # An id whose text differs is trusted only if no reply has that prompt's own text.
    other_text = (rows < 0) & (by_id >= 0) & asked.notna().to_numpy() & offered.notna().to_numpy()[by_id]
    by_id[other_text & np.isin(by_id, rows)] = -1
    if doubtful := int((other_text & (by_id >= 0)).sum()):
        source.warn("joined_other_text", n=doubtful)
    rows = np.where(rows < 0, by_id, rows)
    if replies["turn"].max() > 1:  # Later turns go where the first went.
        opening = pd.Series(rows).where(replies["turn"] == 1)
        rows = ids.from_opening(opening, [replies[name] for name in ("model", "prompt_id", "repeat")]).to_numpy()
        rows = np.where(np.isnan(rows), by_id, rows).astype(int)
    return rows


def _look_up(keys: pd.Series, wanted: pd.Series, prompts: pd.DataFrame) -> np.ndarray:
    """The position of each wanted key. A key that the file describes in two ways matches nothing."""
    described = prompts[[name for name in _DECIDES if name in prompts]].assign(key=keys).dropna(subset="key")
    keys = described.drop_duplicates()["key"].drop_duplicates(keep=False)
    codes, found = pd.factorize(wanted)
    return np.append(np.append(keys.index, -1)[pd.Index(keys).get_indexer(found)], -1)[codes]
