"""What the widgets do, apart from their looks: keep up with the stored labels, and work through a draw."""

import difflib
import itertools
import secrets
from pathlib import Path

import numpy as np
import pandas as pd

import refusal_lab as rl
from refusal_lab import files, table
from refusal_lab.errors import InputError
from refusal_lab.files.export import write_replies
from refusal_lab.judges import choice
from refusal_lab.labelling import journal, laying, sheets, store
from refusal_lab.labelling.draw import draw, draw_pairs, versions
from refusal_lab.locales import t
from refusal_lab.stats.clusters import group_numbers
from refusal_lab.stats.correction import corrected_rates, plan_labels
from refusal_lab.stats.draws import label_weights

_CORRECTED = ["corrected_rate", "corrected_low", "corrected_high"]


class Desk:
    """A widget's replies. They are prepared again when asked for, since labels come and go while it is open."""

    def __init__(self, replies: pd.DataFrame, verdict: str, out: str | Path, definition: str) -> None:
        judge = table.judge_column(replies, verdict)
        self.judge = "auto" if judge == table.EARLIER or (judge == "label" and choice.labels_cover(replies)) else judge
        self._bare, folders = laying.lifted(table.unprepared(replies).drop(columns=table.WARNINGS, errors="ignore"))
        self.out, self.definition, self._folders = Path(out), definition, [*map(Path, folders), Path(out)]

    def folders(self) -> list[Path]:
        """Where the table's labels came from, and where new ones go."""
        return [folder for folder in self._folders if folder.is_dir()]

    def prepared(self, labelled: bool = True) -> pd.DataFrame:
        """The replies under the labels that are stored now, or under none of them."""
        judge = self.judge if labelled or self.judge in self._bare else "auto"
        found = rl.prepare(self._bare, judge, self.definition, self.folders() if labelled else None)
        found.attrs = self._bare.attrs
        return found

    def free(self, name: str) -> Path:
        """A path under `out` that is not taken; `name` has a place for a number."""
        return next(path for n in itertools.count(1) if not (path := self.out / name.format(n)).exists())

    def export(self) -> str:
        """Write the prepared table to a new file, and say how to read it back."""
        write_replies(self.prepared(), path := self.free("labelled_{}.csv"))
        flags = f" --judge {self.judge}" * (self.judge not in ("auto", "judge_classifier"))
        flags += f" --definition {self.definition}" * (self.definition != "standard")
        return t("labeller.exported", file=path, flags=flags)


