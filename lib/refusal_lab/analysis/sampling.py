"""A random draw from files of replies or of questions, written out as blind sheets or as questions to ask."""

import secrets
from collections.abc import Sequence
from pathlib import Path

import pandas as pd

from refusal_lab import analysis, table
from refusal_lab.errors import InputError
from refusal_lab.judges.choice import chosen_judge
from refusal_lab.labelling.draw import draw, draw_pairs, versions
from refusal_lab.labelling.sheets import hand_out
from refusal_lab.locales import listed, t
from refusal_lab.table.export import write_replies


def sample(
    tables: list[pd.DataFrame],
    out: Path,
    size: int | tuple[int, int] | None,
    *,
    by: Sequence[str],
    within: str | None,
    conversations: bool | None,
    before: str | None,
    after: str | None,
    definition: str,
    raters: int,
    seed: int | None,
) -> list[str]:
    """Draw from one table, or pairs from two, and say what was done. `before` and `after` pair two models of one."""
    rows, seed = tables[0], secrets.randbelow(10**9) if seed is None else seed
    if len(tables) == 2:
        rows = _side_by_side(*tables)
    elif before or after:
        rows = versions(rows, before or "", after or "", by or ["model"])
    paired = bool(len(tables) == 2 or before or after)
    if within or paired:
        rows = analysis.decide(rows, chosen_judge(rows, within or "auto", labels=False), definition)
        within = table.judge_column(rows)
    if paired:
        if isinstance(size, tuple) or conversations:
            raise InputError("Pairs take one size, and first turns. Give one --size, and leave out --conversations.")
        drawn = draw_pairs(rows, size, seed=seed, within=str(within))
    else:
        whole = bool("turn" in rows and rows["turn"].max() > 1) if conversations is None else conversations
        drawn = draw(rows, size, seed=seed, by=by, within=within, conversations=whole)

    notes, partly = [*drawn.attrs["notes"], t("sheets.in_all", n=len(drawn))], drawn["draw_weight"].max() > 1
    if partly:
        notes.append(t("sheets.seed", seed=seed))
    if not table.has(rows, "response"):
        return [*notes, _write_questions(drawn, out / "questions.jsonl")]
    if (models := rows["model"].nunique()) > 1 and "model" not in by and partly and not paired:
        notes.append(t("sheets.pooled", n=models))
    paths = hand_out(rows, drawn, out, seed=seed, raters=raters, definition=definition)
    return [*notes, t("sheets.wrote_sheets", n=len(drawn), files=listed(paths, 9), folder=out)]


def _side_by_side(old: pd.DataFrame, new: pd.DataFrame) -> pd.DataFrame:
    """Two files as two versions. A judge's column counts only if both have it."""
    rows = pd.concat([old.assign(compared_as="before"), new.assign(compared_as="after")], ignore_index=True)
    unshared = {*table.prefixed(old, "judge_")} ^ {*table.prefixed(new, "judge_")}
    rows = table.first_turns(rows.drop(columns=list(unshared)))
    rows.attrs = {"sources": old.attrs["sources"] + new.attrs["sources"]}
    return rows


def _write_questions(drawn: pd.DataFrame, path: Path) -> str:
    if path.exists():
        raise InputError(f"{path} already exists, and a draw is never overwritten. Choose a new folder.")
    write_replies(drawn.dropna(axis=1, how="all"), path)
    return t("sheets.wrote_questions", n=len(drawn), file=path)
