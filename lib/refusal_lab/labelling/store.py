"""The labels kept under an output folder, and how they are laid over a table of replies."""

import getpass
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

import numpy as np
import pandas as pd

from refusal_lab import files, table
from refusal_lab.judges.choice import labels_cover
from refusal_lab.labelling import journal, sheets
from refusal_lab.labelling.draw import MARKS
from refusal_lab.locales import listed, t
from refusal_lab.stats.clusters import group_numbers

#: A notebook's default `out`, as seen from the notebook's own folder and from the one above it.
USUAL = ("report", "notebooks/report")
_PICKS = "labels/picked.jsonl"
_IDENTITY = [*table.KEY, "prompt", "response"]
_ABOUT_LABELS = (
    "^(label(led_at|_(source|picked|manner|extent|definition|model|rubric|folder|hash))?$|adjudicated$|rater_|comment_)"
)


def usual(out: str | Path = "") -> list[str]:
    """Where commands and notebooks look for labels unless told: under `out` if it has any, else the `USUAL` places."""
    found = [str(place) for place in [out, *USUAL] if place and (Path(place, "labels").is_dir() or draws(Path(place)))]
    return found[:1] if str(out) in found else found


def overlay(
    replies: pd.DataFrame, folders: str | Path | Sequence[str | Path], definition: str = "standard"
) -> pd.DataFrame:
    """The table under the labels in these output folders, or folders of sheets.

    Each row that takes a label says where from. Labels that cannot be used leave a warning.
    """
    result, notes, batches, here = replies.copy(deep=False), list[tuple[int, str]](), [], None

    def note(key: str, n: int, **values: object) -> None:
        notes.extend([(n, t(f"labels.{key}", n=n, **values))] if n else [])

    for path, labels, pool, theirs in _stored([folders] if isinstance(folders, str | Path) else folders):
        if not table.column(pool, "model").isin(table.column(replies, "model").unique()).any():
            continue  # They belong to another study.
        if theirs not in (None, definition):
            note("other_definition", labels["label"].ne("unjudged").sum(), file=path, theirs=theirs, ours=definition)
            continue
        known, here = identities(pool), identities(replies) if here is None else here
        note("damaged", len(damaged := labels.attrs["damaged"]), file=path, lines=listed(damaged))
        found = _on(labels, known[labels.index], here)
        mark, done = labels["label_draw"].iloc[0], found["label"].ne("unjudged")
        if not (mark.startswith(table.PAIR) and done.any()):  # Each version's file has half of the pairs.
            note("unmatched", (labels["label"].ne("unjudged") & ~known[labels.index].isin(here)).sum(), file=path)
        if not done.any():
            continue
        note("open", (~done).sum() * (mark != table.PICKED), file=path)
        # A draw speaks for a group only if it was made from nearly all of the group's replies.
        groups = group_numbers(replies, [name for name in ("model", "expected", "turn") if name in replies])[0]
        narrow = pd.Series(here.isin(known)).groupby(groups).transform("mean")[found.index] < table.NEARLY_ALL
        if mark != table.PICKED and narrow.any():
            found = found.assign(label_draw=found["label_draw"].mask(narrow, table.PICKED))[done | ~narrow]
            note("narrow", (done & narrow).sum(), file=path)
        # The strata are the judge's verdicts at the time of the draw, whatever it or the file says today.
        if (judge := mark.removeprefix(table.PAIR)) in pool:
            then = _on(pool[[judge]], known, here)[judge].reindex(range(len(result))).set_axis(result.index)
            defined = table.beside(result, judge, "definition").astype("str").mask(then.notna(), definition)
            result[judge], result[defined.name] = then.fillna(table.column(result, judge)), defined
        file = path / journal.NAME if path.is_dir() else path
        batches.append(found.assign(label_folder=str(file.parent), label_hash=files.sha256(file)))
    if batches:
        result = lay(result, batches)
        demoted = result["label_draw"].eq(table.PICKED) & table.column(result, "label_picked").isna()
        note("demoted", (demoted & result["label"].ne("unjudged")).sum())
    for count, text in notes:
        table.warn(result, "labels", count, text)
    result.attrs = replies.attrs
    return result


def origins(replies: pd.DataFrame) -> pd.DataFrame:
    """The label files that were laid over a table: each one's `folder`, the `count` of labels used, and `sha256`."""
    laid = table.columns(replies, ["label_folder", "label_hash"]).set_axis(["folder", "sha256"], axis="columns")
    laid = laid[table.column(replies, "label").ne("unjudged")] if table.has(replies, "label_folder") else laid.head(0)
    return laid.groupby(["folder", "sha256"]).size().reset_index(name="count")