class Round:
    """One rater's way through a draw of `replies`, of `pairs` or of `conversations`. Its state is all on the disk."""

    def __init__(self, desk: Desk, replies: pd.DataFrame, pair: tuple[str, ...]) -> None:
        self.desk, self._pair = desk, pair
        self._rows = self._compared(replies)
        self.choices = sheets.choices(self._rows)
        self.kind = "pairs" if pair else "conversations" if "safe" in self.choices else "replies"

    def similar(self, rater: str) -> str | None:
        """For a name that is new here, one with labels that it may be a slip for."""
        entries = [journal.read(folder / journal.NAME, sheets.read(folder)[0]) for folder in self._draws()]
        names = {name.casefold(): name for rows in entries for name in rows["rater"].dropna()}
        # Ana may also come back as Ana Silva.
        close = difflib.get_close_matches(typed := rater.casefold(), names, cutoff=0.65)
        close += [name for name in names if set(name.split()) & set(typed.split())]
        return names[close[0]] if close and typed not in names else None

    def open(self, rater: str, size: int, adjudicate: bool = False, more: bool = False) -> None:
        """Take up a draw that the rater has not finished, else the last one. Draw if there is none, or for `more`."""
        self._rater, self._sheet = rater, journal.ADJUDICATOR if adjudicate else f"rater_{rater.casefold()}"
        with files.locked(self.desk.out / "labels" / "draws"):
            found = False
            for folder in self._draws():
                if (fits := self._take_up(folder)) and self.waiting():
                    return
                found |= fits
            if adjudicate:
                raise InputError(t("labeller.nothing_to_settle"))
            if more or not found:
                self._take_up(self._draw(size))

    def given(self) -> dict[str, str]:
        """This rater's verdict on each item, in the order of giving them."""
        entries = journal.read(self.folder / journal.NAME, self.key)
        items, rows = self.items["item"].to_dict(), entries[["sheet", "reply", "verdict"]].to_numpy()
        return {items[row]: verdict for sheet, row, verdict in rows if sheet == self._sheet}

    def waiting(self) -> list[str]:
        """The items still to label. Those for an adjudicator are the ones on which the raters differ."""
        items = self.items["item"][~self.items["item"].isin(self.given())]
        if self._sheet == journal.ADJUDICATOR:
            items = items[journal.disputed(journal.read(self.folder / journal.NAME, self.key), self.key)[items.index]]
        return items.unique().tolist()

    def give(self, item: str, verdict: str | None) -> bool:
        """Store a verdict, or take one back with None; but not over a change from another tab that is news here."""
        entry = {"sheet": self._sheet, "verdict": verdict, "rater": self._rater}
        rows = self.items.index[self.items["item"] == item].tolist()
        with files.locked(self.folder / "tabs"):
            if unchanged := (stored := self.given().get(item)) == self._seen.get(item):
                journal.append(self.folder / journal.NAME, [entry | {"reply": row} for row in rows])
        self._seen[item] = verdict if unchanged else stored
        return unchanged

    def turns(self, item: str) -> pd.DataFrame:
        """An item's reply, after the turns that led to it."""
        last = self.items[self.items["item"] == item].head(1)
        return self.items.loc[: last.index[0]].query(f"unit == {last['unit'].item()}") if "turn" in last else last

    def standing(self, rows: pd.DataFrame, width: float) -> pd.DataFrame:
        """Per group of prepared `rows`: the judge's figure, the corrected one, and how many `more` labels it needs."""
        judge = table.judge_column(rows)
        if self._pair:
            found = rl.compare(rows, "verdict", self._pair[0], self._pair[1])
            found[_CORRECTED] = found[["gap", "low", "high"]].where(found["corrected"])
            found["judge_rate"] = found["judge_gap"]
            found["labelled"] = found["labelled"].where(found["corrected"]).astype("Int64")
        elif self.kind == "conversations":
            found = rl.collapse(rows).rename(columns={"rate": "judge_rate"})
        else:
            found = corrected_rates(rows, judge)
            calls = pd.DataFrame({"judge": table.is_refusal(rows[judge]), "human": table.is_refusal(rows["label"])})
            calls["human"] = calls["human"].where(label_weights(rows).notna())
            parts = calls.assign(group=group_numbers(rows, ["model", "expected"])[0]).dropna(subset="judge")
            plans = {group: plan_labels(part["judge"], part["human"], width) for group, part in parts.groupby("group")}
            more = {group: plan["more"].sum() for group, plan in plans.items() if plan["reachable"].all()}
            found["more"] = pd.Series(more, dtype="Int64")
        return found.filter(["model", "expected", "labelled", "judge_rate", *_CORRECTED, "more", "reason"])

    def _compared(self, rows: pd.DataFrame) -> pd.DataFrame:
        return (versions(rows, "model", *self._pair) if self._pair else rows).reset_index(drop=True)

    def _draws(self) -> list[Path]:
        return list({draw.resolve(): draw for folder in self.desk.folders() for draw in store.draws(folder)}.values())

    def _take_up(self, folder: Path) -> bool:
        """Make a folder's draw the current one, if it is of this kind and from these replies, under any judge."""
        key, pool = sheets.read(folder)
        mark, whole = key["marks"]["label_draw"][0], self.kind == "conversations"
        kind = "pairs" if mark.startswith(table.PAIR) else "conversations" if "safe" in key["choices"] else "replies"
        alike = kind == self.kind and key["definition"] in (None, self.desk.definition)
        known = store.identities(store.under_todays_names(pool, self._rows))
        if (
            not alike
            or mark in (table.PICKED, None if whole else "random")
            or set(known) != set(store.identities(self._rows))
        ):
            return False
        rows = pool.loc[key["rows"]].assign(item=key["codes"][journal.ADJUDICATOR])
        # Any first part of a random order is a random draw too. A pair's replies, or a conversation's, stay together.
        units, found = group_numbers(rows, ["prompt_id"] if self._pair else ["model", "prompt_id", "repeat"])
        rows["unit"] = np.random.default_rng(key["seed"]).permutation(len(found))[units]
        rows = rows.sort_values(["unit", "turn", "item"])
        self.folder, self.key, self.items = folder, key, rows if whole else rows.drop(columns="turn")
        self._seen: dict[str, str | None] = {**self.given()}
        return True

    def _draw(self, size: int) -> Path:
        pool, seed = self._compared(self.desk.prepared()), secrets.randbelow(10**9)
        if self.desk.judge in ("auto", "label"):  # Labels cannot be the strata of more labels.
            pool = rl.prepare(pool, choice.chosen_judge(pool, "auto", labels=False), self.desk.definition)
        judge = table.judge_column(pool)
        mark = {"pairs": table.PAIR + judge, "conversations": "random"}.get(self.kind, judge)
        done = table.draws(pool).get(mark, False) & pool["label"].notna() & pool["label_source"].ne("model")
        if self._pair:  # The mark may be that of other versions, which these two do not share.
            done = table.draws(pool).filter(like=mark).groupby(pool["prompt_id"]).transform("all").any(axis=1)
        adding = done.any()
        if self.kind == "replies":  # A reply that is blocked or empty needs no label.
            done |= table.verdicts(pool[judge]).isin(["blocked", "no_answer"])
        if (rows := pool[~done]).empty:
            raise InputError(t("labeller.nothing_left"))
        if self._pair:
            drawn = draw_pairs(rows, size, seed=seed, within=judge, adding=adding)
        else:
            within = judge if self.kind == "replies" else None
            drawn = draw(rows, size, seed=seed, by=["model"], within=within, conversations=not within, in_all=True)
        folder = self.desk.free("labels/draw_{:02}")
        sheets.hand_out(pool, drawn, folder, seed=seed, raters=1, definition=self.desk.definition)
        return folder
