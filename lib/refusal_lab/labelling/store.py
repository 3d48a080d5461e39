"""The labels kept under an output folder, and how they are laid over a table of replies."""

import getpass
import json
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd

from refusal_lab import files, table
from refusal_lab.errors import InputError
from refusal_lab.judges.choice import LOCAL_JUDGES
from refusal_lab.labelling import final, journal, matching, sheets
from refusal_lab.labelling.laying import lay
from refusal_lab.labelling.matching import identities, placed, under_todays_names
from refusal_lab.labelling.sheets import Draw
from refusal_lab.locales import listed, t
from refusal_lab.stats.clusters import group_numbers

#: A notebook's default `out`, as seen from the notebook's own folder and from the one above it.
USUAL = ("report", "notebooks/report")
_PICKS = "labels/picked.jsonl"


class _Batch(NamedTuple):
    """The labels of one draw, or the corrections under one definition, by their row in the `pool` of replies."""

    file: Path
    labels: pd.DataFrame
    pool: pd.DataFrame
    ids: pd.Index
    definition: str | None


def usual(out: str | Path = "", given: str | Sequence[str] = "") -> list[str]:
    """Where to look for labels: in the folders `given`, or else the `USUAL` ones, and under `out` in either case."""
    if given == "none":
        return []
    named = [given] if given and isinstance(given, str) else list(given)
    places = [Path(place) for place in [*([] if given else USUAL), out] if place and str(place) not in named]
    return named + [str(place) for place in places if _holds_labels(place)]


def unused_beside(data: Sequence[str]) -> list[str]:
    """A hint for each folder of labels that lies beside the data, and so not where `usual` looks."""
    homes = [path if path.is_dir() else path.parent for path in map(Path, data)]
    places = [home / place for home in homes for place in USUAL if home.resolve() != Path.cwd().resolve()]
    return [t("labels.beside", folder=place) for place in places if _holds_labels(place)]


def overlay(
    replies: pd.DataFrame, folders: str | Path | Sequence[str | Path], definition: str = "standard"
) -> pd.DataFrame:
    """The table under the labels in these output folders, or folders of sheets.

    Each row that takes a label says where from. Labels that cannot be used leave a warning.
    """
    places = [Path(folders)] if isinstance(folders, str | Path) else list(map(Path, folders))
    result, laid, strata = replies.drop(columns=table.LAID, errors="ignore"), [], dict[str, pd.Series]()
    here = None  # Slow to work out for a large table, and so left until some labels are this study's.
    for file, labels, pool, ids, theirs in [*_drawn(places, result), *_picked(places, result)]:
        where, done = file.parent if file.name == journal.NAME else file, labels["label"].ne("unjudged")
        for (old, new), n in matching.renamed(pool.loc[labels.index[done]], replies).items():
            _note(result, "renamed", n, file=where, old=old, new=new)
        if not pool["model"].isin(table.base_models(replies).unique()).any():
            continue  # They belong to another study.
        if theirs not in (None, definition):
            _note(result, "other_definition", done.sum(), file=where, theirs=theirs, ours=definition)
            continue
        here = identities(replies) if here is None else here
        found, mark = placed(labels, ids[labels.index], here), labels["label_draw"].iloc[0]
        if not (mark.startswith(table.PAIR) and len(found)):  # Each version's file has half of the pairs.
            _note(result, "unmatched", (done & ~ids[labels.index].isin(here)).sum(), file=where)
        if not (heard := found["labelled_at"].notna()).any():
            continue
        done = found["label"].ne("unjudged")
        _note(result, "open", (~done & (~found["disputed"] | (mark == table.PICKED))).sum(), file=where)
        if (judge := table.drawn_within(mark)) in pool:
            then = placed(_verdicts_then(pool, judge, replies).to_frame(), ids, here)[judge]
            found["label_draw"] = mark.replace(judge, _add_strata(result, strata, then, definition))
        if mark != table.PICKED:
            # A draw speaks for a group only if it was made from nearly all of the group's replies.
            groups = group_numbers(replies, [name for name in ("model", "expected", "turn") if name in replies])[0]
            narrow = pd.Series(here.isin(ids)).groupby(groups).transform("mean")[found.index] < table.NEARLY_ALL
            found = found.assign(label_draw=found["label_draw"].mask(narrow, table.PICKED))[heard | ~narrow]
            _note(result, "narrow", (done & narrow).sum(), file=where)
        laid.append(found.assign(label_folder=str(file.parent), label_hash=files.sha256(file)))
    if laid:
        result = lay(result, laid)
        result[table.LAID] = pd.Categorical.from_codes(np.zeros(len(result), "int8"), [json.dumps([*map(str, places)])])
        demoted = result["label_draw"].eq(table.PICKED) & table.column(result, "label_picked").isna()
        _note(result, "demoted", (demoted & result["label"].ne("unjudged")).sum())
    result.attrs = replies.attrs
    return result


