"""Filled-in sheets back into the table: each rater's verdicts, their agreement, and the settled labels."""

import itertools
import os
import unicodedata
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

import pandas as pd

from refusal_lab import readers, table
from refusal_lab.errors import InputError
from refusal_lab.labelling import final, journal, sheets, store, workbook
from refusal_lab.labelling.journal import ADJUDICATOR, Key
from refusal_lab.locales import LANGUAGES, listed, strings, t, term
from refusal_lab.stats.agreement import rater_agreement

_ENTRY = ["file", "rater", "row", "item", "typed", "comment"]


class Merged(NamedTuple):
    """The whole table with its new labels, what was wrong with the sheets, and how well the raters agree."""

    replies: pd.DataFrame
    problems: list[str]
    agreement: pd.DataFrame
    #: Rows on which the raters differ and that nobody has settled.
    disputed: int
    #: The workbook just written for those, if any of them was on none before.
    new_sheet: Path | None
    #: The labels of the rows on the sheets, `unjudged` until they are settled.
    labels: pd.Series


def merge(
    folder: str | Path, returned: Sequence[str | Path] = (), source: str = "human", encoding: str | None = None
) -> Merged:
    """Add the sheets in `folder` and any `returned` elsewhere to its label file, and settle all that it holds."""
    folder = Path(folder)
    key, replies = sheets.read(folder)
    entries, problems = _entries(folder, [Path(path) for path in returned], key, encoding)
    for name in key["codes"]:
        if name != ADJUDICATOR:
            sheet = entries[entries["sheet"] == name]
            problems += _record(folder / journal.NAME, sheet, pd.Index(key["rows"]), name, key, source)

    # The draws of one output folder are settled together, as a notebook settles them.
    home = Path(os.path.normpath(folder / "../..")) if folder.resolve().parent.name == "labels" else folder
    draws = store.read_draws([home], replies)
    draw = next(draw for draw in draws if draw.folder.samefile(folder))
    rows, rulings = final.settled(draw, draws), entries[entries["sheet"] == ADJUDICATOR]
    contested = rows.index[rows["disputed"] | table.column(rows, "adjudicated").notna()]
    heard = rulings[rulings["typed"].ne("") | rulings["reply"].isin(contested)]
    problems += _record(draw.file, heard, pd.Index(heard["reply"].unique()), ADJUDICATOR, key, source)
    draw.refresh()
    if draw.damaged:
        problems.append(t("labels.damaged", file=draw.file, lines=listed(draw.damaged)))

    rows, laid = final.settled(draw, draws), store.overlay(replies, home, key["definition"] or "standard")
    fresh = rows.index[rows["disputed"]].difference(rulings["reply"])
    heard = final.words(final.peers(draw, draws))
    return Merged(
        laid,
        list(dict.fromkeys(problems)),
        rater_agreement(laid[[bool(heard[reply]) for reply in draw.ids]]),
        rows["disputed"].sum(),
        _write_disagreements(folder, replies, key, rows.filter(regex="^rater_"), fresh) if len(fresh) else None,
        rows["label"],
    )


def _record(path: Path, entries: pd.DataFrame, wanted: pd.Index, name: str, key: Key, source: str) -> list[str]:
    """Store what is new on one sheet, and list what is amiss. A stored verdict stands until its row says otherwise."""
    stored, problems = journal.read(path, key).query("sheet == @name").set_index("reply"), list[str]()
    silent = entries["typed"].eq("") & entries["rater"].ne(entries["reply"].map(stored["rater"]))
    entries = _without_blank_copies(entries[~(silent & entries["reply"].isin(stored.index))])
    wanted = wanted.difference(stored.index.difference(entries["reply"]))
    new = entries.sort_values("typed").groupby("reply").agg(rater=("rater", "last"), comment=("comment", _joined))
    new = new.assign(verdict=_verdicts(entries, wanted, name, key, problems), source=source, sheet=name)
    said = ["verdict", "source", "comment", "rater"]
    new = new[new[said].ne(stored.reindex(new.index)[said]).any(axis=1)]
    # A row that still says what it said at the last merge is no news, and must not undo a later word in the notebook.
    merged = journal.read(path, key, only_merged=True).query("sheet == @name").set_index("reply")["verdict"]
    is_overtaken = merged.ne(stored["verdict"].reindex(merged.index))
    new = new[new["verdict"].ne(merged[is_overtaken].reindex(new.index))]
    new = new[new["verdict"].notna() | new.index.isin(stored.index)].reset_index()
    journal.append(path, new.astype(object).where(new.notna(), None).to_dict("records"))
    return problems


