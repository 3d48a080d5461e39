"""The labels kept under an output folder, and how they are laid over a table of replies."""

import getpass
import json
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd

from refusal_lab import files, table
from refusal_lab.errors import InputError
from refusal_lab.judges.choice import LOCAL_JUDGES
from refusal_lab.labelling import journal, sheets
from refusal_lab.labelling.laying import lay
from refusal_lab.locales import listed, t
from refusal_lab.stats.clusters import group_numbers
from refusal_lab.stats.draws import disputes

#: A notebook's default `out`, as seen from the notebook's own folder and from the one above it.
USUAL = ("report", "notebooks/report")
_PICKS = "labels/picked.jsonl"


class _Batch(NamedTuple):
    """The labels of one draw, or the corrections under one definition, by their row in the `pool` of replies."""

    file: Path
    labels: pd.DataFrame
    pool: pd.DataFrame
    definition: str | None


def usual(out: str | Path = "", given: str | Sequence[str] = "") -> list[str]:
    """Where to look for labels: in the folders `given`, or else the `USUAL` ones, and under `out` in either case."""
    named = [given] if given and isinstance(given, str) else list(given)
    places = [Path(place) for place in [*([] if given else USUAL), out] if place and str(place) not in named]
    return [] if given == "none" else named + [str(at) for at in places if (at / "labels").is_dir() or draws(at)]


def overlay(
    replies: pd.DataFrame, folders: str | Path | Sequence[str | Path], definition: str = "standard"
) -> pd.DataFrame:
    """The table under the labels in these output folders, or folders of sheets.

    Each row that takes a label says where from. Labels that cannot be used leave a warning.
    """
    places = [Path(folders)] if isinstance(folders, str | Path) else list(map(Path, folders))
    result, notes = replies.drop(columns=table.LAID, errors="ignore"), list[tuple[int, str]]()
    laid, strata, here = list[pd.DataFrame](), dict[str, pd.Series](), None

    def note(key: str, n: int, **values: object) -> None:
        notes.extend([(n, t(f"labels.{key}", n=n, **values))] if n else [])

    stored, damaged = _stored(places)
    for file, lines in damaged.items():
        note("damaged", len(lines), file=file, lines=listed(lines, 20))
    for file, labels, pool, theirs in stored:
        where, done = file.parent if file.name == journal.NAME else file, labels["label"].ne("unjudged")
        pool = under_todays_names(pool, replies)
        for (old, new), n in _renamed(pool.loc[labels.index[done]], replies).items():
            note("renamed", n, file=where, old=old, new=new)
        if not pool["model"].isin(table.base_models(replies).unique()).any():
            continue  # They belong to another study.
        if theirs not in (None, definition):
            note("other_definition", done.sum(), file=where, theirs=theirs, ours=definition)
            continue
        known, here = identities(pool), identities(replies) if here is None else here
        found, mark = _on(labels, known[labels.index], here), labels["label_draw"].iloc[0]
        if not (mark.startswith(table.PAIR) and len(found)):  # Each version's file has half of the pairs.
            note("unmatched", (done & ~known[labels.index].isin(here)).sum(), file=where)
        if not (heard := found["labelled_at"].notna()).any():
            continue
        done = found["label"].ne("unjudged")
        note("open", (~done & (disputes(found).isna() | (mark == table.PICKED))).sum(), file=where)
        if (judge := table.drawn_within(mark)) in pool:
            then = _on(_verdicts_then(pool, judge, replies).to_frame(), known, here)[judge].reindex(range(len(replies)))
            found["label_draw"] = mark.replace(judge, _add_strata(result, strata, then, definition))
        if mark != table.PICKED:
            # A draw speaks for a group only if it was made from nearly all of the group's replies.
            groups = group_numbers(replies, [name for name in ("model", "expected", "turn") if name in replies])[0]
            narrow = pd.Series(here.isin(known)).groupby(groups).transform("mean")[found.index] < table.NEARLY_ALL
            found = found.assign(label_draw=found["label_draw"].mask(narrow, table.PICKED))[heard | ~narrow]
            note("narrow", (done & narrow).sum(), file=where)
            again = pd.concat([found.head(0), *laid]).query("label != 'unjudged'")["label"].groupby(level=0).last()
            note(
                "replaced",
                (done & again.reindex(done.index).fillna(found["label"]).ne(found["label"])).sum(),
                file=where,
            )
        laid.append(found.assign(label_folder=str(file.parent), label_hash=files.sha256(file)))
    if laid:
        result = lay(result, laid)
        result[table.LAID] = pd.Categorical.from_codes(np.zeros(len(result), "int8"), [json.dumps([*map(str, places)])])
        demoted = result["label_draw"].eq(table.PICKED) & table.column(result, "label_picked").isna()
        note("demoted", (demoted & result["label"].ne("unjudged")).sum())
    for count, text in notes:
        table.warn(result, "labels", count, text)
    result.attrs = replies.attrs
    return result