def lay(replies: pd.DataFrame, batches: Iterable[pd.DataFrame]) -> pd.DataFrame:
    """Put each batch's labels on the rows that its index numbers. The columns as they were stay as `earlier_…`."""
    result = replies.reset_index(drop=True).assign(label=table.column(replies, "label").array)
    covered, groups = labels_cover(result), group_numbers(result, ["model", "expected"])[0]
    for name in [*result.filter(regex=_ABOUT_LABELS), *MARKS] if table.has(result, "label") else ():
        if table.has(result, name):
            result[next(free for n in range(1, 99) if (free := "earlier_" * n + name) not in result)] = result[name]
    for batch in batches:
        new, had = batch.reindex(result.index), table.verdicts(result["label"]).ne("unjudged")
        old, picked = table.column(result, "label_draw").astype("str"), new["label_draw"].eq(table.PICKED)
        new["label_picked"] = new["label"].where(picked & new["label"].ne("unjudged"))
        taken = new["label"].notna() & (new["label"].ne("unjudged") | ~had)
        # A reply that chance has chosen stays in its draw when someone corrects its label.
        marked = (taken | (new["label"].notna() & covered & ~picked)) & ~(picked & had & old.notna())
        for name in dict.fromkeys([*result.filter(regex=_ABOUT_LABELS), *new, *MARKS]):
            values = table.column(new, name).where(marked if name in MARKS else taken, table.column(result, name))
            result[name] = values.infer_objects()
        # Labels that cannot be weighted together with this draw stay on their rows, but leave the estimate to it.
        drawn = new["label_draw"].mask(picked).groupby(groups).transform("first").astype("str")
        rival = old.str.startswith("judge_") & drawn.str.startswith("judge_") & old.ne(drawn)
        rival |= table.column(result, "label_source").eq("model") & table.column(new, "label_source").eq("human").any()
        others = drawn.notna() & ~marked
        result.loc[others & had & (old.isna() | rival) & (not covered), "label_draw"] = table.PICKED
        result.loc[others & result["label"].isna(), MARKS] = np.nan
    empty = [name for name in result if name not in replies and not table.has(result, name)]
    return result.drop(columns=empty).set_axis(replies.index)


def without_labels(replies: pd.DataFrame) -> pd.DataFrame:
    """The table as if nobody had labelled it."""
    return replies.drop(columns=[*replies.filter(regex=_ABOUT_LABELS), *MARKS], errors="ignore")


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


def draws(folder: Path) -> list[Path]:
    """The folders of sheets in an output folder."""
    return sorted(key.parents[1] for place in ("", "*/", "labels/*/") for key in folder.glob(place + sheets.KEY))


def identities(replies: pd.DataFrame) -> pd.Index:
    """A number for each reply, which changes with its model, its ids or any character of its text."""
    return pd.Index(pd.util.hash_pandas_object(_identity(replies), index=False))


def _identity(replies: pd.DataFrame) -> pd.DataFrame:
    fields = table.columns(replies, _IDENTITY).astype("str")
    # An id may be replaced when files are loaded together, and a file need not number a single turn.
    fields["prompt_id"] = table.column(replies, "source_id").astype("str").fillna(fields["prompt_id"])
    return fields.fillna({"turn": "1", "repeat": "1"}).fillna("")


def _on(rows: pd.DataFrame, theirs: pd.Index, here: pd.Index) -> pd.DataFrame:
    """The `rows` whose identity is found `here`, indexed by the positions where it is."""
    rows = rows.set_axis(theirs)[~theirs.duplicated(keep="last")]
    found = np.flatnonzero(here.isin(theirs))
    return rows.loc[here[found]].set_axis(found)


def _stored(places: Sequence[str | Path]) -> Iterator[tuple[Path, pd.DataFrame, pd.DataFrame, str | None]]:
    """Each draw, oldest first, then the picks: the place, the labels, the replies they point into, the definition."""
    folders = list(map(Path, places))
    drawn = {draw: journal.read(draw / journal.NAME) for folder in folders for draw in draws(folder)}
    for draw in sorted((draw for draw in drawn if len(drawn[draw])), key=lambda draw: drawn[draw]["at"].max()):
        key, pool = sheets.read(draw)
        labels = journal.settled(drawn[draw], key)
        labels.attrs = drawn[draw].attrs
        yield draw, labels, pool, key["definition"]
    for path in (folder / _PICKS for folder in folders):
        for definition, entries in journal.read(path).groupby("definition"):
            labels = entries.reset_index().assign(label_draw=table.PICKED, labelled_at=lambda rows: rows["at"].str[:10])
            labels = labels.rename(columns={"verdict": "label", "source": "label_source"})
            pool = pd.DataFrame(entries["reply"].tolist())
            yield path, labels[["label", "label_source", "label_draw", "labelled_at"]], pool, str(definition)