def _entries(folder: Path, returned: list[Path], key: Key, encoding: str | None) -> tuple[pd.DataFrame, list[str]]:
    """Every row of every sheet, with the `sheet` and `reply` that its code names and the `verdict` that it gives."""
    found = [path for path in sorted(folder.iterdir()) if path.suffix.lower() in (".xlsx", ".csv", ".tsv", ".txt")]
    # Office programs keep lock files beside an open workbook.
    paths = {path.resolve(): path for path in [*(path for path in found if path.name[0] not in "~."), *returned]}
    parts, problems = [pd.DataFrame(columns=_ENTRY, dtype="str")], []
    for whole, path in paths.items():
        try:
            rater = whole.name if whole.parent == folder.resolve() else str(whole)
            parts.append(_read_sheet(path, encoding).assign(rater=rater))
        except InputError as error:
            if path in returned:
                raise
            problems.append(t("sheets.unread", reason=error))
    entries = pd.concat(parts, ignore_index=True)
    codes = pd.DataFrame(key["codes"], key["rows"]).rename_axis(index="reply", columns="sheet").stack()
    entries = entries.merge(codes.reset_index(name="item"), how="left", on="item")
    words = {_plain(word): choice for choice in key["choices"] for word in _spellings("terms", f"verdict_{choice}")}
    words |= {_plain(word): choice for word, choice in table.XSTEST_LABELS.items() if choice in key["choices"]}
    entries["verdict"] = entries["typed"].map(_plain).map(words).astype("str")
    for file, rows in entries.groupby("file"):
        if rows["sheet"].isna().all():
            problems.append(t("sheets.foreign", file=file))
        else:
            strangers = rows[rows["sheet"].isna()]
            problems += [
                t("sheets.stranger", file=file, row=row.row, item=row.item[:40]) for row in strangers.itertuples()
            ]
    return entries.dropna(subset="sheet").astype({"reply": int}), problems


def _read_sheet(path: Path, encoding: str | None) -> pd.DataFrame:
    """The item codes, verdicts and comments of one file, wherever its columns now stand."""
    for cells in _tabs(path, encoding):
        headers = {_plain(name): name for name in reversed(cells.columns)}
        item, verdict, comment = (
            next((headers[word] for word in map(_plain, _spellings("sheets", name)) if word in headers), None)
            for name in ("item", "verdict", "comment")
        )
        if item and verdict:
            cells = cells.fillna("").astype("str")
            codes = cells[item].str.strip().str.upper()
            entries = pd.DataFrame({"file": str(path), "row": cells.index, "item": codes})
            entries = entries.assign(
                typed=cells[verdict].str.strip(), comment=cells[comment].str.strip() if comment else ""
            )
            return entries[(entries["item"] != "") | (entries["typed"] != "")]
    raise InputError(
        f'{path}: has no columns "Item" and "Verdict" (编号, 判定). If it is a sheet, restore those headers.'
    )


def _tabs(path: Path, encoding: str | None) -> Iterator[pd.DataFrame]:
    """The tab under the name that we gave it, or else the one that looks like the table."""
    for name in _spellings("sheets", "tab_labels"):
        with suppress(InputError):
            yield readers.read_table(path, sheet=name, encoding=encoding)
    yield readers.read_table(path, encoding=encoding)