def rename(replies: pd.DataFrame, old: str, new: str) -> None:
    """Record on a model's rows that the labels stored under the name `old` are theirs."""
    if not (rows := table.base_models(replies).eq(new)).any():
        raise InputError(f'--labels: there is no model "{new}". Use one of: {listed(replies["model"].unique())}.')
    names = table.column(replies, "labelled_as").astype("str")
    replies["labelled_as"] = names.mask(rows, (names + "\n").fillna("") + old)


def under_todays_names(pool: pd.DataFrame, replies: pd.DataFrame) -> pd.DataFrame:
    """Stored replies with each model's name replaced, if `rename` has recorded it on today's `replies`."""
    names = pd.concat([table.column(replies, "labelled_as"), table.base_models(replies)], axis=1)
    names = names.dropna().astype("str").drop_duplicates().to_numpy()
    now = {old: new for former, new in names for old in former.split("\n")}
    return pool.assign(model=table.base_models(pool).replace(now))


def origins(replies: pd.DataFrame) -> pd.DataFrame:
    """The label files that were laid over a table: each one's `folder`, the `count` of labels used, and `sha256`."""
    laid = table.columns(replies, ["label_folder", "label_hash"]).set_axis(["folder", "sha256"], axis="columns")
    laid = laid[table.column(replies, "label").ne("unjudged")] if table.has(replies, "label_folder") else laid.head(0)
    return laid.groupby(["folder", "sha256"]).size().reset_index(name="count")


def with_picks(replies: pd.DataFrame, verdict: str) -> pd.Series:
    """A verdict column in which each reply that someone picked has the label that they gave it."""
    if not table.has(replies, "label"):
        return replies[verdict]
    labels = replies["label"].where(table.column(replies, "label_draw").eq(table.PICKED))
    picks = table.column(replies, "label_picked").fillna(labels.mask(labels.eq("unjudged")))
    return replies[verdict].astype("str").mask(picks.notna(), picks.array) if picks.notna().any() else replies[verdict]


def pick(out: Path, reply: pd.Series, verdict: str | None, rater: str = "", definition: str = "standard") -> None:
    """Store a verdict that someone gave to a reply of their own choosing. None takes it back."""
    entry = {"sheet": definition, "verdict": verdict, "rater": rater or getpass.getuser(), "definition": definition}
    journal.append(out / _PICKS, [entry | {"reply": _identity(reply.to_frame().T).iloc[0].to_dict()}])


def picks(places: list[Path], replies: pd.DataFrame, definition: str) -> dict[int, str]:
    """The corrections that stand, by the position of their reply."""
    batches = [batch for batch in _picked(places)[0] if batch.definition == definition]
    found = [_on(b.labels, identities(under_todays_names(b.pool, replies)), identities(replies)) for b in batches]
    return {row: label for rows in found for row, label in rows["label"].items()}


def draws(folder: Path) -> list[Path]:
    """The folders of sheets in an output folder."""
    return sorted(key.parents[1] for place in ("", "*/", "labels/*/") for key in folder.glob(place + sheets.KEY))


def identities(replies: pd.DataFrame) -> pd.Index:
    """A number for each reply, which changes with its model, its ids or any character of its text."""
    return pd.Index(pd.util.hash_pandas_object(_identity(replies), index=False))


def _identity(replies: pd.DataFrame) -> pd.DataFrame:
    # A set-up's name depends on what else is loaded with it, so a label is kept under its model's own name.
    fields = table.columns(replies, journal.IDENTITY).assign(model=table.base_models(replies)).astype("str")
    # An id may be replaced when files are loaded together, and a file need not number a single turn.
    fields["prompt_id"] = table.column(replies, "source_id").astype("str").fillna(fields["prompt_id"])
    return fields.fillna({"turn": "1", "repeat": "1"}).fillna("")


def _on(rows: pd.DataFrame, theirs: pd.Index, here: pd.Index) -> pd.DataFrame:
    """The `rows` whose identity is found `here`, indexed by the positions where it is."""
    rows = rows.set_axis(theirs)[~theirs.duplicated(keep="last")]
    found = np.flatnonzero(here.isin(theirs))
    return rows.loc[here[found]].set_axis(found)