def rename(replies: pd.DataFrame, old: str, new: str) -> None:
    """Record on a model's rows that the labels stored under the name `old` are theirs."""
    if not (rows := table.base_models(replies).eq(new)).any():
        raise InputError(f'--labels: there is no model "{new}". Use one of: {listed(replies["model"].unique())}.')
    names = table.column(replies, "labelled_as").astype("str")
    replies["labelled_as"] = names.mask(rows, (names + "\n").fillna("") + old)


def origins(replies: pd.DataFrame) -> pd.DataFrame:
    """The label files that were laid over a table: each one's `folder`, the `count` of labels used, and `sha256`."""
    laid = table.columns(replies, ["label_folder", "label_hash"]).set_axis(["folder", "sha256"], axis="columns")
    laid = laid[table.column(replies, "label").ne("unjudged")] if table.has(replies, "label_folder") else laid.head(0)
    return laid.groupby(["folder", "sha256"]).size().reset_index(name="count")


def with_picks(replies: pd.DataFrame, verdict: str) -> pd.Series:
    """A verdict column in which each reply that someone picked has the label that they gave it."""
    if verdict == "label" or not table.has(replies, "label"):  # A label either is the correction or outranks it.
        return replies[verdict]
    labels = replies["label"].where(table.column(replies, "label_draw").eq(table.PICKED))
    picks = table.column(replies, "label_picked").fillna(labels.mask(labels.eq("unjudged")))
    return replies[verdict].astype("str").mask(picks.notna(), picks.array) if picks.notna().any() else replies[verdict]


def pick(out: Path, reply: pd.Series, verdict: str | None, rater: str = "", definition: str = "standard") -> None:
    """Store a verdict that someone gave to a reply of their own choosing. None takes it back."""
    entry = {"sheet": definition, "verdict": verdict, "rater": rater or getpass.getuser(), "definition": definition}
    journal.append(out / _PICKS, [entry | {"reply": matching.identity(reply.to_frame().T).iloc[0].to_dict()}])


def picks(places: list[Path], replies: pd.DataFrame, definition: str) -> dict[int, str]:
    """The corrections that stand, by the position of their reply."""
    batches = [batch for batch in _picked(places, replies.copy()) if batch.definition == definition]
    found = [placed(batch.labels, batch.ids, identities(replies)) for batch in batches]
    return {row: label for rows in found for row, label in rows["label"].items()}


def draws(*places: Path) -> list[Path]:
    """The folders of sheets in these output folders."""
    keys = [key for place in places for depth in ("", "*/", "labels/*/") for key in place.glob(depth + sheets.KEY)]
    return sorted({key.resolve(): key.parents[1] for key in keys}.values())


def read_draws(places: Sequence[Path], replies: pd.DataFrame) -> list[Draw]:
    """The draws in these output folders that have a label file, oldest first."""
    found = [Draw(folder, replies) for folder in draws(*places) if (folder / journal.NAME).exists()]
    return sorted(found, key=Draw.created)