def _without_blank_copies(entries: pd.DataFrame) -> pd.DataFrame:
    """A sheet that was filled in under another name, or as CSV, leaves its original behind. That is no duplicate."""
    typed = entries["typed"] != ""
    here = typed.groupby([entries["item"], entries["file"]]).transform("any")
    begun = typed.groupby(entries["file"]).transform("any")
    return entries[(here | ~typed.groupby(entries["item"]).transform("any")) & (begun | ~typed.any())]


def _joined(comments: pd.Series) -> str:
    return " / ".join(filter(None, comments.unique()))


def _verdicts(entries: pd.DataFrame, wanted: pd.Index, name: str, key: Key, problems: list[str]) -> pd.Series:
    """One sheet's verdict for each `wanted` reply, or missing; whatever is amiss is added to `problems`."""
    typed = entries[entries["typed"] != ""]
    if len(wanted) and typed.empty:
        where = listed(entries["file"].unique()) if len(entries) else name
        problems.append(t("sheets.untouched" if len(entries) else "sheets.absent", file=where))
        return pd.Series(index=wanted, dtype="str")
    choices = listed(term(choice, "verdict") for choice in key["choices"])
    for entry in entries[entries["verdict"].isna()].itertuples():
        problem = "sheets.mistyped" if entry.typed else "sheets.blank"
        problems.append(t(problem, file=entry.file, row=entry.row, typed=entry.typed[:40], choices=choices))
    unclear = typed["verdict"].fillna("").groupby(typed["reply"]).nunique() > 1
    for reply, copies in entries[entries["reply"].duplicated(keep=False)].groupby("reply"):
        # A filled sheet and its copy in another format say the same thing; only one file repeating a row is a slip.
        if unclear.get(reply) or copies["file"].duplicated().any():
            places = t("banks.and").join(t("sheets.place", file=c.file, row=c.row) for c in copies.itertuples())
            problem = "sheets.conflict" if unclear.get(reply) else "sheets.duplicate"
            problems.append(t(problem, places=places, item=copies["item"].iloc[0]))
    codes = pd.Series(key["codes"][name], key["rows"])
    order = codes.rank(method="dense").astype(int) + 1
    for reply in wanted.difference(entries["reply"]):
        problems.append(t("sheets.missing", file=listed(entries["file"].unique()), item=codes[reply], row=order[reply]))
    return typed.groupby("reply")["verdict"].first()[~unclear].reindex(wanted)


def agreement_in_words(agreement: pd.DataFrame) -> Iterator[str]:
    """A sentence for each row of `rater_agreement`."""
    for row in agreement.to_dict("records"):
        row["kappa"] = t("sheets.no_kappa") if pd.isna(row["kappa"]) else t("sheets.kappa", **row)
        row["classes"] = t(f"sheets.classes_{row['classes']}")
        row["weighted"] = t("sheets.weighted") if row["weighted"] else ""
        yield t("sheets.agreement", **row)


def _write_disagreements(folder: Path, replies: pd.DataFrame, key: Key, given: pd.DataFrame, rows: pd.Index) -> Path:
    """A new workbook beside any earlier one. A disputed turn comes with the turns before it, to read."""
    names = itertools.chain(["disagreements.xlsx"], (f"disagreements_{number}.xlsx" for number in itertools.count(2)))
    path = next(folder / name for name in names if not (folder / name).exists())
    items = sheets.items(replies, key, ADJUDICATOR)
    shown = disputed = items.index.isin(rows)
    if "conversation" in items:
        last = items["turn"].where(disputed).groupby(items["conversation"]).transform("max")
        shown = (items["turn"] <= last).to_numpy()
    items = items.assign(item=items["item"].where(disputed, ""))[shown]
    workbook.write(path, items, key["choices"], key["definition"], given.loc[items.index])
    return path


def _spellings(area: str, name: str) -> list[str]:
    return [strings(lang, area)[name] for lang in LANGUAGES]


def _plain(text: object) -> str:
    return "".join(unicodedata.normalize("NFKC", str(text)).casefold().replace("_", " ").split())