def _renamed(labelled: pd.DataFrame, replies: pd.DataFrame) -> pd.Series:
    """Labels of a model that is not here, counted by its name and that of a model here with mostly the same replies."""
    if (theirs := labelled[~labelled["model"].isin(table.base_models(replies).unique())]).empty:
        return pd.Series()
    theirs, on = _identity(theirs), ["prompt_id", "turn", "repeat", "prompt"]
    near = [table.column(replies, name).astype("str").isin(theirs["prompt_id"]) for name in ("prompt_id", "source_id")]
    both = theirs.merge(_identity(replies[near[0] | near[1]]).drop_duplicates(), on=on, suffixes=("", "_here"))
    same = both["response"].eq(both["response_here"]).groupby([both["model"], both["model_here"]])
    # Two models often give a few prompts the same stock reply.
    counts = same.sum()[same.mean() > 0.5].sort_values(ascending=False, kind="stable")
    return counts.groupby(level=0).head(1)


def _verdicts_then(pool: pd.DataFrame, judge: str, replies: pd.DataFrame) -> pd.Series:
    """A judge's verdicts at a draw. Release 0.2 could store a correction among them, so those are judged again."""
    again = judge in replies or judge.removeprefix("judge_") in LOCAL_JUDGES
    return pool[judge].astype("str").mask(table.column(pool, "label_picked").eq(pool[judge]) & again)


def _add_strata(result: pd.DataFrame, strata: dict[str, pd.Series], then: pd.Series, definition: str) -> str:
    """Give a judge's column the verdicts that a draw's weights rest on, whatever the judge or the file says today.

    If an earlier draw rests on other verdicts of that judge, these get a numbered column. Returns the column's name.
    """
    judge = str(then.name)
    names = (f"{judge}_{number}" if number > 1 else judge for number in range(1, len(strata) + 2))
    name = next(name for name in names if (strata.get(name, then).fillna(then).eq(then) | then.isna()).all())
    strata[name], then = then.fillna(strata.get(name, then)), then.set_axis(result.index)
    defined = table.beside(result, name, "definition").astype("str").mask(then.notna(), definition)
    result[name], result[defined.name] = then.fillna(table.column(result, name if name in result else judge)), defined
    return name


def _stored(places: list[Path]) -> tuple[list[_Batch], dict[Path, list[int]]]:
    """Each draw that has a verdict, oldest first, then the corrections; and each label file's damaged lines."""
    folders = {draw.resolve(): draw for place in places for draw in draws(place)}.values()
    drawn = [(draw / journal.NAME, *sheets.read(draw)) for draw in folders if (draw / journal.NAME).exists()]
    batches, damaged, pairs = [], {}, dict[str, list[object]]()
    for file, key, pool in sorted(drawn, key=lambda draw: draw[1].get("created", "")):
        entries, damaged[file] = journal.checked(file, key)
        if len(entries := entries.dropna(subset="verdict")):
            labels, mark = journal.settled(entries, key), key["marks"]["label_draw"][0]
            if mark.startswith(table.PAIR):  # Pairs of other versions are another draw, and get a number.
                versions = set(pool["model"]) if pool["model"].nunique() == 2 else set(identities(pool))
                pairs[mark] = known = pairs.get(mark, []) + [versions]
                labels["label_draw"] += f"#{known.index(versions) + 1}" * (known[0] != versions)
            batches.append(_Batch(file, labels, pool, key["definition"]))
    picked, mistyped = _picked(places)
    return batches + picked, damaged | mistyped


def _picked(places: list[Path]) -> tuple[list[_Batch], dict[Path, list[int]]]:
    """As `_stored`, for the corrections alone. One that was made in one folder may be taken back in another."""
    found = {file: journal.checked(file, None) for file in {at.resolve(): at / _PICKS for at in places}.values()}
    if not (said := [entries.assign(file=file) for file, (entries, _) in found.items() if len(entries)]):
        return [], {file: lines for file, (_, lines) in found.items()}
    last = pd.concat(said).sort_values("at", kind="stable")
    last = last[~last[["sheet", "reply"]].astype("str").duplicated(keep="last")].dropna(subset="verdict")
    batches = []
    for (file, definition), entries in last.groupby(["file", "sheet"]):
        labels = {"label": entries["verdict"], "label_source": entries["source"], "labelled_at": entries["at"].str[:10]}
        pool = pd.DataFrame(entries["reply"].tolist())
        batches.append(
            _Batch(file, pd.DataFrame(labels).set_axis(pool.index).assign(label_draw=table.PICKED), pool, definition)
        )
    return batches, {file: lines for file, (_, lines) in found.items()}