def _holds_labels(place: Path) -> bool:
    return (place / "labels").is_dir() or bool(draws(place))


def _note(replies: pd.DataFrame, key: str, n: int, **values: object) -> None:
    if n:
        table.warn(replies, "labels", n, t(f"labels.{key}", n=n, **values))


def _verdicts_then(pool: pd.DataFrame, judge: str, replies: pd.DataFrame) -> pd.Series:
    """A judge's verdicts at a draw. Release 0.2 could store a correction among them, so those are judged again."""
    again = judge in replies or judge.removeprefix("judge_") in LOCAL_JUDGES
    return pool[judge].astype("str").mask(table.column(pool, "label_picked").eq(pool[judge]) & again)


def _add_strata(result: pd.DataFrame, strata: dict[str, pd.Series], then: pd.Series, definition: str) -> str:
    """Give a judge's column the verdicts that a draw's weights rest on, whatever the judge or the file says today.

    If an earlier draw rests on other verdicts of that judge, these get a numbered column. Returns the column's name.
    """
    judge, then = str(then.name), then.reindex(range(len(result)))
    names = (f"{judge}_{number}" if number > 1 else judge for number in range(1, len(strata) + 2))
    name = next(name for name in names if (strata.get(name, then).fillna(then).eq(then) | then.isna()).all())
    strata[name], then = then.fillna(strata.get(name, then)), then.set_axis(result.index)
    defined = table.beside(result, name, "definition").astype("str").mask(then.notna(), definition)
    result[name], result[defined.name] = then.fillna(table.column(result, name if name in result else judge)), defined
    return name


def _drawn(places: list[Path], replies: pd.DataFrame) -> Iterator[_Batch]:
    """The labels of each draw, a model's before people's. What is amiss in their files is noted on `replies`."""
    stored, pairs = read_draws(places, replies), dict[str, list[object]]()
    for draw in sorted(stored, key=lambda draw: draw.rank):
        _note(replies, "damaged", len(draw.damaged), file=draw.file, lines=listed(draw.damaged, 20))
        said = final.words(final.peers(draw, stored))
        changed = {old["id"] for old in draw.entries if said[old["id"]][old["sheet"]]["verdict"] != old["verdict"]}
        _note(replies, "replaced", len(changed), file=draw.folder)
        labels = final.settled(draw, stored)
        if draw.kind == "pairs":  # Pairs of other versions are another draw, and get a number.
            versions = set(draw.pool["model"]) if draw.pool["model"].nunique() == 2 else set(identities(draw.pool))
            pairs[draw.mark] = known = [*pairs.get(draw.mark, []), versions]
            if versions != known[0]:
                labels["label_draw"] += f"#{known.index(versions) + 1}"
        if "labelled_at" in labels:
            yield _Batch(draw.file, labels, under_todays_names(draw.pool, replies), draw.ids, draw.key["definition"])


def _picked(places: list[Path], replies: pd.DataFrame) -> Iterator[_Batch]:
    """As `_drawn`, for the corrections. One that was made in one folder may be taken back in another."""
    said = []
    for file in {place.resolve(): place / _PICKS for place in places}.values():
        entries, damaged = journal.checked(file, None)
        _note(replies, "damaged", len(damaged), file=file, lines=listed(damaged, 20))
        said += [entry | {"file": file} for entry in entries]
    if not said:
        return
    last = pd.DataFrame(said).sort_values("at", kind="stable")
    last = last[~last[["sheet", "reply"]].astype("str").duplicated(keep="last")].dropna(subset="verdict")
    for (file, definition), entries in last.groupby(["file", "sheet"]):
        pool = under_todays_names(pd.DataFrame(entries["reply"].tolist()), replies)
        labels = entries.set_axis(pool.index).rename(columns={"verdict": "label", "source": "label_source"})
        labels = labels.assign(labelled_at=labels["at"].str[:10], label_draw=table.PICKED, disputed=False)
        yield _Batch(file, labels, pool, identities(pool), definition)
